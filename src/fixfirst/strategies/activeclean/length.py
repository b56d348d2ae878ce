"""How much of the automatic step to take: the share that most lowers the clean table's loss, as far as can be told.

A batch can be unlike the table, and a step that suits the batch then harms the model. The dirty table shows by how
much. Take the change in loss over the answered rows as `cleaned` and as `seen`, and over the `table`, less the `rest`
of it that a detector presumes clean:

    change = cleaned + rest + beta * (table - rest - seen)

Rows drawn by chance differ from the table only by noise, and beta is the slope that leaves the least of it: 1 if
cleaning changes little, 0 if gross faults make the dirty table no guide. Picked rows are biased, so beta is 1.
"""

import numpy as np

from fixfirst.arrays import Floats, lottery
from fixfirst.models.losses import Loss
from fixfirst.models.solver import ridge
from fixfirst.strategies.activeclean.rounds import Round
from fixfirst.strategies.activeclean.update import Rows, Stepper, summed_gradient

LENGTHS = np.array([0.0, 0.1, 0.25, 0.5, 1.0])
CAUTION = 0.5  # standard errors by which a step must lower the loss: one odd row is no reason to move
PROBES = 4


def _changes(rows: Rows, loss: Loss, coef: Floats, step: Floats) -> Floats:
    """Of each row's weighted loss; lengths by rows."""
    eta, move = rows.design.times(coef), rows.design.times(step)
    losses = np.array([loss.at(eta - length * move, rows.y)[0] for length in LENGTHS])
    changes: Floats = (losses - losses[0]) * rows.weights
    return changes


def _optimism(round: Round, stepper: Stepper, in_gradient: Floats, judges: tuple[Rows, Rows]) -> Floats:
    """How much lower each judge's loss comes out only because the step was fitted to the same batch.

    That is the sum over the batch of (a row's gradient) . (its own part of the step). With a random sign on each row,
    the products between different rows cancel, so a few solves do instead of one per row (Hutchinson's estimator).
    """
    loss, batch, seed = round.start.model.loss, slice(-round.size, None), round.start.work.seed
    fitted, total = round.so_far.cleaned.take(batch).weighted(in_gradient), np.zeros(len(judges))
    judged = [rows.take(batch) for rows in judges]
    for probe in range(PROBES):
        signs = np.sign(lottery(seed, f"probe {probe}", round.batch.rows) - 0.5)
        own = stepper(summed_gradient(fitted.weighted(signs), loss, round.before))
        total += [np.vdot(own, summed_gradient(rows.weighted(signs), loss, round.before)) for rows in judged]
    return total / PROBES


def best_length(
    round: Round, step: Floats, stepper: Stepper, stands_for: Floats, presumed: Floats, penalty: float, by_chance: bool
) -> float:
    """Each answer so far `stands_for` some rows of the table, and so does each `presumed` row of the sample."""
    start, so_far, height = round.start, round.so_far, round.start.work.engine.height
    scale = height / start.work.sample.height
    in_rest = presumed * ((height - stands_for.sum()) / (presumed.sum() or 1.0) / scale)
    if not by_chance:
        # A ranking that has found wrong labels goes on to find nothing else, and would have every label changed. Such
        # a row speaks for more than itself and for less than its share: take the geometric mean.
        relabelled = so_far.answers.changed(str(start.work.schema.target))
        stands_for = np.where(relabelled, np.sqrt(stands_for), stands_for)
    judges = so_far.cleaned.weighted(stands_for), so_far.seen.weighted(stands_for)
    cleaned, seen, table = (
        _changes(rows, start.model.loss, round.before, step) for rows in (*judges, start.sample.weighted(scale))
    )
    beta = np.ones(len(LENGTHS))
    if by_chance:
        beta = np.clip((cleaned * seen).sum(axis=1) / np.maximum((seen**2).sum(axis=1), 1e-300), 0, 1)
    unexplained, rest = cleaned - beta[:, None] * seen, table @ in_rest
    change = unexplained.sum(axis=1) + rest + beta * (table.sum(axis=1) - rest)
    change += [ridge(len(step), penalty) @ ((round.before - length * step) ** 2).sum(axis=1) / 2 for length in LENGTHS]
    dirty_share = 1 - (len(stands_for) - round.size + presumed.sum()) / height
    on_cleaned, on_seen = _optimism(round, stepper, round.shares * dirty_share, judges)
    change += LENGTHS * np.maximum(on_cleaned - beta * on_seen, 0)
    return float(LENGTHS[np.argmin(change + CAUTION * np.sqrt((unexplained**2).sum(axis=1)))])
