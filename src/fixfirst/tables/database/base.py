"""What each kind of database does."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Protocol

import polars as pl

from fixfirst.errors import TableError
from fixfirst.tables.addresses import Address

type Frames = Callable[[], Iterable[pl.DataFrame]]  # at least one, all with the same dtypes; it can be run again
type Types = Mapping[str, Sequence[str]]  # for each column, its declared type and the dtype that it was read as


class Database(Protocol):
    def tables(self) -> list[str]: ...

    def select(self, table: str) -> str | None:
        """The query for all of a table or view; None if there is none of that name."""

    def read(self, query: str) -> tuple[list[str], list[pl.Series], list[str]]:
        """The labels, the columns and their declared types."""

    def sources(self) -> list[str]:
        """The tables that were read, through views too, as `existing` names them."""

    def existing(self, table: str) -> str | None:
        """A name for the table that does not depend on how the URL is spelled; None if there is no such table."""

    def write(self, table: str, dtypes: pl.Schema, frames: Frames, types: Types) -> None: ...

    def commit(self) -> None: ...


def quoted(*names: str) -> str:
    if any("\0" in name for name in names):
        raise TableError("A name in a database cannot hold the NUL character. Rename the table or the column.")
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)


def failure(address: Address, writing: bool, cause: str) -> TableError:
    if writing:
        return TableError(f"Cannot write to {address.place}: {cause}. Nothing there was changed.")
    return TableError(f"Cannot read from {address.place}: {cause}. It is opened read-only, for one table or SELECT.")
