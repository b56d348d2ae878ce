"""The paper's update:  coef <- coef - step * g,  with  g = |R_clean|/|R| g_c + |R_dirty|/|R| g_s.

g is the gradient of a weighted loss, in which a row of R_clean stands for itself and the batch stands for R_dirty.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from fixfirst.arrays import Floats, Ints, Mask
from fixfirst.models.curvature import Curvature
from fixfirst.models.design import Design
from fixfirst.models.encoder import Encoder
from fixfirst.models.losses import Loss
from fixfirst.models.solver import Objective, objective, ridge
from fixfirst.tables.schema import Block

# The dirty model is trusted like this many rows for each coefficient, so that a level seen twice cannot run away.
DAMPING_ROWS = 20.0
LEAST_BEND = 0.05  # a model that is sure of every row has no curvature, and would take an endless step
LEAST_SPREAD = 1e-4

Stepper = Callable[[Floats], Floats]


@dataclass(frozen=True, eq=False)
class Rows:
    """Encoded rows, and how many rows of the table each stands for: none, if it has no target."""

    design: Design
    y: Floats
    weights: Floats

    @classmethod
    def of(cls, encoder: Encoder, block: Block) -> Rows:
        values = encoder.read(block)
        y, known = encoder.targets(values)
        return cls(encoder.design(values), y, known * 1.0)

    def take(self, which: Ints | Mask | slice) -> Rows:
        return Rows(self.design.take(which), self.y[which], self.weights[which])

    def weighted(self, factors: Floats | Mask | float) -> Rows:
        return replace(self, weights=self.weights * factors)

    def joined(self, more: Rows) -> Rows:
        # Always in one layout: it sets the order of summation, and a resumed run must agree to the last bit.
        dense = np.ascontiguousarray(np.vstack([self.design.dense, more.design.dense]))
        design = Design(dense, sparse.vstack([self.design.sparse, more.design.sparse], format="csr"))
        return Rows(design, np.vstack([self.y, more.y]), np.concatenate([self.weights, more.weights]))


def mean_loss(rows: Rows, loss: Loss, penalty: float) -> Objective:
    """The penalised loss per row of the table. Its gradient is the paper's g."""
    total = rows.weights.sum()
    return objective(rows.design, loss, rows.y, rows.weights / total, ridge(rows.design.width, penalty) / total)


def information(stands_for: Floats, table_rows: float) -> float:
    """How many uniformly drawn rows would give as sure a gradient as a batch whose rows have these weights.

    Only the batch's part of g is in doubt. Its variance is that of one row, times the sum of the squared weights.
    """
    return float(table_rows**2 / (stands_for @ stands_for))


def curved_steps(coef: Floats, known: Rows, loss: Loss, news: float, total: float, penalty: float) -> Stepper:
    """g -> news * (total * H + D)^-1 g.

    H is the mean curvature of the `known` rows; `news` is the information in this batch and `total` in all so far. As
    in a Kalman filter, each batch moves the model by its share of the evidence, whatever the units of the table. D
    is the trust in the dirty model, and `penalty` is per row.
    """
    weights = known.weights * (total / known.weights.sum())
    bend = float(weights @ loss.curvature(known.design.times(coef), known.y).mean(axis=1)) / total
    # Gross faults inflate the scale of a number, and leave its clean values a narrow band: trust it by their spread.
    spreads = np.ones(known.design.width)
    spreads[1 : known.design.dense.shape[1]] = known.design.dense[:, 1:].var(axis=0).clip(LEAST_SPREAD, 1)
    damping = DAMPING_ROWS * max(bend, LEAST_BEND) * spreads + ridge(known.design.width, penalty * total)
    curvature = Curvature.of(known.design, loss, coef, known.y, weights, damping)
    return lambda gradient: news * curvature.solve(gradient)


def summed_gradient(rows: Rows, loss: Loss, coef: Floats) -> Floats:
    return rows.design.sums(loss.at(rows.design.times(coef), rows.y)[1] * rows.weights[:, None])
