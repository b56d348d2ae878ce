"""The design matrix: a dense part for numbers beside a sparse part for levels and words."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from fixfirst.arrays import Floats, Ints, Mask


@dataclass(frozen=True, eq=False)
class Design:
    """Column 0 is the intercept. The last `wide` columns are too many for a full Hessian."""

    dense: Floats
    sparse: sparse.csr_array
    wide: int = 0

    def __len__(self) -> int:
        return len(self.dense)

    @property
    def width(self) -> int:
        return int(self.dense.shape[1] + self.sparse.shape[1])

    @cached_property
    def _transposed(self) -> sparse.csc_array:
        return self.sparse.T

    def times(self, coef: Floats) -> Floats:
        """X @ coef, for a width-by-k `coef`."""
        split = self.dense.shape[1]
        product: Floats = self.dense @ coef[:split].astype(self.dense.dtype, copy=False) + self.sparse @ coef[split:]
        return product

    def sums(self, per_row: Floats) -> Floats:
        """X' @ per_row, for a rows-by-k `per_row`."""
        return np.vstack([self.dense.T @ per_row.astype(self.dense.dtype, copy=False), self._transposed @ per_row])

    def gram(self, weights: Floats) -> Floats:
        """X' diag(weights) X."""
        dense, ones = self.dense * weights[:, None], self.sparse
        data = ones.data * np.repeat(weights, np.diff(ones.indptr))
        weighted = sparse.csr_array((data, ones.indices, ones.indptr), shape=ones.shape)
        mixed = ones.T @ dense
        return np.block([[self.dense.T @ dense, mixed.T], [mixed, (ones.T @ weighted).toarray()]])

    def kernel(self, variances: Floats) -> Floats:
        """X diag(variances) X'."""
        split = self.dense.shape[1]
        ones = (self.sparse @ sparse.diags_array(variances[split:]) @ self._transposed).toarray()
        products: Floats = self.dense * variances[:split] @ self.dense.T + ones
        return products

    def squares(self) -> Floats:
        """The squared length of each row."""
        lengths: Floats = np.einsum("ij,ij->i", self.dense, self.dense) + self.sparse.power(2).sum(axis=1)
        return lengths

    def column_squares(self, weights: Floats) -> Floats:
        """The diagonal of the Gram matrix."""
        return np.concatenate([weights @ self.dense**2, self.sparse.power(2).T @ weights])

    def take(self, which: Ints | Mask | slice) -> Design:
        return Design(self.dense[which], self.sparse[which], self.wide)

    def split(self, at: int) -> tuple[Design, Design]:
        """The columns before `at`, and the others."""
        if at >= self.width:
            return self, Design(self.dense[:, :0], sparse.csr_array((len(self), 0)))
        cut = max(at - self.dense.shape[1], 0)
        return Design(self.dense[:, :at], self.sparse[:, :cut]), Design(self.dense[:, at:], self.sparse[:, cut:])

    def to_numpy(self) -> Floats:
        return np.hstack([self.dense, self.sparse.toarray()])
