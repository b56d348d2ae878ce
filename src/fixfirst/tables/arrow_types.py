"""Arrow's types as polars can hold them, and back. An export to Parquet then has the input's types and metadata."""

import base64
import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import polars as pl

from fixfirst.errors import TableError
from fixfirst.tables.cells import as_arrow, text_cells

PERIOD = "pandas.period"


def _extension(field: Any) -> tuple[str, Any]:
    """The name of the field's extension type, and the type that stores it. One that nobody registered is metadata."""
    name = (
        getattr(field.type, "extension_name", None) or (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    )
    return name, getattr(field.type, "storage_type", field.type)


def _is_offset(type: Any) -> bool:
    """polars knows zones by name, and offsets of whole hours."""
    zone = getattr(type, "tz", None) or ""
    return zone.startswith(("+", "-")) and not zone.endswith("00")


def _plain(type: Any) -> Any:
    """The nearest type that polars has."""
    import pyarrow as pa

    type = getattr(type, "storage_type", type)
    if _is_offset(type):
        return pa.timestamp(type.unit, "UTC")
    if pa.types.is_decimal256(type):
        return pa.string()
    if pa.types.is_struct(type):
        return pa.struct([field.with_type(_plain(field.type)) for field in type])
    if pa.types.is_map(type):
        inner = _plain(type.key_type), _plain(type.item_type)
        return type if inner == (type.key_type, type.item_type) else pa.map_(*inner)
    if hasattr(type, "value_field") and (_plain(type.value_type) != type.value_type or "view" in str(type)[:15]):
        return pa.large_list(_plain(type.value_type))
    return type


def is_plain(schema: Any) -> bool:
    return all(_plain(field.type) == field.type and not _extension(field)[0] for field in schema)


def to_polars(table: Any) -> pl.DataFrame:
    """Periods, and times with an offset such as +05:30, become their text."""
    return pl.DataFrame([_series(field, column) for field, column in zip(table.schema, table.columns, strict=True)])


def _series(field: Any, column: Any) -> pl.Series:
    import pyarrow as pa

    name, storage = _extension(field)
    column = pa.chunked_array([getattr(chunk, "storage", chunk) for chunk in column.chunks], storage)
    if name == PERIOD:
        ordinals = column.fill_null(-(2**63)).to_numpy()
        periods = _pandas(field).PeriodIndex.from_ordinals(ordinals, freq=_frequency(field))
        return pl.Series(field.name, [str(period) for period in periods], pl.String).replace("NaT", None)
    if _is_offset(storage):
        zone = storage.tz
        minutes = int(zone[:3]) * 60 + int(zone[0] + zone[-2:])
        local = pl.Series(field.name, column.cast(pa.timestamp(storage.unit))).dt.offset_by(f"{minutes}m")
        return text_cells(local) + str(zone)
    if name == "arrow.bool8":
        column = column.cast(pa.bool_())
    elif "view" in str(storage)[:15] and hasattr(storage, "value_field"):
        column = pa.array(column.to_pylist(), _plain(storage))  # no cast reads a list view rightly
    elif _plain(storage) != storage:
        column = column.cast(_plain(storage))
    return pl.Series(field.name, column)


def _pandas(field: Any) -> Any:
    try:
        import pandas
    except ImportError:
        raise TableError(f"The column {field.name!r} holds pandas' periods. Install pandas to read it.") from None
    return pandas


def _frequency(field: Any) -> str:
    return str(getattr(field.type, "freq", None) or json.loads(field.metadata[b"ARROW:extension:metadata"])["freq"])


def pack(table: Any) -> str:
    """A table's types, metadata and categories, without its rows, as text."""
    import pyarrow as pa

    columns = [column.chunk(0)[:0] if column.num_chunks else pa.array([], column.type) for column in table.columns]
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as stream:
        stream.write_batch(pa.RecordBatch.from_arrays(columns, schema=table.schema))
    return base64.b64encode(sink.getvalue()).decode()


def restored(frame: pl.DataFrame, packed: str | None, changed: Iterable[str] = ()) -> tuple[Any, frozenset[str]]:
    """The frame in Arrow with the types that were packed; and the `changed` columns, with any that no longer fit."""
    import pyarrow as pa

    table = as_arrow(frame)
    if packed is None:
        return table, frozenset()
    model = pa.ipc.open_stream(base64.b64decode(packed)).read_all()
    dtypes, lost = to_polars(model).schema, set(frame.columns)
    for at, name in enumerate(frame.columns):
        same = frame.dtypes[at] == dtypes.get(name) or (
            dtypes.get(name) == pl.Categorical and frame.dtypes[at] == pl.Enum
        )
        field = model.field(name) if same and name not in changed else None
        if field is not None and (field.nullable or not table[at].null_count):
            with suppress(pa.ArrowException, ValueError):
                table = table.set_column(at, field, _like(table[at], field, model[name]))
                lost.remove(name)
    return table.replace_schema_metadata(_metadata(model.schema.metadata or {}, lost)), frozenset(lost)


def _like(column: Any, field: Any, model: Any) -> Any:
    import pyarrow as pa
    from pyarrow import compute

    name, storage = _extension(field)
    if pa.types.is_dictionary(storage):
        values = column.cast(storage.value_type).combine_chunks()
        known = model.chunk(0).dictionary if model.num_chunks else values[:0]
        levels = pa.concat_arrays([known, values.drop_null()]).unique()
        codes = compute.index_in(values, levels).cast(storage.index_type)
        return pa.DictionaryArray.from_arrays(codes, levels, ordered=storage.ordered)
    if name == PERIOD:
        periods = _pandas(field).PeriodIndex(column.to_pylist(), freq=_frequency(field))
        column = pa.array(periods.asi8, mask=periods.isna())
    column = column.cast(storage)
    return field.type.wrap_array(column) if storage != field.type else column


def _metadata(metadata: dict[bytes, bytes], lost: set[str]) -> dict[bytes, bytes]:
    """Without what it says of the columns that have another type now."""
    if not lost:
        return metadata
    kept = {key: value for key, value in metadata.items() if not key.startswith(b"org.apache.spark.sql.parquet")}
    if b"pandas" in kept:
        facts = json.loads(kept[b"pandas"])
        plain = {"pandas_type": "object", "numpy_type": "object", "metadata": None}
        facts["columns"] = [c | plain if c.get("field_name", c["name"]) in lost else c for c in facts["columns"]]
        kept[b"pandas"] = json.dumps(facts).encode()
    return kept
