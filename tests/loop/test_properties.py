"""Seeded random sessions: batches, whole and partial answers, drops, skips, decisions and undo, in any order."""

import random

import numpy as np
import polars as pl
import pytest

import fixfirst
from fixfirst import demo

SETTINGS = [{"strategy": "learned"}, {"strategy": "dirtiness"}, {"strategy": None, "target": None}]
pytestmark = [
    pytest.mark.parametrize(("seed", "settings"), list(enumerate(SETTINGS))),
    pytest.mark.filterwarnings("ignore::fixfirst.AnswerWarning"),
]


@pytest.fixture(scope="module")
def tables():
    """Each faulty column costs a fit in every fold, so there is one of each kind."""
    return [
        table.select(demo.ID, "purpose", "age", "income", "credit_score", demo.TARGET) for table in demo.tables(1500)
    ]


def some_answers(rows, truth, dice):
    rows = dice.sample(rows, dice.randint(len(rows) // 2 + 1, len(rows)))
    columns = truth.columns[1:] if dice.random() < 0.7 else dice.sample(truth.columns[1:], 4)
    verdicts = dice.choices(["ok", "drop", "skip"], [18, 1, 1], k=len(rows))
    return truth[rows].select("_row", *columns, _answer=pl.Series(verdicts))


def play(loop, truth, dice):
    """One round, and now and then something else."""
    loop.next_batch(dice.randint(25, 50))
    loop.submit(some_answers(list(dice.choice(loop.outstanding()).waiting), truth, dice))
    match dice.randrange(4):
        case 0:
            loop.submit(some_answers(dice.sample(range(loop.height), 4), truth, dice))
        case 1:
            loop.undo(list(loop.verdicts())[:2])
        case 2 if patterns := loop.patterns():
            dice.choice([loop.accept, loop.reject])(dice.choice(patterns))


def everything(loop, truth):
    scores = loop.model.predict_proba(truth).tolist() if loop.schema.target else None
    return loop.status(), loop.batches(), loop.patterns(), loop.answers().rows(), loop.changes().rows(), scores


@pytest.fixture
def begin(start, dirty, rules, seed, settings):
    return lambda **more: start(dirty.head(500), seed=seed, rules=rules, **settings, **more)


@pytest.mark.slow
def test_resuming_equals_never_stopping(begin, truth, seed, tmp_path):
    steady, dice, same_dice = begin(), random.Random(seed), random.Random(seed)
    begin(dir=tmp_path)
    for _ in range(3):
        play(steady, truth, dice)
        steady.status()  # looking changes nothing either
        play(fixfirst.Loop.open(tmp_path), truth, same_dice)
    resumed = fixfirst.Loop.open(tmp_path)
    assert everything(resumed, truth) == everything(steady, truth)
    assert resumed.history() == steady.history()


@pytest.mark.slow
def test_undo_restores_the_exact_earlier_state(begin, truth, seed):
    loop, dice = begin(), random.Random(seed)
    play(loop, truth, dice)
    rows = [*loop.next_batch(30)["_row"], *list(loop.verdicts())[:5]]
    before = everything(loop, truth), loop.history()
    loop.submit(some_answers(rows, truth.with_columns(pl.col("age") + 1), dice))
    loop.submit(some_answers(rows, truth.with_columns(pl.col("age") + 2), dice))
    assert (everything(loop, truth), loop.history()) != before
    loop.undo()
    loop.undo()
    assert (everything(loop, truth), loop.history()) == before


@pytest.mark.slow
def test_changes_applied_to_the_table_give_cleaned(begin, dirty, truth, seed, tmp_path):
    loop, dice = begin(), random.Random(seed)
    for _ in range(2):
        play(loop, truth, dice)
    for confidence in (0.5, 0.9):
        cells = dict(enumerate(dirty.head(500).cast(pl.String).to_dicts()))
        for row, column, old, new, _, _ in loop.changes(confidence).rows():
            if column is None:
                del cells[row]
            else:
                assert cells[row][column] == old != new
                cells[row][column] = new
        cleaned = loop.cleaned(confidence)
        assert cleaned.cast(pl.String).equals(pl.DataFrame(list(cells.values())))
    loop.export(tmp_path / "cleaned.parquet")
    assert pl.read_parquet(tmp_path / "cleaned.parquet").equals(cleaned)
    assert np.all(np.diff(cleaned[demo.ID].str.slice(1).cast(int)) > 0)
