"""The range in which a column's right values lie, judged from a column that also holds wrong ones.

Quantiles would reject a fixed share of every column, clean or not. Here a value is outside only if an empty stretch
parts it from the rest, or if it looks like a right value with the wrong sign.
"""

import math

import numpy as np

from fixfirst.arrays import Floats

STRAY_SHARE = 0.15  # on each side; a larger cluster is a second kind of row
GAP = 0.75  # of the span of the values before it
SMALL_SAMPLE = 10.0  # widens the gap for few values, which leave gaps by chance: twice as wide for 100
LONG_TAIL_GAP = 10.0  # the same for a long tail or a few levels, where wide gaps are natural
LONG_TAIL = 1.5  # the tail's length, in widths of the middle 80%; an exponential tail has 1.4
FEW_LEVELS = 10
MARGIN = 0.5  # of the span, left beyond the values seen; a long tail gets a multiple
LONG_TAIL_MARGIN = 4.0


def plausible_range(values: Floats) -> tuple[float, float] | None:
    """Round bounds with room for values not seen yet; None for a column that is all but constant."""
    values = np.sort(values)
    right = values[values >= 0] if _signs_slipped(values) else values
    right = right[: _kept(right)]
    right = right[len(right) - _kept(-right[::-1]) :]
    low, high = float(right[0]), float(right[-1])
    if low == high:
        return None
    below, above = values[values < low], values[values > high]
    up = _bound(right, above[0] if len(above) else math.inf)
    down = 0.0 - _bound(-right[::-1], -below[-1] if len(below) else math.inf)
    return max(down, 0.0) if low >= 0 else down, min(up, 0.0) if high <= 0 else up


def _signs_slipped(values: Floats) -> bool:
    """A true tail thins out below zero. Slipped signs are as large as the positive values."""
    negative, positive = -values[values < 0], values[values > 0]
    if not 0 < len(negative) <= STRAY_SHARE * len(positive):
        return False
    usual = np.quantile(positive, [0.1 if len(negative) < FEW_LEVELS else 0.25, 0.9])
    return bool(np.mean((negative >= usual[0]) & (negative <= usual[1])) >= 0.4)


def _long_tailed(ascending: Floats) -> bool:
    low, high, end = np.quantile(ascending, [0.1, 0.9, 0.995])
    return bool(end - high > LONG_TAIL * (high - low))


def _kept(ascending: Floats) -> int:
    """How many values come before the first gap in the upper tail that is wide for the values under it."""
    start = min(int((1 - STRAY_SHARE) * len(ascending)), len(ascending) - 1)
    # The span starts from the least value that is surely no stray itself. A value that fills the column is thinned
    # first, or it would make the span look tiny.
    levels, counts = np.unique(ascending, return_counts=True)
    low, high = np.quantile(np.repeat(levels, np.minimum(counts, (len(ascending) - counts.max()) // 5 + 1)), [0.2, 0.8])
    floor = ascending[np.searchsorted(ascending, low - 2 * (high - low))]
    spans, gaps = ascending[start:-1] - floor, np.diff(ascending[start:])
    wide = GAP * (1 + SMALL_SAMPLE / math.sqrt(len(ascending)))
    for at in np.flatnonzero((gaps > wide * spans) & (spans > 0)):
        under = ascending[: start + at + 1]
        sparse = _long_tailed(under) or len(np.unique(under)) < FEW_LEVELS
        if not sparse or gaps[at] > LONG_TAIL_GAP * spans[at]:
            return len(under)
    return len(ascending)


def _bound(ascending: Floats, stray: float) -> float:
    """The roundest number that is a margin above the values, and well under the first stray."""
    high, span = float(ascending[-1]), float(ascending[-1] - ascending[0])
    room = min((LONG_TAIL_MARGIN if _long_tailed(ascending) else MARGIN) * span, (stray - high) / 2)
    digits = -math.floor(math.log10(room / 2))
    return round(math.floor((high + room) * 10.0**digits) / 10.0**digits, digits)
