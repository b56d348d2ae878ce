"""The largest input that is taken. Each limit is far above real use, and is there to refuse a wrong file at once."""

from typing import NoReturn

from fixfirst.errors import TableError

MAX_COLUMNS = 10_000
MAX_CELL_BYTES = 1_000_000  # in delimited text, where a longer cell means a lost quote or a file of another kind
MAX_CLASSES = 1_000
MAX_WORKBOOK_BYTES = 1_000_000_000  # unpacked
MAX_WORKBOOK_CELLS = 50_000_000  # in the rectangle that a sheet spans
MAX_TEXT_BYTES = 4_000_000_000  # delimited text is held in memory, and Parquet is not
MAX_PACKING = (
    200  # times its size that a compressed file may unpack to, once past FREELY_UNPACKED; tables reach about 30
)
FREELY_UNPACKED = 100_000_000
SHARED = 5  # rows that must hold a value before it may go into a model file, which is handed to other people


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise TableError(
            f"The table has {width:,} columns, and the limit is {MAX_COLUMNS:,}. Check that rows and columns are not "
            "swapped, or keep only the columns that matter."
        )


def refuse_long_cell(place: str) -> NoReturn:
    raise TableError(
        f"{place} has a cell of more than {MAX_CELL_BYTES:,} bytes, which is the limit. Check that the file is a "
        "table and that no closing quote is missing, or shorten the cell."
    ) from None
