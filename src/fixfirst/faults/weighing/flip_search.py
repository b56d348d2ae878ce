"""Which flips a target has, and where: in segments, among close calls, or everywhere."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from fixfirst.arrays import Floats, sums_by
from fixfirst.faults.kinds.labels import ANY, Flip
from fixfirst.faults.segments import MAX_SEGMENTS, Atlas, concentration, groups
from fixfirst.faults.weighing.flips import LOG_BLUR, REACH, Flips, Labelled, curvature_at, fit, usual_floors
from fixfirst.models.curvature import Curvature

CLOSE_NATS = 1.0  # by which flips among close calls must do better
MOST_CLOSE_CLASSES = 12  # among more, the answers show too few of the pairs that come close
SEGMENT_NATS = 6.0  # that a segment must gain
UNSHOWN_NATS, UNSHOWN_RATE = 12.0, 0.05  # that a flip needs if the answers show only others
UNSHOWN_TRIALS = 3
SEGMENT_CONTRAST = 2.3  # in log odds, unless the answers bear the segment out by themselves
SEGMENT_TRIALS, PROMISING = 3, 3.0  # how many are fitted, and the nats that each must promise


def refit(earlier: Flips, rows: Labelled) -> Flips:
    """The same flips and segments on more answers."""
    answered, flips = rows.values.take(slice(len(rows.seen) - len(rows.truth), None)), []
    for flip in earlier.flips:
        examples = flip.covers(rows.truth, rows.seen[len(rows.seen) - len(rows.truth) :], rows.classes)
        flips.append(
            replace(flip, confined=flip.confined and (examples & (groups(flip.segments, answered) == 0)).sum() < 2)
        )
    return fit(replace(earlier, flips=tuple(flips)), rows, curvature_at(rows, earlier.coef), 12)


def learn(flips: tuple[Flip, ...], coef: Floats, rows: Labelled, atlas: Atlas, target: str) -> Flips:
    """Fit from `coef`, a model of the labels as seen: once with flips anywhere, and once among close calls alone."""
    start, curvature = Flips(flips, coef, usual_floors(rows)), curvature_at(rows, coef)
    if rows.classes > MOST_CLOSE_CLASSES or all(flip.seen == rows.classes for flip in flips):
        return _anywhere(*_converged(start, rows, curvature), rows, atlas, target)
    likelier = (replace(f, log_odds=(min(f.log_odds[0] + 1, 0.0),)) if f.seen < rows.classes else f for f in flips)
    with ThreadPoolExecutor(1) as beside:
        edged = replace(start, flips=tuple(likelier), edge=(REACH[0], LOG_BLUR[0]))
        waiting = beside.submit(_converged, edged, rows, curvature)
        anywhere, (close, _) = _anywhere(*_converged(start, rows, curvature), rows, atlas, target), waiting.result()
    by_answers = anywhere.answer_nats - close.answer_nats
    by_table = (anywhere.nats - close.nats) / rows.worth - by_answers
    # Any added freedom fits the table better where the model is off, so its word counts only by its logarithm.
    return close if by_answers + np.sign(by_table) * np.log1p(abs(by_table)) > CLOSE_NATS else anywhere


def _converged(start: Flips, rows: Labelled, curvature: Curvature) -> tuple[Flips, Curvature]:
    nearer = fit(start, rows, curvature, 8)
    curvature = curvature_at(rows, nearer.coef)
    return fit(nearer, rows, curvature, 40), curvature


def _anywhere(fitted: Flips, curvature: Curvature, rows: Labelled, atlas: Atlas, target: str) -> Flips:
    """The table may add segments, and flips that no answer shows."""
    specific = [flip for flip in fitted.flips if flip.truth != ANY and flip.seen < rows.classes]
    for flip in [*(flip for flip in fitted.flips if flip.truth == ANY and flip.seen < rows.classes), *specific[:4]]:
        fitted = _with_segments(fitted, flip, rows, curvature, atlas, target)
    if any(flip.seen == ANY for flip in fitted.flips):  # the class drawn may be any, or another row's
        shares = np.bincount(rows.seen, minlength=rows.classes + 1)[:-1] + 1.0
        flips = tuple(replace(f, shares=tuple(shares / shares.sum())) if f.seen == ANY else f for f in fitted.flips)
        fitted = min(fitted, fit(replace(fitted, flips=flips), rows, curvature, 25), key=lambda tried: tried.nats)
    for unshown in _unshown(fitted, rows) if specific else ():
        tried = fit(replace(fitted, flips=(unshown, *fitted.flips)), rows, curvature, 25)
        if fitted.nats - tried.nats > UNSHOWN_NATS and np.exp(tried.flips[0].log_odds[0]) > UNSHOWN_RATE:
            curvature = curvature_at(rows, tried.coef)
            fitted = fit(tried, rows, curvature, 20)
    return fitted


def _unshown(fitted: Flips, rows: Labelled) -> list[Flip]:
    """Of the flips not allowed yet, those in which labels most often contradict the model."""
    before, after, channel = fitted.chances(rows.values, rows.design, rows.seen)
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
    examples = which.covers(rows.truth, rows.seen[height:], rows.classes)
    exposed = rows.truth >= 0 if which.truth == ANY else rows.truth == which.truth
    allowed, unsegmented = ~atlas.about(target), fitted
    while len((flip := fitted.flips[k]).segments) < MAX_SEGMENTS and allowed.any():
        _, after, channel = fitted.chances(rows.values, rows.design, rows.seen)
        rest = groups(flip.segments, rows.values) == 0
        own = channel.owner == k
        rates = (channel.matrices(fitted.log_odds) * own).sum(axis=2)[channel.of_row]
        slopes = ((after * (own.T[rows.seen] - rates)).sum(axis=1) * rest)[: height : atlas.stride]
        pull, variance = (atlas.table @ np.column_stack([slopes, slopes**2]).astype(np.float32)).T
        from_answers, _, _ = concentration(atlas.answers, 1.0 * examples * rest[height:], 1.0 * exposed * rest[height:])
        promise = np.where(allowed, from_answers + 2 * atlas.stride * np.maximum(pull, 0) ** 2 / (variance + 1e-9), 0)
        trials = []
        # The answers' own choice comes first: a segment that the model has absorbed shows no slope.
        shortlist = [int(np.argmax(from_answers * allowed))] * bool((from_answers * allowed).max() > PROMISING)
        shortlist += np.argsort(-promise, kind="stable")[:SEGMENT_TRIALS].tolist()
        for at in list(dict.fromkeys(shortlist))[:SEGMENT_TRIALS]:
            if promise[at] > PROMISING:
                log_odds = max(flip.log_odds[0] + 1, *flip.log_odds[1:], -2)
                wider = Flip(flip.truth, flip.seen, (*flip.segments, atlas.segments[at]), (*flip.log_odds, log_odds))
                start = replace(fitted, flips=(*fitted.flips[:k], wider, *fitted.flips[k + 1 :]))
                trials.append((fit(start, rows, curvature, 14), at))
        best, at = min(trials, key=lambda trial: trial[0].nats, default=(fitted, 0))
        if (
            fitted.nats - best.nats < SEGMENT_NATS + 2 * rows.worth
            or best.flips[k].log_odds[-1] < best.flips[k].log_odds[0] + 1
        ):
            break
        fitted = fit(best, rows, curvature, 30)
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
    return fit(replace(fitted, flips=(*fitted.flips[:k], confined, *fitted.flips[k + 1 :])), rows, curvature, 15)
