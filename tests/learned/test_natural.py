"""Faults like those that really happen: they depend on the row, span cells, or show in a single answer."""

import numpy as np
import polars as pl
import pytest

import fixfirst

from .generator import Case, fitted, generate

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def learned(loop):
    return loop.changes().filter(pl.col("source") != "answer")


def test_a_biased_noisy_sensor_is_calibrated_and_no_reading_is_passed_off_as_repaired():
    def sensor(table, rng):
        return {
            "y": (
                1.6 * table["y"] - 100 + 3 * (table["region"] == "east").cast(int) + rng.normal(0, 8, len(table))
            ).round(1)
        }

    case = generate(0, "numeric", [sensor], 1.0)
    loop = case.reviewed(100)
    assert case.loss(loop.model) < 1.15 * case.loss(fitted(case.truth)) < case.loss(fitted(case.dirty)) / 3
    assert learned(loop).is_empty()


def test_a_machines_labels_that_follow_one_feature_are_corrected_for_and_changed_only_where_sure():
    case = generate(1, "binary", [lambda t, _: {"y": pl.Series(np.where(t["weight"] > 66, "yes", "no"))}], 1.0)
    loop = case.reviewed(200, batch_size=100)
    best, changes = case.loss(fitted(case.truth)), learned(loop)
    assert case.loss(loop.model) - best < (case.loss(fitted(case.dirty)) - best) / 5
    assert (case.truth["y"].gather(changes["row"]) != changes["new"]).sum() <= 0.1 * len(changes)


@pytest.mark.parametrize("seed", range(3))
def test_answers_do_no_harm_where_the_noise_is_harmless(seed):
    case = generate(seed, "numeric", [lambda t, rng: {"y": (t["y"] + rng.normal(0, 4, len(t))).round(1)}], 1.0)
    assert case.loss(case.reviewed(25, seed=seed).model) < 1.03 * case.loss(fitted(case.dirty))


@pytest.mark.parametrize("target", ["size", None])
def test_an_amount_and_its_unit_are_repaired_together_or_not_at_all(target):
    rng, factors = np.random.default_rng(0), {"kg": 1, "lb": 0.4536, "st": 6.35, "oz": 0.02835}
    unit, size = rng.choice(list(factors), 2000, p=[0.75, 0.2, 0.045, 0.005]), rng.normal(size=2000).round(2)
    factor = np.array([factors[each] for each in unit])
    dirty = pl.DataFrame(
        {"size": size, "mass": (np.exp(4 + size / 4 + rng.normal(0, 0.3, 2000)) / factor).round(1), "unit": unit}
    )
    truth = dirty.with_columns((pl.col("mass") * factor).round(1), unit=pl.lit("kg"))
    loop = fixfirst.Loop(dirty, target)
    loop.run(Case(dirty, truth).reviewer, 60, batch_size=20, stop=False)
    cleaned = loop.cleaned()
    converted, relabelled = np.isclose(cleaned["mass"], truth["mass"], rtol=0.01), (cleaned["unit"] == "kg").to_numpy()
    assert np.array_equal(converted, relabelled)
    assert converted[unit != "kg"].mean() > 0.9
    pattern = next(pattern for pattern in loop.patterns() if pattern.columns == ("mass", "unit"))
    loop.accept(pattern)
    assert np.allclose(loop.accepted_rules().repair(dirty)["mass"], loop.cleaned()["mass"], rtol=0.01)


@pytest.mark.parametrize("rest", ["confirmed", "not returned"])
@pytest.mark.parametrize(
    "edit", [pl.col("price") * 10, pl.col("age") + 1, pl.col("grade").replace({"gold": "silver", "bronze": "silver"})]
)
def test_one_edited_row_repairs_nothing_and_spoils_no_model(edit, rest):
    case = generate(0, "binary")
    loop = case.reviewed(0)
    batch = loop.next_batch(30).sort(pl.col("grade") == "silver")
    loop.submit(pl.concat([batch[:1].with_columns(edit), batch[1 : 30 if rest == "confirmed" else 1]]))
    assert learned(loop).is_empty()
    assert case.loss(loop.model) < 1.02 * case.loss(fitted(case.truth))


def test_a_rejected_unit_stays_rejected_as_answers_refine_its_factor():
    case = generate(0, "numeric", [lambda t, _: {"price": (t["price"] / 37.77).round(1)}], rows=1000)
    loop = case.reviewed(20, batch_size=20)
    loop.reject(next(pattern for pattern in loop.patterns() if pattern.kind == "unit"))
    loop.run(case.reviewer, 120, stop=False)
    assert learned(loop).is_empty()
    assert {pattern.decision for pattern in loop.patterns() if pattern.kind == "unit"} == {"rejected"}


def test_a_patterns_counts_are_what_the_export_does_and_accepting_a_sentinel_empties_it():
    case = generate(0, "binary", ["unit", "default"], rows=1000)
    loop = case.reviewed(50)
    unit, sentinel = (next(p for p in loop.patterns() if p.kind == kind) for kind in ("unit", "default"))
    answered = loop.answers()["_row"]
    assert unit.support == (case.dirty["price"] != case.truth["price"]).gather(answered).sum()
    assert unit.changed == len(learned(loop))
    assert (sentinel.changed, sentinel.left) == (0, pytest.approx((loop.cleaned()["age"] == 999).sum(), abs=3))
    loop.accept(sentinel)
    assert loop.cleaned()["age"].null_count() == sentinel.changed_if_accepted > 100


def test_a_few_enormous_values_among_the_targets_are_set_aside():
    case = generate(0, "numeric", [lambda t, rng: {"y": t["y"] * 1e13 + 666_667}], 0.006)
    assert case.loss(case.reviewed(25).model) < 1.02 * case.loss(fitted(case.truth))


def test_the_advice_says_what_the_next_rows_buy_and_when_only_the_table_is_left_to_gain():
    case = generate(0, "binary", ["label"], 0.6)
    early = case.reviewed(20, batch_size=20).status()
    assert 0 < early.next_gain <= early.score_gain
    idle = pl.Series("idle", np.random.default_rng(0).normal(size=3000).round(2))
    dirty = case.truth.with_columns(
        pl.when(pl.int_range(pl.len()) % 4 > 0).then(idle).otherwise(idle.shuffle(1)).alias("idle")
    )
    status = Case(dirty, case.truth.with_columns(idle)).reviewed(300, batch_size=300).status()
    assert status.should_stop
    assert "not clean yet" in status.reason
    assert status.wrong_cells_interval[0] <= 0.25 * 2700 <= status.wrong_cells_interval[1]
