"""The rows under review, kept at hand so that saving one answer never reads a large table."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fixfirst.journal.events import Cells
from fixfirst.journal.state import State
from fixfirst.loop.job import Job, through_rules
from fixfirst.loop.texts import to_block, to_texts
from fixfirst.tables.patches import PATCH
from fixfirst.tables.schema import ROW


class Row(NamedTuple):
    found: Cells  # as loaded
    shown: Cells  # to the reviewer: after the rules


class Desk:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._rows: dict[int, Row] = {}

    def rows(self, wanted: Sequence[int], state: State) -> list[Row]:
        if any(row not in self._rows for row in wanted):
            # Whoever asks for one row of a batch will ask for the others, and one read costs little more.
            self._fetch([row for row in dict.fromkeys([*wanted, *state.waiting()]) if row not in self._rows], state)
        return [self._rows[row] for row in wanted]

    def batch(self, wanted: Sequence[int], state: State, *, answered: bool = False) -> Any:
        """The rows as shown, or as answered, in the user's kind of frame."""
        lines = [
            (number, name, text, "", 1.0)
            for number, row in zip(wanted, self.rows(wanted, state), strict=True)
            for name, text in (row.shown | state.checked(number) if answered else row.shown).items()
            if text != row.found[name]
        ]
        rows = np.array(wanted, np.int64)
        return self._job.source.batch(rows, pl.DataFrame(lines, PATCH, orient="row"))

    def _fetch(self, rows: list[int], state: State) -> None:
        job = self._job
        found = {row: state.standing[row].answer.found for row in rows if row in state.standing}
        if unread := [row for row in rows if row not in found]:
            found.update(zip(unread, to_texts(job.source.take(np.array(unread)), job.schema), strict=True))
        shown = found
        if job.rules is not None:
            block = through_rules(job.cleaner, to_block(found, list(found.values()), job.schema))
            shown = dict(zip(block[ROW], to_texts(block, job.schema), strict=True))
        self._rows.update({row: Row(found[row], shown[row]) for row in rows})
