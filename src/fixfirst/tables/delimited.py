"""CSV and TSV. Every cell is read as text, exactly as typed; a row that does not fit stops the reading.

Arrow parses the body, for speed. It forgives a broken quote and cannot name a line, so Python's strict reader checks
any file that has quotes, and any that Arrow refuses.
"""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal, NoReturn

import polars as pl

from fixfirst.errors import TableError
from fixfirst.tables.day_numbers import day_number_notes
from fixfirst.tables.dialect import (
    find_delimiter,
    given_delimiter,
    is_spaced,
    respaced,
    suggested_decimal,
    swallowed_rows,
)
from fixfirst.tables.footers import MARKED, MAX_FOOTER_ROWS, doubtful_rows, find_footer, footer_notes
from fixfirst.tables.headers import HEAD, find_top, usual_width
from fixfirst.tables.layout import Layout, ReadOptions, blank_rows, named_columns
from fixfirst.tables.limits import MAX_CELL_BYTES, check_width, refuse_long_cell

HEAD_BYTES = 2 * MAX_CELL_BYTES


@dataclass(frozen=True)
class _Text:
    """Lines of a file, and how to split them."""

    data: bytes
    name: str
    above: int  # lines of the file
    delimiter: str
    quotes: bool

    def records(self, strict: bool = False) -> Iterator[tuple[int, list[str], list[str]]]:
        """The line of the file on which each record starts, its cells, and its lines."""
        line, taken = self.above + 1, list[str]()

        def lines() -> Iterator[str]:
            for text in io.TextIOWrapper(io.BytesIO(self.data), encoding="utf-8", newline=""):
                taken.append(text)
                yield text

        quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE
        try:
            for record in csv.reader(lines(), delimiter=self.delimiter, strict=strict, quoting=quoting):
                yield line, record, taken
                line, taken = line + len(taken), []
        except csv.Error as error:
            if "field limit" in str(error):
                refuse_long_cell(f"Line {line}")
            self.refuse_quote(line, "is not closed where the cell ends")

    def refuse_quote(self, line: int, fault: str, way_out: str = "") -> NoReturn:
        raise TableError(
            f"{self.name}, line {line}: a cell opens with a double quote that {fault}. Put the whole cell in quotes, "
            'and write a quote inside it twice (""). If the file\'s quotes are plain characters, give quotes=False '
            f"(--no-quotes).{way_out}"
        ) from None


