import pandas as pd
import polars as pl
import pytest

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


SOUND = pl.DataFrame({"a": [1, 2, 1], "b": [3, 4, 5], "s": ["x", "y", "x"], "d": ["2024-01-01"] * 3})


def cannot_fail(check):
    findings = Rules.parse(f"[[rule]]\ncheck = '''{check} '''").check(SOUND)
    assert findings.ok
    return any("cannot fail" in warning for warning in findings.warnings)


@pytest.mark.parametrize(
    "check",
    [
        *("a IN (1, 2, NULL)", "s IN ('x', NULL) AND a = a", "a <> NULL", "a + b = NULL", "a <> 1 OR a <> 2"),
        *("a >= 0 OR a <= 120", "a < b OR a >= b", "s <> 'N/A'", "s <> ''", "s = trim(s)", "s LIKE '%'"),
        *(r"regexp_like(s, '\d*')", "abs(a) >= 0", "length(s) > 0", "d >= '2020-01-01' OR d <= '2030-01-01'"),
        "upper(s) = 'X' OR NOT upper(s) = 'X'",
    ],
)
def test_a_check_that_cannot_fail_is_reported(check):
    assert cannot_fail(check)


@pytest.mark.parametrize(
    "check",
    [
        *("a IN (1, 2)", "a NOT IN (9, NULL)", "a + b <> 1234.5", "a <= 7 OR a >= 7.0001", "s <> 'z'", "a < b"),
        *("raw(s) <> 'N/A'", "s NOT LIKE '%test%'", "a IS NOT NULL", "year(d) <> 1999", "length(s) < 300"),
        *("d <= '2024-05-01' OR d >= '2024-05-02'", "NOT (a = 8 AND b = 9 AND s = 'q')", "s >= 'A'", "abs(a) < 1e9"),
        *("timestamp(d) IS NOT NULL", r"regexp_like(s, '^\w*$')"),
    ],
)
def test_a_check_that_only_happens_to_pass_is_not(check):
    assert not cannot_fail(check)


def test_a_repair_warns_of_a_check_that_cannot_fail():
    with pytest.warns(UserWarning, match="cannot fail"):
        Rules.parse('[[rule]]\ncheck = "a <> NULL"\nrepair.a = [0]').repair(SOUND)
