"""Keeps the worker at whatever is due, and holds its latest results."""

import threading
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from fixfirst.errors import FixfirstError
from fixfirst.loop import Loop
from fixfirst.loop.internals import Internals
from fixfirst.review.pace import lead
from fixfirst.review.tasks import progress_of
from fixfirst.review.worker import Worker
from fixfirst.status import Status
from fixfirst.tables.schema import ROW

LOOK_EVERY = 0.5  # seconds, for what other processes have written to the journal
RETRY_AFTER = 5.0
ROWS_AHEAD = 100  # for which suggestions are kept ready
STARTING = progress_of([Status("Reading the table and the answers so far.")]) | {"advice": "Starting"}


@dataclass(frozen=True)
class Learned:
    """It may lag a few answers behind the journal."""

    edition: int = 0
    position: int | None = None  # in the journal, of the last event that it is sure to reflect
    suggestions: dict[int, list[dict[str, Any]]] = field(default_factory=dict)  # by row; absent if not worked out
    twins: dict[int, dict[str, Any]] = field(default_factory=dict)  # by row
    patterns: list[dict[str, Any]] = field(default_factory=list)
    reviewers: list[list[str]] = field(default_factory=list)
    progress: dict[str, Any] = field(default_factory=lambda: STARTING)
    busy: bool = True
    exhausted: bool = False  # there is no row left to draw
    trouble: str | None = None


class Background:
    def __init__(self, loop: Loop, worker: Worker, batch_size: int) -> None:
        self.worker = worker
        self.learned = Learned()
        self.watched: Sequence[int] = ()  # the waiting rows that a page last asked for
        self._loop, self._size = loop, batch_size
        self._answered_at: deque[float] = deque(maxlen=9)
        self._seconds = {"draw": 0.0, "learn": 0.0}  # that each last took
        self._woken, self._closed = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()
        # Completion needs a sample of the table. Read it now, while the worker starts, so that no reviewer waits.
        threading.Thread(target=loop.values, args=[Internals(loop).check[0]], daemon=True).start()

    def wake(self, *, answered: bool = False) -> None:
        if answered:
            self._answered_at.append(time.monotonic())
        self._woken.set()

    def close(self) -> None:
        self._closed.set()
        self._woken.set()
        self.worker.close()
        self._thread.join()

    def _run(self) -> None:
        while not self._closed.is_set():
            self._woken.clear()
            try:
                if not self._step():
                    self._publish(busy=False, trouble=None)
                    self._woken.wait(LOOK_EVERY)
            except FixfirstError as error:
                self._publish(busy=False, trouble=str(error))
                self._closed.wait(RETRY_AFTER)

    def _step(self) -> bool:
        """Do one task, if any is due. Answers that arrive meanwhile are all learned from in the next."""
        position = self._loop.position
        waiting = [row for batch in self._loop.outstanding() for row in batch.waiting]
        rows = sorted({*waiting[:ROWS_AHEAD], *self.watched})
        # A draw may have to wait for the learning in hand, and is of full use only once its suggestions are in.
        ready_in = self._seconds["draw"] + 2 * self._seconds["learn"]
        if not self.learned.exhausted and len(waiting) <= lead(tuple(self._answered_at), ready_in, self._size):
            self._publish(exhausted=not self._ask("draw", size=self._size))
        elif position != self.learned.position or not self.learned.suggestions.keys() >= set(rows):
            news = self._ask("learn", rows=rows)
            by_row = {row: [found for found in news["suggestions"] if found[ROW] == row] for row in rows}
            twins = self.learned.twins | dict(news["twins"])  # an answered row keeps its own
            self._publish(**news | {"suggestions": by_row, "twins": twins, "trouble": None, "position": position})
        else:
            return False
        return True

    def _ask(self, task: str, **arguments: Any) -> Any:
        self._publish(busy=True)
        started = time.monotonic()
        result = self.worker.ask(task, **arguments)
        if self.learned.position is not None:  # the first tasks also start the worker and read the table
            self._seconds[task] = time.monotonic() - started
        return result

    def _publish(self, **news: Any) -> None:
        if (learned := replace(self.learned, **news)) != self.learned:
            self.learned = replace(learned, edition=learned.edition + 1)
