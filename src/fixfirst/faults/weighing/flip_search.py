"""Which flips a target has, and where: in segments, among close calls, or everywhere."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from fixfirst.arrays import Floats, sums_by
from fixfirst.faults.kinds.labels import ANY, Flip
from fixfirst.faults.segments import Atlas, Segment, groups
from fixfirst.faults.weighing.flip_segments import with_segments
from fixfirst.faults.weighing.flips import LOG_BLUR, REACH, Flips, Labelled, curvature_at, fit, usual_floors
from fixfirst.models.curvature import Curvature

CLOSE_NATS = 1.0  # by which flips among close calls must do better
MOST_CLOSE_CLASSES = 12  # among more, the answers show too few of the pairs that come close
UNSHOWN_NATS, UNSHOWN_RATE = 12.0, 0.05  # that a flip needs if the answers show only others
UNSHOWN_TRIALS = 3
MOST_SEARCHED = 4  # flips, each for segments of its own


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
    which = [k for k, flip in enumerate(fitted.flips) if flip.seen < rows.classes]
    fitted = with_segments(fitted, which, rows, curvature, atlas, target) if which else fitted
    shared = fitted.flips[which[0]].segments if which else ()
    for k in which[:MOST_SEARCHED] if len(which) > 1 and not shared else ():
        fitted = with_segments(fitted, [k], rows, curvature, atlas, target)
    if any(flip.seen == ANY for flip in fitted.flips):  # the class drawn may be any, or another row's
        shares = np.bincount(rows.seen, minlength=rows.classes + 1)[:-1] + 1.0
        flips = tuple(replace(f, shares=tuple(shares / shares.sum())) if f.seen == ANY else f for f in fitted.flips)
        fitted = min(fitted, fit(replace(fitted, flips=flips), rows, curvature, 25), key=lambda tried: tried.nats)
    for unshown in _unshown(fitted, rows, shared) if any(fitted.flips[k].truth != ANY for k in which) else ():
        tried = fit(replace(fitted, flips=(unshown, *fitted.flips)), rows, curvature, 25)
        if fitted.nats - tried.nats > UNSHOWN_NATS and np.exp(max(tried.flips[0].log_odds)) > UNSHOWN_RATE:
            curvature = curvature_at(rows, tried.coef)
            fitted = fit(tried, rows, curvature, 20)
    return fitted


def _unshown(fitted: Flips, rows: Labelled, segments: tuple[Segment, ...]) -> list[Flip]:
    """Of the flips not allowed yet, those in which labels most often contradict the model."""
    before, after, channel = fitted.chances(rows.values, rows.design, rows.seen)
    likeliest, shape = before.argmax(axis=1), (rows.classes, rows.classes + 1)
    surprise = np.minimum(before.max(axis=1) / np.maximum((before * after).sum(axis=1), 1e-9), 5)
    strength = sums_by(likeliest * shape[1] + rows.seen, surprise, shape[0] * shape[1]).reshape(shape)
    strength *= (
        (channel.owner < 0) * (1 - np.eye(*shape)) / (np.bincount(likeliest, minlength=rows.classes)[:, None] + 20)
    )
    best = (np.unravel_index(at, shape) for at in np.argsort(-strength, axis=None, kind="stable")[:UNSHOWN_TRIALS])
    log_odds = (-3.0, *[-1.5] * len(segments)) if segments else (-1.5,)
    return [Flip(int(t), int(s), segments, log_odds) for t, s in best if strength[t, s] > UNSHOWN_RATE]
