"""One round's rows: a few are picked for what they may show, and the rest are sampled, to make the audit."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

import numpy as np

from fixfirst.arrays import Floats, Ints, Mask, lottery
from fixfirst.audit.draws import Draw, priority_sample
from fixfirst.hyperparameters.values import VALUES

Picker = Callable[[int, Mask], Iterable[int]]  # given how many are wanted and the free rows: positions, the best first


def picked_count(size: int, taken: int, share: float) -> int:
    """Batches of one or two rows take turns, so that they too have their share of the audit."""
    return size - (int((1 - share) * (taken + size) + 0.5) - int((1 - share) * taken + 0.5))


def in_turn(lists: Iterable[Iterable[int]], free: Mask) -> Iterator[int]:
    """The next free row of each list, round and round."""
    queues, used = [iter(each) for each in lists], set[int]()
    while queues:
        for queue in list(queues):
            if (at := next((int(at) for at in queue if free[at] and at not in used), None)) is None:
                queues.remove(queue)
            else:
                used.add(at)
                yield at


def uniformly(number: int, size: int, taken: Ints, height: int, seed: int) -> Draw:
    """From the whole table, once the sample is used up."""
    rest = np.delete(np.arange(height), taken)
    at, probabilities = priority_sample(np.ones(len(rest)), lottery(seed, f"lot {number}", rest), size)
    return Draw(number, rest[at], np.ones(len(at), bool), probabilities)


def draw(
    number: int, size: int, rows: Ints, free: Mask, picks: Iterable[int], doubt: Floats, height: int, seed: int
) -> Draw:
    """`rows` are the sample's. `doubt` is the variance of what each one's answer would change in the objective.

    Sampling in proportion to its root is Neyman's allocation. Mixing that with the uniform bounds the design weights.
    """
    picked, free = np.fromiter(islice(picks, size), np.int64), free.copy()
    free[picked] = False
    left = np.flatnonzero(free)
    root = np.sqrt(doubt[left]) + 1e-12
    sizes = VALUES.uniform_share + (1 - VALUES.uniform_share) * root / root.mean() if len(left) else root
    at, probabilities = priority_sample(sizes, lottery(seed, f"lot {number}", rows[left]), size - len(picked))
    chosen = rows[np.append(picked, left[at])]
    sampled = np.arange(len(chosen)) >= len(picked)
    return Draw(number, chosen, sampled, np.append(np.ones(len(picked)), probabilities * len(rows) / height))
