from pathlib import Path

import polars as pl
import pytest

from fixfirst import Loop, WorkError


def edit(path, **cells):
    """Change cells of the file's first row, and return its `_row`."""
    batch = pl.read_csv(path, infer_schema=False)
    for name, value in cells.items():
        batch[0, name] = value
    batch.write_csv(path)
    return int(batch["_row"][0])


def test_only_edited_rows_count_until_all_are_declared_checked(started):
    started("next work -n 10 -o batch.csv")
    edit("batch.csv", age="99")
    assert "--all-checked" in started("submit work batch.csv").out
    status = started.json("status work")
    assert (status["reviewed"], status["corrected"], status["outstanding"]) == (1, 1, 9)

    receipt = started.json("submit work batch.csv --all-checked")
    assert (receipt["saved"], receipt["repeated"], receipt["status"]["outstanding"]) == (9, 1, 0)


def test_undone_rows_can_be_written_again(started):
    rows = started.json("next work -n 10 -o batch.xlsx")["rows"]
    started("submit work batch.xlsx --all-checked")
    assert started.json(f"undo work {rows[3]}") == {"rows": [rows[3]]}
    assert len(started.json("undo work")["rows"]) == 9
    assert sorted(started.json("next work --waiting -o again.csv")["rows"]) == sorted(rows)


def test_next_never_writes_over_edits_that_were_not_submitted(started):
    started("next work -n 5 -o batch.csv")
    for age in ("99", "98"):  # the second edit is to a row that has an answer already
        edit("batch.csv", age=age)
        edited = Path("batch.csv").read_bytes()
        assert "fixfirst submit work batch.csv" in started.error("next work -o batch.csv")
        assert Path("batch.csv").read_bytes() == edited
        started("submit work batch.csv")
    assert started.json("next work -n 5 -o batch.csv")["also_waiting"] == 4


@pytest.mark.parametrize("out", ["truth.csv", "dirty.csv", "batch.parquet", "absent/batch.csv"])
def test_a_bad_place_for_the_batch_hands_out_no_rows(started, out):
    before = {path: path.read_bytes() for path in Path().glob("*.csv")}
    started.error(f"next work -o {out}")
    assert started.json("status work")["outstanding"] == 0
    assert {path: path.read_bytes() for path in Path().glob("*.csv")} == before


def test_a_batch_of_another_table_or_with_an_unknown_row_is_refused(started):
    started("start truth.csv --target defaulted --dir other")
    started("next other -n 5 -o other.csv")
    assert "table" in started.error("submit work other.csv --all-checked")
    started("next work -n 5 -o batch.csv")
    edit("batch.csv", _row="70000")
    assert "70000" in started.error("submit work batch.csv --all-checked").replace(",", "")
    assert started.json("status work")["reviewed"] == 0


@pytest.mark.slow
def test_the_budget_counts_across_runs_and_the_cleaner_cannot_spoil_the_json(started):
    assert started.json("run work --cleaner lookup.py:clean --budget 30")["reviewed"] == 30
    assert started.json("run work --cleaner lookup:clean --budget 40")["reviewed"] == 40
    assert [status["reviewed"] for status in started.json("history work")] == [30, 40]


@pytest.mark.parametrize(
    ("cleaner", "cause"),
    [
        ("lookup:broken", "KeyError at line 6 of lookup.py: 'quota'"),
        ("lookup:absent", "no function called 'absent'"),
        ("absent:clean", "No module named 'absent'"),
        ("absent.py:clean", "no file absent.py"),
        ("lookup", "MODULE:FUNCTION"),
    ],
)
def test_a_failing_cleaner_is_named_in_one_paragraph(started, cleaner, cause):
    assert cause in started.error(f"run work --cleaner {cleaner}")


@pytest.mark.parametrize("place", ["copy", "copy.py", "time.py"])
def test_a_cleaner_is_never_taken_from_another_module_of_its_name(started, place):
    name = place.removesuffix(".py")
    Path(f"{name}.py").write_text(f"def {name}(batch):\n    return batch\n")
    assert f"hides {name}.py" in started.error(f"run work --cleaner {place}:{name}")
    assert started.json("status work")["reviewed"] == 0


def test_the_rules_are_the_cleaner_of_the_papers_strategies(fixfirst):
    Path("rules.toml").write_text('[[rule]]\nname = "s"\ncheck = "credit_score < 999"\nrepair.credit_score = ["660"]\n')
    fixfirst("start dirty.csv --target defaulted --dir work --rules rules.toml --strategy activeclean")
    status = fixfirst.json("run work --budget 100 --no-stop")
    assert status["reviewed"] == 100
    fixfirst("export work --changes changes.csv")
    assert set(pl.read_csv("changes.csv")["new"]) == {660}


def test_the_scheduler_is_passed_on(started, monkeypatch):
    opened = []

    def refuse(folder, *, engine):
        opened.append(engine)
        raise WorkError("No scheduler answers.")

    monkeypatch.setattr(Loop, "open", refuse)
    for line in ("next work -o b.csv", "status work", "patterns work", "export work -o c.csv"):
        started.error(f"{line} --scheduler tcp://127.0.0.1:8786")
    assert opened == ["tcp://127.0.0.1:8786"] * 4
