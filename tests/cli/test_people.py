import polars as pl
import pytest

import fixfirst as library
from fixfirst.loop.internals import Internals


@pytest.fixture
def work(fixfirst):
    fixfirst("start dirty.csv --target defaulted --id loan_id --dir work --strategy activeclean")
    return fixfirst


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_a_batch_file_keeps_its_reviewers_name(work, ending):
    first = work.json(f"next work -n 10 -o a.{ending} --by", "=Zoë B")["rows"]
    work(f"submit work a.{ending} --all-checked")
    second = work.json(f"next work -n 10 -o a.{ending} --by bo --overlap 0.3")["rows"]
    assert len(set(first) & set(second)) == 3
    assert set(work.json(f"next work --waiting --by bo -o again.{ending}")["rows"]) == set(second)
    work(f"submit work a.{ending} --all-checked --by cy")
    assert [(r["by"], r["rows"], r["compared"]) for r in work.json("reviewers work")] == [
        ("=Zoë B", 10, 33),
        ("cy", 10, 33),
    ]


def test_two_copies_of_a_file_make_a_dispute_that_can_be_settled(work):
    row = work.json("next work -n 3 -o batch.csv")["rows"][0]
    batch = pl.read_csv("batch.csv")
    batch.with_columns(_by=pl.Series([None, "ann", None])).write_csv("ann.csv")
    batch.with_columns(age=pl.when(pl.col("_row") == row).then(99).otherwise("age")).write_csv("bo.csv")
    work("submit work ann.csv --all-checked")
    assert "differ on 1 cell" in work("submit work bo.csv --all-checked --by bo").out
    assert work.json("submit work ann.csv --all-checked")["saved"] == 0
    assert [(d["by"], d["value"]) for d in work.json("disagreements work")] == [
        ("ann", str(batch["age"][0])),
        ("bo", "99"),
    ]
    assert "bo        99" in work("disagreements work").out
    work("next work -n 2 -o third.csv --by cy")
    assert "bo says 99" in pl.read_csv("third.csv")["_hints"][0]
    assert work.json(f"settle work {row} age 99 --by lead") == {"saved": 1, "disputed": 0}
    work("export work --changes changes.csv")
    assert pl.read_csv("changes.csv").select("row", "new", "source").rows() == [(row, 99, "answer: lead")]
    assert work.json("undo work --by lead") == {"rows": [row]}
    assert len(work.json("disagreements work")) == 2


def test_a_dispute_over_dropping_a_row_can_be_settled_either_way(fixfirst):
    loop = library.Loop(pl.read_csv("dirty.csv").to_pandas(), dir="work")
    loop.submit(pl.DataFrame({"_row": [1, 2], "age": 50}), by="ann")
    loop.submit(pl.DataFrame({"_row": [1, 2], "_answer": "drop"}), by="bo")
    assert {line["column"] for line in fixfirst.json("disagreements work")} == {"_answer"}
    fixfirst("settle work 1 _answer ok")
    fixfirst("settle work 2 _answer drop")
    assert (loop.verdicts(), Internals(loop).checked(1)) == ({1: "ok", 2: "drop"}, {"age": "50"})
    assert "(no name)" in fixfirst("reviewers work").out


def test_opinions_come_from_a_file_or_a_function(work):
    pl.read_csv("truth.csv", row_index_name="_row").select("_row", "defaulted").write_csv("crowd.csv")
    assert "Saved 1,500 opinions" in work("submit work crowd.csv --all-checked --untrusted --by crowd").out
    assert work.json("run work --cleaner lookup:clean --budget 70 --untrusted --by lookup")["reviewed"] == 0
    work("run work --cleaner lookup:clean --budget 40 --by ann --no-stop")
    lines = {line["by"]: line for line in work.json("reviewers work")}
    assert [(lines[by]["rows"], lines[by]["trusted"]) for by in ("crowd", "lookup", "ann")] == [
        (1500, False),
        (70, False),
        (40, True),
    ]
    assert lines["crowd"]["accuracy"] == pytest.approx(1)
