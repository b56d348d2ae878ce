"""Random expressions, held against DuckDB on typed columns. We are given the same cells as text, and typed."""

import random
from datetime import date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction

import duckdb
import polars as pl
import pytest

from fixfirst.rules import Rules

ROWS, EXPRESSIONS = 60, 40
WORDS = ["x", "xy", "a_b", "50%", "Port Alder", "a-b-c", "Zoë", "a.b", "AB"]

# Each kind's forms. Left out are those that docs/rules.md lists as different from DuckDB's.
LEAVES = {
    "n": ["net", "tax", "gross", "count", "0.1", "3", "19.99", "-2", "0.005", "100"],
    "i": ["id", "twin", "1234567890123456789", "count"],
    "t": ["s", "u", "'x'", "'a_b'"],
    "d": ["day", "other", "DATE '2024-02-29'"],
    "c": ["net + tax = gross", "gross - net - tax = 0", "id = twin", "id < twin", "s IS NULL", "day <= other"],
}
FORMS = {
    "n": [
        *("({n} + {n})", "({n} - {n})", "({n} * 0.07)", "({n} * count)", "({n} % 0.3)", "(- {n})", "abs({n})"),
        *("sign({n})", "round({n}, 2)", "round({n})", "round({n}, -1)", "floor({n} * 100)", "ceil({n})"),
        *("CAST({n} AS DECIMAL(18, 1))", "TRY_CAST({n} AS DECIMAL(4, 2))", "CAST({n} AS BIGINT)", "(id % 97)"),
        *("least({n}, {n})", "greatest({n}, {n})", "coalesce({n}, {n})", "nullif({n}, {n})", "length({t})"),
        *("CASE WHEN {c} THEN {n} ELSE {n} END", "({d} - {d})", "year({d})", "day({d})", "hour(at)", "(id - twin)"),
    ],
    "i": ["({i} + 1)", "({i} - count)", "abs({i})", "greatest({i}, {i})", "(id * 1000)", "({i} + {i})"],
    "t": [
        *("({t} || {t})", "concat({t}, {t})", "upper({t})", "lower({t})", "lpad({t}, 4, '0')", "rpad({t}, 6, '<>')"),
        *("left({t}, 2)", "left({t}, -1)", "right({t}, 2)", "right({t}, -1)", "substring({t}, 2, 3)"),
        *("trim({t}, 'xa')", "replace({t}, '.', '$1')", "replace({t}, '', '-')", "split_part({t}, '-', 2)"),
        *("coalesce({t}, {t})", "if({c}, {t}, {t})", "strftime({d}, '%d/%m/%y %b %j')", "CAST({i} AS TEXT)"),
        *("strftime(at, '%H:%M:%S.%f')", "strftime(at, '%I %p %f')", "CAST({d} AS TEXT)"),
    ],
    "d": [
        *("({d} + 30)", "({d} - count)", "(7 + {d})", "least({d}, {d})", "coalesce({d}, {d})", "CAST(at AS DATE)"),
        "CAST(strptime(strftime({d}, '%m.%Y'), '%m.%Y') AS DATE)",
    ],
    "c": [
        *("{n} = {n}", "{n} < {n}", "{n} >= {n}", "{n} BETWEEN {n} AND {n}", "{n} NOT IN (3, 0.1, 19.99)"),
        *("{n} IN ({n}, NULL)", "{n} IS DISTINCT FROM {n}", "{n} IS NULL", "{i} = {i}", "{i} > {i}"),
        *("{i} IN (1234567890123456789, 5)", "{t} = {t}", "{t} < {t}", "{t} IN ('x', 'AB')", "{t} LIKE 'x_'"),
        *("{t} NOT LIKE '%!_%' ESCAPE '!'", r"{t} LIKE '%\%' ESCAPE '\'", "{t} ILIKE 'a%'", "contains({t}, {t})"),
        *("starts_with({t}, {t})", "{d} < {d}", "{d} >= '2024-02-20'", "{d} IN ('2024-02-29', '2024-03-01')"),
        *("({c} AND {c})", "({c} OR {c})", "(NOT ({c}))", "(({c}) IS NOT TRUE)", "(({c}) = ({c}))", "at > {d}"),
        "strptime(strftime(at, '%Y%m%d %H%M%S.%f'), '%Y%m%d %H%M%S.%f') = at",
    ],
}


