"""The table, the settings and the rules, put together. Nothing here changes; each piece is made when needed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from fixfirst.arrays import Ints
from fixfirst.engines.cluster import mapper_for
from fixfirst.engines.local import BlockEngine, SourceEngine, unchanged
from fixfirst.errors import WorkError
from fixfirst.loop.settings import Settings, whole_number
from fixfirst.strategies.base import Work
from fixfirst.tables.patches import Patches, no_patches, patched
from fixfirst.tables.roles import infer_schema
from fixfirst.tables.schema import ROW, Block, Schema
from fixfirst.tables.source import Source

if TYPE_CHECKING:
    from fixfirst.rules import Rules
    from fixfirst.rules.cleaner import Cleaner

# Enough rows to see a fault that touches one in a thousand; fewer on a wide table, where a round costs by the cell.
SAMPLE_ROWS, SAMPLE_CELLS, LEAST_SAMPLE_ROWS = 50_000, 5_000_000, 5_000
PARSING = ("dayfirst", "decimal")  # read options that say what cells mean; the others say how a file is laid out


def draw_sample(source: Source, seed: int) -> Block:
    return source.sample(min(SAMPLE_ROWS, max(LEAST_SAMPLE_ROWS, SAMPLE_CELLS // len(source.names))), seed)


def rule_patches(cleaner: Cleaner | None, block: Block) -> Patches:
    return no_patches() if cleaner is None or block.is_empty() else cleaner.repair(block)


def through_rules(cleaner: Cleaner | None, block: Block) -> Block:
    return patched(block, rule_patches(cleaner, block))


@dataclass(eq=False)
class Job:
    source: Source
    settings: Settings
    rules: Rules | None

    @classmethod
    def plan(
        cls,
        data: Any,
        read: Mapping[str, Any],
        columns: dict[str, Any],
        rules: Any,
        engine: Any,
        *,
        seed: int,
        **choices: Any,
    ) -> Job:
        """Whatever is wrong with the table, the rules or the settings is found here, before anything is saved."""
        seed, mapper = whole_number("seed", seed, 0), mapper_for(engine)
        if rules is not None:
            from fixfirst.rules import Rules

            if not isinstance(rules, Rules | str | PathLike):
                raise WorkError(f"The rules must be the path of a rule file or a fixfirst.Rules, not {rules!r}.")
            rules = rules if isinstance(rules, Rules) else Rules.load(rules)
        parsing = {option: value for option, value in read.items() if option in PARSING}
        options = {option: value for option, value in read.items() if option not in PARSING}
        if engine is not None:
            options["held_cells"] = 0  # however small the files, the workers read them
        source = Source.open(data, **options).on(mapper)
        sample = draw_sample(source, seed)
        parsing.setdefault("decimal", source.origin.layout.decimal)
        schema = infer_schema(sample, **columns, **parsing)
        job = cls(source, Settings.choose(schema, id=columns["id"], seed=seed, **choices), rules)
        job.sample = sample
        job.ruled_sample = through_rules(job.cleaner, sample)  # now, so that rules that cannot run are refused now
        return job

    @property
    def schema(self) -> Schema:
        return self.settings.schema

    @property
    def on_cluster(self) -> bool:
        return self.source.mapper is not map

    @cached_property
    def sample(self) -> Block:
        """As loaded, before the rules."""
        return draw_sample(self.source, self.settings.seed)

    @cached_property
    def cleaner(self) -> Cleaner | None:
        return None if self.rules is None else self.rules.cleaner(self.sample, self.schema)

    @cached_property
    def ruled_sample(self) -> Block:
        return through_rules(self.cleaner, self.sample)

    @property
    def first_cleaner(self) -> Cleaner | None:
        """The rules, if they clean every row before the strategy sees it."""
        return self.cleaner if self.settings.strategy.rules_first else None

    @property
    def prepare(self) -> Callable[[Block], Block]:
        """From a block as loaded to the block that the strategy sees."""
        return partial(through_rules, self.first_cleaner)

    @cached_property
    def loaded(self) -> BlockEngine | SourceEngine:
        """The table as loaded."""
        small = self.sample.height == self.source.height
        return BlockEngine(self.sample) if small else SourceEngine(self.source, unchanged)

    @cached_property
    def work(self) -> Work:
        settings = self.settings
        sample = self.ruled_sample if settings.strategy.rules_first else self.sample
        small = sample.height == self.source.height
        engine = BlockEngine(sample) if small else SourceEngine(self.source, self.prepare)
        return Work(self.schema, engine, sample, self.cleaner, settings.loss, settings.check, settings.seed)

    def values(self, column: str) -> pl.Series:
        """The texts that a column holds in the sample, once the rules have been through it; the commonest first."""
        texts = self.ruled_sample.select(self.schema[column].text().alias("text")).drop_nulls()
        return texts.group_by("text").len().sort("len", "text", descending=[True, False])["text"]

    def row_numbers(self, given: Any) -> Ints:
        """From a batch, a list of `_row` values, or one of them."""
        if hasattr(given, "columns"):
            if ROW not in given.columns:
                raise WorkError(f"The frame has no {ROW!r} column. Give a batch, or a list of row numbers.")
            given = given[ROW]
        rows = np.atleast_1d(np.asarray(sorted(given) if isinstance(given, set | frozenset) else given))
        unknown = rows[(rows < 0) | (rows >= self.source.height)] if rows.dtype.kind in "iu" else rows
        if len(unknown):
            raise WorkError(
                f"The table has no row {unknown.tolist()[0]!r}. Rows are named by their {ROW!r}, a whole number from 0 "
                f"to {self.source.height - 1:,}."
            )
        return rows.astype(np.int64)
