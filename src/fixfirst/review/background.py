"""Keeps the worker at whatever is most out of date, and holds its latest results."""

import threading
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from fixfirst.errors import FixfirstError
from fixfirst.loop import Loop
from fixfirst.review.pace import lead
from fixfirst.review.tasks import progress_of
from fixfirst.review.worker import Worker
from fixfirst.status import Status
from fixfirst.tables.schema import ROW

LOOK_EVERY = 0.5  # seconds, for what other processes have written to the journal
RETRY_AFTER = 5.0
ROWS_AHEAD = 100  # for which suggestions are kept ready


@dataclass(frozen=True)
class Learned:
    """It may lag a few answers behind the journal."""

    edition: int = 0
    suggestions: dict[int, list[dict[str, Any]]] = field(default_factory=dict)  # by row; absent if not worked out
    patterns: list[dict[str, Any]] = field(default_factory=list)
    progress: dict[str, Any] = field(default_factory=lambda: progress_of([Status("Reading the table…")]))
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
        self._seconds: dict[str, float] = {}  # that each task last took
        self._done: dict[str, object] = dict.fromkeys(["suggestions", "patterns", "progress"])  # stalest first
        self._woken, self._closed = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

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
        self._loop.values(self._loop.schema.names[0])  # the first call reads a sample: let no reviewer wait for it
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
        """Do one task, if any is due. They are short and taken in turn, so that a draw never waits for long."""
        position = self._loop.position
        waiting = [row for batch in self._loop.outstanding() for row in batch.waiting]
        rows = sorted({*waiting[:ROWS_AHEAD], *self.watched})
        if not self.learned.exhausted and len(waiting) <= self._lead():
            self._publish(exhausted=not self._ask("draw", size=self._size))
            self._done = {"suggestions": None} | self._done
            return True
        wanted = {"suggestions": (position, rows), "patterns": position, "progress": position}
        task = next((task for task, done in self._done.items() if done != wanted[task]), None)
        if task is None:
            return False
        self._done[task] = self._done.pop(task)  # to the back, even if it fails
        result = self._suggestions(rows) if task == "suggestions" else self._ask(task)
        self._done[task] = wanted[task]
        self._publish(**{task: result})
        return True

    def _lead(self) -> int:
        """A draw waits for the task in hand, and is of full use once its suggestions are in."""
        seconds = self._seconds
        ready_in = max(seconds.values(), default=0) + seconds.get("draw", 0) + seconds.get("suggestions", 0)
        return lead(tuple(self._answered_at), ready_in, self._size)

    def _suggestions(self, rows: list[int]) -> dict[int, list[dict[str, Any]]]:
        by_row: dict[int, list[dict[str, Any]]] = {row: [] for row in rows}
        for suggestion in self._ask("suggestions", rows=rows):
            by_row[suggestion[ROW]].append(suggestion)
        return by_row

    def _ask(self, task: str, **arguments: Any) -> Any:
        self._publish(busy=True)
        started = time.monotonic()
        result = self.worker.ask(task, **arguments)
        self._seconds[task] = time.monotonic() - started
        return result

    def _publish(self, **news: Any) -> None:
        if (learned := replace(self.learned, **news)) != self.learned:
            self.learned = replace(learned, edition=learned.edition + 1)
