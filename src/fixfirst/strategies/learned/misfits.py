"""Faults that the repairs miss, or draws that go astray, leave rows whose target does not go with their features.

Where the features all but settle the target, a few such rows flatten the whole model. Real tables have misfits too, so
the answers decide: if the answered rows misfit more as repaired than as they truly are, misfits lose weight. A row is
chosen by what it shows, so under repairs that are right on average the two agree, however the rows were chosen.

    misfit = ASTRAY P(target) / (ASTRAY P(target) + (1 - ASTRAY) P(target | features))
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaln

from fixfirst.arrays import Floats
from fixfirst.audit.quality import class_chances
from fixfirst.audit.trial import Encoded
from fixfirst.models.losses import Loss, Squared

ASTRAY = 0.1  # the share of rows supposed to misfit
BENEFIT = 0.3  # rows' worth of misfit credited to both sides before any answer
AGREED = 0.9  # a ratio of true to repaired misfit that calls for nothing
STEEPNESS = 6  # a power on that ratio: mild misfits, which both sides have, keep it near 1
TURNS = 3  # misfits hide each other, until the fit has let go of the worst
FITTING, UNRELATED = 6, 4  # degrees of freedom of a numeric target's error, in each kind of row


def _student(errors: Floats, scale: float, freedom: int) -> Floats:
    peak = np.exp(gammaln((freedom + 1) / 2) - gammaln(freedom / 2)) / np.sqrt(freedom * np.pi) / scale
    density: Floats = peak * (1 + (errors / scale) ** 2 / freedom) ** (-(freedom + 1) / 2)
    return density


@dataclass(frozen=True, eq=False)
class Misfits:
    loss: Loss
    coef: Floats
    usual: Floats  # each class's share; or the scale of the errors, and that of the target
    kept: float = 1.0  # of the weight of a sure misfit
    boost: float = 1.0  # of every row's weight, which keeps the total as it was

    @classmethod
    def of(cls, loss: Loss, coef: Floats, table: Encoded, repaired: Encoded, true: Encoded) -> "Misfits | None":
        """`repaired` and `true` are the answered rows, without their answers and with them."""
        y = table.y[table.weights > 0]
        if isinstance(loss, Squared):
            errors = table.design.times(coef)[table.weights > 0] - y
            usual = np.array([1.48 * np.median(np.abs(errors)), 1.4 * y.std()]) + 1e-9 * y.std()
        else:
            usual = class_chances(y).mean(axis=0)
        misfits = cls(loss, coef, usual)
        supposed, shown = (part.weights @ misfits.chances(part) ** 2 + BENEFIT for part in (repaired, true))
        if shown > AGREED * supposed:
            return None
        misfits = replace(misfits, kept=float(shown / supposed) ** STEEPNESS)
        return replace(misfits, boost=float(1 / np.average(misfits.factors(table), weights=table.weights)))

    def chances(self, rows: Encoded) -> Floats:
        eta = rows.design.times(self.coef)
        if isinstance(self.loss, Squared):
            errors = (eta - rows.y)[:, 0]
            fitting, unrelated = _student(errors, self.usual[0], FITTING), _student(errors, self.usual[1], UNRELATED)
        else:
            classes = class_chances(rows.y)
            fitting, unrelated = (classes * self.loss.predict(eta)).sum(axis=1), classes @ self.usual
        chances: Floats = ASTRAY * unrelated / (ASTRAY * unrelated + (1 - ASTRAY) * fitting + 1e-300)
        return chances

    def factors(self, rows: Encoded) -> Floats:
        return self.boost * (1 - (1 - self.kept) * self.chances(rows))
