"""What follows from a ledger under the paper's strategies."""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from fixfirst.arrays import Floats, Ints
from fixfirst.audit.draws import Draw
from fixfirst.faults.answers import Answers
from fixfirst.faults.proposals import Proposals, no_proposals
from fixfirst.models.encoder import Encoder
from fixfirst.models.linear import LinearModel
from fixfirst.patterns import Pattern
from fixfirst.status import Status
from fixfirst.strategies.activeclean.arrivals import arrivals_model
from fixfirst.strategies.activeclean.batches import Batches
from fixfirst.strategies.activeclean.replay import Progress, advanced
from fixfirst.strategies.activeclean.rounds import Settings, Start
from fixfirst.strategies.activeclean.sampling import Request, Sampler
from fixfirst.strategies.base import WEIGHT, Ledger, Work
from fixfirst.tables.schema import ROW, Block

REMEMBERED = 8  # states, so that an undo or a late batch replays a few rounds and not all
CALM_STEPS = 3  # in a row, for the training loss to have converged: one small step may be luck
BATCH_SIZES = (25, 200, 20_000)  # the least and the most for a first batch, and the most for any
GROWTH = 0.25


class Descent:
    """Remembers recent states by the answers that led to them, so that a new round costs one step."""

    def __init__(self, work: Work, settings: Settings, sampler: Sampler) -> None:
        self.work, self.settings, self._sampler = work, settings, sampler
        self._start: Start | None = None
        self._states: OrderedDict[bytes, Progress] = OrderedDict()

    def lesson(self, ledger: Ledger) -> "Descended":
        return Descended(self, ledger)

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder.fit(self.work.sample, self.work.schema)

    def start(self, answers: Answers) -> Start:
        """An answer may name a class that the dirty table lacks. The descent then starts again with room for it."""
        classes = self._encoder.classes
        if classes:
            target = self.work.schema[str(self.work.schema.target)]
            named = answers.truth.select(target.cells().unique()).select(target.values().drop_nulls())
            classes = tuple(sorted({*classes, *named.to_series()}))
        if self._start is None or self._start.model.encoder.classes != classes:
            self._start = Start.of(self.work, replace(self._encoder, classes=classes), self.settings.penalty)
            self._states.clear()
        return self._start

    def progress(self, batches: Batches) -> Progress:
        start, keys = self.start(batches.answers), batches.keys()
        done = max((rounds for rounds, key in enumerate(keys) if key in self._states), default=0)
        progress = self._states.get(keys[done]) or Progress(self._sampler, (start.model.coef,))
        for key in keys[done + 1 :]:
            progress = self._states[key] = advanced(start, self.settings, progress, batches)
            if len(self._states) > REMEMBERED:
                self._states.popitem(last=False)
        return progress


def automatic_size(coefficients: int, reviewed: int) -> int:
    """At first a row per coefficient, so that the step can point anywhere. Then a fixed share of the rows so far:
    the error falls as one over their root, so a batch of a fixed size would soon change nothing."""
    least, most_at_first, most = BATCH_SIZES
    return min(max(least, min(coefficients, most_at_first), int(GROWTH * reviewed)), most)


@dataclass(frozen=True, eq=False)
class Descended:
    descent: Descent
    ledger: Ledger

    @cached_property
    def _batches(self) -> Batches:
        return Batches.of(self.ledger, self._start.model.encoder)

    @cached_property
    def _start(self) -> Start:
        return self.descent.start(self.ledger.answers)

    @cached_property
    def _progress(self) -> Progress:
        return self.descent.progress(self._batches)

    @cached_property
    def _unreviewed(self) -> Floats:
        return self._start.unreviewed(self._batches.answers.rows)

    @cached_property
    def _presumed(self) -> Floats:
        return self._unreviewed * self._progress.sampler.presumed(self._start)

    @property
    def _finished(self) -> bool:
        """Is R_dirty empty?"""
        left = self.descent.work.engine.height - len(self.ledger.answers)
        return bool(left - self._presumed.sum() < 0.5)

    def draw(self, number: int, size: int | None, taken: Ints) -> Draw:
        coef, reviewed = self._progress.coef, len(self.ledger.answers)
        size = size or self.descent.settings.batch_size or automatic_size(coef.size, reviewed)
        return self._progress.sampler.draw(self._start, coef, Request(number, size, taken, self.descent.work.seed))

    @cached_property
    def _model(self) -> LinearModel:
        work, settings, answers = self.descent.work, self.descent.settings, self._batches.answers
        if settings.step is not None or not self._finished or not self._batches.cleaned.weights.any():
            return self._start.at(self._progress.coef)
        # With R_dirty empty g is exact, and further steps cost no cleaning: take them all.
        table = pl.concat([answers.truth.filter(answers.said("ok")), work.sample.filter(self._presumed > 0)])
        weights = np.concatenate([np.ones(answers.said("ok").sum()), self._presumed[self._presumed > 0]])
        return LinearModel.fit(table, work.schema, work.loss, weights, settings.penalty)

    def model(self) -> LinearModel:
        return self._model

    def arrivals_model(self, repair: Callable[[Block], Block]) -> LinearModel:
        penalty = self.descent.settings.penalty
        return arrivals_model(self._start, self._progress, self._batches, repair, penalty)

    def status(self) -> Status:
        return Status(reason="", should_stop=self._finished)

    def patterns(self) -> list[Pattern]:
        return []

    def proposer(self, *, with_target: bool) -> Callable[[Block], Proposals]:
        return _nothing

    def versioner(self) -> Callable[[Block], Block]:
        answers = self._batches.answers
        return partial(_as_it_stands, answers.truth.filter(answers.said("ok")), answers.rows[~answers.said("skip")])


def _nothing(block: Block) -> Proposals:
    """These strategies learn no repairs."""
    return no_proposals()


def _as_it_stands(truth: Block, settled: Ints, block: Block) -> Block:
    answered = truth.filter(pl.col(ROW).is_in(block[ROW].implode()))
    rows = pl.concat([block.filter(~pl.col(ROW).is_in(settled)), answered]).sort(ROW)
    return rows.with_columns(pl.lit(1.0).alias(WEIGHT))
