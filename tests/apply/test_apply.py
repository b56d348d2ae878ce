"""Next month's table: its repairs, its drift, and new work on the rows that drifted."""

import json
import sqlite3
import warnings

import numpy as np
import polars as pl
import pytest

import fixfirst
from fixfirst.cli import main
from fixfirst.tables.source import Source

c = pl.col


def month(seed, n=2000):
    """The east weighs in pounds, and some towns have spaces before them."""
    random = np.random.default_rng(seed)
    kg = random.normal(70, 8, n).round(1)
    truth = pl.DataFrame(
        {
            "visit": [f"V{seed}{at:05d}" for at in range(n)],
            "day": np.datetime64("2024-01-01") + (31 * seed + random.integers(0, 28, n)).astype("timedelta64[D]"),
            "site": random.choice(["north", "south", "east"], n),
            "town": random.choice(["Alder Bay", "Millbrook", "Stonefield"], n),
            "age": random.integers(18, 60, n),
            "pulse": random.integers(55, 110, n),
            "kg": kg,
            "dose": (kg / 10 + random.normal(0, 0.5, n)).round(2),
        }
    )
    dirty = truth.with_columns(
        kg=pl.when(site="east").then((c("kg") * 2.20462).round(3)).otherwise("kg"),
        town=pl.when(pl.Series(random.random(n) < 0.1)).then("  " + c("town")).otherwise("town"),
    )
    return dirty, truth


NEW, TRUTH = month(1)
TENTH = pl.int_range(pl.len()) % 10 == 0


def in_a_tenth(table=NEW, **wrong):
    return table.with_columns(pl.when(TENTH).then(new).otherwise(name).alias(name) for name, new in wrong.items())


def right(table):
    return (
        np.isclose(table["kg"].cast(float), TRUTH["kg"], rtol=0.01) & (table["town"] == TRUTH["town"]).to_numpy()
    ).mean()


@pytest.fixture(scope="module")
def loop(tmp_path_factory):
    dirty, truth = month(0)
    loop = fixfirst.Loop(dirty, "dose", dir=tmp_path_factory.mktemp("apply") / "work")
    loop.run(lambda batch: truth[batch["_row"]].with_columns(batch["_row"]), budget=100, stop=False)
    return loop


@pytest.mark.parametrize("table", [NEW, NEW.drop("dose"), NEW.cast(pl.String), NEW.select(reversed(NEW.columns))])
def test_a_table_like_the_last_gets_every_repair_and_no_alarm(loop, table):
    result = loop.apply(table)
    assert result.drift == [] and right(result.cleaned) > 0.99 and result.cleaned.schema == table.schema
    differing = sum((result.cleaned[name] != table[name]).sum() for name in table.columns)
    assert result.changes.height == differing == result.counts()["repaired"]
    assert result.changes["source"].str.starts_with("learned: ").all()


def test_pandas_comes_back_with_its_index_and_its_own_names(loop):
    table = NEW.to_pandas().rename(columns=str.upper).set_index(np.arange(2000)[::-1])
    result = loop.apply(table)
    assert result.cleaned.index.equals(table.index) and set(result.changes["column"]) == {"KG", "TOWN"}
    assert right(pl.from_pandas(result.cleaned.rename(columns=str.lower))) > 0.99


def test_a_row_is_repaired_alike_wherever_it_stands_and_in_blocks_of_any_size(loop):
    expected = loop.apply(NEW).cleaned
    assert loop.apply(NEW.reverse()).cleaned.reverse().equals(expected)
    assert loop.apply(Source.open(NEW, block_rows=700)).cleaned.equals(expected)


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (NEW.drop("age"), "'age' is missing"),
        (NEW.rename({"town": "place"}), "'town' is missing.*'place'"),
        (in_a_tenth(kg=c("kg") * 1000), "kg is about 1,000 times larger.* 10% of the rows.* in row 0"),
        (in_a_tenth(age=c("age") * 2.2), "age is above 59"),
        (in_a_tenth(age=pl.lit(-9)), "age is -9 in 10%"),
        (in_a_tenth(age=pl.lit(None)), "age is empty in 10%"),
        (in_a_tenth(day=pl.date(1900, 1, 1)), "day is years earlier.*1900-01-01"),
        (in_a_tenth(NEW.cast(pl.String), day=c("day").str.replace_all("-", "/")), "day is written in a new way"),
        (in_a_tenth(NEW.cast(pl.String), pulse=c("pulse") + " bpm"), "pulse is written in a new way"),
        (in_a_tenth(town=pl.lit("Westhaven")), "town is 'Westhaven' in 10%"),
        (in_a_tenth(age=c("pulse"), pulse=c("age")), "age and pulse look swapped"),
        (in_a_tenth(site=c("town"), town=c("site")), "site and town look swapped"),
        (NEW.with_columns(TRUTH["kg"]), "stopped: kg"),
        (in_a_tenth(town="  " + TRUTH["town"]), "spread: .*town"),
    ],
)
def test_drift_is_named(loop, table, words):
    assert pl.Series(loop.apply(table).drift, dtype=pl.String).str.contains(words).any()


