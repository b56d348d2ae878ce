"""One class is recorded as another, or not at all.

The rates of these flips and a model of the true class are fitted together, by maximum likelihood on every row:
    P(seen label | row) = sum over classes k of P(k | row) * P(seen label | k, segment).
Rows that the model is sure of show the rates: if a fifth of the surest positives are labelled negative, a fifth of all
positives are. That pins a rate down far better than the answers can, but only an answer allows a flip at all.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fixfirst.arrays import Floats, Ints, Mask, sums_by
from fixfirst.faults.segments import MAX_SEGMENTS, Atlas, Segment, concentration, groups
from fixfirst.models.curvature import Curvature
from fixfirst.models.design import Design
from fixfirst.models.losses import loss_named
from fixfirst.models.solver import descend, ridge
from fixfirst.models.values import Values

ANY = -1
SLIP = 0.01  # the chance that an answer gives the wrong class
TABLE_WORTH = 8000  # rows: the model is never quite right, so the table must not drown the answers without limit
LEAST_WORTH = 3.0
NUMBER_PENALTY = 0.2  # light: a model that is too timid leaves flipped labels standing
LOG_ODDS_PRIOR = (-3.0, 3.0)  # mean and standard deviation, for a rate that nothing else pins down
SEGMENT_NATS = 6.0  # that a segment must gain
UNSHOWN_NATS, UNSHOWN_RATE = 12.0, 0.05  # that a flip needs if the answers show only others
UNSHOWN_TRIALS = 3
SEGMENT_CONTRAST = 2.3  # in log odds, unless the answers bear the segment out by themselves
SEGMENT_TRIALS = 3
SCATTERED = 3  # so many different flips, seen once each, mean that any class may be recorded as any other


@dataclass(frozen=True)
class Flip:
    truth: int  # a class, or ANY
    seen: int  # a class; ANY; or the number of classes, which stands for no label
    segments: tuple[Segment, ...] = ()
    log_odds: tuple[float, ...] = (-3.0,)  # against being recorded rightly: outside the segments, then in each
    confined: bool = False  # it never happens outside its segments

    def covers(self, truth: Ints, seen: Ints, classes: int) -> Mask:
        from_there = truth == self.truth if self.truth != ANY else truth >= 0
        covered: Mask = from_there & (seen == self.seen if self.seen != ANY else seen < classes) & (truth != seen)
        return covered


@dataclass(frozen=True, eq=False)
class Labelled:
    """Rows with the label that they show. The answered rows come last."""

    values: Values
    design: Design
    seen: Ints
    classes: int
    truth: Ints  # of the answered rows; -1 where the answer gives no class

    @property
    def penalties(self) -> Floats:
        penalties = ridge(self.design.width)
        penalties[1 : self.design.dense.shape[1]] = NUMBER_PENALTY
        return penalties

    @property
    def worth(self) -> float:
        """Of an answer, in rows of the table."""
        return max(LEAST_WORTH, len(self.seen) / TABLE_WORTH)


@dataclass(frozen=True, eq=False)
class Channel:
    """The flips laid out for some rows: rows in the same segments share one matrix P(seen | true)."""

    of_row: Ints
    slots: Ints  # matrices by true class by seen label: which log odds; -1 where no flip leads
    owner: Ints  # true class by seen label: which flip, or -1

    @classmethod
    def of(cls, flips: tuple[Flip, ...], values: Values, classes: int) -> "Channel":
        by_flip = [groups(flip.segments, values) for flip in flips]
        key = np.zeros(len(values), np.int64)
        for flip, group in zip(flips, by_flip, strict=True):
            key = key * (len(flip.segments) + 1) + group
        _, first, of_row = np.unique(key, return_index=True, return_inverse=True)
        truth, seen = np.indices((classes, classes + 1))
        slots, owner = np.full((len(first), classes, classes + 1), -1), np.full((classes, classes + 1), -1)
        starts = np.cumsum([0, *(len(flip.log_odds) for flip in flips)])
        for k in reversed(range(len(flips))):  # the earlier of two flips that overlap wins
            covered = flips[k].covers(truth, seen, classes)
            group = by_flip[k][first]
            slots[:, covered] = np.where(flips[k].confined & (group == 0), -1, starts[k] + group)[:, None]
            owner[covered] = k
        return cls(of_row, slots, owner)

    def matrices(self, log_odds: Floats) -> Floats:
        odds = np.append(np.exp(np.clip(log_odds, -25, 8)), 1e-12)[self.slots] + np.eye(*self.owner.shape)
        chances: Floats = odds / odds.sum(axis=2, keepdims=True)
        return chances


@dataclass(frozen=True, eq=False)
class Flips:
    flips: tuple[Flip, ...]
    coef: Floats
    nats: float = 0.0  # the negative log likelihood at which fitting ended

    @cached_property
    def log_odds(self) -> Floats:
        return np.concatenate([flip.log_odds for flip in self.flips])

    def chances(self, values: Values, design: Design, seen: Ints, classes: int) -> tuple[Floats, Floats, Channel]:
        """Each class's chance before and after the label is seen."""
        channel = Channel.of(self.flips, values, classes)
        before = loss_named("logistic", classes).predict(design.times(self.coef))
        joint = before * channel.matrices(self.log_odds)[channel.of_row, :, seen] + 1e-300
        return before, joint / joint.sum(axis=1, keepdims=True), channel


