"""The default strategy: every answer teaches how the table went wrong, and a random audit keeps the result honest."""

from dataclasses import dataclass
from typing import ClassVar

from fixfirst.strategies.base import Learner, Work
from fixfirst.strategies.learned.lesson import LearnedLearner


@dataclass(frozen=True)
class Learned:
    name: ClassVar[str] = "learned"
    rules_first: ClassVar[bool] = True

    def start(self, work: Work) -> Learner:
        return LearnedLearner(work)
