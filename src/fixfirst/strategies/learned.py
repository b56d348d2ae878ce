"""The default strategies: every answer teaches how the table went wrong, and a random audit keeps the result honest."""

from dataclasses import dataclass
from typing import ClassVar

from fixfirst.strategies.base import Learner, Work


@dataclass(frozen=True)
class Learned:
    name: ClassVar[str] = "learned"
    rules_first: ClassVar[bool] = True

    def start(self, work: Work) -> Learner:
        from fixfirst.strategies.modelling import Modelling
        from fixfirst.strategies.repairing import Studying

        return Studying.of(work, Modelling)


@dataclass(frozen=True)
class Tidying:
    """The same for a loop with no target: the aim is the count of wrong cells."""

    name: ClassVar[str] = "tidying"
    rules_first: ClassVar[bool] = True

    def start(self, work: Work) -> Learner:
        from fixfirst.strategies.repairing import Repairing, Studying

        return Studying.of(work, Repairing)
