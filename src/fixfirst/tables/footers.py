"""What stands below the data in a sheet or a text file, and rows among the data that may be something else."""

import re
from collections.abc import Sequence

import polars as pl

from fixfirst.tables.headers import HEAD, Record, below, filled, holds_figures, is_figure
from fixfirst.tables.names import listed
from fixfirst.tables.numbers import number_style, read_numbers

MAX_FOOTER_ROWS = 30
SUMMED_COLUMNS = 8  # enough to tell a row of totals
MARKED = re.compile(r"(?i)[*#†‡©¹²³`]|\(\d+ rows|(?:notes?|sources?|quelle|fuente)\b[^:]{0,10}:")

_TOTAL = r"(?i)^\s*(?:grand |sub-? ?)?(?:totals?|sum)\b"
_SUMMARY = re.compile(r"(?i)(?:(?:grand )?totals?|sum|average|mean|median|count|min|max)\w*:?")


def find_footer(body: pl.DataFrame, given: int | None) -> tuple[int, list[str]]:
    """How many rows of text cells are above any totals and footnotes, and the first words of those."""
    last = body.tail(MAX_FOOTER_ROWS + HEAD).rows()
    while last and not filled(last[-1]):
        last.pop()
    offset = max(0, body.height - MAX_FOOTER_ROWS - HEAD)
    if given is not None:
        return max(0, offset + len(last) - given), []
    if offset + len(last) < 4 or body.width < 2:
        return body.height, []
    end = _first_footnote(last)
    rows = [at for at in range(end) if filled(last[at])]
    for at in reversed(rows[3:][-4:]):
        if _sums(body.head(offset + at), last[at]):
            end = at
        elif not _SUMMARY.fullmatch(filled(last[at])[0]):
            break
    cut = [cells[0] for cells in map(filled, last[end:]) if cells]
    return (offset + end if cut else body.height), cut


def footer_notes(cut: Sequence[str]) -> list[str]:
    note = f"Left out what stands below the table ({listed(cut, 3)}); --skip-footer says otherwise."
    return [note] if cut else []


def _first_footnote(records: Sequence[Record]) -> int:
    """A last row with one cell may be data with gaps, so it must be set apart, or be unlike its column."""
    start = len(records)
    while start and (len(filled(records[start - 1])) <= 1 or _is_source(filled(records[start - 1]))):
        start -= 1
    if start < 3 or len(records) - start > MAX_FOOTER_ROWS:
        return len(records)
    columns, dense = below(records[:start], len(records[0])), all(len(filled(r)) != 1 for r in records[:start])
    for at in range(start, len(records)):
        for cell, cells in zip(records[at], columns, strict=True):
            if (cell := (cell or "").strip()) and cell not in cells and not is_figure(cell):
                words = max((len(other.split()) for other in cells), default=0)
                marked = MARKED.match(cell) and not any(map(MARKED.match, cells))
                odd = len(cell.split()) > max(2, 1.5 * words) or holds_figures(cells) or _SUMMARY.fullmatch(cell)
                if marked or (dense and (odd or (at > start and not filled(records[at - 1])))):
                    return at
    return len(records)


def _is_source(cells: list[str]) -> bool:
    return len(cells) == 2 and cells[0].endswith(":") and bool(MARKED.match(cells[0]))


def _sums(above: pl.DataFrame, record: Record) -> bool:
    """Is the record the total of the rows above it, under whatever label?"""
    cells = [(cell or "").strip() for cell in record]
    head = [row for row in above.head(HEAD).rows() if filled(row)]
    columns = below(head, above.width)
    amounts = [at for at, cell in enumerate(cells) if re.match(r"\W{0,2}\d", cell)]
    words = [at for at, cell in enumerate(cells) if cell and at not in amounts]
    if not amounts or any(cells[at] in columns[at] for at in words):
        return False
    hollow = any(not cell and len(column) == len(head) for cell, column in zip(cells, columns, strict=True))
    named = [at for at in words if _SUMMARY.fullmatch(cells[at])]
    if named and (hollow or holds_figures(columns[named[0]])):
        return True
    errors = [_error(above.to_series(at), cells[at]) for at in amounts[:SUMMED_COLUMNS]]
    exact, rounded = sum(error < 1e-6 for error in errors), sum(error < 2e-3 for error in errors)
    labelled = bool(named) or (len(head) >= 5 and (bool(words) or hollow))
    return rounded >= max(2, len(errors) / 2) or (labelled and exact >= max(1, len(errors) / 3))


def _error(column: pl.Series, cell: str) -> float:
    """How far the cell is from the column's sum, as a share of that."""
    mark, unit = number_style(pl.concat([column.head(HEAD), pl.Series(column.name, [cell])]))
    total, some = (read_numbers(cells, mark or ".", unit) for cells in (pl.Series([cell]), column.head(HEAD)))
    if total[0] is None or (some != 0).sum() < 3 or not (some.abs() < abs(total[0])).all():
        return 1.0
    return float(abs(read_numbers(column, mark or ".", unit).sum() / total[0] - 1))


def doubtful_rows(frame: pl.DataFrame) -> list[str]:
    """Notes on rows that may not be data. They stay in the table, where a reviewer can drop them."""
    if frame.height < 4:
        return []
    notes, way_out = [], "If so, delete it or answer 'drop'."
    first, *head = frame.head(20).rows()
    for labels in frame[:, :2]:
        if 0 < len(totals := labels.filter(labels.str.contains(_TOTAL))) <= frame.height / 3:
            others = f", like {len(totals) - 1:,} more," if len(totals) > 1 else ""
            notes.append(f"The row {totals[-1][:60]!r}{others} looks like a row of totals. {way_out}")
            break
    if not notes and frame.height <= 100_000 and _sums(frame[1:], first):
        notes.append(f"The first row ({filled(first)[0][:60]!r}) looks like a row of totals. {way_out}")
    figures = [top for top, cells in zip(first, below(head, frame.width), strict=True) if holds_figures(cells)]
    if len(filled(figures)) > 1 and not re.search(r"\d", "".join(filled(figures))):
        notes.append(f"The first row has no figures, and looks like a row of units or of names. {way_out}")
    counts = [len(filled(row)) for row in frame.tail(HEAD).rows()]
    if counts[-1] == 1 and frame.width > 2 and min(counts[:-3], default=0) > 1:
        notes.append(f"The last row has only one cell, and may be a footnote. {way_out}")
    return notes
