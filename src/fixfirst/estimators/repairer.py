"""What a loop has learned about faults, as a transformer for new rows."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin

from fixfirst.errors import TableError
from fixfirst.estimators.inputs import as_table, is_table
from fixfirst.tables.frames import as_block, as_polars
from fixfirst.tables.names import matching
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

    def __repr__(self) -> str:
        return f"Repairer(<{len(self.schema.features)} features>)"

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def transform(self, X: Any) -> Any:
        source = Source.open(as_table(X, self, list(self.get_feature_names_out())))
        own_names = matching([name for name in self.schema.names if name != self.schema.target], source.names)
        needed = set(self.get_feature_names_out())
        present = [column for column in self.schema.columns if column.name in needed or column.name in own_names]
        absent = [column for column in self.schema.columns if column not in present]
        blanks = [pl.lit(None, pl.Float64 if column.numeric else pl.String).alias(column.name) for column in absent]
        block = as_block(source.frame(), present).with_columns(blanks).select(ROW, *self.schema.names)
        patches = pl.concat([self.repairs(block.slice(part.start, part.height)) for part in source.parts])
        renamed = patches.with_columns(pl.col("column").replace_strict(own_names, default=None)).drop_nulls("column")
        repaired = source.frame(None, renamed)
        output = getattr(self, "_sklearn_output_config", {}).get("transform", get_config()["transform_output"])
        if output == "polars":
            return as_polars(repaired)
        if output == "pandas" and source.pandas is None:
            return repaired.to_pandas()
        return repaired if is_table(X) else repaired.to_numpy()

    def set_output(self, *, transform: str | None = None) -> Self:
        """Return "pandas" or "polars" frames from now on; or, with "default", the kind of table that is given."""
        if transform not in (None, "default", "pandas", "polars"):
            raise TableError(f"The output is 'default', 'pandas' or 'polars', not {transform!r}.")
        if transform is not None:
            self._sklearn_output_config = {"transform": transform}  # under this name, `clone` copies it
        return self

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        names = [column.name for column in self.schema.features] if input_features is None else input_features
        return np.asarray(names, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
