"""A batch file beside the answers that are saved already."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from fixfirst.journal.events import Answer, Cells
from fixfirst.loop.internals import Internals
from fixfirst.loop.replies import BY, AnswerWarning
from fixfirst.loop.texts import to_texts
from fixfirst.tables.names import listed
from fixfirst.tables.schema import ANSWER, ROW

if TYPE_CHECKING:
    from fixfirst.loop import Loop


def _beside(loop: Loop, reply: pl.DataFrame) -> Iterator[tuple[int, str, Cells, list[Answer]]]:
    """Each line's row, verdict and checked cells, as the journal would hold them, and the row's answers so far."""
    texts = to_texts(loop.source.cells(reply), loop.schema)
    check, pasts = Internals(loop).check, Internals(loop).past_answers(reply)
    for row, word, cells, past in zip(reply[ROW], reply[ANSWER], texts, pasts, strict=True):
        verdict = (word or "ok").lower()
        checked = {name: cells[name] or None for name in check if name in cells and verdict == "ok"}
        yield row, verdict, checked, past


def _news(cells: Cells, past: list[Answer]) -> Cells:
    """The cells that no answer has given so."""
    said = {(name, text or None) for answer in past for name, text in answer.checked.items()}
    return {name: text for name, text in cells.items() if (name, text) not in said}


def _own(past: list[Answer], by: str | None) -> list[Answer]:
    """Only a reviewer's own correction outdates their answer. Anyone's does, if the answer has no name."""
    own = [answer for answer in past if answer.by == by]
    return [*own, past[-1]] if own and by is None else own


def unsubmitted(loop: Loop, reply: pl.DataFrame) -> list[int]:
    lines = _beside(loop, reply)
    return [row for row, verdict, cells, past in lines if _news(cells, past) or all(a.verdict != verdict for a in past)]


def without_outdated(loop: Loop, reply: pl.DataFrame, path: Path) -> pl.DataFrame:
    """What the file says that was saved once and has been corrected since gives way to the correction."""
    lines, outdated = [], []
    for line, (row, verdict, cells, past) in zip(reply.to_dicts(), _beside(loop, reply), strict=True):
        past = _own(past, line.get(BY))
        news, present = _news(cells, past), past[-1].checked if past else {}
        later = {n: present[n] for n in cells.keys() & present.keys() - news.keys() if cells[n] != (present[n] or None)}
        overruled = not news and any(answer.verdict == verdict for answer in past) and past[-1].verdict != verdict
        if later or overruled:
            outdated.append(row)
        if news or not (later or overruled):
            lines.append(line | later)
    if outdated:
        warnings.warn(
            f"The answers of {path.name} to {ROW} {listed(outdated, 5)} were saved before and corrected since. The "
            "corrections stand. To go back to the file's answers, undo those rows and submit it again.",
            AnswerWarning,
            stacklevel=3,
        )
    return pl.DataFrame(lines, reply.schema)
