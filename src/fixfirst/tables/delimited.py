"""CSV and TSV. Every cell is read as text, exactly as typed; a row that does not fit stops the reading.

Arrow parses the body, for speed. It forgives a broken quote and cannot name a line, so Python's strict reader checks
any file that has quotes, and any that Arrow refuses.
"""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import NoReturn

import polars as pl

from fixfirst.errors import TableError
from fixfirst.tables.layout import (
    HEAD,
    Layout,
    ReadOptions,
    has_header,
    notes_on,
    replaced_header,
    table_of,
    title_rows,
    usual_width,
)
from fixfirst.tables.limits import MAX_CELL_BYTES, check_width, refuse_long_cell

DELIMITERS = (",", "\t", ";", "|")
HEAD_BYTES = 2 * MAX_CELL_BYTES
Row = tuple[int, list[str]]  # the line on which a record starts, from 1, and its cells


def read_delimited(raw: bytes, name: str, options: ReadOptions) -> tuple[pl.DataFrame, Layout]:
    csv.field_size_limit(max(csv.field_size_limit(), HEAD_BYTES))
    data = _as_utf8(raw, name, options.encoding)
    head = io.StringIO(data[:HEAD_BYTES].decode(errors="ignore"), newline="").readlines()
    declared = re.fullmatch(r'"?sep=(.)"?\W*', head[0]) if head else None  # a first line that Excel obeys
    skip = options.skip_rows if options.skip_rows is not None else 1 if declared else 0
    if skip < 0:
        raise TableError(f"The number of rows to skip cannot be {skip}.")
    lines = head[skip:]
    delimiter = _given(options.delimiter) or (declared[1] if declared else _delimiter(lines))
    rows = list(islice(_rows(iter(lines), delimiter, skip), HEAD))
    if any("\0" in cell for _, record in rows[:1] for cell in record):
        _refuse_encoding(name, 1, options.encoding)
    records = [record for _, record in rows]
    check_width(max(map(len, records), default=0))
    if not usual_width(records):
        raise TableError(f"{name} is empty. Check that the export that made it ran to its end.")

    titles = title_rows(records) if options.skip_rows is None else next(i for i, r in enumerate(records) if any(r))
    table = records[titles:]
    headed = has_header(table) if options.header is None else options.header
    width = len(table[0])
    if headed and usual_width(table[1:]) == width + 1 and not any(r[-1].strip() for r in table[1:] if len(r) > width):
        width += 1  # every row but the header ends in a delimiter
    first = titles + headed
    if first < len(rows):
        start = rows[first][0] - 1
        body = _body(
            memoryview(data)[len("".join(head[:start]).encode()) :], b'"' in data, delimiter, width, name, start
        )
    else:
        body = pl.DataFrame(schema={str(at): pl.String for at in range(width)})
    top = table[0] if headed else None
    frame, headers = table_of(body, top, options.names)
    named = headed or options.names is not None
    return frame, Layout(
        headers,
        named,
        untyped=True,
        notes=[*replaced_header(top, options), *notes_on(frame, records[:titles], named)],
        delimiter="," if delimiter == "\t" else delimiter,  # tabs have an ending of their own
        marked=raw.startswith(codecs.BOM_UTF8),
    )


def _as_utf8(raw: bytes, name: str, encoding: str | None) -> bytes:
    try:
        return raw.decode(encoding or "utf-8").removeprefix("\ufeff").encode()
    except UnicodeError as error:
        _refuse_encoding(name, raw.count(b"\n", 0, getattr(error, "start", 0)) + 1, encoding)
    except LookupError:
        raise TableError(f"{encoding!r} is not a known encoding. Usual ones are utf-8, cp1252 and utf-16.") from None


def _refuse_encoding(name: str, line: int, encoding: str | None) -> NoReturn:
    raise TableError(
        f"{name} is not {encoding or 'UTF-8'} text (line {line}). Name its encoding with encoding= (--encoding), such "
        "as cp1252 for Excel's plain CSV or utf-16 for its Unicode text; or save it again as CSV UTF-8."
    ) from None


