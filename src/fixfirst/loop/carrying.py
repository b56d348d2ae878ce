"""Carrying answers over, by id, from the work on an earlier edition of the table."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from fixfirst.errors import WorkError
from fixfirst.journal.events import Answer, Cells
from fixfirst.journal.state import State
from fixfirst.loop.desk import Desk
from fixfirst.loop.folder import read
from fixfirst.loop.job import Job
from fixfirst.loop.settings import Settings
from fixfirst.tables.schema import ROW, Block, Column, Schema


def carried_answers(folder: Path, job: Job, desk: Desk, state: State) -> list[Answer]:
    """For the rows not handed out or answered here. The old table is not needed: an answer repeats its row."""
    journal, before, _, _ = read(folder)
    old_id, new_id = _ids(before, job.settings, folder)
    answers = [answer for answer in journal.state().answers if answer.found[old_id]]
    counts = Counter(answer.found[old_id] for answer in answers)
    by_id = {answer.found[old_id]: answer for answer in answers if counts[answer.found[old_id]] == 1}
    matches = pl.concat(job.loaded.fold(_with_ids, (job.schema[new_id], list(by_id))))
    taken = state.taken()
    pairs = [(row, by_id[id]) for row, id in matches.filter(pl.col("id").is_unique()).iter_rows() if row not in taken]
    shared = [name for name in job.schema.names if name in before.schema.names]
    carried = []
    for (number, old), row in zip(pairs, desk.rows([row for row, _ in pairs], state), strict=True):
        same = _unchanged(old.found, row.found, shared, before.schema, job.schema)
        checked = {n: text for n, text in old.checked.items() if n in same and n in job.settings.check}
        checked = {n: row.found[n] if text == old.found[n] else text for n, text in checked.items()}
        checked = {n: text for n, text in checked.items() if _fits(text, job.schema[n])}
        if checked or (old.verdict == "drop" and len(same) == len(shared)):
            carried.append(Answer(number, old.verdict, row.found, checked, corrected=False, carried=True, by=old.by))
    return carried


def _ids(before: Settings, now: Settings, folder: Path) -> tuple[str, str]:
    """The column of ids in each table."""
    inferred = [column.name for column in now.schema.columns if column.role == "id"]
    name = now.id or before.id or (inferred[0] if len(inferred) == 1 else None)
    old, new = (name if name in before.schema.names else before.id), name
    if old is None or new is None or new not in now.schema.names:
        raise WorkError(
            f"Answers are carried over from {folder} by a column of ids that both tables have, and none is known. "
            "Name it with id= or --id."
        )
    return old, new


def _with_ids(block: Block, wanted: tuple[Column, list[str | None]]) -> pl.DataFrame:
    column, ids = wanted
    return block.select(ROW, id=column.text()).filter(pl.col("id").is_in(pl.Series(ids, dtype=pl.String).implode()))


def _unchanged(old: Cells, new: Cells, names: Sequence[str], before: Schema, now: Schema) -> set[str]:
    """The columns that hold what was reviewed. Where either table holds numbers, "1.10" is 1.1."""

    def same_number(name: str) -> bool:
        numeric = before[name].numeric or now[name].numeric
        return numeric and _number(old[name]) is not None and _number(old[name]) == _number(new[name])

    return {name for name in names if old[name] == new[name] or same_number(name)}


def _fits(text: str | None, column: Column) -> bool:
    return text is None or not column.numeric or _number(text) is not None


def _number(text: str | None) -> float | None:
    number: float | None = pl.Series([text], dtype=pl.String).cast(pl.Float64, strict=False).item()
    return number
