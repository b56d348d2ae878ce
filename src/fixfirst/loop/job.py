"""The table, the settings and the rules, put together. Nothing here changes; each piece is made when needed.

The modules that learn are imported there too, so that handing out a batch that was drawn ahead loads no scipy.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from fixfirst.arrays import Ints
from fixfirst.audit.folds import Split
from fixfirst.engines.cluster import mapper_for
from fixfirst.engines.local import BlockEngine, SourceEngine, unchanged
from fixfirst.errors import WorkError
from fixfirst.loop.code import Code, feature_columns, give_again
from fixfirst.loop.question import check_split, column_for
from fixfirst.loop.settings import Settings, whole_number
from fixfirst.loop.testing import digest, read_test
from fixfirst.strategies.base import Strategy, Work
from fixfirst.tables.names import find_name, listed
from fixfirst.tables.patches import Patches, no_patches, patched
from fixfirst.tables.roles import infer_schema
from fixfirst.tables.schema import ROW, Block, Schema
from fixfirst.tables.source import Source

if TYPE_CHECKING:
    from fixfirst.estimators.training import Trainer
    from fixfirst.models.terms import Term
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


def _implied_roles(schema: Schema, columns: dict[str, Any], groups: Any, features: Any) -> dict[str, str] | None:
    """A group's name says nothing of new groups; a column with a transformer is a feature. Given roles stand."""
    transformed = feature_columns(features, schema.names).values()
    implied = {name: "text" for name in transformed if schema[name].role == "id" and not schema[name].numeric}
    name = column_for("groups", groups, schema.names, schema.target)
    if name is not None and schema[name] in schema.features:
        implied[name] = "id"
    if not implied:
        return None
    return implied | {find_name(k, schema.names, "give a role"): role for k, role in (columns["roles"] or {}).items()}


@dataclass(eq=False)
class Job:
    source: Source
    settings: Settings
    rules: Rules | None
    code: Code = field(default_factory=Code)
    test: Block | None = None
    cache: Path | None = None  # of sentence embeddings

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
        test: Any,
        features: Any,
        channels: Any,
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
        if roles := _implied_roles(schema, columns, choices["groups"], features):
            columns = columns | {"roles": roles}
            schema = infer_schema(sample, **columns, **parsing)
        model, strategy = choices["model"], choices["strategy"]
        code = Code.given(schema, model=model, features=features, channels=channels, strategy=strategy)
        job = cls(source, Settings.choose(schema, code, id=columns["id"], seed=seed, **choices), rules, code)
        job.sample = sample
        job.ruled_sample = through_rules(job.cleaner, sample)  # now, so that rules that cannot run are refused now
        if job.settings.groups or job.settings.time:
            check_split(job.split, job.ruled_sample)
        if test is not None:
            job.test = read_test(test, schema, job.ruled_sample, job.settings.groups, job.settings.id)
            job.settings = replace(job.settings, test=digest(job.test))
        if job.settings.embeddings is not None:
            from fixfirst.estimators.embeddings import network

            network(job.settings.embeddings)
        _ = job.own_terms  # a transformer that fails is refused now
        return job

    def given(self, code: Code) -> Job:
        """With the user's code. An estimator serves in place of the model that the work was begun with."""
        self.code = code
        if code.estimator is not None:
            self.settings = replace(self.settings, estimator=type(code.estimator).__name__, trees=False)
        return self

    @property
    def lacking(self) -> str | None:
        """What the model needs, and was not given again."""
        settings = self.settings
        if settings.estimator is not None and self.code.estimator is None:
            return give_again(settings.estimator, f"model={settings.estimator}()")
        if settings.features and not self.code.features:
            return give_again(f"transformer for {listed(settings.features)}", "features={...}")
        return None

    @property
    def strategy(self) -> Strategy:
        return self.code.strategy or self.settings.strategy  # type: ignore[return-value]

    @cached_property
    def split(self) -> Split:
        settings, schema = self.settings, self.schema
        groups, time = (None if name is None else schema[name] for name in (settings.groups, settings.time))
        if groups or time or settings.ungrouped or settings.is_paper or schema.target is None:
            return Split(groups, time)
        from fixfirst.audit.entities import inferred_split

        return inferred_split(self.ruled_sample, schema)

    @cached_property
    def own_terms(self) -> list[Term]:
        from fixfirst.estimators.transformers import own_terms

        pandas = self.source.pandas is not None
        return own_terms(self.code.features, self.ruled_sample, self.schema, self.settings.seed, pandas=pandas)

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        """The encodings that the user chose."""
        from fixfirst.estimators.transformers import embedded_terms

        settings = self.settings
        texts = [c for c in self.schema.features if c.role == "text" and c.name not in settings.features]
        return *self.own_terms, *embedded_terms(settings.embeddings, texts, self.ruled_sample, self.cache)

    @cached_property
    def trainer(self) -> Trainer | None:
        """None for the default model."""
        model = self.settings.model if self.settings.trees else self.code.estimator
        if model is None or self.lacking:
            return None
        from fixfirst.estimators.frames import Presentation
        from fixfirst.estimators.training import Trainer

        return Trainer(model, Presentation.of(self.source, self.schema), self.split, self.settings.seed)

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
        question = self.code.channels, self.terms, self.split, settings.metric, self.trainer
        return Work(self.schema, engine, sample, self.cleaner, settings.loss, settings.check, settings.seed, *question)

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
