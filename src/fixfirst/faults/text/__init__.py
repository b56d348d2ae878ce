"""Faults in cells as text."""

from dataclasses import dataclass

import polars as pl
from rapidfuzz import process
from rapidfuzz.distance import OSA

from fixfirst.engines.base import Engine
from fixfirst.faults.answers import Answers
from fixfirst.faults.proposals import PROPOSAL, Proposals, no_proposals
from fixfirst.patterns import Decisions, Pattern
from fixfirst.tables.schema import ROW, Block, Schema


@dataclass(frozen=True)
class TextRepairs:
    target: str | None
    spellings: dict[str, dict[str, str]]

    def propose(self, block: Block, *, with_target: bool = True) -> Proposals:
        found = [
            block.select(
                ROW,
                column=pl.lit(name),
                value=pl.col(name).replace_strict(right, default=None),
                confidence=0.95,
                doubt=0.95,
                pattern=pl.lit(f"misspelling:{name}"),
                reason=pl.lit("a variant of a common value"),
            ).drop_nulls("value")
            for name, right in self.spellings.items()
            if right and (with_target or name != self.target)
        ]
        return pl.concat([no_proposals(), *(part.cast(PROPOSAL) for part in found)])

    def patterns(self) -> list[Pattern]:
        return []


@dataclass(frozen=True)
class TextEvidence:
    schema: Schema
    sample: Block
    engine: Engine

    def learn(self, answers: Answers, decisions: Decisions) -> TextRepairs:
        spellings = {}
        for name in (c.name for c in self.schema.columns if c.role == "category" and not c.numeric):
            valid = set(answers.truth[name])
            pairs = [(w, t) for w, t in zip(answers.seen[name], answers.truth[name], strict=True) if w and t]
            wrong = [(w, t) for w, t in pairs if w not in valid]
            if len(wrong) < 2 or f"misspelling:{name}" in decisions.rejected:
                continue
            counts = dict(self.sample[name].drop_nulls().value_counts(sort=True).rows())
            right = {w: t for w, t in wrong if wrong.count((w, t)) > 3}
            common = list(counts)[:100]
            for w, count in counts.items():
                near = process.extract(w, common, scorer=OSA.distance, processor=str.lower, score_cutoff=2)
                best = [t for t, _, _ in near if counts[t] > 20 * count]
                if best and w not in valid:
                    right[w] = best[0]
            spellings[name] = right
        return TextRepairs(self.schema.target, spellings)
