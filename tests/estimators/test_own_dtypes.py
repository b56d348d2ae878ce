"""What a user's estimator is handed: the table's dtypes, and weights under metadata routing."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fixfirst

N = 120
RANDOM = np.random.default_rng(0)
NUMBERS = pd.DataFrame({"x": RANDOM.normal(size=N).round(2)}).assign(y=lambda t: t.x + RANDOM.normal(size=N) / 5)
TABLE = NUMBERS.assign(
    city=pd.Categorical(RANDOM.choice(["a", "b"], N), ["b", "unused", "a"]),
    grade=pd.Categorical(RANDOM.integers(1, 30, N), ordered=True),
    band=pd.cut(RANDOM.random(N), 3),
    small=RANDOM.integers(0, 90, N).astype("int16"),
    gaps=pd.array([None, *RANDOM.integers(0, 90, N - 1)], "Int32"),
    single=RANDOM.random(N).astype("float32"),
    flag=RANDOM.random(N) < 0.5,
    maybe=pd.array([None, *(RANDOM.random(N - 1) < 0.5)], "boolean"),
    word=pd.Series(RANDOM.choice(["p", "q"], N), dtype=object),
    text=pd.array(RANDOM.choice(["p", "q"], N), "string"),
    day=pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta(RANDOM.integers(0, 50, N), "D"),
)


class Spy(RegressorMixin, BaseEstimator):
    def fit(self, X, y, sample_weight=None):
        self.X_, self.weights_ = X, sample_weight
        return self

    def predict(self, X):
        self.asked_ = X
        return np.zeros(len(X))


def spied(table):
    return fixfirst.Loop(table, "y", model=make_pipeline(Spy()), strategy="activeclean")


def test_pandas_dtypes_reach_fit_and_predict_from_a_frame_or_its_file(tmp_path):
    loop, features = spied(TABLE), TABLE.drop(columns="y")
    pd.testing.assert_frame_equal(loop.training_set()[0], features)
    TABLE.to_csv(tmp_path / "new.csv", index=False)
    for model in (loop.model, clone(loop.model).fit(features, TABLE.y)):
        pd.testing.assert_frame_equal(model.estimator_[0].X_, features)
        model.predict(tmp_path / "new.csv")
        pd.testing.assert_frame_equal(model.estimator_[0].asked_, features)


def test_polars_dtypes_reach_fit():
    table = pl.from_pandas(TABLE[["y", "city", "word", "small", "gaps", "single"]]).cast({"word": pl.Enum(["q", "p"])})
    assert spied(table).model.estimator_[0].X_.schema == table.drop("y").schema


def test_answers_widen_a_dtype_and_a_new_level_keeps_its_code():
    loop = spied(TABLE)
    loop.submit(pd.DataFrame({"_row": [0], "city": ["z"], "small": [2.5], "flag": [None]}))
    loop.model.predict(TABLE.head(2).assign(city=["c", "z"]))
    spy = loop.model.estimator_[0]
    assert (spy.X_.city[0], spy.X_.small[0], spy.X_.flag.dtype) == ("z", 2.5, "boolean")
    assert spy.asked_.city.tolist() == ["c", "z"] and spy.asked_.city.cat.codes[1] == spy.X_.city.cat.codes[0]


def test_under_routing_weights_go_where_they_are_asked_for_or_rows_are_drawn_by_them():
    with sklearn.config_context(enable_metadata_routing=True):
        scaler, spy = StandardScaler().set_fit_request(sample_weight=True), Spy().set_fit_request(sample_weight=True)
        weighted = fixfirst.Loop(NUMBERS, "y", model=make_pipeline(scaler, spy)).model
        assert weighted.estimator_[-1].weights_.sum() == pytest.approx(N, rel=0.05)
        for own in (
            make_pipeline(StandardScaler(), Ridge()),
            make_pipeline(scaler, KNeighborsRegressor()),
            GridSearchCV(Ridge().set_fit_request(sample_weight=True), {"alpha": [1, 2]}),
            Ridge(),
        ):
            loop = fixfirst.Loop(NUMBERS, "y", model=own, strategy="activeclean")
            assert loop.pipeline.score(NUMBERS, NUMBERS.y) > 0.9
        assert cross_val_score(loop.pipeline, NUMBERS, NUMBERS.y, cv=2).min() > 0.9


@pytest.mark.parametrize(("output", "kind"), [("pandas", pd.DataFrame), ("polars", pl.DataFrame)])
def test_set_output_chooses_the_kind_of_frame(output, kind):
    loop = fixfirst.Loop(NUMBERS, "y")
    pipeline = clone(loop.pipeline).set_output(transform=output)
    for table in (NUMBERS, pl.from_pandas(NUMBERS), NUMBERS[["x"]].to_numpy()):
        assert isinstance(clone(pipeline)[0].transform(table), kind)
        assert pipeline.fit(table, NUMBERS.y).score(table, NUMBERS.y) > 0.9
        with sklearn.config_context(transform_output=output):
            assert isinstance(loop.repairer.transform(table), kind)
