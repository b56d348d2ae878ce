"""Approximate dependencies: columns that nearly always agree between rows that share a key.

Agreement is measured on pairs of rows, so a key that is almost unique earns nothing from its groups of one, and it is
set against the agreement of any two rows, so a column that is almost constant depends on nothing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fixfirst.arrays import Ints, lottery

MOST_PAIRS = 3000  # compared for each key: agreement is then known to within a point or two
FEWEST_PAIRS = 8  # fewer can all agree by luck
LEAST_SIGMAS = 4.0  # above chance; a wide table tries many thousand keys and columns


@dataclass(frozen=True)
class Dependency:
    key: str
    column: str
    agreement: float  # the chance that two rows with the same key, both filled in, agree on the column
    chance: float  # the same for any two rows
    coverage: float  # the share of rows whose key occurs in another row

    @property
    def strength(self) -> float:
        """0 if the key says nothing about the column, 1 if it settles it (Cohen's kappa)."""
        return (self.agreement - self.chance) / (1 - self.chance)


def find_dependencies(table: pl.DataFrame, names: Sequence[str], least: float = 0.8) -> list[Dependency]:
    """Dependencies among the named columns with a strength of at least `least`, strongest first. Nulls do not count."""
    codes = {name: table[name].rank("dense").fill_null(0).to_numpy() for name in names}
    return dependencies_among(codes, least)


def dependencies_among(codes: Mapping[str, Ints], least: float) -> list[Dependency]:
    """The same for columns of dictionary codes, where 0 is an empty cell."""
    names = list(codes)
    if len(names) < 2 or len(codes[names[0]]) <= FEWEST_PAIRS:
        return []
    # Neighbouring rows are alike for many reasons, so the pairs are drawn in a shuffled order.
    shuffled = np.argsort(lottery(0, "pairs", np.arange(len(codes[names[0]]))))
    matrix = np.column_stack([codes[name].astype(np.int32)[shuffled] for name in names])
    chance = np.array([_chance_agreement(codes[name]) for name in names])
    found = []
    for at, key in enumerate(names):
        first, second = _pairs(matrix[:, at].astype(np.int64))
        left, right = matrix[first], matrix[second]
        filled = (left > 0) & (right > 0)
        pairs = filled.sum(axis=0)
        agreement = (filled & (left == right)).sum(axis=0) / np.maximum(pairs, 1)
        luck = LEAST_SIGMAS * np.sqrt(chance * (1 - chance) / np.maximum(pairs, 1))
        holds = (pairs >= FEWEST_PAIRS) & (agreement - chance > luck) & (agreement - chance >= least * (1 - chance))
        sizes = np.bincount(matrix[:, at])[1:]
        coverage = float(sizes[sizes > 1].sum() / len(matrix))
        found += [
            Dependency(key, names[other], float(agreement[other]), float(chance[other]), coverage)
            for other in np.flatnonzero(holds)
            if other != at
        ]
    return sorted(found, key=lambda dependency: -dependency.strength)


def _chance_agreement(codes: Ints) -> float:
    counts = np.bincount(codes)[1:].astype(np.float64)
    filled = counts.sum()
    return float(counts @ (counts - 1) / (filled * (filled - 1))) if filled > 1 else 1.0


def _pairs(keys: Ints) -> tuple[Ints, Ints]:
    """Each row with the next that has its key, thinned evenly to a bounded number."""
    order = np.argsort(keys, kind="stable")
    ranked = keys[order]
    at = np.flatnonzero((ranked[1:] == ranked[:-1]) & (ranked[1:] > 0))
    at = at[:: len(at) // MOST_PAIRS + 1]
    return order[at], order[at + 1]
