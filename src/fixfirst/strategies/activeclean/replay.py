"""The descent, round by round. Its state after a round depends only on the answers up to that round."""

from dataclasses import dataclass, replace
from hashlib import blake2b
from itertools import pairwise

import numpy as np
import polars as pl

from fixfirst.arrays import Floats, Ints
from fixfirst.errors import WorkError
from fixfirst.faults.answers import Answers
from fixfirst.strategies.activeclean import update
from fixfirst.strategies.activeclean.rounds import Round, Settings, Start
from fixfirst.strategies.activeclean.sampling import Sampler
from fixfirst.strategies.activeclean.update import Rows
from fixfirst.strategies.base import Ledger


@dataclass(frozen=True, eq=False)
class Progress:
    """Where the descent stands after some rounds."""

    sampler: Sampler
    trail: tuple[Floats, ...]  # the coefficients at the start, and after each round
    information: float = 0.0
    moves: tuple[float, ...] = ()  # per step, the share by which it changed the training loss

    @property
    def coef(self) -> Floats:
        return self.trail[-1]


@dataclass(frozen=True, eq=False)
class Batches:
    """The answers in the order of their rounds, then of their rows: the order of answering must not matter."""

    answers: Answers
    chances: (
        Floats  # that each row had of being drawn; infinite for one that was volunteered, which stands for no other
    )
    ends: Ints  # round i is answers[ends[i] : ends[i + 1]]

    @classmethod
    def of(cls, ledger: Ledger) -> "Batches":
        given = ledger.answers
        order = np.lexsort((given.rows, given.rounds))
        frames = (given.seen[order], given.truth[order], given.checked[order])
        answers = Answers(*frames, given.verdicts[order], given.rounds[order])
        ends = np.append(np.unique(answers.rounds, return_index=True)[1], len(answers))
        chances, draws, rows = np.full(len(answers), np.inf), {d.number: d for d in ledger.draws}, answers.rows
        for first, end in pairwise(ends):
            if draw := draws.get(int(answers.rounds[first])):
                by_row = np.argsort(draw.rows)
                chances[first:end] = draw.chances[by_row[np.searchsorted(draw.rows, rows[first:end], sorter=by_row)]]
        return cls(answers, chances, ends)

    def keys(self) -> list[bytes]:
        """For 0 rounds, 1 round and so on, a digest of all that the state after them depends on."""
        answers = self.answers
        marks = answers.checked.with_columns(pl.Series("_verdict", answers.verdicts))
        hashes = (answers.truth.hash_rows().to_numpy(), marks.hash_rows().to_numpy(), self.chances.view(np.uint64))
        facts, keys = np.column_stack(hashes), [b""]
        for first, end in pairwise(self.ends):
            keys.append(blake2b(keys[-1] + facts[first:end].tobytes(), digest_size=16).digest())
        return keys

    def shares(self, at: int) -> Floats:
        """Of R_dirty, what each row of a round stands for: 1 / (dirty rows * its chance), scaled to sum to 1."""
        part = slice(self.ends[at], self.ends[at + 1])
        weights = (self.answers.verdicts[part] != "skip").to_numpy() / self.chances[part]
        shares: Floats = weights / (weights.sum() or 1.0)
        return shares


def advanced(start: Start, settings: Settings, progress: Progress, batches: Batches, cleaned: Rows) -> Progress:
    """The state one round later. `cleaned` holds all of the answers."""
    at = len(progress.trail) - 1
    first, end = int(batches.ends[at]), int(batches.ends[at + 1])
    answers, known = batches.answers.only(np.arange(len(batches.answers)) < end), cleaned.take(slice(end))
    shares = batches.shares(at)
    stepped = _stepped(start, settings, progress, known, answers.rows[:first], shares)
    round = Round(start, answers, known, end - first, shares, progress.coef, stepped.coef)
    moves = progress.moves
    if stepped.coef is not progress.coef and settings.tolerance:
        with np.errstate(over="ignore", invalid="ignore"):
            before, after = round.training[0]
        moves = (*moves, float(abs(after - before) / (before or 1.0)))
    return replace(stepped, sampler=progress.sampler.after(round), moves=moves)


def _stepped(
    start: Start, settings: Settings, progress: Progress, known: Rows, earlier: Ints, shares: Floats
) -> Progress:
    """`known` is the `earlier` rows, then the batch."""
    coef, loss, height = progress.coef, start.model.loss, start.work.engine.height
    presumed = start.unreviewed(earlier) * progress.sampler.presumed(start)
    stands_for = shares * max(height - len(earlier) - presumed.sum(), len(shares))
    if not (stands_for * known.weights[len(earlier) :]).any():
        return replace(progress, trail=(*progress.trail, coef))
    factors = np.concatenate([np.ones(len(earlier)), stands_for])
    if presumed.any():
        known = known.joined(start.sample.weighted(presumed).take(presumed > 0))
        factors = np.pad(factors, (0, np.count_nonzero(presumed)), constant_values=1)
    at, news = update.mean_loss(known.weighted(factors), loss, settings.penalty), update.information(stands_for, height)
    total = progress.information + news
    if settings.step is None:
        coef = update.curved_step(coef, at, known, loss, news, total, settings.penalty / height)
    else:
        with np.errstate(over="ignore", invalid="ignore"):
            coef = update.plain_step(coef, at, settings.step / len(progress.trail) ** settings.decay)
        if not np.abs(coef).max() < 1e100:
            raise WorkError(
                f"The step {settings.step} is too long for this table: the model has diverged. Your answers are kept. "
                "Start again with a shorter step, or leave the step out to have it chosen from the table's curvature."
            )
    return replace(progress, trail=(*progress.trail, coef), information=total)
