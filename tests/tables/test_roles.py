import json
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fixfirst import Loop
from fixfirst.errors import TableError
from fixfirst.tables.frames import as_block
from fixfirst.tables.roles import infer_schema
from fixfirst.tables.schema import Column, Schema
from fixfirst.tables.source import Source

N = 600
dice = np.random.default_rng(0)
AMOUNTS = dice.gamma(2, 900, N).round(2)
DAYS = [date(2023, 1, 1) + timedelta(int(n)) for n in dice.integers(0, 700, N)]
WORDS = np.array(["late", "parcel", "broken", "very", "good", "never", "again", "box", "fine", "thanks"])


def infer(columns, **options):
    sample = Source.open(pl.DataFrame(columns)).sample()
    return infer_schema(sample, **options), sample


def values(schema, sample, name):
    return sample.select(schema[name].values()).to_series().to_list()


@pytest.mark.parametrize(
    ("name", "cells", "role"),
    [
        ("price", AMOUNTS, "number"),
        ("price", [str(x) if n % 4 else "ask" for n, x in enumerate(AMOUNTS)], "number"),
        ("price", [str(x) if n % 4 == 0 else "NA" for n, x in enumerate(AMOUNTS)], "number"),
        ("weight", dice.integers(10_000, 1_000_000, N), "number"),
        ("seconds", np.cumsum(dice.integers(1, 9000, N)) + 1_700_000_000, "number"),
        ("year", np.arange(1400, 1400 + N), "number"),
        ("paid", dice.integers(0, 2, N), "number"),
        ("n", np.arange(N), "id"),
        ("n", dice.permutation(3 * N)[:N] + 5000, "id"),
        ("customerId", dice.integers(0, 10**9, N), "id"),
        ("card", dice.integers(10**17, 10**18, N), "id"),
        ("ref", [f"A-{n:05d}" for n in dice.permutation(N)], "id"),
        ("store_id", dice.integers(0, 30, N), "category"),
        ("area", [f"{n:05d}" for n in dice.integers(0, 40, N) * 1000], "category"),
        ("children", dice.choice(["0", "1", "2", "3+"], N), "category"),
        ("grade", dice.choice(["1st", "2nd", "9th", "11th"], N), "category"),
        ("city", dice.choice(["New York", "Oslo", "NA"], N), "category"),
        ("question", dice.choice(["was the parcel on time or not", "did you like the box"], N), "category"),
        ("flag", dice.random(N) < 0.5, "category"),
        ("review", [" ".join(dice.choice(WORDS, 6)) for _ in range(N)], "text"),
        ("address", [f"{n} {dice.choice(WORDS)} street" for n in range(N)], "text"),
        ("joined", DAYS, "date"),
        ("ship_date", [f"{day:%Y%m%d}" for day in DAYS], "date"),
    ],
)
def test_roles(name, cells, role):
    assert infer({name: cells})[0][name].role == role


@pytest.mark.parametrize(
    "spell",
    [
        "{:,.2f}".format,
        "${:,.2f}".format,
        " {} ".format,
        "{}%".format,
        "{} oz.".format,
        "{}kg".format,
        lambda x: f"{x:.2f}".replace(".", ","),
        lambda x: f"{x:,.2f} €".translate(str.maketrans(",.", ".,")),
        lambda x: f"{x:,.2f}".translate(str.maketrans(",.", "\u00a0,")),
    ],
)
def test_numbers_as_people_type_them(spell):
    schema, sample = infer({"x": [spell(x) for x in AMOUNTS]})
    assert values(schema, sample, "x") == AMOUNTS.tolist()
    assert schema["x"].read(schema["x"].spell(pl.Series(AMOUNTS))).to_list() == AMOUNTS.tolist()


def test_what_is_not_plainly_the_number_is_junk():
    cells = pl.Series(["12 oz", "16 Ounces", "5 lb", "1001x", "1,2,3", "inf", "1.2k", "7:10", "", "(1.50)", "\u22123"])
    assert Column("x", "number", unit="oz").read(cells).to_list() == [12, 16, *[None] * 7, -1.5, -3]


