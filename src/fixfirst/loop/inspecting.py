"""The part of `Loop` that tells what was learned, and takes decisions on it."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from fixfirst.account import Account
from fixfirst.errors import WorkError
from fixfirst.journal import Checkpoint
from fixfirst.journal.events import Decided
from fixfirst.journal.state import State
from fixfirst.loop.accounting import account
from fixfirst.loop.dropping import Dropping
from fixfirst.loop.results import Results
from fixfirst.loop.reviewing import Reviewing
from fixfirst.patterns import Pattern
from fixfirst.proposals import DEFAULT_CONFIDENCE
from fixfirst.status import Status
from fixfirst.tables.cells import text_cells

if TYPE_CHECKING:
    from fixfirst.rules import Rules


class Inspecting(Reviewing):
    def status(self) -> Status:
        """The model's score on new, clean rows, what more cleaning could gain, and whether to stop.

        Examples
        --------
        >>> status = loop.status()
        >>> print(status.metric, status.score, status.score_interval, status.should_stop)
        """
        return self._learning.checkpoint(self._lesson_state()).status

    def history(self) -> list[Status]:
        """The `Status` after each round.

        Examples
        --------
        >>> curve = [(status.reviewed, status.score) for status in loop.history()]
        """
        return [self._learning.checkpoint(state).status for state in self._journal.past(self._lesson_state())]

    def patterns(self) -> list[Pattern]:
        """What was learned about how the table went wrong: a list of `Pattern`, the most widespread first.

        Examples
        --------
        >>> pattern = next(each for each in loop.patterns() if each.columns == ("income",))
        """
        return self._results().patterns()

    def account(self) -> Account:
        """What the page and the report show: the `status`, and as `faults` each pattern with what became of its cells.

        Examples
        --------
        >>> repaired = {fault.pattern.key: fault.changed for fault in loop.account().faults}
        """
        return account(self._results(), self._desk, DEFAULT_CONFIDENCE)

    def twins(self, rows: Any) -> dict[int, int]:
        """For each of the rows that has an exact or near copy, the `_row` of that copy: an earlier one, if any.

        Parameters
        ----------
        rows : frame, list of int or int
            A batch, or values of `_row`.

        Examples
        --------
        >>> copies = loop.twins(batch)
        """
        return self._dropping.twins(self._job.row_numbers(rows).tolist(), self._journal.state())

    def accept(self, pattern: Pattern | str) -> None:
        """Confirm that a pattern is real. Its repairs then apply from a confidence of 0.5.

        Parameters
        ----------
        pattern : Pattern or str
            One of `patterns()`, or its key.

        Examples
        --------
        >>> loop.accept(pattern)
        """
        self._decide(Decided(self._key(pattern), "accepted"))

    def reject(self, pattern: Pattern | str, value: object = None) -> None:
        """Switch a pattern off, so that it repairs nothing.

        Parameters
        ----------
        pattern : Pattern or str
            One of `patterns()`, or its key.
        value : optional
            Switch it off only for the cells that hold this value.

        Examples
        --------
        >>> loop.reject(pattern, value=45)
        """
        self._decide(Decided(self._key(pattern), "rejected" if value is None else "vetoed", _text(value)))

    def reconsider(self, pattern: Pattern | str, value: object = None) -> None:
        """Withdraw an `accept` or a `reject`.

        Parameters
        ----------
        pattern : Pattern or str
            One of `patterns()`, or its key.
        value : optional
            Withdraw only the rejection of this value.

        Examples
        --------
        >>> loop.reconsider(pattern, value=45)
        """
        self._decide(Decided(self._key(pattern), "open", _text(value)))

    def accepted_rules(self) -> Rules:
        """The accepted patterns as `Rules`, which clean another table with no review.

        Examples
        --------
        >>> loop.accepted_rules().save("learned.toml")
        """
        from fixfirst.rules import Rules

        return Rules.from_patterns([pattern for pattern in self.patterns() if pattern.decision == "accepted"])

    def _checkpoints(self) -> list[Checkpoint]:
        """The status and the coefficients, before any answer and after each round."""
        return [self._learning.checkpoint(state) for state in (State(), *self._journal.past(self._lesson_state()))]

    @cached_property
    def _dropping(self) -> Dropping:
        return Dropping(self._job, self._desk)

    def _results(self) -> Results:
        return Results(self._job, self._learning, self._dropping, self._lesson_state())

    def _key(self, pattern: Pattern | str) -> str:
        if not isinstance(pattern, Pattern | str):
            raise WorkError(f"{pattern!r} is not a pattern. Give one of `patterns()`, or its key.")
        return pattern if isinstance(pattern, str) else pattern.key

    def _decide(self, decided: Decided) -> None:
        self._journal.append(lambda state: decided if state.decisions != state.after(decided) else None)


def _text(value: object) -> str | None:
    """A value as a cell's text."""
    return None if value is None else str(text_cells(pl.Series([value])).item())
