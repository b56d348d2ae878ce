"""What was learned about faults in text, ready to be applied to any rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from fixfirst.arrays import Ints
from fixfirst.channels.text.cases import Cases, find_cases
from fixfirst.channels.text.columns import encode
from fixfirst.channels.text.describing import describe
from fixfirst.channels.text.misplacements import Move, Split
from fixfirst.channels.text.table import Table
from fixfirst.channels.text.weigher import Verdict, Weigher
from fixfirst.patterns import Pattern
from fixfirst.proposals import PROPOSAL, Proposals, no_proposals
from fixfirst.tables.schema import ROW, Block, Schema

LEAST_DOUBT = 0.1  # that is worth a reviewer's glance


@dataclass(frozen=True, eq=False)
class TextRepairs:
    schema: Schema
    weighers: Mapping[str, Weigher]
    moves: Sequence[Move | Split]
    table: Table | None = None  # what the patterns are counted in; left behind when the repairs are pickled

    def __getstate__(self) -> dict[str, Any]:
        return {"schema": self.schema, "weighers": self.weighers, "moves": self.moves, "table": None}

    def propose(self, block: Block, *, with_target: bool = True) -> Proposals:
        found = self.verdicts(block, with_target=with_target)
        return pl.concat([no_proposals(), *(_proposals(block, cases, verdicts) for cases, verdicts in found)])

    def patterns(self) -> list[Pattern]:
        """Rejected ones included, so that the decision can be changed."""
        if self.table is None or not self.weighers:
            return []
        return describe(self.verdicts(self.table.block), self.table)

    def verdicts(self, block: Block, *, with_target: bool = True) -> list[tuple[Cases, list[Verdict | None]]]:
        if self.table is not None and block is self.table.sample and with_target:
            return self._on_sample
        return list(self._verdicts(block, with_target))

    @cached_property
    def _on_sample(self) -> list[tuple[Cases, list[Verdict | None]]]:
        return list(self._verdicts(self.table.sample, True)) if self.table else []

    def _verdicts(self, block: Block, with_target: bool) -> Iterator[tuple[Cases, list[Verdict | None]]]:
        """New rows may lack the target, or an id. Such a column counts as empty, and gets no verdicts."""
        if not self.weighers or block.is_empty():
            return
        present = {name for name in block.columns if with_target or name != self.schema.target}
        empty = [""], np.zeros(block.height, np.int64)
        cells = {name: self._cells(block, name) if name in present else empty for name in self.weighers}
        for weigher in self.weighers.values():
            weigher.tidy()
        for cases in find_cases(cells, self.weighers, self.moves):
            if cases.column in present:
                yield cases, [self.weighers[cases.column].weigh(case) for case in cases.cases]

    def _cells(self, block: Block, name: str) -> tuple[list[str], Ints]:
        if self.table is not None and block is self.table.block:
            return self.table.vocabulary(name).values, self.table.codes(name)
        vocabulary, codes = encode(block, self.schema[name])
        return vocabulary.values, codes


def _proposals(block: Block, cases: Cases, verdicts: list[Verdict | None]) -> Proposals:
    doubted = {at: v for at, v in enumerate(verdicts) if v is not None and not v.barred and v.doubt >= LEAST_DOUBT}
    lines = [
        (cases.column, v.value or None, v.confidence, v.doubt, v.fault.key, v.fault.claim) for v in doubted.values()
    ]
    line_of = np.full(len(verdicts), -1)
    line_of[list(doubted)] = np.arange(len(doubted))
    kept = line_of[cases.which] >= 0
    each = pl.DataFrame(lines, list(PROPOSAL.items())[1:], orient="row")[line_of[cases.which[kept]]]
    return each.insert_column(0, block[ROW].gather(cases.rows[kept]))
