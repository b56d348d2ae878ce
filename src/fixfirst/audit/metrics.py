"""Metrics as smooth functions of totals over rows, so that one estimator and one delta method serve them all.

Predictions are a number in one column, or the probability of each class. As many columns again may follow, to mark the
class that the model chooses where that need not be the likeliest.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from fixfirst.arrays import Floats, Ints
from fixfirst.errors import WorkError

FLOOR = 1e-4  # on a probability, so that one row cannot decide the log loss
RANK_CELLS = 400  # bins of the scores, over all classes, from which ranking metrics are worked out
OF_ONE_CLASS = ("f1", "precision", "recall", "average_precision")
ALIASES = {
    "auc": "roc_auc",
    "roc_auc_ovr": "roc_auc",
    "ap": "average_precision",
    "log_loss": "neg_log_loss",
    "mse": "neg_mean_squared_error",
    "rmse": "neg_root_mean_squared_error",
    "mae": "neg_mean_absolute_error",
}

Parts = Sequence[tuple[Ints | int, Floats | float]]  # for each row: the totals that it adds to, and what it adds


@dataclass(frozen=True)
class Metric:
    label: str
    size: int  # of its totals
    parts: Callable[[Floats, Floats], Parts]  # from predictions, and one true value or class for each row
    value: Callable[[Floats], Floats]  # from totals, on the last axis
    low: float = 0.0
    high: float = 1.0
    rises: bool = True  # is more better?

    def gradient(self, totals: Floats) -> Floats:
        steps = 1e-6 * np.maximum(np.abs(totals), np.abs(totals).mean() * (self.size > 4)) + 1e-300
        moved = np.diag(steps)
        gradient: Floats = (self.value(totals + moved) - self.value(totals - moved)) / (2 * steps)
        return gradient


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return top / np.where(bottom > 0, bottom, np.inf)


def _macro(top: Floats, bottom: Floats) -> Floats:
    """The mean ratio over the classes that occur."""
    occurs = bottom > 0.25  # of a row: no step of the gradient crosses it from zero
    return _ratio((_ratio(top, bottom) * occurs).sum(axis=-1), occurs.sum(axis=-1, dtype=float))


def _chosen(predicted: Floats, classes: int) -> Ints:
    chosen: Ints = predicted[:, -classes:].argmax(axis=1)
    return chosen


def _mean(label: str, each: Callable[[Floats, Floats], Floats], power: float = 1.0, *, rises: bool = False) -> Metric:
    def value(totals: Floats) -> Floats:
        mean = _ratio(totals[..., 1], totals[..., 0])
        return mean if power == 1 else np.maximum(mean, 0) ** power

    return Metric(label, 2, lambda p, y: [(0, 1.0), (1, each(p, y))], value, 0.0, 1.0 if rises else np.inf, rises)


def _log_losses(predicted: Floats, y: Floats) -> Floats:
    return -np.log(np.maximum(predicted[np.arange(len(y)), y.astype(np.int64)], FLOOR))


def _squares(predicted: Floats, y: Floats) -> Floats:
    return (predicted[:, 0] - y) ** 2


def _r2(centre: float) -> Metric:
    def value(totals: Floats) -> Floats:
        count, first, second, squares = np.moveaxis(totals, -1, 0)
        return 1 - _ratio(squares, second - _ratio(first**2, count))

    def parts(predicted: Floats, y: Floats) -> Parts:
        return [(0, 1.0), (1, y - centre), (2, (y - centre) ** 2), (3, _squares(predicted, y))]

    return Metric("R2", 4, parts, value, -np.inf)


def _confusions(label: str, classes: int, among: Sequence[int], mix: float) -> Metric:
    """The mean of some classes' hits over a mix of their true and chosen counts: 1 is recall, and 0 precision."""

    def parts(predicted: Floats, y: Floats) -> Parts:
        true, guess = y.astype(np.int64), _chosen(predicted, classes)
        return [(true, 1.0), (classes + guess, 1.0), (2 * classes + true, (guess == true) * 1.0)]

    def value(totals: Floats) -> Floats:
        true, guessed, hits = (part[..., among] for part in np.split(totals, 3, axis=-1))
        counts = mix * true + (1 - mix) * guessed
        return _macro(hits, np.where(counts > 0.25, counts, true))

    return Metric(label, 3 * classes, parts, value)


