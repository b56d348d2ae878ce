"""PostgreSQL, through psycopg. Rows travel by COPY as CSV, in which every type has an exact text and NULL is not ''."""

import io
import os
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import polars as pl
import psycopg
import pyarrow as pa

from fixfirst.errors import TableError
from fixfirst.tables.addresses import Address
from fixfirst.tables.cells import text_cells
from fixfirst.tables.database.base import Database, Frames, Types, failure, quoted
from fixfirst.tables.limits import MAX_TEXT_BYTES

CONNECT_SECONDS = 10
MAX_NAME_BYTES = 63  # a longer name would be cut short in silence
_NUMBERS: dict[str, pl.DataType] = {
    "smallint": pl.Int16(),
    "integer": pl.Int32(),
    "bigint": pl.Int64(),
    "real": pl.Float32(),
    "double precision": pl.Float64(),
}
_TYPES: dict[Any, str] = {
    dtype: name
    for name, dtypes in {
        "smallint": (pl.Int8, pl.UInt8, pl.Int16),
        "integer": (pl.UInt16, pl.Int32),
        "bigint": (pl.UInt32, pl.Int64),
        "numeric": (pl.UInt64, pl.Int128, pl.UInt128),
        "real": (pl.Float16, pl.Float32),
        "double precision": (pl.Float64,),
        "boolean": (pl.Boolean,),
        "date": (pl.Date,),
        "time": (pl.Time,),
        "interval": (pl.Duration,),
        "bytea": (pl.Binary,),
        "jsonb": (pl.List, pl.Array, pl.Struct),
    }.items()
    for dtype in dtypes
}
# What the text of a value looks like, whatever the server's defaults; and rows in the same order at each reading.
_SETTINGS = """
    SET LOCAL DateStyle = 'ISO'; SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = 'hex';
    SET LOCAL IntervalStyle = 'postgres'; SET LOCAL synchronize_seqscans = off
"""
_RELATIONS = "pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
_FULL_NAME = "format('%%I.%%I.%%I', current_database(), n.nspname, c.relname)"


@contextmanager
def opened(address: Address, writing: bool) -> Iterator[Database]:
    options: dict[str, Any] = {"client_encoding": "utf8", **address.secrets}
    if "connect_timeout=" not in address.place and "PGCONNECT_TIMEOUT" not in os.environ:
        options["connect_timeout"] = CONNECT_SECONDS
    try:
        connection = psycopg.connect(address.place, **options)
    except psycopg.Error as error:
        cause = str(error).strip().splitlines()[0].rpartition("failed: ")[2].removeprefix("FATAL:").strip()
        advice = "Check that the server runs, and the URL's host, port, user and database"
        if "password" in cause:
            advice = "Check the user, and give the password in the URL, in PGPASSWORD or in ~/.pgpass"
        raise TableError(f"Cannot connect to {address.place}: {cause}. {advice}.") from None
    try:
        with closing(connection):
            connection.read_only = not writing
            connection.execute(_SETTINGS)
            yield _Postgres(connection)
    except psycopg.Error as error:
        cause = "; ".join(filter(None, (error.diag.message_primary, error.diag.message_detail))) or str(error)
        raise failure(address, writing, " ".join(cause.split()).rstrip(".")) from None


