"""The prior of a number: a probability for any interval of true values, alone or given the rest of the row.

The marginal distribution function F is piecewise linear on the logit scale, with power-law tails, so u = logit F(t) is
standard logistic. Given the row's regression mean g, u is logistic with a location and a scale that depend on g: a
single-index transformation model (Hothorn, Kneib and Bühlmann, 2014).
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fixfirst.arrays import Floats, Ints, sums_by
from fixfirst.models.losses import sigmoid
from fixfirst.models.terms import weighted_quantiles

FULL = 9  # stands for more than eight decimals
STEPS = np.append(10.0 ** -np.arange(FULL), 0)  # between numbers, by their decimals
ROUND = 2  # classes of whole numbers that end in zeros: tens, and hundreds or more
UNRELATED = 0.02  # the share of rows whose value owes nothing to the rest of the row


def decimals(numbers: Floats) -> Ints:
    """The fewest decimals that write each number; 0 for NaN."""
    found, left = np.zeros(len(numbers), np.int64), np.arange(len(numbers))
    for count in range(FULL):
        some = numbers[left]
        left = left[np.abs(np.round(some, count) - some) > 4e-15 * np.abs(some)]
        found[left] += 1
    return found


def half_steps(numbers: Floats) -> Floats:
    """How far each number may lie from the one that it was rounded from."""
    steps: Floats = np.fmax(STEPS[decimals(numbers)] / 2, 1e-9 * np.abs(numbers))
    return steps


def digit_classes(numbers: Floats) -> Ints:
    """From 0 for a multiple of 100, and 1 for one of 10, to ROUND + FULL for a number given in full."""
    zeros = sum((numbers % 10**power == 0) & (numbers != 0) for power in range(1, ROUND + 1))
    classes: Ints = decimals(numbers) + ROUND - zeros
    return classes


def spread(numbers: Floats) -> float:
    """A standard deviation that a few wild values do not move, and that is never zero."""
    if not len(numbers := numbers[~np.isnan(numbers)]):
        return 1.0
    low, centre, high = np.quantile(numbers, (0.15, 0.5, 0.85))
    apart = np.abs(numbers - centre)
    return float(high - low) / 2 or (float(np.median(apart[apart > 0])) / 2 if apart.any() else 1.0)


@dataclass(frozen=True, eq=False)
class NumberPrior:
    knots: Floats
    logits: Floats  # of F at the knots
    scale: float  # of the column, and of the tails
    missing: float  # the probability that the cell is truly empty
    means: Floats | None = None  # values of g, at which the next two are given
    locations: Floats | None = None
    scales: Floats | None = None

    @classmethod
    def fit(cls, numbers: Floats, weights: Floats, missing: float, mean: Floats | None = None) -> Self:
        """`numbers` are dequantised: spread over the step that they were rounded to, so that ties have a width."""
        count = float(weights.sum()) ** 2 / max(float(weights @ weights), 1e-300)
        reach = float(np.clip(np.log(max(count, 1) / 1.5), 0.7, 5.5))
        logits = np.sinh(np.linspace(-1, 1, int(np.clip(count / 6, 3, 33))) * np.arcsinh(reach))
        knots, first = np.unique(weighted_quantiles(numbers, weights, sigmoid(logits)), return_index=True)
        scale = float(knots[-1] - knots[0]) / (2 * reach) or max(abs(float(knots[0])), 1.0)
        prior = cls(knots, logits[first], scale, missing)
        return prior if mean is None or count < 20 else prior._given(numbers, weights, mean, count)

    def _given(self, numbers: Floats, weights: Floats, mean: Floats, count: float) -> Self:
        u, strata = self.logit(numbers), int(np.clip(np.sqrt(count) / 4, 2, 20))
        edges = weighted_quantiles(mean, weights, np.sin(np.linspace(0, np.pi / 2, strata + 1)[1:-1]) ** 2)
        stratum = np.searchsorted(np.unique(edges), mean)
        total = sums_by(stratum, weights)

        def average(amounts: Floats) -> Floats:
            averages: Floats = sums_by(stratum, weights * amounts)[total > 0] / total[total > 0]
            return averages

        means, locations = average(mean), average(u)
        deviations = np.abs(u - np.interp(mean, means, locations))
        scales = (0.8 * average(deviations) + 0.2 * np.average(deviations, weights=weights)) / (2 * np.log(2))
        return replace(self, means=means, locations=locations, scales=scales + 1e-3)

    def logit(self, numbers: Floats) -> Floats:
        logits = np.interp(numbers, self.knots, self.logits)
        for side, end in ((-1, self.knots[0]), (1, self.knots[-1])):
            beyond = side * numbers > side * end
            logits[beyond] += 2 * side * np.log1p(np.abs(numbers[beyond] - end) / self.scale / 2)
        return logits

    def given(self, mean: Floats | None) -> Floats | None:
        """The location and the scale of u for rows with this regression mean; None for the marginal."""
        if mean is None or self.means is None or self.locations is None or self.scales is None:
            return None
        return np.array([np.interp(mean, self.means, each) for each in (self.locations, self.scales)])

    def mass(self, low: Floats, high: Floats, given: Floats | None = None) -> Floats:
        """P(low < true value < high)."""
        return masses(self.logit(np.array([low, high])), given).ravel()


def masses(edges: Floats, given: Floats | None) -> Floats:
    """The probability between each two neighbouring rows of `edges`, which are values of u."""
    marginal = _between(edges)
    if given is None:
        return marginal
    return UNRELATED * marginal + (1 - UNRELATED) * _between((edges - given[0]) / given[1])


def _between(edges: Floats) -> Floats:
    """Under the standard logistic law, taken in the nearer tail so that it keeps its digits."""
    return np.abs(np.diff(sigmoid(edges * np.where(edges[0] > 0, -1.0, 1.0)), axis=0))
