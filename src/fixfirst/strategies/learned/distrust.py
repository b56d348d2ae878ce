"""Imputed cells can be too rough to train on.

Where a column all but determines the target, a value drawn from the prior is noise beside the model's own error, and
flattens that column's coefficient. It shows: such rows have more loss than sound rows of the same stratum and class.
Those sound rows then take over their weight, which keeps the mix of rows as it was.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from fixfirst.arrays import Floats, Ints
from fixfirst.faults.repairs import Versions
from fixfirst.faults.weighing.priors import MAX_STRATA

TOLERATED = 0.05  # the excess loss, as a share, at which imputed rows keep half their weight
MOST_BOOST = 4.0  # of a sound row's weight; where sound rows are too few, imputed ones keep the rest


def _groups(versions: Versions, name: str) -> Ints:
    return versions.strata[name] + (0 if versions.chances is None else MAX_STRATA * versions.chances.argmax(axis=1))


@dataclass(frozen=True, eq=False)
class Distrust:
    columns: Mapping[str, Floats]  # factors on the weight: sound and imputed cells, by group

    @classmethod
    def of(cls, versions: Versions, losses: Floats, weights: Floats, target: str | None) -> "Distrust":
        columns, size = {}, MAX_STRATA * (1 if versions.chances is None else versions.chances.shape[1])
        for name, imputed in versions.imputed.items():
            if name == target or not imputed.any() or not versions.strata[name].any():
                continue
            group = _groups(versions, name)
            sound, drawn = (np.bincount(group, weights * part, size) + 1e-9 for part in (~imputed, imputed))
            usual = np.bincount(group, weights * losses * ~imputed, size) / sound
            judged = weights * imputed * (sound >= 5)[group]
            rows, excess = judged.sum() + 1e-9, losses - usual[group]
            beyond_doubt = judged @ excess / rows - 2 * np.sqrt(judged @ excess**2) / rows
            if beyond_doubt > 0:
                kept = 1 / (1 + (beyond_doubt / (TOLERATED * np.average(losses, weights=weights * ~imputed))) ** 2)
                moved = np.minimum((1 - kept) * drawn, (MOST_BOOST - 1) * sound)
                columns[name] = np.array([1 + moved / sound, 1 - moved / drawn])
        return cls(columns)

    def factors(self, versions: Versions) -> Floats:
        factors = np.ones(len(versions.weights))
        for name, by_group in self.columns.items():
            factors *= by_group[versions.imputed[name].astype(int), _groups(versions, name)]
        return factors

    def applied(self, versions: Versions) -> Versions:
        return replace(versions, weights=versions.weights * self.factors(versions))
