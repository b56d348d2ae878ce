"""Rows as drift is looked for in them: as they came, as repaired, and with what the known faults claim of them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from fixfirst.arrays import Floats, Mask
from fixfirst.tables.patches import Patches, patched, with_old
from fixfirst.tables.schema import ROW, Block, Column, Schema, number_text

TAIL = 0.01  # of a column's sound values, at each end, that count as unusual
YEAR = 365.25
LONGEST_SHAPE = 16


def is_ordered(column: Column) -> bool:
    return column.role in ("number", "date")


@dataclass(frozen=True, eq=False)
class Cells:
    """Readings of some rows' columns, each made when it is first asked for."""

    block: Block  # in the reviewed table's habits
    given: Block  # as text, in the habits of the rows' own table
    _made: dict[tuple[str, str], pl.Series] = field(default_factory=dict)

    def numbers(self, column: Column) -> Floats:
        """Dates as days. NaN where there is no value."""
        values = column.values().dt.epoch("s") / 86400 if column.role == "date" else column.values()
        return self._once("numbers", column, lambda: self.block.select(values).to_series()).to_numpy()

    def levels(self, column: Column) -> pl.Series:
        """One text for each meaning, and for each piece of junk. Null where the cell is empty."""

        def make() -> pl.Series:
            texts = Column(column.name, "text").read(self.texts(column))
            if column.role != "number":
                return texts
            return pl.select(number_text(pl.lit(pl.Series(self.numbers(column))).fill_nan(None)).fill_null(texts))[:, 0]

        return self._once("levels", column, make)

    def texts(self, column: Column) -> pl.Series:
        return self.given[column.name] if is_ordered(column) else self.block.select(column.text()).to_series()

    def shapes(self, column: Column) -> pl.Series:
        """How each cell is written, whatever it says. Null where it is empty."""

        def make() -> pl.Series:
            texts = self.texts(column).set(self.levels(column).is_null(), None)
            distinct = texts.unique()
            return texts.replace_strict(distinct, _shapes(distinct, column), return_dtype=pl.String)

        return self._once("shapes", column, make)

    def _once(self, reading: str, column: Column, make: Callable[[], pl.Series]) -> pl.Series:
        if (reading, column.name) not in self._made:
            self._made[reading, column.name] = make()
        return self._made[reading, column.name]


def _shapes(texts: pl.Series, column: Column) -> pl.Series:
    if column.role == "number":
        return texts.str.replace_all(r"\d[eE][+-]?\d|[\d.+-]", "").str.replace_all(",+", ",")
    if column.role == "date":
        days = texts.str.replace(r"[ T]\d\d?:\d\d.*", "").str.replace_all(r"\p{L}+", "a")
        return days.str.replace_all(r"\d{3,}", "Y").str.replace_all(r"\d+", "9")
    shapes = (
        texts.str.replace_all(r"\p{Lu}+", "A").str.replace_all(r"[\p{L}--\p{Lu}]+", "a").str.replace_all(r"\d+", "9")
    )
    cases = shapes.str.contains("A").cast(pl.String) + shapes.str.contains("a").cast(pl.String)
    return cases.zip_with((shapes.str.len_chars() > LONGEST_SHAPE).fill_null(False), shapes)


@dataclass(frozen=True, eq=False)
class View:
    raw: Cells
    patches: Patches  # the sure repairs
    claims: pl.DataFrame  # `_row`, `column` and `source` of each cell that is probably wrong, or row that is dropped

    @property
    def height(self) -> int:
        return self.raw.block.height

    @cached_property
    def repaired(self) -> Cells:
        return Cells(patched(self.raw.block, self.patches), patched(self.raw.given, self.patches))

    @property
    def changes(self) -> pl.DataFrame:
        """The patches, with the `old` text of each cell as its own table has it."""
        texts = Schema(tuple(Column(name, "text") for name in self.raw.given.columns if name != ROW))
        return with_old(self.patches, self.raw.given, texts)

    def among(self, lines: pl.DataFrame) -> Mask:
        """The rows that have one of the lines."""
        return self.raw.block[ROW].is_in(lines[ROW].implode()).to_numpy()


@dataclass(frozen=True, eq=False)
class Reference(View):
    """The reviewed table, which says what is usual. It is repaired as new rows are."""

    # The same with the rows known for what they are, so that no model judges a row that it was trained on.
    cross_fitted: Callable[[], View]
    _sound: dict[str, pl.Series] = field(default_factory=dict)

    def sound(self, column: Column) -> pl.Series:
        """The values of the cells that were repaired or that no fault claims."""
        if column.name not in self._sound:
            doubted, mended = (self.among(lines.filter(column=column.name)) for lines in (self.claims, self.patches))
            cells = self.repaired
            values = pl.Series(cells.numbers(column), nan_to_null=True) if is_ordered(column) else cells.texts(column)
            self._sound[column.name] = values.filter(~doubted | mended).drop_nulls()
        return self._sound[column.name]

    def span(self, column: Column, tail: float = TAIL) -> tuple[float, float]:
        return span(self.sound(column).to_numpy(), column, tail)

    def fits(self, column: Column, cells: Cells, held_in: Column | None = None) -> Mask:
        """Would the cells of `held_in`, by default the column's own, be usual values of this column?"""
        held_in = held_in or column
        if not is_ordered(column):
            return cells.texts(held_in).is_in(self.sound(column).unique().implode()).fill_null(False).to_numpy()
        if held_in.role == column.role:
            numbers = cells.numbers(held_in)
        else:
            numbers = cells.given[held_in.name].cast(pl.Float64, strict=False).to_numpy()
        low, high = self.span(column, TAIL / 2)
        return (numbers >= low) & (numbers <= high)


def span(numbers: Floats, column: Column, tail: float) -> tuple[float, float]:
    """Where the values usually lie. Dates move on, so theirs reaches far back and further ahead."""
    numbers = numbers[~np.isnan(numbers)]
    if not len(numbers):
        return -np.inf, np.inf
    low = float(np.quantile(numbers, tail, method="lower"))
    high = float(np.quantile(numbers, 1 - tail, method="higher"))
    margin = max(high - low, 5 * YEAR) if column.role == "date" else 0.0
    return low - margin, high + 2 * margin
