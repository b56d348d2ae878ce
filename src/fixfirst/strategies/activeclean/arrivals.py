"""A model for rows that arrive dirty.

The descent learns to trust features that the cleaner has mended, and new rows have not been to the cleaner. So start
from a fit to the features as they arrive, and move toward the descent's model only as far as the answers bear out.
Each batch is judged by the model from before it was answered, which cannot have learned it by heart.
"""

from collections.abc import Callable

import numpy as np

from fixfirst.models.linear import LinearModel
from fixfirst.models.solver import minimise
from fixfirst.strategies.activeclean.batches import Batches
from fixfirst.strategies.activeclean.replay import Progress
from fixfirst.strategies.activeclean.rounds import Start
from fixfirst.strategies.activeclean.update import Rows
from fixfirst.tables.schema import Block

BLENDS = np.linspace(0, 1, 11)


def arrivals_model(
    start: Start, progress: Progress, batches: Batches, repair: Callable[[Block], Block], penalty: float
) -> LinearModel:
    encoder, loss, answers = start.model.encoder, start.model.loss, batches.answers
    rows = Rows.of(encoder, repair(start.work.sample)).weighted(start.unreviewed(answers.rows))
    if len(answers):
        reviewed = Rows(encoder.design(repair(answers.seen)), batches.cleaned.y, batches.cleaned.weights)
        rows = rows.joined(reviewed)
    coef, _ = minimise(rows.design, loss, rows.y, rows.weights, penalty, start.model.coef)
    gains, squares = np.zeros(len(BLENDS)), np.zeros(len(BLENDS))
    for at, earlier in enumerate(progress.trail[1:-1], 1):
        batch = reviewed.take(batches.part(at))
        weights = batch.weights * batches.shares(at) * len(batch.y)
        own, descent = batch.design.times(coef), batch.design.times(earlier)
        losses = np.array([loss.at(own + blend * (descent - own), batch.y)[0] for blend in BLENDS])
        gained = (losses[0] - losses) * weights
        gains, squares = gains + gained.sum(axis=1), squares + (gained**2).sum(axis=1)
    blend = BLENDS[np.argmax(gains - np.sqrt(squares))]  # a gain counts only beyond its standard error
    return start.at(coef + blend * (progress.coef - coef))
