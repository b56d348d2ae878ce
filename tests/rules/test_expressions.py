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
        ("n / 1000000000", "-0.0000000125"),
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


def values(expression, cells, **columns):
    rules = Rules.parse(f"[[rule]]\ncheck = \"out <> 'old'\"\nrepair.out = ['''{expression} ''']")
    return rules.repair(pl.DataFrame({"x": cells, "out": "old", **columns}))["out"].to_list()


ZONED = "2024-01-31T23:30:00.25-05:00"


@pytest.mark.parametrize(
    ("expression", "cell", "expected"),
    [
        ("round(x, 2)", 1.005, "1.01"),
        ("floor(x * 100)", 19.99, "1999"),
        ("x / 0.1", 0.3, "3"),
        ("x / 3 * 3", 0.7, "0.7"),
        ("power(x, 2)", 1.1, "1.21"),
        ("x * x", 1e-12, "1e-24"),
        ("x * 2", 1e300, "2e+300"),
        ("x * x", 1e300, None),
        ("x + 0.01", "$12,345,678,901,234,567.89", "12345678901234567.9"),
        ("CAST(x AS DECIMAL(4, 2))", "99.994", "99.99"),
        ("CAST(x AS DECIMAL(4, 2))", "99.995", None),
        ("x::NUMERIC(5)", "2.5", "3"),
        ("number(trim(x))", "1,200", "1200"),
        ("number(trim(x))", "1.234,5", "1234.5"),
        ("number(replace(x, ',', '.'))", "1,2345", "1.2345"),
        ("greatest(x, x - 1) || ''", "9", "9"),
        ("hour(x) || ' ' || day(x) || ' ' || date(x)", ZONED, "23 31 2024-01-31"),
        ("x + 1", ZONED, "2024-02-01 23:30:00.250-05:00"),
        ("(x - TIMESTAMP '2024-02-01 04:00:00.25Z') * 24", ZONED, "0.5"),
        ("strftime(x, '%H:%M %z')", ZONED, "23:30 -0500"),
        ("hour(x)", "Wed, 31 Jan 2024 23:30:00 +0530", "23"),
        ("text(strptime(x, '%d.%m.%Y %H:%M%z'))", "31.01.2024 23:30+0530", "2024-01-31 23:30:00+05:30"),
        ("strftime(strptime(x, '%H:%M:%S.%f'), '%f')", "10:00:00.12", "120000"),
        ("text(strptime(x, '%Y-%m-%d %H'))", "2024-03-01 10", "2024-03-01 10:00:00"),
        ("text(strptime(x, '%I %p'))", "7 PM", "1970-01-01 19:00:00"),
        ("strftime(strptime(x, '%d%b%y'), '%F')", "01Feb69", "1969-02-01"),
        ("split_part(x, '@', 2)", "no address", None),
        (r"trim(regexp_replace(raw(x), '\s+', ' '))", " a \u00a0b\t", "a b"),
    ],
)
def test_values_of_one_cell(expression, cell, expected):
    assert values(expression, [cell]) == [expected]


def test_numbers_held_as_text_are_ordered_by_size():
    assert values("greatest(x, y)", ["9", "1.5"], y=["10", "0.5"]) == ["10", "1.5"]
    ids = pl.DataFrame({"a": [999999999999999999, 1234567890123456789], "b": [10**18, 1234567890123456788]})
    assert failing_rows("a < b", ids) == [1]


def test_times_with_zones_are_compared_as_instants_and_others_by_the_clock():
    table = pl.DataFrame({"t": ["2024-01-31T23:30:00-05:00", "2024-02-01T06:30:00+02:00", "2024-02-01T04:31:00Z"]})
    assert failing_rows("t = '2024-02-01 04:30:00Z'", table) == [2]
    assert failing_rows("t >= '2024-02-01'", table) == [0]
    typed = table.select(pl.col("t").str.to_datetime(time_zone="UTC").dt.convert_time_zone("Asia/Kolkata"))
    assert failing_rows("hour(t) = 10 AND t = '2024-01-31T23:30:00-05:00'", typed) == [2]


def test_dates_take_days_wherever_they_stand():
    table = pl.DataFrame({"a": ["2024-01-01", "2024-01-20"], "b": ["2024-01-15", "2024-03-01"], "n": [14, 3]})
    for check in ("b - a <= 30", "b <= a + 30", "a + n = b", "a + n <= '2024-01-15'", "month(a + 20) = 1"):
        assert failing_rows(check, table) == [1], check
    with pytest.raises(RuleError, match="days can be added"):
        failing_rows("a + b > '2024-01-01'", table)


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("operation", ["+", "-", "*", "/"])
def test_results_that_a_program_computed_in_doubles_pass(operation, as_text):
    a, b = np.random.default_rng(0).integers(9000, 11000, (2, 400)) / 100
    c = {"+": a + b, "-": a - b, "*": a * b, "/": a / b}[operation]
    c[7] += 1e-9
    table = pl.DataFrame({"a": a, "b": b, "c": c})
    assert failing_rows(f"a {operation} b = c", table.cast(pl.String) if as_text else table) == [7]


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("value", ["a / b", "a * b", "sqrt(a) * b", "a / 7 + b", "exp(b) * 1e25"])
def test_a_repair_passes_its_own_check(value, as_text):
    a, b = np.random.default_rng(0).random((2, 200))
    table = pl.DataFrame({"a": a, "b": b, "c": -1.0})
    rules = Rules.parse(f'[[rule]]\ncheck = "c = {value}"\nrepair.c = ["{value}"]')
    repaired = rules.repair(table.cast(pl.String) if as_text else table)
    assert repaired["c"].null_count() == 0
    assert rules.check(repaired).ok


def test_an_integer_too_long_for_its_column_is_neither_rounded_nor_emptied():
    rules = Rules.parse('[[rule]]\ncheck = "n = id"\nrepair.n = ["id + 0"]')
    assert rules.repair(pl.DataFrame({"id": [1234567890123456789, 5], "n": [1, 2]}))["n"].to_list() == [1, 5]
