"""Missing cells, filled from the rows that are most alike, with a value that breaks no other rule."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from fixfirst.errors import RuleError
from fixfirst.evidence.neighbours import Neighbours
from fixfirst.rules.constraints import Constraint
from fixfirst.rules.entries import ImputeEntry
from fixfirst.rules.readings import as_cells, column_named, junk, words
from fixfirst.rules.view import Formula, View
from fixfirst.tables.schema import ROW, Block, Column, Schema


def gaps(entry: ImputeEntry, schema: Schema) -> list[Gap]:
    """One constraint for each column that the entry fills."""
    # The target is never a clue: imputed cells would carry it into the features, and new rows do not have it.
    usual = [column for column in schema.features if column.role in ("number", "category")]
    columns = usual if entry.columns is None else [column_named(name, schema) for name in entry.columns]
    clues = usual if entry.using is None else [column_named(name, schema) for name in entry.using]
    for column in columns:
        if column.role == "date":
            raise RuleError(f"`{column.name}` holds dates, and only numbers and categories are imputed")
    return [
        Gap(entry, schema, c, [clue for clue in clues if clue.name not in (c.name, schema.target)]) for c in columns
    ]


def clue_values(block: Block, columns: Sequence[Column]) -> pl.DataFrame:
    """The columns as numbers or words, which is all that the search for neighbours knows."""
    view = View(block, [column.name for column in columns])
    values = {c.name: c.values().cast(pl.Float64) if c.role in ("number", "date") else c.values() for c in columns}
    return pl.DataFrame({name: view[Formula.of(name, expr)] for name, expr in values.items()})


class Gap(Constraint):
    """A cell that is missing. Junk is not a gap: "12 kg" knows more than any neighbour does."""

    def __init__(self, entry: ImputeEntry, schema: Schema, column: Column, clues: Sequence[Column]) -> None:
        super().__init__(entry, schema, (column.name,))
        self.reads = frozenset({column.name, *(self.when.columns if self.when else ())})
        self.column, self.clues, self.count = column, tuple(clues), entry.neighbours
        self.filled = Formula.of(
            column.name, (column.values() if column.role == "number" else words(column)).is_not_null()
        )
        self.junk = junk(column, "number") if column.role == "number" else None

    def holds(self, view: View) -> pl.Series:
        return view[self.filled] if self.junk is None else view[self.filled] | view[self.junk]

    def imputed(self, rows: Block, clues: pl.DataFrame, neighbours: Neighbours, others: Sequence[Constraint]) -> Block:
        """The rows with their best guess that fails none of the `others`; with none such, the cell stays missing."""
        name = self.column.name
        guesses = neighbours.guesses(clues.select(name, *(clue.name for clue in self.clues)), name, self.count)
        others = [other for other in others if name in other.reads and not isinstance(other, Gap)]
        # A rule that already fails, and cannot mend itself, is no reason to leave the gap.
        excused = [other.objects(View(rows)) & (not other.mends or name not in other.columns) for other in others]
        cells, waiting = rows[name].clone(), np.arange(rows.height)
        for guess in guesses:
            tried = rows[waiting].with_columns(as_cells(guess.gather(waiting), self.column))
            passes, view = tried[name].is_not_null(), View(tried.select(ROW, *{n for o in others for n in o.reads}))
            for other, excuse in zip(others, excused, strict=True):
                passes &= ~other.objects(view) | excuse.gather(waiting)
            cells.scatter(waiting[passes.to_numpy()], tried[name].filter(passes))
            waiting = waiting[~passes.to_numpy()]
            if not len(waiting):
                break
        return rows.with_columns(cells)
