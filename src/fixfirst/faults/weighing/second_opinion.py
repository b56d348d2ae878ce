"""The answers' own say on flipped labels, for flips that follow none of the shapes that the table was fitted to.

For each class k that a flip leads from, a logistic regression on the answers alone gives
    log odds(k against the label seen) = fitted log odds * (1 + b) + log odds before the label was seen * c + a_flip.
Its chances are mixed with the fitted ones, by how much better it accounts for the answers (Laplace's approximation).
"""

from dataclasses import dataclass

import numpy as np

from fixfirst.arrays import Floats, Ints
from fixfirst.faults.weighing.flips import SLIP
from fixfirst.models.losses import Logistic, sigmoid

SUREST = 5.0  # log odds are drawn in to this, so that what the fit rules out can be brought back
SHIFT, SLOPES = 1.2, (0.3, 0.3)  # the priors' standard deviations, of a and of b and c
NEWTON_STEPS = 8


def _log_odds(chances: Floats, rows: Ints, classes: Ints, seen: Ints) -> Floats:
    log_odds: Floats = np.log(chances[rows, classes] + 1e-30) - np.log(chances[rows, seen[rows]] + 1e-30)
    return log_odds


def _options(before: Floats, after: Floats, seen: Ints, owner: Ints) -> tuple[Ints, Ints, Floats, Floats]:
    """Each row and class that a flip allows: the two, their fitted log odds, and the regression's features."""
    rows, classes = np.nonzero((owner >= 0) & (seen < owner.shape[1])[:, None])
    fitted, prior = (_log_odds(chances, rows, classes, seen) for chances in (after, before))
    return rows, classes, fitted, np.column_stack([fitted, prior]).clip(-SUREST, SUREST)


@dataclass(frozen=True, eq=False)
class SecondOpinion:
    slopes: Floats
    shifts: Floats  # per flip
    weight: float

    @classmethod
    def of(cls, before: Floats, after: Floats, seen: Ints, owner: Ints, truth: Ints, flips: int) -> "SecondOpinion":
        """Arrays are per answer. `owner` is the flip from each class, or -1."""
        rows, classes, fitted, features = _options(before, after, seen, owner)
        told = (truth[rows] == classes) | (truth[rows] == seen[rows])
        design = np.hstack([features, np.eye(flips)[owner[rows, classes]]])[told] * [*SLOPES, *[SHIFT] * flips]
        y, start, loss = (truth[rows] == classes)[told, None] * 1.0, features[told, :1], Logistic()
        point, bend = np.zeros((2 + flips, 1)), np.eye(2 + flips)
        for _ in range(NEWTON_STEPS):
            eta = start + design @ point
            bend = design.T @ (design * loss.curvature(eta, y)) + np.eye(2 + flips)
            step = np.linalg.solve(bend, design.T @ loss.at(eta, y)[1] + point)
            point -= step / max(1.0, np.abs(step).max())

        def nats(eta: Floats) -> float:
            return float(-np.log(np.exp(-loss.at(eta, y)[0]) + SLIP).sum())

        stated = (np.vdot(point, point) + np.linalg.slogdet(bend)[1]) / 2
        weight = sigmoid(np.array(nats(fitted[told, None]) - nats(start + design @ point) - stated))
        return cls(point[:2, 0] * SLOPES, point[2:, 0] * SHIFT, float(weight))

    def mixed(self, before: Floats, after: Floats, seen: Ints, owner: Ints) -> Floats:
        rows, classes, _, features = _options(before, after, seen, owner)
        odds = np.zeros_like(after)
        odds[rows, classes] = np.exp(features[:, 0] + features @ self.slopes + self.shifts[owner[rows, classes]])
        odds[rows, seen[rows]] = 1
        totals = odds.sum(axis=1, keepdims=True)
        chances: Floats = after + self.weight * (totals > 0) * (odds / np.maximum(totals, 1) - after)
        return chances
