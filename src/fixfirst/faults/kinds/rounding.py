"""A number is rounded or cut down to a coarse step: an age to the decade, a price to the hundred."""

from dataclasses import dataclass

import numpy as np

from fixfirst.arrays import Floats, Ints, Mask
from fixfirst.faults.kinds.base import Corrections, Erasing, Finding, saving
from fixfirst.faults.marginal import Places

COST = 5.0  # nats
MAX_STEPS = 400  # on either side of the centre; values further out share the last
WAYS = {"rounded to": (-0.5, 0.5), "rounded down to": (0.0, 1.0), "rounded up to": (-1.0, 0.0)}  # true - seen, in steps


def _on_grid(numbers: Floats, step: Floats | float) -> Mask:
    steps = numbers / step
    whole: Mask = np.abs(steps - np.round(steps)) < 1e-6
    return whole


@dataclass(frozen=True, eq=False)
class Rounding(Erasing):
    step: float
    window: tuple[float, float]
    first: int  # the multiple of the step that has slot 0

    def keeps(self, numbers: Floats) -> Mask:
        return _on_grid(numbers, self.step)

    def emission(self, seen: Floats, places: Places, sound: Floats) -> Floats:
        return self.keeps(seen) * 1.0

    def slots(self, seen: Floats, places: Places) -> Ints:
        multiples: Floats = np.nan_to_num(np.round(seen / self.step) - self.first)
        return np.clip(multiples, 0, 2 * MAX_STEPS).astype(np.int64)

    def kernel(self, donors: Floats) -> Floats:
        apart = donors / self.step - (self.first + np.arange(2 * MAX_STEPS + 1))[:, None, None]
        shares: Floats = ((apart >= self.window[0] - 1e-9) & (apart < self.window[1] + 1e-9)).mean(axis=2) + 1e-9
        return shares

    def limited(self, seen: Floats, drawn: Floats) -> Floats:
        return np.clip(drawn, seen + self.window[0] * self.step, seen + self.window[1] * self.step)


def find(corrections: Corrections) -> Finding | None:
    if corrections.levels is not None or len(corrections) < 3:
        return None
    moves = corrections.truth - corrections.seen
    decade = 10 ** np.floor(np.log10(np.median(np.abs(moves))))
    steps = decade * np.sort([*range(1, 10), 1.5, 2.5, 12, 15, 24, 25, *range(10, 70, 10)])[:, None, None]
    low, high = np.array(list(WAYS.values())).T[:, :, None]
    landed = _on_grid(corrections.seen, steps) & ~_on_grid(corrections.truth, steps)
    matched = landed & (moves >= low * steps) & (moves <= high * steps)
    # The truths that it left alone lay on the grid already, so a coarser step than is needed gains nothing.
    nats = saving(matched, corrections.by_chance()) - COST - 1e-3 * np.arange(len(steps))[:, None]
    at, way = np.unravel_index(nats.argmax(), nats.shape)
    step, (words, window) = float(f"{steps[at, 0, 0]:.3g}"), list(WAYS.items())[way]
    if len(np.unique(corrections.seen[matched[at, way]])) < 2:
        return None
    first = round(float(np.median(corrections.seen)) / step) - MAX_STEPS
    key, phrase = f"{corrections.column.name}:{words} {step:g}", f"is {words} a multiple of {step:g}"
    return Finding(float(nats[at, way]), Rounding(key, "rounding", phrase, step, window, first), matched[at, way])
