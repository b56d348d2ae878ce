"""Guesses for a cell, from the rows that are most like its own.

Which rows are alike depends on the column asked for. Plain Euclidean distance lets ten irrelevant columns drown the
one that matters, and needs a pass over all donors for each row. So each column gets a small space of its own, in
which a k-d tree is quick: first a linear prediction of the column, then its best clues, each stretched by how much
it tells. A row's place in that space is computed by look-ups and sums in a fixed order, so it does not depend on
which other rows are asked about.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from fixfirst.arrays import Floats, Ints, lottery

MAX_DONORS = 50_000
MAX_CLUES = 16  # in the prediction
MAX_AXES = 8  # clues that are also axes; a k-d tree slows down with each
CLASS_AXES = 5  # more classes than this share the axes, each as a random direction
BINS = 16  # quantiles of a number, to find what it tells other than along a line
PRIOR_ROWS = 3  # shrinks the mean of a rare level toward the overall mean
CLIP = 6.0  # standard deviations; a wild clue must not decide alone
STRETCH, FLOOR = 0.5, 0.1  # of a clue's axis. The floor keeps clues that tell nothing alone, but something together.
SLACK = 1.0  # a neighbour may be up to 1 + SLACK times as far as the true one, which prunes most of the tree
FALLBACKS = 50  # the commonest values, offered when no neighbour's will do


@dataclass(frozen=True)
class _Clue:
    """One column as bins (the last for a missing or unseen value) and, if it is a number, as a standard score."""

    levels: pl.Series  # words, or the edges between bins
    centre: float = 0.0
    spread: float = 1.0

    @classmethod
    def fit(cls, values: pl.Series) -> _Clue:
        known = values.drop_nulls()
        if values.dtype == pl.String or known.is_empty():
            return cls(known.filter(known.is_duplicated()).unique().sort())
        numbers = known.to_numpy()
        edges = np.unique(np.quantile(numbers, np.linspace(0, 1, BINS + 1)[1:-1]))
        tame = np.clip(numbers, *np.quantile(numbers, [0.005, 0.995]))
        return cls(pl.Series(edges), float(tame.mean()), float(tame.std() or numbers.std() or 1.0))

    @property
    def size(self) -> int:
        return len(self.levels) + 2

    def bins(self, values: pl.Series) -> Ints:
        if values.dtype == pl.String:
            codes = values.cast(pl.Enum(self.levels), strict=False).to_physical().cast(pl.Int64)
            return codes.fill_null(self.size - 1).to_numpy()
        numbers = values.to_numpy()
        places: Ints = np.where(np.isnan(numbers), self.size - 1, np.searchsorted(self.levels.to_numpy(), numbers))
        return places

    def scores(self, values: pl.Series) -> Floats:
        scores: Floats = (values.to_numpy() - self.centre) / self.spread
        return np.where(np.isnan(scores), 0.0, scores.clip(-CLIP, CLIP))


@dataclass(frozen=True)
class _Space:
    """A row's place is the sum over clues of `by_bin[bin]` and, for a number, `by_score * score`."""

    by_bin: dict[str, Floats]
    by_score: dict[str, Floats]
    tree: Any
    values: pl.Series  # the donors', in the tree's order


