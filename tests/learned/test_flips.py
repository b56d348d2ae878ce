"""The likelihood of flipped labels, against a plain statement of it."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, sparse, special

from fixfirst.faults.kinds.labels import ANY, Flip
from fixfirst.faults.weighing import flips
from fixfirst.faults.weighing.interactions import Interactions
from fixfirst.models.design import Design
from fixfirst.models.values import Values


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("edge", [(), (1.0, -0.5)])
def test_the_chances_follow_the_formula_and_the_slopes_their_differences(classes, edge, monkeypatch):
    rng, height, outputs = np.random.default_rng(classes), 60, 1 if classes == 2 else classes
    design = Design(np.column_stack([np.ones(height), rng.normal(size=(height, 2))]), sparse.csr_array((height, 0)))
    seen, values = rng.integers(0, classes, height), Values(np.arange(height), {}, {})
    start = flips.Flips((Flip(1, 0, (), (-0.7,)),), rng.normal(size=(3, outputs)), np.full(classes, -3.0), edge)

    scores = np.pad(design.dense @ start.coef, ((0, 0), (classes - outputs, 0)))
    floor = np.exp(-3) / (1 + classes * np.exp(-3))
    before = (1 - classes * floor) * special.softmax(scores, axis=1) + floor
    exposure = special.expit((1.0 - np.diff(np.sort(scores)[:, -2:])[:, 0]) / np.exp(-0.5)) if edge else 1.0
    joint = before * np.eye(classes)[seen]
    joint[:, 1] += before[:, 1] * exposure * special.expit(-0.7) * (1.0 * (seen == 0) - (seen == 1))
    assert start.chances(values, design, seen)[1] == pytest.approx(joint / joint.sum(axis=1, keepdims=True), abs=1e-8)

    def compare(at, point, *_):
        assert at(point)[1] == pytest.approx(optimize.approx_fprime(point, lambda p: at(p)[0], 1e-6), abs=1e-3)
        return point, True

    monkeypatch.setattr(flips, "descend", compare)
    rows = flips.Labelled(values, design, seen, classes, np.where(seen[-20:] == 0, rng.integers(0, 2, 20), seen[-20:]))
    redrawn = Flip(ANY, ANY, (), (-0.4,), shares=tuple(rng.dirichlet(np.ones(classes))))
    for tried in (start, replace(start, flips=(*start.flips, redrawn))):
        assert flips.fit(tried, rows, flips.curvature_at(rows, start.coef), 1).nats > 0


@pytest.mark.parametrize("crossed", [True, False])
def test_trees_find_an_interaction_but_never_let_a_label_vouch_for_itself(crossed):
    rng, count = np.random.default_rng(0), 4000
    x, rows = rng.normal(size=(count, 3)), np.arange(count)
    design = Design(x, sparse.csr_array((count, 0)))
    true_chances = np.where((x[:, 0] > 0.5) ^ (x[:, 1] > -0.5), 0.8, 0.2) if crossed else np.full(count, 0.5)
    labels = 1.0 * (rng.random(count) < true_chances)
    trees = Interactions.fit(design, rows, np.full(count, 0.5), labels)
    chances = trees.applied(np.full((count, 2), 0.5), design, rows)[:, 1]
    assert np.abs(chances - true_chances).mean() < 0.06
    assert abs(np.corrcoef(chances - true_chances, labels - true_chances)[0, 1]) < 0.1
