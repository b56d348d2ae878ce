"""The mixture of channels for a column of numbers: which channel wrote each cell.

    P(channel k | seen, row)  is proportional to  odds_k(row) * integral of P(true | row) P_k(seen | true) d true

Channel 0 leaves the cell right, and channel 1 is the learned one. The odds, the prior and each channel's habits of
rounding are fitted to the table and the answers by EM. The answers then judge and correct the result (see `logit`).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fixfirst.arrays import Floats, Ints, Mask, lottery, sums_by
from fixfirst.channels.base import Candidates, Fault, Lost
from fixfirst.hyperparameters.values import VALUES
from fixfirst.inference.discovery import LEARNED, SOUND, UNUSED, Discovery
from fixfirst.inference.evidence import Evidence
from fixfirst.inference.logit import IMPOSSIBLE, averaged, fit_logit, log_softmax, softmax
from fixfirst.inference.segments import Segment, SegmentSearch, combinations, indicators, shifted, strata
from fixfirst.models.losses import sigmoid
from fixfirst.models.values import Values
from fixfirst.priors.numbers import FULL, ROUND, STEPS, NumberPrior, digit_classes, half_steps, masses, spread

# The learned channel's errors, as a histogram in units of their scale.
ERROR_EDGES = np.array([-5, -1.8, -0.9, -0.3, 0.3, 0.9, 1.8, 5])
ERROR_SHARES = np.array([0.05, 0.14, 0.19, 0.24, 0.19, 0.14, 0.05])
# How far the answers may move the table's log odds: a shift for each channel, and a slope (mean and sd) for all.
CORRECTIONS = ((0.0, 0.0, 0.0), (1.5, 0.0, 0.3), (2.5, -0.8, 0.4))
SUREST = 12.0  # log odds


class Cells(NamedTuple):
    """Some rows of the column, and what each named fault says of them."""

    values: Values
    seen: Floats
    distinct: Floats  # the seen values, in order; the prior is worked out once for each
    of_row: Ints
    steps: Floats  # of the distinct values: half the step that each was rounded to
    digits: Ints
    said: Sequence[Candidates | Lost]
    spared: Sequence[Mask]  # for each fault: the cells that it could not have struck, were they right

    @classmethod
    def of(cls, values: Values, name: str, faults: Sequence[Fault]) -> Cells:
        seen, said = values[name], [fault.candidates(values) for fault in faults]
        spared = [~fault.threatens(seen) & ~np.isnan(seen) for fault in faults]
        distinct, of_row = np.unique(seen, return_inverse=True)
        return cls(values, seen, distinct, of_row, half_steps(distinct), digit_classes(distinct)[of_row], said, spared)


class Rate(NamedTuple):
    """A sparse logistic model of the odds of a channel against a right cell."""

    coef: Floats
    segments: tuple[Segment, ...] = ()

    def log_odds(self, values: Values) -> Floats:
        odds: Floats = indicators(self.segments, values) @ self.coef
        return odds

    def refitted(self, values: Values, struck: Floats, spared: Floats) -> Rate:
        """To each row's weights as struck and as spared."""
        if not self.segments:
            return Rate(np.log([(struck.sum() + 0.01) / (spared.sum() + 0.5)]))
        width = len(self.segments)
        cell, patterns = strata(self.segments, values), combinations(width)
        features = np.tile(np.stack([0 * patterns, patterns], axis=1), (2, 1, 1))
        counts = np.concatenate([sums_by(cell, weights, 2**width) for weights in (spared, struck)])
        chosen, mean = np.repeat([0, 1], 2**width), np.append(-2.0, np.zeros(width))
        fit = fit_logit(features, features[:, :, 0] * 0, chosen, counts, mean, np.full(width + 1, 5.0))
        return Rate(fit.coef, self.segments)


