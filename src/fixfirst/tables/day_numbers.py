"""Columns of dates that have lost their format, and show a spreadsheet's day numbers: 45322 for 31 January 2024."""

import re
import shlex

import polars as pl

from fixfirst.tables.dates import DAY_NUMBER

RECENT = (36_526, 51_136)  # the years 2000 to 2039

_DATED = re.compile(
    r"(?<!\bto )\b(?:\w*(?:birth|start|end|order|due)date|date|datetime|timestamp|\w*datum"
    r"|fecha|dob|birthday|deadline)\b"
    r"|\w (?:at|on|dt)$|^(?:day|born|joined|created|updated|modified|opened|closed|hired|registered|started|ended)$"
)


def are_day_numbers(name: str, cells: pl.Series) -> bool:
    """Only the name tells such numbers from amounts. The cells are filled, and text."""
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)).lower()
    return bool(_DATED.search(words)) and cells.str.contains(DAY_NUMBER).sum() > 0.9 * len(cells)


def day_number_notes(frame: pl.DataFrame) -> list[str]:
    """For the first rows of a frame of text."""
    notes = []
    for column in frame:
        cells = column.drop_nulls().str.strip_chars()
        if not cells.str.contains(DAY_NUMBER).any():
            continue
        lead = f"{column.name!r} holds numbers such as {cells.filter(cells.str.contains(DAY_NUMBER))[0]}, which"
        days = cells.cast(pl.Float64, strict=False).fill_null(0)
        if are_day_numbers(column.name, cells):
            option = shlex.quote(f"{column.name}=number")
            notes.append(f"{lead} are taken for a spreadsheet's day numbers; --role {option} says otherwise.")
        elif days.n_unique() > 2 and days.is_between(*RECENT).mean() > 0.9:  # type: ignore[operator]
            option = shlex.quote(f"{column.name}=date")
            notes.append(f"{lead} may be a spreadsheet's day numbers. They are read as dates with --role {option}.")
    return notes
