"""Drawing a number about its predicted value, from rows whose true value is known.

The draw is a donor's residual, taken among the donors with the nearest predictions (local residual draws; Schenker and
Taylor, 1996). So it has the skew and the spread that such rows have. Where many donors share the value itself, as with
0 mm of rain or a 40-hour week, that value is drawn (predictive mean matching; Little, 1988).
"""

from dataclasses import dataclass

import numpy as np

from fixfirst.arrays import Floats, Mask
from fixfirst.hyperparameters.values import VALUES


@dataclass(frozen=True, eq=False)
class Donors:
    means: Floats  # their predictions, in order
    values: Floats
    residuals: Floats
    common: Mask

    @classmethod
    def of(cls, values: Floats, means: Floats) -> Donors:
        if not len(values):
            values, means = np.zeros(1), np.zeros(1)
        order = np.argsort(means, kind="stable")[:: 1 + len(means) // VALUES.most_donors]
        values, means = values[order], means[order]
        residuals, (_, which, counts) = values - means, np.unique(values, return_inverse=True, return_counts=True)
        common = counts[which] > max(2, VALUES.common_share * len(values))
        return cls(means, values, residuals.clip(*np.quantile(residuals, (0.005, 0.995))), common)

    @property
    def variance(self) -> float:
        return float(np.mean(self.residuals**2))

    def draw(self, centres: Floats, spreads: Floats, uniforms: Floats) -> Floats:
        count, sd = min(VALUES.nearest_donors, len(self.means)), np.sqrt(self.variance)
        first = np.clip(np.searchsorted(self.means, centres) - count // 2, 0, len(self.means) - count)
        windows = np.lib.stride_tricks.sliding_window_view(self.residuals, count)
        donor = first + np.argsort(windows, axis=1, kind="stable")[first, (uniforms * count).astype(np.int64)]
        residuals = (self.residuals[donor] - windows.mean(axis=1)[first]) / (sd or 1.0)
        matched = self.common[donor] & (np.abs(centres - self.means[donor]) < np.minimum(spreads, sd))
        return np.where(matched, self.values[donor], centres + spreads * residuals)
