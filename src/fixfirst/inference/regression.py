"""Bayesian linear regression on the answers, averaged over a grid of prior variances by marginal likelihood.

    y = centre + sum over blocks of Z_b beta_b + f(row) + noise
    beta_b ~ N(0, sigma^2 tau_b),   f ~ GP(0, sigma^2 tau K)

with a conjugate prior on sigma^2. Each grid includes 0, so with no evidence the prediction is the centre itself.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from fixfirst.arrays import Floats
from fixfirst.inference.kernels import RowFeatures
from fixfirst.inference.logit import normalised

EXACT = 1e7  # a prior variance for an effect that leaves almost no noise
ROW_GRID = {0.0: 0.45, 0.03: 0.25, 0.1: 0.15, 0.3: 0.08, 1.0: 0.04, 10.0: 0.02, 1e3: 0.005, EXACT: 0.005}


class Block(NamedTuple):
    columns: Floats  # answers by columns, of about unit size
    grid: dict[float, float]  # prior variances, and the prior probability of each


class Regression(NamedTuple):
    centres: Floats  # the weight of each centre
    coef: Floats  # of the blocks' columns
    row_coef: Floats  # of the design's columns, as a matrix of one column
    sd: float  # of a new row about the prediction
    column: str | None  # the one that f rests on, if it does on one


def regress(
    y: Floats,
    centres: Floats,
    blocks: Sequence[Block],
    rows: RowFeatures,
    weights: Floats,
    variance: float,
    worth: float,
) -> Regression:
    """`centres` are answers by rival centres. The noise `variance` is believed as firmly as `worth` answers."""
    root = np.sqrt(weights / weights.mean())
    z, apart = np.hstack([block.columns for block in blocks]) * root[:, None], (y[:, None] - centres) * root[:, None]
    grid = list(product(*(block.grid.items() for block in blocks)))
    widths = [block.columns.shape[1] for block in blocks]
    sds = np.sqrt([np.repeat([tau for tau, _ in point], widths) for point in grid])
    log_priors = np.log([[p for _, p in point] for point in grid]).sum(axis=1)
    residuals = apart[:, :1] - z @ np.linalg.solve(z.T @ z + np.eye(z.shape[1]), z.T @ apart[:, :1])
    taus, freedom, spectra = np.array(list(ROW_GRID)), len(y) + worth, rows.spectra(residuals, root)
    # On a wide row the kernel is nearly diagonal, so the answers cannot tell a large f from noise. The prior must.
    logs, coefs, variances, too_large = [], [], [], 2 * np.log(np.maximum(taus / 0.2, 1))
    for spectrum in spectra:  # arrays are by tau, point of the grid, column and centre
        precisions = 1 / (1 + taus[:, None] * spectrum.values)
        zu, yu = spectrum.vectors.T @ z, spectrum.vectors.T @ apart
        scaled = zu.T * precisions[:, None, :]
        inner = (scaled @ zu)[:, None] * sds[:, :, None] * sds[:, None, :] + np.eye(z.shape[1])
        moments = (scaled @ yu)[:, None] * sds[:, :, None]
        solved = np.linalg.solve(inner, moments)
        squares = np.maximum((precisions @ yu**2)[:, None] - (solved * moments).sum(axis=2), 0) + worth * variance
        determinants = np.linalg.slogdet(inner)[1] - np.log(precisions).sum(axis=1)[:, None]
        priors = (np.log(list(ROW_GRID.values())) - too_large * (spectrum.column is None))[:, None] + log_priors
        priors += spectrum.log_prior
        logs.append((priors - determinants / 2)[:, :, None] - freedom / 2 * np.log(squares + 1e-300))
        coefs.append(solved * sds[:, :, None])
        variances.append(squares / freedom)
    posterior, row_coef, unexplained = normalised(np.array(logs)), np.zeros((rows.design.width, 1)), 0.0
    for spectrum, weight, coef, noise in zip(spectra, posterior, coefs, variances, strict=True):
        left = weight.sum(axis=1) @ apart.T - np.einsum("tgc,tgdc->td", weight, coef) @ z.T
        gains = taus[:, None] / (1 + taus[:, None] * spectrum.values)
        dual = spectrum.vectors @ (left @ spectrum.vectors * gains).sum(axis=0) * root
        row_coef += rows.primal(spectrum, dual[:, None])
        # The harmonic mean of the leave-one-out variances: the noise, and what the answers have not pinned down of f.
        unexplained += (weight * noise).sum(axis=(1, 2)) @ (1 / (1 - gains * spectrum.values).mean(axis=1))
    coef = np.einsum("ktgc,ktgdc->d", posterior, np.array(coefs))
    column = spectra[int(posterior.sum(axis=(1, 2, 3)).argmax())].column
    return Regression(posterior.sum(axis=(0, 1, 2)), coef, row_coef, float(np.sqrt(unexplained)), column)
