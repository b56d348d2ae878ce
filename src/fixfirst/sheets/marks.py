"""What the writer and the reader of a batch file agree on."""

from hashlib import blake2b

import polars as pl

from fixfirst.tables.schema import Column
from fixfirst.tables.xlsx import plain_numbers

KEY = "_key"
HINTS = "_hints"  # in a CSV file, which has no colours or notes
GUIDE = "How to answer"  # the second sheet


def row_key(fingerprint: str, row: int) -> str:
    """Ties a line of the file to its table and its `_row`. The first letter keeps it text in a spreadsheet."""
    return "k" + blake2b(f"{fingerprint}:{row}".encode(), digest_size=4).hexdigest()


def sheet_numbers(column: Column, cells: pl.Series) -> pl.Series:
    """The cells that go into a workbook as numbers, so that they sort as numbers. The others, null here, go as text."""
    return plain_numbers(cells if column.role == "number" else cells.clear(len(cells)))
