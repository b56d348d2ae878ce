"""Rows worth picking: those that may show a fault that is too rare to be sampled, or test one that has few examples.

Each function gives positions in the sample, the most telling first.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from fixfirst.arrays import Floats, Ints, lottery, sums_by
from fixfirst.inference.error_model import ErrorModel, Judged
from fixfirst.inference.evidence import Evidence
from fixfirst.models.linear import LinearModel
from fixfirst.models.terms import Levels
from fixfirst.models.values import Values
from fixfirst.priors.numbers import spread
from fixfirst.training.imputation import Imputations

ODD = 4.0  # robust standard deviations from the median, or the same score for a spike or a gap
PROVEN = 4  # examples, after which a pattern needs no picked test
EACH = 3  # rows for one question in one round


def odd_values(values: Values, evidence: Evidence, names: list[str]) -> list[int]:
    """Each repaired column's extremes, spikes and gaps, unless an answer has met their like."""
    found: list[tuple[float, int]] = []
    order = np.argsort(lottery(0, "odd", values.rows))
    for name in names:
        cells, checked = values[name][order], evidence.seen[name][evidence.checked[name]]
        if (gaps := np.isnan(evidence.table[name][order])).any() and not np.isnan(checked).any():
            found.append((ODD + 20 * float(gaps.mean()), int(order[gaps.argmax()])))
        distinct, first, counts = np.unique(cells, return_index=True, return_counts=True, equal_nan=True)
        distinct, first, counts = (each[~np.isnan(distinct)] for each in (distinct, first, counts))
        if len(distinct) < 3:
            continue
        some = cells[:4000]
        centre, width, new = (
            float(np.nanmedian(some)) if not np.isnan(some).all() else 0.0,
            spread(some),
            ~np.isin(distinct, checked),
        )
        for side in (-1, 1):
            z, met = side * (distinct - centre) / width, np.nanmax(side * (checked - centre) / width, initial=0)
            # The furthest, and one in the midst of the far ones, which a single wild value would hide.
            if len(far := np.flatnonzero(new & (z > max(ODD, 1.5 * met)))):
                middle = far[np.searchsorted(counts[far].cumsum(), counts[far].sum() / 2)]
                found += [
                    (ODD + np.log(z[at] * counts[far].sum()) / rank, int(order[first[at]]))
                    for rank, at in enumerate((middle, far[z[far].argmax()]), 1)
                ]
        if len(distinct) > 10:
            padded: Ints = np.pad(counts, 1)
            beside = np.maximum(padded[2:], padded[:-2])
            spikes = (counts - 2 * beside) / np.sqrt(beside + 4) * new
            if spikes[at := int(spikes.argmax())] > ODD:
                found.append((ODD + np.log(spikes[at]), int(order[first[at]])))
    return [at for _, at in sorted(found, reverse=True)]


def misfits(rows: Imputations, losses: Floats, height: int, number: int) -> Iterator[int]:
    """Rows whose target the model disputes, from each class in turn. Among the worst, the choice is random."""
    labels, ranked = rows.targets[:height].argmax(axis=1), []
    for label in np.argsort(-np.bincount(labels), kind="stable"):
        own = np.flatnonzero((labels == label) & (rows.weights[:height] > 0))
        worst = own[np.argsort(-losses[own], kind="stable")[: 10 + len(own) // 400]]
        ranked.append(worst[np.argsort(lottery(number, "misfit", worst))])
    return (int(each[at]) for at in range(max(map(len, ranked))) for each in ranked if at < len(each))


def lopsided(model: LinearModel, rows: Imputations, height: int, evidence: Evidence) -> Iterator[int]:
    """Rows that would be misfits but for their level's coefficient, which a fault in a whole segment would make."""
    first, found = rows.take(np.arange(height)), []
    scores = model.scores(first.values)
    for term in (term for term in model.encoder.terms if isinstance(term, Levels)):
        coef, held = model.coef[model.encoder.slices[model.encoder.terms.index(term)]], term.encode(first.values)
        without = model.loss.at(scores - held @ (coef - np.median(coef, axis=0)), first.y)[0]
        excess, codes = without - model.loss.at(scores, first.y)[0], first.values[term.column] + 1
        # A level that answers have vouched for is what it seems.
        asked = np.bincount(evidence.seen[term.column] + 1, minlength=codes.max() + 1)[: codes.max() + 1]
        by_level = sums_by(codes, excess) / np.sqrt(np.bincount(codes) + 20) / (1 + asked / EACH)
        own = np.flatnonzero(codes == by_level.argmax())
        found.append(
            (float(by_level.max()), own[np.argsort(-excess[own], kind="stable")[: EACH * EACH : EACH]].tolist())
        )
    return (at for _, places in sorted(found, reverse=True) for at in places)


def tests(model: ErrorModel, judged: Mapping[str, Judged], evidence: Evidence) -> Iterator[Ints]:
    """For each pattern with few examples, rows that it claims; and rows of each level whose factor is not known yet."""
    values = evidence.table
    for name, (posterior, _) in judged.items():
        for k, cause in enumerate(model.models[name].causes):
            if 0 < cause.examples.sum() < PROVEN:
                hits = (posterior.probabilities * (posterior.causes == k)).sum(axis=1) ** 2
                priority = hits * ~np.isin(values.rows, evidence.seen.rows) / lottery(0, cause.key, values.rows)
                yield np.argsort(-priority, kind="stable")[: min(EACH, int((hits > 0.01).sum()))]
            for other in (column for column in cause.columns[1:] if column in values.levels):
                codes, first, counts = np.unique(values[other], return_index=True, return_counts=True)
                new = np.flatnonzero(~np.isin(codes, evidence.seen[other]))
                yield first[new[np.argsort(-counts[new], kind="stable")]]
