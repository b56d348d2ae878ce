"""What lies beyond a cap: in each stratum, the tail of a normal law.

The share of a stratum that is cut off places its centre, and the values short of the cap give the law's scale. Both are
only a first guess at the tail, which may be longer or level off. The answers settle that.
"""

from dataclasses import replace

import numpy as np
from scipy.special import log_ndtr, ndtri, softmax

from fixfirst.arrays import Floats, Mask, sums_by
from fixfirst.faults.kinds.default import Cap, mean_overshoot
from fixfirst.faults.weighing.column import Verdicts

GRID = np.linspace(-6, 6, 31)  # in standard deviations of each prior
SCALE_DOUBT, STRETCH_DOUBT = 0.2, 0.25  # of the logs of the scale, and of how far the last strata lie beyond the cap
SHOWN = 1.0  # standard deviations beyond the cap, up to which a stratum's share shows where its centre is


def _from_table(verdicts: Verdicts, k: int, cap: Cap, scores: Floats, height: int) -> tuple[float, Floats]:
    cases, over = verdicts.cases, np.nan_to_num(verdicts.seen - cap.value) * np.sign(cap.scale)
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
    return float(shares @ short / (shares @ (within * mean_overshoot(-centres)) + 1e-9)) or abs(cap.scale), centres


def fit_tail(verdicts: Verdicts, k: int, scores: Floats, height: int, truth: Floats, struck: Mask) -> Cap:
    """`scores` order the strata. The answers' rows follow the table's `height`, and fault k `struck` some."""
    cap, cases = verdicts.weigher.faults[k], verdicts.cases
    assert isinstance(cap, Cap)
    scale, centres = _from_table(verdicts, k, cap, scores, height)
    scales, stretches = scale * np.exp(SCALE_DOUBT * GRID), np.exp(STRETCH_DOUBT * GRID)
    # Scales by stretches by strata. A wider law leaves the far centres where they were, in the column's own units.
    factors = (stretches * scale / scales[:, None])[:, :, None]
    options = np.minimum(centres, SHOWN) + factors * np.maximum(centres - SHOWN, 0)
    own = options[:, :, cases.stratum[cases.of_row[height:][struck]]]
    z = np.abs(truth[struck] - cap.value) / scales[:, None, None] - own
    nats = (z**2 / 2 + log_ndtr(own) + np.log(scales)[:, None, None]).sum(axis=2) + (GRID**2 + GRID[:, None] ** 2) / 2
    chances = softmax(-nats)
    scale = float(np.sign(cap.scale) * chances.sum(axis=1) @ scales)
    return replace(cap, scale=scale, centres=np.tensordot(chances, options, 2))
