import json
import pickle
import shutil
import sqlite3
from contextlib import closing

import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeClassifier

import fixfirst
from fixfirst import FixfirstError, WorkError
from fixfirst.journal import saved_history, saved_status


def edit(folder, statement, *values):
    with closing(sqlite3.connect(folder / "journal.sqlite")) as db, db:
        return db.execute(statement, values).fetchall()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"target": "default"}, "Did you mean 'defaulted'"),
        ({"table": pl.DataFrame({"loan_id": [1, 2], "x": [1, 2], "defaulted": ["no", "no"]})}, "'no'"),
        ({"table": pl.DataFrame({"loan_id": [], "defaulted": []})}, "no rows"),
        ({"table": pl.DataFrame({"loan_id": [1, 2], "defaulted": ["no", "yes"]})}, "predict"),
        ({"check": ["agee"]}, "agee"),
        ({"check": []}, "no column"),
        ({"model": "linear"}, "logistic"),
        ({"model": DecisionTreeClassifier}, "instance"),
        ({"model": Ridge()}, "classification"),
        ({"strategy": "magic"}, "magic"),
        ({"target": None}, "needs a target"),
        ({"seed": "one"}, "seed"),
        ({"engine": 4}, "engine"),
        ({"engine": "nonsense://127.0.0.1:1"}, "tcp://HOST:PORT"),
        ({"rules": "absent.toml"}, "absent.toml"),
        ({"rules": 4}, "rules"),
        ({"read": {"separator": ";"}}, "separator"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_made(start, tmp_path, settings, cause):
    with pytest.raises(FixfirstError, match=cause) as caught:
        start(dir=tmp_path / "work", **settings)
    assert "\n" not in str(caught.value)
    assert not (tmp_path / "work").exists()


@pytest.mark.parametrize("strategy", ["learned", "activeclean"])
def test_rules_that_undo_each_other_are_refused_before_anything_is_made(start, tmp_path, strategy):
    rule = '[[rule]]\nname = "{0}"\ncheck = "age <> {0}"\nrepair.age = ["{1}"]\n'
    with pytest.raises(fixfirst.RuleError, match="undo each other"):
        start(
            dir=tmp_path / "work",
            strategy=strategy,
            rules=fixfirst.Rules.parse(rule.format(30, 31) + rule.format(31, 30)),
        )
    assert not (tmp_path / "work").exists()


def test_a_folder_resumes_its_own_work_and_refuses_any_other(start, dirty, reviewer, rules, tmp_path):
    start(dir=tmp_path).run(reviewer, budget=10)
    for other, cause in [({"table": dirty.reverse()}, "table"), ({"seed": 1}, "seed"), ({"rules": rules}, "rules")]:
        with pytest.raises(WorkError, match=cause):
            start(dir=tmp_path, **other)
    assert start(dir=tmp_path).counts().reviewed == 10


def test_a_moved_folder_needs_neither_the_table_nor_the_rule_file(start, dirty, reviewer, rules, tmp_path):
    dirty.write_csv(tmp_path / "loans.csv")
    loop = start(tmp_path / "loans.csv", rules=rules, dir=tmp_path / "work")
    loop.run(budget=60)
    cleaned = loop.cleaned()
    shutil.copytree(tmp_path / "work", tmp_path / "moved")
    (tmp_path / "loans.csv").unlink()
    rules.unlink()
    assert fixfirst.Loop.open(tmp_path / "moved").cleaned().equals(cleaned)


def test_pandas_comes_back_as_it_went_in(start, dirty, tmp_path):
    table = dirty.drop("applied").to_pandas().astype({"branch": "category", "age": "Int32"})
    table.index = pd.Index([f"row {n % 700}" for n in range(len(table))], name="label")
    start(table, dir=tmp_path)
    pd.testing.assert_frame_equal(fixfirst.Loop.open(tmp_path).cleaned(), table)


def test_opening_what_is_no_work_says_so_and_makes_nothing(tmp_path):
    with pytest.raises(WorkError, match="no work"):
        fixfirst.Loop.open(tmp_path)
    assert not list(tmp_path.iterdir())
    (tmp_path / "journal.sqlite").write_text("notes to self, which are not a database at all")
    with pytest.raises(WorkError, match="damaged"):
        fixfirst.Loop.open(tmp_path)


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("PRAGMA user_version = 99", "format 99"),
        ("UPDATE settings SET body = '{}'", "damaged"),
        ("DELETE FROM settings", "damaged"),
        ("UPDATE events SET body = 'half a li'", "damaged"),
    ],
)
def test_a_journal_that_cannot_be_read_is_named(start, tmp_path, statement, cause):
    start(dir=tmp_path).next_batch(5)
    edit(tmp_path, statement)
    with pytest.raises(WorkError, match=cause):
        fixfirst.Loop.open(tmp_path).status()


