"""Paths, globs and fsspec URLs, behind Arrow's one interface to file systems."""

import glob
import os
import re
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

from fixfirst.errors import TableError

PathLike = str | os.PathLike[str]
PARQUET = (".parquet", ".pq", ".parq")
_LOGS = {
    "_delta_log": ("a Delta", "polars.read_delta"),
    "metadata": ("an Iceberg", "polars.scan_iceberg"),
    ".hoodie": ("a Hudi", "Spark"),
}


def is_url(location: str) -> bool:
    return "://" in location


def located(path: PathLike) -> str:
    """A URL as it is; a path in full, so that it means the same in a worker and after a change of directory."""
    return str(path) if is_url(str(path)) else Path(path).expanduser().absolute().as_posix()


def _fsspec(url: str) -> tuple[Any, str]:
    try:
        import fsspec

        system, path = fsspec.url_to_fs(url)
    except (ImportError, ValueError) as error:
        raise TableError(f"Cannot open {url}: {error}. URLs need fsspec and the package for their protocol.") from None
    return system, path


def file_system(location: str) -> tuple[Any, str]:
    """An Arrow file system, and the location's path within it."""
    from pyarrow import fs

    if not is_url(location):
        return fs.LocalFileSystem(), location
    system, path = _fsspec(location)
    return fs.PyFileSystem(fs.FSSpecHandler(system)), path


def open_file(location: str) -> Any:
    system, path = file_system(location)
    return system.open_input_file(path)


def files_at(location: str) -> list[str]:
    """The file itself; or the Parquet files in a folder, or those that match a glob, with part.2 before part.10."""
    if is_url(location):
        system, path = _fsspec(location)
        if system.isfile(path):
            return [location]
        found = [system.unstrip_protocol(p) for p in (system.find(path) if system.isdir(path) else system.glob(path))]
    elif Path(location).is_dir():
        found = [path.as_posix() for path in Path(location).rglob("*") if path.is_file()]
    elif Path(location).exists():
        return [location]
    else:
        found = [Path(path).as_posix() for path in glob.glob(location, recursive=True)]  # noqa: PTH207
    if not found:
        raise TableError(f"There is no file at {location}. Check the path.")
    # Writers keep unfinished and helper files under names that start with a dot or an underscore.
    own = set(location.split("/"))
    hidden = {file for file in found for step in set(file.split("/")) - own if re.fullmatch(r"[._][^=]*", step)}
    tables = [file for file in found if file.lower().endswith(PARQUET) and file not in hidden]
    if not tables:
        raise TableError(f"There are no Parquet files at {location}. A table in any other format is one file: name it.")
    _refuse_logged(location, tables[0])
    return sorted(tables, key=lambda file: [int(p) if p.isdecimal() else p for p in re.split(r"(\d+)", file)])


def _refuse_logged(location: str, file: str) -> None:
    """Such a table keeps the files of its earlier versions, and only its log tells which are current."""
    from pyarrow import fs

    system, path = file_system(file)
    for folder in list(PurePosixPath(path).parents)[:-1]:
        for log, (kind, reader) in _LOGS.items():
            if system.get_file_info(f"{folder}/{log}").type != fs.FileType.Directory:
                continue
            entries = system.get_file_info(fs.FileSelector(f"{folder}/{log}")) if log == "metadata" else None
            if entries is None or any(entry.path.endswith(".metadata.json") for entry in entries):
                raise TableError(
                    f"{location} is part of {kind} table, whose folder also holds rows that were deleted or replaced. "
                    f"Read it with {reader}, and give the frame, or write that as plain Parquet."
                )
        # Above what was named, only the folders of partitions, and Iceberg's `data`, still belong to a table.
        if f"{folder}/" in f"{location}/" and "=" not in folder.name and folder.name != "data":
            return


def overlaps(output: str, own: str) -> bool:
    """Is the output the input under any name, a folder around it, or a file that its folder or glob takes in?"""
    if not is_url(output) and not is_url(own):
        if Path(output).exists() and Path(own).exists() and Path(output).samefile(own):
            return True
        output, own = Path(output).resolve().as_posix(), Path(own).resolve().as_posix()
    inner, outer = PurePosixPath(output), PurePosixPath(own)
    globbed = inner.match(own) or ("**" in own and fnmatchcase(output, own.replace("**/", "")))
    return outer.is_relative_to(inner) or inner.is_relative_to(outer) or globbed
