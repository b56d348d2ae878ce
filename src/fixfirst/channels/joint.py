"""Faults that span several cells of a row, which are repaired together or not at all."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fixfirst.arrays import Floats
from fixfirst.channels.affine import DIGIT
from fixfirst.channels.base import Candidates, Corrections, Fault, rounded, rounded_sql
from fixfirst.models.values import Values
from fixfirst.priors.numbers import STEPS, NumberPrior, half_steps, spread
from fixfirst.rules.sql import identifier, literal


@dataclass(frozen=True, eq=False)
class Swap(Fault):
    """Two numbers trade places. The second cell adds its own likelihood ratio, given the first."""

    kind = "swap"
    column: str
    other: str
    slope: float  # of the second's true values on the first's
    residuals: NumberPrior  # from that line
    ordered: int  # 1 if the first is never the larger, -1 if the second is never, else 0

    @property
    def key(self) -> str:
        return f"{self.column}:swapped with {self.other}"

    def candidates(self, rows: Values) -> Candidates:
        a, b = rows[self.column], rows[self.other]
        step = self.residuals.scale / 10
        swapped, kept = (self.residuals.mass(r - step, r + step) for r in (a - self.slope * b, b - self.slope * a))
        ratio = np.nan_to_num((swapped + 1e-30) / (kept + 1e-30))
        return Candidates(np.where((a != b) & ~np.isnan(a), b, np.nan), others={self.other: a}, likelihood=ratio)

    def describe(self) -> str:
        return f"{self.column} and {self.other} are swapped"

    def to_rule(self) -> Mapping[str, Any] | None:
        a, b = identifier(self.column), identifier(self.other)
        rule = {"check": f"{a} {'<=' if self.ordered > 0 else '>='} {b}", "repair": {self.column: [b], self.other: [a]}}
        return rule if self.ordered else None


@dataclass(frozen=True, eq=False)
class Swaps:
    truth: Values  # all the answered rows

    def fit(self, corrections: Corrections) -> Iterator[Swap]:
        name = corrections.column.name
        for other in (c.name for c in corrections.schema.columns if c.role == corrections.column.role):
            if other == name or other not in self.truth.arrays:
                continue
            if (
                (corrections.truth == corrections.rows[other]) & (corrections.seen == corrections.true_rows[other])
            ).any():
                known = ~np.isnan(self.truth[name] + self.truth[other])
                a, b = self.truth[name][known], self.truth[other][known]
                slope = float(np.cov(a, b)[0, 1] / np.var(a, ddof=1)) if len(a) > 5 and np.ptp(a) else 0.0
                jitter = spread(b) / 100 * np.sin(np.arange(len(a)))
                residuals = NumberPrior.fit(b - slope * a + jitter, np.ones(len(a)), 0.0)
                yield Swap(name, other, slope, residuals, int((a <= b).all()) - int((a >= b).all()))


@dataclass(frozen=True, eq=False)
class Factors(Fault):
    """true = seen * a factor for each level of another column, such as a currency, which may change too."""

    kind = "unit"
    column: str
    by: str
    factors: Mapping[str, tuple[float, float]]  # each with its relative uncertainty
    becomes: str | None
    digits: int
    cost: float = 0.0

    @property
    def key(self) -> str:
        return f"{self.column}:scale by {self.by}"

    def candidates(self, rows: Values) -> Candidates:
        table = [self.factors.get(level, (np.nan, 0.0)) for level in rows.levels[self.by].to_list()]
        factor, blur = np.array([*table, (np.nan, 0.0)])[rows[self.by]].T
        exact = rows[self.column] * factor
        slack = blur * np.abs(exact)
        others = {} if self.becomes is None else {self.by: np.full(len(rows), self.becomes, object)}
        truth = rounded(exact, slack + STEPS[self.digits] / 2, self.digits)
        return Candidates(truth, np.nan_to_num(factor), np.nan_to_num(slack), others)

    def describe(self) -> str:
        listed = ", ".join(f"{level} times {factor:.4g}" for level, (factor, _) in self.factors.items())
        return f"{self.column} is in another unit for each {self.by} ({listed})"

    def to_rule(self) -> Mapping[str, Any]:
        cell, by = identifier(self.column), identifier(self.by)
        cases = " ".join(
            f"WHEN {by} = {literal(level)} THEN {factor:.9g}" for level, (factor, _) in self.factors.items()
        )
        repair = {self.column: [rounded_sql(f"{cell} * CASE {cases} END", self.digits)]}
        if self.becomes is None:  # the rule could not tell a repaired row from a faulty one
            return {"repair": repair, "when": f"{by} IN ({', '.join(map(literal, self.factors))})"}
        check = f"{by} NOT IN ({', '.join(map(literal, self.factors))})"
        return {"check": check, "repair": repair | {self.by: [literal(self.becomes)]}}


class FactorsByLevel:
    def fit(self, corrections: Corrections) -> Iterator[Factors]:
        if corrections.column.role != "number" or not len(
            known := corrections.only(corrections.seen * corrections.truth > 0)
        ):
            return
        ratios = known.truth / known.seen
        rounding = np.maximum(STEPS[corrections.usual_decimals] / 2 / np.abs(known.truth), 1e-9)
        rounding += np.minimum(half_steps(known.seen) / np.abs(known.seen), 0.01)
        for by in (c.name for c in corrections.schema.features if c.role == "category"):
            before, after = known.rows.get(by), known.true_rows.get(by)
            moved = set(after[before != after])
            becomes = moved.pop() if len(moved) == 1 and (before != after).mean() > 0.8 else None
            levels = sorted(set(before) - {None, becomes})
            if len(levels) >= (1 if becomes else 2) and (becomes or len(levels) <= len(known) / 2):
                factors = {level: _factor(ratios[before == level], rounding[before == level]) for level in levels}
                factors = {level: factor for level, factor in factors.items() if factor[1] < 0.03}
                cost = 0.0 if becomes else 3 * DIGIT * len(factors)  # the other cell's change is explained as well
                yield Factors(known.column.name, by, factors, becomes, corrections.usual_decimals, cost)


def _factor(ratios: Floats, rounding: Floats) -> tuple[float, float]:
    factor = float(np.median(ratios))
    return factor, float(max(rounding.min(), 3 * np.median(np.abs(ratios / factor - 1))))
