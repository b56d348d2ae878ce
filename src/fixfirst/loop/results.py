"""What the work has come to: the repairs, the training set and the estimators."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from numbers import Real
from typing import TYPE_CHECKING, Any

import polars as pl

from fixfirst.errors import WorkError
from fixfirst.estimators.frames import Presentation
from fixfirst.journal.state import State
from fixfirst.loop.arrivals import Baseline
from fixfirst.loop.dropping import Dropping
from fixfirst.loop.job import Job
from fixfirst.loop.learning import Learning
from fixfirst.loop.repairs import CELL, Repairs, answer_patches
from fixfirst.loop.versions import versions_of
from fixfirst.patterns import Pattern
from fixfirst.proposals import DEFAULT_CONFIDENCE, Proposals
from fixfirst.tables.patches import Patches, no_patches, patched
from fixfirst.tables.schema import Block, Schema

if TYPE_CHECKING:
    from fixfirst.estimators.repairer import Repairer

Proposer = Callable[[Block], Proposals]


@dataclass(frozen=True, eq=False)
class Results:
    """As of one state of the journal."""

    job: Job
    learning: Learning
    dropping: Dropping
    state: State

    def patterns(self) -> list[Pattern]:
        with self.learning.lesson(self.state) as lesson:
            patterns = lesson.patterns()
        if unwanted := self.dropping.patterns(self.state, DEFAULT_CONFIDENCE):
            patterns = sorted([*patterns, *unwanted], key=lambda pattern: -pattern.rows)
        decisions = self.state.decisions
        said: dict[str, Any] = dict.fromkeys(decisions.accepted, "accepted") | dict.fromkeys(
            decisions.rejected, "rejected"
        )
        vetoes = sorted(decisions.vetoes)
        return [
            replace(p, decision=said.get(p.key), vetoed=tuple(value for key, value in vetoes if key == p.key))
            for p in patterns
        ]

    def repairs(self, confidence: float) -> Repairs:
        """For this table."""
        _check_confidence(confidence)
        job, state = self.job, self.state
        reviewed = pl.Series([answer.row for answer in state.answers if answer.verdict == "ok"], dtype=pl.Int64)
        ruled_rows = None if job.settings.strategy.rules_first else reviewed
        with self.learning.lesson(state) as lesson:
            proposer = lesson.proposer(with_target=True)
        accepted = state.decisions.accepted
        return Repairs(job.schema, job.cleaner, ruled_rows, proposer, accepted, confidence, answer_patches(state))

    def patches(self, confidence: float) -> Patches:
        return pl.concat(self.job.loaded.fold(_apply, self.repairs(confidence)))

    def dropped(self, confidence: float) -> pl.DataFrame:
        return self.dropping.rows(self.state, confidence)

    def baseline(self, confidence: float, *, with_target: bool, for_model: bool = False) -> Baseline:
        """For `apply`; or `for_model`, with the pipeline's own repairs, of features alone, and no row dropped."""
        _check_confidence(confidence)
        job, target = self.job, self.job.schema.target
        if for_model:
            repairs = self._for_new_rows()
        else:
            with self.learning.lesson(self.state) as lesson:
                proposer, cleaner = lesson.proposer(with_target=True), job.cleaner
                if not with_target:
                    proposer = partial(_without_target, lesson.proposer(with_target=False), proposer, job.schema)
                    cleaner = cleaner and cleaner.without(str(target))
            repairs = Repairs(
                job.schema, cleaner, None, proposer, self.state.decisions.accepted, confidence, no_patches()
            )
        columns = tuple(column for column in job.schema.columns if with_target or column.name != target)
        drops, compared = (None, job.schema.features) if for_model else (self.dropping.drops(self.state), columns)
        faults = cache(lambda: {f"learned: {pattern.key}": pattern.sentence for pattern in self.patterns()})
        return Baseline(job, repairs, drops, columns, tuple(compared), faults)

    def training_set(self) -> tuple[Any, Any, Any]:
        self._need_target()
        return self._presentation().training_set(self._versions(whole=True))

    def model(self) -> Any:
        return self._predictor(None)

    def pipeline(self) -> Any:
        self._need_target()
        from sklearn.pipeline import Pipeline

        model = self._predictor(partial(_repaired, self._for_new_rows()))
        return Pipeline([("repair", self.repairer()), ("model", model)])

    def repairer(self) -> Repairer:
        from fixfirst.estimators.repairer import Repairer

        return Repairer(self._for_new_rows(), self.job.schema)

    def _for_new_rows(self) -> Repairs:
        """What a model file holds. Without a target there is no model, and every column is repaired."""
        job, cleaner = self.job, self.job.cleaner
        if job.rules is not None and cleaner is not None and job.schema.target is not None:
            from fixfirst.rules.sharing import shareable

            cleaner = shareable(job.rules, cleaner, job.sample)
        with self.learning.lesson(self.state) as lesson:
            proposer = lesson.proposer(with_target=False)
        if accepted := self.state.decisions.accepted:  # a key may quote a cell, so only those in use are kept
            accepted &= set(proposer(job.ruled_sample)["pattern"].unique())
        return Repairs(job.schema, cleaner, None, proposer, accepted, DEFAULT_CONFIDENCE, no_patches())

    def _versions(self, *, whole: bool = False, arriving: Callable[[Block], Block] | None = None) -> Block:
        with self.learning.lesson(self.state) as lesson:
            versioner = lesson.versioner()
        return versions_of(self.job, versioner, whole=whole, arriving=arriving)

    def _predictor(self, arriving: Callable[[Block], Block] | None) -> Any:
        """For clean rows; or for dirty ones, once `arriving` has repaired them."""
        self._need_target()
        from fixfirst.estimators.predictors import from_linear, from_trainer

        job = self.job
        if job.lacking is not None:
            raise WorkError(job.lacking)
        if job.trainer is not None:
            return from_trainer(job.trainer, self._versions(arriving=arriving), job.terms)
        with self.learning.lesson(self.state) as lesson:
            linear = lesson.model() if arriving is None else lesson.arrivals_model(arriving)
        return from_linear(linear, self._presentation(), job.terms)

    def _presentation(self) -> Presentation:
        return Presentation.of(self.job.source, self.job.schema)

    def _need_target(self) -> None:
        if self.job.schema.target is None:
            raise WorkError("This work has no target, and so no model. Start again with one, or use `cleaned()`.")


def _check_confidence(confidence: float) -> None:
    if not isinstance(confidence, Real) or not 0 <= confidence <= 1:
        raise WorkError(f"The confidence is a chance, from 0 to 1, such as 0.9; it was {confidence!r}.")


def _without_target(blind: Proposer, whole: Proposer, schema: Schema, block: Block) -> Proposals:
    """The `blind` proposer serves a model file, so it knows no id, ignored column or rare text. The other adds them."""
    texts = [column.name for column in schema.columns if column.role != "number"]
    proposals = pl.concat([blind(block), whole(block).filter(pl.col("column").is_in(texts))])
    return proposals.sort("confidence", descending=True, maintain_order=True).unique(
        CELL, keep="first", maintain_order=True
    )


def _apply(block: Block, fn: Callable[[Block], pl.DataFrame]) -> pl.DataFrame:
    return fn(block)


def _repaired(repairs: Repairs, block: Block) -> Block:
    """A block of this table, repaired as new rows will be: with no sight of the target."""
    target = str(repairs.schema.target)
    patches = repairs(block.with_columns(pl.lit(None, block[target].dtype).alias(target)))
    return patched(block, patches.filter(pl.col("column") != target))
