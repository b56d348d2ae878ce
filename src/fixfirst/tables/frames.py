"""Frames from outside, as cells of a table that is already known: a reviewer's reply, and new rows."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from fixfirst.errors import AnswerError, TableError
from fixfirst.tables.arrow_types import to_polars
from fixfirst.tables.cells import TRUTH, number_cells, text_cells, typed
from fixfirst.tables.dates import SERIAL, date_style, read_dates
from fixfirst.tables.durations import SECONDS
from fixfirst.tables.levels import as_spelt
from fixfirst.tables.names import RESERVED, distinct_names, listed, matching
from fixfirst.tables.numbers import number_style, read_numbers, usual_mark
from fixfirst.tables.pandas_frames import from_pandas, is_pandas
from fixfirst.tables.read import read_table
from fixfirst.tables.roles import glance, refuse_two_way_dates
from fixfirst.tables.schema import ANSWER, ROW, Block, Column


def as_polars(data: Any, reserved: Sequence[str] = ()) -> pl.DataFrame:
    """A frame of either kind, or a file, with a distinct name for each column."""
    if is_pandas(data):
        return from_pandas(data, distinct_names(data.columns, reserved))
    if isinstance(data, str | PathLike):
        data = read_table(data)
    if not isinstance(data, pl.DataFrame | pl.LazyFrame):
        raise TableError(
            f"A table is a pandas or polars frame, or the path of a file; this is a {type(data).__name__}."
        )
    frame = data.collect() if isinstance(data, pl.LazyFrame) else data.clone()
    frame.columns = distinct_names(frame.columns, reserved)
    objects = [text_cells(column) for column in frame if column.dtype == pl.Object]  # which no file can hold
    objects += [to_polars(c.to_frame().to_arrow()).to_series() for c in frame if "Extension(" in str(c.dtype)]
    return frame.with_columns(objects) if objects else frame


def as_block(data: Any, columns: Sequence[Column]) -> Block:
    """New rows as cells of these columns, with `_row` from 0. Other columns are passed over; junk numbers are null."""
    frame = as_polars(data, RESERVED)
    found = matching([column.name for column in columns], frame.columns)
    if absent := [column.name for column in columns if column.name not in found]:
        raise TableError(
            f"The new rows lack {listed(absent)}, which the table had. Theirs are {listed(frame.columns)}."
        )
    given = {column.name: frame[found[column.name]].rename(column.name) for column in columns}
    typed_in = [c.name for c in columns if (c.numeric or c.role == "number") and given[c.name].dtype == pl.String]
    styles = {name: number_style(glance(given[name])) for name in typed_in}
    usual = usual_mark(mark for mark, _ in styles.values())
    styles = {name: (mark or usual, unit) for name, (mark, unit) in styles.items()}
    cells = [_new_cells(given[column.name], column, *styles.get(column.name, (".", None))) for column in columns]
    return pl.DataFrame([pl.Series(ROW, np.arange(frame.height), pl.Int64), *cells])


def _new_cells(cells: pl.Series, column: Column, mark: str | None, unit: str | None) -> pl.Series:
    """Where the new rows write numbers or dates by other habits than the table did, they are given the table's."""
    if column.numeric and column.role == "date" and not cells.dtype.is_numeric():
        return _new_cells(cells, replace(column, numeric=False), mark, unit).cast(pl.Float64, strict=False)
    if column.numeric and (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
        return number_cells(cells)
    texts, own = text_cells(cells), column
    if column.numeric:
        truths = texts.str.to_lowercase().replace_strict(TRUTH, default=None, return_dtype=pl.Boolean)
        return read_numbers(texts, mark or ".", unit).fill_null(truths.cast(pl.Float64))
    if column.role == "category":
        return as_spelt(texts, column.spellings)
    if column.role == "number" and column.unit != SECONDS:
        own = replace(column, decimal=mark or column.decimal, unit=column.unit or unit)
    elif column.role == "date":
        spelling, dayfirst = date_style(glance(texts), column.dayfirst)
        if dayfirst is None:
            refuse_two_way_dates(texts, "Write the dates as YYYY-MM-DD")
        if SERIAL in (spelling, column.date_format) or dayfirst != column.dayfirst:
            own = replace(column, date_format=spelling, dayfirst=dayfirst)
    return texts if own == column else column.spell(own.read(texts)).fill_null(texts).rename(column.name)


def reply_cells(reply: Any, dtypes: pl.Schema, numeric: frozenset[str]) -> Block:
    frame, cells = as_polars(reply), []
    for column in frame:
        if column.name == ROW:
            cells.append(row_numbers(column))
        elif column.name in numeric:
            cells.append(_numbers(column, dtypes[column.name]))
        elif column.name == ANSWER or column.name in dtypes:
            cells.append(_texts(text_cells(column), dtypes.get(column.name, pl.String())))
    return pl.DataFrame(cells)


def row_numbers(column: pl.Series) -> pl.Series:
    texts = text_cells(column)
    rows = texts.str.strip_chars().str.replace(r"\.0*$", "").cast(pl.Int64, strict=False)
    if rows.has_nulls():
        raise AnswerError(
            f"{ROW!r} must be a whole number in every row, not {texts.filter(rows.is_null())[0] or ''!r}. Keep the "
            f"batch's {ROW!r} as it is. Nothing was saved."
        )
    return rows


def _numbers(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        numbers = number_cells(column)
    else:
        texts = text_cells(column)
        numbers = texts.cast(pl.Float64, strict=False).fill_nan(None).fill_null(read_numbers(texts))
        _refuse_junk(texts, numbers, "a number")
    return number_cells(numbers.cast(dtype)) if dtype == pl.Float32 else numbers


def _texts(texts: pl.Series, dtype: pl.DataType) -> pl.Series:
    """A typed column has one spelling for each value, so that "True" confirms its "true"."""
    if dtype not in (pl.Boolean, pl.Date, pl.Datetime, pl.Time, pl.Duration):
        return texts
    if (values := typed(texts, dtype)) is not None:
        # A duration is read as a float, which could lose a nanosecond of one that is as it was handed out.
        return texts.zip_with(texts.str.contains(r"^-?P.*\.").fill_null(False), text_cells(values))
    spelled = pl.Series(texts.name, [_spelled(text, dtype) for text in texts], pl.String)
    kinds = {pl.Boolean: "true or false", pl.Time: "a time", pl.Duration: "a duration, such as 1:30:00"}
    _refuse_junk(texts, spelled, kinds.get(dtype.base_type(), "a date"))
    return spelled


def _spelled(text: str | None, dtype: pl.DataType) -> str | None:
    cell = pl.Series([text], dtype=pl.String)
    values = typed(cell, dtype)
    if values is None and dtype in (pl.Date, pl.Datetime):
        values = typed(text_cells(dates := read_dates(cell)), dtype)
        values = dates if values is None else values
    return None if values is None else text_cells(values).item()


def _refuse_junk(texts: pl.Series, values: pl.Series, kind: str) -> None:
    junk = Column(texts.name, "text").read(texts.filter(values.is_null())).drop_nulls()
    if len(junk):
        raise AnswerError(
            f"The answer {listed(junk[:1])} for {texts.name!r} is not {kind}, which is all that the column holds. "
            "Correct it, or leave the cell empty if the value is not known. Nothing was saved."
        )
