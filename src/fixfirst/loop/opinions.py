"""Taking an untrusted reviewer's values. They may cover the whole table, so they are handled by column."""

import warnings
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from fixfirst.arrays import lottery
from fixfirst.journal import Journal
from fixfirst.journal.events import Opined
from fixfirst.journal.opinions import latest, only
from fixfirst.journal.state import State
from fixfirst.loop.job import Job, through_rules
from fixfirst.loop.replies import AnswerWarning, Reply, answered_twice, parse_reply
from fixfirst.loop.saving import Receipt
from fixfirst.tables.schema import ROW

NAMELESS = "opinions"  # opinions are weighed by who gave them, so those without a name share this one


def read_opinions(reply: Any, job: Job, by: str | None) -> Reply:
    given = parse_reply(reply, by, job, partial(shown_texts, job))
    if "drop" in given.verdicts:
        warnings.warn("An opinion cannot drop a row, so 'drop' was taken as 'skip'.", AnswerWarning, stacklevel=3)
    return given


def shown_texts(job: Job, rows: list[int]) -> pl.DataFrame:
    """Rows as a batch shows them, in a frame of text. Unlike the desk, this keeps none of them."""
    block = through_rules(job.cleaner, job.source.take(np.unique(np.array(rows, np.int64))))
    texts = block.select(ROW, *(column.text() for column in job.schema.columns))
    return pl.Series(ROW, rows, pl.Int64).to_frame().join(texts, on=ROW, maintain_order="left")


def save_opinions(given: Reply, journal: Journal) -> Receipt:
    """Write those that say something new: one event for each reviewer."""
    places: dict[str, dict[int, int]] = {}
    for at, (row, by) in enumerate(zip(given.rows, given.names, strict=True)):
        first = places.setdefault(by or NAMELESS, {}).setdefault(row, at)
        if first != at and _line(given, first) != _line(given, at):
            raise answered_twice(row)
    saved: list[int] = []
    for by, at_row in places.items():
        event = journal.append(partial(_news, _opined(given, by, list(at_row.values()))))
        saved += [at_row[row] for row in event.rows] if isinstance(event, Opined) else []
    corrected = sum(any(given.cells[n][at] != given.shown[n][at] for n in given.vouched[at]) for at in saved)
    skipped = sum(not given.vouched[at] for at in saved)
    return Receipt(len(saved), corrected, skipped=skipped, repeated=sum(map(len, places.values())) - len(saved))


def opinion_order(job: Job, state: State, passed: Iterable[int] = ()) -> Iterator[int]:
    """The rows in the order in which to ask for opinions, less those `passed`.

    First come the rows that people were given, which show how far the opinions can be believed; then the sample that
    learning reads, in random order, so that a cap leaves a fair share of it; then the rest of a large table.
    """
    passed = set(passed)
    sample = job.sample[ROW].to_numpy()
    shuffled = sample[np.argsort(lottery(job.settings.seed, "opinions", sample))].tolist()
    for row in chain(state.standing, state.rounds, shuffled, range(job.source.height)):
        if row not in passed:
            passed.add(row)
            yield row


def _line(given: Reply, at: int) -> dict[str, str | None]:
    return {name: given.cells[name][at] for name in given.vouched[at]}


def _opined(given: Reply, by: str, places: list[int]) -> Opined:
    cells = {name: [texts[at] for at in places] for name, texts in given.cells.items()}
    gaps = {name: [given.rows[at] for at in places if name not in given.vouched[at]] for name in cells}
    return Opined(by, [given.rows[at] for at in places], cells, {name: rows for name, rows in gaps.items() if rows})


def _news(opined: Opined, state: State) -> Opined | None:
    rows = set(opined.rows)
    if earlier := [each for each in state.opined(opined.by) if not rows.isdisjoint(each.rows)]:
        new, before = rows.difference(*(each.rows for each in earlier)), latest(earlier)
        for name, values in latest([opined]).items():
            new.update(row for row, _ in values.items() - before.get(name, {}).items())
        opined = only(opined, [row in new for row in opined.rows])
    return opined if opined.rows else None
