"""What the rest of a row, the target included, predicts for one of its cells: the row's stratum.

The rest of the row is taken as it stands, less its plain faults. So a column's prior allows for the others being wrong
too, and two cells that disagree share the blame. Each half of the table is predicted by a fit on the other half: a fit
that had seen a faulty cell would learn to expect it.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from fixfirst.arrays import Floats, Ints, Mask, lottery
from fixfirst.faults.discovery import as_floats
from fixfirst.faults.kinds.default import Cutoff, mean_overshoot
from fixfirst.faults.weighing.bins import Bins
from fixfirst.faults.weighing.column import Verdicts
from fixfirst.models.design import Design
from fixfirst.models.losses import Softmax
from fixfirst.models.smooth import Smooth
from fixfirst.models.values import Values
from fixfirst.tables.schema import Column

if TYPE_CHECKING:
    from lightgbm import Booster

FIT_ROWS = 9000  # per half
MAX_STRATA = 64
CENSORED_ROUNDS = 25
MAX_LEVELS = 32  # predicted one by one; the rarer ones together
MAX_TERMS = 300
TREE_FEATURES = 30  # those most correlated with the column
TREES = {
    "num_iterations": 30,
    "learning_rate": 0.25,
    "num_leaves": 24,
    "min_data_in_leaf": 25,
    "lambda_l2": 5,
    "max_bin": 127,
    "bin_construct_sample_cnt": 3000,
    "num_threads": 1,  # the same trees on every machine
    "force_col_wise": True,
    "verbose": -1,
}


@dataclass(frozen=True, eq=False)
class Context:
    """Rows as the priors see them."""

    smooth: Smooth
    values: Values

    @classmethod
    def fit(cls, values: Values, columns: Sequence[Column]) -> "Context":
        return cls(Smooth.fit(values, columns, MAX_TERMS), values)

    @cached_property
    def halves(self) -> list[tuple[Ints, Design, Floats]]:
        """Per half: its rows, their design, and their plain values for the trees."""
        second = lottery(0, "half", self.values.rows) < 0.5
        halves: list[tuple[Ints, Design, Floats]] = []
        for rows in (np.flatnonzero(~second), np.flatnonzero(second)):
            part = self.values.take(rows)
            plain = np.column_stack([as_floats(part, name) for name in self.smooth.encoder.schema.names])
            halves.append((rows, self.smooth.design(part), plain))
        return halves


@dataclass(frozen=True, eq=False)
class Predictor:
    """Ridge regression; for a number, with trees on what it leaves; for levels, turned into discriminant scores."""

    coef: Floats
    trees: "Booster | None" = None
    inputs: Ints | None = None  # of the trees

    def __call__(self, design: Design, plain: Floats) -> Floats:
        scores = design.times(self.coef)
        if self.trees is not None and len(design):
            scores += np.asarray(self.trees.predict(plain[:, self.inputs], num_threads=1))[:, None]
        return np.sqrt(Softmax().predict(scores)) if scores.shape[1] > 1 else scores


def _ridge(design: Design, own: Mask, weights: Floats, penalty: float) -> Callable[[Floats], Floats]:
    """From a goal to its coefficients."""
    free = np.flatnonzero(~own)
    gram = cho_factor(design.gram(weights)[np.ix_(free, free)] + np.diag(np.where(free > 0, penalty, 1e-6)))

    def fit(y: Floats) -> Floats:
        coef = np.zeros((design.width, y.shape[1]))
        coef[free] = cho_solve(gram, design.sums(y * weights[:, None])[free], check_finite=False)
        return coef

    return fit


def _discriminant(design: Design, own: Mask, y: Floats, weights: Floats) -> Predictor:
    """Linear discriminant analysis, by way of a regression of the levels' indicators."""
    coef = _ridge(design, own, weights, 1.0)(y)
    fitted, members = design.times(coef), y * weights[:, None]
    counts = members.sum(axis=0) + 0.5
    means = members.T @ fitted / counts[:, None]
    apart = fitted - y @ means
    # The floor keeps a level that the row determines outright from being infinitely sure.
    within = (apart * weights[:, None]).T @ apart / counts.sum() + np.diag(0.01 * counts / counts.sum())
    directions = np.linalg.solve(within, means.T)
    coef = coef @ directions
    coef[0] += np.log(counts) - np.einsum("kj,jk->k", means, directions) / 2
    return Predictor(coef)


