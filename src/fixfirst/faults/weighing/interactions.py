"""What an additive model of two classes misses, by boosted trees on what it leaves.

A doubtful label is weighed by that model. That serves a linear learner, but would teach a flexible one that features
do not interact. Each fifth of the rows is judged by trees grown on the others, or a label would vouch for itself.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse
from scipy.special import logit

from fixfirst.arrays import Floats, Ints, lottery
from fixfirst.faults.weighing.priors import TREES
from fixfirst.models.design import Design

if TYPE_CHECKING:
    from lightgbm import Booster

PARTS = 5
MOST_ROWS = 50_000
# Slow and shallow: the additive model has the bulk of the signal already, and the labels are noisy.
SETTINGS = TREES | {
    "objective": "cross_entropy",
    "num_iterations": 80,
    "learning_rate": 0.05,
    "num_leaves": 8,
    "min_data_in_leaf": 40,
    "bin_construct_sample_cnt": MOST_ROWS,
}


def _inputs(design: Design) -> sparse.csr_matrix:
    return sparse.csr_matrix(sparse.hstack([sparse.csr_array(design.dense), design.sparse]))


def _parts(rows: Ints) -> Ints:
    return (lottery(0, "interactions", rows) * PARTS).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Interactions:
    trees: tuple["Booster", ...]  # for each part

    @classmethod
    def fit(cls, design: Design, rows: Ints, before: Floats, after: Floats) -> "Interactions":
        """`before` and `after` are the second class's chance without the row's label, and with it."""
        from lightgbm import Dataset, train

        inputs, parts, start = _inputs(design), _parts(rows), logit(before.clip(1e-6, 1 - 1e-6))

        def grown(part: int) -> "Booster":
            at = np.flatnonzero(parts != part)[:: 1 + len(rows) // MOST_ROWS]
            return train(SETTINGS, Dataset(inputs[at], after[at], init_score=start[at], params=SETTINGS)).free_dataset()

        with ThreadPoolExecutor(2) as threads:
            return cls(tuple(threads.map(grown, range(PARTS))))

    def applied(self, chances: Floats, design: Design, rows: Ints) -> Floats:
        inputs, parts, odds = _inputs(design), _parts(rows), chances.copy()
        for part in np.unique(parts):
            at = np.flatnonzero(parts == part)
            odds[at, 1] *= np.exp(np.asarray(self.trees[part].predict(inputs[at], raw_score=True, num_threads=1)))
        shares: Floats = odds / odds.sum(axis=1, keepdims=True)
        return shares
