"""A user's own encodings of columns: `features={"notes": transformer}`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from fixfirst.errors import WorkError
from fixfirst.estimators.embeddings import Embedder
from fixfirst.models.features import Embedded, Matrix, fit_term, meanings
from fixfirst.models.terms import Term
from fixfirst.models.values import Values
from fixfirst.tables.schema import Block, Column, Schema

REFUSALS = (ValueError, TypeError, KeyError, IndexError, AttributeError)


@dataclass(frozen=True, eq=False)
class Transformer:
    """A fitted transformer or a function, and the form in which it takes a column."""

    fitted: Any
    pandas: bool
    frame: bool = False

    def given(self, cells: pl.Series) -> Any:
        if cells.dtype == pl.List:
            return np.nan_to_num(cells.list.to_array(int(cells.list.len().max() or 1)).to_numpy())  # type: ignore[arg-type]
        shaped = cells.to_frame() if self.frame else cells
        return shaped.to_pandas() if self.pandas else shaped

    def __call__(self, cells: pl.Series) -> Matrix:
        numbers = getattr(self.fitted, "transform", self.fitted)(self.given(cells))
        numbers = sparse.csr_array(numbers, dtype=float) if sparse.issparse(numbers) else np.asarray(numbers, float)
        if numbers.ndim not in (1, 2) or numbers.shape[0] != len(cells):
            raise WorkError(
                f"The transformer of {cells.name!r} made an array of shape {numbers.shape} from {len(cells):,} cells. "
                "It must give one row of numbers for each."
            )
        return numbers.reshape(len(cells), -1)


def own_terms(features: Mapping[str, Any], sample: Block, schema: Schema, seed: int, *, pandas: bool) -> list[Term]:
    """Each transformer is fitted once, on the sample's filled cells and without the target."""
    values = Values.of(sample, [schema[name] for name in features])
    return [_term(schema[name], Transformer(features[name], pandas), values, seed) for name in sorted(features)]


def embedded_terms(model: str | None, texts: Sequence[Column], sample: Block, cache: Path | None) -> list[Term]:
    """The sentence embeddings of these columns, if a `model` is named."""
    if model is None:
        return []
    values = Values.of(sample, texts)
    return [fit_term(column, Embedder(model, cache), values, Embedded) for column in texts]


def _term(column: Column, transformer: Transformer, values: Values, seed: int) -> Term:
    """Nothing declares whether a transformer takes one column or a table, so it is offered each in turn."""
    from fixfirst.estimators.foreign import seeded

    cells, errors = meanings(column, values, values[column.name][~values.missing(column.name)]), []
    for offer in (transformer, replace(transformer, frame=True)):
        try:
            if hasattr(offer.fitted, "get_params"):
                offer = replace(offer, fitted=seeded(offer.fitted, seed))
            if hasattr(offer.fitted, "fit"):
                offer.fitted.fit(offer.given(cells))
            return fit_term(column, offer, values)
        except REFUSALS as error:
            errors.append(error)
    cause = " ".join(str(errors[0]).split())
    raise WorkError(
        f"The transformer of {column.name!r} failed on that column, as a series and as a frame: {cause} It is fitted "
        "without the target, and must give numbers."
    ) from errors[0]
