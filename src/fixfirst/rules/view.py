"""A block as rules read it. Whatever depends on one text column is worked out once for each distinct value."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import polars as pl

from fixfirst.tables.schema import Block

PROBE_ROWS = 2_000  # enough to see whether a column repeats itself; a smaller block is not worth encoding


@dataclass(frozen=True, eq=False)
class Formula:
    """A value for each row, from that row's cells in `columns`. It can be pickled."""

    compute: Callable[[View], pl.Series]
    columns: tuple[str, ...]

    @classmethod
    def of(cls, column: str, expr: pl.Expr) -> Formula:
        """A polars expression on one column."""
        return cls(partial(_selected, expr), (column,))


def _selected(expr: pl.Expr, view: View) -> pl.Series:
    return view.block.select(expr).to_series()


class View:
    def __init__(self, block: Block, columns: Iterable[str] = ()) -> None:
        """`columns` are those that will be read, which are then encoded side by side."""
        self.block = block
        self._levels: dict[str, tuple[pl.Series, pl.Series]] = {}
        if repeating := [name for name in set(columns) if _repeats(block[name])]:
            # A 64-bit hash serves as a value's code. It costs a third of a dictionary, and never leaves this object.
            self._codes = block.select(pl.col(name).hash() for name in repeating)
            for at in self._codes.select(pl.all().arg_unique().implode()):
                self._levels[at.name] = block[at.name].gather(at[0]), self._codes[at.name].gather(at[0])

    def __getitem__(self, formula: Formula) -> pl.Series:
        if len(formula.columns) != 1 or formula.columns[0] not in self._levels:
            return formula.compute(self)
        (levels, keys), codes = self._levels[formula.columns[0]], self._codes[formula.columns[0]]
        results = formula.compute(View(levels.to_frame()))
        if results.dtype != pl.Boolean:
            return results.gather(codes.replace_strict(keys, range(len(keys)), return_dtype=pl.UInt32))
        # Looking for the few values that differ from the rest is quicker than looking every value up.
        usual = 2 * results.sum() > results.count()
        unusual = codes.is_in(keys.filter(results != usual).implode())
        verdicts = ~unusual if usual else unusual
        if results.has_nulls():
            return pl.select(pl.when(~codes.is_in(keys.filter(results.is_null()).implode())).then(verdicts)).to_series()
        return verdicts


def _repeats(cells: pl.Series) -> bool:
    if cells.dtype != pl.String or len(cells) < PROBE_ROWS:
        return False
    probe = cells.gather_every(len(cells) // PROBE_ROWS)
    return probe.n_unique() < 0.9 * len(probe)
