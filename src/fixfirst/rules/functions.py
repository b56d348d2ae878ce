"""Every operator and function that an expression may use: what it takes, what it gives, and how polars computes it."""

import math
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, Literal, TypeAlias

import polars as pl

from fixfirst.errors import RuleError

Value: TypeAlias = str | float | bool | None
Kind = Literal["number", "text", "date", "truth"]
# "same": any kind, shared by all such arguments. "fixed ...": a constant, passed as a Python value. "cell": a column's
# text, exactly as typed.
Slot = Kind | Literal["same", "cell", "fixed text", "fixed count"]

MAX_COUNT = 10_000  # a width or position in text
DAY = 86_400e6  # in microseconds


@dataclass(frozen=True)
class Signature:
    takes: tuple[Slot, ...]
    gives: Kind | Literal["same"]
    build: Callable[..., pl.Expr]
    optional: int = 0
    repeats: bool = False  # the last slot takes any number of arguments

    def accepts(self, count: int) -> bool:
        return count >= len(self.takes) - self.optional and (self.repeats or count <= len(self.takes))

    def arity(self) -> str:
        most = len(self.takes)
        count = f"{most} or more" if self.repeats else f"{most - self.optional} to {most}" if self.optional else most
        return f"{count} argument{'' if count == 1 else 's'}"

    def slots(self, count: int) -> list[Slot]:
        return [self.takes[min(at, len(self.takes) - 1)] for at in range(count)]


def _real(number: pl.Expr) -> pl.Expr:
    """What has no answer, such as 1 / 0, is missing."""
    return number.replace([math.inf, -math.inf, math.nan], None)


def _round(number: pl.Expr, digits: int = 0) -> pl.Expr:
    if digits < 0:
        return _round(number / 10.0**-digits) * 10.0**-digits
    return number.round(digits, mode="half_away_from_zero")


def _pairwise(combine: Callable[[pl.Expr, pl.Expr], pl.Expr]) -> Callable[..., pl.Expr]:
    return lambda *operands: reduce(combine, operands)


def _case(*arms: pl.Expr) -> pl.Expr:
    chain: Any = pl
    for condition, value in zip(arms[:-1:2], arms[1::2], strict=True):
        chain = chain.when(condition).then(value)
    result: pl.Expr = chain.otherwise(arms[-1])
    return result


def _like(text: pl.Expr, pattern: str, flags: str = "s") -> pl.Expr:
    pieces = ({"%": ".*", "_": "."}.get(character) or pl.escape_regex(character) for character in pattern)
    return text.str.contains(f"(?{flags})^{''.join(pieces)}$")


def _regexp_replace(text: pl.Expr, pattern: str, replacement: str) -> pl.Expr:
    """SQL writes a group as \\1 and polars as ${1}."""
    groups = re.sub(r"\\([\d\\])", lambda m: "\\" if m[1] == "\\" else f"${{{m[1]}}}", replacement.replace("$", "$$"))
    return text.str.replace_all(pattern, groups)


def _pad(text: pl.Expr, width: int, fill: str = " ", *, left: bool) -> pl.Expr:
    if len(fill) != 1 or width < 0:
        raise RuleError("padding takes a width of 0 or more, and one character")
    return text.str.pad_start(width, fill) if left else text.str.pad_end(width, fill)


def _substring(text: pl.Expr, start: int, length: int | None = None) -> pl.Expr:
    if start < 1 or (length or 0) < 0:
        raise RuleError("`substring` counts from 1, and its length cannot be negative")
    return text.str.slice(start - 1, length)


def _split_part(text: pl.Expr, separator: str, part: int) -> pl.Expr:
    return text.str.split(separator).list.get(part - 1 if part > 0 else part, null_on_oob=True)


def _strptime(text: pl.Expr, format: str) -> pl.Expr:
    if not re.search(r"%-?[YyFDcsx+]", format):  # a time of day, which polars will not read without a date
        text, format = "1970-01-01 " + text, "%Y-%m-%d " + format
    return text.str.to_datetime(format, time_unit="us", strict=False).dt.replace_time_zone(None)


def _of_number(build: Callable[[pl.Expr], pl.Expr]) -> Signature:
    return Signature(("number",), "number", build)


def _of_text(build: Callable[[pl.Expr], pl.Expr]) -> Signature:
    return Signature(("text",), "text", build)


def _of_date(build: Callable[[pl.Expr], pl.Expr]) -> Signature:
    return Signature(("date",), "number", lambda date: build(date).cast(pl.Float64))


def _comparison(build: Callable[[pl.Expr, pl.Expr], pl.Expr]) -> Signature:
    return Signature(("same", "same"), "truth", build)


ORDERINGS = frozenset({"<", "<=", ">", ">=", "between", "least", "greatest"})

