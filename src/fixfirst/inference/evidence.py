"""What the error model of values is fitted to: a sample of the table and the answers, on one dictionary of levels."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fixfirst.arrays import Floats, Ints, Mask, lottery
from fixfirst.hyperparameters.values import VALUES
from fixfirst.models.values import Values, stacked
from fixfirst.priors.numbers import spread
from fixfirst.tables.schema import Schema


def opinion_name(by: str, column: str) -> str:
    """Under which `Values` hold someone's opinion of a column; missing where there is none."""
    return f"\0{by}\0{column}"


def opinions_of(values: Values, column: str) -> dict[str, str]:
    """By who gave them, the names of the opinions of a column."""
    parts = (name.split("\0") for name in values.arrays if name.startswith("\0"))
    return {by: opinion_name(by, column) for _, by, of in parts if of == column}


@dataclass(frozen=True, eq=False)
class Evidence:
    """Faults in text have been repaired throughout. Arrays are aligned with the answers."""

    schema: Schema
    table: Values
    seen: Values
    truth: Values
    checked: Mapping[str, Mask]
    design_weights: Floats  # the rows of the table that each answer stands for, scaled to a mean of 1
    informative: Floats  # 1, or less for a row that came back only because it was wrong

    @cached_property
    def some(self) -> Ints:
        """Positions of the table's rows that priors and rates are fitted on."""
        return np.flatnonzero(lottery(0, "learning", self.table.rows) * len(self.table) < VALUES.learning_rows)

    @cached_property
    def rows(self) -> Values:
        """Those rows, and then the answered ones as the table shows them."""
        return self.stacked(self.some, slice(None))

    def stacked(self, table: Ints, answers: Mask | slice) -> Values:
        return stacked([self.table.take(table), self.seen.take(answers)])

    @property
    def typical(self) -> Floats:
        """Regression weights that keep rows picked for being odd from having all the leverage."""
        return self.design_weights.clip(VALUES.selected_weight, 1)

    @property
    def judging(self) -> Floats:
        """Weights with which answers correct the table's likelihood. What holds for odd rows may not hold for all."""
        weights: Floats = self.informative * (2 * self.design_weights).clip(VALUES.selected_weight, 1)
        return weights

    @cached_property
    def mismatched(self) -> Mask:
        """The answers whose features were another record's: most of them hold other, ordinary values."""
        names = [c.name for c in self.schema.features if c.role in ("number", "date", "category")]
        none = np.zeros(len(self.seen), bool)
        if len(names) < 3 or self.schema.target is None:
            return none
        changed = np.array([self.changed(name) for name in names])
        most: Mask = (changed.sum(axis=0) >= max(3, 0.6 * len(names))) & ~self.changed(self.schema.target)
        if not 2 <= most.sum() < len(most) / 2 or changed[:, ~most].mean() > 0.2:
            return none
        numbers = [(self.seen[n][most], self.truth[n]) for n in names if n not in self.table.levels]
        moves = [np.median(np.nan_to_num(np.abs(seen - true[most]))) / spread(true) for seen, true in numbers]
        return most if not moves or 0.4 < np.median(moves) < 2.5 else none

    def changed(self, name: str) -> Mask:
        same = np.isclose(self.seen[name], self.truth[name], rtol=1e-12, atol=0, equal_nan=True)
        changed: Mask = ~same & self.checked[name]
        return changed
