"""With every row cleaned, a loop's model is the one that scikit-learn fits to the clean table."""

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import LinearSVC

import fixfirst

ROWS = 240
LOGISTIC = LogisticRegression(tol=1e-10, max_iter=5000)
SVM = LinearSVC(tol=1e-10, max_iter=50_000, intercept_scaling=1000)  # so scaled, the intercept is all but free


def tables(classes):
    rng = np.random.default_rng(classes)
    a, b, colour = rng.normal(size=ROWS), rng.normal(size=ROWS), rng.integers(0, 3, ROWS)
    signal = a - b + (colour == 1) + rng.normal(size=ROWS)
    y = np.array(list("pqr"))[signal.argsort().argsort() * classes // ROWS] if classes else signal.round(3)
    names = np.array(["red", "green", "blue"])[colour]
    clean = pl.DataFrame({"a": (50 + 9 * a).round(2), "b": b.round(3), "colour": names, "y": y})
    dirty = clean.with_columns(
        a=clean["a"] * np.where(rng.random(ROWS) < 0.2, 100, 1),
        y=clean["y"].gather(np.where(rng.random(ROWS) < 0.2, rng.permutation(ROWS), np.arange(ROWS))),
    )
    return dirty, clean


def features(table):
    """Numbers are scaled by their deviation with the outer 2% drawn in, which sets what the penalty means."""
    numbers = table.select("a", "b").to_numpy()
    scales = np.clip(numbers, *np.quantile(numbers, (0.02, 0.98), axis=0, method="inverted_cdf")).std(axis=0)
    return np.hstack([(numbers - numbers.mean(axis=0)) / scales, table["colour"].to_dummies().to_numpy()])


@pytest.mark.parametrize(
    ("model", "classes", "peer", "method"),
    [
        ("logistic", 2, LOGISTIC, "predict_proba"),
        ("logistic", 3, LOGISTIC, "predict_proba"),
        ("svm", 2, SVM, "decision_function"),
        ("svm", 3, SVM, "decision_function"),
        ("linear", 0, Ridge(), "predict"),
    ],
    ids=["binary", "multiclass", "svm", "multiclass svm", "linear"],
)
def test_a_fully_cleaned_table_gives_scikit_learns_model(model, classes, peer, method):
    dirty, clean = tables(classes)
    loop = fixfirst.Loop(dirty, "y", model=model)
    loop.run(lambda batch: clean[batch["_row"]].with_columns(batch["_row"]), batch_size=80, stop=False)
    expected = getattr(peer.fit(features(clean), clean["y"].to_numpy()), method)(features(clean))
    assert loop.cleaned().equals(clean)
    assert getattr(loop.model, method)(clean.drop("y")) == pytest.approx(expected, abs=2e-3)
