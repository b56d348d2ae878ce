"""Writing a batch for a reviewer. A suggestion is shown beside its cell and never in it, so it cannot pass unseen."""

import csv
import io
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import polars as pl

from fixfirst.errors import TableError
from fixfirst.journal.events import Verdict
from fixfirst.loop.internals import Internals
from fixfirst.loop.replies import BY, reviewer_name
from fixfirst.sheets.incoming import keep_unsubmitted
from fixfirst.sheets.marks import GUIDE, HINTS, KEY, row_key, sheet_numbers
from fixfirst.tables.frames import as_polars
from fixfirst.tables.locations import PathLike
from fixfirst.tables.protection import is_batch
from fixfirst.tables.schema import ANSWER, ROW
from fixfirst.tables.spreadsheets import defused
from fixfirst.tables.write import atomic
from fixfirst.tables.xlsx import new_workbook, write_text

if TYPE_CHECKING:
    from fixfirst.loop import Loop

CHOICES = 100  # in a drop-down; rarer values are mostly the typos that the reviewer is there to remove
BY_LOT = "Drawn by lot, to measure the table: check every cell of this row, coloured or not."
GUIDE_LINES = (
    "How to answer",
    "1. Correct any wrong cell by typing over it. Clear a cell whose value is truly missing.",
    "2. If a row is right as it is, choose ok under _answer. A row that you corrected needs nothing more.",
    "3. Choose drop for a row that should not exist, and skip if you cannot tell.",
    "4. Save the file as xlsx and send it back. Rows that you did not touch will wait.",
    "",
    "A bold, yellow cell is in doubt. Its note has the reason and a suggestion, which may be wrong.",
    "A blue _answer cell marks a row drawn by lot. These rows measure the table: please answer all of them.",
    "An answer vouches for the whole row, so look at the plain cells too. Grey columns are only for reference.",
    "You may sort, filter, delete rows, and move or add columns. Leave _row and _key as they are.",
)
_STYLES: dict[str, dict[str, Any]] = {
    "header": {"bold": True, "bg_color": "#1F3A5F", "font_color": "#FFFFFF"},
    "plain": {},
    "doubtful": {"bold": True, "bg_color": "#FFE699"},
    "reference": {"font_color": "#6B6B6B", "italic": True},
    "by lot": {"bg_color": "#DDEBF7", "border": 1, "border_color": "#2F75B5"},
}


@dataclass(frozen=True)
class _Batch:
    cells: pl.DataFrame  # `_row`, and the columns as text
    keys: list[str]
    notes: dict[int, dict[str, str]]  # by row and column
    by_lot: frozenset[int]
    by: str | None


def write_batch(loop: Loop, batch: Any, path: PathLike, by: str | None = None) -> None:
    """Write a batch as a spreadsheet for a reviewer.

    Parameters
    ----------
    loop : Loop
        The work that the batch is from.
    batch : frame or list of int
        A batch, or values of `_row`.
    path : path
        An .xlsx, .csv or .tsv file.
    by : str, optional
        The reviewer's name, for a `_by` column.

    Examples
    --------
    >>> fixfirst.sheets.write_batch(loop, batch, "batch.xlsx")
    """
    ending = Path(path).suffix.lower()
    if ending not in (".xlsx", ".csv", ".tsv"):
        raise TableError(f"A batch is written as .xlsx, .csv or .tsv, and {path} is none of them.")
    loop.protect(path, batch=True)
    if is_batch(path):
        keep_unsubmitted(loop, path)
    cells = loop.cells(batch)
    notes: dict[int, dict[str, str]] = {row: {} for row in cells[ROW]}
    for proposal in Internals(loop).proposals(batch).iter_rows(named=True):
        notes[proposal[ROW]][proposal["column"]] = _note(proposal["value"], proposal["confidence"], proposal["reason"])
    for (row, column), votes in as_polars(loop.disagreements()).group_by("row", "column"):
        said = ", ".join(f"{name} says {value or '(empty)'}" for name, value in votes.select("by", "value").rows())
        notes.get(row, {})[column] = f"Reviewers differ, please decide: {said}"
    keys = [row_key(loop.source.fingerprint, row) for row in cells[ROW]]
    shown = _Batch(
        cells, keys, notes, frozenset(row for drawn in loop.batches() for row in drawn.by_lot), reviewer_name(by)
    )
    with atomic(path) as partial:
        if ending == ".xlsx":
            _write_workbook(loop, shown, partial)
        else:
            _write_delimited(shown, partial, "," if ending == ".csv" else "\t")


