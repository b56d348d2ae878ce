"""The Hessian H of a penalised loss, factorised: Newton steps, and lengths in the metric of H or of its inverse."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.linalg import block_diag, cho_solve, solve_triangular

from fixfirst.arrays import Floats
from fixfirst.models.design import Design
from fixfirst.models.losses import Loss, Softmax

HESSIAN_CELLS = 250_000  # rows times entries per row. H only steers steps and lengths, so a sample of rows will do.
COUPLED_CLASSES = 8  # the blocks between classes cost a Gram matrix per pair; past these sizes they are left out
COUPLED_WIDTH = 1200


@dataclass(frozen=True, eq=False)
class Curvature:
    """H = L L', with one factor L for all outputs together, or one per output. Vectors are width by outputs."""

    factors: tuple[Floats, ...]

    @classmethod
    def of(cls, design: Design, loss: Loss, coef: Floats, y: Floats, weights: Floats, ridge: Floats) -> "Curvature":
        stride = max(1, (design.dense.size + design.sparse.nnz) // max(HESSIAN_CELLS, design.width**2))
        some, weights = design.take(slice(None, None, stride)), weights[::stride] * stride
        eta = some.times(coef)
        bends = loss.curvature(eta, y[::stride]) * weights[:, None]
        # A level that the stride stepped over would look flat, and draw a huge step: give each one row more.
        padding = ridge + (stride > 1) * bends.mean() + 1e-9 * bends.sum()
        blocks = [some.gram(bend) + np.diag(padding) for bend in bends.T]
        width, outputs = coef.shape
        if isinstance(loss, Softmax) and outputs <= COUPLED_CLASSES and coef.size <= COUPLED_WIDTH:
            whole, chances = block_diag(*blocks), loss.predict(eta)
            for a, b in combinations(range(outputs), 2):
                between = some.gram(-chances[:, a] * chances[:, b] * weights)
                whole[b * width : (b + 1) * width, a * width : (a + 1) * width] = between  # only the lower half is read
            blocks = [whole]
        # Raising the diagonal by a rounding error keeps H positive when a column holds enormous values.
        return cls(tuple(np.linalg.cholesky(h + np.diag(1e-11 * h.diagonal())) for h in blocks))

    def _flat(self, vectors: Floats) -> list[Floats]:
        """Per factor, its part of each of a stack of vectors, one vector to a column."""
        flat = np.swapaxes(vectors, -1, -2).reshape(-1, vectors.shape[-1] * vectors.shape[-2]).T
        return np.split(flat, len(self.factors))

    def solve(self, vector: Floats) -> Floats:
        """H^-1 v."""
        pairs = zip(self.factors, self._flat(vector), strict=True)
        parts = [cho_solve((factor.T, False), part, check_finite=False) for factor, part in pairs]
        return np.concatenate(parts).reshape(vector.shape[::-1]).T

    def whiten(self, gradients: Floats) -> Floats:
        """L^-1 g for each of a stack of gradients, one to a row: its squared length is g' H^-1 g."""
        pairs = zip(self.factors, self._flat(gradients), strict=True)
        return np.concatenate([solve_triangular(f, part, lower=True, check_finite=False) for f, part in pairs]).T

    def unwhiten(self, white: Floats, shape: tuple[int, ...]) -> Floats:
        """L'^-1 u: the step d, of the given shape, for which d' H d = u'u."""
        pairs = zip(self.factors, np.split(white, len(self.factors)), strict=True)
        parts = [solve_triangular(f, part, lower=True, trans="T", check_finite=False) for f, part in pairs]
        return np.concatenate(parts).reshape(shape[::-1]).T

    def row_gradients(self, design: Design, slopes: Floats) -> Floats:
        """Each row's gradient x slope', whitened."""
        return self.whiten(design.to_numpy()[:, :, None] * slopes[:, None, :])
