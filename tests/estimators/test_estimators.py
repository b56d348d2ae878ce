import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import fixfirst
from fixfirst import demo
from fixfirst.estimators.foreign import resampled
from fixfirst.estimators.predictors import Classifier, Regressor

DIRTY, TRUTH = (table.to_pandas() for table in demo.tables(1500))
NEW_DIRTY, NEW_TRUTH = (table.to_pandas() for table in demo.tables(600, seed=1))
Y = NEW_TRUTH[demo.TARGET]
MAJORITY = Y.value_counts(normalize=True).max()


def reviewed(target=demo.TARGET, **settings):
    loop = fixfirst.Loop(DIRTY, target, id=demo.ID, **settings)
    loop.run(lambda batch: TRUTH.loc[batch["_row"]].assign(_row=batch["_row"]), budget=150, batch_size=150)
    return loop


@pytest.fixture(scope="module")
def loop():
    return reviewed()


@parametrize_with_checks([Classifier(), Regressor()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", ["model", "pipeline"])
def test_columns_are_read_by_name_from_any_kind_of_table(loop, name, tmp_path):
    estimator = getattr(loop, name)
    expected = estimator.predict_proba(NEW_DIRTY)
    NEW_DIRTY.to_csv(tmp_path / "new.csv", index=False)
    features = NEW_DIRTY.drop(columns=[demo.ID, demo.TARGET])
    for table in (
        features.iloc[:, ::-1],
        pl.from_pandas(features),
        tmp_path / "new.csv",
        features.assign(note="x").rename(columns=str.upper),
    ):
        np.testing.assert_allclose(estimator.predict_proba(table), expected)
    with pytest.raises(fixfirst.TableError, match="income"):
        estimator.predict(features.drop(columns="income"))


@pytest.mark.parametrize("name", ["model", "pipeline"])
def test_unseen_levels_gaps_and_junk_give_a_prediction(loop, name):
    odd = NEW_TRUTH.head(3).assign(branch=["Atlantis", None, "Leeds"], age=["unknown", None, "40"], income=np.nan)
    assert np.isfinite(getattr(loop, name).predict_proba(odd)).all()


def test_the_repairer_mends_new_rows_and_neither_reads_nor_changes_the_target(loop):
    table = NEW_DIRTY.set_index(demo.ID)
    repaired = clone(loop.repairer).fit_transform(table)
    assert repaired.index.equals(table.index) and repaired[demo.TARGET].equals(table[demo.TARGET])
    wrong = [(frame["income"].to_numpy() != NEW_TRUTH["income"]).sum() for frame in (table, repaired)]
    assert wrong[1] < wrong[0] / 4
    blind = loop.repairer.transform(table.drop(columns=demo.TARGET))
    pd.testing.assert_frame_equal(blind, repaired.drop(columns=demo.TARGET))


def test_they_can_be_cloned_and_refitted_in_a_pipeline(loop):
    for estimator in (loop.pipeline, make_pipeline(loop.repairer, loop.model)):
        assert cross_val_score(estimator, NEW_DIRTY, Y, cv=KFold(2, shuffle=True, random_state=0)).mean() > MAJORITY


def test_they_survive_joblib_in_another_process(loop, tmp_path):
    joblib.dump((loop.model, loop.pipeline, NEW_DIRTY), tmp_path / "saved")
    script = (
        "import joblib; *estimators, table = joblib.load('saved');"
        "joblib.dump([estimator.predict_proba(table) for estimator in estimators], 'chances')"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    expected = [estimator.predict_proba(NEW_DIRTY) for estimator in (loop.model, loop.pipeline)]
    np.testing.assert_allclose(joblib.load(tmp_path / "chances"), expected)


def test_a_saved_model_holds_no_row_of_the_table(loop, tmp_path):
    joblib.dump(loop.model, tmp_path / "saved")
    assert DIRTY[demo.ID][0].encode() not in (tmp_path / "saved").read_bytes()


@pytest.mark.parametrize("labels", [[2, 10], [2, 10, 33], [False, True], [0.0, 1.0], ["b", "a"]])
def test_classes_come_back_sorted_and_as_the_table_held_them(labels):
    table = pd.DataFrame({"x": list("pqr"[: len(labels)]) * 30, "y": labels * 30})
    loop = fixfirst.Loop(table, "y", task="classification", strategy="activeclean")
    model = loop.model
    assert model.classes_.tolist() == sorted(labels)
    assert [(type(y), y) for y in model.predict(table).tolist()] == [(type(y), y) for y in labels * 30]
    assert loop.training_set()[1].tolist() == labels * 30
    scores = model.decision_function(table)
    assert model.classes_[scores.argmax(axis=1) if scores.ndim > 1 else (scores > 0) * 1].tolist() == labels * 30


BY_NAME = make_column_transformer(
    (OneHotEncoder(handle_unknown="ignore"), ["purpose", "housing"]),
    (make_pipeline(SimpleImputer(), StandardScaler()), ["income", "amount", "credit_score"]),
)


@pytest.mark.parametrize(
    "own",
    [
        RandomForestClassifier(20, min_samples_leaf=3),  # reads no text
        KNeighborsClassifier(15),  # takes no weights either
        LinearSVC(),  # gives no chances
        make_pipeline(BY_NAME, LogisticRegression()),  # needs the raw columns
        make_pipeline(StandardScaler(), LogisticRegression()),  # cannot read them
    ],
)
@pytest.mark.slow
def test_any_estimator_can_be_the_model(own):
    loop = reviewed(model=own, ignore=["applied"])  # a date that is all noise drowns nearest neighbours
    assert loop.model.score(NEW_TRUTH, Y) > MAJORITY + 0.05
    assert loop.pipeline.score(NEW_DIRTY, Y) > MAJORITY + 0.05
    assert hasattr(loop.model, "predict_proba") == hasattr(own, "predict_proba")
    assert not hasattr(own, "classes_")


def test_an_own_estimator_is_fitted_on_the_training_set():
    own = make_pipeline(make_column_transformer((SimpleImputer(), ["income", "months"])), Ridge())
    loop = reviewed("amount", model=own)
    x, y, weight = loop.training_set()
    expected = clone(own).fit(x, y, ridge__sample_weight=weight).predict(NEW_TRUTH[x.columns])
    np.testing.assert_allclose(loop.model.predict(NEW_TRUTH), expected)


def test_an_estimator_that_fits_nothing_is_named():
    with pytest.raises(fixfirst.WorkError, match=r"Ridge.*alpha"):
        _ = fixfirst.Loop(DIRTY, "amount", model=Ridge(alpha=-1), strategy="activeclean").model


def test_without_weights_each_row_gives_one_version_as_often_as_its_weight():
    versions = pl.DataFrame({"_row": np.tile(np.arange(5000), 3), "_weight": np.repeat([0.2, 0.7, 0.1], 5000)})
    drawn = resampled(versions, seed=0)
    assert sorted(versions["_row"][drawn]) == list(range(5000))
    np.testing.assert_allclose(np.bincount(drawn // 5000) / 5000, [0.2, 0.7, 0.1], atol=0.02)
