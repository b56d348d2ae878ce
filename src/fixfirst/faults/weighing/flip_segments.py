"""The segments in which flips gather: shortlisted by the answers and by the likelihood's slope, and kept by a refit."""

from dataclasses import replace

import numpy as np

from fixfirst.arrays import Mask
from fixfirst.faults.kinds.labels import ANY, Flip
from fixfirst.faults.segments import MAX_SEGMENTS, Atlas, Segment, concentration, groups
from fixfirst.faults.weighing.flips import Flips, Labelled, fit
from fixfirst.models.curvature import Curvature

NATS, NATS_PER_FLIP = 4.0, 2.0  # that a segment must gain, besides two answers' worth
CONTRAST = 2.3  # in log odds, unless the answers bear the segment out by themselves
TRIALS, PROMISING = 3, 3.0  # how many are fitted, and the nats that each must promise
RARE_OUTSIDE = 0.05  # odds below which a flip that no answer shows outside its segments is confined to them


def _examples(flips: list[Flip], rows: Labelled) -> tuple[Mask, Mask]:
    """The answers that show any of these flips, and those that could have."""
    seen = rows.seen[len(rows.seen) - len(rows.truth) :]
    examples = [flip.covers(rows.truth, seen, rows.classes) for flip in flips]
    exposed = [rows.truth >= 0 if flip.truth == ANY else rows.truth == flip.truth for flip in flips]
    return np.logical_or.reduce(examples), np.logical_or.reduce(exposed)


def _shortlist(fitted: Flips, which: list[int], rows: Labelled, atlas: Atlas, allowed: Mask) -> list[int]:
    height, flips = len(rows.seen) - len(rows.truth), [fitted.flips[k] for k in which]
    _, after, channel = fitted.chances(rows.values, rows.design, rows.seen)
    rest, own = groups(flips[0].segments, rows.values) == 0, np.isin(channel.owner, which)
    rates = (channel.matrices(fitted.log_odds) * own).sum(axis=2)[channel.of_row]
    slopes = ((after * (own.T[rows.seen] - rates)).sum(axis=1) * rest)[: height : atlas.stride]
    pull, variance = (atlas.table @ np.column_stack([slopes, slopes**2]).astype(np.float32)).T
    examples, exposed = (1.0 * part * rest[height:] for part in _examples(flips, rows))
    from_answers = concentration(atlas.answers, examples, exposed)[0] * allowed
    promise = from_answers + allowed * 2 * atlas.stride * np.maximum(pull, 0) ** 2 / (variance + 1e-9)
    # The answers' own choice comes first: a segment that the model has absorbed shows no slope.
    shortlist = [int(from_answers.argmax())] * bool(from_answers.max() > PROMISING)
    shortlist += [int(at) for at in np.argsort(-promise, kind="stable")[:TRIALS] if promise[at] > PROMISING]
    return list(dict.fromkeys(shortlist))[:TRIALS]


def _widened(fitted: Flips, which: list[int], segment: Segment) -> Flips:
    def wider(flip: Flip) -> Flip:
        inside = max(flip.log_odds[0] + 1, *flip.log_odds[1:], -2)
        return replace(flip, segments=(*flip.segments, segment), log_odds=(*flip.log_odds, inside))

    return replace(fitted, flips=tuple(wider(flip) if k in which else flip for k, flip in enumerate(fitted.flips)))


def with_segments(
    fitted: Flips, which: list[int], rows: Labelled, curvature: Curvature, atlas: Atlas, target: str
) -> Flips:
    """The flips numbered in `which` get the same segments, each with rates of its own."""
    allowed, unsegmented = ~atlas.about(target), fitted
    needed = NATS + NATS_PER_FLIP * len(which) + 2 * rows.worth
    while len(fitted.flips[which[0]].segments) < MAX_SEGMENTS and allowed.any():
        shortlist = _shortlist(fitted, which, rows, atlas, allowed)
        trials = [(fit(_widened(fitted, which, atlas.segments[at]), rows, curvature, 14), at) for at in shortlist]
        best, at = min(trials, key=lambda trial: trial[0].nats, default=(fitted, 0))
        rise = np.median([best.flips[k].log_odds[-1] - best.flips[k].log_odds[0] for k in which])
        if fitted.nats - best.nats < needed or rise < 1:
            break
        fitted = fit(best, rows, curvature, 30)
        allowed &= atlas.about(atlas.segments[at].column.name)
        allowed[at] = False
    flips = [fitted.flips[k] for k in which]
    if not flips[0].segments:
        return fitted
    inside = groups(flips[0].segments, rows.values)[len(rows.seen) - len(rows.truth) :] > 0
    examples, exposed = _examples(flips, rows)
    [shown_nats], _, _ = concentration(inside[None].astype(np.float32), examples * 1.0, exposed * 1.0)
    # An interaction that the model lacks also looks like a segment, but a mild one.
    if min(max(f.log_odds[1:]) - f.log_odds[0] for f in flips) < CONTRAST and shown_nats < np.log(len(allowed)):
        return unsegmented
    confined = [
        k in which and not (_examples([flip], rows)[0] & ~inside).any() and np.exp(flip.log_odds[0]) <= RARE_OUTSIDE
        for k, flip in enumerate(fitted.flips)
    ]
    marked = tuple(replace(f, confined=True) if mark else f for f, mark in zip(fitted.flips, confined, strict=True))
    return fit(replace(fitted, flips=marked), rows, curvature, 15) if any(confined) else fitted
