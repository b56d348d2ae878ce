"""Writing xlsx so that every cell reads back as it went: text stays text, and what Excel would round becomes text."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl

from fixfirst.errors import TableError
from fixfirst.tables.cells import number_cells, text_cells
from fixfirst.tables.layout import Layout

SHEET_ROWS = 1_048_576
CELL_CHARACTERS = 32_767
DIGITS = 15  # that a spreadsheet keeps of a number
_FORMATS = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss", pl.Time: "hh:mm:ss", pl.Duration: "[h]:mm:ss"}


@contextmanager
def new_workbook(path: Path) -> Iterator[Any]:
    import xlsxwriter

    buffer = io.BytesIO()  # in memory, so that no cell is left behind in a temporary file
    book = xlsxwriter.Workbook(buffer, {"in_memory": True})
    yield book
    book.close()
    path.write_bytes(buffer.getbuffer())


def check_length(text: str, row: int, column: int) -> None:
    if len(text) > CELL_CHARACTERS:
        raise TableError(
            f"Row {row:,}, column {column} has {len(text):,} characters, and a cell of a workbook holds "
            f"{CELL_CHARACTERS:,}. Write a .csv file instead."
        )


def write_text(sheet: Any, row: int, column: int, text: str, style: Any = None) -> None:
    """Never a formula, a link or a number, whatever the text looks like."""
    check_length(text, row + 1, column + 1)
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for its own markup
        sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:], *([style] if style else []))
    else:
        sheet.write_string(row, column, text, style)


def plain_numbers(texts: pl.Series) -> pl.Series:
    """The number in each text that a spreadsheet would hand back letter for letter; null elsewhere."""
    numbers = texts.cast(pl.Float64, strict=False)
    digits = texts.str.replace(r"^[-0.]+", "").str.count_matches(r"\d")
    plain = (text_cells(numbers) == texts) & numbers.is_finite() & (digits <= DIGITS)
    return numbers.set(~plain.fill_null(False), None)


def write_xlsx(frames: Iterable[pl.DataFrame], path: Path, layout: Layout) -> None:
    top = (1 + len(layout.subheaders)) * layout.headed
    held, height = [], top
    for frame in frames:
        held.append(frame)
        if (height := height + frame.height) > SHEET_ROWS:
            raise TableError(
                f"The table has more than the {SHEET_ROWS:,} rows of a sheet. Write .csv or .parquet instead."
            )
    table = pl.concat(held)
    with new_workbook(path) as book:
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        styles = {kind: book.add_format({"num_format": spelling}) for kind, spelling in _FORMATS.items()}
        for at, (header, column) in enumerate(zip(layout.headers or table.columns, table, strict=True)):
            for row, text in enumerate([header, *(line[at] for line in layout.subheaders)][:top]):
                write_text(sheet, row, at, text, bold)
            style = next((style for kind, style in styles.items() if column.dtype == kind), None)
            sheet.set_column(at, at, 20 if column.dtype == pl.Datetime else min(max(len(header) + 2, 12), 40))
            for row, cell in enumerate(_sheet_cells(column, layout.untyped), top):
                if isinstance(cell, str):
                    write_text(sheet, row, at, cell)
                elif cell is not None:
                    sheet.write(row, at, cell, style)
        sheet.freeze_panes(top, 0)


def _sheet_cells(column: pl.Series, untyped: bool) -> list[Any]:
    dtype, texts = column.dtype, text_cells(column)
    if dtype == pl.Duration and not texts.str.contains(r"[.-]|\d{7}").any():
        return [None if seconds is None else _Exact(seconds / 86_400) for seconds in column.dt.total_seconds()]
    if dtype == pl.Boolean or (dtype in (pl.Date, pl.Datetime, pl.Time) and _fits_calendar(column, texts)):
        return column.to_list()
    if dtype.is_float():
        numbers = number_cells(column)
        numbers = numbers.set(~numbers.is_finite().fill_null(False), None)
    elif untyped or dtype.is_numeric():
        numbers = plain_numbers(texts)
        if numbers.count() < texts.cast(pl.Float64, strict=False).count():
            return texts.to_list()  # "10001" stays text beside "01234": a sum would pass over half of a mixed column
    else:
        # Text in a typed table is text, unless it is a sheet's column of numbers with some junk in it.
        numerals = texts.cast(pl.Float64, strict=False)
        if numerals.count() == texts.count() or texts.str.contains(r"^0\d+$").any():
            return texts.to_list()
        fractions = (text_cells(numerals) == texts) & texts.str.contains(".", literal=True)
        numbers = numerals.zip_with(fractions.fill_null(False), plain_numbers(texts))
    return [text if number is None else _Exact(number) for number, text in zip(numbers, texts, strict=True)]


def _fits_calendar(column: pl.Series, texts: pl.Series) -> bool:
    """A sheet has no time zones, no dates before March 1900 that it counts rightly, and no exact part of a second."""
    early = column.dtype != pl.Time and not column.cast(pl.Date).is_between(date(1900, 3, 1), date(9999, 12, 31)).all()
    return not (early or getattr(column.dtype, "time_zone", None) or texts.str.contains(".", literal=True).any())


class _Exact(float):
    """XlsxWriter formats a number to 16 digits, and a double needs up to 17."""

    def __format__(self, _: str) -> str:
        return repr(float(self)).removesuffix(".0")
