"""From a parsed expression to polars, for the columns of one table.

A column is read as its use asks: as a number beside a number, as text beside text. Its role decides only where
nothing else does. So a rule means the same on next month's file, whatever roles are inferred there.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from difflib import get_close_matches

import polars as pl

from fixfirst.errors import RuleError
from fixfirst.rules.functions import CONVERSIONS, FUNCTIONS, MAX_COUNT, OPERATORS, ORDERINGS, Kind, Slot, Value
from fixfirst.rules.sql import Call, Constant, Name, Node, columns_in, identifier, literal, parse
from fixfirst.rules.view import Formula, View, input_name
from fixfirst.tables.names import listed
from fixfirst.tables.schema import ROW, Column, Schema, number_text

DTYPES: dict[Kind, pl.DataType] = {
    "number": pl.Float64(),
    "text": pl.String(),
    "date": pl.Datetime("us"),
    "truth": pl.Boolean(),
}
NOUNS: dict[Kind, str] = {"number": "a number", "text": "text", "date": "a date", "truth": "a condition"}
TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "1"), True) | dict.fromkeys(("false", "f", "no", "n", "0"), False)
GAPS = ("na", "none", "nat", "-", "--", ".")  # plain answers in a text column, but never a number or a date
SIGNATURES = FUNCTIONS | OPERATORS
DIGITS = 14  # arithmetic is trusted this far, so that 0.29 * 100 is written 29


def condition(text: str, schema: Schema) -> Formula:
    """True, false, or null where a cell that it needs is missing."""
    translator = _Translator(schema, parse(text))
    return translator.formula(translator.read(translator.root, "truth"))


def unreadable(text: str, schema: Schema) -> Formula:
    """True where the condition meets junk: a cell that is filled, but not with the number or date that it needs."""
    reader = _Translator(schema, parse(text))
    reader.read(reader.root, "truth")
    translator = _Translator(schema, reader.root)
    found = [translator.single(schema[name], junk(schema[name], kind)) for name, kind in reader.parsed]
    return translator.formula(pl.any_horizontal(found or [pl.lit(False)]))


def new_value(text: str, column: Column, schema: Schema) -> Formula:
    """What a repair writes into the column, for `as_cells`."""
    translator = _Translator(schema, parse(text))
    kind = translator.kind(translator.root) or ("number" if column.numeric else "text")
    value = translator.read(translator.root, kind)
    if column.numeric and kind == "text":
        if isinstance(translator.root, Constant):
            translator.read(translator.root, "number")  # refuses a word, which the column cannot hold
        value, kind = _converted(value, "text", "number"), "number"
    if kind == "number":
        value = pl.when(value == value.round()).then(value).otherwise(value.round_sig_figs(DIGITS))
    return translator.formula(value)


def as_cells(values: pl.Series, column: Column) -> pl.Series:
    """Values as the cells that the column would hold for them."""
    if values.dtype == pl.Datetime:
        values = replace(column, role="date").spell(values)
    elif values.dtype == pl.Float64 and not column.numeric:
        values = replace(column, role="number").spell(values)
    return values.cast(pl.Float64 if column.numeric else pl.String, strict=False).rename(column.name)


def reading(column: Column, kind: Kind) -> pl.Expr:
    """The column's cells as values of that kind; null where they are missing or junk."""
    if kind == "number":
        return replace(column, role="number").values()
    if kind == "date":
        return replace(column, role="date").values().dt.replace_time_zone(None).cast(DTYPES["date"])
    text = replace(column, role="category").values()
    return text if kind == "text" else _converted(text, "text", kind)


def column_named(name: str, schema: Schema) -> Column:
    if name in schema.names:
        return schema[name]
    starting = [other for other in schema.names if other.startswith(f"{name}-")]
    close = starting or get_close_matches(name, schema.names, n=1)
    hint = f"it has {listed(schema.names)}, and in SQL text goes in 'single quotes'"
    if close:
        hint = f"did you mean {identifier(close[0])}?"
    raise RuleError(f"the table has no column `{name}`; {hint}")


