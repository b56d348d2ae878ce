"""What is still open about a table, and which rows would answer most of it: a greedy value of information.

A *question* is something that one answer bears on and many cells hang on: whether a stratum's fault is real, what a
text or a group stands for, or whether cells of a shape that nobody has checked are right. Its worth is the cells that
it would settle.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass

import numpy as np
import polars as pl

from fixfirst.answers import Answers
from fixfirst.arrays import Floats, Ints, Mask
from fixfirst.channels.text import Candidate
from fixfirst.hyperparameters.text import TEXT
from fixfirst.inference.text.calibration import Calibration, by_stratum
from fixfirst.inference.text.posterior import Repair
from fixfirst.inference.text.repairs import TextRepairs
from fixfirst.inference.text.shapes import MOST_LEVELS, Answered, probe_traits, traits, yields
from fixfirst.priors.cells import encode
from fixfirst.proposals import DEFAULT_CONFIDENCE, Proposals
from fixfirst.tables.schema import ROW, Block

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
            np.multiply.at(worth, self.questions[links], 1 - (1 - TEXT.asked) * self.bearings[links])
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

    def built(self, height: int, places: Ints, scale: float) -> Questions:
        bearers, questions, bearings = np.array(self.links).reshape(-1, 3).T
        worth = scale * np.array([self.worth[number] for number in range(len(self.numbers))])
        rows, classes = np.concatenate(self.rows), np.concatenate(self.classes)
        return Questions(height, places[rows], classes, bearers.astype(int), questions.astype(int), bearings, worth)


def open_questions(
    repairs: TextRepairs, propose: Callable[[Block], Proposals], answers: Answers, check: Collection[str]
) -> Questions:
    """Over the rows of the table's sample, and the columns that the reviewer can check.

    `propose` makes the repairs of all stages. In a large sample only evenly spaced rows are scored.
    """
    assert repairs.origin is not None
    (table, scale, _, probe, sample), builder = repairs.origin, _Builder()
    for column in repairs.judge(probe, [name for name in repairs.posteriors if name in check]):
        calibration, counts = repairs.posteriors[column.name].calibration, np.bincount(column.cases).tolist()
        cases = zip(column.texts, column.candidates, column.repairs, counts, strict=True)
        builder.add(column.rows, column.cases, [_stakes(column.name, calibration, *case) for case in cases])
    proposals = propose(probe.block).partition_by("column", as_dict=True)
    foreseen = set(propose(answers.seen).filter(pl.col("confidence") >= 0.5).select(ROW, "column").rows())
    for name in (column.name for column in table.columns if column.name in check):
        mended = np.zeros(probe.height)
        if (own := proposals.get((name,))) is not None:
            mended[probe.block[ROW].search_sorted(own[ROW]).to_numpy()] = own["confidence"].to_numpy()
        shapes, which, shares = probe.cached(probe_traits, table, name)
        checked = np.flatnonzero(answers.checked[name].to_numpy())
        seen = traits(table, name, encode(answers.seen, table.schema[name]).at(checked))
        cells = zip(seen, answers.changed(name)[checked].tolist(), answers.rows[checked].tolist(), strict=True)
        answered = [Answered(each, wrong, wrong and (row, name) not in foreseen) for each, wrong, row in cells]
        levels = table.schema[name].role == "category" and len(table.vocabulary(name).tally) < 2 * MOST_LEVELS
        rates = yields(shares, answered, levels=levels)
        left = zip(shapes, np.bincount(which, 1 - mended, len(shapes)).tolist(), strict=True)
        stakes: list[list[Stake]] = [[((name, t), n * rates[t], 1.0) for t in each] for each, n in left]
        builder.add(np.arange(probe.height), which, stakes)
    places = sample.block[ROW].search_sorted(probe.block[ROW]).to_numpy()
    return builder.built(sample.height, places, scale * table.height / probe.height)


def _stakes(
    name: str, calibration: Calibration, text: str, candidates: list[Candidate], repair: Repair | None, cells: int
) -> list[Stake]:
    """An answer tests the strata of its cell's candidates, and settles the cells that would get the same repair."""
    if repair is not None and repair.barred:
        return []
    stakes: list[Stake] = []
    sure = repair is not None and repair.confidence >= DEFAULT_CONFIDENCE
    for own, rivals in by_stratum(candidates).items():
        claimed = 1 - 1 / (1 + sum(candidate.ratio for candidate in rivals))
        uncertainty = 0.0 if sure and repair and own[0] != repair.path[0].candidate.fault.family else 1.0
        uncertainty *= calibration.belief(own, rivals[0].fault.prior).uncertainty
        question = own if own[0] in calibration.families else own[0]  # the first answer tests the whole family
        stakes.append((question, cells * uncertainty * claimed, claimed))
    if repair is not None:
        left = 1 - repair.confidence if sure else min(repair.doubt, 1 - repair.confidence) / 2
        alike = repair.value if repair.path[0].candidate.fault.channel.reads else text
        stakes.append(((name, "alike", alike), cells * left, 1.0))
    return stakes
