"""The record of paid calls, beside the journal. A call is on disk, at its worst-case cost, before it is made."""

import json
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from fixfirst.errors import WorkError
from fixfirst.journal.events import Cells
from fixfirst.loop.folder import CALLS

FORMAT = 1
_TABLES = (
    "CREATE TABLE calls (call INTEGER PRIMARY KEY, reviewer TEXT NOT NULL, dollars REAL NOT NULL)",
    # `cells` is JSON, and null until a usable reply has come.
    "CREATE TABLE asked (task TEXT, row INTEGER, call INTEGER NOT NULL, cells TEXT, PRIMARY KEY (task, row))",
    "CREATE INDEX by_call ON asked (call)",
    f"PRAGMA user_version = {FORMAT}",
)


class Calls:
    """Money is counted by reviewer; rows by reviewer and the columns judged. Safe to share between threads."""

    def __init__(self, folder: Path, by: str, columns: Sequence[str]) -> None:
        self._path, self._by, self._task = folder / CALLS, by, json.dumps([by, sorted(columns)])
        self._lock = threading.Lock()
        with self._transaction() as db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                raise WorkError(f"{self._path} was written by a later version of fixfirst. Use that version.")
            for statement in () if version else _TABLES:
                db.execute(statement)

    def asked(self) -> dict[int, Cells | None]:
        """Every row that may have been paid for, with the values that came of it."""
        with self._transaction() as db:
            lines = db.execute("SELECT row, cells FROM asked WHERE task = ? ORDER BY call, row", (self._task,))
            return {row: None if cells is None else json.loads(cells) for row, cells in lines}

    def spent(self) -> float:
        with self._transaction() as db:
            return self._spent(db)

    def reserve(self, rows: Sequence[int], dollars: float, cap: float | None) -> int | None:
        """The number of a new call; None if it could pass the cap."""
        with self._transaction() as db:
            if cap is not None and self._spent(db) + dollars > cap:
                return None
            call = db.execute("INSERT INTO calls VALUES (NULL, ?, ?)", (self._by, dollars)).lastrowid
            db.executemany("INSERT INTO asked VALUES (?, ?, ?, NULL)", [(self._task, row, call) for row in rows])
            return call

    def complete(self, call: int, dollars: float, answers: dict[int, Cells]) -> None:
        with self._transaction() as db:
            db.execute("UPDATE calls SET dollars = ? WHERE call = ?", (dollars, call))
            lines = [(json.dumps(cells), self._task, row) for row, cells in answers.items()]
            db.executemany("UPDATE asked SET cells = ? WHERE task = ? AND row = ?", lines)

    def release(self, call: int) -> None:
        """The call was not billed, so its rows are free to be asked."""
        with self._transaction() as db:
            db.execute("DELETE FROM asked WHERE call = ?", (call,))
            db.execute("DELETE FROM calls WHERE call = ?", (call,))

    def forget_unanswered(self) -> None:
        with self._transaction() as db:
            db.execute("DELETE FROM asked WHERE task = ? AND cells IS NULL", (self._task,))

    def _spent(self, db: sqlite3.Connection) -> float:
        return float(db.execute("SELECT total(dollars) FROM calls WHERE reviewer = ?", (self._by,)).fetchone()[0])

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, closing(sqlite3.connect(self._path, timeout=60, isolation_level=None)) as db, db:
                db.executescript("PRAGMA trusted_schema = OFF; PRAGMA synchronous = EXTRA; BEGIN IMMEDIATE")
                yield db
        except sqlite3.IntegrityError:
            raise WorkError(f"Another run is asking {self._by} about the same rows. Let that one finish.") from None
        except sqlite3.Error as error:
            raise WorkError(
                f"{self._path}, the record of paid calls, cannot be used ({error}). Check that the disk has room and "
                "the folder is writable; if the file is damaged, restore it from a copy."
            ) from error
