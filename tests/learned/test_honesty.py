"""What `status()` says, against the truth on rows that the loop never saw."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import average_precision_score, recall_score

from .generator import Case, fitted, generate, random_mix

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SEEDS = range(6)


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


def natural(seed):
    """Errors that depend on the row, and that no named channel describes."""

    def fault(table, rng):
        if seed % 2:
            return {"y": (0.8 * table["y"] + 45 + table["age"] / 4 * rng.normal(size=len(table))).round(1)}
        return {"y": pl.Series(np.where(table["depth"] + rng.normal(size=len(table)) > 11, "yes", "no"))}

    return generate(seed, "numeric" if seed % 2 else "binary", [fault], 0.6, rows=400)


def test_intervals_hold_the_truth_nine_times_in_ten():
    """Of 50 intervals, sound ones hold fewer than 44 once in 85 tries. Ones that hold 80% do so nine times in ten."""
    held, widths = np.zeros(2), []
    for seed in range(50):
        loop = (case := natural(seed)).reviewed(60, batch_size=60, seed=seed)
        status = loop.status()
        held += holds(status.score_interval, score(case, loop)), holds(status.loss_interval, case.loss(loop.model))
        widths.append(width(status.score_interval))
    assert held.min() >= 44
    assert np.median(widths) < 0.3


@pytest.mark.parametrize("task", ["binary", "numeric"])
def test_an_audit_rows_answer_reaches_no_stage_of_the_fit_that_judges_it(task):
    case = generate(0, task, ["unit", "label", "noise", "confusion"], rows=600)
    misspelt = pl.when(pl.int_range(pl.len()) % 7 == 0).then(pl.col("region") + "x").otherwise("region")
    case = Case(case.dirty.with_columns(region=misspelt), case.truth)

    def judged(change):
        """Every answer's imputations and predictions, as held out; and which answer the first sampled row has."""
        loop = case.reviewed(0)
        answers = case.reviewer(loop.next_batch(60))
        own = answers["_row"] == loop.batches()[0].by_lot[0]
        loop.submit(pl.DataFrame([change(answers)[name].zip_with(own, answers[name]) for name in answers.columns]))
        with loop._learning.lesson(loop._journal.state()) as lesson:
            imputed = lesson.evaluation.held.imputed
        return np.hstack([imputed.predictions, imputed.targets]), imputed.of == own.arg_true()[0]

    other = pl.col("y") + 40 if task == "numeric" else pl.col("y").replace({"yes": "no", "no": "yes"})
    before, own = judged(lambda answers: answers)
    after, same = judged(
        lambda a: a.with_columns(other, pl.col("weight") + 9, region=pl.lit("west"), grade=pl.lit("gold"))
    )
    assert np.array_equal(before[own], after[same])
    assert before.shape != after.shape or not np.array_equal(before, after)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.slow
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
    base = generate(0, "numeric", ["unit"], rows=60_000)  # so many new rows that their own noise is slight
    rare = pl.when(pl.col("y") > base.truth["y"].quantile(0.94)).then(pl.lit("fraud")).otherwise(pl.lit("fine"))
    case = Case(*(table.with_columns(y=rare) for table in (base.dirty[:3000], base.truth[:3000], base.truth[3000:])))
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
@pytest.mark.slow
def test_noise_left_in_a_column_does_not_hide_the_remaining_gain(seed):
    case = random_mix(seed)
    loop = case.reviewed(300, batch_size=100, seed=seed)
    left = 1 - case.loss(fitted(case.truth)) / case.loss(loop.model)
    assert left < 0.04 or not loop.status().should_stop
