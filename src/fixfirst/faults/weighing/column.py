"""The weigher for one column.

A row falls into a *stratum*, by what the rest of it predicts for this column. The prior is
    P(true = v | row) = table[stratum, bin of v] * P(v) / P(bin of v),
and a cell that shows o has these explanations, with erasing faults e laid over reversible faults r:
    sound          (1 - sum rate_e) (1 - sum of the rate_r that threaten o) P(true = o | row)
    reversible r   (1 - sum rate_e) rate_r P(true = undo_r(o) | row)
    erasing e      rate_e emission_e(o) sum_bin table[stratum, bin] kernel_e(o, bin).
Only the rate_e that threaten the true value are summed. Rows that agree in value, stratum and segments are one
*case*, and are weighed once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from fixfirst.arrays import Floats, Ints, Mask, refined
from fixfirst.faults.discovery import as_floats
from fixfirst.faults.kinds.base import Erasing, Reversible, ValueFault
from fixfirst.faults.kinds.default import Cap
from fixfirst.faults.kinds.noise import Wild
from fixfirst.faults.marginal import Marginal, Places, Ruler
from fixfirst.faults.segments import Segment, groups
from fixfirst.faults.weighing.bins import Bins
from fixfirst.faults.weighing.calibration import Calibration
from fixfirst.models.values import Values
from fixfirst.tables.schema import Column

NEGLIGIBLE = 0.06  # a cell less likely than this to be sound is never trained on as it stands
WILD_NEGLIGIBLE = 0.8  # the same for a wild value: keeping one wrongly costs far more than replacing one wrongly
WILD = 4.0  # standard deviations


@dataclass(frozen=True, eq=False)
class Candidates:
    """Per distinct value of a column: one account of what it truly is."""

    values: Floats
    places: Places
    likelihood: Floats | float
    threatened: tuple[Mask, ...]  # per fault


@dataclass(frozen=True, eq=False)
class Cases:
    of_row: Ints
    value: Ints  # per case: which of the distinct values
    stratum: Ints
    groups: tuple[Ints, ...]  # per fault
    seen: Candidates
    undone: dict[int, Candidates]  # per reversible fault

    @classmethod
    def of(
        cls,
        values: Values,
        name: str,
        ruler: Ruler,
        faults: Sequence[ValueFault],
        segments: Sequence[Sequence[Segment]],
        strata: Ints | None,
    ) -> "Cases":
        distinct, value = np.unique(as_floats(values, name), return_inverse=True)
        strata = np.zeros(len(value), np.int64) if strata is None else strata
        by_fault = [groups(some, values) for some in segments]
        of_row, example = refined(value, [strata, *by_fault])

        def candidates(truth: Floats, slack: Floats | float = 0.0, likelihood: Floats | float = 1.0) -> Candidates:
            threatened = tuple(f.threatens(truth) for f in faults)
            return Candidates(truth, ruler.locate(truth, slack), likelihood, threatened)

        undone = {k: candidates(*f.undo(distinct)) for k, f in enumerate(faults) if isinstance(f, Reversible)}
        per_case = tuple(group[example] for group in by_fault)
        return cls(of_row, value[example], strata[example], per_case, candidates(distinct), undone)


@dataclass(frozen=True, eq=False)
class ColumnWeigher:
    column: Column
    faults: tuple[ValueFault, ...]
    segments: tuple[tuple[Segment, ...], ...]  # per fault
    rates: tuple[Floats, ...]  # per fault: outside its segments, then in each
    sound: Marginal
    bins: Bins
    table: Floats  # strata by bins
    kernels: tuple[Floats | None, ...]  # per fault
    real_gaps: float
    tilts: tuple[float, ...]  # per fault: by how many standard deviations the values that it erases exceed the prior's
    blurring: tuple[int, ...]  # as in `Discovery`
    overrun: bool
    records: tuple[float, ...] = ()  # per fault: how far its confident repairs came true in the answers
    spared: tuple[Floats | None, ...] = ()  # per fault: the values that it must leave; None for all
    calibration: Calibration | None = None  # draws the cells of the blurring faults

    def cases(self, values: Values, strata: Ints | None) -> Cases:
        return Cases.of(values, self.column.name, self.sound.ruler, self.faults, self.segments, strata)

    def weigh(self, cases: Cases, bins: dict[int, Ints] | None = None) -> "Verdicts":
        """`bins` is `binned(cases)`, for a caller that weighs the same cases many times."""
        bins = bins or self.binned(cases)
        at, stratum, seen = cases.value, cases.stratum, cases.seen
        in_bin = np.maximum(self.bins.totals(self.sound.weights), 1e-9) / self.sound.total

        def prior(k: int, candidates: Candidates) -> tuple[Floats, Floats]:
            mass = self.sound.mass(candidates.places) * candidates.likelihood * ~np.isnan(candidates.values)
            return (mass / in_bin[bins[k]])[at] * self.table[stratum, bins[k][at]], mass

        as_seen, mass = prior(-1, seen)
        rates = [rate[group] for rate, group in zip(self.rates, cases.groups, strict=True)]
        odds, in_vain = np.empty((1 + len(self.faults), len(at))), np.zeros((len(self.faults), len(at)))
        accounts = {-1: seen} | cases.undone
        erased, moved = np.zeros((len(accounts), len(at))), np.zeros(len(at))
        for k, (fault, kernel) in enumerate(zip(self.faults, self.kernels, strict=True)):
            if isinstance(fault, Reversible):
                odds[1 + k] = rates[k] * prior(k, cases.undone[k])[0]
                moved += rates[k] * seen.threatened[k][at]
                continue
            odds[1 + k], in_vain[k] = rates[k] * fault.emission(seen.values, seen.places, mass)[at], as_seen
            threatened = np.array([c.threatened[k] for c in accounts.values()])
            erased += rates[k] if threatened.all() else rates[k] * threatened[:, at]
            if kernel is not None:
                cell = fault.slots(seen.values, seen.places)[at]
                reach = (self.table @ kernel.T)[stratum, cell]
                odds[1 + k] *= reach
                in_vain[k] *= kernel[cell, bins[-1][at]] / (reach + 1e-250)
        odds[0] = as_seen * np.maximum(1 - moved, 1e-3)
        odds[[1 + k for k in accounts]] *= np.maximum(1 - erased, 1e-3)
        odds[0] += 1e-280
        if isinstance(fences := self.faults[-1], Wild):
            outside = fences.outside(seen.values)[at]
            odds[-1], odds[0], in_vain[-1] = odds[0] * outside, odds[0] * ~outside, 0
        return Verdicts(self, cases, odds / odds.sum(axis=0), np.minimum(in_vain, 1))

    def binned(self, cases: Cases) -> dict[int, Ints]:
        """The bin of each candidate; -1 stands for the cell as seen."""
        return {k: self.bins.holding(c.values) for k, c in ({-1: cases.seen} | cases.undone).items()}

    @cached_property
    def usual(self) -> tuple[float, float]:
        """The mean and standard deviation of sound values."""
        support, shares = self.sound.ruler.support, self.sound.weights / self.sound.total
        low, high = support[np.searchsorted(np.cumsum(shares), (0.002, 0.998)).clip(max=len(support) - 1)]
        mean = float(shares @ support.clip(low, high))
        return mean, float(np.sqrt(shares @ (support.clip(low, high) - mean) ** 2))


@dataclass(frozen=True, eq=False)
class Verdicts:
    """Arrays are per case; `cases.of_row` spreads them over the rows."""

    weigher: ColumnWeigher
    cases: Cases
    causes: Floats  # the chance of each explanation: sound, then each fault
    in_vain: Floats  # per fault: the chance that it wrote the very value that it erased

    @cached_property
    def seen(self) -> Floats:
        return self.cases.seen.values[self.cases.value]

    @cached_property
    def chances(self) -> Floats:
        """Like `causes`, but a cell that holds its true value is sound, whatever struck it."""
        wrong = self.causes[1:] * (1 - self.in_vain) * np.where(np.isnan(self.seen), 1 - self.weigher.real_gaps, 1)
        for k, spared in enumerate(self.weigher.spared):
            wrong[k] *= False if spared is None else ~np.isin(self.seen, spared)
        return np.vstack([np.maximum(1 - wrong.sum(axis=0), 0), wrong])

    @cached_property
    def cautious(self) -> Floats:
        """`chances`, for training."""
        least = np.full(len(self.seen), NEGLIGIBLE)
        if self.weigher.bins.edges is not None:
            mean, deviation = self.weigher.usual
            least[np.abs(self.seen - mean) > WILD * deviation] = WILD_NEGLIGIBLE
        chances = np.vstack([self.chances[0] * (self.chances[0] >= least), self.chances[1:]])
        shares: Floats = chances / chances.sum(axis=0)
        return shares

    @cached_property
    def uncertainty(self) -> Floats:
        """The chance that a draw is not the likeliest of the values known outright."""
        unsure: Floats = 1 - self.cautious[[0, *(1 + k for k in self.cases.undone)]].max(axis=0)
        return unsure

    @property
    def guides(self) -> Floats:
        """The chance that a cell as seen is a guide to its column: that it is sound, or where few are, only blurred."""
        blurred = [1 + k for k in self.weigher.blurring if self.weigher.overrun]
        guides: Floats = self.cautious[[0, *blurred]].sum(axis=0)
        return guides

    def undone(self, k: int) -> Floats:
        return self.cases.undone[k].values[self.cases.value]

    def slots(self, k: int) -> Ints:
        """Per distinct value, its row of fault k's kernel."""
        fault, seen = self.weigher.faults[k], self.cases.seen
        assert isinstance(fault, Erasing)
        return fault.slots(seen.values, seen.places)

    def erased(self, k: int, which: Ints) -> Floats:
        """For the given cases, the chance of each bin, if fault k erased them."""
        chances, kernel = self.weigher.table[self.cases.stratum[which]], self.weigher.kernels[k]
        if kernel is not None:
            chances = chances * kernel[self.slots(k)[self.cases.value[which]]] + 1e-250
        shares: Floats = chances / chances.sum(axis=1, keepdims=True)
        return shares

    def draw(self, values: Values, tickets: Floats, more_tickets: Floats, *, imputes: bool) -> tuple[Floats, Mask]:
        """A true value for each row, and which come from the prior. Unless it `imputes`, those are left missing."""
        weigher, of_row = self.weigher, self.cases.of_row
        drawn = self.seen[of_row]
        running = np.cumsum(self.cautious, axis=0)
        cause = sum((tickets > upto[of_row] for upto in running[:-1]), np.zeros(len(of_row), np.int8))
        for k, fault in enumerate(weigher.faults):
            rows = np.flatnonzero(cause == 1 + k)
            if isinstance(fault, Erasing) and not imputes:
                drawn[rows] = np.nan
            elif isinstance(fault, Erasing) and weigher.calibration and k in weigher.blurring:
                strata = self.cases.stratum[of_row[rows]]
                drawn[rows] = fault.limited(
                    drawn[rows], weigher.calibration.draw(values.take(rows), strata, more_tickets[rows])
                )
            elif isinstance(fault, Cap):
                drawn[rows] = fault.beyond(self.cases.stratum[of_row[rows]], more_tickets[rows])
            elif isinstance(fault, Erasing):
                chances = self.erased(k, of_row[rows])
                wanted, upto = ndtr(ndtri(more_tickets[rows]) + weigher.tilts[k]), np.cumsum(chances, axis=1)
                chosen = (np.arange(len(rows)), (wanted[:, None] > upto[:, :-1]).sum(axis=1))
                within = 1 - (upto[chosen] - wanted) / np.maximum(chances[chosen], 1e-12)
                drawn[rows] = fault.limited(drawn[rows], weigher.bins.donors(weigher.sound, chosen[1], within))
            else:
                drawn[rows] = self.undone(k)[of_row[rows]]
        from_prior = (isinstance(fault, Erasing) and not isinstance(fault, Cap) for fault in weigher.faults)
        return drawn, np.array([False, *from_prior])[cause]

    def best(self, cases: Ints) -> tuple[Floats, Floats, Ints]:
        """For the given cases: the likeliest value other than the one seen, its chance, and the likeliest fault."""
        value, chance = np.full(len(self.seen), np.nan), np.zeros(len(self.seen))
        common, share = self.weigher.bins.commonest(self.weigher.sound)
        for k, fault in enumerate(self.weigher.faults):
            which = np.flatnonzero(self.chances[1 + k] > 0.01)
            if isinstance(fault, Erasing):
                options = self.erased(k, which) * share * (common != self.seen[which, None])
                offer = common[options.argmax(axis=1)]
                sure = np.minimum(options.max(axis=1) / (1 - self.in_vain[k, which]), 1) * self.chances[1 + k, which]
                sure *= fault.limited(self.seen[which], offer) == offer
            else:
                offer = self.undone(k)[which]
                sure = np.minimum(self.chances[1 + k, which], fault.surest(self.seen[which]))
            record = self.weigher.records[k] if self.weigher.records else 1
            sure = sure * record + chance[which] * (offer == value[which])
            better = sure > chance[which]
            value[which[better]], chance[which[better]] = offer[better], sure[better]
        return value[cases], chance[cases], self.chances[1:, cases].argmax(axis=0)
