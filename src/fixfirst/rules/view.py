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
        # A 64-bit hash serves as a value's code. It costs a third of a dictionary, and never leaves this object.
        self._codes = block.select(pl.col(name).hash() for name in set(columns) if _repeats(block[name]))
        firsts = self._codes.select(pl.all().arg_unique().implode())
        self._levels = {at.name: (block[at.name].gather(at[0]), self._codes[at.name].gather(at[0])) for at in firsts}

    def __getitem__(self, formula: Formula) -> pl.Series:
        inputs = (self._input(column, expr).alias(name) for name, (column, expr) in formula.inputs.items())
        rows = self.block.lazy().with_columns(inputs).with_columns(formula.expr.alias(ROW))
        return rows.select(ROW).collect(engine="in-memory").to_series()

    def _input(self, column: str, expr: pl.Expr) -> pl.Expr:
        if column not in self._levels:
            return expr
        (levels, keys), codes = self._levels[column], pl.lit(self._codes[column])
        results = levels.to_frame().with_columns(expr.alias(column)).to_series()
        if results.dtype != pl.Boolean:
            return codes.replace_strict(keys, results, return_dtype=results.dtype)
        # Looking for the few values that differ from the rest is quicker than looking every value up.
        usual = 2 * results.sum() > results.count()
        unusual = codes.is_in(keys.filter(results != usual).implode())
        known = ~codes.is_in(keys.filter(results.is_null()).implode()) if results.has_nulls() else True
        return pl.when(known).then(~unusual if usual else unusual)


def _repeats(cells: pl.Series) -> bool:
    if cells.dtype != pl.String or len(cells) < PROBE_ROWS:
        return False
    probe = cells.gather_every(len(cells) // PROBE_ROWS)
    return probe.n_unique() < 0.9 * len(probe)
