"""What each column is, and how its cells are read as values.

Above this package a table is seen one *block* at a time: a polars frame with `_row` (Int64, the position in the table
as loaded) and one column of *cells* per column. A cell is a Float64 where the source holds numbers, and otherwise a
String, exactly as typed (booleans and dates in their usual text). Null is an empty cell; NaN never occurs.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal, TypeAlias

import polars as pl

ROW = "_row"
ANSWER = "_answer"

Block: TypeAlias = pl.DataFrame
Role = Literal["number", "category", "date", "text", "id", "ignored"]
Task = Literal["classification", "regression"]

# "NA" and "None" are absent on purpose: they are a country and a plain answer as often as they are gaps.
MISSING_MARKERS = ("", "?", "n/a", "#n/a", "-na-", "nan", "null")


def number_text(numbers: pl.Expr) -> pl.Expr:
    """Numbers as the shortest text that reads back to the same number: 12, not 12.0."""
    return numbers.cast(pl.String).str.strip_suffix(".0")


@dataclass(frozen=True)
class Column:
    name: str
    role: Role
    numeric: bool = False  # the cells are Float64, not text

    def cells(self) -> pl.Expr:
        return pl.col(self.name)

    def text(self) -> pl.Expr:
        """The cells as text, which is how patches and answers hold them."""
        return number_text(self.cells()) if self.numeric else self.cells()

    def values(self) -> pl.Expr:
        """What the cells mean: Float64 for a number, Datetime for a date, else trimmed text. Null if missing or junk."""
        if self.role == "number":
            number = self.cells() if self.numeric else self.cells().str.strip_chars().cast(pl.Float64, strict=False)
            return pl.when(number.is_finite()).then(number)
        text = self.text().str.strip_chars()
        if self.role == "date":
            return text.str.to_datetime(strict=False)
        return pl.when(~text.str.to_lowercase().is_in(MISSING_MARKERS)).then(text)

    def spell(self, values: pl.Series) -> pl.Series:
        """The inverse of `values`: text, written the way that this column writes it."""
        if self.role == "number":
            return values.to_frame("value").select(number_text(pl.col("value"))).to_series()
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
    def from_json(cls, data: Mapping[str, Any]) -> "Schema":
        fields = [{key: tuple(v) if isinstance(v, list) else v for key, v in c.items()} for c in data["columns"]]
        return cls(tuple(Column(**column) for column in fields), data["target"], data["task"])
