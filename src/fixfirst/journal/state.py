"""What a list of events adds up to."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from fixfirst.journal.events import Answer, Answered, Cells, Decided, Drawn, Event, Undone
from fixfirst.patterns import Decisions
from fixfirst.status import Status


@dataclass(frozen=True)
class Batch:
    """The rows that one round handed out."""

    number: int
    rows: tuple[int, ...]  # in the order to show them
    by_lot: tuple[int, ...]  # those of the audit
    waiting: tuple[int, ...]  # those with no answer yet


class Standing(NamedTuple):
    """A row's present answer."""

    answer: Answer
    position: int  # of the event that gave it
    earlier: "Standing | None"  # what undo goes back to


@dataclass
class State:
    """The work after the event at `position`. The journal hands out copies, which nobody changes."""

    position: int = 0
    taught: int = 0  # the position of the last event that can change what is learned; a draw cannot
    draws: list[Drawn] = field(default_factory=list)
    rounds: dict[int, int] = field(default_factory=dict)  # of each row that was handed out
    standing: dict[int, Standing] = field(default_factory=dict)  # by row, in the order first answered
    decisions: Decisions = field(default_factory=Decisions)

    def copy(self) -> "State":
        return replace(self, draws=self.draws.copy(), rounds=self.rounds.copy(), standing=self.standing.copy())

    def apply(self, position: int, event: Event) -> None:
        self.position = position
        match event:
            case Drawn(rows):
                self.rounds.update(dict.fromkeys(rows, len(self.draws)))
                self.draws.append(event)
                return
            case Answered(answers):
                for answer in answers:
                    self.standing[answer.row] = Standing(answer, position, self.standing.get(answer.row))
            case Undone(rows, wholly):
                for row in rows:
                    earlier = self.standing[row].earlier
                    if wholly or earlier is None:
                        del self.standing[row]
                    else:
                        self.standing[row] = earlier
            case Decided():
                self.decisions = self.after(event)
        self.taught = position

    def after(self, event: Decided) -> Decisions:
        key, now = event.pattern, self.decisions
        if event.value is not None:
            veto = {(key, event.value)}
            return replace(now, vetoes=now.vetoes | veto if event.decision == "vetoed" else now.vetoes - veto)
        accepted = now.accepted | {key} if event.decision == "accepted" else now.accepted - {key}
        rejected = now.rejected | {key} if event.decision == "rejected" else now.rejected - {key}
        return Decisions(accepted, rejected, now.vetoes)

    @property
    def answers(self) -> list[Answer]:
        return [standing.answer for standing in self.standing.values()]

    def checked(self, row: int) -> Cells:
        return self.standing[row].answer.checked if row in self.standing else {}

    def taken(self) -> set[int]:
        """The rows that may not be handed out again."""
        return self.rounds.keys() | self.standing.keys()

    def waiting(self) -> list[int]:
        return [row for row in self.rounds if row not in self.standing]

    def batches(self) -> list[Batch]:
        return [
            Batch(
                number,
                rows=tuple(draw.rows),
                by_lot=tuple(row for row, by_lot in zip(draw.rows, draw.by_lot, strict=True) if by_lot),
                waiting=tuple(row for row in draw.rows if row not in self.standing),
            )
            for number, draw in enumerate(self.draws)
        ]

    def last_submitted(self) -> list[int]:
        """The rows of the latest submit that has not been undone."""
        last = max((standing.position for standing in self.standing.values()), default=0)
        return [row for row, standing in self.standing.items() if standing.position == last]

    def round_ends(self) -> list[int]:
        """The position of each round's last answer, the present standing for the latest.

        Answers that nobody asked for make one round for as long as no other round is begun.
        """
        ends: dict[tuple[int, bool], int] = {}
        begun = -1
        for row, standing in self.standing.items():
            begun = max(begun, self.rounds.get(row, -1))
            key = self.rounds.get(row, begun), row in self.rounds
            while standing.earlier is not None:  # a second thought does not reopen its round
                standing = standing.earlier
            ends[key] = standing.position
        return [*sorted(set(ends.values()))[:-1], self.taught] if ends else []

    def counted(self, status: Status) -> Status:
        """The status with the counts of answers filled in."""
        answers = self.answers
        verdicts = Counter(answer.verdict for answer in answers)
        return replace(
            status,
            reviewed=len(answers),
            corrected=sum(answer.corrected for answer in answers),
            dropped=verdicts["drop"],
            skipped=verdicts["skip"],
            outstanding=len(self.waiting()),
        )
