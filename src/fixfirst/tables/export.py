"""The patched table, written block by block.

A patch in any block may widen a column's dtype, and the whole output needs one. So each part is patched and written to
a hidden folder, and those that came out narrower are widened there; the folder then takes its final name, or is
joined into one file. No patch is computed twice, and no more than a block is in memory.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fixfirst.arrays import Ints
from fixfirst.errors import TableError
from fixfirst.tables import database
from fixfirst.tables.arrow_types import restored
from fixfirst.tables.edits import common_dtype, edited, widen
from fixfirst.tables.layout import Layout
from fixfirst.tables.locations import PARQUET, file_system, is_url
from fixfirst.tables.parquet import describe, read_all
from fixfirst.tables.parts import Mapper, Part, as_cells
from fixfirst.tables.patches import Patches, placed
from fixfirst.tables.schema import Block
from fixfirst.tables.write import file_format, partial_name, replacing, write_frames, write_parquet, writing

Patcher = Callable[[Block], Patches]
_PARTITION = re.compile(r"rows-\d{12}\.parquet")


class _Written(NamedTuple):
    dtypes: pl.Schema
    changed: frozenset[str]  # columns that no longer fit the types of the Parquet file that they came from


def export_file(
    parts: Sequence[Part], path: str, patch: Patcher, drop: Ints, labels: list[str], layout: Layout
) -> None:
    types = layout.arrow if file_format(path)[0] in PARQUET else None
    with _stage(path) as stage:
        files, common = _write_parts(parts, partial(_write_part, stage, patch, drop, labels, types), map)
        write_frames((_read_widened(file, common.dtypes) for file in files), path, layout, common.changed)


def export_table(
    parts: Sequence[Part], url: str, patch: Patcher, drop: Ints, labels: list[str], layout: Layout
) -> None:
    with TemporaryDirectory(prefix="fixfirst-") as stage:
        with writing(stage):
            files, common = _write_parts(parts, partial(_write_part, stage, patch, drop, labels, None), map)
        database.write(lambda: (_read_widened(file, common.dtypes) for file in files), url, layout)


def export_folder(
    parts: Sequence[Part], path: str, patch: Patcher, drop: Ints, labels: list[str], layout: Layout, run: Mapper
) -> None:
    from pyarrow import fs

    system, folder = file_system(path)
    with _stage(path) as stage:
        kind = system.get_file_info(folder).type
        present = system.get_file_info(fs.FileSelector(folder)) if kind == fs.FileType.Directory else []
        if kind == fs.FileType.File or not all(_PARTITION.fullmatch(file.base_name) for file in present):
            raise TableError(f"{path} holds something other than an earlier export. Name a new folder, or a file.")
        files, common = _write_parts(parts, partial(_write_part, stage, patch, drop, labels, layout.arrow), run)
        list(run(partial(_rewrite, common, layout.arrow), [file for file, own in files.items() if own != common]))
        earlier = f"{file_system(stage)[1]}-earlier"
        if kind == fs.FileType.Directory:
            _move(system, folder, earlier)
        _move(system, file_system(stage)[1], folder)
        if kind == fs.FileType.Directory:
            system.delete_dir(earlier)


def _move(system: Any, old: str, new: str) -> None:
    if hasattr(system, "handler"):
        system.handler.fs.mv(old, new, recursive=True)  # Arrow's own move takes no folder to fsspec
    else:
        system.move(old, new)


@contextmanager
def _stage(path: str) -> Iterator[str]:
    parent, _, name = path.rstrip("/").rpartition("/")
    stage = f"{parent}/{partial_name(PurePosixPath(name).stem)}"
    system, folder = file_system(stage)
    with writing(path):
        system.create_dir(folder)
        try:
            yield stage
        finally:
            with suppress(OSError):
                system.delete_dir(folder)


def _write_parts(
    parts: Sequence[Part], write: Callable[[Part], tuple[str, _Written]], run: Mapper
) -> tuple[dict[str, _Written], _Written]:
    """What each file came to have, and what all of them need."""
    files = dict(run(write, parts))
    schemas, changes = zip(*files.values(), strict=True)
    dtypes = pl.Schema({label: common_dtype(own[label] for own in schemas) for label in schemas[0]})
    return files, _Written(dtypes, frozenset().union(*changes))


def _write_part(
    stage: str, patch: Patcher, drop: Ints, labels: list[str], types: str | None, part: Part
) -> tuple[str, _Written]:
    frame, rows = part.read(), part.rows
    patches = patch(as_cells(frame, rows, part.numeric))
    kept = ~np.isin(rows, drop)
    frame = edited(frame.filter(kept), placed(patches, pl.Series(rows[kept])), part.numeric)
    frame.columns = labels
    file = f"{stage}/rows-{part.start:012d}.parquet"
    table, changed = restored(frame, types)
    _write(table, file)
    return file, _Written(frame.schema, changed)


def _write(table: Any, file: str) -> None:
    """A worker that dies here leaves nothing that the one who repeats its task could mistake for the whole."""
    if is_url(file):
        system, path = file_system(file)
        with system.open_output_stream(path) as stream:
            write_parquet([table], stream)
    else:
        with replacing(Path(file)) as unfinished:
            write_parquet([table], str(unfinished))


def _read_widened(file: str, dtypes: pl.Schema) -> pl.DataFrame:
    frame = read_all([describe(file, file, indexed=False)])
    return pl.DataFrame([widen(column, dtypes[column.name]) for column in frame])


def _rewrite(common: _Written, types: str | None, file: str) -> None:
    _write(restored(_read_widened(file, common.dtypes), types, common.changed)[0], file)