@dataclass(frozen=True, eq=False)
class Mixture:
    faults: tuple[Fault, ...]
    prior: NumberPrior
    rates: tuple[Rate, ...]  # from channel 1 on
    digits: Floats  # channels by classes of digits: the probability that a channel writes a number so
    errors: Floats | None  # the edges of the learned channel's histogram; None if it has no example, or is `measured`
    unrelated: float  # the share of its cells that hold another row's value, and not an error on their own
    measured: bool  # nearly every cell is off, so the prior is that of the seen values
    corrections: Sequence[tuple[float, Floats]] = ()

    def likelihoods(self, cells: Cells, mean: Floats | None) -> tuple[Floats, Floats]:
        """P(seen | channel, row), and the part of the learned channel's that is owed to other rows' values."""
        prior, steps, given = self.prior, cells.steps[cells.of_row], self.prior.given(mean)
        each, donor = np.zeros((2 + len(self.faults), len(steps))), np.zeros(len(steps))
        own = prior.logit(cells.distinct + np.outer([-1, 1], cells.steps))
        each[SOUND] = masses(own[:, cells.of_row], given)[0]
        if self.measured:
            each[LEARNED] = each[SOUND]
        elif self.errors is not None:
            between = masses(prior.logit(cells.distinct - self.errors[:, None])[:, cells.of_row], given)
            donor[:] = self.unrelated * masses(own, None)[0, cells.of_row]
            each[LEARNED] = donor + (1 - self.unrelated) * (ERROR_SHARES / np.diff(self.errors) @ between) * 2 * steps
        share = donor / (each[LEARNED] + 1e-300)
        written = (self.digits * 10.0 ** np.maximum(ROUND - np.arange(self.digits.shape[1]), 0))[:, cells.digits]
        for k, said in enumerate(cells.said, 2):
            if isinstance(said, Lost):
                at, written[k] = np.flatnonzero(said.cells), written[k] if np.ndim(said.likelihood) else 1
                low, high = (np.full(len(at), np.clip(end, -1e200, 1e200)) for end in (said.low, said.high))
                each[k, at] = prior.mass(low, high, None if given is None else given[:, at]) + 1e-3
            else:
                at, rounding = np.flatnonzero(~np.isnan(said.value)), steps * said.slope
                value, reach = said.value[at], (rounding + said.slack + 1e-300)[at]
                mass = prior.mass(value - reach, value + reach, None if given is None else given[:, at])
                each[k, at] = mass * rounding[at] / reach
            each[k] *= said.likelihood
        each *= written
        each[np.isnan(each)] = 0
        each[SOUND, np.isnan(cells.seen)] = prior.missing
        return each.T, np.nan_to_num(share)

    def table_scores(self, cells: Cells, likelihoods: Floats) -> Floats:
        """The log posterior of each channel, before the answers' correction."""
        odds = np.array([np.zeros(len(cells.seen)), *(rate.log_odds(cells.values) for rate in self.rates)]).T
        for k, spared in enumerate(cells.spared, 2):
            odds[spared, SOUND] += np.logaddexp(0, odds[spared, k])
        possible = (likelihoods > 0) | (np.arange(odds.shape[1]) == SOUND)
        return log_softmax(np.where(possible, odds + np.log(likelihoods + 1e-200), IMPOSSIBLE))

    def probabilities(self, cells: Cells, mean: Floats | None) -> Floats:
        scores = self.table_scores(cells, self.likelihoods(cells, mean)[0])
        odds = _log_odds(scores)
        corrected = (w * softmax(scores + np.append(0, c[:-1]) + c[-1] * odds) for w, c in self.corrections)
        return sum(corrected, np.zeros(scores.shape))


def _log_odds(scores: Floats) -> Floats:
    return (scores - scores[:, :1]).clip(-SUREST, SUREST)


def is_measured(found: Discovery, evidence: Evidence) -> bool:
    """Is one regression to serve every cell? Where many are off, only large errors can be told from right cells."""
    shown = sums_by(found.causes + 1, evidence.typical * evidence.informative, 3)[1:]
    share, name = shown[LEARNED] / (shown[LEARNED] + shown[SOUND] + 2), found.column.name
    if not VALUES.measured_shares[0] < share <= VALUES.measured_shares[1]:
        return bool(share > VALUES.measured_shares[1])
    seen, truth = evidence.seen[name], evidence.truth[name]
    error = np.median(np.abs(seen - truth)[found.causes == LEARNED])
    steps = np.diff(np.unique(seen[~np.isnan(seen)]))
    return bool(error < 0.7 * spread(truth[found.causes >= SOUND]) or 2 * (steps > error / 2.5).sum() > len(steps))


