"""Gaussian-process priors on how an error varies with the rest of the row. Kernels are linear in a design's columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fixfirst.arrays import Floats, Ints
from fixfirst.models.curvature import narrow_width
from fixfirst.models.design import Design
from fixfirst.models.encoder import Encoder

SUPPORT = 6  # the effective number of answers that a term's own kernel must rest on


class Spectrum(NamedTuple):
    """A centred kernel on the answers, scaled by their weights and to a mean variance of 1, and its eigenvectors."""

    variances: Floats  # of the design's columns
    values: Floats
    vectors: Floats
    log_prior: float
    column: str | None  # the one that it rests on; None for the whole row


@dataclass(frozen=True, eq=False)
class RowFeatures:
    encoder: Encoder
    design: Design  # of the answered rows
    variances: Floats  # of its columns; 0 for those that may not be used

    def take(self, which: Ints) -> RowFeatures:
        return RowFeatures(self.encoder, self.design.take(which), self.variances)

    def spectra(self, residuals: Floats, root_weights: Floats) -> Sequence[Spectrum]:
        """The whole row's kernel, and that of the one term which a score test finds most related to the residuals."""
        bounded = self.variances.copy()  # a column in which a few answers lie far out would rest on those alone
        bounded[: self.design.dense.shape[1]] /= np.maximum((self.design.dense**2).max(axis=0) / 9, 1)
        found = [self._spectrum(bounded, root_weights, 0.0, None)]
        narrow = self.design.split(narrow_width(self.design))[0].to_numpy()
        narrow = (narrow - narrow.mean(axis=0)) * root_weights[:, None]
        scores = {}
        for term, at in zip(self.encoder.terms, self.encoder.slices, strict=True):
            if at.stop <= narrow.shape[1] and self.variances[at].any():
                x = narrow[:, at][:, narrow[:, at].any(axis=0)]
                if ((x**2).sum()) ** 2 <= SUPPORT * ((x**2).sum(axis=1) ** 2).sum():
                    continue
                gram, fit = x.T @ x, ((x.T @ residuals) ** 2).sum() * len(x) / ((residuals**2).sum() + 1e-300)
                scores[term.columns[0], at.start, at.stop] = (fit - np.trace(gram)) / (np.linalg.norm(gram) + 1e-9)
        if scores and scores[best := max(scores, key=scores.__getitem__)] > 2:
            alone = np.zeros(len(self.variances))
            alone[best[1] : best[2]] = 1
            found.append(self._spectrum(alone, root_weights, -np.log(len(scores)), best[0]))
        return found

    def _spectrum(self, variances: Floats, root_weights: Floats, log_prior: float, column: str | None) -> Spectrum:
        kernel = self.design.kernel(variances)
        kernel -= kernel.mean(axis=0)
        kernel -= kernel.mean(axis=1, keepdims=True)
        size = max(float(kernel.diagonal().mean()), 1e-12)
        values, vectors = np.linalg.eigh(kernel / size * root_weights * root_weights[:, None])
        return Spectrum(variances / size, values.clip(0), vectors, log_prior, column)

    def primal(self, spectrum: Spectrum, dual: Floats) -> Floats:
        """The design's coefficients that give the function sum_i dual_i kernel(x, x_i)."""
        coef = spectrum.variances[:, None] * self.design.sums(dual - dual.mean(axis=0))
        coef[0] -= self.design.times(coef).mean(axis=0)
        return coef
