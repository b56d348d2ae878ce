"""What a list of events adds up to."""

from collections import Counter
from copy import copy
from dataclasses import dataclass, field, replace

from fixfirst.journal.events import (
    Answer,
    Answered,
    Cells,
    Decided,
    Drawn,
    Event,
    Opined,
    Referred,
    SetAside,
    Undone,
    Withdrawn,
)
from fixfirst.journal.opinions import only
from fixfirst.journal.standing import Said, Standing
from fixfirst.patterns import Decisions
from fixfirst.status import Status


@dataclass(frozen=True)
class Batch:
    """The rows that one round handed out."""

    number: int
    rows: tuple[int, ...]  # in the order to show them
    by_lot: tuple[int, ...]  # those of the audit
    waiting: tuple[int, ...]  # those with no answer yet


@dataclass
class State:
    """The work after the event at `position`. The journal hands out copies, which nobody changes."""

    position: int = 0
    taught: int = 0  # the position of the last event that can change what is learned; a draw cannot
    draws: list[Drawn] = field(default_factory=list)
    rounds: dict[int, int] = field(default_factory=dict)  # of each row that was handed out
    standing: dict[int, Standing] = field(default_factory=dict)  # by row, in the order first answered
    decisions: Decisions = field(default_factory=Decisions)
    opinions: dict[int, Opined] = field(default_factory=dict)  # by position
    set_aside: frozenset[str] = frozenset()  # reviewers whose answers count as opinions
    referred: dict[tuple[int, str | None], int] = field(default_factory=dict)  # by row and reviewer, the position
    times: dict[int, float] = field(default_factory=dict)  # by position, in seconds since 1970
    drawn_at: list[int] = field(default_factory=list)  # the position of each draw

    def copy(self) -> State:
        return State(**{name: copy(part) for name, part in vars(self).items()})

    def apply(self, position: int, event: Event, at: float | None = None) -> None:
        self.position = position
        if at is not None:
            self.times[position] = at
        match event:
            case Drawn(rows):
                self.rounds.update(dict.fromkeys(rows, len(self.draws)))
                self.draws.append(event)
                self.drawn_at.append(position)
                return
            case Referred(rows, by):
                self.referred.update({(row, by): position for row in rows})
                return
            case Answered(answers):
                for answer in answers:
                    self.standing[answer.row] = self.joined(answer, position)
            case Opined():
                self.opinions[position] = event
            case Undone(rows, wholly):
                for row in rows:
                    said = self.standing[row].said
                    self._withdraw(row, {each.position for each in (said if wholly else said[-1:])})
            case Withdrawn(rows, by, positions):
                gone, events = set(rows), set(positions)
                for row in gone & self.standing.keys():
                    self._withdraw(row, events, by)
                for each in events & self.opinions.keys():
                    self.opinions[each] = only(self.opinions[each], [r not in gone for r in self.opinions[each].rows])
                self.opinions = {each: opined for each, opined in self.opinions.items() if opined.rows}
            case SetAside(reviewers):
                self.set_aside = frozenset(reviewers)
                self.standing = {row: Standing(each.said, self.set_aside) for row, each in self.standing.items()}
            case Decided():
                self.decisions = self.after(event)
        self.taught = position

    def joined(self, answer: Answer, position: int) -> Standing:
        """The answer's row, were the answer given."""
        before = self.standing[answer.row].said if answer.row in self.standing else ()
        return Standing((*before, Said(answer, position)), self.set_aside)

    def _withdraw(self, row: int, positions: set[int], by: str | None = None) -> None:
        self.standing[row] = self.standing[row].without(positions, by)
        if not self.standing[row].said:
            del self.standing[row]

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

    def referrals(self) -> list[tuple[int, str | None]]:
        """The rows that wait for a further answer, each with the reviewer who was asked for it."""
        return [
            (row, by)
            for (row, by), position in self.referred.items()
            if row in self.standing
            and not any(s.position > position and by in (None, s.answer.by) for s in self.standing[row].said)
        ]

    def opined(self, by: str) -> list[Opined]:
        return [opined for opined in self.opinions.values() if opined.by == by]

    def submits(self, by: str | None = None) -> dict[int, list[int]]:
        """By position, the rows of each submit that has not been undone; with a name, that reviewer's."""
        rows = {position: opined.rows for position, opined in self.opinions.items() if by in (None, opined.by)}
        for row, standing in self.standing.items():
            for position in {said.position for said in standing.said if by in (None, said.answer.by)}:
                rows.setdefault(position, []).append(row)
        return rows

    def last_submitted(self, by: str | None = None) -> list[int]:
        submits = self.submits(by)
        return list(submits[max(submits)]) if submits else []

    def undoing(self, rows: list[int] | None, by: str | None) -> Undone | Withdrawn | None:
        """The event that withdraws the last submit, or the answers to some rows. Opinions on rows go only by name."""
        if rows is not None and by is None:
            answered = [row for row in rows if row in self.standing]
            return Undone(answered, wholly=True) if answered else None
        submits = self.submits(by)
        if rows is not None and by is not None:
            own = set().union(*submits.values())
            return Withdrawn(held, by, sorted(submits)) if (held := [row for row in rows if row in own]) else None
        if not submits:
            return None
        last = max(submits)
        by = self.opinions[last].by if last in self.opinions else by
        return Undone(submits[last], wholly=False) if by is None else Withdrawn(submits[last], by, [last])

    def round_ends(self) -> list[int]:
        """The position of each round's last answer, the present standing for the latest.

        Answers that nobody asked for make one round for as long as no other round is begun.
        """
        ends: dict[tuple[int, bool], int] = {}
        begun = -1
        for row, standing in self.standing.items():
            begun = max(begun, self.rounds.get(row, -1))
            key = self.rounds.get(row, begun), row in self.rounds
            ends[key] = standing.said[0].position  # a second thought does not reopen its round
        return [*sorted(set(ends.values()))[:-1], self.taught] if ends else []

    def counted(self, status: Status) -> Status:
        """The status with the counts of answers filled in."""
        answers = self.answers
        verdicts = Counter(s.answer.verdict for s in self.standing.values() if not s.unsettled)
        return replace(
            status,
            reviewed=len(answers),
            corrected=sum(answer.corrected for answer in answers),
            dropped=verdicts["drop"],
            skipped=verdicts["skip"],
            outstanding=len(self.waiting()),
        )
