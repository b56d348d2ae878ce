"""Where the table starts in a sheet or a text file, and whether it has a header."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from fixfirst.errors import TableError
from fixfirst.tables.names import distinct_names, listed
from fixfirst.tables.schema import MISSING_MARKERS

HEAD = 200  # the rows that the layout is judged on
MAX_TITLE_ROWS = 30
Record = Sequence[str | None]

_FIGURE = re.compile(r"[-+$€£]*\s?\.?\d[\d.,:/ TZ%eE+-]*")  # a number or a date
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum)\b", re.IGNORECASE)
_DATED = re.compile(r"(?<![A-Za-z])(?i:date)(?![a-z])|[a-z]Date(?![a-z])")
_DAY_NUMBER = re.compile(r"[2-5]\d{4}(\.\d+)?")  # 1954 to 2064, as a spreadsheet counts days


@dataclass(frozen=True)
class ReadOptions:
    """What settles a file that could be read in more than one way. None: as the file shows."""

    delimiter: str | None = None
    encoding: str | None = None  # UTF-8 unless given; never guessed
    header: bool | None = None
    skip_rows: int | None = None  # lines, or rows of the sheet, above the table
    names: Sequence[str] | None = None  # for a file with no header, or in place of its header
    sheet: str | int | None = None  # a name, or a position from 1


@dataclass(frozen=True)
class Layout:
    """What an export needs in order to write the table as it came, and what the reader has to tell."""

    headers: Sequence[str] = ()  # as typed, blank and repeated ones included; empty: the columns' names
    headed: bool = True
    untyped: bool = False  # the file had no types: its numbers are text
    notes: Sequence[str] = ()
    delimiter: str = ","  # of a .csv export
    marked: bool = False  # by a byte-order mark, without which Excel garbles UTF-8


def _filled(record: Record) -> list[str]:
    return [cell.strip() for cell in record if cell and cell.strip()]


def _is_figure(cell: str | None) -> bool:
    return bool(cell and _FIGURE.fullmatch(cell.strip()))


def _below(records: Sequence[Record], width: int) -> list[list[str]]:
    """The filled cells of each column."""
    return [_filled(column) for column in zip(*(record for record in records if len(record) == width), strict=True)]


def _holds_figures(cells: list[str]) -> bool:
    return sum(map(_is_figure, cells[:20])) > 0.7 * len(cells[:20])


def usual_width(records: Sequence[Record]) -> int:
    return max(Counter(len(record) for record in records if _filled(record)).most_common(1), default=(0, 0))[0]


def title_rows(records: Sequence[Record]) -> int:
    """How many records stand above the table: blank ones, comments, titles, and group names over the header.

    A sparse first row may also be a header with blank names, so it takes evidence to pass over it.
    """
    width = usual_width(records)
    spanned = max((len(_filled(record)) for record in records if len(record) == width), default=0)
    first = next((at for at, record in enumerate(records) if _filled(record)), 0)
    for at, record in enumerate(records[first:MAX_TITLE_ROWS], first):
        filled = _filled(record)
        comment = len(record) != width and filled and filled[0].startswith("#")
        if comment or len(filled) <= spanned / 2:
            continue
        titles = [above for above in records[first:at] if _filled(above)]
        named = any(
            _holds_figures(cells) and top and not _is_figure(top)
            for top, cells in zip(record, _below(records[at + 1 :], len(record)), strict=False)
        ) and not any(map(_is_figure, filled))
        short = all((len(title) == 1 and width > 2) or _filled(title)[0].startswith("#") for title in titles)
        set_apart = at > first and not _filled(records[at - 1])
        return at if named or set_apart or (short and all(len(title) != width for title in titles)) else first
    return first


def has_header(records: Sequence[Record]) -> bool:
    """Is the first record a header? It is, unless it looks like the rows below it."""
    top = [(cell or "").strip() for cell in records[0]]
    others = [record for record in records[1:] if _filled(record) != _filled(top)]
    columns = [(name, cells) for name, cells in zip(top, _below(others, len(top)), strict=False) if name and cells]
    figures = [name for name, cells in columns if _holds_figures(cells)]
    recurring = [name in cells for name, cells in columns if not _holds_figures(cells)]
    if not figures:
        return sum(recurring) <= max(1, len(recurring) / 2)
    if any(not _is_figure(name) and name.lower() not in (*MISSING_MARKERS, "na") for name in figures):
        return True
    if recurring:
        return not any(recurring)
    # All figures. Years, and the 0, 1, 2 of an unnamed frame, rise by even steps.
    steps = {int(b) - int(a) for a, b in pairwise(figures)} if all(map(str.isdecimal, figures)) else set()
    return not all(top) or (len(steps) == 1 and min(steps) > 0)


def table_of(body: pl.DataFrame, top: Record | None, names: Sequence[str] | None) -> tuple[pl.DataFrame, list[str]]:
    """The cells under their names, and the headers as typed. Empty rows and empty nameless columns are left out."""
    headers = [cell or "" for cell in top or ()]
    headers += [""] * (body.width - len(headers))
    kept = [at for at, column in enumerate(body) if headers[at].strip() or column.count()]
    if names is not None and len(names) == body.width:
        kept = list(range(body.width))
    frame, headers = body[:, kept], [headers[at] for at in kept]
    if names is not None:
        if len(names) != frame.width:
            given = "1 name was" if len(names) == 1 else f"{len(names)} names were"
            raise TableError(f"{given} given for {frame.width} columns. Give one for each, in order.")
        headers = list(names)
    if frame.width and all(column.has_nulls() for column in frame):
        frame = frame.filter(pl.any_horizontal(pl.all().is_not_null()))
    frame.columns = distinct_names([header.strip() for header in headers], reserved=())
    return frame, headers


def replaced_header(top: Record | None, options: ReadOptions) -> list[str]:
    """Names are mostly given for a file with no header, so a wrong guess would cost a row that nobody misses."""
    if top is None or options.names is None or options.header is not None:
        return []
    return [f"Took the first row ({listed(_filled(top), 3)}) for a header, and replaced it; --no-header keeps it."]


def notes_on(frame: pl.DataFrame, titles: Sequence[Record], headed: bool) -> list[str]:
    """What the reader decided, and rows that may not be data. These stay in the table: a reviewer can drop them."""
    notes = []
    if skipped := [filled[0] for filled in map(_filled, titles) if filled]:
        notes.append(f"Passed over what stands above the table ({listed(skipped, 2)}); --skip-rows says otherwise.")
    if not headed:
        notes.append(
            f"Found no header, so the columns are {listed(frame.columns, 2)}; --header or --names says otherwise."
        )
    if frame.height > 2:
        head = frame.head(20).cast(pl.String).rows()
        last = _filled(frame.tail(1).cast(pl.String).row(0))
        if last and _TOTAL.match(last[0]) and not any(_TOTAL.match(cell) for cell in _filled(head[0])):
            notes.append(f"The last row ({last[0]!r}) looks like a row of totals. If so, delete it or answer 'drop'.")
        figures = [
            top for top, cells in zip(head[0], _below(head[1:], frame.width), strict=True) if _holds_figures(cells)
        ]
        if len(figures) > 1 and _filled(figures) and not re.search(r"\d", "".join(_filled(figures))):
            notes.append(
                "The first row has no figures and looks like a row of units. If so, delete it or answer 'drop'."
            )
    for name in filter(_DATED.search, frame.columns):
        if (cells := _filled(frame[name].head(HEAD).cast(pl.String).to_list())) and all(
            map(_DAY_NUMBER.fullmatch, cells)
        ):
            notes.append(
                f"{name!r} holds numbers such as {cells[0]}, which may be a spreadsheet's day numbers. They are read "
                f"as dates only with --role {shlex.quote(f'{name}=date')}."
            )
    return notes
