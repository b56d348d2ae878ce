"""Fitting the default model to imputations: on the sample, and from there on the whole of a larger table."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from fixfirst.arrays import Floats
from fixfirst.engines.base import Engine
from fixfirst.hyperparameters.values import VALUES
from fixfirst.inference.confusion import log_probabilities
from fixfirst.inference.error_model import ErrorModel, Judged
from fixfirst.inference.evidence import Evidence
from fixfirst.inference.given import Given
from fixfirst.inference.study import Study
from fixfirst.models.curvature import Curvature
from fixfirst.models.linear import LinearModel
from fixfirst.models.losses import loss_named
from fixfirst.models.selection import select
from fixfirst.models.solver import descend, minimise, objective, ridge
from fixfirst.models.values import Values
from fixfirst.tables.schema import ROW, Block
from fixfirst.training.debiasing import debiased
from fixfirst.training.imputation import Imputations, Known, as_block, impute
from fixfirst.training.weights import Mismatches
from fixfirst.unwanted import Drops

ROWS_FOR_ONE_STEP = 150  # of the sample, per coefficient: with so many, one Newton step leaves a negligible error
MOST_PASSES = 15
EM_STEPS = 6
TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Trained:
    model: LinearModel
    penalties: Floats
    curvature: Curvature  # summed over the rows that it was trained on
    step: Floats | float = 0.0  # the debiasing step, which the model's coefficients include


def train(study: Study, rows: Imputations, classes: tuple[str, ...], kind: str, flattening: float = 1.0) -> Trained:
    """`flattening` multiplies the study's penalty on words (see `penalty_ratio`); at 0 that is searched for anew."""
    rows, loss = rows.take(np.flatnonzero(rows.weights > 0)), loss_named(kind, len(classes))
    encoder = replace(study.encoder(rows.values, rows.weights), classes=classes)
    wide_penalty = study.wide_penalty * flattening if study.wide_penalty and flattening else None
    chosen = select(encoder, rows.values, loss, rows.y, rows.weights, wide_penalty)
    design = chosen.encoder.design(rows.values)
    coef, curvature = minimise(design, loss, rows.y, rows.weights, chosen.penalties, chosen.start, TOLERANCE)
    model = LinearModel(chosen.encoder, kind, coef).floored(rows.values, rows.y, rows.weights)
    return Trained(model, ridge(design.width, chosen.penalties), curvature)


def penalty_ratio(seen: Imputations, imputed: Imputations, predicted: Floats) -> float:
    """By how much a penalty that suits the seen targets should be multiplied for the imputed ones.

    An imputed target is c g + b s, where the out-of-fold prediction g of the seen target s has been shrunk once
    already. Ridge regression on it gives back (b + c) g if its penalty is b / (b + c) of the first, which is the root
    of the ratio of the two targets' noise to signal. For classes the penalty also goes with the curvature of the loss.
    """
    weights = seen.weights * imputed.weights
    if not weights.any():
        return 1.0
    g = predicted - np.average(predicted, axis=0, weights=weights)

    def scale(targets: Floats) -> float:
        y = targets - np.average(targets, axis=0, weights=weights)
        slope = (weights @ (y * g)).sum() / ((weights @ g**2).sum() + 1e-300)
        noise = float((weights @ (y - slope * g) ** 2).sum()) / weights.sum()
        fitted = (targets - y + slope * g).clip(0, 1)
        curvature = float((weights @ (fitted * (1 - fitted))).sum()) if targets.shape[1] > 1 else 1.0
        return float(np.sqrt(noise) / max(slope, 1e-3) * curvature) + 1e-300

    return float(np.clip(scale(imputed.targets) / scale(seen.targets), 0.1, 10))


@dataclass(frozen=True, eq=False)
class Imputer:
    """A picklable function from any block to its rows to train on, with the answers in."""

    model: ErrorModel
    known: Known
    drops: Drops | None
    count: int
    seed: int
    mismatches: Mismatches | None = field(default=None, kw_only=True)

    def imputations(self, block: Block) -> Imputations:
        values = self.model.read(block)[1]
        return self.finished(impute(self.model, values, self.model.judge(values), self.count, self.seed), block)

    def finished(self, rows: Imputations, block: Block) -> Imputations:
        if self.drops is not None:
            rows = replace(rows, weights=rows.weights * (1 - self.drops.probabilities(block))[rows.of])
        rows = self.known.into(rows, str(self.model.schema.target), self.model.classes)
        return rows if self.mismatches is None else self.mismatches.weighted(rows)

    def __call__(self, block: Block) -> Block:
        return as_block(self.imputations(block), block, self.model.schema, self.model.classes, self.seed)


