"""Parquet files as one table, of which any range of rows can be read without the rest."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import blake2b
from itertools import accumulate
from typing import Any
from urllib.parse import unquote

import polars as pl

from fixfirst.errors import TableError
from fixfirst.tables.cells import EXACT, holds_numbers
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

    def read(self, offset: int, length: int) -> pl.DataFrame:
        with _reading(self.location):
            if is_url(self.location):
                frame = self._fetch(offset, length)
            else:
                frame = (
                    pl.scan_parquet(self.location, glob=False, hive_partitioning=False).slice(offset, length).collect()
                )
        if frame.height != length:
            raise TableError(f"{self.location} has changed since it was opened. Put it back as it was, or start again.")
        return frame.with_columns(pl.lit(value, pl.String).alias(key) for key, value in self.keys.items())

    def _fetch(self, offset: int, length: int) -> pl.DataFrame:
        """Only the row groups that are needed cross the network: given an open file, polars would take all of it."""
        from pyarrow import parquet

        with open_file(self.location) as handle:
            file = parquet.ParquetFile(handle)
            starts = [0, *accumulate(file.metadata.row_group(at).num_rows for at in range(file.num_row_groups))]
            groups = [
                at for at in range(file.num_row_groups) if starts[at] < offset + length and starts[at + 1] > offset
            ]
            return pl.DataFrame(file.read_row_groups(groups).slice(offset - starts[groups[0]], length))


@contextmanager
def _reading(location: str) -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except (OSError, pa.ArrowException, pl.exceptions.PolarsError) as error:
        raise TableError(
            f"{location} cannot be read as Parquet ({str(error).splitlines()[0]}). Check that it is there and whole."
        ) from None


def describe(location: str, root: str) -> ParquetFile:
    """What the file's footer tells. Folders named in `root` itself are no columns."""
    from pyarrow import parquet

    with _reading(location), open_file(location) as handle:
        file = parquet.ParquetFile(handle)
        check_width(len(file.schema_arrow))
        if is_url(location):
            dtypes = pl.DataFrame(file.schema_arrow.empty_table()).schema
        else:
            dtypes = pl.scan_parquet(location, glob=False, hive_partitioning=False).collect_schema()
        inexact = frozenset(n for n, dtype in dtypes.items() if dtype.is_integer() and not _is_exact(file, n))
        size = handle.size()
        handle.seek(max(0, size - file.metadata.serialized_size - _TAIL))
        digest = blake2b(b"%d:" % size + handle.read(), digest_size=16).hexdigest()
    folders = [step.partition("=") for step in location.split("/")[:-1] if "=" in step and step not in root.split("/")]
    keys = {unquote(k): None if v == HIVE_NULL else unquote(v) for k, _, v in folders if unquote(k) not in dtypes}
    dtypes = pl.Schema({**dtypes, **dict.fromkeys(keys, pl.String())})
    return ParquetFile(location, file.metadata.num_rows, dtypes, inexact, keys, digest)


def _is_exact(file: Any, name: str) -> bool:
    position = [file.schema.column(at).path for at in range(len(file.schema))].index(name)
    for at in range(file.num_row_groups):
        known = file.metadata.row_group(at).column(position).statistics
        if known is not None and known.has_min_max and isinstance(known.min, int):
            if max(-known.min, known.max) > EXACT:
                return False
        elif not holds_numbers(pl.DataFrame(file.read_row_group(at, [name])).to_series()):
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
    return frame if frame.schema == dtypes else pl.DataFrame([frame[n].cast(dtype) for n, dtype in dtypes.items()])


def read_all(files: Sequence[ParquetFile]) -> pl.DataFrame:
    dtypes = common_dtypes(files)
    return pl.concat([dtypes.to_frame(), *(conformed(f.read(0, f.height), dtypes) for f in files if f.height)])
