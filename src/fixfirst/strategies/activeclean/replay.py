"""The descent, round by round. Its state after a round depends only on the answers up to that round."""

from collections import OrderedDict
from dataclasses import dataclass, field, replace

import numpy as np

from fixfirst.arrays import Floats
from fixfirst.errors import WorkError
from fixfirst.strategies.activeclean import update
from fixfirst.strategies.activeclean.batches import Batches
from fixfirst.strategies.activeclean.length import best_length
from fixfirst.strategies.activeclean.rounds import Round, Settings, Start
from fixfirst.strategies.activeclean.sampling import Sampler

REMEMBERED = 8  # states, so that an undo or a late batch replays a few rounds and not all
DIVERGED = 1e9  # a step this many times the size of the first coefficients


@dataclass(frozen=True, eq=False)
class Progress:
    """Where the descent stands after some rounds."""

    sampler: Sampler
    trail: tuple[Floats, ...]  # the coefficients at the start, and after each round
    information: float = 0.0
    stands_for: Floats = field(default_factory=lambda: np.zeros(0))  # per answer, rows of the table; over all rounds
    moves: tuple[float, ...] = ()  # per step, the share by which it changed the training loss

    @property
    def coef(self) -> Floats:
        return self.trail[-1]


class Replay:
    """Remembers recent states by the answers that led to them, so that a new round costs one step."""

    def __init__(self, start: Start, settings: Settings, sampler: Sampler) -> None:
        self.start, self._settings, self._first = start, settings, Progress(sampler, (start.model.coef,))
        self._states: OrderedDict[bytes, Progress] = OrderedDict()

    def through(self, batches: Batches) -> Progress:
        done = max((rounds for rounds, key in enumerate(batches.keys) if key in self._states), default=0)
        progress = self._states.get(batches.keys[done], self._first)
        for key in batches.keys[done + 1 :]:
            progress = self._states[key] = _advanced(self.start, self._settings, progress, batches)
            if len(self._states) > REMEMBERED:
                self._states.popitem(last=False)
        return progress


def _advanced(start: Start, settings: Settings, progress: Progress, batches: Batches) -> Progress:
    """The state one round later."""
    at, coef = len(progress.trail) - 1, progress.coef
    round = Round(start, batches.head(at + 1), batches.shares(at), coef, coef)
    progress = replace(progress, stands_for=np.pad(progress.stands_for, (0, round.size)))
    if round.shares @ round.so_far.cleaned.weights[-round.size :]:
        progress, step, length = _stepped(round, settings, progress)
        round = replace(round, after=coef - length * step)
        if settings.tolerance:
            # While batches still hold dirt, a step that was cut short for want of evidence is no sign of convergence.
            before, after = (replace(round, after=coef - step) if round.dirty.any() else round).training[0]
            progress = replace(progress, moves=(*progress.moves, float(abs(after - before) / (before or 1.0))))
    return replace(progress, sampler=progress.sampler.after(round), trail=(*progress.trail, round.after))


def _stepped(round: Round, settings: Settings, progress: Progress) -> tuple[Progress, Floats, float]:
    """The state with this batch's evidence in, the step that the batch calls for, and the share of it to take."""
    start, coef, so_far, sampler = round.start, round.before, round.so_far, progress.sampler
    loss, height, earlier = start.model.loss, start.work.engine.height, len(so_far.answers) - round.size
    presumed = start.unreviewed(so_far.answers.rows[:earlier]) * sampler.presumed(start)
    stands_for = np.append(np.ones(earlier), round.shares * max(height - earlier - float(presumed.sum()), round.size))
    known, factors = so_far.cleaned, stands_for
    if presumed.any():
        known = known.joined(start.sample.weighted(presumed).take(presumed > 0))
        factors = np.append(stands_for, np.ones(np.count_nonzero(presumed)))
    _, gradient = update.mean_loss(known.weighted(factors), loss, settings.penalty)(coef)
    if settings.step is not None:
        step = gradient * (settings.step / len(progress.trail) ** settings.decay)
        if not np.abs(step).max() < DIVERGED * (1 + np.abs(progress.trail[0]).max()):
            raise WorkError(
                f"The step {settings.step} is too long for this table: the model has diverged. The answers are kept. "
                "Start again with a shorter step, or leave the step out to have it chosen from the table's curvature."
            )
        return progress, step, 1.0
    news = update.information(stands_for[earlier:], height)
    total = progress.information + news
    if not sampler.by_chance and start.suspects > earlier:
        # The ranking is still among the rows that break a rule. In judging the step, they speak for no others.
        stands_for[earlier:] = round.shares * max(start.suspects - earlier, round.size)
    overall = progress.stands_for + news / total * (stands_for - progress.stands_for)
    stepper = update.curved_steps(coef, known, loss, news, total, settings.penalty / height)
    step = stepper(gradient)
    length = best_length(round, step, stepper, overall, presumed, settings.penalty, sampler.by_chance)
    return replace(progress, information=total, stands_for=overall), step, length
