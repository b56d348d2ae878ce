"""Choosing the default model's terms and penalties from the data.

A ridge penalty is a normal prior on a group of coefficients. Each group's penalty maximises the Laplace approximation
to the marginal likelihood, by MacKay's (1992) fixed point. An optional term stays if its Bayes factor, the
Savage-Dickey ratio, is large enough. Columns that are too many for that share one penalty, chosen on held-out rows.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from fixfirst.arrays import Floats, lottery, sums_by
from fixfirst.hyperparameters.model import MODEL
from fixfirst.models.curvature import cholesky, narrow_width
from fixfirst.models.design import Design
from fixfirst.models.encoder import Encoder
from fixfirst.models.losses import Loss, Squared
from fixfirst.models.solver import minimise
from fixfirst.models.terms import Spline, Term, pairs
from fixfirst.models.values import Values

OPTIONAL = ("calendar", "spline", "interaction", "days")
FIRST_PENALTY = 3.0  # where the search starts, and the mode of a weak gamma hyperprior
HYPERPRIOR = 0.5  # twice its shape
UPDATES = 8
ROUGH = 1e-5  # the solver's tolerance while searching


@dataclass(frozen=True, eq=False)
class Selection:
    encoder: Encoder
    penalties: Floats  # one for each column of the design
    start: Floats  # coefficients near the optimum


def select(
    encoder: Encoder, values: Values, loss: Loss, y: Floats, weights: Floats, wide_penalty: float | None = None
) -> Selection:
    """`encoder` is the plain encoding. A `wide_penalty` that is known already saves the search for it."""
    _, first, row = np.unique(values.rows, return_index=True, return_inverse=True)
    if len(values) > max(len(first), MODEL.selection_rows):  # one imputation of each row, drawn by their weights
        order, totals = np.argsort(row, kind="stable"), sums_by(row, weights)
        quantiles = totals.cumsum() - totals * lottery(0, "imputation", values.rows[first])
        drawn = order[np.searchsorted(weights[order].cumsum(), quantiles).clip(max=len(order) - 1)]
        values, y, weights = values.take(drawn), y[drawn], totals
    if (share := MODEL.selection_rows / len(values)) < 1:  # a prior's variance does not depend on the number of rows
        some = np.flatnonzero(lottery(0, "selection", values.rows) < share)
        values, y, weights = values.take(some), y[some], weights[some]
    encoder = encoder.flexible(values, weights)
    design = encoder.design(values)
    penalties = np.full(design.width, FIRST_PENALTY)
    if (width := narrow_width(design)) < design.width:
        penalties[width:] = wide_penalty or _held_out_penalty(design, values, loss, y, weights, penalties)
    if width == 1:
        return Selection(encoder, penalties, np.zeros((design.width, y.shape[1])))
    chosen = Selection(encoder, penalties, minimise(design, loss, y, weights, penalties, tolerance=1e3 * ROUGH)[0])
    derivatives = loss.at(design.times(chosen.start), y)[1] * weights[:, None]
    if interactions := _screened(encoder, values, derivatives):
        chosen = _having(chosen, [*encoder.terms, *interactions])
        design = chosen.encoder.design(values)
    return _empirical_bayes(chosen, design, loss, y, weights)


def _having(chosen: Selection, terms: list[Term]) -> Selection:
    """With other terms. Those that it had keep their penalties and coefficients."""
    encoder, known = chosen.encoder.having(terms), dict(zip(chosen.encoder.terms, chosen.encoder.slices, strict=True))
    width = encoder.slices[-1].stop if encoder.terms else 1
    penalties, start = np.full(width, FIRST_PENALTY), np.zeros((width, chosen.start.shape[1]))
    start[0] = chosen.start[0]
    for term, at in zip(encoder.terms, encoder.slices, strict=True):
        if term in known:
            penalties[at], start[at] = chosen.penalties[known[term]], chosen.start[known[term]]
    return Selection(encoder, penalties, start)


def _screened(encoder: Encoder, values: Values, derivatives: Floats) -> list[Term]:
    """The pairs of numbers whose interaction the additive fit most plainly lacks, by a score test."""
    splines = [term for term in encoder.terms if isinstance(term, Spline)]
    if len(splines) < 2:
        return []
    ranks = np.array([spline.rank(values) for spline in splines])
    waves = np.cos(np.pi * np.arange(1, 3)[:, None, None] * ranks).reshape(-1, len(values))
    waves -= waves.mean(axis=1, keepdims=True)
    scores = sum((waves * d @ waves.T) ** 2 / ((waves * d) ** 2 @ waves.T**2 + 1e-300) for d in derivatives.T)
    excess = (scores / derivatives.shape[1] - 1).reshape(2, len(splines), 2, -1).sum(axis=(0, 2))
    excess = excess[np.triu_indices(len(splines), 1)]
    found = pairs(splines, order=int(np.clip(len(values) ** 0.25, 3, 9)))
    return [found[at] for at in np.argsort(-excess)[: MODEL.most_pairs] if excess[at] > 2 * np.log(20 * len(found))]


def _empirical_bayes(chosen: Selection, design: Design, loss: Loss, y: Floats, weights: Floats) -> Selection:
    """Around the first fit the loss is taken to be quadratic, so that each update costs no pass over the rows."""
    encoder, width = chosen.encoder, narrow_width(design)
    eta, narrow = design.times(chosen.start), design.split(width)[0]
    losses, derivatives = loss.at(eta, y)
    hessians = [narrow.gram(each * weights) for each in loss.curvature(eta, y).T]
    first, gradient = chosen.start[:width], narrow.sums(derivatives * weights[:, None])
    groups = np.zeros(design.width, int)  # 0 is the intercept, 1 the linear terms together
    for number, (term, at) in enumerate(zip(encoder.terms, encoder.slices, strict=True), 2):
        groups[at] = 1 if term.kind == "linear" else number
    groups, penalties, dispersion = groups[:width], chosen.penalties.copy(), 1.0
    penalties[0], variance = 1e-6, float(np.cov(y[:, 0], aweights=weights + 1e-300, ddof=0))
    for _ in range(UPDATES):
        covariances = [_inverse(h + np.diag(penalties[:width])) for h in hessians]
        parts = zip(covariances, hessians, first.T, gradient.T, strict=True)
        coef = np.column_stack([covariance @ (h @ at - g) for covariance, h, at, g in parts])
        freedom = np.sum([1 - penalties[:width] * covariance.diagonal() for covariance in covariances], axis=0)
        if isinstance(loss, Squared):
            step = (coef - first)[:, 0]
            squares = 2 * (weights @ losses + gradient[:, 0] @ step) + step @ hessians[0] @ step
            dispersion = (max(squares, 0) + variance / 100 + 1e-300) / max(weights.sum() - freedom.sum(), 1)
        size = np.bincount(groups, (coef**2).sum(axis=1)) / dispersion
        used = penalties.copy()
        penalties[1:width] = ((np.bincount(groups, freedom) + HYPERPRIOR) / (size + HYPERPRIOR / FIRST_PENALTY))[
            groups[1:]
        ]

    def evidence(at: slice) -> float:
        blocks = [covariance[at, at] * used[at.start] for covariance in covariances]
        fits = [own[at] @ np.linalg.solve(b, own[at]) * used[at.start] for own, b in zip(coef.T, blocks, strict=True)]
        return float(sum(fits) / dispersion + sum(np.linalg.slogdet(block)[1] for block in blocks)) / 2

    kept = [
        term
        for term, at in zip(encoder.terms, encoder.slices, strict=True)
        if term.kind not in OPTIONAL or (at.stop <= width and evidence(at) > MODEL.least_evidence)
    ]
    start = chosen.start if len(hessians) > 1 else np.vstack([coef, chosen.start[width:]])
    return _having(Selection(encoder, penalties, start), kept)


def _inverse(matrix: Floats) -> Floats:
    lower = np.tril(lapack.dpotri(cholesky(matrix), lower=True)[0])
    inverse: Floats = lower + np.tril(lower, -1).T
    return inverse


def _held_out_penalty(
    design: Design, values: Values, loss: Loss, y: Floats, weights: Floats, penalties: Floats
) -> float:
    """Lower the penalty by factors of 3 until the held-out loss rises, and take the least of the parabola there."""
    held, penalties = lottery(0, "held out", values.rows) < 0.25, penalties.copy()
    tried: list[float] = []
    coef, penalty = None, 81.0
    while len(tried) < 3 or (tried[-1] < tried[-2] and len(tried) < 9):
        penalties[narrow_width(design) :] = penalty = penalty / 3
        coef = minimise(design, loss, y, weights * ~held, penalties, coef, 10 * ROUGH)[0]
        tried.append(float(loss.at(design.times(coef), y)[0] @ (weights * held)))
    before, middle, last = tried[-3:]
    bend = before - 2 * middle + last
    return float(penalty * 3 ** (1 + np.clip((last - before) / (2 * bend), -1, 1))) if bend > 0 else penalty * 3