def test_small_shifts_in_a_large_table_and_chance_in_a_small_one_raise_no_alarm(loop):
    large = month(2, 30_000)[0].with_columns(
        c("kg") * 1.01, age=pl.when(pulse=60, site="north").then(-9).otherwise("age")
    )
    assert loop.apply(large).drift == []
    assert sum(bool(loop.apply(month(seed, 40)[0]).drift) for seed in range(3, 13)) <= 1


def test_what_moves_on_with_time_is_no_drift_and_another_currency_is():
    def stamped(number, month_name, currency):
        week = pl.int_range(pl.len()) // 500 + 4 * number
        stamps = {"month": month_name, "year": 2024 + number, "currency": currency}
        table = month(number)[1].with_columns(week=week, batch="B" + week.cast(pl.String))
        return table.with_columns(pl.lit(value).alias(name) for name, value in stamps.items())

    loop = fixfirst.Loop(stamped(0, "December", "EUR"))
    assert loop.apply(stamped(1, "January", "EUR")).drift == []
    (finding,) = loop.apply(stamped(1, "January", "USD")).drift
    assert "currency is 'USD' in 100%" in finding


def test_a_repair_whose_premise_has_gone_is_withheld_and_the_others_stand(loop):
    for table in (NEW.with_columns(TRUTH["kg"]), NEW.with_columns(c("kg") * 1000)):
        cleaned = loop.apply(table).cleaned
        assert cleaned["kg"].equals(table["kg"]) and cleaned["town"].equals(TRUTH["town"])


def test_a_rule_whose_fault_has_stopped_is_withheld():
    rules = fixfirst.Rules.parse(
        '[[rule]]\nname = "pounds"\ncheck = "NOT (site = \'east\' AND kg > 60)"\nrepair = { kg = "kg / 2.2" }'
    )
    old = month(0)[0].with_columns(kg=pl.when(site="east").then(110.0).otherwise("kg"))
    new = TRUTH.with_columns(kg=pl.when(site="east").then(c("kg").clip(61)).otherwise("kg"))
    result = fixfirst.Loop(old, rules=rules).apply(new)
    assert "stopped: rule: pounds" in result.drift[0] and result.cleaned["kg"].equals(new["kg"])


def test_unwanted_rows_are_dropped_from_the_next_table_unless_they_have_spread(tmp_path):
    def with_junk(table, tests=100):
        entries = table.head(tests).with_columns(visit="T" + c("visit"), site=pl.lit("qa"), kg=c("kg").reverse())
        return pl.concat([table, entries, table.tail(100)])

    loop = fixfirst.Loop(with_junk(month(0)[1]), id="visit")
    loop.submit(loop.rows(range(200, 300)))
    loop.submit(pl.DataFrame({"_row": [*range(2000, 2015), *range(2100, 2115)], "_answer": "drop"}))
    result = loop.apply(Source.open(with_junk(TRUTH), block_rows=900))
    assert result.drift == [] and result.cleaned.equals(TRUTH) and result.changes["column"].null_count() == 200
    result = loop.apply(with_junk(TRUTH, tests=900))
    assert "has spread" in result.drift[-1] and result.cleaned.height == 2900

    # Work that goes on from this one finds its own rows among those that this one leaves.
    later = loop.apply(with_junk(in_a_tenth(TRUTH, town=pl.lit("nowhere")))).review(tmp_path / "next")
    later.submit(later.rows(range(1, 200, 10)))
    later.submit(pl.DataFrame({"_row": range(0, 200, 10), "_answer": "drop"}))
    marked = in_a_tenth(month(2)[1], town=pl.lit("nowhere"))
    result = later.apply(with_junk(marked).reverse())
    assert result.drift == [] and result.cleaned.sort("visit").equals(marked.filter(~TENTH))


