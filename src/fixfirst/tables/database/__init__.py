"""Tables in PostgreSQL and SQLite. A source is opened read-only, and a result is written in one transaction."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from fixfirst.errors import TableError
from fixfirst.tables.addresses import Address
from fixfirst.tables.database.base import Database, Frames
from fixfirst.tables.layout import Layout, ReadOptions
from fixfirst.tables.names import distinct_names, listed


def read(url: object, options: ReadOptions) -> tuple[pl.DataFrame, Layout]:
    """A table, in the order of its primary key, or the rows of a query."""
    address = Address.of(url)
    table = options.table or address.table
    if stray := [name for name, value in vars(options).items() if value is not None and name not in ("table", "query")]:
        raise TableError(f"{listed(stray)} is for reading a file. A database takes `table` or `query`.")
    with _opened(address, writing=False) as database:
        if (table is None) == (options.query is None):
            raise TableError(
                f'Say what to read from {address.place}: either read={{"table": NAME}} (--table NAME) or '
                f'read={{"query": SQL}} (--query SQL). It has {listed(database.tables()) or "no table"}.'
            )
        query = database.select(table) if table is not None else str(options.query).strip().rstrip("; \t\r\n")
        if query is None:
            raise TableError(
                f"{address.place} has no table {table!r}. It has {listed(database.tables()) or 'none'}; case matters."
            )
        labels, columns, types = database.read(query)
        names = distinct_names(labels, ())
        frame = pl.DataFrame([column.rename(name) for column, name in zip(columns, names, strict=True)])
        declared = {name: (sql, str(dtype)) for (name, dtype), sql in zip(frame.schema.items(), types, strict=True)}
        return frame, Layout(dialect=address.dialect, sql_types=declared, sql_sources=database.sources())


def check(url: object, layout: Layout) -> None:
    """Refuse, before the long work begins, what `write` would refuse."""
    address = Address.of(url)
    _name(address)
    if address.file is None or Path(address.file).exists():
        with _opened(address, writing=True) as database:
            _check(database, address, layout)


def write(frames: Frames, url: object, layout: Layout) -> None:
    """A new table. Columns that came from a database of the same kind keep their types, if their values still fit."""
    address = Address.of(url)
    _name(address)
    with _opened(address, writing=True) as database:
        _check(database, address, layout)
        dtypes = next(iter(frames())).schema
        same = layout.dialect == address.dialect and set(layout.sql_types) <= set(dtypes)  # a list of changes is not
        database.write(_name(address), dtypes, frames, layout.sql_types if same else {})
        database.commit()


def _name(address: Address) -> str:
    if address.table is None:
        raise TableError(
            f"Name the table to write in {address.place}: table=NAME in Python, --out-table or --changes-table in a "
            "command, or ?table=NAME after the URL."
        )
    return address.table


def _check(database: Database, address: Address, layout: Layout) -> None:
    if (existing := database.existing(_name(address))) is None:
        return
    if existing in layout.sql_sources:
        raise TableError(f"The table {address.table!r} is the input, which is never written to. Use a new name.")
    if not address.replace:
        raise TableError(
            f"{address.place} already has a table {address.table!r}. Use a new name, or replace it with replace=True "
            "(--replace)."
        )


@contextmanager
def _opened(address: Address, *, writing: bool) -> Iterator[Database]:
    """In a transaction, which is rolled back unless it is committed."""
    if address.dialect == "sqlite":
        from fixfirst.tables.database.sqlite import opened
    else:
        try:
            from fixfirst.tables.database.postgres import opened
        except ImportError:
            raise TableError('PostgreSQL needs an extra: in a copy of fixfirst, `pip install ".[database]"`.') from None
    with opened(address, writing) as database:
        yield database
