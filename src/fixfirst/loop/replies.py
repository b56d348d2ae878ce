"""From a reviewer's frame to answers. A reply is taken whole or not at all."""

import json
import unicodedata
import warnings
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any, cast, get_args

import polars as pl

from fixfirst.errors import AnswerError
from fixfirst.journal.events import Answer, Verdict
from fixfirst.journal.state import State
from fixfirst.loop.desk import Desk
from fixfirst.loop.job import Job
from fixfirst.loop.texts import text_frame
from fixfirst.tables.cells import TRUTH, text_cells
from fixfirst.tables.frames import as_polars
from fixfirst.tables.names import listed
from fixfirst.tables.pandas_frames import is_pandas
from fixfirst.tables.schema import ANSWER, ROW

# For rows that differ in what was checked: a list of columns, or the same as JSON. Empty means all that are given.
CHECKED = "_checked"
BY = "_by"  # who answered each row, unless one name is given for all
LONGEST_NAME = 100

Texts = list[str | None]


class AnswerWarning(UserWarning):
    """The answers were saved, but something about them deserves a look."""


@dataclass(frozen=True)
class Reply:
    """A reviewer's frame, checked and in the table's own spelling. The lists are aligned."""

    rows: list[int]
    verdicts: list[Verdict]
    names: list[str | None]  # of the reviewer of each row
    cells: dict[str, Texts]  # of the columns that can be checked
    vouched: list[Collection[str]]  # those of them that each row vouches for
    shown: dict[str, Texts]  # as a batch shows them


def reviewer_name(by: object) -> str | None:
    """A name as it is kept. One that is typed again with other spacing or other Unicode is the same name."""
    if by is None:
        return None
    name = " ".join(unicodedata.normalize("NFC", by).split()) if isinstance(by, str) else ""
    if not 0 < len(name) <= LONGEST_NAME or any(unicodedata.category(each) in ("Cc", "Cs") for each in name):
        raise AnswerError(
            f"A reviewer's name is text of 1 to {LONGEST_NAME} characters, such as 'ann'; it was {by!r:.120}. "
            "Nothing was saved."
        )
    return name


def parse_reply(reply: Any, by: str | None, job: Job, show: Callable[[list[int]], pl.DataFrame]) -> Reply:
    """`show` gives rows as a batch shows them, in a frame of text."""
    frame = _frame(reply, job)
    block = job.source.cells(frame)
    rows, verdicts = _rows(block, job.source.height), _verdicts(block)
    columns, table = [column for column in job.schema.columns if column.name in frame.columns], show(rows)
    shown = {column.name: table[column.name].to_list() for column in columns}
    given = {column.name: block.select(column.text()).to_series().to_list() for column in columns}
    for name in (column.name for column in columns if not column.numeric):
        given[name] = _respelled(name, frame.schema[name], given[name], shown[name], job)
    lists = text_cells(frame[CHECKED]).to_list() if CHECKED in frame.columns else [None] * len(rows)
    meant = {text: _meant(text, list(given)) for text in dict.fromkeys(lists)}

    def edits(name: str) -> list[int]:
        return [at for at, text in enumerate(lists) if given[name][at] != shown[name][at] and name in meant[text]]

    if (id := job.settings.id) is not None and id in given:
        _refuse_other_ids(id, len(rows), [(rows[at], given[id][at], shown[id][at]) for at in edits(id)])
    check = job.settings.check
    checkable = {text: [name for name in names if name in check] for text, names in meant.items()}
    vouched: list[Collection[str]] = [checkable[t] if v == "ok" else () for t, v in zip(lists, verdicts, strict=True)]
    if empty := [row for row, v, names in zip(rows, verdicts, vouched, strict=True) if v == "ok" and not names]:
        raise AnswerError(
            f"The answer to row {empty[0]} has none of the columns that can be checked ({listed(check)})"
            f". Give the columns that were checked, corrected or not, or set {ANSWER!r} to 'drop' or 'skip'."
        )
    if ignored := sorted(name for name in given if name not in check and edits(name)):
        message = f"Changes to {listed(ignored)} were passed over: `check` does not name them, so they are read-only."
        warnings.warn(message, AnswerWarning, stacklevel=4)
    cells = {name: texts for name, texts in given.items() if name in check}
    return Reply(rows, verdicts, _names(frame, by), cells, vouched, shown)


