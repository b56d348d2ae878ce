"""Scoring the model that the user gets: the default one, the trees or their own, trained anew in each fold."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fixfirst.arrays import Floats
from fixfirst.audit import gain
from fixfirst.audit.crossfit import Fold, Judgement, Predictor, as_classes, held_out
from fixfirst.audit.estimates import HeldOut, discrepancy, measure, metrics_for, too_few
from fixfirst.hyperparameters.values import VALUES
from fixfirst.inference.error_model import Judged
from fixfirst.inference.fitting import Fit
from fixfirst.inference.given import Given
from fixfirst.models.linear import LinearModel
from fixfirst.models.values import Values
from fixfirst.status import Status
from fixfirst.strategies.repairing import Repairing
from fixfirst.training.fitting import Imputer, train_default
from fixfirst.training.imputation import Imputations, as_block, merged
from fixfirst.training.interactions import Refined, refined

SURPRISE = 1.64  # standard errors that a discrepancy must exceed to count


@dataclass(frozen=True, eq=False)
class Evaluation:
    lesson: Repairing
    imputed: Callable[[Fit, Given, dict[str, Judged]], tuple[Imputer, Imputations]]
    true: Imputations  # the answered rows

    @cached_property
    def _cross_fitted(self) -> tuple[HeldOut, Imputations]:
        lesson = self.lesson
        judgements, answers = [self._judgement(fold) for fold in lesson.cross_fit], lesson.ledger.answers.seen
        classes, height = lesson.fit.model.class_names, lesson.work.engine.height
        return held_out(judgements, self.true, classes, answers, lesson.folds, lesson.audit, height)

    @property
    def held(self) -> HeldOut:
        return self._cross_fitted[0]

    @property
    def imputed_answers(self) -> Imputations:
        """Each answered row, as the fit without its fold imputes it."""
        return self._cross_fitted[1]

    def status(self) -> Status:
        """The score and the loss. With no score, the reason says why."""
        work = self.lesson.work
        status = too_few(self.held.audit, later=work.split.time is not None)
        status = status or measure(self.held, self.lesson.fit.model.class_names, work.metric)
        return replace(status, audited=int(self.lesson.audit.by_lot.sum()))

    def checked(self, left: gain.Gain) -> gain.Gain:
        """`left` is the default model's gain. Another model may lose more, to what the default cannot see.

        Were the imputations right in all that this model reads, its held-out loss would be the same on them as on the
        true rows. So the gain is taken to be at least the share by which the two plainly differ.
        """
        if self.lesson.work.trainer is None:
            return left
        share, error = discrepancy(self.held)
        return left._replace(systematic=max(left.systematic, abs(share) - SURPRISE * error))

    def in_metric(self, share: float, status: Status) -> float:
        """What a share of the loss is worth in the headline metric."""
        held, classes = self.held, self.lesson.fit.model.class_names
        table, loss = held.table, status.loss
        if loss is None:  # the model gives no probabilities, so the imputed targets stand in for them
            table = table._replace(
                predictions=0.9 * table.targets + 0.1 * table.weights @ table.targets / table.weights.sum()
            )
            loss = -float(
                np.average((table.targets * np.log(table.predictions + 1e-12)).sum(axis=1), weights=table.weights)
            )
        table = table._replace(predictions=table.predictions[:, : table.targets.shape[1]])
        return gain.in_metric(share, loss, table, metrics_for(held, classes, self.lesson.work.metric)[0])

    def _judgement(self, fold: Fold) -> Judgement:
        fit, lesson = fold.fit, self.lesson
        judged = fit.model.judge(fit.evidence.table)
        imputer, rows = self.imputed(fit, fold.given, judged)
        predict, training = None, rows.take(fold.training[rows.of])
        if fold.judged and training.weights.any():
            predict, imputer = self._predictor(training, fold, imputer, judged)
            rows = imputer.again(rows) if isinstance(imputer, Refined) else rows
        held, answers = lesson.ledger.answers.only(fold.answers), rows.take(np.zeros(0, np.int64))
        if len(held):
            answers = replace(imputer, count=VALUES.most_imputations).imputations(held.seen)
        answers = replace(answers, of=np.flatnonzero(fold.answers)[answers.of])
        trainer = lesson.work.trainer
        graded = trainer is None or trainer.gives_probabilities
        return Judgement(rows.take(fold.rows[rows.of]), answers, fold.answers, fit.model.class_names, predict, graded)

    def _predictor(
        self, rows: Imputations, fold: Fold, imputer: Imputer, judged: dict[str, Judged]
    ) -> tuple[Predictor, Imputer]:
        """The fold's model, and the imputer of what it was trained on."""
        fit = fold.fit
        work, study, classes = self.lesson.work, self.lesson.study, fit.model.class_names

        def default() -> LinearModel:
            return train_default(study, imputer, fit.evidence.table, rows, judged, fold.given, work.loss).model

        if work.trainer is None:
            return default().predict, imputer
        if (better := refined(study, imputer, rows, default, fold.given)) is not None:
            imputer, rows = better, better.again(rows)
        versions = merged(as_block(rows, work.sample, work.schema, fit.model.classes, work.seed))
        fitted = work.trainer.fit(versions, study.wide_terms)

        def predict(values: Values) -> Floats:
            return as_classes(fitted.predict(values.block(work.schema.features)), fitted.classes, classes)

        return predict, imputer