def initial(found: Discovery, evidence: Evidence, *, measured: bool) -> Mixture:
    """From the answers alone."""
    name, causes, weights = found.column.name, found.causes, evidence.design_weights * evidence.informative
    seen, truth, count = evidence.seen[name], evidence.truth[name], 2 + len(found.faults)
    totals = sums_by(causes + 1, weights + 0.02, count + 1)[1:]
    errors = None
    if len(apart := (seen - truth)[causes == LEARNED]) and not measured:
        centre = float(np.median(apart)) * len(apart) / (len(apart) + 3)
        errors = centre + ERROR_EDGES * 1.25 * float(np.abs(apart - centre).mean())
    basis = np.where((causes == LEARNED) & measured, seen, truth)
    known = (causes != UNUSED) & ~np.isnan(basis)
    missing = (weights @ ((causes == SOUND) & np.isnan(truth)) + 0.02) / (weights.sum() + 1)
    # A few rows of the table keep the prior wide while there are hardly any answers.
    table = evidence.table[name][~evidence.table.missing(name)]
    extra = np.quantile(table, (0.1, 0.3, 0.5, 0.7, 0.9)) if len(table) and known.sum() < 15 else np.empty(0)
    numbers = _dequantised(np.concatenate([basis[known], extra]), found.digits)
    prior = NumberPrior.fit(numbers, np.append(evidence.typical[known], np.ones(len(extra))), float(missing))
    rates = tuple(Rate(np.log([(total + 0.05) / (totals[SOUND] + _unreturned(evidence))])) for total in totals[1:])
    used = causes != UNUSED
    digits = _digits(digit_classes(seen[used]), np.eye(count)[causes[used]] * ~np.isnan(seen[used, None]))
    return Mixture(found.faults, prior, rates, digits, errors, 0.3, measured)


def _unreturned(evidence: Evidence) -> float:
    """The right rows to suppose beside the answers: one, and more where only wrong rows came back."""
    return 1 + 20 * float(1 - evidence.informative.mean())


def _dequantised(numbers: Floats, digits: int) -> Floats:
    step = np.maximum(STEPS[digits], 2e-9 * np.abs(numbers))
    jittered: Floats = numbers + step * (lottery(0, "dequantise", np.arange(len(numbers))) - 0.5)
    return jittered


def _digits(classes: Ints, responsibilities: Floats) -> Floats:
    """Each channel's distribution is shrunk toward that of right cells, and that toward the one of all cells."""
    counts = np.array([sums_by(classes, each, ROUND + FULL + 1) for each in responsibilities.T])
    pooled = (counts.sum(axis=0) + 0.02) / (counts.sum() + 0.02 * counts.shape[1])
    sound = (counts[SOUND] + pooled) / (counts[SOUND].sum() + 1)
    shrunk: Floats = (counts + 2 * sound + pooled) / (counts.sum(axis=1, keepdims=True) + 3)
    shrunk[SOUND] = sound
    return shrunk


def fitted(
    mixture: Mixture,
    found: Discovery,
    evidence: Evidence,
    cells: Cells,
    mean: Floats | None,
    search: SegmentSearch,
    barred: Sequence[str],
) -> tuple[Mixture, Mask]:
    """`cells` are `evidence.rows`. Also returns the answers that seem to have left a fault in."""
    first, searching = len(cells.seen) - len(found.causes), True
    shares: Floats = np.zeros(2 + len(found.faults))
    for step in range(VALUES.em_steps + 1):
        likelihoods, donor = mixture.likelihoods(cells, mean)
        scores = mixture.table_scores(cells, likelihoods)
        overlooked = _overlooked(scores[first:], found.causes)
        causes, posterior = np.where(overlooked, UNUSED, found.causes), np.exp(scores)
        known = np.vstack([posterior[:first], np.eye(posterior.shape[1] + 1)[causes, :-1]])
        before, shares = shares, posterior.mean(axis=0)
        if step and searching and step < VALUES.em_steps:
            wider = _with_segments(mixture, cells, posterior, known, evidence.informative, search, barred)
            searching, mixture = any(a is not b for a, b in zip(wider.rates, mixture.rates, strict=True)), wider
        if step == VALUES.em_steps or (not searching and np.allclose(shares, before, rtol=0.03, atol=5e-4)):
            break
        mixture = _maximised(mixture, found, evidence, cells, known, donor, mean)
    used = np.flatnonzero(causes != UNUSED)
    offset, count = scores[first:][used], scores.shape[1]
    offset[np.arange(len(used)), causes[used]] = np.maximum(offset[np.arange(len(used)), causes[used]], -SUREST)
    features = np.concatenate([np.tile(np.eye(count)[:, 1:], (len(used), 1, 1)), _log_odds(offset)[:, :, None]], axis=2)
    fits = [
        fit_logit(
            features,
            offset,
            causes[used],
            evidence.judging[used],
            *np.transpose([(0, shift)] * (count - 1) + [slope]),
        )
        for shift, *slope in CORRECTIONS
    ]
    return replace(mixture, corrections=averaged(fits, np.log([0.5, 0.35, 0.15]).tolist())), overlooked


def _overlooked(scores: Floats, causes: Ints) -> Mask:
    """Confirmed cells that a named fault all but surely struck, where the reviewer corrected most such cells."""
    overlooked = np.zeros(len(causes), bool)
    for k in range(2, scores.shape[1]):
        passed = (causes == SOUND) & (scores[:, k] > np.log(0.97))
        overlooked |= passed & (passed.sum() <= (causes == k).sum() / 5)
    return overlooked


