"""Where the work stands. Plain data, so that `fixfirst status` can show it without loading the numerical libraries."""

from dataclasses import asdict, dataclass
from typing import Any

Interval = tuple[float, float]


@dataclass(frozen=True)
class Status:
    """The model's quality on clean rows, from the audit, and whether to go on. Intervals are 95% intervals.

    A figure is None when nothing supports it yet; `reason` then says why.
    """

    reason: str
    should_stop: bool = False

    metric: str | None = None  # what `score` is, such as "accuracy", "R2" or "ROC AUC"
    score: float | None = None
    score_interval: Interval | None = None
    loss: float | None = None  # log loss or mean squared error
    loss_interval: Interval | None = None
    remaining_gain: float | None = None  # the share of the loss that cleaning could still remove
    remaining_gain_interval: Interval | None = None
    score_gain: float | None = None  # how much better `score` would be with every row cleaned, in its own units
    next_gain: float | None = None  # how much of that the next 100 rows are expected to buy

    model: str | None = None  # whose figures these are, if not the default's: "trees", or an estimator's class
    measured_on: str | None = None  # the rows that they describe, if not simply new ones, such as "later rows by day"
    tested: int = 0  # rows of the test table, if the model's scores are measured there
    positive_class: str | None = None  # the class that `score` is about, if it is about one

    baseline: float | None = None  # the accuracy of always answering the commonest class
    rare_class: str | None = None  # set when a class holds under a tenth of the rows; the next four describe it
    average_precision: float | None = None
    average_precision_interval: Interval | None = None
    recall: float | None = None
    recall_interval: Interval | None = None

    wrong_cells: float | None = None  # wrong cells left in `cleaned()`
    wrong_cells_interval: Interval | None = None

    rows: int = 0
    reviewed: int = 0  # rows with an answer of any kind
    audited: int = 0  # of those, the ones drawn by lot and settled
    corrected: int = 0
    dropped: int = 0
    skipped: int = 0
    outstanding: int = 0  # handed out and not answered yet
    unaudited: tuple[str, ...] = ()  # columns that the reviewer cannot verify

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Status:
        tupled: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()}
        return cls(**tupled)
