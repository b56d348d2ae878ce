"""What one ledger says of the table's cells: the error model, its cross-fit, the repairs, and the wrong cells left."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import NoReturn

import numpy as np
import polars as pl

from fixfirst.acquisition import picks, sampler
from fixfirst.arrays import Floats, Ints, Mask, lottery
from fixfirst.audit import stopping
from fixfirst.audit.cells import cells_left, doubt_left, unforeseen
from fixfirst.audit.crossfit import Fold, error_models
from fixfirst.audit.draws import Audit, Draw, settled
from fixfirst.audit.folds import Folds, Split
from fixfirst.errors import WorkError
from fixfirst.hyperparameters.values import VALUES
from fixfirst.inference.calibration import Calibration
from fixfirst.inference.error_model import Judged
from fixfirst.inference.fitting import Fit, fit
from fixfirst.inference.given import Given
from fixfirst.inference.opinions import OpinionModel, dissents
from fixfirst.inference.patterns import value_patterns
from fixfirst.inference.repairs import Proposer, calibrate
from fixfirst.inference.study import Study
from fixfirst.inference.text import Questions, open_questions
from fixfirst.models.linear import LinearModel
from fixfirst.patterns import Pattern
from fixfirst.proposals import Proposals, no_proposals
from fixfirst.status import Status
from fixfirst.strategies.base import Ledger, Lesson, Work
from fixfirst.tables.schema import ROW, Block
from fixfirst.unwanted import Drops, copies, fit_drops


@dataclass(frozen=True, eq=False)
class Studying:
    """The learner: it keeps what needs no answers."""

    work: Work
    study: Study
    folds: Folds
    kind: type[Repairing]

    @classmethod
    def of(cls, work: Work, kind: type[Repairing]) -> Studying:
        rows = work.sample[ROW].to_numpy()
        copy = copies(work.sample, work.schema)
        folds = Folds(work.seed, work.sample, rows[np.unique(copy, return_index=True)[1][copy]], work.split)
        # A cell's prior may learn from later rows, and from an entity's other rows unless the user has ruled that out.
        inner = replace(folds, split=Split(None if work.split.inferred else work.split.groups))
        shared = work.channels, work.terms, inner.clusters
        return cls(
            work, Study(work.schema, work.sample, work.engine, work.check, inner.of_sample, *shared), folds, kind
        )

    def lesson(self, ledger: Ledger) -> Lesson:
        return self.kind(self.work, self.study, self.folds, ledger)


@dataclass(frozen=True, eq=False)
class Repairing:
    """The lesson of a loop with no target. Each part is worked out when it is first asked for."""

    work: Work
    study: Study
    folds: Folds
    ledger: Ledger

    @property
    def audited_columns(self) -> Iterable[str]:
        return self.work.check

    @cached_property
    def audit(self) -> Audit:
        answers = self.ledger.answers
        return Audit.of(answers, self.ledger.draws, settled(answers, self.audited_columns), self.work.engine.height)

    @cached_property
    def given(self) -> Given:
        answers, draws = self.ledger.answers, self.ledger.draws
        whole = [draw.number for draw in draws if np.isin(draw.rows, answers.rows).all()]
        weights = np.maximum(self.audit.weights, 1)
        return Given(
            answers,
            weights,
            np.isin(answers.rounds, whole),
            self.ledger.decisions,
            self.ledger.opinions,
        )

    @cached_property
    def fit(self) -> Fit:
        return fit(self.study, self.given, np.ones(self.work.sample.height, bool))

    @cached_property
    def judged(self) -> dict[str, Judged]:
        """The posterior of the sample's cells."""
        return self.fit.model.judge(self.fit.evidence.table)

    @cached_property
    def cross_fit(self) -> list[Fold]:
        return error_models(self.study, self.given, self.folds)

    @cached_property
    def calibration(self) -> Calibration:
        if not self.fit.model.models:
            return Calibration({})
        folds = [(fold.fit.model, fold.answers) for fold in self.cross_fit]
        return calibrate(self.fit.model, self.fit.evidence, folds, self.ledger.answers.seen)

    @cached_property
    def opinions(self) -> OpinionModel:
        answers, given = self.ledger.answers, self.given
        model = OpinionModel(self.work.schema, given.opinions, given.decisions)
        if not given.opinions or not answers.corrected().any():
            return model
        folds = [fold.answers for fold in self.cross_fit]
        held_out = pl.concat([no_proposals(), *self._held_out_proposals.values()])
        return model.fitted(answers, given.informative(), folds, held_out, self.fit.evidence.table)

    @cached_property
    def _held_out_proposals(self) -> dict[int, Proposals]:
        """By fold, for the answers that it held out; before any opinion is taken."""
        seen, folds = self.ledger.answers.seen, enumerate(self.cross_fit)
        return {
            at: Proposer(f.fit.model, self.calibration)(seen.filter(f.answers)) for at, f in folds if f.answers.any()
        }

    def drops(self, given: Given) -> Drops:
        return fit_drops(self.work.sample, self.work.schema, given.answers, given.decisions, links=self.study.links)

    def proposer(self, *, with_target: bool) -> Proposer:
        proposer = Proposer(self.fit.model, self.calibration)
        return replace(proposer, opinions=self.opinions) if with_target else proposer.for_new_rows()

    def patterns(self) -> list[Pattern]:
        work, proposer = self.work, self.proposer(with_target=True)
        of_values = value_patterns(self.fit, proposer, self.ledger.answers, work.sample, work.engine.height)
        found = [*self.fit.model.text.patterns(), *of_values]
        if self.opinions.sources:
            unanswered, scale = work.sample.filter(~self._answered), work.engine.height / work.sample.height
            found += self.opinions.patterns(self._proposals(self.calibration), unanswered, scale)
        return sorted(found, key=lambda pattern: -pattern.rows)

    def draw(self, number: int, size: int | None, taken: Ints) -> Draw:
        work, rows = self.work, self.folds.rows
        size, free = size or self.batch_size, ~np.isin(rows, taken)
        if free.sum() < min(size, work.engine.height - len(taken)):
            return sampler.uniformly(number, size, taken, work.engine.height, work.seed)
        picked, doubt = self.candidates(number, size, len(taken), free)
        return sampler.draw(number, size, rows, free, picked, doubt, work.engine.height, work.seed)

    @property
    def batch_size(self) -> int:
        return 10  # each answer teaches much, so small batches waste the fewest

    def candidates(self, number: int, size: int, taken: int, free: Mask) -> tuple[Iterable[int], Floats]:
        """The rows to pick, and each row's doubt for the sampler."""
        count, waiting = sampler.picked_count(size, taken, VALUES.tidying_picks), ~free & ~self._answered
        tests = list(islice(sampler.in_turn(self.tests(number), free), count // 2 + (count == 1) * (taken % 2)))
        free = free & ~np.isin(np.arange(len(free)), tests)
        best = self._questions.pick(count - len(tests), free, np.flatnonzero(waiting))
        return [*tests, *best.tolist()], self._questions.scores() ** 4

    def tests(self, number: int) -> list[Iterable[int]]:
        """Rows that would put a young pattern, or an opinion, to the test."""
        unwanted = np.searchsorted(self.folds.rows, self.drops(self.given).questions(self.work.sample))
        return [
            unwanted,
            *picks.tests(self.fit.model, self.judged, self.fit.evidence),
            self._disputed(number),
        ]

    def _disputed(self, number: int) -> Ints:
        """Rows on which an opinion and the table differ: at random, from each column and reviewer in turn."""
        work = self.work
        lines = dissents(work.sample, self.ledger.opinions, [work.schema[name] for name in work.check])
        lines = lines[np.argsort(lottery(number, "disputed", lines[ROW].to_numpy()), kind="stable")]
        in_turn = lines.sort(pl.int_range(pl.len()).over("column", "by"), maintain_order=True)
        places: Ints = np.searchsorted(self.folds.rows, in_turn[ROW].unique(maintain_order=True).to_numpy())
        return places

    def status(self) -> Status:
        work, answers = self.work, self.ledger.answers
        status = self.with_wrong_cells(Status("", audited=int(self.audit.by_lot.sum())))
        if len(answers) >= work.engine.height:
            skipped = not settled(answers, work.check).all()
            return replace(
                status, should_stop=True, reason=f"Every row has been {'reviewed' if skipped else 'checked'}."
            )
        if status.wrong_cells is None:
            return Status("No row drawn by lot has been checked yet, so the wrong cells cannot be counted.")
        best = float(self._questions.scores()[~self._answered].max(initial=0)) * work.sample.height / work.engine.height
        return stopping.for_table(status, work.engine.height * len(work.check), best)

    def with_wrong_cells(self, status: Status) -> Status:
        work, answers, rows = self.work, self.ledger.answers, self.folds.rows
        done = settled(answers, work.check)
        if not (unchecked := (work.engine.height - int(done.sum())) * len(work.check)):
            return replace(status, wrong_cells=0, wrong_cells_interval=(0, 0))
        if not self.audit.by_lot.any():
            return status
        doubt = doubt_left(self.opinions.added_to(self._proposals(self.calibration), work.sample), rows, work.check)
        foreseen, missed = float(doubt[~np.isin(rows, answers.rows[done])].sum()), np.zeros(len(answers))
        for at, proposals in self._held_out_proposals.items():
            held = answers.only(fold := self.cross_fit[at].answers)
            missed[fold] = unforeseen(held, self.opinions.without(at).added_to(proposals, held.seen))
        left = cells_left(foreseen * work.engine.height / len(rows), missed, self.audit, unchecked)
        return replace(status, wrong_cells=left.value, wrong_cells_interval=left.interval)

    def model(self, *, quick: bool = False) -> LinearModel:
        _no_model()

    def arrivals_model(self, repair: Callable[[Block], Block]) -> LinearModel:
        _no_model()

    def versioner(self) -> Callable[[Block], Block]:
        _no_model()

    def _proposals(self, calibration: Calibration) -> Proposals:
        """For the sample."""
        posteriors = {name: each.posterior for name, each in self.judged.items()}
        return Proposer(self.fit.model, calibration).combined(self.fit.of_text, self.fit.evidence.table, posteriors)

    @cached_property
    def _questions(self) -> Questions:
        uncalibrated = Proposer(self.fit.model, Calibration({}))

        def propose(block: Block) -> Proposals:
            return self._proposals(uncalibrated.calibration) if block is self.work.sample else uncalibrated(block)

        return open_questions(self.fit.model.text.built_in, propose, self.ledger.answers, self.work.check)

    @cached_property
    def _answered(self) -> Mask:
        """Of the sample's rows."""
        return np.isin(self.folds.rows, self.ledger.answers.rows)


def _no_model() -> NoReturn:
    raise WorkError("This loop has no target, so it has no model. Start one with `target=` to train a model.")
