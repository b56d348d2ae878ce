"""A category's levels by what they mean. One reader's True, 1234 and 1.0 are another's true, 01234 and 1."""

from decimal import Decimal

import polars as pl

from fixfirst.tables.cells import TRUTH
from fixfirst.tables.dates import DATE_SHAPE, read_dates
from fixfirst.tables.limits import SHARED

MOST_SPELLINGS = 2500

_NUMBER = r"^[+-]?[0-9]{1,40}(?:\.[0-9]{0,40})?(?:[eE][+-]?[0-9]{1,3})?$"
_RESPELT = rf"^(?i:true|false)$|{_NUMBER}|{DATE_SHAPE}"


def spellings(values: pl.Series) -> tuple[str, ...]:
    """The levels that another reader could spell otherwise, the commonest first. A model file holds them."""
    counts = values.drop_nulls().rename("level").value_counts()
    counts = counts.filter(pl.col("count") >= SHARED, pl.col("level").str.contains(_RESPELT))
    return tuple(counts.sort("count", "level", descending=[True, False])["level"].head(MOST_SPELLINGS))


def as_spelt(texts: pl.Series, known: tuple[str, ...]) -> pl.Series:
    """New cells in the known spelling of what they mean.

    A reader respells every cell. So if the cells have a level both ways, that is a fault of theirs, and they are left.
    """
    distinct = texts.unique().drop_nulls()
    strangers = distinct.filter(distinct.str.contains(_RESPELT) & ~distinct.is_in(known))
    if strangers.is_empty():
        return texts
    levels = dict(zip(_meanings(pl.Series(known[::-1], dtype=pl.String)), known[::-1], strict=True))
    found = {text: levels[m] for text, m in zip(strangers, _meanings(strangers), strict=True) if m in levels}
    return texts if distinct.is_in(list(found.values())).any() else texts.replace(found)


def _meanings(texts: pl.Series) -> list[object]:
    """A truth value equals 1 or 0, as it does in Python."""
    readings = zip(texts, texts.str.contains(_NUMBER), read_dates(texts), strict=True)
    return [Decimal(text) if number else date or TRUTH.get(text.lower(), text) for text, number, date in readings]
