"""What is still open about a table, and which rows would answer most of it.

A *question* is something that one answer bears on and many cells hang on: whether a fault is real, what a group's
value is, or whether cells of a look that nobody has checked are right. Its worth is the cells that it would settle.
"""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from fixfirst.arrays import Floats, Ints, Mask
from fixfirst.faults.answers import Answers
from fixfirst.faults.text.columns import Checked, Vocabulary, checked_columns, outline
from fixfirst.faults.text.repairs import TextRepairs
from fixfirst.faults.text.table import Table
from fixfirst.faults.text.weigher import SURE, Case, Verdict
from fixfirst.tables.schema import Block, Column

# The chance that cells with an unchecked look are wrong, and in a way that one answer reveals.
ODD_LOOK, USUAL_LOOK, LEVEL, MAGNITUDE = 0.3, 0.05, 0.02, 0.03
ASKED = 0.15  # what is left of a question's worth once a row of the batch bears on it
USUAL = 0.7  # the share of a column that makes a look its usual one
MOST_LEVELS = 30
MOST_PASSES = 25  # over the cells, to pick one batch

Bearing = Iterable[tuple[Hashable, float]]  # questions, and how far an answer on a cell bears on each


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
            latest = np.argsort(-scores, kind="stable")[:size] if size > 1 else scores.argmax(keepdims=True)
            free[latest], picked = False, np.append(picked, latest)
        return picked


class _Builder:
    def __init__(self) -> None:
        self.numbers: dict[Hashable, int] = {}
        self.worth: Counter[int] = Counter()
        self.links: list[tuple[int, int, float]] = []
        self.rows, self.classes, self.count = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)], 0

    def add(self, rows: Ints, which: Ints, stakes: list[list[tuple[Hashable, float, float]]]) -> None:
        """`stakes`, for each class of these cells: a question, the cells that hang on it here, and the bearing."""
        for at, found in enumerate(stakes, self.count):
            for question, stake, bearing in found:
                number = self.numbers.setdefault(question, len(self.numbers))
                self.worth[number] += stake  # type: ignore[assignment]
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


def open_questions(table: Table, repairs: TextRepairs, answers: Answers, check: Iterable[str]) -> Questions:
    """Over the rows of the table's sample, and the columns that the reviewer can check."""
    sample, builder = table.sample, _Builder()
    columns = [column for column in table.columns if column.name in check]
    mended = {column.name: np.zeros(sample.height) for column in columns}
    for (name, cases, rows, which), verdicts in repairs.verdicts(sample):
        if name in mended:
            counts, weigher = np.bincount(which).tolist(), repairs.weighers[name]
            stakes = [
                [
                    *((unit, n * unsure * claim, claim) for unit, unsure, claim in weigher.questions(case)),
                    *_own(name, case, verdict, n),
                ]
                for case, verdict, n in zip(cases, verdicts, counts, strict=True)
            ]
            builder.add(rows, which, stakes)
            mended[name][rows] = np.array([verdict.confidence if verdict else 0.0 for verdict in verdicts])[which]
    foreseen = {(row, name) for row, name in repairs.propose(answers.seen).filter(pl.col("confidence") >= 0.5).select("_row", "column").rows()}  # fmt: skip
    checked = checked_columns(answers, columns)
    for column in columns:
        looks, which = table.kept(_sample_looks, column.name)
        missed = [(row, column.name) not in foreseen for row in answers.rows.tolist()]
        rates = _rates(table, column, checked[column.name], missed, looks, np.bincount(which) / sample.height)
        left = np.bincount(which, 1 - mended[column.name]).tolist()
        stakes = [
            [((column.name, mark), n * rates[mark], 1.0) for mark in marks]
            for marks, n in zip(looks, left, strict=True)
        ]
        builder.add(np.arange(sample.height), which, stakes)
    return builder.built(sample.height, table.engine.height / sample.height)


def _own(name: str, case: Case, verdict: Verdict | None, cells: int) -> list[tuple[Hashable, float, float]]:
    """An answer settles the cells with the same text, or in the same group."""
    if verdict is None:
        return []
    left = 1 - verdict.confidence if verdict.confidence >= SURE else min(verdict.doubt, 0.5)
    shared = next((group for group in case.groups if group), 0) if verdict.fault.kind == "dependency" else case.text
    return [((name, "own", shared), cells * left, 1.0)]