def _uncensored(design: Design, own: Mask, y: Floats, weights: Floats, sides: Floats) -> Floats:
    """Where y is only a bound, on the side given, its expected value (Tobin's model, by EM)."""
    fit, filled, unseen = _ridge(design, own, weights, 0.1), y[:, 0], np.zeros(len(y))
    for _ in range(CENSORED_ROUNDS):
        means = design.times(fit(filled[:, None]))[:, 0]
        deviation = np.sqrt(np.average((filled - means) ** 2 + unseen, weights=weights)) + 1e-6
        centres = np.maximum(sides * (means - y[:, 0]) / deviation, -6)
        overshoot = mean_overshoot(centres)
        filled = y[:, 0] + sides * deviation * overshoot
        unseen = (sides * deviation) ** 2 * (1 - overshoot * (overshoot - centres))
    return filled[:, None]


def _regression(design: Design, own: Mask, y: Floats, weights: Floats, plain: Floats, inputs: Ints) -> Predictor:
    from lightgbm import Dataset, train

    coef = _ridge(design, own, weights, 0.1)(y)
    left = (y - design.times(coef))[:, 0]
    # Faulty cells that look ordinary are still here. As many of the worst misses are let go.
    if (faulty := min(1 - weights.mean(), 0.3) if len(weights) else 0) > 0.01:
        weights = weights / (1 + (np.abs(left) / (1.5 * np.quantile(np.abs(left), 1 - faulty) + 1e-9)) ** 3)
        coef = _ridge(design, own, weights, 0.1)(y)
        left = (y - design.times(coef))[:, 0]
    if len(left) < 200 or not len(inputs):
        return Predictor(coef)
    trees = train(TREES, Dataset(plain[:, inputs], left, weight=weights, params=TREES))
    return Predictor(coef, trees.free_dataset(), inputs)


def _goal(alone: Verdicts, height: int) -> tuple[Floats, Floats, Floats]:
    """Per row: the cell's expected value, if it was not erased; how far to trust that; and 1 or -1 if it is a bound."""
    weigher, rows = alone.weigher, alone.cases.of_row[:height]
    accounts = {-1: alone.seen} | {k: alone.undone(k) for k in alone.cases.undone}
    chances = {k: alone.cautious[1 + k] * ~np.isnan(values) for k, values in accounts.items()}
    sides = np.zeros(len(alone.seen))
    for k, fault in enumerate(weigher.faults):
        if isinstance(fault, Cutoff):
            chances[-1] = chances[-1] + alone.cautious[1 + k]
            sides += fault.side * (alone.cautious[1 + k] > 0.5)
    if weigher.overrun:  # on the scale of the cells as seen
        accounts, chances = {-1: alone.seen}, {-1: alone.guides * ~np.isnan(alone.seen)}
        held = weigher.sound.restored(alone.seen, chances[-1] * np.bincount(rows, minlength=len(alone.seen)))
        weigher = replace(weigher, sound=held)
    trust = sum(chances.values(), np.full(len(alone.seen), 1e-9))
    if weigher.bins.edges is None:
        bins = Bins.of(weigher.sound, MAX_LEVELS)
        scored = {k: np.eye(bins.count)[bins.holding(values)] for k, values in accounts.items()}
    else:
        support, shares = weigher.sound.ruler.support, weigher.sound.weights / weigher.sound.total
        mean, deviation = weigher.usual
        z = np.clip((support - mean) / (deviation or 1.0), -5, 5)
        # Squared error on a skewed column would see only its tail: predict ranks instead.
        scale = z if abs(shares @ z**3) < 1.5 else np.sqrt(12) * (np.cumsum(shares) - shares / 2 - 0.5)
        scored = {k: np.interp(np.nan_to_num(values), support, scale)[:, None] for k, values in accounts.items()}
    return (sum(chances[k][:, None] * scored[k] for k in accounts) / trust[:, None])[rows], trust[rows], sides[rows]


