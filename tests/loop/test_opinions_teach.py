import numpy as np
import polars as pl
import pytest

import fixfirst

ROWS = 3000


@pytest.fixture(scope="module")
def labels():
    """The table, with three labels in ten flipped, and the true labels."""
    random = np.random.default_rng(0)
    x, z = random.normal(size=(ROWS, 2)).round(2).T
    true = 1.5 * x - z + random.logistic(size=ROWS) > 0
    seen, true = (pl.Series(np.where(each, "yes", "no")) for each in (true ^ (random.random(ROWS) < 0.3), true))
    return pl.DataFrame({"x": x, "z": z, "y": seen}), true


@pytest.fixture(scope="module")
def alone(labels):
    return taught(labels, None)


def taught(labels, opinions):
    dirty, true = labels
    loop = fixfirst.Loop(dirty, target="y")
    if opinions is not None:
        loop.submit(pl.DataFrame({"_row": range(ROWS), "y": opinions}), by="machine", trusted=False)
    loop.run(lambda batch: batch.with_columns(y=true[batch["_row"]]), budget=100, stop=False)
    return loop


def test_a_good_machine_halves_the_wrong_labels(labels, alone):
    without, helped = ((loop.cleaned()["y"] != labels[1]).sum() for loop in (alone, taught(labels, labels[1])))
    assert helped < without / 2


def test_a_machine_that_repeats_the_table_is_no_second_witness(labels, alone):
    without, echoed = (loop.model.predict_proba(labels[0]) for loop in (alone, taught(labels, labels[0]["y"])))
    assert np.abs(without - echoed).mean() < 0.03


def people(n=1200):
    """The truth; and the table, in which a fifth of the names, towns and weights are other rows', with no pattern."""
    random = np.random.default_rng(1)
    words = pl.Series(["".join(letters) for letters in random.choice(list("abdeiklmnorstu"), (n, 7))])
    truth = pl.DataFrame(
        {
            "name": words + " " + words.reverse(),
            "town": words[random.integers(120, size=n)],
            "kg": random.normal(70, 10, n).round(1),
            "site": random.choice(["north", "south", "west"], n),
        }
    )
    spoilt = (
        truth[name].shift(1).backward_fill().zip_with(pl.Series(random.random(n) < 0.2), truth[name]) for name in OWN
    )
    return truth, truth.with_columns(spoilt)


OWN = ["name", "town", "kg"]
TRUTH, DIRTY = people()


def advised(opinions, dirty=DIRTY, answers=150):
    loop = fixfirst.Loop(dirty)
    loop.submit(opinions.select(OWN).with_row_index("_row"), by="machine", trusted=False)
    loop.submit(TRUTH.with_row_index("_row").head(answers))
    return loop


def wrong(table):
    return (table != TRUTH).select(OWN).sum().to_numpy()[0]


@pytest.mark.slow
def test_a_good_machine_repairs_free_text_rare_levels_and_exact_numbers_until_it_is_rejected():
    loop = advised(TRUTH)
    assert wrong(loop.cleaned()).tolist() == [0, 0, 0]
    assert not loop.apply(DIRTY).changes["source"].str.contains("opinion").any()
    patterns = {p.columns[0]: p for p in loop.patterns() if p.kind == "opinion"}
    assert patterns["name"].changed == (DIRTY["name"] != TRUTH["name"])[150:].sum()
    spared = loop.changes().filter(column="town").row(-1, named=True)
    loop.reject(patterns["name"])
    loop.reject(patterns["town"], value=spared["old"])
    cleaned = loop.cleaned()[150:]
    assert cleaned["name"].equals(DIRTY["name"][150:]) and cleaned["kg"].equals(TRUTH["kg"][150:])
    assert set(cleaned["town"].filter(cleaned["town"] != TRUTH["town"][150:])) == {spared["old"]}


def test_opinions_are_taken_only_where_the_answers_bear_them_out():
    west = (TRUTH["site"] == "west").to_numpy()
    blind = TRUTH.with_columns(pl.when(site="west").then(pl.col(name).reverse()).otherwise(name) for name in OWN)
    cleaned = advised(blind, answers=250).cleaned()
    assert cleaned.filter(~west).equals(TRUTH.filter(~west))
    assert cleaned[250:].filter(west[250:]).equals(DIRTY[250:].filter(west[250:]))
    assert advised(TRUTH, answers=3).cleaned()[3:].equals(DIRTY[3:])


def test_a_fault_that_opinions_repair_is_still_learned_for_the_other_rows():
    dirty = TRUTH.with_columns(kg=pl.when(site="west").then(pl.col("kg") * 1000).otherwise("kg"))
    np.testing.assert_allclose(advised(TRUTH.head(300), dirty, answers=60).cleaned()["kg"], TRUTH["kg"])


def test_a_person_is_asked_where_an_opinion_differs_from_free_text():
    loop, rows = fixfirst.Loop(TRUTH), range(0, 1200, 100)
    loop.submit(pl.DataFrame({"_row": rows, "name": "someone else"}), by="machine", trusted=False)
    assert len(set(loop.next_batch(20)["_row"]) & set(rows)) >= 4


def test_a_machines_blind_spot_is_not_blamed_on_the_table(labels):
    west = pl.Series(np.arange(ROWS) % 4 == 0)
    dirty = labels[0].with_columns(region=pl.when(west).then(pl.lit("west")).otherwise(pl.lit("east")))
    loop = taught((dirty, labels[1]), labels[1].set(west, "yes"))
    assert (loop.cleaned()["y"] != labels[1]).filter(~west).mean() < 0.1
    assert not [pattern for pattern in loop.patterns() if "region" in pattern.sentence]