def test_a_column_follows_the_decimal_mark_of_its_table_or_of_the_option():
    counts = {"count": ["1.200", "15", "3"]}
    assert values(*infer(counts), "count") == [1.2, 15, 3]
    assert values(*infer(counts | {"price": ["1,5", "2,25", "3"]}), "count") == [1200, 15, 3]
    slip = {"log": ["6.258"] * 100, "n": ["1,5"] + ["2"] * 99}
    assert values(*infer(slip), "log")[0] == 6.258
    assert values(*infer(counts, decimal=","), "count") == [1200, 15, 3]


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%y",
        "%Y/%m/%d",
        "%d %b %Y",
        "%B %d, %Y",
        "%m/%d/%Y %I:%M %p",
        "%Y-%m-%dT%H:%M:%SZ",
    ],
)
def test_dates_in_the_usual_spellings(spelling):
    moments = [datetime(day.year, day.month, day.day) for day in DAYS]
    schema, sample = infer({"d": [*(moment.strftime(spelling) for moment in moments), "soon", "2020-02-03"]})
    assert values(schema, sample, "d") == [*moments, None, datetime(2020, 2, 3)]
    exact = pl.Series([datetime(2024, 3, 4), datetime(1924, 3, 4, 5, 6, 7)])
    assert schema["d"].read(schema["d"].spell(exact)).equals(exact)


def test_a_two_way_date_is_refused_only_where_a_model_would_use_it():
    table = {"d": ["03/04/2024", "05/06/2024", "01/02/2024"], "x": [1.5, 2.5, 1.0], "y": ["a", "b", "a"]}
    with pytest.raises(TableError, match=r"'03/04/2024'.*--dayfirst"):
        infer(table, target="y")
    assert values(*infer(table), "d") == [None] * 3
    assert infer(table, target="y", ignore=["d"])[0]["d"].role == "ignored"
    assert values(*infer(table, target="y", dayfirst=False), "d")[0] == datetime(2024, 3, 4)
    assert values(*infer(table | {"e": ["31/01/2024"] * 3}, target="y"), "d")[0] == datetime(2024, 4, 3)


def test_a_spreadsheets_day_numbers_are_dates_if_said_to_be():
    schema, sample = infer({"d": [45322.0, 45322.5]}, roles={"d": "date"})
    assert values(schema, sample, "d") == [datetime(2024, 1, 31), datetime(2024, 1, 31, 12)]
    assert schema["d"].spell(pl.Series([datetime(2024, 2, 1)])).to_list() == ["45323"]


def test_one_value_however_it_is_padded_or_its_accent_is_stored():
    cells = pl.Series([" Zürich", "Zu\u0308rich", " ?", "N/A", "NA", "None"])
    assert Column("c", "category").read(cells).to_list() == ["Zürich", "Zürich", None, None, "NA", "None"]


@pytest.mark.parametrize(
    ("cells", "task"),
    [
        (dice.integers(0, 2, N), "classification"),
        (dice.integers(1, 6, N).astype(str), "classification"),
        (dice.choice(["yes", "no"], N), "classification"),
        (dice.integers(0, 90, N), "regression"),
        (np.arange(N), "regression"),
        ([f"${x}" for x in AMOUNTS], "regression"),
    ],
)
def test_tasks(cells, task):
    schema, _ = infer({"x": AMOUNTS, "Y ": cells}, target="y")
    assert (schema.target, schema.task) == ("Y ", task)
    assert Schema.from_json(json.loads(json.dumps(schema.to_json()))) == schema


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "lable"}, "no column 'lable' to predict. Did you mean 'label'"),
        ({"target": "same"}, "only one class, 'a'"),
        ({"target": "blank"}, "no values"),
        ({"target": "code"}, "600 classes"),
        ({"target": "label", "task": "regression"}, "Regression needs numbers"),
        ({"target": "label", "task": "ranking"}, "'ranking' cannot be used"),
        ({"target": "label", "id": "label"}, "is the target"),
        ({"target": "label", "ignore": ["x", "same", "blank"]}, "No column is left"),
        ({"roles": {"x": "float"}}, "not a role"),
        ({"id": "key"}, "no column 'key'"),
    ],
)
def test_settings_that_cannot_work(options, message):
    table = {"x": AMOUNTS, "label": ["a", "b"] * 300, "same": ["a", "?"] * 300, "blank": [""] * N}
    with pytest.raises(TableError, match=message):
        infer(table | {"code": [f"c{n}" for n in range(N)]}, **options)