def junk(column: Column, kind: Kind) -> pl.Expr:
    if column.numeric and kind == "number":
        return column.cells().is_infinite()
    return ~reading(column, "text").str.to_lowercase().is_in(GAPS) & reading(column, kind).is_null()


def _converted(value: pl.Expr, kind: Kind, to: Kind) -> pl.Expr:
    if kind == to:
        return value
    if to == "text":
        if kind == "date":
            return value.dt.to_string("%Y-%m-%d %H:%M:%S").str.strip_suffix(" 00:00:00")
        return number_text(value) if kind == "number" else value.cast(pl.String)
    if kind == "truth" and to == "number":
        return value.cast(pl.Float64)
    if kind != "text":
        raise RuleError(f"it has {NOUNS[kind]} where {NOUNS[to]} is needed")
    text = value.str.strip_chars()
    if to == "number":
        return text.cast(pl.Float64, strict=False).fill_nan(None)
    if to == "date":
        full = text.str.replace("T", " ").str.replace(r"^(\S+)$", "$1 00:00:00")
        return full.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
    return text.str.to_lowercase().replace_strict(TRUTHS, default=None, return_dtype=pl.Boolean)


def _constant(value: Value, kind: Kind) -> Value | datetime:
    """The constant as a value of that kind; raises ValueError if it is none."""
    if value is None or (kind == "truth" and isinstance(value, bool)):
        return value
    if kind == "text":
        return value if isinstance(value, str) else literal(value).lower()
    if kind == "number":
        return float(value)
    if kind == "date" and isinstance(value, str):
        return datetime.fromisoformat(value).replace(tzinfo=None)
    raise ValueError(value)


def _can_be(node: Node, kind: Kind) -> bool:
    try:
        if isinstance(node, Constant):
            _constant(node.value, kind)
    except ValueError:
        return False
    return True


def _slots(call: Call) -> list[Slot]:
    count = len(call.arguments)
    if call.function == "case":
        return ["truth" if at % 2 == 0 and at < count - 1 else "same" for at in range(count)]
    return SIGNATURES[call.function].slots(count)


def _alike(call: Call) -> list[Node]:
    return [node for node, slot in zip(call.arguments, _slots(call), strict=True) if slot == "same"]


def _leaves(nodes: Sequence[Node]) -> list[Node]:
    """The nodes, with each call that only passes a value on (CASE, coalesce) replaced by the values that it passes."""
    passing = (isinstance(node, Call) and SIGNATURES[node.function].gives == "same" and _alike(node) for node in nodes)
    return [leaf for node, inner in zip(nodes, passing, strict=True) for leaf in (_leaves(inner) if inner else [node])]


