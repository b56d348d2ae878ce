"""The rates of flipped labels and a model of the true class, fitted together by maximum likelihood on every row.

    P(seen | row) = sum over classes k of P(k | row) * [(1 - g) * (seen = k) + g * P(seen | k, segment)]
    P(k | row)    = (1 - sum of floors) * softmax(row . coef)_k + floor_k

Rows that the model is sure of show the rates: if a fifth of the surest positives are labelled negative, a fifth of all
positives are. That pins a rate down far better than the answers can. But some true labels defy any model, and to the
table those *floors* look just like flips: only the answers tell the two apart.

The *exposure* g is 1, unless only close calls are flipped. Then it falls as the likeliest class's lead grows.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fixfirst.arrays import Floats, Ints, sums_by
from fixfirst.faults.kinds.labels import Channel, Flip
from fixfirst.models.curvature import Curvature
from fixfirst.models.design import Design
from fixfirst.models.losses import loss_named, sigmoid
from fixfirst.models.solver import descend, ridge
from fixfirst.models.values import Values

SLIP = 0.01  # the chance that an answer gives the wrong class
TABLE_WORTH = 8000  # rows: the model is never quite right, so the table must not drown the answers without limit
LEAST_WORTH = 3.0
NUMBER_PENALTY = 0.2  # light: a model that is too timid leaves flipped labels standing
# Priors, as a mean and a standard deviation.
LOG_ODDS = (-3.0, 3.0)  # of a flip
CLOSE_LOG_ODDS = (0.0, 0.9)  # of a flip among close calls
LOG_FLOOR = (-7.0, 1.5)  # over the class's share of the labels
REACH = (1.5, 0.9)  # the lead, in logits, at which half of the close calls are exposed
LOG_BLUR = (-0.8, 0.6)  # the logits over which the exposure falls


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


class Joint(NamedTuple):
    """Arrays are rows by classes, but for the lead and the exposure."""

    modelled: Floats  # the softmax
    before: Floats  # P(k | row)
    struck: Floats  # P(seen | k), if exposed
    passed: Floats  # P(seen | k, row)
    leaders: Floats | None  # the lead's slope in each score
    lead: Floats | float
    exposure: Floats | float


def _lead(scores: Floats) -> tuple[Floats, Floats]:
    """How far the likeliest class is ahead of the next, and the slope of that in each score."""
    if scores.shape[1] == 1:
        return np.abs(scores), np.sign(scores)
    second, first = np.argpartition(scores, -2, axis=1)[:, -2:].T
    slopes = np.eye(scores.shape[1])[first] - np.eye(scores.shape[1])[second]
    return np.einsum("ik,ik->i", scores, slopes)[:, None], slopes


@dataclass(frozen=True, eq=False)
class Flips:
    flips: tuple[Flip, ...]
    coef: Floats
    log_floors: Floats
    edge: tuple[float, ...] = ()  # the reach and the log of the blur, if only close calls are flipped
    nats: float = 0.0  # the negative log likelihood at which fitting ended
    answer_nats: float = 0.0  # the answers' part of it, each counted once

    @cached_property
    def log_odds(self) -> Floats:
        return np.concatenate([flip.log_odds for flip in self.flips])

    @property
    def point(self) -> Floats:
        return np.concatenate([self.coef.ravel(), self.log_odds, self.log_floors, self.edge])

    def moved(self, point: Floats) -> "Flips":
        sizes = [self.coef.size, *(len(flip.log_odds) for flip in self.flips), len(self.log_floors)]
        coef, *odds, floors, edge = np.split(point, np.cumsum(sizes))
        flips = tuple(replace(f, log_odds=tuple(part.tolist())) for f, part in zip(self.flips, odds, strict=True))
        return Flips(flips, coef.reshape(self.coef.shape), floors, tuple(edge.tolist()))

    @property
    def floors(self) -> Floats:
        odds = np.exp(np.minimum(self.log_floors, 5))
        floors: Floats = odds / (1 + odds.sum())
        return floors

    def joint(self, design: Design, channel: Channel, seen: Ints) -> Joint:
        classes, scores = len(self.log_floors), design.times(self.coef)
        modelled = np.asfortranarray(loss_named("logistic", classes).predict(scores))  # short rows are slow in numpy
        before = modelled * (1 - self.floors.sum()) + self.floors
        by_class = channel.matrices(self.log_odds).swapaxes(0, 1).reshape(classes, -1)
        struck = by_class.take(channel.of_row * (classes + 1) + seen, axis=1).T
        if not self.edge:
            return Joint(modelled, before, struck, struck, None, 0.0, 1.0)
        lead, leaders = _lead(scores)
        exposure = sigmoid((self.edge[0] - lead) * np.exp(-np.clip(self.edge[1], -4, 4)))
        exposure[seen == classes] = 1  # a label can go missing anywhere
        passed = exposure * struck + (1 - exposure) * (seen == np.arange(classes)[:, None]).T
        return Joint(modelled, before, struck, passed, leaders, lead, exposure)

    def chances(self, values: Values, design: Design, seen: Ints) -> tuple[Floats, Floats, Channel]:
        """Each class's chance before and after the label is seen."""
        channel = Channel.of(self.flips, values, len(self.log_floors))
        joint = self.joint(design, channel, seen)
        after = joint.before * joint.passed + 1e-300
        return joint.before, after / after.sum(axis=1, keepdims=True), channel


