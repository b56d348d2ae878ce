"""Comparisons of numbers by doubles, which leave only the close calls to exact arithmetic.

This is the floating-point filter of Fortune and Van Wyk (1993): a sum of products is out by no more than a small share
of the size of its terms.
"""

import operator
from dataclasses import replace
from decimal import Decimal
from functools import reduce

import polars as pl

from fixfirst.rules.functions import ARITHMETIC, SIGNATURES
from fixfirst.rules.sql import Call, Constant, Name, Node
from fixfirst.rules.view import Formula, View
from fixfirst.tables.schema import Schema

DOUBT = 1e-11  # that share, for the longest expression allowed


def estimated(call: Call, schema: Schema, view: View) -> tuple[pl.Series, pl.Series] | None:
    """The comparison's verdicts, and the rows where they are in doubt. None if the error has no such bound."""
    estimates = [found for node in call.arguments if (found := _estimate(node))]
    columns = [replace(schema[name], role="number") for name in call.columns]
    rounds = any(isinstance(node, Call) for node in call.arguments) or not all(column.numeric for column in columns)
    if len(estimates) < len(call.arguments) or not columns or (call.function == "in" and rounds):
        return None
    doubles = pl.DataFrame({column.name: view[Formula.of(column.name, column.values())] for column in columns})
    (first, size), *others = estimates
    if call.function == "in":
        verdicts = first.is_in([float(item.value or 0) for item in call.arguments[1:] if isinstance(item, Constant)])
    else:
        verdicts = SIGNATURES[call.function].build(*(value for value, _ in estimates))  # type: ignore[assignment]
    close = [(first - value).abs() <= DOUBT * (size + other) for value, other in others if rounds]
    judged = doubles.select(verdicts=verdicts, doubt=pl.any_horizontal(close or [False]))
    return judged["verdicts"], judged["doubt"]


def _estimate(node: Node) -> tuple[pl.Expr, pl.Expr] | None:
    """The node's value in doubles, and the size of its terms."""
    match node:
        case Constant(None):
            return pl.lit(None, pl.Float64), pl.lit(0.0)
        case Constant(Decimal() as number) if Decimal(repr(float(number))) == number:
            return pl.lit(float(number)), pl.lit(abs(float(number)))
        case Name(name):
            return pl.col(name), pl.col(name).abs()
        case Call("+" | "-" | "*" | "/" | "abs" | "negative" as function, arguments):
            found = [estimate for argument in arguments if (estimate := _estimate(argument))]
            if len(found) < len(arguments) or (function == "/" and isinstance(arguments[1], Call)):
                return None
            values, sizes = zip(*found, strict=True)
            if function not in ARITHMETIC:
                return values[0].abs() if function == "abs" else -values[0], sizes[0]
            value = reduce(ARITHMETIC[function], values)
            size = reduce(operator.add if function == "-" else ARITHMETIC[function], sizes)
            return pl.when(values[1] != 0).then(value) if function == "/" else value, size
    return None
