"""The rows that a weigher is fitted on."""

from dataclasses import dataclass

from fixfirst.arrays import Floats
from fixfirst.models.values import Values


@dataclass(frozen=True, eq=False)
class Evidence:
    """The table's rows followed by the answered rows, all as seen."""

    values: Values
    truth: Values  # of the answered rows
    stands_for: Floats  # per answer: its weight in the audit

    @property
    def height(self) -> int:
        return len(self.values) - len(self.truth)
