"""The terms of an additive model. Each turns one column, or a few, into a block of the design with its own penalty."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, count
from typing import ClassVar, Protocol, Self
from zlib import crc32

import numpy as np
import polars as pl
from scipy import sparse

from fixfirst.arrays import Floats, Ints, sums_by
from fixfirst.models.values import MISSING, Values, positions

WEEKDAYS = ("Thursday", "Friday", "Saturday", "Sunday", "Monday", "Tuesday", "Wednesday")  # from 1970-01-01
YEAR = 365.2425  # days


class Term(Protocol):
    kind: ClassVar[str]

    @property
    def columns(self) -> tuple[str, ...]: ...

    @property
    def names(self) -> list[str]:
        """One for each column of its block."""

    def encode(self, values: Values) -> Floats | sparse.csr_array: ...


def weighted_quantiles(numbers: Floats, weights: Floats, levels: Floats | Sequence[float]) -> Floats:
    """The inverse of the weighted empirical distribution function. NaN is left out; with nothing left, zeros."""
    known = np.flatnonzero(~np.isnan(numbers) & (weights > 0))
    if not len(known):
        return np.zeros(len(levels))
    order = known[np.argsort(numbers[known])]
    running = np.cumsum(weights[order])
    at: Ints = np.searchsorted(running, running[-1] * (np.asarray(levels) - 1e-12)).clip(max=len(order) - 1)
    return numbers[order[at]]


@dataclass(frozen=True, eq=False)
class _OfColumn:
    column: str

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)


@dataclass(frozen=True, eq=False)
class Linear(_OfColumn):
    """A number, centred and scaled; zero where it is missing, and constant outside `low` to `high`."""

    kind: ClassVar[str] = "linear"
    centre: float
    scale: float
    low: float = -np.inf
    high: float = np.inf

    @classmethod
    def fit(cls, column: str, numbers: Floats, weights: Floats) -> Self:
        """The median, and the standard deviation winsorised at 2%: gross faults move neither."""
        low, centre, high = weighted_quantiles(numbers, weights, (0.02, 0.5, 0.98))
        known = ~np.isnan(numbers) & (weights > 0)
        apart = (numbers[known].clip(low, high) if high > low else numbers[known]) - centre
        if not (size := float(np.abs(apart).max(initial=0))):
            return cls(column, float(centre), 1.0)
        variance = np.cov(apart / size, aweights=weights[known], ddof=0)
        return cls(column, float(centre), size * float(np.sqrt(variance)) or 1.0)

    @property
    def names(self) -> list[str]:
        return [self.column]

    def encode(self, values: Values) -> Floats:
        scaled = (values[self.column].clip(self.low, self.high) - self.centre) / self.scale
        encoded: Floats = np.where(np.isnan(scaled), 0, scaled)[:, None]
        return encoded


@dataclass(frozen=True, eq=False)
class Missing(_OfColumn):
    kind: ClassVar[str] = "linear"

    @property
    def names(self) -> list[str]:
        return [f"{self.column} is missing"]

    def encode(self, values: Values) -> Floats:
        encoded: Floats = values.missing(self.column)[:, None] * 1.0
        return encoded


@dataclass(frozen=True, eq=False)
class Calendar(_OfColumn):
    """A date's weekday, and the first harmonic of each of its periods."""

    kind: ClassVar[str] = "calendar"
    periods: tuple[tuple[str, float], ...]  # a name, and a length in days

    @property
    def names(self) -> list[str]:
        waves = [f"{name}, {wave}" for name, _ in self.periods for wave in ("sine", "cosine")]
        return [f"{self.column}: {part}" for part in (*waves, *WEEKDAYS)]

    def encode(self, values: Values) -> Floats:
        days = values[self.column]
        angles = [(2 * np.pi * (days / period % 1)).astype(np.float32) for _, period in self.periods]
        waves = [wave(angle) for angle in angles for wave in (np.sin, np.cos)]
        weekdays = np.floor(days) % 7 == np.arange(7)[:, None]
        return np.nan_to_num(np.array([*waves, *weekdays], np.float32).T)


