"""Fit a column's weigher by expectation and maximisation.

The answers show which faults exist, and give the first guess at the sound values. The table shows how common each
fault is, and what the sound values are once the faults are taken out.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from fixfirst.arrays import Floats, Ints, sums_by
from fixfirst.faults.discovery import Discovery, as_floats
from fixfirst.faults.kinds.base import Erasing
from fixfirst.faults.kinds.confusion import Confusion
from fixfirst.faults.kinds.default import Cap, PartCap
from fixfirst.faults.kinds.noise import Error, Shuffled
from fixfirst.faults.marginal import Marginal, garrote
from fixfirst.faults.segments import Atlas, search
from fixfirst.faults.weighing.bins import Bins
from fixfirst.faults.weighing.column import Cases, ColumnWeigher, Verdicts
from fixfirst.faults.weighing.evidence import Evidence
from fixfirst.faults.weighing.rates import answers_exposed, exposure, first_rates, next_rates, prevalent_faults
from fixfirst.faults.weighing.regression import calibrate
from fixfirst.faults.weighing.tails import fit_tail

NEARLY_ALWAYS = 0.9  # a rate
SETTLED = 0.004  # the share of the faulty cells that a round of fitting may still change
WORK = 150_000  # cases times rounds of fitting
FREE_ROUNDS = 3  # before the garrote: values that the first guess missed need these to be recognised as sound
MAX_BINS = 48
STRAY_ROWS = 0.5  # in each stratum, spread over all bins: no value is ever ruled out
TILT_NATS = 2.0
EVIDENT = 0.9  # the mean chance of a fault, among the cells that it struck
SUREST, UNPROVEN = 0.9, 0.8  # a confidence that needs proof, and what is left of it without
BENEFIT = 2.0  # right repairs credited to each fault before any answer


def _heeding(verdicts: Verdicts, found: Discovery, counts: Floats, answered: Ints) -> Verdicts:
    """A level that is nearly always confused is all but absent from the table. The answers show how common it is."""
    odds = verdicts.causes.copy()
    for k, fault in enumerate(verdicts.weigher.faults):
        if isinstance(fault, Confusion) and max(verdicts.weigher.rates[k]) > NEARLY_ALWAYS:
            expected = verdicts.chances[1 + k, answered] @ found.usable
            odds[1 + k] *= max(1.0, (found.struck == k).sum() / (expected + 0.5))
    return replace(verdicts, causes=odds / odds.sum(axis=0))


def _table(verdicts: Verdicts, counts: Floats, bins: dict[int, Ints], *, strict: bool) -> Floats:
    """The expected true values, by stratum and bin."""
    weigher, cases = verdicts.weigher, verdicts.cases
    strata, width = weigher.table.shape

    def tally(across: Ints, weights: Floats, size: int) -> Floats:
        return sums_by(cases.stratum * size + across[cases.value], weights, strata * size).reshape(strata, size)

    shown = counts * ~np.isnan(verdicts.seen)
    known = sum(tally(at, shown * verdicts.causes[1 + k], width) for k, at in bins.items())
    lost = np.zeros_like(weigher.table)
    for k, kernel in enumerate(weigher.kernels):
        if kernel is not None:
            struck = tally(verdicts.slots(k), counts * verdicts.causes[1 + k], len(kernel))
            lost += weigher.table * (struck / (weigher.table @ kernel.T + 1e-250) @ kernel)
    # Cells erased without a trace say nothing of their bins, and leaving them out converges faster.
    table = known + lost
    if strict and strata > 1:
        blind = [
            k
            for k, (fault, kernel) in enumerate(zip(weigher.faults, weigher.kernels, strict=True))
            if isinstance(fault, Confusion) or (isinstance(fault, Erasing) and kernel is None)
        ]
        rivals = tally(bins[-1], shown * verdicts.causes[[1 + k for k in blind]].sum(axis=0), width)
        mistakable = verdicts.causes[0] * (1 - verdicts.causes[0]) @ shown / max((1 - verdicts.causes[0]) @ shown, 1e-9)
        table = table * np.maximum(garrote(table, rivals * min(1.0, 4 * mistakable)), 0.05)
        if weigher.bins.edges is not None:  # a lone row does not vouch for itself, but its neighbours may
            around = sum(np.pad(table, 1)[s : s + strata, b : b + width] for s in range(3) for b in range(3)) - table
            table = np.maximum(table - 1, 0) + np.minimum(np.maximum(around - 1, 0) / 8, 1)
    overall = table.sum(axis=0) + 0.5
    smoothed: Floats = table + STRAY_ROWS * overall / overall.sum()
    smoothed /= smoothed.sum(axis=1, keepdims=True)
    return smoothed


def _sound(
    verdicts: Verdicts, found: Discovery, counts: Floats, held: Floats, prevalent: list[int], *, strict: bool
) -> Marginal:
    """The true values: those `held` by sound cells, and those hidden by a fault whose survivors are no fair sample."""
    ruler, cases = found.sound.ruler, verdicts.cases
    sound = found.sound.plus(held, np.maximum(ruler.counts - held, 0) if strict else None)
    if prevalent:  # on an equal footing with the values worked out, or the few spared would come to pass for all
        sound = found.sound.restored(ruler.support, sound.weights - found.sound.weights)
    for k, fault in enumerate(found.faults):
        if k in prevalent:
            undone = cases.undone[k].values
            sound = sound.restored(undone, sums_by(cases.value, counts * verdicts.causes[1 + k], len(undone)))
        elif isinstance(fault, PartCap):
            sound = sound.swollen(fault.threatens(ruler.support), float(counts @ verdicts.causes[1 + k]))
    return sound


def _converge(weigher: ColumnWeigher, found: Discovery, evidence: Evidence, cases: Cases, *, settle: int) -> Verdicts:
    """Rates wait `settle` rounds: a prior that still holds the faulty cells would explain them away."""
    counts = np.bincount(cases.of_row[: evidence.height], minlength=len(cases.value)) * 1.0
    ruler, bins, answered = found.sound.ruler, weigher.binned(cases), cases.of_row[evidence.height :]
    at = np.where(np.isnan(cases.seen.values), len(ruler.support), cases.seen.places.first)[cases.value]

    def per_value(chances: Floats) -> Floats:
        return sums_by(at, counts * chances, len(ruler.support) + 1)[:-1]

    rounds = int(np.clip(WORK // len(counts), 8, 20 if settle > 1 else 10))
    causes: Floats = np.zeros(1)
    prevalent = prevalent_faults(found, evidence)
    for turn in range(rounds):
        verdicts, strict = weigher.weigh(cases, bins), turn >= FREE_ROUNDS or settle > 1
        held, moved = per_value(verdicts.causes[0]), np.abs(verdicts.causes - causes).sum(axis=0) @ counts
        causes = verdicts.causes
        if turn > max(FREE_ROUNDS, settle + 1) and moved < SETTLED * (1 - causes[0]) @ counts:
            return verdicts
        faults = tuple(
            f.refitted(per_value(verdicts.causes[1 + k])) if isinstance(f, Erasing) else f
            for k, f in enumerate(weigher.faults)
        )
        weigher = replace(
            weigher,
            faults=faults,
            sound=_sound(verdicts, found, counts, held, prevalent, strict=strict),
            table=_table(_heeding(verdicts, found, counts, answered), counts, bins, strict=strict),
            rates=next_rates(verdicts, found, counts, answered) if turn >= settle else weigher.rates,
        )
    return weigher.weigh(cases, bins)


def _rebinned(weigher: ColumnWeigher, count: int, strata: int) -> ColumnWeigher:
    bins = Bins.of(weigher.sound, count)
    donors = bins.donors(weigher.sound, np.arange(bins.count)[:, None], np.linspace(0.05, 0.95, 7))
    kernels = tuple(f.kernel(donors) if isinstance(f, Erasing) else None for f in weigher.faults)
    shares = bins.totals(weigher.sound.weights) / weigher.sound.total
    return replace(weigher, bins=bins, kernels=kernels, table=np.tile(shares, (strata, 1)))


def fit_alone(found: Discovery, evidence: Evidence, atlas: Atlas) -> Verdicts:
    """By the cell's own value and its segment, without the rest of the row."""
    count, height = len(found.faults), evidence.height
    bins = Bins.of(found.sound, 1)
    start = ColumnWeigher(
        found.column,
        found.faults,
        ((),) * count,
        (),
        found.sound,
        bins,
        np.ones((1, 1)),
        (),
        found.real_gaps,
        (0.0,) * count,
        found.blurring,
        found.overrun,
    )

    def fit(weigher: ColumnWeigher) -> Verdicts:
        cases = weigher.cases(evidence.values, None)
        rates = first_rates(found, evidence, cases, [1 + len(some) for some in weigher.segments])
        return _converge(replace(_rebinned(weigher, 10, 1), rates=rates), found, evidence, cases, settle=1)

    verdicts = fit(start)
    rows = verdicts.cases.of_row[:height]
    segments = tuple(
        search(
            atlas,
            found.column.name,
            (_evident(verdicts.causes[1 + k, rows]), exposure(verdicts, k)[rows]),
            ((found.struck == k) * 1.0, answers_exposed(found, evidence, k)),
        )
        if not isinstance(fault, Cap)  # it strikes where values are high, which is no fault of the segment's
        else ()
        for k, fault in enumerate(found.faults)
    )
    verdicts = fit(replace(start, segments=segments)) if any(segments) else verdicts
    return _with_records(verdicts, found, evidence)


