"""From a reviewer's frame to answers. A reply is taken whole or not at all."""

import json
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from typing import Any, cast, get_args

import polars as pl

from fixfirst.errors import AnswerError
from fixfirst.journal import Journal
from fixfirst.journal.events import Answer, Answered, Cells, Verdict
from fixfirst.journal.state import State
from fixfirst.loop.desk import Desk, Row
from fixfirst.loop.job import Job
from fixfirst.loop.texts import to_block, to_texts
from fixfirst.tables.cells import TRUTH, text_cells
from fixfirst.tables.frames import as_polars
from fixfirst.tables.names import listed
from fixfirst.tables.pandas_frames import is_pandas
from fixfirst.tables.schema import ANSWER, ROW

# For rows that differ in what was checked: a list of columns, or the same as JSON. Empty means all that are given.
CHECKED = "_checked"


class AnswerWarning(UserWarning):
    """The answers were saved, but something about them deserves a look."""


@dataclass(frozen=True)
class Receipt:
    """What a submit added, in rows."""

    saved: int = 0
    corrected: int = 0  # this and the next two are among the saved
    dropped: int = 0
    skipped: int = 0
    repeated: int = 0  # had this very answer already
    contradictions: int = 0  # cells, not rows: vouched for, though they break a rule


def read_reply(reply: Any, job: Job, desk: Desk, state: State) -> list[Answer]:
    frame = _frame(reply, job)
    block = job.source.cells(frame)
    rows = _rows(block, job.source.height)
    at_hand, given = desk.rows(rows, state), to_texts(block, job.schema)
    for name in job.schema.names:
        if name in frame.columns and not job.schema[name].numeric:
            _respell(name, frame.schema[name], given, at_hand, job)
    if CHECKED in frame.columns:
        given = [_only(cells, names) for cells, names in zip(given, text_cells(frame[CHECKED]), strict=True)]
    _refuse_other_ids(job.settings.id, rows, given, at_hand)
    answers: dict[int, Answer] = {}
    check = set(job.settings.check)
    for number, verdict, cells, row in zip(rows, _verdicts(block), given, at_hand, strict=True):
        checked = {name: text for name, text in cells.items() if name in check and verdict == "ok"}
        if verdict == "ok" and not checked:
            raise AnswerError(
                f"The answer to row {number} has none of the columns that can be checked ({listed(job.settings.check)})"
                f". Give the columns that were checked, corrected or not, or set {ANSWER!r} to 'drop' or 'skip'."
            )
        answer = Answer(number, verdict, row.found, checked, corrected=False)
        if answers.setdefault(number, answer) != answer:
            raise AnswerError(f"Row {number} is answered twice, in different ways. Keep one of the two.")
    edited = {n for cells, row in zip(given, at_hand, strict=True) for n in cells if cells[n] != row.shown[n]}
    if ignored := sorted(edited - check):
        message = f"Changes to {listed(ignored)} were passed over: `check` does not name them, so they are read-only."
        warnings.warn(message, AnswerWarning, stacklevel=3)
    return list(answers.values())


def save(answers: Sequence[Answer], job: Job, desk: Desk, journal: Journal) -> list[Answer]:
    """Write the answers that say something new, each joined to what was said of its row before, and return them."""
    at_hand = desk.rows([answer.row for answer in answers], journal.state())
    news: list[Answer] = []

    def decide(state: State) -> Answered | None:
        for answer, row in zip(answers, at_hand, strict=True):
            checked = state.checked(answer.row) | answer.checked if answer.verdict == "ok" else {}
            seen = row.shown if job.settings.strategy.rules_first else row.found
            joined = replace(answer, checked=checked, corrected=any(seen[n] != text for n, text in checked.items()))
            if answer.row not in state.standing or state.standing[answer.row].answer != joined:
                news.append(joined)
        return Answered(news) if news else None

    journal.append(decide)
    return news


def receipt(given: Sequence[Answer], saved: Sequence[Answer], job: Job) -> Receipt:
    """Also warns of answers that break a rule."""
    broken = contradictions(saved, job)
    if broken.height:
        row, column, value, rule = broken.row(0)
        others = f", and {broken.height - 1:,} more do likewise" if broken.height > 1 else ""
        warnings.warn(
            f"The answer {value!r} for {column!r} in row {row} breaks the rule {rule!r}{others}. An answer beats a "
            "rule, so it stands; undo it if the rule is right. `contradictions()` lists them all.",
            AnswerWarning,
            stacklevel=3,
        )
    verdicts = [answer.verdict for answer in saved]
    corrected, repeated = sum(answer.corrected for answer in saved), len(given) - len(saved)
    return Receipt(len(saved), corrected, verdicts.count("drop"), verdicts.count("skip"), repeated, broken.height)


