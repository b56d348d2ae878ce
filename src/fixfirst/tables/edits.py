"""Patches written into rows that have the table's own dtypes."""

from collections.abc import Iterable, Mapping

import polars as pl

from fixfirst.tables.cells import number_cells, text_cells, typed
from fixfirst.tables.patches import Edit


def widened(dtype: pl.DataType, numeric: bool, texts: pl.Series) -> pl.DataType:
    """The column's own dtype if it holds the texts; else the nearest that holds them and the old cells too."""
    if isinstance(dtype, pl.Enum):
        return common_dtype([dtype, pl.Enum(texts.drop_nulls().unique().sort())])
    wider: list[pl.DataType] = [dtype]
    if numeric and dtype.is_integer():
        wider += [pl.Int64(), pl.Float64()]
    elif dtype == pl.Date:
        wider.append(pl.Datetime("us"))
    return next((candidate for candidate in wider if typed(texts, candidate) is not None), pl.String())


def common_dtype(dtypes: Iterable[pl.DataType]) -> pl.DataType:
    """The widest of what `widened` chose for one column in several blocks."""
    distinct = list(dict.fromkeys(dtypes))
    if levels := [dtype.categories.rename("") for dtype in distinct if isinstance(dtype, pl.Enum)]:
        return pl.Enum(pl.concat(levels).unique(maintain_order=True))
    return next(
        (d for kind in (pl.String, pl.Float64, pl.Int64, pl.Datetime) for d in distinct if d == kind), distinct[0]
    )


def widen(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    if dtype == column.dtype:
        return column
    return (
        number_cells(column)
        if dtype == pl.Float64
        else text_cells(column)
        if dtype == pl.String
        else column.cast(dtype)
    )


def new_values(edit: Edit, dtype: pl.DataType, numeric: bool) -> pl.Series:
    values = typed(edit.texts, widened(dtype, numeric, edit.texts))
    assert values is not None
    return values


def edited(frame: pl.DataFrame, edits: Mapping[str, Edit], numeric: frozenset[str]) -> pl.DataFrame:
    changed = []
    for name, edit in edits.items():
        values = new_values(edit, frame.schema[name], name in numeric).rename(name)
        # A gather works for every dtype; a scatter does not.
        order = pl.int_range(frame.height, eager=True)
        order.scatter(edit.at, pl.int_range(frame.height, frame.height + len(values), eager=True))
        changed.append(pl.concat([widen(frame[name], values.dtype), values]).gather(order))
    return frame.with_columns(changed)
