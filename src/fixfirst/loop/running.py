"""Letting a function do the reviewing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from fixfirst.errors import AnswerError
from fixfirst.journal import Journal
from fixfirst.journal.state import State
from fixfirst.loop.desk import Desk
from fixfirst.loop.job import Job
from fixfirst.loop.learning import Learning
from fixfirst.loop.replies import read_reply, receipt, save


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
    unanswered: set[int] = field(default_factory=set)  # asked for in this run, and missing from the reply

    def step(self) -> str | None:
        """Call the cleaner once and save its answers; or say why the run ends, beyond what the status says.

        Runs on one folder take turns, so that none mistakes the rows that another has in flight for lost ones.
        """
        with self.journal.turn():
            state = self.journal.state()
            left = self._left(state)
            if left is not None and left <= 0:
                return f"The budget of {self.budget:,} rows is spent."
            if self.stop and state.standing and self.learning.checkpoint(state).status.should_stop:
                return ""  # the status says why
            rows = self._waiting(state, left) or self.learning.draw(self.batch_size, most=left).tolist()
            if not rows:
                return "No row is left to ask for."
            return None if self._ask(rows) else "The cleaner answered none of its rows, which are still waiting."

    def _left(self, state: State) -> int | None:
        if self.budget is None:
            return None
        answered = sum(not answer.carried for answer in state.answers)
        return self.budget - answered - len(self.unanswered - state.standing.keys())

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
        answers = read_reply(reply, self.job, self.desk, state)
        answered = {answer.row for answer in answers}
        if strangers := answered - set(rows):
            raise AnswerError(
                f"The cleaner answered row {min(strangers)}, which it was not given. It must return `_row` as it came. "
                "Nothing of this reply was saved."
            )
        saved = save(answers, self.job, self.desk, self.journal)
        self.unanswered |= set(rows) - answered
        if self.cleaner is not None:
            receipt(answers, saved, self.job)
        return bool(answers)