def _given(delimiter: str | None) -> str | None:
    delimiter = "\t" if delimiter in ("\\t", "tab") else delimiter
    if delimiter is not None and (len(delimiter.encode()) != 1 or delimiter in '"\r\n\0'):
        raise TableError(
            f"The delimiter is one plain character, such as ',' or ';', or the word tab; not {delimiter!r}."
        )
    return delimiter


def _rows(lines: Iterator[str], delimiter: str, above: int) -> Iterator[Row]:
    reader, line = csv.reader(lines, delimiter=delimiter), above + 1
    for record in reader:
        yield line, record
        line = above + reader.line_num + 1


def _delimiter(lines: list[str]) -> str:
    """The one that splits the lines evenly from the earliest line on, and into the most columns."""

    def evenness(delimiter: str) -> tuple[bool, int, float, int]:
        records = [record for record in islice(csv.reader(lines, delimiter=delimiter), HEAD) if len(record)]
        width = usual_width(records)
        fits = [len(record) == width for record in records]
        if width < 2:
            return False, 0, 0.0, len(records[0]) if records else 0
        return True, -fits.index(True), sum(fits) / len(fits), width

    return max(DELIMITERS, key=evenness)


def _body(data: memoryview, quoted: bool, delimiter: str, width: int, name: str, above: int) -> pl.DataFrame:
    import pyarrow as pa
    from pyarrow import csv as arrow

    if quoted and (fault := _first_fault(data, delimiter, width, above, csv.QUOTE_MINIMAL)):
        # Tab-separated files are often written with no quoting at all; a quote in one is then a plain character.
        if delimiter != "\t" or _first_fault(data, delimiter, width, above, csv.QUOTE_NONE):
            raise TableError(f"{name}, {fault}")
        quoted = False
    names = [str(at) for at in range(width)]
    try:
        table = arrow.read_csv(
            pa.BufferReader(pa.py_buffer(data)),
            arrow.ReadOptions(column_names=names, use_threads=False, block_size=16 * MAX_CELL_BYTES),
            arrow.ParseOptions(
                delimiter=delimiter,
                quote_char='"' if quoted else False,
                newlines_in_values=quoted,
                invalid_row_handler=lambda row: "error" if row.text.replace(delimiter, "").strip() else "skip",
            ),
            arrow.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid as error:
        fault = _first_fault(data, delimiter, width, above, csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE)
        raise TableError(f"{name}, {fault}" if fault else f"{name} cannot be read as delimited text: {error}") from None
    frame = pl.DataFrame(table).rechunk()
    for position, longest in enumerate(frame.select(pl.all().str.len_bytes().max()).row(0), 1):
        if longest is not None and longest > MAX_CELL_BYTES:
            refuse_long_cell(f"Column {position} of {name}")
    return frame


def _first_fault(data: memoryview, delimiter: str, width: int, above: int, quoting: int) -> str | None:
    lines = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")
    reader, done = csv.reader(lines, delimiter=delimiter, strict=True, quoting=quoting), 0  # type: ignore[arg-type]
    try:
        for record in reader:
            if len(record) != width and "".join(record).strip():
                return (
                    f"line {above + done + 1}: the row has {len(record)} cell{'s' * (len(record) > 1)}, and the table "
                    f"has {width} ({delimiter.join(record)[:60]!r}). Mend or delete that line; a cell that holds "
                    f"{delimiter!r} needs double quotes. If the layout was misread, give --delimiter or --skip-rows."
                )
            done = reader.line_num
    except csv.Error as error:
        if "field limit" in str(error):
            refuse_long_cell(f"Line {above + done + 1}")
        return (
            f"line {above + done + 1}: a cell opens with a double quote that is not closed where the cell ends. Put "
            'the whole cell in quotes, and write a quote inside it twice ("").'
        )
    return None
