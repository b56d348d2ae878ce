"""From cells and constants to the values that expressions compute with, between their kinds, and back to cells."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from difflib import get_close_matches
from functools import partial

import polars as pl

from fixfirst.errors import RuleError
from fixfirst.rules import arithmetic, times
from fixfirst.rules.arithmetic import redone
from fixfirst.rules.functions import Kind, Value
from fixfirst.rules.sql import identifier, literal
from fixfirst.rules.view import Formula, View
from fixfirst.tables.names import listed
from fixfirst.tables.numbers import read_amount
from fixfirst.tables.schema import ROW, Column, Schema

NOUNS: dict[Kind, str] = {"number": "a number", "text": "text", "date": "a date", "truth": "a condition"}
TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "1"), True) | dict.fromkeys(("false", "f", "no", "n", "0"), False)
GAPS = ("na", "none", "nat", "-", "--", ".")  # plain answers in a text column, but never a number or a date
DOUBLE_DIGITS = 15  # a double keeps any decimal of this many
PLAIN = Column(ROW, "category")  # the style of text that comes from no one column


def column_named(name: str, schema: Schema) -> Column:
    if name in schema.names:
        return schema[name]
    starting = [other for other in schema.names if other.startswith(f"{name}-")]
    close = starting or get_close_matches(name, schema.names, n=1)
    hint = f"it has {listed(schema.names)}, and in SQL text goes in 'single quotes'"
    if close:
        hint = f"did you mean {identifier(close[0])}?"
    raise RuleError(f"the table has no column `{name}`; {hint}")


def words(column: Column) -> pl.Expr:
    """The column's cells as trimmed text; null where they are missing."""
    return replace(column, role="category").values()


def reading(column: Column, kind: Kind, view: View) -> pl.Series:
    """The column's cells as values of that kind; null where they are missing or junk."""
    if kind == "number" and column.numeric:
        return arithmetic.from_text(view.block[column.name].cast(pl.String))
    if kind in ("number", "date"):
        return converted(view.block.select(column.text()).to_series(), "text", kind, column)
    return converted(view.block.select(words(column)).to_series(), "text", kind, column)


def junk(column: Column, kind: Kind) -> Formula:
    """True where a cell is filled, but not with a value of that kind."""
    if column.numeric and kind == "number":
        return Formula.of(column.name, column.cells().is_infinite().fill_null(False))
    return Formula(partial(_junk, column, kind), (column.name,))


def _junk(column: Column, kind: Kind, view: View) -> pl.Series:
    filled = ~reading(column, "text", view).str.to_lowercase().is_in(GAPS)
    return filled.fill_null(False) & reading(column, kind, view).is_null()


def converted(values: pl.Series, kind: Kind, to: Kind, style: Column = PLAIN) -> pl.Series:
    """Text is read as the cells of the column `style` are."""
    match kind, to:
        case _ if kind == to:
            return values
        case "number", "text":
            return arithmetic.as_text(values)
        case "date", "text":
            return times.as_text(values)
        case "truth", "text":
            return values.cast(pl.String)
        case "truth", "number":
            return arithmetic.from_double(values)
        case "text", "number":
            return _numbers(values, style)
        case "text", "date":
            return times.from_text(values, style)
        case "text", "truth":
            lower = values.str.strip_chars().str.to_lowercase()
            return lower.replace_strict(TRUTHS, default=None, return_dtype=pl.Boolean)
    raise RuleError(f"it has {NOUNS[kind]} where {NOUNS[to]} is needed")


def _numbers(text: pl.Series, style: Column) -> pl.Series:
    """A cell with more digits than a double keeps is read again, in full."""
    doubles = replace(style, role="number").read(text)

    def in_full(rows: pl.Series) -> pl.Series:
        cells = text.filter(rows)
        dressed = cells.cast(pl.Float64, strict=False).ne_missing(doubles.filter(rows))
        amounts = [read_amount(cell, (style.decimal, ".", ",")) for cell in cells.filter(dressed)]
        return redone(cells, dressed, lambda _: pl.Series([amount and str(amount.value) for amount in amounts]))

    long = (text.str.len_bytes() > DOUBLE_DIGITS) & doubles.is_not_null()
    return arithmetic.from_text(redone(doubles.cast(pl.String), long, in_full))


def constants(values: Sequence[Value], kind: Kind) -> pl.Series:
    try:
        plain = [_constant(value, kind) for value in values]
    except ValueError as error:
        hint = ", written '2024-12-31'" if kind == "date" else ""
        raise RuleError(f"it has {error} where {NOUNS[kind]} is needed{hint}") from None
    if kind == "date":
        clocks = [at.replace(tzinfo=None) if isinstance(at, datetime) else None for at in plain]
        offsets = [at.utcoffset() if isinstance(at, datetime) else None for at in plain]
        minutes = pl.Series(offsets, dtype=pl.Duration).dt.total_minutes()
        return times.packed(pl.Series(clocks, dtype=times.CLOCK), minutes)
    series = pl.Series(plain, dtype=pl.Boolean if kind == "truth" else pl.String)
    return arithmetic.from_text(series) if kind == "number" else series


def can_be(value: Value, kind: Kind) -> bool:
    try:
        _constant(value, kind)
    except ValueError:
        return False
    return True


def _constant(value: Value, kind: Kind) -> str | bool | datetime | None:
    try:
        if value is None or (kind == "truth" and isinstance(value, bool)):
            return value
        if kind == "text":
            return value if isinstance(value, str) else literal(value).lower()
        if kind == "number":
            return str(Decimal(value))
        if kind == "date" and isinstance(value, str):
            return datetime.fromisoformat(value.replace(" UTC", "Z"))
    except ValueError, ArithmeticError:
        pass
    raise ValueError(literal(value))


def as_cells(values: pl.Series, column: Column) -> pl.Series:
    """Values as the cells that the column would hold for them."""
    if values.dtype == times.TIME:
        values = times.as_cells(values, column)
    elif values.dtype == arithmetic.NUMBER:
        values = arithmetic.as_text(values).str.replace(".", "." if column.numeric else column.decimal, literal=True)
    elif values.dtype == pl.Float64 and not column.numeric:
        values = replace(column, role="number").spell(values)
    return values.cast(pl.Float64 if column.numeric else pl.String, strict=False).rename(column.name)
