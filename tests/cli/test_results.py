from pathlib import Path

import joblib
import polars as pl
import pytest

from fixfirst import demo


def wrong(path, column):
    return (pl.read_csv(path)[column] != pl.read_csv("truth.csv")[column]).sum()


def income_pattern(fixfirst):
    return next(pattern for pattern in fixfirst.json("patterns work") if pattern["columns"] == ["income"])


@pytest.mark.slow
def test_export_writes_each_result(taught):
    taught("export work -o cleaned.csv --changes changes.parquet --report report.html --model model.joblib")
    assert wrong("cleaned.csv", "income") < wrong("dirty.csv", "income") / 10
    differing = sum((pl.read_csv("cleaned.csv") != pl.read_csv("dirty.csv")).sum().row(0))
    assert pl.read_parquet("changes.parquet").height == differing
    assert "Cardiff" in Path("report.html").read_text(encoding="utf-8")

    new, truth = demo.tables(500, seed=1)
    new.drop("defaulted").write_csv("new.csv")
    taught("predict work new.csv -o predicted.csv")
    predicted = pl.read_csv("predicted.csv", try_parse_dates=True)
    assert predicted.select(new.columns[:-1]).equals(new.drop("defaulted"))
    assert (predicted["_prediction"] == truth["defaulted"]).mean() > 0.78
    chances = joblib.load("model.joblib").predict_proba(new)
    assert predicted["_chance_yes"].to_numpy() == pytest.approx(chances[:, 1])


@pytest.mark.parametrize(
    "line",
    [
        "export work",
        "export work -o dirty.csv",
        "export work -o out.csv --changes dirty.csv",
        "export work -o out.csv --changes ./out.csv",
        "export work -o out.csv --changes changes.unknown",
        "export work -o out.csv --model dirty.csv",
        "export work -o out.csv --rules none-accepted.toml",
        "export work -o out.csv --confidence 90",
        "predict work truth.csv -o truth.csv",
        "predict work truth.csv -o dirty.csv",
    ],
)
def test_a_refused_export_writes_nothing(started, line):
    before = {path: path.read_bytes() for path in Path().glob("*.*")}
    started.error(line)
    assert {path: path.read_bytes() for path in Path().glob("*.*")} == before


@pytest.mark.slow
def test_a_pattern_can_be_rejected_vetoed_and_reconsidered(taught):
    pattern = income_pattern(taught)
    taught(f"reject work {pattern['id']}")
    taught("export work -o cleaned.csv")
    assert wrong("cleaned.csv", "income") > wrong("dirty.csv", "income") / 2
    assert "[rejected]" in taught("patterns work").out

    taught("reconsider work", pattern["key"])
    taught(f"reject work {pattern['id']} --value 40")
    now = income_pattern(taught)
    assert (now["decision"], now["vetoed"]) == (None, ["40"])
    assert "'ffffff'" in taught.error("accept work ffffff")


@pytest.mark.slow
def test_accepted_patterns_clean_the_table_as_rules(taught):
    taught(f"accept work {income_pattern(taught)['id']}")
    taught("export work --rules learned.toml")
    assert "--force" in taught.error("export work --rules learned.toml")
    taught("rules repair dirty.csv --rules learned.toml -o repaired.csv")
    assert wrong("repaired.csv", "income") < wrong("dirty.csv", "income") / 10


@pytest.mark.slow
def test_suggestions_give_the_true_value(taught):
    dirty, truth = pl.read_csv("dirty.csv"), pl.read_csv("truth.csv")
    rows = (dirty["income"] != truth["income"]).arg_true().to_list()[:20]
    found = [s for s in taught.json("suggestions work", *map(str, rows)) if s["column"] == "income"]
    assert len(found) > 10
    assert all(
        (s["current"], s["value"]) == (str(dirty[s["row"], "income"]), str(truth[s["row"], "income"])) for s in found
    )


def test_reproduce_passes_its_folders_on_and_prints_the_table(fixfirst, monkeypatch):
    def reproduce(data, out, progress):
        progress("Training")
        out.mkdir()
        (out / "table-1.md").write_text("| Method |\n")
        return {"data": data.name, "loss": float("nan")}

    monkeypatch.setattr("fixfirst.paper.reproduce", reproduce)
    assert fixfirst("reproduce --data adult --out first").out.startswith("| Method |\n")
    assert fixfirst.json("reproduce --data adult --out second") == {"data": "adult", "loss": None}


def test_rules_check_lists_every_failing_cell_and_sets_the_exit_code(fixfirst):
    Path("rules.toml").write_text('[[rule]]\nname = "score is real"\ncheck = "credit_score <= 850"\n')
    failing = (pl.read_csv("dirty.csv")["credit_score"] == 999).arg_true().to_list()
    assert fixfirst("rules check dirty.csv", code=1).out.count("credit_score  999") == len(failing)
    assert [cell["row"] for cell in fixfirst.json("rules check dirty.csv", code=1)["cells"]] == failing
    fixfirst("rules check dirty.csv -o failing.csv", code=1)
    assert pl.read_csv("failing.csv")["row"].to_list() == failing
    assert fixfirst.json("rules check truth.csv")["ok"]
    assert "never written to" in fixfirst.error("rules check dirty.csv -o dirty.csv")


def test_suggested_rules_are_the_same_piped_or_saved_and_replace_no_file(fixfirst):
    fixfirst("rules suggest dirty.csv -o rules.toml")
    assert fixfirst("rules suggest dirty.csv").out == Path("rules.toml").read_text(encoding="utf-8")
    assert "--force" in fixfirst.error("rules suggest dirty.csv -o rules.toml")
    fixfirst("rules repair dirty.csv -o repaired.csv --changes changes.csv")
    assert wrong("repaired.csv", "purpose") < wrong("dirty.csv", "purpose") / 5
    assert pl.read_csv("changes.csv")["source"].str.starts_with("rule: ").all()


def test_predictions_keep_the_delimiter_of_the_new_rows(started):
    pl.read_csv("dirty.csv").head(20).write_csv("new.csv", separator=";")
    started("predict work new.csv -o predicted.csv")
    assert "_prediction" in pl.read_csv("predicted.csv", separator=";").columns
