"""Writing tables. A file appears under its name whole, or not at all."""

import bz2
import codecs
import csv
import gzip
import io
import lzma
import os
import secrets
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import polars as pl

from fixfirst.errors import TableError
from fixfirst.tables.arrow_types import restored
from fixfirst.tables.cells import handling, text_cells
from fixfirst.tables.dialect import respaced
from fixfirst.tables.layout import Layout
from fixfirst.tables.locations import PARQUET, PathLike, is_url
from fixfirst.tables.pandas_frames import as_stored, is_pandas, with_named_index
from fixfirst.tables.xlsx import write_xlsx

DELIMITED = (".csv", ".tsv", ".tab", ".txt")
_PACKED = (".gz", ".bz2", ".xz", ".zst", ".zip")


def partial_name(name: str) -> str:
    """A hidden name for unfinished work, with the same ending as the final one."""
    return f".partial-{secrets.token_hex(4)}-{name[-60:]}"


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """A temporary path to write to, which takes the given name once it is complete and on disk."""
    if is_url(str(path)):
        raise TableError(
            f"A single file cannot be written to {path}. Give a local path, or a folder for Parquet parts."
        )
    final = Path(path).expanduser().resolve()
    if final.exists() and not final.is_file():
        raise TableError(f"Cannot write {path}: it is not a plain file. Give the name of a file.")
    with writing(path):
        final.parent.mkdir(parents=True, exist_ok=True)
        with replacing(final) as partial:
            yield partial


@contextmanager
def replacing(final: Path) -> Iterator[Path]:
    """`atomic`, for a caller that reports a failure itself."""
    partial = final.with_name(partial_name(final.name))
    try:
        partial.touch(final.stat().st_mode & 0o777 | 0o600 if final.exists() else 0o666)  # a private file stays so
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(final)
        with suppress(OSError), ExitStack() as stack:  # the new name too must survive a power cut, where a folder syncs
            stack.callback(os.close, folder := os.open(final.parent, os.O_RDONLY))
            os.fsync(folder)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def writing(path: PathLike) -> Iterator[None]:
    try:
        with handling(f"Cannot write {path}", "Nothing under that name was changed. Try another format."):
            yield
    except OSError as error:
        raise TableError(
            f"Cannot write {path}: {error.strerror or error}. Nothing under that name was changed. Check that there "
            "is room, that the folder is yours to write, and that no other program has the file open."
        ) from None


def write_table(frame: Any, path: PathLike, indexed: bool = False) -> None:
    """Write a polars or pandas frame as CSV, TSV (either may be compressed), Parquet or xlsx, by the name's ending.

    A named pandas index is written as columns. If `indexed`, Parquet keeps an unnamed one too.
    """
    if is_pandas(frame) and file_format(path)[0] in PARQUET and (table := as_stored(frame, indexed)) is not None:
        with atomic(path) as partial:
            return write_parquet([table], str(partial))
    return write_frames([with_named_index(frame) if is_pandas(frame) else frame], path, Layout())


def file_format(path: PathLike) -> tuple[str, str | None]:
    """The endings that name the format and the compression."""
    name = Path(str(path).lower())
    packing = name.suffix if name.suffix in _PACKED else None
    kind = name.with_suffix("").suffix if packing else name.suffix
    if kind not in DELIMITED and (packing or kind not in (".xlsx", ".xlsm", *PARQUET)):
        raise TableError(
            f"The name {Path(path).name!r} tells no format. End it in .csv, .tsv, .csv.gz, .parquet or .xlsx."
        )
    return kind, packing


def check_page(path: PathLike) -> None:
    if Path(path).suffix.lower() not in (".html", ".htm", ""):
        raise TableError(f"A report is a web page, so end {Path(path).name!r} in .html. A browser prints it as PDF.")


