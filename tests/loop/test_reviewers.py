import random
from itertools import combinations

import numpy as np
import polars as pl
import pytest

import fixfirst
from fixfirst.errors import AnswerError, WorkError
from fixfirst.journal import Journal
from fixfirst.loop.internals import Internals

PEOPLE = "ann", "bo", "cy"


def ages(**by_row):
    return pl.DataFrame({"_row": [int(row[1:]) for row in by_row], "age": list(by_row.values())})


def verdict(row, word):
    return pl.DataFrame({"_row": [row], "_answer": [word]})


def ledger(loop):
    """What the strategy is given."""
    return loop._learning._ledgers.of(loop._journal.state())


def answered_changes(loop):
    return loop.changes().filter(pl.col("source").str.starts_with("answer")).select("row", "new", "source").rows()


def test_a_disputed_cell_is_unchecked_and_the_rest_of_its_row_stands(start, dirty, tmp_path):
    loop = start(dir=tmp_path)
    loop.submit(ages(r3=31, r4=24).with_columns(months=7), by="ann")
    loop.submit(ages(r3=13, r4=24), by="bo")
    for each in (loop, fixfirst.Loop.open(tmp_path)):
        assert each.disagreements().rows() == [(3, "age", "ann", "31"), (3, "age", "bo", "13")]
        assert ledger(each).answers.checked.select("age", "months").rows() == [(False, True), (True, True)]
        assert each.cleaned()[3, "age"] == dirty[3, "age"]
        assert answered_changes(each) == [
            (3, "7", "answer: ann"),
            (4, "24", "answer: ann, bo"),
            (4, "7", "answer: ann"),
        ]


@pytest.mark.parametrize(
    ("said", "stands"),
    [
        ([("ann", 31), ("ann", 13)], "13"),
        ([(None, 31), (None, 13)], "13"),
        ([(None, 31), ("ann", 13)], "13"),
        ([("ann", 31), (None, 13)], "13"),
        ([("ann", 31), (" ann ", 13)], "13"),
        ([("ann", 31), ("bo", 13), ("ann", 13)], "13"),
        ([("ann", 31), ("bo", 13), ("cy", 31)], "31"),
        ([("ann", 31), ("bo", 13), (None, 50), ("ann", 31)], "50"),
        ([("ann", 31), ("bo", 13), ("bo", "skip")], "31"),
        ([("ann", 31), ("bo", "skip")], "31"),
        ([("ann", 31), ("bo", 13), ("ann", 31)], None),
        ([("ann", 31), ("bo", 13), ("cy", 50)], None),
        ([("ann", 31), ("bo", "drop")], None),
    ],
)
def test_what_stands(start, said, stands):
    loop = start()
    for by, age in said:
        loop.submit(verdict(3, age) if isinstance(age, str) else ages(r3=age), by=by)
    assert Internals(loop).checked(3).get("age") == stands
    assert loop.disagreements().is_empty() == (stands is not None)
    assert (len(loop.cleaned()), loop.counts().skipped) == (loop.height, 0)


def test_a_decision_ends_a_dispute_and_undo_reopens_it(start):
    loop = start()
    loop.submit(ages(r3=31), by="ann")
    loop.submit(ages(r3=13), by="bo")
    assert loop.settle(ages(r3=31), by="ann").saved == 1
    assert loop.submit(ages(r3=13), by="bo").repeated == 1
    assert (Internals(loop).checked(3), len(loop.disagreements()), len(loop.disagreements(settled=True))) == (
        {"age": "31"},
        0,
        2,
    )
    assert loop.undo() == [3]
    assert len(loop.disagreements()) == 2
    assert loop.undo(by="ann") == [3]
    assert answered_changes(loop) == [(3, "13", "answer: bo")]


def test_a_disputed_row_comes_back_once_and_not_to_those_who_differ(start):
    loop = start()
    loop.submit(pl.concat([ages(r3=31), ages(r3=13)]).with_columns(_by=pl.Series(["ann", "bo"])))
    assert 3 not in loop.next_batch(5, by="ann")["_row"]
    assert 3 not in loop.next_batch(5, only_new=True)["_row"]
    batch = loop.next_batch(5, by="cy")
    assert (3 in batch["_row"], len(batch), loop.referred("cy")) == (True, 5, [3])
    assert 3 not in loop.next_batch(5)["_row"]
    loop.submit(ages(r3=13), by="cy")
    assert (loop.referred("cy"), answered_changes(loop)) == ([], [(3, "13", "answer: bo, cy")])


