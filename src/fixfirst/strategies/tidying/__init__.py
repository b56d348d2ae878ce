"""Cleaning a table for its own sake: no target and no model.

Most rows of a batch are those whose answer would settle most cells. The others are drawn by lot, and from them comes
the count of wrong cells that are left.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NoReturn

import numpy as np

from fixfirst.answers import Answers
from fixfirst.arrays import Ints, Mask, lottery
from fixfirst.audit.cells import CellsLeft, Proposer, cells_left, doubt_left, surprises
from fixfirst.audit.draws import Draw, draw_by_lot
from fixfirst.errors import WorkError
from fixfirst.inference.text import Questions, open_questions
from fixfirst.patterns import Pattern
from fixfirst.status import Status
from fixfirst.strategies.base import Ledger, Work
from fixfirst.strategies.tidying.teaching import Teacher, Teaching, settled_rows
from fixfirst.tables.schema import ROW, Block
from fixfirst.unwanted import fit_drops

BATCH = 10  # each answer teaches much, so small batches waste the fewest
BY_LOT = 0.4
LEAST_AUDIT = 20  # rows drawn by lot before any advice to stop
CLEAN_ENOUGH = 0.001  # the share of cells that may be wrong, at the interval's upper end, in a table called clean
WORTH_ASKING = 2.0  # cells that the best row's answer must be expected to settle


@dataclass(frozen=True)
class Tidying:
    """The strategy of a loop with no target."""

    name: ClassVar[str] = "tidying"
    rules_first: ClassVar[bool] = True

    def start(self, work: Work) -> "TidyingLearner":
        return TidyingLearner(Teacher(work))


@dataclass(frozen=True, eq=False)
class TidyingLearner:
    teacher: Teacher

    def lesson(self, ledger: Ledger) -> "TidyingLesson":
        return TidyingLesson(self.teacher.work, ledger, Teaching(self.teacher, ledger))


@dataclass(frozen=True, eq=False)
class TidyingLesson:
    work: Work
    ledger: Ledger
    teaching: Teaching

    def draw(self, number: int, size: int | None, taken: Ints) -> Draw:
        size, height = BATCH if size is None else size, self.work.engine.height
        rows = self.work.sample[ROW].to_numpy()
        free = ~np.isin(rows, taken)
        if free.sum() < min(size, height - len(taken)):  # the sample is used up
            rest = np.setdiff1d(np.arange(height), taken)
            at, chances = draw_by_lot(np.ones(len(rest)), lottery(self.work.seed, f"audit {number}", rest), size)
            return Draw(number, rest[at], np.ones(len(at), bool), chances)
        # Batches of one or two rows take turns, so that they too have their share of the audit.
        lots = int(BY_LOT * (len(taken) + size) + 0.5) - int(BY_LOT * len(taken) + 0.5)
        drops = fit_drops(self.work.sample, self.work.schema, self.ledger.answers, self.ledger.decisions)
        asked = np.searchsorted(rows, np.setdiff1d(drops.questions(self.work.sample), taken, True))[: size - lots]
        free[asked] = False
        picked = self._questions.pick(size - lots - len(asked), free, np.flatnonzero(~free & ~self._answered))
        picked = np.append(asked, picked).astype(np.int64)
        free[picked] = False
        left = np.flatnonzero(free)
        scores = self._questions.scores()[left] ** 2 + 1e-9
        appeal = 1 + scores / scores.mean() if len(left) else scores
        at, chances = draw_by_lot(appeal, lottery(self.work.seed, f"audit {number}", rows[left]), lots)
        chances = chances * len(left) / max(height - len(taken) - len(picked), 1)
        by_lot = np.arange(len(picked) + len(at)) >= len(picked)
        return Draw(number, rows[np.append(picked, left[at])], by_lot, np.append(np.ones(len(picked)), chances))

    def status(self) -> Status:
        work, answers = self.work, self.ledger.answers
        audit = self.teaching.audit(answers)
        settled = settled_rows(answers, work.check)
        unchecked = (work.engine.height - int(settled.sum())) * len(work.check)
        audited = int(audit.by_lot.sum())
        if not unchecked:
            return Status(
                "Every row has been checked.", True, wrong_cells=0, wrong_cells_interval=(0, 0), audited=audited
            )
        if not audited:
            return Status("No row drawn by lot has been checked yet, so the wrong cells cannot be counted.")
        rows = work.sample[ROW].to_numpy()
        doubt = doubt_left(self.teaching.propose(work.sample), rows, work.check)
        foreseen = float(doubt[~np.isin(rows, answers.rows[settled])].sum()) * work.engine.height / len(rows)
        left = cells_left(foreseen, surprises(answers, audit, self._proposer_from), audit, unchecked)
        stop, reason = self._advice(left, audited)
        return Status(reason, stop, wrong_cells=left.count, wrong_cells_interval=left.interval, audited=audited)

    def patterns(self) -> list[Pattern]:
        return self.teaching.patterns()

    def proposer(self, *, with_target: bool) -> Proposer:
        return self.teaching.propose

    def model(self, *, quick: bool = False) -> NoReturn:
        _no_model()

    def arrivals_model(self, repair: Callable[[Block], Block]) -> NoReturn:
        _no_model()

    def versioner(self) -> NoReturn:
        _no_model()

    def _advice(self, left: CellsLeft, audited: int) -> tuple[bool, str]:
        low, high = left.interval
        count = f"About {left.count:,.0f} wrong cells are left ({low:,.0f} to {high:,.0f})."
        if audited < LEAST_AUDIT:
            return False, f"{count} Go on: only {audited} rows drawn by lot have been checked."
        if high <= CLEAN_ENOUGH * self.work.engine.height * len(self.work.check):
            return True, f"{count} That is under one cell in {1 / CLEAN_ENOUGH:,.0f}."
        best = float(self._questions.scores()[~self._answered].max(initial=0))
        if best < WORTH_ASKING * self.work.engine.height / self.work.sample.height:
            return True, f"{count} No pattern is left to learn: each further answer would mend only its own row."
        return False, f"{count} Go on: the next answer may settle about {best:,.0f} cells."

    def _proposer_from(self, answers: Answers) -> Proposer:
        return replace(self.teaching, ledger=replace(self.ledger, answers=answers)).propose

    @cached_property
    def _questions(self) -> Questions:
        return open_questions(self.teaching.text, self.teaching.propose, self.ledger.answers, self.work.check)

    @cached_property
    def _answered(self) -> Mask:
        """Of the sample's rows."""
        return np.isin(self.work.sample[ROW].to_numpy(), self.ledger.answers.rows)


def _no_model() -> NoReturn:
    raise WorkError("This loop has no target, so it has no model. Start one with `target=` to train a model.")
