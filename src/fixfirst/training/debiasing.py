"""The debiasing step: the audit corrects the model where the imputations fall short.

The clean table's gradient is the imputed table's plus the design-weighted differences on the answers. That is
ActiveClean's update (Krishnan et al., 2016) with the imputations as a control variate. A few hundred answers can
estimate only a few directions, so the Newton step is confined to the intercept, the model's scale and the effect of
each faulty column, and is shrunk by empirical Bayes toward no step at all.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from fixfirst.arrays import Floats, sums_by
from fixfirst.inference.logit import normalised
from fixfirst.models.encoder import WIDE
from fixfirst.models.linear import LinearModel
from fixfirst.training.imputation import Imputations

SIZES = {0.0: 0.7, 1.0: 0.12, 4.0: 0.1, 20.0: 0.06, 200.0: 0.02}  # the bias's variance over the noise's, and its prior
MOST_COLUMNS = 6


def debiased(
    model: LinearModel,
    table: Imputations,
    true: Imputations,
    imputed: Imputations,
    weights: Floats,
    faulty: Collection[str],
) -> LinearModel:
    """`true` and `imputed` are the answered rows, and `weights` the unanswered rows of `table` that each stands for."""
    step = 1 + len(table) // 4000
    table, directions = table.take(np.arange(0, len(table), step)), _directions(model, faulty)
    if (weights > 0).sum() < 2 * len(directions):
        return model

    def along(rows: Imputations) -> tuple[Floats, Floats]:
        """The scores, and how they move in each direction."""
        design = model.encoder.design(rows.values)
        return design.times(model.coef), np.array([design.times(direction) for direction in directions])

    scores, moves = along(table)
    second = model.loss.curvature(scores, table.y) * table.weights[:, None] * step
    values, vectors = np.linalg.eigh(np.einsum("aik,ik,bik->ab", moves, second, moves))
    kept = values > 1e-6 * values.max(initial=1e-300)
    whitening = vectors[:, kept] / np.sqrt(values[kept])
    differences = np.zeros((len(weights), len(directions)))
    for sign, rows in ((1, true), (-1, imputed)):
        scores, moves = along(rows)
        gradients = np.einsum("aik,ik->ai", moves, model.loss.at(scores, rows.y)[1]) * rows.weights
        differences += sign * np.column_stack([sums_by(rows.of, each, len(weights)) for each in gradients])
    parts = differences @ whitening * weights[:, None]
    if not parts.any():
        return model
    noise, axes = np.linalg.eigh(parts.T @ parts)
    noise, gradient = noise + noise.mean() / 4, parts.sum(axis=0) @ axes
    bias = np.array(list(SIZES))[:, None] * np.median(noise)
    posterior = normalised(
        np.log(list(SIZES.values())) - (gradient**2 / (noise + bias) + np.log(noise + bias)).sum(axis=1) / 2
    )
    shares = whitening @ axes @ (posterior @ (bias / (noise + bias)) * gradient)
    return replace(model, coef=model.coef - np.tensordot(shares, directions, 1))


def _directions(model: LinearModel, faulty: Collection[str]) -> Floats:
    """Each output's intercept, the whole model, and the parts of it that rest on the weightiest faulty columns."""
    coef, parts = model.coef, []
    for name in faulty:
        part = np.zeros(coef.shape)
        for term, at in zip(model.encoder.terms, model.encoder.slices, strict=True):
            part[at] = coef[at] * (name in term.columns)
        parts.append(part)
    intercepts = np.zeros((coef.shape[1], *coef.shape))
    intercepts[:, 0] = np.eye(coef.shape[1])
    weightiest = sorted((part for part in parts if part.any()), key=lambda part: -np.abs(part).max())[:MOST_COLUMNS]
    whole = np.vstack([0 * coef[:1], coef[1:]])
    for term, at in zip(model.encoder.terms, model.encoder.slices, strict=True):
        whole[at] *= term.kind not in WIDE  # words fit each answer by itself, and would confirm their own scale
    return np.array([*intercepts, *(part / (np.abs(part).max() or 1) for part in (whole, *weightiest))])
