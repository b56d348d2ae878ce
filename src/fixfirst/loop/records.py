"""The part of `Loop` that reads the table and the journal. Nothing here waits for learning."""

import json
from typing import TYPE_CHECKING, Any

import polars as pl

from fixfirst.journal.events import Verdict
from fixfirst.journal.state import Batch
from fixfirst.loop import people
from fixfirst.loop.attached import Attached
from fixfirst.loop.replies import CHECKED, reviewer_name
from fixfirst.loop.saving import contradictions
from fixfirst.loop.texts import text_frame
from fixfirst.patterns import Decisions
from fixfirst.status import Status
from fixfirst.tables.names import find_name
from fixfirst.tables.schema import ANSWER

if TYPE_CHECKING:
    pass


class Records(Attached):
    def batches(self) -> list[Batch]:
        """Every batch that was handed out, each with `number`, `rows`, `by_lot` (the audit's rows) and `waiting`.

        Examples
        --------
        >>> audit = [row for each in loop.batches() for row in each.by_lot]
        """
        return self._journal.state().batches()

    def outstanding(self) -> list[Batch]:
        """Those of `batches` that have rows with no answer yet.

        Examples
        --------
        >>> waiting = [row for each in loop.outstanding() for row in each.waiting]
        """
        return [batch for batch in self.batches() if batch.waiting]

    def referred(self, by: str | None = None) -> list[int]:
        """The answered rows that were handed out again for a second answer, and still wait for it.

        Parameters
        ----------
        by : str, optional
            The reviewer who was asked.

        Examples
        --------
        >>> again = loop.rows(loop.referred("ann"))
        """
        return [row for row, asked in self._journal.state().referrals() if asked == reviewer_name(by)]

    def rows(self, rows: Any) -> Any:
        """Any rows, as a batch shows them: after the rules, and before the answers.

        Parameters
        ----------
        rows : frame, list of int or int
            A batch, or values of `_row`.

        Examples
        --------
        >>> assert loop.rows(batch["_row"]).equals(batch)
        """
        return self._desk.batch(self._job.row_numbers(rows).tolist(), self._journal.state())

    def cells(self, rows: Any, *, answered: bool = False) -> pl.DataFrame:
        """`rows` as a polars frame of text.

        Parameters
        ----------
        rows : frame, list of int or int
            A batch, or values of `_row`.
        answered : bool
            Whether to put the answers in.

        Examples
        --------
        >>> shown = loop.cells(batch, answered=True)
        """
        numbers, state = self._job.row_numbers(rows).tolist(), self._journal.state()
        pairs = zip(numbers, self._desk.rows(numbers, state), strict=True)
        return text_frame(
            numbers, [row.shown | state.checked(n) if answered else row.shown for n, row in pairs], self.schema
        )

    def values(self, column: str, limit: int | None = None, *, containing: str = "") -> list[str]:
        """A column's values as text, the commonest first, for completion. A large table gives those of its sample.

        Parameters
        ----------
        column : str
            Its name.
        limit : int, optional
            The most to give.
        containing : str
            Only values with this text in them, in any case.

        Examples
        --------
        >>> assert loop.values("branch", containing="card") == ["Cardiff"]
        """
        values = self._job.values(find_name(column, self.schema.names, "list"))
        return values.filter(values.str.to_lowercase().str.contains(containing.lower(), literal=True))[:limit].to_list()

    def answers(self) -> Any:
        """The answered rows as they now stand: `_row`, the columns, `_answer`, and `_checked` if only some were.

        Examples
        --------
        >>> other = fixfirst.Loop(dirty, target="defaulted", id="loan_id", seed=1)
        >>> receipt = other.submit(loop.answers())
        """
        state = self._journal.state()
        frame = self._desk.batch(list(state.standing), state, answered=True)
        verdicts = [answer.verdict for answer in state.answers]
        checked = [
            json.dumps(list(a.checked)) if 0 < len(a.checked) < len(self._job.settings.check) else None
            for a in state.answers
        ]
        if isinstance(frame, pl.DataFrame):
            return frame.with_columns(pl.Series(ANSWER, verdicts, pl.String), pl.Series(CHECKED, checked, pl.String))
        return frame.assign(**{ANSWER: verdicts, CHECKED: checked})

    def verdicts(self) -> dict[int, Verdict]:
        """For each answered row, "ok", "drop" or "skip", in the order answered.

        Examples
        --------
        >>> skipped = [row for row, verdict in loop.verdicts().items() if verdict == "skip"]
        """
        return {answer.row: answer.verdict for answer in self._journal.state().answers}

    def last_submitted(self, by: str | None = None) -> list[int]:
        """The rows whose answers `undo` would withdraw.

        Parameters
        ----------
        by : str, optional
            As in `undo`.

        Examples
        --------
        >>> rows = loop.last_submitted()
        """
        return self._journal.state().last_submitted(reviewer_name(by))

    def disagreements(self, *, settled: bool = False) -> Any:
        """The cells that trusted reviewers dispute.

        Parameters
        ----------
        settled : bool
            List every cell on which named reviewers differ, even if a majority or a decision has settled it.

        Returns
        -------
        frame
            One line for each reviewer of a cell: `row`, `column`, `by`, `value`. A dispute over dropping a row has the
            column `_answer`.

        Examples
        --------
        >>> disputes = loop.disagreements()
        """
        return self.source.native(people.disagreements(self._journal.state(), settled))

    def reviewers(self) -> Any:
        """Each reviewer's rows, pace and estimated accuracy.

        Returns
        -------
        frame
            `by` (null for the answers without a name); `trusted`; `set_aside` (found to err so often that their
            answers count as opinions); `rows`; `seconds_per_row`; `compared` (the cells that the accuracy rests on);
            `accuracy` (the share of their cells that are right), and its 95% interval, `accuracy_low` and
            `accuracy_high`. A figure that cannot be estimated yet is null.

        Examples
        --------
        >>> print(loop.reviewers())
        """
        return self.source.native(people.reviewers(self._job, self._journal.state()))

    def decisions(self) -> Decisions:
        """The keys of the `accepted` and the `rejected` patterns, and the `vetoes` as pairs of key and value.

        Examples
        --------
        >>> assert pattern.key in loop.decisions().accepted
        """
        return self._journal.state().decisions

    def counts(self) -> Status:
        """A `Status` with the counts of rows only. It needs no learning.

        Examples
        --------
        >>> assert loop.counts().reviewed == 100
        """
        blank = Status("", rows=self.height, unaudited=self._job.settings.unaudited)
        return self._journal.state().counted(blank)

    def contradictions(self) -> Any:
        """The checked cells that break a rule: `row`, `column`, `value`, `rule`. The answer stands.

        Examples
        --------
        >>> assert loop.contradictions().is_empty()
        """
        return self.source.native(contradictions(self._journal.state().answers, self._job))
