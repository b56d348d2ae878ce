"""How much cleaning could still gain, and whether to stop.

At the fitted model the repaired table's gradient is zero. The clean table's is d, the sum over rows of (true gradient -
repaired gradient), and a Newton step from it would gain d' H^-1 d / 2. The audit estimates d; leaving out each row's
product with itself takes the audit's own noise out of the square.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fixfirst.arrays import Floats
from fixfirst.audit.quality import Estimate
from fixfirst.audit.trial import Encoded, Trial
from fixfirst.models.curvature import Curvature
from fixfirst.status import Status

WORTHWHILE = 0.02  # of the loss
Z_STOP = 1.28  # stop when nine chances in ten say that less than that is left
FEWEST_ROWS = 300  # with fewer, a fault in one row of a hundred is too easily missed
MOST_UNSETTLED = 0.1
RECENT_PICKS, SURPRISES = 20, 3
GRADIENT_CELLS = 4_000_000  # rows times coefficients; past it, only the rows that differ most are used


def gradient_gaps(trial: Trial, coef: Floats, curvature: Curvature) -> Floats:
    """Per audit row that differs, (true - repaired gradient) times the rows it stands for, in the metric of H^-1."""
    slopes = [trial.loss.at(part.design.times(coef), part.y)[1] for part in (trial.true, trial.unseen)]
    parts = list(zip((trial.true, trial.unseen), slopes, (1, -1), strict=True))
    signature = sum(
        sign * part.by_row(slope * part.design.squares()[:, None], trial.count) for part, slope, sign in parts
    )
    sizes = np.abs(signature).sum(axis=1) * trial.beyond
    rows = np.argsort(-sizes, kind="stable")[: min(int((sizes > 1e-9).sum()), GRADIENT_CELLS // coef.size)]

    def gradients(part: Encoded, slope: Floats) -> Floats:
        some = np.flatnonzero(np.isin(part.of, rows))
        part, features = part.take(some), part.design.take(some).to_numpy()
        return np.stack([part.by_row(features * s[:, None], trial.count)[rows] for s in slope[some].T], axis=2)

    gaps = gradients(trial.true, slopes[0]) - gradients(trial.unseen, slopes[1])
    return curvature.whiten(gaps) * trial.beyond[rows, None] if len(rows) else np.zeros((1, coef.size))


def gain_left(gaps: Floats) -> Estimate:
    """In the units of the summed loss that H belongs to. The margin is one standard deviation."""
    products = gaps @ gaps.T
    own = products.diagonal().copy()
    np.fill_diagonal(products, 0)
    with_others = products.sum(axis=1)
    noise = (products**2).sum() / 2
    # The variance of a U-statistic has a second part where d is not zero; one more row like the others is allowed for.
    variance = noise + max((with_others**2).sum() - 2 * noise, 0) + (np.median(own) / 2) ** 2
    return Estimate(float(products.sum() / 2), float(np.sqrt(variance)))


def flatness(trial: Trial, coef: Floats, step: Floats) -> float:
    """The clean table's curvature along a step, as a share of the repaired table's. Noise that is left in a column
    adds curvature, which would make the gain along it look small."""
    bends = []
    for part in (trial.true, trial.unseen):
        along = trial.loss.curvature(part.design.times(coef), part.y) * part.design.times(step) ** 2
        bends.append(trial.audit.weights @ part.by_row(along.sum(axis=1), trial.count))
    return float(np.clip(bends[0] / bends[1], 0.1, 1)) if bends[1] > 0 else 1.0


def remaining(trial: Trial, coef: Floats, curvature: Curvature, sampled: float) -> Estimate:
    """In loss summed over the table. H is a sum over the share of it that was `sampled`."""
    gaps = gradient_gaps(trial, coef, curvature) * np.sqrt(sampled)
    left, flat = gain_left(gaps), flatness(trial, coef, curvature.unwhiten(gaps.sum(axis=0), coef.shape))
    return Estimate(left.value / flat, left.margin / flat)


def advise(status: Status, trial: Trial, gain: Estimate, surprises: int) -> Status:
    """`gain` is a share of the loss. `surprises` counts recent picked rows that were wrong in ways not foreseen."""
    value, audit = float(np.clip(gain.value, 0, 1)), trial.audit
    upper, reviewed = value + Z_STOP * gain.margin, int((audit.weights > 0).sum())
    interval = (float(np.clip(gain.value - 1.96 * gain.margin, 0, value)), min(value + 1.96 * gain.margin, 1.0))
    stop = False
    if audit.unsettled > MOST_UNSETTLED:
        reason = (
            f"Go on: {audit.unsettled:.0%} of the audit was skipped, only partly checked or not returned, and those "
            "rows may be unlike the rest. Answer the rows drawn by lot, the ones that look right too."
        )
    elif surprises >= SURPRISES:
        reason = f"Go on: {surprises} of the last {RECENT_PICKS} rows picked had faults that were not foreseen."
    elif value >= WORTHWHILE:
        reason = f"Go on: cleaning could still remove about {value:.0%} of the loss."
    elif not upper < WORTHWHILE:
        reason = f"Go on: too few rows yet to rule out a gain of up to {interval[1]:.1%} of the loss."
    elif reviewed < FEWEST_ROWS:
        reason = f"Go on to {FEWEST_ROWS} rows: little seems left to gain, but a rarer fault could still be hiding."
    else:
        stop, reason = (
            True,
            f"Cleaning more rows will not help this model: less than {WORTHWHILE:.0%} of its loss is left to gain.",
        )
    return replace(status, remaining_gain=value, remaining_gain_interval=interval, should_stop=stop, reason=reason)


def surprises(trial: Trial, coefs: Sequence[Floats]) -> int:
    """How many of the latest picked rows had a loss far from any that the repairs foresaw.

    Gross faults that are left inflate H, and that blinds the estimate of the gain. Picked rows are where they show.
    """
    true, unseen = (trial.loss.at(part.scores(coefs), part.y)[0] for part in (trial.true, trial.unseen))
    usual = np.average(true, weights=trial.true.weights * trial.audit.weights[trial.true.of] + 1e-12)
    sizes = [part.by_row(part.design.squares(), trial.count) for part in (trial.true, trial.unseen)]
    foreseen = trial.unseen.by_row(unseen, trial.count)
    wrong = foreseen - trial.true.by_row(true, trial.count) > np.maximum(5 * usual, 0.75 * foreseen)
    picked = (trial.audit.weights > 0) & ~trial.audit.by_lot
    return int((wrong | (sizes[1] > 10 * sizes[0] + 1e-9) & (sizes[0] > 0))[picked][-RECENT_PICKS:].sum())
