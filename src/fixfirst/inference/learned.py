"""The learned channel of a number, which assumes no kind of fault: a regression of the truth on the answers.

Its inputs are the seen value s, the table's prediction g of it, the row's position, other opinions, and the rest of
the row. Bias, drift, noise and stacked faults are all this one case (regression calibration; Carroll et al., 2006).
"""

from dataclasses import dataclass

import numpy as np

from fixfirst.arrays import Floats, Ints, lottery
from fixfirst.hyperparameters.values import VALUES
from fixfirst.inference.kernels import RowFeatures
from fixfirst.inference.regression import EXACT, Block, Regression, regress
from fixfirst.models.design import Design
from fixfirst.models.terms import weighted_quantiles

LEVEL = {0.0: 0.55, 0.03: 0.2, 1.0: 0.2, 100.0: 0.04, EXACT: 0.01}
SLOPE = {0.0: 0.6, 0.02: 0.23, 0.7: 0.15, 100.0: 0.02}
RARE = {0.0: 0.96, 0.3: 0.03, EXACT: 0.01}
FAR = 3.0  # times the median size of s - g: two standard deviations, were it normal


@dataclass(frozen=True, eq=False)
class Inputs:
    """Of some rows."""

    seen: Floats
    mean: Floats  # g
    positions: Ints
    opinions: Floats  # rows by opinions; NaN where there is none

    def take(self, which: Ints) -> Inputs:
        return Inputs(self.seen[which], self.mean[which], self.positions[which], self.opinions[which])

    def columns(self, reach: float) -> Floats:
        """g, the position, s - g within `reach` and beyond it, and how each opinion differs from s."""
        near, others = (self.seen - self.mean).clip(-reach, reach), np.nan_to_num(self.opinions - self.seen[:, None])
        return np.column_stack([self.mean, self.positions, near, self.seen - self.mean - near, others])


@dataclass(frozen=True, eq=False)
class LearnedChannel:
    regression: Regression
    shrinkage: Floats  # of s toward g, before the regression: within `reach`, and beyond it
    reach: float
    centre: Floats  # of the inputs' columns among the answers
    scale: Floats
    last: int  # the last position, beyond which a drift is held

    @classmethod
    def fit(
        cls, inputs: Inputs, truth: Floats, rows: RowFeatures, weights: Floats, variance: float, last: int
    ) -> LearnedChannel:
        """Shrunk toward one of three: the cell is right on average; it has classical error; it says nothing.

        Errors have long tails, so a cell far from g may say nothing while the others are nearly right.
        `variance` is that of the truth about g.
        """
        if not len(truth):
            coef, row_coef = np.zeros(5 + inputs.opinions.shape[1]), np.zeros((rows.design.width, 1))
            nothing = Regression(np.ones(1), coef, row_coef, variance**0.5, None)
            return cls(nothing, np.zeros(2), 0.0, np.zeros(1), np.ones(1), last)
        some = np.sort(np.argsort(lottery(0, "kernel", inputs.positions))[: VALUES.kernel_rows])
        inputs, truth, weights = inputs.take(some), truth[some], weights[some]
        reach = FAR * float(weighted_quantiles(np.abs(inputs.seen - inputs.mean), weights, [0.5])[0])
        columns = inputs.columns(reach)
        centre = columns.mean(axis=0) * (np.arange(columns.shape[1]) < 2)
        scale = np.sqrt(((columns - centre) ** 2).mean(axis=0))
        least = np.array([variance**0.5 / 10, last / 4, 0, reach / 2])
        scale[:4] = scale[:4].clip(min=least)
        scale[scale == 0] = 1
        z = _standardised(columns, centre, scale)
        blocks = [Block(z[:, :1], LEVEL), Block(z[:, 1:2], SLOPE), Block(z[:, 2:3], RARE), Block(z[:, 3:], SLOPE)]
        shrinkages, worth = np.zeros((1, 2)), 3.0
        if columns[:, 2:4].any():  # the seen value is not erased
            errors, near = inputs.seen - truth, weights * (columns[:, 3] == 0)
            of_errors, of_residuals = (np.cov(each, aweights=near, ddof=0) for each in (errors, columns[:, 2]))
            k = min(float(of_errors / (of_residuals + 1e-300)), 1)
            shrinkages = np.array([(0, 0), (k, k), (k, 1), (1, 1)])
            variance, worth = min(variance, float(np.mean(errors**2))), 1 / len(some)
        centres = inputs.seen[:, None] - columns[:, 2:4] @ shrinkages.T
        fit = regress(truth, centres, blocks, rows.take(some), weights, variance, worth)
        return cls(fit, fit.centres @ shrinkages, reach, centre, scale, last)

    def predict(self, inputs: Inputs, design: Design) -> Floats:
        columns, fit = inputs.columns(self.reach), self.regression
        columns[:, 1] = np.minimum(columns[:, 1], self.last)
        centre = inputs.seen - columns[:, 2:4] @ self.shrinkage
        mean: Floats = centre + _standardised(columns, self.centre, self.scale) @ fit.coef
        return mean + design.times(fit.row_coef)[:, 0]

    @property
    def varies_with(self) -> str | None:
        drifts = abs(self.regression.coef[2]) > self.regression.sd / 2
        return "the row's position" if drifts else self.regression.column


def _standardised(columns: Floats, centre: Floats, scale: Floats) -> Floats:
    """With a constant first."""
    return np.column_stack([np.ones(len(columns)), (columns - centre) / scale])
