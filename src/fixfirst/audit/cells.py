"""How many wrong cells the repairs leave in a table.

The repairs' own doubt gives a first count, over every row. The rows drawn by lot correct it: each is judged by repairs
that were learned without it, and what those did not foresee, or feared in vain, counts for the rows that it stands for.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from fixfirst.answers import Answers
from fixfirst.arrays import Floats, Ints, Mask
from fixfirst.audit.draws import Audit
from fixfirst.hyperparameters.text import TEXT
from fixfirst.proposals import Proposals
from fixfirst.status import Interval
from fixfirst.tables.patches import patched
from fixfirst.tables.schema import ROW, Block

FOLDS = 5
SIGMAS = 1.96
MISJUDGED = 0.55  # how far off the repairs' own count may be, as a share of it, in ways that a small audit misses

Proposer = Callable[[Block], Proposals]


@dataclass(frozen=True)
class CellsLeft:
    count: float
    interval: Interval


def doubt_left(proposals: Proposals, rows: Ints, columns: Iterable[str]) -> Floats:
    """For each of the rows, the cells expected to be wrong once the sure repairs are made."""
    left = pl.when(pl.col("confidence") >= TEXT.sure).then(1 - pl.col("confidence")).otherwise("doubt")
    sums = proposals.filter(pl.col("column").is_in(list(columns))).group_by(ROW).agg(left=left.sum())
    return (
        pl.DataFrame({ROW: rows}).join(sums, on=ROW, how="left", maintain_order="left")["left"].fill_null(0).to_numpy()
    )


def surprises(answers: Answers, audit: Audit, learn: Callable[[Answers], Proposer]) -> Floats:
    """For each answer drawn by lot: its cells left wrong by repairs that never saw it, less those they expected."""
    found, drawn = np.zeros(len(answers)), np.flatnonzero(audit.by_lot)
    for fold in range(min(FOLDS, len(drawn))):
        held = np.isin(np.arange(len(answers)), drawn[fold::FOLDS])
        out = answers.only(held)
        proposals = learn(answers.only(~held))(out.seen)
        repaired = patched(out.seen, proposals.filter(pl.col("confidence") >= TEXT.sure))
        vouched = {name: out.checked[name].to_numpy() for name in out.checked.columns}
        wrong = sum(_differs(repaired[name], out.truth[name]) & checked for name, checked in vouched.items())
        found[held] = wrong - doubt_left(proposals, out.rows, (name for name in vouched if vouched[name].any()))
    return found


def _differs(cells: pl.Series, truths: pl.Series) -> Mask:
    if cells.dtype == pl.String:
        cells, truths = cells.fill_null(""), truths.fill_null("")
    return cells.ne_missing(truths).to_numpy()


def cells_left(foreseen: float, surprised: Floats, audit: Audit, unchecked: int) -> CellsLeft:
    """`foreseen` is the repairs' own count among the `unchecked` cells.

    The total is a sum of a few large weights, so it is skewed. The upper end is that of a gamma law (after Fay and
    Feuer, 1997), and allows for one more wrong row than the audit happened to draw.
    """
    others = np.maximum(audit.weights[audit.by_lot] - 1, 0)  # an audited row is itself no longer wrong
    parts = others * surprised[audit.by_lot]
    count = min(max(foreseen + float(parts.sum()), 0.0), unchecked)
    variance = float(parts @ parts) + (MISJUDGED * foreseen) ** 2 + foreseen
    wrong = surprised[surprised > 0.5]
    unseen = float(others.mean()) * (max(1.0, float(wrong.mean())) if len(wrong) else 1.0)
    low = max(count - SIGMAS * math.sqrt(variance), 0.0)
    high = _gamma_top(count + unseen, variance + unseen**2) / (1 - min(audit.unsettled, 0.9))
    return CellsLeft(count, (math.floor(low), min(math.ceil(high), unchecked)))


def _gamma_top(mean: float, variance: float) -> float:
    """A gamma law's upper quantile, by Wilson and Hilferty's cube root, which needs a mean above the spread."""
    mean = max(mean, math.sqrt(variance), 1e-9)
    ninth = variance / mean**2 / 9
    return mean * (1 - ninth + SIGMAS * math.sqrt(ninth)) ** 3
