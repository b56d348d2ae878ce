"""Names for arrays, work on groups, and random numbers that belong to a row."""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

# Exact dtypes: with abstract ones, mypy takes minutes over numpy's overloads. Some large arrays are in fact narrower.
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]


def sums_by(groups: Ints, amounts: Floats, count: int = 0) -> Floats:
    """The sum of the amounts in each of at least `count` groups."""
    return np.bincount(groups, amounts, count).astype(np.float64, copy=False)


def refined(groups: Ints, keys: Iterable[Ints]) -> tuple[Ints, Ints]:
    """Groups, numbered from 0, split wherever one of the keys differs: each row's group, and a row of each group."""
    for key in keys:
        if key.any():
            groups = np.unique(groups * (int(key.max()) + 1) + key, return_inverse=True)[1]
    rows = np.empty(groups.max(initial=-1) + 1, np.int64)
    rows[groups[::-1]] = np.arange(len(groups))[::-1]
    return groups, rows


def lottery(seed: int, purpose: str, rows: Ints) -> Floats:
    """A uniform number in (0, 1) for each row, fixed by the seed, the purpose and the row alone (SplitMix64).

    A stream of random numbers would make every draw depend on the order of calls, on the number of workers and on
    the last digits of the coefficients.
    """
    salt = int.from_bytes(blake2b(f"{seed}:{purpose}".encode(), digest_size=8).digest(), "little")
    bits = rows.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(salt)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    bits ^= bits >> np.uint64(31)
    return ((bits >> np.uint64(12)).astype(np.float64) + 0.5) / 2.0**52
