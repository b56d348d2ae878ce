"""Whether a part of an expression is a number, text, a date or a condition.

A column is read as its use asks: as a number beside a number, as text beside text. Its role decides only where
nothing else does. So a rule means the same on next month's file, whatever roles are inferred there.
"""

from collections.abc import Sequence

from fixfirst.rules.functions import ORDERINGS, SIGNATURES, Kind, Slot
from fixfirst.rules.readings import can_be, column_named
from fixfirst.rules.sql import Call, Constant, Name, Node
from fixfirst.tables.schema import Schema

SUMS = ("+", "-")  # which take dates too


def slots(call: Call) -> list[Slot]:
    count = len(call.arguments)
    if call.function == "case":
        return ["truth" if at % 2 == 0 and at < count - 1 else "same" for at in range(count)]
    return SIGNATURES[call.function].slots(count)


def own_kind(node: Node, schema: Schema) -> Kind | None:
    """The kind that the node has wherever it stands; None for columns and NULL, which take the kind asked."""
    for leaf in _leaves([node]):
        if isinstance(leaf, Call) and leaf.function in SUMS:
            first, second, *rest = (operand_kind(operand, schema) for operand in leaf.arguments)
            if leaf.function == "-":
                return "date" if first == "date" and second == "number" else "number"
            return "date" if "date" in (first, second, *rest) else "number"
        if isinstance(leaf, Call):
            gives = SIGNATURES[leaf.function].gives
            assert gives != "same"
            return gives
        if isinstance(leaf, Constant) and leaf.value is not None:
            return "text" if isinstance(leaf.value, str) else "truth" if isinstance(leaf.value, bool) else "number"
    return None


def operand_kind(node: Node, schema: Schema) -> Kind | None:
    """Whether an operand of + or - is a number or a date; None if nothing tells."""
    for leaf in _leaves([node]):
        if isinstance(leaf, Name):
            column = column_named(leaf.column, schema)
            if column.numeric or column.role in ("number", "date"):
                return "date" if column.role == "date" and not column.numeric else "number"
        elif kind := own_kind(leaf, schema):
            return "date" if kind == "date" or _spells_date(leaf) else "number"
    return None


def shared_kind(call: Call, schema: Schema) -> Kind:
    """The kind in which values are compared."""
    leaves = _leaves(_alike(call))
    kinds = [own_kind(leaf, schema) for leaf in leaves]
    summed = any(isinstance(leaf, Call) and leaf.function in SUMS for leaf in leaves)
    if summed and ("date" in kinds or any(map(_spells_date, leaves))):
        return "date"
    if kind := next((kind for kind in kinds if kind and kind != "text"), None):
        return kind
    if any(isinstance(leaf, Call) for leaf in leaves):
        return "text"
    columns = [column_named(leaf.column, schema) for leaf in leaves if isinstance(leaf, Name)]
    ordered = call.function in ORDERINGS
    most = any if ordered else all
    dated = all(can_be(leaf.value, "date") for leaf in leaves if isinstance(leaf, Constant))
    if columns and most(c.role == "date" for c in columns) and dated:
        return "date"
    as_typed = not ordered and any(kinds)  # zip = '01234'
    return "number" if columns and most(c.numeric or c.role == "number" for c in columns) and not as_typed else "text"


def _spells_date(node: Node) -> bool:
    return isinstance(node, Constant) and can_be(node.value, "date") and not can_be(node.value, "number")


def _alike(call: Call) -> list[Node]:
    return [node for node, slot in zip(call.arguments, slots(call), strict=True) if slot == "same"]


def _leaves(nodes: Sequence[Node]) -> list[Node]:
    """The nodes, with each call that only passes a value on (CASE, coalesce) replaced by the values that it passes."""
    passing = (isinstance(node, Call) and SIGNATURES[node.function].gives == "same" and _alike(node) for node in nodes)
    return [leaf for node, inner in zip(nodes, passing, strict=True) for leaf in (_leaves(inner) if inner else [node])]
