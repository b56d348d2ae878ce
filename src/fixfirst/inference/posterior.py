"""What the error model concludes about each cell of a column, in one form for numbers and for levels."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fixfirst.arrays import Floats, Ints, Mask
from fixfirst.inference.segments import Segment
from fixfirst.models.values import Array

NO_CAUSE = -1


@dataclass(frozen=True, eq=False)
class Cause:
    """A fault as a pattern tells it."""

    key: str
    kind: str
    columns: tuple[str, ...]
    description: str
    examples: Mask  # among the answers
    segments: tuple[tuple[Segment, float], ...] = ()  # each with its effect on the log odds
    rule: Mapping[str, Any] | None = None
    exact: bool = False  # a named fault, whose repairs follow from the seen value
    erases: bool = False  # a struck cell says nothing of its true value


@dataclass(frozen=True, eq=False)
class Posterior:
    """Arrays are rows by options. An option is a level, or for a number one account of the cell."""

    probabilities: Floats
    values: Floats  # a number's mean, or a level's code; NaN for an empty cell
    causes: Ints  # the fault that the option supposes; NO_CAUSE for "the cell is right"
    spreads: Floats | None = None  # the standard deviation of a number about its mean
    hits: Floats | None = None  # the probability, given the option, that the truth is within `tolerances` of its value
    tolerances: Floats | None = None
    others: Mapping[int, Mapping[str, Array]] = field(default_factory=dict)  # by option: cells repaired with this one

    @property
    def doubt(self) -> Floats:
        doubt: Floats = (self.probabilities * (self.causes != NO_CAUSE)).sum(axis=1)
        return doubt

    @property
    def likeliest_fault(self) -> Ints:
        """The option for each row."""
        options: Ints = np.where(self.causes == NO_CAUSE, -1, self.probabilities).argmax(axis=1)
        return options

    def take(self, at: Ints) -> Posterior:
        arrays = {name: array[at] for name, array in vars(self).items() if isinstance(array, np.ndarray)}
        others = {k: {name: array[at] for name, array in cells.items()} for k, cells in self.others.items()}
        return replace(self, **arrays, others=others)

    def at(self, options: Ints, array: Array) -> Array:
        return array[np.arange(len(options)), options]

    def sample(self, uniforms: Floats) -> Ints:
        options: Ints = (self.probabilities.cumsum(axis=1)[:, :-1] < uniforms[:, None]).sum(axis=1)
        return options

    def left_alone(self, rows: Mask, seen: Floats) -> Posterior:
        """With these rows taken to be right as they stand."""
        if not rows.any():
            return self
        arrays = self.probabilities.copy(), self.values.copy(), self.causes.copy()
        arrays[0][rows], arrays[1][rows, 0], arrays[2][rows, 0] = np.eye(arrays[0].shape[1])[0], seen[rows], NO_CAUSE
        spreads = None if self.spreads is None else self.spreads * ~rows[:, None]
        return replace(self, probabilities=arrays[0], values=arrays[1], causes=arrays[2], spreads=spreads)
