"""What no other kind explains: a value from another row, a stray value, or the true value plus an error."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from fixfirst.arrays import Floats, Mask
from fixfirst.faults.kinds.base import Corrections, Erasing
from fixfirst.faults.marginal import Marginal, Places, heavy_density, spread_of

COST_STRAY = 2.0  # nats, over a value from another row, which has nothing to fit
COST_ERROR = 2.5
ONE_SIDED = 5  # errors, all of one sign: by chance that happens once in 16 times
FOREIGN = 0.01  # a value's chance among sound cells, over its chance if anything could be written
UNFAIR = 1.25  # times its share of the table, or an even share: the most of the stray cells that one level gets
FENCE = 2.0  # times as far out as the furthest true value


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
        ruler = self.seeds.ruler
        if ruler.borders is None:  # or it could take over whole levels that no answer has yet confirmed
            fair = np.maximum(ruler.counts / ruler.counts.sum(), 1 / len(struck))
            struck = np.minimum(struck, UNFAIR * struck.sum() * fair)
        return replace(self, marginal=self.seeds.plus(struck))


@dataclass(frozen=True, eq=False)
class Error(Erasing):
    """seen = true + bias + size * t, where the bias and size may be shares of the true value."""

    written: Marginal  # how many decimals struck cells show
    bias: float
    size: float
    relative: bool
    side: float  # 1 or -1 if the t has that sign only, else 0

    def emission(self, seen: Floats, places: Places, sound: Floats) -> Floats:
        return self.written.writing(places) * ~np.isnan(seen)

    def density(self, seen: Floats, truth: Floats, blur: Floats | float = 0.0) -> Floats:
        unit = np.abs(truth) + 1e-3 * self.written.ruler.spread if self.relative else 1.0
        size = np.hypot(self.size * unit, blur)
        # Thinner tails than `heavy_density` alone, or every wild value would pass for a small error.
        z = (seen - truth - self.bias * unit) / size
        density: Floats = (0.8 * np.exp(-z * z / 2) / np.sqrt(2 * np.pi) + 0.2 * heavy_density(z)) / size
        return density * 2 * ndtr(self.side * (seen - truth) / (blur + 1e-200)) if self.side else density

    def kernel(self, donors: Floats) -> Floats:
        low, high = donors[:, 0], donors[:, -1]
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
    side = float(np.sign(errors[0])) * (not bias and len(errors) >= ONE_SIDED and np.ptp(np.sign(errors)) == 0)
    apart = np.abs(errors - bias)
    size = float(
        np.sqrt(np.average(np.minimum(apart, 4 * np.median(apart)) ** 2, weights=corrections.typical))
    ) or 0.1 * abs(bias)
    typical = float(np.median(np.abs(errors)))
    amount = f"{typical:.0%}" if relative else f"{float(f'{typical:.2g}'):g}"
    phrase = f"is {('off', 'too high', 'too low')[int(side or np.sign(bias))]} by about {amount}"
    return Error(key, "noise", phrase + ", at random" * (bias == 0), written, bias, size, relative, side)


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


def _likeliest(corrections: Corrections, key: str) -> tuple[float, Erasing]:
    ruler, typical = corrections.sound.ruler, corrections.typical
    seeds, places = Marginal.seeded(ruler, corrections.seen), ruler.locate(corrections.seen)
    centre = float(np.median(corrections.truth))
    wide = seeds.widened(centre, max(float(np.median(np.abs(corrections.seen - centre))), ruler.spread))
    options: list[tuple[float, Erasing]] = [
        (_stray_nats(corrections) - COST_STRAY, Stray(key, "noise", "holds a stray value", wide, wide))
    ]
    if not _foreign(corrections).any():
        nats = float(typical @ np.log(corrections.sound.mass(places)))
        options.append((nats, Shuffled(key, "noise", "holds another row's value")))
    for relative in (False, True)[: min(2, len(corrections) - 1)]:
        error = _error(corrections, seeds, key, relative=relative)
        chances = error.density(corrections.seen, corrections.truth) * seeds.writing(places)
        options.append((float(typical @ np.log(chances + 1e-250)) - COST_ERROR - relative, error))
    return max(options, key=lambda option: option[0])


def _foreign(corrections: Corrections) -> Mask:
    """Values that no sound cell comes near, in size or in digits."""
    ruler, seen = corrections.sound.ruler, corrections.seen
    places = ruler.locate(seen)
    vague = Marginal.seeded(ruler, seen).writing(places) / (np.abs(seen - corrections.truth) + ruler.spread)
    foreign: Mask = corrections.sound.mass(places) < FOREIGN * vague
    return foreign


def find(corrections: Corrections) -> list[tuple[Erasing, Mask]]:
    """The likeliest noise behind these corrections; or two, if foreign values and ordinary ones are best told apart."""
    key, everything = f"{corrections.column.name}:noise", np.ones(len(corrections), bool)
    if corrections.levels is not None:
        seeds = Marginal.seeded(corrections.sound.ruler, corrections.seen)
        return [(Stray(key, "confusion", "holds another category, at random", seeds, seeds), everything)]
    (nats, whole), foreign = _likeliest(corrections, key), _foreign(corrections)
    if foreign.any() and not foreign.all():
        (a, first), (b, second) = (
            _likeliest(corrections.only(foreign), f"{key}, far"),
            _likeliest(corrections.only(~foreign), key),
        )
        choice = corrections.typical @ np.log(np.where(foreign, foreign.mean(), 1 - foreign.mean()))
        if a + b + choice > nats:
            return [(first, foreign), (second, ~foreign)]
    return [(whole, everything)]


@dataclass(frozen=True, eq=False)
class Wild(Erasing):
    """Beyond these fences the answers have shown faults and no sound value: whatever lies there is not kept."""

    low: float
    high: float

    def emission(self, seen: Floats, places: Places, sound: Floats) -> Floats:
        return np.zeros(len(seen))

    def outside(self, seen: Floats) -> Mask:
        return (seen < self.low) | (seen > self.high)


def wild(name: str, unexplained: Floats, explained: Floats, truths: Floats, spread: float) -> Wild | None:
    """On each side where a wrong value lay far beyond every true one, a fence between the two.

    A fault that is known exactly accounts for its own wild values, so it only fences off the ground that they occupy.
    """
    centre, fences = float(np.median(truths)), []
    for side in (-1, 1):
        furthest = max(float((side * (truths - centre)).max()), spread)
        loose, exact = (
            (far := side * (wrong - centre) / furthest)[far > FENCE].min(initial=np.inf)
            for wrong in (unexplained, explained)
        )
        reach = min(np.clip(np.sqrt(loose), 1.3, 4) if np.isfinite(loose) else np.inf, max(exact / 2, 8))
        fences.append(centre + side * furthest * reach)
    return (
        Wild(f"{name}:noise", "noise", "lies far beyond any value checked", *fences)
        if np.isfinite(fences).any()
        else None
    )
