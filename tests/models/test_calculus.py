"""Derivatives against finite differences, and the matrix algebra against dense numpy."""

import numpy as np
import pytest
from scipy import optimize, sparse

from fixfirst.models.curvature import Curvature
from fixfirst.models.design import Design
from fixfirst.models.losses import loss_named
from fixfirst.models.solver import minimise, objective, ridge

ROWS, STEP = 60, 1e-6
CASES = [("linear", 0), ("logistic", 2), ("logistic", 4), ("svm", 2), ("svm", 4)]


def differences(function, point):
    """The Jacobian by central differences: the function's shape, then the point's."""
    nudges = STEP * np.eye(point.size).reshape(-1, *point.shape)
    slopes = np.stack([np.subtract(function(point + n), function(point - n)) / (2 * STEP) for n in nudges], axis=-1)
    return slopes.reshape(*slopes.shape[:-1], *point.shape)


@pytest.fixture
def design():
    rng = np.random.default_rng(0)
    dense = np.column_stack([np.ones(ROWS), rng.normal(size=(ROWS, 3))])
    return Design(dense, sparse.csr_array((rng.random((ROWS, 4)) < 0.3) * 1.0))


@pytest.fixture(params=CASES, ids=str)
def problem(request, design):
    """A loss, targets that are chances as those of doubtful rows are, uneven weights, and a point."""
    (name, classes), rng = request.param, np.random.default_rng(1)
    y = rng.dirichlet(np.ones(classes), ROWS)[:, classes == 2 :] if classes else rng.normal(size=(ROWS, 1))
    return loss_named(name, classes), y, rng.uniform(0.2, 2, ROWS), rng.normal(0, 0.5, (design.width, y.shape[1]))


def test_slopes_and_curvature_of_each_row(design, problem):
    loss, y, _, coef = problem
    eta = design.times(coef)
    assert loss.at(eta, y)[1] == pytest.approx(differences(lambda e: loss.at(e, y)[0].sum(), eta), abs=1e-6)
    second = differences(lambda e: loss.at(e, y)[1], eta)
    assert loss.curvature(eta, y) == pytest.approx(np.einsum("ikik->ik", second), abs=1e-6)


def test_gradient_of_the_penalised_objective(design, problem):
    loss, y, weights, coef = problem
    at = objective(design, loss, y, weights, ridge(design.width, 2.0))
    assert at(coef)[1] == pytest.approx(differences(lambda c: at(c)[0], coef), abs=1e-5)


def test_curvature_inverts_the_hessian(design, problem):
    loss, y, weights, coef = problem
    penalties = np.full(design.width, 2.0)
    at = objective(design, loss, y, weights, penalties)
    hessian = differences(lambda c: at(c)[1], coef).reshape(coef.size, coef.size)
    curvature = Curvature.of(design, loss, coef, y, weights, penalties)
    gradient = at(coef)[1]
    newton = np.linalg.solve(hessian, gradient.ravel()).reshape(coef.shape)
    assert curvature.solve(gradient) == pytest.approx(newton, abs=1e-5)
    derivatives = loss.at(design.times(coef), y)[1]
    total = design.sums(derivatives * weights[:, None]).ravel()
    inner = curvature.inner_products(design, derivatives, sparse.csr_array(weights[None]))
    assert inner.item() == pytest.approx(total @ np.linalg.solve(hessian, total), rel=1e-4)


@pytest.mark.parametrize("distance", [0, 30])
def test_the_solver_reaches_scipys_minimum_from_near_and_far(design, problem, distance):
    loss, y, weights, coef = problem
    at = objective(design, loss, y, weights, ridge(design.width))
    best = optimize.minimize(lambda flat: at(flat.reshape(coef.shape))[0], np.zeros(coef.size))
    found, _ = minimise(design, loss, y, weights, start=coef * distance)
    assert at(found)[0] == pytest.approx(best.fun, rel=1e-6)


def test_enormous_scores_stay_finite(design, problem):
    loss, y, _, coef = problem
    eta = design.times(coef) * 1e12
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        parts = *loss.at(eta, y), loss.curvature(eta, y), loss.predict(eta)
    assert all(np.isfinite(part).all() for part in parts)


def test_the_design_acts_as_its_dense_matrix(design):
    rng, matrix = np.random.default_rng(2), design.to_numpy()
    coef, per_row, weights = rng.normal(size=(design.width, 3)), rng.normal(size=(ROWS, 3)), rng.random(ROWS)
    assert design.times(coef) == pytest.approx(matrix @ coef)
    assert design.sums(per_row) == pytest.approx(matrix.T @ per_row)
    assert design.gram(weights) == pytest.approx(matrix.T @ np.diag(weights) @ matrix)
    assert design.squares() == pytest.approx((matrix**2).sum(axis=1))
