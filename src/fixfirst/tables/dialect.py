"""How a text file marks off its cells: the delimiter, a space after it, and quotes."""

import csv
import re
from collections.abc import Sequence
from itertools import islice

from fixfirst.errors import TableError
from fixfirst.tables.headers import HEAD, MAX_TITLE_ROWS, Record, is_figure, usual_width
from fixfirst.tables.numbers import read_amount

DELIMITERS = ("\t", ";", "|", ",")  # the comma is last, being the likeliest to stand inside cells


def given_delimiter(delimiter: str | None) -> str | None:
    delimiter = "\t" if delimiter in ("\\t", "tab") else delimiter
    if delimiter is not None and (len(delimiter.encode()) != 1 or delimiter in '"\r\n\0'):
        raise TableError(
            f"The delimiter is one plain character, such as ',' or ';', or the word tab; not {delimiter!r}."
        )
    return delimiter


def find_delimiter(lines: list[str], short_rows: bool) -> str:
    """The one that splits the lines evenly from the earliest line on."""
    blank = [not line.strip() for line in lines[:MAX_TITLE_ROWS]]
    if True in blank[1:5] and blank[(gap := blank.index(True, 1)) + 1 : gap + 4] == [False] * 3:
        lines = lines[gap:]  # a title that is set apart

    def evenness(delimiter: str) -> tuple[bool, int, float, float]:
        records = list(filter(None, islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), HEAD)))
        if (width := usual_width(records)) < 2:
            return False, 0, 0.0, len(records[0]) - (delimiter != ",") / 2 if records else 0
        fits = [len(record) > 1 if short_rows else len(record) == width for record in records]
        start = next((at for at, fit in enumerate(fits) if all(fits[at : at + 2])), fits.index(True))
        cells = [cell for record in records[:20] for cell in record]
        # A wrong delimiter leaves the quotes of cells in them, and the right one between figures.
        debris = sum(bool(re.search(r'[,;|\t]"|"[,;|\t]|\d[;|\t]\d', cell)) for cell in cells) / len(cells)
        whole = sum(bool(re.search(r"\d,\S+,\d|[^\W\d],\S|\d,[^\W\d]", cell)) for cell in cells) / len(cells)
        return True, -start, sum(fits) / len(fits), -debris - whole

    return max(DELIMITERS, key=evenness)


def _outside_quotes(delimiter: str, tail: str) -> re.Pattern[bytes]:
    """A quoted cell, or else the delimiter and its tail."""
    mark = re.escape(delimiter)
    return re.compile(rf'((?:(?<![^\r\n{mark}])|(?<={mark} ))"[^"]*(?:""[^"]*)*")|({mark}){tail}'.encode())


def is_spaced(lines: list[str], delimiter: str) -> bool:
    """Does a space follow every delimiter in the rows of data? It is then no part of the cells."""
    bare = _outside_quotes(delimiter, "(?!)").sub(b"x", "".join(lines[:HEAD]).encode()).decode().splitlines()
    records = [line.split(delimiter) for line in bare]
    width = usual_width(records)
    rows = [record[1:] for record in records if len(record) == width and any(record[1:])]
    rows = rows[1:] if width > 2 and len(rows) > 2 else rows  # a header that was added by hand
    return delimiter != " " and bool(rows) and all(cell[:1] in ("", " ") for row in rows for cell in row)


def respaced(data: bytes, delimiter: str, old: str, new: str) -> bytes:
    """With `new` in place of `old` after each delimiter."""
    if b'"' not in data:
        return data.replace((delimiter + old).encode(), (delimiter + new).encode())
    return _outside_quotes(delimiter, old).sub(lambda match: match[1] or match[2] + new.encode(), data)


def suggested_decimal(delimiter: str, records: Sequence[Record]) -> tuple[str | None, list[str]]:
    """Spreadsheets write semicolons where the comma is the decimal mark, so there `5,258` is five and a bit.

    If all that the numbers show is `5.258`, there is a note.
    """
    cells = {cell for record in records for cell in record if cell and {*cell} & {*".,"}} if delimiter == ";" else ()
    readings = [(cell, read_amount(cell, "."), read_amount(cell, ",")) for cell in sorted(cells)]
    if any(point and not comma for _, point, comma in readings):
        return None, []
    if any(comma and ("," in cell or not point) for cell, point, comma in readings):
        return ",", []
    doubtful = [cell for cell, point, comma in readings if point != comma][:1]
    return None, [
        f"Read {cell!r} with a decimal point. If it marks thousands, give --decimal ','." for cell in doubtful
    ]


def swallowed_rows(lines: list[str], delimiter: str, width: int) -> bool | None:
    """Are the lines of one record rows, which a stray quote has joined? None if they could be either."""
    lines = [line.rstrip("\r\n") for line in lines if line.strip()]
    rows = [re.sub(rf'(?<![^{re.escape(delimiter)}])"[^"]*"', "x", line).split(delimiter) for line in lines]
    if width < 2 or len(rows) < 2 or any(len(row) != width for row in rows):
        return False
    figures = [all(map(is_figure, column)) for column in zip(*rows, strict=True)]
    return True if any(figures) or len(rows) > 3 else None
