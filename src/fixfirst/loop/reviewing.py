"""The part of `Loop` that hands out rows and takes answers. Only batches and suggestions wait for learning."""

from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from fixfirst.errors import WorkError
from fixfirst.journal.events import Undone, Withdrawn
from fixfirst.loop import people
from fixfirst.loop.accuracy import reassess
from fixfirst.loop.carrying import carried_answers
from fixfirst.loop.opinions import NAMELESS, read_opinions, save_opinions
from fixfirst.loop.records import Records
from fixfirst.loop.replies import read_reply, reviewer_name
from fixfirst.loop.running import OpinionRun, Run
from fixfirst.loop.saving import Receipt, receipt, save
from fixfirst.loop.settings import whole_number
from fixfirst.proposals import Proposals
from fixfirst.tables.schema import ROW

if TYPE_CHECKING:
    pass


class Reviewing(Records):
    def next_batch(
        self, size: int | None = None, *, by: str | None = None, overlap: float = 0.0, only_new: bool = False
    ) -> Any:
        """The rows to fix first, with their position in the table as `_row`.

        No row is handed out twice, unless it is disputed or part of the overlap. The rules' repairs are shown.

        Parameters
        ----------
        size : int, optional
            By default 50, or 10 without a target. The paper's strategies choose their own.
        by : str, optional
            Who the batch is for. They are given no row that they have answered.
        overlap : float
            The share of the batch to fill with rows that one other named reviewer answered, so that `reviewers` can
            tell how accurate each is.
        only_new : bool
            Leave out every row that has an answer, for a front end that shows disputes in its own way.

        Examples
        --------
        >>> batch = loop.next_batch(50)
        """
        size = None if size is None else whole_number("size of a batch", size, 1)
        if only_new:
            return self.rows(self._learning.draw(size))
        asking = reviewer_name(by), people.share(overlap)
        return self.rows(people.hand_out(self._job, self._journal, self._learning, *asking, size, None))

    def suggestions(self, batch: Any) -> Any:
        """The cells of a batch that may be wrong, and what they may be instead.

        Parameters
        ----------
        batch : frame or list of int
            A batch, or values of `_row`.

        Returns
        -------
        frame
            `row`, `column`, `value`, `confidence` (the probability that `value` is right; 0 only flags the cell),
            `reason`, `doubt` (the probability that the cell is wrong) and the key of the `pattern`.

        Examples
        --------
        >>> hints = loop.suggestions(batch)
        """
        rest = "column", "value", "confidence", "reason", "doubt", "pattern"
        return self.source.native(self._proposals(batch).select(pl.col(ROW).alias("row"), *rest))

    def submit(self, answers: Any, *, by: str | None = None, trusted: bool = True) -> Receipt:
        """Save answers. They are on disk when this returns.

        A reviewer's later answer to a row adds to their earlier one, and wins where they differ.

        Parameters
        ----------
        answers : frame
            `_row`, the columns that were checked, and optionally `_answer` ("ok", "drop" or "skip"). The same again
            changes nothing.
        by : str, optional
            Who answered; by default, the frame's `_by` column, if it has one. A cell on which named reviewers differ
            is disputed: see `disagreements`.
        trusted : bool
            If false, the values are opinions, such as a machine's or a crowd's. They are evidence, weighed against the
            trusted answers, and never count as checked.

        Returns
        -------
        Receipt
            The numbers of rows `saved`, `corrected`, `dropped`, `skipped` and `repeated`, and of cells that break a
            rule, `contradictions`.

        Examples
        --------
        >>> receipt = loop.submit(review(batch))
        >>> assert receipt.saved == 50
        """
        if not trusted:
            return save_opinions(read_opinions(answers, self._job, by), self._journal)
        given = read_reply(answers, self._job, self._desk, self._journal.state(), by)
        return receipt(given, save(given, self._job, self._desk, self._journal), self._job)

    def settle(self, answers: Any, *, by: str | None = None) -> Receipt:
        """Decide disputed cells: like `submit`, but the values overrule what other reviewers have said.

        Parameters
        ----------
        answers : frame
            `_row`, and the columns that are decided.
        by : str, optional
            Who decided.

        Examples
        --------
        >>> receipt = loop.settle(review(batch).select("_row", "income").head(1), by="supervisor")
        """
        read = read_reply(answers, self._job, self._desk, self._journal.state(), by)
        given = [replace(answer, settles=True) for answer in read]
        return receipt(given, save(given, self._job, self._desk, self._journal), self._job)

    def carry(self, old_dir: str | PathLike[str]) -> Receipt:
        """Take over the answers given on an earlier edition of this table.

        Rows are matched by id, and a cell's answer is taken only if the cell still holds the value that was reviewed. A
        "drop" is taken only if the whole row is unchanged. Skipped rows and repeated ids are left out. Carried answers
        are learned from, but are not part of the audit and count against no budget.

        Parameters
        ----------
        old_dir : path
            The earlier work folder.

        Examples
        --------
        >>> receipt = fixfirst.Loop(dirty, target="defaulted", id="loan_id").carry("work")
        """
        given = carried_answers(Path(old_dir), self._job, self._desk, self._journal.state())
        return receipt(given, save(given, self._job, self._desk, self._journal), self._job)

    def undo(self, rows: Any = None, *, by: str | None = None) -> list[int]:
        """Withdraw the last submit, or every answer to the given rows.

        Parameters
        ----------
        rows : frame or list of int, optional
            A batch, or values of `_row`.
        by : str, optional
            Withdraw only this reviewer's last submit, or their answers and opinions on the given rows.

        Returns
        -------
        list of int
            The rows. Those that were handed out wait for an answer again.

        Examples
        --------
        >>> rows = loop.undo(batch["_row"][:2])
        """
        wanted = None if rows is None else list(dict.fromkeys(self._job.row_numbers(rows).tolist()))
        event = self._journal.append(lambda state: state.undoing(wanted, reviewer_name(by)))
        if not isinstance(event, Undone | Withdrawn):
            return []
        reassess(self._job, self._journal)
        return list(event.rows)

    def _proposals(self, rows: Any) -> Proposals:
        return self._learning.proposals(self._job.row_numbers(rows).tolist(), self._lesson_state())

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
        if cleaner is None and (self._job.rules is None or self._job.strategy.rules_first):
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