Look = tuple[str, ...]  # the marks of a cell, each of which it shares with others


def _looks(texts: pl.Series, table: Table, column: Column) -> tuple[list[Look], Ints]:
    """The distinct looks of some texts, and which each has."""
    levels = [text for text in table.vocabulary(column.name).values[1 : MOST_LEVELS + 1]]
    levels = [text for text in levels if table.vocabulary(column.name).common(text)]
    text = pl.col("text")
    masked = text.str.replace_all(r"\d+", "9").str.replace_all(r"\p{Lu}+", "A").str.replace_all(r"[a-z]+", "a")
    digits = text.str.extract(r"^-?(\d+)").str.len_bytes() if column.role == "number" else pl.lit(None)
    if column.role != "number" and _of_one_length(table.vocabulary(column.name)):
        digits = text.str.len_chars()
    found = texts.to_frame("text").select(mask=masked, level=pl.when(text.is_in(levels)).then(text), digits=digits)
    numbered = found.select(pl.struct(pl.all()).rank("dense")).to_series().to_numpy().astype(np.int64) - 1
    looks = []
    for masked_text, level, size in found[np.unique(numbered, return_index=True)[1]].rows():
        shape = outline(masked_text)
        marks = {"c" + (char if char.isascii() else "…") for char in set(masked_text) - set("9Aa ")}
        marks |= {"c  "} if "  " in f" {masked_text} " and masked_text else set()
        parts = [*sorted(marks), "o" + shape] if not shape.startswith("…") else sorted(marks)
        looks.append((*parts, *(["v" + level] if level else []), *([f"n{size}"] if size else [])))
    distinct = {look: at for at, look in enumerate(dict.fromkeys(looks))}
    return list(distinct), np.array([distinct[look] for look in looks], np.int64)[numbered]


def _of_one_length(vocabulary: Vocabulary) -> bool:
    lengths = Counter(map(len, vocabulary.typical.elements()))
    return len(vocabulary.tally) > MOST_LEVELS and max(lengths.values()) > USUAL * lengths.total()


def _sample_looks(table: Table, name: str) -> tuple[list[Look], Ints]:
    column: Column = table.schema[name]
    sample: Block = table.sample
    texts = sample.select(column.text().fill_null("")).to_series()
    distinct = texts.unique().sort()
    looks, which = _looks(distinct, table, column)
    return looks, which[texts.rank("dense").to_numpy() - 1]


def _rates(
    table: Table, column: Column, checked: Checked, missed: list[bool], looks: list[Look], shares: Floats
) -> dict[str, float]:
    """For each mark: the share of its cells that one more answer would put right. It falls fast as answers come in."""
    answered: Counter[str] = Counter()
    unexplained: Counter[str] = Counter()
    own, which = _looks(pl.Series(checked.seen, dtype=pl.String), table, column) if checked.seen else ([], [])
    for at, seen, truth, unforeseen in zip(which, checked.seen, checked.truth, missed, strict=True):
        answered.update(own[at] if truth is not None else ())
        unexplained.update(own[at] if truth not in (None, seen) and unforeseen else ())
    common: Counter[str] = Counter()
    for look, share in zip(looks, shares.tolist(), strict=True):
        common.update(dict.fromkeys(look, share))
    kinds = sum(mark[0] == "o" and share > 0.002 for mark, share in common.items())
    sized = any(mark[0] == "n" and share > USUAL for mark, share in common.items())
    rates = {}
    for mark, share in common.items():
        odd = USUAL_LOOK if share > USUAL else ODD_LOOK * (min(1.0, 5 / max(kinds, 1)) if mark[0] == "o" else 0.3)
        first = {"v": LEVEL, "n": odd if sized else MAGNITUDE}.get(mark[0], odd)
        again = (
            unexplained[mark]
            / max(answered[mark], 1)
            * 0.25 ** unexplained[mark]
            / (1 + answered[mark] - unexplained[mark]) ** 2
        )
        rates[mark] = first / (1 + answered[mark]) ** 3 + again
    return rates
