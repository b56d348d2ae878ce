"""Excel workbooks. A column of one type keeps it; a mixed one is read as text."""

import io
import logging
import re
import zipfile
from collections import defaultdict
from typing import TYPE_CHECKING

import polars as pl

from fixfirst.errors import TableError
from fixfirst.tables.cells import EXACT, text_cells
from fixfirst.tables.layout import (
    HEAD,
    Layout,
    ReadOptions,
    has_header,
    notes_on,
    replaced_header,
    table_of,
    title_rows,
)
from fixfirst.tables.limits import MAX_WORKBOOK_BYTES, MAX_WORKBOOK_CELLS, check_width
from fixfirst.tables.names import listed

if TYPE_CHECKING:
    from fastexcel import DTypeMap, ExcelReader

DAY_ZERO = "1899-12-31"  # the date that a bare time of day is given
ERRORS = {  # by the reader's name for each
    "Div0": "#DIV/0!",
    "NA": "#N/A",
    "Name": "#NAME?",
    "Null": "#NULL!",
    "Num": "#NUM!",
    "Ref": "#REF!",
    "Value": "#VALUE!",
}
_CELL = re.compile(rb'[<:]c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>')

logging.getLogger("fastexcel").addHandler(logging.NullHandler())  # or it prints a line for every empty column


def read_workbook(raw: bytes, name: str, options: ReadOptions) -> tuple[pl.DataFrame, Layout]:
    import fastexcel

    try:
        _check_size(raw, name)
        book = fastexcel.read_excel(raw)
        sheet, notes = _sheet(book, name, options.sheet)
        frame, layout = _read_sheet(book, sheet, options)
    except (zipfile.BadZipFile, fastexcel.FastExcelError) as error:
        raise TableError(
            f"{name} is not a readable xlsx workbook ({str(error).splitlines()[0]}). It may be empty, cut short or "
            "locked by a password: open it and save it again as xlsx or CSV."
        ) from None
    return frame, Layout(layout.headers, layout.headed, notes=[*notes, *layout.notes])


def _check_size(raw: bytes, name: str) -> None:
    """The reader fills the whole rectangle that a sheet spans, so one far-off cell could exhaust the memory."""
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        if (size := sum(member.file_size for member in archive.infolist())) > MAX_WORKBOOK_BYTES:
            raise TableError(
                f"{name} unpacks to {size / 1e6:,.0f} MB, and the limit is {MAX_WORKBOOK_BYTES / 1e6:,.0f} MB. "
                "Save the sheet as CSV."
            )
        for member in (path for path in archive.namelist() if "worksheets/" in path and path.endswith(".xml")):
            width = height = 0
            with archive.open(member) as xml:
                tail = b""
                while chunk := xml.read(1 << 22):
                    if cells := _CELL.findall(tail + chunk):
                        width = max(width, *map(_column_number, {letters for letters, _ in cells}))
                        height = max(height, *map(int, {row for _, row in cells}))
                    tail = chunk[-200:]
            if width * height > MAX_WORKBOOK_CELLS:
                raise TableError(
                    f"A sheet of {name} spans {height:,} rows by {width:,} columns, and the limit is "
                    f"{MAX_WORKBOOK_CELLS:,} cells. Delete any stray cell far from the table, or save the sheet as CSV."
                )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * int(26**place) for place, letter in enumerate(reversed(letters)))


def _sheet(book: "ExcelReader", name: str, wanted: str | int | None) -> tuple[str, list[str]]:
    """The sheet that was asked for, or else the first that holds a table."""
    sheets = book.sheet_names
    if wanted is not None:
        by_position = {str(position): sheet for position, sheet in enumerate(sheets, 1)}
        if (sheet := str(wanted) if wanted in sheets else by_position.get(str(wanted))) is None:
            raise TableError(f"{name} has no sheet {wanted!r}. Its sheets are {listed(sheets)}.")
        return sheet, []
    if len(sheets) == 1:
        return sheets[0], []
    heads = (book.load_sheet(sheet, header_row=None, n_rows=2, dtypes="string") for sheet in sheets)
    sheet = next((h.name for h in heads if h.visible == "visible" and h.width > 1 and h.total_height > 1), sheets[0])
    return sheet, [f"Read the sheet {sheet!r}, of {listed(sheets, 5)}; --sheet names another."]


