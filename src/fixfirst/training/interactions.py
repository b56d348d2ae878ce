"""Giving doubtful targets back the interactions that their imputation lacks, for a model that can learn them.

The posterior pulls a doubtful target toward an additive prediction, and so shrinks whatever is not additive. What trees
predict of the imputed targets, out of fold and beyond the additive model, is the rest of it. Each doubtful target is
moved that way, by a step that the answers choose: one step of EM, with the trees as the prior.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fixfirst.arrays import Floats, lottery
from fixfirst.hyperparameters.model import TREES
from fixfirst.inference.given import Given
from fixfirst.inference.logit import normalised, softmax
from fixfirst.inference.study import Study
from fixfirst.models.linear import LinearModel
from fixfirst.models.trees import TreeModel
from fixfirst.models.values import Values
from fixfirst.tables.schema import ROW, Block
from fixfirst.training.fitting import Imputer
from fixfirst.training.imputation import Imputations, as_block, impute, merged

BLENDS, STEPS = np.linspace(0, 1.25, 11), np.linspace(0, 6, 25)
STEP, STEP_SD = 0.5, 1.5  # the prior of the step
SMOOTHING = 0.005  # added to a probability, before its logarithm is taken


@dataclass(frozen=True, eq=False)
class Refined(Imputer):
    """An imputer whose doubtful targets follow the trees."""

    additive: LinearModel
    halves: Sequence[TreeModel]  # each was trained on the other half of the rows
    step: float = 0.0
    variance: float = 1.0  # of a number's imputation, on average

    def finished(self, rows: Imputations, block: Block) -> Imputations:
        return super().finished(self._moved(rows), block)

    def again(self, rows: Imputations) -> Imputations:
        """Rows that the plain imputer has finished."""
        return self.known.into(self._moved(rows), str(self.model.schema.target), self.model.classes)

    def beyond(self, values: Values) -> tuple[Floats, Floats]:
        """The additive prediction, and what the trees add to it: to the number, or to the log probabilities."""
        additive = self.additive.predict(values)
        trees, half = additive.copy(), _half(values, self.seed)
        for at, model in enumerate(self.halves):
            trees[half == at] = model.predict(values.take(half == at))
        return additive, np.log((trees + SMOOTHING) / (additive + SMOOTHING)) if self.halves[
            0
        ].classes else trees - additive

    def direction(self, rows: Imputations) -> Floats:
        """A number moves as far as it is in doubt. A class that is certain stays so by itself."""
        beyond = self.beyond(rows.values)[1]
        return beyond if self.halves[0].classes else beyond * (rows.variances / self.variance)[:, None]

    def _moved(self, rows: Imputations) -> Imputations:
        return replace(rows, targets=_tilted(rows.targets, self.step * self.direction(rows)))


def refined(
    study: Study, imputer: Imputer, rows: Imputations, default: Callable[[], LinearModel], given: Given
) -> Refined | None:
    """`rows` are imputations of the sample, and `default` fits their model. None if there is nothing to give back."""
    model, schema, target = imputer.model, study.schema, str(study.schema.target)
    narrow = [column for column in schema.features if column.role in ("number", "date", "category")]
    rows = rows.take(
        (lottery(0, "refining", rows.values.rows) * study.sample.height < TREES.refining_rows) & (rows.weights > 0)
    )
    if target not in model.models or len(narrow) < 2 or rows.weights.sum() < 20 * TREES.least_leaf:
        return None
    additive = default()
    doubt = rows.variances if model.classes is None else (rows.targets * (1 - rows.targets)).sum(axis=1)
    residuals = ((rows.targets - additive.predict(rows.values)) ** 2).sum(axis=1)
    if rows.weights @ doubt <= TREES.least_doubt * (rows.weights @ residuals):
        return None
    halves, half = [], _half(rows.values, imputer.seed)
    for others in (half != 0, half != 1):
        versions = merged(as_block(rows.take(others), study.sample, schema, model.classes, imputer.seed))
        if versions[target].n_unique() < max(len(model.class_names), 2):
            return None
        halves.append(TreeModel.fit(versions, schema, versions[ROW].to_numpy(), imputer.seed, study.wide_terms))
    variance = float(np.average(doubt, weights=rows.weights))
    found = Refined(model, imputer.known, imputer.drops, imputer.count, imputer.seed, additive, halves, 0.0, variance)
    start, beyond = found.beyond(rows.values)
    blend = BLENDS[np.argmin([rows.weights @ _losses(_tilted(start, b * beyond), rows.targets) for b in BLENDS])]
    return replace(found, step=float(blend * _step(found, blend, given))) if blend else None


def _step(found: Refined, blend: float, given: Given) -> float:
    """Its posterior mean, from the answers."""
    model, target = found.model, str(found.model.schema.target)
    values = model.read(given.answers.seen)[1]
    imputed = impute(model, values, model.judge(values), 1, found.seed)
    true = found.known.into(imputed, target, model.classes)
    weights = given.informative() * found.known.trusted[target] * true.weights * (imputed.weights > 0)
    direction = blend * found.direction(imputed)
    losses = np.array([weights @ _losses(_tilted(imputed.targets, step * direction), true.targets) for step in STEPS])
    if model.classes is None:  # with the variance profiled out
        losses = weights.sum() / 2 * np.log(losses + 1e-300)
    return float(STEPS @ normalised(-losses - ((STEPS - STEP) / STEP_SD) ** 2 / 2))


def _half(values: Values, seed: int) -> Floats:
    return np.floor(2 * lottery(seed, "half", values.rows))


def _tilted(targets: Floats, move: Floats) -> Floats:
    return targets + move if targets.shape[1] == 1 else softmax(np.log(targets + 1e-300) + move)


def _losses(predicted: Floats, targets: Floats) -> Floats:
    each = (predicted - targets) ** 2 if targets.shape[1] == 1 else -targets * np.log(predicted + SMOOTHING)
    losses: Floats = each.sum(axis=1)
    return losses
