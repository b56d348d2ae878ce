import json
from importlib.resources import files

import numpy as np
import polars as pl
import pytest

import fixfirst
from fixfirst.paper import adult, experiment, figures, reproduce
from fixfirst.paper.methods import Study


@pytest.fixture(scope="module")
def study(shared):
    rules = fixfirst.Rules.parse((files("fixfirst.paper") / experiment.RULE_FILE).read_text(encoding="utf-8"))
    return Study.of(adult.read(shared / "data" / "adult"), rules)


@pytest.mark.slow
def test_the_split_and_the_faults_have_the_papers_sizes(study):
    assert (study.train.height, study.test.height) == (38_842, 10_000)
    assert set(study.test["income"]) == {"<=50K", ">50K"}
    assert sum(study.test.null_count().row(0)) == sum(study.cleaned.null_count().row(0)) == 0
    changed = {name: (study.train[name] != study.sound[name]).sum() for name in study.train.columns}
    sizes = {"age": 3884, "hours-per-week": 3884, "sex": 3351, "relationship": 3322 + 2170, "income": 0}
    assert {name: changed[name] for name in sizes} == pytest.approx(sizes, rel=0.02)
    assert study.facts()["dirty_rows"] / 38_842 == pytest.approx(0.57, abs=0.01)


def test_the_rules_undo_the_faults_that_they_can_see(study):
    complete = study.train.select(pl.all_horizontal(pl.all().is_not_null())).to_series()
    both = complete & (study.sound["workclass"] != "Never-worked")
    for name in ("age", "hours-per-week", "education-num", "native-country"):
        assert study.cleaned.filter(both)[name].equals(study.sound.filter(both)[name]), name


@pytest.mark.slow
def test_dirtiness_hands_out_dirty_rows_first(study):
    result = study.run(fixfirst.strategies.Dirtiness(alphas=experiment.ALPHAS), budget=2000)
    assert result["dirty_per_batch"] == [500] * 4
    assert result["test_accuracy"] > 0.84
    assert result["test_loss"] < result["curve"][0]["test_loss"]


@pytest.mark.slow
def test_learned_starts_below_the_clean_linear_model_and_gains_from_answers(study):
    losses = {name: result["test_loss"] for name, result in study.baselines().items()}
    learned = study.run(fixfirst.strategies.named("learned"), batch_size=250, budget=500)
    assert learned["test_loss"] < learned["curve"][0]["test_loss"] < losses["all-clean"]


def test_the_balanced_table_has_every_high_income_and_as_many_low(shared):
    counts = adult.balanced(adult.read(shared / "data" / "adult"))["income"].unique_counts()
    assert counts.to_list() == [11_687, 11_687]


def test_in_figure_1_the_partly_cleaned_rows_reverse_the_slope():
    y, xs = figures.simpsons_rows()
    slopes = {name: np.polyfit(x, y, 1)[0] for name, x in xs.items()}
    assert slopes["mixed"] < 0 < slopes["true"] == pytest.approx(slopes["dirty"])


@pytest.mark.slow
def test_everything_is_written(shared, tmp_path):
    for name in adult.SHA256:
        lines = (shared / "data" / "adult" / name).read_text().splitlines(keepends=True)
        (tmp_path / name).write_text("".join(lines[:700]))
    out = tmp_path / "out"
    results = reproduce(tmp_path, out)
    assert json.loads((out / "results.json").read_text()) == results
    for methods in (results["methods"], results["balanced"]["methods"]):
        assert {*fixfirst.strategies.NAMES, "baseline-1", "baseline-2", "no-cleaning"} - set(methods) == {"tidying"}
        assert methods["dirtiness"]["missed_dirty_rows"] == 0
        assert methods["dirtiness"]["test_loss"] == pytest.approx(methods["all-clean"]["test_loss"], rel=1e-3)
    assert sum(results["methods"]["activeclean"]["dirty_per_batch"]) == results["data"]["dirty_rows"]
    assert "false positives" in (out / "table-1.md").read_text()
    assert all((out / f"figure-{number}.png").read_bytes().startswith(b"\x89PNG") for number in (1, 3, 4))
    assert "age is plausible" in fixfirst.Rules.load(out / "adult-rules.toml").names


@pytest.mark.parametrize(
    ("text", "message"),
    [(None, "has no adult.data"), ("a,b\n1,2\n", "2 columns"), ("1, a" + ", x" * 13 + "\n", "Adult")],
)
def test_a_folder_without_adult_is_refused(tmp_path, text, message):
    for name in adult.SHA256 if text else ():
        (tmp_path / name).write_text(text * 20)
    with pytest.raises(fixfirst.TableError, match=message):
        reproduce(tmp_path, tmp_path / "out")
    assert not (tmp_path / "out").exists()
