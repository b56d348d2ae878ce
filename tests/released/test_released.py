"""What users stored with a released version opens whole, and goes on. `make.py` made the folders."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

import fixfirst
from fixfirst.journal import saved_status
from fixfirst.loop.internals import Internals
from fixfirst.sheets import read_batch

STORED = Path(__file__).parent / "0.1.0"
SAID = {path.parent.name: json.loads(path.read_text()) for path in sorted(STORED.glob("*/said.json"))}


def decided(wanted):
    return [
        pytest.param(name, entry, id=f"{name}-{entry['kind']}-{entry['columns'][0]}")
        for name, said in SAID.items()
        for entry in said["decided"]
        if wanted(entry)
    ]


def plain(value):
    return json.loads(json.dumps(value))


def opened(name, folder):
    return fixfirst.Loop.open(shutil.copytree(STORED / name / "work", folder / name))


def reviewer(name):
    truth = pl.read_parquet(STORED / name / "truth.parquet")
    return lambda batch: truth[list(batch["_row"])].with_columns(pl.Series("_row", list(batch["_row"])))


class Seen:
    """A copy of a folder as today's code sees it, after some more answers if `goes_on`."""

    def __init__(self, name, folder, goes_on):
        self.loop = loop = opened(name, folder)
        if goes_on:
            loop.run(reviewer(name), budget=loop.counts().reviewed + 30, batch_size=30, stop=False)
        changes = pl.DataFrame(loop.changes()).filter(pl.col("source").str.starts_with("learned"))
        self.repaired = {(row, column): new for row, column, new in changes.select("row", "column", "new").rows()}
        self.answered, self.patterns = loop.verdicts().keys(), loop.patterns()

    def over(self, entry):
        """The patterns whose examples are mostly of the entry's fault: in its columns, and of its cells or answered."""
        cells = {(row, column) for row, column, *_ in entry["cells"]}

        def is_over(pattern):
            own = [example for example in pattern.examples if example.column in entry["columns"]]
            unchecked = [(example.row, example.column) for example in own if example.row not in self.answered]
            return sum(cell in cells for cell in unchecked) > len(unchecked) / 2 if unchecked else bool(own)

        return [pattern for pattern in self.patterns if is_over(pattern)]


@pytest.fixture(scope="module", params=[False, True], ids=["as stored", "after more answers"])
def seen(request, tmp_path_factory):
    folder, made = tmp_path_factory.mktemp("released"), {}
    return lambda name: made.get(name) or made.setdefault(name, Seen(name, folder, request.param))


@pytest.mark.parametrize("name", SAID)
def test_a_folder_opens_whole(name, tmp_path):
    loop, said = opened(name, tmp_path), SAID[name]
    assert {"target": loop.schema.target, "roles": {c.name: c.role for c in loop.schema.columns}} == said["schema"]
    assert (Internals(loop).strategy.name, loop.source.fingerprint) == (said["strategy"], said["fingerprint"])
    assert plain(list(loop.verdicts().items())) == said["verdicts"]
    assert plain(loop.cells(list(loop.verdicts()), answered=True).rows()) == said["answers"]
    assert loop.last_submitted() == said["last_submitted"]
    batches = [{field: getattr(batch, field) for field in said["batches"][0]} for batch in loop.batches()]
    assert plain(batches) == said["batches"]
    assert {count: getattr(loop.counts(), count) for count in said["counts"]} == said["counts"]
    changes = pl.DataFrame(loop.changes()).filter(~pl.col("source").str.starts_with("learned"))
    assert plain(changes.select("row", "column", "old", "new", "source").rows()) == said["changes"]


@pytest.mark.parametrize("name", ["members-rejected", "paper"])
def test_saved_statuses_are_worked_out_again(name, tmp_path):
    loop = opened(name, tmp_path)
    assert saved_status(loop.dir) is None
    assert len(loop.history()) == SAID[name]["rounds"]
    assert saved_status(loop.dir) == loop.status()


