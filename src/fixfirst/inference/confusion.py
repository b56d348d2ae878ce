"""Confusion rates and the model of the true class, fitted together by maximum likelihood.

    P(seen | row) = sum over t of P(true = t | row) * T[t, seen]

for the table's label and for each other opinion, taken as independent given the truth (Dawid and Skene, 1979; Raykar et
al., 2010). An unchecked row adds log P(seen | row). An answer adds log P(true | seen, row), which does not depend on
how the row was chosen. The rates are logistic in a few segments. An opinion may also be a copy of the table's label,
with a probability of its own: counted as independent, one that only confirms what it is shown would count twice.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve

from fixfirst.arrays import Floats, Ints, sums_by
from fixfirst.hyperparameters.values import VALUES
from fixfirst.inference.logit import log_softmax
from fixfirst.inference.segments import Segment, SegmentSearch, combinations, shifted, strata
from fixfirst.models.curvature import cholesky
from fixfirst.models.design import Design
from fixfirst.models.solver import descend
from fixfirst.models.values import Values

UNSHOWN = -9.0  # the log odds of a confusion that no answer shows
RATE_SD = 3.0  # of the prior on each log odds
STEPS = 50  # of L-BFGS, at most, for one fit
TABLE_SAY = 0.25  # the share of the table's gain in log likelihood that counts toward a segment


@dataclass(frozen=True, eq=False)
class Confusion:
    """Of one source of labels. Each confusion that the answers show has a rate, and the others may share one."""

    cells: Ints  # true by seen: which rate; -1 for none
    base: Floats  # true by seen: the log odds against a right label, before that rate
    coef: Floats  # an intercept and each segment, by rates
    segments: tuple[Segment, ...] = ()
    copying: float = 0.0  # the probability that the source repeats the table's label, whatever the truth

    @classmethod
    def shown(cls, seen: Ints, truth: Ints, weights: Floats, frequencies: Floats, *, any_: bool) -> Confusion:
        """With `any_`, confusions that no answer shows are possible too."""
        size, given = len(frequencies), seen < len(frequencies)
        counts, weighted = (
            sums_by(truth[given] * size + seen[given], w[given], size * size).reshape(size, size)
            for w in (np.ones(len(seen)), weights + 0.01)
        )
        wrong = (counts > 0) & ~np.eye(size, dtype=bool)
        scattered = any_ or (counts[wrong] == 1).sum() > 2
        own = wrong & (counts > (2 if scattered else 0))
        cells = np.where(own, own.cumsum().reshape(size, size) - 1, own.sum() if scattered else -1)
        base = np.where(own, 0, np.log(frequencies) if scattered else UNSHOWN)
        np.fill_diagonal(cells, -1)
        np.fill_diagonal(base, 0)
        odds = (weighted / (weighted.diagonal()[:, None] + 1))[own]
        rest = [(weighted[wrong & ~own].sum() + 0.5) / (weighted.trace() + 1)] * int(scattered)
        return cls(cells, base, np.log(np.append(odds, rest)).clip(-2, 1)[None])

    @cached_property
    def patterns(self) -> Floats:
        """The rate model's features for each combination of segments."""
        return combinations(len(self.segments))

    def strata(self, values: Values) -> Ints:
        return strata(self.segments, values)

    def log_rates(self, coef: Floats) -> Floats:
        """log T, by combination of segments, true class and seen class."""
        odds = (self.patterns @ coef @ np.eye(coef.shape[1], coef.shape[1] + 1))[:, self.cells] + self.base
        return log_softmax(odds.reshape(-1, len(self.base))).reshape(odds.shape)

    def log_likelihoods(self, seen: Ints, strata: Ints, coef: Floats, shown: Ints) -> Floats:
        """Rows by true classes. A row with no label has none. `shown` is the table's label."""
        own = self._uncopied(seen, strata, coef)
        if not self.copying:
            return own
        return np.logaddexp(own, np.where(seen == shown, np.log(self.copying / (1 - self.copying)), -np.inf)[:, None])

    def _uncopied(self, seen: Ints, strata: Ints, coef: Floats) -> Floats:
        size = len(self.base)
        rates = np.zeros((size, len(self.patterns), size + 1))
        rates[:, :, :size] = self.log_rates(coef).transpose(1, 0, 2)
        each: Floats = rates.reshape(size, -1).take(strata * (size + 1) + seen, axis=1).T
        return each

    def gradient(self, seen: Ints, strata: Ints, coef: Floats, counts: Floats, shown: Ints) -> Floats:
        """Of the log likelihood, given each row's expected count in each true class."""
        if self.copying:
            counts = counts * np.exp(
                self._uncopied(seen, strata, coef) - self.log_likelihoods(seen, strata, coef, shown)
            )
        size, rates = len(self.base), np.exp(self.log_rates(coef))
        cells = [sums_by(strata * (size + 1) + seen, each, len(rates) * (size + 1)) for each in counts.T]
        observed = np.reshape(cells, (size, len(rates), size + 1))[:, :, :size].transpose(1, 0, 2)
        excess = observed - observed.sum(axis=2, keepdims=True) * rates
        by_rate = [sums_by(self.cells.ravel() + 1, each.ravel(), coef.shape[1] + 1)[1:] for each in excess]
        gradient: Floats = self.patterns.T @ np.array(by_rate)
        return gradient


