"""The design matrix: a dense part for numbers beside a sparse part for levels and words."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from fixfirst.arrays import Floats, Ints, Mask


@dataclass(frozen=True, eq=False)
class Design:
    """Column 0 is the intercept."""

    dense: Floats
    sparse: sparse.csr_array

    def __len__(self) -> int:
        return len(self.dense)

    @property
    def width(self) -> int:
        return int(self.dense.shape[1] + self.sparse.shape[1])

    def times(self, coef: Floats) -> Floats:
        """X @ coef, for a width-by-k `coef`."""
        split = self.dense.shape[1]
        product: Floats = self.dense @ coef[:split].astype(self.dense.dtype, copy=False) + self.sparse @ coef[split:]
        return product

    def sums(self, per_row: Floats) -> Floats:
        """X' @ per_row, for a rows-by-k `per_row`."""
        return np.vstack([self.dense.T @ per_row.astype(self.dense.dtype, copy=False), self.sparse.T @ per_row])

    def gram(self, weights: Floats) -> Floats:
        """X' diag(weights) X."""
        dense, ones = self.dense * weights[:, None], self.sparse
        data = ones.data * np.repeat(weights, np.diff(ones.indptr))
        weighted = sparse.csr_array((data, ones.indices, ones.indptr), shape=ones.shape)
        mixed = ones.T @ dense
        return np.block([[self.dense.T @ dense, mixed.T], [mixed, (ones.T @ weighted).toarray()]])

    def squares(self) -> Floats:
        """The squared length of each row."""
        lengths: Floats = np.einsum("ij,ij->i", self.dense, self.dense) + self.sparse @ np.ones(self.sparse.shape[1])
        return lengths

    def column_squares(self, weights: Floats) -> Floats:
        """The diagonal of the Gram matrix. The sparse part holds only zeros and ones."""
        return np.concatenate([weights @ self.dense**2, self.sparse.T @ weights])

    def take(self, which: Ints | Mask | slice) -> "Design":
        return Design(self.dense[which], self.sparse[which])

    def to_numpy(self) -> Floats:
        return np.hstack([self.dense, self.sparse.toarray()])