def _note(value: str | None, confidence: float, reason: str) -> str:
    if not confidence:
        return f"Check this cell: {reason}"
    return f"Suggested: {value[:300] if value else '(empty)'} ({min(confidence, 0.99):.0%} sure). Why: {reason}"


def _write_delimited(batch: _Batch, path: Path, delimiter: str) -> None:
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=delimiter)
    named = {} if batch.by is None else {BY: defused(batch.by)}
    writer.writerow(map(defused, [ROW, ANSWER, *batch.cells.columns[1:], KEY, *named, HINTS]))
    for (row, *cells), key in zip(batch.cells.iter_rows(), batch.keys, strict=True):
        hints = [BY_LOT] * (row in batch.by_lot) + [f"{name}: {note}" for name, note in batch.notes[row].items()]
        writer.writerow(
            [row, "", *(defused(cell or "") for cell in cells), key, *named.values(), defused(" | ".join(hints))]
        )
    text = buffer.getvalue()
    # Excel reads UTF-8 only after a byte-order mark, which some scripts trip on: so write it only where it matters.
    path.write_bytes(text.encode("utf-8" if text.isascii() else "utf-8-sig"))


def _write_workbook(loop: Loop, batch: _Batch, path: Path) -> None:
    names, last = loop.schema.names, max(batch.cells.height, 1)
    with new_workbook(path) as book:
        sheet, guide = book.add_worksheet("Batch"), book.add_worksheet(GUIDE)
        # In a cell of format "@", a spreadsheet takes what is typed as text: 01234, 1.10 and 3/4 stay as they are.
        text = {name: book.add_format(style | {"num_format": "@"}) for name, style in _STYLES.items()}
        number = {name: book.add_format(style) for name, style in _STYLES.items()}
        for at, name in enumerate([ROW, ANSWER, *names, KEY]):
            write_text(sheet, 0, at, name, text["header"])
        for line, (row, key) in enumerate(zip(batch.cells[ROW], batch.keys, strict=True), 1):
            sheet.write_number(line, 0, row, number["reference"])
            sheet.write_blank(line, 1, None, text["by lot" if row in batch.by_lot else "plain"])
            sheet.write_string(line, len(names) + 2, key, text["reference"])
        if batch.by is not None:
            write_text(sheet, 0, len(names) + 3, BY, text["header"])
            for line in range(1, batch.cells.height + 1):
                write_text(sheet, line, len(names) + 3, batch.by, text["plain"])
        for at, column in enumerate(loop.schema.columns, 2):
            cells, amounts = batch.cells[column.name], column.role == "number"
            numbers = sheet_numbers(column, cells)
            for line, (row, cell, amount) in enumerate(zip(batch.cells[ROW], cells, numbers, strict=True), 1):
                note = batch.notes[row].get(column.name)
                style = "reference" if column.name not in Internals(loop).check else "doubtful" if note else "plain"
                if amount is not None:
                    sheet.write_number(line, at, amount, number[style])
                elif cell:
                    write_text(sheet, line, at, cell, text[style])
                else:
                    sheet.write_blank(line, at, None, (number if amounts else text)[style])
                if note:
                    sheet.write_comment(line, at, note[:2000], {"width": 300, "height": 100})
            widest = max(len(column.name) + 3, *(len(cell or "") for cell in cells), 7)
            sheet.set_column(at, at, min(widest + 2, 50))
        _add_drop_downs(book, sheet, loop, last)
        sheet.set_column(0, 1, 11)
        sheet.set_column(len(names) + 2, len(names) + 2, 11)
        sheet.freeze_panes(1, 2)
        sheet.autofilter(0, 0, last, len(names) + 2 + (batch.by is not None))
        sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
        guide.set_column(0, 0, 110)
        for line, sentence in enumerate(GUIDE_LINES):
            guide.write_string(line, 0, sentence, text["plain" if line else "header"])


def _add_drop_downs(book: Any, sheet: Any, loop: Loop, last: int) -> None:
    """A column's list is an offer: the right value may be one that the table has never held."""
    from xlsxwriter.utility import xl_range_abs

    sheet.data_validation(1, 1, last, 1, {"validate": "list", "source": list(get_args(Verdict))})
    lists = book.add_worksheet("Lists")
    lists.hide()
    for at, column in enumerate(loop.schema.columns, 2):
        if (
            column.role == "category"
            and column.name in Internals(loop).check
            and (values := loop.values(column.name, CHOICES))
        ):
            for line, value in enumerate(values):
                write_text(lists, line, at, value[:1000])
            source = "=Lists!" + xl_range_abs(0, at, len(values) - 1, at)
            sheet.data_validation(1, at, last, at, {"validate": "list", "source": source, "show_error": False})
