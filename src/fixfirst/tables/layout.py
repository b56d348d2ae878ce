"""How a table lies in its file: what the user may say about that, and what the reader found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from fixfirst.errors import TableError
from fixfirst.tables.names import distinct_names


@dataclass(frozen=True)
class ReadOptions:
    """What settles a file that could be read in more than one way. None: as the file shows."""

    delimiter: str | None = None
    encoding: str | None = None  # UTF-8 unless given; never guessed
    header: bool | None = None  # if true, it is one row
    skip_rows: int | None = None  # lines, or rows of the sheet, above the table
    skip_footer: int | None = None  # and below it
    names: Sequence[str] | None = None  # for a file with no header, or in place of its header
    sheet: str | int | None = None  # a name, or a position from 1
    quotes: bool | None = None  # does a double quote enclose a cell, or is it a plain character?
    short_rows: bool | None = None  # may a row leave out its last cells?
    table: str | None = None  # of a database
    query: str | None = None  # or the rows of a SELECT

    def __post_init__(self) -> None:
        for count in (self.skip_rows, self.skip_footer):
            if count is not None and (not isinstance(count, int) or count < 0):
                raise TableError(f"The number of rows to skip cannot be {count!r}.")


@dataclass(frozen=True)
class Place:
    """Where a table's cells stand in a workbook. Rows and columns count from 1, as a sheet's do."""

    sheet: str
    first: int  # the row below the header
    blanks: Sequence[int]  # empty rows among the table's
    columns: Sequence[int]
    uncalculated: Sequence[str] = ()  # columns that have formulas with no saved value


@dataclass(frozen=True)
class Layout:
    """What an export needs in order to write the table as it came, and what the reader has to tell."""

    headers: Sequence[str] = ()  # as typed, blank and repeated ones included; empty: the columns' names
    headed: bool = True
    untyped: bool = False  # the file had no types: its numbers are text
    notes: Sequence[str] = ()
    delimiter: str = ","  # of a .csv export
    marked: bool = False  # by a byte-order mark, without which Excel garbles UTF-8
    subheaders: Sequence[Sequence[str]] = ()  # the header's further rows
    spaced: bool = False  # a space follows each delimiter
    spaced_header: bool = False
    newline: str = "\n"
    declared: str | None = None  # the encoding of a file whose first line is Excel's `sep=;`
    for_excel: bool = False  # it had no mark, but needs one as soon as it holds UTF-8
    decimal: str | None = None  # the mark that the file's form suggests, for numbers that prove none
    place: Place | None = None
    arrow: str | None = None  # a Parquet file's own types and metadata
    dialect: str | None = None  # of the database that the table came from
    sql_types: Mapping[str, Sequence[str]] = field(default_factory=dict)  # each column's there, and its dtype here
    sql_sources: Sequence[str] = ()  # the tables that were read, which no result may replace

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Layout:
        fields: dict[str, Any] = {**stored, "place": Place(**stored["place"]) if stored.get("place") else None}
        return cls(**fields)


def named_columns(
    body: pl.DataFrame, labels: Sequence[str], rows: Sequence[Sequence[str]], names: Sequence[str] | None
) -> tuple[pl.DataFrame, list[int], list[list[str]]]:
    """The columns under their names, their positions, and their header's rows. Empty nameless ones are left out."""
    labels, *rows = ([*row, *[""] * (body.width - len(row))] for row in (labels, *rows))
    kept = [at for at, column in enumerate(body) if labels[at].strip() or column.count()]
    if names is not None and len(names) == body.width:
        kept = list(range(body.width))
    frame, labels, headers = body[:, kept], [labels[at] for at in kept], [[row[at] for at in kept] for row in rows]
    if names is not None:
        if len(names) != frame.width:
            given = "1 name was" if len(names) == 1 else f"{len(names)} names were"
            raise TableError(f"{given} given for {frame.width} columns. Give one for each, in order.")
        labels, headers = names, [list(names)]
    frame.columns = distinct_names([label.strip() for label in labels], reserved=())
    return frame, kept, headers or [[""] * frame.width]


def blank_rows(frame: pl.DataFrame) -> pl.Series:
    if frame.width and all(column.has_nulls() for column in frame):
        return frame.select(pl.all_horizontal(pl.all().is_null())).to_series()
    return pl.repeat(False, frame.height, eager=True)