@dataclass(frozen=True)
class _Postgres:
    connection: psycopg.Connection[Any]

    def _values(self, query: str, *parameters: object) -> list[Any]:
        return [value for (value,) in self.connection.execute(query, parameters)]

    def tables(self) -> list[str]:
        return self._values(
            f"""SELECT CASE WHEN pg_table_is_visible(c.oid) THEN '' ELSE n.nspname || '.' END || c.relname
            FROM {_RELATIONS} WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')
            AND n.nspname NOT IN ('pg_catalog', 'information_schema') ORDER BY 1"""
        )

    def _parts(self, table: str) -> list[str]:
        """A dot parts a schema from its table, if there is such a schema."""
        schema, dot, name = table.partition(".")
        known = dot and self._values("SELECT 1 FROM pg_namespace WHERE nspname = %s", schema)
        return [schema, name] if known else [table]

    def select(self, table: str) -> str | None:
        name = quoted(*self._parts(table))
        if self._values("SELECT to_regclass(%s)", name) == [None]:
            return None
        key = self._values(
            """SELECT attname FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY(indkey)
            WHERE indrelid = to_regclass(%s) AND indisprimary ORDER BY array_position(indkey::int2[], attnum)""",
            name,
        )
        return f"SELECT * FROM {name}" + (f" ORDER BY {', '.join(map(quoted, key))}" if key else "")

    def read(self, query: str) -> tuple[list[str], list[pl.Series], list[str]]:
        rows = f"SELECT * FROM (\n{query}\n) AS rows"
        # Only one statement can be prepared, so this also refuses a second.
        result = self.connection.execute(f"{rows} LIMIT 0", prepare=True).pgresult
        assert result is not None
        if not result.nfields:
            raise TableError("The table or query has no columns, so there is nothing to clean.")
        labels = [(result.fname(at) or b"").decode() for at in range(result.nfields)]
        types = self._values(
            "SELECT format_type(type, size) FROM unnest(%s::oid[], %s::int[]) AS types(type, size)",
            *([get(at) for at in range(result.nfields)] for get in (result.ftype, result.fmod)),
        )
        text = io.BytesIO()
        with self.connection.cursor().copy(f"COPY ({rows}) TO STDOUT (FORMAT csv, HEADER)") as copy:
            lines = iter(copy)
            for line in lines:
                text.write(line)
                text.writelines(islice(lines, 10_000))
                if text.tell() > MAX_TEXT_BYTES:
                    raise TableError(
                        f"The rows come to more than {MAX_TEXT_BYTES / 1e6:,.0f} MB, the limit for a database. "
                        "Read some of them by a query, or save them as Parquet, which is read block by block."
                    )
        schema = {f"column {at}": _NUMBERS.get(declared, pl.String()) for at, declared in enumerate(types)}
        frame = pl.read_csv(text.getvalue(), has_header=False, skip_rows=1, schema=schema, raise_if_empty=False)
        zone = self.connection.info.parameter_status("TimeZone") or "UTC"
        return labels, [_typed(column, declared, zone) for column, declared in zip(frame, types, strict=True)], types

    def sources(self) -> list[str]:
        return self._values(
            f"""SELECT DISTINCT {_FULL_NAME} FROM {_RELATIONS} JOIN pg_locks ON relation = c.oid
            WHERE pid = pg_backend_pid() AND n.nspname <> 'pg_catalog' ORDER BY 1"""
        )

    def _target(self, table: str) -> str:
        """With its schema, so that no table further along the search path is taken for it."""
        parts = self._parts(table)
        return quoted(*filter(None, self._values("SELECT current_schema()") if len(parts) == 1 else []), *_short(parts))

    def existing(self, table: str) -> str | None:
        found = self._values(
            f"SELECT {_FULL_NAME} FROM {_RELATIONS} WHERE c.oid = to_regclass(%s)", self._target(table)
        )
        return next(iter(found), None)

    def write(self, table: str, dtypes: pl.Schema, frames: Frames, types: Types) -> None:
        target = self._target(table)
        choices = {name: self._choices(dtypes[name], *types.get(name, ())) for name in _short(dtypes.names())}
        replacing = self.existing(table) is not None
        # The old table stays open to its readers until the new one is full.
        (partial,) = self._values("SELECT 'fixfirst_partial_' || pg_backend_pid()")
        new = quoted(*self._parts(table)[:-1], partial)
        if self._misfit(new, {name: options[0] for name, options in choices.items()}, frames, keep=True):
            for name, options in choices.items():
                while len(options) > 1 and (cause := self._misfit(new, {name: options[0]}, frames)):
                    warnings.warn(f"{name!r} is written as {options[1]}, not {options.pop(0)}: {cause}.", stacklevel=2)
            self._load(new, {name: options[0] for name, options in choices.items()}, frames)
        if replacing:
            self.connection.execute(f"DROP TABLE {target}")
        self.connection.execute(f"ALTER TABLE {new} RENAME TO {quoted(self._parts(table)[-1])}")

    def _choices(self, dtype: pl.DataType, declared: str = "", read_as: str = "") -> list[str]:
        """Types for a column, the closest first."""
        choices = [_TYPES.get(dtype.base_type(), "text"), "text"]
        if isinstance(dtype, pl.Decimal):
            choices[0] = f"numeric({dtype.precision}, {dtype.scale})"
        elif isinstance(dtype, pl.Datetime):
            choices[0] = "timestamptz" if dtype.time_zone else "timestamp"
        if declared.startswith("numeric") and dtype == pl.String:  # a fixed scale would round a repair in silence
            choices.insert(0, "numeric")
        elif read_as == str(dtype) and re.fullmatch(r'[\w "(),.\[\]]+', declared):
            choices = [declared, *choices] if self._values("SELECT to_regtype(%s)", declared) != [None] else choices
        return list(dict.fromkeys(choices))

    def _misfit(self, table: str, types: Mapping[str, str], frames: Frames, keep: bool = False) -> str | None:
        """Why the values do not fit the types, if they do not."""
        try:
            with self.connection.transaction(force_rollback=not keep):
                self._load(table, types, frames)
        except (psycopg.DataError, psycopg.IntegrityError, psycopg.errors.SyntaxError) as error:
            return error.diag.message_primary
        return None

    def _load(self, table: str, types: Mapping[str, str], frames: Frames) -> None:
        self.connection.execute(f"CREATE TABLE {table} ({', '.join(f'{quoted(n)} {sql}' for n, sql in types.items())})")
        with self.connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv)") as copy:
            for frame in frames():
                for rows in frame.iter_slices(100_000):
                    cells = pl.DataFrame([_text(rows[name]) for name in types])
                    copy.write(cells.write_csv(include_header=False, quote_style="non_numeric"))

    def commit(self) -> None:
        self.connection.commit()


