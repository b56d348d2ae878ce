"""Fitting the default model to imputations: on the sample, and from there on the whole of a larger table."""

from dataclasses import dataclass, replace

import numpy as np

from fixfirst.arrays import Floats
from fixfirst.engines.base import Engine
from fixfirst.inference.error_model import ErrorModel
from fixfirst.inference.study import Study
from fixfirst.models.curvature import Curvature
from fixfirst.models.linear import LinearModel
from fixfirst.models.losses import loss_named
from fixfirst.models.selection import select
from fixfirst.models.solver import descend, minimise, objective, ridge
from fixfirst.tables.schema import Block
from fixfirst.training.imputation import Imputations, Known, as_block, impute
from fixfirst.unwanted import Drops

ROWS_FOR_ONE_STEP = 150  # of the sample, per coefficient: with so many, one Newton step leaves a negligible error
MOST_PASSES = 15
TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Trained:
    model: LinearModel
    penalties: Floats
    curvature: Curvature  # summed over the rows that it was trained on


def train(study: Study, rows: Imputations, classes: tuple[str, ...], kind: str) -> Trained:
    rows, loss = rows.take(np.flatnonzero(rows.weights > 0)), loss_named(kind, len(classes))
    encoder = replace(study.encoder(rows.values, rows.weights), classes=classes)
    chosen = select(encoder, rows.values, loss, rows.y, rows.weights, study.wide_penalty)
    design = chosen.encoder.design(rows.values)
    coef, curvature = minimise(design, loss, rows.y, rows.weights, chosen.penalties, chosen.start, TOLERANCE)
    return Trained(LinearModel(chosen.encoder, kind, coef), ridge(design.width, chosen.penalties), curvature)


@dataclass(frozen=True, eq=False)
class Imputer:
    """A picklable function from any block to its rows to train on, with the answers in."""

    model: ErrorModel
    known: Known
    drops: Drops | None
    count: int
    seed: int

    def imputations(self, block: Block) -> Imputations:
        values = self.model.read(block)[1]
        return self.finished(impute(self.model, values, self.model.judge(values), self.count, self.seed), block)

    def finished(self, rows: Imputations, block: Block) -> Imputations:
        if self.drops is not None:
            rows = replace(rows, weights=rows.weights * (1 - self.drops.probabilities(block))[rows.of])
        return self.known.into(rows, str(self.model.schema.target), self.model.classes)

    def __call__(self, block: Block) -> Block:
        return as_block(self.imputations(block), block, self.model.schema, self.model.classes, self.seed)


def _objective(block: Block, state: tuple[Imputer, LinearModel]) -> tuple[float, Floats]:
    imputer, model = state
    rows = imputer.imputations(block)
    return objective(model.encoder.design(rows.values), model.loss, rows.y, rows.weights, np.zeros(len(model.coef)))(
        model.coef
    )


def on_whole_table(trained: Trained, imputer: Imputer, engine: Engine, sampled: int) -> LinearModel:
    """The sample's fit, taken on to the whole table's with the sample's Hessian. Each step costs a pass."""
    model = trained.model

    def at(point: Floats) -> tuple[float, Floats]:
        parts, shrinkage = (
            engine.fold(_objective, (imputer, replace(model, coef=point))),
            trained.penalties[:, None] * point,
        )
        return sum(v for v, _ in parts) + float(np.vdot(shrinkage, point)) / 2, sum((g for _, g in parts), shrinkage)

    def newton(gradient: Floats) -> Floats:
        return trained.curvature.solve(gradient) * sampled / engine.height

    if sampled >= ROWS_FOR_ONE_STEP * model.coef.size:
        return replace(model, coef=model.coef - newton(at(model.coef)[1]))
    return replace(model, coef=descend(at, model.coef, newton, MOST_PASSES, 1e-4)[0])
