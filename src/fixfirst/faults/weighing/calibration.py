"""A fault that blurs most of a column, or of a segment, leaves too few sound cells to learn the prior from.

But then most answers are examples of it, and its cells are drawn from a regression on those answers:

    true = seen + a + b (seen - the mean of its stratum) + a few terms + a normal error.

A term is another column, a segment, the stratum's mean or the row's position.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from fixfirst.arrays import Floats, Ints
from fixfirst.faults.marginal import FULL
from fixfirst.faults.segments import Segment
from fixfirst.models.values import Values


class Trend(NamedTuple):
    """A line through the given points, level beyond them."""

    name: str | None  # of a number column; None for the row's position
    knots: Floats
    heights: Floats

    def holds(self, values: Values) -> Floats:
        along = values.rows if self.name is None else values[self.name]
        heights: Floats = np.interp(np.nan_to_num(along, nan=float(np.median(self.knots))), self.knots, self.heights)
        return heights


@dataclass(frozen=True, eq=False)
class Calibration:
    name: str
    means: Floats  # per stratum
    terms: tuple[Trend | Segment, ...]
    coef: Floats  # a, b, that of the stratum's mean, then the terms'
    deviation: float
    least: float  # that a true value can be
    usual: int  # the decimals that true values have
    record: float  # the share of the examples that it gets right, less one for each coefficient

    def draw(self, values: Values, strata: Ints, tickets: Floats) -> Floats:
        seen = values[self.name]
        error = design_of(seen, self.means[strata], self.terms, values) @ self.coef + self.deviation * ndtri(tickets)
        drawn: Floats = np.maximum(seen + error, self.least)
        return np.round(drawn, self.usual) if self.usual < FULL else drawn

    def likeliest(self, values: Values, strata: Ints) -> Floats:
        return self.draw(values, strata, np.full(len(values), 0.5))

    @property
    def words(self) -> str:
        names = (t.column.name if isinstance(t, Segment) else t.name or "the row's position" for t in self.terms)
        return f" (it varies with {' and '.join(dict.fromkeys(names))})" if self.terms else ""


def design_of(seen: Floats, means: Floats, terms: Sequence[Trend | Segment], values: Values) -> Floats:
    return np.column_stack([np.ones(len(seen)), seen - means, means, *(term.holds(values) for term in terms)])
