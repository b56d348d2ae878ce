"""Where a descent stands: its model's quality by the audit, and the paper's two reasons to stop."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fixfirst.arrays import Floats, Mask
from fixfirst.audit.draws import Audit, Draw, settled
from fixfirst.audit.estimates import HeldOut, Predicted, measure, too_few
from fixfirst.audit.folds import fold_of
from fixfirst.models.encoder import modelled
from fixfirst.models.linear import LinearModel
from fixfirst.status import Status
from fixfirst.strategies.activeclean.batches import Batches
from fixfirst.strategies.activeclean.rounds import Start
from fixfirst.strategies.activeclean.update import Rows
from fixfirst.tables.schema import ROW, Block

CALM_STEPS = 5  # in a row, since a few may be luck
NO_AUDIT = (
    "There is no score: `dirtiness` picks the rows that look dirtiest and draws none by lot, so they cannot speak for "
    "the table. Any other strategy gives one."
)


def quality(
    start: Start, model: LinearModel, batches: Batches, draws: Sequence[Draw], held_out: Callable[[], list[Floats]]
) -> Status:
    """No repairs are learned, so each row as it stands is the guide to its truth."""
    work, answers = start.work, batches.answers

    columns = [column.name for column in modelled(work.schema) if column.name in work.check]
    audit = Audit.of(answers, draws, settled(answers, columns), work.engine.height)
    if (nothing := too_few(audit)) is not None:
        return nothing
    coefs = held_out()

    def predicted(rows: Rows, block: Block, exists: Mask | bool = True) -> Predicted:
        rows = rows if model.encoder is start.model.encoder else Rows.of(model.encoder, block)
        each = np.arange(block.height)
        scores = np.array([rows.design.times(coef) for coef in coefs])[fold_of(work.seed, block[ROW].to_numpy()), each]
        targets = np.hstack([1 - rows.y, rows.y]) if len(model.encoder.classes) == 2 else rows.y
        return Predicted(model.loss.predict(scores), targets, 0.0 * each, rows.weights * exists, each)

    true = predicted(batches.cleaned, answers.truth, answers.said("ok"))
    parts = predicted(start.sample, work.sample), predicted(batches.seen, answers.seen), true
    held = HeldOut(*parts, audit, work.sample[ROW].to_numpy(), work.engine.height)
    return measure(held, model.encoder.classes, work.metric)


def advised(status: Status, moves: Sequence[float], tolerance: float, presumed: int, *, finished: bool) -> Status:
    converged = len(moves) >= CALM_STEPS and max(moves[-CALM_STEPS:]) < tolerance
    if finished:
        advice = "No row is left to clean."
    elif converged:
        advice = (
            f"The training loss has converged: none of the last {CALM_STEPS} batches moved it by {100 * tolerance:g}%. "
            "Rows that were not reviewed may still be dirty."
        )
    else:
        advice = "Go on: rows are left, and the training loss has not converged."
    unchecked = f"The detector has set aside about {presumed:,} rows as clean; nobody has checked them." * bool(
        presumed
    )
    reason = " ".join(filter(None, [advice, unchecked, status.reason]))
    return replace(status, reason=reason, should_stop=finished or converged)
