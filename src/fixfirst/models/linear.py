"""A fitted generalised additive model, linear in its coefficients, on a table's own columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fixfirst.arrays import Floats
from fixfirst.hyperparameters.model import MODEL
from fixfirst.models.encoder import Encoder, modelled
from fixfirst.models.losses import Loss, loss_named
from fixfirst.models.selection import select
from fixfirst.models.solver import minimise
from fixfirst.models.terms import Term
from fixfirst.models.values import Values
from fixfirst.tables.schema import Block, Schema


@dataclass(frozen=True, eq=False)
class LinearModel:
    encoder: Encoder
    kind: str  # "logistic", "svm" or "linear"
    coef: Floats  # one row per name in `encoder.names`, one column per output
    floor: float = -np.inf  # under which no number is predicted

    @classmethod
    def fit(
        cls,
        table: Block | Values,
        schema: Schema,
        kind: str,
        weights: Floats | None = None,
        shared: Sequence[Term] = (),
    ) -> LinearModel:
        """The default model, with its terms and penalties chosen from the data. Rows without a target are left out."""
        values = table if isinstance(table, Values) else Values.of(table, modelled(schema))
        weights = np.ones(len(values)) if weights is None else weights
        encoder = Encoder.fit(values, schema, weights, shared=shared)
        (y, known), loss = encoder.targets(values), loss_named(kind, len(encoder.classes))
        chosen = select(encoder, values, loss, y, weights * known)
        coef, _ = minimise(chosen.encoder.design(values), loss, y, weights * known, chosen.penalties, chosen.start)
        return cls(chosen.encoder, kind, coef).floored(values, y, weights * known)

    def floored(self, values: Values, y: Floats, weights: Floats) -> LinearModel:
        """With the floor that these training rows call for."""
        if self.encoder.classes:
            return self
        return replace(self, floor=floor_for(y[:, 0], weights, self.scores(values)[:, 0]))

    @property
    def loss(self) -> Loss:
        return loss_named(self.kind, len(self.encoder.classes))

    def scores(self, table: Block | Values) -> Floats:
        """The linear predictor, rows by outputs."""
        return self.encoder.design(table).times(self.coef)

    def predict(self, table: Block | Values) -> Floats:
        """The probabilities of `encoder.classes`, a column each; for regression, the value in one column."""
        return np.maximum(self.loss.predict(self.scores(table)), self.floor)


def floor_for(y: Floats, weights: Floats, fitted: Floats) -> float:
    """Zero for a target that is not negative, or its least value if the fit does go under zero; else no floor.

    A few negative values are taken for faults, unless the fit foretells them.
    """
    cost = weights @ ((np.maximum(fitted, 0) - y) ** 2 - (fitted - y) ** 2)
    if weights @ (y < 0) > MODEL.most_negative * weights.sum() or cost > 0:
        return -np.inf
    return float(y[(y >= 0) & (weights > 0)].min()) if weights @ (fitted < 0) > 0 else 0.0