def test_new_work_starts_from_the_repairs_and_asks_about_the_drifted_rows(loop, tmp_path):
    result = loop.apply(in_a_tenth(age=c("age") * 12))
    assert set(range(0, 2000, 10)) == set(result.drifted_rows)
    result.review(tmp_path / "next")
    later = fixfirst.Loop.open(tmp_path / "next")
    (batch,) = later.outstanding()
    assert later.schema == loop.schema and set(batch.rows) <= set(result.drifted_rows) and not batch.by_lot
    later.run(lambda rows: TRUTH[rows["_row"]].with_columns(rows["_row"]), budget=60, stop=False)
    assert right(later.cleaned()) > 0.99 and (later.cleaned()["age"] == TRUTH["age"]).mean() > 0.99
    again = later.apply(Source.open(in_a_tenth(month(2)[0], age=c("age") * 12), block_rows=700))
    assert again.drift == [] and (again.cleaned["age"] == month(2)[1]["age"]).mean() > 0.99
    assert np.isclose(again.cleaned["kg"], month(2)[1]["kg"], rtol=0.01).mean() > 0.99
    np.testing.assert_allclose(later.predict(in_a_tenth(age=c("age") * 12)), TRUTH["kg"] / 10, atol=0.5)
    with pytest.raises(fixfirst.WorkError, match="not empty"):
        result.review(tmp_path)
    with pytest.raises(fixfirst.WorkError, match="not drifted"):
        loop.apply(NEW).review(tmp_path / "none")


def test_predict_warns_of_drift_in_features_alone(loop):
    with warnings.catch_warnings(action="error"):
        np.testing.assert_allclose(loop.predict(NEW.with_columns(dose=0).drop("visit")), loop.pipeline.predict(NEW))
    with pytest.warns(fixfirst.DriftWarning, match="stopped: kg"):
        assert np.abs(loop.predict(TRUTH) - TRUTH["kg"].to_numpy() / 10).max() < 0.5


@pytest.mark.slow
def test_the_commands_write_their_files_and_exit_with_1_on_drift(loop, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    NEW.write_csv("same.csv", separator=";")
    in_a_tenth(site=pl.lit("<b>west")).write_csv("other.csv")
    more = ["--changes", "changes.csv", "--report", "report.html", "--review", "next", "--json"]
    for name, code in (("same", 0), ("other", 1)):
        assert main(["predict", str(loop.dir), f"{name}.csv", "-o", "predictions.csv"]) == code
        capsys.readouterr()
        assert main(["apply", str(loop.dir), f"{name}.csv", "-o", "out.csv", *more]) == code
        said = json.loads(capsys.readouterr().out)
        assert len(said["drift"]) == code == (tmp_path / "next").exists()
        assert fixfirst.read_table("changes.csv").height == said["repaired"]
        assert fixfirst.read_table("out.csv").equals(loop.apply(f"{name}.csv").cleaned)
    report = (tmp_path / "report.html").read_text()
    assert "&lt;b&gt;west" in report and "<b>west" not in report
    for output in ("same.csv", str(loop.dir / "journal.sqlite")):
        assert main(["apply", str(loop.dir), "same.csv", "-o", output]) == 2
    with pytest.raises(fixfirst.TableError, match="none of the reviewed table's columns"):
        loop.apply(pl.DataFrame({"other": [1]}))


def test_from_a_database_to_a_database(loop, tmp_path):
    url = f"sqlite:///{tmp_path / 'visits.db'}"
    with sqlite3.connect(tmp_path / "visits.db") as connection:
        NEW.cast({"day": pl.String}).to_pandas().to_sql("visits", connection, index=False)
    tables = ["--table", "visits", "--out-table", "clean", "--changes-table", "changes"]
    assert main(["apply", str(loop.dir), url, "-o", url, *tables]) == 0
    assert right(fixfirst.read_table(url, table="clean")) > 0.99


@pytest.mark.parametrize(("name", "separator"), [("long.csv", ","), ("long.tsv", "\t"), ("long.csv", ";")])
def test_a_long_file_is_read_in_pieces_to_the_same_table(tmp_path, monkeypatch, name, separator):
    table = NEW.with_columns(note=pl.when(TENTH).then(pl.lit('said "no",\nthen left')).otherwise(pl.lit("fine")))
    (tmp_path / name).write_text(
        "Visits\n\n" + table.write_csv(separator=separator) + "\nMade by the export of the clinic\n"
    )
    monkeypatch.setattr("fixfirst.tables.spooling.PIECE_BYTES", 9000)
    source = Source.in_blocks(tmp_path / name, tmp_path / "scratch")
    assert len(source.files) > 10 and source.frame().equals(table.cast(pl.String))
    assert source.origin.layout == Source.open(tmp_path / name).origin.layout
