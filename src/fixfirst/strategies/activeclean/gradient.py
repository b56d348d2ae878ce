"""ActiveClean's importance sampling: a row's chance goes with the length of the gradient that it will have once clean.

A row's gradient is x r', with r the slope of the loss. Its clean values are not known yet, so the mean change that
cleaning has made to each feature (dx), and through the target to the slope (dr), stands in for its own:

    |x + dx| |r((x + dx) coef, y) + dr|

To first order in the changes, that is the Taylor estimate of Krishnan et al.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fixfirst.arrays import Floats
from fixfirst.audit.draws import Draw
from fixfirst.models.linear import LinearModel
from fixfirst.strategies.activeclean.rounds import Round, Start
from fixfirst.strategies.activeclean.sampling import Request, Sampler, lot
from fixfirst.strategies.activeclean.update import Rows
from fixfirst.tables.schema import Block


@dataclass(frozen=True, eq=False)
class GradientLot(Sampler):
    uniform: float
    count: float = 0.0  # of the rows behind the two sums
    feature_changes: Floats | float = 0.0
    slope_changes: Floats | float = 0.0

    def after(self, round: Round) -> GradientLot:
        truth, seen = (rows.take(slice(-round.size, None)) for rows in (round.so_far.cleaned, round.so_far.seen))
        model, weights = round.start.model, round.shares * round.size * truth.weights
        moved = truth.design.sums(weights[:, None]) - seen.design.sums(weights[:, None])
        eta = truth.design.times(round.after)
        turned = (weights * seen.weights) @ (model.loss.at(eta, truth.y)[1] - model.loss.at(eta, seen.y)[1])
        return GradientLot(
            self.uniform, self.count + float(weights.sum()), self.feature_changes + moved, self.slope_changes + turned
        )

    def lengths(self, model: LinearModel, rows: Rows) -> Floats:
        """Each row's expected gradient length; 0 if it has no target."""
        shift = np.broadcast_to(self.feature_changes / max(self.count, 1), (rows.design.width, 1))
        squares = rows.design.squares() + 2 * rows.design.times(shift)[:, 0] + np.vdot(shift, shift)
        _, slopes = model.loss.at(rows.design.times(model.coef) + shift.T @ model.coef, rows.y)
        slopes = slopes + self.slope_changes / max(self.count, 1)
        lengths: Floats = np.sqrt(np.maximum(squares, 0) * np.einsum("ik,ik->i", slopes, slopes)) * rows.weights
        return lengths

    def _appeal(self, model: LinearModel, usual: float, block: Block) -> Floats:
        rows = Rows.of(model.encoder, block)
        relative = np.where(rows.weights > 0, self.lengths(model, rows) / usual, 1.0)
        return self.uniform + (1 - self.uniform) * relative

    def draw(self, start: Start, coef: Floats, request: Request) -> Draw:
        model = replace(start.model, coef=coef)
        usual = float(self.lengths(model, start.sample).sum() / start.sample.weights.sum()) or 1.0
        return lot(start, request, partial(self._appeal, model, usual))
