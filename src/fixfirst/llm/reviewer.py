"""The settings of a language model as a reviewer."""

import math
import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import KW_ONLY, dataclass
from itertools import islice
from numbers import Real

from fixfirst.errors import WorkError
from fixfirst.llm.asking import Outcome, Run
from fixfirst.llm.calls import Calls
from fixfirst.llm.question import Question
from fixfirst.llm.server import Server
from fixfirst.loop import Loop
from fixfirst.loop.internals import Internals
from fixfirst.loop.replies import reviewer_name
from fixfirst.loop.settings import names, whole_number
from fixfirst.tables.names import listed


@dataclass(frozen=True)
class LanguageModel:
    """A reviewer behind an OpenAI-compatible server. The key is read from `FIXFIRST_LLM_KEY`.

    Parameters
    ----------
    model : str
        The model's name on the server.
    url : str
        The server's base address, such as "https://api.openai.com/v1" or "http://127.0.0.1:8080/v1".
    columns : list of str
        The columns to judge.
    instructions : str
        What the columns mean, and what counts as right.
    context : list of str
        Other columns that the model may read. No others are sent.
    price_in, price_out : float, optional
        Dollars for a million tokens sent, and received. A cap in dollars needs both.
    by : str, optional
        The reviewer's name; by default, the model's.
    trusted : bool
        If true, the replies count as checked answers, the audit's included.
    examples : int
        The most rows that people answered to show in each call.
    rows_per_call, parallel : int
        The rows in one call, and the calls made at a time.
    max_tokens : int
        The limit on one reply, a model's reasoning included.
    timeout : float
        Seconds to wait for a reply.
    """

    model: str
    url: str
    columns: Sequence[str]
    instructions: str
    _: KW_ONLY
    context: Sequence[str] = ()
    price_in: float | None = None
    price_out: float | None = None
    by: str | None = None
    trusted: bool = False
    examples: int = 8
    rows_per_call: int = 10
    parallel: int = 4
    max_tokens: int = 4000
    timeout: float = 300

    def __post_init__(self) -> None:
        for name, least in (("examples", 0), ("rows_per_call", 1), ("parallel", 1), ("max_tokens", 1)):
            whole_number(f"value of {name}", getattr(self, name), least)
        for name in ("price_in", "price_out", "timeout"):
            _amount(name, getattr(self, name))

    @property
    def name(self) -> str:
        return str(reviewer_name(self.model[-100:] if self.by is None else self.by))

    def preview(self, loop: Loop) -> list[dict[str, str]]:
        """The messages of a call on the first rows. Nothing is sent."""
        return self._question(loop).messages(list(islice(Internals(loop).opinion_order(), self.rows_per_call)))

    def review(
        self,
        loop: Loop,
        *,
        rows: int | None = None,
        dollars: float | None = None,
        again: bool = False,
        announce: Callable[[str], object] = lambda notice: print(notice, file=sys.stderr),
        progress: Callable[[int], object] | None = None,
    ) -> Outcome:
        """Ask about one row after another, and save each reply as it comes.

        Parameters
        ----------
        loop : Loop
            Work with a folder, which keeps the record of calls.
        rows, dollars : optional
            The caps, of which at least one is needed. Both count earlier runs too.
        again : bool
            Also ask about the rows that got no usable reply, and may have been paid for.
        announce : callable
            Is told what will be sent, and where, before the first call.
        progress : callable, optional
            Is given the number of rows asked about so far.
        """
        if loop.dir is None:
            raise WorkError("A language model needs work with a folder, so that no paid reply is lost. Give dir=.")
        if rows is None and dollars is None:
            raise WorkError("A language model needs a cap. Give the most rows, or the most dollars, or both.")
        if _amount("dollars", dollars) is not None and None in (self.price_in, self.price_out):
            raise WorkError("A cap in dollars needs both prices: of a million tokens sent, and of a million received.")
        most = loop.height if rows is None else whole_number("cap in rows", rows, 0)
        question = self._question(loop)
        with closing(Server(self.url, self.model, self.timeout)) as server:
            calls = Calls(loop.dir, self.name, list(question.keys))
            if again:
                calls.forget_unanswered()
            announce(self._notice(question, server, min(most, loop.height), dollars))
            return Run(self, loop, question, server, calls, dollars).through(most, progress)

    def _question(self, loop: Loop) -> Question:
        return Question.of(loop, names(self.columns), names(self.context), self.instructions, self.examples, self.name)

    def _notice(self, question: Question, server: Server, rows: int, dollars: float | None) -> str:
        where = f"{self.model} at {server.url}" + ", on this machine" * server.local
        sent = [
            f"the cells of {listed(question.shown, len(question.shown))} in up to {rows:,} rows",
            "your instructions",
        ]
        sent += [f"the names of the classes of {name!r}" for name in question.classes]
        sent += [f"{len(question.examples)} answered rows as examples"] * bool(question.examples)
        cap = "" if dollars is None else f" It will cost at most ${dollars:,.2f}, earlier runs included."
        return f"Sending to {where}: {'; '.join(sent)}. No other column is sent.{cap}"


def _amount(name: str, value: float | None) -> float | None:
    if value is not None and (not isinstance(value, Real) or not 0 <= value < math.inf):
        raise WorkError(f"The value of {name} must be a number, 0 or more; it was {value!r}.")
    return value
