"""SQLite, through the standard library. Any cell may hold any type there, so a column's dtype comes from its cells."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from fixfirst.errors import TableError
from fixfirst.tables.addresses import Address
from fixfirst.tables.cells import EXACT, text_cells
from fixfirst.tables.database.base import Database, Frames, Types, failure, quoted

REAL_DIGITS = 15  # that SQLite keeps of a number with a fraction
_DTYPES: dict[type, pl.DataType] = {int: pl.Int64(), float: pl.Float64(), str: pl.String(), bytes: pl.Binary()}
_TYPES: dict[Any, str] = {pl.Boolean: "BOOLEAN", pl.Binary: "BLOB", pl.Date: "DATE", pl.Datetime: "TIMESTAMP"}
_VIEW = "fixfirst rows"


@contextmanager
def opened(address: Address, writing: bool) -> Iterator[Database]:
    path = Path(address.place)
    if not writing and not path.is_file():
        raise TableError(f"There is no database at {path}. A full path follows four slashes: sqlite:////data/loans.db.")
    try:
        uri = f"{path.as_uri()}?mode={'rwc' if writing else 'ro'}"
        with closing(sqlite3.connect(uri, uri=True, isolation_level=None)) as connection:
            connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            yield _SQLite(connection, path.resolve().name)
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorname", None) == "SQLITE_READONLY_ROLLBACK":
            raise TableError(
                f"A write to {path} was cut short, and a read-only reader cannot undo it. Export again, or run any "
                "query on it in the sqlite3 shell; either puts it back as it was."
            ) from None
        raise failure(address, writing, str(error).rstrip(".")) from None


@dataclass(frozen=True)
class _SQLite:
    connection: sqlite3.Connection
    file: str  # its name alone, which is the same after its folder has moved
    read_from: set[str] = field(default_factory=set)

    def tables(self) -> list[str]:
        query = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY 1"
        return [name for (name,) in self.connection.execute(query)]

    def select(self, table: str) -> str | None:
        if self.existing(table) is None:
            return None
        key = self.connection.execute("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", (table,)).fetchall()
        return f"SELECT * FROM {quoted(table)}" + (f" ORDER BY {', '.join(quoted(*n) for n in key)}" if key else "")

    def read(self, query: str) -> tuple[list[str], list[pl.Series], list[str]]:
        # Only a SELECT can be a view, and only a view tells the declared types.
        self.connection.execute(f"CREATE TEMP VIEW {quoted(_VIEW)} AS {query}")
        types = [sql for (sql,) in self.connection.execute("SELECT type FROM pragma_table_info(?)", (_VIEW,))]
        self.connection.set_authorizer(self._note)
        cursor = self.connection.execute(query)
        columns = list(zip(*cursor, strict=True)) or [()] * len(types)
        return [label for label, *_ in cursor.description], list(map(_column, columns)), types

    def _note(self, action: int, table: str | None, *_: str | None) -> int:
        if action == sqlite3.SQLITE_READ and table:
            self.read_from.add(self._full_name(table))
        return sqlite3.SQLITE_OK

    def _full_name(self, table: str) -> str:
        return quoted(self.file, table.lower())

    def sources(self) -> list[str]:
        return sorted(self.read_from)

    def existing(self, table: str) -> str | None:
        query = "SELECT 1 FROM sqlite_master WHERE type IN ('table', 'view') AND name = ? COLLATE NOCASE"
        return self._full_name(table) if self.connection.execute(query, (table,)).fetchone() else None

    def write(self, table: str, dtypes: pl.Schema, frames: Frames, types: Types) -> None:
        columns = ", ".join(
            f"{quoted(name)} {_type(dtype, *types.get(name, ())[:1])}" for name, dtype in dtypes.items()
        )
        self.connection.execute(f"DROP TABLE IF EXISTS {quoted(table)}")
        self.connection.execute(f"CREATE TABLE {quoted(table)} ({columns})")
        for frame in frames():
            cells = pl.DataFrame([c if _is_stored_as_it_is(c.dtype) else text_cells(c) for c in frame])
            insert = f"INSERT INTO {quoted(table)} VALUES ({', '.join('?' * cells.width)})"
            self.connection.executemany(insert, cells.iter_rows())

    def commit(self) -> None:
        self.connection.execute("COMMIT")


def _column(cells: tuple[Any, ...]) -> pl.Series:
    """Cells of several types become text, which the column's declared type turns back into numbers when written."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {int, float} and all(abs(cell) <= EXACT for cell in cells if isinstance(cell, int)):
        return pl.Series(cells, dtype=pl.Float64, strict=False)
    if len(kinds) == 1:
        return pl.Series(cells, dtype=_DTYPES[kinds.pop()])
    return pl.Series([c if c is None else c.hex() if isinstance(c, bytes) else str(c) for c in cells], dtype=pl.String)


def _is_stored_as_it_is(dtype: pl.DataType) -> bool:
    fits = dtype.is_integer() and dtype not in (pl.UInt64, pl.Int128, pl.UInt128)
    return fits or dtype in (pl.Float64, pl.Boolean, pl.Binary)


def _type(dtype: pl.DataType, declared: str | None = None) -> str:
    if declared is not None and re.fullmatch(r"[\w ]*(\([\d, ]+\))?", declared):
        return "" if declared.upper() == "ANY" else declared  # outside a strict table, ANY would turn '007' into 7
    if isinstance(dtype, pl.Decimal) and dtype.precision <= REAL_DIGITS:
        return f"NUMERIC({dtype.precision}, {dtype.scale})"
    if dtype.is_float():
        return "REAL"
    return "INTEGER" if dtype.is_integer() and _is_stored_as_it_is(dtype) else _TYPES.get(dtype.base_type(), "TEXT")
