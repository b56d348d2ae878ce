"""Changes to cells, held apart from the table that they change."""

from typing import TypeAlias

import polars as pl

from fixfirst.tables.schema import ROW, Block

# `value` is the new cell as text (see `Column.text`); null empties the cell.
# `source` is "answer", "rule: NAME" or "learned: PATTERN KEY".
PATCH = pl.Schema(
    {ROW: pl.Int64, "column": pl.String, "value": pl.String, "source": pl.String, "confidence": pl.Float64}
)
Patches: TypeAlias = pl.DataFrame


def no_patches() -> Patches:
    return pl.DataFrame(schema=PATCH)


def patched(block: Block, patches: Patches) -> Block:
    """The block with the patches in it. Of two patches to one cell the later wins; other blocks' are passed over."""
    if patches.is_empty() or block.is_empty():
        return block
    placed = patches.join(block.select(ROW).with_row_index("at"), on=ROW, maintain_order="left")
    changed = []
    for (name,), part in placed.partition_by("column", as_dict=True).items():
        last, cells = part.unique("at", keep="last"), block[str(name)].clone()
        changed.append(cells.scatter(last["at"], last["value"].cast(cells.dtype, strict=False)))
    return block.with_columns(changed)
