"""A model's quality on clean rows, with intervals.

    total = its sum over the imputed table + the design-weighted sum over the answers of (true row - imputed row)

This is the difference estimator (Särndal, Swensson and Wretman, 1992), known also as prediction-powered inference. It
is unbiased whatever the imputations are worth, and the better they are, the narrower its interval. Every prediction and
imputation comes from a fit that left the row's fold out.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from fixfirst.arrays import Floats, Ints, Mask, sums_by
from fixfirst.audit import metrics
from fixfirst.audit.draws import Audit
from fixfirst.audit.metrics import Metric
from fixfirst.hyperparameters.values import VALUES
from fixfirst.status import Interval, Status

RARE = 0.1  # a class with a smaller share, and under half of an even one, makes accuracy a poor guide
MINORITY = 0.4  # of two classes, one with a smaller share is the positive one
UNSEEN = 2.0  # the audit may have missed a kind of fault: one such row, of so many standard deviations, is allowed for
NODES, NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(5)


class Predicted(NamedTuple):
    """Held-out predictions for some rows, or for imputations of them."""

    predictions: Floats  # as `metrics` takes them
    targets: Floats  # the probability of each class, or a number in one column
    variances: Floats
    weights: Floats
    of: Ints  # the position of the row, in the sample or among the answers

    @classmethod
    def joined(cls, parts: Sequence[Predicted]) -> Predicted:
        return cls(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))

    def among(self, rows: Mask) -> Predicted:
        """With positions counted among these rows, which include its own."""
        return self._replace(of=(np.cumsum(rows) - 1)[self.of])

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
    height: float  # the rows that the sample stands for
    answer_clusters: Ints | None = None
    periods: Ints | None = None  # of the sample's rows, if new rows come later
    probabilities: bool = True  # or do the predictions only rank and choose classes?
    inflation: float = 1.0  # of the variance between clusters, for the overlap of the folds' training rows

    @classmethod
    def certain(cls, rows: Predicted, clusters: Ints, *, probabilities: bool) -> HeldOut:
        """Rows that are known to be clean, and so need no audit."""
        none, audit = Predicted._make(part[:0] for part in rows), Audit(np.zeros(0), np.zeros(0, bool), 0.0)
        return cls(rows, none, none, audit, clusters, len(clusters), probabilities=probabilities)

    def totals(self, metric: Metric) -> tuple[Floats, Floats]:
        """Over the imputed table, and the audit's correction to them."""
        weights, sampled = self.audit.weights, len(self.clusters)
        table = self.table.totals(metric, np.full(sampled, self.height / sampled))
        return table, self.true.totals(metric, weights) - self.imputed.totals(metric, weights)

    @property
    def shares(self) -> Floats:
        """Of the classes."""
        weights = self.audit.weights
        counts = self.table.weights @ self.table.targets * self.height / len(self.clusters)
        counts += sum(
            sign * (p.weights * weights[p.of]) @ p.targets for sign, p in ((1, self.true), (-1, self.imputed))
        )
        shares: Floats = counts.clip(0) / counts.clip(0).sum()
        return shares


class Estimate(NamedTuple):
    value: float
    interval: Interval


def estimate(held: HeldOut, metric: Metric) -> Estimate:
    totals = np.add(*held.totals(metric))
    gradient, scale = metric.gradient(totals), held.height / len(held.clusters)
    means, variances = held.table.linearised(metric, gradient, len(held.clusters))
    # The table is itself a sample of clusters, and new rows come from others.
    by_cluster = _by_cluster(held.clusters, means - means.mean())
    clusters, audited = len(by_cluster), int(held.audit.by_lot.sum())
    variance = scale**2 * float(by_cluster @ by_cluster * clusters / max(clusters - 1, 1) + variances.sum())
    variance *= held.inflation
    if audited:
        variance += _audit_variance(held, metric, gradient, means, variances)
    margin = float(stdtrit(max(min(audited or clusters, clusters) - 1, 1), 0.975) * np.sqrt(variance))
    if held.periods is not None:
        margin = float(np.hypot(margin, _next_period(held.periods, means * held.height)))
    if not audited and (metric.low, metric.high) == (0, 1):
        margin = max(margin, 3 / clusters)  # the rule of three, for a few rows without one miss
    value = float(metric.value(totals))
    low, value, high = np.clip([value - margin, value, value + margin], metric.low, metric.high).tolist()
    return Estimate(value, (low, high))


def _by_cluster(clusters: Ints, amounts: Floats) -> Floats:
    return sums_by(np.unique(clusters, return_inverse=True)[1], amounts)


