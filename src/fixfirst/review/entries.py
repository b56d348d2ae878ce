"""What a reviewer types, judged by the role of its column. An answer is taken for the truth, so a slip spreads."""

from dataclasses import dataclass
from datetime import datetime
from difflib import get_close_matches

import polars as pl

from fixfirst.loop import Loop
from fixfirst.loop.internals import Internals
from fixfirst.tables.schema import Column

COMPLETIONS = 8


@dataclass(frozen=True)
class Entry:
    text: str  # as the cell will hold it
    refusal: str | None = None
    question: str | None = None  # it may be meant, but must be confirmed
    nearest: tuple[str, ...] = ()


def completions(loop: Loop, name: str, typed: str) -> list[str]:
    """The values that equal what was typed, then those that begin with it, then those that contain it."""
    values, start = loop.values(name, containing=typed), typed.lower()
    return sorted(values, key=lambda v: (v != typed, v.lower() != start, not v.lower().startswith(start)))[:COMPLETIONS]


def judge(loop: Loop, name: str, text: str, *, complete: bool = False) -> Entry:
    """With `complete`, the beginning of exactly one category stands for it."""
    column = loop.schema[name]
    if column.role in ("number", "date"):
        return _measurement(loop, column, text)
    if column.role != "category" or text in (known := loop.values(name)):
        return Entry(text)
    start = text.strip().lower()
    meant = [v for v in known if v.lower() == start] or [v for v in known if v.lower().startswith(start)]
    if complete and len(meant) == 1:
        return Entry(meant[0])
    if any(Internals(loop).checked(row).get(name) == text for row in loop.verdicts()):
        return Entry(text)
    kind = "class" if name == loop.schema.target else "value"
    nearest = (meant or get_close_matches(text, known))[:COMPLETIONS]
    return Entry(text, question=f"“{text}” would be a new {kind} of {name}.", nearest=tuple(nearest))


def _measurement(loop: Loop, column: Column, text: str) -> Entry:
    value = column.read(pl.Series([text]))
    if value.item() is not None:  # a column of text keeps the reviewer's spelling; a typed one has none
        return Entry(text if loop.source.dtypes[column.name] == pl.String else column.spell(value).item())
    if text in loop.values(column.name, containing=text):
        return Entry(text, question=f"“{text}” is not a {column.role}, though other rows hold it too.")
    example = column.spell(pl.Series([datetime(2024, 12, 31) if column.role == "date" else 12.5])).item()
    return Entry(text, refusal=f"“{text}” is not a {column.role}. Type one such as {example}, or choose Missing.")