def expression(draw, kind, depth):
    if not depth or draw.random() < 0.15:
        return draw.choice(LEAVES[kind])
    first, *rest = draw.choice(FORMS[kind]).split("{")
    return first + "".join(expression(draw, piece[0], depth - 1) + piece[2:] for piece in rest)


def typed_table(draw):
    def row():
        net, tax = Decimal(draw.randrange(-9999, 99999)) / 1000, Decimal(draw.randrange(999)) / 100
        id = 1234567890123456789 + draw.randrange(-2, 3)
        days = [date(2024, 2, 15) + timedelta(draw.randrange(30)) for _ in range(2)]
        at = datetime(2024, 2, 25) + timedelta(milliseconds=draw.randrange(10**9))
        gross = net + tax + draw.choice([0, 0, Decimal("0.001")])
        cells = [net, tax, gross, draw.randrange(-3, 9), id, id + draw.randrange(-1, 2), *draw.choices(WORDS, k=2)]
        return [None if draw.random() < 0.08 else cell for cell in (*cells, *days, at)]

    schema = dict.fromkeys(["net", "tax", "gross"], pl.Decimal(9, 3)) | {"count": pl.Int32}
    schema |= {"id": pl.Int64, "twin": pl.Int64, "s": pl.String, "u": pl.String}
    schema |= {"day": pl.Date, "other": pl.Date, "at": pl.Datetime("us")}
    return pl.DataFrame([row() for _ in range(ROWS)], schema=schema, orient="row")


def ours(text, table):
    """Brackets keep empty text and spaces apart from NULL."""
    rule = f"[[rule]]\ncheck = \"out <> 'old'\"\nrepair.out = ['''concat('[' || ({text}) || ']', '!')''']"
    cells = Rules.parse(rule).repair(table.with_columns(out=pl.lit("old")))["out"]
    return [None if cell == "!" else cell[1:-2] for cell in cells]


@pytest.mark.parametrize("seed", range(5))
def test_expressions_agree_with_duckdb(seed):
    draw = random.Random(seed)
    table = typed_table(draw)
    given = [table, table.cast(pl.String), table.cast({pl.Decimal(9, 3): pl.Float64})][seed % 3]
    with duckdb.connect() as database:
        database.register("t", table.cast({"id": pl.Decimal(21, 0), "twin": pl.Decimal(21, 0)}).to_arrow())
        for _ in range(EXPRESSIONS):
            kind = draw.choice("nnitdcc")
            text = expression(draw, kind, draw.randrange(1, 4))
            quoted = text.replace("(at", '("at"').replace("at >", '"at" >').replace("= at", '= "at"')
            expected = [cell for (cell,) in database.execute(f"SELECT CAST(({quoted}) AS TEXT) FROM t").fetchall()]
            found = ours(text, given)
            if kind in "ni":
                expected, found = ([cell and Decimal(cell) for cell in cells] for cells in (expected, found))
            assert found == expected, text


@pytest.mark.parametrize("digits", [4, 17, 19, 30])
def test_arithmetic_agrees_with_fractions_at_any_length(digits):
    draw = random.Random(digits)
    cells = {name: [f"{draw.randrange(1, 10**digits)}e-{draw.choice([0, 2])}" for _ in range(50)] for name in "ab"}
    table = pl.DataFrame({name: [f"{Decimal(cell):f}" for cell in column] for name, column in cells.items()})
    pairs = [(Fraction(a), Fraction(b)) for a, b in table.rows()]
    for text, exact in {
        "a + b": lambda a, b: a + b,
        "a - b": lambda a, b: a - b,
        "a * b / b": lambda a, b: a,
        "a % b": lambda a, b: a % b,
        "a / 8": lambda a, b: a / 8,
        "floor(a / 7)": lambda a, b: a // 7,
        "round(a, -2)": lambda a, b: (a + 50) // 100 * 100,
        "CAST(a + 0.01 > a AS INTEGER)": lambda a, b: 1,
    }.items():
        assert list(map(Fraction, ours(text, table))) == [exact(*pair) for pair in pairs], text
