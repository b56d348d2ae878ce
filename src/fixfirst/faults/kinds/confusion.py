"""One level of a category is recorded as another."""

from dataclasses import dataclass

import numpy as np

from fixfirst.arrays import Floats, Mask
from fixfirst.faults.kinds.base import Corrections, Finding, Reversible, Undone, saving

FEW_VALUES = 12  # a number column with no more values than this is also a set of levels


@dataclass(frozen=True, eq=False)
class Confusion(Reversible):
    truth: float
    seen: float
    literal: str  # the true value in SQL

    def undo(self, seen: Floats) -> Undone:
        return Undone(np.where(seen == self.seen, self.truth, np.nan))

    def threatens(self, truth: Floats) -> Mask:
        struck: Mask = truth == self.truth
        return struck

    def sql(self, cell: str) -> str:
        return self.literal


def find(corrections: Corrections) -> Finding | None:
    ruler = corrections.sound.ruler
    if corrections.levels is None and len(ruler.support) > FEW_VALUES:
        return None
    pairs = np.unique(np.column_stack([corrections.truth, corrections.seen]), axis=0)
    matched = (corrections.truth == pairs[:, :1]) & (corrections.seen == pairs[:, 1:])
    # Noise strikes every level alike, so that it keeps striking the same one is evidence too.
    by_chance = corrections.by_chance() * corrections.sound.mass(ruler.locate(corrections.truth))
    nats = saving(matched, by_chance) - 1 + np.log(by_chance[matched.argmax(axis=1)])
    best = int(np.argmax(nats))
    truth, seen = (corrections.name(value) for value in pairs[best])
    literal = truth if corrections.levels is None else "'" + truth.replace("'", "''") + "'"
    key, phrase = f"{corrections.column.name}:{truth} as {seen}", f"says {seen} when it should say {truth}"
    fault = Confusion(key, "confusion", phrase, float(pairs[best, 0]), float(pairs[best, 1]), literal)
    return Finding(float(nats[best]), fault, matched[best])
