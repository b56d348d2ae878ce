"""Evaluating a parsed expression on a block. tests/rules/test_sql.py holds the results against DuckDB's."""

import operator
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache, partial, reduce
from itertools import islice, product

import polars as pl

from fixfirst.errors import RuleError
from fixfirst.rules import arithmetic, times
from fixfirst.rules.arithmetic import redone
from fixfirst.rules.estimates import estimated
from fixfirst.rules.functions import COMPARISONS, CONVERSIONS, MAX_COUNT, ORDERINGS, SIGNATURES, Kind, Slot
from fixfirst.rules.kinds import SUMS, operand_kind, own_kind, shared_kind, slots
from fixfirst.rules.readings import NOUNS, PLAIN, column_named, constants, converted, junk, reading
from fixfirst.rules.sql import Call, Constant, Name, Node, columns_in, parse, walk
from fixfirst.rules.view import Formula, View
from fixfirst.tables.schema import ROW, Column, Role, Schema

MAX_GUESSES = 256
_SUMMED_ROLES: tuple[Role, ...] = ("number", "date")


def condition(text: str, schema: Schema) -> Formula:
    """True, false, or null where a cell that it needs is missing."""
    return formula(parse(text), "truth", schema)


def unreadable(text: str, schema: Schema) -> list[Formula]:
    """For each cell that the condition needs as a number or a date: is it filled with something else?"""
    return [junk(schema[name], kind) for name, kind in _tried(parse(text), "truth", schema)]


def new_value(text: str, column: Column, schema: Schema) -> Formula:
    """What a repair writes into the column, for `as_cells`."""
    root = parse(text)
    kind = own_kind(root, schema) or ("number" if column.numeric else "text")
    if column.numeric and kind == "text":
        root, kind = Call("number", (root,)), "number"  # which refuses a word
    return formula(root, kind, schema)


def formula(root: Node, kind: Kind, schema: Schema) -> Formula:
    _tried(root, kind, schema)
    return Formula(partial(_evaluate, root, kind, schema), tuple(columns_in(root)))


def try_alone(text: str, is_condition: bool) -> None:
    """Find the mistakes that need no table, such as a bad regular expression, by running on a row of text cells.

    What a sum is depends on the roles of its columns, so it is a mistake only if no roles make sense of it.
    """
    root = parse(text)
    summed = dict.fromkeys(
        n for node in walk(root) if isinstance(node, Call) and node.function in SUMS for n in node.columns
    )
    row = View(pl.DataFrame(dict.fromkeys([ROW, *columns_in(root)], "2000-01-01")))
    mistakes = []
    for roles in islice(product(_SUMMED_ROLES, repeat=len(summed)), MAX_GUESSES):
        guess = dict(zip(summed, roles, strict=True))
        schema = Schema(tuple(Column(name, guess.get(name, "category")) for name in columns_in(root)))
        try:
            row[condition(text, schema) if is_condition else new_value(text, PLAIN, schema)]
            return
        except RuleError as error:
            mistakes.append(error)
        except pl.exceptions.PolarsError as error:
            reason = " ".join(str(error).split("This error occurred")[0].split())
            raise RuleError(f"it cannot be computed: {reason}") from None
    raise mistakes[0]


def _evaluate(root: Node, kind: Kind, schema: Schema, view: View) -> pl.Series:
    return _Evaluator(schema).read(root, kind, False, view)


@lru_cache(maxsize=1024)
def _tried(root: Node, kind: Kind, schema: Schema) -> list[tuple[str, Kind]]:
    """Run on no rows, which raises for what does not fit the table. Gives the readings that can meet junk."""
    columns = [column_named(name, schema) for name in columns_in(root)]
    evaluator = _Evaluator(schema)
    no_rows = pl.DataFrame(schema={column.name: pl.Float64 if column.numeric else pl.String for column in columns})
    evaluator.read(root, kind, False, View(no_rows))
    return list(evaluator.parsed)


