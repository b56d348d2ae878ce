"""A wrong unit, sign or offset: seen = scale * true + shift, then rounded."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fixfirst.arrays import Floats, Mask
from fixfirst.channels.base import Candidates, Corrections, Fault, description_gain, rounded, rounded_sql
from fixfirst.models.values import Values
from fixfirst.priors.numbers import STEPS, half_steps, spread
from fixfirst.rules.sql import identifier

DIGIT = float(np.log(10))  # nats
BLURS = (0.003, 0.02)  # a map may hold only roughly, as a rate of exchange does; saying so costs a digit
SEEDS = 12  # corrections that maps are tried from

_UNITS = (60, 3600, 12, 24, 7, 52, 365, 1024, 2.54, 25.4, 0.3048, 1.609344, 0.45359237, 28.349523125, 3.785411784)
_FACTORS = np.array([*10.0 ** np.arange(4, 10), *_UNITS])
FAMILIAR = dict.fromkeys(
    [(1.8, 32.0), (1 / 1.8, -32 / 1.8), (1.0, 273.15), (1.0, -273.15)]
    + [(float(scale), 0.0) for scale in (*_FACTORS, *1 / _FACTORS)],
    DIGIT,
) | {(scale, 0.0): 0.0 for scale in (-1.0, 0.001, 0.01, 0.1, 10.0, 100.0, 1000.0)}


@dataclass(frozen=True, eq=False)
class Affine(Fault):
    column: str
    scale: float
    shift: float
    step: float  # half the step that struck cells are rounded to
    digits: int  # the decimals that true values have
    blur: float  # how far off the map itself may be, as a share of the value
    sign: int  # for a reflection that strikes only the true values on one side of its centre; else 0
    dated: bool
    cost: float = 0.0

    @property
    def kind(self) -> str:  # type: ignore[override]
        return "sign" if self.scale == -1 else "offset" if self.scale == 1 else "unit"

    @property
    def key(self) -> str:
        return f"{self.column}:times {self.scale:.3g} plus {self.shift:.4g}"

    def candidates(self, rows: Values) -> Candidates:
        seen, slope = rows[self.column], 1 / abs(self.scale)
        exact = (seen - self.shift) / self.scale
        slack = self.blur * np.abs(exact)
        truth = rounded(exact, np.inf, self.digits)
        return Candidates(np.where(self.threatens(truth) & (truth != seen), truth, np.nan), slope, slack)

    def threatens(self, truth: Floats) -> Mask:
        moved: Mask = np.abs(truth * (self.scale - 1) + self.shift) > self.step
        return moved & ((truth - self.shift / 2) * self.sign > 0) if self.sign else moved

    def describe(self) -> str:
        scale, shift = self.scale, self.shift
        if scale == 1:
            ends = ("days too late", "days too early") if self.dated else ("too high", "too low")
            words = f"{abs(shift):.6g} {ends[shift < 0]}"
        elif scale == -1 and not shift:
            return f"{self.column} has the wrong sign"
        elif scale == -1:
            words = f"reversed ({shift:.6g} minus the true value)"
        elif shift or scale < 0:
            words = f"on another scale ({scale:.4g} times the true value {'+-'[shift < 0]} {abs(shift):.4g})"
        elif 0.5 < scale < 1.5:
            words = f"{abs(scale - 1) * 100:.3g}% too {'high' if scale > 1 else 'low'}"
        else:
            words = f"{float(f'{max(scale, 1 / scale):.4g}'):,.10g} times too {'large' if scale > 1 else 'small'}"
        return f"{self.column} is {'roughly ' * (self.blur > BLURS[0])}{words}"

    def to_rule(self) -> Mapping[str, Any] | None:
        cell = identifier(self.column)
        moved = f"({cell} {'-' if self.shift > 0 else '+'} {abs(self.shift):.12g})" if self.shift else cell
        if abs(self.scale) != 1:
            moved += f" / {self.scale:.12g}" if abs(self.scale) > 1 else f" * {1 / self.scale:.12g}"
        repair = rounded_sql("-" * (self.scale == -1) + moved, self.digits)
        return None if self.dated else {"repair": {self.column: [repair]}}


def shortened(number: float) -> list[tuple[float, float]]:
    """The number to 1, 2, ... significant digits, each with its cost."""
    return [(float(f"{number:.{digits}g}"), digits * DIGIT) for digits in (1, 2, 3, 4, 5, 6, 9)]


def _maps(seen: Floats, truth: Floats, width: float) -> dict[tuple[float, float], float]:
    """Scales and shifts that some corrections fit, each with what it costs to state."""
    costs: list[tuple[float, float, float]] = []
    order = np.argsort(-np.abs(truth), kind="stable")  # the largest values pin a scale down best
    seeds = order[np.unique(np.linspace(0, len(order) - 1, SEEDS).astype(int))]
    for s, t in zip(seen[seeds].tolist(), truth[seeds].tolist(), strict=True):
        zeros = max(0.0, np.log(width / abs(s - t)))  # a small shift has leading zeros to state as well
        costs += [(1.0, shift, cost + zeros) for shift, cost in shortened(s - t)]
        if s * t > 0:
            costs += [(scale, 0.0, cost) for scale, cost in shortened(s / t)]
            costs += [(1 / inverse, 0.0, cost) for inverse, cost in shortened(t / s)]
    for a, b in zip(seeds, np.roll(seeds, len(seeds) // 2), strict=True):
        if len(seen) > 2 and truth[a] != truth[b] and seen[a] != seen[b]:
            for scale, cost in shortened((seen[a] - seen[b]) / (truth[a] - truth[b]))[:4]:
                costs += [(scale, shift, cost + more) for shift, more in shortened(seen[a] - scale * truth[a])[:4]]
    return {(scale, shift): cost for scale, shift, cost in sorted(costs, key=lambda entry: -entry[2])} | FAMILIAR


class AffineMaps:
    def fit(self, corrections: Corrections) -> Iterator[Affine]:
        if not len(corrections := corrections.only(~np.isnan(corrections.seen + corrections.truth))):
            return
        seen, truth, width = corrections.seen, corrections.truth, spread(corrections.confirmed)
        maps, step, coincidence = _maps(seen, truth, width), half_steps(seen), corrections.by_coincidence()
        (scales, shifts), costs = np.array(list(maps)).T[:, :, None], np.array(list(maps.values()))
        misses = np.abs(scales * truth + shifts - seen)
        # A map that rounds every value to much the same cell is a sentinel, and cannot be undone. And a cell that ends
        # in zeros shows fewer decimals than it was rounded to, so a map must explain most of the move as well.
        coarse = step > np.abs(scales) * np.maximum(width / 3, np.abs(truth) / 10)
        misses[coarse | (misses > np.abs(seen - truth) / 4)] = np.inf
        name, digits = corrections.column.name, corrections.usual_decimals
        # The truth may be the rounded one of the two, as when a reviewer converts the value.
        rounded_truth = step + np.abs(scales) * STEPS[digits] / 2
        for blur, rounding in [(0.0, step), (0.0, rounded_truth), *((b, step) for b in BLURS if len(seen) > 2)]:
            tolerance = rounding + (blur + 2e-9) * np.abs(scales * truth)
            fits, cost = misses <= tolerance, costs + DIGIT * bool(blur)
            if blur:  # only a factor far from 1 may be rough, or it would follow any bias and hide a finer account
                fits &= (shifts == 0) & (np.abs(scales - 1) > 25 * blur)
            nats = description_gain(fits, np.minimum(coincidence * tolerance / step, 1)) - cost
            best = int(np.argmax(nats - 0.3 * np.where(fits, misses / tolerance, 0).sum(axis=1)))
            if not (matched := fits[best]).any():
                continue
            scale, shift = float(scales[best, 0]), float(shifts[best, 0])
            signs = np.unique(np.sign(truth[matched] - shift / 2))
            sign = int(signs[0]) if scale == -1 and len(signs) == 1 else 0
            # A fitted scale is known only as well as the examples pin it down.
            pinned = (tolerance[best] / (np.abs(scale * truth) + 1e-300))[matched].min()
            unsure = blur or min(float(pinned), BLURS[0]) * (scale != 1 and (scale, shift) not in FAMILIAR)
            finest, dated = float(step[matched].min()), corrections.column.role == "date"
            yield Affine(name, scale, shift, finest, digits, unsure, sign, dated, float(cost[best]))
