"""What every entry becomes once it meets a table: something that finds failing rows and, apart from that, mends them."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from fixfirst.errors import RuleError
from fixfirst.rules.entries import Entry, MapEntry, RuleEntry
from fixfirst.rules.formulas import as_cells, column_named, condition, new_value, unreadable
from fixfirst.rules.sql import Constant, literal, parse
from fixfirst.rules.view import Formula, View
from fixfirst.tables.schema import Block, Column, Schema


class Constraint:
    def __init__(self, entry: Entry, schema: Schema, columns: tuple[str, ...], reads: tuple[str, ...] = ()) -> None:
        self.name = entry.name
        self.when = condition(entry.when, schema) if entry.when else None
        self.columns = columns  # the cells that a failure is laid to
        self.reads = frozenset({*columns, *reads, *(self.when.columns if self.when else ())})
        self.mends = False
        self.guesses = False  # its repairs give way to any other rule on the same column

    def holds(self, view: View) -> pl.Series:
        """True or false for each row; null where there is nothing to judge."""
        raise NotImplementedError

    def mended(self, failing: Block) -> Block:
        """The rows, repaired where a repair is known."""
        return failing

    def verdicts(self, view: View) -> pl.Series:
        """As `holds`, and null too where `when` is not true."""
        holds = self.holds(view)
        return holds if self.when is None else pl.select(pl.when(view[self.when]).then(holds)).to_series()

    def fails(self, view: View) -> pl.Series:
        return self.verdicts(view).eq_missing(False)


def chosen(where: pl.Series, new: Block, old: Block) -> Block:
    """The rows of `new` where the mask is true, else those of `old`."""
    return pl.DataFrame([cells.zip_with(where, old[cells.name]) for cells in new])


def declared_cells(texts: list[str | None], column: Column) -> pl.Series:
    """Values from a rule file, as cells of the column."""
    cells = as_cells(pl.Series(texts, dtype=pl.String), column)
    for text, cell in zip(texts, cells, strict=True):
        if text and cell is None:
            raise RuleError(f"`{column.name}` holds numbers, and {literal(text)} is not one")
    return cells


@dataclass(frozen=True)
class _Attempt:
    values: Mapping[Column, Formula]
    empties: bool  # it asks for NULL, where any other attempt that gives nothing has failed


class Check(Constraint):
    """A condition on one row. A missing cell passes it, as in SQL; junk where it needs a number or a date does not."""

    def __init__(self, entry: RuleEntry, schema: Schema) -> None:
        self.check, self.junk = condition(entry.check, schema), unreadable(entry.check, schema)
        repairs = {column_named(name, schema): texts for name, texts in entry.repair.items()}
        values = {c: [new_value(text, c, schema) for text in texts] for c, texts in repairs.items()}
        sources = {(c.name, name) for c, formulas in values.items() for f in formulas for name in f.columns}
        super().__init__(entry, schema, tuple(entry.repair), (*self.check.columns, *(name for _, name in sources)))
        self.columns = self.columns or self.check.columns or (self.when.columns if self.when else ())
        if not self.columns:
            raise RuleError("it names no column")
        self.mends = bool(repairs)
        # Half a swap would pass most checks, and lose a value.
        moves = any(name != own and name in entry.repair for own, name in sources)
        groups = [list(repairs)] if moves or len(repairs) < 2 else [*([c] for c in repairs), list(repairs)]
        self.attempts = [
            _Attempt(
                {c: values[c][min(at, len(values[c]) - 1)] for c in group if values[c]},
                all(parse(repairs[c][min(at, len(values[c]) - 1)]) == Constant(None) for c in group if values[c]),
            )
            for group in groups
            for at in range(max((len(values[c]) for c in group), default=0))
        ]
        self.blanks = groups if entry.otherwise == "blank" else []

    def holds(self, view: View) -> pl.Series:
        holds = view[self.check]
        if not holds.has_nulls():
            return holds
        return pl.select(pl.coalesce(holds, pl.when(view[self.junk]).then(False))).to_series()

    def mended(self, failing: Block) -> Block:
        view, result = View(failing), failing
        waiting = pl.repeat(True, failing.height, eager=True)
        for attempt in self.attempts:
            cells = [as_cells(view[formula], column) for column, formula in attempt.values.items()]
            tried = failing.with_columns(cells)
            gave = pl.select(pl.any_horizontal(attempt.empties, *(c.is_not_null() for c in cells))).to_series()
            passes = waiting & gave & ~self.fails(View(tried))
            result, waiting = chosen(passes, tried, result), waiting & ~passes
            if not waiting.any():
                return result
        # Junk already reads as missing. Emptying it would only destroy what a reviewer could still make sense of.
        waiting &= view[self.check].is_not_null()
        for group in self.blanks:
            tried = failing.with_columns(pl.lit(None, failing[c.name].dtype).alias(c.name) for c in group)
            passes = waiting if group is self.blanks[-1] else waiting & ~self.fails(View(tried))
            result, waiting = chosen(passes, tried, result), waiting & ~passes
        return result


class ValueMap(Constraint):
    """Cells that say one thing are to say another, or nothing."""

    def __init__(self, entry: MapEntry, schema: Schema) -> None:
        column = column_named(entry.column, schema)
        super().__init__(entry, schema, (column.name,))
        self.mends = True
        pairs = {**entry.values, **dict.fromkeys(entry.missing)}
        old, new = pl.Series(list(pairs)), declared_cells(list(pairs.values()), column)
        if column.numeric:
            old, key = old.cast(pl.Float64, strict=False), column.cells()
            usable = old.is_not_null() & old.is_last_distinct()
            old, new = old.filter(usable), new.filter(usable)
        else:
            cells = column.cells()
            key = pl.when(cells.is_in(old.implode())).then(cells).otherwise(cells.str.strip_chars())
        mapped = key.replace_strict(old, new, default=column.cells(), return_dtype=new.dtype)
        self.mapped = mapped.alias(column.name)
        self.unchanged = Formula.of(column.name, pl.when(mapped.ne_missing(column.cells())).then(False))

    def holds(self, view: View) -> pl.Series:
        return view[self.unchanged]

    def mended(self, failing: Block) -> Block:
        return failing.with_columns(self.mapped)
