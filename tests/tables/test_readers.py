"""The table, the learned formats and a batch file agree on what a number or a date is."""

import random
from datetime import datetime, timedelta

import polars as pl
import pytest

from fixfirst.channels.text.rewrites.dates import dates
from fixfirst.channels.text.rewrites.numbers import numbers
from fixfirst.tables.dates import read_dates
from fixfirst.tables.numbers import read_numbers


@pytest.mark.parametrize(
    ("text", "mark", "plain"),
    [("12,34,567", ".", "1234567"), ("1'234.5", ".", "1234.5"), ("1.234,5", ",", "1234.5"), ("$1,200", ".", "1200")],
)
def test_numbers(text, mark, plain):
    assert read_numbers(pl.Series([text]), mark).item() == float(plain)
    assert list(numbers(text, plain))


@pytest.mark.parametrize(
    ("text", "day"), [("31/01/55", "1955-01-31"), ("31/01/49", "2049-01-31"), ("3 Sept 2024", "2024-09-03")]
)
def test_dates(text, day):
    for usual in ("%Y-%m-%d", "%d/%m/%y"):
        assert read_dates(pl.Series([text]), usual, dayfirst=True).item() == datetime.fromisoformat(day)
    assert list(dates(text, day))


@pytest.mark.parametrize(
    "spelling",
    ["%d%b%Y %H:%M", "%A, %B %d, %Y %I:%M %p", "%Y/%m/%d %H:%M:%S.%f", "%d.%m.%y %H:%M", "%Y-%m-%dT%H:%M-03:30"],
)
def test_a_stray_spelling_reads_as_it_was_written(spelling):
    dice = random.Random(0)
    moments = [datetime(1960, 1, 1) + timedelta(minutes=dice.randrange(40_000_000)) for _ in range(200)]
    behind = timedelta(hours=3, minutes=30) * spelling.endswith("30")
    texts = pl.Series([(moment - behind).strftime(spelling) for moment in moments])
    assert read_dates(texts, dayfirst=True).to_list() == moments
