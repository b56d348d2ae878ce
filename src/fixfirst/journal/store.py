"""The journal's file. SQLite makes each event durable before it is acknowledged, and lets one writer in at a time."""

import json
import sqlite3
import threading
import time
import weakref
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from fixfirst.errors import WorkError
from fixfirst.journal.events import Event, decode, encode
from fixfirst.journal.state import State
from fixfirst.status import Status
from fixfirst.version import __version__

FILE = "journal.sqlite"
TURN = "run.lock"
FORMAT = 2
METHOD = 2  # raise it when the same answers would give another status, so that saved ones are worked out again
WRITER = f"{__version__}+{METHOD}"  # of a checkpoint
LATEST = f"latest {WRITER}"  # in place of the writer, for the one text of `keep_latest`
PATIENCE = 120.0  # seconds to wait for another writer; the slowest one is copying the table into a new folder

_TABLES = (
    "CREATE TABLE settings (body TEXT NOT NULL)",
    "CREATE TABLE events (position INTEGER PRIMARY KEY, kind TEXT NOT NULL, body TEXT NOT NULL)",
    "CREATE TABLE checkpoints (position INTEGER, version TEXT, body TEXT NOT NULL, PRIMARY KEY (position, version))",
    f"PRAGMA user_version = {FORMAT}",
)


@dataclass(frozen=True)
class Checkpoint:
    """What had been learned at some point. It is a cache: another version of the library works it out again."""

    status: Status
    coefficients: dict[str, float]  # by feature, and by class where there are more than two


