"""How much of the loss cleaning could still remove.

With d the clean table's gradient less the imputed table's, and H the Hessian, a Newton step gains d'H^-1 d / 2. The
audit estimates d from the answers' differences g_i, with design weights w_i, so the gain is a U-statistic in
G_ij = g_i'H^-1 g_j. Its pairs measure what the imputations get wrong systematically, which more answers will teach. Its
diagonal measures what is particular to each row, which only that row's own answer mends.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from fixfirst.arrays import Floats, Ints
from fixfirst.audit.estimates import Predicted
from fixfirst.audit.metrics import Metric
from fixfirst.hyperparameters.values import VALUES
from fixfirst.inference.logit import softmax
from fixfirst.models.design import Design
from fixfirst.models.terms import Levels
from fixfirst.training.fitting import Trained
from fixfirst.training.imputation import Imputations

MOST_ANSWERS = 3000  # in G, whose size is their square


class Gain(NamedTuple):
    """As shares of the loss."""

    systematic: float
    particular: float
    sd: float

    @property
    def value(self) -> float:
        return float(np.clip(max(self.systematic, 0) + self.particular, 0, 1))

    def bound(self, reviewed: int) -> float:
        """An upper bound that holds at every look at once. The risk is spent as 1 / k^2 over doublings of the rows."""
        doublings = 1 + np.log2(max(reviewed / VALUES.fewest_reviewed, 1))
        return float(self.value - ndtri(VALUES.stop_risk * 6 / (np.pi * doublings) ** 2) * self.sd)

    def bought_by(self, rows: int, reviewed: int, height: int) -> float:
        """The systematic part falls as 1 / answers, and the rest with the share of the rows that is left."""
        share = min(rows / max(height - reviewed, 1), 1)
        return min(max(self.systematic, 0) * max(rows / (reviewed + rows), share) + self.particular * share, self.value)


def _products(trained: Trained, true: Imputations, imputed: Imputations, answers: Ints) -> Floats:
    """G, for some of the answers."""
    model, parts = trained.model, [part.take(np.isin(part.of, answers)) for part in (true, imputed)]
    first, second = (model.encoder.design(part.values) for part in parts)
    both = Design(
        np.vstack([first.dense, second.dense]), sparse.vstack([first.sparse, second.sparse], "csr"), first.wide
    )
    derivatives = model.loss.at(both.times(model.coef), np.vstack([part.y for part in parts]))[1]
    signed = np.concatenate([parts[0].weights, -parts[1].weights])
    where = np.searchsorted(answers, np.concatenate([part.of for part in parts])), np.arange(len(signed))
    mixing = sparse.csr_array((signed, where), (len(answers), len(signed)))
    return trained.curvature.inner_products(both, derivatives, mixing)


def _new_levels(trained: Trained, true: Imputations, imputed: Imputations, answers: Ints, weights: Floats) -> Floats:
    """What G gains from a coefficient for each level that the answers bring in and the model lacks."""
    model, found = trained.model, np.zeros((len(answers), len(answers)))
    rows, before = (part.take(np.isin(part.of, answers)) for part in (true, imputed))
    rows, before = (part.take(np.unique(part.of, return_index=True)[1]) for part in (rows, before))
    if len(rows) != len(answers) or len(before) != len(answers):
        return found
    scores = model.scores(rows.values)
    derivatives = model.loss.at(scores, rows.y)[1] * rows.weights[:, None]
    curvature = float(model.loss.curvature(scores, rows.y).mean())
    for term, at in zip(model.encoder.terms, model.encoder.slices, strict=True):
        if isinstance(term, Levels):
            codes = rows.values[term.column]
            new = (term.encode(rows.values).sum(axis=1) == 0) & (codes != before.values[term.column]) & (codes >= 0)
            same = (codes[:, None] == codes) & new[:, None] & new
            found += same * (derivatives @ derivatives.T) / (trained.penalties[at.start] + curvature * (same @ weights))
    return found


def gain_left(
    trained: Trained, true: Imputations, imputed: Imputations, weights: Floats, total_loss: float, share: float
) -> Gain:
    """`weights` are the sample's unanswered rows that each answer stands for. The sample is a `share` of the table."""
    if not len(answers := np.flatnonzero(weights > 0)):
        return Gain(0.0, 0.0, 0.0)
    answers = answers[:: 1 + len(answers) // MOST_ANSWERS]
    inner, weights = (
        _products(trained, true, imputed, answers),
        weights[answers] * weights.sum() / weights[answers].sum(),
    )
    inner += _new_levels(trained, true, imputed, answers, weights)
    pairs = inner * weights * weights[:, None]
    own = weights * inner.diagonal() * share
    np.fill_diagonal(pairs, 0)
    by_answer, squares, count = pairs.sum(axis=1), float((pairs**2).sum()), max(int((weights > 0).sum()), 1)
    # Hoeffding's decomposition: the degenerate part, the linear part, and the diagonal's own noise.
    linear = max(float(by_answer @ by_answer - by_answer.sum() ** 2 / count) - squares, 0)
    variance = squares / 2 + linear + float(own @ own - own.sum() ** 2 / count) / 4
    return Gain(
        float(pairs.sum()) / 2 / total_loss, float(own.sum()) / 2 / total_loss, math.sqrt(max(variance, 0)) / total_loss
    )


def in_metric(gain: float, loss: float, table: Predicted, metric: Metric) -> float:
    """What a share of the loss is worth in the metric.

    The predictions are taken for the truth, and are scored again with enough noise to cost that much loss.
    """
    step, gain = 1 + len(table.of) // 4000, min(gain, 0.9)
    predictions, weights = table.predictions[::step], table.weights[::step]
    noise = np.random.default_rng(0).standard_normal((4, *predictions.shape))
    noise = np.concatenate([noise, -noise])
    if predictions.shape[1] == 1:
        # The target's variance stays what it is, so the noise goes into the truth.
        variances, truths = np.full(len(weights), loss * (1 - gain)), predictions + noise[0] * np.sqrt(gain * loss)
        worse = [predictions]
    else:
        curvature = float(np.average((predictions * (1 - predictions)).sum(axis=1), weights=weights)) + 1e-9
        moved = np.log(predictions + 1e-12) + noise * np.sqrt(2 * gain * loss / curvature)
        variances, truths = np.zeros(len(weights)), predictions
        worse = [softmax(each) for each in moved]

    def score(each: Floats) -> float:
        rows = Predicted(each, truths, variances, weights, np.arange(len(weights)))
        return float(metric.value(rows.totals(metric, np.ones(len(weights)))))

    return max((score(truths) - float(np.mean([score(each) for each in worse]))) * (1 if metric.rises else -1), 0.0)
