"""Faults that span several cells of a row, which are repaired together or not at all."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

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


class Factor(NamedTuple):
    value: float
    blur: float  # its relative uncertainty
    level: str | None  # that the other column then holds


@dataclass(frozen=True, eq=False)
class Factors(Fault):
    """true = seen * a factor for each level of another column, such as a currency, which may change too."""

    kind = "unit"
    column: str
    by: str
    factors: Mapping[str, Factor]
    digits: int
    cost: float = 0.0

    @property
    def key(self) -> str:
        return f"{self.column}:scale by {self.by}"

    @property
    def relabels(self) -> bool:
        return any(level != factor.level for level, factor in self.factors.items())

    def candidates(self, rows: Values) -> Candidates:
        found = [self.factors.get(level, Factor(np.nan, 0.0, None)) for level in (*rows.levels[self.by], "")]
        values, blurs, levels = zip(*found, strict=True)
        factor, blur = np.array([values, blurs])[:, rows[self.by]]
        exact = rows[self.column] * factor
        slack = blur * np.abs(exact)
        others = {self.by: np.array(levels, object)[rows[self.by]]} if self.relabels else {}
        return Candidates(rounded(exact, np.inf, self.digits), np.nan_to_num(factor), np.nan_to_num(slack), others)

    def describe(self) -> str:
        listed = ", ".join(f"{level} times {factor.value:.4g}" for level, factor in self.factors.items())
        return f"{self.column} is in another unit for each {self.by} ({listed})"

    def to_rule(self) -> Mapping[str, Any]:
        by, levels = identifier(self.by), ", ".join(map(literal, self.factors))

        def by_level(results: Iterable[str]) -> str:
            cases = (
                f"WHEN {by} = {literal(level)} THEN {new}" for level, new in zip(self.factors, results, strict=True)
            )
            return f"CASE {' '.join(cases)} END"

        converted = f"{identifier(self.column)} * {by_level(f'{f.value:.9g}' for f in self.factors.values())}"
        repair = {self.column: [rounded_sql(converted, self.digits)]}
        if not self.relabels:  # only its range tells a faulty row from a repaired one
            return {"repair": repair, "when": f"{by} IN ({levels})"}
        relabelled = by_level(literal(str(factor.level)) for factor in self.factors.values())
        return {"check": f"{by} NOT IN ({levels})", "repair": repair | {self.by: [relabelled]}}


class FactorsByLevel:
    def fit(self, corrections: Corrections) -> Iterator[Factors]:
        known = corrections.only(corrections.seen * corrections.truth > 0)
        if corrections.column.role != "number" or not len(known):
            return
        name, digits, ratios = known.column.name, corrections.usual_decimals, known.truth / known.seen
        rounding = np.maximum(STEPS[digits] / 2 / np.abs(known.truth), 1e-9)
        rounding += np.minimum(half_steps(known.seen) / np.abs(known.seen), 0.01)
        for by in (c.name for c in corrections.schema.columns if c.role == "category" and c.name in known.rows.arrays):
            before, after, factors = known.rows.get(by), known.true_rows.get(by), dict[bool, dict[str, Factor]]()
            for (level, new), _ in reversed(Counter(zip(before, after, strict=True)).most_common()):
                own = (before == level) & (after == new)
                value = float(np.median(ratios[own]))
                blur = float(max(rounding[own].min(), 3 * np.median(np.abs(ratios[own] / value - 1))))
                if level is not None and new is not None and blur < min(0.03, abs(value - 1) / 5):
                    factors.setdefault(level != new, {})[level] = Factor(value, blur, new)
            if by != corrections.schema.target and 2 <= len(same := factors.get(False, {})) <= len(known) / 2:
                yield Factors(name, by, dict(sorted(same.items())), digits, 3 * DIGIT * len(same))
            if (moved := factors.get(True)) and (before != after).sum() >= max(2, len(known) / 3):
                yield Factors(name, by, dict(sorted(moved.items())), digits, DIGIT * len(moved))
