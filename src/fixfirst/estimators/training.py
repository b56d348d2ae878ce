"""The trees, or a user's estimator, as the audit trains and scores them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from fixfirst.arrays import Floats
from fixfirst.audit.folds import Split
from fixfirst.estimators.frames import Presentation, as_array
from fixfirst.inference.logit import softmax
from fixfirst.models.terms import Term
from fixfirst.models.trees import TreeModel
from fixfirst.strategies.base import Fitted
from fixfirst.tables.schema import Block


@dataclass(frozen=True, eq=False)
class Trainer:
    model: Any  # "trees", or an estimator
    presentation: Presentation
    split: Split
    seed: int

    @property
    def gives_probabilities(self) -> bool:
        regression = self.presentation.schema.task == "regression"
        return regression or isinstance(self.model, str) or hasattr(self.model, "predict_proba")

    def fit(self, versions: Block, terms: Sequence[Term]) -> Fitted:
        presentation = self.presentation
        versions, classes = presentation.labelled(versions)[0], pl.Series(dtype=pl.String)
        if presentation.schema.task == "classification":
            classes = versions.select(presentation.target.values()).to_series().unique().sort()
        if len(classes) == 1:
            return _OneClass(tuple(classes))
        if isinstance(self.model, str):
            return self.trees(versions, terms)
        from fixfirst.estimators.foreign import fit_foreign

        estimator, reader = fit_foreign(self.model, versions, presentation, self.seed, terms)
        return _Foreign(estimator, reader, tuple(classes), as_array(presentation.labels(classes)))

    def trees(self, versions: Block, terms: Sequence[Term]) -> TreeModel:
        versions = self.presentation.labelled(versions)[0]
        return TreeModel.fit(versions, self.presentation.schema, self.split.clusters(versions), self.seed, terms)


@dataclass(frozen=True)
class _OneClass:
    """What a fold predicts whose training rows hold one class, which most estimators refuse."""

    classes: tuple[str, ...]

    def predict(self, block: Block) -> Floats:
        return np.ones((block.height, 1))


@dataclass(frozen=True, eq=False)
class _Foreign:
    estimator: Any
    reader: Any
    classes: tuple[str, ...]
    labels: Any  # the classes as the estimator was given them

    def predict(self, block: Block) -> Floats:
        """Without probabilities, the decision function ranks the rows; without that too, the chosen class does."""
        if block.is_empty():
            return np.zeros((0, len(self.classes) or 1))
        estimator, x = self.estimator, self.reader(block)
        said = np.asarray(estimator.predict(x)).reshape(-1, 1)
        if not self.classes:
            return said.astype(np.float64)
        chosen = (said == self.labels) * 1.0
        if hasattr(estimator, "predict_proba"):
            ranks = estimator.predict_proba(x)
        elif hasattr(estimator, "decision_function"):
            scores = estimator.decision_function(x).reshape(block.height, -1)
            ranks = softmax(np.arcsinh(np.hstack([0 * scores, scores]) if scores.shape[1] == 1 else scores))
        else:
            return np.hstack([chosen, chosen])
        return np.hstack([ranks @ (np.asarray(estimator.classes_)[:, None] == self.labels), chosen])
