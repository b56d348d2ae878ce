import pickle

import numpy as np
import polars as pl
import pytest

import fixfirst
from fixfirst.errors import WorkError


@pytest.fixture
def dirty(truth, spoil, slip):
    return spoil(spoil(truth, "trade", 0.06, slip), "country", 0.3, lambda text: "Cymru" if text == "Wales" else text)


def test_the_first_rows_show_more_faults_than_chance_would(dirty, truth, wrong):
    rows = fixfirst.Loop(dirty).next_batch(10)["_row"]
    assert wrong(dirty[rows], truth[rows]) >= 3 > 2 * 10 * wrong(dirty, truth) / 600


@pytest.mark.slow
def test_the_interval_holds_the_wrong_cells_that_are_left(truth, spoil, slip, chance, review, wrong):
    dirty = spoil(spoil(truth, "trade", 0.1, slip), "paid", 0.2, lambda _: chance.choice(["yes", "no"]))
    held, counts = 0, []
    for seed in range(10):
        loop = review(dirty, truth, rows=40, seed=seed)
        status, left = loop.status(), wrong(loop.cleaned(), truth)
        held += status.wrong_cells_interval[0] <= left <= status.wrong_cells_interval[1] < 600
        counts.append(status.wrong_cells / left)
    assert held >= 9
    assert 0.5 < np.mean(counts) < 1.6


def test_it_advises_a_stop_only_once_nothing_is_left_to_learn(dirty, truth, review):
    assert not review(dirty, truth, rows=10).status().should_stop
    assert review(dirty, truth, rows=70).status().should_stop


def test_rejections_and_vetoes_hold_repairs_back(dirty, truth, review):
    loop = review(dirty, truth)
    patterns = {pattern.columns[0]: pattern for pattern in loop.patterns()}
    spared = loop.changes().filter(pl.col("source") != "answer", column="trade")["old"][0]
    loop.reject(patterns["trade"], value=spared)
    assert spared in loop.cleaned()["trade"]
    for pattern in loop.patterns():
        loop.reject(pattern)
    assert set(loop.changes()["source"]) == {"answer"}
    assert {pattern.key for pattern in patterns.values()} <= {pattern.key for pattern in loop.patterns()}


def test_a_saved_repairer_mends_slips_that_it_never_saw(dirty, truth, review):
    repairer = pickle.loads(pickle.dumps(review(dirty, truth).repairer))
    new = truth.head(2).with_columns(trade=pl.Series(["electricxan", "glazier"]))
    assert repairer.transform(new)["trade"].to_list() == ["electrician", "glazier"]


def test_a_change_of_unit_is_learned_without_a_target(truth, chance, review, wrong):
    truth = truth.with_columns(hours=pl.Series([float(chance.randint(2, 40)) for _ in range(600)]))
    dirty = truth.with_columns(hours=pl.col("hours") * pl.when(pl.int_range(600) % 9 == 0).then(60).otherwise(1))
    assert wrong(review(dirty, truth).cleaned(), truth) <= 3


def test_with_a_target_its_misspellings_are_mended_and_its_classes_kept(truth, spoil, chance, answer):
    dirty = spoil(truth, "paid", 0.15, lambda text: chance.choice(["no", text.upper()]))
    loop = fixfirst.Loop(dirty, target="paid")
    answer(loop, truth, range(80))
    counts = dict(loop.cleaned(0.5)["paid"].value_counts().rows())
    assert set(counts) == {"yes", "no"}
    assert min(counts.values()) > 200


@pytest.mark.parametrize("height", [1, 2, 7])
def test_a_tiny_table_can_be_reviewed_to_its_end(dirty, truth, answer, height):
    truth = truth.with_columns(empty=pl.lit(None, pl.String)).head(height)
    loop = fixfirst.Loop(dirty.with_columns(empty=pl.lit(None, pl.String)).head(height))
    while len(rows := loop.next_batch(2)["_row"]):
        answer(loop, truth, rows)
        status = loop.status()
    assert loop.cleaned().equals(truth)
    assert status.should_stop and status.wrong_cells == 0


def test_there_is_no_model_without_a_target(dirty):
    with pytest.raises(WorkError, match="target"):
        _ = fixfirst.Loop(dirty).model


@pytest.mark.parametrize(("name", "goal"), [("hospital", 0.97), ("beers", 0.99), ("flights", 0.94)])
@pytest.mark.slow
def test_the_public_pairs_are_repaired_from_twenty_rows(shared, review, wrong, name, goal):
    dirty, truth = (
        pl.read_csv(shared / "data" / "pairs" / name / f"{part}.csv", infer_schema=False) for part in ("dirty", "clean")
    )
    truth.columns = dirty.columns
    cleaned = review(dirty, truth).cleaned(0.5)
    changed, faulty = wrong(cleaned, dirty), wrong(dirty, truth)
    right = sum((cleaned[c].ne_missing(dirty[c]) & cleaned[c].eq_missing(truth[c])).sum() for c in dirty.columns)
    assert 2 * right / (changed + faulty) >= goal


def test_a_class_that_is_spelt_like_a_commoner_one_is_not_lost_to_one_answer(truth, answer):
    kinds = pl.Series("kind", ["subtropical storm"] * 30 + ["tropical storm"] * 400 + ["hurricane"] * 170)
    dirty = truth.with_columns(kinds)
    loop = fixfirst.Loop(dirty, target="kind")
    answer(loop, dirty.with_columns(kinds.clone().scatter(0, "tropical storm")), [0, 100, 200, 500])
    assert list(loop.model.classes_) == ["hurricane", "subtropical storm", "tropical storm"]
    assert loop.cleaned()["kind"][1:].equals(kinds[1:])
