"""Correct the model with the audit, for the faults that the repairs get wrong or know nothing of.

ActiveClean steps along the audit's estimate of the clean gradient. Here each candidate minimises

    sum_i w_i [ loss(true row i; coef + step) - c * gradient(repaired row i) . step ]  +  a prior on the step,

which for c = 1 has that same unbiased gradient with most of its variance removed, and for c = 0 is a fit to the audit
alone. The prior is loose along the few directions in which faults usually push a model, and tight elsewhere. The
candidates are mixed by cross-validation, and the mix is used only as far as its held-out gain is beyond doubt.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fixfirst.arrays import Floats, Mask
from fixfirst.audit.quality import Estimate
from fixfirst.audit.trial import FOLDS, Trial
from fixfirst.models.curvature import Curvature
from fixfirst.models.solver import descend

LOOSE = 0.5  # the prior's standard deviation along a loose direction, in logits or in residual deviations
FEWEST = 20  # audit rows
HINT_NATS = 2.0  # no candidate is fitted unless the loose directions promise this much, or the rest seems to
GATE = (1.0, 8.0)  # held-out nats, over their noise: no correction below the first, all of it from the second
LEAST_NOISE = 0.3  # a small audit can miss the rows in which the repairs are no guide
SLIPS = 0.01  # of the audit may be grossly wrong answers, so its largest gains count for no more than the next
MIXING_STEPS = 5
STRIDES = np.array([0.12, 0.25, 0.5, 0.75, 1.0])


class Recipe(NamedTuple):
    directions: int | None  # how many of the loose directions, per output; None for all
    tight: float  # the excess loss, in nats a row, that the prior expects in all other directions together
    control: float  # c


RECIPES = (
    Recipe(2, 0, 1),
    Recipe(None, 0, 1),
    Recipe(None, 0, 0),
    Recipe(None, 0.02, 1),
    Recipe(None, 0.1, 0),
    Recipe(None, 2, 0),
)


class Correction(NamedTuple):
    step: Floats
    fold_steps: list[Floats]  # each found without its fold's answers
    gain: float  # held out, in loss summed over the table
    error: float = 0.0  # the loss that the step's own noise adds, likewise


@dataclass(frozen=True, eq=False)
class _Problem:
    trial: Trial
    curvature: Curvature
    loose: Floats  # directions, each width by outputs
    weights: Floats  # per answer, scaled so that summed losses are nats
    unit: float  # of loss: the residual variance for regression, else 1
    rows: float  # that H sums over

    def pull(self, coef: Floats, keep: Mask) -> Floats:
        """The repaired rows' gradient."""
        part = self.trial.unseen
        slopes = self.trial.loss.at(part.design.times(coef), part.y)[1]
        return part.design.sums(slopes * (part.weights * (self.weights * keep)[part.of])[:, None])

    def _local(self, coef: Floats, keep: Mask) -> tuple[Floats, Floats, Floats, Floats]:
        """The true rows' scores and weights, the repaired rows' gradient, and the Hessian in the loose directions."""
        true, loss = self.trial.true, self.trial.loss
        weights, eta, pull = (
            true.weights * (self.weights * keep)[true.of],
            true.design.times(coef),
            self.pull(coef, keep),
        )
        moves = np.stack([true.design.times(direction) for direction in self.loose])
        bend = np.einsum("aik,bik->ab", moves * (loss.curvature(eta, true.y) * weights[:, None]), moves)
        return eta, weights, pull, bend

    def promise(self, coef: Floats) -> float:
        """The nats that a Newton step in the loose directions would gain on the audit that it was fitted to."""
        true, (eta, weights, pull, bend) = self.trial.true, self._local(coef, np.ones(self.trial.count, bool))
        gradient = true.design.sums(self.trial.loss.at(eta, true.y)[1] * weights[:, None]) - pull
        along = self.loose.reshape(len(bend), -1) @ gradient.ravel()
        return float(along @ np.linalg.solve(bend + np.eye(len(bend)), along) / 2)

    def steps(self, coef: Floats, keep: Mask) -> list[Floats]:
        eta, weights, pull, bend = self._local(coef, keep)
        return [self._step(recipe, eta, weights, pull * recipe.control, bend) for recipe in RECIPES]

    def _step(self, recipe: Recipe, eta: Floats, weights: Floats, pull: Floats, bend: Floats) -> Floats:
        """The step is  loose' u + scale L'^-1 v,  with u and v standard normal under the prior."""
        true, shape = self.trial.true, pull.shape
        count = len(self.loose) if recipe.directions is None else recipe.directions * shape[1]
        loose, free = self.loose[:count].reshape(count, -1), pull.size if recipe.tight else 0
        scale = np.sqrt(2 * recipe.tight * self.unit * self.rows / pull.size)
        inverse = np.linalg.inv(bend[:count, :count] + np.eye(count))

        def step(point: Floats) -> Floats:
            along: Floats = (point[:count] @ loose).reshape(shape)
            return along + scale * self.curvature.unwhiten(point[count:], shape) if free else along

        def at(point: Floats) -> tuple[float, Floats]:
            move = step(point)
            losses, slopes = self.trial.loss.at(eta + true.design.times(move), true.y)
            gradient = true.design.sums(slopes * weights[:, None]) - pull
            rest = scale * self.curvature.whiten(gradient)[0] if free else np.empty(0)
            value = weights @ losses - np.vdot(pull, move) + point @ point / 2
            return float(value), np.concatenate([loose @ gradient.ravel(), rest]) + point

        def newton(v: Floats) -> Floats:
            return np.concatenate([inverse @ v[:count], v[count:] / (1 + scale**2 * weights.sum() / self.rows)])

        return step(descend(at, np.zeros(count + free), newton, 25, 1e-4)[0])


