import pandas as pd
import polars as pl

from fixfirst.rules import Rules

RULES = Rules.parse("""
[[rule]]
name = "age"
check = "age BETWEEN 0 AND 120"
repair.age = ["-age"]
[[rule]]
name = "order"
check = "low <= high"
""")
TABLE = {"age": ["30", "-4", "?"], "low": ["1", "9", "10"], "high": ["2", "10", "9"]}


def test_findings_can_be_questioned():
    findings = RULES.check(pl.DataFrame(TABLE))
    assert (findings.ok, findings.rows, findings.warnings) == (False, 3, [])
    assert findings.counts == {"age": 1, "order": 1}
    assert findings.cells.rows() == [(1, "age", "-4", "age"), (2, "low", "10", "order"), (2, "high", "9", "order")]
    assert "2 of 2 rules fail in 3 rows" in str(findings)
    assert RULES.check(pl.DataFrame(TABLE).head(1)).ok


def test_frames_and_files_give_the_same(tmp_path):
    pl.DataFrame(TABLE).write_csv(tmp_path / "table.csv")
    expected = RULES.check(pl.DataFrame(TABLE)).cells
    assert RULES.check(tmp_path / "table.csv").cells.equals(expected)
    assert list(RULES.check(pd.DataFrame(TABLE)).cells.itertuples(index=False)) == expected.rows()
    RULES.export(tmp_path / "table.csv", tmp_path / "repaired.csv")
    assert (tmp_path / "repaired.csv").read_text().splitlines() == ["age,low,high", "30,1,2", "4,9,10", "?,10,9"]


def test_a_rule_that_matches_nothing_is_warned_of():
    rules = Rules.parse("[[rule]]\nname = 'idle'\nwhen = \"job = 'never worked'\"\ncheck = 'hours = 0'")
    findings = rules.check(pl.DataFrame({"job": ["Never-worked"], "hours": [4]}))
    assert findings.ok
    assert findings.warnings == ['"idle" matches no row. Check its `when`.']


def test_a_rule_that_rejects_a_whole_category_is_warned_of():
    rules = Rules.parse("[[rule]]\nwhen = \"status <> 'single'\"\ncheck = \"role IN ('husband', 'wife')\"")
    status = ["married"] * 50 + ["absent"] * 6 + ["single"] * 20
    role = ["wife"] * 48 + ["child", "alone"] * 14
    (warning,) = rules.check(pl.DataFrame({"status": status, "role": role})).warnings
    assert "all 6 rows" in warning
    assert "status is 'absent'" in warning


def test_the_category_need_not_be_named_in_the_rule():
    table = pl.DataFrame({"price": [5] * 80 + [900] * 20, "currency": ["EUR"] * 80 + ["JPY"] * 20})
    (warning,) = Rules.parse("[[rule]]\ncheck = 'price < 100'").check(table).warnings
    assert "currency is 'JPY'" in warning


def test_typos_are_no_categories():
    rules = Rules.parse("[[vocabulary]]\ncolumn = 'job'\nvalues = ['Private']")
    assert rules.check(pl.DataFrame({"job": ["Private"] * 200 + ["Privte"] * 4})).warnings == []


def test_a_file_with_no_rules_does_not_pass_in_silence():
    assert "nothing was checked" in Rules.parse("# to do").check(pl.DataFrame(TABLE)).warnings[0]


def test_a_listed_value_matches_however_its_accent_is_stored():
    rules = Rules.parse("[[vocabulary]]\ncolumn = 'city'\nvalues = ['Zu\u0308rich']")
    assert rules.check(pl.DataFrame({"city": ["Z\u00fcrich", "Zu\u0308rich"]})).ok


def test_headers_in_another_case_and_spacing_give_the_same_repairs():
    rules = Rules.parse("""
[[rule]]
when = "upper(home_town) <> 'year' AND year(date('2020-01-01')) > year"
check = '"year" > 0'
repair.year = ["-year"]
[[dependency]]
given = ["zip"]
column = "home_town"
""")
    table = pl.DataFrame({"year": [-5, 7, 8], "home_town": ["Ely", "Ely", "Rye"], "zip": ["a", "a", "a"]})
    shouted = rules.repair(table.rename({"year": "YEAR", "home_town": "Home Town", "zip": "Zip"}))
    assert shouted.columns == ["YEAR", "Home Town", "Zip"]
    assert shouted.rows() == rules.repair(table).rows() == [(5, "Ely", "a"), (7, "Ely", "a"), (8, "Ely", "a")]
