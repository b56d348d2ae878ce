"""A model's quality on clean rows, with intervals.

    total = its sum over the imputed table + the design-weighted sum over the answers of (true row - imputed row)

This is the difference estimator (Särndal, Swensson and Wretman, 1992), known also as prediction-powered inference. It
is unbiased whatever the imputations are worth, and the better they are, the narrower its interval. Every prediction and
imputation comes from a fit that left the row's fold out.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from fixfirst.arrays import Floats, Ints, sums_by
from fixfirst.audit import metrics
from fixfirst.audit.draws import Audit
from fixfirst.audit.metrics import Metric
from fixfirst.hyperparameters.values import VALUES
from fixfirst.status import Interval, Status

RARE = 0.1  # a class with a smaller share, and under half of an even one, makes accuracy a poor guide
UNSEEN = 2.0  # the audit may have missed a kind of fault: one such row, of so many standard deviations, is allowed for
NODES, NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(5)


class Predicted(NamedTuple):
    """Held-out predictions for some rows, or for imputations of them."""

    predictions: Floats  # the probability of each class, or a number in one column
    targets: Floats  # likewise
    variances: Floats
    weights: Floats
    of: Ints  # the position of the row, in the sample or among the answers

    @classmethod
    def joined(cls, parts: Sequence[Predicted]) -> Predicted:
        return cls(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))

    def outcomes(self) -> Iterator[tuple[Floats, Floats]]:
        """Each value that the target may have, with its weight: the classes, or Gauss-Hermite nodes."""
        if self.targets.shape[1] > 1:
            yield from ((np.full(len(p), float(k)), p * self.weights) for k, p in enumerate(self.targets.T))
        else:
            for node, weight in zip(NODES, NODE_WEIGHTS / NODE_WEIGHTS.sum(), strict=True):
                yield self.targets[:, 0] + node * np.sqrt(self.variances), weight * self.weights

    def totals(self, metric: Metric, weights: Floats) -> Floats:
        """`weights` are by row."""
        totals = np.zeros(metric.size)
        for y, weight in self.outcomes():
            for at, amount in metric.parts(self.predictions, y):
                totals += sums_by(np.broadcast_to(at, len(y)), weight * weights[self.of] * amount, metric.size)
        return totals

    def linearised(self, metric: Metric, gradient: Floats, count: int) -> tuple[Floats, Floats]:
        """By row: the mean and the variance of what it adds to the metric, to first order."""
        first, second = np.zeros(count), np.zeros(count)
        for y, weight in self.outcomes():
            added = sum(gradient[at] * amount for at, amount in metric.parts(self.predictions, y))
            first += sums_by(self.of, weight * added, count)
            second += sums_by(self.of, weight * added**2, count)
        return first, np.maximum(second - first**2, 0)


@dataclass(frozen=True, eq=False)
class HeldOut:
    table: Predicted  # the sample, imputed
    imputed: Predicted  # the answered rows, imputed without their answers
    true: Predicted
    audit: Audit
    clusters: Ints  # of the sample's rows
    height: int


class Estimate(NamedTuple):
    value: float
    interval: Interval


def estimate(held: HeldOut, metric: Metric) -> Estimate:
    audit, sampled, answers = held.audit, len(held.clusters), len(held.audit.weights)
    scale = held.height / sampled
    totals = held.table.totals(metric, np.full(sampled, scale))
    totals += held.true.totals(metric, audit.weights) - held.imputed.totals(metric, audit.weights)
    gradient = metric.gradient(totals)
    means, variances = held.table.linearised(metric, gradient, sampled)
    (true, _), (imputed, doubt) = (part.linearised(metric, gradient, answers) for part in (held.true, held.imputed))
    weights, differences = audit.weights[audit.by_lot], (true - imputed)[audit.by_lot]
    # The sampling of the audit: its own spread, or what the posterior expects if that is more.
    others, count = np.sqrt(weights * np.maximum(weights - 1, 0)), len(weights)
    centred = others * (differences - np.average(differences, weights=weights))
    expected = max(float(others**2 @ doubt[audit.by_lot]), float(others @ others) * float(variances.mean()) / 2)
    each_row = max(float(means.var() + variances.mean()), float(np.average(true**2, weights=audit.weights)))
    sampling = max(float(centred @ centred) * count / (count - 1), expected) + (UNSEEN * others.mean()) ** 2 * each_row
    # The table is itself a sample of clusters, and new rows come from others.
    clusters = np.unique(held.clusters, return_inverse=True)[1]
    by_cluster = sums_by(clusters, means - means.mean())
    population = scale**2 * float(by_cluster @ by_cluster + variances.sum())
    # An unanswered audit row may be as wrong as any.
    unanswered = (audit.unsettled * held.height) ** 2 * each_row
    freedom = max(min(count, len(by_cluster)) - 1, 1)
    value, margin = (
        float(metric.value(totals)),
        float(stdtrit(freedom, 0.975) * np.sqrt(sampling + population + unanswered)),
    )
    low, value, high = np.clip([value - margin, value, value + margin], metric.low, metric.high).tolist()
    return Estimate(value, (low, high))


def metrics_for(held: HeldOut, name: str | None) -> tuple[Metric, Metric]:
    """The headline metric, and the loss."""
    targets = held.table.targets
    offered = (
        metrics.for_classes(targets.shape[1])
        if targets.shape[1] > 1
        else metrics.for_numbers(float(np.median(targets)))
    )
    default, loss = list(offered)[:2]
    return offered[name or default](), offered[loss]()


def too_few(audit: Audit) -> Status | None:
    if (audited := int(audit.by_lot.sum())) >= VALUES.fewest_audited:
        return None
    if not audited:
        return Status("No figure yet: review a batch first. A score on rows that nobody checked would mislead.")
    return Status(
        f"No figure yet: that takes {VALUES.fewest_audited} rows drawn by lot, and {audited} are answered.",
        audited=audited,
    )


def measure(held: HeldOut, classes: Sequence[str], name: str | None = None) -> Status:
    metric, loss = metrics_for(held, name)
    score, lost = estimate(held, metric), estimate(held, loss)
    status = Status("", False, metric.label, *score, *lost, audited=int(held.audit.by_lot.sum()))
    if not classes:
        return status
    weights = held.audit.weights
    shares = held.table.weights @ held.table.targets * held.height / len(held.clusters)
    shares += sum(sign * (p.weights * weights[p.of]) @ p.targets for sign, p in ((1, held.true), (-1, held.imputed)))
    shares = shares.clip(0) / shares.clip(0).sum()
    status = replace(status, baseline=float(shares.max()))
    if shares[rare := int(shares.argmin())] >= min(RARE, 0.5 / len(classes)):
        return status
    offered = metrics.for_classes(len(classes), rare)
    precision, recall = (estimate(held, offered[each]()) for each in ("average_precision", "recall"))
    return replace(
        status,
        rare_class=classes[rare],
        average_precision=precision.value,
        average_precision_interval=precision.interval,
        recall=recall.value,
        recall_interval=recall.interval,
    )
