"""What can happen to a piece of work. Each event is stored as JSON with its time, and holds only plain values.

Format 2 added events, and fields with defaults, so that an event of format 1 reads as it stands: it has no reviewer's
name and no time.
"""

import json
from dataclasses import dataclass, field
from typing import Literal, get_args

Cells = dict[str, str | None]  # by column, as text
Verdict = Literal["ok", "drop", "skip"]


@dataclass(frozen=True)
class Answer:
    """What a trusted reviewer said about one row; or what all that was said of it comes to.

    It repeats the row, so that learning never has to search a large table for it, and so that the answer can be
    carried to another table after this one is gone.
    """

    row: int
    verdict: Verdict
    found: Cells  # the whole row, as loaded
    checked: Cells  # the true value of each cell that was vouched for
    corrected: bool
    carried: bool = False
    by: str | None = None
    settles: bool = False  # a decision: it overrules what others said before
    ruled: Cells | None = None  # what the rules had made of the row, where that differs; None in format 1


@dataclass(frozen=True)
class Drawn:
    rows: list[int]
    by_lot: list[bool]
    chances: list[float]


@dataclass(frozen=True)
class Referred:
    """Rows that have an answer were handed to another reviewer."""

    rows: list[int]
    by: str | None


@dataclass(frozen=True)
class Answered:
    answers: list[Answer]


@dataclass(frozen=True)
class Opined:
    """An untrusted reviewer's values. There may be one for every row of the table, so they are kept by column."""

    by: str
    rows: list[int]
    cells: dict[str, list[str | None]]  # aligned with the rows
    gaps: dict[str, list[int]] = field(default_factory=dict)  # by column, the rows for which no value was given


@dataclass(frozen=True)
class Undone:
    rows: list[int]
    wholly: bool  # every answer to these rows, or only the latest submit's?


@dataclass(frozen=True)
class Withdrawn:
    """One reviewer takes back what the events at these positions said of these rows."""

    rows: list[int]
    by: str
    positions: list[int]


@dataclass(frozen=True)
class SetAside:
    """From here on, the answers of these reviewers, and of no others, count as opinions."""

    reviewers: list[str]


@dataclass(frozen=True)
class Decided:
    pattern: str
    decision: Literal["accepted", "rejected", "vetoed", "open"]
    value: str | None = None  # of a veto, given or withdrawn


Event = Drawn | Referred | Answered | Opined | Undone | Withdrawn | SetAside | Decided
_KINDS: dict[str, type[Event]] = {kind.__name__.lower(): kind for kind in get_args(Event)}


def encode(event: Event, at: float) -> tuple[str, str]:
    return type(event).__name__.lower(), json.dumps(vars(event) | {"at": at}, default=vars, separators=(",", ":"))


def decode(kind: str, body: str) -> tuple[Event, float | None]:
    fields = dict(json.loads(body))
    at = fields.pop("at", None)
    if kind == "answered":
        return Answered([Answer(**answer) for answer in fields["answers"]]), at
    return _KINDS[kind](**fields), at
