"""A curved scale: a logarithm, a root or a square in place of the value, or litres per 100 km for miles per gallon."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fixfirst.arrays import Floats
from fixfirst.channels.affine import DIGIT, shortened
from fixfirst.channels.base import Candidates, Corrections, Fault, rounded, rounded_sql
from fixfirst.models.values import Values
from fixfirst.priors.numbers import half_steps
from fixfirst.rules.sql import identifier


class Curve(NamedTuple):
    words: str
    inverse: Callable[[Floats], Floats]
    sql: str  # of the inverse


def _from_log10(seen: Floats) -> Floats:
    return np.power(10.0, seen)


def _from_root(seen: Floats) -> Floats:
    return np.where(seen < 0, np.nan, seen**2)


CURVES = (
    Curve("its logarithm", np.exp, "EXP(@)"),
    Curve("the logarithm of one more than itself", np.expm1, "EXP(@) - 1"),
    Curve("its logarithm to base 10", _from_log10, "POWER(10, @)"),
    Curve("its square root", _from_root, "@ * @"),
    Curve("its square", np.sqrt, "SQRT(@)"),
)
RECIPROCAL = Curve("@ divided by itself", np.reciprocal, "1 / @")


@dataclass(frozen=True, eq=False)
class Curved(Fault):
    """true = factor * inverse(seen)."""

    kind = "unit"
    column: str
    curve: Curve
    factor: float
    step: float  # half the step that struck cells are rounded to
    digits: int  # the decimals that true values have
    cost: float = 0.0

    @property
    def key(self) -> str:
        return f"{self.column}:{self.curve.words.replace('@', f'{self.factor:g}')}"

    def candidates(self, rows: Values) -> Candidates:
        seen = rows[self.column]
        with np.errstate(all="ignore"):
            low, exact, high = (self.factor * self.curve.inverse(seen + side * self.step) for side in (-1, 0, 1))
            slack = np.abs(high - low) / 2
            known = (slack < np.abs(exact) / 10) & (np.abs(exact) < 1e100)
        truth = rounded(np.where(known, exact, np.nan), slack, self.digits)
        return Candidates(np.where(truth != seen, truth, np.nan), np.where(known, slack, 0) / self.step)

    def describe(self) -> str:
        return f"{self.column} is given as {self.key.removeprefix(self.column + ':')}"

    def to_rule(self) -> Mapping[str, Any]:
        inverse = f"{self.factor:.12g} * " * (self.factor != 1) + self.curve.sql.replace("@", identifier(self.column))
        return {"repair": {self.column: [rounded_sql(inverse, self.digits)]}}


class Curves:
    def fit(self, corrections: Corrections) -> Iterator[Curved]:
        seen, truth = corrections.seen, corrections.truth
        if corrections.column.role != "number" or len(np.unique(seen[known := ~np.isnan(seen + truth)])) < 3:
            return
        product, step = float(np.median((seen * truth)[known])), float(np.median(half_steps(seen[known])))
        options = [(curve, 1.0, DIGIT) for curve in CURVES]
        options += [(RECIPROCAL, factor, DIGIT + cost) for factor, cost in shortened(product)[:5] if product]
        for curve, factor, cost in options:
            yield Curved(corrections.column.name, curve, factor, step, corrections.usual_decimals, cost)
