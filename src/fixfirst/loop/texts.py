"""Rows as the journal holds them, a dictionary of texts each, and as blocks."""

from collections.abc import Iterable, Sequence

import polars as pl

from fixfirst.journal.events import Cells
from fixfirst.tables.schema import ROW, Block, Schema


def to_texts(block: Block, schema: Schema) -> list[Cells]:
    """Of the schema's columns, those that the block has."""
    present = set(block.columns)
    texts = block.select(column.text() for column in schema.columns if column.name in present)
    return texts.to_dicts() if texts.width else [{} for _ in range(block.height)]


def text_frame(rows: Iterable[int], cells: Sequence[Cells], schema: Schema) -> pl.DataFrame:
    """`_row`, and every column as text. A cell that is not given is null."""
    columns = [pl.Series(name, [row.get(name) for row in cells], pl.String) for name in schema.names]
    return pl.DataFrame([pl.Series(ROW, list(rows), pl.Int64), *columns])


def to_block(rows: Iterable[int], cells: Sequence[Cells], schema: Schema) -> Block:
    return text_frame(rows, cells, schema).cast(
        {column.name: pl.Float64 for column in schema.columns if column.numeric}
    )
