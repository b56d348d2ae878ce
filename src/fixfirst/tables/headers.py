"""What stands above the data in a sheet or a text file: titles, and a header of none, one or several rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from fixfirst.tables.layout import ReadOptions
from fixfirst.tables.names import listed
from fixfirst.tables.schema import MISSING_MARKERS

HEAD = 200  # the rows that the layout is judged on
MAX_TITLE_ROWS = 30
MAX_HEADER_ROWS = 3
Record = Sequence[str | None]

_FIGURE = re.compile(r"[-+$€£]*\s?\.?\d[\d.,:/ TZ%eE+-]*")  # a number or a date
_PERIOD = re.compile(r"(19|20)\d\d([-/]\d\d){0,2}|\d\d?[./]\d\d?[./](19|20)\d\d")
_GAPS = (*MISSING_MARKERS, "na", "none", "-")


@dataclass(frozen=True)
class Top:
    """The records above the data."""

    height: int
    rows: list[list[str]]  # of the header, as typed
    labels: list[str]  # one for each column
    notes: list[str]


def find_top(records: Sequence[Record], options: ReadOptions) -> Top:
    """Of records that are not all blank."""
    first = next(at for at, record in enumerate(records) if filled(record))
    start = first if options.skip_rows is not None else _after_titles(records, first)
    depth = int(has_header(records[start:]) if options.header is None else options.header)
    if depth and start > first and _groups(records[start - 1], records[start]):
        start, depth = start - 1, 2
    single = options.header is not None or options.names is not None
    while 0 < depth < MAX_HEADER_ROWS and not single and _continues(records[start:], depth):
        depth += 1
    rows = [[cell or "" for cell in record] for record in records[start : start + depth]]
    notes = []
    if titles := [cells[0] for cells in map(filled, records[:start]) if cells]:
        notes.append(f"Passed over what stands above the table ({listed(titles, 2)}); --skip-rows says otherwise.")
    if depth > 1:
        notes.append(
            f"Took {depth} rows for the header, down to {listed(filled(rows[-1]), 3)}; --header takes only one."
        )
    if depth and options.names is not None and options.header is None:
        # Names are mostly given for a file with no header, so a wrong guess would cost a row that nobody misses.
        taken = listed(filled(rows[0]), 3)
        notes.append(f"Took the first row ({taken}) for a header, and replaced it; --no-header keeps it.")
    elif depth == 1 and options.header is None and _may_be_data(_contrasts(records, start)):
        notes.append(f"Took the first row ({listed(filled(rows[0]), 3)}) for a header; --no-header keeps it as data.")
    if not depth and options.names is None:
        notes.append("Found no header, so the columns are 'column_1' and so on; --header or --names says otherwise.")
    return Top(start + depth, rows, _labels(rows), notes)


def _may_be_data(signs: list[int]) -> bool:
    return min(signs) < 0 and max(signs) <= 0


def filled(record: Record) -> list[str]:
    return [cell.strip() for cell in record if cell and cell.strip()]


def is_figure(cell: str | None) -> bool:
    return bool(cell and _FIGURE.fullmatch(cell.strip()))


def below(records: Sequence[Record], width: int) -> list[list[str]]:
    """The filled cells of each column."""
    columns = zip(*(record for record in records if len(record) == width), strict=True)
    return [filled(column) for column in columns] or [[] for _ in range(width)]


def holds_figures(cells: list[str]) -> bool:
    known = [cell for cell in cells[:20] if cell.lower() not in _GAPS]
    return sum(map(is_figure, known)) > 0.7 * len(known)


def usual_width(records: Sequence[Record]) -> int:
    return max(Counter(len(record) for record in records if filled(record)).most_common(1), default=(0, 0))[0]


def _contrast(cell: str | None, cells: list[str]) -> int:
    """2 if a cell is plainly a label for those below it, 1 if it may be, -1 if it is one of them; else 0."""
    cell, digits = (cell or "").strip(), re.compile(r"\d+")
    if cell.lower() in _GAPS or not cells:
        return 0
    if cell in cells and not _PERIOD.fullmatch(cell):
        return -1
    if holds_figures(cells):
        if _PERIOD.fullmatch(cell) and sum(bool(_PERIOD.fullmatch(other)) for other in cells) < len(cells) / 4:
            return 1
        return -1 if is_figure(cell) else 1 if digits.search(cell) else 2
    if all(map(digits.search, cells)):
        return -1 if digits.sub("9", cell) in {digits.sub("9", other) for other in cells} else 1
    return int(len(set(cells)) <= len(cells) / 3)


def _contrasts(records: Sequence[Record], at: int, gap: int = 0) -> list[int]:
    return list(map(_contrast, records[at], below(records[at + 1 + gap :], len(records[at])), strict=False))


def _after_titles(records: Sequence[Record], first: int) -> int:
    """The first record below comments, titles and names of groups.

    A sparse first row may also be a header with blank names, so it takes evidence to pass over it.
    """
    width = usual_width(records)
    counts = [len(filled(record)) for record in records]
    spanned = max(count for count, record in zip(counts, records, strict=True) if len(record) == width)
    ahead = range(first, min(len(records), first + MAX_TITLE_ROWS))
    full = next((at for at in ahead if counts[at] == spanned and len(records[at]) == width), first)
    if full > first and min(signs := _contrasts(records, full)) >= 0 and sum(signs) >= max(2, spanned / 2):
        return full
    for at in ahead:
        if counts[at] <= spanned / 2 or (len(records[at]) != width and filled(records[at])[0].startswith("#")):
            continue
        titles, signs = [above for above in records[first:at] if filled(above)], _contrasts(records, at)
        named = (2 in signs and not any(map(is_figure, records[at]))) or (min(signs) >= 0 and any(signs))
        prose = min(signs) >= 0 and all(len(cells) == 1 and " " in cells[0] for cells in map(filled, titles))
        lines = all(len(t) != width and ((len(t) == 1 and width > 2) or filled(t)[0].startswith("#")) for t in titles)
        return at if named or prose or lines or (at > first and not counts[at - 1]) else first
    return first


def _groups(upper: Record, lower: Record) -> bool:
    """Does a sparse row belong to the header below it? A title, or a name and its value, starts at the left."""
    places = [at for at, cell in enumerate(upper) if filled([cell])]
    left = next(at for at, cell in enumerate(lower) if filled([cell]))
    return len(upper) == len(lower) and places not in ([], [left], [left, left + 1]) and max(places) > left


def _continues(records: Sequence[Record], at: int) -> bool:
    """Is this record one more row of the header: units, a survey's sub-questions, names under their groups?"""
    if len(records) < at + 4 or len(records[at]) != len(records[0]):
        return False
    record, columns = records[at], below(records[at + MAX_HEADER_ROWS :], len(records[at]))
    signs, cells = _contrasts(records, at, MAX_HEADER_ROWS - at - 1), filled(record)
    labels = sum(sign > 0 for sign in signs)
    if min(signs) < 0 or not labels or labels < 0.6 * sum(cell.lower() not in _GAPS for cell in cells):
        return False
    rest = sum(map(bool, map(filled, records[at + MAX_HEADER_ROWS :])))
    hollow = any(not filled([cell]) and len(column) == rest for cell, column in zip(record, columns, strict=True))
    grouped = len(set(filled(records[0]))) < sum(map(bool, columns))
    repeats = len(set(cells)) < len(cells)
    return (2 in signs and (hollow or grouped or labels >= 3)) or (labels >= 2 and hollow + grouped + repeats >= 2)


