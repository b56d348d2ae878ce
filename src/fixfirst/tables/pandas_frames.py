"""pandas at the edge: its frames as polars frames, and patches written back with index and dtypes kept."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from fixfirst.tables.cells import holds_numbers, text_cells, typed, widened

PandasFrame = Any  # pandas is imported only by a user who brings it


def is_pandas(data: object) -> bool:
    return "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame)


def from_pandas(frame: PandasFrame, names: Sequence[str]) -> pl.DataFrame:
    return pl.DataFrame([_series(column).rename(name) for name, (_, column) in zip(names, frame.items(), strict=True)])


def _series(column: Any) -> pl.Series:
    import pyarrow as pa

    try:
        array = pa.array(column, from_pandas=True)
        if pa.types.is_dictionary(array.type):
            array = array.cast(array.type.value_type)
        if not isinstance(array.type, pa.BaseExtensionType):
            return pl.Series(array)
    except (pa.ArrowException, TypeError, OverflowError, pl.exceptions.PolarsError):
        pass
    # Mixed objects, periods and the like have no Arrow type that polars reads.
    gaps = column.isna().tolist()
    texts = [None if gap else _text(cell) for cell, gap in zip(column.tolist(), gaps, strict=True)]
    return pl.Series(texts, dtype=pl.String)


def _text(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def patched_pandas(frame: PandasFrame, edits: Mapping[int, tuple[pl.Series, pl.Series]]) -> PandasFrame:
    """A copy of the frame. `edits` maps a column's position to places in the frame and their new texts."""
    result = frame.copy()
    for position, (at, texts) in edits.items():
        result.isetitem(position, _with_texts(frame.iloc[:, position], at, texts))
    return result


def _with_texts(column: Any, at: pl.Series, texts: pl.Series) -> Any:
    import pandas as pd

    old = _series(column)
    dtype = widened(old.dtype, holds_numbers(old), texts)
    values = typed(texts, dtype)
    assert values is not None
    cells = values.to_arrow().to_pylist()
    if isinstance(column.dtype, pd.CategoricalDtype):
        known = set(column.cat.categories)
        result = column.cat.add_categories([c for c in dict.fromkeys(cells) if c is not None and c not in known])
    elif column.dtype == object and old.dtype == pl.String and pd.api.types.infer_dtype(column) != "string":
        result, cells = column.copy(), [_object(text) for text in texts]
    else:
        result = column.astype(_pandas_dtype(column.dtype, old.dtype, values)).copy()
    array = result.array
    array[at.to_numpy()] = pd.Series(cells, dtype=result.dtype).array
    return pd.Series(array, index=column.index, dtype=result.dtype)


def _object(text: str | None) -> object:
    """In a column of mixed objects, text that spells a number is that number."""
    for dtype in (pl.Int64, pl.Float64):
        number = pl.Series([text], dtype=pl.String).cast(dtype, strict=False)
        if text_cells(number)[0] == text:
            return number[0]
    return text


def _pandas_dtype(own: Any, old: pl.DataType, values: pl.Series) -> Any:
    import pandas as pd

    plain = not isinstance(own, pd.api.extensions.ExtensionDtype)
    if own == object or (values.dtype == pl.String and not pd.api.types.is_string_dtype(own)):  # noqa: E721
        return object
    if values.dtype != old and isinstance(own, pd.ArrowDtype):
        return pd.ArrowDtype(values.to_arrow().type)
    if plain and values.has_nulls() and values.dtype == pl.Boolean:
        return "boolean"
    if plain and values.has_nulls() and values.dtype.is_integer():
        return str(values.dtype)  # the nullable dtype: a float would round long ids
    if values.dtype != old and values.dtype.is_numeric():
        return str(values.dtype).lower() if plain else str(values.dtype)
    return own
