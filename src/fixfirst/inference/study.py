"""A table under study: whatever needs no answers, worked out once and shared by all rounds and folds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from fixfirst.arrays import Floats, Ints, Mask
from fixfirst.channels.base import Channel
from fixfirst.engines.base import Engine
from fixfirst.inference.evidence import opinion_name
from fixfirst.inference.text import TextEvidence
from fixfirst.models.curvature import narrow_width
from fixfirst.models.design import Design
from fixfirst.models.encoder import WIDE, Encoder, modelled
from fixfirst.models.losses import loss_named
from fixfirst.models.selection import Selection, select
from fixfirst.models.solver import ridge
from fixfirst.models.terms import Term
from fixfirst.models.values import MISSING, Values
from fixfirst.priors.conditional import CrossFitted, Memo, digest
from fixfirst.proposals import Proposals
from fixfirst.tables.patches import patched
from fixfirst.tables.schema import ROW, Block, Column, Schema
from fixfirst.unwanted import Links, find_links

TEXT_CONFIDENCE = 0.5  # from which a repair of text is taken as the seen value


@dataclass(frozen=True, eq=False)
class Study:
    schema: Schema
    sample: Block
    engine: Engine
    check: tuple[str, ...]
    folds: Ints  # of the sample's rows
    channels: Sequence[Channel] = ()  # the user's own
    terms: Sequence[Term] = ()  # encodings that are fitted already
    clusters: Ints | None = None  # of the sample's rows
    memo: Memo = field(default_factory=lambda: Memo(4))

    @cached_property
    def text(self) -> TextEvidence:
        return TextEvidence(self.schema, self.sample, self.engine, self.check)

    @cached_property
    def links(self) -> Links:
        return find_links(self.sample, self.schema)

    @cached_property
    def values(self) -> Values:
        return Values.of(self.sample, modelled(self.schema))

    @cached_property
    def wide_terms(self) -> list[Term]:
        """The encodings of free text and of vectors, which are costly to fit and which repairs hardly change."""
        texts = Schema(
            tuple(column for column in self.schema.features if column.role not in ("number", "date", "category"))
        )
        return list(Encoder.fit(self.values, texts, shared=self.terms).terms)

    @cached_property
    def wide_penalty(self) -> float | None:
        """Chosen on the table as it stands."""
        if not any(term.kind in WIDE for term in self.wide_terms):
            return None
        encoder = self.encoder(self.values, np.ones(len(self.values)))
        (y, known), loss = (
            encoder.targets(self.values),
            loss_named("logistic" if encoder.classes else "linear", len(encoder.classes)),
        )
        if len(encoder.classes) == 1 or not known.any():
            return None
        by_cluster = self.values if self.clusters is None else replace(self.values, rows=self.clusters)
        chosen = select(encoder, by_cluster, loss, y, known * 1.0)
        return float(chosen.penalties[-1]) if narrow_width(chosen.encoder.design(self.values.take(slice(1)))) else None

    def target_prior(self, table: Values, classes: tuple[str, ...], training: Mask) -> tuple[CrossFitted, Floats]:
        """The default model of the target as `table` shows it, and its penalties."""
        loss, columns = loss_named("logistic" if classes else "linear", len(classes)), modelled(self.schema)

        def prepared() -> tuple[Selection, Design, Floats, Mask, Memo]:
            encoder = replace(self.encoder(table, np.ones(len(table))), classes=classes)
            y, known = encoder.targets(table)
            chosen = select(encoder, table, loss, y, known * 1.0, self.wide_penalty)
            return chosen, chosen.encoder.design(table), y, known, Memo(24)

        brought_in = tuple(
            tuple(levels[len(self.values.levels[name]) : max(table[name].max() + 1, len(self.values.levels[name]))])
            for name, levels in table.levels.items()
        )
        key = classes, brought_in, digest(*(table[column.name] for column in columns))
        chosen, design, y, known, memo = self.memo(key, prepared)
        prior = CrossFitted.fit(chosen, design, loss, y, known * training * 1.0, table.rows, self.folds, memo)
        return prior, ridge(design.width, chosen.penalties)

    def encoder(self, values: Values, weights: Floats) -> Encoder:
        return Encoder.fit(values, self.schema, weights, shared=self.wide_terms)


def with_text_repaired(block: Block, proposals: Proposals) -> Block:
    return patched(block, proposals.filter(pl.col("confidence") >= TEXT_CONFIDENCE))


def read(block: Block, proposals: Proposals, columns: Sequence[Column], known: Values) -> Values:
    """The block's values with its text repaired, on the levels of `known`, which is reused if it is this block's."""
    if len(known) != block.height or not np.array_equal(known.rows, block[ROW].to_numpy()):
        return Values.of(with_text_repaired(block, proposals), columns, known.levels)
    names = set(proposals.filter(pl.col("confidence") >= TEXT_CONFIDENCE)["column"].unique())
    new = Values.of(with_text_repaired(block, proposals), [c for c in columns if c.name in names], known.levels)
    return Values(known.rows, {**known.arrays, **new.arrays}, {**known.levels, **new.levels})


def with_opinions(values: Values, opinions: Mapping[str, Block], columns: Sequence[Column]) -> Values:
    """With an array for each opinion of each column. A level that the table lacks counts as no opinion."""
    arrays = {}
    for by, block in sorted(opinions.items()):
        given = pl.DataFrame({ROW: values.rows}).join(block, on=ROW, how="left", maintain_order="left")
        for column in (c for c in columns if c.name in block.columns):
            name, gave = column.name, given[f"_gave {column.name}"].fill_null(False).to_numpy()
            said = Values.of(given, [column], values.levels)[name]
            known = gave & (said < len(values.levels[name])) if name in values.levels else gave
            arrays[opinion_name(by, name)] = np.where(known, said, MISSING if name in values.levels else np.nan)
    return values.having(arrays)
