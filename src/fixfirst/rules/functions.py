"""Every operator and function that an expression may use: what it takes, what it gives, and how it is computed."""

import decimal
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, Literal

import polars as pl

from fixfirst.errors import RuleError
from fixfirst.rules import arithmetic, times
from fixfirst.rules.arithmetic import as_double, combine, from_double, rounded, where

type Value = str | decimal.Decimal | bool | None
Kind = Literal["number", "text", "date", "truth"]
# "same": any kind, shared by all such arguments. "fixed ...": a constant, passed as a Python value. "cell": a column's
# text, exactly as typed.
Slot = Kind | Literal["same", "cell", "fixed text", "fixed count"]

MAX_COUNT = 10_000  # a width or position in text


@dataclass(frozen=True)
class Signature:
    takes: tuple[Slot, ...]
    gives: Kind | Literal["same"]
    build: Callable[..., pl.Series]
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


def _compare(relation: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    """Of two series of one kind, or of two expressions that give doubles."""
    if isinstance(left, pl.Series) and left.dtype == pl.Struct:
        left, right = (
            arithmetic.order(left, right) if left.dtype == arithmetic.NUMBER else times.microseconds(right, left),
            0,
        )
    return relation(left, right)


def _is(left: Any, right: Any) -> Any:
    return _compare(operator.eq, left, right).fill_null(left.is_null() & right.is_null())


def _in(value: pl.Series, items: pl.Series) -> pl.Series:
    if value.dtype == times.TIME:
        return reduce(operator.or_, (times.microseconds(value, items[at : at + 1]) == 0 for at in range(len(items))))
    if value.dtype == arithmetic.NUMBER:
        value, items = arithmetic.as_text(value), arithmetic.as_text(items)
    return value.is_in(items.implode())


def _case(*arms: pl.Series) -> pl.Series:
    result = arms[-1]
    for condition, value in reversed(list(zip(arms[:-1:2], arms[1::2], strict=True))):
        result = value.zip_with(condition.fill_null(False), result)
    return result


def _first(relation: Callable[[Any, Any], Any], left: pl.Series, right: pl.Series) -> pl.Series:
    return _case(_compare(relation, left, right) | right.is_null(), left, right)


def _pairwise(step: Callable[..., pl.Series], *settings: object) -> Callable[..., pl.Series]:
    return lambda *operands: reduce(partial(step, *settings), operands)


def _zeros(like: pl.Series) -> pl.Series:
    return arithmetic.from_text(pl.Series(["0"])).new_from_index(0, len(like))


def _negative(number: pl.Series) -> pl.Series:
    return combine(operator.sub, _zeros(number), number)


def _decimal(number: pl.Series, precision: int, scale: int = 0) -> pl.Series:
    if not 0 <= scale <= precision <= 300:
        raise RuleError("in DECIMAL(p, s), p counts all digits and s those after the point")
    number = rounded(number, scale)
    digits = arithmetic.as_text(rounded(_abs(number), 0, decimal.ROUND_FLOOR)).str.strip_prefix("0").str.len_bytes()
    return where((digits <= precision - scale) & (as_double(number).abs() <= 10.0 ** (precision - scale)), number)


def _abs(number: pl.Series) -> pl.Series:
    return _case(as_double(number) < 0, _negative(number), number)


def _like(flags: str, text: pl.Series, pattern: str, escape: str = "") -> pl.Series:
    pieces = re.findall(f"(?s){re.escape(escape)}.|." if escape else "(?s).", pattern)
    if len(escape) > 1 or pieces[-1:] == [escape]:
        raise RuleError("ESCAPE takes one character, and the pattern cannot end with it")
    regex = "".join({"%": ".*", "_": "."}.get(piece) or pl.escape_regex(piece[-1]) for piece in pieces)
    return text.str.contains(f"(?{flags})^{regex}$")


def _regexp_replace(text: pl.Series, pattern: str, replacement: str) -> pl.Series:
    """SQL writes a group as \\1 and polars as ${1}."""
    groups = re.sub(r"\\([\d\\])", lambda m: "\\" if m[1] == "\\" else f"${{{m[1]}}}", replacement.replace("$", "$$"))
    return text.str.replace_all(pattern, groups)


def _replace(text: pl.Series, old: str, new: str) -> pl.Series:
    return text.str.replace_all(old, new, literal=True) if old else text


def _pad(text: pl.Series, width: int, fill: str = " ", *, left: bool) -> pl.Series:
    """Longer text is cut to the width."""
    if not fill or width < 0:
        raise RuleError("padding takes a width of 0 or more, and at least one character")
    text = text.str.head(width)
    padding = pl.repeat((fill * width)[:width], len(text), eager=True).str.head(width - text.str.len_chars())
    return padding + text if left else text + padding


def _substring(text: pl.Series, start: int, length: int | None = None) -> pl.Series:
    if start < 1 or (length or 0) < 0:
        raise RuleError("`substring` counts from 1, and its length cannot be negative")
    return text.str.slice(start - 1, length)


def _split_part(text: pl.Series, separator: str, part: int) -> pl.Series:
    if not part:
        raise RuleError("`split_part` counts from 1, or from -1 at the end")
    found = text.str.split(separator).list.get(part - 1 if part > 0 else part, null_on_oob=True)
    return where(text.is_not_null(), found.fill_null(""))


def _of_number(build: Callable[[pl.Series], pl.Series]) -> Signature:
    return Signature(("number",), "number", build)


def _of_double(build: Callable[[pl.Series], pl.Series]) -> Signature:
    return _of_number(lambda number: from_double(build(as_double(number))))


def _of_text(build: Callable[[pl.Series], pl.Series]) -> Signature:
    return Signature(("text",), "text", build)


def _of_clock(part: str) -> Signature:
    return Signature(("date",), "number", lambda date: from_double(getattr(date.struct["clock"].dt, part)()))


def _comparison(build: Callable[..., pl.Series], takes: tuple[Slot, ...] = ("same", "same")) -> Signature:
    return Signature(takes, "truth", build)


RELATIONS = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "%": operator.mod}
COMPARISONS = frozenset({*RELATIONS, "between", "is", "is not", "in"})
ORDERINGS = frozenset({"<", "<=", ">", ">=", "between", "least", "greatest"})

