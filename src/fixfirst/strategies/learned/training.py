"""Train on every row as repaired, judge the result on the audit, and correct it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from fixfirst.arrays import Floats, Ints
from fixfirst.audit import stopping
from fixfirst.audit.correction import Correction, correct
from fixfirst.audit.draws import Audit
from fixfirst.audit.quality import Estimate
from fixfirst.audit.trial import FOLDS, Encoded, Trial, fold_of, joined
from fixfirst.faults.kinds.confusion import Confusion
from fixfirst.faults.learning import Learning, with_text_repaired
from fixfirst.faults.repairs import Versions
from fixfirst.models.curvature import Curvature
from fixfirst.models.encoder import Encoder, modelled
from fixfirst.models.losses import Loss, loss_named
from fixfirst.models.solver import descend, minimise, objective, ridge
from fixfirst.models.values import Values
from fixfirst.strategies.base import Work
from fixfirst.strategies.learned.distrust import Distrust
from fixfirst.strategies.learned.misfits import TURNS, Misfits
from fixfirst.strategies.learned.rows import Known, encoded

ROWS_TO_DRAW = 30_000  # a smaller table has its doubtful rows drawn several times, to keep the draws' noise down
MOST_DRAWS = 5
AUDIT_DRAWS = 6
LOOSE_COLUMNS = 12


@dataclass(frozen=True, eq=False)
class Training:
    work: Work
    learning: Learning
    audit: Audit

    @property
    def draws(self) -> int:
        return int(np.clip(round(ROWS_TO_DRAW / self.work.sample.height), 1, MOST_DRAWS))

    @cached_property
    def known(self) -> Known:
        material = self.learning.material
        return Known(material.truth, material.usable, self.learning.answers.said("drop"))

    @cached_property
    def unanswered(self) -> Versions:
        """The sample as repaired, with no answers in it."""
        return self.learning.table.versions(self.work.seed, self.draws)

    @cached_property
    def versions(self) -> Versions:
        return self.known.into(self.unanswered, self.learning.repairs)

    @cached_property
    def obstacle(self) -> str | None:
        """Why no model can be trained, if none can."""
        versions, target = self.versions, str(self.work.schema.target)
        if versions.chances is None:
            known = versions.values[target][(versions.weights > 0) & ~versions.values.missing(target)]
            if len(known) and np.ptp(known) > 1e-12 * np.abs(known).max():
                return None
        elif np.count_nonzero(versions.weights @ versions.chances) > 1:
            return None
        return (
            f"No model can be trained: after the answers so far, the rows that are left hold fewer than two values of "
            f"{target!r}. If an answer dropped or emptied rows by mistake, undo it."
        )

    @cached_property
    def encoder(self) -> Encoder:
        values, classes = self.versions.values, self.learning.repairs.classes
        encoder = Encoder.fit(values, self.work.schema, self.versions.weights).bounded(values)
        return encoder if classes is None else replace(encoder, classes=tuple(classes))

    @cached_property
    def loss(self) -> Loss:
        return loss_named(self.work.loss, len(self.encoder.classes))

    @cached_property
    def trusting(self) -> tuple[Encoded, Floats, Curvature]:
        rows = encoded(self.versions, self.encoder, self.work.seed)
        return rows, *minimise(rows.design, self.loss, rows.y, rows.weights, self.penalty)

    @cached_property
    def distrust(self) -> Distrust:
        rows, coef, _ = self.trusting
        return Distrust.of(
            self.versions, self.loss.at(rows.design.times(coef), rows.y)[0], rows.weights, self.work.schema.target
        )

    @cached_property
    def answered(self) -> tuple[Encoded, Encoded]:
        """The answered rows, as repaired and as they truly are."""
        learning, seed, material = self.learning, self.work.seed, self.learning.material
        versions = learning.weighed(material.seen, slice(len(material.table), None)).versions(seed, AUDIT_DRAWS)
        true = encoded(self.known.into(versions, learning.repairs), self.encoder, seed)
        return encoded(self.distrust.applied(versions), self.encoder, seed), true

    @cached_property
    def penalty(self) -> float:
        """The sample stands for the table, so it bears only its share of the penalty."""
        return self.work.sample.height / self.work.engine.height

    @cached_property
    def _reweighted(self) -> tuple[Encoded, Misfits | None, tuple[Floats, Curvature]]:
        """The fit, once rough imputations and then misfits have lost weight."""
        trusted, fit, checked = self.trusting[0], self.trusting[1:], self.learning.answers.said("ok")
        rows = table = replace(trusted, weights=trusted.weights * self.distrust.factors(self.versions))
        if self.distrust.columns:
            fit = minimise(rows.design, self.loss, rows.y, rows.weights, self.penalty, fit[0])
        misfits = None
        for _ in range(TURNS if checked.any() else 0):
            if not (found := Misfits.of(self.loss, fit[0], table, *(p.take(checked[p.of]) for p in self.answered))):
                break
            factors = self.known.sparing(self.versions, found.factors(table))
            misfits, rows = found, replace(table, weights=table.weights * factors)
            fit = minimise(rows.design, self.loss, rows.y, rows.weights, self.penalty, fit[0])
        return rows, misfits, fit

    @property
    def rows(self) -> Encoded:
        return self._reweighted[0]

    @property
    def misfits(self) -> Misfits | None:
        return self._reweighted[1]

    @property
    def fit(self) -> tuple[Floats, Curvature]:
        return self._reweighted[2]

    def _tempered(self, rows: Encoded) -> Encoded:
        return replace(rows, weights=rows.weights * self.misfits.factors(rows)) if self.misfits else rows

    def _encoded(self, versions: Versions, of: Ints | None = None) -> Encoded:
        return self._tempered(encoded(self.distrust.applied(versions), self.encoder, self.work.seed, of))

    @cached_property
    def fold_coefs(self) -> list[Floats]:
        """The fit without each fold's rows, answered or not."""
        rows, (coef, curvature), coefs = self.rows, self.fit, []
        for fold in range(FOLDS):
            at = objective(
                rows.design, self.loss, rows.y, rows.weights * (rows.folds != fold), ridge(len(coef), self.penalty)
            )
            coefs.append(descend(at, coef, lambda v: curvature.solve(v) * FOLDS / (FOLDS - 1), 25, 5e-5)[0])
        return coefs

    @cached_property
    def trial(self) -> Trial:
        """Each fold's rows are repaired without the patterns that only that fold's audit rows show."""
        learning, seed, material = self.learning, self.work.seed, self.learning.material
        height = len(material.table)
        folds, table_folds = fold_of(seed, material.seen.rows), fold_of(seed, material.table.rows)
        repaired, true = self.answered
        unseen, table = [self._tempered(repaired)], [self._encoded(self.unanswered)]
        for fold in range(FOLDS):
            if changed := self._without(fold, folds, np.flatnonzero(table_folds == fold)):
                table_at, held = np.flatnonzero(table_folds == fold), np.flatnonzero(folds == fold)
                for parts, values, at, offset, draws in (
                    (table, changed[1], table_at, 0, 1),
                    (unseen, changed[2], held, height, AUDIT_DRAWS),
                ):
                    versions = learning.weighed(values, at + offset, changed[0]).versions(seed, draws)
                    parts[0] = replace(parts[0], weights=parts[0].weights * (parts[0].folds != fold))
                    parts.append(self._encoded(versions, at))
        return Trial(
            self.loss, self.encoder.classes, self.work.engine.height, self.audit, joined(table), joined(unseen), true
        )

    def _without(self, fold: int, folds: Ints, table_at: Ints) -> tuple[list[str], Values, Values] | None:
        """If the fold's audit rows taught anything by themselves: the patterns to hold back, and the fold's rows of the
        sample and of the answers, with their text repaired by the other folds."""
        learning, material = self.learning, self.learning.material
        others, answers = (folds != fold) | ~self.audit.by_lot, learning.answers
        held_back = [key for key, shown in learning.examples.items() if not (shown & others).any()]
        in_fold = pl.Series(folds == fold)
        held, repaired = answers.seen.filter(in_fold), learning.seen.filter(in_fold)
        if not repaired.equals(held):
            text = learning.basis.text_without(answers.rows[~others])
            if not (unseen := with_text_repaired(held, text.propose(held))).equals(repaired):
                seen = Values.of(unseen, modelled(self.work.schema), material.table.levels)
                return held_back, learning.study.repaired(text, table_at), seen
        return (held_back, material.table.take(table_at), material.seen.take(folds == fold)) if held_back else None

    def _directions(self) -> list[Floats]:
        """Where faults usually push a model: each output's intercept and scale first; then more or less of the
        target's repair; then along each faulty column, with the others making up for it."""
        (coef, curvature), rows, material = self.fit, self.rows, self.learning.material
        outputs, target = np.eye(coef.shape[1]), str(self.work.schema.target)
        intercept, centred = np.eye(len(coef), 1), coef.copy()
        centred[0] -= np.average(rows.design.times(coef), axis=0, weights=rows.weights)
        directions: list[Floats] = [part * output for part in (intercept, centred) for output in outputs]
        if material.changed(target).any():
            y, known = self.encoder.targets(material.table.take(self.versions.of))
            directions.append(curvature.solve(rows.design.sums((rows.y - y) * (rows.weights * known)[:, None])))
        owners = np.array(self.encoder.owners, object)
        counts = {c.name: int(material.changed(c.name).sum()) for c in self.work.schema.features}
        for name in sorted((n for n in counts if counts[n]), key=lambda n: -counts[n])[:LOOSE_COLUMNS]:
            if not (own := owners == name).any():
                continue
            directions.append(
                curvature.solve(own[:, None] * (coef - coef[own].mean(axis=0) * (name in material.table.levels)))
            )
        return directions + [curvature.solve(np.outer(level, output)) for level in self._merged() for output in outputs]

    def _merged(self) -> list[Floats]:
        """Where one level is nearly always recorded as another, the table cannot show how the two differ."""
        names, found = np.array(self.encoder.names, object), []
        for name, weigher in self.learning.repairs.weighers.items():
            for fault, rates in zip(weigher.faults, weigher.rates, strict=True):
                if isinstance(fault, Confusion) and rates.max() > 0.7 and name in self.encoder.terms:
                    levels = self.learning.material.table.levels[name]
                    truth, seen = (names == f"{name} = {levels[int(code)]}" for code in (fault.truth, fault.seen))
                    found.append(1.0 * truth - seen)
        return found[:3]

    def _uncleaned(self) -> Floats:
        values = self.learning.material.table
        y, known = self.encoder.targets(values)
        return minimise(self.encoder.design(values), self.loss, y, known * 1.0, self.penalty, tolerance=1e-4)[0]

    @cached_property
    def gain(self) -> Estimate:
        """What is left to gain before the correction."""
        return stopping.remaining(self.trial, *self.fit, self.penalty)

    @cached_property
    def correction(self) -> Correction:
        (coef, curvature), answers = self.fit, self.learning.answers
        if not len(answers) or not (answers.corrected() | answers.said("drop")).any():
            return Correction(np.zeros_like(coef), [np.zeros_like(coef)] * FOLDS, 0.0)
        rows = float(self.rows.weights.sum())
        return correct(
            self.trial, coef, self.fold_coefs, curvature, rows, self._directions(), self._uncleaned, self.gain
        )
