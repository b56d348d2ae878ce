"""What answers teach a loop with no target: faults in text always, and faults in numbers once an answer shows one."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from fixfirst.answers import Answers
from fixfirst.arrays import Mask
from fixfirst.audit.cells import Proposer
from fixfirst.audit.draws import Audit
from fixfirst.inference.text import TextEvidence, TextRepairs
from fixfirst.patterns import Pattern
from fixfirst.strategies.base import Ledger, Work
from fixfirst.tables.patches import patched
from fixfirst.tables.schema import Column

# The faults in values need scipy and LightGBM, which a table with none of them should not wait for.
if TYPE_CHECKING:
    from fixfirst.faults.learning import Learning, Study

MOST_LEVELS = 100  # of a category that may tell where a fault in numbers lies
LEAST_SHOWN = 2  # corrections in one column; one alone may be mistyped


def settled_rows(answers: Answers, check: tuple[str, ...]) -> Mask:
    """The answers that leave nothing open in their row."""
    return np.asarray(answers.checked.select(check).to_numpy().all(axis=1) | answers.said("drop"))


@dataclass(frozen=True, eq=False)
class Teacher:
    work: Work

    @cached_property
    def text(self) -> TextEvidence:
        return TextEvidence(self.work.schema, self.work.sample, self.work.engine, self.work.check)

    @cached_property
    def study(self) -> "Study":
        from fixfirst.faults.learning import Study

        def useful(column: Column) -> bool:
            few = column.role == "category" and len(self.text.table.vocabulary(column.name).tally) <= MOST_LEVELS
            return few or column.role == "number"

        work = self.work
        columns = tuple(c if useful(c) else replace(c, role="ignored") for c in work.schema.columns)
        study = Study(replace(work.schema, columns=columns), work.sample, work.engine, work.seed)
        study.text = self.text
        return study


@dataclass(frozen=True, eq=False)
class Teaching:
    teacher: Teacher
    ledger: Ledger

    @cached_property
    def text(self) -> TextRepairs:
        return self.teacher.text.learn(self.ledger.answers, self.ledger.decisions)

    @cached_property
    def propose(self) -> Proposer:
        if not self._numbers:
            return self.text.propose
        from fixfirst.strategies.learned.rows import Proposer as Stages

        repairs = self._learning.repairs
        weighers = {name: weigher for name, weigher in repairs.weighers.items() if name in self._numbers}
        return Stages(self.text, replace(repairs, weighers=weighers))

    def patterns(self) -> list[Pattern]:
        return sorted([*self.text.patterns(), *self._of_values], key=lambda pattern: -pattern.rows)

    def audit(self, answers: Answers) -> Audit:
        work = self.teacher.work
        return Audit.of(answers, self.ledger.draws, settled_rows(answers, work.check), work.engine.height)

    @cached_property
    def _numbers(self) -> list[str]:
        """The columns in which the reviewer has put one number for another, and the text gave no warning."""
        answers = self.ledger.answers
        columns = [c for c in self.teacher.work.schema.columns if c.role == "number"]
        if not (columns := [c for c in columns if answers.changed(c.name).sum() >= LEAST_SHOWN]):
            return []
        seen = patched(answers.seen, self.text.propose(answers.seen).filter(pl.col("confidence") >= 0.5))
        before, after = (rows.select(c.values().alias(c.name) for c in columns) for rows in (seen, answers.truth))
        wrong = {c.name: before[c.name].ne_missing(after[c.name]) & before[c.name].is_not_null() for c in columns}
        return [name for name in wrong if (wrong[name] & answers.checked[name]).sum() >= LEAST_SHOWN]

    @cached_property
    def _learning(self) -> "Learning":
        answers, decisions = self.ledger.answers, self.ledger.decisions
        learning = self.teacher.study.learn(answers, decisions, lambda some: self.audit(some).weights)
        vars(learning)["text"] = self.text  # it would learn the same again
        return learning

    @cached_property
    def _of_values(self) -> list[Pattern]:
        if not self._numbers:
            return []
        from fixfirst.faults.describing import patterns

        return [p for p in patterns(self._learning) if len(p.columns) > 1 or p.columns[0] in self._numbers]
