"""The signs of drift. Each marks some rows of any view, so that its share can be compared between two tables."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl

from fixfirst.arrays import Floats, Mask
from fixfirst.drift.views import TAIL, Cells, Reference, View, is_ordered, span
from fixfirst.tables.schema import Column

LEAST_SHARE = 0.02  # of the rows; a smaller change is too small to matter
SURGE = 3  # times commoner that a value or a format must become; a smaller rise is a change in the mix
PERIOD = r"(?i)\d+|\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
MOST_PAIRED = 40  # columns that are tried for swaps


@dataclass(frozen=True, eq=False)
class Sign:
    columns: tuple[Column, ...]
    words: str  # what is true of the marked rows
    marks: Callable[[Cells], Mask]
    as_given: bool = False  # is it looked for before the repairs? Otherwise only what they leave is drift.
    surge: float = 1  # times commoner that it must have become
    varied: bool = False  # a single value is better named as such
    vague: bool = False  # a change in a known fault is the better account of it

    def cells(self, view: View) -> Cells:
        return view.raw if self.as_given else view.repaired

    def rows(self, view: View) -> Mask:
        return self.marks(self.cells(view))


def signs(columns: Sequence[Column], old: Reference, new: View) -> Iterator[Sign]:
    """The most telling first."""
    yield from _swaps(columns, old, new)
    for column in columns:
        yield from _formats(column, new)
        moves_on = _moves_on(column, old, new)
        if is_ordered(column) and not moves_on:
            yield from _far(column, old, new)
        if column.role == "category" and not moves_on:
            yield _unseen(column, old)
        if column.role != "date" and not moves_on:
            yield from _values(column, old, new)
        yield _empty(column)
        if is_ordered(column) and not moves_on:
            yield from _beyond(column, old.span(column), as_given=False)


def common(texts: pl.Series) -> pl.DataFrame:
    counts = texts.rename("text").drop_nulls().value_counts().sort("count", "text", descending=[True, False])
    return counts.filter(pl.col("count") >= max(2, LEAST_SHARE * len(texts)))


def among(texts: pl.Series, some: Sequence[str] | pl.Series) -> Mask:
    return texts.is_in(pl.Series(some, dtype=pl.String).implode()).fill_null(False).to_numpy()


def _formats(column: Column, new: View) -> Iterator[Sign]:
    def sign(shape: str) -> Sign:
        words = f"{column.name} is written in a new way"
        return Sign((column,), words, lambda cells: among(cells.shapes(column), [shape]), surge=SURGE, varied=True)

    return map(sign, common(new.repaired.shapes(column))["text"])


def _values(column: Column, old: Reference, new: View) -> Iterator[Sign]:
    """Sentinels and levels. Where a known fault turns one level into another, any rise may be that fault's doing."""
    claimed = old.among(old.claims.filter(column=column.name))
    flips = column.role == "category" and bool((claimed & old.fits(column, old.raw)).mean() >= LEAST_SHARE / 2)

    def sign(value: str) -> Sign:
        words = f"{column.name} is {value if column.role == 'number' else repr(value[:60])}"
        return Sign(
            (column,),
            words,
            lambda cells: among(cells.levels(column), [value]),
            as_given=flips,
            surge=1 if flips else SURGE,
            vague=flips,
        )

    return map(sign, common(new.repaired.levels(column))["text"])


def _empty(column: Column) -> Sign:
    return Sign((column,), f"{column.name} is empty", lambda cells: cells.levels(column).is_null().to_numpy())


def _unseen(column: Column, old: Reference) -> Sign:
    """The reviewed table's own levels that occur once tell how many new ones are to be expected (Good, 1953)."""
    levels = old.repaired.levels(column)
    known = levels.filter(levels.is_duplicated()).unique()

    def marks(cells: Cells) -> Mask:
        return np.asarray(~among(cells.levels(column), known) & cells.levels(column).is_not_null().to_numpy())

    return Sign((column,), f"{column.name} holds values that are new", marks, surge=SURGE, varied=True)