def read_delimited(raw: bytes, name: str, options: ReadOptions) -> tuple[pl.DataFrame, Layout]:
    csv.field_size_limit(max(csv.field_size_limit(), HEAD_BYTES))
    data = _as_utf8(raw, name, options.encoding)
    head = io.StringIO(data[:HEAD_BYTES].decode(errors="ignore"), newline="").readlines()
    declared = re.fullmatch(r'"?sep=(.)"?\W*', head[0]) if head else None  # a first line that Excel obeys
    skip = options.skip_rows if options.skip_rows is not None else 1 if declared else 0
    lines, data = head[skip:], data[len("".join(head[:skip]).encode()) :]
    delimiter = given_delimiter(options.delimiter) or (declared and declared[1])
    delimiter = delimiter or find_delimiter(lines, bool(options.short_rows))
    if spaced := is_spaced(lines, delimiter):
        data = respaced(data, delimiter, " ", "")
    text = _Text(data, name, skip, delimiter, options.quotes is not False and b'"' in data)
    rows = list(islice(text.records(), HEAD))
    records = [record for _, record, _ in rows]
    if any("\0" in cell for record in records[:1] for cell in record):
        _refuse_encoding(name, 1, options.encoding)
    check_width(longest := max(map(len, records), default=0))
    if not usual_width(records):
        raise TableError(f"{name} is empty. Check that the export that made it ran to its end.")
    if options.short_rows:
        records = [[*record, *[""] * (longest - len(record))] for record in records]

    top = find_top(records, options)
    width, below = len(top.labels or records[top.height]), records[top.height :]
    if top.rows and usual_width(below) == width + 1 and not any(r[-1].strip() for r in below if len(r) > width):
        width += 1  # every row but the header ends in a delimiter
    passed = [line for _, _, own in rows[: top.height] for line in own]
    text = replace(text, data=data[len("".join(passed).encode()) :], above=skip + len(passed))
    text, remarks = _without_remarks(text, width, options.skip_footer)
    body, doubts = _body(text, width, options)
    end, cut = find_footer(body, None if options.skip_footer is None else 0)
    frame, _, headers = named_columns(body.head(end), top.labels, top.rows, options.names)
    frame = frame.filter(~blank_rows(frame))
    newline = "\r\n" if lines[0].endswith("\r\n") else "\n"
    decimal, marks = suggested_decimal(delimiter, below)
    notes = [*top.notes, *doubts, *footer_notes([*cut, *remarks]), *doubtful_rows(frame), *marks]
    recoded = codecs.lookup(options.encoding or "utf-8").name not in ("utf-8", "utf-8-sig")
    return (
        frame,
        Layout(
            headers[0],
            headed=bool(top.rows) or options.names is not None,
            untyped=True,
            notes=[*notes, *day_number_notes(frame.head(HEAD))],
            delimiter="," if delimiter == "\t" else delimiter,  # tabs have an ending of their own
            marked=raw.startswith(codecs.BOM_UTF8),
            subheaders=headers[1:],
            spaced=spaced,
            spaced_header=spaced and options.names is None and f"{delimiter} " in "".join(lines[: len(passed)][-1:]),
            newline=newline,
            declared=(options.encoding or "utf-8") if declared and skip and delimiter != "\t" else None,
            for_excel=recoded or ((newline == "\r\n" or delimiter == ";") and raw.isascii()),
            decimal=decimal,
        ),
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


def _without_remarks(text: _Text, width: int, given: int | None) -> tuple[_Text, list[str]]:
    """Cut off the last lines, as many as are given, or those that are prose and no rows. A row cut short is neither."""
    lines = text.data[-HEAD_BYTES if given is None else 0 :].splitlines(keepends=True)
    while lines and not lines[-1].strip():
        lines.pop()
    start = len(lines) if given is None else max(0, len(lines) - given)
    for at in reversed(range(max(1, len(lines) - MAX_FOOTER_ROWS), len(lines) * (given is None))):
        line = lines[at].decode(errors="ignore").strip("\r\n ")
        cells = next(csv.reader([line], delimiter=text.delimiter), [])
        marked = MARKED.match(line.lstrip('"')) and not MARKED.match(lines[0].decode(errors="ignore").lstrip('"'))
        if line.count('"') % 2 or (len(cells) == width and any(cells[1:] or cells)):
            break
        prose = len(cells) == 1 and len(line.split()) > 3
        if any(cells) and (marked or prose or (not lines[at - 1].strip() and len(cells) < width)):
            start = at
    if start == len(lines):
        return text, []
    end = text.data.rindex(b"".join(lines[start:]))
    remarks = [line.decode().strip() for line in lines[start:] if line.strip() and given is None]
    return replace(text, data=text.data[:end]), remarks


def _body(text: _Text, width: int, options: ReadOptions) -> tuple[pl.DataFrame, list[str]]:
    import pyarrow as pa
    from pyarrow import csv as arrow

    names, notes = [str(at) for at in range(width)], []
    if not text.data.strip():
        return pl.DataFrame(schema=dict.fromkeys(names, pl.String)), []
    if options.short_rows:
        text = _padded(text, width)
    if text.quotes:
        try:
            notes = _check(text, width, trusting=bool(options.quotes))
        except TableError as fault:
            # Tab-separated files are often written with no quoting at all; a quote in one is then a plain character.
            text = replace(text, quotes=False)
            if text.delimiter != "\t" or options.quotes or any(_misfit(r, width) for _, r, _ in text.records()):
                raise fault from None
    try:
        table = arrow.read_csv(
            pa.BufferReader(pa.py_buffer(text.data)),
            arrow.ReadOptions(column_names=names, use_threads=False, block_size=16 * MAX_CELL_BYTES),
            arrow.ParseOptions(
                delimiter=text.delimiter,
                quote_char='"' if text.quotes else False,
                newlines_in_values=text.quotes,
                invalid_row_handler=lambda row: "error" if row.text.replace(text.delimiter, "").strip() else "skip",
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
        _check(text, width, trusting=True)
        raise TableError(f"{text.name} cannot be read as delimited text: {error}") from None
    frame = pl.DataFrame(table).rechunk()
    for position, longest in enumerate(frame.select(pl.all().str.len_bytes().max()).row(0), 1):
        if longest is not None and longest > MAX_CELL_BYTES:
            refuse_long_cell(f"Column {position} of {text.name}")
    return frame, notes


def _padded(text: _Text, width: int) -> _Text:
    rows = (
        "".join(lines).rstrip("\r\n") + text.delimiter * (width - len(record)) * bool(record) + "\n"
        for _, record, lines in text.records()
    )
    return replace(text, data="".join(rows).encode())


def _misfit(record: list[str], width: int) -> bool:
    return len(record) != width and bool("".join(record).strip())


def _check(text: _Text, width: int, trusting: bool) -> list[str]:
    """Refuse the first row that does not fit. Unless `trusting`, also look for rows that a stray quote has joined."""
    joined: dict[bool | None, int] = {}  # the first line of a record of several lines, by whether these are rows
    for line, record, lines in text.records(strict=True):
        if _misfit(record, width):
            short = " If rows leave out their last cells when those are empty, give short_rows=True (--short-rows)."
            raise TableError(
                f"{text.name}, line {line}: the row has {len(record)} cell{'s' * (len(record) > 1)}, and the table has "
                f"{width} ({text.delimiter.join(record)[:60]!r}). Mend or delete that line; a cell that holds "
                f"{text.delimiter!r} needs double quotes. If the layout was misread, give --delimiter, --skip-rows or "
                f"--skip-footer.{short * (len(record) < width)}"
            )
        if len(lines) > 1 and not trusting:
            joined.setdefault(swallowed_rows(lines, text.delimiter, width), line)
    if True in joined:
        way_out = " If it is one cell of several lines, give quotes=True (--quotes)."
        text.refuse_quote(joined[True], "takes in the rows below it", way_out)
    if list(joined) == [None]:
        return [
            f"The quoted cell on line {joined[None]} runs over lines that could be rows; --no-quotes reads them so."
        ]
    return []