def _gain(true_gains: Floats, foreseen: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each candidate's summed held-out gain, less as much of the repaired rows' gain as lowers its variance; and
    the share of the variance that this leaves."""
    gains, control = true_gains * weights, foreseen * weights
    centred = control - control.mean(axis=-1, keepdims=True)
    c = np.clip((gains * centred).sum(axis=-1) / ((centred**2).sum(axis=-1) + 1e-12), 0, 1)
    calmed = gains - c[..., None] * control
    slips = 1 + int(SLIPS * np.count_nonzero(weights))
    most = np.partition(calmed, -1 - slips, axis=-1)[..., -1 - slips, None]
    return np.minimum(calmed, most).sum(axis=-1), calmed.var(axis=-1) / (gains.var(axis=-1) + 1e-300)


def _mix(problem: _Problem, coefs: Sequence[Floats], steps: Sequence[Sequence[Floats]]) -> tuple[Floats, float, float]:
    """Weights of the candidates, by greedy steps from none at all; their held-out gain in nats; and its noise."""
    trial, weights = problem.trial, problem.weights * problem.trial.audit.by_lot
    true, unseen, candidates = trial.true, trial.unseen, list(zip(*steps, strict=True))
    eta, slopes = true.scores(coefs), trial.loss.at(unseen.scores(coefs), unseen.y)[1]
    moves = np.stack([true.scores(candidate) for candidate in candidates])
    foreseen = np.stack([-unseen.by_row((slopes * unseen.scores(c)).sum(axis=1), trial.count) for c in candidates])

    def losses(scores: Floats) -> Floats:
        """A class that the model all but rules out is more likely the reviewer's slip."""
        plain = trial.loss.at(scores, true.y)[0]
        return -np.log(np.exp(-plain) + SLIPS) if trial.classes else plain

    before, mix, best, noise = losses(eta), np.zeros(len(candidates)), 0.0, 1.0
    corners = np.vstack([np.eye(len(candidates)), mix])
    for _ in range(MIXING_STEPS):
        tries = (mix + STRIDES[:, None, None] * (corners - mix)).reshape(-1, len(mix))
        gains = np.stack([before - losses(eta + np.tensordot(t, moves, 1)) for t in tries])
        nats, left = _gain(true.by_row(gains.T, trial.count).T, tries @ foreseen, weights)
        if nats.max() < best + 0.05:
            break
        mix, best, noise = tries[nats.argmax()], float(nats.max()), float(left[nats.argmax()])
    return mix, best, noise


def correct(
    trial: Trial,
    coef: Floats,
    coefs: Sequence[Floats],
    curvature: Curvature,
    rows: float,
    directions: Sequence[Floats],
    rival: Callable[[], Floats],
    gain: Estimate,
) -> Correction:
    """`coefs` are `coef` without each fold, and H sums over `rows`. `rival` fits another model, to be mixed in.

    `gain` is what the audit says is left to gain in all directions together.
    """
    audit, true, nothing = trial.audit, trial.true, np.zeros_like(coef)
    none = Correction(nothing, [nothing] * FOLDS, 0.0)
    shares = true.weights * audit.weights[true.of]
    if audit.by_lot.sum() < FEWEST or not shares.any():
        return none
    unit = (
        1.0
        if trial.classes
        else max(float(np.average((true.scores(coefs) - true.y)[:, 0] ** 2, weights=shares)), 1e-300)
    )
    sizes = [np.sqrt(np.average((true.design.times(d) ** 2).sum(axis=1), weights=shares)) for d in directions]
    loose = np.stack([d * LOOSE * np.sqrt(unit) / (size or np.inf) for d, size in zip(directions, sizes, strict=True)])
    to_nats = audit.weights.sum() / (audit.weights**2).sum() / unit
    problem = _Problem(trial, curvature, loose, audit.weights * to_nats, unit, rows)
    if gain.value <= gain.margin and problem.promise(coef) < HINT_NATS:
        return none
    folds, other = np.zeros(trial.count, int), rival()
    folds[true.of] = true.folds
    steps = [[*problem.steps(own, (folds != fold) | ~audit.by_lot), other - own] for fold, own in enumerate(coefs)]
    mix, nats, noise = _mix(problem, coefs, steps)
    sureness = nats / max(noise, LEAST_NOISE)
    unanswered = 1 - np.count_nonzero(audit.weights) / trial.height  # the other rows are trained on as they truly are
    if sureness <= GATE[0] or not unanswered:
        return none
    share = min(1.0, (sureness - GATE[0]) / (GATE[1] - GATE[0]))
    mix *= unanswered * share
    final = [*problem.steps(coef, np.ones(trial.count, bool)), other - coef]
    mixed = [np.tensordot(mix, np.stack(some), 1) for some in (final, *steps)]
    # The jackknife: the folds' steps scatter as the step itself errs, but for a factor.
    scatter = [true.design.times(step - np.mean(mixed[1:], axis=0)) ** 2 for step in mixed[1:]]
    bends = trial.loss.curvature(true.design.times(coef + mixed[0]), true.y) * shares[:, None]
    gained = nats / to_nats * share * (2 - share)  # by that share of the step to the foot of a parabola
    return Correction(mixed[0], mixed[1:], gained, float((sum(scatter) * bends).sum() * (FOLDS - 1) / FOLDS / 2))
