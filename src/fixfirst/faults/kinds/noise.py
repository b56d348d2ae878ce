"""What no other kind explains: a value from another row, a stray value, or the true value plus an error."""

from dataclasses import dataclass, replace

import numpy as np

from fixfirst.arrays import Floats
from fixfirst.faults.kinds.base import Corrections, Erasing
from fixfirst.faults.marginal import Marginal, Places, heavy_density, spread_of

COST_STRAY = 2.0  # nats, over a value from another row, which has nothing to fit
COST_ERROR = 2.5
IMPOSSIBLE = 0.002  # a value's chance among sound cells, over its chance among struck ones


@dataclass(frozen=True, eq=False)
class Shuffled(Erasing):
    def emission(self, seen: Floats, places: Places, sound: Floats) -> Floats:
        return sound


@dataclass(frozen=True, eq=False)
class Stray(Erasing):
    """Drawn from a distribution of its own: first known from the corrections, then from the table too."""

    seeds: Marginal
    marginal: Marginal

    def emission(self, seen: Floats, places: Places, sound: Floats) -> Floats:
        return self.marginal.mass(places) * ~np.isnan(seen)

    def refitted(self, struck: Floats) -> "Stray":
        return replace(self, marginal=self.seeds.plus(struck))


@dataclass(frozen=True, eq=False)
class Error(Erasing):
    """seen = true + bias + size * t, where the bias and size may be shares of the true value."""

    written: Marginal  # how many decimals struck cells show
    bias: float
    size: float
    relative: bool

    def emission(self, seen: Floats, places: Places, sound: Floats) -> Floats:
        return self.written.writing(places) * ~np.isnan(seen)

    def density(self, seen: Floats, truth: Floats, blur: Floats | float = 0.0) -> Floats:
        unit = np.abs(truth) + 1e-3 * self.written.ruler.spread if self.relative else 1.0
        size = np.hypot(self.size * unit, blur)
        # Thinner tails than `heavy_density` alone, or every wild value would pass for a small error.
        z = (seen - truth - self.bias * unit) / size
        density: Floats = (0.8 * np.exp(-z * z / 2) / np.sqrt(2 * np.pi) + 0.2 * heavy_density(z)) / size
        return density

    def kernel(self, low: Floats, high: Floats) -> Floats:
        borders = self.written.ruler.borders
        assert borders is not None
        blur = np.hypot(np.diff(borders)[:, None], high - low) / np.sqrt(12)
        return self.density((borders[1:] + borders[:-1])[:, None] / 2, (low + high) / 2, blur)


def _error(corrections: Corrections, written: Marginal, key: str, *, relative: bool) -> Error:
    unit = np.abs(corrections.truth) + 1e-3 * written.ruler.spread if relative else 1.0
    errors = (corrections.seen - corrections.truth) / unit
    bias, count = (
        float(np.quantile(errors, 0.5, weights=corrections.typical, method="inverted_cdf")),
        corrections.typical.sum(),
    )
    if count < 3 or abs(bias) * np.sqrt(count) < 3 * spread_of(errors):
        bias = 0.0
    apart = np.abs(errors - bias)
    size = float(
        np.sqrt(np.average(np.minimum(apart, 4 * np.median(apart)) ** 2, weights=corrections.typical))
    ) or 0.1 * abs(bias)
    typical = float(np.median(np.abs(errors)))
    phrase = f"is off by about {typical:.0%}" if relative else f"is off by about {float(f'{typical:.2g}'):g}"
    return Error(key, "noise", phrase + ", at random" * (bias == 0), written, bias, size, relative)


def _stray_nats(corrections: Corrections) -> float:
    """The log chance of each half of the cells, from the other half."""
    ruler, seen = corrections.sound.ruler, corrections.seen
    if len(seen) == 1:  # only a wild value is better explained so
        vague = Marginal.seeded(ruler, seen).writing(ruler.locate(seen)) / (
            np.abs(seen - corrections.truth) + ruler.spread
        )
        return float(corrections.typical @ np.log(vague / 4))
    halves = np.argsort(np.argsort(seen, kind="stable"), kind="stable") % 2 == 0
    chances = ((h, Marginal.seeded(ruler, seen[~h]).mass(ruler.locate(seen[h]))) for h in (halves, ~halves))
    return sum(float(corrections.typical[h] @ np.log(chance)) for h, chance in chances)


def find(corrections: Corrections) -> Erasing:
    """The likeliest kind of noise behind these corrections."""
    key, ruler = f"{corrections.column.name}:noise", corrections.sound.ruler
    seeds, places = Marginal.seeded(ruler, corrections.seen), ruler.locate(corrections.seen)
    if corrections.levels is not None:
        return Stray(key, "confusion", "holds another category, at random", seeds, seeds)
    typical = corrections.typical
    # However few and odd the examples, a value that no sound cell comes near is not another row's.
    impossible = corrections.sound.mass(places) < IMPOSSIBLE * seeds.mass(places)
    foreign = bool(impossible.mean() >= 0.5)
    options: list[tuple[float, Erasing]] = [
        (float(typical @ np.log(corrections.sound.mass(places))), Shuffled(key, "noise", "holds another row's value")),
        (_stray_nats(corrections) - COST_STRAY, Stray(key, "noise", "holds a stray value", seeds, seeds)),
    ]
    for relative in (False, True)[: min(2, len(corrections) - 1)]:
        error = _error(corrections, seeds, key, relative=relative)
        chances = error.density(corrections.seen, corrections.truth) * seeds.writing(places)
        options.append((float(typical @ np.log(chances + 1e-250)) - COST_ERROR - relative, error))
    return max(options[foreign:], key=lambda option: option[0])[1]
