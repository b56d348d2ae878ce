"""pandas at the edge: its frames as polars frames, and new values written back with index and dtypes kept."""

import sys
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from fixfirst.errors import TableError
from fixfirst.tables.cells import text_cells
from fixfirst.tables.names import distinct_names

PandasFrame = Any  # pandas is imported only by a user who brings it


def is_pandas(data: object) -> bool:
    return "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame)


def snapshot(frame: PandasFrame) -> PandasFrame:
    """A frame that the user's later edits do not reach. From pandas 3 on, that costs no copy."""
    return frame.copy(deep=int(sys.modules["pandas"].__version__.split(".")[0]) < 3)


def from_pandas(frame: PandasFrame, names: Sequence[str]) -> pl.DataFrame:
    return pl.DataFrame([_series(column).rename(name) for name, (_, column) in zip(names, frame.items(), strict=True)])


def with_named_index(frame: PandasFrame) -> pl.DataFrame:
    """For a file, which has no index: a named one holds ids, so it becomes the first columns."""
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(named) if named else frame
    return from_pandas(frame, distinct_names(frame.columns, reserved=()))


def as_stored(frame: PandasFrame, indexed: bool) -> Any:
    """An Arrow table that pandas reads back with its dtypes and index; None if Arrow cannot hold the index or labels.

    A named index comes first. One with no name is kept if `indexed`.
    """
    import pyarrow as pa

    frame, named = frame.copy(deep=False), any(name is not None for name in frame.index.names)
    for at, (_, column) in enumerate(frame.items()):
        try:
            fits = not _is_mixed(column) and "dictionary<values=extension" not in str(pa.array(column).type)
        except pa.ArrowException, TypeError, OverflowError:
            fits = False
        if not fits:
            frame.isetitem(at, _series(column).to_pandas().array)
    try:
        with warnings.catch_warnings(action="ignore"):  # that labels of mixed types become text
            table = pa.Table.from_pandas(frame, preserve_index=named or indexed, nthreads=1)
    except pa.ArrowException, TypeError, ValueError:
        return None
    places = list(range(table.num_columns))
    return table.select(places[frame.shape[1] :] + places[: frame.shape[1]]) if named else table


def _series(column: Any) -> pl.Series:
    import pyarrow as pa

    try:
        if not _is_mixed(column):
            array = pa.array(column, from_pandas=True)
            if pa.types.is_dictionary(array.type):
                array = array.cast(array.type.value_type)
            if not isinstance(array.type, pa.BaseExtensionType):
                return pl.Series(array)
    except pa.ArrowException, TypeError, OverflowError, pl.exceptions.PolarsError:
        if hasattr(column, "sparse"):
            return _series(column.sparse.to_dense())
    except UnicodeEncodeError as error:
        raise TableError(
            f"The column {column.name!r} holds bytes that are not text, in {error.object[:40]!a}. Read its file "
            "again with the right encoding."
        ) from None
    # Mixed objects, periods and the like have no Arrow type that polars reads.
    gaps = column.isna().tolist()
    texts = [None if gap else _text(cell) for cell, gap in zip(column.tolist(), gaps, strict=True)]
    return pl.Series(texts, dtype=pl.String)


def _is_mixed(column: Any) -> bool:
    """Arrow would force some mixtures into one type: a time among dates loses its hour, a dictionary gains keys."""
    from pandas.api.types import infer_dtype

    if column.dtype != object or infer_dtype(column) in ("string", "integer", "floating", "mixed-integer-float"):
        return False
    kinds = {(type(cell), str(getattr(cell, "tzinfo", ""))) for cell in column.dropna()}
    return len(kinds) > 1 or any(kind in (dict, set) for kind, _ in kinds)


def _text(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def with_values(frame: PandasFrame, values: Mapping[int, tuple[pl.Series, pl.Series]]) -> PandasFrame:
    """A copy of the frame. `values` maps a column's position to places in the frame and what goes there."""
    result = snapshot(frame)
    for position, (at, new) in values.items():
        result.isetitem(position, _column_with(frame.iloc[:, position], at, new))
    return result


def _column_with(column: Any, at: pl.Series, new: pl.Series) -> Any:
    import pandas as pd

    cells = new.to_arrow().to_pylist()
    if isinstance(column.dtype, pd.CategoricalDtype):
        known = {_text(level): level for level in column.cat.categories}
        cells = [None if cell is None else known.get(_text(cell), cell) for cell in cells]
        column = column.cat.add_categories([c for c in dict.fromkeys(cells) if c is not None and _text(c) not in known])
    elif new.dtype == pl.String and _is_mixed(column):
        cells = [_object(text) for text in cells]
    else:
        column = column.astype(_dtype_for(column, new))
    array = column.array.copy()
    try:
        array[at.to_numpy()] = pd.Series(cells, dtype=column.dtype).array
    except TypeError, ValueError:  # text that a period or an interval cannot be made of
        return _column_with(column.astype(object), at, new)
    return pd.Series(array, index=column.index, dtype=column.dtype)


def _object(text: str | None) -> object:
    """In a column of mixed objects, text that spells a number is that number."""
    for dtype in (pl.Int64, pl.Float64):
        number = pl.Series([text], dtype=pl.String).cast(dtype, strict=False)
        if text_cells(number)[0] == text:
            return number[0]
    return text


def _dtype_for(column: Any, new: pl.Series) -> Any:
    """The column's own dtype, unless the new values need a wider one, or one with room for a gap."""
    import pandas as pd

    own = column.dtype
    if isinstance(own, pd.SparseDtype):
        return _dtype_for(column.sparse.to_dense(), new)
    plain = not isinstance(own, pd.api.extensions.ExtensionDtype)
    if pd.api.types.is_object_dtype(own):
        return own
    if new.dtype != _series(column.iloc[:0]).dtype:
        if not new.dtype.is_numeric():
            return object
        if isinstance(own, pd.ArrowDtype):
            return pd.ArrowDtype(new.to_arrow().type)
        own = str(new.dtype).lower() if plain else str(new.dtype)
    if plain and new.has_nulls() and (new.dtype == pl.Boolean or new.dtype.is_integer()):
        return "boolean" if new.dtype == pl.Boolean else str(new.dtype)  # nullable: a float would round long ids
    return own
