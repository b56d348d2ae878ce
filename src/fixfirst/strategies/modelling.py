"""What one ledger says of the model: its training data, its fit, its quality, and the rows that would help it most."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np
import polars as pl

from fixfirst.acquisition import picks, sampler
from fixfirst.arrays import Floats, Mask, sums_by
from fixfirst.audit import gain, stopping
from fixfirst.audit.estimates import too_few
from fixfirst.errors import WorkError
from fixfirst.hyperparameters.values import VALUES
from fixfirst.inference.error_model import Judged
from fixfirst.inference.fitting import Fit
from fixfirst.inference.given import Given
from fixfirst.models.encoder import modelled
from fixfirst.models.linear import LinearModel
from fixfirst.models.values import LARGEST, Values
from fixfirst.proposals import DEFAULT_CONFIDENCE
from fixfirst.status import Status
from fixfirst.strategies.evaluating import Evaluation
from fixfirst.strategies.repairing import Repairing
from fixfirst.tables.schema import ROW, Block
from fixfirst.training.fitting import Imputer, Trained, fit_mismatches, on_whole_table, train, train_default
from fixfirst.training.imputation import Imputations, Known, imputations_for, impute
from fixfirst.training.interactions import refined

BATCH = 50


@dataclass(frozen=True, eq=False)
class Modelling(Repairing):
    """The lesson of a loop with a target."""

    @property
    def audited_columns(self) -> Iterable[str]:
        return [c.name for c in modelled(self.work.schema) if c.name in self.work.check and c.role != "vector"]

    @property
    def batch_size(self) -> int:
        return BATCH

    def _imputed(self, fit: Fit, given: Given, judged: dict[str, Judged]) -> tuple[Imputer, Imputations]:
        """The sample, with the given answers in."""
        evidence, seed = fit.evidence, self.work.seed
        count = imputations_for(judged, str(self.work.schema.target), len(evidence.table))
        drops = self.drops(given) if given.answers.said("drop").any() else None
        imputer = Imputer(
            fit.model, Known(evidence.truth, evidence.checked, given.answers.said("drop")), drops, count, seed
        )
        rows = imputer.finished(impute(fit.model, evidence.table, judged, count, seed), self.work.sample)
        mismatches = fit_mismatches(self.study, evidence, rows, fit.model.class_names)
        return replace(imputer, mismatches=mismatches), mismatches.weighted(rows) if mismatches else rows

    @cached_property
    def imputed(self) -> tuple[Imputer, Imputations]:
        return self._imputed(self.fit, self.given, self.judged)

    @cached_property
    def obstacle(self) -> str | None:
        """Why no model can be trained."""
        rows, target = self.imputed[1], self.work.schema.target
        if not rows.weights.sum() > 0:
            return (
                f"No row is left with a value of {target!r} (a number must be under {LARGEST:g}), so there is no model."
            )
        if self.fit.model.classes is not None and (rows.weights @ rows.targets > 0).sum() < 2:
            return f"The answers leave {target!r} with one class, so there is no model. Undo them, or review more rows."
        return None

    @cached_property
    def trained(self) -> Trained:
        if self.obstacle:
            raise WorkError(self.obstacle)
        imputer, rows = self.imputed
        return train_default(
            self.study, imputer, self.fit.evidence.table, rows, self.judged, self.given, self.work.loss
        )

    def model(self, *, quick: bool = False) -> LinearModel:
        return (
            self.trained.model
            if quick or self.work.sample.height == self.work.engine.height
            else self._whole_table_model
        )

    @cached_property
    def _whole_table_model(self) -> LinearModel:
        return on_whole_table(self.trained, self.imputed[0], self.work.engine, self.work.sample.height)

    def versioner(self) -> Imputer:
        return self.imputed[0] if self.work.trainer is None or self.obstacle else self._for_own_model

    @cached_property
    def _for_own_model(self) -> Imputer:
        return refined(self.study, *self.imputed, lambda: self.trained.model, self.given) or self.imputed[0]

    def arrivals_model(self, repair: Callable[[Block], Block]) -> LinearModel:
        """Features as they will arrive, and the best that is known of the true target."""
        kind, rows, height = self.trained.model.kind, self.imputed[1], self.work.sample.height
        arrived = Values.of(repair(self.work.sample), modelled(self.work.schema), self.study.values.levels)
        weights = sums_by(rows.of, rows.weights, height)
        return train(
            self.study,
            replace(rows.take(np.arange(height)), values=arrived, weights=weights),
            self.fit.model.class_names,
            kind,
        ).model

    def candidates(self, number: int, size: int, taken: int, free: Mask) -> tuple[Iterable[int], Floats]:
        if self.obstacle:
            return (), np.ones(len(free))
        work, rows, model, evidence = self.work, self.imputed[1], self.trained.model, self.fit.evidence
        scores = model.scores(rows.values)
        losses, derivatives = model.loss.at(scores, rows.y)
        # The variance of each row's derivative: between its imputations, and from its target's own doubt.
        means = np.column_stack([sums_by(rows.of, rows.weights * each) for each in derivatives.T])
        own = rows.variances if self.fit.model.classes is None else (rows.y * (1 - rows.y)).sum(axis=1)
        doubt = sums_by(rows.of, rows.weights * (own + ((derivatives - means[rows.of]) ** 2).sum(axis=1)))
        doubt += 0.02 * (derivatives[: len(free)] ** 2).sum(axis=1).clip(max=25 * float(np.median(derivatives**2)) + 1)

        checked = [column for column in modelled(work.schema) if column.name in work.check]
        numbers = [column.name for column in checked if column.role in ("number", "date")]
        repaired = rows.values.take(slice(len(free)))
        odd, misfits = (
            picks.odd_values(repaired, evidence, numbers),
            list(picks.misfits(rows, losses, len(free), number)),
        )
        lists = [
            odd,
            *self.tests(number),
            self._doubtful_text(),
            self._flagged(free),
            misfits,
            picks.lopsided(model, rows, len(free), evidence),
            odd,
            misfits,
        ]
        count = sampler.picked_count(size, taken, VALUES.first_picks if taken < BATCH else VALUES.later_picks)
        return islice(sampler.in_turn(lists, free), count), doubt

    def _doubtful_text(self) -> Iterable[int]:
        """A row for each pattern of text that suggests and does not yet repair."""
        unsure = self.fit.of_text.filter(pl.col("confidence").is_between(0.2, DEFAULT_CONFIDENCE, "left"))
        unsure = unsure.filter(~pl.col(ROW).is_in(self.ledger.answers.rows))
        first = unsure.group_by("pattern", maintain_order=True).agg(pl.col(ROW).first(), pl.len())
        return self._places(first.filter(pl.col("len") > 2).sort("len", descending=True, maintain_order=True))

    def _flagged(self, free: Mask) -> Iterable[int]:
        """Rows that break a rule, from each rule in turn."""
        if self.work.rules is None:
            return ()
        broken = self.work.rules.violations(self.work.sample.filter(pl.Series(free)))
        return self._places(broken.sort(pl.int_range(pl.len()).over("rule"), "rule").head(BATCH))

    def _places(self, rows: pl.DataFrame) -> Iterable[int]:
        return map(int, np.searchsorted(self.folds.rows, rows[ROW].to_numpy()))

    def status(self) -> Status:
        status, answers = too_few(self.audit) or self._measured(), self.ledger.answers
        if len(answers) < self.work.engine.height:
            return status
        if answers.said("skip").any():
            return replace(status, should_stop=True, reason="Every row has been reviewed or skipped.")
        done = replace(status, remaining_gain=0.0, remaining_gain_interval=(0.0, 0.0), score_gain=0.0, next_gain=0.0)
        return replace(done, should_stop=True, reason="Every row has been reviewed.")

    @cached_property
    def _true(self) -> Imputations:
        """The answered rows. A cell that was not checked is imputed."""
        return replace(self.imputed[0], count=1).imputations(self.ledger.answers.seen)

    @cached_property
    def evaluation(self) -> Evaluation:
        return Evaluation(self, self._imputed, self._true)

    def _measured(self) -> Status:
        if self.obstacle:
            return Status(self.obstacle)
        if (status := self.with_wrong_cells(self.evaluation.status())).score is None:
            return status
        work, audit, imputed, model = self.work, self.audit, self.evaluation.imputed_answers, self.trained.model
        rows, loss, share = self.imputed[1], float(status.loss or 0), work.sample.height / work.engine.height
        own_loss = {"linear": loss / 2, "logistic": loss}.get(work.loss)
        if not own_loss or work.trainer is not None:  # then the gain is a share of the smaller loss
            losses = model.loss.at(model.scores(rows.values), rows.y)[0] + rows.variances / 2
            fitted = float(np.average(losses, weights=rows.weights))
            own_loss = min(own_loss or fitted, fitted)
        weights, total = np.maximum(audit.weights - 1, 0) * share, own_loss * float(rows.weights.sum()) + 1e-300
        left = gain.gain_left(self.trained, self._true, imputed, weights, total, share)
        left = self.evaluation.checked(left)
        reviewed, worth = int((audit.weights > 0).sum()), self.evaluation.in_metric(left.value, status)
        status = replace(
            status,
            remaining_gain=left.value,
            remaining_gain_interval=(max(left.value - 1.96 * left.sd, 0.0), min(left.value + 1.96 * left.sd, 1.0)),
            score_gain=worth,
            next_gain=worth * left.bought_by(stopping.NEXT, reviewed, work.engine.height) / (left.value or 1),
        )
        return stopping.for_model(status, left, audit, stopping.surprises(self.evaluation.held), work.engine.height)
