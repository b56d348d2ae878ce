"""The learned strategy's answers to the loop's questions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from fixfirst.answers import Answers
from fixfirst.arrays import Floats, Ints, Mask, lottery, sums_by
from fixfirst.audit import stopping
from fixfirst.audit.draws import Audit, Draw, draw_by_lot
from fixfirst.audit.quality import Estimate, class_chances, measure
from fixfirst.audit.trial import settled
from fixfirst.errors import WorkError
from fixfirst.faults import describing
from fixfirst.faults.learning import Study
from fixfirst.faults.repairs import ValueRepairs
from fixfirst.models.encoder import Encoder, modelled
from fixfirst.models.linear import LinearModel
from fixfirst.models.solver import descend, minimise, objective, ridge
from fixfirst.models.values import Values
from fixfirst.patterns import Pattern
from fixfirst.proposals import Proposals
from fixfirst.status import Status
from fixfirst.strategies.base import Ledger, Lesson, Work
from fixfirst.strategies.learned.choosing import Suspicion, picks
from fixfirst.strategies.learned.rows import Proposer, Versioner, encoded
from fixfirst.strategies.learned.training import Training
from fixfirst.tables.schema import ROW, Block, Schema

BATCH = 50
ROWS_FOR_ONE_STEP = 150  # of the sample, per coefficient: with so many, one Newton step leaves a negligible error
MOST_PASSES = 15


class LearnedLearner:
    def __init__(self, work: Work) -> None:
        self._work, self._study = work, Study(work.schema, work.sample, work.engine, work.seed)

    def lesson(self, ledger: Ledger) -> Lesson:
        work = self._work
        columns = [column.name for column in modelled(work.schema) if column.name in work.check]

        def audit(answers: Answers) -> Audit:
            return Audit.of(answers, ledger.draws, settled(answers, columns), work.engine.height)

        learning = self._study.learn(ledger.answers, ledger.decisions, lambda answers: audit(answers).weights)
        return LearnedLesson(work, Training(work, learning, audit(ledger.answers)))


def _objective(block: Block, state: tuple[Versioner, LinearModel, float]) -> tuple[float, Floats]:
    """Rows far wilder than any in the sample are left out: no audit has vouched for their like, and H lacks them."""
    versioner, model, wildest = state
    rows = encoded(versioner.versions(block), model.encoder, versioner.seed)
    weights = rows.weights * (rows.design.squares() <= 2 * wildest)
    return objective(rows.design, model.loss, rows.y, weights, np.zeros(len(model.coef)))(model.coef)


@dataclass(frozen=True, eq=False)
class LearnedLesson:
    work: Work
    training: Training

    def draw(self, number: int, size: int | None, taken: Ints) -> Draw:
        work, size = self.work, size or BATCH
        rows = work.sample[ROW].to_numpy()
        free = ~np.isin(rows, taken)
        if free.sum() < size or self.training.obstacle:  # go on through the rest of the table, by lot alone
            rest = np.delete(np.arange(work.engine.height), taken)
            at, chances = draw_by_lot(np.ones(len(rest)), lottery(work.seed, f"lot {number}", rest), size)
            return Draw(number, rest[at], np.ones(len(at), bool), chances)
        suspicion = Suspicion(self.training, free, number)
        picked = picks(suspicion, size, len(taken) < BATCH, self._flagged(free))
        free[picked] = False
        left = np.flatnonzero(free)
        at, chances = draw_by_lot(
            suspicion.appeal()[left], lottery(work.seed, f"lot {number}", rows[left]), size - len(picked)
        )
        chosen = rows[np.concatenate([picked, left[at]])]
        by_lot, share = np.arange(len(chosen)) >= len(picked), len(rows) / work.engine.height
        return Draw(number, chosen, by_lot, np.concatenate([np.ones(len(picked)), chances * share]))

    def _flagged(self, free: Mask) -> list[int]:
        if self.work.rules is None:
            return []
        broken = self.work.rules.violations(self.work.sample.filter(pl.Series(free)))
        in_turn = broken.sort(pl.int_range(pl.len()).over("rule"), "rule")[ROW].head(BATCH)
        return [int(at) for at in np.searchsorted(self.work.sample[ROW].to_numpy(), in_turn.to_numpy())]

    def status(self) -> Status:
        status, answers = self._measured(), self.training.learning.answers
        if len(answers) < self.work.engine.height:
            return status
        if answers.said("skip").any():
            return replace(status, should_stop=True, reason="Every row has been reviewed or skipped.")
        reason = "Every row has been reviewed."
        return replace(status, should_stop=True, reason=reason, remaining_gain=0.0, remaining_gain_interval=(0.0, 0.0))

    def _measured(self) -> Status:
        training = self.training
        if not training.audit.by_lot.any():
            return Status("No figure yet: review a batch first. A score on rows that nobody checked would mislead.")
        if training.obstacle:
            return Status(training.obstacle)
        trial, correction = training.trial, training.correction
        coefs = [own + step for own, step in zip(training.fold_coefs, correction.fold_steps, strict=True)]
        status = measure(trial, coefs)
        if status.loss is None:
            return status
        left = training.gain
        if correction.gain:  # it takes its gain off, and leaves the error with which it was itself estimated
            left = Estimate(max(left.value - correction.gain, correction.error), left.margin)
        true, shares = trial.true, trial.true.weights * trial.audit.weights[trial.true.of]
        own_loss = status.loss if trial.classes else status.loss / 2
        if self.work.loss == "svm":
            own_loss = float(np.average(trial.loss.at(true.scores(coefs), true.y)[0], weights=shares))
        total = max(own_loss * trial.height, 1e-6 * (abs(left.value) + left.margin), 1e-300)
        gain = Estimate(left.value / total, left.margin / total)
        return stopping.advise(status, trial, gain, stopping.surprises(trial, coefs))

    def patterns(self) -> list[Pattern]:
        learning = self.training.learning
        return sorted([*learning.text.patterns(), *describing.patterns(learning)], key=lambda pattern: -pattern.rows)

    def proposer(self, *, with_target: bool) -> Callable[[Block], Proposals]:
        learning = self.training.learning
        return Proposer(learning.text, learning.repairs if with_target else learning.plain, with_target)

    def versioner(self) -> Versioner:
        return self._versioner(self.training.learning.flexible)

    def _versioner(self, repairs: ValueRepairs) -> Versioner:
        training = self.training
        return Versioner(
            Proposer(training.learning.text, repairs),
            training.known,
            training.distrust,
            training.misfits,
            training.encoder,
            self.work.seed,
            training.draws,
        )

    def model(self, *, quick: bool = False) -> LinearModel:
        training = self.training
        if training.obstacle:
            raise WorkError(training.obstacle)
        coef = training.fit[0] if quick else self._whole_table_coef
        return LinearModel(training.encoder, self.work.loss, coef + training.correction.step)

    @cached_property
    def _whole_table_coef(self) -> Floats:
        """The sample's fit, taken on to the whole table's with the sample's Hessian. Each step costs a pass."""
        training, engine = self.training, self.work.engine
        coef, curvature = training.fit
        if self.work.sample.height == engine.height:
            return coef
        versioner, wildest = self._versioner(training.learning.repairs), float(training.rows.design.squares().max())

        def at(point: Floats) -> tuple[float, Floats]:
            parts = engine.fold(_objective, (versioner, LinearModel(training.encoder, self.work.loss, point), wildest))
            pull = ridge(len(point))[:, None] * point
            return sum(v for v, _ in parts) + float(np.vdot(pull, point)) / 2, sum((g for _, g in parts), pull)

        def newton(gradient: Floats) -> Floats:
            return curvature.solve(gradient) * training.penalty

        if self.work.sample.height >= ROWS_FOR_ONE_STEP * coef.size:
            return coef - newton(at(coef)[1])
        return descend(at, coef, newton, MOST_PASSES, 1e-4)[0]

    def arrivals_model(self, repair: Callable[[Block], Block]) -> LinearModel:
        """Features as they will arrive, and the best that is known of the true target."""
        training, schema = self.training, self.work.schema
        if training.obstacle:
            raise WorkError(training.obstacle)
        arrived = Values.of(repair(self.work.sample), schema.features)
        rows, height = training.trusting[0], len(arrived)
        weights = sums_by(rows.of, rows.weights, height)
        y: Floats = rows.by_row(rows.y, height) / np.maximum(weights, 1e-12)[:, None]
        # What the audit corrected in the model, it corrects in the targets, as far as the faults were the target's.
        if training.learning.material.changed(str(schema.target)).any():
            before, after = (
                rows.design.times(training.fit[0] + step)[:height] for step in (0.0, training.correction.step)
            )
            y = y + training.encoder.outputs(training.loss.predict(after) - training.loss.predict(before))
            if training.encoder.classes:
                chances = np.clip(class_chances(y), 1e-12, 1)
                y = training.encoder.outputs(chances / chances.sum(axis=1, keepdims=True))
        encoder = Encoder.fit(arrived, Schema(tuple(schema.features)), weights).bounded(arrived)
        encoder = replace(encoder, schema=schema, classes=training.encoder.classes)
        return LinearModel(
            encoder, self.work.loss, minimise(encoder.design(arrived), training.loss, y, weights, training.penalty)[0]
        )
