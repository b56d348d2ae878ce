"""Two neighbouring digits are typed in the wrong order: 54 for 45."""

from dataclasses import dataclass

import numpy as np

from fixfirst.arrays import Floats, Mask
from fixfirst.faults.kinds.base import Corrections, Finding, Reversible, Undone, saving
from fixfirst.faults.marginal import FULL, Ruler

COST = 4.0  # nats
COMMON = 8  # cells
MOST_DIGITS = 12


def _swapped(numbers: Floats, usual: int, place: int | None) -> Floats:
    """With the digit at `place`, counted from the last, and the one before it changed over; for None, the first two."""
    whole = np.round(np.abs(numbers) * 10**usual)
    first = np.floor(np.log10(np.maximum(whole, 10))) - 1
    unit = 10.0 ** (first if place is None else place)
    moved = whole + 9 * unit * (whole // unit % 10 - whole // (10 * unit) % 10)
    swapped: Floats = np.round(np.sign(numbers) * moved / 10**usual, usual)
    return swapped


@dataclass(frozen=True, eq=False)
class Transposed(Reversible):
    usual: int  # the decimals that true values have
    place: int | None
    ruler: Ruler
    least: float  # cells that must hold a true value, for each that holds it transposed

    def _count(self, numbers: Floats) -> Floats:
        at = np.minimum(np.searchsorted(self.ruler.support, numbers), len(self.ruler.support) - 1)
        counts: Floats = self.ruler.counts[at] * (self.ruler.support[at] == numbers)
        return counts

    def undo(self, seen: Floats) -> Undone:
        truth = _swapped(seen, self.usual, self.place)
        possible = self.threatens(truth) & (_swapped(truth, self.usual, self.place) == seen)
        return Undone(np.where(possible, truth, np.nan))

    def surest(self, seen: Floats) -> Floats:
        """The fault is its own inverse, so a common value and its slips can be taken for each other."""
        counts, origins = self._count(seen), self._count(self.undo(seen).truth)
        return np.where(counts <= COMMON, 1, np.minimum(origins / (self.least * counts + 1e-9), 1))

    def threatens(self, truth: Floats) -> Mask:
        long_enough = np.abs(truth) * 10**self.usual > 10 ** (1 + (self.place or 0)) - 0.5
        struck: Mask = long_enough & (np.abs(_swapped(truth, self.usual, self.place) - truth) > 10.0**-self.usual)
        return struck

    def sql(self, cell: str) -> None:
        return None


def find(corrections: Corrections) -> Finding | None:
    usual = corrections.usual_decimals
    if corrections.column.role != "number" or corrections.levels is not None or usual >= FULL:
        return None
    key = f"{corrections.column.name}:transposed"
    digits = min(len(f"{np.abs(corrections.truth).max() * 10**usual:.0f}"), MOST_DIGITS)
    ruler, spared = corrections.sound.ruler, corrections.sound.total - len(corrections)
    least = min(spared / len(corrections) / 2, 1.0)
    faults = [
        Transposed(key, "transposition", "has two digits in the wrong order", usual, place, ruler, least)
        for place in (*range(digits - 1), None)
    ]
    matched = np.array([fault.undo(corrections.seen).truth == corrections.truth for fault in faults])
    nats = saving(matched, corrections.by_chance()) - COST
    best = int(np.argmax(nats))
    return Finding(float(nats[best]), faults[best], matched[best])
