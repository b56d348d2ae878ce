"""Where the work stands. Plain data, so that `fixfirst status` can show it without loading the numerical libraries."""

from dataclasses import asdict, dataclass
from typing import Any

Interval = tuple[float, float]


@dataclass(frozen=True)
class Status:
    """The model's score on new, clean rows, and whether to go on.

    Each `*_interval` is a 95% interval. A figure is None until it can be estimated, and `reason` then says why.

    Attributes
    ----------
    should_stop, reason
        The advice, and why.
    metric, score, score_interval
        The score's name, such as "accuracy", "R2" or "ROC AUC", and its value.
    loss, loss_interval
        Log loss, or mean squared error.
    remaining_gain, remaining_gain_interval
        The share of the loss that cleaning could still remove.
    score_gain, next_gain
        How much better `score` would be with every row cleaned; and how much of that the next 100 rows should bring.
    wrong_cells, wrong_cells_interval
        The estimated number of wrong cells left in `cleaned()`.
    model, measured_on, tested, positive_class
        Where they are not the default: which model was scored, on which rows, on how many rows of a test table, and
        for which class.
    rare_class, average_precision, average_precision_interval, recall, recall_interval
        Set when a class holds under a tenth of the rows.
    baseline
        The accuracy of always predicting the commonest class.
    rows, reviewed, audited, corrected, dropped, skipped, outstanding
        Counts of rows: in the table; with an answer; of those, in the audit, with a correction, dropped and skipped;
        and handed out with no answer yet.
    unaudited
        The columns that the reviewer cannot verify.

    Examples
    --------
    >>> print(f"{status.reviewed} of {status.rows} rows are reviewed. {status.reason}")
    """

    reason: str
    should_stop: bool = False

    metric: str | None = None
    score: float | None = None
    score_interval: Interval | None = None
    loss: float | None = None
    loss_interval: Interval | None = None
    remaining_gain: float | None = None
    remaining_gain_interval: Interval | None = None
    score_gain: float | None = None
    next_gain: float | None = None

    model: str | None = None
    measured_on: str | None = None
    tested: int = 0
    positive_class: str | None = None

    baseline: float | None = None
    rare_class: str | None = None
    average_precision: float | None = None
    average_precision_interval: Interval | None = None
    recall: float | None = None
    recall_interval: Interval | None = None

    wrong_cells: float | None = None
    wrong_cells_interval: Interval | None = None

    rows: int = 0
    reviewed: int = 0
    audited: int = 0
    corrected: int = 0
    dropped: int = 0
    skipped: int = 0
    outstanding: int = 0
    unaudited: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Status:
        tupled: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()}
        return cls(**tupled)
