import re

import polars as pl
import pytest

import fixfirst
from fixfirst import cli, demo


def test_the_table_has_the_five_faults_and_no_other():
    dirty, truth = demo.tables()
    both = dirty.hstack(truth.rename(lambda name: f"true_{name}"))

    def wrong(name):
        rows = both.filter(pl.col(name) != pl.col(f"true_{name}"))
        assert rows.height > 100
        return rows

    assert wrong("income").select((pl.col("income") * 1000 == pl.col("true_income")).all()).item()
    assert set(wrong("income")["branch"]) == {"Cardiff"}
    assert set(wrong("credit_score")["credit_score"]) == {999}
    assert set(wrong("purpose")["purpose"]).isdisjoint(truth["purpose"])
    assert set(wrong("defaulted").select("branch", "defaulted").rows()) == {("Glasgow", "no")}
    assert (
        wrong("amount").select("amount", "months").rows() == wrong("months").select("true_months", "true_amount").rows()
    )
    sound = ["loan_id", "applied", "branch", "housing", "age"]
    assert dirty.select(sound).equals(truth.select(sound))


@pytest.mark.slow
def test_the_demo_recovers_the_model_and_names_the_faults(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli.main(["demo"]) == 0
    shown = capsys.readouterr().out
    ending = re.search(r"from ([\d.]+)% to ([\d.]+)%\. Reviewing all 6,000 would give ([\d.]+)%", shown)
    first, last, best = map(float, ending.groups())
    assert first + 3 < best < last + 1
    learned = shown.partition("What it learned:")[2].partition("\n\n")[0]
    assert [word for word in ("Cardiff", "999", "purpose", "Glasgow", "swapped") if word not in learned] == []
    assert list(tmp_path.iterdir()) == []


def test_writing_the_tables_spares_a_file_of_the_same_name(tmp_path):
    demo.write_tables(tmp_path / "new")
    demo.write_tables(tmp_path / "new")
    (tmp_path / "truth.csv").write_text("mine")
    with pytest.raises(fixfirst.TableError, match="another folder"):
        demo.write_tables(tmp_path)
    assert (tmp_path / "truth.csv").read_text() == "mine"
    assert not (tmp_path / "dirty.csv").exists()
