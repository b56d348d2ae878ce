"""Segments that all but lack a class.

If a class's labels are nearly always flipped in one segment, the model learns that as a fact, and disputes none of
them. Most such absences are facts, so each is put to the test with the rows that would be of the class if it were none.
"""

from dataclasses import dataclass

import numpy as np

from fixfirst.arrays import Floats, Ints
from fixfirst.faults.segments import Atlas, Segment
from fixfirst.models.values import Values

LACKING, WHOLLY = 3.0, 30.0  # times fewer rows of a class than a segment is due
NEARLY_ALWAYS = 0.9  # the rate of the flips that are feared
LEAST_STAKE = 0.005
MOST = 100  # absences that are kept in mind


@dataclass(frozen=True, eq=False)
class Absences:
    """Arrays are per absence."""

    segments: list[Segment]
    classes: Ints
    ratios: Floats
    stakes: Floats  # about the share of the class that is lacking, times the chance left that flips are the cause

    @classmethod
    def of(cls, atlas: Atlas, labels: Floats, target: str) -> "Absences":
        """`labels` are the table's rows by classes."""
        some = labels[:: atlas.stride]
        inside, overall = atlas.table @ some.astype(np.float32), some.sum(axis=0)
        outside = np.maximum(overall - inside, 0)
        due = inside.sum(axis=1, keepdims=True) * outside / (outside.sum(axis=1, keepdims=True) + 1e-9)
        ratios = np.minimum(due / (inside + 1), WHOLLY)
        at, classes = np.nonzero((ratios > LACKING) & ~atlas.about(target)[:, None])
        stakes = due[at, classes] * np.log(ratios[at, classes]) / (overall[classes] + 1)
        best = np.argsort(-stakes.round(6), kind="stable")[:MOST]
        return cls([atlas.segments[s] for s in at[best]], classes[best], ratios[at, classes][best], stakes[best])

    def test(self, rows: Values, chances: Floats) -> None:
        """Lower the stakes by what these rows' answers show. `chances` are the model's, of the classes they are not."""
        inside = np.array([segment.holds(rows) for segment in self.segments]).reshape(len(self.stakes), len(rows))
        odds = self.ratios[:, None] * chances.T[self.classes] * inside
        self.stakes[:] *= np.prod(1 - NEARLY_ALWAYS * odds / (1 + odds), axis=1)

    def next(self) -> tuple[Segment, int] | None:
        """The segment and class with most at stake. Each comes up once."""
        if self.stakes.max(initial=0) < LEAST_STAKE:
            return None
        best = int(self.stakes.round(6).argmax())
        self.stakes[best] = 0
        return self.segments[best], int(self.classes[best])