def fit_mismatches(study: Study, evidence: Evidence, rows: Imputations, classes: tuple[str, ...]) -> Mismatches | None:
    if not evidence.mismatched.any() or len(classes) == 1:
        return None
    rate = float(np.average(evidence.mismatched, weights=evidence.design_weights * evidence.informative))
    rate, weighted, found = max(rate, 0.5 / len(evidence.seen)), rows, None
    for _ in range(EM_STEPS):
        model = train(study, weighted, classes, "logistic" if classes else "linear").model
        found = Mismatches.fit(rate, model, rows, weighted.weights, evidence.seen.rows)
        weighted = found.weighted(rows)
        rate = (rate + 1 - float(weighted.weights.sum() / rows.weights.sum())) / 2
    return found


def _objective(block: Block, state: tuple[Imputer, LinearModel]) -> tuple[float, Floats]:
    imputer, model = state
    rows = imputer.imputations(block)
    return objective(model.encoder.design(rows.values), model.loss, rows.y, rows.weights, np.zeros(len(model.coef)))(
        model.coef
    )


def train_default(
    study: Study,
    imputer: Imputer,
    table: Values,
    rows: Imputations,
    judged: Mapping[str, Judged],
    given: Given,
    kind: str,
) -> Trained:
    """The default model on some imputations of the sample, `table`, debiased by the given answers."""
    model, target, flattening = imputer.model, str(study.schema.target), 1.0
    if study.wide_terms and target in judged:
        first = rows.take(np.unique(rows.of, return_index=True)[1])
        seen, scores = Imputations.certain(table.take(first.of), target, model.classes), judged[target].scores[first.of]
        predicted = scores if model.classes is None else np.exp(log_probabilities(scores))
        mostly_answered = len(given.answers) > len(first) / 4
        flattening = 0.0 if mostly_answered else penalty_ratio(seen, first, predicted)
    trained = train(study, rows, model.class_names, kind, flattening)
    weights = (given.design_weights - 1) * given.informative()
    # Where only the target is faulty, its learned channel has drawn the same conclusions from the same answers.
    if not weights.any() or not (model.models.keys() - {target} or given.answers.said("drop").any()):
        return trained
    weights *= max(len(np.unique(rows.of)) - len(weights), 0) / weights.sum()
    values = model.read(given.answers.seen)[1]
    unchecked = impute(model, values, model.judge(values), VALUES.most_imputations, imputer.seed)
    imputed = unchecked
    if imputer.drops is not None:  # as they would stand with no answer of their own
        unanswered = given.answers.seen.with_columns(pl.col(ROW) + study.engine.height)
        imputed = replace(imputed, weights=imputed.weights * (1 - imputer.drops.probabilities(unanswered))[imputed.of])
    if imputer.mismatches is not None:
        imputed = replace(imputer.mismatches, checked=np.zeros(0, np.int64)).weighted(imputed)
    true = imputer.known.into(unchecked, target, model.classes)
    corrected = debiased(trained.model, rows, true, imputed, weights, model.models)
    return replace(trained, model=corrected, step=corrected.coef - trained.model.coef)


def on_whole_table(trained: Trained, imputer: Imputer, engine: Engine, sampled: int) -> LinearModel:
    """The sample's fit, taken on to the whole table's with the sample's Hessian. Each step costs a pass."""
    model = replace(trained.model, coef=trained.model.coef - trained.step)

    def at(point: Floats) -> tuple[float, Floats]:
        parts, shrinkage = (
            engine.fold(_objective, (imputer, replace(model, coef=point))),
            trained.penalties[:, None] * point,
        )
        return sum(v for v, _ in parts) + float(np.vdot(shrinkage, point)) / 2, sum((g for _, g in parts), shrinkage)

    def newton(gradient: Floats) -> Floats:
        return trained.curvature.solve(gradient) * sampled / engine.height

    if sampled >= ROWS_FOR_ONE_STEP * model.coef.size:
        return replace(model, coef=model.coef - newton(at(model.coef)[1]) + trained.step)
    return replace(model, coef=descend(at, model.coef, newton, MOST_PASSES, 1e-4)[0] + trained.step)
