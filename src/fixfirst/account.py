"""What is true of the work now. The page, the report and the commands all word this one account, so they agree."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from fixfirst.figures import counted, roughly
from fixfirst.patterns import Pattern
from fixfirst.status import Status

Fate = Literal["answer", "rule", "learned", "kept", "left", "dropped"]
EMPTY = "an empty cell"  # as a suggestion
FATES: dict[Fate, str] = {
    "answer": "fixed in review",
    "rule": "repaired by a rule",
    "learned": "repaired",
    "kept": "kept in review",
    "left": "not changed",
    "dropped": "dropped",
}


@dataclass(frozen=True)
class Cell:
    column: str
    before: str | None  # in the table as it came
    now: str | None  # in the cleaned table


@dataclass(frozen=True)
class Instance:
    """A row that shows a fault, and what has become of it."""

    row: int
    cells: tuple[Cell, ...]  # the faulty one first, then the others that the pattern speaks of
    fate: Fate  # of the first cell
    value: str | None  # the text that a veto would name
    suggested: str | None = None  # for a cell that is left as it is

    @property
    def words(self) -> str:
        return FATES[self.fate] + (f"; suggested: {self.suggested}" if self.suggested else "")


@dataclass(frozen=True)
class Fault:
    """A pattern, held against the cleaned table."""

    pattern: Pattern
    changed: int  # the cells that the export changes because of it, or the rows that it drops
    exact: bool  # was that counted, or estimated from the sample of a large table?
    instances: tuple[Instance, ...]

    @property
    def tally(self) -> list[tuple[str, str]]:
        """(figure, what it counts): what the reviewer fixed, what the export changes, and what is left."""
        left = max(self.pattern.left + self.pattern.changed - self.changed, 0)  # an export may ask for less confidence
        fixed, repaired, stays = ("dropped", "dropped", "in") if self._drops else ("fixed", "repaired", "wrong")
        return [
            (f"{self.pattern.support:,}", f"{fixed} in review"),
            (f"{self.changed:,}" if self.exact else f"about {roughly(self.changed):,}", f"{repaired} in the export"),
            (f"about {roughly(left):,}", f"left {stays}"),
        ]

    @property
    def offer(self) -> str:
        """What accepting would do, and on what evidence. Empty once it is accepted."""
        if self.pattern.decision == "accepted":
            return ""
        empties = {instance.suggested for instance in self.instances} - {None} == {EMPTY}
        verb, noun = ("drops", "row") if self._drops else ("empties" if empties else "changes", "cell")
        if (more := self.pattern.changed_if_accepted - self.pattern.changed) <= 0:
            return f"Accepting it {verb} no further {noun} now."
        many = counted(more, f"more {noun}") if self.exact else f"about {counted(roughly(more), f'more {noun}')}"
        evidence = f"the evidence of {counted(self.pattern.support, 'answer')}"
        return f"Accepting it {verb} {many}, on {evidence if self.pattern.support else 'no answer at all'}."

    @property
    def _drops(self) -> bool:
        return self.pattern.kind == "drop"


@dataclass(frozen=True)
class Account:
    status: Status
    faults: tuple[Fault, ...]
    reviewers: tuple[Mapping[str, Any], ...] = ()  # the lines of `Loop.reviewers()`
    disputed: int = 0  # rows

    @property
    def people(self) -> list[list[str]]:
        """A header and a line for each reviewer; nothing if none has a name."""
        named = any(line["by"] for line in self.reviewers)
        return [REVIEWER_HEADER, *map(reviewer_line, self.reviewers)] if named else []


REVIEWER_HEADER = ["reviewer", "gives", "rows", "seconds a row", "cells compared", "right"]


def reviewer_line(line: Mapping[str, Any]) -> list[str]:
    gives = "set aside" if line["set_aside"] else "answers" if line["trusted"] else "opinions"
    pace = "-" if line["seconds_per_row"] is None else f"{line['seconds_per_row']:.1f}"
    right = "{accuracy:.1%} ({accuracy_low:.1%} to {accuracy_high:.1%})".format(**line) if line["compared"] else "-"
    return [line["by"] or "(no name)", gives, f"{line['rows']:,}", pace, f"{line['compared']:,}", right]
