"""How far each fault's offers can be believed, judged by how they fared on the answered cells.

Reviewed rows are chosen for how they look, so the rate of faults among them says little. Whether an offer was right,
given the odds that it claimed, does not depend on that choice.

A *unit* is one fault under one guard in one column. It follows one of a few curves from claimed odds to the true
chance. Its family follows one of a few regimes, which say how its units are spread over the curves. Both are inferred
exactly, so what the answers show in three columns is expected in a fourth, and no longer once a fourth refutes it.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fixfirst.arrays import Floats
from fixfirst.channels.text.offers import Offer, Prior

# A curve is: chance = share * o / (1 + o), with o = scale * the claimed odds.
SCALES = (0.01, 1.0, 12.0)
_CURVES = ((0.0, 1), (0.15, 1), (0.5, 1), (0.8, 1), (1.0, 0), (1.0, 1), (1.0, 2))  # share, and which scale
_SHARES = np.array([[share * (at == scale) for at in range(len(SCALES))] for share, scale in _CURVES])
_REGIMES = np.array(
    [
        [0.9994, 1e-4, 1e-4, 1e-4, 1e-4, 1e-4, 1e-4],  # not in this table
        [0.50, 0.02, 0.02, 0.02, 0.04, 0.28, 0.12],  # in some units
        [0.01, 0.002, 0.003, 0.01, 0.015, 0.66, 0.30],  # in all
        [0.10, 0.20, 0.30, 0.25, 0.10, 0.04, 0.01],  # patchy
    ]
)
FLUKE = 0.005  # an answer agrees with an offer of a fault that is not there
OVERSIGHT = 0.03  # a reviewer leaves a fault in, or mistypes its repair

Unit = tuple[str, str, str]  # family, column, guard


class Outcome(NamedTuple):
    """How one unit's offers for one answered cell fared."""

    offer: Offer  # the one that was right, or else any of them
    right: bool
    claimed: float  # the odds of all of them together
    cells: float = 1.0


class Belief(NamedTuple):
    weights: tuple[float, ...]  # of each scale
    unsure: float  # twice the variance of the share: the part of its cells that another answer could still settle

    def chance(self, odds: float, claimed: float) -> float:
        low, middle, high = self.weights
        return odds * (
            low / (1 / SCALES[0] + claimed) + middle / (1 / SCALES[1] + claimed) + high / (1 / SCALES[2] + claimed)
        )


def unit(offer: Offer) -> Unit:
    return offer.fault.family, offer.fault.column, offer.guard


@dataclass(frozen=True, eq=False)
class Trust:
    likelihoods: dict[Unit, Floats]  # of a unit's outcomes under each curve
    families: dict[str, Floats]  # the log likelihood of all its outcomes under each regime
    _beliefs: dict[tuple[Unit, Prior], Belief] = field(default_factory=dict)

    @classmethod
    def of(cls, outcomes: Iterable[Outcome]) -> "Trust":
        listed = list(outcomes)
        places: dict[Unit, int] = {}
        at = [places.setdefault(unit(outcome.offer), len(places)) for outcome in listed]
        numbers = np.array([(o.offer.odds, o.right, o.claimed, o.cells) for o in listed]).reshape(-1, 4)
        odds, right, claimed, cells = numbers.T[:, :, None]
        chances = (np.where(right, odds, claimed) / (1 / np.array(SCALES) + claimed)) @ _SHARES.T
        fluke = FLUKE * np.minimum(odds, 1)
        each = np.where(right, fluke + (1 - OVERSIGHT) * chances, 1 - (1 - OVERSIGHT) * chances)
        logs = np.zeros((len(places), len(_CURVES)))
        np.add.at(logs, at, cells * np.log(each + 1e-300))
        likelihoods = np.exp(logs - logs.max(axis=1, keepdims=True))
        families: dict[str, Floats] = defaultdict(lambda: np.zeros(len(_REGIMES)))
        for (family, _, _), by_regime in zip(places, np.log(likelihoods @ _REGIMES.T), strict=True):
            families[family] += by_regime
        return cls(dict(zip(places, likelihoods, strict=True)), dict(families))

    def belief(self, offer: Offer) -> Belief:
        family, column, _ = own = unit(offer)
        key = own if own in self.likelihoods else (family, column, "\0"), offer.fault.prior
        if key not in self._beliefs:
            self._beliefs[key] = self._belief(*key)
        return self._beliefs[key]

    def _belief(self, own: Unit, prior: Prior) -> Belief:
        likelihood = self.likelihoods.get(own, np.ones(len(_CURVES)))
        others = self.families.get(own[0], 0.0) - np.log(_REGIMES @ likelihood)
        spread = np.array([1 - prior.everywhere - prior.patchy, prior.everywhere, prior.patchy])
        regimes = np.append(1 - prior.real, prior.real * spread) * np.exp(others - others.max())
        curves = regimes @ _REGIMES * likelihood
        curves[0] /= prior.backing
        curves /= curves.sum()
        shares = _SHARES @ [0.3, 1.0, 1.0]  # under the timid curve, few offers are taken
        unsure = 2 * (curves @ shares**2 - (curves @ shares) ** 2)
        return Belief(tuple((curves @ _SHARES).tolist()), float(unsure))
