import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.svm import LinearSVC

import fixfirst
from fixfirst.strategies import ActiveClean, ActiveCleanGradient, named


def features(loop, table):
    return loop.model.linear_.encoder.design(table).to_numpy()


def coefficients(loop):
    return loop.model.linear_.coef


def loss(model, table):
    return log_loss(table["y"], model.predict_proba(table.drop("y")))


def test_a_constant_step_follows_the_papers_formula(tables, review):
    dirty, truth = tables()
    loop = fixfirst.Loop(dirty, "y", strategy=ActiveClean(step=0.3, decay=1, penalty=2))
    x, y = features(loop, truth), (truth["y"] == "yes").to_numpy()
    theta, clean = coefficients(loop)[:, 0], []
    for t in (1, 2, 3):
        (batch,) = review(loop, truth, 40)
        gradients = x * (expit(x @ theta) - y)[:, None]
        g = gradients[clean].sum(axis=0) / 600 + (600 - len(clean)) / 600 * gradients[batch].mean(axis=0)
        theta, clean = theta - 0.3 / t * (g + 2 / 600 * np.append(0, theta[1:])), clean + batch
        np.testing.assert_allclose(coefficients(loop)[:, 0], theta, atol=1e-7)


def test_rows_drawn_by_gradient_estimate_the_clean_gradient(tables, review):
    dirty, truth = tables(400)
    steps, drawn = [], []
    for seed in range(25):
        loop = fixfirst.Loop(dirty, "y", strategy=ActiveCleanGradient(step=1), seed=seed)
        theta = coefficients(loop)[:, 0]
        drawn += review(loop, truth, 100)[0]
        steps.append(theta - coefficients(loop)[:, 0])
    y = (truth["y"] == "yes").to_numpy()
    x, seen = features(loop, truth), features(loop, dirty)
    exact = (x.T @ (expit(x @ theta) - y) + np.append(0, theta[1:])) / 400
    assert (np.abs(np.mean(steps, axis=0) - exact) < 4 * np.std(steps, axis=0) / 5).all()
    lengths = np.linalg.norm(seen, axis=1) * np.abs(expit(seen @ theta) - y)
    assert lengths[drawn].mean() > 1.2 * lengths.mean()


@pytest.mark.parametrize(
    ("strategy", "kind", "model", "peer"),
    [
        ("dirtiness", "binary", "logistic", LogisticRegression(tol=1e-10)),
        ("activeclean", "three", "logistic", LogisticRegression(tol=1e-10, max_iter=1000)),
        ("activeclean-gradient", "binary", "svm", LinearSVC(tol=1e-10, intercept_scaling=1e3)),
        ("activeclean", "number", "linear", Ridge()),
    ],
)
def test_with_every_row_cleaned_the_model_is_scikit_learns(tables, review, strategy, kind, model, peer):
    dirty, truth = tables(300, kind)
    loop = fixfirst.Loop(dirty, "y", strategy=strategy, model=model)
    review(loop, truth, 100, rounds=3)
    x = features(loop, truth)[:, 1:]
    method = {"logistic": "predict_proba", "svm": "decision_function", "linear": "predict"}[model]
    theirs = getattr(peer.fit(x, truth["y"]), method)(x)
    np.testing.assert_allclose(getattr(loop.model, method)(truth.drop("y")), theirs, atol=2e-3)
    assert loop.status().should_stop
    assert loop.next_batch(10).is_empty()


def test_the_model_improves_and_its_pipeline_still_serves_dirty_rows(name, tables, review):
    (dirty, truth), (arrivals, test) = tables(3000), tables(3000, seed=1)
    loop = fixfirst.Loop(dirty, "y", strategy=name)
    before, before_on_arrivals = loss(loop.model, test), loss(loop.model, arrivals)
    review(loop, truth, 100, rounds=5)
    assert loss(loop.model, test) < 0.9 * before
    assert loss(loop.pipeline, arrivals) < 1.02 * before_on_arrivals


def test_the_pipeline_learns_from_mended_labels(tables, review):
    (_, truth), (_, test) = tables(3000), tables(3000, seed=1)
    dirty = truth.with_columns(y=pl.when(pl.col("region") == "west").then(pl.lit("no")).otherwise("y"))
    loop = fixfirst.Loop(dirty, "y", strategy="activeclean")
    before = loss(loop.pipeline, test)
    review(loop, truth, 100, rounds=5)
    assert loss(loop.pipeline, test) < 0.6 * before


def test_a_sound_table_keeps_its_model_and_converges(name, tables):
    _, truth = tables(3000)
    loop = fixfirst.Loop(truth, "y", strategy=name)
    before = coefficients(loop)
    status = loop.run(lambda batch: batch, batch_size=40)
    assert status.reviewed == 200
    assert "converged" in status.reason
    np.testing.assert_allclose(coefficients(loop), before, atol=1e-3)


def test_a_step_that_diverges_is_named(tables, review):
    dirty, truth = tables(kind="number")
    loop = fixfirst.Loop(dirty, "y", strategy=ActiveClean(step=1e4))
    with pytest.raises(fixfirst.WorkError, match=r"step 10000.* diverged"):
        review(loop, truth, 20, rounds=10)


@pytest.mark.parametrize("scenario", ["adult-biased", "diamonds-units", "rodents-species"])
@pytest.mark.parametrize("strategy", ["activeclean-gradient", "dirtiness"])
def test_the_automatic_step_helps_under_gross_faults(shared, review, scenario, strategy):
    folder = shared / "data" / "scenarios" / scenario
    target = {"adult-biased": "income", "diamonds-units": "log_price", "rodents-species": "species_id"}[scenario]
    dirty, truth, test = (
        pl.read_parquet(folder / f"{part}.parquet")
        .rename({"y": "width", target: "y"}, strict=False)
        .sample(4000, seed=0)
        for part in ("dirty", "clean", "test")
    )
    loop = fixfirst.Loop(dirty, "y", strategy=named(strategy))

    def error():
        return 1 - loop.model.score(test.drop("y"), test["y"]) if target == "log_price" else loss(loop.model, test)

    before = error()
    review(loop, truth, 100, rounds=6)
    assert error() < 0.95 * before
