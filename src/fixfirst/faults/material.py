"""What the faults in values are learned from, and the first thing learned: each cell judged without its row."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fixfirst.answers import Answers
from fixfirst.arrays import Floats, Ints, Mask
from fixfirst.faults.discovery import Discovery, as_floats, differ, discover, slips
from fixfirst.faults.kinds import swap
from fixfirst.faults.kinds.swap import Swap
from fixfirst.faults.segments import Atlas
from fixfirst.faults.weighing.column import Verdicts
from fixfirst.faults.weighing.evidence import Evidence
from fixfirst.faults.weighing.fitting import fit_alone
from fixfirst.models.encoder import modelled
from fixfirst.models.values import Values, stacked
from fixfirst.tables.schema import Block, Column, Schema

RARE_CLASS = 5  # rows; see `Material.classes`


def valued(schema: Schema) -> list[Column]:
    """The columns whose cells have a weigher. Text has no values to weigh; classes have their own model."""
    classes = schema.target if schema.task == "classification" else None
    return [column for column in modelled(schema) if column.role != "text" and column.name != classes]


@dataclass(frozen=True, eq=False)
class Material:
    """A sample of the table and the answers, on one dictionary of levels, with the faults in their text repaired."""

    schema: Schema
    table: Values
    typed: Values  # the answered rows before their text was repaired; its levels are its own
    seen: Values
    truth: Values
    checked: Mapping[str, Mask]
    stands_for: Floats

    @classmethod
    def of(cls, schema: Schema, table: Values, typed: Block, answers: Answers, stands_for: Floats) -> "Material":
        seen = Values.of(answers.seen, modelled(schema), table.levels)
        truth = Values.of(answers.truth, modelled(schema), seen.levels)
        checked = {name: answers.checked[name].to_numpy() for name in truth.arrays}
        table, seen = (replace(values, levels=truth.levels) for values in (table, seen))
        return cls(schema, table, Values.of(typed, valued(schema)), seen, truth, checked, stands_for)

    @cached_property
    def usable(self) -> dict[str, Mask]:
        """Per column, the answers to learn from and train on."""
        usable = dict(self.checked)
        for name in (c.name for c in valued(self.schema) if c.name not in self.table.levels):
            at = np.flatnonzero(usable[name])
            usable[name] = usable[name].copy()
            usable[name][at] = ~slips(self.seen[name][at], self.truth[name][at], self.table[name])
        return usable

    @cached_property
    def classes(self) -> Ints:
        """The codes of the target's levels that are classes, in the order of their names. Any other is no label.

        A rare level that no answer confirms is none, once there are many such or an answer has corrected one. Nor is
        a level that a single answer brings in.
        """
        name = str(self.schema.target)
        levels, checked = self.table.levels[name], self.checked[name]
        seen, truth = self.seen[name][checked], self.truth[name][checked]
        table, confirmed, corrected = (
            np.bincount(codes + 1, minlength=len(levels) + 1)[1:]
            for codes in (self.table[name], truth, seen[seen != truth])
        )
        rare = (table < min(RARE_CLASS, len(self.table) / 100)) & (confirmed == 0)
        junk = rare & (rare.sum() > RARE_CLASS or corrected[rare].any())
        junk |= table + confirmed / 2 < 1
        kept = ~junk if (~junk).sum() >= 2 else table + confirmed > 0
        order: Ints = levels.arg_sort().to_numpy()
        return order[kept[order]]

    @cached_property
    def swaps(self) -> list[Swap]:
        return swap.find(valued(self.schema), self.table, self.seen, self.truth, self.stands_for)

    @cached_property
    def evidence(self) -> Evidence:
        """With the swaps undone."""
        table, seen = self.table, self.seen
        for found in self.swaps:
            table, seen = found.undone(table, found.chances(table) > 0.5), found.undone(seen, found.examples)
        return Evidence(stacked([table, seen]), self.truth, self.stands_for)

    @cached_property
    def _unswapped(self) -> tuple[Values, Values]:
        height = len(self.table)
        return self.evidence.values.take(slice(height)), self.evidence.values.take(slice(height, None))

    @cached_property
    def atlas(self) -> Atlas:
        return Atlas.of(modelled(self.schema), *self._unswapped)

    @cached_property
    def discoveries(self) -> dict[str, Discovery]:
        (table, seen), typed = self._unswapped, self.typed
        for found_swap in self.swaps:
            typed = found_swap.undone(typed, found_swap.examples)
        found = (
            discover(c, table, (typed, seen, self.truth), self.usable[c.name], self.stands_for)
            for c in valued(self.schema)
        )
        return {discovery.column.name: discovery for discovery in found if discovery}

    @cached_property
    def alone(self) -> dict[str, Verdicts]:
        return {name: fit_alone(found, self.evidence, self.atlas) for name, found in self.discoveries.items()}

    def changed(self, name: str) -> Mask:
        return differ(as_floats(self.seen, name), as_floats(self.truth, name)) & self.usable[name]
