"""Reading a file as a polars frame, by its name's ending."""

import bz2
import gzip
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import PurePosixPath
from typing import Any

import polars as pl

from fixfirst.errors import TableError
from fixfirst.tables import database
from fixfirst.tables.addresses import is_database
from fixfirst.tables.cells import handling
from fixfirst.tables.delimited import read_delimited
from fixfirst.tables.layout import Layout, ReadOptions
from fixfirst.tables.limits import FREELY_UNPACKED, MAX_PACKING, MAX_TEXT_BYTES
from fixfirst.tables.locations import PARQUET, PathLike, files_at, located, open_file
from fixfirst.tables.names import listed
from fixfirst.tables.names_file import ENDING, read_names
from fixfirst.tables.parquet import ParquetFile, describe, read_all
from fixfirst.tables.workbook import read_workbook

WORKBOOKS = (".xlsx", ".xlsm")
_OTHER_FORMATS = (".xls", ".xlsb", ".ods", ".numbers", ".json", ".jsonl", ".pdf", ".pkl", ".feather")


def read_table(path: PathLike, **options: Any) -> pl.DataFrame:
    """Read a file or a database's table as a polars frame. The cells of a CSV file are text, exactly as typed.

    Parameters
    ----------
    path : path or URL
        A CSV, TSV, Parquet or xlsx file; a folder or glob of Parquet files; or a database.
    **options
        `delimiter`, `encoding`, `header`, `skip_rows`, `skip_footer`, `names`, `sheet`, `quotes` and `short_rows`.
        For a database, `table` or `query`.

    Examples
    --------
    >>> table = fixfirst.read_table("dirty.csv", delimiter=",")
    """
    location, settled = located(path), read_options(options, path)
    if is_database(path):
        return database.read(path, settled)[0]
    files = parquet_files(location)
    return read_all(files) if files else parse(read_bytes(location), location, settled)[0]


def read_options(options: dict[str, Any], data: object = None) -> ReadOptions:
    known = [field.name for field in fields(ReadOptions)]
    if unknown := sorted(set(options) - set(known)):
        raise TableError(f"{listed(unknown)} is no option for reading a table. The options are {listed(known)}.")
    if (options.get("table") or options.get("query")) and not (isinstance(data, str) and is_database(data)):
        raise TableError("`table` and `query` are for a database. Give its URL, such as sqlite:///loans.db.")
    if isinstance(names := options.get("names"), str | os.PathLike):
        options = options | {"names": read_names(names)}
    return ReadOptions(**options)


def parquet_files(location: str) -> list[ParquetFile]:
    """Empty if the location is one file of another format."""
    return [describe(file, location) for file in files_at(location) if file.lower().endswith(PARQUET)]


def read_bytes(location: str) -> bytes:
    """The content of a file that is not Parquet."""
    name = PurePosixPath(location).name
    suffix = PurePosixPath(name.lower()).suffix
    if suffix == ENDING:
        raise TableError(
            f"{name} describes a table's columns. Give the table, such as a .data file, with --names {name}."
        )
    if suffix in (".sqlite", ".sqlite3", ".db"):
        raise TableError(f"If {name} is an SQLite database, give its URL, sqlite:///{location}, and name the table.")
    if suffix in _OTHER_FORMATS:
        raise TableError(f"{name} is in a format that is not read. Save the table as CSV, TSV, Parquet or xlsx.")
    with whole(location), open_file(location) as file:
        _check_length(file.size(), MAX_TEXT_BYTES, name)
        return bytes(file.read())


def parse(raw: bytes, location: str, options: ReadOptions) -> tuple[pl.DataFrame, Layout]:
    name = PurePosixPath(location).name
    suffix = PurePosixPath(name.lower()).suffix
    with whole(location), handling(f"{name} cannot be read as a table", "Save it again as CSV or xlsx."):
        if suffix in UNPACK:
            raw = _unpacked(UNPACK[suffix](io.BytesIO(raw)), len(raw), name)
        return read_workbook(raw, name, options) if suffix in WORKBOOKS else read_delimited(raw, name, options)


@contextmanager
def whole(location: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, RuntimeError, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
        raise TableError(f"Cannot read {location}: {error}. Check that the file is whole, and yours to read.") from None


def _only_member(packed: io.BytesIO) -> Any:
    archive = zipfile.ZipFile(packed)
    members = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
    if len(members) != 1:
        raise TableError(
            f"The archive holds {listed(members, 5) or 'nothing'}, not one table. Unpack the one you want."
        )
    return archive.open(members[0])


def _zstandard(packed: io.BytesIO) -> Any:
    import pyarrow as pa

    return pa.CompressedInputStream(packed, "zstd")


UNPACK: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _zstandard,
    ".zip": _only_member,
}


def _unpacked(stream: Any, packed: int, name: str) -> bytes:
    most, chunks, length = min(MAX_TEXT_BYTES, max(FREELY_UNPACKED, MAX_PACKING * packed)), [], 0
    with stream:
        while chunk := stream.read(1 << 24):
            chunks.append(chunk)
            length += len(chunk)
            _check_length(length, most, name)
    return b"".join(chunks)


def _check_length(length: int, most: int, name: str) -> None:
    if length > most:
        raise TableError(
            f"{name} holds more than {most / 1e6:,.0f} MB, which is the limit for it. Unpack a compressed file first; "
            f"beyond {MAX_TEXT_BYTES / 1e6:,.0f} MB, convert it to Parquet, which is read block by block."
        )