def _far(column: Column, old: Reference, new: View) -> Iterator[Sign]:
    """Beyond nearly all that the reviewed table held, its faults included: most likely a new unit."""
    low, high = span(old.raw.numbers(column), column, TAIL / 10)
    for sign in _beyond(column, (low, high), as_given=True):
        marked, usual = new.raw.numbers(column)[sign.rows(new)], old.sound(column).to_numpy()
        if column.role == "number" and len(marked) and len(usual) and np.median(marked) * np.median(usual) > 0:
            ratio = float(np.median(marked) / np.median(usual))
            if max(ratio, 1 / ratio) >= 5:
                times = f"{_round_factor(max(ratio, 1 / ratio)):,.0f} times {'larger' if ratio > 1 else 'smaller'}"
                words = f"{column.name} is about {times} than usual, as in another unit,"
                yield Sign(sign.columns, words, sign.marks, as_given=True, varied=True)
                continue
        yield sign


def _round_factor(ratio: float) -> float:
    power = np.log10(ratio)
    return float(10 ** round(power) if abs(power - round(power)) < 0.15 else f"{ratio:.1g}")


def _beyond(column: Column, bounds: tuple[float, float], *, as_given: bool) -> Iterator[Sign]:
    def sign(bound: float, side: int) -> Sign:
        if column.role == "date":
            words = f"{column.name} is years {'later' if side > 0 else 'earlier'} than any usual date"
        else:
            words = f"{column.name} is {'above' if side > 0 else 'below'} {bound:,.6g}"
        return Sign(
            (column,),
            words,
            lambda cells: side * cells.numbers(column) > side * bound,
            as_given=as_given,
            varied=as_given,
            vague=not as_given,
        )

    return map(sign, bounds, (-1, 1), strict=False)


def _moves_on(column: Column, old: Reference, new: View) -> bool:
    """A counter, a week's number or a batch's code rose through the reviewed table, and is expected to go on.

    So is a stamp that is the same in a whole table and names its period, such as "March" or "2024-W05".
    """
    stamps = pl.concat([view.raw.levels(column).unique() for view in (old, new)])
    if len(stamps) == 2 and stamps.str.replace_all(PERIOD, "#").n_unique() == 1:
        return column.role != "number" or 0 <= new.raw.numbers(column)[0] - old.raw.numbers(column)[0] <= 12
    if column.role == "number":
        before, after = (_known(cells.numbers(column)) for cells in (old.raw, new.raw))
        if len(before) < 2 or not len(after) or (before != before.round()).any() or np.ptp(before) == 0:
            return False
        onward = np.mean((after >= before.max()) & (after <= before.max() + 12 * np.ptp(before))) > 0.95
        return bool(onward and (len(np.unique(before)) > 2) and np.mean(np.diff(before) >= 0) > 0.99)
    if column.role != "category":
        return False
    levels = old.raw.levels(column).drop_nulls()
    in_runs = levels.n_unique() > 2 and len(levels.rle()) <= 2 * levels.n_unique() < len(levels) / 2
    return bool(in_runs and among(new.raw.levels(column), levels.unique()).mean() < 0.5)


def _known(numbers: Floats) -> Floats:
    return numbers[~np.isnan(numbers)]


def _swaps(columns: Sequence[Column], old: Reference, new: View) -> Iterator[Sign]:
    """Each cell would be usual in the other column, and one is not in its own, or they are in the wrong order."""
    odd = {column: old.fits(column, old.repaired).mean() - old.fits(column, new.repaired).mean() for column in columns}
    suspects = sorted((c for c in columns if c.role in ("number", "date", "category")), key=lambda c: -odd[c])
    for a, b in combinations([column for column in columns if column in suspects[:MOST_PAIRED]], 2):
        if (is_ordered(a) and a.role == b.role) or max(odd[a], odd[b]) >= LEAST_SHARE / 2:
            yield _swap(a, b, old)


def _swap(a: Column, b: Column, old: Reference) -> Sign:
    def order(cells: Cells) -> Floats:
        return np.sign(cells.numbers(a) - cells.numbers(b))

    usual = np.nan_to_num(order(old.repaired)).mean() if is_ordered(a) and a.role == b.role else 0.0

    def marks(cells: Cells) -> Mask:
        misplaced = (
            order(cells) == -np.sign(usual) if abs(float(usual)) > 0.5 else ~old.fits(a, cells) & ~old.fits(b, cells)
        )
        return np.asarray(misplaced & old.fits(a, cells, b) & old.fits(b, cells, a) if misplaced.any() else misplaced)

    return Sign((a, b), f"{a.name} and {b.name} look swapped", marks, surge=SURGE)
