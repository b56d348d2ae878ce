"""The one reader of numbers as people type them: `1,200`, `$5`, `12.0 oz`, `5%`, `1.234,5`."""

import re
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple
from unicodedata import normalize

import polars as pl

STRAY = 0.03  # a smaller share of decimal commas is a few slips, not the column's habit
LONGEST = 400  # characters

_CURRENCY = r"[$€£¥₹₩]"
_DIGITS = r"(?:\d[\d.,' ]*\d|\d|[.,]\d+)(?:[eE][+-]?\d+)?\.?"
_DRESSED = re.compile(rf"([+-]?)\s*({_CURRENCY}?)\s*(-?{_DIGITS})(\s*)(?:({_CURRENCY}|%)|((?:[^\W\d_]|°)\D*))?")
_BRACKETED = re.compile(rf"^\(({_CURRENCY}[\d.,]+|[\d.,]*[.,]\d+)\)$")  # an accountant's negative
_GROUPED = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(?:\d*|[1-9]\d{{0,2}}(?:[{gap}' \xa0]\d{{3}})+|[1-9]\d?(?:[{gap}]\d\d)+[{gap}]\d{{3}})"
        rf"(?:[{mark}]\d*)?(?:[eE][+-]?\d{{1,3}})?"
    )
    for mark, gap in (".,", ",.")
}
_UNGROUPED = {mark: str.maketrans(mark, ".", gap + "' \xa0") for mark, gap in (".,", ",.")}
_LONG_UNITS = {
    "ounce": "oz", "pound": "lb", "kilogram": "kg", "kilo": "kg", "gram": "g", "metre": "m", "meter": "m",
    "inch": "in", "inche": "in", "feet": "ft", "foot": "ft", "mile": "mi", "hour": "h", "hr": "h", "minute": "min",
    "year": "yr", "litre": "l", "liter": "l",
}  # fmt: skip
# Letters that touch the digits are a code or a slip ("12A", "4th", "100x") unless they are one of these.
_SHORT_UNITS = {
    *_LONG_UNITS.values(), "mg", "mm", "cm", "km", "ml", "cc", "ms", "kb", "mb", "gb", "hp", "kw", "°c", "°f",
}  # fmt: skip


class Amount(NamedTuple):
    """A number, and what stood beside it."""

    value: Decimal
    symbol: str  # of a currency, or "%"; or empty
    unit: str | None  # in its short form; empty for letters that are no unit


def read_digits(digits: str, mark: str) -> Decimal | None:
    """The number that digits, grouped or not, spell with this decimal mark."""
    return Decimal(digits.translate(_UNGROUPED[mark])) if _GROUPED[mark].fullmatch(digits) else None


def read_amount(text: str, marks: Iterable[str] = ".") -> Amount | None:
    """The number that a whole cell holds, by the first of the decimal marks that fits it."""
    if not text.isascii():
        text = normalize("NFKC", text).replace("\u2212", "-").replace("\u2019", "'")
    if (text := text.strip()).startswith("("):
        text = _BRACKETED.sub(r"-\1", text)
    if len(text) > LONGEST or not (match := _DRESSED.fullmatch(text)):
        return None
    sign, before, digits, gap, after, letters = match.groups()
    for mark in marks:
        if (value := read_digits(sign + digits, mark)) is not None:
            return Amount(value, after or before, letters and _unit(letters, spaced=bool(gap)))
    return None


def _unit(letters: str, spaced: bool) -> str:
    word = re.sub(r"^(..+)s$", r"\1", re.split(r"[^\w°/]|_", letters.lower())[0])
    word = _LONG_UNITS.get(word, word)
    return word if spaced or word in _SHORT_UNITS else ""


def number_text(numbers: pl.Expr) -> pl.Expr:
    """Numbers as the shortest text that reads back to the same number: 12, not 12.0."""
    return numbers.cast(pl.String).str.strip_suffix(".0")


def read_numbers(cells: pl.Series, decimal: str = ".", unit: str | None = None) -> pl.Series:
    """Float64, null where a cell is missing or junk.

    `decimal` settles only what could be read both ways, such as `1,200`. A unit other than the column's makes junk,
    because `5 lb` among kilograms is not 5.
    """
    numbers = _bare(cells, decimal)
    if numbers.null_count() > cells.null_count():
        at = (numbers.is_null() & cells.is_not_null()).arg_true()
        rest = cells.gather(at).str.strip_chars()
        numbers = numbers.scatter(at, _dressed(rest, _bare(rest, decimal), decimal, unit))
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def _bare(cells: pl.Series, decimal: str) -> pl.Series:
    """The cells that a cast reads."""
    if decimal == ",":
        cells = cells.str.replace_many([".", ","], [",", "."])
    return cells.cast(pl.Float64, strict=False)


def _dressed(cells: pl.Series, bare: pl.Series, decimal: str, unit: str | None) -> pl.Series:
    distinct = cells.filter(bare.is_null() & cells.str.contains(r"\d")).unique()
    amounts = (read_amount(text, ".," if decimal == "." else ",.") for text in distinct.to_list())
    numbers = pl.Series([float(a.value) if a and a.unit in (None, unit) else None for a in amounts], dtype=pl.Float64)
    return bare.fill_null(cells.replace_strict(distinct, numbers, default=None, return_dtype=pl.Float64))


def usual_mark(proven: Iterable[str | None]) -> str | None:
    """The decimal mark of a table, if its columns prove one and the same."""
    marks = set(proven) - {None}
    return marks.pop() if len(marks) == 1 else None


def number_style(cells: pl.Series) -> tuple[str | None, str | None]:
    """The decimal mark that the cells prove, if any, and the unit that most of those with a unit share."""
    cells = cells.drop_nulls()
    if not cells.str.contains(r"\d[^\d.\s]|\d\s+\S").any():
        return ("." if cells.str.contains(r"\.(\d\d?|\d{4,})\s*$|^\s*-?(0?|\d{4,})\.\d").any() else None), None
    readings = [(read_amount(text, "."), read_amount(text, ",")) for text in cells.to_list()]
    points = sum(point is not None and comma is None for point, comma in readings)
    commas = sum(point is None and comma is not None for point, comma in readings)
    points += int(cells.str.contains(r"^\s*-?[$£]\d{1,3},\d{3}\s*$").sum())  # $1,200 is never a dollar and a bit
    units = Counter(amount.unit for point, comma in readings if (amount := point or comma) and amount.unit)
    unit = next((unit for unit, count in units.items() if count > units.total() / 2), None)
    return ("," if commas > max(points, STRAY * len(cells)) else "." if points else None), unit
