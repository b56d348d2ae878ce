"""A model's quality on clean rows, with intervals.

    estimate = the mean over the repaired table + the audit's weighted mean of (true row - row as repaired unseen).

The second term makes it unbiased whatever the repairs are worth; the better they are, the narrower its interval.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fixfirst.arrays import Floats
from fixfirst.audit.trial import Encoded, Trial
from fixfirst.status import Interval, Status

Z = 1.96
FEWEST = 10  # settled audit rows, below which no figure is given
FLOOR = 1e-4  # on a chance, so that one row cannot decide the log loss
RARE = 0.1  # a class with a smaller share makes accuracy a poor guide
# The audit may have missed a kind of fault altogether. One such row of this many standard deviations is allowed for.
UNSEEN_DEVIATIONS = 3.0

Outcomes = tuple[Floats, Floats]  # versions by outcomes: a figure under each outcome, and each outcome's chance


class Estimate(NamedTuple):
    value: float
    margin: float

    def interval(self, low: float = -np.inf, high: float = np.inf) -> Interval:
        return float(np.clip(self.value - self.margin, low, high)), float(np.clip(self.value + self.margin, low, high))


def estimate(trial: Trial, outcomes: Sequence[Outcomes], unseen_size: float | None = None) -> Estimate:
    """The mean of a figure over the clean table, from its outcomes for `trial.table`, `.unseen` and `.true`."""
    (figures, chances), weights, audit = outcomes[0], trial.table.weights, trial.audit
    rows = max(weights.sum(), 1e-9)
    centre = float(weights @ (figures * chances).sum(axis=1) / rows)
    table_variance = float(weights @ ((figures - centre) ** 2 * chances).sum(axis=1) / rows)

    def moments(part: Encoded, outcome: Outcomes) -> Floats:
        apart = outcome[0] - centre
        return part.by_row(np.column_stack([(apart**p * outcome[1]).sum(axis=1) for p in (0, 1, 2)]), trial.count).T

    (was, expected, squares), (present, true, true_squares) = (
        moments(trial.unseen, outcomes[1]),
        moments(trial.true, outcomes[2]),
    )
    shares, lot = audit.weights / max(audit.weights @ present, 1e-9), audit.by_lot
    leverage = shares**2 * trial.beyond / np.maximum(audit.weights, 1e-9)  # a row's own part is known, not estimated

    def variance(differences: Floats) -> float:
        return float(leverage @ (differences - np.average(differences[lot], weights=shares[lot])) ** 2)

    deviation = np.sqrt(max(shares @ true_squares - (shares @ true) ** 2, 0))
    doubt = float(leverage @ np.maximum(squares - expected**2 / np.maximum(was, 1e-9), 0))
    repaired, plain = max(variance(true - expected), doubt), variance(true)
    if plain < repaired / 2:  # gross faults are left, and the table is worse than no guide at all
        value, spread = centre + shares @ true, plain * (1 + 4 / lot.sum())
    else:
        value, spread = centre + shares @ (true - expected), repaired + table_variance / rows
        deviation = max(deviation, min(np.sqrt(table_variance), 2 * deviation))
    unseen = np.median(leverage[lot]) * (unseen_size or UNSEEN_DEVIATIONS * deviation) ** 2
    # Rows that were skipped, or never came back, could be unlike the rest in any way.
    return Estimate(float(value), float(Z * np.sqrt(spread + unseen) + audit.unsettled * 2 * deviation))


def class_chances(y: Floats) -> Floats:
    return np.hstack([1 - y, y]) if y.shape[1] == 1 else y


def measure(trial: Trial, coefs: Sequence[Floats]) -> Status:
    """The figures for the model whose fit without each fold is `coefs`. The reason is left to the caller."""
    audited = int(trial.audit.by_lot.sum())
    if audited < FEWEST or not trial.true.weights.any():
        return Status(
            f"No figure yet: it takes {FEWEST} fully checked rows drawn by lot, and there are {audited}.",
            audited=audited,
        )
    parts = (trial.table, trial.unseen, trial.true)
    predictions = [trial.loss.predict(part.scores(coefs)) for part in parts]
    truths = [class_chances(part.y) if trial.classes else part.y for part in parts]

    def mean(figure: Callable[[Floats, Floats], Floats], unseen_size: float | None = None) -> Estimate:
        pairs = zip(predictions, truths, strict=True)
        return estimate(trial, [(figure(p, y), y if trial.classes else np.ones_like(y)) for p, y in pairs], unseen_size)

    if trial.classes:
        loss = mean(lambda p, _: -np.log(np.maximum(p, FLOOR)))
        score = mean(lambda p, _: np.eye(p.shape[1])[p.argmax(axis=1)], np.sqrt(2))
        figures = _rare_class(trial, mean, predictions[0], truths[0])
    else:
        loss, centre = mean(lambda p, y: (p - y) ** 2), mean(lambda _, y: y).value
        checked = float(np.var(trial.true.y[trial.true.weights > 0]))
        total = max(mean(lambda _, y: (y - centre) ** 2).value, checked / 10)
        if checked <= 1e-20 * centre**2 + 1e-200:
            return Status("No figure: the target is the same in every row checked.", audited=audited)
        # R2 = 1 - loss / total, to first order in both.
        score = mean(lambda p, y: 1 - (p - y) ** 2 / total + loss.value / total * ((y - centre) ** 2 / total - 1))
        figures = Status("")
    lowest = 0.0 if trial.classes else -np.inf
    return replace(
        figures,
        audited=audited,
        metric="accuracy" if trial.classes else "R2",
        score=float(np.clip(score.value, lowest, 1)),
        score_interval=score.interval(lowest, 1),
        loss=max(loss.value, 0.0),
        loss_interval=loss.interval(0),
    )


def _rare_class(trial: Trial, mean: Callable[..., Estimate], predicted: Floats, truth: Floats) -> Status:
    """The baseline; and for a rare class, recall and average precision, each through its influence function."""
    weights = trial.table.weights
    in_table = weights @ truth
    classes = np.eye(len(in_table))
    common, rare = int(in_table.argmax()), int(in_table.argmin())
    baseline, share = (mean(lambda p, _, k=k: np.broadcast_to(classes[k], p.shape)).value for k in (common, rare))
    status = Status("", baseline=float(np.clip(baseline, 0, 1)))
    if share >= RARE or in_table[rare] <= 0:
        return status
    share, is_rare = max(share, in_table[rare] / weights.sum() / 2), classes[rare]
    order = np.argsort(predicted[:, rare], kind="stable")
    ranked, positives = predicted[order, rare], (weights * truth[:, rare])[order]
    above = np.cumsum(weights[order][::-1])[::-1] + 1e-9
    precision = np.cumsum(positives[::-1])[::-1] / above
    plain_precision = float(positives @ precision / positives.sum())
    plain_recall = float(positives @ (predicted[order].argmax(axis=1) == rare) / positives.sum())
    # A row also moves the precision at every positive that ranks below it.
    pull, drag = np.cumsum(positives / above), np.cumsum(positives * precision / above)

    def precision_influence(p: Floats, _: Floats) -> Floats:
        at = np.minimum(np.searchsorted(ranked, p[:, rare]), len(ranked) - 1)[:, None]
        influence: Floats = (
            plain_precision + (is_rare * (precision[at] - plain_precision + pull[at]) - drag[at]) / share
        )
        return influence

    precise = mean(precision_influence)
    recall = mean(lambda p, _: plain_recall + is_rare * ((p.argmax(axis=1) == rare)[:, None] - plain_recall) / share)
    return replace(
        status,
        rare_class=trial.classes[rare],
        average_precision=float(np.clip(precise.value, 0, 1)),
        average_precision_interval=precise.interval(0, 1),
        recall=float(np.clip(recall.value, 0, 1)),
        recall_interval=recall.interval(0, 1),
    )
