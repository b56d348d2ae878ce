"""Gradient-boosted trees on a table's own columns, by scikit-learn's HistGradientBoosting.

Numbers and dates go in as they are, and categories natively. Trees make little of thousands of weak features, so
text and vectors enter as a linear model's out-of-fold score (stacking; Wolpert, 1992).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from fixfirst.arrays import Floats, Ints, lottery
from fixfirst.hyperparameters.model import MODEL, TREES
from fixfirst.models.encoder import Encoder, modelled
from fixfirst.models.features import Dense
from fixfirst.models.linear import LinearModel, floor_for
from fixfirst.models.losses import loss_named
from fixfirst.models.selection import ROUGH, select
from fixfirst.models.solver import minimise
from fixfirst.models.terms import YEAR, Term
from fixfirst.models.values import MISSING, Values, positions
from fixfirst.tables.schema import WEIGHT, Block, Schema


@dataclass(frozen=True, eq=False)
class TreeModel:
    schema: Schema
    classes: tuple[str, ...]  # empty for regression
    levels: dict[str, pl.Series]  # of each category; any other level counts as missing
    plain: tuple[str, ...]  # the numbers and dates
    short: tuple[Term, ...]  # vectors of few coordinates, which the trees also read directly
    stacked: LinearModel | None
    booster: Any = None
    floor: float = -np.inf

    @classmethod
    def fit(cls, versions: Block, schema: Schema, clusters: Ints, seed: int, shared: Sequence[Term] = ()) -> TreeModel:
        """Every version has a target and a `_weight`. Those of one cluster are held out together."""
        values, weights = Values.of(versions, modelled(schema)), versions[WEIGHT].to_numpy()
        encoder = Encoder.fit(values, schema, weights, shared=shared)
        y, turns = encoder.targets(values)[0], lottery(seed, "trees", clusters)
        wide = [term for term in encoder.terms if isinstance(term, Dense) or term.kind == "words"]
        own = [c for c in schema.features if not any(c.name in term.columns for term in wide)]
        levels = {c.name: _commonest(values, c.name, weights) for c in own if c.role == "category"}
        plain = tuple(c.name for c in own if c.role in ("number", "date"))
        short = [t for t in wide if t.kind == "vector" and len(t.names) <= TREES.short]
        stacked, scores = None, y[:, :0]
        if wide:
            stacked, scores = _stacked(encoder.having(wide), replace(values, rows=clusters), y, weights, turns)
        model = cls(schema, encoder.classes, levels, plain, tuple(short), stacked)
        x = model._features(values, scores)
        x[:, np.isnan(x).all(axis=0)] = 0  # which the library cannot bin
        labels = y[:, 0] if y.shape[1] == 1 else y.argmax(axis=1)
        booster = _boosted(x, labels, weights, turns, len(levels), seed, classes=bool(encoder.classes))
        floor = -np.inf if encoder.classes else floor_for(y[:, 0], weights, booster.predict(x))
        return replace(model, booster=booster, floor=floor)

    def predict(self, block: Block | Values) -> Floats:
        """The probabilities of `classes`, a column each; for regression, the value in one column."""
        if not len(x := self._read(block)):
            return np.zeros((0, len(self.classes) or 1))
        predicted: Floats = self.booster.predict_proba(x) if self.classes else self.booster.predict(x)[:, None]
        return np.maximum(predicted, self.floor)

    def scores(self, block: Block) -> Floats:
        """The log odds of the second class, or a score for each of more."""
        scores: Floats = self.booster.decision_function(self._read(block)).reshape(block.height, -1)
        return scores

    def _read(self, table: Block | Values) -> Floats:
        values = table if isinstance(table, Values) else Values.of(table, self.schema.features)
        return self._features(
            values, np.zeros((len(values), 0)) if self.stacked is None else self.stacked.scores(values)
        )

    def _features(self, values: Values, scores: Floats) -> Floats:
        """The categories come first."""
        parts = []
        for name, levels in self.levels.items():
            codes = np.append(positions(values.levels[name], levels), np.int32(MISSING))[values[name]]
            parts.append(np.where(codes == MISSING, np.nan, codes))
        for name in self.plain:
            parts.append(days := values[name])
            if self.schema[name].role == "date":
                parts += [(np.floor(days) + 3) % 7, days % YEAR, days % 1]  # the week from Monday, the season, the hour
        return np.column_stack([*parts, *(term.encode(values) for term in self.short), scores, np.zeros(len(values))])


def _commonest(values: Values, name: str, weights: Floats) -> pl.Series:
    counts = np.bincount(values[name] - MISSING, weights, len(values.levels[name]) + 1)[1:]
    kept = np.argsort(-counts, kind="stable")[: TREES.most_levels]
    return values.levels[name].gather(kept[counts[kept] >= MODEL.least_count]).sort()


def _stacked(encoder: Encoder, values: Values, y: Floats, weights: Floats, turns: Floats) -> tuple[LinearModel, Floats]:
    """A linear model of these terms, and each row's score by a fit without its fold."""
    kind = "logistic" if encoder.classes else "linear"
    loss = loss_named(kind, len(encoder.classes))
    chosen = select(encoder, values, loss, y, weights)
    design, folds, scores = chosen.encoder.design(values), (turns * TREES.folds).astype(int), np.zeros(y.shape)
    for fold in np.unique(folds):
        held = folds == fold
        coef = minimise(design, loss, y, weights * (~held | held.all()), chosen.penalties, tolerance=10 * ROUGH)[0]
        scores[held] = design.take(held).times(coef)
    coef = minimise(design, loss, y, weights, chosen.penalties, chosen.start, ROUGH)[0]
    return LinearModel(chosen.encoder, kind, coef), scores


def _boosted(x: Floats, y: Any, weights: Floats, turns: Floats, categories: int, seed: int, *, classes: bool) -> Any:
    """The number of trees is chosen on held-out clusters, since the library's own split would part a row's versions."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    rows = float(weights.sum())
    booster = (HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor)(
        learning_rate=TREES.learning_rate,
        max_iter=TREES.most_trees,
        max_leaf_nodes=int(np.clip(np.sqrt(rows) / 6, 4, 31)),
        min_samples_leaf=int(np.clip(rows / 20, 2, TREES.least_leaf) * len(y) / rows) or 1,
        l2_regularization=TREES.penalty,
        max_features=0.5 if x.shape[1] > 8 else 1.0,
        categorical_features=list(range(categories)) or None,
        early_stopping=True,
        tol=0,
        random_state=seed % 2**32,
    )
    held, trees = turns < TREES.held_out, TREES.unchecked_trees
    kept = ~held
    if classes:  # the library wants no new class among the held-out rows
        held = held & np.isin(y, y[kept])
    if min(weights[held].sum(), weights[kept].sum()) >= TREES.least_leaf and len(np.unique(y[kept])) > 1:
        some = x[kept]
        some[:, np.isnan(some).all(axis=0)] = 0
        booster.fit(some, y[kept], weights[kept], X_val=x[held], y_val=y[held], sample_weight_val=weights[held])
        trees = max(int(np.argmax(booster.validation_score_)), 1)
    return booster.set_params(max_iter=trees, early_stopping=False).fit(x, y, weights)
