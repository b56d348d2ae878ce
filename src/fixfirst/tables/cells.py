"""From a column of any dtype to cells, and from a patch's text back to the column's dtype."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import polars as pl

from fixfirst.arrays import Ints
from fixfirst.errors import TableError
from fixfirst.tables.durations import read_durations
from fixfirst.tables.numbers import number_text

EXACT = 2**53  # beyond this, Float64 skips integers
TRUTH = {"true": True, "false": False, "1": True, "0": False}


@contextmanager
def handling(what: str, way_out: str, *also: type[Exception]) -> Iterator[None]:
    """Turn the errors of polars and Arrow, which name no file or column, into one that does."""
    try:
        yield
    except BaseException as error:  # a panic in Rust is no Exception
        arrow = getattr(sys.modules.get("pyarrow"), "ArrowException", ())
        if not isinstance(error, (pl.exceptions.PolarsError, pl.exceptions.PanicException, arrow, *also)):
            raise
        raise TableError(f"{what} ({str(error).partition(chr(10))[0][:200]}). {way_out}") from None


def holds_numbers(column: pl.Series) -> bool:
    """Can the cells be Float64 with nothing lost?"""
    if column.dtype.is_integer():
        return all(abs(end) <= EXACT for end in (column.min(), column.max()) if isinstance(end, int))
    return column.dtype.is_float()


def number_cells(column: pl.Series) -> pl.Series:
    wide = column.cast(pl.Float64)
    if column.dtype == pl.Float32:
        # Widening alone would show 0.1 as 0.10000000149011612.
        short = wide.round_sig_figs(7)
        wide = short.zip_with((short.cast(pl.Float32) == column).fill_null(False), wide)
    return wide.fill_nan(None) if column.dtype.is_float() and wide.is_nan().any() else wide


def text_cells(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        return column.clone()
    way_out = "Convert it to numbers, text or dates within the years 1 to 9999, or leave it out."
    with handling(f"The column {column.name!r} holds a value that cannot be read", way_out, ValueError, OverflowError):
        return _texts(column)


def _texts(column: pl.Series) -> pl.Series:
    dtype = column.dtype
    if dtype.is_float():
        return pl.select(number_text(pl.lit(number_cells(column))).alias(column.name)).to_series()
    if isinstance(dtype, pl.Datetime):
        return column.dt.to_string("%Y-%m-%d %H:%M:%S%.f" + ("%:z" if dtype.time_zone else ""))
    if dtype == pl.Time:
        return column.dt.to_string("%H:%M:%S%.f")
    if dtype == pl.Duration:
        return column.dt.to_string("iso")
    if dtype == pl.Binary:
        return column.bin.encode("hex")
    if dtype.is_nested() or dtype == pl.Object:
        return pl.Series(column.name, [_object_text(cell) for cell in column.to_list()], pl.String)
    return column.cast(pl.String)


def as_arrow(frame: pl.DataFrame) -> Any:
    """Arrow has no 128-bit integers, and its decimals are a digit short of them, so they go as text."""
    narrowed = {name: new for name, dtype in frame.schema.items() if (new := _arrow_dtype(dtype)) != dtype}
    return frame.with_columns(frame[name].cast(dtype) for name, dtype in narrowed.items()).to_arrow()


def _arrow_dtype(dtype: Any) -> Any:
    if isinstance(dtype, pl.List):
        return pl.List(_arrow_dtype(dtype.inner))
    if isinstance(dtype, pl.Array):
        return pl.Array(_arrow_dtype(dtype.inner), dtype.size)
    if isinstance(dtype, pl.Struct):
        return pl.Struct({field.name: _arrow_dtype(field.dtype) for field in dtype.fields})
    return pl.String() if dtype in (pl.Int128, pl.UInt128) else dtype


def distinct_cells(cells: pl.Series) -> tuple[pl.Series, Ints]:
    """The distinct cells in order, and each row's place among them; -1 for a null."""
    distinct = cells.unique().drop_nulls().sort()
    at = cells.cast(pl.Enum(distinct)).to_physical() if cells.dtype == pl.String else cells.rank("dense") - 1
    return distinct, at.cast(pl.Int32).fill_null(-1).to_numpy()


def _object_text(cell: object) -> str | None:
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return None if cell is None else str(cell)


def typed(texts: pl.Series, dtype: pl.DataType) -> pl.Series | None:
    """The texts as values of the dtype; None if it cannot hold them all exactly. Blank text is an empty cell."""
    if dtype == pl.String or dtype == pl.Categorical:
        return texts.cast(dtype)
    trimmed = texts.str.strip_chars().replace("", None)
    if not trimmed.count():
        return pl.Series(texts.name, [None] * len(texts), dtype)
    try:
        values = _parsed(trimmed, dtype)
    except pl.exceptions.PolarsError:
        return None
    rounded = dtype.is_decimal() and (values.cast(pl.String).cast(pl.Float64) != trimmed.cast(pl.Float64)).any()
    return None if rounded else values


def _durations(texts: pl.Series, dtype: pl.Duration) -> pl.Series:
    if (seconds := read_durations(texts)).count() < texts.count():
        raise pl.exceptions.InvalidOperationError("not a duration")
    return (
        (seconds * {"ms": 1e3, "us": 1e6, "ns": 1e9}[dtype.time_unit])
        .round()
        .cast(pl.Int64)
        .cast(dtype)
        .rename(texts.name)
    )


def _parsed(texts: pl.Series, dtype: pl.DataType) -> pl.Series:
    if dtype == pl.Boolean:
        return texts.str.to_lowercase().replace_strict(TRUTH, return_dtype=dtype)
    if dtype == pl.Date:
        return texts.str.strip_suffix(" 00:00:00").str.to_date("%Y-%m-%d")
    if dtype == pl.Time:
        return texts.str.to_time("%H:%M:%S%.f")
    if isinstance(dtype, pl.Datetime):
        full = texts.str.replace(r"^(\d{4}-\d\d-\d\d)$", "$1 00:00").str.replace("T", " ")
        full = full.str.replace(r"^(\S+ \d\d:\d\d)($|[+Z-])", "${1}:00${2}")
        if dtype.time_zone and full.str.contains(r"([+-]\d\d:?\d\d|Z)$").any():
            zoned = full.str.to_datetime("%Y-%m-%d %H:%M:%S%.f%#z", time_unit=dtype.time_unit)
            return zoned.dt.convert_time_zone(dtype.time_zone)
        naive = full.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit=dtype.time_unit)
        return naive.dt.replace_time_zone(dtype.time_zone)
    if dtype == pl.Binary:
        return texts.str.decode("hex")
    if dtype.is_nested():
        return texts.str.json_decode(dtype)
    if isinstance(dtype, pl.Duration):
        return _durations(texts, dtype)
    if dtype == pl.Null or dtype == pl.Object:
        raise pl.exceptions.InvalidOperationError(f"text is not read as {dtype}")
    return (texts.str.strip_suffix(".0") if dtype.is_integer() else texts).cast(dtype)
