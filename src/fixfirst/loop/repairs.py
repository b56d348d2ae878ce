"""Whose word decides a cell: an answer beats a rule, which beats a learned repair."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from fixfirst.journal.standing import Standing
from fixfirst.journal.state import State
from fixfirst.loop.job import Job, rule_patches
from fixfirst.proposals import ACCEPTED_CONFIDENCE, PROPOSAL, Proposals
from fixfirst.tables.patches import PATCH, Patches, patched, with_old
from fixfirst.tables.schema import ROW, Block, Schema

if TYPE_CHECKING:
    from fixfirst.rules.cleaner import Cleaner

CELL = [ROW, "column"]


def answer_patches(state: State) -> Patches:
    """Every checked cell, changed or not."""
    lines = [
        (row, name, text, answer_source(standing, name), 1.0)
        for row, standing in state.standing.items()
        for name, text in standing.answer.checked.items()
    ]
    return pl.DataFrame(lines, PATCH, orient="row")


def answer_source(standing: Standing, column: str) -> str:
    return f"answer: {', '.join(names)}" if (names := standing.vouchers(column)) else "answer"


@dataclass(frozen=True, eq=False)
class Repairs:
    """From a block as loaded to its patches. It is picklable, for workers and for saved estimators."""

    schema: Schema
    cleaner: Cleaner | None
    ruled_rows: pl.Series | None  # the rows that the rules clean; None for all
    proposer: Callable[[Block], Proposals]
    accepted: frozenset[str]
    confidence: float
    answers: Patches

    def __call__(self, block: Block) -> Patches:
        return self.changes(block).drop("old")

    def changes(self, block: Block) -> pl.DataFrame:
        """One patch for each cell that changes, with its `old` text; by row, then column."""
        return self.weigh(block)[0]

    def weigh(self, block: Block) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The changes; and the learned proposals for cells that are likelier wrong than right, with their source."""
        reached = block if self.ruled_rows is None else block.join(self.ruled_rows.to_frame(ROW), on=ROW, how="semi")
        ruled = rule_patches(self.cleaner, reached)
        proposals = self.proposer(patched(block, ruled)).with_columns(source="learned: " + pl.col("pattern"))
        accepted = pl.col("pattern").is_in(list(self.accepted))
        least = pl.when(accepted).then(min(ACCEPTED_CONFIDENCE, self.confidence)).otherwise(self.confidence)
        learned = proposals.filter(pl.col("confidence") > 0, pl.col("confidence") >= least).select(PATCH.names())
        answers = self.answers.join(block.select(ROW), on=ROW, how="semi")
        # A reviewer who leaves a rule's repair as it is agrees with the rule, which keeps the credit.
        answers = answers.join(ruled.unique(CELL, keep="last"), on=[*CELL, "value"], how="anti", nulls_equal=True)
        patches = pl.concat([learned, ruled, answers]).unique(CELL, keep="last")
        return with_old(patches, block, self.schema), proposals.filter(pl.col("doubt") > 0.5).drop_nulls("source")


def list_changes(job: Job, repairs: Repairs, dropped: pl.DataFrame, block: Block | None = None) -> pl.DataFrame:
    """Of the whole table, or of one block."""
    found = job.loaded.fold(_changes, repairs) if block is None else [repairs.changes(block)]
    return as_changes(pl.concat(found), dropped)


def as_changes(cells: pl.DataFrame, dropped: pl.DataFrame) -> pl.DataFrame:
    """Changed cells and dropped rows, for the user. A dropped row has one line, with no column."""
    cells = cells.join(dropped, on=ROW, how="anti", maintain_order="left")
    changes = pl.concat([cells, dropped], how="diagonal").sort(ROW, maintain_order=True)
    return changes.select(
        pl.col(ROW).alias("row"), "column", "old", pl.col("value").alias("new"), "source", "confidence"
    )


def _changes(block: Block, repairs: Repairs) -> pl.DataFrame:
    return repairs.changes(block)


def doubtful_cells(shown: Block, job: Job, proposer: Callable[[Block], Proposals], state: State) -> Proposals:
    """The learned proposals, and cells that still break a rule; none for a cell that was checked."""
    proposals = proposer(shown)
    if job.cleaner is not None:
        broken = job.cleaner.violations(shown).with_columns(
            value=None, confidence=0.0, doubt=1.0, pattern=None, reason="breaks the rule: " + pl.col("rule")
        )
        proposals = pl.concat([proposals, broken.select(PROPOSAL.names()).cast(PROPOSAL)])
    checked = [(row, name) for row in shown[ROW] for name in state.checked(row)]
    settled = pl.DataFrame(checked, {ROW: pl.Int64, "column": pl.String}, orient="row")
    unsettled = proposals.unique(CELL, keep="first", maintain_order=True).join(
        settled, on=CELL, how="anti", maintain_order="left"
    )
    return shown.select(ROW).unique(maintain_order=True).join(unsettled, on=ROW, maintain_order="left_right")