def copying_rate(said: Ints, shown: Ints, truth: Ints, weights: Floats, size: int) -> float:
    """By moments: how much more often a source repeats the table's wrong label than its own errors would explain."""
    given = (said < size) & (shown < size)
    wrong, right = weights * given * (shown != truth), weights * given * (shown == truth)
    if not wrong.any() or not right.any():
        return 0.0
    repeats, errs = np.average(said == shown, weights=wrong), np.average(said != truth, weights=right)
    return float(np.clip(repeats - errs / max(size - 1, 1), 0, 0.99))


class ClassModel(NamedTuple):
    """The scores of the true class are `offset + design @ coef`, with a ridge penalty on `coef`.

    Noise in labels flattens a model, so a penalty that was chosen on them would count against any noise. A
    `scale_free` one is taken as if the scores kept their first scale, and so bears on their direction alone.
    """

    design: Design
    offset: Floats
    penalties: Floats
    scale_free: bool


def log_probabilities(scores: Floats) -> Floats:
    """Two classes have one column of scores, the second's."""
    return log_softmax(np.array([np.zeros(len(scores)), scores[:, 0]]).T if scores.shape[1] == 1 else scores)


class Labelled(NamedTuple):
    """Rows of the table, and then the answers."""

    values: Values
    labels: Sequence[Ints]  # from each source; the number of classes stands for none
    table_weights: Floats
    truth: Ints  # of the answers
    answer_weights: Floats


class Joint(NamedTuple):
    coef: Floats
    confusions: tuple[Confusion, ...]
    table: float = 0.0  # the penalised log likelihood
    answers: float = 0.0
    support: float = 0.0  # the tempered log likelihood that the table gains from there being any noise

    @property
    def rates(self) -> int:
        return sum(confusion.coef.size for confusion in self.confusions)

    def log_posterior(self, scores: Floats, labels: Sequence[Ints], values: Values) -> Floats:
        pairs = zip(self.confusions, labels, strict=True)
        return log_softmax(
            log_probabilities(scores) + sum(c.log_likelihoods(s, c.strata(values), c.coef, labels[0]) for c, s in pairs)
        )


class _Fixed(NamedTuple):
    """What the fits to one set of rows share."""

    factor: Floats  # of an approximate Hessian
    scale: Floats  # its inner product with coefficients is the slope of their scores on the first scores

    @classmethod
    def of(cls, coef: Floats, model: ClassModel, rows: Labelled) -> _Fixed:
        scores = model.offset + model.design.times(coef)
        p, weights = np.exp(log_probabilities(scores)), np.append(rows.table_weights, 0 * rows.answer_weights)
        weights = weights * (p * (1 - p)).mean(axis=1) + 1e-300
        scale = model.design.sums((scores - np.average(scores, axis=0, weights=weights)) * weights[:, None])
        size = float(np.vdot(scale, coef)) * model.scale_free
        hessian = model.design.gram(weights) + np.diag(model.penalties + 1e-3)
        return cls(cholesky(hessian), scale / size if size > 1e-6 * weights.sum() else 0 * scale)


