"""The largest input that is taken. Each limit is far above real use, and is there to refuse a wrong file at once."""

from fixfirst.errors import TableError

MAX_COLUMNS = 10_000
MAX_CELL_BYTES = 1_000_000
MAX_CLASSES = 1_000
MAX_WORKBOOK_BYTES = 1_000_000_000  # unpacked
MAX_WORKBOOK_CELLS = 50_000_000  # in the rectangle that a sheet spans, which the reader holds in memory
MAX_TEXT_BYTES = 4_000_000_000  # unpacked; delimited text is held in memory, and Parquet is not


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise TableError(
            f"The table has {width:,} columns, and the limit is {MAX_COLUMNS:,}. Check that rows and columns are not "
            "swapped, or keep only the columns that matter."
        )
