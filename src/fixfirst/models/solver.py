"""Minimise  sum_i w_i loss(x_i coef, y_i) + sum_j penalty_j coef_j^2 / 2,  the intercept left free."""

from collections.abc import Callable

import numpy as np

from fixfirst.arrays import Floats
from fixfirst.models.curvature import Curvature
from fixfirst.models.design import Design
from fixfirst.models.losses import Loss, Squared

PENALTY = 1.0  # scikit-learn's alpha=1
TOLERANCE = 1e-8  # stop when a Newton step would take less than this share off the objective
STEPS_PER_HESSIAN = 4
MAX_HESSIANS = 30
ROUGH_ROWS, ROUGH_STEPS = 10_000, 10

Objective = Callable[[Floats], tuple[float, Floats]]


def ridge(width: int, penalty: float | Floats = PENALTY) -> Floats:
    """The penalty on each coefficient. The trace of one on the intercept keeps a class with no rows finite."""
    return np.concatenate([[1e-6], np.broadcast_to(penalty, width)[1:]])


def objective(design: Design, loss: Loss, y: Floats, weights: Floats, penalties: Floats) -> Objective:
    def at(coef: Floats) -> tuple[float, Floats]:
        losses, derivatives = loss.at(design.times(coef), y)
        shrinkage = penalties[:, None] * coef
        return float(weights @ losses + np.vdot(shrinkage, coef) / 2), design.sums(
            derivatives * weights[:, None]
        ) + shrinkage

    return at


def descend(
    at: Objective, start: Floats, newton: Callable[[Floats], Floats], steps: int, tolerance: float = TOLERANCE
) -> tuple[Floats, bool]:
    """L-BFGS that starts from `newton`, a guess at v -> H^-1 v. Returns where it got, and whether that is the end."""
    point, (value, gradient) = start, at(start)
    history: list[tuple[Floats, Floats, float]] = []
    scale = 1.0
    for _ in range(steps):
        direction, shares = gradient, []
        for moved, turned, product in reversed(history):
            shares.append(np.vdot(moved, direction) / product)
            direction = direction - shares[-1] * turned
        direction = scale * newton(direction)
        for (moved, turned, product), share in zip(history, reversed(shares), strict=True):
            direction = direction + (share - np.vdot(turned, direction) / product) * moved
        gain, length = float(np.vdot(gradient, direction)), 1.0
        if gain <= 2 * tolerance * abs(value):
            return point, True
        while not (tried := at(point - length * direction))[0] <= value - 1e-4 * length * gain:
            # The least of the parabola through what is known, kept within a safe range.
            length *= float(np.clip(np.nan_to_num(length * gain / (2 * (tried[0] - value + length * gain))), 0.05, 0.5))
            if length < 1e-12:
                return point, True
        moved, turned = -length * direction, tried[1] - gradient
        if (product := float(np.vdot(moved, turned))) > 0:
            history = [*history[-9:], (moved, turned, product)]
            scale = product / float(np.vdot(turned, newton(turned)))  # Nocedal and Wright (2006), equation 7.20
        point, (value, gradient) = point + moved, tried
    return point, False


def minimise(
    design: Design,
    loss: Loss,
    y: Floats,
    weights: Floats,
    penalty: float | Floats = PENALTY,
    start: Floats | None = None,
    tolerance: float = TOLERANCE,
) -> tuple[Floats, Curvature]:
    """The coefficients, width by outputs, and the Hessian at or near them."""
    penalties = ridge(design.width, penalty)
    coef = _rough(design, loss, y, weights, penalties) if start is None else start
    at = objective(design, loss, y, weights, penalties)
    # A Hessian costs about as many steps as a row has entries, so a wide table makes each one last longer.
    steps = STEPS_PER_HESSIAN + (design.dense.size + design.sparse.nnz) // max(2 * len(design), 1) + design.wide // 50
    for attempt in range(MAX_HESSIANS):
        curvature = Curvature.of(design, loss, coef, y, weights, penalties)
        coef, done = descend(at, coef, curvature.solve, steps * (1 + attempt // 2), tolerance)
        if done:
            break
    return coef, curvature


def _rough(design: Design, loss: Loss, y: Floats, weights: Floats, penalties: Floats) -> Floats:
    """A start near enough for its Hessian to serve: the fit to a sample of a long table, or else a few cheap steps."""
    if isinstance(loss, Squared):  # its Hessian is the same everywhere
        return np.zeros((design.width, 1))
    if (stride := len(design) // max(ROUGH_ROWS, 20 * design.width * y.shape[1])) > 2:
        some = slice(None, None, stride)
        return minimise(design.take(some), loss, y[some], weights[some], penalties / stride, tolerance=1e-5)[0]
    at, zero = objective(design, loss, y, weights, penalties), np.zeros((design.width, y.shape[1]))
    diagonal = (design.column_squares(weights) / 4 + penalties)[:, None] + 1e-9
    return descend(at, zero, lambda v: v / diagonal, ROUGH_STEPS, 1e-4)[0]
