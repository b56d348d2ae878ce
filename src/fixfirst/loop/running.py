"""Letting a function do the reviewing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from fixfirst.errors import AnswerError
from fixfirst.journal import Journal
from fixfirst.journal.state import State
from fixfirst.loop.desk import Desk
from fixfirst.loop.job import Job
from fixfirst.loop.learning import Learning
from fixfirst.loop.opinions import opinion_order, read_opinions, save_opinions
from fixfirst.loop.people import USUAL_BATCH, hand_out
from fixfirst.loop.replies import read_reply
from fixfirst.loop.saving import receipt, save


@dataclass(eq=False)
class Run:
    job: Job
    desk: Desk
    journal: Journal
    learning: Learning
    cleaner: Callable[[Any], Any] | None  # None: a row is taken as the rules leave it
    budget: int | None
    batch_size: int | None
    stop: bool
    by: str | None = None
    overlap: float = 0.0
    unanswered: set[int] = field(default_factory=set)  # asked for in this run, and missing from the reply
    asked: set[int] = field(default_factory=set)

    def step(self) -> str | None:
        """Call the cleaner once and save its answers; or say why the run ends, beyond what the status says.

        Runs on one folder take turns, so that none mistakes the rows that another has in flight for lost ones.
        """
        with self.journal.turn():
            state = self.journal.state()
            left = self._left(state)
            if left is not None and left <= 0:
                return f"The budget of {self.budget:,} rows is spent."
            if self._advised_to_stop(state):
                return ""  # the status says why
            if not (rows := self._next(state, left)):
                return "No row is left to ask for."
            return None if self._ask(rows) else "The cleaner answered none of its rows, which are still waiting."

    def _advised_to_stop(self, state: State) -> bool:
        return self.stop and bool(state.standing) and self.learning.checkpoint(state).status.should_stop

    def _left(self, state: State) -> int | None:
        """A row counts once for each reviewer who answered it."""
        if self.budget is None:
            return None
        answered = sum(len({a.by for a, _ in each.said if not a.carried}) for each in state.standing.values())
        return self.budget - answered - len(self.unanswered - state.standing.keys())

    def _next(self, state: State, left: int | None) -> list[int]:
        referred = [row for row, by in state.referrals() if by == self.by and row not in self.asked]
        return (
            referred[: self.batch_size][:left]
            or self._waiting(state, left)
            or hand_out(self.job, self.journal, self.learning, self.by, self.overlap, self.batch_size, left)
        )

    def _waiting(self, state: State, left: int | None) -> list[int]:
        """Rows of the oldest batch that is still out."""
        rows = [row for row in state.waiting() if row not in self.unanswered]
        return [row for row in rows if state.rounds[row] == state.rounds[rows[0]]][: self.batch_size][:left]

    def _ask(self, rows: Sequence[int]) -> bool:
        state = self.journal.state()
        batch = self.desk.batch(rows, state)
        try:
            reply = batch if self.cleaner is None else self.cleaner(batch)
        except Exception as error:
            error.add_note("Raised by the cleaner. Earlier answers are saved, and the next run asks for this batch.")
            raise
        answered = self._take(reply, set(rows), state)
        self.asked |= set(rows)
        self.unanswered |= set(rows) - answered
        return bool(answered)

    def _take(self, reply: Any, rows: set[int], state: State) -> set[int]:
        answers = read_reply(reply, self.job, self.desk, state, self.by)
        answered = _among({answer.row for answer in answers}, rows)
        saved = save(answers, self.job, self.desk, self.journal)
        if self.cleaner is not None:
            receipt(answers, saved, self.job)
        return answered


class OpinionRun(Run):
    """The cleaner's values are opinions. No round is drawn for them, and the budget counts this reviewer's rows."""

    def _advised_to_stop(self, state: State) -> bool:
        return False  # the advice is about answers

    def _left(self, state: State) -> int | None:
        if self.budget is None:
            return None
        return self.budget - len(self._passed(state))

    def _passed(self, state: State) -> set[int]:
        return self.unanswered.union(*(opined.rows for opined in state.opined(str(self.by))))

    def _next(self, state: State, left: int | None) -> list[int]:
        rows = opinion_order(self.job, state, self._passed(state))
        return list(islice(rows, self.batch_size or USUAL_BATCH))[:left]

    def _take(self, reply: Any, rows: set[int], state: State) -> set[int]:
        given = read_opinions(reply, self.job, self.by)
        answered = _among(set(given.rows), rows)
        save_opinions(given, self.journal)
        return answered


def _among(answered: set[int], asked: set[int]) -> set[int]:
    if strangers := answered - asked:
        raise AnswerError(
            f"The cleaner answered row {min(strangers)}, which it was not given. It must return `_row` as it came. "
            "Nothing of this reply was saved."
        )
    return answered
