"""Changes to cells, held apart from the table that they change."""

from typing import NamedTuple

import polars as pl

from fixfirst.tables.schema import ROW, Block, Schema

# `value` is the new cell as text (see `Column.text`); null empties the cell.
# `source` is "answer", "answer: NAMES", "rule: NAME" or "learned: PATTERN KEY".
PATCH = pl.Schema(
    {ROW: pl.Int64, "column": pl.String, "value": pl.String, "source": pl.String, "confidence": pl.Float64}
)
type Patches = pl.DataFrame


def no_patches() -> Patches:
    return pl.DataFrame(schema=PATCH)


class Edit(NamedTuple):
    """One column's patches, by place in a frame."""

    at: pl.Series
    texts: pl.Series


def placed(patches: Patches, rows: pl.Series) -> dict[str, Edit]:
    """The patches to these rows, by column. Of two patches to one cell the later wins."""
    if patches.is_empty() or rows.is_empty():
        return {}
    places = rows.cast(pl.Int64).to_frame(ROW).with_row_index("at")
    found = patches.select(ROW, "column", "value").join(places, on=ROW, maintain_order="left")
    by_column = found.partition_by("column", as_dict=True)
    last = {str(name): part.unique("at", keep="last", maintain_order=True) for (name,), part in by_column.items()}
    return {name: Edit(part["at"], part["value"]) for name, part in last.items()}


def patched(block: Block, patches: Patches) -> Block:
    """The block with the patches in it. Of two patches to one cell the later wins; other blocks' are passed over."""
    changed = [
        block[name].clone().scatter(at, texts.cast(block.schema[name], strict=False))
        for name, (at, texts) in placed(patches, block[ROW]).items()
    ]
    return block.with_columns(changed) if changed else block


def with_old(patches: Patches, block: Block, schema: Schema) -> pl.DataFrame:
    """The patches that change a cell, with its `old` text; by row, then column."""
    by_column = patches.join(block.select(ROW).with_row_index("at"), on=ROW).partition_by("column", as_dict=True)
    changes = [pl.DataFrame(schema={**PATCH, "old": pl.String})]
    for column in schema.columns:
        if (part := by_column.get((column.name,))) is not None:
            old = block[column.name].gather(part["at"])
            differs = old.ne_missing(part["value"].cast(old.dtype, strict=False))
            changes.append(part.drop("at").with_columns(old.to_frame().select(old=column.text())).filter(differs))
    return pl.concat(changes).sort(ROW, maintain_order=True)
