"""Checks that no row can fail, such as `a <> 1 OR a <> 2`, `a = NULL` and `a IN (1, 2, NULL)`.

A comparison of columns and constants can change its verdict only at a constant. So the check is run on every
combination of values at and around its constants, with each harder condition in it free to be true, false or NULL.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal
from functools import lru_cache

import polars as pl

from fixfirst.errors import RuleError
from fixfirst.rules.formulas import formula
from fixfirst.rules.functions import COMPARISONS, RELATIONS, Value
from fixfirst.rules.readings import can_be
from fixfirst.rules.sql import Call, Constant, Name, Node, columns_in, parse, walk
from fixfirst.rules.view import View
from fixfirst.tables.schema import ROW, Column, Schema

MAX_ROWS = 50_000  # a check with more combinations is not judged
STEP = Decimal("1e-9")
ALWAYS_TRIED = (None, "-1", "0", "1", "20", "!", "~", "2000-01-01", "2000-01-02", "2000-01-03")


@lru_cache(maxsize=1024)
def cannot_fail(check: str, schema: Schema) -> bool:
    """Is it sure that no readable row makes the condition false?"""
    free: dict[Node, Name] = {}
    root = _simplified(parse(check), free)
    constants = (node.value for node in walk(root) if isinstance(node, Constant))
    tried = list(dict.fromkeys([*ALWAYS_TRIED, *(text for value in constants for text in _around(value))]))
    columns = [
        replace(schema[name], numeric=False, decimal=".", role="number" if schema[name].numeric else schema[name].role)
        if name in schema.names
        else Column(name, "category")
        for name in columns_in(root)
    ]
    cells = [pl.Series(c.name, tried if c.name in schema.names else ["true", "false", None]) for c in columns]
    if math.prod(map(len, cells)) > MAX_ROWS:
        return False
    rows = pl.DataFrame({ROW: [0]})
    for column in cells:
        rows = rows.join(column.to_frame(), how="cross")
    try:
        return View(rows, columns_in(root))[formula(root, "truth", Schema(tuple(columns)))].all()
    except RuleError:
        return False


def _simplified(node: Node, free: dict[Node, Name]) -> Node:
    match node:
        case Call("and" | "or" | "not", arguments):
            return Call(node.function, tuple(_simplified(argument, free) for argument in arguments))
        case Call(function, arguments) if function in RELATIONS and Constant(None) in arguments:
            return Constant(None)
        case Call(function, arguments) if function in COMPARISONS and all(_is_simple(a, node) for a in arguments):
            return node
        case Call(function, (text, Constant(str(pattern)))) if _matches_anything(function, pattern):
            return Call("or", (_simplified(Call("=", (text, text)), free), Constant(None)))
        case Call():
            return free.setdefault(node, Name(f"{ROW} {len(free)}"))
    return node


def _is_simple(node: Node, comparison: Call) -> bool:
    """Do the values that are tried cover all that it can do in the comparison?"""
    match node:
        case Call("abs" | "trim", (Name(),)):
            return True
        case Call("length", (Name(),)):
            return all(
                other == node or other in (Constant(Decimal(0)), Constant(Decimal(1))) for other in comparison.arguments
            )
    return not isinstance(node, Call)


def _matches_anything(function: str, pattern: str) -> bool:
    if function == "regexp_like":  # one that matches nothing at all, and is not anchored, does so in any text
        return not re.search(r"\^|\$|\\[AbBz]", pattern) and pl.Series([""]).str.contains(pattern).item()
    return function in ("like", "ilike") and set(pattern) == {"%"}


def _around(value: Value) -> Iterator[str]:
    if isinstance(value, str):
        yield from (value, f"{value}!")
    if value is not None and can_be(value, "number") and (number := Decimal(value)).is_finite():
        step = min(STEP, abs(number) * STEP) or STEP
        yield from (
            f"{near:f}" for near in (number, -number, number - step, number + step, 2 * number + 1, 2 * number - 1)
        )
    if isinstance(value, str) and can_be(value, "date"):
        time = datetime.fromisoformat(value.replace(" UTC", "Z"))
        if datetime.min.year < time.year < datetime.max.year:
            yield from (str(time + timedelta(milliseconds=shift)) for shift in (-1, 0, 1))
        else:
            yield "9999-12-31 23:59:59.999999"
