"""Delimited text that people open in a spreadsheet, where a cell must not run as a formula."""

import re
from dataclasses import replace
from typing import Any

import polars as pl

from fixfirst.tables import database
from fixfirst.tables.addresses import is_database
from fixfirst.tables.cells import text_cells
from fixfirst.tables.frames import as_polars
from fixfirst.tables.layout import Layout
from fixfirst.tables.locations import PathLike
from fixfirst.tables.write import DELIMITED, file_format, write_frames

_FORMULA = re.compile(r"'*\s*[=+@-]|'*[\t\r]")
_NEGATIVE = re.compile(r"\s*-(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?")


def defused(text: str) -> str:
    """An apostrophe in front of whatever a spreadsheet would run as a formula when it opens a CSV file."""
    return "'" + text if _FORMULA.match(text) and not _NEGATIVE.fullmatch(text) else text


def restored(text: str) -> str:
    return text[1:] if text.startswith("'") and defused(text[1:]) == text else text


def write_result(frame: Any, path: PathLike, layout: Layout) -> None:
    """Write changes or predictions, to open as the table with that layout does."""
    frame, layout = as_polars(frame), replace(layout, headers=(), subheaders=(), headed=True)
    if is_database(path):
        return database.write(lambda: [frame], path, layout)
    if file_format(path)[0] in DELIMITED:
        layout = replace(layout, headers=[defused(name) for name in frame.columns])
        frame = pl.DataFrame([_shown(column, layout.decimal) for column in frame])
    return write_frames([frame], path, layout)


def write_changes(changes: Any, path: PathLike, layout: Layout) -> None:
    """A dropped row's line has no column and no values, which would tell a reader of the file nothing."""
    new = pl.when(pl.col("column").is_null()).then(pl.lit("dropped")).otherwise(pl.col("new").cast(pl.String))
    write_result(as_polars(changes).with_columns(new=new), path, layout)


def _shown(column: pl.Series, decimal: str | None) -> pl.Series:
    if column.dtype.is_numeric():
        return column.cast(pl.String).str.replace(".", ",", literal=True) if decimal == "," else column
    texts = text_cells(column)
    risky = texts.filter(texts.str.contains(f"^(?:{_FORMULA.pattern})")).unique()
    return texts.replace({text: defused(text) for text in risky})