def _ranking(label: str, among: Sequence[int], *, precision: bool) -> Metric:
    """Each class against the rest, from histograms of its scores, the highest first."""
    bins = max(RANK_CELLS // len(among), 25)

    def parts(predicted: Floats, y: Floats) -> Parts:
        p = predicted.clip(1e-9, 1 - 1e-9)
        place = ((0.5 - np.arcsinh(np.log(p / (1 - p))) / 7.5) * bins).astype(np.int64)
        return [((2 * at + (y == k)) * bins + place[:, k], 1.0) for at, k in enumerate(among)]

    def value(totals: Floats) -> Floats:
        negative, positive = np.moveaxis(totals.reshape(*totals.shape[:-1], len(among), 2, bins), -2, 0)
        found, alarms = positive.cumsum(axis=-1), negative.cumsum(axis=-1)
        if precision:
            return _macro((positive * _ratio(found, found + alarms).clip(0, 1)).sum(axis=-1), found[..., -1])
        return _macro(_ratio((negative * (found - positive / 2)).sum(axis=-1), alarms[..., -1]), found[..., -1])

    return Metric(label, 2 * bins * len(among), parts, value)


def for_classes(classes: int, positive: int | None = None) -> dict[str, Callable[[], Metric]]:
    """By scikit-learn's names; the first is the default. Of two classes the second is positive, and of more each is."""
    among = [positive] if positive is not None else [1] if classes == 2 else list(range(classes))
    return {
        "accuracy": partial(_mean, "accuracy", lambda p, y: (_chosen(p, classes) == y) * 1.0, rises=True),
        "neg_log_loss": partial(_mean, "log loss", _log_losses),
        "balanced_accuracy": partial(_confusions, "balanced accuracy", classes, list(range(classes)), 1.0),
        "f1": partial(_confusions, "F1", classes, among, 0.5),
        "f1_macro": partial(_confusions, "macro F1", classes, list(range(classes)), 0.5),
        "precision": partial(_confusions, "precision", classes, among, 0.0),
        "recall": partial(_confusions, "recall", classes, among, 1.0),
        "roc_auc": partial(_ranking, "ROC AUC", among, precision=False),
        "average_precision": partial(_ranking, "average precision", among, precision=True),
    }


def for_numbers(centre: float = 0.0) -> dict[str, Callable[[], Metric]]:
    return {
        "r2": partial(_r2, centre),
        "neg_mean_squared_error": partial(_mean, "mean squared error", _squares),
        "neg_root_mean_squared_error": partial(_mean, "RMSE", _squares, 0.5),
        "neg_mean_absolute_error": partial(_mean, "MAE", lambda p, y: np.abs(p[:, 0] - y)),
    }


def metric_named(given: object, task: str) -> str:
    """scikit-learn's name for a metric that suits the task."""
    own, other = (for_numbers(), for_classes(2)) if task == "regression" else (for_classes(2), for_numbers())
    plain = "_".join(given.lower().replace("-", " ").split()) if isinstance(given, str) else ""
    names = {plain, f"neg_{plain}", plain.removesuffix("_score"), ALIASES.get(plain, plain)}
    if found := names & own.keys():
        return found.pop()
    short = {name: alias for alias, name in ALIASES.items() if name.startswith("neg_")}
    cause = f"is no metric for {task}" if names & other.keys() else "is not the name of a metric that fixfirst has"
    raise WorkError(f"{given!r} {cause}. Choose one of: {', '.join(short.get(name, name) for name in own)}.")