def _short(names: list[str]) -> list[str]:
    if long := next((name for name in names if len(name.encode()) > MAX_NAME_BYTES), None):
        raise TableError(
            f"{long!r} is longer than the {MAX_NAME_BYTES} bytes that PostgreSQL allows a name. Shorten it."
        )
    return names


def _typed(text: pl.Series, declared: str, zone: str) -> pl.Series:
    """The nearest dtype. A column stays text if none holds all its values exactly, as with a date of `infinity`."""
    with suppress(pl.exceptions.PolarsError, pa.ArrowInvalid):
        match re.sub(r"\(.*\)", "", declared):
            case "boolean":
                return text == "t"
            case "bytea":
                return text.str.slice(2).str.decode("hex")
            case "date":
                return text.str.to_date("%Y-%m-%d")
            case "time without time zone":
                return text.str.to_time("%H:%M:%S%.f")
            case "timestamp without time zone":
                return pl.Series(text.to_arrow().cast(pa.timestamp("us")))  # several times as fast as polars' parser
            case "timestamp with time zone":
                instants = pl.Series(text.to_arrow().cast(pa.timestamp("us", "UTC")))
                with suppress(pl.exceptions.PolarsError):  # a zone that polars does not know
                    return instants.dt.convert_time_zone(zone)
                return instants
            case "numeric" if size := re.fullmatch(r"numeric\((\d+),(\d+)\)", declared):
                precision, scale = int(size[1]), int(size[2])
                return text.cast(pl.Decimal(precision, scale)) if scale <= precision <= 38 else text
            case "numeric":
                scales = (
                    (text.str.len_bytes() - text.str.find(".", literal=True) - 1)
                    .fill_null(0)
                    .filter(text.is_not_null())
                )
                if scales.n_unique() == 1 and scales[0] <= 38:
                    return text.cast(pl.Decimal(38, scales[0]))
    return text


def _text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Duration:
        return column.dt.total_microseconds().cast(pl.String) + " microseconds"
    if column.dtype == pl.Binary:
        return ("\\x" + text_cells(column)).rename(column.name)
    return column.cast(pl.String) if column.dtype.is_numeric() else text_cells(column)