def _evident(hits: Floats) -> Floats:
    """The table's hits, if it can tell them from sound cells. If not, they show only where such values are common."""
    return hits if hits @ hits > EVIDENT * hits.sum() else np.zeros_like(hits)


def _with_records(verdicts: Verdicts, found: Discovery, evidence: Evidence) -> Verdicts:
    """A fault may explain its examples and still be wrong of other cells that it claims. The answers show how often."""
    answered, truth = verdicts.cases.of_row[evidence.height :], as_floats(evidence.truth, found.column.name)
    offer, sure, cause = verdicts.best(answered)
    claimed = found.usable & (sure > 0.5)
    right = np.isclose(offer, truth, rtol=0.005 if found.column.role == "number" else 0, atol=0)
    came_true, expected = (np.bincount(cause, w * claimed, len(found.faults)) + BENEFIT for w in (right, sure))
    records = np.minimum(came_true / expected, 1)
    for k, fault in enumerate(found.faults):
        # Only the prior tells a confused level from the same level rightly held, so its word must be proven.
        if isinstance(fault, Confusion) and (truth[found.usable] == fault.seen).any():
            surest = claimed & (cause == k) & (sure > SUREST)
            records[k] = min(records[k], max((right[surest].sum() + 1) / (surest.sum() + 2), UNPROVEN))
    return replace(verdicts, weigher=replace(verdicts.weigher, records=tuple(records)))