def _maximised(start: Joint, model: ClassModel, rows: Labelled, fixed: _Fixed) -> Joint:
    first, confusions, outputs = len(rows.table_weights), start.confusions, start.coef.shape[1]
    strata, every = [confusion.strata(rows.values) for confusion in confusions], np.arange(len(rows.truth))
    shapes = [start.coef.shape, *(confusion.coef.shape for confusion in confusions)]
    cuts = np.cumsum([np.prod(shape) for shape in shapes])[:-1]
    marginal_weights, parts = np.append(rows.table_weights, -rows.answer_weights), [0.0, 0.0]

    shown = rows.labels[0]

    def unpacked(point: Floats) -> list[Floats]:
        return [part.reshape(shape) for part, shape in zip(np.split(point, cuts), shapes, strict=True)]

    def at(point: Floats) -> tuple[float, Floats]:
        coef, *rates = unpacked(point)
        scores = model.offset + model.design.times(coef)
        prior = log_probabilities(scores)
        sources = list(zip(confusions, rows.labels, strata, rates, strict=True))
        joint = prior + sum(c.log_likelihoods(seen, stratum, rate, shown) for c, seen, stratum, rate in sources)
        posterior = log_softmax(joint)
        counts = np.exp(posterior) * marginal_weights[:, None]
        counts[first + every, rows.truth] += rows.answer_weights
        derivatives = (np.exp(prior) * np.append(rows.table_weights, 0 * every)[:, None] - counts)[:, -outputs:]
        slope = float(np.vdot(fixed.scale, coef)) or 1.0
        shrinkage = model.penalties[:, None] * coef / slope**2
        of_penalty = shrinkage - np.vdot(shrinkage, coef) / slope * fixed.scale
        apart = [(rate - np.eye(len(rate))[:, :1] * -2) / RATE_SD for rate in rates]
        penalty = np.vdot(shrinkage, coef) + sum(np.vdot(each, each) for each in apart)
        parts[0] = float(rows.table_weights @ (joint - posterior)[:first, 0] - penalty / 2)
        parts[1] = float(rows.answer_weights @ posterior[first + every, rows.truth])
        gradients = [
            a / RATE_SD - c.gradient(s, z, r, counts, shown) for a, (c, s, z, r) in zip(apart, sources, strict=True)
        ]
        return -sum(parts), np.concatenate(
            [g.ravel() for g in (model.design.sums(derivatives) + of_penalty, *gradients)]
        )

    information = 3 + rows.table_weights.sum() / 80 / len(confusions[0].base)

    def newton(gradient: Floats) -> Floats:
        own = cho_solve((fixed.factor, True), unpacked(gradient)[0], check_finite=False)
        return np.append(own.ravel(), gradient[cuts[0] :] / information)

    point = np.concatenate([start.coef.ravel(), *(confusion.coef.ravel() for confusion in confusions)])
    point = descend(at, point, newton, STEPS, 0.02 / (1 + at(point)[0]))[0]
    at(point)
    coef, *rates = unpacked(point)
    return Joint(coef, tuple(replace(c, coef=rate) for c, rate in zip(confusions, rates, strict=True)), *parts)


def left_out(joint: Joint, first: Floats, model: ClassModel, rows: Labelled) -> Floats:
    """The answers' scores, each as if its own answer had not been fitted (Rad and Maleki, 2020).

    Noise takes from the table's information what the posterior leaves in doubt (Louis, 1982), so on a small table the
    answers have much leverage.
    """
    table, scores = len(rows.table_weights), model.offset + model.design.times(joint.coef)
    p, posterior = np.exp(log_probabilities(scores)), np.exp(joint.log_posterior(scores, rows.labels, rows.values))
    complete, missing = ((each * (1 - each)).mean(axis=1) for each in (p, posterior))
    observed = max(
        1 - float(rows.table_weights @ missing[:table] / (rows.table_weights @ complete[:table] + 1e-9)), 0.02
    )
    weights = np.append(observed * rows.table_weights * complete[:table], rows.answer_weights * missing[table:])
    penalties = model.penalties * (
        min(float((first[1:] ** 2).sum() / ((joint.coef[1:] ** 2).sum() + 1e-12)), 1) if model.scale_free else 1
    )
    x = model.design.take(slice(table, None)).to_numpy()
    leverage = (x.T * cho_solve((cholesky(model.design.gram(weights) + np.diag(penalties + 1e-3)), True), x.T)).sum(
        axis=0
    )
    residuals = (np.eye(p.shape[1])[rows.truth] - posterior[table:])[:, -scores.shape[1] :] * rows.answer_weights[
        :, None
    ]
    moved: Floats = scores[table:] - residuals * (leverage / np.maximum(1 - leverage * weights[table:], 0.1))[:, None]
    return moved


