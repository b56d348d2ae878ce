"""What was learned about faults in text, ready to be applied to any rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from fixfirst.faults.proposals import PROPOSAL, Proposals, no_proposals
from fixfirst.faults.text.cases import Cases, find_cases
from fixfirst.faults.text.columns import encode
from fixfirst.faults.text.describing import describe
from fixfirst.faults.text.misplacements import Cells, Move, Split
from fixfirst.faults.text.table import Table
from fixfirst.faults.text.weigher import Verdict, Weigher
from fixfirst.patterns import Decisions, Pattern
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
        found = [no_proposals()]
        for cases, verdicts in self.verdicts(block, with_target=with_target):
            doubted = np.array([v is not None and v.doubt >= LEAST_DOUBT for v in verdicts])
            lines = [(v.value or None, v.confidence, v.doubt, v.fault.key, v.fault.claim) for v in verdicts if v and v.doubt >= LEAST_DOUBT]  # fmt: skip
            if lines:
                kept = doubted[cases.which]
                each = pl.DataFrame(lines, list(PROPOSAL.items())[2:], orient="row")[(doubted.cumsum() - 1)[cases.which[kept]]]  # fmt: skip
                where = [block[ROW].gather(cases.rows[kept]), pl.repeat(cases.column, each.height, eager=True).alias("column")]  # fmt: skip
                found.append(pl.DataFrame([*where, *each]))
        return pl.concat(found)

    def patterns(self) -> list[Pattern]:
        """Rejected ones included, so that the decision can be changed."""
        if self.table is None or not self.weighers:
            return []
        undecided = {name: replace(w, decisions=Decisions(), _readings={}) for name, w in self.weighers.items()}
        decided = any(weigher.decisions != Decisions() for weigher in self.weighers.values())
        repairs = replace(self, weighers=undecided) if decided else self
        return describe(repairs.verdicts(self.table.block), self.table)

    def verdicts(self, block: Block, *, with_target: bool = True) -> list[tuple[Cases, list[Verdict | None]]]:
        if self.table is not None and block is self.table.sample and with_target:
            return self._on_sample
        return list(self._verdicts(block, with_target))

    @cached_property
    def _on_sample(self) -> list[tuple[Cases, list[Verdict | None]]]:
        return list(self._verdicts(self.table.sample, True)) if self.table else []

    def _verdicts(self, block: Block, with_target: bool) -> Iterator[tuple[Cases, list[Verdict | None]]]:
        weighers = {name: w for name, w in self.weighers.items() if with_target or name != self.schema.target}
        if weighers and block.height:
            for cases in find_cases(self._cells(block, list(weighers)), weighers, self.moves):
                yield cases, [weighers[cases.column].weigh(case) for case in cases.cases]

    def _cells(self, block: Block, names: list[str]) -> Cells:
        if self.table is not None and block is self.table.sample and block is self.table.block:
            return {name: (self.table.vocabulary(name).values, self.table.codes(name)) for name in names}
        encoded = {name: encode(block, self.schema[name]) for name in names}
        return {name: (vocabulary.values, codes) for name, (vocabulary, codes) in encoded.items()}
