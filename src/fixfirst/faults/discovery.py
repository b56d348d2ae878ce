"""Which faults the answers show in one column: the shortest account of its corrections."""

from dataclasses import dataclass

import numpy as np

from fixfirst.arrays import Floats, Ints, Mask
from fixfirst.faults.kinds import affine, confusion, default, noise
from fixfirst.faults.kinds.base import Corrections, ValueFault
from fixfirst.faults.marginal import Marginal, Ruler, spread_of
from fixfirst.models.values import MISSING, Values
from fixfirst.tables.schema import Column

KINDS = (affine, default, confusion)
PICKED_WORTH = 0.15  # a row picked for being odd shows that a fault exists, but little of its usual size
MAX_FAULTS = 8  # in one column, besides gaps and noise


def as_floats(values: Values, name: str) -> Floats:
    """A column's numbers, or its codes, with NaN where it is missing."""
    return np.where(values[name] == MISSING, np.nan, values[name]) if name in values.levels else values[name]


def differ(a: Floats, b: Floats) -> Mask:
    different: Mask = ~np.isclose(a, b, rtol=1e-12, atol=0, equal_nan=True)
    return different


def slips(seen: Floats, truth: Floats, table: Floats) -> Mask:
    """Answers about a number that are more likely the reviewer's slip than the truth.

    One wild value in an answer can bend a linear model more than the rest of the table, so two sorts are not learned
    from, nor trained on. A *fault left in*: the value was confirmed, but lies among values that were nearly all
    corrected, far from anything that they were corrected to. A *mistyped value*: the one correction, or one of a few
    among many, that lands far outside the table and all the other answers.
    """
    known = ~np.isnan(truth)
    fixed = differ(seen, truth) & known & ~np.isnan(seen)
    doubted = np.zeros(len(seen), bool)
    if not fixed.any():
        return doubted
    spread = spread_of(truth[known]) or 1.0
    kept = np.flatnonzero(known & (seen == truth))
    if fixed.sum() >= 2:
        to_truths = np.abs(seen[kept, None] - truth[fixed]).min(axis=1)
        far = kept[to_truths > spread]
        near = np.abs(seen[far, None] - seen) <= to_truths[to_truths > spread, None] / 2
        doubted[far] = (near & fixed).sum(axis=1) >= np.maximum(2, 0.65 * near.sum(axis=1))
    usual = truth[known & ~doubted]
    low, high = np.quantile(usual, (0.05, 0.95))
    reach = 2 * max(high - low, spread)
    wild = np.flatnonzero(differ(seen, truth) & ((truth < low - reach) | (truth > high + reach)))
    if len(wild) <= max(2, len(usual) // 50):
        in_table = [(np.abs(table - truth[i]) <= abs(truth[i] - np.median(usual)) / 10).sum() for i in wild]
        doubted[wild] |= np.array(in_table, dtype=int) < max(2, len(table) // 2000)
    return doubted


@dataclass(frozen=True, eq=False)
class Discovery:
    column: Column
    sound: Marginal  # of the answers' true values
    faults: tuple[ValueFault, ...]
    struck: Ints  # per answer: which fault, or -1
    usable: Mask  # per answer: checked, and no slip
    real_gaps: float  # the share of empty cells that are truly empty

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(f"{fault.key} ({type(fault).__name__})" for fault in self.faults)


def discover(
    column: Column, table: Values, seen: Values, truth: Values, usable: Mask, stands_for: Floats
) -> Discovery | None:
    """Take the fault that saves most over noise, set its corrections aside, and repeat. What is left is noise."""
    name = column.name
    before, after = as_floats(seen, name), as_floats(truth, name)
    known = usable & ~np.isnan(after)
    at = np.flatnonzero(known & differ(before, after))
    if not len(at):
        return None
    ruler = Ruler.of(as_floats(table, name), before, after[known], ordered=name not in table.levels)
    typical = np.clip(stands_for[at] / max(stands_for.mean(), 1e-9), PICKED_WORTH, 1)
    sound = Marginal.seeded(ruler, after[known])
    left = Corrections(column, truth.levels.get(name), sound, at, before[at], after[at], typical)
    faults: list[ValueFault] = []
    struck = np.full(len(seen), -1)

    def explain(fault: ValueFault, matched: Mask) -> Corrections:
        struck[left.at[matched]] = len(faults)
        faults.append(fault)
        return left.only(~matched)

    if (filled := np.isnan(left.seen)).any():
        left = explain(default.gap(left), filled)
    for _ in range(MAX_FAULTS):
        findings = [found for kind in KINDS if len(left) and (found := kind.find(left)) and found.nats > 0]
        if not findings:
            break
        best = max(findings, key=lambda finding: finding.nats)
        left = explain(best.fault, best.matched)
    if len(left):
        explain(noise.find(left), np.ones(len(left), bool))
    confirmed = (usable & np.isnan(before) & np.isnan(after)).sum()
    return Discovery(column, left.sound, tuple(faults), struck, usable, confirmed / max(confirmed + filled.sum(), 1))
