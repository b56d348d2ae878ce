"""A pandas frame in an Arrow file, with its index, labels and dtypes, and with no pickle.

Arrow keeps most dtypes, but would force objects into one type and cannot read every kind of category back. Those are
stored as a type's tag and a text; an object of a type with no tag comes back as its text.
"""

import json
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import feather

_READERS: dict[str, Callable[[str], object]] = {
    "str": str,
    "int": int,
    "float": float,
    "complex": complex,
    "bool": lambda text: text == "True",
    "NoneType": lambda _: None,
    "NAType": lambda _: pd.NA,
    "NaTType": lambda _: pd.NaT,
    "Decimal": Decimal,
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "datetime": datetime.fromisoformat,
    "Timestamp": pd.Timestamp,
    "Timedelta": pd.Timedelta,
    "timedelta": lambda text: timedelta(microseconds=int(text)),
    "Interval": lambda text: pd.Interval(*_items(text)),
    "Period": lambda text: pd.Period(*_items(text)),
    "bytes": bytes.fromhex,
    "list": lambda text: _items(text),
    "tuple": lambda text: tuple(_items(text)),
    "ndarray": lambda text: np.array(_items(text)),
    "vector": lambda text: np.frombuffer(bytearray.fromhex(text[3:]), text[:3]),
    "dict": lambda text: dict(_items(text)),
}


def _tagged(cell: Any) -> tuple[str, str]:
    if type(cell) is str:
        return "str", cell
    cell = cell.item() if isinstance(cell, np.number | np.bool_) else cell
    tag = type(cell).__name__
    if tag == "ndarray" and cell.ndim == 1 and cell.dtype.kind in "fiu" and cell.itemsize <= 8:
        return "vector", cell.dtype.str + cell.tobytes().hex()
    if tag in ("list", "tuple", "ndarray", "dict"):
        return tag, json.dumps([_tagged(item) for item in (cell.items() if tag == "dict" else cell)])
    if tag in ("Interval", "Period"):
        return tag, _tagged([cell.left, cell.right, cell.closed] if tag == "Interval" else [str(cell), cell.freqstr])[1]
    if tag == "timedelta":
        return tag, str(cell // timedelta(microseconds=1))
    return tag if tag in _READERS else "str", cell.hex() if tag == "bytes" else str(cell)


def _object(tag: str, text: str) -> Any:
    return _READERS[tag](text)


def _items(text: str) -> list[Any]:
    return [_object(*pair) for pair in json.loads(text)]


def _pack(values: Any, key: str, stored: dict[str, Any]) -> dict[str, Any]:
    """Put a column or a level of an index into `stored`, and say how to get it back."""
    column = pd.Series(values.array, dtype=values.dtype, copy=False)
    if isinstance(column.dtype, pd.SparseDtype):
        return _pack(column.sparse.to_dense(), key, stored) | {"fill": _tagged(column.dtype.fill_value)}
    if isinstance(column.dtype, pd.CategoricalDtype):
        stored[key] = column.cat.codes
        levels, ordered = column.cat.categories, bool(column.cat.ordered)
        return {"as": "codes", "levels": _tagged(list(levels)), "dtype": str(levels.dtype), "ordered": ordered}
    if column.dtype == object or column.dtype.kind == "c":
        tags, texts = zip(*map(_tagged, column.tolist()), strict=True)
        stored[key], stored[f"{key} tags"] = pd.Series(texts, dtype=object), pd.Series(tags, dtype="category")
        return {"as": "objects", "dtype": str(column.dtype)}
    stored[key] = column
    return {"as": "arrow" if isinstance(column.dtype, pd.ArrowDtype) else "pandas", "dtype": str(column.dtype)}


def _unpack(table: Any, key: str, how: dict[str, Any]) -> Any:
    if "fill" in how:
        dense = _unpack(table, key, {name: value for name, value in how.items() if name != "fill"})
        return dense.astype(pd.SparseDtype(dense.dtype, _object(*how["fill"])))
    if how["as"] == "objects":
        cells = map(_object, table[f"{key} tags"].to_pylist(), table[key].to_pylist(), strict=False)
        return pd.Series(list(cells), dtype=how["dtype"])
    if how["as"] == "codes":
        levels = pd.Index(_object(*how["levels"]), dtype=object).astype(how["dtype"])
        return pd.Series(pd.Categorical.from_codes(table[key].to_numpy(), levels, how["ordered"]))
    column = table.select([key]).to_pandas(types_mapper=pd.ArrowDtype if how["as"] == "arrow" else None)[key]
    return column if str(column.dtype) == how["dtype"] else column.astype(how["dtype"])


def save_pandas(frame: Any, path: Path) -> dict[str, Any]:
    """Write the cells and the index, and return the rest as plain data."""
    stored: dict[str, Any] = {}
    index, labels = frame.index, frame.columns
    counted = isinstance(index, pd.RangeIndex)
    levels = [] if counted else [index.get_level_values(at) for at in range(index.nlevels)]
    facts = {
        "columns": [_pack(column, f"column {at}", stored) for at, (_, column) in enumerate(frame.items())],
        "levels": [_pack(level, f"level {at}", stored) for at, level in enumerate(levels)],
        "range": [index.start, index.stop, index.step] if counted else None,
        "frequency": getattr(index, "freqstr", None) if isinstance(index, pd.DatetimeIndex) else None,
        "labels": _tagged(list(labels)),
        "names": _tagged([list(index.names), list(labels.names)]),
    }
    feather.write_feather(pa.Table.from_pandas(pd.DataFrame(stored, copy=False), nthreads=1), path, compression="lz4")
    return facts


def restore_pandas(path: Path, facts: dict[str, Any]) -> Any:
    table = feather.read_table(path, memory_map=False)
    columns = {at: _unpack(table, f"column {at}", how) for at, how in enumerate(facts["columns"])}
    levels = [_unpack(table, f"level {at}", how) for at, how in enumerate(facts["levels"])]
    if facts["range"]:
        index = pd.RangeIndex(*facts["range"])
    else:
        index = pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else pd.Index(levels[0], dtype=levels[0].dtype)
    if facts["frequency"]:
        index = pd.DatetimeIndex(index, freq=facts["frequency"])
    index_names, label_names = _object(*facts["names"])
    frame = pd.DataFrame(columns, copy=False)
    frame.index = index.set_names(index_names)
    frame.columns = pd.Index(_object(*facts["labels"]), tupleize_cols=len(label_names) > 1).set_names(label_names)
    return frame
