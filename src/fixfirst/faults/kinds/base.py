"""What a kind of fault is shown, and what it finds."""

from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl

from fixfirst.arrays import Floats, Ints, Mask
from fixfirst.faults.marginal import FULL, Marginal, Places, decimals
from fixfirst.tables.schema import Column


@dataclass(frozen=True, eq=False)
class Corrections:
    """Corrected cells of one column. Levels are their codes as floats; NaN is an empty cell."""

    column: Column
    levels: pl.Series | None
    sound: Marginal  # of the true values in all the answers
    at: Ints  # among the answers
    seen: Floats
    truth: Floats
    typical: Floats  # 1 for a row drawn by lot, less for one that was picked for being odd

    def __len__(self) -> int:
        return len(self.at)

    def only(self, keep: Mask) -> "Corrections":
        return replace(self, at=self.at[keep], seen=self.seen[keep], truth=self.truth[keep], typical=self.typical[keep])

    def name(self, value: float) -> str:
        if self.column.role == "date":
            return str(np.datetime64(round(value * 86400), "s")).removesuffix("T00:00:00")
        return f"{value:.10g}" if self.levels is None else str(self.levels[int(value)])

    def share_of_table(self, values: Floats) -> Floats:
        ruler = self.sound.ruler
        share: Floats = ruler.counts[np.searchsorted(ruler.support, values)] / max(ruler.counts.sum(), 1)
        return share

    @property
    def usual_decimals(self) -> int:
        """Nine in ten of the true values have no more."""
        digits = self.sound.digits - self.sound.digits.min()
        return int(np.searchsorted(np.cumsum(digits), 0.9 * digits.sum()))

    def by_chance(self) -> Floats:
        """The chance that mere noise would write what each cell shows."""
        ruler = self.sound.ruler
        as_another_row = self.sound.mass(ruler.locate(self.seen))
        if self.levels is not None:
            return (as_another_row + 1 / len(ruler.support)) / 2
        moves, sound = np.abs(self.seen - self.truth), ruler.support[self.sound.weights > 0]
        reach = 2 * np.maximum(moves, min(ruler.spread, 2 * float(np.median(moves))))
        ordinary = (self.seen >= sound.min()) & (self.seen <= sound.max()) & (self.seen != 0)
        # The table's share of a value includes the fault's own cells; the answers' true values bound the sound part.
        confirmed = self.sound.weights[np.searchsorted(ruler.support, self.seen)]
        share = np.minimum(self.share_of_table(self.seen), (confirmed + np.sqrt(confirmed) + 1.5) / self.sound.total)
        # Rows are picked for showing extreme values, so among them the same value recurs more easily.
        least = np.maximum(as_another_row / 2, share * ordinary / np.sqrt(self.typical))
        chances: Floats = np.minimum(np.maximum(ruler.steps[decimals(self.seen)] / reach, least), 1)
        return chances


def saving(matched: Mask, by_chance: Floats) -> Floats:
    """The nats by which a fault that yields the matched cells for certain beats noise, one row of `matched` per fault.

    It is the log ratio of a mixture, share * fault + (1 - share) * noise, to noise alone.
    """
    share = matched.mean(axis=-1, keepdims=True)
    nats: Floats = np.log(np.where(matched, share / by_chance, 0) + np.maximum(1 - share, 1e-9)).sum(axis=-1)
    return nats


@dataclass(frozen=True, eq=False)
class Fault:
    key: str
    kind: str
    phrase: str  # follows the column's name: "is 100 times too large"

    def threatens(self, truth: Floats) -> Mask:
        """Which true values this fault can strike."""
        return np.ones(len(truth), bool)


class Undone(NamedTuple):
    truth: Floats  # NaN where the fault cannot have been at work
    slack: Floats | float = 0.0  # how far from that the true value may lie
    likelihood: Floats | float = 1.0  # of the very value seen, from a true value within the slack


def tidied(exact: Floats, slack: Floats, usual: int) -> Floats:
    """With the usual number of decimals, where the slack allows."""
    rounded = np.round(exact, usual) if usual < FULL else exact
    return np.where(np.abs(rounded - exact) <= slack + 1e-12 * np.abs(exact), rounded, exact)


@dataclass(frozen=True, eq=False)
class Reversible(Fault):
    """What a cell shows determines what it was."""

    def undo(self, seen: Floats) -> Undone:
        raise NotImplementedError

    def surest(self, seen: Floats) -> Floats:
        """The most confidence that a repair of each value may have."""
        return np.ones(len(seen))

    def sql(self, cell: str) -> str | None:
        """The true value, as an expression in the cell, if a rule can say it."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Erasing(Fault):
    """The true value is lost: P(seen | true) = emission(seen) * kernel(the slot of seen, true)."""

    def emission(self, seen: Floats, places: Places, sound: Floats) -> Floats:
        """`sound` is the chance of each seen value among sound cells."""
        raise NotImplementedError

    def slots(self, seen: Floats, places: Places) -> Ints:
        """Each seen value's row of the kernel."""
        return places.cell

    def kernel(self, donors: Floats) -> Floats | None:
        """Slots by bins, given some true values from each bin in order; None if the true value makes no difference."""
        return None

    def limited(self, seen: Floats, drawn: Floats) -> Floats:
        """Values drawn from the prior, brought in line with what this fault leaves known."""
        return drawn

    def refitted(self, struck: Floats) -> "Erasing":
        """Given how many of the table's cells it is thought to have struck, per value of the support."""
        return self


ValueFault: TypeAlias = Reversible | Erasing


class Finding(NamedTuple):
    nats: float  # what it saves over noise, less the cost of stating it
    fault: ValueFault
    matched: Mask  # among the corrections