def test_an_overlap_gives_a_share_of_rows_to_a_second_reviewer(start, reviewer):
    loop = start()
    loop.run(reviewer, budget=100, batch_size=50, stop=False, by="ann", overlap=0.2)
    loop.run(reviewer, budget=200, batch_size=50, stop=False, by="bo", overlap=0.2)
    assert loop.counts().reviewed == 180
    assert loop.reviewers().select("by", "rows", "compared").rows() == [("ann", 100, 220), ("bo", 100, 220)]
    with pytest.raises(WorkError, match="needs the reviewer's name"):
        loop.next_batch(overlap=0.2)
    with pytest.raises(WorkError, match="from 0 to 1"):
        loop.next_batch(by="cy", overlap=20)


@pytest.mark.parametrize("name", ["", "  ", 7, "a\x1b[2J", "a" * 101])
def test_a_bad_name_is_refused(start, name):
    loop = start()
    with pytest.raises(AnswerError, match="reviewer's name"):
        loop.submit(ages(r3=31), by=name)
    assert loop.position == 0


def test_opinions_are_no_answers(start, dirty, tmp_path):
    loop = start(dir=tmp_path)
    first = pl.DataFrame(
        {"_row": [9, 2, 5], "age": [1, None, 3], "branch": "Hull", "_checked": [None, '["age"]', None]}
    )
    assert loop.submit(first.with_columns(_answer=pl.Series(["ok", "ok", "skip"])), by="llm", trusted=False).saved == 3
    receipt = loop.submit(ages(r9=1, r7=4), by="llm", trusted=False)
    assert (receipt.saved, receipt.repeated, receipt.corrected) == (1, 1, 1)
    loop = fixfirst.Loop.open(tmp_path)
    assert ledger(loop).opinions["llm"].to_dict(as_series=False) == {
        "_row": [2, 7, 9],
        "branch": [None, None, "Hull"],
        "_gave branch": [False, False, True],
        "age": [None, 4.0, 1.0],
        "_gave age": [True, True, True],
    }
    assert (len(ledger(loop).answers), loop.counts().reviewed, loop.verdicts()) == (0, 0, {})
    assert loop.cleaned().equals(dirty)
    assert len(loop.next_batch(len(dirty))) == len(dirty)


def test_undo_takes_opinions_only_when_they_are_meant(start):
    loop = start()
    loop.submit(ages(r1=30, r2=30), by="ann")
    loop.submit(ages(r1=40, r2=40), by="llm", trusted=False)
    loop.submit(ages(r1=50), by="llm", trusted=False)
    assert (loop.undo(), loop.undo([2])) == ([1], [2])
    assert ledger(loop).opinions["llm"]["age"].to_list() == [40, 40]
    assert loop.undo([1, 8], by="llm") == [1]
    assert (ledger(loop).opinions["llm"]["_row"].to_list(), loop.verdicts()) == ([2], {1: "ok"})


def test_an_untrusted_run_begins_with_the_rows_that_people_have_and_draws_no_round(start, reviewer):
    loop = start()
    loop.submit(reviewer(batch := loop.next_batch(20)))
    for _ in range(2):
        status = loop.run(reviewer, budget=130, by="llm", trusted=False)
    rows = ledger(loop).opinions["llm"]["_row"]
    assert (len(rows), set(batch["_row"]) <= set(rows), status.reviewed, len(loop.batches())) == (130, True, 20, 1)


def test_an_opinions_accuracy_is_judged_by_the_trusted_answers(start, truth, reviewer):
    loop = start()
    guesses = truth.select("_row", age=pl.col("age") + (pl.col("_row") % 4 == 0))
    loop.submit(guesses, by="llm", trusted=False)
    assert loop.reviewers().select("by", "trusted", "rows", "accuracy").rows() == [("llm", False, len(truth), None)]
    loop.run(reviewer, budget=300, batch_size=100, stop=False)
    llm = loop.reviewers().row(by_predicate=pl.col("by") == "llm", named=True)
    assert 0.6 < llm["accuracy_low"] < 0.75 < llm["accuracy_high"] < 0.9


def test_pace_is_the_median_time_for_a_row(start, reviewer, monkeypatch):
    loop, clock = start(), iter([0, 10, 30, 4000])
    monkeypatch.setattr("fixfirst.journal.store.time", type("Clock", (), {"time": lambda: next(clock)}))
    batch = reviewer(loop.next_batch(6))
    for part in batch.iter_slices(2):
        loop.submit(part, by="ann")
    assert loop.reviewers()["seconds_per_row"].to_list() == [10]


def careless(rows, rate, generator):
    wrong = {name: pl.Series(generator.random(len(rows)) < rate) for name in ("age", "amount", "months")}
    noise = pl.Series(generator.integers(1, 9, len(rows)))
    return rows.select("_row", **{name: pl.col(name) + wrong[name] * noise for name in wrong})


