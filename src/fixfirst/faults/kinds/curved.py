"""A number is given on a curved scale: its logarithm, its root, its square, or a rate turned upside down."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fixfirst.arrays import Floats, Mask
from fixfirst.faults.kinds.base import Corrections, Finding, Reversible, Undone, saving, tidied
from fixfirst.faults.marginal import decimals, steps

COST = 5.0  # nats
FURTHEST = 30  # times the largest true value in the answers
COST_PER_DIGIT = np.log(10)  # of a reciprocal's constant


class Curve(NamedTuple):
    words: str
    forward: Callable[[Floats], Floats]
    back: Callable[[Floats], Floats]
    sql: str  # of the way back


def _from_log10(seen: Floats) -> Floats:
    return np.power(10.0, seen)


def _from_root(seen: Floats) -> Floats:
    return np.where(seen < 0, np.nan, seen**2)


CURVES = (
    Curve("its logarithm", np.log, np.exp, "EXP(@)"),
    Curve("the logarithm of one more than itself", np.log1p, np.expm1, "EXP(@) - 1"),
    Curve("its logarithm to base 10", np.log10, _from_log10, "POWER(10, @)"),
    Curve("its square root", np.sqrt, _from_root, "@ * @"),
    Curve("its square", np.square, np.sqrt, "SQRT(@)"),
)
RECIPROCAL = Curve("@ divided by itself", np.reciprocal, np.reciprocal, "1 / @")


@dataclass(frozen=True, eq=False)
class Curved(Reversible):
    """seen = factor * curve(true), then rounded."""

    curve: Curve
    factor: float
    step: float  # that struck cells are rounded to
    usual: int  # the decimals that true values have
    largest: float  # that a true value can be: the way back makes an enormous number of a sound one

    def undo(self, seen: Floats) -> Undone:
        with np.errstate(all="ignore"):
            low, exact, high = (self.curve.back((seen + side * self.step) / self.factor) for side in (-0.5, 0, 0.5))
            slack = np.abs(high - low) / 2
        known = np.isfinite(slack) & (np.abs(exact) < self.largest)
        exact, slack = np.where(known, exact, np.nan), np.where(known, slack, 0.0)
        truth = tidied(exact, slack, self.usual)
        return Undone(np.where(truth != seen, truth, np.nan), slack)

    def threatens(self, truth: Floats) -> Mask:
        with np.errstate(all="ignore"):
            struck = self.factor * self.curve.forward(truth)
        moved: Mask = np.isfinite(struck) & (np.abs(struck - truth) > self.step / 2)
        return moved

    def sql(self, cell: str) -> str:
        back = self.curve.sql.replace("@", cell)
        return f"ROUND({f'{self.factor:.12g} * ' * (self.factor != 1)}{back}, {self.usual})"


def find(corrections: Corrections) -> Finding | None:
    if corrections.column.role != "number" or corrections.levels is not None or len(corrections) < 3:
        return None
    seen, truth, spread = corrections.seen, corrections.truth, corrections.sound.ruler.spread
    product = float(np.median(seen * truth))
    options = [(curve, 1.0, COST) for curve in CURVES]
    options += [(RECIPROCAL, float(f"{product:.{n}g}"), COST + n * COST_PER_DIGIT) for n in range(1, 7) if product]
    with np.errstate(all="ignore"):
        struck, beside = (
            np.array([factor * curve.forward(truth + move) for curve, factor, _ in options]) for move in (0, spread / 3)
        )
    step = steps(spread)[decimals(seen)] + 2e-9 * np.abs(seen)
    fits = np.abs(struck - seen) <= np.minimum(step / 2, np.abs(seen - truth) / 4)
    # A curve that rounds every value to much the same cell, say to zero, is a default and cannot be undone.
    fits &= np.abs(beside - struck) > step[fits.any(axis=0)].min(initial=np.inf)
    nats = saving(fits, corrections.by_chance()) - [cost for _, _, cost in options]
    best = int(np.argmax(nats))
    (curve, factor, _), matched = options[best], fits[best]
    if len(np.unique(seen[matched])) < 3:
        return None
    words = curve.words.replace("@", f"{factor:g}")
    key, finest = f"{corrections.column.name}:{words}", float(step[matched].min())
    ruler = corrections.sound.ruler
    largest = FURTHEST * float(np.abs(ruler.support[corrections.sound.weights > 0]).max())
    fault = Curved(key, "unit", f"is given as {words}", curve, factor, finest, corrections.usual_decimals, largest)
    return Finding(float(nats[best]), fault, matched)
