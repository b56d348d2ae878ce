"""Which faults the answers show in one column: the shortest account of its corrections."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fixfirst.arrays import Floats, Ints, Mask
from fixfirst.faults.kinds import affine, confusion, curved, default, noise, rounding, transposed
from fixfirst.faults.kinds.base import Corrections, ValueFault
from fixfirst.faults.marginal import Marginal, Ruler, spread_of
from fixfirst.models.values import MISSING, Values
from fixfirst.tables.schema import Column

KINDS = (affine, curved, default, confusion, rounding, transposed)
PICKED_WORTH = 0.15  # a row picked for being odd shows that a fault exists, but little of its usual size
MOST_DEFAULTS = 2  # levels that stand in for others; more, and the column simply gets levels at random
NOISY = 0.4  # of the answers, wrong in a way that no kind explains
OVERRUN = 5.0  # blurred cells for each sound one
SCATTERED_DOUBT = 5.0  # rows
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
    corrected, far from anything that they were corrected to. A *mistyped value*: a correction that lands far outside
    the table and the bulk of the answers, from a value that is not usually corrected.
    """
    known = ~np.isnan(truth)
    fixed = differ(seen, truth) & known & ~np.isnan(seen)
    doubted = np.zeros(len(seen), bool)
    if not fixed.any():
        return doubted
    spread = spread_of(truth[known], 0.15) or 1.0
    kept = np.flatnonzero(known & (seen == truth))
    if fixed.sum() >= 2:
        to_truths = np.abs(seen[kept, None] - truth[fixed]).min(axis=1)
        far = kept[to_truths > spread]
        near = np.abs(seen[far, None] - seen) <= to_truths[to_truths > spread, None] / 2
        doubted[far] = (near & fixed).sum(axis=1) >= np.maximum(2, 0.65 * near.sum(axis=1))
    low, centre, high = np.quantile(truth[known & ~doubted], (0.15, 0.5, 0.85))
    reach = 2.5 * max(high - low, spread)
    for i in np.flatnonzero(fixed & ((truth < low - reach) | (truth > high + reach))):
        alike = known & (seen == seen[i])
        systematic = (alike & fixed).sum() >= max(3, alike.sum() / 2)
        near = (np.abs(table - truth[i]) <= abs(truth[i] - centre) / 10).sum()
        doubted[i] = not systematic and near < max(2, len(table) // 2000)
    return doubted


@dataclass(frozen=True, eq=False)
class Discovery:
    column: Column
    sound: Marginal  # of the answers' true values
    faults: tuple[ValueFault, ...]
    struck: Ints  # per answer: which fault, or -1
    usable: Mask  # per answer: checked, and no slip
    real_gaps: float  # the share of empty cells that are truly empty
    typical: Floats  # per answer: 1 for a row drawn by lot, less for one that was picked for being odd
    blurring: tuple[int, ...]  # the faults that leave a number near its true value, or may
    overrun: bool  # they leave too few sound cells to learn the column from


def _coincidence(fault: ValueFault) -> bool:
    """Among many errors, a few agree on an offset, or roughly on a scale, by chance."""
    return isinstance(fault, affine.Affine) and (fault.scale == 1 or fault.blur > 0)


def _overrun(faults: Sequence[ValueFault], blurred: Mask, sound: Mask, seen: Floats, typical: Floats) -> bool:
    """A value that rounding would have kept is no sign that it spares any."""
    for fault in faults:
        sound = sound & ~fault.keeps(seen) if isinstance(fault, rounding.Rounding) else sound
    return bool(typical @ blurred > OVERRUN * (typical @ sound + 1))


def _account(corrections: Corrections, answers: float) -> list[tuple[ValueFault, Ints]]:
    """Take the fault that saves most over noise, set its corrections aside, and repeat. Each comes with its answers."""
    found: list[tuple[ValueFault, Ints]] = []
    left = corrections
    for _ in range(MAX_FAULTS):
        findings = [finding for kind in KINDS if len(left) and (finding := kind.find(left)) and finding.nats > 0]
        if not findings:
            break
        best = max(findings, key=lambda finding: finding.nats)
        found.append((best.fault, left.at[best.matched]))
        left = left.only(~best.matched)
    exact = [(f, at) for f, at in found if not (isinstance(f, affine.Affine) and f.blur > affine.BLURS[1])]
    inexact = corrections.only(~np.isin(corrections.at, [answer for _, at in exact for answer in at]))
    if inexact.typical.sum() > OVERRUN * (answers - inexact.typical.sum()):
        found, left = exact, inexact  # a rough map for a whole column would hide a finer account
    if left.typical.sum() > NOISY * answers:
        found = [(fault, at) for fault, at in found if len(at) > len(left) / 3 or not _coincidence(fault)]
    others = [(fault, at) for fault, at in found if not isinstance(fault, default.Default)]
    return others if left.levels is not None and len(found) - len(others) > MOST_DEFAULTS else found


def discover(
    column: Column, table: Values, answers: Sequence[Values], usable: Mask, stands_for: Floats
) -> Discovery | None:
    """Gaps first, then the faults that explain most. What is left is noise.

    `answers` are the answered rows as typed, as seen once their text is repaired, and as they truly are.
    """
    name, levels = column.name, table.levels.get(column.name)
    typed, before, after = (as_floats(values, name) for values in answers)
    known = usable & ~np.isnan(after)
    at = np.flatnonzero(known & differ(before, after))
    wrong = np.concatenate([before[at], typed[known & differ(typed, after)]]) if levels is None else before[at]
    if not len(wrong):
        return None
    ruler = Ruler.of(as_floats(table, name), before, after[known], ordered=levels is None)
    typical = np.clip(stands_for / max(stands_for.mean(), 1e-9), PICKED_WORTH, 1)
    left = Corrections(column, levels, Marginal.seeded(ruler, after[known]), at, before[at], after[at], typical[at])
    faults: list[ValueFault] = []
    struck = np.full(len(before), -1)

    def explain(fault: ValueFault, matched: Mask) -> Corrections:
        struck[left.at[matched]] = len(faults)
        faults.append(fault)
        return left.only(~matched)

    if (filled := np.isnan(left.seen)).any():
        left = explain(default.gap(left), filled)
    for fault, shown in _account(left, typical[known].sum()):
        left = explain(fault, np.isin(left.at, shown))
    for fault, matched in noise.find(left) if len(left) else ():
        explain(fault, matched)
    exact = [
        k
        for k, f in enumerate(faults)
        if isinstance(f, affine.Affine) and f.blur < affine.BLURS[1] and (struck == k).sum() > 1
    ]
    explained = before[np.isin(struck, exact)]
    if levels is None and (
        fences := noise.wild(name, np.setdiff1d(wrong, explained), explained, after[known], ruler.spread)
    ):
        faults.append(fences)
    if not faults:
        return None
    confirmed = (usable & np.isnan(before) & np.isnan(after)).sum()
    real_gaps = confirmed / max(confirmed + filled.sum(), 1)
    blurs = (noise.Error, noise.Stray, rounding.Rounding) if column.role == "number" and levels is None else ()
    blurring = tuple(k for k, fault in enumerate(faults) if isinstance(fault, blurs))
    overrun = _overrun(faults, np.isin(struck, blurring), known & (struck < 0), before, typical)
    # Noise in a category can explain any level, and would explain away those that the answers happen to lack.
    scattered = levels is not None and isinstance(faults[-1], noise.Stray)
    sound = Marginal.seeded(ruler, after[known], SCATTERED_DOUBT) if scattered else left.sound
    return Discovery(column, sound, tuple(faults), struck, usable, real_gaps, typical, blurring, overrun)
