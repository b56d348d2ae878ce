"""Unwanted rows as patterns, for the user to accept or reject."""

import polars as pl

from fixfirst.engines.base import Engine
from fixfirst.patterns import Example, Pattern
from fixfirst.tables.schema import ROW, Block
from fixfirst.unwanted.drops import COPY, Drops
from fixfirst.unwanted.linking import DIFFERING, EXACT, RENUMBERED, RETYPED, SAME_ID

KIND = "drop"
EXAMPLES = 5
_COPIES = {
    EXACT: "exact copies of another row",
    RENUMBERED: "copies of another row under another id",
    SAME_ID: "near copies of another row with the same id",
    RETYPED: "copies of another row but for a spelling or an empty cell",
}


def to_drop(block: Block, state: tuple[Drops, float]) -> pl.DataFrame:
    """The claims that are sure enough. Those of an accepted pattern need only be likelier than not."""
    drops, confidence = state
    accepted = pl.col("pattern").is_in(list(drops.decisions.accepted))
    least = pl.when(accepted).then(min(0.5, confidence)).otherwise(confidence)
    return drops.in_force(block).filter(pl.col("confidence") >= least, pl.col("probability") > 0.5)


def drop_patterns(drops: Drops, engine: Engine, confidence: float) -> list[Pattern]:
    """Rejected ones included. A pattern that is likelier wrong than right is left out, unless it has a decision."""
    subjects = {COPY + kind: (_copies(kind), (), count) for kind, count in drops.surplus.support.items() if count}
    found: dict[str, tuple[str, tuple[str, ...], int]] = dict(subjects)
    for segment in drops.segments:
        conditions = segment.rivals[0]
        columns = tuple(dict.fromkeys(condition.column.name for condition in conditions))
        found[segment.key] = "those where " + " and ".join(map(str, conditions)), columns, segment.support
    if not found:
        return []
    claims, patterns = pl.concat(engine.fold(_claims, (drops, confidence))), []
    for key, (subject, columns, support) in found.items():
        own = claims.filter(pl.col("pattern") == key).sort("confidence", ROW, descending=[True, False])
        likely = own.filter(pl.col("probability") > 0.4)
        if likely.is_empty() and key not in drops.decisions.accepted | drops.decisions.rejected:
            continue
        column, shown = drops.shown_column(key), likely.head(EXAMPLES)
        values = shown.select(ROW).join(pl.concat(engine.fold(_rows, shown[ROW])), on=ROW, maintain_order="left")
        examples = tuple(
            Example(row, column.name, value, "drop the row" + ("" if twin is None else f", a copy of row {twin:,}"))
            for row, twin, value in zip(
                shown[ROW], shown["twin"], values.select(column.text()).to_series(), strict=True
            )
        )
        rows, changed = likely.height + support, int(own["dropped"].sum())
        patterns.append(
            Pattern(
                key,
                KIND,
                columns or (column.name,),
                f"about {float(f'{rows:.2g}'):,.0f} rows should not exist: {subject}",
                rows,
                examples,
                support=support,
                changed=changed,
                changed_if_accepted=likely.height,
                left=max(likely.height - changed, 0),
            )
        )
    return patterns


def _copies(kind: str) -> str:
    return _COPIES.get(kind, f"copies of another row but for {kind.removeprefix(DIFFERING)}")


def _claims(block: Block, state: tuple[Drops, float]) -> pl.DataFrame:
    dropped = to_drop(block, state).select(ROW, "pattern", dropped=True)
    return state[0].claims(block).join(dropped, on=[ROW, "pattern"], how="left")


def _rows(block: Block, rows: pl.Series) -> Block:
    return block.filter(pl.col(ROW).is_in(rows.implode()))