OPERATORS: dict[str, Signature] = {
    **{name: _comparison(partial(_compare, relation)) for name, relation in RELATIONS.items()},
    **{name: Signature(("number",), "number", _pairwise(combine, op), repeats=True) for name, op in ARITHMETIC.items()},
    "and": Signature(("truth",), "truth", _pairwise(operator.and_), repeats=True),
    "or": Signature(("truth",), "truth", _pairwise(operator.or_), repeats=True),
    "not": Signature(("truth",), "truth", operator.invert),
    "is": _comparison(_is),
    "is not": _comparison(lambda left, right: ~_is(left, right)),
    "between": _comparison(
        lambda x, low, high: _compare(operator.ge, x, low) & _compare(operator.le, x, high), ("same", "same", "same")
    ),
    "in": Signature(("same",), "truth", _in, repeats=True),
    "like": Signature(("text", "fixed text", "fixed text"), "truth", partial(_like, "s"), optional=1),
    "ilike": Signature(("text", "fixed text", "fixed text"), "truth", partial(_like, "is"), optional=1),
    "negative": _of_number(_negative),
    "decimal": Signature(("number", "fixed count", "fixed count"), "number", _decimal, optional=1),
    "||": Signature(("text",), "text", _pairwise(operator.add), repeats=True),
    "case": Signature(("same",), "same", _case, repeats=True),
}

