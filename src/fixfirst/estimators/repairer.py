"""What a loop has learned about faults, as a transformer for new rows."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, TransformerMixin

from fixfirst.estimators.inputs import as_table, is_table
from fixfirst.tables.frames import as_block
from fixfirst.tables.patches import Patches
from fixfirst.tables.schema import ROW, Block, Schema
from fixfirst.tables.source import Source


class Repairer(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[misc,call-arg]
    """Returns the frame that it is given, with the same rows, index and columns, and the repairs in it.

    It learns from answers, never from `fit`, so a copy made by `clone` repairs just the same. The target is neither
    read nor changed, even if it is there.
    """

    def __init__(self, repairs: Callable[[Block], Patches], schema: Schema) -> None:
        self.repairs = repairs
        self.schema = schema

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def transform(self, X: Any) -> Any:
        table = as_table(X, self, list(self.get_feature_names_out()))
        source = Source.open(table)
        features = {column.name for column in self.schema.features}
        present = [c for c in self.schema.columns if c.name in features or c.name in source.names]
        present = [column for column in present if column.name != self.schema.target]
        absent = [c for c in self.schema.columns if c not in present]
        blanks = [pl.lit(None, pl.Float64 if c.numeric else pl.String).alias(c.name) for c in absent]
        patches = self.repairs(as_block(table, present).with_columns(blanks).select(ROW, *self.schema.names))
        repaired = source.frame(None, patches.filter(pl.col("column").is_in([column.name for column in present])))
        return repaired if is_table(X) else repaired.to_numpy()

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        names = [column.name for column in self.schema.features] if input_features is None else input_features
        return np.asarray(names, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