def _fit(start: Flips, rows: Labelled, curvature: Curvature, steps: int) -> Flips:
    classes, design, shape, size = rows.classes, rows.design, start.coef.shape, start.coef.size
    loss, channel = loss_named("logistic", classes), Channel.of(start.flips, rows.values, classes)
    penalties, (mean, deviation) = rows.penalties[:, None], LOG_ODDS_PRIOR
    answered = slice(len(design) - len(rows.truth), None)
    said, worth = np.where(rows.truth[:, None] < 0, 1, np.eye(classes)[rows.truth] + SLIP), rows.worth
    cell, ones = channel.of_row * (classes + 1) + rows.seen, np.ones(classes)

    def tally(after: Floats) -> Floats:
        sums = [sums_by(cell, column, len(channel.slots) * (classes + 1)) for column in after.T]
        return np.stack(sums).reshape(classes, -1, classes + 1).swapaxes(0, 1)

    def per_slot(amounts: Floats) -> Floats:
        return sums_by(channel.slots.ravel() + 1, amounts.ravel(), len(start.log_odds) + 1)[1:]

    def at(point: Floats) -> tuple[float, Floats]:
        coef, log_odds = point[:size].reshape(shape), point[size:]
        before, matrices = loss.predict(design.times(coef)), channel.matrices(log_odds)
        after = before * matrices.swapaxes(1, 2).reshape(-1, classes).take(cell, axis=0)
        shown = after @ ones + 1e-300
        after /= shown[:, None]
        # An answer adds the likelihood of its class given the label seen, which is fair however the row was chosen.
        agreed = (after[answered] * said) @ ones + 1e-300
        after[answered] += worth * (after[answered] * said / agreed[:, None] - after[answered])
        counts, slopes = tally(after), (before - after)[:, -shape[1] :]
        odds_slopes = per_slot(matrices * counts.sum(axis=2, keepdims=True) - counts) + (log_odds - mean) / deviation**2
        prior = np.vdot(penalties * coef, coef) / 2 + ((log_odds - mean) ** 2).sum() / (2 * deviation**2)
        value = prior - np.log(shown).sum() - worth * np.log(agreed).sum()
        return float(value), np.concatenate([(design.sums(slopes) + penalties * coef).ravel(), odds_slopes])

    before, _, _ = start.chances(rows.values, design, rows.seen, classes)
    matrices = channel.matrices(start.log_odds)
    bends = 0.25 * per_slot(tally(before).sum(axis=2, keepdims=True) * matrices * (1 - matrices)) + 2

    def newton(v: Floats) -> Floats:
        return np.concatenate([1.5 * curvature.solve(v[:size].reshape(shape)).ravel(), v[size:] / bends])

    point, _ = descend(at, np.concatenate([start.coef.ravel(), start.log_odds]), newton, steps, 2e-6)
    parts = np.split(point[size:], np.cumsum([len(flip.log_odds) for flip in start.flips])[:-1])
    flips = tuple(replace(f, log_odds=tuple(part.tolist())) for f, part in zip(start.flips, parts, strict=True))
    return Flips(flips, point[:size].reshape(shape), at(point)[0])


