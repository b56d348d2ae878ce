import threading

import polars as pl
import pytest

import fixfirst
from fixfirst import AnswerError


@pytest.fixture
def asked():
    return []


@pytest.fixture
def cleaner(reviewer, asked):
    def cleaner(batch):
        asked.extend(batch["_row"])
        return reviewer(batch)

    return cleaner


def test_the_budget_counts_across_restarts(start, cleaner, asked, tmp_path):
    seen = []
    status = start(dir=tmp_path).run(cleaner, budget=70, batch_size=30, stop=False, progress=seen.append)
    assert [step.reviewed for step in seen] == [30, 60, 70]
    assert "budget of 70 rows is spent" in status.reason
    fixfirst.Loop.open(tmp_path).run(cleaner, budget=70)
    assert len(asked) == 70
    assert fixfirst.Loop.open(tmp_path).run(cleaner, budget=77, stop=False).outstanding == 0
    assert len(asked) == len(set(asked)) == 77


def test_a_cleaner_that_raises_loses_only_its_call(start, cleaner, asked):
    def flaky(batch):
        if len(asked) == 20:
            raise TimeoutError("the service is down")
        return cleaner(batch)

    loop = start()
    with pytest.raises(TimeoutError, match="Earlier answers are saved"):
        loop.run(flaky, budget=40, batch_size=20, stop=False)
    (lost,) = loop.outstanding()
    assert loop.counts().reviewed == 20
    loop.run(cleaner, budget=40, stop=False)
    assert tuple(asked[20:]) == lost.rows


@pytest.mark.parametrize(
    "nonsense",
    [
        lambda batch: None,
        lambda batch: "done",
        lambda batch: batch.drop("_row"),
        lambda batch: batch.with_columns(age=pl.lit("unknown")),
        lambda batch: batch.select("age").with_row_index("_row"),
    ],
)
def test_nonsense_is_refused_and_earlier_answers_stay(start, cleaner, nonsense):
    loop = start()
    loop.run(cleaner, budget=10)
    before = loop.answers()
    with pytest.raises(AnswerError):
        loop.run(nonsense, budget=20, stop=False)
    assert loop.answers().equals(before)


def test_rows_missing_from_a_reply_wait_and_are_paid_for_once(start, cleaner, asked):
    loop = start()
    status = loop.run(lambda batch: cleaner(batch).head(6), budget=30, batch_size=10, stop=False)
    assert (status.reviewed, status.outstanding, len(asked), len(set(asked))) == (18, 12, 30, 30)
    assert loop.run(cleaner, budget=30, stop=False).outstanding == 0


def test_a_cleaner_that_answers_nothing_is_not_asked_for_ever(start, cleaner, asked):
    assert "answered none" in start().run(lambda batch: cleaner(batch).clear(), batch_size=10).reason
    assert len(asked) == 10


def test_a_run_ends_with_the_table(start, dirty, cleaner, truth):
    loop = start(dirty.head(50))
    assert "No row is left" in loop.run(cleaner, stop=False).reason
    assert loop.cleaned().equals(truth.head(50).drop("_row"))


def test_a_run_stops_when_cleaning_is_not_worth_it(start, truth, cleaner, asked):
    loop = start(truth.drop("_row"), strategy=None)
    status = loop.run(cleaner, batch_size=200)
    assert status.should_stop
    assert status.reason == loop.status().reason
    assert not any(earlier.should_stop for earlier in loop.history()[:-1])
    assert len(asked) < truth.height


def test_with_no_cleaner_the_rules_clean_the_rows_that_are_drawn(start, dirty, rules):
    loop = start(rules=rules)
    loop.run(budget=200, stop=False)
    low = dirty.with_row_index().filter(pl.col("income") < 1000)["index"]
    changes = loop.changes()
    assert set(changes["row"]) == set(low) & set(loop.verdicts()) != set(low)
    assert set(changes["source"]) == {"rule: income is in pounds"}
    assert loop.status().corrected == changes.height


def test_two_runs_on_one_folder_share_the_budget_and_no_row(start, cleaner, asked, tmp_path):
    loops = [start(dir=tmp_path), fixfirst.Loop.open(tmp_path)]
    settings = {"budget": 60, "batch_size": 10, "stop": False}
    threads = [threading.Thread(target=loop.run, args=[cleaner], kwargs=settings) for loop in loops]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(asked) == len(set(asked)) == 60