def refitted(joint: Joint, first: Floats, model: ClassModel, rows: Labelled) -> Joint:
    """To other rows. `first` are the coefficients that `fit_joint` started from."""
    return (
        _maximised(joint, model, rows, _Fixed.of(first, model, rows))._replace(support=joint.support)
        if joint.rates
        else joint
    )


def fit_joint(
    coef: Floats, confusions: tuple[Confusion, ...], model: ClassModel, rows: Labelled, segments: Sequence[Segment]
) -> Joint:
    """Forward selection: a score test proposes a segment, which is kept if it pays on the answers and the table."""
    if not (start := Joint(coef, confusions)).rates:
        return start
    fixed, search = _Fixed.of(coef, model, rows), SegmentSearch.among(segments, rows.values)
    best = _maximised(start, model, rows, fixed)
    while True:  # the sources compete at each step, or the first would be blamed for a later one's blind spot
        tries = []
        for source, old in enumerate(best.confusions):
            if len(old.segments) < VALUES.most_segments and (segment := _proposed(best, source, model, rows, search)):
                new = replace(old, coef=np.pad(old.coef, ((0, 1), (0, 0))), segments=(*old.segments, segment))
                wider = (*best.confusions[:source], new, *best.confusions[source + 1 :])
                tries.append(_maximised(Joint(best.coef, wider), model, rows, fixed))
        gains = [TABLE_SAY * (fit.table - best.table) + fit.answers - best.answers for fit in tries]
        if not gains or max(gains) < np.log(len(segments)) + 1:
            break
        best = tries[int(np.argmax(gains))]
    if len(confusions) > 1:  # where sources agree and differ shows their noise
        return best._replace(support=np.inf)
    size = len(confusions[0].base)
    noiseless = Confusion(np.full((size, size), -1), UNSHOWN * (1 - np.eye(size)), np.zeros((1, 0)))
    null = _maximised(Joint(coef, (noiseless,)), model, rows._replace(answer_weights=0 * rows.answer_weights), fixed)
    return best._replace(support=TABLE_SAY * (best.table - null.table))


def _proposed(fit: Joint, source: int, model: ClassModel, rows: Labelled, search: SegmentSearch) -> Segment | None:
    """The segment with most evidence on the answers and in a score test on the table, if that may cover its cost."""
    first, seen, confusion = len(rows.table_weights), rows.labels[source], fit.confusions[source]
    scores, size = model.offset + model.design.times(fit.coef), len(confusion.base)
    given, posterior = seen < size, np.exp(fit.log_posterior(scores, rows.labels, rows.values))
    wrong = given[first:] & (seen[first:] != rows.truth)
    if wrong.sum() < 2 or not search.segments:
        return None
    expected = np.where(given, 1 - posterior[np.arange(len(seen)), seen * given], 0)[first:]
    odds = search.log_odds(shifted(wrong * 1.0, expected) * rows.answer_weights[:, None])
    # On the table, the commonest confusion's rate is tested beside a shift in its true class's score.
    true, said = divmod(int(np.bincount(rows.truth[wrong] * size + seen[first:][wrong]).argmax()), size)
    p = np.exp(log_probabilities(scores[:first]))
    rates = np.exp(confusion.log_rates(confusion.coef))[confusion.strata(rows.values)[:first], :, said]
    q = (p * rates).sum(axis=1).clip(1e-4, 1 - 1e-4)
    slopes = np.array([p[:, true] * rates[:, true] * (1 - rates[:, true]), p[:, true] * (rates[:, true] - q)])
    weighted = slopes * rows.table_weights * given[:first] / (q * (1 - q))
    sums = np.array([*(weighted * ((seen[:first] == said) - q)), *(weighted[0] * slopes), weighted[1] * slopes[1]])
    inside = search.inside[:, :first] @ sums.T.astype(np.float32)
    for score, nuisance, own, shared, other in (inside.T, (sums.sum(axis=1) - inside).T):
        odds += TABLE_SAY * (score - shared / (other + 1) * nuisance) ** 2 / (own - shared**2 / (other + 1) + 0.2) / 2
    odds[[segment in confusion.segments for segment in search.segments]] = -np.inf
    return search.segments[int(odds.argmax())] if odds.max() > -3 else None