@dataclass(frozen=True, eq=False)
class Spline(_OfColumn):
    """A linear spline, as ramps from each knot to the next.

    A ridge penalty on the ramps is a penalty on the first differences of the curve at its knots: a P-spline (Eilers and
    Marx, 1996). It is constant beyond the outer knots, where the linear term carries on alone.
    """

    kind: ClassVar[str] = "spline"
    knots: Floats

    @property
    def names(self) -> list[str]:
        return [f"{self.column}: curve, part {part}" for part in range(1, len(self.knots))]

    def rank(self, values: Values) -> Floats:
        """Each number's place among the knots, from 0 to 1."""
        ranks = np.interp(values[self.column], self.knots, np.linspace(0, 1, len(self.knots)))
        return np.where(np.isnan(ranks), 0.5, ranks).astype(np.float32)

    def encode(self, values: Values) -> Floats:
        parts = len(self.knots) - 1
        steps = np.arange(parts, dtype=np.float32)[:, None]
        ramps: Floats = (self.rank(values) * parts - steps).clip(0, 1) - (parts / 2 - steps).clip(0, 1)
        return ramps.T


@dataclass(frozen=True, eq=False)
class Interaction:
    """A smooth function of two numbers: products of cosines in their ranks, the rougher ones scaled down.

    This is the spectral approximation to a Gaussian process (Solin and Särkkä, 2020), less its main effects.
    """

    kind: ClassVar[str] = "interaction"
    first: Spline
    second: Spline
    order: int  # the most that the two frequencies add up to

    @property
    def columns(self) -> tuple[str, ...]:
        return self.first.column, self.second.column

    @property
    def frequencies(self) -> list[tuple[int, int]]:
        first, second = (range(1, min(len(spline.knots), self.order)) for spline in (self.first, self.second))
        return [(i, j) for i in first for j in second if i + j <= self.order]

    @property
    def names(self) -> list[str]:
        return [f"{self.first.column} with {self.second.column}: wave {i}, {j}" for i, j in self.frequencies]

    def encode(self, values: Values) -> Floats:
        turns = np.pi * np.arange(self.order, dtype=np.float32)[:, None]
        first, second = (np.cos(turns * spline.rank(values)) for spline in (self.first, self.second))
        return np.array([first[i] * second[j] * np.float32(2 / (i * i + j * j)) ** 0.75 for i, j in self.frequencies]).T


def pairs(splines: Sequence[Spline], order: int) -> list[Interaction]:
    return [Interaction(first, second, order) for first, second in combinations(splines, 2)]


@dataclass(frozen=True, eq=False)
class Levels(_OfColumn):
    """An indicator for each level. Any other level encodes as zeros.

    A level that few rows share is known only by a short hash, which many texts have, so that a model file does not
    hold it (feature hashing; Weinberger et al., 2009).
    """

    kind: ClassVar[str] = "levels"
    levels: pl.Series
    hashes: tuple[int, ...] = ()

    def with_rare(self, values: Values, weights: Floats, most: int) -> Self:
        """With the other levels that at least two rows share, unless they are more than `most`."""
        levels = values.levels[self.column]
        counts = sums_by(values[self.column] - MISSING, weights, len(levels) + 1)[1:]
        rare = levels.filter((counts > 1.5) & (positions(levels, self.levels) == MISSING))
        return replace(self, hashes=tuple(sorted(set(map(_short_hash, rare))))) if len(rare) <= most else self

    @property
    def names(self) -> list[str]:
        rare = (f"rare level {number}" for number in range(1, len(self.hashes) + 1))
        return [f"{self.column} = {level}" for level in (*self.levels, *rare)]

    def encode(self, values: Values) -> sparse.csr_array:
        levels, places = values.levels[self.column], dict(zip(self.hashes, count(len(self.levels)), strict=False))
        at = positions(levels, self.levels)
        if places:
            at[at == MISSING] = [places.get(_short_hash(level), MISSING) for level in levels.filter(at == MISSING)]
        return one_hot(np.append(at, np.int32(MISSING))[values[self.column]], len(self.levels) + len(places))


def _short_hash(level: str) -> int:
    return crc32(level.encode()) & 0xFFFF


@dataclass(frozen=True, eq=False)
class Days(_OfColumn):
    """An indicator for each day that many rows share."""

    kind: ClassVar[str] = "days"
    days: Floats

    @property
    def names(self) -> list[str]:
        return [f"{self.column} = {np.datetime64(int(day), 'D')}" for day in self.days]

    def encode(self, values: Values) -> sparse.csr_array:
        days = np.floor(values[self.column])
        at = np.searchsorted(self.days, days).clip(max=len(self.days) - 1)
        return one_hot(np.where(self.days[at] == days, at, MISSING), len(self.days))


def one_hot(slots: Ints, width: int) -> sparse.csr_array:
    """A one at each row's slot; MISSING sets nothing."""
    filled = slots >= 0
    starts = np.concatenate([[0], np.cumsum(filled)]).astype(np.int32)
    return sparse.csr_array((np.ones(starts[-1]), slots[filled].astype(np.int32), starts), shape=(len(slots), width))
