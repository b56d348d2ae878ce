"""`submit` keeps the next batch, so that `next` need not learn. That must never change the batch."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import polars as pl

from fixfirst import demo
from fixfirst.journal import Journal
from fixfirst.loop import ahead

KEPT = "WHERE version LIKE 'latest %'"
HARM = {
    "missing": f"DELETE FROM checkpoints {KEPT}",
    "cut short": f"UPDATE checkpoints SET body = substr(body, 1, 200) {KEPT}",
    "another row": f"""UPDATE checkpoints SET body = replace(body, '"rows": [', '"rows": [1') {KEPT}""",
    "not text": f"UPDATE checkpoints SET body = x'ff00fe' {KEPT}",
    "another release": f"UPDATE checkpoints SET version = 'latest 0.0+1' {KEPT}",
}


NEXT_WITHOUT_LEARNING = """
import sys
from fixfirst.cli import main
assert main(sys.argv[1:]) == 0
assert not (loaded := {"scipy", "sklearn", "sqlglot", "pandas"} & sys.modules.keys()), loaded
"""


def copy(harm=None):
    shutil.rmtree("copy", ignore_errors=True)
    shutil.copytree("work", "copy")
    if harm is not None:
        with closing(sqlite3.connect("copy/journal.sqlite")) as journal, journal:
            assert journal.execute(HARM[harm]).rowcount == 1


def kept_sizes():
    journal = Journal.open(Path("copy"))
    return [batch.size for batch in ahead.kept_ahead(journal, journal.state())]


def handed_out():
    """The file with its suggestions, and the draw with its probabilities."""
    return Path("copy/batch.csv").read_text(), Journal.open(Path("copy")).state().draws[-1]


def test_the_batch_is_the_same_with_the_cache_without_it_and_with_a_damaged_one(fixfirst, monkeypatch):
    dirty, truth = (table.select("branch", "income", "credit_score", "defaulted") for table in demo.tables(400))
    dirty.write_csv("small.csv")
    fixfirst("start small.csv --target defaulted --dir work")
    fixfirst("next work -n 40 -o batch.csv")
    batch = pl.read_csv("batch.csv", schema_overrides={"_key": pl.String})
    truth[batch["_row"]].with_columns(batch["_row"], batch["_key"]).write_csv("batch.csv")
    fixfirst("submit work batch.csv --all-checked")

    for options, harm in (("", "missing"), ("-n 40", "another row")):
        line = f"next copy -o copy/batch.csv {options}"
        copy()
        subprocess.run([sys.executable, "-c", NEXT_WITHOUT_LEARNING, *line.split()], check=True)
        cached = handed_out()
        assert "Suggested" in cached[0]
        copy(harm)
        fixfirst(line)
        assert handed_out() == cached

    copy()
    first, second = (fixfirst.json(f"next copy -n 40 -o copy/{name}.csv")["rows"] for name in "ab")
    assert (first, len({*first, *second})) == (cached[1].rows, 80)
    assert kept_sizes() == [None, 40]
    fixfirst("undo copy")
    assert kept_sizes() == []

    for harm in HARM:
        copy(harm)
        assert kept_sizes() == [], harm
    copy()
    monkeypatch.setattr(ahead, "_versions", lambda: "other libraries")
    assert kept_sizes() == []
