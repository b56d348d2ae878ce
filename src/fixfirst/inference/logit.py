"""Bayesian conditional logit (McFadden, 1974): each row takes one of several options, with a normal prior on the
coefficients. This is how the answers judge, and correct, what the table's likelihood proposes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fixfirst.arrays import Floats, Ints

IMPOSSIBLE = -600.0  # a log probability


def log_softmax(scores: Floats) -> Floats:
    columns = np.ascontiguousarray(scores.T)  # reductions along a short axis are slow
    shifted = columns - columns.max(axis=0)
    logs: Floats = (shifted - np.log(np.exp(shifted).sum(axis=0))).T
    return logs


def softmax(scores: Floats) -> Floats:
    return np.exp(log_softmax(scores))


def normalised(log_weights: Floats | Sequence[float]) -> Floats:
    return softmax(np.reshape(log_weights, (1, -1))).reshape(np.shape(log_weights))


class Logit(NamedTuple):
    coef: Floats  # the posterior mode
    evidence: float  # the log marginal likelihood, by Laplace's approximation


def fit_logit(features: Floats, offset: Floats, chosen: Ints, weights: Floats, mean: Floats, sd: Floats) -> Logit:
    """`features` are rows by options by coefficients. A coefficient whose `sd` is 0 is held at its `mean`."""
    offset, scaled, every = offset + features @ mean, features[:, :, sd > 0] * sd[sd > 0], np.arange(len(chosen))

    def at(point: Floats) -> tuple[float, Floats]:
        logs = log_softmax(offset + scaled @ point)
        return float(weights @ logs[every, chosen] - point @ point / 2), np.exp(logs)

    point = np.zeros(scaled.shape[2])
    value, p = at(point)
    for _ in range(30):
        centred = scaled - np.einsum("io,iod->id", p, scaled)[:, None, :]
        root = (centred * np.sqrt(p * weights[:, None])[:, :, None]).reshape(p.size, len(point))
        hessian, gradient = root.T @ root + np.eye(len(point)), weights @ centred[every, chosen] - point
        step = np.linalg.solve(hessian, gradient)
        if gradient @ step < 1e-4:
            break
        while (tried := at(point + step))[0] < value and np.abs(step).max() > 1e-9:
            step /= 2
        point, (value, p) = point + step, tried
    coef = mean.astype(np.float64)
    coef[sd > 0] += sd[sd > 0] * point
    return Logit(coef, value - float(np.linalg.slogdet(hessian)[1]) / 2)


def averaged(fits: Sequence[Logit], log_priors: Sequence[float]) -> list[tuple[float, Floats]]:
    """Bayesian model averaging: each model's posterior probability and coefficients, less the negligible ones."""
    weights = normalised([fit.evidence + prior for fit, prior in zip(fits, log_priors, strict=True)])
    weights = np.where(weights > 0.01, weights, 0)
    return [(float(w / weights.sum()), fit.coef) for w, fit in zip(weights, fits, strict=True) if w]
