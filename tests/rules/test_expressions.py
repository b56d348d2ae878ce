import sqlite3

import numpy as np
import polars as pl
import pytest

from fixfirst.errors import RuleError
from fixfirst.rules import Rules

ROW = {"n": "-12.5", "t": " ab-12 ", "zip": "01234", "day": "2024-02-29", "gap": "?", "flag": "yes", "out": "old"}


def failing_rows(check, table):
    return Rules.parse(f"[[rule]]\ncheck = '''{check} '''").check(table).cells["row"].unique().sort().to_list()


def written(expression):
    rules = Rules.parse(f"[[rule]]\ncheck = \"out <> 'old'\"\nrepair.out = ['''{expression} ''']")
    return rules.repair(pl.DataFrame([ROW]))["out"].item()


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("-n * 2 + 1 - 6 / 4", "24.5"),
        ("0.29 * 100", "29"),
        ("0.1 + 0.2", "0.3"),
        ("n / 1000000000", "-1.25e-8"),
        ("round(n)", "-13"),
        ("round(1234.567, 1) || ' ' || round(1250, -2)", "1234.6 1300"),
        ("CAST(n AS DECIMAL(5, 1))", "-12.5"),
        ("date(" * 25 + "day" + ")" * 25, "2024-02-29"),
        ("n % 5", "-2.5"),
        ("n / 0", None),
        ("sqrt(n)", None),
        ("power(2, 3) + floor(n) + ceil(n) + abs(n) + log10(100) + ln(exp(1))", "-1.5"),
        ("least(n, 3) + greatest(n, 3)", "-9.5"),
        ("t", "ab-12"),
        ("zip", "01234"),
        ("zip + 0", "1234"),
        ("'[' || raw(t) || raw(gap) || ']'", "[ ab-12 ?]"),
        ("t || gap", None),
        ("concat(t, gap, 1)", "ab-121"),
        ("coalesce(gap, zip)", "01234"),
        ("nullif(zip, '01234')", None),
        ("upper(t) || lower('X') || initcap('new york')", "AB-12xNew York"),
        ("trim(raw(t)) || ltrim(zip, '0') || rtrim('1.50', '0')", "ab-1212341.5"),
        ("left(t, 2) || right(t, 2) || substring(t, 2, 2) || length(t)", "ab12b-5"),
        ("lpad('7', 3, '0') || rpad('7', 2, '_')", "0077_"),
        ("replace(t, '-', '$0') || split_part(t, '-', 2) || split_part(t, '-', -2)", "ab$01212ab"),
        (r"regexp_replace(t, '([a-z]+)-(\d+)', '\2$\1x')", "12$abx"),
        (r"number(regexp_extract(t, '-(\d+)', 1)) * 2", "24"),
        (r"CAST(regexp_extract(t, '\d+') AS INTEGER) + 1", "13"),
        ("CASE WHEN n > 0 THEN 'up' WHEN n < 0 THEN 'down' END", "down"),
        ("CASE zip WHEN '1234' THEN 1 WHEN '01234' THEN 2 ELSE 3 END", "2"),
        ("if(flag, 'on', 'off')", "on"),
        ("strftime(day, '%d.%m.%Y')", "29.02.2024"),
        ("strftime(strptime('3/4/21', '%m/%d/%y'), '%Y-%m-%d')", "2021-03-04"),
        ("strftime(strptime('7:10 pm', '%I:%M %p'), '%H:%M')", "19:10"),
        ("strptime(t, '%Y-%m-%d')", None),
        ("add_days(day, 1)", "2024-03-01"),
        ("days_between(DATE '2024-01-01', day) + year(day) + EXTRACT(month FROM day)", "2085"),
    ],
)
def test_values(expression, expected):
    assert written(expression) == expected


@pytest.mark.parametrize(
    "check",
    [
        "a BETWEEN -1 AND b",
        "a NOT BETWEEN 0 AND 2 OR b IS NULL",
        "NOT (a < b AND s = 'x')",
        "a IN (1, 2, NULL)",
        "a NOT IN (b, 3)",
        "s NOT IN ('x', 'xy') OR a <> b",
        "s LIKE 'x_' OR s NOT LIKE '%y%'",
        "s >= 'xy' AND a - b - 1 < 0",
        "a % 2 = b % 2",
        "a IS NOT DISTINCT FROM b",
        "coalesce(a, b, 0) * 1.0 / b > 0.5",
        "CASE WHEN s IS NULL THEN a ELSE b END > 0",
        "(a > 0) = (b > 0)",
        "(a > 0) IS NOT TRUE",
    ],
)
@pytest.mark.parametrize("as_text", [False, True])
def test_conditions_agree_with_sqlite(check, as_text):
    random = np.random.default_rng(0)
    numbers, words = [None, -3, -1, 0, 1, 2, 3], [None, "x", "xy", "y", "zz"]
    rows = [(numbers[a], numbers[b], words[s]) for a, b, s in random.integers(0, [7, 7, 5], (2500, 3))]
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE t (a, b, s)")
    database.executemany("INSERT INTO t VALUES (?, ?, ?)", rows)
    expected = [row for (row,) in database.execute(f"SELECT rowid - 1 FROM t WHERE NOT ({check})")]
    database.close()
    table = pl.DataFrame(rows, schema=["a", "b", "s"], orient="row")
    assert failing_rows(check, table.cast(pl.String) if as_text else table) == expected


def test_a_column_is_read_as_its_use_asks():
    table = pl.DataFrame({"code": ["007", "7", "10"], "day": ["2024-01-09", "2024-01-10", "2024-03-01"]})
    assert failing_rows("code = 7", table) == [2]
    assert failing_rows("code = '7'", table) == [0, 2]
    assert failing_rows("day >= '2024-01-10'", table) == [0]


def test_missing_passes_and_junk_fails():
    table = pl.DataFrame({"age": ["30", None, " ? ", "NA", "thirty", "inf", "-4", "31", "32", "33"]})
    assert failing_rows("age > 0", table) == [4, 5, 6]
    assert failing_rows("age < 99", pl.DataFrame({"age": [1.0, float("nan"), float("inf")]})) == [2]


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ("a + 1", "a number where a condition"),
        ("a + 'x' > 0", "'x' where a number"),
        ("upper(a) > 3", "number\\(...\\)"),
        ("year(a) > DATE 'soon'", "date"),
        ("round(a, b) > 0", "whole number"),
        ("lpad(a, 999999999) = 'x'", "whole number"),
        ("abs(a, b) > 0", "takes 1 argument"),
        ("strftime(a, '%Q') = 'x'", "cannot be computed"),
    ],
)
def test_kinds_are_checked_when_the_file_is_read(check, message):
    with pytest.raises(RuleError, match=message):
        Rules.parse(f'[[rule]]\ncheck = "{check}"')