def _labels(rows: list[list[str]]) -> list[str]:
    """A row that tells all columns apart names them. Otherwise a column of a group has the group's name too."""
    if len(rows) < 2:
        return rows[0] if rows else []
    columns = [[cell.strip() for cell in column] for column in zip(*rows, strict=True)]
    for row in rows:
        if len(set(filled(row))) == sum(map(any, columns)):
            return row
    groups: list[str] = list(accumulate((column[0] for column in columns), lambda last, cell: cell or last))
    sizes = Counter(group for group, column in zip(groups, columns, strict=True) if column[1])
    return [
        " ".join(filled([group, column[1]])) if column[1] and (sizes[group] > 1 or not column[0]) else column[0]
        for group, column in zip(groups, columns, strict=True)
    ]


def has_header(records: Sequence[Record]) -> bool:
    """Is the first record a header? It is, unless it looks like the rows below it."""
    top = [(cell or "").strip() for cell in records[0]]
    others = [record for record in records[1:] if filled(record) != filled(top)]
    columns = [(name, cells) for name, cells in zip(top, below(others, len(top)), strict=True) if name and cells]
    figures = [name for name, cells in columns if holds_figures(cells)]
    recurring = [name in cells for name, cells in columns if not holds_figures(cells)]
    if not figures:
        return sum(recurring) <= max(1, len(recurring) / 2)
    if any(not is_figure(name) and name.lower() not in _GAPS for name in figures):
        return True
    if recurring:
        counted = all(map(str.isdecimal, figures)) and all(int(a) < int(b) for a, b in pairwise(figures))
        return not any(recurring) and (counted or all(_contrast(n, cells) > 0 for n, cells in columns if n in figures))
    # All figures. Years, and the 0, 1, 2 of an unnamed frame, rise by even steps.
    steps = {int(b) - int(a) for a, b in pairwise(figures)} if all(map(str.isdecimal, figures)) else set()
    return not all(top) or (len(steps) == 1 and min(steps) > 0)
