"""What a kind of fault hands to the weigher."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol


class Prior(NamedTuple):
    """What to expect of a family of faults before any answer."""

    real: float  # the chance that the table has it at all
    everywhere: float = 0.5  # if so, the chance that it holds wherever it is offered, and not in some places only
    patchy: float = 0.1  # and the chance that it holds for a mere share of the cells that look alike
    backing: float = 1.0  # how much likelier this column would look as it does with the fault than without


class Form(Protocol):
    def rule(self, column: str, meanings: Mapping[str, set[str]], spared: set[str]) -> Mapping[str, Any] | None:
        """A piece of a rule file that gives these texts these meanings, and others like them, but spares those."""


@dataclass(frozen=True)
class Fault:
    """One way in which one column may have gone wrong. It becomes a pattern once it repairs something."""

    key: str
    kind: str
    column: str
    family: str  # faults of one family vouch for each other, from column to column
    prior: Prior
    claim: str  # the pattern's sentence, less the count and the example
    form: "Form | None" = field(default=None, compare=False)  # None: a rule can only list the values one by one


class Offer(NamedTuple):
    """A candidate for a cell's true text."""

    fault: Fault
    value: str
    odds: float  # P(value) P(what we see | value), over the same for the cell as it stands, if the fault is real
    guard: str = ""  # cells of a column with one guard stand or fall together
    accidental: bool = False  # does it strike rows one by one, so that a row's group is a witness against it?
    final: bool = False  # is `value` past further reading? A date turned twice would be a third date


Offers = dict[str, list[Offer]]


class ValueFaults(Protocol):
    """Faults that show in a cell's text alone."""

    def offers(self, values: Sequence[str]) -> Offers:
        """The candidates for those of the texts that have any."""
