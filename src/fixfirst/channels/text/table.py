"""What the dirty table shows by itself. Each piece is worked out once, when an answer first makes it matter."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import polars as pl

from fixfirst.arrays import Ints, lottery
from fixfirst.channels.text.columns import Vocabulary, encode, is_gap
from fixfirst.engines.base import Engine
from fixfirst.evidence.dependencies import Dependency, dependencies_among
from fixfirst.tables.schema import ROW, Block, Column, Schema

Result = TypeVar("Result")

MOST_ROWS = 250_000  # a larger table is seen through a uniform sample, which holds every value that recurs much
MOST_CELLS = 8_000_000
DEPENDENCY_ROWS = 50_000
WEAKEST = 0.15  # dependency that is kept in mind: sources that disagree can hide one this well


@dataclass(frozen=True, eq=False)
class Table:
    schema: Schema
    sample: Block
    engine: Engine
    _kept: dict[Any, Any] = field(default_factory=dict)

    @cached_property
    def columns(self) -> list[Column]:
        return [column for column in self.schema.columns if column.role not in ("ignored", "vector")]

    @cached_property
    def block(self) -> Block:
        wanted = min(MOST_ROWS, MOST_CELLS // len(self.schema.columns))
        if self.sample.height >= min(wanted, self.engine.height):
            return self.sample
        return pl.concat(self.engine.fold(_drawn, wanted / self.engine.height), rechunk=True)

    def kept(self, make: Callable[..., Result], *names: str) -> Result:
        """`make(self, *names)`, made once."""
        if (make, names) not in self._kept:
            self._kept[make, names] = make(self, *names)
        result: Result = self._kept[make, names]
        return result

    def vocabulary(self, name: str) -> Vocabulary:
        return self.kept(_encoded, name)[0]

    def codes(self, name: str) -> Ints:
        return self.kept(_encoded, name)[1]

    def filled(self, name: str) -> Ints:
        """The codes, with 0 for a marker such as "N/A" too."""
        return self.kept(_filled, name)

    @cached_property
    def dependencies(self) -> list[Dependency]:
        """The target neither follows from a key nor is one: a repair must not leak it."""
        every = self.block.height // DEPENDENCY_ROWS + 1
        names = [column.name for column in self.columns if column.name != self.schema.target]
        return dependencies_among({name: self.filled(name)[::every] for name in names}, WEAKEST)


def _drawn(block: Block, share: float) -> Block:
    return block.filter(lottery(0, "text evidence", block[ROW].to_numpy()) < share)


def _encoded(table: Table, name: str) -> tuple[Vocabulary, Ints]:
    return encode(table.block, table.schema[name])


def _filled(table: Table, name: str) -> Ints:
    gaps = [code for code, text in enumerate(table.vocabulary(name).values[:50]) if is_gap(text)]
    return table.codes(name) if len(gaps) == 1 else np.where(np.isin(table.codes(name), gaps), 0, table.codes(name))
