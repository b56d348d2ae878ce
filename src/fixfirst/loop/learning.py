"""From the journal to what is learned. Learning happens when something asks, and is kept until the journal moves."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

import numpy as np
from threadpoolctl import ThreadpoolController

from fixfirst.arrays import Ints
from fixfirst.audit.draws import Draw
from fixfirst.errors import WorkError
from fixfirst.journal import Checkpoint, Journal
from fixfirst.journal.events import Drawn
from fixfirst.journal.state import State
from fixfirst.loop.describing import described
from fixfirst.loop.desk import Desk
from fixfirst.loop.job import Job
from fixfirst.loop.ledgers import Ledgers
from fixfirst.loop.threads import one_blas_thread
from fixfirst.strategies.base import Learner, Lesson


class Learning:
    """One thread learns at a time. The journal stays free meanwhile, so answers can still be saved."""

    def __init__(self, job: Job, desk: Desk, journal: Journal) -> None:
        self._job, self._desk, self._journal = job, desk, journal
        self._lock = threading.RLock()
        self._latest: tuple[int, Lesson] | None = None
        self._unsaved: dict[int, Checkpoint] = {}

    @contextmanager
    def lesson(self, state: State) -> Iterator[Lesson]:
        with self._lock:
            if self._latest is not None and self._latest[0] == state.taught:
                lesson = self._latest[1]
            else:
                lesson = self._learner.lesson(self._ledgers.of(state))
                if self._latest is None or self._latest[0] < state.taught:
                    self._latest = state.taught, lesson
            with one_blas_thread(self._libraries):
                yield lesson

    def draw(self, size: int | None, most: int | None = None) -> Ints:
        """Draw a round and store it. If someone else hands out or answers one of its rows first, draw again."""
        while True:
            state = self._journal.state()
            taken = np.sort(np.fromiter(state.taken(), np.int64))
            if len(taken) == self._job.source.height:
                return taken[:0]
            with self.lesson(state) as lesson:
                draw = lesson.draw(len(state.draws), size, taken)
                if most is not None and len(draw.rows) > most:  # drawn anew: the first rows of a draw are no fair draw
                    draw = lesson.draw(len(state.draws), most, taken)
            if not len(draw.rows) or self._stored(draw):
                return draw.rows

    def checkpoint(self, state: State) -> Checkpoint:
        """What rests on the user's code is not saved, since nothing would tell that the code has changed."""
        saved = not self._job.code
        if (checkpoint := (self._journal.checkpoint if saved else self._unsaved.get)(state.taught)) is None:
            with self.lesson(state) as lesson:
                checkpoint = Checkpoint(described(self._job, lesson), self._coefficients(lesson))
            (self._journal.keep if saved else self._unsaved.__setitem__)(state.taught, checkpoint)
        return replace(checkpoint, status=state.counted(checkpoint.status))

    def _stored(self, draw: Draw) -> bool:
        def decide(state: State) -> Drawn | None:
            if len(state.draws) != draw.number or not state.standing.keys().isdisjoint(draw.rows.tolist()):
                return None
            return Drawn(draw.rows.tolist(), draw.by_lot.tolist(), draw.chances.tolist())

        return self._journal.append(decide) is not None

    def _coefficients(self, lesson: Lesson) -> dict[str, float]:
        job = self._job
        if job.schema.target is None or ((job.trainer or job.lacking) and not job.settings.is_paper):
            return {}
        try:
            return _by_name(lesson)
        except WorkError:  # the answers leave nothing to train on, which the status says
            return {}

    @cached_property
    def _learner(self) -> Learner:
        return self._job.strategy.start(self._job.work)

    @cached_property
    def _libraries(self) -> ThreadpoolController:
        """Those that the learner has loaded."""
        return ThreadpoolController()

    @cached_property
    def _ledgers(self) -> Ledgers:
        return Ledgers(self._job, self._desk)


def _by_name(lesson: Lesson) -> dict[str, float]:
    model = lesson.model(quick=True)
    outputs = [f" ({name})" for name in model.encoder.classes] if model.coef.shape[1] > 1 else [""]
    lines = zip(model.encoder.names, model.coef.tolist(), strict=True)
    return {name + output: value for name, values in lines for output, value in zip(outputs, values, strict=True)}
