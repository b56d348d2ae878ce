import polars as pl
import pytest

import fixfirst
from fixfirst import demo


@pytest.fixture(scope="session")
def tables():
    return demo.tables(1500)


@pytest.fixture
def dirty(tables):
    return tables[0]


@pytest.fixture
def truth(tables):
    return tables[1].with_row_index("_row").cast({"_row": pl.Int64})


@pytest.fixture
def reviewer(truth):
    return lambda batch: truth[batch["_row"].to_list()]


@pytest.fixture
def start(dirty):
    """A loop on the dirty loans. Its strategy is a quick one: most tests here are not about what is learned."""

    def start(table=dirty, **settings):
        return fixfirst.Loop(table, **{"target": demo.TARGET, "id": demo.ID, "strategy": "activeclean"} | settings)

    return start


@pytest.fixture
def taught(start, reviewer):
    """A loop with the default strategy and 120 answers."""

    def taught(**settings):
        loop = start(strategy=None, **settings)
        loop.submit(reviewer(loop.next_batch(120)))
        return loop

    return taught


@pytest.fixture
def rules(tmp_path):
    path = tmp_path / "rules.toml"
    path.write_text(
        '[[rule]]\nname = "income is in pounds"\ncheck = "income >= 1000"\nrepair.income = ["income * 1000"]\n'
        '[[rule]]\nname = "score is on the scale"\ncheck = "credit_score <= 850"\n'
    )
    return path