@dataclass(frozen=True)
class _Evaluator:
    schema: Schema
    parsed: dict[tuple[str, Kind], None] = field(default_factory=dict)

    def read(self, node: Node, kind: Kind, convert: bool, view: View) -> pl.Series:
        """The node's values as that kind. Computed text becomes a number or a date only if it is to `convert`."""
        if isinstance(node, Constant):
            return constants([node.value], kind).new_from_index(0, view.block.height)
        return view[Formula(partial(self._read, node, kind, convert), tuple(columns_in(node)))]

    def _read(self, node: Name | Call, kind: Kind, convert: bool, view: View) -> pl.Series:
        if isinstance(node, Name):
            if kind != "text":
                self.parsed[node.column, kind] = None
            return reading(self.schema[node.column], kind, view)
        own = own_kind(node, self.schema) or kind
        if node.function in SUMS and "date" in (kind, *(operand_kind(a, self.schema) for a in node.arguments)):
            own = "date" if kind == "date" else own
            return converted(self._dated(node, own, view), own, kind)
        if own == "text" and kind != "text" and not convert:
            hint = {"number": "; put it in number(...)", "date": "; put it in strptime(..., format)"}.get(kind, "")
            raise RuleError(f"`{node.function}` gives text where {NOUNS[kind]} is needed{hint}")
        passes_on = SIGNATURES[node.function].gives == "same"
        if passes_on and node.function in ORDERINGS and kind == "text" and not own_kind(node, self.schema):
            own = shared_kind(node, self.schema)
        same = own if passes_on else shared_kind(node, self.schema)
        if node.function in COMPARISONS and same == "number":
            values = self._compared(node, view)
        elif node.function in ORDERINGS and same == "text" and all(isinstance(a, Name) for a in node.arguments):
            values = self._ordered(node, view)
        else:
            values = self._call(node, same, view)
        return self._from_text(values, node, kind, view) if own == "text" else converted(values, own, kind)

    def _call(self, call: Call, same: Kind, view: View) -> pl.Series:
        if call.function == "in":
            items = constants([item.value for item in call.arguments[1:] if isinstance(item, Constant)], same)
            return SIGNATURES["in"].build(self.read(call.arguments[0], same, False, view), items)
        arguments: list[object] = []
        for node, slot in zip(call.arguments, slots(call), strict=True):
            if slot == "cell":
                if not isinstance(node, Name):
                    raise RuleError(f"`{call.function}` takes the name of a column")
                arguments.append(view.block.select(self.schema[node.column].text()).to_series())
            elif slot == "fixed text" or slot == "fixed count":
                arguments.append(_fixed(node, slot, call.function))
            else:
                arguments.append(self.read(node, same if slot == "same" else slot, call.function in CONVERSIONS, view))
        return SIGNATURES[call.function].build(*arguments)

    def _from_text(self, text: pl.Series, call: Call, kind: Kind, view: View) -> pl.Series:
        """Text made from one column is read as that column's cells are, unless it was rewritten as a plain number."""
        style = self.schema[call.columns[0]] if len(call.columns) == 1 else PLAIN
        values = converted(text, "text", kind, style)
        if kind != "number" or style.decimal == ".":
            return values
        plain = arithmetic.from_text(text.str.strip_chars())
        rewritten = text.str.strip_chars().ne_missing(reading(style, "text", view))
        return plain.zip_with(rewritten & plain.is_not_null(), values)

    def _dated(self, call: Call, gives: Kind, view: View) -> pl.Series:
        """A date plus or minus days is a date, and a date minus a date is days."""
        operands, kinds = list(call.arguments), [operand_kind(operand, self.schema) for operand in call.arguments]
        at = (
            0
            if call.function == "-"
            else min(range(len(kinds)), key=lambda at: ("date", None, "number").index(kinds[at]))
        )
        if "date" in kinds[at + 1 + (gives == "number") :] or kinds[at] == "number":
            raise RuleError("days can be added to a date or taken from it, and a date taken from a date; no more")
        result = self.read(operands.pop(at), "date", False, view)
        if gives == "number":
            result = times.days_between(self.read(operands.pop(0), "date", False, view), result)
            return SIGNATURES["-"].build(result, *(self.read(node, "number", False, view) for node in operands))
        days = SIGNATURES["+"].build(*(self.read(node, "number", False, view) for node in operands))
        return times.add_days(result, days, 1 if call.function == "+" else -1)

    def _compared(self, call: Call, view: View) -> pl.Series:
        """A comparison of numbers."""
        dated = any(operand_kind(Name(name), self.schema) == "date" for name in call.columns)
        if dated or (found := estimated(call, self.schema, view)) is None:
            return self._call(call, "number", view)
        self.parsed.update(dict.fromkeys((name, "number") for name in call.columns))
        cells = view.block.select(call.columns)
        return redone(*found, lambda rows: self._call(call, "number", View(cells.filter(rows))))

    def _ordered(self, call: Call, view: View) -> pl.Series:
        """An ordering of columns that hold text. Whole numbers, which a long id is, go by their size."""
        cells = [self.read(node, "text", False, view) for node in call.arguments]
        whole = reduce(operator.and_, (text.str.contains(r"^(0|-?[1-9][0-9]*)$").fill_null(True) for text in cells))
        build = SIGNATURES[call.function].build

        def by_size(rows: pl.Series) -> pl.Series:
            found = build(*(arithmetic.from_text(text.filter(rows)) for text in cells))
            return found if call.function in COMPARISONS else arithmetic.as_text(found)

        return redone(build(*cells), whole, by_size)


def _fixed(node: Node, slot: Slot, function: str) -> str | int:
    value = node.value if isinstance(node, Constant) else None
    if slot == "fixed text" and isinstance(value, str):
        return value
    if slot == "fixed count" and isinstance(value, Decimal) and abs(value) <= MAX_COUNT and value == int(value):
        return int(value)
    needed = "text in 'single quotes'" if slot == "fixed text" else f"a whole number up to {MAX_COUNT:,}"
    raise RuleError(f"after its first argument, `{function}` needs {needed}")
