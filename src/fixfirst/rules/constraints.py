"""What an entry becomes once it meets a table: something that finds failing rows and, apart from that, mends them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

import polars as pl

from fixfirst.errors import RuleError
from fixfirst.rules import arithmetic
from fixfirst.rules.entries import Entry, MapEntry, RuleEntry
from fixfirst.rules.formulas import condition, new_value, unreadable
from fixfirst.rules.readings import as_cells, column_named
from fixfirst.rules.sql import Call, Constant, columns_in, literal, parse, walk
from fixfirst.rules.tautologies import cannot_fail
from fixfirst.rules.view import Formula, View
from fixfirst.tables.schema import Block, Column, Schema


class Constraint:
    def __init__(self, entry: Entry, schema: Schema, columns: tuple[str, ...]) -> None:
        self.name = entry.name
        self.when = condition(entry.when, schema) if entry.when else None
        self.columns = columns  # the cells that a failure is laid to
        self.reads = frozenset(entry.mentions())
        self.mends = False
        self.guesses = False  # its repairs give way to any other rule on the same column

    def holds(self, view: View) -> pl.Series:
        """True or false for each row; null where there is nothing to judge."""
        raise NotImplementedError

    def mended(self, failing: Block) -> Block:
        """The rows, repaired where a repair is known."""
        return failing

    def flaw(self) -> str | None:
        """What is wrong with the rule itself, on any table."""
        return None

    def verdicts(self, view: View) -> pl.Series:
        """As `holds`, and null too where `when` is not true."""
        holds = self.holds(view)
        return holds if self.when is None else pl.select(pl.when(view[self.when]).then(holds)).to_series()

    def fails(self, view: View) -> pl.Series:
        return self.verdicts(view).eq_missing(False)

    def to_mend(self, view: View) -> pl.Series:
        return self.fails(view)

    def objects(self, view: View) -> pl.Series:
        """Where it fails for more than a gap that it would fill."""
        return self.fails(view)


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
    """One way to mend a row: some cells get an expression's value, and some are emptied."""

    values: Mapping[str, str]
    blanks: Sequence[str] = ()

    @property
    def needs_value(self) -> bool:
        """An expression that gives nothing has failed, unless nothing is what it says."""
        return any(parse(text) != Constant(None) for text in self.values.values())


def _attempts(entry: RuleEntry) -> Iterator[_Attempt]:
    """In the order in which they are tried: the fewer cells changed the better, and emptied ones last."""
    repairs, names = entry.repair, list(entry.repair)
    sources = {(name, source) for name in names for text in repairs[name] for source in columns_in(parse(text))}
    # Half a swap would pass most checks, and lose a value.
    together = len(names) < 2 or any(name != source and source in repairs for name, source in sources)
    alone = [] if together else [{name: text} for name in names for text in repairs[name]]
    yield from map(_Attempt, alone)
    for at in range(max(map(len, repairs.values()), default=0)):
        yield _Attempt({name: texts[min(at, len(texts) - 1)] for name, texts in repairs.items() if texts})
    if entry.otherwise == "blank" and not together:
        yield from (_Attempt({}, [name]) for name in names)
        yield from (_Attempt(values, [name for name in names if name not in values]) for values in alone)


class Check(Constraint):
    """A condition on one row. A missing cell passes it, as in SQL; junk where it needs a number or a date does not."""

    def __init__(self, entry: RuleEntry, schema: Schema) -> None:
        self.check, self.junk = condition(entry.check, schema), unreadable(entry.check, schema)
        super().__init__(entry, schema, tuple(entry.repair) or self.check.columns or tuple(entry.mentions()))
        if not self.columns:
            raise RuleError("it names no column")
        self.schema, self.mends, self.blanks = schema, bool(entry.repair), entry.otherwise == "blank"
        self.values = {(n, text): new_value(text, schema[n], schema) for n in entry.repair for text in entry.repair[n]}
        self.attempts, self.text = list(_attempts(entry)), entry.check

    def holds(self, view: View) -> pl.Series:
        holds = view[self.check]
        if not holds.has_nulls() or not self.junk:
            return holds
        junk = reduce(or_, (view[found] for found in self.junk))
        return pl.select(pl.coalesce(holds, pl.when(junk).then(False))).to_series()

    def flaw(self) -> str | None:
        if not cannot_fail(self.text, self.schema):
            return None
        return (
            f'"{self.name}" cannot fail: its check is true or NULL for every value, and NULL passes. Look for a '
            "comparison with NULL, or an OR that should be AND. Only raw() sees spaces around a cell and markers "
            "such as N/A."
        )

    def mended(self, failing: Block) -> Block:
        view, result = View(failing, self.reads), failing
        waiting = pl.repeat(True, failing.height, eager=True)
        # Junk already reads as missing. Emptying it would only destroy what a reviewer could still make sense of.
        readable = view[self.check].is_not_null()
        for attempt in self.attempts:
            cells = []
            for name, text in attempt.values.items():
                new, cut = self._new_cells(name, text, view)
                cells.append(new)
                readable &= ~cut  # that a column is short of digits is no reason to empty a cell
            tried = _emptied(failing.with_columns(cells), attempt.blanks)
            passes = waiting & ~self.fails(View(tried, self.reads)) & (readable | (not attempt.blanks))
            if attempt.needs_value:
                passes &= reduce(or_, (column.is_not_null() for column in cells))
            result, waiting = chosen(passes, tried, result), waiting & ~passes
            if not waiting.any():
                return result
        return chosen(waiting & readable & self.blanks, _emptied(failing, self.columns), result)

    def _new_cells(self, name: str, text: str, view: View) -> tuple[pl.Series, pl.Series]:
        """A repair's cells, and where they lack digits of its value. An integer is written whole or not at all."""
        values, column, root = view[self.values[name, text]], self.schema[name], parse(text)
        if values.dtype == pl.String and any(isinstance(n, Call) and n.function == "split_part" for n in walk(root)):
            values = values.replace("", None)  # SQL's word for a part that is not there
        cells = as_cells(values, column)
        if values.dtype != arithmetic.NUMBER or not column.numeric:
            return cells, pl.repeat(False, len(cells), eager=True)
        exact = arithmetic.as_text(values)
        cut = exact.ne_missing(arithmetic.as_text(arithmetic.from_text(cells.cast(pl.String))))
        return cells.set(cut & ~exact.str.contains("[.e]").fill_null(False), None), cut


def _emptied(rows: Block, names: Iterable[str]) -> Block:
    return rows.with_columns(rows[name].clear(rows.height) for name in names)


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
