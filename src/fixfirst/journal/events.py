"""What can happen to a piece of work. Each event is stored as JSON, and holds only plain values."""

import json
from dataclasses import dataclass
from typing import Literal

Cells = dict[str, str | None]  # by column, as text
Verdict = Literal["ok", "drop", "skip"]


@dataclass(frozen=True)
class Answer:
    """All that the reviewer has said about one row.

    It repeats the row, so that learning never has to search a large table for it, and so that the answer can be
    carried to another table after this one is gone.
    """

    row: int
    verdict: Verdict
    found: Cells  # the whole row, as loaded
    checked: Cells  # the true value of each cell that was vouched for
    corrected: bool
    carried: bool = False


@dataclass(frozen=True)
class Drawn:
    rows: list[int]
    by_lot: list[bool]
    chances: list[float]


@dataclass(frozen=True)
class Answered:
    answers: list[Answer]


@dataclass(frozen=True)
class Undone:
    rows: list[int]
    wholly: bool  # every answer to these rows, or only the latest?


@dataclass(frozen=True)
class Decided:
    pattern: str
    decision: Literal["accepted", "rejected", "vetoed", "open"]
    value: str | None = None  # of a veto, given or withdrawn


Event = Drawn | Answered | Undone | Decided
_KINDS: dict[str, type[Event]] = {"drawn": Drawn, "answered": Answered, "undone": Undone, "decided": Decided}


def encode(event: Event) -> tuple[str, str]:
    return type(event).__name__.lower(), json.dumps(event, default=vars, separators=(",", ":"))


def decode(kind: str, body: str) -> Event:
    fields = json.loads(body)
    if kind == "answered":
        return Answered([Answer(**answer) for answer in fields["answers"]])
    return _KINDS[kind](**fields)
