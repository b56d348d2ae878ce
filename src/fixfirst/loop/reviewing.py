"""The half of `Loop` that hands out rows and takes answers. Only `next_batch` and suggestions wait for learning."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from fixfirst.errors import WorkError
from fixfirst.journal import Journal
from fixfirst.journal.events import Answer, Undone, Verdict, Withdrawn
from fixfirst.journal.state import Batch, State
from fixfirst.loop import people
from fixfirst.loop.accuracy import reassess
from fixfirst.loop.carrying import carried_answers
from fixfirst.loop.desk import Desk
from fixfirst.loop.job import Job
from fixfirst.loop.learning import Learning
from fixfirst.loop.opinions import NAMELESS, opinion_order, read_opinions, save_opinions
from fixfirst.loop.replies import CHECKED, read_reply, reviewer_name
from fixfirst.loop.revising import steps, went_back
from fixfirst.loop.running import OpinionRun, Run
from fixfirst.loop.saving import Receipt, contradictions, receipt, save
from fixfirst.loop.settings import whole_number
from fixfirst.loop.texts import text_frame
from fixfirst.patterns import Decisions
from fixfirst.proposals import Proposals
from fixfirst.status import Status
from fixfirst.strategies.base import Strategy
from fixfirst.tables.names import find_name
from fixfirst.tables.schema import ANSWER, ROW, Schema
from fixfirst.tables.source import Source


class Reviewing:
    def _attach(self, job: Job, journal: Journal) -> None:
        self._job, self._journal, self._desk = job, journal, Desk(job)
        self._learning = Learning(job, self._desk, journal)
        self._paused = threading.local()
        self._fits: dict[object, tuple[int, Any]] = {}

    @property
    def source(self) -> Source:
        return self._job.source

    @property
    def schema(self) -> Schema:
        """The target, the task, and each column's role."""
        return self._job.schema

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def height(self) -> int:
        return self.source.height

    @property
    def fingerprint(self) -> str:
        return self.source.fingerprint

    @property
    def check(self) -> tuple[str, ...]:
        return self._job.settings.check

    @property
    def strategy(self) -> Strategy:
        return self._job.strategy

    @property
    def dir(self) -> Path | None:
        return self._journal.folder

    @property
    def position(self) -> int:
        """Grows with every batch, answer, undo and decision, whichever process made it."""
        return self._journal.state().position

    def next_batch(
        self, size: int | None = None, *, by: str | None = None, overlap: float = 0.0, only_new: bool = False
    ) -> Any:
        """The rows to fix first, with `_row`. `outstanding` has the batches still out.

        No row is handed out twice, unless it is disputed or part of the overlap.

        Parameters
        ----------
        size : int, optional
            By default, the strategy chooses.
        by : str, optional
            Who the batch is for. They are given no row that they have answered.
        overlap : float
            The share of the batch to fill with rows that one other named reviewer answered, so that `reviewers` can
            tell how accurate each is.
        only_new : bool
            Leave out every row that has an answer, for a front end that shows disputes in its own way.
        """
        size = None if size is None else whole_number("size of a batch", size, 1)
        if only_new:
            return self.rows(self._learning.draw(size))
        asking = reviewer_name(by), people.share(overlap)
        return self.rows(people.hand_out(self._job, self._journal, self._learning, *asking, size, None))

    def referred(self, by: str | None = None) -> list[int]:
        """The answered rows that `next_batch(by=by)` handed out again, and that still wait for that answer."""
        return [row for row, asked in self._journal.state().referrals() if asked == reviewer_name(by)]

    def opinion_order(self) -> Iterator[int]:
        """Every row, in the order in which opinions help most: those given to people first, then at random."""
        return opinion_order(self._job, self._journal.state())

    def batches(self) -> list[Batch]:
        """Every batch that was handed out."""
        return self._journal.state().batches()

    def outstanding(self) -> list[Batch]:
        """The batches with rows that have no answer yet. `rows(batch.waiting)` gives those rows again."""
        return [batch for batch in self.batches() if batch.waiting]

    def rows(self, rows: Any) -> Any:
        """Any rows, as a batch shows them: after the rules, and before the answers."""
        return self._desk.batch(self._job.row_numbers(rows).tolist(), self._journal.state())

    def cells(self, rows: Any, *, answered: bool = False) -> pl.DataFrame:
        """The same in a polars frame of text; with the answers in, if `answered`."""
        numbers, state = self._job.row_numbers(rows).tolist(), self._journal.state()
        pairs = zip(numbers, self._desk.rows(numbers, state), strict=True)
        return text_frame(
            numbers, [row.shown | state.checked(n) if answered else row.shown for n, row in pairs], self.schema
        )

    def values(self, column: str, limit: int | None = None, *, containing: str = "") -> list[str]:
        """A column's values as text, the commonest first, for completion. A large table gives those of its sample."""
        values = self._job.values(find_name(column, self.schema.names, "list"))
        return values.filter(values.str.to_lowercase().str.contains(containing.lower(), literal=True))[:limit].to_list()

    def proposals(self, rows: Any) -> Proposals:
        """`suggestions` as a polars frame, with `_row`."""
        return self._learning.proposals(self._job.row_numbers(rows).tolist(), self._lesson_state())

    def suggestions(self, batch: Any) -> Any:
        """The doubtful cells of a batch: row, column, value, confidence, reason. Confidence 0 only flags a cell."""
        rest = "column", "value", "confidence", "reason", "doubt", "pattern"
        return self.source.native(self.proposals(batch).select(pl.col(ROW).alias("row"), *rest))

    def submit(self, answers: Any, *, by: str | None = None, trusted: bool = True) -> Receipt:
        """Save answers. A reviewer's later answer to a row adds to their earlier one, and wins where they differ.

        Parameters
        ----------
        answers : frame
            `_row`, the columns that were checked, and optionally `_answer` ("ok", "drop" or "skip"). The same again
            changes nothing.
        by : str, optional
            Who answered; by default, the frame's `_by` column, if it has one. A cell on which named reviewers differ
            is disputed: see `disagreements`.
        trusted : bool
            If false, the values are opinions, such as a machine's or a crowd's. They are evidence, which the trusted
            answers weigh, and never count as checked.
        """
        if not trusted:
            return save_opinions(read_opinions(answers, self._job, by), self._journal)
        given = read_reply(answers, self._job, self._desk, self._journal.state(), by)
        return receipt(given, save(given, self._job, self._desk, self._journal), self._job)

    def settle(self, answers: Any, *, by: str | None = None) -> Receipt:
        """Like `submit`, for decisions: the cells given overrule what other reviewers have said of them."""
        read = read_reply(answers, self._job, self._desk, self._journal.state(), by)
        given = [replace(answer, settles=True) for answer in read]
        return receipt(given, save(given, self._job, self._desk, self._journal), self._job)

    def revise(self, answers: Any, *, by: str | None = None) -> Receipt:
        """Like `submit`, for one who has seen what stands: each answer becomes all that is said of its row.

        A cell that it leaves out is unchecked again. Where it differs from other reviewers, it settles.
        """
        read = read_reply(answers, self._job, self._desk, self._journal.state(), by)
        if len(ahead := [answer for answer in read if not went_back(answer, self._journal)]) < len(read):
            reassess(self._job, self._journal)
        given = [step for answer in ahead for step in steps(answer, self._journal.state().standing.get(answer.row))]
        saved = {answer.row: answer for answer in save(given, self._job, self._desk, self._journal)}
        return receipt(read, list(saved.values()), self._job)

    def carry(self, old_dir: str | PathLike[str]) -> Receipt:
        """Take over, by id, the answers given on an earlier table, wherever a cell still holds what was reviewed."""
        given = carried_answers(Path(old_dir), self._job, self._desk, self._journal.state())
        return receipt(given, save(given, self._job, self._desk, self._journal), self._job)

    def undo(self, rows: Any = None, *, by: str | None = None) -> list[int]:
        """Withdraw the last submit, or every answer to the given rows. Returns the rows.

        With `by`, only that reviewer's last submit is withdrawn, or their answers and opinions on the given rows.
        """
        wanted = None if rows is None else list(dict.fromkeys(self._job.row_numbers(rows).tolist()))
        event = self._journal.append(lambda state: state.undoing(wanted, reviewer_name(by)))
        if not isinstance(event, Undone | Withdrawn):
            return []
        reassess(self._job, self._journal)
        return list(event.rows)

    def answers(self) -> Any:
        """The answered rows as they now stand: `_row`, the columns, `_answer`, and `_checked` if only some were."""
        state = self._journal.state()
        frame = self._desk.batch(list(state.standing), state, answered=True)
        verdicts = [answer.verdict for answer in state.answers]
        checked = [json.dumps(list(a.checked)) if 0 < len(a.checked) < len(self.check) else None for a in state.answers]
        if isinstance(frame, pl.DataFrame):
            return frame.with_columns(pl.Series(ANSWER, verdicts, pl.String), pl.Series(CHECKED, checked, pl.String))
        return frame.assign(**{ANSWER: verdicts, CHECKED: checked})

    def verdicts(self) -> dict[int, Verdict]:
        """By row, in the order answered."""
        return {answer.row: answer.verdict for answer in self._journal.state().answers}

    def checked(self, row: int) -> dict[str, str | None]:
        """By column, the true values of this row that have been vouched for, as text."""
        return dict(self._journal.state().checked(row))

    def past_answers(self, rows: Any) -> list[list[Answer]]:
        """For each row, the answers given and not undone, in order; each joined to its reviewer's earlier ones."""
        standing = self._journal.state().standing
        return [standing[row].history() if row in standing else [] for row in self._job.row_numbers(rows).tolist()]

    def last_submitted(self, by: str | None = None) -> list[int]:
        """The rows whose answers `undo(by=by)` would withdraw."""
        return self._journal.state().last_submitted(reviewer_name(by))

    def disagreements(self, *, settled: bool = False) -> Any:
        """The cells that trusted reviewers dispute, with one line for each reviewer: row, column, by, value.

        A dispute over dropping a row has the column `_answer`. With `settled`, every cell on which named reviewers
        differ is listed, even if a majority or a decision has settled it.
        """
        return self.source.native(people.disagreements(self._journal.state(), settled))

    def reviewers(self) -> Any:
        """One line for each reviewer.

        Returns
        -------
        frame
            `by` (null for the answers without a name); `trusted`; `set_aside` (found to err so often that their
            answers count as opinions); `rows`; `seconds_per_row`; `compared` (the cells that the accuracy rests on);
            `accuracy` (the share of their cells that are right), and its 95% interval, `accuracy_low` and
            `accuracy_high`. A figure that nothing supports is null.
        """
        return self.source.native(people.reviewers(self._job, self._journal.state()))

    def decisions(self) -> Decisions:
        return self._journal.state().decisions

    def counts(self) -> Status:
        """A status with the counts of answers only."""
        blank = Status("", rows=self.height, unaudited=self._job.settings.unaudited)
        return self._journal.state().counted(blank)

    def contradictions(self) -> Any:
        """The checked cells that break a rule: row, column, value, rule."""
        return self.source.native(contradictions(self._journal.state().answers, self._job))

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Inside, this thread's status, patterns, suggestions and results leave out answers that arrive meanwhile."""
        outer = getattr(self._paused, "state", None)
        self._paused.state = self._lesson_state()
        try:
            yield
        finally:
            self._paused.state = outer

    def _lesson_state(self) -> State:
        return getattr(self._paused, "state", None) or self._journal.state()

    def _run(
        self,
        cleaner: Callable[[Any], Any] | None,
        budget: int | None,
        size: int | None,
        stop: bool,
        by: str | None,
        trusted: bool,
        overlap: float,
    ) -> Run:
        if cleaner is None and (self._job.rules is None or self.strategy.rules_first):
            why = "there are no rules" if self._job.rules is None else "the rules have already been through every row"
            raise WorkError(
                f"A run needs a cleaner, since {why}. Give a function from a batch to its corrected rows; to the "
                "command, as --cleaner MODULE:FUNCTION."
            )
        if cleaner is not None and not callable(cleaner):
            raise WorkError(f"The cleaner must be a function from a batch to its corrected rows, not {cleaner!r}.")
        budget = None if budget is None else whole_number("budget", budget, 0)
        size = None if size is None else whole_number("size of a batch", size, 1)
        kind, by = (Run, reviewer_name(by)) if trusted else (OpinionRun, reviewer_name(by) or NAMELESS)
        parts = self._job, self._desk, self._journal, self._learning
        return kind(*parts, cleaner, budget, size, stop, by, people.share(overlap))
