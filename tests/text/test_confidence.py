"""Of the repairs said to be sure, nine in ten are right: what is merely suggested stays in the table."""

import datetime as dt

import polars as pl
import pytest

import fixfirst


def learned(loop):
    return loop.changes().filter(pl.col("source") != "answer")


EDITS = {
    "white space": (lambda town: town + " ", str.strip),
    "case": (str.upper, str.title),
    "suffix": (lambda town: town + " (UK)", lambda text: text[:-5]),
    "abbreviation": (lambda town: town[:3] + ".", None),
}


@pytest.mark.parametrize("target", [None, "paid"])
@pytest.mark.parametrize("edit", EDITS)
def test_one_answer_suggests_and_a_second_repairs(edit, target, truth, answer):
    spoilt = (truth["town"] == "Plymouth") & (pl.int_range(600, eager=True) % 3 == 0)
    dirty = truth.with_columns(town=pl.when(spoilt).then(pl.lit(EDITS[edit][0]("Plymouth"))).otherwise("town"))
    loop = fixfirst.Loop(dirty.drop("country"), target=target)
    truth, rows = truth.drop("country"), spoilt.arg_true()
    answer(loop, truth, rows[:1])
    assert learned(loop).is_empty()
    [pattern] = loop.patterns()
    assert (pattern.support, pattern.changed, pattern.changed_if_accepted) == (1, 0, len(rows) - 1)
    answer(loop, truth, [rows[1], (~spoilt).arg_true()[0]])
    assert loop.cleaned()["town"].equals(truth["town"])


def test_one_row_with_the_same_fault_in_several_columns_is_one_example(truth, answer):
    dirty = truth.with_columns(
        pl.when(pl.int_range(600) % 4 == 0).then(pl.col(n) + " ").otherwise(n) for n in truth.columns
    )
    loop = fixfirst.Loop(dirty)
    answer(loop, truth, [0])
    assert learned(loop).is_empty()


def test_the_next_rows_test_a_suggestion(truth, answer):
    spoilt = pl.int_range(600, eager=True) % 15 == 0
    dirty = truth.with_columns(job=pl.when(spoilt).then(pl.col("job") + "/A").otherwise("job"))
    loop = fixfirst.Loop(dirty)
    answer(loop, truth, [0])
    assert spoilt.gather(loop.next_batch(5)["_row"]).any()


def test_rows_that_came_back_for_being_wrong_do_not_condemn_their_like(answer):
    days = [dt.date(2023, 1, 1) + dt.timedelta(n * 5 % 360) for n in range(400)]
    dirty = pl.DataFrame({"day": [f"{day:%Y-%m-%d}" for day in days], "line": [f"L{n}" for n in range(400)]})
    rows = [n for n, day in enumerate(days) if day.month != day.day <= 12][:6]
    loop = fixfirst.Loop(dirty)
    answer(loop, dirty.with_columns(day=pl.Series([f"{day:%Y-%d-%m}" for day in days])), rows)
    assert learned(loop).is_empty()


def test_a_column_that_nobody_checks_is_repaired_only_once_its_pattern_is_accepted(truth, spoil):
    dirty, checked = truth, ["town", "country", "paid"]
    for name in (*checked, "trade"):
        dirty = spoil(dirty, name, 0.2, lambda text: text + " ")
    loop = fixfirst.Loop(dirty, check=checked)
    loop.run(lambda batch: truth[batch["_row"]].select(checked).with_columns(batch["_row"]), budget=30, stop=False)
    assert set(learned(loop)["column"]) == set(checked)
    loop.accept(next(pattern for pattern in loop.patterns() if pattern.columns == ("trade",)))
    assert loop.cleaned().equals(truth)


@pytest.mark.parametrize("habit", [False, True])
def test_rare_values_beside_common_ones_are_no_slips(habit, chance, spoil, slip, review):
    counts = {"Columbia": 400, "Colombia": 9, "Ireland": 400, "Iceland": 6, "Francis": 300, "Frances": 4, "Mali": 200}
    truth = pl.DataFrame({"name": chance.sample(list(counts), sum(counts.values()), counts=counts.values())})
    dirty = spoil(truth, "name", 0.04, slip)
    if habit:
        dirty = spoil(dirty, "name", 0.03, lambda text: {"Francis": "Fransis", "Columbia": "Collumbia"}.get(text, text))
    changes = learned(review(dirty, truth, rows=30))
    assert len(changes) > 20
    assert not {"Colombia", "Iceland", "Frances"} & set(changes["old"])


@pytest.mark.parametrize("years", [range(1935, 2000), range(2001, 2060), range(1960, 2030)])
def test_a_year_of_two_digits_lands_in_the_columns_range(years, chance, review):
    days = [dt.date(chance.choice(years), chance.randint(1, 12), chance.randint(1, 28)) for _ in range(500)]
    truth = pl.DataFrame({"day": [day.isoformat() for day in days]})
    dirty = pl.DataFrame(
        {"day": [day.strftime("%d/%m/%y" if n % 3 == 0 else "%Y-%m-%d") for n, day in enumerate(days)]}
    )
    assert review(dirty, truth).cleaned().equals(truth)


def test_a_result_outside_the_columns_range_is_not_sure(answer):
    truth = pl.DataFrame({"minutes": [str(65 + n % 50) for n in range(300)] + ["95"]})
    typed = [f"1:{5 + n % 50:02d}" if n % 5 == 0 else truth["minutes"][n] for n in range(300)] + ["95:00"]
    loop = fixfirst.Loop(pl.DataFrame({"minutes": typed}))
    answer(loop, truth, range(20))
    assert loop.cleaned()["minutes"].to_list() == [*truth["minutes"][:-1], "95:00"]
