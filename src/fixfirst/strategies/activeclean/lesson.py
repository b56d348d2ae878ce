"""What follows from a ledger under the paper's strategies."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from fixfirst.answers import Answers
from fixfirst.arrays import Floats, Ints, Mask
from fixfirst.audit.draws import Draw
from fixfirst.audit.folds import FOLDS, fold_of
from fixfirst.models.encoder import Encoder
from fixfirst.models.linear import LinearModel
from fixfirst.models.losses import loss_named
from fixfirst.models.solver import minimise
from fixfirst.patterns import Pattern
from fixfirst.proposals import Proposals, no_proposals
from fixfirst.status import Status
from fixfirst.strategies.activeclean.arrivals import arrivals_model
from fixfirst.strategies.activeclean.batches import Batches
from fixfirst.strategies.activeclean.replay import Progress, Replay
from fixfirst.strategies.activeclean.rounds import Settings, Start
from fixfirst.strategies.activeclean.sampling import Request, Sampler
from fixfirst.strategies.activeclean.standing import NO_AUDIT, advised, quality
from fixfirst.strategies.activeclean.update import Rows
from fixfirst.strategies.base import Ledger, Work
from fixfirst.tables.schema import ROW, WEIGHT, Block

BATCH_SIZES = (25, 200, 20_000)  # the least and the most for a first batch, and the most for any
GROWTH = 0.25


@dataclass(eq=False)
class _Course:
    """All that rests on one encoding of the table."""

    main: Replay
    folds: list[Replay] = field(default_factory=list)  # each without one fold of the rows, for the audit
    latest: Batches | None = None


@dataclass(eq=False)
class Descent:
    work: Work
    settings: Settings
    sampler: Sampler
    _course: _Course | None = None

    def lesson(self, ledger: Ledger) -> Descended:
        return Descended(self, ledger)

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder.fit(self.work.sample, self.work.schema)

    def course(self, answers: Answers) -> _Course:
        """An answer may name a class that the dirty table lacks. The descent then starts again with room for it."""
        classes = self._encoder.classes
        if classes:
            target = self.work.schema[str(self.work.schema.target)]
            named = answers.truth.select(target.cells().unique()).select(target.values().drop_nulls())
            classes = tuple(sorted({*classes, *named.to_series()}))
        if self._course is None or self._course.main.start.model.encoder.classes != classes:
            start = Start.of(self.work, replace(self._encoder, classes=classes), self.settings.penalty)
            self._course = _Course(Replay(start, self.settings, self.sampler))
        return self._course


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
    def _course(self) -> _Course:
        return self.descent.course(self.ledger.answers)

    @property
    def _start(self) -> Start:
        return self._course.main.start

    @cached_property
    def _batches(self) -> Batches:
        batches = self._course.latest = Batches.of(self.ledger, self._start.model.encoder, self._course.latest)
        return batches

    @cached_property
    def _progress(self) -> Progress:
        return self._course.main.through(self._batches)

    @cached_property
    def _presumed(self) -> Floats:
        return self._start.unreviewed(self._batches.answers.rows) * self._progress.sampler.presumed(self._start)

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
    def _whole(self) -> tuple[Block, Floats] | None:
        """With R_dirty empty g is exact, and further steps cost no cleaning. These are the rows to converge on."""
        if self.descent.settings.step is not None or not self._finished or not self._batches.cleaned.weights.any():
            return None
        answers, presumed = self._batches.answers, self._presumed > 0
        table = pl.concat([answers.truth.filter(answers.said("ok")), self.descent.work.sample.filter(presumed)])
        return table, np.append(np.ones(answers.said("ok").sum()), self._presumed[presumed])

    @cached_property
    def _model(self) -> LinearModel:
        if self._whole is None:
            return self._start.at(self._progress.coef)
        (table, weights), work, classes = self._whole, self.descent.work, self._start.model.encoder.classes
        encoder = Encoder.fit(table, work.schema, weights)
        if len(encoder.classes) == 1:  # the cleaner has left one class, and a classifier needs two
            encoder = replace(encoder, classes=classes)
        rows = Rows.of(encoder, table).weighted(weights)
        loss, penalty = loss_named(work.loss, len(encoder.classes)), self.descent.settings.penalty
        return LinearModel(encoder, work.loss, minimise(rows.design, loss, rows.y, rows.weights, penalty)[0])

    def _held_out(self) -> list[Floats]:
        """The model again without each fold of the rows, dirty or cleaned, so that none judges a fit that it was in."""
        descent, model = self.descent, self._model
        penalty = descent.settings.penalty

        def others(block: Block) -> list[Mask]:
            folds = fold_of(descent.work.seed, block[ROW].to_numpy())
            return [folds != fold for fold in range(FOLDS)]

        if self._whole is not None:
            rows = Rows.of(model.encoder, self._whole[0]).weighted(self._whole[1])
            weights = (rows.weights * keep for keep in others(self._whole[0]))
            return [minimise(rows.design, model.loss, rows.y, kept, penalty, model.coef)[0] for kept in weights]
        if not self._course.folds:
            starts = (self._start.only(keep, penalty) for keep in others(descent.work.sample))
            settings = replace(descent.settings, tolerance=0)
            self._course.folds = [Replay(start, settings, descent.sampler.idle()) for start in starts]
        pairs = zip(self._course.folds, others(self._batches.answers.seen), strict=True)
        return [replay.through(self._batches.only(keep)).coef for replay, keep in pairs]

    def model(self, *, quick: bool = False) -> LinearModel:
        return self._model

    def arrivals_model(self, repair: Callable[[Block], Block]) -> LinearModel:
        penalty = self.descent.settings.penalty
        return arrivals_model(self._start, self._progress, self._batches, repair, penalty)

    def status(self) -> Status:
        descent = self.descent
        if descent.sampler.by_chance:
            status = quality(self._start, self._model, self._batches, self.ledger.draws, self._held_out)
        else:
            status = Status(NO_AUDIT)
        presumed = round(self._presumed.sum())
        return advised(status, self._progress.moves, descent.settings.tolerance, presumed, finished=self._finished)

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
