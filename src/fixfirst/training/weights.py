"""The one robust weight: the probability that a row's features and its target belong together.

A row that was joined to the wrong record has features that agree with each other, so no cell looks wrong. Only its
target gives it away. Where the answers show such rows, each row's target comes from the model or, at their rate, from
the target's marginal (Lahiri and Larsen, 2005), and the model is fitted by EM.
"""

from dataclasses import dataclass, replace

import numpy as np

from fixfirst.arrays import Floats, Ints
from fixfirst.models.linear import LinearModel
from fixfirst.training.imputation import Imputations


@dataclass(frozen=True, eq=False)
class Mismatches:
    rate: float
    model: LinearModel
    marginal: Floats  # the share of each class; or a number's mean and variance
    variance: float  # of a number about the model
    checked: Ints  # the `_row` of the answers, which need no weight

    @classmethod
    def fit(cls, rate: float, model: LinearModel, rows: Imputations, weights: Floats, checked: Ints) -> Mismatches:
        """`weights` are those of the last step."""
        marginal = np.average(rows.targets, axis=0, weights=rows.weights)
        if model.encoder.classes:
            return cls(rate, model, marginal, 0.0, checked)
        total = np.average((rows.targets - marginal)[:, 0] ** 2, weights=rows.weights)
        own = np.average((rows.targets - model.predict(rows.values))[:, 0] ** 2, weights=weights)
        return cls(rate, model, np.append(marginal, total + 1e-300), float(own) + 1e-300, checked)

    def weighted(self, rows: Imputations) -> Imputations:
        predicted = self.model.predict(rows.values)
        if self.model.encoder.classes:
            own, other = (predicted * rows.targets).sum(axis=1), rows.targets @ self.marginal
        else:
            own, other = (
                np.exp(-((rows.targets[:, 0] - mean) ** 2) / variance / 2) / np.sqrt(variance)
                for mean, variance in ((predicted[:, 0], self.variance), self.marginal)
            )
        together = (1 - self.rate) * own / ((1 - self.rate) * own + self.rate * other + 1e-300)
        return replace(rows, weights=rows.weights * np.where(np.isin(rows.values.rows, self.checked), 1, together))
