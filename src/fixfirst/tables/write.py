"""Writing tables. A file appears under its name whole, or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from fixfirst.errors import TableError


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path to write to, which takes the given name once it is complete and on disk."""
    final = Path(path)
    partial = final.with_name(f".partial-{secrets.token_hex(4)}-{final.name[-100:]}")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(final)
    except OSError as error:
        raise TableError(f"Cannot write {final}: {error.strerror or error}.") from error
    finally:
        partial.unlink(missing_ok=True)


def write_table(frame: pl.DataFrame, path: str | os.PathLike[str]) -> None:
    with atomic(path) as partial:
        frame.write_parquet(partial) if partial.suffix == ".parquet" else frame.write_csv(partial)
