"""A long delimited file, copied piece by piece to Parquet, so that it need never be in memory whole."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from fixfirst.errors import TableError
from fixfirst.tables.delimited import read_delimited
from fixfirst.tables.layout import Layout, ReadOptions
from fixfirst.tables.limits import MAX_CELL_BYTES
from fixfirst.tables.read import UNPACK, whole
from fixfirst.tables.write import DELIMITED

PIECE_BYTES = 32_000_000


def is_long(path: Path, options: ReadOptions) -> bool:
    """Is it delimited text of more than a piece, in an encoding whose lines can be told without decoding them?"""
    packed = path.suffix.lower() in UNPACK
    delimited = Path(path.stem if packed else path.name).suffix.lower() in DELIMITED
    wide = any(bits in (options.encoding or "") for bits in ("16", "32"))
    return delimited and not wide and path.is_file() and path.stat().st_size > PIECE_BYTES / (8 if packed else 1)


def spool(path: Path, options: ReadOptions, folder: Path) -> Layout:
    """Write the rows into the folder. The first piece settles the layout, and only the last can have a footer."""
    layout, line = None, 1
    with whole(str(path)), path.open("rb") as file:
        unpack = UNPACK.get(path.suffix.lower())
        pieces = _pieces(unpack(file) if unpack else file, options.quotes is not False)
        for number, (piece, last) in enumerate(pieces):
            try:
                frame, own = read_delimited(piece, path.name, options if last else replace(options, skip_footer=0))
            except TableError as error:
                raise TableError(f"{error} Lines are counted here from line {line:,}.") if number else error from None
            frame.write_parquet(folder / f"{number:06d}.parquet", row_group_size=50_000)
            if layout is None:
                delimiter = options.delimiter if own.delimiter == "," else own.delimiter  # "," stands for tabs too
                options = replace(options, delimiter=delimiter, header=False, skip_rows=0, names=frame.columns)
            layout = own if layout is None else replace(layout, notes=list(dict.fromkeys([*layout.notes, *own.notes])))
            line += piece.count(b"\n")
    assert layout is not None
    return layout


def _pieces(file: Any, quotes: bool) -> Iterator[tuple[bytes, bool]]:
    """Whole rows, and whether they are the last. A line's end inside quotes is no row's end."""
    held = file.read(PIECE_BYTES)
    while more := file.read(PIECE_BYTES):
        end = first = held.rfind(b"\n") + 1
        odd = quotes and held.count(b'"', 0, end) % 2
        while odd and end > max(first - 2 * MAX_CELL_BYTES, 0):
            before = held.rfind(b"\n", 0, end - 1) + 1
            odd, end = not held.count(b'"', before, end) % 2, before
        end = first if odd else end  # a lone quote, such as the mark for inches
        if len(more) == PIECE_BYTES and end:  # so that the last piece is long enough to tell rows from a footer
            yield held[:end], False
            held = held[end:]
        held += more
    yield held, True
