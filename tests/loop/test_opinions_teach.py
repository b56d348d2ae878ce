import numpy as np
import polars as pl
import pytest

import fixfirst

ROWS = 3000


@pytest.fixture(scope="module")
def labels():
    """The table, with three labels in ten flipped, and the true labels."""
    random = np.random.default_rng(0)
    x, z = random.normal(size=(ROWS, 2)).round(2).T
    true = 1.5 * x - z + random.logistic(size=ROWS) > 0
    seen, true = (pl.Series(np.where(each, "yes", "no")) for each in (true ^ (random.random(ROWS) < 0.3), true))
    return pl.DataFrame({"x": x, "z": z, "y": seen}), true


def taught(labels, opinions):
    dirty, true = labels
    loop = fixfirst.Loop(dirty, target="y")
    if opinions is not None:
        loop.submit(pl.DataFrame({"_row": range(ROWS), "y": opinions}), by="machine", trusted=False)
    loop.run(lambda batch: batch.with_columns(y=true[batch["_row"]]), budget=100, stop=False)
    return loop


def test_a_good_machine_halves_the_wrong_labels(labels):
    alone, helped = ((taught(labels, each).cleaned()["y"] != labels[1]).sum() for each in (None, labels[1]))
    assert helped < alone / 2


def test_a_machine_that_repeats_the_table_is_no_second_witness(labels):
    alone, echoed = (taught(labels, each).model.predict_proba(labels[0]) for each in (None, labels[0]["y"]))
    assert np.abs(alone - echoed).mean() < 0.03
