"""The default model: what it can fit, and that with every row cleaned it is the one that scikit-learn fits."""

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
    """Dividing each feature by the root of its penalty gives the same problem with a penalty of 1."""
    dirty, clean = tables(classes)
    loop = fixfirst.Loop(dirty, "y", model=model)
    loop.submit(clean.with_row_index("_row"))
    with loop._learning.lesson(loop._journal.state()) as lesson:
        trained = lesson.trained
    features = (trained.model.encoder.design(clean).to_numpy() / np.sqrt(trained.penalties))[:, 1:]
    expected = getattr(peer.fit(features, clean["y"].to_numpy()), method)(features)
    assert loop.cleaned().equals(clean)
    assert getattr(loop.model, method)(clean.drop("y")) == pytest.approx(expected, abs=5e-3)


def excess(signal, rows, **columns):
    """The default model's mean squared error about the signal, on new rows, where the noise has a variance of 1."""
    table = pl.DataFrame({**columns, "y": signal + np.random.default_rng(1).normal(size=len(signal))})
    return np.mean((fixfirst.Loop(table[:rows], "y").model.predict(table[rows:]) - signal[rows:]) ** 2)


def test_curves_and_interactions_are_fitted_where_they_pay_and_cost_nothing_elsewhere():
    a, b = np.random.default_rng(0).uniform(-2, 2, (2, 4000)).round(3)
    assert excess(a - b, 2000, a=a, b=b) < 0.005
    assert excess(2 * np.sin(2 * a) + b, 2000, a=a, b=b) < 0.04
    assert excess(a * b, 2000, a=a, b=b) < 0.1


def test_a_date_that_repeats_has_a_level():
    rng = np.random.default_rng(0)
    day = rng.integers(0, 40, 3000)
    assert excess(rng.normal(0, 2, 40)[day], 2000, day=pl.Series(19_000 + day).cast(pl.Int32).cast(pl.Date)) < 0.06


def test_the_penalty_follows_the_signal():
    """Sixty levels that mean nothing would cost 0.1 under a fixed penalty of 1."""
    rng = np.random.default_rng(0)
    codes, a = rng.integers(0, 60, 2000), rng.normal(size=2000)
    assert excess(a, 600, a=a, code=[f"k{code}" for code in codes]) < 0.035


def test_letters_carry_over_to_words_that_were_never_seen():
    rng = np.random.default_rng(0)
    stems, good = ["".join(rng.choice(list("bcdfgklmnp"), 6)) for _ in range(900)], rng.random(900) < 0.5
    notes = [
        f"it was rather {stem}{'issimo' if up else 'ucky'} on the whole" for stem, up in zip(stems, good, strict=True)
    ]
    assert excess(3.0 * good, 600, note=notes) < 0.2