def _spread(held: HeldOut, differences: Floats) -> float:
    """The variance of the audit's sum of these, one for each answer. A cluster's rows may be wrong together."""
    by_lot = held.audit.by_lot
    weights, differences = held.audit.weights[by_lot], differences[by_lot]
    centred = np.sqrt(weights * np.maximum(weights - 1, 0)) * (differences - np.average(differences, weights=weights))
    sums = [centred] if held.answer_clusters is None else [centred, _by_cluster(held.answer_clusters[by_lot], centred)]
    return max(float(each @ each) * len(each) / max(len(each) - 1, 1) for each in sums)


def _audit_variance(held: HeldOut, metric: Metric, gradient: Floats, means: Floats, variances: Floats) -> float:
    audit, answers = held.audit, len(held.audit.weights)
    (true, _), (imputed, doubt) = (part.linearised(metric, gradient, answers) for part in (held.true, held.imputed))
    weights = audit.weights[audit.by_lot]
    # The sampling of the audit: its own spread, or what the posterior expects if that is more.
    others = np.sqrt(weights * np.maximum(weights - 1, 0))
    expected = max(float(others**2 @ doubt[audit.by_lot]), float(others @ others) * float(variances.mean()) / 2)
    each_row = max(float(means.var() + variances.mean()), float(np.average(true**2, weights=audit.weights)))
    sampling = max(_spread(held, true - imputed), expected) + (UNSEEN * others.mean()) ** 2 * each_row
    # An unanswered audit row may be as wrong as any.
    return float(sampling + (audit.unsettled * held.height) ** 2 * each_row)


def _next_period(periods: Ints, amounts: Floats) -> float:
    """The margin of a prediction interval for one more period's mean."""
    at = np.unique(periods, return_inverse=True)[1]
    means = sums_by(at, amounts) / np.bincount(at)
    if (count := len(means)) < 2:
        return 0.0
    return float(stdtrit(max(count - 1, 2), 0.975) * means.std(ddof=1) * np.sqrt(1 + 1 / count))


def discrepancy(held: HeldOut) -> tuple[float, float]:
    """The loss on true rows less that on imputed ones, as a share of the loss; and its standard error."""
    offered = _offered(held, None)
    default, loss = list(offered)[:2]
    metric = offered[loss if held.probabilities else default]()
    table, correction = held.totals(metric)
    gradient, answers = metric.gradient(table + correction), len(held.audit.weights)
    true, imputed = (part.linearised(metric, gradient, answers)[0] for part in (held.true, held.imputed))
    values = metric.value(np.array([table + correction, table]))
    size = float((1 - values if metric.rises else values).max()) + 1e-300
    return float(values[0] - values[1]) / size, float(np.sqrt(_spread(held, true - imputed))) / size


def _offered(held: HeldOut, positive: int | None) -> dict[str, Callable[[], Metric]]:
    targets = held.table.targets
    if targets.shape[1] > 1:
        return metrics.for_classes(targets.shape[1], positive)
    return metrics.for_numbers(float(np.median(targets)))


def _positive(held: HeldOut, classes: Sequence[str]) -> int | None:
    """Of two classes: the one that says yes, or else the rarer; of two about as common, the last by name."""
    if len(classes) != 2:
        return None
    yes = [name.lower() in ("1", "1.0", "true", "yes", "y") for name in classes]
    if any(yes):
        return yes.index(True)
    shares = held.table.weights @ held.table.targets / held.table.weights.sum()
    return int(shares.argmin()) if shares.min() < MINORITY else classes.index(max(classes))


def metrics_for(held: HeldOut, classes: Sequence[str], name: str | None) -> tuple[Metric, Metric]:
    """The headline metric, and the loss."""
    offered = _offered(held, _positive(held, classes))
    default, loss = list(offered)[:2]
    return offered[name or default](), offered[loss]()


def too_few(audit: Audit, *, later: bool = False) -> Status | None:
    if (audited := int(audit.by_lot.sum())) >= VALUES.fewest_audited:
        return None
    if not audited and not later:
        return Status("No figure yet: review a batch first. A score on rows that nobody checked would mislead.")
    rows = f"{VALUES.fewest_audited} {'later ' * later}rows"
    return Status(f"No figure yet: that takes {rows} drawn by lot, and {audited} are answered.", audited=audited)


def measure(held: HeldOut, classes: Sequence[str], name: str | None = None) -> Status:
    metric, loss = metrics_for(held, classes, name)
    status = Status("", False, metric.label, *estimate(held, metric), audited=int(held.audit.by_lot.sum()))
    if held.probabilities:
        lost = estimate(held, loss)
        status = replace(status, loss=lost.value, loss_interval=lost.interval)
    if not classes:
        return status
    shares, positive = held.shares, _positive(held, classes)
    status = replace(status, baseline=float(shares.max()))
    if positive is not None and name in metrics.OF_ONE_CLASS:
        status = replace(status, positive_class=classes[positive])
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