def _curvature(rows: Labelled, coef: Floats) -> Curvature:
    nothing, loss = np.zeros((len(rows.design), coef.shape[1])), loss_named("logistic", rows.classes)
    return Curvature.of(rows.design, loss, coef, nothing, np.ones(len(nothing)), rows.penalties)


def shown(seen: Ints, truth: Ints, classes: int, stands_for: Floats) -> tuple[Flip, ...]:
    """The flips that the answers show, the specific ones first."""
    pairs, counts = np.unique(
        np.column_stack([truth, seen])[(truth != seen) & (truth >= 0)], axis=0, return_counts=True
    )
    labelled = pairs[:, 1] < classes
    scattered = classes > 2 and (counts[labelled] == 1).sum() >= SCATTERED
    # Among scattered flips, one gets a rate of its own only if it stands out.
    least = 2 + 2 * counts[labelled].sum() / (classes * (classes - 1)) if scattered else 1
    weights = stands_for / max(stands_for.mean(), 1e-9)

    def flip(t: int, s: int) -> Flip:
        flipped, right = (weights[(truth == t) & (seen == label)].sum() for label in (s, t))
        return Flip(t, s, (), (float(np.log((flipped + 0.2) / (right + 3))),))

    flips = [
        flip(int(t), int(s)) for (t, s), count in zip(pairs, counts, strict=True) if count >= least or s == classes
    ]
    flips += [Flip(ANY, ANY, (), (-3.0 - np.log(classes),))] * bool(scattered)
    return (*flips, Flip(ANY, classes))


def refit(earlier: Flips, rows: Labelled) -> Flips:
    """The same flips and segments on more answers."""
    answered, flips = rows.values.take(slice(len(rows.seen) - len(rows.truth), None)), []
    for flip in earlier.flips:
        examples = flip.covers(rows.truth, rows.seen[len(rows.seen) - len(rows.truth) :], rows.classes)
        flips.append(
            replace(flip, confined=flip.confined and (examples & (groups(flip.segments, answered) == 0)).sum() < 2)
        )
    return _fit(replace(earlier, flips=tuple(flips)), rows, _curvature(rows, earlier.coef), 12)


def learn(flips: tuple[Flip, ...], coef: Floats, rows: Labelled, atlas: Atlas, target: str) -> Flips:
    """Fit from `coef`, a model of the labels as seen. Then the table may add segments, and flips no answer shows."""
    fitted = Flips(flips, coef)
    for steps in (8, 40):
        curvature = _curvature(rows, fitted.coef)
        fitted = _fit(fitted, rows, curvature, steps)
    specific = [flip for flip in flips if flip.truth != ANY and flip.seen < rows.classes]
    for flip in specific[:4]:
        fitted = _with_segments(fitted, flip, rows, curvature, atlas, target)
    for unshown in _unshown(fitted, rows) if specific else ():
        tried = _fit(replace(fitted, flips=(unshown, *fitted.flips)), rows, curvature, 25)
        if fitted.nats - tried.nats > UNSHOWN_NATS and np.exp(tried.flips[0].log_odds[0]) > UNSHOWN_RATE:
            curvature = _curvature(rows, tried.coef)
            fitted = _fit(tried, rows, curvature, 20)
    return fitted


