"""The figures describe the model that the user gets."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import log_loss
from sklearn.tree import DecisionTreeClassifier

from fixfirst import Loop, WorkError


@pytest.mark.parametrize("model", ["trees", DecisionTreeClassifier(min_samples_leaf=10), RidgeClassifier()], ids=str)
def test_the_score_is_that_of_the_model(model, crossed, review):
    table, new = crossed(800), crossed(4000, 1)
    loop = Loop(table, "y", model=model)
    status, real = review(loop, table), loop.model.score(new, new.y)
    assert status.score_interval[0] <= real <= status.score_interval[1]
    assert (status.score > 0.75) == (not isinstance(model, RidgeClassifier))
    assert status.model == (model if isinstance(model, str) else type(model).__name__)
    assert (status.loss is None) == isinstance(model, RidgeClassifier)
    assert status.score_gain >= 0


def test_noisy_labels_do_not_cost_the_trees_their_interactions(crossed):
    truth, new = crossed(2000), crossed(3000, 1)
    loop = Loop(truth.assign(y=truth.y.where(truth.index % 3 > 0, "no")), "y", model="trees")
    before, rows = log_loss(new.y, loop.model.predict_proba(new)), loop.next_batch(150)["_row"].to_numpy()
    loop.submit(truth.iloc[rows].assign(_row=rows))
    assert log_loss(new.y, loop.model.predict_proba(new)) < 0.85 * before


def test_drawing_rows_fits_no_estimator(crossed):
    class Refusing(DecisionTreeClassifier):
        def fit(self, X, y):
            raise AssertionError("fitted")

    loop = Loop(crossed(300), "y", model=Refusing())
    for _ in range(2):
        loop.submit(loop.next_batch(30))
    with pytest.raises(AssertionError, match="fitted"):
        loop.status()


def test_a_folder_without_its_estimator_gives_no_score_of_another(crossed, review, tmp_path):
    table = crossed(500)
    first = review(Loop(table, "y", model=DecisionTreeClassifier(max_depth=4), dir=tmp_path), table)
    bare = Loop.open(tmp_path).status()
    assert (bare.score, bare.loss, bare.score_gain) == (None, None, None)
    assert "model=DecisionTreeClassifier()" in bare.reason
    assert Loop.open(tmp_path, model=DecisionTreeClassifier(max_depth=4)).status() == first
    assert Loop.open(tmp_path, model=RidgeClassifier()).status().score < first.score - 0.1
    assert Loop.open(tmp_path).status() == bare
    with pytest.raises(WorkError, match="Leave the model out"):
        Loop.open(tmp_path, model="trees")


def test_the_trees_are_an_estimator_like_any_other(crossed, tmp_path):
    table, new = crossed(400), crossed(300, 1)
    Loop(table, "y", model="trees", dir=tmp_path)
    model = Loop.open(tmp_path).pipeline
    assert (pickle.loads(pickle.dumps(model)).predict(new) == model.predict(new)).all()
    assert ((model.decision_function(new) > 0) == (model.predict(new) == "yes")).all()
    assert clone(model[-1]).fit(table, table.y).score(new, new.y) > 0.75
    with pytest.raises(WorkError, match=r"other settings \(model\)"):
        Loop(table, "y", dir=tmp_path)


@pytest.mark.parametrize("model", [None, "trees"])
def test_a_positive_target_is_never_predicted_below_zero(model):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(3000, 6)).round(2)).add_prefix("x")
    salary = np.exp(10 + x.sum(axis=1) / 1.5 + rng.normal(0, 0.3, 3000)).round()
    assert Loop(x.assign(y=salary)[:600], "y", model=model).model.predict(x).min() >= 0
    assert Loop(x.assign(y=x.sum(axis=1))[:600], "y", model=model).model.predict(x).min() < -2