@pytest.mark.parametrize("name", SAID)
def test_the_batch_that_was_out_comes_back(name, tmp_path):
    loop, said = opened(name, tmp_path), SAID[name]
    for blank in ("batch.xlsx", "batch.csv"):
        assert read_batch(loop, STORED / name / blank).is_empty()
        assert read_batch(loop, STORED / name / blank, all_checked=True).height == 4
    for file, lines in said["files"].items():
        answers = read_batch(loop, STORED / name / file)
        assert answers.select(list(lines[0])).to_dicts() == lines
        assert loop.submit(answers).saved == 2
    assert fixfirst.Loop.open(loop.dir).counts().outstanding == said["counts"]["outstanding"] - 4
    assert len(loop.undo()) == len(loop.undo()) == 2
    assert loop.undo() == said["last_submitted"]


@pytest.mark.parametrize("name", SAID)
@pytest.mark.slow
def test_the_work_goes_on(name, seen):
    loop, said = seen(name).loop, SAID[name]
    assert plain(list(loop.verdicts().items()))[: len(said["verdicts"])] == said["verdicts"]
    assert loop.status().reviewed == len(loop.verdicts())
    assert len(loop.cleaned()) == loop.height - 1


@pytest.mark.parametrize(("name", "entry"), decided(lambda entry: entry["decision"] == "rejected"))
def test_a_rejected_pattern_still_leaves_its_cells(name, entry, seen):
    now = seen(name)
    assert not {(row, column) for row, column, *_ in entry["cells"]} & now.repaired.keys()
    assert "rejected" in {pattern.decision for pattern in now.over(entry)}


@pytest.mark.parametrize(("name", "entry"), decided(lambda entry: entry["decision"] == "accepted"))
def test_an_accepted_pattern_still_repairs_its_cells(name, entry, seen):
    now = seen(name)
    assert "accepted" in {pattern.decision for pattern in now.over(entry)}
    changed = {(row, column) for row, column in entry["changed"] if row not in now.answered}
    sure = [(r, c, new) for r, c, _, new, confidence in entry["cells"] if (r, c) in changed and confidence >= 0.9]
    assert sum(now.repaired.get((row, column)) == new for row, column, new in sure) >= 0.9 * len(sure)


@pytest.mark.parametrize(("name", "entry"), decided(lambda entry: entry["vetoed"]))
def test_a_veto_holds(name, entry, seen):
    now = seen(name)
    cells = {(row, column): old in entry["vetoed"] for row, column, old, *_ in entry["cells"]}
    assert {cells[cell] for cell in now.repaired.keys() & cells.keys()} == {False}
    assert tuple(entry["vetoed"]) in {pattern.vetoed for pattern in now.over(entry)}


@pytest.mark.parametrize(("name", "entry"), decided(lambda entry: not entry["decision"] and not entry["vetoed"]))
def test_a_withdrawn_decision_stays_withdrawn(name, entry, seen):
    assert {pattern.decision for pattern in seen(name).over(entry)} == {None}


@pytest.mark.parametrize(("name", "file"), [(name, file) for name in SAID for file in SAID[name]["rules"]])
def test_a_rule_file_makes_the_same_repairs(name, file, tmp_path):
    changes = fixfirst.Rules.load(STORED / file).changes(opened(name, tmp_path).source.frame())
    assert plain(pl.DataFrame(changes).select("row", "column", "new").rows()) == SAID[name]["rules"][file] != []


def test_a_journal_takes_the_new_format_with_its_first_new_event(tmp_path):
    def stored():
        with closing(sqlite3.connect(loop.dir / "journal.sqlite")) as db:
            return db.execute("PRAGMA user_version").fetchone()[0], db.execute("SELECT * FROM events").fetchall()

    loop, said = opened("paper", tmp_path), SAID["paper"]
    old, events = stored()
    assert loop.reviewers().select("by", "rows", "seconds_per_row").rows() == [(None, said["counts"]["reviewed"], None)]
    row = said["verdicts"][0][0]
    before = Internals(loop).checked(row)
    loop.submit(pl.DataFrame({"_row": [row], "age": [99]}), by="ann")
    new, grown = stored()
    assert (old, new, grown[:-1]) == (1, 2, events)
    loop = fixfirst.Loop.open(loop.dir)
    assert (Internals(loop).checked(row), len(loop.disagreements())) == (before | {"age": "99"}, 0)
    loop.undo()
    assert Internals(loop).checked(row) == before