def write_frames(frames: Iterable[pl.DataFrame], path: PathLike, layout: Layout, changed: Iterable[str] = ()) -> None:
    """One file from frames with the same dtypes, of which there is at least one. They are taken one at a time.

    The `changed` columns no longer fit the types of the Parquet file that they came from.
    """
    kind, packing = file_format(path)
    if kind == ".xlsm":
        raise TableError(f"Only a workbook that had macros is written as .xlsm. End {Path(path).name!r} in .xlsx.")
    with atomic(path) as partial:
        if kind == ".xlsx":
            write_xlsx(frames, partial, layout)
        elif kind in PARQUET:
            write_parquet((restored(frame, layout.arrow, changed)[0] for frame in frames), str(partial))
        else:
            with _packed(partial, packing, Path(path).stem) as file:
                _write_delimited(frames, file, layout.delimiter if kind == ".csv" else "\t", layout)


def write_parquet(tables: Iterable[Any], file: Any) -> None:
    from pyarrow import parquet

    with ExitStack() as stack:
        writer = None
        for table in tables:
            writer = writer or stack.enter_context(parquet.ParquetWriter(file, table.schema, compression="zstd"))
            writer.write_table(table)


@contextmanager
def _packed(path: Path, packing: str | None, name: str) -> Iterator[Any]:
    with path.open("wb") as file, ExitStack() as stack:
        stream: Any = file
        if packing == ".zip":
            archive = stack.enter_context(zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED))
            stream = archive.open(name, "w", force_zip64=True)
        elif packing == ".zst":
            import pyarrow as pa

            stream = pa.CompressedOutputStream(file, "zstd")
        elif packing == ".gz":
            stream = gzip.GzipFile(name, "wb", compresslevel=6, fileobj=file, mtime=0)
        elif packing:
            stream = bz2.open(file, "wb") if packing == ".bz2" else lzma.open(file, "wb")  # noqa: SIM115
        yield stack.enter_context(stream)


def _write_delimited(frames: Iterable[pl.DataFrame], file: Any, delimiter: str, layout: Layout) -> None:
    own = delimiter == layout.delimiter
    declared = layout.declared if own else None
    for at, frame in enumerate(frames):
        data = _lines(frame, delimiter, layout.newline)
        if layout.spaced and own:
            data = respaced(data, delimiter, "", " ")
        if at == 0 and layout.headed:
            rows = (layout.headers or frame.columns, *layout.subheaders)
            header = b"".join(_header_line(row, delimiter, layout.newline) for row in rows)
            data = respaced(header, delimiter, "", " " * (layout.spaced_header and own)) + data
        if at == 0 and declared:
            data = f"sep={delimiter}{layout.newline}".encode() + data
        if declared and not declared.lower().startswith("utf"):  # under such a line Excel heeds no byte-order mark
            data = _encoded(data, declared)
        elif at == 0 and (layout.marked or (layout.for_excel and not data.isascii())):
            data = codecs.BOM_UTF8 + data
        file.write(data)


def _header_line(cells: Iterable[str], delimiter: str, newline: str) -> bytes:
    line = io.StringIO()
    csv.writer(line, delimiter=delimiter).writerow(cells)
    return (line.getvalue().removesuffix("\r\n") + newline).encode()


def _lines(frame: pl.DataFrame, delimiter: str, newline: str) -> bytes:
    cells = [(text_cells(c) if not c.dtype.is_numeric() else c).rename(str(i)) for i, c in enumerate(frame)]
    rows = pl.DataFrame(cells)
    if all(column.has_nulls() for column in rows):
        # A line with nothing on it is no row, to any reader; one quoted empty cell keeps it.
        blank = pl.all_horizontal(pl.all().is_null())
        rows = rows.with_columns(pl.when(blank).then(pl.lit("")).otherwise(pl.col("0").cast(pl.String)).alias("0"))
    buffer = io.BytesIO()
    rows.write_csv(buffer, include_header=False, separator=delimiter, line_terminator=newline)
    return buffer.getvalue()


def _encoded(data: bytes, encoding: str) -> bytes:
    try:
        return data.decode().encode(encoding)
    except UnicodeEncodeError as error:
        letter = error.object[error.start]
        raise TableError(f"The input's encoding, {encoding}, has no {letter!r}. Write an .xlsx file instead.") from None
