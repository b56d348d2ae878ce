"""Names for arrays, sums by group, and random numbers that belong to a row."""

from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def sums_by(groups: Ints, amounts: Floats, count: int = 0) -> Floats:
    """The sum of the amounts in each of at least `count` groups."""
    return np.bincount(groups, amounts, count).astype(np.float64, copy=False)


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
