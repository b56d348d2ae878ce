"""What a lesson does to the rows of any block: propose repairs, and give the versions to train on."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fixfirst.arrays import Floats, Ints, Mask, lottery
from fixfirst.audit.trial import Encoded, fold_of
from fixfirst.faults.describing import propose
from fixfirst.faults.labelling import class_of
from fixfirst.faults.learning import with_text_repaired
from fixfirst.faults.repairs import ValueRepairs, Versions, Weighed
from fixfirst.inference.text import TextRepairs
from fixfirst.models.encoder import Encoder, modelled
from fixfirst.models.values import Values, positions
from fixfirst.proposals import Proposals
from fixfirst.strategies.base import WEIGHT
from fixfirst.strategies.learned.distrust import Distrust
from fixfirst.strategies.learned.misfits import Misfits
from fixfirst.tables.schema import ROW, Block

SLIGHT = 0.05  # in a training set, a class with less chance than this gets that weight or no row, by lot


@dataclass(frozen=True, eq=False)
class Known:
    """The answers, as training takes them."""

    truth: Values
    usable: dict[str, Mask]
    dropped: Mask

    def into(self, versions: Versions, repairs: ValueRepairs) -> Versions:
        values = versions.values
        order = np.argsort(self.truth.rows)
        at = np.flatnonzero(np.isin(values.rows, self.truth.rows))
        answer = order[np.searchsorted(self.truth.rows, values.rows[at], sorter=order)]
        arrays, chances, weights = {}, versions.chances, versions.weights.copy()
        for name, usable in self.usable.items():
            arrays[name] = values[name].copy()
            arrays[name][at[usable[answer]]] = self.truth[name][answer[usable[answer]]]
        if chances is not None and repairs.classes is not None:
            target, chances = str(repairs.schema.target), chances.copy()
            said = self.usable[target][answer]
            classes = class_of(self.truth, target, repairs.classes)[answer[said]]
            chances[at[said]] = np.eye(len(repairs.classes) + 1)[classes, :-1]
        weights[at[self.dropped[answer]]] = 0
        imputed = {name: cells.copy() for name, cells in versions.imputed.items()}
        for name, cells in imputed.items():
            cells[at[self.usable[name][answer]]] = False
        return replace(versions, values=values.having(arrays), chances=chances, weights=weights, imputed=imputed)

    def sparing(self, versions: Versions, factors: Floats) -> Floats:
        """The factors, but 1 for a row that the reviewer has checked."""
        checked = np.logical_or.reduce(list(self.usable.values()))
        return np.where(np.isin(versions.values.rows, self.truth.rows[checked]), 1.0, factors)


def encoded(versions: Versions, encoder: Encoder, seed: int, of: Ints | None = None) -> Encoded:
    """`of` renumbers the rows that were weighed."""
    if versions.chances is None:
        y, known = encoder.targets(versions.values)
        share = known * 1.0
    else:
        share = versions.chances.sum(axis=1)
        y = encoder.outputs(versions.chances / np.maximum(share, 1e-12)[:, None])
    rows = versions.of if of is None else of[versions.of]
    return Encoded(
        encoder.design(versions.values), y, versions.weights * share, rows, fold_of(seed, versions.values.rows)
    )


@dataclass(frozen=True, eq=False)
class Proposer:
    text: TextRepairs
    repairs: ValueRepairs
    with_target: bool = True

    def weigh(self, block: Block) -> tuple[Proposals, Weighed]:
        schema = self.repairs.schema
        columns = modelled(schema) if self.with_target else schema.features
        proposals = self.text.propose(block, with_target=self.with_target)
        return proposals, self.repairs.weigh(
            Values.of(with_text_repaired(block, proposals), columns, self.repairs.levels)
        )

    def __call__(self, block: Block) -> Proposals:
        of_text, weighed = self.weigh(block)
        both = pl.concat(
            [of_text.with_columns(stage=0), propose(weighed, blanking=not self.with_target).with_columns(stage=1)]
        )
        # The second stage saw the first's likely repairs, so it overrules one only where it is itself likely right.
        rank = pl.col("confidence") + (pl.col("confidence") >= 0.5) * pl.col("stage")
        return (
            both.sort(rank, descending=True, maintain_order=True)
            .unique([ROW, "column"], keep="first", maintain_order=True)
            .drop("stage")
        )


@dataclass(frozen=True, eq=False)
class Versioner:
    proposer: Proposer
    known: Known
    distrust: Distrust
    misfits: Misfits | None
    encoder: Encoder
    seed: int
    draws: int

    def versions(self, block: Block) -> Versions:
        _, weighed = self.proposer.weigh(block)
        versions = self.known.into(weighed.versions(self.seed, self.draws), self.proposer.repairs)
        versions = self.distrust.applied(versions)
        if self.misfits is None:
            return versions
        factors = self.misfits.factors(encoded(versions, self.encoder, self.seed))
        return replace(versions, weights=versions.weights * self.known.sparing(versions, factors))

    def __call__(self, block: Block) -> Block:
        """A doubtful label becomes one row per class."""
        versions, repairs = self.versions(block), self.proposer.repairs
        target = str(repairs.schema.target)
        if versions.chances is not None and repairs.classes is not None:
            tickets = lottery(self.seed, "slight", versions.values.rows)[:, None]
            chances = np.maximum(versions.chances, SLIGHT) * (versions.chances >= SLIGHT * tickets)
            at, classes = np.nonzero(chances)
            weights = versions.weights[at] * chances[at, classes] / chances.sum(axis=1)[at]
            versions = versions.take(at)
            labels = positions(repairs.classes, versions.values.levels[target])[classes]
            versions = replace(versions, values=versions.values.having({target: labels}), weights=weights)
        versions = versions.take(np.flatnonzero((versions.weights > 0) & ~versions.values.missing(target)))
        versions = versions.take(np.argsort(versions.of, kind="stable"))
        values, cells = versions.values, []
        for column in modelled(repairs.schema):
            direct = column.numeric and column.role == "number"
            cell = (
                pl.Series(values[column.name], nan_to_null=True) if direct else values.text(column, values[column.name])
            )
            cells.append(cell.cast(block.schema[column.name], strict=False).alias(column.name))
        return block[versions.of].with_columns(*cells, pl.Series(WEIGHT, versions.weights))
