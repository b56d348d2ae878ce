import numpy as np
import polars as pl
import pytest
from sklearn.impute import KNNImputer

from fixfirst.evidence.neighbours import Neighbours

SHAPES = {
    "line": lambda x: x[:, 0] + x[:, 1],
    "curve": lambda x: x[:, 0] ** 2,
    "product": lambda x: x[:, 0] * x[:, 1],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_numbers_are_as_accurate_as_scikit_learns(shape):
    random = np.random.default_rng(0)
    clues = random.normal(size=(2000, 5))
    truth = SHAPES[shape](clues) + random.normal(0, 0.3, 2000)
    matrix = np.column_stack([clues, np.where(np.arange(2000) < 300, np.nan, truth)])
    table = pl.DataFrame(matrix, schema=list("abcdey")).fill_nan(None)
    ours = next(Neighbours(table).guesses(table[:300], "y", 10)).to_numpy()
    theirs = KNNImputer().fit_transform(matrix)[:300, -1]
    assert np.std(ours - truth[:300]) <= 1.05 * np.std(theirs - truth[:300])


def test_words_go_by_the_clue_that_matters():
    random = np.random.default_rng(0)
    shop = random.integers(0, 40, 1500)
    noise = {f"noise {at}": random.normal(size=1500) for at in range(12)}
    table = pl.DataFrame({"shop": shop.astype(str), "town": (shop // 2).astype(str), **noise})
    guesses = next(Neighbours(table[200:]).guesses(table[:200], "town", 10))
    assert (guesses == table["town"][:200]).mean() > 0.97


def test_columns_with_little_to_go_on():
    table = pl.DataFrame({"n": [1.0, 2.0, 6.0, None], "w": ["a", "b", "b", None], "none": [None] * 4})
    table = table.cast({"none": pl.Float64})
    neighbours = Neighbours(table)
    assert next(neighbours.guesses(table[3:], "n", 10)).item() == 3
    assert next(neighbours.guesses(table[3:].select("w"), "w", 10)).item() == "b"
    assert list(neighbours.guesses(table, "none", 10)) == []
