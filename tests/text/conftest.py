"""Small dirty tables, and a reviewer who knows their truth."""

import random

import polars as pl
import pytest

import fixfirst

TOWNS = {
    "Aberdeen": "Scotland", "Birmingham": "England", "Cardiff": "Wales", "Dundee": "Scotland", "Exeter": "England",
    "Glasgow": "Scotland", "Hereford": "England", "Inverness": "Scotland", "Lisburn": "Ulster", "Manchester": "England",
    "Newport": "Wales", "Omagh": "Ulster", "Plymouth": "England", "Swansea": "Wales", "Wrexham": "Wales",
}  # fmt: skip
TRADES = ["carpenter", "electrician", "gardener", "plumber", "roofer", "surveyor"]


@pytest.fixture
def chance():
    return random.Random(7)


@pytest.fixture
def truth(chance):
    towns = chance.choices(list(TOWNS), k=600)
    return pl.DataFrame(
        {
            "job": [f"J{row:04d}" for row in range(600)],
            "town": towns,
            "country": [TOWNS[town] for town in towns],
            "trade": chance.choices(TRADES, k=600),
            "paid": chance.choices(["yes", "no"], k=600),
        }
    )


@pytest.fixture
def spoil(chance):
    """`spoil(table, column, share, change)`: the table with `change` applied to about that share of a column."""

    def spoilt(table, column, share, change):
        cells = [change(cell) if chance.random() < share else cell for cell in table[column]]
        return table.with_columns(pl.Series(column, cells, pl.String))

    return spoilt


@pytest.fixture
def slip(chance):
    def mistyped(text):
        at, letter = chance.randrange(len(text) - 1), chance.choice("qxzjkv")
        ways = [text[:at] + text[at + 1 :], text[:at] + letter + text[at:], text[:at] + letter + text[at + 1 :]]
        return chance.choice(ways)

    return mistyped


@pytest.fixture
def answer():
    def give(loop, truth, rows):
        loop.submit(truth[list(rows)].with_columns(_row=pl.Series(list(rows))))

    return give


@pytest.fixture
def review(answer):
    """`review(dirty, truth)`: a loop that has had twenty rows of its own choice answered."""

    def reviewed(dirty, truth, rows=20, **options):
        loop = fixfirst.Loop(dirty, **options)
        for _ in range(rows // 5):
            answer(loop, truth, loop.next_batch(5)["_row"])
        return loop

    return reviewed


@pytest.fixture
def wrong():
    """`wrong(table, truth)`: the number of cells that differ."""
    return lambda table, truth: sum(table[name].ne_missing(truth[name]).sum() for name in truth.columns)
