import os
import subprocess
import sys
import tomllib

import numpy as np
import polars as pl
import pytest

from fixfirst.rules import Rules

ROWS = 3000
TOWNS = ["Springfield", "Georgetown", "Fairview", "Riverside", "Kingston", "Ashland"]


def clean_table(seed):
    random = np.random.default_rng(seed)
    shop = random.integers(0, 60, ROWS)
    land = random.choice(["Iran", "Austria", "Australia", "Mexico"], ROWS).tolist()
    land[:2] = ["Iraq", "Tuvalu"]
    return pl.DataFrame(
        {
            "age": random.integers(17, 90, ROWS),
            "gain": (random.lognormal(7, 1.5, ROWS) * (random.random(ROWS) < 0.1)).round(),
            "profit": random.normal(20, 12, ROWS).round(2),
            "children": random.poisson(0.4, ROWS),
            "land": land,
            "shop": [f"S{number:03}" for number in shop],
            "town": [TOWNS[number % 6] for number in shop],
            "ticket": [f"AB-{number:05}" for number in random.permutation(99999)[:ROWS]],
            "surname": ["".join(random.choice(list("aeilmnorst"), random.integers(3, 7))) for _ in range(ROWS)],
        }
    )


FAULTS = {
    "age": {**dict.fromkeys(range(100, 250), -41), **dict.fromkeys(range(250, 400), 233)},
    "profit": {10: -999.0, 11: 2000.0},
    "land": {20: "Mexcio", 21: "mexico", 22: "Austrailia", 23: "Mexic"},
    "ticket": {30: "AB-123", 31: "ab 12345"},
}


def with_faults(table):
    faults = FAULTS | {"town": {row: TOWNS[TOWNS.index(table["town"][row]) - 1] for row in range(40, 70)}}
    columns = [table[name].clone().scatter(list(cells), list(cells.values())) for name, cells in faults.items()]
    return table.with_columns(columns), {(row, name) for name, cells in faults.items() for row in cells}


@pytest.mark.parametrize("seed", range(3))
def test_rules_from_a_dirty_table_flag_its_faults_and_no_rare_value(seed):
    dirty, faults = with_faults(clean_table(seed))
    rules = Rules.suggest(dirty)
    assert set(rules.check(dirty).cells.select("row", "column").rows()) == faults
    assert rules.check(clean_table(seed + 10)).ok
    assert rules.repair(dirty)["land"][20:24].to_list() == ["Mexico", "Mexico", "Australia", "Mexico"]


def test_the_file_gives_support_and_examples():
    text = Rules.suggest(with_faults(clean_table(0))[0]).to_toml()
    assert "# Holds in 2,700 of 3,000 rows (90%)." in text
    assert "# Fails: '-41' (row 100), '233' (row 250)" in text
    document = tomllib.loads(text)
    assert r"""regexp_like("ticket", '^[A-Z]{2}-\d{5}$')""" in [rule["check"] for rule in document["rule"]]
    assert [(entry["given"], entry["column"]) for entry in document["dependency"]] == [(["shop"], "town")]


def test_a_tiny_table_supports_no_rule():
    assert Rules.suggest(pl.DataFrame({"a": [1, 2], "b": ["x", None]})).names == []


@pytest.mark.parametrize(
    "counts",
    [
        {"Zambia": 300, "Gambia": 8, "Ireland": 500, "Iceland": 9},
        {"Australia": 600, "Austria": 1, "Slovakia": 400, "Slovenia": 2, "Ireland": 500, "Iceland": 1},
        {"Maria": 900, "Mario": 1, "Marie": 2, "Marta": 1, "Marian": 1, "Brian": 300, "Brain": 1},
        {"mW": 3, "MW": 500, "kW": 200},
        {" padded": 300, " cells": 200},
    ],
)
def test_suggested_rules_change_nothing_in_a_clean_table(counts):
    words = [word for word, count in counts.items() for _ in range(count)]
    table = pl.DataFrame({"word": words, "group": [word[-2:] for word in words]})
    assert Rules.suggest(table).changes(table).is_empty()


def test_a_doubtful_slip_is_flagged_and_the_draft_says_what_a_repair_would_do():
    table = pl.DataFrame({"land": ["Australia"] * 300 + ["Mexico"] * 300 + ["Austrailia"]})
    rules = Rules.suggest(table)
    assert rules.check(table).cells["row"].to_list() == [600]
    assert "With `repair = true`, 'Austrailia' becomes 'Australia'." in rules.to_toml()


def test_a_redirected_draft_is_utf8(tmp_path):
    (tmp_path / "a.csv").write_text("city,n\n" + "Zürich,1\nŁódź,2\n" * 20, encoding="utf-8")
    command = [sys.executable, "-m", "fixfirst", "rules", "suggest", tmp_path / "a.csv"]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, check=True)
    assert tomllib.loads(done.stdout.decode())["vocabulary"][0]["values"] == ["Zürich", "Łódź"]
