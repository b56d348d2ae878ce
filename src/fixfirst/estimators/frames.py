"""Blocks as a learner expects them: features and labels in the types of the user's own table."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from fixfirst.strategies.base import WEIGHT
from fixfirst.tables.cells import typed
from fixfirst.tables.schema import Block, Column, Schema
from fixfirst.tables.source import Source


@dataclass(frozen=True, eq=False)
class Presentation:
    """How the user's table held its columns. It keeps none of the table."""

    schema: Schema
    dtypes: pl.Schema
    pandas: bool

    @classmethod
    def of(cls, source: Source, schema: Schema) -> "Presentation":
        return cls(schema, source.dtypes, pandas=source.pandas is not None)

    @property
    def target(self) -> Column:
        return self.schema[str(self.schema.target)]

    def features(self, block: Block) -> Any:
        """Numbers are parsed, so that junk is missing. Any other column is as the table held it."""
        frame = pl.DataFrame([self._feature(block, column) for column in self.schema.features])
        return frame.to_pandas() if self.pandas else frame

    def labels(self, classes: pl.Series) -> pl.Series:
        """Classes, which are text inside fixfirst, as the numbers or truth values that the table held."""
        dtype = self.dtypes[self.target.name]
        values = typed(classes, dtype) if dtype.is_integer() or dtype.is_float() or dtype == pl.Boolean else None
        return classes if values is None else values

    def labelled(self, versions: Block) -> tuple[Block, pl.Series]:
        """The versions that a learner can use, and their targets."""
        versions = versions.filter(self.target.values().is_not_null(), pl.col(WEIGHT) > 0)
        y = versions.select(self.target.values().alias(self.target.name)).to_series()
        return versions, self.labels(y) if self.schema.task == "classification" else y

    def training_set(self, versions: Block) -> tuple[Any, Any, Any]:
        versions, y = self.labelled(versions)
        weights = versions[WEIGHT].cast(pl.Float64).rename("weight")
        return self.features(versions), *((y.to_pandas(), weights.to_pandas()) if self.pandas else (y, weights))

    def _feature(self, block: Block, column: Column) -> pl.Series:
        if column.role == "number":
            return block.select(column.values().alias(column.name)).to_series()
        texts, dtype = block.select(column.text()).to_series(), self.dtypes[column.name]
        values = typed(texts, dtype)
        return texts if values is None else values


def as_array(labels: pl.Series) -> np.ndarray[Any, Any]:
    return labels.to_numpy(writable=True)
