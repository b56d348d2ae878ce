from pathlib import Path

import polars as pl
import pytest

from fixfirst import Loop
from fixfirst.loop.internals import Internals


def test_start_reports_the_roles_and_takes_overrides(fixfirst):
    setup = fixfirst.json("start dirty.csv --target defaulted --role months=category --ignore age")
    assert (setup["dir"], setup["rows"], setup["task"]) == ("dirty.fixfirst", 1500, "classification")
    roles = [setup["roles"][name] for name in ("loan_id", "applied", "income", "months", "age")]
    assert roles == ["id", "date", "number", "category", "ignored"]


def test_a_table_with_no_target_is_tidied(fixfirst):
    assert fixfirst.json("start dirty.csv")["strategy"] == "tidying"
    assert fixfirst.json("run dirty.fixfirst --cleaner lookup:clean --budget 20")["wrong_cells"] > 0
    assert "no target" in fixfirst.error("predict dirty.fixfirst dirty.csv -o out.csv")


def test_the_strategy_takes_its_parameters(fixfirst):
    fixfirst("start dirty.csv --target defaulted --dir work --strategy activeclean --set step=0.25")
    assert Internals(Loop.open("work")).strategy.step == 0.25


def test_reader_options_reach_the_reader(fixfirst):
    rows = "".join(f"Malmö|0{1 + n % 9}/0{1 + n % 7}/2024|{n},{n % 3}00\n" for n in range(1, 60))
    Path("odd.csv").write_bytes(f"exported by hand\n{rows}".encode("cp1252"))
    options = "--encoding cp1252 --delimiter | --skip-rows 1 --no-header --names town,day,size --dayfirst --decimal ,"
    fixfirst(f"start odd.csv --target size --dir work {options}")
    loop = Loop.open("work")
    values = loop.cells([1]).select(column.values().alias(column.name) for column in loop.schema.columns).row(0)
    assert (values[0], f"{values[1]:%B %d}", values[2]) == ("Malmö", "March 03", 2.2)
    assert loop.cells([7]).select(loop.schema["day"].values()).item().day == 9


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("dirty.csv --target default", "'defaulted'"),
        ("absent.csv --target defaulted", "absent.csv"),
        ("empty.csv --target a", "no rows"),
        ("repaid.csv --target defaulted", "'no'"),
        ("dirty.csv --target defaulted --role age=integer", "COLUMN=ROLE"),
        ("dirty.csv --target defaulted --set pace=2", "'pace'"),
        ("dirty.csv --target defaulted --rules absent.toml", "absent.toml"),
        ("dirty.csv --target defaulted --from absent", "absent"),
        ("dirty.csv --target defaulted --seed -1", "whole number"),
    ],
)
def test_a_start_that_is_refused_leaves_nothing(fixfirst, options, cause):
    Path("empty.csv").write_text("a,b\n")
    pl.read_csv("dirty.csv").filter(defaulted="no").write_csv("repaid.csv")
    assert cause in fixfirst.error(f"start {options} --dir work")
    assert not Path("work").exists()


@pytest.mark.slow
def test_answers_carry_over_to_the_next_table(taught):
    pl.read_csv("dirty.csv").reverse().write_csv("next.csv")
    setup = taught.json("start next.csv --target defaulted --dir later --from work")
    assert setup["carried"]["saved"] == 100
    assert taught.json("status later")["audited"] == 0


def test_a_refused_start_spares_the_work_that_was_there(taught):
    taught.error("start dirty.csv --target defaulted --id loan_id --dir work --from absent")
    assert taught.json("status work")["reviewed"] == 100


@pytest.fixture
def served(monkeypatch):
    calls = []
    monkeypatch.setattr("fixfirst.review.serve", lambda folder, **how: calls.append((Loop.open(folder).schema, how)))
    return calls


def test_review_starts_on_a_table_and_comes_back_to_it(fixfirst, served):
    fixfirst("review dirty.csv --target defaulted --no-browser --port 8123")
    fixfirst("review dirty.csv --target defaulted")
    fixfirst("review dirty.fixfirst")
    assert [schema.target for schema, _ in served] == ["defaulted"] * 3
    assert served[0][1] == {"port": 8123, "open_browser": False, "engine": None, "by": None}
    assert "Leave the options out" in fixfirst.error("review dirty.fixfirst --target age")


def test_review_of_a_mistyped_folder_says_so(fixfirst):
    assert "no work in wrok" in fixfirst.error("review wrok")


def test_the_demo_can_be_reviewed(fixfirst, served):
    assert "truth.csv" in fixfirst("demo --review").out
    assert served[0][0].target == "defaulted"


def test_a_names_file_names_the_columns(fixfirst):
    Path("t.data").write_text("39, red, yes\n50, blue, no\n41, red, no\n" * 10)
    Path("t.names").write_text("| Made up. Note: small.\nyes, no.\n\nage: continuous.\ncolour: red,\n blue. | few\n")
    Path("prose.names").write_text("Title: a table. It is small. It has colours.\n")
    assert "--names t.names" in fixfirst.error("start t.names")
    assert "does not list the classes" in fixfirst.error("start t.data --names prose.names")
    assert "Cannot read absent.names" in fixfirst.error("start t.data --names absent.names")
    for _ in range(2):  # the second time, it resumes
        fixfirst("start t.data --names t.names --target class --dir work")
    fixfirst("export work -o out.csv")
    assert Path("out.csv").read_text().startswith("age,colour,class\n39, red, yes\n")
