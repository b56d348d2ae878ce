"""A PostgreSQL server of our own, for the tests too, and the time that reading a table from it takes."""

import io
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from benchmarks.generated import TABLES, Table
from benchmarks.timing import Figure, median
from fixfirst.tables.source import Source
from fixfirst.tables.spreadsheets import write_result


def programs() -> Path | None:
    """The folder of the server's programs. Debian keeps it off the PATH."""
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), *filter(None, [shutil.which("initdb")])]
    return Path(found[0]).resolve().parent if found else None


@contextmanager
def server() -> Iterator[str]:
    """The URL, with its password, of a new server on loopback. It is stopped and deleted afterwards."""
    if (folder := programs()) is None:
        raise RuntimeError("PostgreSQL is not installed: there is no initdb")
    user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None  # the server refuses to run as root
    with socket.create_server(("127.0.0.1", 0)) as free:
        port, password = free.getsockname()[1], secrets.token_hex(8)
    with tempfile.TemporaryDirectory(prefix="fixfirst-postgres-") as home:

        def run(program: str, *arguments: str) -> None:
            command = [folder / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=home, user=user, check=True, stdout=subprocess.DEVNULL)

        Path(home, "password").write_text(password)
        for path in (home, Path(home, "password")) if user else ():
            shutil.chown(path, user)
        run("initdb", "-U", "fixfirst", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "-N")
        run("pg_ctl", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F -c TimeZone=UTC", "-w", "start")
        try:
            yield f"postgresql://fixfirst:{password}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "-m", "immediate", "-w", "stop")


def reading(table: Table, _: Path) -> Iterator[Figure]:
    import psycopg

    def copied(url: str) -> bytes:
        text = io.BytesIO()
        with (
            psycopg.connect(url) as connection,
            connection.cursor().copy("COPY t TO STDOUT (FORMAT csv, HEADER)") as copy,
        ):
            text.writelines(copy)
        return text.getvalue()

    row = pl.int_range(pl.len())
    dirty = table.dirty().with_columns(
        id=row,
        amount=(row % 99_991 / 100).cast(pl.Decimal(10, 2)),
        at=(row * 61_234_567).cast(pl.Datetime("us", "UTC")),
    )
    with server() as url:
        write_result(dirty, f"{url}?table=t", Source.open(dirty).origin.layout)
        copied(url)  # the first reading of new rows also marks them as committed
        ours = median(lambda: Source.open(url, table="t"))
        peer = median(lambda: pl.read_csv(copied(url), schema=dirty.schema))
        bare = median(lambda: copied(url))
    goal, sound = 1.5 if table == TABLES["1m"] else None, ours.result.frame().equals(peer.result)
    work = "a table from PostgreSQL"
    yield Figure(work, ours.seconds, "s", "psycopg's COPY into polars", peer.seconds, goal, sound=sound)
    yield Figure(work, ours.seconds, "s", "psycopg's COPY alone, unparsed", bare.seconds)