def read_reply(reply: Any, job: Job, desk: Desk, state: State, by: str | None = None) -> list[Answer]:
    def show(rows: list[int]) -> pl.DataFrame:
        return text_frame(rows, [row.shown for row in desk.rows(rows, state)], job.schema)

    given = parse_reply(reply, by, job, show)
    answers: dict[tuple[int, str | None], Answer] = {}
    for at, (number, row) in enumerate(zip(given.rows, desk.rows(given.rows, state), strict=True)):
        checked = {name: given.cells[name][at] for name in given.vouched[at]}
        answer = Answer(number, given.verdicts[at], row.found, checked, corrected=False, by=given.names[at])
        if answers.setdefault((number, answer.by), answer) != answer:
            raise answered_twice(number)
    return list(answers.values())


def answered_twice(row: int) -> AnswerError:
    return AnswerError(f"Row {row} is answered twice, in different ways. Keep one of the two.")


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


def _meant(checked: str | None, given: list[str]) -> list[str]:
    """The columns that a cell of `_checked` stands for."""
    with suppress(ValueError, TypeError):
        if set(names := list(json.loads(checked)) if checked else given) <= set(given):
            return names
    raise AnswerError(
        f'{CHECKED!r} must be empty, or list columns of the answers, as in ["a", "b"]; it holds {checked!r}. '
        "Nothing was saved."
    )


def _names(frame: pl.DataFrame, by: str | None) -> list[str | None]:
    if by is not None or BY not in frame.columns:
        return [reviewer_name(by)] * frame.height
    texts = text_cells(frame[BY]).fill_null("").to_list()
    names = {text: reviewer_name(text.strip() or None) for text in dict.fromkeys(texts)}
    return [names[text] for text in texts]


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


def _respelled(name: str, dtype: pl.DataType, given: Texts, table: Texts, job: Job) -> Texts:
    """Give a reply's values the table's own text.

    A reply that holds numbers, truth values or dates has no spelling of its own, so its 1.1 confirms the table's
    "1.10", and its True joins the level "TRUE".
    """
    parse = _parser(dtype)
    levels: dict[Any, str] | None = None
    texts = list(given)
    for at, (text, shown) in enumerate(zip(given, table, strict=True)):
        if text == shown or not (text or shown):
            texts[at] = shown
        elif parse is not None and (value := _parsed(parse, text)) is not None:
            if value == _parsed(parse, shown):
                texts[at] = shown
            elif job.schema[name].role == "category":
                levels = levels or {_parsed(parse, level): level for level in job.values(name).reverse()}
                texts[at] = levels.get(value, text)
    return texts


def _parser(dtype: pl.DataType) -> Callable[[str], Any] | None:
    if dtype == pl.Boolean:
        return lambda text: TRUTH.get(text.lower())
    if dtype in (pl.Date, pl.Datetime):
        return datetime.fromisoformat
    return float if dtype.is_float() else Decimal if dtype.is_numeric() else None


def _parsed(parse: Callable[[str], Any], text: str | None) -> Any:
    with suppress(ValueError, ArithmeticError):
        return parse((text or "").strip())


def _refuse_other_ids(id: str, rows: int, differing: list[tuple[int, str | None, str | None]]) -> None:
    """A reviewer may correct an id here and there. When most differ, these are other rows."""
    if len(differing) > max(2, rows / 2):
        row, theirs, ours = differing[0]
        raise AnswerError(
            f"In {len(differing):,} of {rows:,} answers, {id!r} is not that of the row named: {ROW} {row} has "
            f"{ours!r}, and its answer {theirs!r}. The answers are for another table, or {ROW!r} was renumbered. "
            "Nothing was saved."
        )