def _table_weight(struck: Floats) -> float:
    """The table's likelihood is tempered, so that its cells count as no more than so many examples of a fault."""
    return min(1.0, VALUES.table_worth / max(min(float(struck.sum()), float((1 - struck).sum())), 1e-9))


def _decisiveness(struck: Floats) -> float:
    """The share of the variance in whether a cell was struck that the cells themselves settle."""
    rate = float(struck.mean())
    return float(struck.var()) / (rate * (1 - rate) + 1e-12)


def _with_segments(
    mixture: Mixture,
    cells: Cells,
    posterior: Floats,
    known: Floats,
    informative: Floats,
    search: SegmentSearch,
    barred: Sequence[str],
) -> Mixture:
    """One step of forward selection for each rate, by Bayes factors from the answers and the tempered table."""
    first, rates = len(known) - len(informative), []
    for k, rate in enumerate(mixture.rates, 1):
        struck = known[:, k]
        share = struck + known[:, SOUND] * (~cells.spared[k - 2] if k > LEARNED else 1)
        if (struck[first:] > 0).sum() > 1 and len(rate.segments) < VALUES.most_segments:
            answered = posterior[first:, k] / (posterior[first:, k] + posterior[first:, SOUND] + 1e-300)
            expected = np.append(sigmoid(rate.log_odds(cells.values)[:first]), answered)
            # A fault that only the prior can tell is placed by the answers: the prior may be what differs by segment.
            trust = _table_weight(struck[:first]) * (k != LEARNED or not mixture.measured)
            trust *= _decisiveness(struck[:first]) ** 6
            weights = np.append(np.full(first, trust), informative) * share
            odds = search.log_odds(shifted(struck / (share + 1e-300), expected) * weights[:, None])
            said = cells.said[k - 2] if k > LEARNED else None
            own = {
                *barred,
                *(n for n in (said.others if isinstance(said, Candidates) else ()) if n not in cells.values.levels),
            }
            ranked = (search.segments[at] for at in np.argsort(-odds, kind="stable") if odds[at] > 1)
            if best := next((s for s in ranked if s.column.name not in own and s not in rate.segments), None):
                rate = Rate(np.append(rate.coef, 0.0), (*rate.segments, best))
        rates.append(rate)
    return replace(mixture, rates=tuple(rates))


def _maximised(
    mixture: Mixture,
    found: Discovery,
    evidence: Evidence,
    cells: Cells,
    known: Floats,
    donor: Floats,
    mean: Floats | None,
) -> Mixture:
    """The M-step, given each row's responsibilities."""
    first, answered = len(known) - len(found.causes), evidence.design_weights * evidence.informative
    rates = []
    for k, rate in enumerate(mixture.rates, 1):
        # An ambiguous cell only echoes the rate that it was given, so it has no say against the answers.
        trust = _table_weight(known[:first, k]) * _decisiveness(known[:first, k]) ** 2
        weights = np.append(np.full(first, trust), answered + 1e-3)
        spared = known[:, SOUND] * (~cells.spared[k - 2] if k > 1 else 1)
        spared = spared * weights * (1 + (_unreturned(evidence) - 1) / (spared @ weights + 1e-9))
        rates.append(rate.refitted(cells.values, known[:, k] * weights, spared))
    # One channel is drawn for each row, so that the prior is fitted to as many values as there are rows.
    drawn = (known.cumsum(axis=1) < lottery(0, "channel", cells.values.rows)[:, None]).sum(axis=1)
    basis = np.where(drawn <= mixture.measured, cells.seen, np.nan)
    for k, said in enumerate(cells.said, 2):
        if not isinstance(said, Lost):
            basis = np.where(drawn == k, said.value, basis)
    if not mixture.measured:
        basis[first:] = np.where(drawn[first:] < known.shape[1], evidence.truth[found.column.name], np.nan)
    prior, usable = mixture.prior, ~np.isnan(basis)
    if usable[:first].sum() > 10:
        weights = np.append(np.ones(first), evidence.typical)[usable]
        numbers = _dequantised(basis[usable], found.digits)
        prior = NumberPrior.fit(numbers, weights, prior.missing, None if mean is None else mean[usable])
    learned = known[:, LEARNED] * np.append(
        np.full(first, _table_weight(known[:first, LEARNED])), np.ones(len(answered))
    )
    unrelated = float((learned @ donor + 0.3) / (learned.sum() + 1))
    digits = _digits(cells.digits, known * ~np.isnan(cells.seen[:, None]))
    return replace(mixture, prior=prior, rates=tuple(rates), digits=digits, unrelated=unrelated)
