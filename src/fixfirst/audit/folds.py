"""The folds of the cross-fit (Chernozhukov et al., 2018): which rows are judged together, by a fit without them.

Folds are made of whole clusters. With a column of time they are periods, each judged by a fit on the earlier ones
(forward chaining).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from fixfirst.arrays import Floats, Ints, Mask, lottery
from fixfirst.hyperparameters.values import VALUES
from fixfirst.tables.schema import ROW, Block, Column

FOLDS = VALUES.folds
UNJUDGED = FOLDS  # the fold of the rows that are only trained on
EARLY = 1 / 3  # of the rows, before the first period


def fold_of(seed: int, units: Ints) -> Ints:
    return (lottery(seed, "fold", units) * VALUES.folds).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Split:
    """How new rows differ from the table's: they come from other `groups`, or at a later `time`."""

    groups: Column | None = None
    time: Column | None = None
    inferred: bool = False  # nobody named the groups: the rows plainly repeat them
    near: tuple[Ints, Ints] | None = None  # where they are near copies: sorted `_row` values, and the group of each

    def clusters(self, block: Block, otherwise: Ints | None = None) -> Ints:
        """A negative number for each group. A row without one keeps `otherwise`, by default its `_row`."""
        otherwise = block[ROW].to_numpy() if otherwise is None else otherwise
        if self.near is not None:
            return _looked_up(block[ROW].to_numpy(), *self.near, otherwise)
        if self.groups is None or self.groups.name not in block.columns:
            return otherwise
        names = Column("", "id").read(block.select(self.groups.text()).to_series()).str.to_lowercase()
        return np.where(names.is_null(), otherwise, -1 - (names.hash(0).to_numpy() >> np.uint64(2)).astype(np.int64))

    def times(self, block: Block) -> Floats:
        """Numbers that rise with time; NaN where there is none. Of a text, such as 2024-Q3, two numbers count."""
        assert self.time is not None
        values = block.select(self.time.values()).to_series()
        if values.dtype == pl.String:
            parts = values.str.extract_groups(r"^(\d+(?:\.\d+)?)(?:\D{1,3}(\d{1,3}))?$").struct.unnest()
            year, within = (part.cast(pl.Float64) for part in parts)
            values = year + within.fill_null(0) / 1000
        return values.to_physical().cast(pl.Float64).to_numpy()

    def cuts(self, sample: Block) -> Floats:
        """The time at which each period starts. Rows of one time stay together, so there may be fewer, or none."""
        times = self.times(sample)
        if len(distinct := np.unique(times := times[np.isfinite(times)])) < 2:
            return np.zeros(0)
        starts = np.quantile(times, np.linspace(EARLY, 1, FOLDS + 1)[:-1], method="higher")
        return np.unique(np.maximum(starts, distinct[1]))


@dataclass(frozen=True, eq=False)
class Folds:
    """Rows of one cluster, such as a group or the copies of a row, share a fold and count as one in a variance."""

    seed: int
    sample: Block
    copies: Ints  # for each of its rows: the `_row` of the first of its copies
    split: Split

    @cached_property
    def rows(self) -> Ints:
        return self.sample[ROW].to_numpy()

    @cached_property
    def clusters(self) -> Ints:
        """Of the sample's rows."""
        return self.split.clusters(self.sample, self.copies)

    @cached_property
    def of_sample(self) -> Ints:
        return self.of(self.sample)

    def cluster(self, block: Block) -> Ints:
        rows = block[ROW].to_numpy()
        return self.split.clusters(block, _looked_up(rows, self.rows, self.copies, rows))

    def of(self, block: Block) -> Ints:
        """With both time and groups, a group that spans periods is judged in one of them only."""
        clusters = self.cluster(block)
        dealt = _looked_up(clusters, *self._dealt, fold_of(self.seed, clusters))
        if self.split.time is None:
            return dealt
        periods = self._period(block)
        judged = periods >= 0
        if self.split.groups is not None:
            order = np.lexsort((self._periods, self.clusters))
            first = _looked_up(clusters, self.clusters[order], self._periods[order], periods)
            judged &= (first == periods) | (dealt % max(len(self._cuts), 1) == periods)
        return np.where(judged, periods, UNJUDGED)

    @property
    def numbers(self) -> list[int]:
        return list(range(FOLDS)) if self.split.time is None else [*range(len(self._cuts)), UNJUDGED]

    @cached_property
    def judged(self) -> list[int]:
        """The folds whose predictions make the score."""
        return [k for k in self.numbers if k != UNJUDGED and (self.of_sample == k).any() and self.training(k).any()]

    @property
    def inflation(self) -> float:
        """Of a score's variance, since the folds' models share their training rows (Nadeau and Bengio, 2003).

        It matters with groups: they are few, and a model that takes each row for new evidence varies much with them.
        """
        return 1 + FOLDS / (FOLDS - 1) if self.split.time is None and (self.clusters < 0).any() else 1.0

    def training(self, fold: int) -> Mask:
        """The sample's rows that the fold's model may be trained on."""
        own: Mask = self.of_sample == fold
        if self.split.time is None or fold == UNJUDGED:
            return ~own
        return (self._periods < fold) & ~np.isin(self.clusters, self.clusters[own])

    @cached_property
    def _dealt(self) -> tuple[Ints, Ints]:
        """The sample's groups, and their folds. They are dealt in turn, so that a few still fill the folds."""
        groups = np.unique(self.clusters[self.clusters < 0])
        return groups, lottery(self.seed, "fold", groups).argsort().argsort() % FOLDS

    @cached_property
    def _cuts(self) -> Floats:
        return self.split.cuts(self.sample)

    @cached_property
    def _periods(self) -> Ints:
        return self._period(self.sample)

    def _period(self, block: Block) -> Ints:
        """-1 for the early rows, and for those with no time."""
        return np.searchsorted(self._cuts, np.nan_to_num(self.split.times(block), nan=-np.inf), "right") - 1


def _looked_up(wanted: Ints, keys: Ints, values: Ints, otherwise: Ints) -> Ints:
    """`keys` are sorted, and the first of equal ones counts."""
    if not len(keys):
        return otherwise
    at = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return np.where(keys[at] == wanted, values[at], otherwise)
