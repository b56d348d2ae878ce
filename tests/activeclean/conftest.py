import numpy as np
import polars as pl
import pytest

import fixfirst


@pytest.fixture(params=["activeclean", "activeclean-detector", "activeclean-gradient", "dirtiness"])
def name(request):
    return request.param


def _tables(rows=600, kind="binary", seed=0):
    """A dirty table and its truth. In a third of the rows, most of them from the north, `size` has lost its sign."""
    rng = np.random.default_rng(seed)
    size, weight, region = rng.normal(2, 1, rows), rng.normal(size=rows), rng.choice(["north", "south", "west"], rows)
    signal = 2 * (size - 2) - weight + (region == "west") + rng.logistic(scale=0.6, size=rows)
    labels = {"binary": np.where(signal > 0, "yes", "no"), "three": np.array(list("abc"))[np.digitize(signal, [-1, 1])]}
    truth = pl.DataFrame({"size": size, "weight": weight, "region": region, "y": labels.get(kind, signal)})
    faulty = rng.random(rows) < np.where(region == "north", 0.9, 0.03)
    return truth.with_columns(size=np.where(faulty, -size, size)), truth


@pytest.fixture
def tables():
    return _tables


@pytest.fixture
def review():
    def answer(loop: fixfirst.Loop, truth: pl.DataFrame, size: int | None, rounds: int = 1) -> list[list[int]]:
        """Answer some batches from the truth, and return their rows."""
        batches = []
        for _ in range(rounds):
            batches.append(loop.next_batch(size)["_row"].to_list())
            loop.submit(truth.with_row_index("_row")[batches[-1]])
        return batches

    return answer
