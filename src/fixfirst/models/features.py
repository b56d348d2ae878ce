"""Terms for columns that something else turns into numbers: vectors, sentence embeddings, and a user's transformer."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
import polars as pl
from scipy import sparse

from fixfirst.arrays import Floats, Ints, sums_by
from fixfirst.hyperparameters.model import MODEL
from fixfirst.models.values import DAY, Values
from fixfirst.tables.dates import DATETIME
from fixfirst.tables.schema import Column

Matrix = Any  # a numpy array or a sparse one
Transform = Callable[[pl.Series], Matrix]  # from a column's values, none of them missing, to a row of numbers for each


def vectors(cells: pl.Series) -> Floats:
    """The transform of a column that holds its own vectors. A junk cell gives NaN."""
    length = cells.list.len().max() or 1
    return cells.list.to_array(int(length)).to_numpy().astype(np.float64)  # type: ignore[arg-type]


def meanings(column: Column, values: Values, distinct: Any) -> pl.Series:
    """Entries of the column's array as a transformer takes them: numbers, dates, texts or lists of numbers."""
    if column.name in values.levels:
        texts = values.levels[column.name].gather(distinct).alias(column.name)
        return column.read(texts) if column.role == "vector" else texts
    numbers = pl.Series(column.name, distinct)
    return (numbers * DAY).round().cast(pl.Datetime("ms")).cast(DATETIME) if column.role == "date" else numbers


def _distinct(name: str, values: Values) -> tuple[Any, Ints]:
    """The column's distinct entries, and where each row's is among them: -1 if it is missing."""
    filled, at = ~values.missing(name), np.full(len(values), -1)
    distinct, at[filled] = np.unique(values[name][filled], return_inverse=True)
    return distinct, at


@dataclass(frozen=True, eq=False)
class Dense:
    """Standardised coordinates under one penalty; of very many, the leading principal components. Missing is zero."""

    kind: ClassVar[str] = "vector"
    column: Column
    transform: Transform
    centre: Floats
    basis: Matrix  # from the transform's columns to the term's
    _known: list[tuple[pl.Series, Matrix]] = field(default_factory=list)  # the training levels, encoded

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_known": []}

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column.name,)

    @property
    def names(self) -> list[str]:
        return [f"{self.column.name}: {self.kind} {at}" for at in range(1, self.basis.shape[1] + 1)]

    def encode(self, values: Values) -> Matrix:
        name = self.column.name
        distinct, at = _distinct(name, values)
        parts = [m[distinct[distinct < len(k)]] for k, m in self._known if values.levels[name].head(len(k)).equals(k)]
        if len(new := distinct[sum(part.shape[0] for part in parts) :]):
            parts.append(self.scaled(self.transform(meanings(self.column, values, new))))
        return self._stacked(parts)[at]

    def scaled(self, matrix: Matrix) -> Matrix:
        if matrix.shape[1] != len(self.centre):  # every cell was junk
            return np.zeros((len(matrix), self.basis.shape[1]), np.float32)
        return (np.nan_to_num(matrix - self.centre, posinf=0, neginf=0) @ self.basis).astype(np.float32)

    def _stacked(self, parts: list[Matrix]) -> Matrix:
        return np.vstack([*parts, np.zeros((1, self.basis.shape[1]), np.float32)])


class Embedded(Dense):
    """A text's sentence embedding. It sits beside the text's words, and does not replace them."""

    kind: ClassVar[str] = "embedding"


class Sparse(Dense):
    """A transformer's sparse output, penalised as words are: its commonest columns, with rows of about unit length."""

    kind: ClassVar[str] = "words"

    def scaled(self, matrix: Matrix) -> Matrix:
        return sparse.csr_array(matrix @ self.basis)

    def _stacked(self, parts: list[Matrix]) -> Matrix:
        return sparse.vstack([*parts, sparse.csr_array((1, self.basis.shape[1]))], format="csr")


def fit_term(column: Column, transform: Transform, values: Values, kind: type[Dense] = Dense) -> Dense:
    name = column.name
    distinct, at = _distinct(name, values)
    if name in values.levels:  # all of them, so that a code is a row of the matrix
        distinct, at = np.arange(len(values.levels[name])), values[name]
    if not len(distinct):
        return kind(column, transform, np.zeros(0), np.zeros((0, 0)))
    matrix, counts = transform(meanings(column, values, distinct)), sums_by(at + 1, np.ones(len(at)), len(distinct) + 1)
    if sparse.issparse(matrix):
        term: Dense = Sparse(column, transform, np.zeros(0), _commonest(matrix, counts[1:]))
    else:
        term = kind(column, transform, *_standardising(matrix, counts[1:]))
    return replace(term, _known=[(values.levels[name], term.scaled(matrix))]) if name in values.levels else term


def _commonest(matrix: Matrix, counts: Floats) -> Matrix:
    rows = counts @ (matrix != 0)
    kept = np.sort(np.argsort(-rows, kind="stable")[: min(2 * MODEL.most_grams, int((rows > 0).sum()))])
    length = np.sqrt(counts @ matrix.power(2).sum(axis=1) / counts.sum()) or 1.0
    return sparse.eye_array(matrix.shape[1], format="csc")[:, kept] / length


def _standardising(matrix: Floats, counts: Floats) -> tuple[Floats, Matrix]:
    known = np.isfinite(matrix)
    rows, matrix = np.maximum(counts @ known, 1), np.where(known, matrix, 0)
    centre = counts @ matrix / rows
    apart = (matrix - centre) * known * np.sqrt(counts)[:, None]
    spread = np.sqrt((apart**2).sum(axis=0) / rows)
    kept = np.flatnonzero(spread > 1e-9 * np.abs(centre))
    scales = np.sqrt(min(MODEL.vector_variance / max(len(kept), 1), 1)) / spread[kept]
    basis = sparse.csr_array((scales, (kept, np.arange(len(kept)))), shape=(len(centre), len(kept)))
    if len(kept) > MODEL.most_coordinates:
        some = apart[:: 1 + len(apart) // MODEL.selection_rows] @ basis
        return centre, basis @ np.linalg.eigh(some.T @ some)[1][:, : -MODEL.most_coordinates - 1 : -1]
    return centre, basis