def contradictions(answers: Sequence[Answer], job: Job) -> pl.DataFrame:
    """The checked cells that break a rule: row, column, value, rule."""
    lines = []
    if job.cleaner is not None and (by_row := {answer.row: answer for answer in answers if answer.checked}):
        truth = to_block(by_row, [answer.found | answer.checked for answer in by_row.values()], job.schema)
        for row, column, rule in job.cleaner.violations(truth).select(ROW, "column", "rule").iter_rows():
            if column in by_row[row].checked:
                lines.append((row, column, by_row[row].checked[column], rule))
    return pl.DataFrame(
        lines, {"row": pl.Int64, "column": pl.String, "value": pl.String, "rule": pl.String}, orient="row"
    )


def _frame(reply: Any, job: Job) -> pl.DataFrame:
    if not isinstance(reply, pl.DataFrame) and not is_pandas(reply):
        raise AnswerError(
            f"Answers come as a pandas or polars frame with a {ROW!r} column, like the batch; this is "
            f"{'None' if reply is None else 'of type ' + type(reply).__name__}. Nothing was saved."
        )
    headers = [str(header) for header in reply.columns]
    if ROW not in headers:
        raise AnswerError(f"The answers have no {ROW!r} column, so they belong to no row. Keep the batch's {ROW!r}.")
    if len(set(headers)) < len(headers):
        raise AnswerError(f"The answers have two columns called {max(headers, key=headers.count)!r}. Keep one.")
    known = set(job.schema.names)
    if unknown := [name for name in headers if name not in known and not name.startswith("_")]:
        raise AnswerError(
            f"The answers have columns that the table lacks: {listed(unknown)}. If they are answers to this table, "
            f"rename or remove those columns. Its own are {listed(job.schema.names)}."
        )
    return as_polars(reply)


def _only(cells: Cells, checked: str | None) -> Cells:
    try:
        return {name: cells[name] for name in json.loads(checked)} if checked else cells
    except (ValueError, TypeError, KeyError):
        raise AnswerError(
            f'{CHECKED!r} must be empty, or list columns of the answers, as in ["a", "b"]; it holds {checked!r}. '
            "Nothing was saved."
        ) from None


def _rows(block: pl.DataFrame, height: int) -> list[int]:
    rows = block[ROW].to_list()
    if unknown := [row for row in rows if not 0 <= row < height]:
        raise AnswerError(
            f"The table has no {ROW} {unknown[0]}: its rows run from 0 to {height - 1:,}. Keep the batch's {ROW!r} "
            "as it is, and check that the answers are for this table. Nothing was saved."
        )
    return rows


def _verdicts(block: pl.DataFrame) -> list[Verdict]:
    words = block[ANSWER].to_list() if ANSWER in block.columns else [None] * block.height
    verdicts = [(word or "").strip().lower() or "ok" for word in words]
    if unknown := sorted(set(verdicts) - set(get_args(Verdict))):
        raise AnswerError(
            f"{ANSWER!r} must be 'ok', 'drop', 'skip' or empty, not {listed(unknown)}. Nothing was saved."
        )
    return cast(list[Verdict], verdicts)


def _respell(name: str, dtype: pl.DataType, given: list[Cells], at_hand: list[Row], job: Job) -> None:
    """Give a reply's values the table's own text.

    A reply that holds numbers, truth values or dates has no spelling of its own, so its 1.1 confirms the table's
    "1.10", and its True joins the level "TRUE".
    """
    parse = _parser(dtype)
    levels: dict[Any, str] | None = None
    for cells, row in zip(given, at_hand, strict=True):
        text, shown = cells[name], row.shown[name]
        if text == shown or not (text or shown):
            cells[name] = shown
        elif parse is not None and (value := _parsed(parse, text)) is not None:
            if value == _parsed(parse, shown):
                cells[name] = shown
            elif job.schema[name].role == "category":
                levels = levels or {_parsed(parse, level): level for level in job.values(name).reverse()}
                cells[name] = levels.get(value, text)


def _parser(dtype: pl.DataType) -> Callable[[str], Any] | None:
    if dtype == pl.Boolean:
        return lambda text: TRUTH.get(text.lower())
    if dtype in (pl.Date, pl.Datetime):
        return datetime.fromisoformat
    return float if dtype.is_float() else Decimal if dtype.is_numeric() else None


def _parsed(parse: Callable[[str], Any], text: str | None) -> Any:
    with suppress(ValueError, ArithmeticError):
        return parse((text or "").strip())


def _refuse_other_ids(id: str | None, rows: list[int], given: list[Cells], at_hand: list[Row]) -> None:
    """A reviewer may correct an id here and there. When most differ, these are other rows."""
    if id is None:
        return
    trios = zip(rows, given, at_hand, strict=True)
    differing = [
        (row, cells[id], own.shown[id]) for row, cells, own in trios if cells.get(id, own.shown[id]) != own.shown[id]
    ]
    if len(differing) > max(2, len(rows) / 2):
        row, theirs, ours = differing[0]
        raise AnswerError(
            f"In {len(differing):,} of {len(rows):,} answers, {id!r} is not that of the row named: {ROW} {row} has "
            f"{ours!r}, and its answer {theirs!r}. The answers are for another table, or {ROW!r} was renumbered. "
            "Nothing was saved."
        )
