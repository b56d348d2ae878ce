"""Tables and answers at the edges of ordinary use."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.tree import DecisionTreeClassifier

import fixfirst
from fixfirst.errors import FixfirstError

from .generator import Case, fitted, generate

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def reshaped(case, change):
    return Case(*map(change, (case.dirty, case.truth, case.new, case.arrivals)))


def finite(status):
    figures = [value for value in vars(status).values() if isinstance(value, float)]
    intervals = [value for name, value in vars(status).items() if name.endswith("_interval") and value]
    return np.isfinite([*figures, *np.ravel(intervals)]).all()


def assert_everything_works(loop, case):
    X = case.arrivals.drop("y")[:200]
    assert all(map(finite, loop.history()))
    assert loop.suggestions(loop.rows(range(10)))["confidence"].is_between(0, 1).all()
    assert all(0 < pattern.rows <= loop.height for pattern in loop.patterns())
    assert len(loop.cleaned()) == loop.height - loop.status().dropped
    assert loop.changes()["confidence"].is_between(0.9, 1).all()
    assert (np.asarray(loop.training_set()[2]) > 0).all()
    assert loop.repairer.transform(X).shape == X.shape
    for model in (loop.model, loop.pipeline):
        method = next(name for name in ("decision_function", "predict_proba", "predict") if hasattr(model, name))
        assert np.isfinite(getattr(model, method)(X)).all()
    assert "<html" in loop.report().html


def dated(table):
    return table.with_columns((pl.col("weight") * 10 + 18_000).round().cast(pl.Int32).cast(pl.Date))


def classes(count):
    return lambda t: t.with_columns(y=pl.format("class {}", ((pl.col("y") - 140) * count // 120).clip(0, count - 1)))


SHAPES = {
    "constant and empty columns": lambda t: t.with_columns(one=7.0, same=pl.lit("a"), none=pl.lit(None, pl.Float64)),
    "huge and tiny columns": lambda t: t.with_columns(pl.col("price") * 1e16, pl.col("depth") * 1e-13),
    "only categories": lambda t: t.select("region", "grade", "y"),
    "one feature": lambda t: t.select("price", "y"),
    "only text": lambda t: t.select("y", note=pl.format("a {} one of {} years, {} deep", "grade", "age", "depth")),
    "dates": dated,
    "booleans": lambda t: t.with_columns(pl.col("age") > 45, pl.col("y") > 200),
    "integer classes": lambda t: t.with_columns((pl.col("y") // 20).cast(int).clip(9, 11)),
    "thirty classes": classes(30),
    "a class of two rows": lambda t: t.with_columns(y=pl.col("y").rank("ordinal") <= 2),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.slow
def test_odd_columns(shape):
    case = reshaped(generate(0, "numeric", ["unit", "confusion", "missing"], rows=200), SHAPES[shape])
    assert_everything_works(case.reviewed(40, batch_size=40), case)


@pytest.mark.parametrize("model", ["svm", DecisionTreeClassifier(max_depth=3)], ids=["svm", "tree"])
def test_other_models_and_batches_of_one(model):
    case = generate(1, "multiclass", ["unit", "label"], rows=100)
    assert_everything_works(case.reviewed(4, batch_size=1, model=model), case)


@pytest.mark.parametrize(
    "answer",
    [
        lambda rows: rows.with_columns(age=None),
        lambda rows: rows.with_columns(pl.col("region").replace("north", "centre"), pl.col("y").replace("mid", "new")),
        lambda rows: rows.with_columns(_answer=np.resize(["ok", "drop", "skip"], len(rows))),
        lambda rows: rows.select("_row", "price"),
    ],
    ids=["blanked", "new levels", "dropped and skipped", "partial"],
)
@pytest.mark.slow
def test_odd_answers(answer):
    case = generate(2, "multiclass", ["unit"], rows=200)
    assert_everything_works(case.reviewed(50, lambda batch: answer(case.reviewer(batch))), case)


@pytest.mark.slow
def test_a_table_larger_than_the_sample_is_repaired_throughout():
    case = generate(3, "binary", ["unit"], rows=60_000)
    loop = case.reviewed(50)
    assert loop.cleaned().equals(case.truth)
    assert case.loss(loop.model) == pytest.approx(case.loss(fitted(case.truth)), rel=1e-3)


@pytest.mark.parametrize("kind", ["unit", "swap"])
def test_a_column_that_is_wrong_in_every_row(kind):
    case = generate(4, "binary", [kind], 1.0, rows=500)
    assert case.reviewed(50).cleaned().equals(case.truth)


def test_labels_that_are_inverted_in_every_row():
    case = generate(0, "binary", [lambda t, _: {"y": t["y"].replace({"yes": "no", "no": "yes"})}], 1.0)
    assert (case.reviewed(150).cleaned()["y"] == case.truth["y"]).mean() > 0.95


def test_gaps_beside_a_reversible_fault_in_one_column():
    case = generate(0, "binary", ["sign", "missing"], rows=500)
    loop = case.reviewed(50)
    assert_everything_works(loop, case)
    assert {pattern.kind for pattern in loop.patterns()} == {"sign", "missing"}


def test_a_wrong_unit_in_very_small_numbers():
    case = reshaped(generate(0, "numeric", ["unit"], rows=500), lambda t: t.with_columns(pl.col("price") * 1e-14))
    assert case.reviewed(50).patterns()[0].sentence.startswith("price is 100 times too large")


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (lambda t, _: {"weight": t["weight"] * 0 - 1800}, "1970-01-01"),
        (lambda t, _: {"weight": t["weight"] + 100}, "days"),
    ],
    ids=["default", "offset"],
)
def test_faults_in_dates_are_told_as_dates(fault, words):
    case = reshaped(generate(0, "numeric", [fault], rows=500), dated)
    assert words in case.reviewed(50).patterns()[0].sentence


@pytest.mark.parametrize("task", ["binary", "numeric"])
@pytest.mark.parametrize("emptied", [{"_answer": pl.lit("drop")}, {"y": None}], ids=["dropped", "unlabelled"])
def test_answers_that_leave_nothing_to_train_on(task, emptied):
    loop = generate(5, task, rows=40).reviewed(40, lambda batch: batch.with_columns(**emptied))
    assert loop.status().score is None
    with pytest.raises(FixfirstError):
        _ = loop.model


@pytest.mark.parametrize("volunteered", [False, True])
def test_it_is_time_to_stop_when_every_row_is_reviewed(volunteered):
    case = generate(6, "binary", ["unit"], rows=12)
    loop = fixfirst.Loop(case.dirty, "y")
    loop.submit(case.reviewer(loop.rows(range(12)) if volunteered else loop.next_batch(12)))
    assert loop.status().should_stop


def test_a_target_that_is_constant_once_cleaned_has_no_absurd_score():
    table = generate(7, "numeric", rows=100).truth
    dirty = table.with_columns(y=np.where(np.arange(100) % 5, 3.5, table["y"]))
    status = Case(dirty, table.with_columns(y=3.5)).reviewed(50, task="regression").status()
    assert finite(status)
    assert status.score is None or status.score > -10


def test_the_remaining_gain_is_a_share_even_with_gross_faults_left():
    faults = ["label", lambda t, rng: {"y": t["y"] + rng.normal(0, 30, len(t))}]
    history = generate(0, "numeric", faults, 0.5, rows=40).reviewed(30, batch_size=15).history()
    assert max(status.remaining_gain_interval[1] for status in history if status.remaining_gain_interval) <= 1


@pytest.mark.parametrize("model", ["logistic", "svm"])
def test_corrections_in_a_column_whose_levels_are_all_too_rare_to_be_features(model):
    case = reshaped(generate(9, "multiclass", rows=600), lambda t: t.with_columns(code=pl.format("k{}", "price")))
    case = replace(case, dirty=case.dirty.with_columns(pl.col("code").shuffle(0)))
    assert_everything_works(case.reviewed(50, model=model, roles={"code": "category"}), case)


@pytest.mark.parametrize("seed", [7, 9])
@pytest.mark.slow
def test_an_svms_pipeline_when_the_audit_corrects_the_labels(seed):
    case = reshaped(
        generate(seed, "binary", ["label"], 0.2, 100), lambda t: t.with_columns(code=pl.format("k{}", "age"))
    )
    case = replace(case, dirty=case.dirty.with_columns(pl.col("weight", "price").shuffle(0)))
    assert_everything_works(case.reviewed(50, model="svm"), case)


def test_rows_are_chosen_when_the_numbers_are_enormous():
    case = reshaped(generate(0, "numeric", ["label"], rows=100), lambda t: t.with_columns(pl.col("y") * 1e18))
    assert_everything_works(case.reviewed(40, batch_size=20), case)