class Journal:
    """Safe to share between threads, and to open from several processes."""

    def __init__(self, folder: Path | None) -> None:
        """With no folder, the journal lives in memory."""
        self.folder, self._lock, self._state = folder, threading.RLock(), State()
        self._turn = threading.Lock()
        with self._guarded():
            path = ":memory:" if folder is None else folder / FILE
            self._db = sqlite3.connect(path, timeout=PATIENCE, isolation_level=None, check_same_thread=False)
            weakref.finalize(self, self._db.close)
            self._db.execute("PRAGMA trusted_schema = OFF")  # the folder may be a stranger's
            # A commit is the removal of the rollback journal, which only EXTRA syncs; macOS needs fullfsync as well.
            self._db.executescript("PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON")

    @classmethod
    def open(cls, folder: Path) -> Journal:
        if not (folder / FILE).is_file() or not (journal := cls(folder))._begun():
            raise WorkError(
                f"There is no work in {folder}. Check the folder's name, or begin with `fixfirst start` "
                "or fixfirst.Loop(table, dir=...)."
            )
        return journal

    def begin(self, settings: dict[str, Any], prepare: Callable[[], None]) -> None:
        """Unless work has begun here already, call `prepare` and then store the settings: both or neither."""
        with self._transaction():
            if not self._begun():
                prepare()
                for statement in _TABLES:
                    self._db.execute(statement)
                self._db.execute("INSERT INTO settings VALUES (?)", (json.dumps(settings),))

    def settings(self) -> dict[str, Any]:
        with self._guarded():
            return dict(json.loads(self._db.execute("SELECT body FROM settings").fetchone()[0]))

    def state(self) -> State:
        """The present, with whatever other processes have added."""
        with self._guarded():
            self._state = self._replayed(self._state)
            return self._state

    def past(self, present: State) -> Iterator[State]:
        """The state at the end of each round."""
        state = State()
        for position in present.round_ends():
            with self._guarded():
                state = present if position == present.taught else self._replayed(state, position)
            yield state

    def append(self, decide: Callable[[State], Event | None]) -> Event | None:
        """Add the event that `decide` makes of the present, if any. No other writer can come in between."""
        with self._transaction():
            if (event := decide(self.state())) is not None:
                self._migrate()
                self._db.execute("INSERT INTO events (kind, body) VALUES (?, ?)", encode(event, time.time()))
        return event

    def copy_to(self, other: Journal) -> None:
        """Give every event to a journal that has none."""
        with self._guarded():
            events = self._db.execute("SELECT position, kind, body FROM events").fetchall()
        with other._transaction():
            other._db.executemany("INSERT INTO events VALUES (?, ?, ?)", events)

    @contextmanager
    def turn(self) -> Iterator[None]:
        """One holder at a time, with no bar to answers. The system frees the lock of a process that is killed."""
        with self._turn, ExitStack() as held:
            if self.folder is not None:
                with self._guarded():
                    lock = held.enter_context(closing(sqlite3.connect(self.folder / TURN, timeout=0)))
                while not self._seized(lock):
                    time.sleep(0.05)
            yield

    def checkpoint(self, position: int) -> Checkpoint | None:
        with self._guarded():
            query = "SELECT body FROM checkpoints WHERE position = ? AND version = ?"
            if (found := self._db.execute(query, (position, WRITER)).fetchone()) is None:
                return None
            body = json.loads(found[0])
            return Checkpoint(Status.from_json(body["status"]), body["coefficients"])

    def keep(self, position: int, checkpoint: Checkpoint) -> None:
        body = json.dumps(asdict(checkpoint), default=lambda scalar: scalar.item())  # some of numpy's are not JSON's
        with suppress(WorkError), self._transaction():  # a folder that is read-only can still be looked at
            self._db.execute("INSERT OR REPLACE INTO checkpoints VALUES (?, ?, ?)", (position, WRITER, body))

    def latest(self, position: int) -> str | None:
        """The text that this version kept for this position, if it is intact."""
        with self._guarded():
            query = "SELECT CAST(body AS BLOB) FROM checkpoints WHERE position = ? AND version = ?"
            (body,) = self._db.execute(query, (position, LATEST)).fetchone() or (b"",)
        checksum, _, text = bytes(body).partition(b" ")
        return text.decode(errors="replace") if checksum == b"%d" % zlib.crc32(text) else None

    def keep_latest(self, position: int, text: str) -> None:
        """A cache for the present only: it replaces the one before."""
        body = f"{zlib.crc32(text.encode())} {text}"
        with suppress(WorkError), self._transaction():
            self._db.execute("DELETE FROM checkpoints WHERE version LIKE 'latest %'")
            self._db.execute("INSERT INTO checkpoints VALUES (?, ?, ?)", (position, LATEST, body))

    def _seized(self, lock: sqlite3.Connection) -> bool:
        with self._guarded():
            try:
                lock.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                    return False
                raise
        return True

    def _begun(self) -> bool:
        if not 0 <= (version := self._format()) <= FORMAT:
            raise WorkError(
                f"The work in {self.folder} has format {version}, and fixfirst {__version__} reads format {FORMAT}. "
                "Open it with the version of fixfirst that wrote it, or a later one."
            )
        return bool(version)

    def _format(self) -> int:
        with self._guarded():
            return int(self._db.execute("PRAGMA user_version").fetchone()[0])

    def _migrate(self) -> None:
        """Done with the first new event, so that a folder that is only looked at may be read-only, and stays as it was.

        The events of format 1 are valid in format 2. The new number keeps an older version from misreading new ones.
        """
        if self._format() < FORMAT:
            self._db.execute("DELETE FROM checkpoints WHERE version != ?", (WRITER,))
            self._db.execute(f"PRAGMA user_version = {FORMAT}")

    def _replayed(self, state: State, until: int = 2**62) -> State:
        query = "SELECT position, kind, body FROM events WHERE position > ? AND position <= ? ORDER BY position"
        if events := self._db.execute(query, (state.position, until)).fetchall():
            state = state.copy()
        for position, kind, body in events:
            try:
                state.apply(position, *decode(kind, body))
            except (KeyError, TypeError, ValueError) as error:
                raise sqlite3.DatabaseError(f"event {position} is damaged") from error
        return state

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._guarded(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except sqlite3.Error as error:
                raise WorkError(
                    f"The journal in {self.folder} cannot be used ({error}), so nothing was changed. Check that the "
                    f"disk has room and the folder is writable; if {FILE} is damaged, restore it from a copy."
                ) from error


def saved_status(folder: str | PathLike[str]) -> Status | None:
    """The status of the work in a folder, if it has been worked out since the last answer or decision."""
    journal = Journal.open(Path(folder))
    state = journal.state()
    checkpoint = journal.checkpoint(state.taught)
    return None if checkpoint is None else state.counted(checkpoint.status)


def saved_history(folder: str | PathLike[str]) -> list[Status] | None:
    """The status after each round, if all of them have been worked out."""
    journal, history = Journal.open(Path(folder)), []
    for state in journal.past(journal.state()):
        if (checkpoint := journal.checkpoint(state.taught)) is None:
            return None
        history.append(state.counted(checkpoint.status))
    return history
