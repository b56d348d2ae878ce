"""How likely a column is to hold a given value, whatever the rest of the row.

A number has a probability, not a density: that of being written with exactly these digits. So 16.42884912 is all but
impossible in a column of whole numbers, and a value that recurs is likelier than its neighbours. The probability is a
sum of two parts: *atoms* for values that recur, and for the rest a smooth part, density * step * P(so many decimals).
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from fixfirst.arrays import Floats, Ints, Mask, sums_by

FULL = 9  # the class of numbers with more than eight decimals
QUANTILE_CELLS = 96
OUTWARD = 1.35 ** np.arange(-6, 70)  # further cell borders, in standard deviations from the centre
UNSEEN_LEVELS = 4.0  # rows' worth of belief in levels that no answer has shown


def decimals(numbers: Floats, slack: Floats | float = 0.0) -> Ints:
    """The fewest decimals that write each number to within `slack`."""
    found = np.full(len(numbers), FULL)
    tolerance = slack + 4e-15 * np.abs(numbers)
    for count in reversed(range(FULL)):
        found[np.abs(np.round(numbers, count) - numbers) <= tolerance] = count
    return found


def steps(spread: float) -> Floats:
    """The step between numbers, by their decimals. For numbers in full it is merely far below the column's spread."""
    return np.append(10.0 ** -np.arange(FULL), 1e-9 * min(1.0, spread))


def spread_of(numbers: Floats, tail: float = 0.1) -> float:
    """A standard deviation that a few wild values do not move, and that is zero only for a constant."""
    low, high = np.quantile(numbers, (tail, 1 - tail))
    apart = np.abs(numbers - np.median(numbers))
    return float(high - low) / float(-2 * ndtri(tail)) or (
        float(np.median(apart[apart > 0])) / 2 if apart.any() else 0.0
    )


def heavy_cdf(z: Floats) -> Floats:
    """Student's t with two degrees of freedom: tails heavy enough that nothing is ever ruled out."""
    root = np.sqrt(2 + z * z)
    lower = 1 / (root * (root + np.abs(z)))  # written so, it keeps its digits far out
    below: Floats = np.where(z < 0, lower, 1 - lower)
    return below


def heavy_density(z: Floats) -> Floats:
    return (2 + z * z) ** -1.5


def garrote(kept: Floats, explained: Floats) -> Floats:
    """The share of a count of sound cells to believe, where faults explain `explained` more.

    A count that lies within the chance variation of the faults' own count, sqrt(explained), is no evidence that sound
    cells live there. Without this, maximum likelihood would leave a few of every cluster of wild values standing.
    """
    believed: Floats = np.maximum(0, 1 - explained / np.maximum(kept, 1e-9) ** 2)
    return believed


def _kernel_mass(borders: Floats, centres: Floats, widths: Floats) -> Floats:
    z = (borders[:, None] - centres) / widths
    # Of the two equal ways to take the difference, the one from the nearer tail keeps its digits.
    mass: Floats = np.where(z[1:] < 0, np.diff(heavy_cdf(z), axis=0), -np.diff(heavy_cdf(-z), axis=0)).mean(axis=1)
    return mass


@dataclass(frozen=True, eq=False)
class Places:
    """Where some values lie on a ruler."""

    first: Ints  # the values of the support that each matches: first <= index < last
    last: Ints
    cell: Ints
    decimals: Ints
    span: Floats | float  # the width of the interval that each value stands for


