"""Blocks as a learner expects them: features and labels in the types of the user's own table."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from fixfirst.tables.cells import text_cells, typed
from fixfirst.tables.edits import widened
from fixfirst.tables.names import matching
from fixfirst.tables.pandas_frames import from_pandas
from fixfirst.tables.schema import WEIGHT, Block, Column, Schema
from fixfirst.tables.source import Source


@dataclass(frozen=True, eq=False)
class Presentation:
    """How the user's table held its features and its target. Of the cells it keeps only the levels of a dtype."""

    schema: Schema
    dtypes: pl.Schema
    pandas: Mapping[str, Any] | None  # the dtypes in pandas, if the table came from there

    @classmethod
    def of(cls, source: Source, schema: Schema) -> Presentation:
        own = matching([column.name for column in schema.features] + [str(schema.target)], source.names)
        dtypes = pl.Schema({name: source.dtypes[found] for name, found in own.items()})
        if source.pandas is None:
            return cls(schema, dtypes, None)
        in_pandas = dict(zip(source.names, source.pandas.dtypes, strict=True))
        return cls(schema, dtypes, {name: in_pandas[found] for name, found in own.items()})

    @property
    def target(self) -> Column:
        return self.schema[str(self.schema.target)]

    def features(self, block: Block) -> Any:
        """Each column in the table's dtype, or the nearest that holds it. Numbers held as text are parsed."""
        frame = pl.DataFrame([self._feature(block, column) for column in self.schema.features])
        if self.pandas is None:
            return frame
        import pandas as pd

        return pd.DataFrame({values.name: _in_pandas(values, self.pandas[values.name]) for values in frame})

    def settled(self, versions: Block) -> Presentation:
        """With the levels that answers have added, so that each has the same code in every later frame."""
        features = self.features(versions)
        if self.pandas is None:
            enums = {name: dtype for name, dtype in features.schema.items() if dtype == pl.Enum}
            return replace(self, dtypes=pl.Schema({**self.dtypes, **enums}))
        categories = {name: dtype for name, dtype in features.dtypes.items() if dtype == "category"}
        return replace(self, pandas={**self.pandas, **categories})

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
        if self.pandas is None:
            return self.features(versions), y, weights
        return self.features(versions), y.to_pandas(), weights.to_pandas()

    def _feature(self, block: Block, column: Column) -> pl.Series:
        dtype = self.dtypes[column.name]
        levels = dtype in (pl.Enum, pl.Categorical) or (self.pandas and self.pandas[column.name] == "category")
        if column.role == "number" and not levels:
            numbers = block.select(column.values().alias(column.name)).to_series()
            own = numbers.cast(dtype, strict=False) if dtype.is_integer() or dtype.is_float() else numbers
            return own if dtype.is_float() or own.eq_missing(numbers).all() else numbers
        texts = block.select(column.text()).to_series()
        values = typed(texts, widened(dtype, column.numeric, texts))
        return texts if values is None else values


def _in_pandas(values: pl.Series, own: Any) -> Any:
    import pandas as pd

    if isinstance(own, pd.CategoricalDtype):
        known = text_cells(from_pandas(pd.DataFrame({"level": own.categories}), ["level"]).to_series())
        texts = text_cells(values)
        new = values.filter(~texts.is_in(known.implode())).unique().sort()
        levels = pl.concat([known, text_cells(new)])
        codes = texts.replace_strict(levels, range(len(levels)), default=-1, return_dtype=pl.Int64)
        categories = own.categories.append(pd.Index(new.to_list())) if len(new) else own.categories
        return pd.Series(pd.Categorical.from_codes(codes.to_numpy(), categories, own.ordered))
    column = values.to_pandas()
    if values.dtype.is_numeric() and not pd.api.types.is_numeric_dtype(own):
        return column  # numbers that were text
    if own.kind in "iub" and (values.dtype.is_float() or values.dtype == pl.String):
        return column  # a cast would cut them short
    if own.kind in "iub" and values.has_nulls() and isinstance(own, np.dtype):
        return column.astype("boolean" if own.kind == "b" else str(values.dtype))
    try:
        return column.astype(own)
    except TypeError, ValueError:  # junk in new rows, such as a word among dates
        return column


def as_array(labels: pl.Series) -> np.ndarray[Any, Any]:
    return labels.to_numpy(writable=True)