def usual_floors(rows: Labelled) -> Floats:
    counts = np.bincount(rows.seen, minlength=rows.classes + 1)[:-1] + 1
    log_floors: Floats = LOG_FLOOR[0] + np.log(counts / counts.sum())
    return log_floors


def curvature_at(rows: Labelled, coef: Floats) -> Curvature:
    nothing, loss = np.zeros((len(rows.design), coef.shape[1])), loss_named("logistic", rows.classes)
    return Curvature.of(rows.design, loss, coef, nothing, np.ones(len(nothing)), rows.penalties)


def _priors(start: Flips, rows: Labelled) -> Floats:
    """Means and deviations of all but the coefficients. Where the table is a poor guide, they count as answers do."""
    scale = np.array([1, rows.worth**-0.5])
    odds = [
        scale * CLOSE_LOG_ODDS if start.edge and 0 <= flip.seen < rows.classes else LOG_ODDS
        for flip in start.flips
        for _ in flip.log_odds
    ]
    others = [*((mean, LOG_FLOOR[1]) for mean in usual_floors(rows)), *((REACH, LOG_BLUR) if start.edge else ())]
    return np.vstack([odds, scale * others]).T


def fit(start: Flips, rows: Labelled, curvature: Curvature, steps: int) -> Flips:
    classes, design, shape, size = rows.classes, rows.design, start.coef.shape, start.coef.size
    channel, penalties, worth = Channel.of(start.flips, rows.values, classes), rows.penalties[:, None], rows.worth
    answered = slice(len(design) - len(rows.truth), None)
    said = np.where(rows.truth[:, None] < 0, 1, np.eye(classes)[rows.truth] + SLIP)
    cell = channel.of_row * (classes + 1) + rows.seen
    (means, deviations), answer_nats = _priors(start, rows), 0.0

    def tally(amounts: Floats) -> Floats:
        sums = [sums_by(cell, column, len(channel.slots) * (classes + 1)) for column in amounts.T]
        return np.stack(sums).reshape(classes, -1, classes + 1).swapaxes(0, 1)

    def per_slot(amounts: Floats) -> Floats:
        return sums_by(channel.slots.ravel() + 1, amounts.ravel(), len(start.log_odds) + 1)[1:]

    def at(point: Floats) -> tuple[float, Floats]:
        nonlocal answer_nats
        now = start.moved(point)
        joint, floors = now.joint(design, channel, rows.seen), now.floors
        shown = (joint.before * joint.passed).sum(axis=1) + 1e-300
        # `pull` is the log likelihood's slope in each class's term, before * passed. An answer adds the likelihood of
        # its class given the label seen, which is fair however the row was chosen.
        agreed = (joint.before[answered] * joint.passed[answered] * said).sum(axis=1) + 1e-300
        pull = np.tile(1 / shown, (classes, 1)).T
        pull[answered] += worth * (said / agreed[:, None] - pull[answered])
        by_before, by_passed = pull * joint.passed, pull * joint.before
        mean_pull = (by_before * joint.modelled).sum(axis=1, keepdims=True)
        slopes = (1 - floors.sum()) * joint.modelled[:, -shape[1] :] * (mean_pull - by_before[:, -shape[1] :])
        counts = tally(by_passed * joint.struck * joint.exposure)
        odds_slopes = per_slot(
            (channel.matrices(now.log_odds) * counts.sum(axis=2, keepdims=True) - counts)
            * channel.flipped(now.log_odds)
        )
        rest = [odds_slopes, floors * ((by_before * joint.before).sum() - by_before.sum(axis=0))]
        if joint.leaders is not None:
            sharpness = np.exp(-np.clip(now.edge[1], -4, 4))
            # g (1 - g) (struck - [seen = k]) = g (struck - passed)
            by_reach = -sharpness * joint.exposure * (by_passed * (joint.struck - joint.passed)).sum(axis=1)[:, None]
            slopes = slopes - by_reach * joint.leaders
            rest.append(np.array([by_reach.sum(), (by_reach * (joint.lead - now.edge[0])).sum()]))
        apart = (point[size:] - means) / deviations
        answer_nats = -float(np.log(agreed / shown[answered]).sum())
        value = (
            (np.vdot(penalties * now.coef, now.coef) + apart @ apart) / 2 - np.log(shown).sum() + worth * answer_nats
        )
        gradient = [(design.sums(slopes) + penalties * now.coef).ravel(), np.concatenate(rest) + apart / deviations]
        return float(value), np.concatenate(gradient)

    joint, matrices = start.joint(design, channel, rows.seen), channel.matrices(start.log_odds)
    exposed = tally(joint.before * joint.exposure).sum(axis=2, keepdims=True)
    odds_bends = 0.25 * per_slot(exposed * matrices * (1 - matrices)) + 2
    others = [0.1 * len(design) * start.floors, [0.3 * odds_bends.sum()] * len(start.edge)]
    bends = np.concatenate([odds_bends, *others]) + deviations**-2.0

    def newton(v: Floats) -> Floats:
        return np.concatenate([1.5 * curvature.solve(v[:size].reshape(shape)).ravel(), v[size:] / bends])

    point, _ = descend(at, start.point, newton, steps, 2e-6)
    nats = at(point)[0]
    return replace(start.moved(point), nats=nats, answer_nats=answer_nats)
