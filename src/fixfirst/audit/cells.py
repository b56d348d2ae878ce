"""How many wrong cells the repairs leave in a table.

The posterior gives a first count, over every row. The sampled answers correct it, as a difference estimator: each is
judged by repairs that were learned without it, and what those missed, or feared in vain, counts by its design weight.
"""

import math
from collections.abc import Iterable

import numpy as np
import polars as pl
from scipy.special import gammaincinv, ndtri

from fixfirst.answers import Answers
from fixfirst.arrays import Floats, Ints, Mask
from fixfirst.audit.draws import Audit
from fixfirst.audit.estimates import Estimate
from fixfirst.proposals import DEFAULT_CONFIDENCE, Proposals
from fixfirst.tables.patches import patched
from fixfirst.tables.schema import ROW

MISJUDGED = 0.55  # how far off the posterior's count may be, as a share of it, in ways that a small audit misses


def doubt_left(proposals: Proposals, rows: Ints, columns: Iterable[str]) -> Floats:
    """For each of the rows, the cells expected to be wrong once the sure repairs are made."""
    sure = (pl.col("confidence") >= DEFAULT_CONFIDENCE) & pl.col("value").is_not_null()
    left = pl.when(sure).then(1 - pl.col("confidence")).otherwise("doubt")
    sums = proposals.filter(pl.col("column").is_in(list(columns))).group_by(ROW).agg(left=left.sum())
    return (
        pl.DataFrame({ROW: rows}).join(sums, on=ROW, how="left", maintain_order="left")["left"].fill_null(0).to_numpy()
    )


def unforeseen(answers: Answers, proposals: Proposals) -> Floats:
    """For each answer: its cells that these held-out proposals leave wrong, less those that they expected to."""
    repaired = patched(answers.seen, proposals.filter(pl.col("confidence") >= DEFAULT_CONFIDENCE))
    vouched = {name: answers.checked[name].to_numpy() for name in answers.checked.columns}
    wrong = sum(_differs(repaired[n], answers.truth[n], answers.seen[n]) & checked for n, checked in vouched.items())
    return wrong - doubt_left(proposals, answers.rows, (name for name in vouched if vouched[name].any()))


def _differs(cells: pl.Series, truths: pl.Series, seen: pl.Series) -> Mask:
    """A repaired number is right if it is within the rounding that a conversion leaves."""
    new, true, old = (each.cast(pl.Float64, strict=False) for each in (cells, truths, seen))
    close = ((new - true).abs() < (true.abs() / 100).clip(upper_bound=(old - true).abs() / 4)).fill_null(False)
    if cells.dtype == pl.String:
        cells, truths = cells.fill_null(""), truths.fill_null("")
    return (cells.ne_missing(truths) & ~close).to_numpy()


def cells_left(foreseen: float, missed: Floats, audit: Audit, unchecked: int) -> Estimate:
    """`foreseen` is the posterior's count among the `unchecked` cells, and `missed` is `unforeseen` for each answer.

    The total is a sum of a few large weights, so it is skewed. The upper end is that of a gamma law (after Fay and
    Feuer, 1997), and allows for one more wrong row than the audit happened to draw.
    """
    others = np.maximum(audit.weights[audit.by_lot] - 1, 0)  # an audited row is itself no longer wrong
    parts = others * missed[audit.by_lot]
    count = min(max(foreseen + float(parts.sum()), 0.0), unchecked)
    unseen = float(others.mean()) * (max(1.0, float(missed[missed > 0.5].mean())) if (missed > 0.5).any() else 1.0)
    variance = float(parts @ parts) + min((MISJUDGED * foreseen) ** 2, 3 * unseen * foreseen) + foreseen
    low = max(count - float(ndtri(0.975)) * math.sqrt(variance), 0.0)
    mean, variance = max(count + unseen, 1e-9), variance + unseen**2 + 1e-9
    high = float(gammaincinv(mean**2 / variance, 0.975)) * variance / mean / (1 - min(audit.unsettled, 0.9))
    return Estimate(count, (math.floor(low), min(math.ceil(max(high, count)), unchecked)))
