"""The folds of the cross-fit (Chernozhukov et al., 2018): which rows are judged together, by a fit without them."""

from dataclasses import dataclass

import numpy as np

from fixfirst.arrays import Ints, Mask, lottery
from fixfirst.hyperparameters.values import VALUES

FOLDS = VALUES.folds


def fold_of(seed: int, units: Ints) -> Ints:
    return (lottery(seed, "fold", units) * VALUES.folds).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Folds:
    """Rows of one cluster, such as copies of a row, share a fold and count as one in a variance."""

    seed: int
    rows: Ints  # of the sample, in order
    clusters: Ints  # for each: the `_row` of the first of its cluster

    def cluster(self, rows: Ints) -> Ints:
        at = np.searchsorted(self.rows, rows).clip(max=len(self.rows) - 1)
        return np.where(self.rows[at] == rows, self.clusters[at], rows)

    def of(self, rows: Ints) -> Ints:
        return fold_of(self.seed, self.cluster(rows))

    @property
    def judged(self) -> range:
        return range(VALUES.folds)

    def training(self, fold: int) -> Mask:
        """The sample's rows that the fold's model may be trained on."""
        others: Mask = self.of(self.rows) != fold
        return others
