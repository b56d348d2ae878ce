"""A block as rules read it. Whatever depends on one text column is worked out once for each distinct value."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import polars as pl

from fixfirst.tables.schema import ROW, Block

PROBE_ROWS = 2_000  # enough to see whether a column repeats itself; a smaller block is not worth encoding


@dataclass(frozen=True, eq=False)
class Formula:
    """`expr` reads the block's columns and its `inputs`: each a column, and an expression on it alone."""

    expr: pl.Expr
    inputs: Mapping[str, tuple[str, pl.Expr]]
    columns: tuple[str, ...]

    @classmethod
    def of(cls, column: str, expr: pl.Expr) -> "Formula":
        """A formula that reads one column."""
        return cls(pl.col(input_name(0)), {input_name(0): (column, expr)}, (column,))


def input_name(index: int) -> str:
    return f"{ROW} input {index}"


class View:
    def __init__(self, block: Block, columns: Iterable[str] = ()) -> None:
        """`columns` are those that will be read, which are then encoded side by side."""
        self.block = block
        self._levels: dict[str, tuple[pl.DataFrame, pl.Series]] = {}
        repeating = [name for name in set(columns) if _repeats(block[name])]
        for encoded in block.select(pl.col(name).cast(pl.Categorical(pl.Categories.random())) for name in repeating):
            assert isinstance(encoded.dtype, pl.Categorical)
            levels = encoded.dtype.categories.to_series().rename(encoded.name)
            codes = encoded.to_physical().fill_null(len(levels))
            self._levels[encoded.name] = levels.extend_constant(None, 1).to_frame(), codes

    def __getitem__(self, formula: Formula) -> pl.Series:
        inputs = (self._input(column, expr).alias(name) for name, (column, expr) in formula.inputs.items())
        rows = self.block.lazy().with_columns(inputs).with_columns(formula.expr.alias(ROW))
        return rows.select(ROW).collect(engine="in-memory").to_series()

    def _input(self, column: str, expr: pl.Expr) -> pl.Expr:
        if column not in self._levels:
            return expr
        levels, codes = self._levels[column]
        return pl.lit(levels.with_columns(expr.alias(column)).to_series().gather(codes))


def _repeats(cells: pl.Series) -> bool:
    if cells.dtype != pl.String or len(cells) < PROBE_ROWS:
        return False
    probe = cells.gather_every(len(cells) // PROBE_ROWS)
    return probe.n_unique() < 0.9 * len(probe)
