"""A conditional functional dependency: where `when` holds, rows that agree on some columns agree on another."""

from functools import partial

import polars as pl

from fixfirst.rules.arithmetic import as_text
from fixfirst.rules.constraints import Constraint, declared_cells
from fixfirst.rules.entries import DependencyEntry
from fixfirst.rules.readings import as_cells, column_named, reading, words
from fixfirst.rules.view import Formula, View
from fixfirst.tables.schema import Block, Column, Schema


def comparable(column: Column) -> Formula:
    """Cells that mean the same come out the same: 1.0 and 1. Junk stays as typed, since it can still disagree."""
    if column.numeric:
        return Formula.of(column.name, column.cells())
    if column.role == "number":
        return Formula(partial(_number_or_junk, column), (column.name,))
    return Formula.of(column.name, words(column))


def _number_or_junk(column: Column, view: View) -> pl.Series:
    return as_text(reading(column, "number", view)).fill_null(reading(column, "text", view))


class Dependency(Constraint):
    def __init__(self, entry: DependencyEntry, schema: Schema, sample: Block) -> None:
        self.column = column_named(entry.column, schema)
        given = [column_named(name, schema) for name in entry.given]
        super().__init__(entry, schema, (entry.column,))
        self.mends, self.guesses = entry.repair, not entry.values
        self.keys = {f"key {at}": comparable(column) for at, column in enumerate(given)}
        self.value = comparable(self.column)
        self.groups = self._majorities(View(sample, self.reads), entry.agreement)
        if entry.values:
            cells = declared_cells(list(entry.values.values()), self.column)
            view = View(pl.DataFrame([as_cells(pl.Series(list(entry.values)), given[0]), cells]))
            declared = self._keys(view).with_columns(expected=view[self.value], cell=cells, known=True)
            self.groups = pl.concat([declared, self.groups]).unique(list(self.keys), keep="first", maintain_order=True)

    def _keys(self, view: View) -> pl.DataFrame:
        return pl.DataFrame({name: view[formula] for name, formula in self.keys.items()})

    def _majorities(self, view: View, agreement: float) -> pl.DataFrame:
        """Each group's value and a cell that spells it; both null where no value has the votes."""
        rows = self._keys(view).with_columns(expected=view[self.value], cell=view.block[self.column.name])
        if self.when is not None:
            rows = rows.filter(view[self.when])
        votes = rows.drop_nulls().group_by(*self.keys, "expected").agg(pl.col("cell").first(), votes=pl.len())
        count = pl.col("votes")
        wins = (count.max() > agreement * count.sum()) & ((count == count.max()).sum() == 1)
        best = votes.group_by(*self.keys).agg(pl.col("expected", "cell").get(count.arg_max()), wins=wins)
        return best.select(*self.keys, pl.when("wins").then(pl.col("expected", "cell")), known=True)

    def _lookup(self, view: View, *fields: str) -> pl.DataFrame:
        groups = self.groups.select(*self.keys, *fields)
        return self._keys(view).join(groups, on=list(self.keys), how="left", maintain_order="left")

    def holds(self, view: View) -> pl.Series:
        """A gap fails if its group has a value. In a group that has no majority, every value fails."""
        rows = self._lookup(view, "expected", "known").with_columns(value=view[self.value])
        return rows.select(pl.when("known").then(pl.col("value").eq_missing(pl.col("expected")))).to_series()

    def objects(self, view: View) -> pl.Series:
        return self.fails(view) & view[self.value].is_not_null()

    def mended(self, failing: Block) -> Block:
        cells = self._lookup(View(failing), "cell")["cell"]
        return failing.with_columns(cells.fill_null(failing[self.column.name]).rename(self.column.name))
