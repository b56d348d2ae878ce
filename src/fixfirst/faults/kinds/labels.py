"""One class is recorded as another, or not at all."""

from dataclasses import dataclass

import numpy as np

from fixfirst.arrays import Floats, Ints, Mask, refined
from fixfirst.faults.segments import Segment, groups
from fixfirst.models.values import Values

ANY = -1
SINK = 0.75  # of all flips: if so many lead to one class, from several others, any class may be recorded as it
SCATTERED = 3  # so many different flips, seen once each, mean that any class may be recorded as any other


@dataclass(frozen=True)
class Flip:
    truth: int  # a class, or ANY
    seen: int  # a class; ANY; or the number of classes, which stands for no label
    segments: tuple[Segment, ...] = ()
    log_odds: tuple[float, ...] = (-3.0,)  # against being recorded rightly: outside the segments, then in each
    confined: bool = False  # it never happens outside its segments
    shares: tuple[float, ...] = ()  # for a class drawn at random, which may be the true one: each one's chance

    def covers(self, truth: Ints, seen: Ints, classes: int) -> Mask:
        from_there = truth == self.truth if self.truth != ANY else truth >= 0
        covered: Mask = from_there & (seen == self.seen if self.seen != ANY else seen < classes) & (truth != seen)
        return covered


@dataclass(frozen=True, eq=False)
class Channel:
    """The flips laid out for some rows: rows in the same segments share one matrix P(seen | true)."""

    of_row: Ints
    slots: Ints  # matrices by true class by seen label: which log odds; -1 where no flip leads
    owner: Ints  # true class by seen label: which flip, or -1
    factors: Floats  # likewise: on the odds

    @classmethod
    def of(cls, flips: tuple[Flip, ...], values: Values, classes: int) -> "Channel":
        by_flip = [groups(flip.segments, values) for flip in flips]
        of_row, first = refined(np.zeros(len(values), np.int64), by_flip)
        truth, seen = np.indices((classes, classes + 1))
        slots, owner = np.full((len(first), classes, classes + 1), -1), np.full((classes, classes + 1), -1)
        factors = np.ones(owner.shape)
        starts = np.cumsum([0, *(len(flip.log_odds) for flip in flips)])
        for k in reversed(range(len(flips))):  # the earlier of two flips that overlap wins
            covered = flips[k].covers(truth, seen, classes)
            group = by_flip[k][first]
            owner[covered], factors[covered] = k, 1
            if flips[k].shares:
                covered, factors[:, :-1] = seen < classes, np.multiply(flips[k].shares, classes)
            slots[:, covered] = np.where(flips[k].confined & (group == 0), -1, starts[k] + group)[:, None]
        return cls(of_row, slots, owner, factors)

    def _odds(self, log_odds: Floats) -> Floats:
        odds: Floats = np.append(np.exp(np.clip(log_odds, -25, 8)), 1e-12)[self.slots] * self.factors
        return odds

    def flipped(self, log_odds: Floats) -> Floats:
        """The share of each entry of the matrices that is a flip's doing: less than all only for the true class."""
        odds = self._odds(log_odds)
        return odds / (odds + np.eye(*self.owner.shape))

    def matrices(self, log_odds: Floats) -> Floats:
        odds = self._odds(log_odds) + np.eye(*self.owner.shape)
        chances: Floats = odds / odds.sum(axis=2, keepdims=True)
        return chances


def shown(seen: Ints, truth: Ints, classes: int, stands_for: Floats) -> tuple[Flip, ...]:
    """The flips that the answers show, the specific ones first."""
    pairs, counts = np.unique(
        np.column_stack([truth, seen])[(truth != seen) & (truth >= 0)], axis=0, return_counts=True
    )
    labelled = pairs[:, 1] < classes
    drawn_to = np.bincount(pairs[labelled, 1], counts[labelled], classes)
    sink = int(drawn_to.argmax())
    sources = labelled & (pairs[:, 1] == sink)
    sunk = sources.sum() >= 2 and drawn_to[sink] >= max(SCATTERED, SINK * drawn_to.sum())
    scattered = classes > 2 and (counts[labelled & ~(sources * sunk)] == 1).sum() >= SCATTERED
    # Among scattered flips, one gets a rate of its own only if it stands out.
    drawn_from, total = np.bincount(pairs[labelled, 0], counts[labelled], classes), max(drawn_to.sum(), 1)
    by_chance = drawn_from[pairs[:, 0]] * np.append(drawn_to, 0)[pairs[:, 1]] / total
    least = 2 + np.maximum(2 * total / (classes * (classes - 1)), by_chance) if scattered else 1
    weights = stands_for / max(stands_for.mean(), 1e-9)

    def flip(t: int, s: int) -> Flip:
        flipped, right = (weights[(truth == t) & (seen == label)].sum() for label in (s, t))
        return Flip(t, s, (), (float(np.log((flipped + 0.2) / (right + 3))),))

    own = ((counts >= least) | ~labelled) & ~(sources * sunk)
    flips = [flip(int(t), int(s)) for t, s in pairs[own]]
    flips += [Flip(ANY, sink, (), (-2.0,))] * bool(sunk)
    flips += [Flip(ANY, ANY, (), (-3.0 - np.log(classes),))] * bool(scattered)
    return (*flips, Flip(ANY, classes))