def _read_sheet(book: "ExcelReader", sheet: str, options: ReadOptions) -> tuple[pl.DataFrame, Layout]:
    skip = max(options.skip_rows or 0, 0)
    grid = _texts(book, sheet)
    check_width(grid.width)
    records = grid.slice(skip, HEAD).rows()
    if not any(map(any, records)):
        raise TableError(f"The sheet {sheet!r} is empty. Name the one that holds the table with sheet= (--sheet).")
    titles = title_rows(records) if options.skip_rows is None else next(i for i, r in enumerate(records) if any(r))
    headed = has_header(records[titles:]) if options.header is None else options.header
    first = skip + titles + headed
    body = grid.slice(first)
    if body.height:
        # A guess at the type of a column with an error in it would lose that cell, or fail.
        mixed: DTypeMap = {column.name: "string" for column in body if column.is_in(list(ERRORS.values())).any()}
        typed = book.load_sheet(
            sheet, header_row=None, skip_rows=first, schema_sample_rows=None, dtypes=mixed
        ).to_polars()
        numbers = book.load_sheet(sheet, header_row=None, skip_rows=first, dtypes="float").to_polars()
        body = pl.DataFrame([_column(*readings) for readings in zip(body, typed, numbers, strict=True)])
    top = [cell and cell.removesuffix(" 00:00:00") for cell in records[titles]] if headed else None
    frame, headers = table_of(body, top, options.names)
    named = headed or options.names is not None
    notes = [*replaced_header(top, options), *notes_on(frame, records[:titles], named)]
    return frame, Layout(headers, named, notes=notes)


def _texts(book: "ExcelReader", sheet: str) -> pl.DataFrame:
    """Every cell as text; a formula's error as the sheet shows it, which is also how it is saved in CSV."""
    cells, unread = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string").to_arrow_with_errors()
    grid, errors = pl.DataFrame(cells), defaultdict[int, dict[int, str]](dict)
    for cell in unread.errors if unread else ():
        if (kind := re.search(r"Error\((\w+)\)", cell.detail)) and kind[1] in ERRORS:
            row, column = cell.position
            errors[column][row] = ERRORS[kind[1]]
    return grid.with_columns(
        grid.to_series(at).scatter(list(shown), list(shown.values())) for at, shown in errors.items()
    )


def _column(texts: pl.Series, typed: pl.Series, numbers: pl.Series) -> pl.Series:
    """One column, from its readings as text, as the type that the reader guessed, and as numbers."""
    rounded = texts.cast(pl.Float64, strict=False)
    if typed.count() == texts.count() > 0:  # the guess lost nothing, as it does with "NA" among numbers
        if typed.dtype.is_numeric() and rounded.is_finite().sum() == texts.count():
            whole = ((typed == typed.floor()) & (typed.abs() <= EXACT)).all()
            return typed.cast(pl.Int64) if whole else typed
        if typed.dtype == pl.Datetime and not texts.str.starts_with(DAY_ZERO).any():
            return typed.dt.date() if (typed == typed.dt.truncate("1d")).all() else typed
        if typed.dtype == pl.Datetime and texts.drop_nulls().str.starts_with(DAY_ZERO).all():
            return typed.dt.time()
        if typed.dtype in (pl.Boolean, pl.Duration):
            return typed
    # As text, a number is cut to nine decimals and a date gains a midnight.
    exact = text_cells(numbers).zip_with((rounded != numbers).fill_null(False), texts)
    return exact.str.replace(rf"^(?:{DAY_ZERO} (.{{8}})|(\d{{4}}-\d\d-\d\d) 00:00:00)$", "$1$2")
