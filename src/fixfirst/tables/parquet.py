"""Parquet files as one table, of which any range of rows can be read without the rest."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import blake2b
from itertools import accumulate
from typing import Any
from urllib.parse import unquote

import polars as pl

from fixfirst.errors import TableError
from fixfirst.tables.arrow_types import is_plain, pack, to_polars
from fixfirst.tables.cells import EXACT, handling, holds_numbers
from fixfirst.tables.limits import check_width
from fixfirst.tables.locations import is_url, open_file
from fixfirst.tables.names import listed

HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_TAIL = 1 << 16


@dataclass(frozen=True)
class ParquetFile:
    location: str
    height: int
    dtypes: pl.Schema
    inexact: frozenset[str]  # integer columns that Float64 cannot hold
    keys: dict[str, str | None]  # columns that are held in the names of folders, as in year=2024/
    digest: str  # of the footer, which has every column's size and range in every row group
    by_arrow: bool = False  # polars cannot read it, or not in part
    int96: str = "ns"  # the finest unit that spans its INT96 times, as Spark and Hive write them
    index: tuple[str, int, int] | None = None  # name, start and step of an index that pandas stored as a range

    def read(self, offset: int, length: int) -> pl.DataFrame:
        with _reading(self.location):
            if self.by_arrow:
                frame = self._fetch(offset, length)
            else:
                frame = (
                    pl.scan_parquet(self.location, glob=False, hive_partitioning=False).slice(offset, length).collect()
                )
        if frame.height != length:
            raise TableError(f"{self.location} has changed since it was opened. Put it back as it was, or start again.")
        if self.index:
            name, start, step = self.index
            frame = frame.with_columns((pl.int_range(offset, offset + length) * step + start).alias(name))
        return frame.with_columns(pl.lit(value, pl.String).alias(key) for key, value in self.keys.items())

    def _fetch(self, offset: int, length: int) -> pl.DataFrame:
        """Only the row groups that are needed cross the network: given an open file, polars would take all of it."""
        from pyarrow import parquet

        with open_file(self.location) as handle:
            file = parquet.ParquetFile(handle, coerce_int96_timestamp_unit=self.int96)
            starts = [0, *accumulate(file.metadata.row_group(at).num_rows for at in range(file.num_row_groups))]
            groups = [
                at for at in range(file.num_row_groups) if starts[at] < offset + length and starts[at + 1] > offset
            ]
            return to_polars(file.read_row_groups(groups).slice(offset - starts[groups[0]], length))

    def packed_types(self) -> str:
        """What `arrow_types.restored` needs to write a file like this one."""
        import pyarrow as pa
        from pyarrow import parquet

        with _reading(self.location), open_file(self.location) as handle:
            file = parquet.ParquetFile(handle, coerce_int96_timestamp_unit=self.int96)
            table = file.schema_arrow.empty_table()
            for at, field in enumerate(table.schema):
                if pa.types.is_dictionary(field.type) and self.height:  # for its categories, and their order
                    first = next(file.iter_batches(1, columns=[field.name]))
                    table = table.set_column(at, field, first[0][:0])
        if self.index:
            facts, name = table.schema.pandas_metadata, self.index[0]
            types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
            facts["columns"].append({"name": name, "field_name": name} | types)
            metadata = table.schema.metadata | {b"pandas": json.dumps(facts | {"index_columns": [name]})}
            table = table.append_column(name, pa.array([], pa.int64())).replace_schema_metadata(metadata)
        return pack(table)


@contextmanager
def _reading(location: str) -> Iterator[None]:
    failure, way_out = f"{location} cannot be read as Parquet", "Check that it is there and whole."
    try:
        with handling(failure, way_out):
            yield
    except OSError as error:
        raise TableError(f"{failure} ({str(error).splitlines()[0]}). {way_out}") from None


def describe(location: str, root: str, *, indexed: bool = True) -> ParquetFile:
    """What the file's footer tells. Folders named in `root` itself are no columns."""
    from pyarrow import parquet

    with _reading(location), open_file(location) as handle:
        file = parquet.ParquetFile(handle)
        check_width(len(file.schema_arrow))
        if len(set(names := file.schema_arrow.names)) < len(names):
            raise TableError(f"{location} has two columns called {max(names, key=names.count)!r}. Rename one.")
        int96 = _int96_unit(handle, file)
        file = parquet.ParquetFile(handle, coerce_int96_timestamp_unit=int96)
        if by_arrow := is_url(location) or int96 != "ns" or not is_plain(file.schema_arrow):
            dtypes = to_polars(file.schema_arrow.empty_table()).schema
        else:
            dtypes = pl.scan_parquet(location, glob=False, hive_partitioning=False).collect_schema()
        inexact = frozenset(n for n, dtype in dtypes.items() if dtype.is_integer() and not _is_exact(file, n))
        size = handle.size()
        handle.seek(max(0, size - file.metadata.serialized_size - _TAIL))
        digest = blake2b(b"%d:" % size + handle.read(), digest_size=16).hexdigest()
    folders = [step.partition("=") for step in location.split("/")[:-1] if "=" in step and step not in root.split("/")]
    keys = {unquote(k): None if v == HIVE_NULL else unquote(v) for k, _, v in folders if unquote(k) not in dtypes}
    index = _range_index(file) if indexed and location == root else None
    dtypes = pl.Schema({**dtypes, **({index[0]: pl.Int64()} if index else {}), **dict.fromkeys(keys, pl.String())})
    return ParquetFile(location, file.metadata.num_rows, dtypes, inexact, keys, digest, by_arrow, int96, index)


