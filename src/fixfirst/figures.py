"""A status as the figures and the advice that a reader sees: on the page, in the report and in the terminal."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from fixfirst.status import Interval, Status


@dataclass(frozen=True)
class Figure:
    name: str  # as in a sentence
    value: float
    interval: Interval | None
    spell: Callable[[float], str]
    note: str = ""

    @property
    def label(self) -> str:
        return self.name[0].upper() + self.name[1:]

    @property
    def text(self) -> str:
        return self.spell(self.value)

    @property
    def span(self) -> str:
        return " to ".join(map(self.spell, self.interval)) if self.interval else ""


def percent(share: float) -> str:
    return f"{share:z.1%}"


def decimal(number: float) -> str:
    return f"{number:z.3f}"


def whole(count: float) -> str:
    return f"{count:z,.0f}"


def amount(number: float) -> str:
    """In the target's own units, whatever their size."""
    return whole(number) if abs(number) >= 99.95 else f"{number:z#.3g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def roughly(count: float) -> int:
    """An estimated count, to the two digits that it can claim."""
    return round(float(f"{count:.2g}"))


# How each metric is written, and what it means.
METRICS: dict[str, tuple[Callable[[float], str], str]] = {
    "accuracy": (percent, "The share of new, clean rows that the model gets right."),
    "balanced accuracy": (percent, "The share of each class that the model gets right, averaged over the classes."),
    "R2": (decimal, "The share of the target's variance that the model explains; 1 is perfect."),
    "ROC AUC": (decimal, "How well the model ranks the classes apart; 0.5 is chance and 1 is perfect."),
    "average precision": (decimal, "How well the model ranks the class that matters first; 1 is perfect."),
    "recall": (percent, "The share of the class that matters that the model finds."),
    "precision": (percent, "The share of the rows given the class that matters that do have it."),
    "macro F1": (decimal, "Precision and recall in one figure, averaged over the classes; 1 is perfect."),
    "F1": (decimal, "Precision and recall in one figure; 1 is perfect."),
    "log loss": (decimal, "How far the model's probabilities are from the truth; lower is better."),
    "mean squared error": (amount, "Of the model, in the square of the target's units; lower is better."),
    "MAE": (amount, "The model's mean absolute error, in the target's units; lower is better."),
    "RMSE": (amount, "The model's root mean squared error, in the target's units; lower is better."),
}


def improvement(gain: float, metric: str) -> str:
    """A gain in a metric's own units. One that would round to nothing is not called nothing."""
    spell, _ = METRICS.get(metric, (decimal, ""))
    if spell is percent:
        return f"{100 * gain:.1f} points" if gain >= 0.0005 else "under 0.1 points"
    return "under 0.001" if spell is decimal and gain < 0.0005 else spell(gain)


def _metric(name: str, value: float | None, interval: Interval | None, more: str = "") -> list[Figure]:
    spell, meaning = METRICS.get(name, (decimal, ""))
    return [] if value is None else [Figure(name, value, interval, spell, f"{meaning} {more}".strip())]


def _scores(status: Status) -> list[Figure]:
    """The model's figures, the one to judge by first. Accuracy flatters where a class is rare."""
    s, name = status, status.metric or "score"
    baseline = "" if s.baseline is None else f"Always guessing the commonest class gets {percent(s.baseline)}."
    more = [
        baseline * (name == "accuracy"),
        f"The positive class is “{s.positive_class}”." * (s.positive_class is not None),
    ]
    more += [f"The model: {s.model}." * bool(s.model), f"Measured on {s.measured_on}." * bool(s.measured_on)]
    score = _metric(name, s.score, s.score_interval, " ".join(filter(None, more)))
    which = f"The rare class is “{s.rare_class}”."
    rare = _metric("average precision", s.average_precision, s.average_precision_interval, which)
    rare += _metric("recall", s.recall, s.recall_interval)
    if name == "accuracy":
        return rare + score
    return score + [figure for figure in rare if figure.name != name]


def _gain(status: Status) -> list[Figure]:
    if status.score_gain is None:
        return []
    name = status.metric or "score"
    spell = partial(improvement, metric=name)
    note = f"How much better the {name} would be if every row were reviewed."
    if status.next_gain is not None and status.rows - status.reviewed > 100:
        note += f" The next 100 rows should bring {spell(status.next_gain)}."
    return [Figure("gain left", status.score_gain, None, spell, note)]


def _wrong_cells(status: Status) -> list[Figure]:
    if status.wrong_cells is None:
        return []
    note = "An estimate for the cleaned table, after all answers and repairs."
    return [Figure("wrong cells left", status.wrong_cells, status.wrong_cells_interval, whole, note)]


def figures(status: Status) -> list[Figure]:
    """The figures that the audit supports, the one to judge by first."""
    return _scores(status) + _gain(status) + _wrong_cells(status)


def advice(status: Status) -> str:
    if status.should_stop:
        return "You can stop here"
    return "Keep going" if figures(status) else "Too early to tell"


def grounds(status: Status) -> str:
    """The reason, to follow the advice without saying it again."""
    return re.sub(r"(?:^|(?<=\. ))(?:Go on|Stop): (\w)", lambda found: found[1].upper(), status.reason)
