"""The faults of the paper's section VI. Where it gives both a share and a size, the size holds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from fixfirst.paper.adult import COLUMNS, ROWS, TARGET, TEST_ROWS, tickets

MARRIED = ("Married-civ-spouse", "Married-spouse-absent", "Married-AF-spouse")
UNMARRIED = ("Widowed", "Never-married", "Separated")
RACES = ("White", "Asian-Pac-Islander", "Amer-Indian-Eskimo", "Other", "Black")
ABBREVIATIONS = {"United-States": ("US", "U.S.", "USA"), "India": ("Ind",), "Holand-Netherlands": ("HN",)}
EMPTIED = 194


class Fault(NamedTuple):
    column: str
    size: int  # rows drawn, of the paper's 38,842
    among: pl.Expr  # the rows that can be drawn
    values: Sequence[pl.Expr]  # a drawn row takes one of these, at random


def _one_of(values: Sequence[str | int]) -> list[pl.Expr]:
    return [pl.lit(value) for value in values]


def _faults() -> list[Fault]:
    age, hours, country, work = map(pl.col, ("age", "hours-per-week", "native-country", "workclass"))
    relationship, status, anyone = pl.col("relationship"), pl.col("marital-status"), pl.repeat(True, pl.len())
    abbreviated = [country.replace({k: v[i % len(v)] for k, v in ABBREVIATIONS.items()}) for i in range(3)]
    opposite = relationship.replace_strict({"Wife": "Male", "Husband": "Female"}, default=None)
    return [
        Fault("age", 3884, age.is_not_null(), [-age, age + 200]),
        Fault("hours-per-week", 3884, hours.is_not_null(), [-hours, hours + 200]),
        Fault("native-country", 3000, country.is_not_null(), abbreviated),
        Fault("race", 7768, anyone, _one_of(RACES)),
        Fault("education-num", 7030, anyone, _one_of(range(-16, 17))),
        Fault("sex", 3351, opposite.is_not_null(), [opposite]),
        # No size is given: 20% of all rows are drawn, and the federal ones among them change.
        Fault("workclass", 7768, anyone, [work.replace("Federal-gov", to) for to in ("Local-gov", "State-gov")]),
        Fault("relationship", 3322, status.is_in(MARRIED), _one_of(("Own-child", "Not-in-family", "Unmarried"))),
        Fault("relationship", 2170, status.is_in(UNMARRIED), _one_of(("Wife", "Husband"))),
    ]


def _choices(table: pl.DataFrame, purpose: str, among: pl.Expr, size: int, options: int) -> pl.Series:
    """For each drawn row, one of the options; null for the others. A smaller table gets the same share."""
    eligible = np.flatnonzero(table.select(among.fill_null(False)).to_series().to_numpy())
    size = round(size * table.height / (ROWS - TEST_ROWS))
    drawn = eligible[np.argsort(tickets(table, purpose)[eligible])[:size]]
    choices = np.full(table.height, -1)
    choices[drawn] = tickets(table, f"{purpose}: which")[drawn] * options
    return pl.Series(choices).replace(-1, None)


def inject(table: pl.DataFrame) -> pl.DataFrame:
    for number, (column, size, among, values) in enumerate(_faults()):
        choice = _choices(table, f"fault {number}", among, size, len(values))
        faulty = pl.coalesce(*(pl.when(choice == i).then(value) for i, value in enumerate(values)), column)
        table = table.with_columns(faulty.cast(table.schema[column]).alias(column))
    features = [name for name in COLUMNS if name != TARGET]
    emptied = _choices(table, "missing", pl.col(TARGET).is_not_null(), EMPTIED, len(features))
    return table.with_columns(pl.when(emptied.ne_missing(i)).then(name).alias(name) for i, name in enumerate(features))
