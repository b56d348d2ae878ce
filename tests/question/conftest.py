import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def crossed():
    """Rows whose class rests on a product, which no additive model can see. `n` of them, by a seed."""

    def rows(n, seed=0):
        rng = np.random.default_rng(seed)
        a, kind = rng.normal(size=n).round(3), rng.choice(["left", "right"], n)
        score = 4 * a * np.where(kind == "left", 1, -1) + rng.logistic(size=n)
        return pd.DataFrame(
            {"a": a, "b": rng.normal(size=n).round(3), "kind": kind, "y": np.where(score > 0, "yes", "no")}
        )

    return rows


@pytest.fixture
def review():
    """Answer one batch from the truth, and give the status."""

    def answer(loop, truth, rows=60):
        numbers = np.asarray(loop.next_batch(rows)["_row"])
        loop.submit(truth.iloc[numbers].assign(_row=numbers))
        return loop.status()

    return answer
