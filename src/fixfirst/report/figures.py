"""A status as the figures that a reader sees, on the review page and in the report."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from fixfirst.status import Interval, Status


@dataclass(frozen=True)
class Figure:
    label: str
    value: float
    interval: Interval | None
    spell: Callable[[float], str]
    note: str = ""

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


def quality(status: Status) -> list[Figure]:
    """The figures that the audit supports, the one to judge by first. Accuracy flatters where a class is rare."""
    s, rare = status, f"The rare class is “{status.rare_class}”."
    baseline = "" if s.baseline is None else f"Guessing the commonest class scores {percent(s.baseline)}."
    score = ("R²", decimal) if s.metric == "R2" else ("Accuracy", percent)
    candidates = (
        ("Average precision", s.average_precision, s.average_precision_interval, decimal, rare),
        ("Recall", s.recall, s.recall_interval, percent, rare),
        (score[0], s.score, s.score_interval, score[1], baseline),
        (
            "Wrong cells left",
            s.wrong_cells,
            s.wrong_cells_interval,
            whole,
            "Counted after the repairs.",
        ),
    )
    return [Figure(label, value, *rest) for label, value, *rest in candidates if value is not None]


def figures(status: Status) -> list[Figure]:
    """The quality, then the gain that is left."""
    if status.remaining_gain is None:
        return quality(status)
    note = "The share of the model's loss that cleaning could still remove."
    return [*quality(status), Figure("Gain left", status.remaining_gain, status.remaining_gain_interval, percent, note)]


def advice(status: Status) -> str:
    if status.should_stop:
        return "You can stop here"
    return "Keep going" if figures(status) else "Too early to tell"


def grounds(status: Status) -> str:
    """The reason, to stand under the advice without saying it again."""
    return re.sub(r"^(?:Go on|Stop): (\w)", lambda found: found[1].upper(), status.reason)
