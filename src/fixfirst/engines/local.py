"""A source's blocks, as an engine. Where the work is done is up to the source's mapper: here, or on a cluster."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from fixfirst.arrays import Ints
from fixfirst.engines.base import Result, State
from fixfirst.tables.parts import Part
from fixfirst.tables.schema import Block
from fixfirst.tables.source import Source


def unchanged(block: Block) -> Block:
    return block


@dataclass(frozen=True, eq=False)
class SourceEngine:
    source: Source
    prepare: Callable[[Block], Block] = unchanged  # every block goes through it first

    @property
    def height(self) -> int:
        return self.source.height

    def fold(self, fn: Callable[[Block, State], Result], state: State) -> list[Result]:
        mapper = self.source.mapper if self.source.files else map  # what is in memory here stays here
        return list(mapper(partial(_on_part, self.prepare, fn, state), self.source.parts))

    def take(self, rows: Ints) -> Block:
        return self.prepare(self.source.take(rows))


@dataclass(frozen=True, eq=False)
class BlockEngine:
    """A table so small that it is at hand as one block."""

    block: Block

    @property
    def height(self) -> int:
        return self.block.height

    def fold(self, fn: Callable[[Block, State], Result], state: State) -> list[Result]:
        return [fn(self.block, state)]

    def take(self, rows: Ints) -> Block:
        return self.block[rows]


def _on_part(
    prepare: Callable[[Block], Block], fn: Callable[[Block, State], Result], state: State, part: Part
) -> Result:
    return fn(prepare(part.load()), state)