def _int96_unit(handle: Any, file: Any) -> str:
    """Nanoseconds end in 2262, and 9999-12-31 would wrap around in silence."""
    from pyarrow import parquet

    if not (names := [column.path for column in file.schema if column.physical_type == "INT96"]):
        return "ns"
    for batch in parquet.ParquetFile(handle, coerce_int96_timestamp_unit="ms").iter_batches(columns=names):
        for times in pl.DataFrame(batch):
            if times.dtype.is_nested() or (times.dt.epoch("ms").abs() > 2**63 // 10**6).any():
                return "us"
    return "ns"


def _range_index(file: Any) -> tuple[str, int, int] | None:
    """A named index is a column, also when it counts up and pandas has stored only its ends."""
    match (file.schema_arrow.pandas_metadata or {}).get("index_columns"):
        case [{"name": str(name), "start": start, "stop": stop, "step": step}]:
            if name not in file.schema_arrow.names and len(range(start, stop, step)) == file.metadata.num_rows:
                return name, start, step
    return None


def _is_exact(file: Any, name: str) -> bool:
    position = [file.schema.column(at).path for at in range(len(file.schema))].index(name)
    for at in range(file.num_row_groups):
        known = file.metadata.row_group(at).column(position).statistics
        if known is not None and known.has_min_max and isinstance(known.min, int):
            if max(-known.min, known.max) > EXACT:
                return False
        elif not holds_numbers(to_polars(file.read_row_group(at, [name])).to_series()):
            return False
    return True


def common_dtypes(files: Sequence[ParquetFile]) -> pl.Schema:
    first = files[0]
    for file in files:
        if odd := set(file.dtypes) ^ set(first.dtypes):
            raise TableError(
                f"{file.location} and {first.location} differ in the columns {listed(sorted(odd))}, so they are not "
                "one table. Name only the files that belong together, with a glob."
            )
    empties = [pl.Schema({name: file.dtypes[name] for name in first.dtypes}).to_frame() for file in files]
    with _reading(first.location):
        dtypes = pl.concat(empties, how="vertical_relaxed").schema
    inexact = {name for file in files for name in file.inexact}
    return pl.Schema({name: pl.String() if name in inexact and d.is_float() else d for name, d in dtypes.items()})


def conformed(frame: pl.DataFrame, dtypes: pl.Schema) -> pl.DataFrame:
    with handling("The Parquet files differ in a column's type", "Name only the files that belong together."):
        return frame if frame.schema == dtypes else pl.DataFrame([frame[n].cast(dtype) for n, dtype in dtypes.items()])


def read_all(files: Sequence[ParquetFile]) -> pl.DataFrame:
    dtypes = common_dtypes(files)
    return pl.concat([dtypes.to_frame(), *(conformed(f.read(0, f.height), dtypes) for f in files if f.height)])
