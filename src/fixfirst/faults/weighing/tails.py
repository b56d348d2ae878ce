"""What lies beyond a cap: in each stratum, the tail of a normal law.

The share of a stratum that is cut off places its centre, and the values short of the cap give the law's scale. Both are
only a first guess at the tail, which may be longer or level off. The answers settle that, by a gain on each
stratum's overshoot. They are fitted by a gamma law, which gets the means right whatever the tail's shape.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri, softmax

from fixfirst.arrays import Floats, Mask, sums_by
from fixfirst.faults.kinds.default import Cap, mean_overshoot
from fixfirst.faults.weighing.column import Verdicts

GRID = np.linspace(-6, 6, 31)  # in standard deviations of each prior
LEVEL_DOUBT, SLOPE_DOUBT = 0.2, 0.15  # of the log of the gain: in all strata, and per log of their mean overshoot
MOST_SHAPE = 4.0  # of the gamma law: an overshoot never varies by less than half of its mean


def _from_table(verdicts: Verdicts, k: int, cap: Cap, scores: Floats, height: int) -> tuple[float, Floats]:
    cases, over = verdicts.cases, np.nan_to_num(verdicts.seen - cap.value) * cap.side
    counts = np.bincount(cases.of_row[:height], minlength=len(cases.value))
    sound, struck = counts * verdicts.chances[0] * ~np.isnan(verdicts.seen), counts * verdicts.chances[1 + k]
    within, beyond, short = (
        sums_by(cases.stratum, part, len(scores))
        for part in (sound * (over <= 0), sound * (over > 0) + struck, sound * np.maximum(-over, 0))
    )
    shares = (beyond + 0.1) / (beyond + within + 0.2)
    # A stratum that lies wholly beyond the cap does not show how far. The line through the others does.
    telling = np.sqrt(beyond * within / (beyond + within + 1)) + 1e-3
    line = np.linalg.lstsq(np.vander(scores, 2) * telling[:, None], ndtri(shares) * telling)[0]
    centres = np.clip(np.polyval(line, scores), -6, 30)
    return float(shares @ short / (shares @ (within * mean_overshoot(-centres)) + 1e-9)) or cap.scale, centres


def fit_tail(verdicts: Verdicts, k: int, scores: Floats, height: int, truth: Floats, struck: Mask) -> Cap:
    """`scores` order the strata. The answers' rows follow the table's `height`, and fault k `struck` some."""
    cap, cases = verdicts.weigher.faults[k], verdicts.cases
    assert isinstance(cap, Cap)
    scale, centres = _from_table(verdicts, k, cap, scores, height)
    overshoots, strata = mean_overshoot(centres), cases.stratum[cases.of_row]
    cut_off = sums_by(strata[:height], verdicts.chances[1 + k, cases.of_row[:height]], len(scores))
    apart = np.log(overshoots) - np.average(np.log(overshoots), weights=cut_off + 1e-9)
    log_gains = LEVEL_DOUBT * GRID[:, None, None] + SLOPE_DOUBT * GRID[:, None] * apart  # levels by slopes by strata
    own = strata[height:][struck]
    ratios = np.abs(truth[struck] - cap.value) / (scale * overshoots[own] * np.exp(log_gains[..., own]))
    nats = (ratios - np.log(ratios)) @ np.minimum(1 + overshoots[own] ** 2, MOST_SHAPE)
    gains = np.exp(np.tensordot(softmax(-nats - (GRID**2 + GRID[:, None] ** 2) / 2), log_gains, 2))
    return replace(cap, scale=scale, centres=centres, gains=gains)
