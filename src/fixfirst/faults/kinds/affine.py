"""A wrong unit, sign or offset: seen = scale * true + shift, then rounded."""

from dataclasses import dataclass

import numpy as np

from fixfirst.arrays import Floats, Mask
from fixfirst.faults.kinds.base import Corrections, Finding, Reversible, Undone, saving, tidied
from fixfirst.faults.marginal import decimals, steps

# Any one correction fits some scale and some shift. What a map costs to state, in nats, keeps that from counting.
COST_COMMON = 2.0
COST_FAMILIAR = 4.0
COST_BASE = 2.5
COST_PER_DIGIT = np.log(10)
COST_BLUR = 3.0
BLURS = (0.0, 0.003, 0.02, 0.08)  # a map may hold only roughly: a rate of exchange, a digit too many
SEEDS = 24  # corrections that maps are tried from

_UNITS = (60, 3600, 12, 24, 7, 52, 365, 1024, 2.54, 25.4, 0.3048, 1.609344, 0.45359237, 28.349523125, 3.785411784)
_FACTORS = np.array([*10.0 ** np.arange(1, 10), *_UNITS])
COMMON = [(scale, 0.0) for scale in (-1.0, 0.001, 0.01, 0.1, 10.0, 100.0, 1000.0)]
FAMILIAR = [(1.8, 32.0), (1 / 1.8, -32 / 1.8), (1.0, 273.15), (1.0, -273.15)]
FAMILIAR += [(float(scale), 0.0) for scale in (*_FACTORS, *1 / _FACTORS)]


@dataclass(frozen=True, eq=False)
class Affine(Reversible):
    scale: float
    shift: float
    rounding: int  # the decimals that struck cells show
    usual: int  # the decimals that true values have
    blur: float  # how far off the map itself may be, as a share of the value, or of `floor` if that is more
    floor: float
    sign: int  # of the only true values that it strikes; 0 for all

    def undo(self, seen: Floats) -> Undone:
        exact = (seen - self.shift) / self.scale
        rounding = steps(self.floor)[np.maximum(decimals(seen), self.rounding)] * (0.5 - 1e-7) / abs(self.scale)
        slack = rounding + self.blur * np.fmax(np.abs(exact) * (self.shift == 0), self.floor)
        truth = tidied(exact, slack, self.usual)
        return Undone(np.where(self.threatens(truth) & (truth != seen), truth, np.nan), slack, rounding / slack)

    def threatens(self, truth: Floats) -> Mask:
        moved: Mask = np.abs(truth * (self.scale - 1) + self.shift) > steps(self.floor)[self.rounding] / 2
        return moved & (truth * self.sign > 0) if self.sign else moved

    def sql(self, cell: str) -> str:
        moved = f"({cell} {'-' if self.shift > 0 else '+'} {abs(self.shift):.12g})" if self.shift else cell
        if abs(self.scale) != 1:
            moved += f" / {self.scale:.12g}" if abs(self.scale) > 1 else f" * {1 / self.scale:.12g}"
        return f"ROUND({'-' * (self.scale == -1)}{moved}, {self.usual})"


def _phrase(scale: float, shift: float, *, dated: bool) -> str:
    if dated and scale == 1:
        return f"is {abs(shift):.6g} days too {'late' if shift > 0 else 'early'}"
    if scale == -1:
        return f"is reversed ({shift:.6g} minus the true value)" if shift else "has the wrong sign"
    if scale == 1:
        return f"is {abs(shift):.6g} too {'high' if shift > 0 else 'low'}"
    if shift or scale < 0:
        return f"is on another scale ({scale:.4g} times the true value {'+-'[shift < 0]} {abs(shift):.4g})"
    if 0.5 < scale < 1.5:
        return f"is {abs(scale - 1) * 100:.3g}% too {'high' if scale > 1 else 'low'}"
    return f"is {float(f'{max(scale, 1 / scale):.4g}'):,.10g} times too {'large' if scale > 1 else 'small'}"


def _shortened(number: float) -> list[tuple[float, float]]:
    """The number to 1, 2, ... significant digits, each with its cost."""
    return [(float(f"{number:.{digits}g}"), digits * COST_PER_DIGIT) for digits in (1, 2, 3, 4, 5, 6, 9)]


