"""The user's table, never converted and never written to."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import polars as pl

from fixfirst.arrays import Ints, lottery
from fixfirst.errors import TableError
from fixfirst.tables import database, store
from fixfirst.tables.addresses import Address, is_database
from fixfirst.tables.cells import handling, holds_numbers
from fixfirst.tables.edits import edited, new_values
from fixfirst.tables.export import Patcher, export_file, export_folder, export_table
from fixfirst.tables.frames import as_polars, reply_cells
from fixfirst.tables.layout import Layout
from fixfirst.tables.limits import check_width
from fixfirst.tables.locations import PathLike, is_url, located, overlaps
from fixfirst.tables.names import distinct_names
from fixfirst.tables.pandas_frames import is_pandas, snapshot, with_values
from fixfirst.tables.parquet import ParquetFile, common_dtypes, read_all
from fixfirst.tables.parts import (
    BLOCK_ROWS,
    SAMPLE_ROWS,
    FramePart,
    Mapper,
    ParquetPart,
    Part,
    Picker,
    as_cells,
    pieces,
    ranges,
)
from fixfirst.tables.patches import Patches, no_patches, placed
from fixfirst.tables.protection import Identity, digest_of, input_at, is_batch
from fixfirst.tables.read import parquet_files, parse, read_bytes, read_options
from fixfirst.tables.schema import ROW, Block
from fixfirst.tables.spooling import is_long, spool
from fixfirst.tables.store import Origin
from fixfirst.tables.workbook_edits import write_edited
from fixfirst.tables.write import atomic, write_table

HELD_CELLS = 30_000_000  # a smaller Parquet table is held in memory and copied to the work folder; a larger is not


@dataclass(frozen=True, eq=False)
class Source:
    parts: tuple[Part, ...]
    dtypes: pl.Schema  # by name; a blank, repeated or reserved label is no name, and is given one
    labels: tuple[str, ...]  # the columns as a frame or a Parquet file shows them
    origin: Origin
    files: tuple[ParquetFile, ...] = ()  # if the table is not held in memory
    pandas: Any = None  # the user's frame, if it was one
    workbook: bytes | None = field(default=None, repr=False)  # the user's file, if it was one
    mapper: Mapper = map
    _picker: Picker = field(default_factory=Picker, repr=False)

    @classmethod
    def open(cls, data: Any, *, block_rows: int = BLOCK_ROWS, held_cells: int = HELD_CELLS, **options: Any) -> Source:
        """From a pandas or polars frame, or from whatever `read_table` takes, with its options."""
        if isinstance(data, Source):
            return data
        settled = read_options(options, data)
        if not isinstance(data, str | os.PathLike):
            return cls._held(data, Origin("table", None, block_rows))
        if is_database(data):
            (frame, layout), address = database.read(data, settled), Address.of(data)
            return cls._held(
                frame, Origin(settled.table or address.table or "query", address.place, block_rows, layout)
            )
        location = located(data)
        origin = Origin(PurePosixPath(location).name, location, block_rows)
        if not (files := parquet_files(location)):
            frame, layout = parse(raw := read_bytes(location), location, settled)
            origin = replace(origin, layout=layout, size=len(raw), digest=sha256(raw).hexdigest())
            return cls._held(frame, origin, raw if layout.place else None)
        origin = replace(origin, layout=Layout(arrow=files[0].packed_types()))
        if sum(file.height * len(file.dtypes) for file in files) <= held_cells:
            if Path(location).is_file():
                origin = replace(origin, size=Path(location).stat().st_size, digest=digest_of(Path(location)))
            return cls._held(read_all(files), origin)
        return cls._referenced(files, origin)

    @classmethod
    def in_blocks(cls, data: Any, scratch: Path, **options: Any) -> Source:
        """As `open`, in bounded memory: a long delimited file is copied to `scratch`, which must outlive the source."""
        local = isinstance(data, str | os.PathLike) and not is_url(str(data)) and not is_database(data)
        path = Path(located(data)) if local else None
        if path is None or not is_long(path, settled := read_options(options, data)):
            return cls.open(data, held_cells=HELD_CELLS // 10, **options)
        scratch.mkdir()
        origin = Origin(path.name, located(data), BLOCK_ROWS, spool(path, settled, scratch))
        return cls._referenced(parquet_files(located(scratch)), origin)

    def holding(self, frame: Any) -> Source:
        """Other rows, which are written as this table's are, and guard its file."""
        layout = replace(self.origin.layout, place=None, arrow=None)
        return self._held(frame, replace(self.origin, layout=layout, fingerprint=None))

    @classmethod
    def _held(cls, data: Any, origin: Origin, workbook: bytes | None = None) -> Source:
        check_width(getattr(data, "shape", (0, 0))[-1])
        pandas = snapshot(data) if is_pandas(data) else None
        with handling("The table cannot be read", "Convert its columns to numbers, text or dates."):
            frame = as_polars(data if pandas is None else pandas)
        if frame.is_empty():
            what = origin.name if origin.location else "The table"
            raise TableError(f"{what} has no rows of data, so there is nothing to clean. Check what made it.")
        labels = tuple(frame.columns)
        frame.columns = distinct_names(labels)
        numeric = frozenset(column.name for column in frame if holds_numbers(column))
        spans = ranges(*frame.shape, origin.block_rows)
        parts = tuple(FramePart(at, n, numeric, frame.slice(at, n).rechunk()) for at, n in spans)
        return cls(parts, frame.schema, labels, origin, pandas=pandas, workbook=workbook)

    @classmethod
    def _referenced(cls, files: Sequence[ParquetFile], origin: Origin) -> Source:
        own = common_dtypes(files)
        names, inexact = distinct_names(own), {label for file in files for label in file.inexact}
        numeric = frozenset(
            name
            for name, (label, dtype) in zip(names, own.items(), strict=True)
            if dtype.is_float() or (dtype.is_integer() and label not in inexact)
        )
        spans = ranges(sum(file.height for file in files), len(own), origin.block_rows)
        parts = tuple(ParquetPart(at, n, numeric, tuple(pieces(files, at, n)), own, tuple(names)) for at, n in spans)
        return cls(parts, pl.Schema(zip(names, own.dtypes(), strict=True)), tuple(own), origin, tuple(files))

    def on(self, mapper: Mapper) -> Source:
        """The same table, whose Parquet parts are read where `mapper` runs them. Only picked rows come back."""
        return replace(self, mapper=mapper)

    @property
    def height(self) -> int:
        return self.parts[-1].start + self.parts[-1].height

    @property
    def names(self) -> list[str]:
        return self.dtypes.names()

    @property
    def name(self) -> str:
        return self.origin.name

    @property
    def notes(self) -> Sequence[str]:
        """What the reader decided or noticed, in sentences for the user."""
        return self.origin.layout.notes

    @property
    def _numeric(self) -> frozenset[str]:
        return self.parts[0].numeric

    @cached_property
    def fingerprint(self) -> str:
        """The same for the same names and cells; for large Parquet, for the same footers."""
        if self.origin.fingerprint:
            return self.origin.fingerprint
        digest = sha256(json.dumps([self.names, [(file.digest, file.keys) for file in self.files]]).encode())
        for column in (c for part in (() if self.files else self.parts) for c in part.load().drop(ROW)):
            digest.update(np.packbits(column.is_null().to_numpy()).tobytes())
            if column.dtype == pl.String:
                digest.update(column.str.join("\x1f").cast(pl.Binary).item())
            else:
                digest.update(column.fill_null(0.0).to_numpy().tobytes())
        return digest.hexdigest()[:32]

    def sample(self, size: int = SAMPLE_ROWS, seed: int = 0) -> Block:
        """The rows with the smallest tickets, in table order; all of a smaller table."""
        rows, tickets, bar = np.empty(0, np.int64), np.empty(0), 1.0
        for part in self.parts:
            drawn = lottery(seed, "sample", part.rows)
            low = np.flatnonzero(drawn < bar)
            rows, tickets = np.append(rows, part.start + low), np.append(tickets, drawn[low])
            if len(rows) > size:
                best = np.argpartition(tickets, size)
                rows, tickets, bar = rows[best[:size]], tickets[best[:size]], tickets[best[size]]
        return self.take(np.sort(rows)).rechunk()

    def take(self, rows: Ints) -> Block:
        """The given rows, in the given order."""
        rows = np.asarray(rows, np.int64)
        return as_cells(self._read(rows), rows, self._numeric)

    def _read(self, rows: Ints) -> pl.DataFrame:
        if not len(rows):
            return self.dtypes.to_frame()
        if rows.min() < 0 or rows.max() >= self.height:
            raise TableError(
                f"The table's rows run from 0 to {self.height - 1:,}; {rows.min()} to {rows.max()} is outside."
            )
        return self._picker.pick(self.parts, rows, self.mapper) if self.files else self._whole[rows]

    @cached_property
    def _whole(self) -> pl.DataFrame:
        return pl.concat([part.read() for part in self.parts], rechunk=False)

    def frame(self, rows: Ints | None = None, patches: Patches | None = None, drop: Iterable[int] = ()) -> Any:
        """The table, or some rows of it, as the user's kind of frame: patched, and without the rows in `drop`."""
        dropped = np.fromiter(drop, np.int64)
        whole = rows is None and not len(dropped) and not self.files
        rows = np.arange(self.height) if rows is None else np.asarray(rows, np.int64)
        rows = rows[~np.isin(rows, dropped)]
        edits = placed(no_patches() if patches is None else patches, pl.Series(rows))
        if self.pandas is not None:
            values = {
                self.names.index(name): (edit.at, new_values(edit, self.dtypes[name], name in self._numeric))
                for name, edit in edits.items()
            }
            return with_values(self.pandas if whole else self.pandas.iloc[rows], values)
        frame = edited(self._whole if whole else self._read(rows), edits, self._numeric)
        frame.columns = list(self.labels)
        return frame

    def batch(self, rows: Ints, patches: Patches | None = None) -> Any:
        """The rows for a reviewer: `_row`, then the columns, each with a label of its own."""
        rows = np.asarray(rows, np.int64)
        frame = self.frame(rows, patches)
        if self.pandas is None:
            frame.columns = self.names
            return frame.insert_column(0, pl.Series(ROW, rows))
        if frame.columns.nlevels > 1 or [str(label) for label in frame.columns] != self.names:
            frame.columns = self.names
        frame = frame.copy()
        frame.insert(0, ROW, rows)
        return frame

    def cells(self, reply: Any) -> Block:
        """A reply as cells: those of `_row` (Int64), `_answer` (String) and the table's columns that it has."""
        return reply_cells(reply, self.dtypes, self._numeric)

    def native(self, frame: pl.DataFrame) -> Any:
        """A frame of results, in the user's kind."""
        return frame if self.pandas is None else frame.to_pandas()

    def save(self, dir: PathLike) -> None:
        origin = replace(self.origin, fingerprint=self.fingerprint)
        table = self.files or (self.frame() if self.pandas is None else self.pandas)
        store.save(Path(dir), origin, table, self.workbook)

    @classmethod
    def restore(cls, dir: PathLike) -> Source:
        origin, table, workbook = store.restore(Path(dir))
        return cls._referenced(table, origin) if isinstance(table, list) else cls._held(table, origin, workbook)

    def protect(self, path: PathLike, *, batch: bool = False) -> None:
        """Refuse a path that would overwrite the input or the work folder's copy, or join the input's files.

        Only a `batch` may replace a batch.
        """
        if is_database(path):
            database.check(path, self.origin.layout)
            return
        origin, output = self.origin, located(path)
        places = [origin.location] if origin.location else []
        if origin.copy and origin.relative:
            places.append(Path(os.path.normpath(Path(origin.copy, origin.relative))).as_posix())
        identity = Identity(origin.size or 0, origin.digest) if origin.digest else None
        if own := origin.copy if origin.copy and overlaps(output, origin.copy) else input_at(output, places, identity):
            raise TableError(
                f"{path} would overwrite or add to the input, {own}, which is never written to. Use a new name."
            )
        if not batch and ROW not in self.labels and is_batch(path):
            raise TableError(f"{path} is a batch, and may hold answers that were not submitted. Name another file.")

    def export(self, path: PathLike, patches_for_block: Patcher, drop: Iterable[int] = ()) -> None:
        """Write the patched table. A name with no ending is a folder of Parquet files, one for each block.

        A database's URL names its table as `addresses.with_table` does.
        """
        self.protect(path)
        location, dropped = located(path), np.fromiter(drop, np.int64)
        ending, labels, layout = PurePosixPath(location).suffix.lower(), list(self.labels), self.origin.layout
        if is_database(path):
            export_table(self.parts, location, patches_for_block, dropped, labels, layout)
        elif str(path).endswith(("/", os.sep)) or not ending:
            run = self.mapper if self.files else map
            export_folder(self.parts, location.rstrip("/"), patches_for_block, dropped, labels, layout, run)
        elif self.workbook and layout.place and ending in (".xlsx", PurePosixPath(self.name).suffix.lower()):
            edits = placed(self._patches(patches_for_block), pl.Series(np.arange(self.height)))
            with atomic(path) as partial:
                write_edited(self.workbook, layout.place, self._whole, edits, dropped, partial)
        elif self.pandas is not None and not is_url(location):
            counted = self.pandas.index.equals(type(self.pandas)(index=range(self.height)).index)
            write_table(self.frame(None, self._patches(patches_for_block), dropped), path, indexed=not counted)
        else:
            export_file(self.parts, location, patches_for_block, dropped, labels, layout)

    def _patches(self, patches_for_block: Patcher) -> Patches:
        return pl.concat([patches_for_block(part.load()) for part in self.parts])
