"""Whether one of two twins is surplus, and which.

Twins of one kind, such as "the same but for the date", are all double entries, or none is, or some share is. The near
kinds tend to go together, so they share a hierarchical prior. Which twin goes follows one of a few habits, such as
"the later" or "the one with the higher id". An answer to one twin says little alone: a kept row may be the original.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from fixfirst.arrays import Floats, Ints
from fixfirst.unwanted.linking import EXACT, Links
from fixfirst.unwanted.segments import SLIPS

RATES, RATE_PRIOR = np.array([0, 0.15, 0.4, 0.65, 0.85, 1]), np.array([0.4, 0.06, 0.06, 0.06, 0.06, 0.36])
TOGETHER = 0.6  # the prior that a near kind has the rate that the near kinds have in common
HABIT_PRIOR = np.array([0.4, 0.05, 0.15, 0.1, 0.1, 0.2])  # in the order of `_habits`
KEPT, OPEN, DROPPED = -1, 0, 1


def _habits(links: Links) -> Floats:
    """Habits by links: the probability that the later twin is the one to go."""
    later = np.ones(links.height)
    signs = [later, -later, *(links[name].to_numpy() for name in ("higher_id", "rarer", "emptier")), 0 * later]
    return np.asarray(0.5 + (0.5 - SLIPS / 4) * np.array(signs))


def _unexplained(links: Links, height: int) -> Floats:
    """The probability that a pair is not alike by mere chance, given how common its kind is."""
    share = links.select(pl.len().over("kind")).to_series().to_numpy() / height
    return np.asarray(share / (share + links["by_chance"].to_numpy() / 2))


def _likelihoods(links: Links, earlier: Ints, later: Ints) -> tuple[Floats, Floats]:
    """Of the answers to each pair: if it is a double entry, under each habit; and if it is not."""
    goes, side = _habits(links), np.sign(later - earlier)
    both_kept = (earlier == KEPT) & (later == KEPT)
    double = np.where(side > 0, goes, np.where(side < 0, 1 - goes, np.where(both_kept, SLIPS, 1.0)))
    return double, np.where((side != 0) & (np.maximum(earlier, later) == DROPPED), SLIPS, 1.0)


@dataclass(frozen=True, eq=False)
class Surplus:
    posteriors: Mapping[str, Floats]  # for each kind that has an answer: habits by rates
    support: Mapping[str, int]  # the pairs of each kind that lost one twin

    @classmethod
    def fit(cls, links: Links, earlier: Ints, later: Ints, height: int) -> Surplus:
        """`earlier` and `later` say what became of each twin: KEPT, OPEN or DROPPED."""
        from scipy.special import logsumexp, softmax

        # The second of three copies was dropped for the first, which says nothing of the third.
        middle = links["earlier"].is_in(links["later"].implode()).to_numpy()
        earlier = np.where((earlier == DROPPED) & middle, OPEN, earlier)
        answered = (earlier != OPEN) | (later != OPEN)
        true = _unexplained(links, height)[answered]
        links, earlier, later = links.filter(answered), earlier[answered], later[answered]
        double, distinct = _likelihoods(links, earlier, later)
        rates = RATES[:, None] * true
        each = np.log(rates * double[:, None] + (1 - rates) * distinct)
        kinds = links["kind"].to_numpy()
        logs = {kind: each[..., kinds == kind].sum(axis=-1) for kind in sorted(set(kinds))}
        given_common = np.log(TOGETHER * np.eye(len(RATES)) + (1 - TOGETHER) * RATE_PRIOR)
        posteriors = {}
        for family in ([kind for kind in logs if kind == EXACT], [kind for kind in logs if kind != EXACT]):
            joint = {kind: given_common + logs[kind][:, None] for kind in family}  # habit, common rate, own rate
            total = sum((logsumexp(own, axis=2) for own in joint.values()), np.log(np.outer(HABIT_PRIOR, RATE_PRIOR)))
            for kind, own in joint.items():
                posteriors[kind] = (softmax(total)[..., None] * softmax(own, axis=2)).sum(axis=1)
        lost_one = (earlier == DROPPED) != (later == DROPPED)
        return cls(posteriors, {kind: int(lost_one[kinds == kind].sum()) for kind in logs})

    def judge(self, links: Links, earlier: Ints, later: Ints, height: int, accepted: frozenset[str]) -> pl.DataFrame:
        """For each open pair of a kind that has lost a twin: the `row` likelier to go, its `twin`, and how likely.

        A pair gives up one row at most, and none once a twin is dropped, so one copy of a row always stays.
        """
        judged = [pl.DataFrame(schema=JUDGED)]
        true, kinds = _unexplained(links, height), links["kind"]
        still_open = (np.maximum(earlier, later) == OPEN) & (true > 0)
        for kind in (kind for kind, count in self.support.items() if count):
            at = still_open & (kinds == kind).to_numpy()
            pairs, posterior, side = links.filter(at), self.posteriors[kind], np.sign(later - earlier)[at]
            vouched = kind in accepted
            goes = np.where(side == 0, _habits(pairs), side > 0)
            if kind == EXACT or vouched:  # which goes is all one, or left to the likeliest habit
                goes = np.where(side == 0, (kind == EXACT) | (posterior.sum(axis=1) @ goes >= 0.5), goes)
            last = posterior.sum(axis=1) @ goes >= 0.5
            goes = np.where(last, goes, 1 - goes) * true[at]
            rate, wholly = (posterior.sum(axis=1),) * 2 if vouched else (posterior @ RATES, posterior[:, -1])
            ends = pairs["earlier"].to_numpy(), pairs["later"].to_numpy()
            fields = np.where(last, *ends[::-1]), np.where(last, *ends), pairs["kind"], rate @ goes, wholly @ goes
            judged.append(pl.DataFrame(dict(zip(JUDGED, fields, strict=True))).cast(JUDGED))
        return pl.concat(judged)


JUDGED = pl.Schema(
    {"row": pl.Int64, "twin": pl.Int64, "kind": pl.String, "probability": pl.Float64, "confidence": pl.Float64}
)
