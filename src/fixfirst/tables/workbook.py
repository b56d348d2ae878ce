"""Excel workbooks. A column of one type keeps it; a mixed one is read as text.

fastexcel reads the text. It gives a column one type, and rounds or loses the cells of another, so numbers, and what
their formats make of them, are taken from the sheet's XML.
"""

import logging
import re
import zipfile
import zlib
from datetime import datetime
from typing import TYPE_CHECKING

import polars as pl

from fixfirst.errors import TableError
from fixfirst.tables.cells import EXACT, text_cells
from fixfirst.tables.dates import DAY_ZERO
from fixfirst.tables.day_numbers import day_number_notes
from fixfirst.tables.footers import doubtful_rows, find_footer, footer_notes
from fixfirst.tables.headers import HEAD, filled, find_top
from fixfirst.tables.layout import Layout, Place, ReadOptions, blank_rows, named_columns
from fixfirst.tables.limits import MAX_WORKBOOK_BYTES, MAX_WORKBOOK_CELLS, check_width
from fixfirst.tables.names import listed
from fixfirst.tables.sheet_xml import Package, merged_ranges

if TYPE_CHECKING:
    from fastexcel import ExcelReader

ERRORS = ("#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#SPILL!", "#CALC!")
DAY_ZERO_1904 = datetime(1904, 1, 1)
LAST_DAY = 2_958_466  # from day zero to the end of 9999, past which a sheet shows no date
DAY = 86_400_000  # milliseconds, which are the finest that a sheet keeps

logging.getLogger("fastexcel").addHandler(logging.NullHandler())  # or it prints a line for every empty column


def read_workbook(raw: bytes, name: str, options: ReadOptions) -> tuple[pl.DataFrame, Layout]:
    import fastexcel

    try:
        package = Package(raw)
        if (size := sum(member.file_size for member in package.archive.infolist())) > MAX_WORKBOOK_BYTES:
            raise TableError(
                f"{name} unpacks to {size / 1e6:,.0f} MB, and the limit is {MAX_WORKBOOK_BYTES / 1e6:,.0f} MB. "
                "Save the sheet as CSV."
            )
        sheet, xml, cells, notes = _sheet(package, name, options.sheet)
        if cells.is_empty():
            _refuse_empty(sheet)
        cells = _with_texts(cells, fastexcel.read_excel(raw), sheet, package)
    except TableError:
        raise
    except (zipfile.BadZipFile, zlib.error, fastexcel.FastExcelError, LookupError, ValueError) as error:
        raise TableError(
            f"{name} is not a readable xlsx workbook ({str(error).splitlines()[0]}). It may be empty, cut short or "
            "locked by a password: open it and save it again as xlsx or CSV."
        ) from None
    return _table(cells, sheet, xml, options, notes)


def _refuse_empty(sheet: str) -> None:
    raise TableError(f"The sheet {sheet!r} is empty. Name the one that holds the table with sheet= (--sheet).")


def _span(cells: pl.DataFrame) -> tuple[int, int]:
    height, width = cells.select(pl.col("row", "column").max().fill_null(0)).row(0)
    return height, width


def _sheet(package: Package, name: str, wanted: str | int | None) -> tuple[str, str, pl.DataFrame, list[str]]:
    """The sheet that was asked for, or else the first that holds a table: its name, XML and cells, and any note."""
    sheets = list(package.sheets)
    if wanted is None:
        candidates = [*package.visible, sheets[0]] if len(sheets) != 1 else sheets
    elif str(wanted) in sheets:
        candidates = [str(wanted)]
    elif str(wanted).isdecimal() and 1 <= int(wanted) <= len(sheets):
        candidates = [sheets[int(wanted) - 1]]
    else:
        raise TableError(f"{name} has no sheet {wanted!r}. Its sheets are {listed(sheets)}.")
    for sheet in candidates:
        cells = package.cells(xml := package.sheet(sheet))
        if cells["row"].n_unique() > 1 and cells["column"].n_unique() > 1:
            break
    height, width = _span(cells)
    if height * width > MAX_WORKBOOK_CELLS:  # the reader fills the whole rectangle
        raise TableError(
            f"A sheet of {name} spans {height:,} rows by {width:,} columns, and the limit is "
            f"{MAX_WORKBOOK_CELLS:,} cells. Delete any stray cell far from the table, or save the sheet as CSV."
        )
    check_width(cells["column"].n_unique())
    note = f"Read the sheet {sheet!r}, of {listed(sheets, 5)}; --sheet names another."
    return sheet, xml, cells, [note] if len(candidates) > 1 else []


