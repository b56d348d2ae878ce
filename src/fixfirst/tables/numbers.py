"""Numbers as people type them: `1,200`, `$5`, `12.0 oz`, `5%`, `1.234,5`."""

from collections.abc import Iterable

import polars as pl

STRAY = 0.03  # a smaller share of decimal commas is a few slips, not the column's habit

_CURRENCY = r"[$€£¥₹₩]"
_DIGITS = r"(?:\d[\d.,' ]*\d|\d|[.,]\d+)(?:[eE][+-]?\d+)?\.?"
_DRESSED = rf"^(?<sign>[+-]?)\s*{_CURRENCY}?\s*(?<digits>-?{_DIGITS})\s*(?:{_CURRENCY}|%|(?<unit>[\p{{L}}°][^\d]*))?$"
_LONG_UNITS = {
    "ounce": "oz", "pound": "lb", "kilogram": "kg", "kilo": "kg", "gram": "g", "metre": "m", "meter": "m",
    "inch": "in", "inche": "in", "feet": "ft", "foot": "ft", "mile": "mi", "hour": "h", "hr": "h", "minute": "min",
    "year": "yr", "litre": "l", "liter": "l",
}  # fmt: skip
# Letters that touch the digits are a code or a slip ("12A", "4th", "100x") unless they are one of these.
_SHORT_UNITS = {
    *_LONG_UNITS.values(),
    "mg",
    "mm",
    "cm",
    "km",
    "ml",
    "cc",
    "ms",
    "kb",
    "mb",
    "gb",
    "hp",
    "kw",
    "°c",
    "°f",
}


def number_text(numbers: pl.Expr) -> pl.Expr:
    """Numbers as the shortest text that reads back to the same number: 12, not 12.0."""
    return numbers.cast(pl.String).str.strip_suffix(".0")


def read_numbers(cells: pl.Series, decimal: str = ".", unit: str | None = None) -> pl.Series:
    """Float64, null where a cell is missing or junk.

    `decimal` settles only what could be read both ways, such as `1,200`. A unit other than the column's makes junk,
    because `5 lb` among kilograms is not 5.
    """
    numbers = cells.cast(pl.Float64, strict=False)
    if decimal == ",":
        numbers = numbers.set(cells.str.contains(".", literal=True).fill_null(False), None)
    if numbers.null_count() > cells.null_count():
        at = (numbers.is_null() & cells.is_not_null()).arg_true()
        numbers = numbers.scatter(at, _read_rest(cells.gather(at), decimal, unit))
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def _read_rest(cells: pl.Series, decimal: str, unit: str | None) -> pl.Series:
    if decimal == ".":
        trimmed = cells.str.strip_chars().cast(pl.Float64, strict=False)
        if not (trimmed.is_null() & cells.str.contains(r"\d")).any():
            return trimmed
    distinct = cells.unique()
    parts = _parts(distinct)
    first, second = ("point", "comma") if decimal == "." else ("comma", "point")
    fits = pl.col("unit").is_null() | (pl.col("unit") == pl.lit(unit, pl.String))
    numbers = parts.select(pl.when(fits).then(pl.coalesce(first, second))).to_series()
    return cells.replace_strict(distinct, numbers, return_dtype=pl.Float64)


def _parts(cells: pl.Series) -> pl.DataFrame:
    """Each cell's number if its decimal mark is a `point`, and if it is a `comma`; and its `unit`."""
    text = cells.str.normalize("NFKC").str.strip_chars().str.replace_many(["\u2212", "\u2019"], ["-", "'"])
    text = text.str.replace(rf"^\(({_CURRENCY}[\d.,]+|[\d.,]*[.,]\d+)\)$", "-$1")  # an accountant's negative
    parts = text.str.extract_groups(_DRESSED).struct.unnest().with_columns(spaced=text.str.contains(r"\d\.?\s"))
    unit = pl.col("unit").str.to_lowercase().str.extract(r"^([\p{L}°/]+)").str.replace(r"^(..+)s$", "$1")
    unit = unit.replace(_LONG_UNITS)
    return parts.select(
        point=_number(".", ","),
        comma=_number(",", "."),
        unit=pl.when(unit.is_null() | pl.col("spaced") | unit.is_in(_SHORT_UNITS)).then(unit).otherwise(pl.lit("")),
    )


def _number(decimal: str, thousands: str) -> pl.Expr:
    whole = rf"(?:\d*|[1-9]\d{{0,2}}(?:[{thousands}' ]\d{{3}})+|[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d{{3}})"
    digits = pl.col("digits")
    plain = digits.str.replace_all(f"[{thousands}' ]", "").str.replace(decimal, ".", literal=True)
    fits = digits.str.contains(rf"^-?{whole}(?:[{decimal}]\d*)?(?:[eE][+-]?\d+)?$")
    return pl.when(fits).then((pl.col("sign") + plain).cast(pl.Float64, strict=False))


def usual_mark(proven: Iterable[str | None]) -> str | None:
    """The decimal mark of a table, if its columns prove one and the same."""
    marks = set(proven) - {None}
    return marks.pop() if len(marks) == 1 else None


def number_style(cells: pl.Series) -> tuple[str | None, str | None]:
    """The decimal mark that the cells prove, if any, and the unit that most of those with a unit share."""
    cells = cells.drop_nulls()
    if not cells.str.contains(r"\d[^\d.\s]|\d\s+\S").any():
        return ("." if cells.str.contains(r"\.(\d\d?|\d{4,})\s*$|^\s*-?(0?|\d{4,})\.\d").any() else None), None
    parts = _parts(cells).filter(pl.col("point").is_not_null() | pl.col("comma").is_not_null())
    points, commas = parts["comma"].null_count(), parts["point"].null_count()
    points += int(
        cells.str.contains(r"^\s*-?[$£]\d{1,3},\d{3}\s*$").sum()
    )  # no one writes $1,200 for a dollar and a bit
    units = parts["unit"].replace("", None).drop_nulls()
    common = units.mode().sort().first()
    unit = str(common) if common is not None and (units == common).sum() > len(units) / 2 else None
    return ("," if commas > max(points, STRAY * len(cells)) else "." if points else None), unit
