"""Segments of the table, and the search for one in which a fault's rate differs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fixfirst.arrays import Floats, Ints, Mask
from fixfirst.models.values import MISSING, Values
from fixfirst.rules.sql import identifier, literal
from fixfirst.tables.schema import ROW, Column

POSITION = Column(ROW, "number", numeric=True)
SHIFTS = np.array([-7, -4, -2, -1, 0, 1, 2, 4, 7.0])  # of the log odds, inside or outside a segment
MOST_CANDIDATES = 600
LEVELS = 30  # of one column


@dataclass(frozen=True)
class Segment:
    """The rows that hold a level, or a number of at least `low`."""

    column: Column
    level: str | None = None
    low: float = -np.inf

    def holds(self, values: Values) -> Mask:
        name = self.column.name
        if self.level is None:
            return (values.rows if name == ROW else values[name]) >= self.low
        inside: Mask = values[name] == values.codes(name).get(self.level, MISSING - 1)
        return inside

    def sql(self, inside: bool) -> str:
        cell = identifier(self.column.name)
        if self.level is None:
            return f"{cell} {'>=' if inside else '<'} {literal(self.low)}"
        return f"{cell} {'=' if inside else '<>'} {literal(self.level)}"

    def words(self, inside: bool) -> str:
        name = "the row's number" if self.column.name == ROW else self.column.name
        if self.level is not None:
            return f"{name} is {'' if inside else 'not '}{self.level}"
        if self.column.role == "date":
            return f"{name} is {'on or after' if inside else 'before'} {np.datetime64(int(self.low), 'D')}"
        return f"{name} is {self.low:,.7g} or more" if inside else f"{name} is under {self.low:,.7g}"


def indicators(segments: Sequence[Segment], values: Values) -> Floats:
    """An intercept, and a column for each segment."""
    return np.array([np.ones(len(values), bool), *(segment.holds(values) for segment in segments)], float).T


def strata(segments: Sequence[Segment], values: Values) -> Ints:
    """Each row's combination of segments, as a row of `combinations`."""
    return sum((segment.holds(values) << at for at, segment in enumerate(segments)), np.zeros(len(values), np.int64))


def combinations(count: int) -> Floats:
    """`indicators` for each combination of so many segments."""
    return np.column_stack([np.ones(2**count), np.arange(2**count)[:, None] >> np.arange(count) & 1])


def _candidates(column: Column, values: Values) -> Iterator[Segment]:
    cells = values.rows if column is POSITION else values[column.name][~values.missing(column.name)]
    if column.role == "category":
        counts = np.bincount(cells)
        common = [code for code in np.argsort(-counts, kind="stable")[:LEVELS].tolist() if counts[code] >= 10]
        yield from (Segment(column, values.levels[column.name][code]) for code in common)
    elif column.role in ("number", "date") and len(cells):
        cuts = np.unique(np.quantile(cells, (0.1, 0.25, 0.375, 0.5, 0.625, 0.75, 0.9), method="lower"))
        yield from (Segment(column, low=float(cut)) for cut in cuts if cut > cells.min())


@dataclass(frozen=True, eq=False)
class SegmentSearch:
    segments: Sequence[Segment]
    inside: Floats  # segments by rows

    @classmethod
    def of(cls, columns: Sequence[Column], values: Values) -> SegmentSearch:
        segments = [s for column in (POSITION, *columns) for s in _candidates(column, values)]
        return cls.among(segments[:MOST_CANDIDATES], values)

    @classmethod
    def among(cls, segments: Sequence[Segment], values: Values) -> SegmentSearch:
        return cls(segments, indicators(segments, values).T[1:])

    def without(self, name: str) -> list[Segment]:
        return [segment for segment in self.segments if segment.column.name != name]

    def log_odds(self, likelihoods: Floats) -> Floats:
        """Each segment's log posterior odds against one rate for all.

        `likelihoods` are, for the last so many rows, the log likelihood under each of SHIFTS.
        """
        within = self.inside[:, self.inside.shape[1] - len(likelihoods) :] @ likelihoods.astype(np.float32)
        total = likelihoods.sum(axis=0)

        def evidence(logs: Floats) -> Floats:
            return np.asarray(np.logaddexp.reduce(logs, axis=-1) - np.log(len(SHIFTS)))

        cost = evidence(total).clip(0) + np.log(max(len(within), 1))
        odds: Floats = evidence(within) + evidence(total - within) - cost
        return odds


def shifted(struck: Floats, expected: Floats) -> Floats:
    """How each row's log likelihood changes when its log odds of the fault move by each of SHIFTS.

    `struck` is the row's posterior probability of the fault, or 0 or 1 if it is known; `expected` is the one before.
    """
    growth = np.expm1(SHIFTS)
    changes: Floats = np.log1p(struck[:, None] * growth) - np.log1p(expected[:, None] * growth)
    return changes


def where(conditions: Sequence[tuple[Segment, bool]], every: bool) -> str:
    """Such as "where carrier is UA or DL"."""
    words = [segment.words(inside) for segment, inside in conditions]
    if not every and len({segment.column.name for segment, inside in conditions}) == 1 and conditions[0][0].level:
        words[1:] = [str(s.level) if inside else s.words(inside) for s, inside in conditions[1:]]
    return "where " + (" and " if every else " or ").join(words)