def _unshown(fitted: Flips, rows: Labelled) -> list[Flip]:
    """Of the flips not allowed yet, those in which labels most often contradict the model."""
    before, after, channel = fitted.chances(rows.values, rows.design, rows.seen, rows.classes)
    likeliest, shape = before.argmax(axis=1), (rows.classes, rows.classes + 1)
    surprise = np.minimum(before.max(axis=1) / np.maximum((before * after).sum(axis=1), 1e-9), 5)
    strength = sums_by(likeliest * shape[1] + rows.seen, surprise, shape[0] * shape[1]).reshape(shape)
    strength *= (
        (channel.owner < 0) * (1 - np.eye(*shape)) / (np.bincount(likeliest, minlength=rows.classes)[:, None] + 20)
    )
    best = (np.unravel_index(at, shape) for at in np.argsort(-strength, axis=None, kind="stable")[:UNSHOWN_TRIALS])
    return [Flip(int(truth), int(seen), (), (-1.5,)) for truth, seen in best if strength[truth, seen] > UNSHOWN_RATE]


def _with_segments(
    fitted: Flips, which: Flip, rows: Labelled, curvature: Curvature, atlas: Atlas, target: str
) -> Flips:
    """Shortlist segments by the answers and by the likelihood's slope. Keep one if a refit gains enough."""
    k = next(k for k, flip in enumerate(fitted.flips) if (flip.truth, flip.seen) == (which.truth, which.seen))
    height = len(rows.design) - len(rows.truth)
    examples, exposed = which.covers(rows.truth, rows.seen[height:], rows.classes), rows.truth == which.truth
    allowed, unsegmented = ~atlas.about(target), fitted
    while len((flip := fitted.flips[k]).segments) < MAX_SEGMENTS and allowed.any():
        _, after, channel = fitted.chances(rows.values, rows.design, rows.seen, rows.classes)
        rest = groups(flip.segments, rows.values) == 0
        rate = channel.matrices(fitted.log_odds)[channel.of_row, which.truth, which.seen]
        slopes = (after[:, which.truth] * ((rows.seen == which.seen) - rate) * rest)[: height : atlas.stride]
        pull, variance = (atlas.table @ np.column_stack([slopes, slopes**2]).astype(np.float32)).T
        from_answers, _, _ = concentration(atlas.answers, 1.0 * examples * rest[height:], 1.0 * exposed * rest[height:])
        promise = np.where(allowed, from_answers + 2 * atlas.stride * np.maximum(pull, 0) ** 2 / (variance + 1e-9), 0)
        trials = []
        for at in np.argsort(-promise, kind="stable")[:SEGMENT_TRIALS]:
            if promise[at] > 3:
                log_odds = max(flip.log_odds[0] + 1, *flip.log_odds[1:], -2)
                wider = Flip(flip.truth, flip.seen, (*flip.segments, atlas.segments[at]), (*flip.log_odds, log_odds))
                start = replace(fitted, flips=(*fitted.flips[:k], wider, *fitted.flips[k + 1 :]))
                trials.append((_fit(start, rows, curvature, 14), at))
        best, at = min(trials, key=lambda trial: trial[0].nats, default=(fitted, 0))
        if (
            fitted.nats - best.nats < SEGMENT_NATS + 2 * rows.worth
            or best.flips[k].log_odds[-1] < best.flips[k].log_odds[0] + 1
        ):
            break
        fitted = _fit(best, rows, curvature, 30)
        allowed &= atlas.about(atlas.segments[at].column.name)
        allowed[at] = False
    if not (flip := fitted.flips[k]).segments:
        return fitted
    inside = groups(flip.segments, rows.values)[height:] > 0
    [shown_nats], _, _ = concentration(inside[None].astype(np.float32), examples * 1.0, exposed * 1.0)
    # An interaction that the model lacks also looks like a segment, but a mild one.
    if max(flip.log_odds[1:]) - flip.log_odds[0] < SEGMENT_CONTRAST and shown_nats < np.log(len(allowed)):
        return unsegmented
    if (examples & ~inside).any() or np.exp(flip.log_odds[0]) > UNSHOWN_RATE:
        return fitted
    confined = replace(flip, confined=True)
    return _fit(replace(fitted, flips=(*fitted.flips[:k], confined, *fitted.flips[k + 1 :])), rows, curvature, 15)