def test_new_rows_are_read_by_their_own_habits():
    schema, _ = infer({"x": AMOUNTS, "typed": AMOUNTS.astype(str), "d": DAYS})
    new = {"extra": [0, 0], "D": ["03/04/2024", "31/01/2024"], "typed": ["1.200", "2,5"], "x ": ["$1,200", "junk"]}
    read = as_block(pd.DataFrame(new), schema.columns).select(column.values() for column in schema.columns)
    assert read.rows() == [(1200, 1200, datetime(2024, 4, 3)), (None, 2.5, datetime(2024, 1, 31))]
    saved = as_block(pl.DataFrame({"x": ["1.200"], "typed": ["2,5"], "d": [45322]}), schema.columns)
    assert saved.row(0) == (0, 1200, "2.5", "2024-01-31")
    with pytest.raises(TableError, match="day or the month first"):
        as_block(pl.DataFrame(new).head(1), schema.columns)
    with pytest.raises(TableError, match="lack 'typed'"):
        as_block(pl.DataFrame(new).drop("typed"), schema.columns)


def test_adult_as_it_comes(shared):
    sample = Source.open(shared / "data/adult/adult.data").sample()
    schema = infer_schema(sample, target="column_15")
    assert [c.name[7:] for c in schema.columns if c.role == "number"] == ["1", "3", "5", "11", "12", "13"]
    assert values(schema, sample, "column_2").count(None) == 1836


@pytest.mark.parametrize(
    ("name", "role", "noted"),
    [
        ("Start date", "date", True),
        ("created_at", "date", True),
        ("year_to_date", "number", True),
        ("n", "number", True),
    ],
)
def test_day_numbers_are_dates_if_so_named(tmp_path, name, role, noted):
    (tmp_path / "t.csv").write_text(f"{name},pay\n45322,30000\n45323,52000\n45000,41000\n")
    loop = Loop(tmp_path / "t.csv")
    assert [column.role for column in loop.schema.columns] == [role, "number"]
    assert ["day numbers" in note for note in loop.source.notes] == [noted]


def test_a_day_number_among_dates_is_a_date():
    assert values(*infer({"d": ["45322", *map(str, DAYS)]}), "d")[0] == datetime(2024, 1, 31)


@pytest.mark.parametrize(
    "spell", [lambda wait: wait, str, lambda wait: str(pd.Timedelta(wait)), lambda wait: pd.Timedelta(wait).isoformat()]
)
def test_durations_are_seconds(spell):
    seconds = dice.integers(-9000, 900_000, N).tolist()
    schema, sample = infer({"wait": [spell(timedelta(seconds=n)) for n in seconds]})
    assert (schema["wait"].role, values(schema, sample, "wait")) == ("number", seconds)
    assert schema["wait"].read(schema["wait"].spell(pl.Series([90.5, None]))).to_list() == [90.5, None]


@pytest.mark.parametrize("spell", [list, lambda vector: str(vector.tolist()), str])
def test_vectors(spell):
    vectors = dice.normal(size=(N, 24)).round(3)
    schema, sample = infer({"v": [spell(vector) for vector in vectors]})
    assert (schema["v"].role, values(schema, sample, "v")) == ("vector", vectors.tolist())
    junk = pl.Series(["[1, 2]", "none", None, str([float("nan")] * 24), str(["a"] * 24)])
    assert schema["v"].read(junk).to_list() == [None] * 5
    assert infer({"v": [list(range(n % 5)) for n in range(N)]})[0]["v"].role != "vector"


def test_a_frame_and_its_csv_are_the_same_rows(tmp_path):
    frame = pd.DataFrame(
        {
            "member": dice.random(N) < 0.5,
            "zip": dice.choice(["00501", "02139", "10001"], N),
            "store_id": dice.choice([1.0, 2.0, np.nan], N),
            "day": pd.to_datetime(DAYS),
            "term": pd.to_datetime(dice.choice(["2024-01-01", "2024-07-01"], N)),
            "wait": pd.to_timedelta(dice.integers(0, 10**6, N), unit="s"),
        }
    )
    frame.to_csv(tmp_path / "t.csv", index=False)
    forms = [frame, tmp_path / "t.csv", pd.read_csv(tmp_path / "t.csv")]
    for known in forms:
        columns = infer_schema(Source.open(known).sample(), roles={"term": "category"}).columns
        first, *others = (as_block(new, columns).select(column.values() for column in columns) for new in forms)
        assert all(other.equals(first) for other in others)
