"""Fit a column's calibration to the answers, by weighted least squares with forward selection."""

import numpy as np

from fixfirst.arrays import Floats, sums_by
from fixfirst.faults.discovery import Discovery
from fixfirst.faults.kinds.rounding import Rounding
from fixfirst.faults.marginal import decimals
from fixfirst.faults.segments import Atlas, Segment
from fixfirst.faults.weighing.calibration import Calibration, Trend, design_of
from fixfirst.faults.weighing.column import Verdicts
from fixfirst.faults.weighing.evidence import Evidence
from fixfirst.models.values import Values

MOSTLY = 0.6  # a rate, in some segment
FEWEST = 10  # examples
PER_TERM = 8  # examples
MOST_TERMS = 6
MARGIN = 2.0  # nats that a term must gain, beyond the log of the number tried
MEAN_NATS = 1.5  # that the stratum's mean must gain: a bias in proportion to the value is common
KNOTS = np.linspace(0.001, 0.999, 21)
RIGHT, CLOSE = 0.005, 0.05  # a repair counts as right within these shares of the value, and of the column's spread
TELLING = 0.3  # the least slope of the true value on the one seen: below it, sound cells are the better guide


def _trends(table: Values, name: str) -> list[Trend]:
    """Each number as it is, and by its rank."""
    trends = [Trend(None, np.array([0, table.rows.max()]), np.array([0.0, 1.0]))]
    for other in (other for other in table.arrays if other != name and other not in table.levels):
        if len(known := table[other][~table.missing(other)][:: 1 + len(table) // 3000]):
            knots, first = np.unique(np.quantile(known, KNOTS), return_index=True)
            trends += [Trend(other, knots, knots), Trend(other, knots, KNOTS[first])]
    return trends


def _selected(errors: Floats, design: Floats, costs: Floats) -> list[int]:
    """The design's first two columns, and those that forward selection adds at their cost in nats."""
    count, taken, floors = len(errors), [0, 1], 1e-12 * (design**2).sum(axis=0) + 1e-200
    both = np.column_stack([errors, design])
    while len(taken) < 2 + min(MOST_TERMS, count // PER_TERM):
        left = both - design[:, taken] @ np.linalg.lstsq(design[:, taken], both)[0]
        explained = (left[:, 0] @ left[:, 1:]) ** 2 / ((left[:, 1:] ** 2).sum(axis=0) + floors)
        share = explained / (left[:, 0] @ left[:, 0] + 1e-12 * errors @ errors)
        nats = -(count - len(taken)) / 2 * np.log(np.maximum(1 - share, 1e-12)) - costs
        if nats.max() <= 0:
            break
        taken.append(int(nats.argmax()))
    return taken


def _means(verdicts: Verdicts, height: int) -> Floats:
    """Per stratum, of the table's cells that are a guide to the column."""
    cases, seen = verdicts.cases, verdicts.seen
    guides = verdicts.guides * ~np.isnan(seen) * np.bincount(cases.of_row[:height], minlength=len(seen))
    totals, counts = (sums_by(cases.stratum, guides * x, len(verdicts.weigher.table)) for x in (np.nan_to_num(seen), 1))
    means: Floats = (totals + 0.1 * totals.sum() / (counts.sum() + 1e-9)) / (counts + 0.1)
    return means


def calibrate(verdicts: Verdicts, found: Discovery, evidence: Evidence, atlas: Atlas) -> Calibration | None:
    """None where the column's sound cells are the better guide to what its blurred ones were."""
    name, height, examples = found.column.name, evidence.height, np.flatnonzero(np.isin(found.struck, found.blurring))
    rates = [verdicts.weigher.rates[k].max() for k in found.blurring if not isinstance(found.faults[k], Rounding)]
    if len(examples) < FEWEST or not (found.overrun or sum(rates) > MOSTLY):
        return None
    shown, truth = evidence.values.take(height + examples), evidence.truth[name][examples]
    means, strata = _means(verdicts, height), verdicts.cases.stratum[verdicts.cases.of_row[height + examples]]
    segments = (s for s in atlas.segments if s.column.name != name and s.holds(shown).sum() >= 3)
    offers: list[Trend | Segment] = [*_trends(evidence.values.take(slice(height)), name), *segments]
    roots = np.sqrt(found.typical[examples] / found.typical[examples].mean())
    design, errors = (
        design_of(shown[name], means[strata], offers, shown) * roots[:, None],
        (truth - shown[name]) * roots,
    )
    costs, coef = np.full(design.shape[1], np.log(len(offers)) + MARGIN), np.zeros(design.shape[1])
    costs[2] = MEAN_NATS
    taken = _selected(errors, design, costs)
    coef[taken] = np.linalg.lstsq(design[:, taken], errors)[0]
    if 1 + coef[1] < TELLING and not found.overrun:
        return None
    misses, terms = errors - design @ coef, [at for at in taken if at > 2]
    # A value that is off by a large share of the column's spread is not right, however large the value.
    right = np.abs(misses / roots) <= np.minimum(RIGHT * np.abs(truth), CLOSE * found.sound.ruler.spread)
    return Calibration(
        name,
        means,
        tuple(offers[at - 3] for at in terms),
        coef[[0, 1, 2, *terms]],
        deviation=float(np.sqrt(misses @ misses / (len(errors) - len(taken)))),
        least=0.0 if truth.min() >= 0 else -np.inf,
        usual=int(decimals(truth).max()),
        record=max(right.sum() - len(taken), 0) / len(errors),
    )
