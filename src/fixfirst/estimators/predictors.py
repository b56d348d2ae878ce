"""A classifier and a regressor that read raw columns: by name, in any order, with junk and unseen levels."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, column_or_1d

from fixfirst.arrays import Floats
from fixfirst.audit.folds import Split
from fixfirst.errors import TableError
from fixfirst.estimators.foreign import fit_foreign
from fixfirst.estimators.frames import Presentation, as_array
from fixfirst.estimators.inputs import as_table, is_table
from fixfirst.estimators.training import Trainer
from fixfirst.models.linear import LinearModel
from fixfirst.models.terms import Term
from fixfirst.tables.cells import text_cells
from fixfirst.tables.frames import as_block
from fixfirst.tables.roles import infer_schema
from fixfirst.tables.schema import ANSWER, WEIGHT, Block, Column, Schema, Task
from fixfirst.tables.source import Source

LABEL = ANSWER  # the name of y among the columns of X, none of which can be called this


class _Predictor(BaseEstimator):  # type: ignore[misc]
    """A loop hands one out fitted. `fit` starts afresh on the rows that it is given, and takes them as clean.

    `model` names a linear model or "trees", or is any estimator. `columns` says how to read the features; by default
    their roles are inferred. `terms` are a loop's fitted transformers and embeddings. Once fitted, it has `linear_`,
    `trees_` or `estimator_`.
    """

    _task: ClassVar[Task]

    def __init__(
        self, model: Any = None, columns: tuple[Column, ...] | None = None, seed: int = 0, terms: tuple[Term, ...] = ()
    ) -> None:
        self.model = model
        self.columns = columns
        self.seed = seed
        self.terms = terms

    def __repr__(self) -> str:
        return f"{type(self).__name__}({'' if self.model is None else repr(self.model)})"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        table = as_table(X, self, [column.name for column in self.columns] if self.columns else None)
        source = Source.open(table)
        columns = self.columns or _inferred(source, named=is_table(X))
        block, labels = as_block(table, columns), self._labels(y)
        weights = _weights(sample_weight, len(labels))
        check_consistent_length(range(block.height), labels, weights)
        target = Column(LABEL, "number", numeric=True) if self._task == "regression" else Column(LABEL, "category")
        schema = Schema((*columns, target), LABEL, self._task)
        cells = labels.cast(pl.Float64) if target.numeric else text_cells(labels)
        versions = block.with_columns(cells, pl.Series(WEIGHT, weights)).filter(pl.col(WEIGHT) > 0)
        if not target.numeric and versions[LABEL].n_unique() < 2:
            raise TableError("The labels hold only one class, so there is nothing to learn. Give rows of two or more.")
        presentation = replace(
            Presentation.of(source, schema), dtypes=pl.Schema({**source.dtypes, LABEL: labels.dtype})
        )
        if self._foreign or self.model == "trees":
            return self._adopt_trained(Trainer(self.model, presentation, Split(), self.seed), versions)
        loss = self.model or ("linear" if target.numeric else "logistic")
        linear = LinearModel.fit(versions, schema, loss, versions[WEIGHT].to_numpy(), self.terms)
        return self._adopt_linear(linear, presentation)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _labels(self, y: Any) -> pl.Series:
        if y is None:
            raise TableError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        dtype = None if self._task == "classification" else np.float64
        labels = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=dtype, input_name="y")
        if self._task == "classification":
            check_classification_targets(labels[:: 1 + len(labels) // 5000])  # it sorts them, which is slow for text
        return pl.Series(LABEL, labels.tolist() if labels.dtype == object else labels)

    def _adopt_linear(self, linear: LinearModel, presentation: Presentation) -> Self:
        self.linear_ = linear
        return self._naming(linear.encoder.classes, presentation)

    def _naming(self, names: tuple[str, ...], presentation: Presentation) -> Self:
        if self._task == "classification":
            classes = as_array(presentation.labels(pl.Series(names, dtype=pl.String)))
            self._order = np.argsort(classes)  # as text, 10 comes before 2
            self.classes_ = classes[self._order]
        return self._reading(presentation.schema)

    def _adopt_trained(self, trainer: Trainer, versions: Block) -> Self:
        presentation = trainer.presentation
        if not self._foreign:
            self.trees_ = trainer.trees(versions, self.terms)
            return self._naming(self.trees_.classes, presentation)
        self.estimator_, self._reader = fit_foreign(self.model, versions, presentation, self.seed, self.terms)
        if self._task == "classification":
            self.classes_ = self.estimator_.classes_
        return self._reading(presentation.schema)

    def _reading(self, schema: Schema) -> Self:
        self._features = schema.features
        self.feature_names_in_ = np.array([column.name for column in schema.features], dtype=object)
        self.n_features_in_ = len(schema.features)
        return self

    @property
    def _foreign(self) -> bool:
        return self.model is not None and not isinstance(self.model, str)

    def _block(self, X: Any) -> Block:
        check_is_fitted(self)
        return as_block(as_table(X, self, list(self.feature_names_in_)), self._features)

    def _delegated(self, method: str, X: Any) -> Any:
        block = self._block(X)
        return getattr(self.estimator_, method)(self._reader(block))

    def _outputs(self, X: Any) -> Floats:
        block = self._block(X)
        return (self.trees_ if self.model == "trees" else self.linear_).predict(block)


def _offers(method: str) -> Any:
    return available_if(lambda self: not self._foreign or hasattr(self.model, method))


class Classifier(ClassifierMixin, _Predictor):  # type: ignore[misc]
    _task = "classification"

    def predict(self, X: Any) -> Any:
        if self._foreign:
            return self._delegated("predict", X)
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    @_offers("predict_proba")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        return self._delegated("predict_proba", X) if self._foreign else self._outputs(X)[:, self._order]

    @_offers("decision_function")  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Any:
        if self._foreign:
            return self._delegated("decision_function", X)
        block = self._block(X)
        scores = (self.trees_ if self.model == "trees" else self.linear_).scores(block)
        return scores[:, self._order] if scores.shape[1] > 1 else scores[:, 0] * (1 if self._order[0] == 0 else -1)


class Regressor(RegressorMixin, _Predictor):  # type: ignore[misc]
    _task = "regression"

    def predict(self, X: Any) -> Any:
        return self._delegated("predict", X) if self._foreign else self._outputs(X)[:, 0]


def from_linear(linear: LinearModel, presentation: Presentation, terms: tuple[Term, ...] = ()) -> Any:
    return _unfitted(linear.kind, presentation.schema, 0, terms)._adopt_linear(linear, presentation)


def from_trainer(trainer: Trainer, versions: Block, terms: tuple[Term, ...]) -> Any:
    return _unfitted(trainer.model, trainer.presentation.schema, trainer.seed, terms)._adopt_trained(trainer, versions)


def _unfitted(model: Any, schema: Schema, seed: int, terms: tuple[Term, ...]) -> _Predictor:
    return (Classifier if schema.task == "classification" else Regressor)(model, tuple(schema.features), seed, terms)


def _inferred(source: Source, *, named: bool) -> tuple[Column, ...]:
    """An array of numbers is all features: it has no names by which to tell an id."""
    roles = {name: "number" for name, dtype in source.dtypes.items() if dtype.is_numeric() and not named}
    return tuple(infer_schema(source.sample(), roles=roles).features)


def _weights(sample_weight: Any, height: int) -> Floats:
    if sample_weight is None:
        return np.ones(height)
    weights: Floats = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.ndim != 1 or weights.min() < 0 or not weights.any():
        raise TableError("Sample weights must be one number for each row, none negative and not all zero.")
    return weights
