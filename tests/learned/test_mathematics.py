"""The error model's parts, each against an independent result."""

from itertools import product

import numpy as np
import pytest
from scipy import sparse, stats
from sklearn.linear_model import LogisticRegression

from fixfirst.inference import regression
from fixfirst.inference.calibration import Calibration, log_likelihoods
from fixfirst.inference.confusion import ClassModel, Confusion, Labelled, fit_joint
from fixfirst.inference.kernels import RowFeatures
from fixfirst.inference.logit import fit_logit
from fixfirst.inference.posterior import Cause
from fixfirst.models.design import Design
from fixfirst.models.encoder import Encoder
from fixfirst.models.values import Values
from fixfirst.priors.numbers import NumberPrior
from fixfirst.tables.schema import Schema


def dense(x):
    return Design(np.column_stack([np.ones(len(x)), x]), sparse.csr_array((len(x), 0)))


def test_a_conditional_logit_of_two_options_is_a_logistic_regression_and_has_its_evidence():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(80, 2))
    y = (x @ [1, -0.5] + rng.logistic(size=80) > 0) * 1
    fit = fit_logit(np.stack([0 * x, x], axis=1), np.zeros((80, 2)), y, np.ones(80), np.zeros(2), np.full(2, 2.0))
    assert fit.coef == pytest.approx(
        LogisticRegression(alpha=1 / 4, fit_intercept=False, tol=1e-9).fit(x, y).coef_[0], abs=5e-3
    )
    grid = np.array(list(product(np.arange(-4, 4, 0.05), repeat=2)))
    joint = -np.logaddexp(0, (1 - 2 * y) * (grid @ x.T)).sum(axis=1) + stats.norm(0, 2).logpdf(grid).sum(axis=1)
    assert fit.evidence == pytest.approx(np.log(np.exp(joint).sum() * 0.05**2), abs=0.05)


def test_the_averaged_regression_is_that_of_its_students_t_marginals(monkeypatch):
    rng, taus, grid = np.random.default_rng(0), {0.0: 0.5, 0.1: 0.5}, {0.0: 0.3, 2.0: 0.7}
    monkeypatch.setattr(regression, "ROW_GRID", taus)
    z, x = rng.normal(size=(30, 1)), rng.uniform(-1, 1, (30, 3))
    y, centres = 0.4 * z[:, 0] + 0.5 * x[:, 0] + rng.normal(size=30), np.column_stack([np.zeros(30), x[:, 1] / 3])
    rows = RowFeatures(Encoder(Schema(()), (), ()), dense(x), np.array([0.0, 1, 1, 1]))
    fit = regression.regress(y, centres, [regression.Block(z, grid)], rows, np.ones(30), 1.5, 3.0)

    kernel = (x - x.mean(axis=0)) @ (x - x.mean(axis=0)).T
    weights, means = [], []
    for (tau, p), (variance, q), centre in product(taus.items(), grid.items(), centres.T):
        signal = tau * kernel / kernel.diagonal().mean() + variance * z @ z.T
        weights.append(p * q * stats.multivariate_t(centre, 1.5 * (signal + np.eye(30)), df=3).pdf(y))
        means.append(centre + signal @ np.linalg.solve(signal + np.eye(30), y - centre))
    ours = centres @ fit.centres + z @ fit.coef + rows.design.times(fit.row_coef)[:, 0]
    assert ours == pytest.approx(np.average(means, axis=0, weights=weights), abs=1e-8)


def test_a_numbers_prior_sums_to_one_and_follows_the_row():
    rng = np.random.default_rng(0)
    mean = rng.normal(size=20_000)
    prior = NumberPrior.fit(mean + rng.normal(0, 0.5, len(mean)), np.ones(len(mean)), 0.0, mean)
    edges = np.array([-1e12, -1, 0, 0.5, 1, 1.5, 1e12])
    for given, law in ((None, stats.norm(0, 1.25**0.5)), (prior.given(np.ones(6)), stats.norm(1, 0.5))):
        masses = prior.mass(edges[:-1], edges[1:], given)
        assert masses.sum() == pytest.approx(1)
        assert masses == pytest.approx(np.diff(law.cdf(edges)), abs=0.05)


def test_the_table_alone_gives_the_rates_of_confusions_that_the_answers_only_show():
    rng, rows = np.random.default_rng(0), 60_000
    x = rng.normal(size=rows)
    truth = (4 * x + rng.logistic(size=rows) > 0) * 1
    seen = np.where(rng.random(rows) < np.where(truth, 0.3, 0.1), 1 - truth, truth)
    shown = [np.flatnonzero((truth == t) & (seen != t))[0] for t in (0, 1)]
    at, ones = np.append(np.arange(rows), shown), np.ones(2)
    labelled = Labelled(Values(at, {}, {}), [seen[at]], np.ones(rows), truth[shown], ones)
    start = Confusion.shown(seen[shown], truth[shown], ones, ones / 2, any_=False)
    model = ClassModel(dense(x[at]), np.zeros((len(at), 1)), np.full(2, 1e-3), scale_free=False)
    joint = fit_joint(np.array([[0.0], [1.0]]), (start,), model, labelled, [])
    [confusion] = joint.confusions
    assert np.exp(confusion.log_rates(confusion.coef))[0] == pytest.approx(np.array([[0.9, 0.1], [0.3, 0.7]]), abs=0.02)
    assert joint.coef[1, 0] == pytest.approx(4, rel=0.15)


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("rate", [0.5, 0.8, 0.99])
def test_confidence_starts_under_nine_in_ten_and_goes_to_the_held_out_rate(exact, rate):
    cause, sure = Cause("x:fault", "fault", ("x",), "", np.ones(1, bool), exact=exact), np.ones(300)
    evidence = log_likelihoods(sure, np.arange(300) < 300 * rate, sure)
    assert Calibration({}).confidence(cause, sure[:1]) < 0.9
    assert Calibration({cause.key: evidence}).confidence(cause, sure[:1]) == pytest.approx(rate, abs=0.06)
