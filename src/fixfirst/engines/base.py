"""The one way to reach a whole table."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from fixfirst.arrays import Ints
from fixfirst.tables.schema import Block

State = TypeVar("State")
Result = TypeVar("Result")


class Engine(Protocol):
    @property
    def height(self) -> int:
        """The number of rows in the table."""

    def fold(self, fn: Callable[[Block, State], Result], state: State) -> list[Result]:
        """`fn(block, state)` for every block, in block order. `fn` is pure and picklable, and its result is small."""

    def take(self, rows: Ints) -> Block:
        """The given rows, in the given order."""
