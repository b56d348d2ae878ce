"""The user's table, never converted and never written to."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fixfirst.arrays import Ints, lottery
from fixfirst.errors import TableError
from fixfirst.tables.cells import holds_numbers, number_cells, text_cells, widened, with_texts
from fixfirst.tables.names import distinct_names
from fixfirst.tables.pandas_frames import from_pandas, is_pandas, patched_pandas
from fixfirst.tables.parts import BLOCK_ROWS, FramePart, Part, as_cells
from fixfirst.tables.patches import Patches
from fixfirst.tables.read import read_table
from fixfirst.tables.schema import ANSWER, ROW, Block
from fixfirst.tables.write import write_table

SAMPLE_ROWS = 50_000


@dataclass(frozen=True, eq=False)
class Source:
    parts: tuple[Part, ...]
    dtypes: pl.Schema
    numeric: frozenset[str]
    pandas: Any = None

    @classmethod
    def open(cls, data: Any, *, block_rows: int = BLOCK_ROWS, **read_options: Any) -> "Source":
        pandas = data.copy(deep=False) if is_pandas(data) else None
        if pandas is not None:
            frame = from_pandas(data, distinct_names(data.columns))
        else:
            frame = data if isinstance(data, pl.DataFrame) else read_table(data, **read_options)
        if frame.is_empty():
            raise TableError("The table has no rows.")
        numeric = frozenset(column.name for column in frame if holds_numbers(column))
        parts = [FramePart(at, frame.slice(at, block_rows), numeric) for at in range(0, frame.height, block_rows)]
        return cls(tuple(parts), frame.schema, numeric, pandas)

    @property
    def height(self) -> int:
        return sum(part.height for part in self.parts)

    @property
    def names(self) -> list[str]:
        return self.dtypes.names()

    @cached_property
    def fingerprint(self) -> str:
        return blake2b(self.sample().write_csv().encode(), digest_size=16).hexdigest()

    def sample(self, size: int = SAMPLE_ROWS) -> Block:
        """Up to `size` rows from all over the table, in order, and the same on every call."""
        return self.take(np.sort(np.argsort(lottery(0, "sample", np.arange(self.height)))[:size]))

    def take(self, rows: Ints) -> Block:
        return as_cells(self._read(rows), rows, self.numeric)

    def _read(self, rows: Ints) -> pl.DataFrame:
        return pl.concat([part.read() for part in self.parts])[rows]

    def frame(self, rows: Ints | None = None, patches: Patches | None = None, drop: Any = ()) -> Any:
        """The table, or some rows of it, as the user's kind of frame, patched and without the rows in `drop`."""
        rows = np.arange(self.height) if rows is None else np.asarray(rows)
        rows = rows[~np.isin(rows, list(drop))]
        edits = {}
        if patches is not None:
            placed = patches.join(pl.DataFrame({ROW: rows}).with_row_index("at"), on=ROW, maintain_order="left")
            for (name,), part in placed.partition_by("column", as_dict=True).items():
                last = part.unique("at", keep="last")
                edits[str(name)] = last["at"], last["value"]
        if self.pandas is not None:
            return patched_pandas(self.pandas.iloc[rows], {self.names.index(n): edit for n, edit in edits.items()})
        frame = self._read(rows)
        return frame.with_columns(
            with_texts(frame[n], at, texts, widened(self.dtypes[n], n in self.numeric, texts))
            for n, (at, texts) in edits.items()
        )

    def batch(self, rows: Ints) -> Any:
        """The rows for a reviewer: `_row`, then the columns, in the user's kind of frame."""
        frame = self.frame(rows)
        if self.pandas is None:
            return frame.insert_column(0, pl.Series(ROW, rows, pl.Int64))
        frame.insert(0, ROW, rows)
        return frame

    def cells(self, frame: Any) -> Block:
        """A reply as cells: `_row` (Int64) and `_answer` (String) if it has them, and the table's columns that it has."""
        frame = from_pandas(frame, [str(c) for c in frame.columns]) if is_pandas(frame) else frame
        return pl.DataFrame(
            [
                c.cast(pl.Int64) if c.name == ROW else number_cells(c) if c.name in self.numeric else text_cells(c)
                for c in frame
                if c.name in (ROW, ANSWER, *self.names)
            ]
        )

    def native(self, frame: pl.DataFrame) -> Any:
        return frame if self.pandas is None else frame.to_pandas()

    def save(self, dir: str | os.PathLike[str]) -> None:
        write_table(self._read(np.arange(self.height)), Path(dir) / "table.parquet")

    @classmethod
    def restore(cls, dir: str | os.PathLike[str]) -> "Source":
        return cls.open(Path(dir) / "table.parquet")

    def export(
        self, path: str | os.PathLike[str], patches_for_block: Callable[[Block], Patches], drop: Any = ()
    ) -> None:
        patches = pl.concat([patches_for_block(part.load()) for part in self.parts])
        write_table(Source(self.parts, self.dtypes, self.numeric).frame(None, patches, drop), path)
