"""Going through the table with a language model, several calls at a time, under a cap."""

import json
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from fixfirst.errors import WorkError
from fixfirst.journal.events import Cells
from fixfirst.llm.calls import Calls
from fixfirst.llm.question import Question
from fixfirst.llm.server import BadRequest, Busy, Server, Unbilled
from fixfirst.loop import Loop
from fixfirst.loop.internals import Internals
from fixfirst.loop.replies import CHECKED
from fixfirst.tables.schema import ANSWER, ROW

if TYPE_CHECKING:
    from fixfirst.llm.reviewer import LanguageModel

ATTEMPTS = 6  # at a server that is busy
LONGEST_WAIT = 600  # seconds; if a server asks for more, the run ends
FAILURES = 4  # calls in a row that bring nothing, after which no more money is spent


@dataclass(frozen=True)
class Outcome:
    """Where the work of a language model stands, over all runs."""

    reason: str  # why this run ended
    answered: int  # rows
    unanswered: int  # rows that may have been paid for, and got no usable reply
    dollars: float  # a call whose cost is not known counts at its worst case
    troubles: dict[str, int]  # of this run: how many rows went unanswered, by cause


class _Result(NamedTuple):
    rows: list[int]
    answers: dict[int, Cells]
    trouble: str  # why the other rows have none


class _OutOfMoney(Exception):
    pass


class Run:
    def __init__(
        self, model: LanguageModel, loop: Loop, question: Question, server: Server, calls: Calls, cap: float | None
    ) -> None:
        self._model, self._loop, self._question = model, loop, question
        self._server, self._calls, self._cap = server, calls, cap
        self._ended = threading.Event()
        self._not_before = 0.0  # a server that asks one call to wait means them all
        self._troubles: Counter[str] = Counter()
        self._reason = "No row is left to ask about."

    def through(self, most: int, progress: Callable[[int], object] | None) -> Outcome:
        asked = self._recovered()
        rows, done = self._rows(asked, most), len(asked)
        pool = ThreadPoolExecutor(self._model.parallel)
        try:
            for result in self._results(pool, iter(lambda: list(islice(rows, self._model.rows_per_call)), [])):
                self._save(result.answers)
                self._troubles += Counter({result.trouble: len(result.rows) - len(result.answers)})
                done += len(result.rows)
                if progress is not None:
                    progress(done)
        except WorkError, KeyboardInterrupt:
            self._ended.set()
            pool.shutdown()  # the calls in flight are paid for, so their replies are waited for and kept
            self._recovered()
            raise
        finally:
            self._ended.set()
            pool.shutdown()
        replies = [cells is not None for cells in self._calls.asked().values()]
        return Outcome(self._reason, sum(replies), replies.count(False), self._calls.spent(), dict(self._troubles))

    def _recovered(self) -> set[int]:
        """The rows asked about so far. Their replies are submitted again, since a kill may have come in between."""
        asked = self._calls.asked()
        self._save({row: cells for row, cells in asked.items() if cells is not None})
        return set(asked)

    def _rows(self, asked: set[int], most: int) -> Iterator[int]:
        source = self._handed_out(asked, most) if self._model.trusted else Internals(self._loop).opinion_order()
        for row in source if len(asked) < most else ():
            if row not in asked:
                asked.add(row)
                yield row
                if len(asked) >= most:
                    break
        if most <= len(asked) < self._loop.height:
            self._reason = f"The cap of {most:,} rows is reached."

    def _handed_out(self, asked: set[int], most: int) -> Iterator[int]:
        """A trusted model takes batches as a person would."""
        loop, name = self._loop, self._model.name
        yield from [*loop.referred(name), *(row for batch in loop.outstanding() for row in batch.waiting)]
        while not (loop.verdicts() and (status := loop.status()).should_stop):
            size = min(most - len(asked), self._model.rows_per_call * self._model.parallel)
            if not len(batch := loop.next_batch(size, by=name)):
                return
            yield from map(int, batch[ROW])
        self._reason = status.reason

    def _results(self, pool: ThreadPoolExecutor, groups: Iterator[list[int]]) -> Iterator[_Result]:
        """Calls go one at a time until one has worked, and again after one that has not."""
        flying: dict[Future[_Result], list[int]] = {}
        unpaid: list[list[int]] = []
        width, limit, failures = 1, self._model.parallel, 0
        while True:
            while len(flying) < width and (group := unpaid.pop() if unpaid else next(groups, None)):
                flying[pool.submit(self._call, group)] = group
            if not flying:
                return
            alone = len(flying) == 1
            for future in wait(flying, return_when=FIRST_COMPLETED).done:
                group = flying.pop(future)
                try:
                    result = future.result()
                except _OutOfMoney:
                    if alone:
                        self._reason = f"The next call could pass the cap of ${self._cap:,.2f}."
                        return
                    width = limit = 1  # the others were reserved at their worst case, and may leave room
                    unpaid.append(group)
                    continue
                yield result
                width, failures = (limit, 0) if result.answers else (1, failures + 1)
                if failures >= FAILURES:
                    raise WorkError(
                        f"{failures} calls in a row brought nothing, so no more were made. In the last, "
                        f"{result.trouble}. Earlier replies are saved."
                    )

    def _call(self, rows: list[int]) -> _Result:
        messages, schema = self._question.messages(rows), self._question.schema(len(rows))
        for attempt in range(1, ATTEMPTS + 1):
            while (left := self._not_before - time.monotonic()) > 0 and not self._ended.wait(left):
                pass
            if self._ended.is_set():
                break
            request = self._server.request(messages, schema, self._model.max_tokens)
            worst = self._cost(len(json.dumps(request)), self._model.max_tokens)  # a token is at least a byte
            if (call := self._calls.reserve(rows, worst, self._cap)) is None:
                raise _OutOfMoney
            try:
                completion = self._server.complete(request)
            except Unbilled as refusal:
                self._calls.release(call)
                if isinstance(refusal, BadRequest):
                    return _Result(rows, {}, str(refusal))
                self._wait_out(refusal, attempt)
            else:
                answers = self._question.read(completion.text, rows)
                self._calls.complete(call, self._cost(*completion.tokens) if completion.tokens else worst, answers)
                return _Result(rows, answers, completion.trouble)
        return _Result(rows, {}, "the run had ended")

    def _wait_out(self, refusal: Unbilled, attempt: int) -> None:
        if not isinstance(refusal, Busy):
            raise WorkError(f"{refusal} Earlier replies are saved.") from None
        seconds = 2.0 ** (attempt - 1) if refusal.seconds is None else refusal.seconds
        if attempt == ATTEMPTS or seconds > LONGEST_WAIT:
            later = f"in {seconds:,.0f} seconds" if refusal.seconds else "later"
            raise WorkError(f"{refusal}. Earlier replies are saved: run again {later}, to go on from here.") from None
        self._not_before = max(self._not_before, time.monotonic() + seconds)

    def _cost(self, sent: int, received: int) -> float:
        return (sent * (self._model.price_in or 0) + received * (self._model.price_out or 0)) / 1e6

    def _save(self, answers: dict[int, Cells]) -> None:
        if answers:
            lines = [
                cells | {ROW: str(row), ANSWER: "ok" if cells else "skip", CHECKED: json.dumps(list(cells))}
                for row, cells in answers.items()
            ]
            reply = pl.DataFrame(lines, dict.fromkeys([ROW, ANSWER, CHECKED, *self._question.keys], pl.String))
            self._loop.submit(reply, by=self._model.name, trusted=self._model.trusted)
