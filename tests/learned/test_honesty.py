"""What `status()` says, against the truth on rows that the loop never saw."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import average_precision_score, recall_score

from .generator import Case, fitted, generate, random_mix

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SEEDS = range(12)


@cache
def mixed(seed):
    case = random_mix(seed)
    return case, case.reviewed(200, batch_size=100, seed=seed)


def holds(interval, truth):
    return interval[0] <= truth <= interval[1]


def width(interval):
    return interval[1] - interval[0]


def score(case, loop):
    return loop.model.score(case.new.drop("y"), case.new["y"])


def test_intervals_hold_the_truth_on_random_mixes_of_faults():
    """A sound 95% interval misses three or more of twelve once in fifty."""
    runs = [(case, loop, loop.status()) for case, loop in map(mixed, SEEDS)]
    assert sum(holds(status.score_interval, score(case, loop)) for case, loop, status in runs) >= 10
    assert sum(holds(status.loss_interval, case.loss(loop.model)) for case, loop, status in runs) >= 10
    assert np.median([width(status.score_interval) for *_, status in runs]) < 0.15


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_mix_of_faults_is_never_made_worse(seed):
    case, loop = mixed(seed)
    uncleaned = fitted(case.dirty)
    assert case.loss(loop.model) < case.loss(uncleaned)
    assert case.loss(loop.pipeline, case.arrivals) <= 1.02 * case.loss(uncleaned, case.arrivals)


def test_with_many_words_the_interval_holds_the_accuracy_on_new_rows():
    rng = np.random.default_rng(0)
    words = rng.integers(0, 1000, (10_000, 20))
    signal = rng.normal(0, 0.3, 1000)[words].sum(axis=1) + rng.logistic(size=len(words))
    table = pl.DataFrame({"note": [" ".join(f"w{w}" for w in row) for row in words], "y": signal > 0})
    case = Case(table[:4000], table[:4000], table[4000:])
    loop = case.reviewed(200, batch_size=200)
    interval = loop.status().score_interval
    assert holds(interval, score(case, loop))
    assert loop.model.score(case.truth.drop("y"), case.truth["y"]) > interval[1]


def test_a_rare_class_gets_average_precision_and_recall():
    base = generate(0, "numeric", ["unit"])
    rare = pl.when(pl.col("y") > base.truth["y"].quantile(0.94)).then(pl.lit("fraud")).otherwise(pl.lit("fine"))
    case = Case(*(table.with_columns(y=rare) for table in (base.dirty, base.truth, base.new)))
    loop = case.reviewed(300, batch_size=150)
    status, X, fraud = loop.status(), case.new.drop("y"), case.new["y"] == "fraud"
    assert status.rare_class == "fraud"
    assert status.baseline == pytest.approx(0.94, abs=0.02)
    assert holds(status.average_precision_interval, average_precision_score(fraud, loop.model.predict_proba(X)[:, 1]))
    assert holds(status.recall_interval, recall_score(fraud, loop.model.predict(X) == "fraud"))
    assert width(status.average_precision_interval) < 0.5


@pytest.mark.parametrize("how", ["skipped", "outstanding", "partly checked"])
def test_unsettled_audit_rows_widen_the_interval_and_prevent_a_stop(how):
    case = generate(1, "binary")
    whole, loop = case.reviewed(400, batch_size=400).status(), case.reviewed(0)
    answers = case.reviewer(loop.next_batch(600))
    settled, rest = (answers.filter((pl.col("_row") % 3 > 0) == side) for side in (True, False))
    loop.submit(settled)
    if how != "outstanding":
        loop.submit(rest.with_columns(_answer=pl.lit("skip")) if how == "skipped" else rest.select("_row", "age"))
    assert whole.should_stop
    assert not loop.status().should_stop
    assert width(loop.status().score_interval) > 1.5 * width(whole.score_interval)


def test_volunteered_rows_teach_but_are_no_audit():
    case = generate(2, "binary", ["unit"])
    loop = case.reviewed(0)
    loop.submit(case.reviewer(pl.DataFrame({"_row": range(60)})))
    assert [pattern.kind for pattern in loop.patterns()] == ["unit"]
    assert (loop.status().score, loop.status().audited, loop.status().should_stop) == (None, 0, False)


def test_the_score_is_that_on_clean_rows_when_the_faults_flatter_the_model():
    case = generate(3, "binary", [lambda t, _: {"y": pl.Series(np.where(t["depth"] > 12, "yes", "no"))}], 0.9)
    loop = case.reviewed(100)
    assert holds(loop.status().score_interval, score(case, loop))
    assert not loop.status().should_stop


@pytest.mark.parametrize("seed", [111, 121])
def test_noise_left_in_a_column_does_not_hide_the_remaining_gain(seed):
    case = random_mix(seed)
    loop = case.reviewed(300, batch_size=100, seed=seed)
    left = 1 - case.loss(fitted(case.truth)) / case.loss(loop.model)
    assert left < 0.04 or not loop.status().should_stop
