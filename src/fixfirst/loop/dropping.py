"""The rows that the cleaned table leaves out, and the twins that are shown beside a row."""

import threading
from functools import cached_property

import polars as pl

from fixfirst.journal.standing import VERDICT
from fixfirst.journal.state import State
from fixfirst.loop.desk import Desk
from fixfirst.loop.job import Job
from fixfirst.loop.ledgers import Ledgers
from fixfirst.loop.repairs import answer_source
from fixfirst.patterns import Pattern
from fixfirst.tables.schema import ROW
from fixfirst.unwanted import Drops, Links, find_links, fit_drops
from fixfirst.unwanted.describing import drop_patterns, to_drop

DROPPED = pl.Schema({ROW: pl.Int64, "source": pl.String, "confidence": pl.Float64})
LINKED_UNASKED = 1_000_000  # a longer table is searched for twins, beyond its sample, only once a row is dropped


def as_dropped(claims: pl.DataFrame) -> pl.DataFrame:
    return claims.with_columns(source="learned: " + pl.col("pattern")).select(DROPPED.names())


class Dropping:
    """It has its own lock, so nothing here waits for the strategy."""

    def __init__(self, job: Job, desk: Desk) -> None:
        self._job, self._ledgers, self._lock = job, Ledgers(job, desk), threading.Lock()
        self._latest: tuple[int, Drops] | None = None

    def drops(self, state: State) -> Drops | None:
        """None until a row is dropped."""
        if not _dropped(state):
            return None
        with self._lock:
            if self._latest is None or self._latest[0] != state.taught:
                work, ledger = self._job.work, self._ledgers.of(state)
                given = work.sample, work.schema, ledger.answers, ledger.decisions
                self._latest = state.taught, fit_drops(*given, links=self._links, engine=work.engine)
            return self._latest[1]

    def rows(self, state: State, confidence: float) -> pl.DataFrame:
        """Those that the reviewer dropped, and those that a pattern is sure enough of: `_row`, source, confidence."""
        lines = [(row, answer_source(state.standing[row], VERDICT), 1.0) for row in _dropped(state)]
        answered = pl.DataFrame(lines, DROPPED, orient="row")
        if (drops := self.drops(state)) is None:
            return answered
        return pl.concat([answered, *map(as_dropped, self._job.work.engine.fold(to_drop, (drops, confidence)))])

    def patterns(self, state: State, confidence: float) -> list[Pattern]:
        drops = self.drops(state)
        return [] if drops is None else drop_patterns(drops, self._job.work.engine, confidence)

    def twins(self, rows: list[int], state: State) -> dict[int, int]:
        whole = self._job.source.height <= LINKED_UNASKED or _dropped(state)
        pairs = (self._links if whole else self._links_in_sample).select("earlier", "later")
        found = dict(pairs.filter(pl.col("earlier").is_in(rows)).reverse().iter_rows())
        found |= dict(pairs.filter(pl.col("later").is_in(rows)).select("later", "earlier").iter_rows())
        return {row: found[row] for row in rows if row in found}

    @cached_property
    def _links(self) -> Links:
        return find_links(self._job.work.sample, self._job.schema, self._job.work.engine)

    @cached_property
    def _links_in_sample(self) -> Links:
        return find_links(self._job.work.sample, self._job.schema)


def _dropped(state: State) -> list[int]:
    return [answer.row for answer in state.answers if answer.verdict == "drop"]
