"""From the journal to what is learned. Learning happens when something asks, and is kept until the journal moves."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property

import numpy as np
from threadpoolctl import ThreadpoolController

from fixfirst.arrays import Ints
from fixfirst.errors import WorkError
from fixfirst.journal import Checkpoint, Journal
from fixfirst.journal.events import Drawn
from fixfirst.journal.state import State
from fixfirst.loop.ahead import Ahead, keep_ahead, kept_ahead
from fixfirst.loop.desk import Desk
from fixfirst.loop.job import Job
from fixfirst.loop.ledgers import Ledgers
from fixfirst.loop.repairs import doubtful_cells
from fixfirst.loop.texts import to_block
from fixfirst.loop.threads import one_blas_thread
from fixfirst.proposals import Proposals, no_proposals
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
            drawn = self._drawn(state, size)
            if most is not None and len(drawn.rows) > most:  # drawn anew: the first rows of a draw are no fair draw
                drawn = self._drawn(state, most)
            if not drawn.rows or self._stored(len(state.draws), drawn):
                return np.array(drawn.rows, np.int64)

    def proposals(self, rows: list[int], state: State) -> Proposals:
        """For the doubtful cells of some rows, as a batch shows them."""
        if not rows:
            return no_proposals()
        for ahead in self._ahead(state):
            if ahead.drawn.rows == rows:
                return ahead.proposals
        block = to_block(rows, [row.shown for row in self._desk.rows(rows, state)], self._job.schema)
        with self.lesson(state) as lesson:
            return doubtful_cells(block, self._job, lesson.proposer(with_target=True), state)

    def draw_ahead(self) -> None:
        """If the present has been learned, keep the next batch for another process, in the default and last sizes."""
        state = self._journal.state()
        if self._job.code or self._latest is None or self._latest[0] != state.taught:
            return
        batches: list[Ahead] = []
        with suppress(WorkError):  # it is for whoever asks for the batch to hear why there is none
            for size in (None, *(len(last.rows) for last in state.draws[-1:])):
                drawn = self._drawn(state, size)
                same = [each.proposals for each in batches if each.drawn.rows == drawn.rows]
                proposals = same[0] if same else self.proposals(drawn.rows, state)
                batches.append(Ahead(len(state.draws), size, drawn, proposals))
            keep_ahead(self._journal, state, batches)

    def checkpoint(self, state: State) -> Checkpoint:
        """What rests on the user's code is not saved, since nothing would tell that the code has changed."""
        saved = not self._job.code
        if (checkpoint := (self._journal.checkpoint if saved else self._unsaved.get)(state.taught)) is None:
            from fixfirst.loop.describing import described

            with self.lesson(state) as lesson:
                checkpoint = Checkpoint(described(self._job, lesson), self._coefficients(lesson))
            (self._journal.keep if saved else self._unsaved.__setitem__)(state.taught, checkpoint)
        return replace(checkpoint, status=state.counted(checkpoint.status))

    def _ahead(self, state: State) -> list[Ahead]:
        return [] if self._job.code else kept_ahead(self._journal, state)

    def _drawn(self, state: State, size: int | None) -> Drawn:
        if len(taken := state.taken()) == self._job.source.height:
            return Drawn([], [], [])
        for ahead in self._ahead(state):
            if (ahead.number, ahead.size) == (len(state.draws), size):
                return ahead.drawn
        with self.lesson(state) as lesson:
            draw = lesson.draw(len(state.draws), size, np.sort(np.fromiter(taken, np.int64)))
        return Drawn(draw.rows.tolist(), draw.by_lot.tolist(), draw.chances.tolist())

    def _stored(self, number: int, drawn: Drawn) -> bool:
        def decide(state: State) -> Drawn | None:
            return drawn if len(state.draws) == number and state.standing.keys().isdisjoint(drawn.rows) else None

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
