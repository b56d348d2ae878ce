"""Reading a batch file that a reviewer has had: sorted, trimmed, added to, and saved by any spreadsheet."""

import shlex
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from fixfirst.errors import AnswerError, FixfirstError, WorkError
from fixfirst.loop.internals import Internals
from fixfirst.loop.replies import BY, AnswerWarning, reviewer_name
from fixfirst.sheets.history import unsubmitted, without_outdated
from fixfirst.sheets.marks import GUIDE, KEY, row_key, sheet_numbers
from fixfirst.sheets.respelling import answered, ungarbled, usual_shape
from fixfirst.tables.cells import text_cells
from fixfirst.tables.frames import row_numbers
from fixfirst.tables.locations import PathLike, files_at, located
from fixfirst.tables.names import distinct_names, listed, matching
from fixfirst.tables.read import WORKBOOKS, parse, read_bytes, read_options
from fixfirst.tables.schema import ANSWER, ROW
from fixfirst.tables.sheet_xml import Package
from fixfirst.tables.spreadsheets import restored
from fixfirst.tables.workbook import ERRORS

if TYPE_CHECKING:
    from fixfirst.loop import Loop

COMMON = 1000  # rows, which show how a column is written
LEAST_TO_COMPARE = 3  # rows and columns, below which even a file with every cell changed may be honest answers


def read_batch(
    loop: Loop, path: PathLike, all_checked: bool = False, *, by: str | None = None, **options: Any
) -> pl.DataFrame:
    """The answers in a batch file, for `Loop.submit`. A row counts if it was edited or its `_answer` is filled.

    Parameters
    ----------
    loop : Loop
        The work that the batch is from.
    path : path
        A file from `write_batch` or `fixfirst next`.
    all_checked : bool
        Whether every row counts, those left as they were included.
    by : str, optional
        The reviewer's name, in place of the file's `_by` column.
    **options
        Those of `read_table`.

    Examples
    --------
    >>> receipt = loop.submit(fixfirst.sheets.read_batch(loop, "batch.xlsx"))
    """
    reply, respelled = _read(loop, path, all_checked, options)
    if by is not None:
        reply = reply.with_columns(pl.lit(reviewer_name(by)).alias(BY))
    if respelled:
        row, column, old, new = respelled[0]
        warnings.warn(
            f"In {Path(path).name}, {len(respelled):,} of the cells differ only as a spreadsheet respells them, and "
            f"are no corrections: {old!r} came back as {new!r} under {column!r}, in {ROW} {row}. To make such a "
            "change on purpose, use an xlsx batch or the review page.",
            AnswerWarning,
            stacklevel=2,
        )
    return without_outdated(loop, reply, Path(path))


def keep_unsubmitted(loop: Loop, path: PathLike) -> None:
    """Refuse to replace a reviewer's edits, or a file that is no batch of this work."""
    if not Path(path).expanduser().exists():
        return
    try:
        rows = unsubmitted(loop, _read(loop, path, False, {})[0])
    except FixfirstError:
        raise WorkError(f"{path} exists, and cannot be read as a batch of this work. Name another file.") from None
    if rows:
        command = f"`{shlex.join(['fixfirst', 'submit', str(loop.dir), str(path)])}`" if loop.dir else "`submit`"
        raise WorkError(
            f"{path} has answers to {len(rows):,} row{'s' * (len(rows) > 1)} that were not submitted. Save them with "
            f"{command}, or name another file."
        )


def _read(
    loop: Loop, path: PathLike, all_checked: bool, options: dict[str, Any]
) -> tuple[pl.DataFrame, list[tuple[int, str, str, str]]]:
    """The answers; and the row, the column and both texts of each difference that was taken for a respelling."""
    name, raw = Path(path).name, read_bytes(files_at(located(path))[0])
    file, layout = parse(raw, name, read_options({"header": True, "skip_footer": 0} | options))
    workbook = Path(path).suffix.lower() in WORKBOOKS
    intact = workbook and GUIDE in Package(raw).sheets  # it has never been through CSV
    if layout.place and (unsaved := [own for own in layout.place.uncalculated if own in Internals(loop).check]):
        raise AnswerError(
            f"In {name}, the formulas under {listed(unsaved)} have no saved values. Open the file in a spreadsheet and "
            "save it, or type the values in. Nothing was saved."
        )
    file = _own_columns(file, loop.schema.names, name)
    file = _answer_lines(file, name)
    rows = row_numbers(file[ROW])
    _check_rows(loop, rows, file.get_column(KEY, default=None), name)

    sent = loop.cells(rows.to_list())
    readings, backs, top = {}, {}, loop.source.take(np.arange(min(loop.height, COMMON)))
    for column in (column for column in loop.schema.columns if column.name in file):
        olds, backs[column.name] = sent[column.name], text_cells(file[column.name]).to_list()
        guarded = sheet_numbers(column, olds).is_null() & (intact and column.role != "date")  # a day is a day
        shape = None if workbook else usual_shape(top.select(column.text()).to_series().drop_nulls().to_list())
        readings[column.name] = answered(column, olds.to_list(), backs[column.name], guarded.to_list(), workbook, shape)
    cells = {column: reading.cells for column, reading in readings.items()}
    reply = pl.DataFrame(cells, dict.fromkeys(cells, pl.String))
    changed = pl.DataFrame([reply[c].ne_missing(sent[c]) for c in cells])
    if KEY not in file:
        _check_likeness(changed, len(loop.schema.names), name)

    verdicts = (
        text_cells(file[ANSWER]).str.strip_chars() if ANSWER in file else pl.Series([None] * len(rows), dtype=pl.String)
    )
    counts = (verdicts.fill_null("") != "") | all_checked
    for edited in (changed[c] for c in Internals(loop).check if c in cells):
        counts |= edited
    vouched = ~verdicts.fill_null("").str.to_lowercase().is_in(["drop", "skip"])
    for checked in (c for c in Internals(loop).check if c in cells):
        _refuse_errors(reply[checked], changed[checked] & vouched, rows, name)
    respelled = []
    for checked in (c for c in Internals(loop).check if c in cells):
        for at, tidier in readings[checked].respelled.items():
            # Whoever answers a row has seen the cell as it came back. That alone does not show that anyone looked.
            if tidier and counts[at]:
                cells[checked][at] = backs[checked][at]
            else:
                respelled.append((rows[at], checked, sent[checked][at], backs[checked][at]))
    reply = pl.DataFrame(cells, dict.fromkeys(cells, pl.String))
    names = [_reviewers(file[BY])] if BY in file else []
    return pl.DataFrame([rows, verdicts.rename(ANSWER), *reply, *names]).filter(counts), [] if intact else respelled


