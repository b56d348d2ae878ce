"""Handles on fixed ranges of rows. A handle can be sent to a worker, which loads the rows itself."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import polars as pl

from fixfirst.arrays import Ints
from fixfirst.tables.cells import number_cells, text_cells
from fixfirst.tables.schema import ROW, Block

BLOCK_ROWS = 250_000


class Part(Protocol):
    @property
    def start(self) -> int: ...

    @property
    def height(self) -> int: ...

    def read(self, at: Ints | None = None) -> pl.DataFrame:
        """The rows in the table's own dtypes: all, or those at the given places within the part."""

    def load(self) -> Block:
        """The rows as cells."""


def as_cells(frame: pl.DataFrame, rows: Ints | range, numeric: frozenset[str]) -> Block:
    numbered = pl.int_range(rows.start, rows.stop, eager=True) if isinstance(rows, range) else pl.Series(rows)
    cells = [number_cells(column) if column.name in numeric else text_cells(column) for column in frame]
    return pl.DataFrame([numbered.cast(pl.Int64).rename(ROW), *cells])


@dataclass(frozen=True, eq=False)
class FramePart:
    start: int
    frame: pl.DataFrame
    numeric: frozenset[str]

    @property
    def height(self) -> int:
        return self.frame.height

    def read(self, at: Ints | None = None) -> pl.DataFrame:
        return self.frame if at is None else self.frame[at]

    def load(self) -> Block:
        return self._block.clone()

    @cached_property
    def _block(self) -> Block:
        return as_cells(self.frame, range(self.start, self.start + self.height), self.numeric)