class Neighbours:
    """Donor rows, as Float64 and String columns with nulls. A column's space is built when it is first asked for."""

    def __init__(self, donors: pl.DataFrame) -> None:
        order = np.argsort(lottery(0, "donors", np.arange(donors.height)))  # ties must not favour the top of the table
        self._donors = donors[order[:MAX_DONORS]]
        self._clues = {values.name: _Clue.fit(values) for values in self._donors}
        self._bins = {values.name: self._clues[values.name].bins(values) for values in self._donors}
        self._spaces: dict[tuple[str, ...], _Space] = {}

    def guesses(self, rows: pl.DataFrame, column: str, count: int) -> Iterator[pl.Series]:
        """Values for `column`, judged from the other columns of `rows`: each row's best guess, its next, and so on.

        The best is the `count` nearest donors' vote, or for a number their mean, to the column's own precision.
        """
        known = self._donors[column].drop_nulls()
        if known.is_empty():
            return
        clues = [name for name in rows.columns if name != column]
        if (column, *clues) not in self._spaces:
            self._spaces[column, *clues] = self._space(column, clues)
        space = self._spaces[column, *clues]
        if space.tree is not None:
            bins = {name: self._clues[name].bins(rows[name]) for name in space.by_bin}
            places = self._places(rows, bins, space.by_bin, space.by_score)
            nearest = space.tree.query(places, k=range(1, min(count, len(known)) + 1), eps=SLACK)[1]
            yield from _ranked(space.values, nearest)
        elif known.dtype == pl.Float64:
            yield next(_ranked(known, np.arange(len(known))[None, :])).new_from_index(0, rows.height)
        common = known.rename("value").value_counts().sort(["count", "value"], descending=[True, False])["value"]
        for index in range(min(FALLBACKS, len(common))):
            yield common.new_from_index(index, rows.height)

    def _places(
        self, rows: pl.DataFrame, bins: dict[str, Ints], by_bin: dict[str, Floats], by_score: dict[str, Floats]
    ) -> Floats:
        places = np.zeros((rows.height, next(iter(by_bin.values())).shape[1]))
        for name, table in by_bin.items():
            places += table[bins[name]]
            if name in by_score:
                places += self._clues[name].scores(rows[name])[:, None] * by_score[name]
        return places

    def _space(self, column: str, clues: list[str]) -> _Space:
        from scipy.spatial import KDTree

        known = self._donors[column].is_not_null()
        donors, mask = self._donors.select(column, *clues).filter(known), known.to_numpy()
        if not clues:
            return _Space({}, {}, None, donors[column])
        wanted = self._as_axes(donors[column])
        bins = {name: self._bins[name][mask] for name in clues}
        effects = {name: _effects(bins[name], self._clues[name].size, wanted) for name in clues}
        # A clue that only scales another's effect (price = weight * rate) shows in the spread, not in the mean.
        spread = _standard(np.linalg.norm(wanted, axis=1)[:, None])
        shares = {n: max(effects[n][1], _effects(bins[n], self._clues[n].size, spread)[1]) for n in clues}
        best = sorted(clues, key=lambda name: -shares[name])[:MAX_CLUES]
        numbers = [name for name in best if donors[name].dtype == pl.Float64]

        # The prediction: least squares on each clue's effects and each number's score.
        scores = [self._clues[name].scores(donors[name]) for name in numbers]
        design = np.column_stack([*(effects[name][0][bins[name]] for name in best), *scores])
        weights = np.linalg.solve(design.T @ design + np.eye(design.shape[1]), design.T @ wanted)
        width, axes = wanted.shape[1], best[:MAX_AXES]
        by_bin, by_score = {}, {}
        for at, name in enumerate(best):
            means = effects[name][0]
            axis = np.array([name == other for other in axes]) * (FLOOR + STRETCH * np.sqrt(shares[name]))
            along = np.zeros(len(means))
            if name in numbers:
                by_score[name] = np.concatenate([weights[len(best) * width + numbers.index(name)], axis])
            else:  # levels that say the same about the column lie together
                along = np.asarray(means[:, 0] / (means[bins[name], 0].std() or 1.0))
            by_bin[name] = np.hstack([means @ weights[at * width : (at + 1) * width], np.outer(along, axis)])
        tree = KDTree(self._places(donors, bins, by_bin, by_score), balanced_tree=False)
        return _Space(by_bin, by_score, tree, donors[column])

    def _as_axes(self, values: pl.Series) -> Floats:
        """The column as one or a few numbers, centred, with a total variance of 1."""
        clue = self._clues[values.name]
        if values.dtype == pl.Float64:
            axes = clue.scores(values)[:, None]
        elif clue.size - 2 <= CLASS_AXES:
            axes = np.eye(clue.size)[clue.bins(values), : max(1, clue.size - 2)]
        else:
            directions = lottery(0, "classes", np.arange(clue.size * CLASS_AXES)).reshape(clue.size, CLASS_AXES)
            axes = directions[clue.bins(values)]
        return _standard(axes)


def _standard(axes: Floats) -> Floats:
    return np.asarray((axes - axes.mean(axis=0)) / (np.sqrt(axes.var(axis=0).sum()) or 1.0))


def _effects(bins: Ints, size: int, wanted: Floats) -> tuple[Floats, float]:
    """Each bin's mean of `wanted`, and the share of the variance that the bins explain beyond chance."""
    counts = np.bincount(bins, minlength=size)
    sums = np.column_stack([np.bincount(bins, axis, size) for axis in wanted.T])
    explained = (sums**2 / np.maximum(counts, 1)[:, None]).sum() - np.count_nonzero(counts)
    return sums / (counts + PRIOR_ROWS)[:, None], max(0.0, float(explained)) / len(bins)


def _ranked(values: pl.Series, nearest: Ints) -> Iterator[pl.Series]:
    """For numbers, the neighbours' mean and then their own values, nearest first. For words, by votes."""
    if values.dtype == pl.Float64:
        numbers = values.to_numpy()
        digits = next((digits for digits in range(10) if np.array_equal(numbers.round(digits), numbers)), 10)
        yield pl.Series(numbers[nearest].mean(axis=1).round(digits))
    else:
        codes = values.rank("dense").to_numpy()[nearest]
        votes = sum(codes == codes[:, [at]] for at in range(codes.shape[1]))
        nearest = np.take_along_axis(nearest, np.argsort(-votes, axis=1, kind="stable"), axis=1)
    for donors in nearest.T:
        yield values.gather(donors)
