"""Handles on fixed ranges of rows. A handle can be sent to a worker, which loads the rows itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from fixfirst.arrays import Ints
from fixfirst.tables.cells import number_cells, text_cells
from fixfirst.tables.parquet import ParquetFile, conformed
from fixfirst.tables.schema import ROW, Block

BLOCK_ROWS = 250_000
BLOCK_CELLS = 10_000_000  # a wide table has shorter blocks, so that a block's memory is bounded too
SAMPLE_ROWS = 50_000
SINGLY = 8  # up to so many rows of a local block are quicker to read one by one

Piece = tuple[ParquetFile, int, int]  # a file, the first row in it, and the number of rows
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]  # the built-in `map`, or a cluster's


def as_cells(frame: pl.DataFrame, rows: Ints, numeric: frozenset[str]) -> Block:
    cells = [number_cells(column) if column.name in numeric else text_cells(column) for column in frame]
    return pl.DataFrame([pl.Series(ROW, rows, pl.Int64), *cells])


@dataclass(frozen=True, eq=False)
class Part(ABC):
    start: int
    height: int
    numeric: frozenset[str]  # the columns whose cells are Float64

    @abstractmethod
    def read(self) -> pl.DataFrame:
        """The rows in the table's own dtypes."""

    @property
    def rows(self) -> Ints:
        return np.arange(self.start, self.start + self.height)

    def load(self) -> Block:
        return as_cells(self.read(), self.rows, self.numeric)

    def only(self, names: Iterable[str]) -> Block:
        """Some columns of the block. Writing out a column of dates that nobody reads would cost more than the rest."""
        frame = self.read()
        return as_cells(pl.DataFrame([frame[name] for name in sorted(names)]), self.rows, self.numeric)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))  # without what is cached


@dataclass(frozen=True, eq=False)
class FramePart(Part):
    frame: pl.DataFrame

    def read(self) -> pl.DataFrame:
        return self.frame.clone()

    def load(self) -> Block:
        return self._block.clone()

    @cached_property
    def _block(self) -> Block:
        return super().load()


@dataclass(frozen=True, eq=False)
class ParquetPart(Part):
    pieces: tuple[Piece, ...]
    dtypes: pl.Schema  # under the files' own names
    names: tuple[str, ...]

    def read(self) -> pl.DataFrame:
        return self._joined(self.pieces)

    def pick(self, rows: Ints) -> pl.DataFrame:
        """Some rows, holding on to none of the others: gathered text would still point into the whole block."""
        if len(rows) > SINGLY or any(file.by_arrow for file, _, _ in self.pieces):
            frame = self.read()[rows - self.start]
        else:
            files, first = [file for file, _, _ in self.pieces], self.start - self.pieces[0][1]
            frame = self._joined([piece for row in rows.tolist() for piece in pieces(files, row - first, 1)])
        return pl.DataFrame(frame.to_arrow())

    def _joined(self, spans: Sequence[Piece]) -> pl.DataFrame:
        frame = pl.concat([conformed(file.read(at, n), self.dtypes) for file, at, n in spans]).rechunk()
        frame.columns = list(self.names)
        return frame


def ranges(height: int, width: int, block_rows: int) -> list[tuple[int, int]]:
    """Each block's start and height. They depend on the table's shape alone, not on its files or the workers."""
    step = min(block_rows, BLOCK_CELLS // width)
    return [(start, min(step, height - start)) for start in range(0, height, step)]


def pieces(files: Sequence[ParquetFile], start: int, height: int) -> Iterator[Piece]:
    first = 0
    for file in files:
        low, high = max(start, first), min(start + height, first + file.height)
        if low < high:
            yield file, low - first, high - low
        first += file.height


class Picker:
    """Reads single rows from parts that are not in memory.

    It keeps the first rows that it read, which are the sample that most batches come from, and as many of the latest,
    because a batch is asked for many times.
    """

    def __init__(self) -> None:
        self._kept: tuple[Ints, pl.DataFrame] | None = None  # replaced whole, so threads may share it

    def pick(self, parts: Sequence[Part], rows: Ints, mapper: Mapper) -> pl.DataFrame:
        kept = self._kept
        missing = np.unique(rows) if kept is None else np.setdiff1d(rows, kept[0])
        groups = np.split(missing, np.searchsorted(missing, [part.start for part in parts[1:]]))
        requests = [(part, group) for part, group in zip(parts, groups, strict=True) if len(group)]
        numbers, frames = missing, list(mapper(_picked, requests)) if requests else []
        if kept is not None:
            numbers, frames = np.append(kept[0], missing), [kept[1], *frames]
        frame: pl.DataFrame = pl.concat(frames).rechunk()
        if len(numbers) <= 2 * SAMPLE_ROWS:
            self._kept = numbers, frame
        elif len(missing) <= SAMPLE_ROWS:
            ends = np.r_[:SAMPLE_ROWS, len(numbers) - SAMPLE_ROWS : len(numbers)]
            self._kept = numbers[ends], frame[ends]
        order = np.argsort(numbers, kind="stable")
        return frame[order[np.searchsorted(numbers, rows, sorter=order)]]


def _picked(request: tuple[ParquetPart, Ints]) -> pl.DataFrame:
    return request[0].pick(request[1])