def _with_texts(cells: pl.DataFrame, book: ExcelReader, sheet: str, package: Package) -> pl.DataFrame:
    """The cells with their `text`; and their `number`, or their `time` in milliseconds."""
    kind, number, time = pl.col("kind"), pl.col("number"), pl.col("time")
    zero = DAY_ZERO_1904 if package.from_1904 else DAY_ZERO
    # Before March 1900 a sheet counts one day less, since it has a 29th of February.
    days = number + ((kind == "date") & (number < 60) & (number >= 1) & (not package.from_1904)).cast(pl.Int8)
    clock = kind.is_in(["date", "time"])
    cells = cells.with_columns(number=pl.col("value").str.strip_chars().cast(pl.Float64, strict=False)).with_columns(
        kind=pl.when(
            clock & ~number.is_between(0, LAST_DAY - (zero - DAY_ZERO).days, "left")
            | (kind == "duration") & (number.abs() > LAST_DAY)
        )
        .then(pl.lit("number"))
        .when(clock & ((number * DAY).round() < DAY) & ((number > 0) | (kind == "time")))
        .then(pl.lit("time"))
        .when((kind == "time") & (number < 366))  # hours that ran past a day
        .then(pl.lit("duration"))
        .when(clock)
        .then(pl.lit("date"))
        .when((kind == "code") & ((number < 0) | (number != number.floor())))
        .then(pl.lit("number"))
        .otherwise(kind)
    )
    since = pl.when(kind == "date").then(pl.lit(zero).dt.epoch("ms")).otherwise(0)
    cells = cells.with_columns(time=(days * DAY).round().cast(pl.Int64, strict=False) + since)
    parts = []
    for (own,), part in cells.partition_by("kind", as_dict=True).items():
        if own == "text":
            texts = _strings(book, sheet, part)
        elif own == "code":
            codes = zip(text_cells(part["number"]), part["style"], strict=True)
            texts = pl.Series([shown_code(digits, package.formats[style][1]) for digits, style in codes])
        elif own == "number":
            long = part["value"].str.contains(r"^-?\d{16,}$")  # an id, by a writer that keeps all its digits
            texts = part["value"].zip_with(long, text_cells(part["number"]))
        else:
            texts = text_cells(_typed(part, own)).str.strip_suffix(" 00:00:00")
        parts.append(part.select("row", "column", "formula", "kind", number, time, text=texts))
    return pl.concat(parts).filter(pl.col("text").ne_missing(""))


def _strings(book: ExcelReader, sheet: str, cells: pl.DataFrame) -> pl.Series:
    wanted = set(cells["column"].unique())
    loaded = book.load_sheet(
        sheet, header_row=None, skip_rows=0, dtypes="string", use_columns=lambda c: c.absolute_index + 1 in wanted
    )
    grid = pl.DataFrame(loaded.to_arrow_with_errors()[0])
    starts = {column.absolute_index + 1: at * grid.height for at, column in enumerate(loaded.selected_columns)}
    start = pl.col("column").replace_strict(starts, default=None, return_dtype=pl.Int64)
    at = cells.select(pl.when(pl.col("row") <= grid.height).then(start + pl.col("row") - 1)).to_series()
    return pl.concat([pl.Series([], dtype=pl.String), *(column.rename("") for column in grid)]).gather(at)


def shown_code(digits: str, format: str) -> str:
    """As the sheet shows it: 731 in the format 00000 is 00731."""
    padded = digits.zfill(places := format.count("0"))
    rest = iter(padded[-places:])
    return padded[:-places] + re.sub("0", lambda _: next(rest), format)


