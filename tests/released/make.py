"""Makes the work folders in `0.1.0/`, and records what that version said of them.

It is kept to show where they came from: run it only with version 0.1.0 on the path, and give a later version's
folders a script of their own.

    python tests/released/make.py tests/released/0.1.0
"""

import csv
import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl

import fixfirst
from fixfirst.demo import loans
from fixfirst.sheets import read_batch, write_batch

COUNTS = "rows", "reviewed", "corrected", "dropped", "skipped", "outstanding"
RULES = """\
# Kept with the work.
[[rule]]
name = "age is that of an adult"
check = "age >= 18"
repair.age = ["age * 10"]
"""


def loan_tables(rows):
    dirty, truth = loans.tables(rows)
    truth = truth.with_columns(
        pl.when(pl.col("age") % 10 < 3).then(pl.col("age") // 10 * 10).otherwise("age").alias("age")
    )
    short = pl.Series(np.random.default_rng(1).random(rows) < 0.1) & (truth["age"] % 10 == 0)
    return dirty.with_columns(age=pl.when(short).then(truth["age"] // 10).otherwise(truth["age"])), truth


def member_tables(rows):
    random = np.random.default_rng(0)
    cities = ["Aberdeen", "Birmingham", "Cambridge", "Manchester", "Nottingham", "Southampton"]
    days = np.datetime64("2021-01-01") + random.integers(0, 900, rows)
    truth = pl.DataFrame(
        {
            "member": [f"M{1000 + row}" for row in range(rows)],
            "city": random.choice(cities, rows),
            "joined": days.astype(str),
            "phone": [f"0{random.integers(1000, 2000)} {random.integers(100000, 999999)}" for _ in range(rows)],
            "weight": random.normal(75, 12, rows).round(1).astype(str),
        }
    )

    def some(share, name, wrong):
        return pl.when(pl.Series(random.random(rows) < share)).then(wrong).otherwise(name).alias(name)

    return truth.with_columns(
        some(0.12, "city", pl.Series([loans._typo(city, random) for city in truth["city"]])),
        some(0.2, "joined", pl.col("joined").str.to_date().dt.strftime("%d %b %Y")),
        some(0.2, "phone", pl.col("phone").str.replace(" ", "-")),
        some(0.2, "weight", pl.col("weight") + " kg"),
    ), truth


def answer(loop, truth, rounds, size):
    """Whole rounds, then a drop, a skip, a partly checked row, a second thought, and both kinds of undo."""

    def review(batch):
        rows = list(batch["_row"])
        return truth[rows].with_columns(pl.Series("_row", rows))

    for _ in range(rounds):
        loop.submit(review(loop.next_batch(size)))
        loop.status()
    last = review(loop.next_batch(8))
    column = truth.columns[2]
    loop.submit(pl.DataFrame({"_row": last["_row"][:2], "_answer": ["drop", "skip"]}))
    loop.submit(last[2:3].select("_row", column))
    loop.submit(last[3:4].with_columns(pl.lit(None, truth[column].dtype).alias(column)))
    loop.submit(last[3:])
    loop.submit(last[4:5].with_columns(pl.lit(None, truth[column].dtype).alias(column)))
    loop.undo()
    loop.undo(last["_row"][7:].to_list())


def covered(loop, key):
    """The unchecked cells that a pattern doubts more than it believes: row, column, old, new, confidence."""
    shown = loop.cells(list(range(loop.height)))
    proposals = loop.proposals(shown).filter(pl.col("pattern") == key, pl.col("doubt") >= 0.5)
    lines = proposals.filter(~pl.col("_row").is_in(list(loop.verdicts()))).select(
        "_row", "column", "value", "confidence"
    )
    return [(row, name, shown[row, name], value, round(sure, 3)) for row, name, value, sure in lines.rows()]


def decide(loop, wanted):
    """`wanted` gives, for a column and a kind, the steps to take: accept, reject, reconsider or veto."""
    decided = []
    for column, kind in wanted:
        pattern = next(p for p in loop.patterns() if column in p.columns and p.kind == kind)
        cells = covered(loop, pattern.key)
        assert cells, pattern
        decided.append(
            {name: getattr(pattern, name) for name in ("key", "kind", "columns", "sentence")} | {"cells": cells}
        )
    for entry, steps in zip(decided, wanted.values(), strict=True):
        for step in steps.split():
            if step == "veto":
                olds = [old for _, _, old, _, confidence in entry["cells"] if confidence > 0.9]
                loop.reject(entry["key"], max(olds, key=olds.count))
            else:
                getattr(loop, step)(entry["key"])
    patterns, changes = {p.key: p for p in loop.patterns()}, pl.DataFrame(loop.changes())
    for entry in decided:
        entry["decision"], entry["vetoed"] = patterns[entry["key"]].decision, patterns[entry["key"]].vetoed
        entry["changed"] = changes.filter(pl.col("source") == f"learned: {entry['key']}").select("row", "column").rows()
    return decided


def hand_out(loop, truth, home):
    """A batch that is out, in two files, each half filled in by a reviewer."""
    rows = list(loop.next_batch(8)["_row"])
    write_batch(loop, rows[:4], home / "batch.xlsx")
    write_batch(loop, rows[4:], home / "batch.csv")
    column = truth.columns[2]
    book = openpyxl.load_workbook(home / "batch.xlsx")
    book["Batch"]["B2"], book["Batch"]["B3"] = "ok", "skip"
    book.save(home / "filled.xlsx")
    lines = list(csv.reader((home / "batch.csv").open(newline="", encoding="utf-8-sig")))
    lines[1][1] = "drop"
    lines[2][lines[0].index(column)] = next(v for v in truth[column] if v != lines[2][lines[0].index(column)])
    with (home / "filled.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(lines)
    return {name: read_batch(loop, home / name).to_dicts() for name in ("filled.xlsx", "filled.csv")}


def ruled(loop, file):
    changes = fixfirst.Rules.load(file).changes(loop.source.frame())
    return pl.DataFrame(changes).select("row", "column", "new").rows()


def record(loop, home, decided, files):
    verdicts = loop.verdicts()
    changes = pl.DataFrame(loop.changes()).filter(~pl.col("source").str.starts_with("learned"))
    said = {
        "schema": {"target": loop.schema.target, "roles": {c.name: c.role for c in loop.schema.columns}},
        "strategy": loop.strategy.name,
        "fingerprint": loop.fingerprint,
        "verdicts": list(verdicts.items()),
        "answers": loop.cells(list(verdicts), answered=True).rows(),
        "last_submitted": loop.last_submitted(),
        "batches": [vars(batch) for batch in loop.batches()],
        "counts": {name: getattr(loop.counts(), name) for name in COUNTS},
        "rounds": len(loop.history()),
        "changes": changes.select("row", "column", "old", "new", "source").rows(),
        "decided": decided,
        "files": files,
        "rules": {file.as_posix(): ruled(loop, file) for file in home.glob("*.toml")},
    }
    lines = [f"{json.dumps(name)}: {json.dumps(value)}" for name, value in said.items()]
    (home / "said.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def make(name, tables, wanted, rounds=3, size=50, form="polars", **settings):
    dirty, truth = tables
    home = Path(name)
    shutil.rmtree(home, ignore_errors=True)
    home.mkdir()
    truth.write_parquet(home / "truth.parquet")
    if form == "csv":
        dirty.write_csv(data := home / "members.csv")
    else:
        data = dirty.to_pandas() if form == "pandas" else dirty
    if "rules" in settings:
        (home / "rules.toml").write_text(settings["rules"])
        settings["rules"] = home / "rules.toml"
    loop = fixfirst.Loop(data, dir=home / "work", **settings)
    answer(loop, truth, rounds, size)
    decided = decide(loop, wanted)
    if any(entry["decision"] == "accepted" for entry in decided):
        loop.accepted_rules().save(home / "accepted.toml")
    record(loop, home, decided, hand_out(loop, truth, home))
    if form == "csv":  # the one edit by hand: the folder remembers where its file was, and that was on one machine
        facts = home / "work/input/table.json"
        facts.write_text(facts.read_text().replace(data.resolve().as_posix(), "/data/members.csv"))
        data.unlink()


if __name__ == "__main__":
    assert fixfirst.__version__ == "0.1.0"
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    os.chdir(sys.argv[1])
    on_loans = {"target": loans.TARGET, "id": loans.ID}
    unit, sentinel, flip = ("income", "unit"), ("credit_score", "default"), (loans.TARGET, "label")
    swap, typos = ("amount", "swap"), ("purpose", "misspelling")
    rejected = dict.fromkeys([unit, sentinel, flip, swap], "reject") | {typos: "veto"}
    accepted = dict.fromkeys([sentinel, flip, swap], "accept") | {unit: "accept veto", typos: "reject accept"}
    make("loans-rejected", loan_tables(1200), rejected, rules=RULES, **on_loans)
    make("loans-accepted", loan_tables(1200), accepted, form="pandas", **on_loans)
    city, joined, phone, weight = ("city", "misspelling"), *((name, "format") for name in ("joined", "phone", "weight"))
    rejected = {city: "reject", joined: "reject", phone: "reject reconsider", weight: "accept veto"}
    make("members-rejected", member_tables(500), rejected, 2, 30, form="csv")
    make("members-accepted", member_tables(500), {city: "accept veto", joined: "accept", weight: "reject"}, 2, 30)
    make("paper", loan_tables(400), {}, 2, 30, strategy="activeclean", rules=RULES, **on_loans)