def fit_in_context(
    alone: ColumnWeigher, found: Discovery, evidence: Evidence, atlas: Atlas, strata: Ints, centres: Floats
) -> Verdicts:
    """Go on from `alone`, with each row in the stratum of one of the `centres`."""
    weigher = _rebinned(alone, int(np.clip(np.sqrt(alone.sound.total) / 3, 6, MAX_BINS)), len(centres))
    cases = weigher.cases(evidence.values, strata)
    # Alone, a fault that only the rest of the row can reveal may have faded for want of evidence.
    first = zip(
        alone.faults, alone.rates, first_rates(found, evidence, cases, list(map(len, alone.rates))), strict=True
    )
    rates = tuple(np.maximum(now, then) if isinstance(fault, Shuffled | Error) else now for fault, now, then in first)
    verdicts = _converge(replace(weigher, rates=rates, records=()), found, evidence, cases, settle=4)
    tilts = tuple(_tilt(verdicts, found, evidence, k) for k in range(len(found.faults)))
    truth = evidence.truth[found.column.name]
    faults = tuple(
        fit_tail(verdicts, k, centres[:, 0], evidence.height, truth, found.struck == k)
        if isinstance(fault, Cap)
        else fault
        for k, fault in enumerate(verdicts.weigher.faults)
    )
    calibration = calibrate(verdicts, found, evidence, atlas)
    weigher = replace(verdicts.weigher, tilts=tilts, faults=faults, calibration=calibration)
    return _with_records(replace(verdicts, weigher=weigher), found, evidence)


def _tilt(verdicts: Verdicts, found: Discovery, evidence: Evidence, k: int) -> float:
    """Values may be lost because they are high, or low. The answers' ranks in their own priors show by how much."""
    struck = np.flatnonzero(found.struck == k)
    if k in verdicts.cases.undone or verdicts.weigher.bins.edges is None or len(struck) < 3:
        return 0.0
    chances = verdicts.erased(k, verdicts.cases.of_row[evidence.height + struck])
    at = (np.arange(len(struck)), verdicts.weigher.bins.holding(evidence.truth[found.column.name][struck]))
    mean = float(ndtri(np.clip(np.cumsum(chances, axis=1)[at] - chances[at] / 2, 0.01, 0.99)).mean())
    return mean * max(0.0, 1 - 2 * TILT_NATS / (len(struck) * mean**2 + 1e-9))
