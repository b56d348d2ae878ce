"""The advice: whether to go on, and why, in a reviewer's words."""

from dataclasses import replace

import numpy as np

from fixfirst.audit.draws import Audit
from fixfirst.audit.estimates import HeldOut, metrics_for
from fixfirst.audit.gain import Gain
from fixfirst.figures import improvement
from fixfirst.hyperparameters.values import VALUES
from fixfirst.status import Status

NEXT = 100  # rows, for which `next_gain` is given
RECENT_PICKS, SURPRISES = 20, 3
WORTH_ASKING = 2.0  # cells that the best row's answer must be expected to settle


def _cells(status: Status) -> str:
    low, high = status.wrong_cells_interval or (0, 0)
    return f"About {status.wrong_cells:,.0f} wrong cells are left ({low:,.0f} to {high:,.0f})."


def surprises(held: HeldOut) -> int:
    """How many of the latest picked rows looked far worse to the model than they truly are, though imputed.

    Gross faults that are left inflate the Hessian, which blinds the estimate of the gain. They show in picked rows.
    """
    count, loss = len(held.audit.weights), metrics_for(held, (), None)[1]
    true, imputed = (part.linearised(loss, np.array([0.0, 1.0]), count)[0] for part in (held.true, held.imputed))
    usual = float(np.average(true, weights=held.audit.weights + 1e-12))
    picked = (held.audit.weights > 0) & ~held.audit.by_lot
    return int((imputed - true > np.maximum(8 * usual, 0.75 * imputed))[picked][-RECENT_PICKS:].sum())


def for_model(status: Status, gain: Gain, audit: Audit, surprises: int, height: int) -> Status:
    """`status` has its figures. `surprises` counts recent picked rows that were far from what was imputed."""
    reviewed, metric = int((audit.weights > 0).sum()), str(status.metric)
    rows, stop = min(NEXT, height - reviewed), False
    whole, soon = (improvement(each or 0.0, metric) for each in (status.score_gain, status.next_gain))
    if audit.unsettled > VALUES.most_unsettled:
        reason = (
            f"Go on: {audit.unsettled:.0%} of the audit was skipped, only partly checked or not returned, and those "
            "rows may be unlike the rest. Answer the rows drawn by lot, the ones that look right too."
        )
    elif surprises >= SURPRISES:
        reason = f"Go on: {surprises} of the last {RECENT_PICKS} rows picked had faults that were not foreseen."
    elif gain.value >= VALUES.worthwhile:
        reason = (
            f"Go on: cleaning every row should improve the {metric} by {whole}, and the next {rows} rows by {soon}."
        )
    elif gain.bound(reviewed) >= VALUES.worthwhile:
        reason = f"Go on: the next {rows} rows should improve the {metric} by {soon}, and more is not ruled out yet."
    elif reviewed < VALUES.fewest_reviewed:
        goal = "the last row" if height <= VALUES.fewest_reviewed else f"{VALUES.fewest_reviewed} rows"
        reason = f"Go on to {goal}: little seems left to gain, but a rarer fault could still be hiding."
    else:
        stop, reason = (
            True,
            f"Cleaning more rows will not help this model: all of them would improve the {metric} by {whole}.",
        )
        if (status.wrong_cells_interval or (0, 0))[0] >= 1:
            reason += f" The table itself is not clean yet. {_cells(status)}"
    return replace(status, should_stop=stop, reason=reason)


def for_table(status: Status, cells: int, best_answer: float) -> Status:
    """With no target. `best_answer` is how many of the table's cells the best row's answer is expected to settle."""
    count = _cells(status)
    if status.audited < 2 * VALUES.fewest_audited:
        stop, advice = False, f"Go on: only {status.audited} rows drawn by lot have been checked."
    elif (status.wrong_cells_interval or (0, 0))[1] <= VALUES.clean_enough * cells:
        stop, advice = True, f"That is under one cell in {1 / VALUES.clean_enough:,.0f}."
    elif best_answer < WORTH_ASKING:
        stop, advice = True, "No pattern is left to learn: each further answer would mend only its own row."
    else:
        stop, advice = False, f"Go on: the next answer may settle about {best_answer:,.0f} cells."
    return replace(status, should_stop=stop, reason=f"{count} {advice}")
