"""`test=` and `metric=`."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from fixfirst import FixfirstError, Loop, TableError, WorkError

OF_CLASSES = ["accuracy", "balanced_accuracy", "f1_macro", "neg_log_loss"]
OF_ONE = ["f1", "precision", "recall", "roc_auc", "average_precision"]
OF_NUMBERS = ["r2", "neg_mean_squared_error", "neg_root_mean_squared_error", "neg_mean_absolute_error"]


def rows(n, seed, classes=2):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 2)).round(3)
    y = 2 * x[:, 0] + rng.logistic(size=n)
    return pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": np.digitize(y, [1, 3][: classes - 1]) if classes else y})


@pytest.mark.parametrize(
    ("classes", "name"),
    [(2, n) for n in OF_CLASSES + OF_ONE]
    + [(3, n) for n in (*OF_CLASSES, "roc_auc_ovr")]
    + [(0, n) for n in OF_NUMBERS],
)
def test_each_metric_is_scikit_learns(classes, name):
    test = rows(1000, 1, classes)
    loop = Loop(rows(200, 0, classes), "y", test=test, metric=name)
    status, theirs = loop.status(), abs(metrics.get_scorer(name)(loop.model, test, test.y))
    assert status.score == pytest.approx(theirs, abs=0.003 if "auc" in name or "average" in name else 1e-6)
    assert status.score_interval[0] < status.score < status.score_interval[1]


def test_the_interval_on_a_test_table_is_the_bootstraps():
    test = rows(500, 1)
    loop = Loop(rows(200, 0), "y", test=test, metric="auc")
    p, draws = loop.model.predict_proba(test)[:, 1], np.random.default_rng(0).integers(500, size=(200, 500))
    spread = np.std([metrics.roc_auc_score(test.y.to_numpy()[at], p[at]) for at in draws])
    assert np.diff(loop.status().score_interval)[0] == pytest.approx(3.92 * spread, rel=0.15)


def test_the_audit_measures_the_metric_on_clean_rows(review):
    truth, new = rows(2000, 0), rows(5000, 1)
    loop = Loop(truth.assign(y=truth.y * (np.arange(2000) % 3 > 0)), "y", metric="f1")
    status = review(loop, truth, 200)
    assert (status.metric, status.positive_class) == ("F1", "1")
    assert status.score_interval[0] <= metrics.f1_score(new.y, loop.model.predict(new)) <= status.score_interval[1]


def test_the_test_table_is_kept_with_the_work(tmp_path):
    (test := rows(300, 1)).to_csv(tmp_path / "test.csv", index=False)
    first = Loop(rows(200, 0), "y", model="trees", test=tmp_path / "test.csv", dir=tmp_path / "work")
    (tmp_path / "test.csv").unlink()
    again = Loop.open(tmp_path / "work")
    assert again.status().score == pytest.approx(first.model.score(test, test.y))
    assert "300 rows of the test table" in again.report().html
    with pytest.raises(WorkError, match=r"other settings \(test\)"):
        Loop(rows(200, 0), "y", model="trees", test=rows(300, 2), dir=tmp_path / "work")


def test_test_rows_that_would_be_trained_on_are_refused():
    with pytest.raises(TableError, match="50 of the 50 test rows"):
        Loop(rows(200, 0), "y", test=rows(200, 0)[:50])
    Loop(rows(200, 0).round(), "y", test=rows(200, 1).round())  # alike by chance


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"metric": "mae"}, "no metric for classification"),
        ({"metric": "best"}, "roc_auc"),
        ({"test": rows(50, 1).drop(columns="a")}, "lacks 'a'"),
        ({"test": rows(5, 1)}, "at least 10"),
        ({"groups": "y"}, "is the target"),
        ({"groups": ["a", "b"]}, "one column"),
        ({"time": "a", "strategy": "activeclean"}, "takes no `time`"),
        ({"features": {"a": "words"}}, "need a transformer"),
        ({"embeddings": True}, "columns of text"),
        ({"channels": [dict]}, "not a channel"),
    ],
)
def test_a_mistake_is_named(settings, words):
    with pytest.raises(FixfirstError, match=words):
        Loop(rows(100, 0), "y", **settings)