def _maps(seen: Floats, truth: Floats, spread: float) -> dict[tuple[float, float], float]:
    """Maps that some of the corrections suggest, each with its cost."""
    costs: list[tuple[float, float, float]] = []
    order = np.argsort(-np.abs(truth), kind="stable")  # the largest values pin a scale down best
    seeds = order[np.unique(np.linspace(0, len(order) - 1, SEEDS).astype(int))]
    for s, t in zip(seen[seeds].tolist(), truth[seeds].tolist(), strict=True):
        zeros = max(0.0, np.log(spread / abs(s - t)))  # a small shift has leading zeros to state as well
        costs += [(1.0, shift, cost + zeros) for shift, cost in _shortened(s - t)]
        if s * t > 0:
            costs += [(scale, 0.0, cost) for scale, cost in _shortened(s / t)]
            costs += [(1 / inverse, 0.0, cost) for inverse, cost in _shortened(t / s)]
    for a, b in zip(seeds, np.roll(seeds, len(seeds) // 2), strict=True):
        if len(seen) > 2 and truth[a] != truth[b] and seen[a] != seen[b]:
            for scale, cost in _shortened((seen[a] - seen[b]) / (truth[a] - truth[b]))[:5]:
                costs += [(scale, shift, cost + more) for shift, more in _shortened(seen[a] - scale * truth[a])[:5]]
    cheapest_last = sorted(costs, key=lambda entry: -entry[2])
    fitted = {(scale, shift): COST_BASE + cost for scale, shift, cost in cheapest_last}
    return fitted | dict.fromkeys(FAMILIAR, COST_FAMILIAR) | dict.fromkeys(COMMON, COST_COMMON)


def find(corrections: Corrections) -> Finding | None:
    if corrections.levels is not None:
        return None
    seen, truth, spread = corrections.seen, corrections.truth, corrections.sound.ruler.spread
    maps, shown, by_chance = _maps(seen, truth, spread), decimals(seen), corrections.by_chance()
    (scales, shifts), costs = np.array(list(maps)).T[:, :, None], np.array(list(maps.values()))
    misses, step = np.abs(scales * truth + shifts - seen), steps(spread)[shown] + 2e-9 * np.abs(seen)
    size = np.abs(scales) * np.maximum(np.abs(truth) * (shifts == 0), spread)
    # A map that rounds every value to much the same cell, say to zero, is a default and cannot be undone. And a cell
    # that ends in zeros shows fewer decimals than it was rounded to, so a map must explain most of the move as well.
    misses[
        (step / 2 > np.abs(scales) * np.maximum(spread / 3, np.abs(truth) / 10)) | (misses > np.abs(seen - truth) / 4)
    ] = np.inf
    # With both a scale and a shift, a map can follow any tight cluster of values. It must beat the cluster's width.
    free = (shifts != 0) & (np.abs(scales) != 1) & (costs[:, None] > COST_FAMILIAR)
    by_chance = np.maximum(by_chance, free * step / (step + 4 * np.median(np.abs(seen - np.median(seen)))))
    options = []
    for blur in BLURS if len(seen) > 2 else BLURS[:1]:
        tolerance = step / 2 + blur * size
        fits = misses <= tolerance
        nats = saving(fits, np.minimum(by_chance * 2 * tolerance / step, 1)) - costs - COST_BLUR * bool(blur)
        best = int(np.argmax(nats - 0.3 * np.where(fits, misses / tolerance, 0).sum(axis=1)))
        options.append((float(nats[best]), blur, best, fits[best]))
    saved, blur, best, matched = max(options, key=lambda option: option[0])
    scale, shift = float(scales[best, 0]), float(shifts[best, 0])
    if not matched.any():
        return None
    signs = np.unique(np.sign(truth[matched]))
    sign = int(signs[0]) if (scale, shift) == (-1, 0) and len(signs) == 1 else 0
    phrase = _phrase(scale, shift, dated=corrections.column.role == "date")
    if blur:
        phrase = phrase.replace("is ", "is roughly ", 1)
    elif scale != 1 and (scale, shift) not in COMMON:  # the scale is known only as well as the examples pin it down
        blur = min(float((step / size[best])[matched].min()), BLURS[1])
    key = f"{corrections.column.name}:times {scale:.6g} plus {shift:.6g}"
    kind = "sign" if scale == -1 else "offset" if scale == 1 else "unit"
    rounding, usual = int(shown[matched].max()), corrections.usual_decimals
    return Finding(saved, Affine(key, kind, phrase, scale, shift, rounding, usual, blur, spread, sign), matched)
