"""What every part of `Loop` has: the job, its journal, and what is learned from them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fixfirst.journal import Journal
from fixfirst.journal.state import State
from fixfirst.loop import folder
from fixfirst.loop.desk import Desk
from fixfirst.loop.job import Job
from fixfirst.loop.learning import Learning
from fixfirst.tables.schema import Schema
from fixfirst.tables.source import Source

if TYPE_CHECKING:
    pass

Location = str | PathLike[str]


class Attached:
    def _attach(self, job: Job, journal: Journal) -> None:
        self._job, self._journal, self._desk = job, journal, Desk(job)
        self._learning = Learning(job, self._desk, journal)
        self._paused = threading.local()
        self._fits: dict[object, tuple[int, Any]] = {}

    @property
    def schema(self) -> Schema:
        """The `target`, the `task`, and the `columns`, each with its `name` and `role`.

        Examples
        --------
        >>> roles = {column.name: column.role for column in loop.schema.columns}
        """
        return self._job.schema

    @property
    def source(self) -> Source:
        """The table as it was read. Its `notes` say what the reader decided, such as a title line that it skipped.

        Examples
        --------
        >>> print(loop.source.notes)
        """
        return self._job.source

    @property
    def height(self) -> int:
        """The number of rows in the table.

        Examples
        --------
        >>> assert loop.height == len(dirty)
        """
        return self.source.height

    @property
    def dir(self) -> Path | None:
        """The work folder, or None.

        Examples
        --------
        >>> assert loop.dir.name == "work"
        """
        return self._journal.folder

    @property
    def position(self) -> int:
        """A number that grows with every batch, answer, undo and decision, whichever process made it.

        Examples
        --------
        >>> last_seen = loop.position
        """
        return self._journal.state().position

    def protect(self, path: Location, *, batch: bool = False) -> None:
        """Raise an error if writing to a path would overwrite the input, saved work or a batch file.

        Parameters
        ----------
        path : path
            Where you mean to write.
        batch : bool
            Whether it is a batch that you mean to write, which may replace another.

        Examples
        --------
        >>> loop.protect("summary.csv")
        """
        self.source.protect(path, batch=batch)
        folder.protect(self.dir, path)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Inside, this thread's status, patterns, suggestions and results leave out answers that arrive meanwhile.

        Examples
        --------
        >>> with loop.paused():
        ...     status, patterns = loop.status(), loop.patterns()
        """
        outer = getattr(self._paused, "state", None)
        self._paused.state = self._lesson_state()
        try:
            yield
        finally:
            self._paused.state = outer

    def _lesson_state(self) -> State:
        return getattr(self._paused, "state", None) or self._journal.state()
