"""The one calibration: from a repair's posterior probability to its confidence, judged on held-out answers.

Each pattern follows an unknown curve, confidence = ceiling * sigmoid(slope * logit(claim) + shift). The posterior over
a grid of such curves is exact. Under the prior no claim reaches 90%, so a pattern that has predicted no answer beyond
its own examples suggests, and does not repair.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np

from fixfirst.arrays import Floats, Mask
from fixfirst.inference.logit import normalised
from fixfirst.inference.posterior import Cause
from fixfirst.models.losses import sigmoid

CEILINGS = (0.999, 0.97, 0.9, 0.75, 0.5, 0.2)
NAMED = (0.45, 0.15, 0.1, 0.1, 0.1, 0.1)  # the prior on the ceiling, for a named fault and for a learned channel
LEARNED = (0.12, 0.13, 0.15, 0.2, 0.2, 0.2)
SHAPES = {(1.0, 0.0): 0.5, (1.0, -1.5): 0.15, (0.5, 0.0): 0.2, (0.5, -1.5): 0.05, (1.0, 1.5): 0.1}  # slope and shift
OVERSIGHT = 0.02  # the probability that an answer fails a right repair


def unit_of(cause: Cause) -> str:
    """Confusions between the classes of one column come from one model, and are judged together."""
    return cause.columns[0] if cause.kind in ("label", "confusion") else cause.key


def _curves(claims: Floats) -> Floats:
    claims = claims.clip(1e-6, 1 - 1e-6)
    shapes = [sigmoid(slope * np.log(claims / (1 - claims)) + shift) for slope, shift in SHAPES]
    return np.array([ceiling * shape for ceiling, shape in product(CEILINGS, shapes)])


def log_likelihoods(claims: Floats, right: Mask, weights: Floats) -> Floats:
    """Of held-out outcomes, under each curve."""
    curves = _curves(claims) * (1 - OVERSIGHT)
    logs: Floats = np.log(np.where(right, curves, 1 - curves)) @ weights
    return logs


@dataclass(frozen=True, eq=False)
class Calibration:
    evidence: Mapping[str, Floats]  # by unit

    def confidence(self, cause: Cause, claims: Floats) -> Floats:
        prior = np.outer(NAMED if cause.exact else LEARNED, list(SHAPES.values())).ravel()
        posterior = normalised(np.log(prior) + self.evidence.get(unit_of(cause), 0.0))
        confidence: Floats = posterior @ _curves(claims) * cause.examples.any()
        return confidence
