"""The table in a work folder: a copy, or a reference to large Parquet. Opening it runs no code from it."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from fixfirst.errors import FixfirstError, TableError
from fixfirst.tables.layout import Layout
from fixfirst.tables.pandas_frames import is_pandas
from fixfirst.tables.parquet import ParquetFile, describe
from fixfirst.tables.protection import digest_of, relative_place
from fixfirst.tables.write import atomic

VERSION = 2  # 1 lacks the workbook, and the fields of Origin and Layout that have defaults
FACTS, COPY, WORKBOOK = "table.json", "table.arrow", "workbook.zip"


@dataclass(frozen=True)
class Origin:
    """Where a table came from, and how it was taken."""

    name: str
    location: str | None
    block_rows: int
    layout: Layout = field(default_factory=Layout)
    fingerprint: str | None = None  # once saved
    copy: str | None = None  # the folder that it was restored from
    relative: str | None = None  # the location, from that folder
    size: int | None = None  # of the file, if it was read whole
    digest: str | None = None  # likewise
    version: int = VERSION  # of the folder that it was restored from


def save(folder: Path, origin: Origin, table: Any, workbook: bytes | None) -> None:
    """`table` is a frame, or a tuple of Parquet files."""
    origin = replace(origin, relative=relative_place(origin.location, folder.absolute()))
    facts: dict[str, Any] = {"version": VERSION, "origin": asdict(origin)}
    if workbook is not None:
        with atomic(folder / WORKBOOK) as partial:
            partial.write_bytes(workbook)
    if isinstance(table, tuple):
        facts["files"] = {file.location: file.digest for file in table}
    else:
        with atomic(folder / COPY) as partial:
            if is_pandas(table):
                from fixfirst.tables.pandas_store import save_pandas

                facts["pandas"] = save_pandas(table, partial)
            else:
                table.write_ipc(partial, compression="lz4")
            facts["digest"] = digest_of(partial)
    with atomic(folder / FACTS) as partial:
        partial.write_text(json.dumps(facts), encoding="utf-8")


def restore(folder: Path) -> tuple[Origin, Any, bytes | None]:
    """The origin, a frame or a list of Parquet files, and the workbook that the frame was read from."""
    try:
        facts = json.loads((folder / FACTS).read_text(encoding="utf-8"))
        if facts["version"] not in (1, VERSION):
            raise TableError(f"{folder} was written by another version of fixfirst. Open it with that version.")
        origin = Origin(**facts["origin"] | {"layout": Layout.from_json(facts["origin"]["layout"])})
        origin = replace(origin, copy=folder.absolute().as_posix(), version=facts["version"])
        if "files" in facts:
            root, indexed = str(origin.location), facts["version"] > 1
            return origin, [_unchanged(file, digest, root, indexed) for file, digest in facts["files"].items()], None
        if origin.layout.place and digest_of(folder / WORKBOOK) != origin.digest:
            raise ValueError("it is not the workbook that was read")
        workbook = (folder / WORKBOOK).read_bytes() if origin.layout.place else None
        if digest_of(folder / COPY) != facts["digest"]:
            raise ValueError("it is not the table that was reviewed")
        if "pandas" not in facts:
            return origin, pl.read_ipc((folder / COPY).read_bytes()), workbook
        from fixfirst.tables.pandas_store import restore_pandas

        return origin, restore_pandas(folder / COPY, facts["pandas"]), None
    except FixfirstError:
        raise
    except ImportError:
        raise TableError(f"The table in {folder} is a pandas frame. Install pandas to open it.") from None
    except (OSError, ValueError, KeyError, TypeError, pl.exceptions.PolarsError) as error:
        raise TableError(
            f"The copy of the table in {folder} is damaged ({error}). Restore the folder from a backup."
        ) from None


def _unchanged(location: str, digest: str, root: str, indexed: bool) -> ParquetFile:
    file = describe(location, root, indexed=indexed)
    if file.digest != digest:
        raise TableError(
            f"{location} has changed since the work began, so the answers would land on other rows. Put it back as "
            "it was, or start on the new table in a new folder."
        )
    return file
