"""Delimited text that people open in a spreadsheet, where a cell must not run as a formula."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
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
    """Write changes or predictions, to open as the table with that layout does. An iterator gives it in pieces."""
    rest = _pieces(frame)
    first, layout = next(rest), replace(layout, headers=(), subheaders=(), headed=True)
    shown: Iterable[pl.DataFrame] = chain([first], rest)
    if is_database(path):
        frames = list(shown)  # it goes through them twice
        return database.write(lambda: frames, path, layout)
    if file_format(path)[0] in DELIMITED:
        layout = replace(layout, headers=[defused(name) for name in first.columns])
        shown = (pl.DataFrame([_shown(column, layout.decimal) for column in frame]) for frame in shown)
    return write_frames(shown, path, layout)


def write_changes(changes: Any, path: PathLike, layout: Layout) -> None:
    """A dropped row's line has no column and no values, which would tell a reader of the file nothing."""
    new = pl.when(pl.col("column").is_null()).then(pl.lit("dropped")).otherwise(pl.col("new").cast(pl.String))
    write_result((piece.with_columns(new=new) for piece in _pieces(changes)), path, layout)


def _pieces(frame: Any) -> Iterator[pl.DataFrame]:
    return map(as_polars, frame if isinstance(frame, Iterator) else [frame])


def _shown(column: pl.Series, decimal: str | None) -> pl.Series:
    if column.dtype.is_numeric():
        return column.cast(pl.String).str.replace(".", ",", literal=True) if decimal == "," else column
    texts = text_cells(column)
    risky = texts.filter(texts.str.contains(f"^(?:{_FORMULA.pattern})")).unique()
    return texts.replace({text: defused(text) for text in risky})