OPERATORS: dict[str, Signature] = {
    "and": Signature(("truth",), "truth", pl.all_horizontal, repeats=True),
    "or": Signature(("truth",), "truth", pl.any_horizontal, repeats=True),
    "not": Signature(("truth",), "truth", operator.invert),
    "=": _comparison(operator.eq),
    "<>": _comparison(operator.ne),
    "<": _comparison(operator.lt),
    "<=": _comparison(operator.le),
    ">": _comparison(operator.gt),
    ">=": _comparison(operator.ge),
    "is": _comparison(lambda left, right: left.eq_missing(right)),
    "is not": _comparison(lambda left, right: left.ne_missing(right)),
    "between": Signature(("same",) * 3, "truth", lambda value, low, high: value.is_between(low, high)),
    "in": Signature(("same",), "truth", lambda value, items: value.is_in(items.implode()), repeats=True),
    "like": Signature(("text", "fixed text"), "truth", _like),
    "ilike": Signature(("text", "fixed text"), "truth", lambda text, pattern: _like(text, pattern, "is")),
    "+": Signature(("number",), "number", _pairwise(operator.add), repeats=True),
    "-": Signature(("number",), "number", _pairwise(operator.sub), repeats=True),
    "*": Signature(("number",), "number", _pairwise(operator.mul), repeats=True),
    "/": Signature(("number", "number"), "number", lambda left, right: _real(left / right)),
    "%": Signature(("number", "number"), "number", lambda left, right: _real(left.abs() % right.abs())),
    "negative": _of_number(lambda number: 0.0 - number),
    "||": Signature(("text",), "text", pl.concat_str, repeats=True),
    "case": Signature(("same",), "same", _case, repeats=True),
}

FUNCTIONS: dict[str, Signature] = {
    "abs": _of_number(lambda number: number.abs()),
    "sign": _of_number(lambda number: number.sign()),
    "floor": _of_number(lambda number: number.floor()),
    "ceil": _of_number(lambda number: number.ceil()),
    "sqrt": _of_number(lambda number: _real(number.sqrt())),
    "ln": _of_number(lambda number: _real(number.log())),
    "log10": _of_number(lambda number: _real(number.log10())),
    "exp": _of_number(lambda number: _real(number.exp())),
    "power": Signature(("number", "number"), "number", lambda base, exponent: _real(base**exponent)),
    "round": Signature(("number", "fixed count"), "number", _round, optional=1),
    "least": Signature(("same",), "same", pl.min_horizontal, repeats=True),
    "greatest": Signature(("same",), "same", pl.max_horizontal, repeats=True),
    "coalesce": Signature(("same",), "same", pl.coalesce, repeats=True),
    "lower": _of_text(lambda text: text.str.to_lowercase()),
    "upper": _of_text(lambda text: text.str.to_uppercase()),
    "initcap": _of_text(lambda text: text.str.to_titlecase()),
    "trim": Signature(("text", "fixed text"), "text", lambda t, marks=None: t.str.strip_chars(marks), optional=1),
    "ltrim": Signature(("text", "fixed text"), "text", lambda t, m=None: t.str.strip_chars_start(m), optional=1),
    "rtrim": Signature(("text", "fixed text"), "text", lambda t, m=None: t.str.strip_chars_end(m), optional=1),
    "length": Signature(("text",), "number", lambda text: text.str.len_chars().cast(pl.Float64)),
    "left": Signature(("text", "fixed count"), "text", lambda text, count: text.str.head(count)),
    "right": Signature(("text", "fixed count"), "text", lambda text, count: text.str.tail(count)),
    "substring": Signature(("text", "fixed count", "fixed count"), "text", _substring, optional=1),
    "lpad": Signature(("text", "fixed count", "fixed text"), "text", lambda *a: _pad(*a, left=True), optional=1),
    "rpad": Signature(("text", "fixed count", "fixed text"), "text", lambda *a: _pad(*a, left=False), optional=1),
    "split_part": Signature(("text", "fixed text", "fixed count"), "text", _split_part),
    "concat": Signature(("text",), "text", lambda *texts: pl.concat_str(texts, ignore_nulls=True), repeats=True),
    "replace": Signature(
        ("text", "fixed text", "fixed text"), "text", lambda t, old, new: t.str.replace_all(old, new, literal=True)
    ),
    "starts_with": Signature(("text", "text"), "truth", lambda text, start: text.str.starts_with(start)),
    "ends_with": Signature(("text", "text"), "truth", lambda text, end: text.str.ends_with(end)),
    "contains": Signature(("text", "text"), "truth", lambda text, part: text.str.contains(part, literal=True)),
    "regexp_like": Signature(("text", "fixed text"), "truth", lambda text, pattern: text.str.contains(pattern)),
    "regexp_replace": Signature(("text", "fixed text", "fixed text"), "text", _regexp_replace),
    "regexp_extract": Signature(
        ("text", "fixed text", "fixed count"), "text", lambda t, p, group=0: t.str.extract(p, group), optional=1
    ),
    "strptime": Signature(("text", "fixed text"), "date", _strptime),
    "strftime": Signature(("date", "fixed text"), "text", lambda date, format: date.dt.to_string(format)),
    "year": _of_date(lambda date: date.dt.year()),
    "month": _of_date(lambda date: date.dt.month()),
    "day": _of_date(lambda date: date.dt.day()),
    "hour": _of_date(lambda date: date.dt.hour()),
    "minute": _of_date(lambda date: date.dt.minute()),
    "days_between": Signature(("date", "date"), "number", lambda a, b: (b - a).dt.total_microseconds() / DAY),
    "add_days": Signature(
        ("date", "number"), "date", lambda date, n: date + (n * DAY).cast(pl.Int64, strict=False).cast(pl.Duration())
    ),
    "raw": Signature(("cell",), "text", lambda text: text),
    "text": _of_text(lambda text: text),
    "number": _of_number(lambda number: number),
    "integer": _of_number(_round),
    "date": Signature(("date",), "date", lambda date: date.dt.truncate("1d")),
    "timestamp": Signature(("date",), "date", lambda date: date),
}
# These read text as a number or a date. Elsewhere that is more likely a mistake than a wish.
CONVERSIONS = frozenset({"number", "integer", "date", "timestamp"})