@dataclass
class _Translator:
    schema: Schema
    root: Node
    inputs: dict[str, tuple[str, pl.Expr]] = field(default_factory=dict)
    parsed: dict[tuple[str, Kind], None] = field(default_factory=dict)  # the readings that can meet junk

    def formula(self, expr: pl.Expr) -> Formula:
        return Formula(expr, self.inputs, tuple(columns_in(self.root)))

    def single(self, column: Column, expr: pl.Expr) -> pl.Expr:
        """Set aside an expression on one text column, to be computed once for each distinct value."""
        if column.numeric:
            return expr
        name = input_name(len(self.inputs))
        self.inputs[name] = column.name, expr
        return pl.col(name)

    def kind(self, node: Node) -> Kind | None:
        """The kind that the node has wherever it stands; None for columns and NULL, which take the kind asked."""
        for leaf in _leaves([node]):
            if isinstance(leaf, Call):
                gives = SIGNATURES[leaf.function].gives
                assert gives != "same"
                return gives
            if isinstance(leaf, Constant) and leaf.value is not None:
                return "text" if isinstance(leaf.value, str) else "truth" if isinstance(leaf.value, bool) else "number"
        return None

    def shared_kind(self, call: Call) -> Kind:
        """The kind in which values are compared."""
        leaves = _leaves(_alike(call))
        for kind in map(self.kind, leaves):
            if kind and kind != "text":
                return kind
        if any(isinstance(leaf, Call) for leaf in leaves):
            return "text"
        columns = [self.schema[leaf.column] for leaf in leaves if isinstance(leaf, Name)]
        ordered = call.function in ORDERINGS
        most = any if ordered else all
        if columns and most(c.role == "date" for c in columns) and all(_can_be(leaf, "date") for leaf in leaves):
            return "date"
        as_typed = not ordered and any(self.kind(leaf) for leaf in leaves)  # zip = '01234'
        return (
            "number" if columns and most(c.numeric or c.role == "number" for c in columns) and not as_typed else "text"
        )

    def read(self, node: Node, kind: Kind, apart: bool = False, convert: bool = False) -> pl.Expr:
        if isinstance(node, Constant):
            return pl.lit(self._value(node, kind), DTYPES[kind])
        columns = [column_named(name, self.schema) for name in columns_in(node)]
        if len(columns) == 1 and not apart:
            return self.single(columns[0], self.read(node, kind, True, convert))
        if isinstance(node, Name):
            if kind != "text":
                self.parsed[node.column, kind] = None
            return reading(columns[0], kind)
        gives = SIGNATURES[node.function].gives
        own = (self.kind(node) or kind) if gives == "same" else gives
        if own == "text" and kind != "text" and not convert:
            hint = {"number": "; put it in number(...)", "date": "; put it in strptime(..., format)"}.get(kind, "")
            raise RuleError(f"`{node.function}` gives text where {NOUNS[kind]} is needed{hint}")
        return _converted(self._call(node, own if gives == "same" else self.shared_kind(node), apart), own, kind)

    def _call(self, call: Call, same: Kind, apart: bool) -> pl.Expr:
        if call.function == "in":
            items = pl.Series([self._value(item, same) for item in call.arguments[1:]], dtype=DTYPES[same])
            return SIGNATURES["in"].build(self.read(call.arguments[0], same, apart), items)
        arguments: list[object] = []
        for node, slot in zip(call.arguments, _slots(call), strict=True):
            if slot == "cell":
                if not isinstance(node, Name):
                    raise RuleError(f"`{call.function}` takes the name of a column")
                arguments.append(self.schema[node.column].text())
            elif slot == "fixed text" or slot == "fixed count":
                arguments.append(_fixed(node, slot, call.function))
            else:
                arguments.append(self.read(node, same if slot == "same" else slot, apart, call.function in CONVERSIONS))
        return SIGNATURES[call.function].build(*arguments)

    def _value(self, node: Node, kind: Kind) -> Value | datetime:
        assert isinstance(node, Constant)
        try:
            return _constant(node.value, kind)
        except ValueError:
            hint = ", written '2024-12-31'" if kind == "date" else ""
            raise RuleError(f"it has {literal(node.value)} where {NOUNS[kind]} is needed{hint}") from None


def _fixed(node: Node, slot: Slot, function: str) -> str | int:
    value = node.value if isinstance(node, Constant) else None
    if slot == "fixed text" and isinstance(value, str):
        return value
    if slot == "fixed count" and isinstance(value, float) and value.is_integer() and abs(value) <= MAX_COUNT:
        return int(value)
    needed = "text in 'single quotes'" if slot == "fixed text" else f"a whole number up to {MAX_COUNT:,}"
    raise RuleError(f"after its first argument, `{function}` needs {needed}")


def try_alone(text: str, is_condition: bool) -> None:
    """Find the mistakes that need no table, such as a bad regular expression, by running on a row of text cells."""
    names = columns_in(parse(text))
    schema = Schema(tuple(Column(name, "category") for name in names))
    try:
        formula = condition(text, schema) if is_condition else new_value(text, Column(ROW, "category"), schema)
        View(pl.DataFrame(dict.fromkeys([ROW, *names], "2000-01-01")))[formula]
    except pl.exceptions.PolarsError as error:
        raise RuleError(
            f"it cannot be computed: {' '.join(str(error).split('This error occurred')[0].split())}"
        ) from None