@dataclass(frozen=True, eq=False)
class Ruler:
    """The fixed geometry of one column. Levels are their codes as floats, and have no order and no cells."""

    support: Floats  # the distinct values of the table and the answers, sorted
    counts: Floats  # in the table
    borders: Floats | None
    spread: float

    @classmethod
    def of(cls, table: Floats, answered: Floats, truths: Floats, *, ordered: bool) -> "Ruler":
        table, answered = table[~np.isnan(table)], np.concatenate([answered[~np.isnan(answered)], truths])
        support, counts = np.unique(np.concatenate([table, answered]), return_counts=True)
        counts = counts - np.bincount(np.searchsorted(support, answered), minlength=len(support))
        if not ordered:
            return cls(support, counts * 1.0, None, 1.0)
        spread = spread_of(truths) or spread_of(support) or 1.0
        ranks = np.linspace(0, len(support) - 1, min(QUANTILE_CELLS, len(support) // 4 + 2)).astype(int)
        outward = np.median(truths) + spread * np.concatenate([-OUTWARD, OUTWARD])
        return cls(support, counts * 1.0, np.unique(np.concatenate([support[ranks], outward])), spread)

    def locate(self, values: Floats, slack: Floats | float = 0.0) -> Places:
        """NaN matches nothing."""
        reach = slack + 4e-15 * np.abs(values)
        first, last = (
            np.searchsorted(self.support, values - reach),
            np.searchsorted(self.support, values + reach, "right"),
        )
        if self.borders is None:
            return Places(first, last, np.zeros_like(first), np.zeros_like(first), 0.0)
        cell = np.clip(np.searchsorted(self.borders, values, "right") - 1, 0, len(self.borders) - 2)
        return Places(first, last, cell, decimals(values, slack), 2 * slack)

    @cached_property
    def steps(self) -> Floats:
        return steps(self.spread)

    @cached_property
    def own(self) -> Places:
        return self.locate(self.support)


@dataclass(frozen=True, eq=False)
class Marginal:
    """Counts, not yet divided by `total`."""

    ruler: Ruler
    weights: Floats  # per value of the support: how many cells hold it
    atoms: Floats  # the same, less the one cell that would only vouch for itself
    pool: Floats  # per cell of the ruler: the smooth part
    digits: Floats  # per number of decimals

    @classmethod
    def seeded(cls, ruler: Ruler, seeds: Floats, doubt: float = 0.0) -> "Marginal":
        """From a few values alone, each spread over a heavy-tailed kernel that widens away from the centre.

        For levels, each that the seeds show just once adds `doubt` rows' worth of belief in the others (after Good).
        """
        weights = np.bincount(np.searchsorted(ruler.support, seeds), minlength=len(ruler.support)) * 1.0
        if ruler.borders is None:
            worth = UNSEEN_LEVELS + doubt * (weights == 1).sum()
            unseen = worth * (ruler.counts / max(ruler.counts.sum(), 1) + 1 / len(weights)) / 2
            return cls(ruler, weights + unseen, weights + unseen, np.zeros(1), np.ones(FULL + 1))
        distinct = ruler.support[weights > 0]
        some = distinct[np.linspace(0, len(distinct) - 1, min(len(distinct), 64)).astype(int)]
        width = max(spread_of(seeds), ruler.spread / 2) * 0.7 / len(seeds) ** 0.33 + 0.1 * np.abs(
            some - np.median(seeds)
        )
        digits = np.bincount(ruler.own.decimals[weights > 0], minlength=FULL + 1) + 0.03
        return cls(
            ruler, weights, np.maximum(weights - 1, 0), _kernel_mass(ruler.borders, some, width) * len(distinct), digits
        )

    def widened(self, centre: float, scale: float) -> "Marginal":
        """With two more seeds' worth spread far and wide: a few strays say little of where the next will fall."""
        assert self.ruler.borders is not None
        pool = self.pool + 2 * _kernel_mass(self.ruler.borders, np.array([centre]), np.array([scale]))
        return replace(self, pool=pool * self.pool.sum() / pool.sum())

    def plus(self, held: Floats, explained: Floats | None = None) -> "Marginal":
        """With `held` of the table's cells at each value. Counts that `explained` cells would swamp are left out."""
        ruler = self.ruler
        if ruler.borders is None:
            held = held if explained is None else held * garrote(held, explained)
            return replace(self, weights=self.weights + held, atoms=self.atoms + held)
        cell, cells = ruler.own.cell, len(self.pool)
        if explained is not None:
            by_cell = garrote(sums_by(cell, held, cells), sums_by(cell, explained, cells))
            held = held * by_cell[cell] * np.where(ruler.counts > 8, garrote(held, explained), 1)
        once = held / np.maximum(ruler.counts, 1)
        pool = self.pool + np.maximum(np.bincount(cell, once, cells) - 1, 0)
        digits = self.digits + np.bincount(ruler.own.decimals, once, FULL + 1)
        return Marginal(ruler, self.weights + held, self.atoms + held - once, pool, digits)

    def restored(self, values: Floats, counts: Floats) -> "Marginal":
        """With cells whose true values were worked out. They count only by where they lie, not by their digits."""
        known, support = ~np.isnan(values), self.ruler.support
        nearest = np.searchsorted((support[1:] + support[:-1]) / 2, values[known])
        weights = self.weights + sums_by(nearest, counts[known], len(support))
        pool = self.pool + sums_by(self.ruler.locate(values[known]).cell, counts[known], len(self.pool))
        return replace(self, weights=weights, pool=pool)

    def swollen(self, among: Mask, lost: float) -> "Marginal":
        """With `lost` more cells, which are like those that hold these values of the support."""
        gain = among * self.weights * lost / max(float(self.weights @ among), 1.0)
        recurring = gain * self.atoms / np.maximum(self.weights, 1e-9)
        pool = self.pool + sums_by(self.ruler.own.cell, gain - recurring, len(self.pool))
        return replace(self, weights=self.weights + gain, atoms=self.atoms + recurring, pool=pool)

    @cached_property
    def total(self) -> float:
        return float(self.weights.sum())

    @cached_property
    def _running(self) -> Floats:
        return np.concatenate([[0], np.cumsum(self.atoms)])

    def writing(self, places: Places) -> Floats:
        """What turns a density at these places into a probability."""
        shares = self.digits / self.digits.sum()
        finer = np.append(np.cumsum(shares[::-1])[::-1][1:], 0)
        count = places.decimals
        # Numbers written in full have no step of their own: a map that stretches them thins them out.
        width = np.where(
            (count == FULL) & (places.span > 0), places.span, np.maximum(self.ruler.steps[count], places.span)
        )
        factor: Floats = shares[count] * width + finer[count] * places.span
        return factor

    def mass(self, places: Places) -> Floats:
        atoms = np.maximum(self._running[places.last] - self._running[places.first], 0)
        if self.ruler.borders is None:
            return np.maximum(atoms, 0.01) / self.total
        widths = np.maximum(np.diff(self.ruler.borders)[places.cell], self.ruler.steps[places.decimals])
        mass: Floats = (atoms + self.pool[places.cell] / widths * self.writing(places)) / self.total
        return mass + 1e-250
