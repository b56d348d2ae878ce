"""The Hessian H of a penalised loss, factorised: Newton steps, and inner products in the metric of its inverse."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag, cho_solve, solve_triangular

from fixfirst.arrays import Floats
from fixfirst.models.design import Design
from fixfirst.models.losses import Loss, Softmax

HESSIAN_CELLS = 400_000  # rows times entries per row. H only steers steps and lengths, so a sample of rows will do.
FULL_WIDTH = 1200  # coefficients that one factor may couple
COUPLED_CLASSES = 8  # the blocks between classes cost a Gram matrix per pair


def narrow_width(design: Design) -> int:
    """How many leading columns get a full Hessian. The others get its diagonal."""
    return min(design.width - design.wide, FULL_WIDTH)


def cholesky(matrix: Floats) -> Floats:
    """Raising the diagonal by a rounding error keeps the matrix positive when a column holds enormous values."""
    return np.linalg.cholesky(matrix + np.diag(1e-10 * matrix.diagonal()))


@dataclass(frozen=True, eq=False)
class Curvature:
    """H = L L' on the leading columns, with one L for all outputs together or one for each; a diagonal on the rest.

    Vectors are width by outputs.
    """

    factors: tuple[Floats, ...]
    diagonal: Floats
    steering: Floats  # the diagonal that `solve` uses. Words go together, and their own would overstep on the rare ones

    @classmethod
    def of(cls, design: Design, loss: Loss, coef: Floats, y: Floats, weights: Floats, ridge: Floats) -> Curvature:
        width, outputs = narrow_width(design), coef.shape[1]
        stride = max(1, (design.dense.size + design.sparse.nnz) // max(HESSIAN_CELLS, width**2, 100 * design.wide))
        some, weights = design.take(slice(None, None, stride)), weights[::stride] * stride
        eta, (narrow, wide) = some.times(coef), some.split(width)
        second = loss.curvature(eta, y[::stride]) * weights[:, None]
        # A level that the stride stepped over would look flat, and draw a huge step: give each one row more.
        padding = ridge + (stride > 1) * second.mean() + 1e-9 * second.sum()
        blocks = [narrow.gram(each) + np.diag(padding[:width]) for each in second.T]
        if isinstance(loss, Softmax) and outputs <= COUPLED_CLASSES and width * outputs <= FULL_WIDTH:
            whole, p = block_diag(*blocks), loss.predict(eta)
            for a, b in combinations(range(outputs), 2):  # only the lower half is read
                between = narrow.gram(-p[:, a] * p[:, b] * weights)
                whole[b * width : (b + 1) * width, a * width : (a + 1) * width] = between
            blocks = [whole]
        diagonal = np.column_stack([wide.column_squares(each) + padding[width:] for each in second.T])
        return cls(
            tuple(map(cholesky, blocks)), diagonal, np.sqrt(diagonal * diagonal.mean()) if design.wide else diagonal
        )

    def solve(self, vector: Floats) -> Floats:
        """H^-1 v."""
        head, tail = np.split(vector, [len(vector) - len(self.diagonal)])
        pairs = zip(self.factors, np.split(head.T.ravel(), len(self.factors)), strict=True)
        parts = [cho_solve((factor.T, False), part, check_finite=False) for factor, part in pairs]
        return np.vstack([np.concatenate(parts).reshape(head.shape[::-1]).T, tail / self.steering])

    def inner_products(self, design: Design, derivatives: Floats, mixing: sparse.csr_array) -> Floats:
        """g_i' H^-1 g_j, where each g is a `mixing` of rows' gradients: their features times their `derivatives`."""
        narrow, wide = design.split(design.width - len(self.diagonal))
        features = narrow.to_numpy()
        gradients = np.hstack([mixing @ (features * each[:, None]) for each in derivatives.T])
        pairs = zip(self.factors, np.split(gradients.T, len(self.factors)), strict=True)
        white = np.concatenate([solve_triangular(f, part, lower=True, check_finite=False) for f, part in pairs])
        products: Floats = white.T @ white
        for each, diagonal in zip(derivatives.T, self.diagonal.T, strict=True) if wide.width else ():
            mixed = mixing @ sparse.diags_array(each)
            products += Design(mixed @ wide.dense, mixed @ wide.sparse).kernel(1 / diagonal)
        return products
