"""Each of H, C and CR alone, on a table where only it can tell the dirty rows."""

import numpy as np
import polars as pl
import pytest

import fixfirst
from fixfirst.answers import Answers
from fixfirst.strategies import Dirtiness
from fixfirst.strategies.activeclean import signals
from fixfirst.tables.schema import Column

ALONE = {"H": (1, 0, 0), "C": (0, 1, 0), "CR": (0, 0, 1)}
ROWS = 1500


def labels(rng):
    return rng.choice(["yes", "no"], ROWS)


def copies(rng):
    """Thirty copies each of 50 rows. Dirty rows share each of their values with clean ones."""
    a, b = np.divmod(rng.permutation(ROWS) % 50, 5)
    dirty = pl.DataFrame({"a": [f"a{i}" for i in a], "b": [f"b{i}" for i in b], "y": np.where(a < 5, "yes", "no")})
    faulty = a % 5 == b
    return dirty, dirty.with_columns(y=np.where(faulty ^ (a < 5), "yes", "no")), None


def values(rng):
    """One spelling is always wrong. No two rows are alike, and the rules see nothing."""
    country = rng.choice(["USA", "United States", "Peru", "Chad", "Laos"], ROWS)
    dirty = pl.DataFrame({"x": 1 + rng.random(ROWS) / 100, "country": country, "y": labels(rng)})
    return dirty, dirty.with_columns(pl.col("country").replace("USA", "United States")), "x > 0"


def relations(rng):
    """A fifth of the rows have two numbers out of order, which only their seventh figure shows."""
    low = 1 + rng.random(ROWS) / 100
    dirty = pl.DataFrame({"low": low, "high": low + np.where(rng.random(ROWS) < 0.2, -1e-6, 1e-6), "y": labels(rng)})
    return dirty, dirty.with_columns(high=low + 1e-6), "low <= high"


def dirty_share(make, alphas, review):
    dirty, truth, check = make(np.random.default_rng(0))
    rules = fixfirst.Rules.parse(f'[[rule]]\nname = "rule"\ncheck = "{check or "a IS NOT NULL"}"')
    loop = fixfirst.Loop(dirty, "y", strategy=Dirtiness(alphas=alphas), rules=rules)
    review(loop, truth, 100)
    rows = [row for batch in review(loop, truth, 50, rounds=2) for row in batch]
    return (dirty[rows].hash_rows() != truth[rows].hash_rows()).mean()


@pytest.mark.parametrize(("make", "helps"), [(copies, "H"), (values, "C"), (relations, "CR")])
def test_one_signal_finds_what_the_others_cannot(make, helps, review):
    for signal, alphas in ALONE.items():
        share = dirty_share(make, alphas, review)
        assert share == 1 if signal == helps else share < 0.45, signal
    assert dirty_share(make, None, review) == 1


def test_without_rules_a_changed_column_counts_as_one(review):
    dirty, truth, _ = values(np.random.default_rng(0))
    loop = fixfirst.Loop(dirty, "y", strategy=Dirtiness(alphas=ALONE["CR"]))
    assert set(dirty[review(loop, truth, 50, rounds=2)[1]]["country"]) == {"USA"}


def test_the_rule_that_mended_more_rows_comes_first(review):
    rng = np.random.default_rng(0)
    fault = rng.choice(["a", "b", "none"], ROWS, p=[0.3, 0.1, 0.6])
    truth = pl.DataFrame({"a": 1 + rng.random(ROWS), "b": 1 + rng.random(ROWS), "y": labels(rng)})
    dirty = truth.with_columns(pl.col(name) * np.where(fault == name, -1, 1) for name in "ab")
    rules = fixfirst.Rules.parse("".join(f'[[rule]]\nname = "{name}"\ncheck = "{name} > 0"\n' for name in "ab"))
    loop = fixfirst.Loop(dirty, "y", strategy=Dirtiness(alphas=ALONE["CR"]), rules=rules)
    first, second = review(loop, truth, 50, rounds=2)
    assert (set(fault[first]), set(fault[second])) == ({"a", "b"}, {"a"})


def test_the_worked_example_of_rule_strengths():
    first = signals.strengthened({}, {"R1": 15, "R2": 5}, 20, 86 / 84)
    second = signals.strengthened(first, {"R1": 3, "R2": 22}, 25, 86.01 / 86)
    assert (second["R1"] - 1, second["R2"] - 1) == pytest.approx((0.888, 1.136), abs=5e-4)


def test_h_is_a_distribution_over_the_rows_left():
    counts = np.array([10, 85, 5])
    chances = signals.copy_chances(counts, boost=4)
    assert chances == pytest.approx([0, 0.8 / 85, 4 / 100])


def test_c_falls_when_a_value_is_kept_and_rises_to_ten_when_it_is_changed():
    column, confidences = Column("c", "category"), signals.Confidences()

    def after(seen, truth):
        frames = (pl.DataFrame({"c": cells}, {"c": pl.String}) for cells in (seen, truth))
        answers = Answers(*frames, pl.DataFrame({"c": [True] * len(seen)}), pl.Series(["ok"] * len(seen)), None)
        return confidences.after(answers, [column], rise=1.5, fall=0.5)

    probe = pl.DataFrame({"c": ["kept", "changed", None, "?", "unseen"]})
    confidences = after(["kept", "kept", "changed", None], ["kept", "kept", "other", None])
    assert confidences.means(probe, [column]) == pytest.approx([2.5, 10, 10, 10, 10])
    confidences = after(["kept", "changed"], ["other", "changed"])
    assert confidences.means(probe, [column]) == pytest.approx([3.75, 5, 10, 10, 10])


def test_there_is_no_score_and_the_status_says_why(tables, review):
    dirty, truth = tables()
    loop = fixfirst.Loop(dirty, "y", strategy="dirtiness")
    review(loop, truth, 50, rounds=2)
    status = loop.status()
    assert (status.score, status.audited) == (None, 0)
    assert "none by lot" in status.reason