def _nearest(points: Floats, centres: Floats) -> Ints:
    if centres.shape[1] == 1:  # they are in order
        return np.searchsorted((centres[1:, 0] + centres[:-1, 0]) / 2, points[:, 0])
    scores = points.astype(np.float32) @ centres.T.astype(np.float32)
    scores -= (centres**2).sum(axis=1).astype(np.float32) / 2
    nearest: Ints = scores.argmax(axis=1)
    return nearest


def _centres(points: Floats, count: int) -> Floats:
    """k-means, started from evenly spaced ranks, which keeps the centres of a single coordinate in order."""
    order = np.lexsort((points.max(axis=1), points.argmax(axis=1)))
    ranks = (1 - np.cos(np.pi * (np.arange(count) + 0.5) / count)) / 4 + (np.arange(count) + 0.5) / count / 2
    centres: Floats = points[order[(ranks * len(points)).astype(int)]]
    for _ in range(5):
        nearest = _nearest(points, centres)
        sizes = np.bincount(nearest, minlength=count)[:, None]
        sums = np.column_stack([np.bincount(nearest, axis, count) for axis in points.T])
        centres = np.where(sizes > 0, sums / np.maximum(sizes, 1), centres)
    return centres


@dataclass(frozen=True, eq=False)
class Prior:
    predictors: tuple[Predictor, ...]  # for each half, fitted on the other
    centres: Floats  # of the strata

    @classmethod
    def fit(cls, context: Context, alone: Verdicts) -> tuple["Prior", Ints]:
        """The prior, and the strata of the rows that it was fitted on."""
        name, names = alone.weigher.column.name, context.smooth.encoder.schema.names
        y, trust, sides = _goal(alone, len(context.values))
        own = context.smooth.made_from(name)

        def predictor(half: tuple[Ints, Design, Floats]) -> Predictor:
            rows, design, plain = half
            some = np.flatnonzero(trust[rows] > 0.2)
            some = some[:: 1 + len(some) // FIT_ROWS]
            design, at = design.take(some), rows[some]
            goal = _uncensored(design, own, y[at], trust[at], sides[at]) if sides[at].any() else y[at]
            problem = (design, own, goal, trust[at])
            if y.shape[1] > 1:
                return _discriminant(*problem)
            return _regression(*problem, plain[some], _relevant(plain[some], goal[:, 0], names.index(name)))

        with ThreadPoolExecutor(2) as threads:
            predictors = list(threads.map(predictor, reversed(context.halves)))
        points = _points(predictors, context)
        count = int(np.clip(np.sqrt(trust.sum()) / 3, 1, MAX_STRATA))
        centres = _centres(points[:: 1 + len(points) // 8000], count)
        return cls(tuple(predictors), centres), _nearest(points, centres)

    def strata(self, context: Context) -> Ints:
        return _nearest(_points(self.predictors, context), self.centres)


def _relevant(plain: Floats, y: Floats, own: int) -> Ints:
    others: Ints = np.delete(np.arange(plain.shape[1]), own)
    if len(others) <= TREE_FEATURES or not len(y):
        return others
    filled = np.nan_to_num(plain[:, others])
    ties = np.abs((y - y.mean()) @ filled) / (filled.std(axis=0) + 1e-12)
    relevant: Ints = np.sort(others[np.argsort(-ties, kind="stable")[:TREE_FEATURES]])
    return relevant


def _points(predictors: Sequence[Predictor], context: Context) -> Floats:
    points = np.empty((len(context.values), predictors[0].coef.shape[1]))
    for predictor, (rows, design, plain) in zip(predictors, context.halves, strict=True):
        points[rows] = predictor(design, plain)
    return points
