"""The posterior of a column of numbers: the mixture says which channel wrote a cell, and each channel what it was."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import erf

from fixfirst.arrays import Floats, Ints, Mask
from fixfirst.channels.base import Lost
from fixfirst.hyperparameters.values import VALUES
from fixfirst.inference.discovery import LEARNED, SOUND, Discovery
from fixfirst.inference.donors import Donors
from fixfirst.inference.evidence import Evidence, opinions_of
from fixfirst.inference.kernels import RowFeatures
from fixfirst.inference.learned import Inputs, LearnedChannel
from fixfirst.inference.mixture import Cells, Mixture
from fixfirst.inference.posterior import NO_CAUSE, Cause, Posterior
from fixfirst.models.design import Design
from fixfirst.models.values import Values
from fixfirst.priors.numbers import FULL, STEPS
from fixfirst.tables.schema import Column

CLOSE = 0.005  # of its size: a learned value so near the truth counts as right


@dataclass(frozen=True, eq=False)
class NumberModel:
    """Until `with_row` has fitted the rest, it judges a cell by its own value alone, and imputes nothing."""

    column: Column
    mixture: Mixture
    digits: int
    causes: tuple[Cause, ...]  # of the channels from 1 on
    learned: Mapping[int, LearnedChannel] | None = None  # by channel, for those that do not give the value back
    donors: Mapping[int, Donors] = field(default_factory=dict)  # likewise
    bounds: tuple[float, float] = (-np.inf, np.inf)  # of any value imputed

    def with_row(
        self, found: Discovery, evidence: Evidence, cells: Cells, mean: Floats, rows: RowFeatures
    ) -> NumberModel:
        """`cells` and their regression `mean` are those of `evidence.rows`."""
        mixture, truth, first = self.mixture, evidence.truth[self.column.name], len(mean) - len(found.causes)
        right = mixture.probabilities(cells, mean)[:, : 1 + mixture.measured].sum(axis=1)
        sound = (right > min(0.5, right.max() / 2)) & ~np.isnan(cells.seen)
        donors = Donors.of(cells.seen[sound], mean[sound])
        held = np.concatenate([cells.seen[sound], truth[(found.causes >= SOUND) & ~np.isnan(truth)]])
        model = replace(self, learned={}, bounds=(float(held.min()), float(held.max())))
        answers, last = self._inputs(evidence.seen, mean[first:]), int(evidence.table.rows.max())
        for k in (LEARNED, *(k for k, said in enumerate(cells.said, 2) if isinstance(said, Lost))):
            shown = (found.causes == k) | ((found.causes == SOUND) & (k == LEARNED and mixture.measured))
            if len(at := np.flatnonzero(shown & ~np.isnan(truth))) or k > LEARNED:
                inputs = answers if k == LEARNED else model._erased(answers, rows.design)
                channel = LearnedChannel.fit(
                    inputs.take(at), truth[at], rows.take(at), evidence.typical[at], donors.variance, last
                )
                own = Donors.of(truth[at], channel.predict(inputs, rows.design)[at])
                model = replace(
                    model,
                    learned={**(model.learned or {}), k: channel},
                    donors={**model.donors, k: own if 2 * len(at) >= VALUES.nearest_donors else donors},
                )
        return model

    def posterior(self, values: Values, mean: Floats | None = None, design: Design | None = None) -> Posterior:
        cells = Cells.of(values, self.column.name, self.mixture.faults)
        probabilities = self.mixture.probabilities(cells, mean)
        means, spreads, tolerances = (np.zeros(probabilities.shape, order="F") for _ in range(3))
        means[:, :2], hits = cells.seen[:, None], np.ones(probabilities.shape, order="F")
        hits[:, LEARNED], step, others = 0, STEPS[self.digits] / 2, {}
        for k, said in enumerate(cells.said, 2):
            if isinstance(said, Lost):
                means[:, k], hits[:, k] = np.nan, said.empty
            else:
                rounding = cells.steps[cells.of_row] * said.slope + step
                means[:, k], tolerances[:, k] = (
                    said.value,
                    rounding + np.fmin(said.slack, 2 * CLOSE * np.abs(said.value)),
                )
                hits[:, k] = np.nan_to_num(tolerances[:, k] / (rounding + said.slack + 1e-300))
                others[k] = said.others
        for k, channel in (self.learned or {}).items() if mean is not None and design is not None else ():
            assert mean is not None and design is not None
            inputs, said_lost = self._inputs(values, mean), cells.said[k - 2] if k > LEARNED else None
            if isinstance(said_lost, Lost) and said_lost.empty:
                continue
            predicted = channel.predict(inputs if said_lost is None else self._erased(inputs, design), design)
            means[:, k], spreads[:, k] = predicted.clip(*self._bounds(k, said_lost)), channel.regression.sd
            close = np.fmin(CLOSE * np.abs(predicted), np.abs(predicted - cells.seen) / 4)
            tolerances[:, k] = step + np.minimum(close, self.mixture.prior.scale / 10)
            hits[:, k] = np.nan_to_num(erf(tolerances[:, k] / (np.sqrt(2) * channel.regression.sd + 1e-300)))
            if k == LEARNED and self.mixture.measured:  # no cell is known to be right, and one regression serves all
                means[:, SOUND], spreads[:, SOUND] = means[:, k], spreads[:, k]
        causes = np.broadcast_to(np.arange(NO_CAUSE, probabilities.shape[1] - 1), probabilities.shape)
        return Posterior(probabilities, means, causes, spreads, hits, tolerances, others)

    def draw(self, posterior: Posterior, options: Ints, uniforms: Floats) -> Floats:
        """One true value for each cell, from the channel drawn for it."""
        drawn = posterior.at(options, posterior.values)
        if posterior.spreads is None:
            return drawn
        spreads = posterior.at(options, posterior.spreads)
        for k, donors in self.donors.items():
            at = np.flatnonzero((np.maximum(options, LEARNED) == k) & (spreads > 0))
            drawn[at] = self.rounded(donors.draw(drawn[at], spreads[at], uniforms[at]).clip(*self.bounds))
        return drawn

    def rounded(self, numbers: Floats) -> Floats:
        return np.round(numbers, self.digits) if self.digits < FULL else numbers

    def _bounds(self, k: int, said: object) -> tuple[float, float]:
        low, high = self.bounds
        if isinstance(said, Lost):
            return max(low, said.low), max(min(high, said.high), said.low)
        return low - (high - low) / 2, high + (high - low) / 2

    def _inputs(self, values: Values, mean: Floats) -> Inputs:
        opinions = [values[name] for name in opinions_of(values, self.column.name).values()]
        return Inputs(values[self.column.name], mean, values.rows, np.reshape(opinions, (len(opinions), len(values))).T)

    def _erased(self, inputs: Inputs, design: Design) -> Inputs:
        """With the table's prediction in place of the seen value; on the truth's scale, if all cells are off it."""
        inputs = replace(inputs, seen=inputs.mean)
        if self.mixture.measured and self.learned:
            mean = self.learned[LEARNED].predict(inputs, design)
            return replace(inputs, seen=mean, mean=mean)
        return inputs


def described(found: Discovery, mixture: Mixture, evidence: Evidence, varies_with: str | None) -> tuple[Cause, ...]:
    name, shown = found.column.name, found.causes == LEARNED
    words = _errors_in_words((evidence.seen[name] - evidence.truth[name])[shown], found.column, mixture.unrelated)
    words += f" (it varies with {varies_with})" * bool(varies_with)
    causes = [Cause(f"{name}:noise", "noise", (name,), f"{name} {words}", shown)]
    for k, fault in enumerate(found.faults, 2):
        said, examples = fault.candidates(evidence.seen), found.causes == k
        erases = isinstance(said, Lost) and not np.isfinite([said.low, said.high]).any()
        columns = (name,) if isinstance(said, Lost) else (name, *said.others)
        causes.append(
            Cause(fault.key, fault.kind, columns, fault.describe(), examples, (), fault.to_rule(), True, erases)
        )
    return tuple(
        replace(cause, segments=tuple(zip(rate.segments, rate.coef[1:].tolist(), strict=True)))
        for cause, rate in zip(causes, mixture.rates, strict=True)
    )


def _errors_in_words(errors: Floats, column: Column, unrelated: float) -> str:
    if not len(errors) or unrelated > 0.75:
        return "holds a value that is unrelated to the true one"
    size = f"{float(f'{np.median(np.abs(errors)):.2g}'):,.10g}{' days' * (column.role == 'date')}"
    lean: Mask = errors > 0
    one_way = len(errors) > 4 and not 0.12 < lean.mean() < 0.88
    return f"is too {'high' if lean.mean() > 0.5 else 'low'} by about {size}" if one_way else f"is off by about {size}"
