"""Faults that erase the value: a gap, a sentinel such as 999, a cap, or a number far beyond any that is true."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fixfirst.arrays import Floats, Mask
from fixfirst.channels.affine import DIGIT
from fixfirst.channels.base import Corrections, Fault, Lost
from fixfirst.models.values import Values
from fixfirst.priors.numbers import half_steps, spread

FAMILIAR = re.compile(r"0|-1|-?([6-9])\1+(\.9+)?|-?10{3,}")
FAR = 6.0  # standard deviations beyond every true value
DECADES = 20  # over which the size of a gross error is spread


@dataclass(frozen=True, eq=False)
class Gap(Fault):
    kind = "missing"
    column: str

    def candidates(self, rows: Values) -> Lost:
        return Lost(rows.missing(self.column))

    def describe(self) -> str:
        return f"{self.column} is missing"


@dataclass(frozen=True, eq=False)
class Sentinel(Fault):
    kind = "default"
    column: str
    value: float
    text: str
    low: float  # of the true values that it stands in for: a cap has one bound, and a rounded value two
    high: float
    empty: bool  # the answers empty such cells
    cost: float = 0.0

    @property
    def key(self) -> str:
        return f"{self.column}:default {self.text}"

    def candidates(self, rows: Values) -> Lost:
        return Lost(rows[self.column] == self.value, self.low, self.high, empty=self.empty)

    def threatens(self, truth: Floats) -> Mask:
        return ~((truth <= self.low) | (truth >= self.high))

    def describe(self) -> str:
        bounds = np.isfinite([self.low, self.high]).sum()
        words = ("holds {} in place of its true value", "is cut off at {}", "is rounded to {}")[bounds]
        return f"{self.column} {words.format(self.text)}"

    def to_rule(self) -> Mapping[str, Any] | None:
        return None if np.isfinite([self.low, self.high]).all() else {"repair": {self.column: []}}


@dataclass(frozen=True, eq=False)
class Gross(Fault):
    """The size of the seen value is log-uniform, and says nothing of the true one."""

    kind = "noise"
    column: str
    low: float
    high: float

    def candidates(self, rows: Values) -> Lost:
        seen = rows[self.column]
        distance = np.abs(seen - (self.low + self.high) / 2) + (self.high - self.low) / 2
        return Lost((seen < self.low) | (seen > self.high), likelihood=half_steps(seen) / distance / DECADES / DIGIT)

    def describe(self) -> str:
        return f"{self.column} lies far beyond any value checked"


def gross(corrections: Corrections) -> Gross:
    reach = max(FAR * spread(corrections.confirmed), 2 * float(np.ptp(corrections.confirmed)))  # tails may be long
    return Gross(corrections.column.name, corrections.confirmed.min() - reach, corrections.confirmed.max() + reach)


def _near(truths: Floats, value: float, scale: float) -> bool:
    """Rounding makes spikes too, but their true values lie close by, so such a cell still says much."""
    return len(truths) > 0 and float(np.abs(truths - value).max()) < scale * (1 if len(truths) > 2 else 0.4)


class Sentinels:
    def fit(self, corrections: Corrections) -> Iterator[Sentinel]:
        """A sentinel is far commoner than its neighbours, or it or its true values are out of range."""
        name, seen = corrections.column.name, corrections.seen
        support, counts = np.unique(np.concatenate([corrections.table[name], seen]), return_counts=True)
        counts = counts * ~np.isnan(support)
        values, shown = np.unique(seen[~np.isnan(seen)], return_counts=True)
        for value in values[np.argsort(-shown, kind="stable")[:12]].tolist():
            at, truths = int(np.searchsorted(support, value)), corrections.truth[seen == value]
            known = truths[~np.isnan(truths)]
            text = corrections.rows.text(corrections.column, np.array([value]))[0]
            beside = np.delete(counts, at)[max(at - 5, 0) : at + 5].max(initial=0)
            outside = not corrections.confirmed.min() <= value <= corrections.confirmed.max()
            familiar, spike = bool(FAMILIAR.fullmatch(text)), counts[at] > 1.5 * beside + 2 * np.sqrt(beside) + 2
            spike &= len(support) >= 12
            unseen = ((known < np.nanmin(support)) | (known > np.nanmax(support))).sum()  # as beyond a cap
            if not (spike or unseen > max(2, len(known) / 2) or (outside and (familiar or len(truths) > 1))):
                continue
            side = int(np.sign(known[0] - value)) if len(known) and (np.ptp(np.sign(known - value)) == 0) else 0
            beyond = counts[side * (support - value) >= 0].sum() / counts.sum()  # how easily that is chance
            cap = beyond < 0.9 and beyond ** len(known) < 0.03
            cost = 0.0 if familiar or len(known) < len(truths) else DIGIT
            low, high = (value if side * cap == end else -end * np.inf for end in (1, -1))
            if not (outside or cap) and _near(known, value, spread(corrections.confirmed)):
                reach = float(np.abs(known - value).max()) * (1 + 1 / len(known))
                low, high = value - reach, value + reach
            yield Sentinel(name, value, text, low, high, len(known) < len(truths) / 2, cost)