FUNCTIONS: dict[str, Signature] = {
    "abs": _of_number(_abs),
    "sign": _of_double(lambda number: number.sign()),
    "floor": _of_number(partial(rounded, mode=decimal.ROUND_FLOOR)),
    "ceil": _of_number(partial(rounded, mode=decimal.ROUND_CEILING)),
    "sqrt": _of_double(lambda number: number.sqrt()),
    "ln": _of_double(lambda number: number.log()),
    "log10": _of_double(lambda number: number.log10()),
    "exp": _of_double(lambda number: number.exp()),
    "power": Signature(("number", "number"), "number", lambda base, n: from_double(as_double(base) ** as_double(n))),
    "round": Signature(("number", "fixed count"), "number", rounded, optional=1),
    "least": Signature(("same",), "same", _pairwise(_first, operator.le), repeats=True),
    "greatest": Signature(("same",), "same", _pairwise(_first, operator.ge), repeats=True),
    "coalesce": Signature(("same",), "same", _pairwise(lambda a, b: _case(a.is_null(), b, a)), repeats=True),
    "lower": _of_text(lambda text: text.str.to_lowercase()),
    "upper": _of_text(lambda text: text.str.to_uppercase()),
    "initcap": _of_text(lambda text: text.str.to_titlecase()),
    "trim": Signature(("text", "fixed text"), "text", lambda t, marks=None: t.str.strip_chars(marks), optional=1),
    "ltrim": Signature(("text", "fixed text"), "text", lambda t, m=None: t.str.strip_chars_start(m), optional=1),
    "rtrim": Signature(("text", "fixed text"), "text", lambda t, m=None: t.str.strip_chars_end(m), optional=1),
    "length": Signature(("text",), "number", lambda text: from_double(text.str.len_chars())),
    "left": Signature(("text", "fixed count"), "text", lambda text, count: text.str.head(count)),
    "right": Signature(("text", "fixed count"), "text", lambda text, count: text.str.tail(count)),
    "substring": Signature(("text", "fixed count", "fixed count"), "text", _substring, optional=1),
    "lpad": Signature(("text", "fixed count", "fixed text"), "text", partial(_pad, left=True), optional=1),
    "rpad": Signature(("text", "fixed count", "fixed text"), "text", partial(_pad, left=False), optional=1),
    "split_part": Signature(("text", "fixed text", "fixed count"), "text", _split_part),
    "concat": Signature(
        ("text",), "text", lambda *all: reduce(operator.add, (t.fill_null("") for t in all)), repeats=True
    ),
    "replace": Signature(("text", "fixed text", "fixed text"), "text", _replace),
    "starts_with": Signature(("text", "text"), "truth", lambda text, start: text.str.starts_with(start)),
    "ends_with": Signature(("text", "text"), "truth", lambda text, end: text.str.ends_with(end)),
    "contains": Signature(("text", "text"), "truth", lambda text, part: text.str.contains(part, literal=True)),
    "regexp_like": Signature(("text", "fixed text"), "truth", lambda text, pattern: text.str.contains(pattern)),
    "regexp_replace": Signature(("text", "fixed text", "fixed text"), "text", _regexp_replace),
    "regexp_extract": Signature(
        ("text", "fixed text", "fixed count"), "text", lambda t, p, group=0: t.str.extract(p, group), optional=1
    ),
    "strptime": Signature(("text", "fixed text"), "date", times.strptime),
    "strftime": Signature(("date", "fixed text"), "text", times.strftime),
    **{part: _of_clock(part) for part in ("year", "month", "day", "hour", "minute", "second")},
    "days_between": Signature(("date", "date"), "number", times.days_between),
    "add_days": Signature(("date", "number"), "date", times.add_days),
    "raw": Signature(("cell",), "text", lambda text: text),
    "text": _of_text(lambda text: text),
    "number": _of_number(lambda number: number),
    "integer": _of_number(rounded),
    "date": Signature(("date",), "date", lambda date: times.packed(date.struct["clock"].dt.truncate("1d"))),
    "timestamp": Signature(("date",), "date", lambda date: date),
}
SIGNATURES = FUNCTIONS | OPERATORS
# These read text as a number or a date. Elsewhere that is more likely a mistake than a wish.
CONVERSIONS = frozenset({"number", "integer", "decimal", "date", "timestamp"})
