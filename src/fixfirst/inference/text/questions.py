"""What is still open about a table, and which rows would answer most of it.

A *question* is something that one answer bears on and many cells hang on: whether a fault is real, what a group's
value is, or whether cells of a look that nobody has checked are right. Its worth is the cells that it would settle.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from fixfirst.answers import Answers
from fixfirst.arrays import Floats, Ints, Mask
from fixfirst.channels.text.columns import checked_columns
from fixfirst.channels.text.looks import mark_rates, sample_looks
from fixfirst.channels.text.weigher import SURE, Case, Verdict, Weigher
from fixfirst.inference.text.repairs import TextRepairs
from fixfirst.proposals import Proposals
from fixfirst.tables.schema import ROW, Block

ASKED = 0.15  # what is left of a question's worth once a row of the batch bears on it
MOST_PASSES = 25  # over the cells, to pick one batch

Stake = tuple[Hashable, float, float]  # a question, the cells of a class that hang on it, and how far they bear on it


@dataclass(frozen=True, eq=False)
class Questions:
    """Cells fall in classes, and each class bears on some questions."""

    height: int
    rows: Ints  # of each cell
    classes: Ints
    bearers: Ints  # of each link: the class,
    questions: Ints  # the question,
    bearings: Floats  # and its strength
    worth: Floats  # of each question

    def scores(self, worth: Floats | None = None) -> Floats:
        """The cells that an answer on each row is expected to settle."""
        worth = self.worth if worth is None else worth
        by_class = np.bincount(self.bearers, worth[self.questions] * self.bearings, self.classes.max(initial=0) + 1)
        return np.bincount(self.rows, by_class[self.classes], self.height).astype(np.float64)

    def pick(self, count: int, free: Mask, beside: Ints) -> Ints:
        """The best of the free rows, one after another, each for what those before it and `beside` it leave open."""
        worth, free, picked = self.worth.copy(), free.copy(), beside[:0]
        count, latest = min(count, int(free.sum())), beside
        while len(picked) < count:
            links = np.isin(self.bearers, self.classes[np.isin(self.rows, latest)])
            np.multiply.at(worth, self.questions[links], 1 - (1 - ASKED) * self.bearings[links])
            scores = np.where(free, self.scores(worth), -1.0)
            size = min(count // MOST_PASSES + 1, count - len(picked))
            latest = np.argsort(-scores, kind="stable")[:size] if size > 1 else scores.argmax(axis=0, keepdims=True)
            free[latest], picked = False, np.append(picked, latest)
        return picked


class _Builder:
    def __init__(self) -> None:
        self.numbers: dict[Hashable, int] = {}
        self.worth: dict[int, float] = defaultdict(float)
        self.links: list[tuple[int, int, float]] = []
        self.rows, self.classes, self.count = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)], 0

    def add(self, rows: Ints, which: Ints, stakes: list[list[Stake]]) -> None:
        """`stakes` are by class, and `which` is each row's class."""
        for at, found in enumerate(stakes, self.count):
            for question, stake, bearing in found:
                number = self.numbers.setdefault(question, len(self.numbers))
                self.worth[number] += stake
                self.links.append((at, number, bearing))
        kept = np.array([bool(found) for found in stakes], bool)[which]
        self.rows.append(rows[kept])
        self.classes.append(which[kept] + self.count)
        self.count += len(stakes)

    def built(self, height: int, scale: float) -> Questions:
        bearers, questions, bearings = np.array(self.links).reshape(-1, 3).T
        worth = scale * np.array([self.worth[number] for number in range(len(self.numbers))])
        rows, classes = np.concatenate(self.rows), np.concatenate(self.classes)
        return Questions(height, rows, classes, bearers.astype(int), questions.astype(int), bearings, worth)


def open_questions(
    repairs: TextRepairs, propose: Callable[[Block], Proposals], answers: Answers, check: Iterable[str]
) -> Questions:
    """Over the rows of the table's sample, and the columns that the reviewer can check. `propose` has the last word."""
    table, builder = repairs.table, _Builder()
    assert table is not None
    sample, columns = table.sample, [column for column in table.columns if column.name in check]
    for (name, cases, rows, which), verdicts in repairs.verdicts(sample):
        if name in check:
            each = zip(cases, verdicts, np.bincount(which).tolist(), strict=True)
            builder.add(rows, which, [_stakes(name, repairs.weighers[name], *case) for case in each])
    proposals = propose(sample).partition_by("column", as_dict=True)
    foreseen = set(propose(answers.seen).filter(pl.col("confidence") >= 0.5).select(ROW, "column").rows())
    checked = checked_columns(answers, columns)
    for column in columns:
        name, mended = column.name, np.zeros(sample.height)
        if (own := proposals.get((name,))) is not None:
            mended[sample[ROW].search_sorted(own[ROW]).to_numpy()] = own["confidence"].to_numpy()
        looks, which = table.kept(sample_looks, name)
        missed = [(row, name) not in foreseen for row in answers.rows.tolist()]
        rates = mark_rates(table, column, checked[name], missed)
        left = zip(looks, np.bincount(which, 1 - mended).tolist(), strict=True)
        stakes: list[list[Stake]] = [[((name, mark), n * rates[mark], 1.0) for mark in look] for look, n in left]
        builder.add(np.arange(sample.height), which, stakes)
    return builder.built(sample.height, table.engine.height / sample.height)


def _stakes(name: str, weigher: Weigher, case: Case, verdict: Verdict | None, cells: int) -> list[Stake]:
    """An answer tests the faults offered for its cell, and settles the cells with its text, or in its group."""
    if verdict is not None and verdict.barred:
        return []
    stakes: list[Stake] = [(unit, cells * unsure * claim, claim) for unit, unsure, claim in weigher.questions(case)]
    if verdict is not None:
        left = 1 - verdict.confidence if verdict.confidence >= SURE else min(verdict.doubt, 1 - verdict.confidence) / 2
        alike = next(filter(None, case.groups), 0) if verdict.fault.kind == "dependency" else case.text
        stakes.append(((name, "alike", alike), cells * left, 1.0))
    return stakes