def _typed(cells: pl.DataFrame, kind: object) -> pl.Series:
    """The values of cells that are all of this kind."""
    if kind == "number":
        return cells["number"]
    if kind == "date":
        return cells["time"].cast(pl.Datetime("ms"))
    if kind == "time":
        return (cells["time"] * 1_000_000).cast(pl.Time)
    if kind == "duration":
        return cells["time"].cast(pl.Duration("ms"))
    return cells["number"] != 0 if kind == "truth" else cells["value"]


def _table(
    cells: pl.DataFrame, sheet: str, xml: str, options: ReadOptions, notes: list[str]
) -> tuple[pl.DataFrame, Layout]:
    skip, (height, _) = options.skip_rows or 0, _span(cells)
    rows = pl.int_range(skip + 1, max(skip, height) + 1, dtype=pl.Int32, eager=True).to_frame("row")
    by_column = cells.partition_by("column", as_dict=True)
    columns = {
        at: rows.join(by_column[at,], on="row", how="left", maintain_order="left") for (at,) in sorted(by_column)
    }
    records = _grid(columns).head(HEAD).rows()
    if not any(map(filled, records)):
        _refuse_empty(sheet)
    top = find_top(records, options)
    first = skip + top.height + 1
    end, cut = find_footer(_grid(columns).slice(top.height), options.skip_footer)
    columns = _unmerged({at: column.slice(top.height, end) for at, column in columns.items()}, xml, first)

    texts, kept, headers = named_columns(_grid(columns), top.labels, top.rows, options.names)
    blank, places = blank_rows(texts), [list(columns)[at] for at in kept]
    own = {name: columns[at].filter(~blank) for name, at in zip(texts.columns, places, strict=True)}
    frame = pl.DataFrame([_column(column).rename(name) for name, column in own.items()])
    texts = texts.filter(~blank)
    unsaved = [name for name, column in own.items() if _uncalculated(column)]
    if unsaved:
        notes.append(
            f"The formulas in {listed(unsaved, 5)} have no saved values, so they are read as empty or as 0. Open the "
            "workbook in a spreadsheet and save it, which works them out."
        )
    return frame, Layout(
        headers[0],
        headed=bool(top.rows) or options.names is not None,
        notes=[*notes, *top.notes, *footer_notes(cut), *doubtful_rows(texts), *day_number_notes(texts.head(HEAD))],
        subheaders=headers[1:],
        for_excel=True,
        place=Place(sheet, first, (blank.arg_true() + first).to_list(), places, unsaved),
    )


def _grid(columns: dict[int, pl.DataFrame]) -> pl.DataFrame:
    return pl.DataFrame([column["text"].rename(str(at)) for at, column in columns.items()])


def _unmerged(columns: dict[int, pl.DataFrame], xml: str, first: int) -> dict[int, pl.DataFrame]:
    """A cell that is merged over several rows holds for each of them."""
    sources: dict[int, dict[int, int]] = {}
    for rows, spanned in merged_ranges(xml).values():
        if spanned[0] in columns and rows[0] >= first:
            covered = range(rows[0] - first, min(rows.stop - first, columns[spanned[0]].height))
            sources.setdefault(spanned[0], {}).update(dict.fromkeys(covered, covered.start))
    return columns | {
        at: columns[at][[own.get(n, n) for n in range(columns[at].height)]] for at, own in sources.items()
    }


def _column(cells: pl.DataFrame) -> pl.Series:
    kinds = set(cells["kind"].drop_nulls().unique())
    if kinds == {"time", "duration"}:
        kinds = {"duration"}
    if len(kinds) != 1 or kinds & {"text", "code", "error"}:
        return cells["text"]
    values = _typed(cells, kind := kinds.pop())
    if kind == "date":
        return values.dt.date() if (values == values.dt.truncate("1d")).all() else values
    if kind == "number" and (values == values.floor()).all():
        exact = cells["text"].cast(pl.Int64, strict=False)
        return exact if exact.count() == values.count() or (values.abs() <= EXACT).all() else values
    return values


def _uncalculated(cells: pl.DataFrame) -> bool:
    """A library that writes a formula saves no value with it, or a zero."""
    formulas = cells.filter(pl.col("formula"))
    return formulas["kind"].has_nulls() or (formulas.height > 1 and formulas["text"].eq_missing("0").all())
