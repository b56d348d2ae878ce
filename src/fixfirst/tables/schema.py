"""What each column is, and how its cells are read as values.

Above this package a table is seen one *block* at a time: a polars frame with `_row` (Int64, the position in the table
as loaded) and one column of *cells* per column. A cell is a Float64 where the source holds numbers, and otherwise a
String, exactly as typed (booleans and dates in their usual text). Null is an empty cell; NaN never occurs.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import polars as pl

from fixfirst.tables.dates import DATETIME, ISO_DATE, read_dates, spell_dates
from fixfirst.tables.durations import SECONDS, read_durations, spell_durations
from fixfirst.tables.numbers import number_text as number_text
from fixfirst.tables.numbers import read_numbers
from fixfirst.tables.vectors import VECTOR, read_vectors, spell_vectors

ROW = "_row"
ANSWER = "_answer"
WEIGHT = "_weight"  # of a row to train on

type Block = pl.DataFrame
Role = Literal["number", "category", "date", "text", "vector", "id", "ignored"]
Task = Literal["classification", "regression"]

# "NA" and "None" are absent on purpose: they are a country and a plain answer as often as they are gaps.
MISSING_MARKERS = ("", "?", "n/a", "#n/a", "-na-", "nan", "null")
# Listing the usual cases is several times cheaper than lowering every cell.
_MARKER_SPELLINGS = sorted({"NaN", *(case(m) for m in MISSING_MARKERS for case in (str.lower, str.upper, str.title))})


def _read_text(cells: pl.Series) -> pl.Series:
    text = cells.str.strip_chars()
    if (text.str.len_bytes() != text.str.len_chars()).any():
        text = text.str.normalize("NFC").str.replace_all("\u00a0", " ", literal=True)  # the same to any eye
    missing = text.is_in(_MARKER_SPELLINGS).fill_null(False)
    return text.set(missing, None) if missing.any() else text


@dataclass(frozen=True)
class Column:
    name: str
    role: Role
    numeric: bool = False  # the cells are Float64, not text
    decimal: str = "."  # of numbers held as text
    unit: str | None = None  # that may follow a number: "oz"; or SECONDS, for cells such as PT1H30M
    date_format: str = ISO_DATE  # the commonest spelling of a date; the other usual ones are read too
    dayfirst: bool | None = None  # is 03/04 the third of April? None: not known, so such a cell has no value
    length: int | None = None  # of a vector
    spellings: tuple[str, ...] = field(default=(), compare=False, repr=False)  # of a category: see `levels`

    def cells(self) -> pl.Expr:
        return pl.col(self.name)

    def text(self) -> pl.Expr:
        """The cells as text, which is how patches and answers hold them."""
        return number_text(self.cells()) if self.numeric else self.cells()

    def values(self) -> pl.Expr:
        """What the cells mean: Float64, Datetime, a List of Float64, or else trimmed text. Null: missing or junk."""
        if self.role == "number" and self.numeric:
            return pl.when(self.cells().is_finite()).then(self.cells())
        dtype = {"number": pl.Float64(), "date": DATETIME, "vector": VECTOR}.get(self.role, pl.String())
        return self.text().map_batches(self.read, dtype, is_elementwise=True)

    def read(self, texts: pl.Series) -> pl.Series:
        """The values of any texts, such as answers, read as this column's cells are."""
        if self.role == "number":
            return read_durations(texts) if self.unit == SECONDS else read_numbers(texts, self.decimal, self.unit)
        if self.role == "vector":
            return read_vectors(texts, self.length)
        if self.role == "date":
            return read_dates(texts, self.date_format, self.dayfirst)
        return _read_text(texts)

    def spell(self, values: pl.Series) -> pl.Series:
        """The inverse of `values`: text, written the way that this column writes it."""
        if self.role == "vector":
            return spell_vectors(values)
        if self.role == "number" and self.unit == SECONDS:
            return spell_durations(values)
        if self.role == "number":
            text = values.to_frame("value").select(number_text(pl.col("value"))).to_series()
            return text if self.decimal == "." else text.str.replace(".", self.decimal, literal=True)
        if self.role == "date":
            return spell_dates(values, self.date_format)
        return values.cast(pl.String)


@dataclass(frozen=True)
class Schema:
    """The columns in order. The target's role is "category" for classification and "number" for regression."""

    columns: tuple[Column, ...]
    target: str | None = None
    task: Task | None = None

    def __getitem__(self, name: str) -> Column:
        return next(column for column in self.columns if column.name == name)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def features(self) -> list[Column]:
        return [c for c in self.columns if c.name != self.target and c.role not in ("id", "ignored")]

    def to_json(self) -> dict[str, Any]:
        """Plain data for `json.dumps`."""
        return asdict(self)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Schema:
        columns = (Column(**column | {"spellings": tuple(column.get("spellings", ()))}) for column in data["columns"])
        return cls(tuple(columns), data["target"], data["task"])
