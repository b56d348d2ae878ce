"""`groups=` and `time=`, and rows that repeat an entity which nobody named."""

import json
import tomllib

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

from fixfirst import Loop, WorkError
from fixfirst.cli import main


def visits(key=True):
    """Ten near copies of each of 80 patients. Nothing foretells the class of a new one."""
    rng, of = np.random.default_rng(0), np.repeat(np.arange(80), 10)
    x = rng.normal(size=(80, 5))[of] + rng.normal(0, 0.03, (800, 5))
    table = pd.DataFrame(x.round(3)).add_prefix("x").assign(y=rng.choice(["ill", "well"], 80)[of])
    return table.assign(patient=[f"p{at}" for at in of]) if key else table


@pytest.mark.parametrize(
    ("key", "groups", "words"), [(1, "patient", ""), (1, None, "repeat 'patient'"), (0, None, "near copies")]
)
def test_a_model_that_remembers_entities_gets_no_credit_for_it(key, groups, words, review):
    status = review(Loop(visits(key), "y", groups=groups, model=KNeighborsClassifier()), visits(key))
    assert status.score_interval[0] < 0.5 < status.score_interval[1] < 0.8
    assert words in status.reason


def test_new_rows_may_be_of_the_same_entities(review):
    status = review(Loop(visits(), "y", groups=False), visits())
    assert status.score > 0.95
    assert status.measured_on is None


def test_ordinary_categories_and_dates_are_no_entities(shared):
    for folder in sorted((shared / "data/natural").iterdir()):
        facts = tomllib.loads((folder / "table.toml").read_text())
        table = pd.read_csv(folder / "dirty.csv.gz", dtype=str, keep_default_na=False)
        assert not Loop(table, facts["target"], task=facts["task"])._job.split.inferred, folder.name


def test_a_model_is_judged_on_later_rows(tmp_path, capsys):
    """Each week has a level of its own, which a model knows only if it was trained on that week."""
    rng, week = np.random.default_rng(0), np.repeat(np.arange(30), 30)
    table = pd.DataFrame({"week": week, "x": rng.normal(size=900).round(2)})
    table["y"] = (table.x + 2 * rng.normal(size=30)[week]).round(2)
    table.to_csv(tmp_path / "table.csv", index=False)
    scores = []
    for work, option in (("a", ["--time", "week"]), ("b", ["--no-groups"])):
        options = ["--target", "y", "--model", "trees", "--metric", "mae", "--dir", str(tmp_path / work), *option]
        assert main(["start", str(tmp_path / "table.csv"), *options]) == 0
        loop = Loop.open(tmp_path / work)
        loop.submit(loop.next_batch(60))
        capsys.readouterr()
        main(["status", str(tmp_path / work), "--json"])
        scores.append(json.loads(capsys.readouterr().out))
    assert (scores[0]["metric"], scores[0]["measured_on"]) == ("MAE", "later rows by week")
    assert scores[0]["score"] > 1.3 > 0.7 > scores[1]["score"]


def test_a_fold_may_hold_no_answer(crossed, review):
    truth = crossed(300).assign(site=np.arange(300) % 3)
    loop = Loop(
        truth.assign(y=truth.y.where(truth.index % 4 > 0, "no"), a=truth.a.where(truth.index % 5 > 0)),
        "y",
        groups="site",
    )
    assert review(loop, truth).measured_on == "rows with a new site"


@pytest.mark.parametrize(("setting", "words"), [("groups", "at least 3"), ("time", "cannot be read as times")])
def test_a_column_that_cannot_split_the_rows_is_refused(setting, words, crossed):
    with pytest.raises(WorkError, match=words):
        Loop(crossed(100), "y", **{setting: "kind"})
