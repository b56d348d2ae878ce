"""The demo's table, cleaned batch by batch and scored against its truth."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from fixfirst.demo.loans import ID, TARGET, reviewer, tables
from fixfirst.loop import Loop
from fixfirst.patterns import Pattern
from fixfirst.status import Status

BATCHES = (5, 5, 10, 30, 50, 100, 100, 100)  # small at first, where most is learned


@dataclass(frozen=True)
class Round:
    status: Status
    patterns: list[Pattern]
    # Only a demo can know these two: they are measured against the truth, which the loop never sees.
    wrong_cells: int
    accuracy: float  # on new, clean loans


def rounds() -> Iterator[Round]:
    """The state before any answer, and after each batch until the advice is to stop."""
    dirty, truth = tables()
    loop = Loop(dirty, target=TARGET, id=ID)

    def measured() -> Round:
        wrong = sum(int(column.ne_missing(truth[column.name]).sum()) for column in loop.cleaned())
        return Round(loop.status(), loop.patterns(), wrong, _accuracy(loop))

    yield measured()
    for size in BATCHES:
        loop.submit(reviewer(loop.next_batch(size)))
        yield measured()
        if loop.status().should_stop:
            return


def best_accuracy() -> float:
    """What cleaning every row would give."""
    return _accuracy(Loop(tables()[1], target=TARGET, id=ID))


def _accuracy(loop: Loop) -> float:
    _, new = tables(seed=1)
    right = pl.Series(loop.model.predict(new.drop(TARGET)).tolist()) == new[TARGET]
    return int(right.sum()) / new.height
