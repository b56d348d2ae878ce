"""What the command, the page, batch files and the language model need of a loop, beyond its public members."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from fixfirst.journal.events import Answer
from fixfirst.loop.accuracy import reassess
from fixfirst.loop.opinions import opinion_order
from fixfirst.loop.replies import read_reply
from fixfirst.loop.revising import steps, went_back
from fixfirst.loop.saving import Receipt, receipt, save
from fixfirst.proposals import Proposals
from fixfirst.strategies.base import Strategy

if TYPE_CHECKING:
    from fixfirst.loop.loop import Loop


@dataclass(frozen=True)
class Internals:
    """Not public: it may change in any release."""

    loop: Loop

    @property
    def check(self) -> tuple[str, ...]:
        """The columns that the reviewer can verify."""
        return self.loop._job.settings.check

    @property
    def strategy(self) -> Strategy:
        return self.loop._job.strategy

    def opinion_order(self) -> Iterator[int]:
        """Every row, in the order in which opinions help most: those given to people first, then at random."""
        return opinion_order(self.loop._job, self.loop._journal.state())

    def proposals(self, rows: Any) -> Proposals:
        """`Loop.suggestions` as a polars frame, with `_row`."""
        return self.loop._proposals(rows)

    def draw_ahead(self) -> None:
        """Keep the next batch for another process, if this one has learned the present answers."""
        self.loop._learning.draw_ahead()

    def revise(self, answers: Any, *, by: str | None = None) -> Receipt:
        """Like `Loop.submit`, for one who has seen what stands: each answer becomes all that is said of its row.

        A cell that it leaves out is unchecked again. Where it differs from other reviewers, it settles.
        """
        job, desk, journal = self.loop._job, self.loop._desk, self.loop._journal
        read = read_reply(answers, job, desk, journal.state(), by)
        if len(ahead := [answer for answer in read if not went_back(answer, journal)]) < len(read):
            reassess(job, journal)
        given = [step for answer in ahead for step in steps(answer, journal.state().standing.get(answer.row))]
        saved = {answer.row: answer for answer in save(given, job, desk, journal)}
        return receipt(read, list(saved.values()), job)

    def checked(self, row: int) -> dict[str, str | None]:
        """By column, the true values of this row that have been vouched for, as text."""
        return dict(self.loop._journal.state().checked(row))

    def past_answers(self, rows: Any) -> list[list[Answer]]:
        """For each row, the answers given and not undone, in order; each joined to its reviewer's earlier ones."""
        standing, numbers = self.loop._journal.state().standing, self.loop._job.row_numbers(rows).tolist()
        return [standing[row].history() if row in standing else [] for row in numbers]

    def screen(self, table: Any) -> tuple[Any, list[str]]:
        """New rows as `Loop.predict` hands them to the model, and the findings of drift in their features."""
        return self.loop._screen(table)
