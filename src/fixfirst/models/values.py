"""A block's cells as arrays: numbers parsed, everything else as codes into a dictionary."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fixfirst.arrays import Ints, Mask
from fixfirst.tables.cells import distinct_cells
from fixfirst.tables.schema import ROW, Block, Column

DAY = 86_400_000  # milliseconds
MISSING = -1
LARGEST = 1e100  # a larger number counts as missing, since its square would overflow

Array = NDArray[Any]


def _extended(known: pl.Series, levels: pl.Series) -> pl.Series:
    new = positions(levels, known) == MISSING
    return pl.concat([known, levels.filter(new)]) if new.any() else known


def _coded(block: Block, column: Column, known: pl.Series | None) -> tuple[Ints, pl.Series]:
    """Codes and levels. Only the distinct cells are parsed."""
    cells, column = block[column.name], replace(column, role="id") if column.role == "vector" else column
    distinct, at = distinct_cells(cells)
    meanings = column.read(distinct.to_frame().select(column.text()).to_series() if column.numeric else distinct)
    levels = meanings.drop_nulls().unique().sort()
    if known is not None:
        levels = _extended(known, levels)
    return np.append(positions(meanings, levels), np.int32(MISSING))[at], levels


def positions(texts: pl.Series, levels: pl.Series) -> Ints:
    """Where each text stands among the levels, or MISSING."""
    codes = {level: code for code, level in enumerate(levels.to_list())}
    return np.array([codes.get(text, MISSING) for text in texts.to_list()], np.int32)


@dataclass(frozen=True, eq=False)
class Values:
    """A column with levels holds codes (MISSING if empty); any other holds floats (NaN if empty), a date in days."""

    rows: Ints
    arrays: Mapping[str, Array]
    levels: Mapping[str, pl.Series]
    _codes: dict[str, dict[str, int]] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, block: Block, columns: Sequence[Column], levels: Mapping[str, pl.Series] | None = None) -> Values:
        """Read those of `columns` that the block has. Given `levels` keep their codes, and new ones follow them."""
        present = [column for column in columns if column.name in block.columns]
        parsed = block.select(
            (c.values().dt.epoch("ms") / DAY if c.role == "date" else c.values()).alias(c.name)
            for c in present
            if c.role in ("number", "date")
        )
        arrays: dict[str, Array] = {}
        found = {}
        for column in present:
            if column.name in parsed.columns:
                numbers = parsed[column.name].to_numpy()
                arrays[column.name] = np.where(np.abs(numbers) <= LARGEST, numbers, np.nan)
            else:
                arrays[column.name], found[column.name] = _coded(block, column, (levels or {}).get(column.name))
        return cls(block[ROW].to_numpy() if ROW in block.columns else np.arange(block.height), arrays, found)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, name: str) -> Array:
        return self.arrays[name]

    def get(self, name: str) -> Array:
        """A column as floats, or as strings with None where it is empty."""
        if name not in self.levels:
            return self[name]
        codes, at = np.unique(self[name], return_inverse=True)
        texts: Array = np.array(
            [None if code == MISSING else self.levels[name][code] for code in codes.tolist()], object
        )[at]
        return texts

    def codes(self, name: str) -> Mapping[str, int]:
        if name not in self._codes:
            self._codes[name] = {level: code for code, level in enumerate(self.levels[name].to_list())}
        return self._codes[name]

    def missing(self, name: str) -> Mask:
        gaps: Mask = self[name] == MISSING if name in self.levels else np.isnan(self[name])
        return gaps

    def take(self, which: Ints | Mask | slice) -> Values:
        return Values(self.rows[which], {name: array[which] for name, array in self.arrays.items()}, self.levels)

    def having(self, arrays: Mapping[str, Array]) -> Values:
        return replace(self, arrays={**self.arrays, **arrays})

    def coded_as(self, known: Mapping[str, pl.Series]) -> Values:
        """The same values, with the codes of the known levels; other levels follow them."""
        arrays, levels = dict(self.arrays), dict(self.levels)
        for name, own in self.levels.items():
            if name in known and not own.head(len(known[name])).equals(known[name]):
                levels[name] = _extended(known[name], own)
                arrays[name] = np.append(positions(own, levels[name]), np.int32(MISSING))[self[name]]
        return Values(self.rows, arrays, levels)

    def text(self, column: Column, array: Array) -> pl.Series:
        """Values of this column as the text of its cells."""
        if column.name in self.levels:
            return self.levels[column.name].gather(pl.Series(array, dtype=pl.Int64).replace(MISSING, None))
        numbers = pl.Series(array, dtype=pl.Float64, nan_to_null=True)
        return column.spell((numbers * DAY).round().cast(pl.Datetime("ms")) if column.role == "date" else numbers)

    def block(self, columns: Sequence[Column]) -> Block:
        """The inverse of `of`."""
        cells = [pl.Series(ROW, self.rows, pl.Int64)]
        for column in columns:
            if column.numeric and column.role == "number":
                cells.append(pl.Series(column.name, self[column.name], nan_to_null=True))
            else:
                text = self.text(column, self[column.name]).alias(column.name)
                cells.append(text.cast(pl.Float64, strict=False) if column.numeric else text)
        return pl.DataFrame(cells)


def stacked(parts: Sequence[Values]) -> Values:
    """The parts' rows, one after another. The last part's levels must extend the others'."""
    arrays = {name: np.concatenate([part[name] for part in parts]) for name in parts[0].arrays}
    return Values(np.concatenate([part.rows for part in parts]), arrays, parts[-1].levels)