def _reviewers(cells: pl.Series) -> pl.Series:
    """A name that is typed on one line, and is the only one, stands for the whole file."""
    names = pl.Series(
        BY, [reviewer_name(restored(t).strip() or None) for t in text_cells(cells).fill_null("")], pl.String
    )
    return names.fill_null(names.drop_nulls()[0]) if names.drop_nulls().n_unique() == 1 else names


def _refuse_errors(cells: pl.Series, corrected: pl.Series, rows: pl.Series, name: str) -> None:
    """A look-up that failed is no correction, and does not say that the value is missing."""
    if len(failed := (corrected & cells.is_in(ERRORS)).arg_true()):
        raise AnswerError(
            f"In {name}, {ROW} {rows[failed[0]]} has the error {cells[failed[0]]} under {cells.name!r}. Put the value "
            f"there, clear the cell if it is truly missing, or put skip under {ANSWER!r}. Nothing was saved."
        )


def _own_columns(file: pl.DataFrame, names: list[str], name: str) -> pl.DataFrame:
    """The table's columns and ours, under their own names. Those that the reviewer added are left behind."""
    wanted = [ROW, ANSWER, *names, KEY, BY]
    as_read = distinct_names([own.strip() for own in wanted], reserved=())
    headers = {restored(ungarbled(header)).strip(): header for header in file.columns}
    found = matching(as_read, list(headers))
    columns = [
        file[headers[found[read]]].rename(own) for own, read in zip(wanted, as_read, strict=True) if read in found
    ]
    if ROW not in found:
        raise AnswerError(
            f"{name} has no {ROW!r} column, so it is no batch file; its columns are {listed(file.columns)}. Submit the "
            "file that `next` wrote. Nothing was saved."
        )
    own = pl.DataFrame(columns)
    strangers = [header for header in file.columns if not header.startswith("_")]
    if strangers and not any(column in own for column in names):
        raise AnswerError(
            f"{name} is a batch of another table: it has {listed(strangers, 5)}, and this table has "
            f"{listed(names, 5)}. Submit it to the folder that it came from. Nothing was saved."
        )
    return own


def _answer_lines(file: pl.DataFrame, name: str) -> pl.DataFrame:
    """Without the reviewer's own lines, such as a remark or a sum below the table."""
    filled = pl.DataFrame([text_cells(column).str.strip_chars().fill_null("") != "" for column in file])
    marks = [column for column in (ANSWER, KEY) if column in file]
    lost = ~filled[ROW] & (filled.select(pl.any_horizontal(marks)).to_series() if marks else False)
    if lost.any():
        raise AnswerError(
            f"In {name}, data row {lost.arg_true()[0] + 1} has no {ROW!r}, so its answer belongs to no row. Put the "
            "number back, or delete the line: a batch cannot add rows. Nothing was saved."
        )
    return file.filter(filled[ROW])


def _check_rows(loop: Loop, rows: pl.Series, keys: pl.Series | None, name: str) -> None:
    if keys is not None:
        pairs = zip(rows, text_cells(keys).fill_null("").str.strip_chars().str.to_lowercase(), strict=True)
        wrong = {row: key != row_key(loop.source.fingerprint, row) for row, key in pairs if key}
        if wrong and all(wrong.values()):
            raise AnswerError(
                f"{name} is a batch of another table, not of {loop.source.name}; or its {ROW!r} column was sorted "
                "or filled in apart from the rest. Submit it to the folder that it came from. Nothing was saved."
            )
        if moved := [row for row in wrong if wrong[row] and 0 <= row < loop.height]:
            raise AnswerError(
                f"In {name}, {ROW} {moved[0]} does not go with the {KEY!r} on its line: it was typed over, or only "
                "some columns were sorted. Undo that in the file, and submit it again. Nothing was saved."
            )
    if unknown := [row for row in rows if not 0 <= row < loop.height]:
        raise AnswerError(
            f"{name} has {ROW} {unknown[0]}, and the table's rows run from 0 to {loop.height - 1:,}. Keep the batch's "
            f"{ROW!r} as it is, and check that the file is for this table. Nothing was saved."
        )


def _check_likeness(changed: pl.DataFrame, width: int, name: str) -> None:
    """A file that has lost its keys must still resemble the rows that it names."""
    if min(changed.shape) >= LEAST_TO_COMPARE and changed.width > width / 2 and changed.to_numpy().mean() > 0.5:
        raise AnswerError(
            f"Most cells of {name} differ from the rows that its {ROW!r} names, so it seems to be a batch of another "
            f"table. If it is not, keep the {KEY!r} column of the file that `next` wrote. Nothing was saved."
        )