def in_pairs(loop, truth, rates, seed, rows=60):
    generator = np.random.default_rng(seed)
    pairs = enumerate(combinations(rates, 2))
    frames = [
        careless(truth[rows * n :][:rows], rates[by], generator).with_columns(_by=pl.lit(by))
        for n, p in pairs
        for by in p
    ]
    loop.submit(pl.concat(frames))


def test_accuracy_intervals_hold(start, truth):
    rates, held = dict(zip(PEOPLE, (0.02, 0.06, 0.2), strict=True)), []
    for seed in range(12):
        in_pairs(loop := start(), truth, rates, seed)
        figures = loop.reviewers().select("by", "accuracy_low", "accuracy_high").rows()
        held += [low <= 1 - rates[by] <= high for by, low, high in figures]
        assert max(high - low for _, low, high in figures) < 0.2
    assert np.mean(held) >= 0.88


def test_between_two_people_nobody_is_blamed(start, truth):
    in_pairs(loop := start(), truth, {"ann": 0, "bo": 0.2}, 0, rows=300)
    for low, high, set_aside in loop.reviewers().select("accuracy_low", "accuracy_high", "set_aside").rows():
        assert (low < 0.83, high > 0.98, set_aside) == (True, True, False)


def test_equally_careless_people_all_stay_trusted(start, truth):
    in_pairs(loop := start(), truth, dict.fromkeys(PEOPLE, 0.1), 0)
    assert not loop.reviewers()["set_aside"].any()


@pytest.mark.parametrize("noticed", [[], ["purpose"]])
def test_one_who_finds_what_two_others_overlook_stays_trusted(start, dirty, truth, noticed):
    loop, careful = start(), truth[:400].select("_row", "purpose", "income", "credit_score")
    hasty = careful.with_columns(dirty[:400].select("purpose", "income", "credit_score").drop(noticed))
    for by, rows in zip(PEOPLE, (hasty, hasty, careful), strict=True):
        loop.submit(rows, by=by)
    assert loop.reviewers()["accuracy"][2] < 0.93
    assert not loop.reviewers()["set_aside"].any()


def test_one_who_corrects_nothing_is_set_aside(start, dirty, truth):
    loop, careful = start(), truth[:400].select("_row", "income", "credit_score")
    for by, rows in zip(
        PEOPLE, (careful, careful, careful.with_columns(dirty[:400, careful.columns[1:]])), strict=True
    ):
        loop.submit(rows, by=by)
    assert loop.reviewers()["set_aside"].to_list() == [False, False, True]


def test_one_who_often_errs_is_found_and_counts_as_an_opinion_until_that_is_undone(start, truth, tmp_path):
    loop = start(dir=tmp_path)
    loop.submit(lone := careless(truth[500:550], 0.2, np.random.default_rng(1)), by="cy")
    in_pairs(loop, truth, {"ann": 0, "bo": 0, "cy": 0.2}, 0)
    loop = fixfirst.Loop.open(tmp_path)
    assert loop.reviewers().filter("set_aside")["by"].to_list() == ["cy"]
    answers = ledger(loop).answers.only(ledger(loop).answers.said("ok"))
    assert answers.truth["age"].to_list() == truth["age"].gather(answers.rows).to_list()
    assert (sorted(answers.rows), ledger(loop).opinions["cy"].height) == (list(range(180)), 170)
    assert (len(loop.disagreements()), loop.counts().skipped) == (0, 0)
    assert set(loop.next_batch(10, by="ann")["_row"]) <= set(lone["_row"])
    loop.undo()
    assert (loop.reviewers()["set_aside"].to_list(), len(Internals(loop).checked(500))) == ([False], 3)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_undoing_every_step_passes_back_through_every_state(start, seed, tmp_path):
    loop, generator, states = start(dir=tmp_path), random.Random(seed), []

    def state():
        opinions = {by: block.rows() for by, block in ledger(loop).opinions.items()}
        return loop.answers().rows(), loop.disagreements().rows(), opinions

    for _ in range(30):
        before, row, by = state(), generator.randrange(3), generator.choice([None, *PEOPLE])
        reply = generator.choice([verdict(row, "skip"), *(ages(**{f"r{row}": age}) for age in (1, 2, 3))])
        trusted = generator.random() < 0.8
        receipt = loop.settle(reply, by=by) if generator.random() < 0.1 else loop.submit(reply, by=by, trusted=trusted)
        states += [before] * receipt.saved
    assert Journal.open(tmp_path).state().answers == loop._journal.state().answers
    for before in reversed(states):
        loop.undo()
        assert state() == before