def test_checkpoints_are_only_a_cache(start, reviewer, tmp_path):
    loop = start(dir=tmp_path)
    for _ in range(3):
        loop.submit(reviewer(loop.next_batch(20)))
    assert saved_status(tmp_path) is saved_history(tmp_path) is None
    history = loop.history()
    assert [status.reviewed for status in history] == [20, 40, 60]
    assert (saved_status(tmp_path), saved_history(tmp_path)) == (history[-1], history)
    edit(tmp_path, "UPDATE checkpoints SET version = '0.0.1'")
    assert saved_status(tmp_path) is None
    assert fixfirst.Loop.open(tmp_path).history() == history


def test_a_folder_holds_no_code_and_opening_it_runs_none(start, reviewer, rules, tmp_path, monkeypatch):
    work = tmp_path / "work"
    start(dir=work, model=DecisionTreeClassifier(), rules=rules).run(reviewer, budget=20)
    assert not any(b"sklearn" in file.read_bytes() for file in work.rglob("*") if file.is_file())
    for name in ("load", "loads", "Unpickler"):
        monkeypatch.setattr(pickle, name, lambda *_: pytest.fail("something was unpickled"))
    loop = fixfirst.Loop.open(work)
    assert "not of the DecisionTreeClassifier" in loop.status().reason
    with pytest.raises(WorkError, match="Give it again"):
        _ = loop.model
    assert isinstance(fixfirst.Loop.open(work, model=DecisionTreeClassifier()).model.estimator_, DecisionTreeClassifier)

    stored = json.loads(edit(work, "SELECT body FROM settings")[0][0])
    stored["settings"]["strategy"]["name"] = "their_module.Strategy"
    edit(work, "UPDATE settings SET body = ?", json.dumps(stored))
    with pytest.raises(WorkError, match="no strategy"):
        fixfirst.Loop.open(work)


def test_answers_carry_over_by_id_where_the_cell_is_unchanged(start, dirty, tmp_path):
    old = start(dir=tmp_path)
    verdicts = ["ok", "ok", "drop", "drop", "skip", "ok"]
    old.submit(pl.DataFrame({"_row": range(6), "age": 99, "months": 7, "_answer": verdicts}))
    older = pl.col("age") + pl.col("loan_id").is_in(dirty["loan_id"][[1, 3]].implode())
    now = pl.concat([dirty.with_columns(older), dirty[5]]).reverse()  # two rows have changed, and one id is doubled
    now.write_csv(tmp_path / "now.csv")
    new = start(tmp_path / "now.csv")
    assert new.carry(tmp_path).saved == 3
    carried = {(now["loan_id"][row], column) for row, column in new.changes().select("row", "column").rows()}
    ids = dirty["loan_id"]
    assert carried == {(ids[0], "age"), (ids[0], "months"), (ids[1], "months"), (ids[2], None)}
    assert new.status().audited == 0
    assert new.carry(tmp_path).saved == 0
    assert new.run(lambda batch: batch, budget=10, stop=False).reviewed == 13  # they cost nothing


def test_carrying_needs_ids(start, dirty, tmp_path):
    start(dirty.drop("loan_id"), id=None, dir=tmp_path)
    with pytest.raises(WorkError, match="--id"):
        start(dirty.drop("loan_id"), id=None).carry(tmp_path)
