"""What a channel is shown, and what it gives back. Your own channels follow the same protocol as the built-in ones."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from fixfirst.arrays import Floats, Ints, Mask
from fixfirst.models.values import Array, Values
from fixfirst.priors.numbers import FULL, decimals, half_steps, spread
from fixfirst.tables.schema import Column, Schema


@dataclass(frozen=True, eq=False)
class Corrections:
    """The answers that changed one column, and that no fault explains yet.

    Attributes
    ----------
    column : Column
        Its `name` and `role`.
    seen, truth : arrays
        The cells before and after: floats for a number (NaN if empty; days for a date), otherwise strings or None.
    rows, true_rows, table : Values
        The corrected rows before and after, and a sample of the table. `rows.get(name)` gives any column as an array.
    confirmed : array
        The true values of this column in all the answers, corrected or not.
    """

    schema: Schema
    column: Column
    at: Ints  # among the answers
    rows: Values
    true_rows: Values
    table: Values
    confirmed: Array

    def __len__(self) -> int:
        return len(self.at)

    @property
    def seen(self) -> Array:
        return self.rows.get(self.column.name)

    @property
    def truth(self) -> Array:
        return self.true_rows.get(self.column.name)

    def only(self, keep: Mask) -> Corrections:
        return replace(self, at=self.at[keep], rows=self.rows.take(keep), true_rows=self.true_rows.take(keep))

    @property
    def usual_decimals(self) -> int:
        """Nine in ten of the true values have no more."""
        return int(np.quantile(decimals(self.confirmed), 0.9, method="higher"))

    def by_coincidence(self) -> Floats:
        """The probability that mere noise, of the size that these corrections have, would write each seen number."""
        moves = np.nan_to_num(np.abs(self.seen - self.truth), nan=np.inf)
        reach = np.maximum(moves, min(spread(self.confirmed), float(np.median(moves))))
        steps = half_steps(self.seen)
        as_another_row = (np.abs(self.confirmed - self.seen[:, None]) <= steps[:, None]).mean(axis=1)
        # A correction that repeats an earlier one fits whatever that one fits, and so is little evidence for any map.
        same = np.tril(self.truth == self.truth[:, None], -1)
        repeated: Mask = same & (self.seen == self.seen[:, None])
        repeats = repeated.sum(axis=1) / (same.sum(axis=1) + 1)
        probabilities: Floats = np.clip(np.max([steps / reach, as_another_row / 2, repeats], axis=0), 1e-12, 1)
        return probabilities


def description_gain(matched: Mask, by_coincidence: Floats) -> Floats:
    """The nats that a fault saves in coding the corrections, over noise alone (Rissanen, 1978). One row per fault."""
    share = matched.mean(axis=-1, keepdims=True)
    nats: Floats = np.log(np.where(matched, share / by_coincidence, 0) + np.maximum(1 - share, 1e-9)).sum(axis=-1)
    return nats


@dataclass(frozen=True, eq=False)
class Candidates:
    """What one fault says of each of some rows.

    Attributes
    ----------
    value : array
        The true value, if the fault struck the cell. NaN or None where it cannot have.
    slope : float or array
        For a number: how far the true value moves when the seen one moves by 1.
    slack : float or array
        How far from `value` the truth may lie, beyond the rounding of the seen value.
    others : dict of arrays
        Other cells of the row that are repaired together with this one, by column.
    likelihood : float or array
        Any further factor of P(seen | true), such as what those other cells add.
    """

    value: Array
    slope: Floats | float = 1.0
    slack: Floats | float = 0.0
    others: Mapping[str, Array] = field(default_factory=dict)
    likelihood: Floats | float = 1.0


@dataclass(frozen=True, eq=False)
class Lost:
    """What a fault says that erases the value: which cells it can have written, and where the truth then lies."""

    cells: Mask
    low: float = -np.inf
    high: float = np.inf
    likelihood: Floats | float = 1.0
    empty: bool = False  # the truth is an empty cell


class Fault:
    """One way in which one column went wrong. Subclass it, and give `column`, `kind`, `candidates` and `describe`."""

    column: str
    kind: str
    cost: float = 0.0  # nats to state what was fitted, such as the digits of a factor

    @property
    def key(self) -> str:
        """What the fault does. Decisions are stored under it."""
        return f"{self.column}:{self.kind}"

    def candidates(self, rows: Values) -> Candidates | Lost:
        raise NotImplementedError

    def describe(self) -> str:
        """The start of a sentence, such as "weight is 1,000 times too large"."""
        raise NotImplementedError

    def to_rule(self) -> Mapping[str, Any] | None:
        """The fields of a rule that repairs it, such as `{"repair": {"weight": ["weight / 1000"]}}`.

        With no "check", one is made from the range of the values that the fault struck. None: no rule can say it.
        """
        return None

    def threatens(self, truth: Floats) -> Mask:
        """Which true values it can strike."""
        return np.ones(len(truth), bool)


class Channel(Protocol):
    """A kind of fault."""

    def fit(self, corrections: Corrections) -> Iterable[Fault]:
        """Faults that may explain some of the corrections. One is kept only if it does so better than noise."""


def rounded_sql(expression: str, digits: int) -> str:
    return f"ROUND({expression}, {digits})" if digits < FULL else expression


def rounded(exact: Floats, slack: Floats | float, digits: int) -> Floats:
    """To so many decimals, where the slack allows."""
    near = np.round(exact, digits) if digits < FULL else exact
    return np.where(np.abs(near - exact) <= slack + 1e-12 * np.abs(exact), near, exact)
