"""A default, a sentinel or a gap stands in for the value."""

import re
from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri

from fixfirst.arrays import Floats, Ints, Mask
from fixfirst.faults.kinds.base import Corrections, Erasing, Finding, saving
from fixfirst.faults.marginal import Places

COST = 2.0  # nats
COST_UNFAMILIAR = 2.5  # more, while only one true value has been seen behind it
COST_NO_SPIKE = 8.0  # more, if the table holds it no more often than the values around it
NEIGHBOURS = np.array([-6, -5, -4, -3, -2, -1, 1, 2, 3, 4, 5, 6])
COMMON = 0.03  # a stand-in recurs: the further its share of the table falls short of this, the more it costs
NEARLY_ALL = 0.1  # cells beyond a cap, per cell at it: too few to show what the others were like
ONE_SIDED = 0.03  # the chance that all its true values lie on one side of a value that is no cap
FAMILIAR = re.compile(r"0|-1|-?9{2,}(\.9+)?|-?10{3,}")


@dataclass(frozen=True, eq=False)
class Default(Erasing):
    value: float  # NaN for a gap

    def emission(self, seen: Floats, places: Places, sound: Floats) -> Floats:
        return (np.isnan(seen) if np.isnan(self.value) else seen == self.value) * 1.0


@dataclass(frozen=True, eq=False)
class Cutoff(Default):
    """It stands in for values beyond it."""

    side: float  # 1 for a cap, -1 for a floor


@dataclass(frozen=True, eq=False)
class PartCap(Cutoff):
    """Only some of those values are cut off, so the others show what they were like."""

    def threatens(self, truth: Floats) -> Mask:
        return (truth - self.value) * self.side > 0

    def slots(self, seen: Floats, places: Places) -> Ints:
        return np.zeros(len(seen), np.int64)

    def kernel(self, donors: Floats) -> Floats:
        shares: Floats = self.threatens(donors).mean(axis=1)[None] + 1e-9
        return shares

    def limited(self, seen: Floats, drawn: Floats) -> Floats:
        return np.where(self.threatens(drawn), drawn, self.value)


@dataclass(frozen=True, eq=False)
class Cap(Cutoff):
    """Nearly all of those values are cut off, so the table cannot show them. They are the tail of a normal law."""

    scale: float  # of that law
    centres: Floats  # per stratum: how many of its standard deviations its mean lies beyond the cap
    gains: Floats  # per stratum: a factor on how far beyond

    def beyond(self, strata: Ints, tickets: Floats) -> Floats:
        centres, scales = self.centres[strata], self.side * self.scale * self.gains[strata]
        drawn: Floats = self.value + scales * (centres - ndtri(ndtr(centres) * tickets))
        return drawn

    def limited(self, seen: Floats, drawn: Floats) -> Floats:
        return np.where((drawn - self.value) * self.side > 0, drawn, np.nan)


def mean_overshoot(centres: Floats) -> Floats:
    """E[z | z > 0], for z normal with these means and a variance of 1."""
    overshoot: Floats = centres + np.exp(-(centres**2) / 2 - log_ndtr(centres)) / np.sqrt(2 * np.pi)
    return overshoot


def gap(corrections: Corrections) -> Default:
    return Default(f"{corrections.column.name}:missing", "missing", "is missing", np.nan)


def find(corrections: Corrections) -> Finding:
    values = np.unique(corrections.seen)
    matched = corrections.seen == values[:, None]
    familiar = np.array([bool(FAMILIAR.fullmatch(corrections.name(value))) for value in values])
    varied = np.array([np.ptp(corrections.truth[row]) > 0 for row in matched])
    rarity = np.maximum(0, np.log(COMMON / np.maximum(corrections.share_of_table(values), 1e-6)))
    cost = COST + np.where(familiar, 0.5, 1.5) * rarity + COST_UNFAMILIAR * ~(familiar | varied)
    ruler = corrections.sound.ruler
    at = np.searchsorted(ruler.support, values)
    recurs = ruler.counts[at] > 1.5 * matched.sum(axis=1)
    if corrections.levels is None and len(ruler.support) > 2 * len(NEIGHBOURS):
        around = np.pad(ruler.counts, NEIGHBOURS.max())[at[:, None] + NEIGHBOURS.max() + NEIGHBOURS]
        cost += COST_NO_SPIKE * (ruler.counts[at] < 1.5 * around.max(axis=1)) * ~familiar
    nats = np.where(recurs | familiar | varied, saving(matched, corrections.by_chance()) - cost, -np.inf)
    best = int(np.argmax(nats))
    value, name = float(values[best]), corrections.name(values[best])
    key, truths = f"{corrections.column.name}:default {name}", corrections.truth[matched[best]]
    fault = Default(key, "default", f"holds {name} in place of its true value", value)
    side = float(np.sign(truths[0] - value))
    further = ruler.counts[side * (ruler.support - value) > 0].sum()
    tail = np.clip((further + ruler.counts[at[best]]) / max(ruler.counts.sum(), 1), 1e-3, 0.999)
    one_sided = corrections.levels is None and (side * (truths - value) > 0).all()
    whole = further < NEARLY_ALL * ruler.counts[at[best]]
    if one_sided and not whole and tail < 0.7 and tail ** len(truths) < ONE_SIDED:
        fault = PartCap(key, "default", f"is cut off at {name}", value, side)
    elif one_sided and whole:
        centres = ndtri([tail])
        scale = np.average(truths - value, weights=corrections.typical[matched[best]]) / mean_overshoot(centres)[0]
        fault = Cap(key, "default", f"is cut off at {name}", value, side, float(abs(scale)), centres, np.ones(1))
    return Finding(float(nats[best]), fault, matched[best])
