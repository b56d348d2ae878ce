"""A user's own channels and strategy."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fixfirst import Loop, WorkError
from fixfirst.channels import Candidates, Fault
from fixfirst.strategies import Learned


class Squared(Fault):
    kind = "squared"

    def __init__(self, column):
        self.column = column

    def candidates(self, rows):
        seen = rows.get(self.column)
        return Candidates(np.sqrt(np.where(seen >= 1000, seen - 1000, np.nan)))

    def describe(self):
        return f"{self.column} holds 1000 plus its square"


class Squares:
    def fit(self, corrections):
        return [Squared(corrections.column.name)] if corrections.column.role == "number" else []


def test_an_own_channel_repairs_and_is_given_again(review, tmp_path):
    rng = np.random.default_rng(0)
    side = rng.integers(10, 90, 600).astype(float)
    truth = pd.DataFrame({"side": side, "y": side + rng.normal(0, 30, 600)})
    dirty = truth.assign(side=np.where(np.arange(600) % 4, side, 1000 + side**2))
    loop = Loop(dirty, "y", channels=[Squares()], dir=tmp_path)
    status = review(loop, truth)
    assert "1000 plus its square" in loop.patterns()[0].sentence
    assert (loop.cleaned().side == side).mean() > 0.98
    assert "channels=[...]" in Loop.open(tmp_path).status().reason
    assert Loop.open(tmp_path, channels=[Squares()]).status() == status


class InOrder:
    """The default strategy, with each batch in the table's order."""

    name, rules_first = "in order", True

    def start(self, work):
        self.learner = Learned().start(work)
        return self

    def lesson(self, ledger):
        return SortedLesson(self.learner.lesson(ledger))


class SortedLesson:
    def __init__(self, lesson):
        self.lesson = lesson

    def __getattr__(self, name):
        return getattr(self.lesson, name)

    def draw(self, number, size, taken):
        draw = self.lesson.draw(number, size, taken)
        order = draw.rows.argsort()
        return replace(draw, rows=draw.rows[order], by_lot=draw.by_lot[order], chances=draw.chances[order])


def test_an_own_strategy_chooses_the_rows(crossed, tmp_path):
    loop = Loop(crossed(300), "y", strategy=InOrder(), dir=tmp_path)
    batch = loop.next_batch(30)
    assert batch["_row"].is_monotonic_increasing
    loop.submit(batch)
    with pytest.raises(WorkError, match="your own strategy 'in order'"):
        Loop.open(tmp_path).next_batch()
    assert Loop.open(tmp_path, strategy=InOrder()).status() == loop.status()
