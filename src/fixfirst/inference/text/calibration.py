"""From a channel's likelihood ratios to probabilities: a hierarchical Bayesian calibration on the answered cells.

Reviewed rows are chosen for how they look, so the rate of faults among them says little. Whether a candidate was
right, given the ratio that it claimed, does not depend on that choice.

A *stratum* is one family of faults under one guard in one column. It follows one of a few curves,
`probability = share * o / (1 + o)` with `o = scale * ratio`. Its family follows one of four regimes, which say how its
strata are spread over the curves. Both are summed out exactly, so what the answers show in three columns is expected
in a fourth, and no longer once a fourth refutes it.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fixfirst.arrays import Floats
from fixfirst.channels.text import Candidate
from fixfirst.hyperparameters.text import TEXT, Prior

Stratum = tuple[str, str, str]  # family, column, guard

# The curves, as the share that each gives to each scale: absent; partial; and whole, at each scale.
_CURVES = np.array([[0, 0, 0], *([0, share, 0] for share in TEXT.shares), *np.eye(3)])
_ABSENT = np.eye(len(_CURVES))[0]
_PARTIAL = np.array([0, *(1 / len(TEXT.shares) for _ in TEXT.shares), 0, 0, 0])
_WHOLE = np.array([0, *(0 for _ in TEXT.shares), TEXT.leak, 2 / 3 - TEXT.leak, 1 / 3])
_ANY = (_ABSENT + _PARTIAL + _WHOLE) / 3
# The regimes: the family is absent; whole in some strata; whole in all; partial.
_REGIMES = np.array(
    [
        (1 - TEXT.leak**2) * _ABSENT + TEXT.leak**2 * _ANY,
        (1 - 10 * TEXT.leak) * (_ABSENT + _WHOLE) / 2 + 10 * TEXT.leak * _ANY,
        (1 - 2 * TEXT.leak) * _WHOLE + 2 * TEXT.leak * _ANY,
        (1 - 15 * TEXT.leak) * _PARTIAL + 15 * TEXT.leak * _ANY,
    ]
)


def stratum(candidate: Candidate) -> Stratum:
    fault = candidate.fault
    return fault.family, fault.scope or fault.channel.column, candidate.guard


def by_stratum(candidates: Iterable[Candidate]) -> dict[Stratum, list[Candidate]]:
    """The candidates of one stratum for one cell are rivals."""
    strata: dict[Stratum, list[Candidate]] = {}
    for candidate in candidates:
        strata.setdefault(stratum(candidate), []).append(candidate)
    return strata


class Outcome(NamedTuple):
    """How one stratum's candidates for one answered cell fared."""

    row: int
    stratum: Stratum
    right: float  # the ratio of the one that was right; 0 if none was
    claimed: float  # the sum of their ratios


class Belief(NamedTuple):
    weights: list[float]  # of each scale
    uncertainty: float  # twice the variance of the share: the part of its cells that another answer could settle


@dataclass(frozen=True, eq=False)
class Calibration:
    likelihoods: dict[Stratum, Floats]  # of a stratum's outcomes under each curve
    families: dict[str, Floats]  # the log likelihood of all its outcomes under each regime
    confirmed: frozenset[Stratum]  # those in which a candidate was right
    support: dict[str, int]  # by family: the rows in which one was
    _beliefs: dict[tuple[Stratum, Prior], Belief] = field(default_factory=dict)

    @classmethod
    def fit(cls, outcomes: Iterable[Outcome]) -> Calibration:
        listed = list({outcome[:2]: outcome for outcome in outcomes}.values())
        places: dict[Stratum, int] = {}
        at = [places.setdefault(outcome.stratum, len(places)) for outcome in listed]
        right, claimed = np.array([outcome[2:] for outcome in listed]).reshape(-1, 2).T[:, :, None]
        hit = (
            (1 - TEXT.oversight) * (np.where(right, right, claimed) / (1 / np.array(TEXT.scales) + claimed)) @ _CURVES.T
        )
        logs = np.zeros((len(places), len(_CURVES)))
        np.add.at(logs, at, np.log(np.where(right, hit + TEXT.fluke * np.minimum(right, 1), 1 - hit) + 1e-300))
        likelihoods = np.exp(logs - logs.max(axis=1, keepdims=True))
        families: dict[str, Floats] = defaultdict(lambda: np.zeros(len(_REGIMES)))
        for (family, _, _), by_regime in zip(places, np.log(likelihoods @ _REGIMES.T), strict=True):
            families[family] += by_regime
        support = Counter(family for family, _ in {(o.stratum[0], o.row) for o in listed if o.right})
        confirmed = frozenset(outcome.stratum for outcome in listed if outcome.right)
        return cls(dict(zip(places, likelihoods, strict=True)), dict(families), confirmed, support)

    def probabilities(self, own: Stratum, rivals: Sequence[Candidate]) -> list[float]:
        """The probability that each of one stratum's candidates for a cell is right."""
        claimed = sum(candidate.ratio for candidate in rivals)
        (low, middle, high), (a, b, c) = self.belief(own, rivals[0].fault.prior).weights, TEXT.scales
        each = low / (1 / a + claimed) + middle / (1 / b + claimed) + high / (1 / c + claimed)
        return [candidate.ratio * each for candidate in rivals]

    def tested(self, candidate: Candidate) -> bool:
        """Has its fault held beyond one example? And if the text could be real, has it held for such a text?"""
        beyond = self.support.get(candidate.fault.family, 0) > 1
        return beyond and (not candidate.plausible or stratum(candidate) in self.confirmed)

    def belief(self, own: Stratum, prior: Prior) -> Belief:
        key = own if own in self.likelihoods else (own[0], "", "\0"), prior
        if key not in self._beliefs:
            likelihood = self.likelihoods.get(own, np.ones(len(_CURVES)))
            others = self.families.get(own[0], 0.0) - np.log(_REGIMES @ likelihood)
            whole = (1 - prior.partial) * np.array([1 - TEXT.universal, TEXT.universal])
            regimes = np.array([1 - prior.present, *(prior.present * whole), prior.present * prior.partial])
            curves = (regimes * np.exp(others - others.max())) @ _REGIMES * likelihood
            curves /= curves.sum()
            shares = _CURVES @ [TEXT.weak, 1.0, 1.0]  # at the lowest scale, few candidates are taken
            self._beliefs[key] = Belief((curves @ _CURVES).tolist(), 2 * (curves @ shares**2 - (curves @ shares) ** 2))
        return self._beliefs[key]

    def only(self, strata: Collection[Stratum]) -> Calibration:
        """What it says of these strata, whose names may quote a text. Any other counts as untouched by answers."""
        families = {family for family in self.families if ":" not in family} | {family for family, _, _ in strata}
        return Calibration(
            {own: likelihood for own, likelihood in self.likelihoods.items() if own in strata},
            {family: logs for family, logs in self.families.items() if family in families},
            self.confirmed.intersection(strata),
            {family: rows for family, rows in self.support.items() if family in families},
        )
