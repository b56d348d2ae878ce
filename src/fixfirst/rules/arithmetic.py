"""Numbers as SQL's NUMERIC has them: 0.1 + 0.2 is 0.3, and an integer of any length keeps its last digit.

A number is a struct. Its exact value is in `decimal`, or as text in `long` if it is too large for that, and then Python
computes it. What has no exact value, such as 1 / 3 or a square root, has only the `double`, which also records what
binary arithmetic would have given. What has no answer, such as 1 / 0, is null.
"""

import decimal
import operator
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

import polars as pl

from fixfirst.tables.schema import number_text

PLACES = 18
DECIMAL = pl.Decimal(38, PLACES)
NUMBER = pl.Struct({"double": pl.Float64, "decimal": DECIMAL, "long": pl.String, "computed": pl.Boolean})
LONG = 1e19  # a tenth of what DECIMAL holds, since polars raises on overflow and the guard is only an estimate
COARSE = 1e13  # from here on, a double loses cents
NOISE = 5e-16  # the relative error that a few binary operations leave
SHORT_DIGITS = 12  # a double within NOISE of so short a decimal is that decimal
_CONTEXT = decimal.Context(prec=80, traps=[])
_DOUBLE, _DECIMAL, _LONG = pl.col("double"), pl.col("decimal"), pl.col("long")


def where(mask: pl.Series, values: pl.Series) -> pl.Series:
    """The values, null where the mask is not true."""
    return pl.select(pl.when(mask).then(values)).to_series()


def from_text(text: pl.Series) -> pl.Series:
    """From plain spellings, such as -12.5 and 1e-3. Anything else is null."""
    double = _finite(text.cast(pl.Float64, strict=False))
    long = where(double.abs() >= LONG, text)
    exact = where(double.abs() < LONG, text).cast(DECIMAL, strict=False)
    small = where(double.abs() < 0.01, exact).cast(pl.Float64)  # which may have lost digits that a double has
    exact = where(_near(small, double).fill_null(True), exact)
    if long.count():
        long = _spelled([cell and _CONTEXT.create_decimal(cell) for cell in long])
    return _packed(double, exact, long, computed=False)


def from_double(double: pl.Series) -> pl.Series:
    """Results of binary arithmetic. One that is a short decimal but for noise is exact again: power(1.1, 2) is 1.21."""
    double = _finite(double.cast(pl.Float64))
    short = double.round_sig_figs(SHORT_DIGITS)
    whole = where((double == double.round()) & (double.abs() <= 2**53), double)
    meant = from_text(whole.fill_null(where(_near(short, double), short)).cast(pl.String)).struct
    return _packed(double, meant["decimal"], meant["long"])


def as_text(numbers: pl.Series) -> pl.Series:
    """The shortest plain spelling, which is the same for equal numbers."""
    exact = _DECIMAL.cast(pl.String).str.strip_chars_end("0").str.strip_suffix(".")
    return numbers.struct.unnest().select(pl.coalesce(_LONG, exact, number_text(_DOUBLE))).to_series()


def as_double(numbers: pl.Series) -> pl.Series:
    """The nearest double."""
    fields = numbers.struct
    return where(fields["computed"], fields["decimal"]).cast(pl.Float64).fill_null(fields["double"])


def combine(operation: Callable[[Any, Any], Any], left: pl.Series, right: pl.Series) -> pl.Series:
    """One of `operator`'s add, sub, mul, truediv and mod. A remainder has the sign of the dividend."""
    apply = _remainder if operation is operator.mod else operation
    a, b = as_double(left), as_double(right)
    estimate, size = _finite(apply(a, b)), a.abs().zip_with(a.abs() > b.abs(), b.abs())
    fits = estimate.abs() < LONG
    exact = apply(where(fits, left.struct["decimal"]), where(fits, right.struct["decimal"])).cast(DECIMAL)
    if operation in (operator.mul, operator.truediv):  # digits may have fallen off the end
        exact = where((exact.cast(pl.Float64) - estimate).abs() <= 2 * NOISE * estimate.abs(), exact)
    if operation is operator.truediv:
        exact = where((exact == exact.round(PLACES - 2)) | (size >= COARSE), exact)
    double = _finite(apply(left.struct["double"], right.struct["double"])).fill_null(estimate)
    afresh = where((size >= COARSE) | (operation is operator.mod), exact).cast(pl.Float64)
    double = where(estimate.is_not_null(), afresh.fill_null(double))
    result = _packed(double, exact, pl.Series(dtype=pl.String).clear(len(exact)))
    result = redone(result, exact.is_null() & double.is_not_null(), lambda rows: from_double(double.filter(rows)))
    long = _is_exact(left) & _is_exact(right) & ((size >= LONG) | (estimate.abs() >= LONG))
    return redone(result, long, lambda rows: _in_python(operation, left.filter(rows), right.filter(rows)))


def rounded(numbers: pl.Series, digits: int = 0, mode: str = decimal.ROUND_HALF_UP) -> pl.Series:
    """Halves go away from zero. The other modes are ROUND_FLOOR and ROUND_CEILING, to whole numbers."""

    def apply(values: pl.Series) -> pl.Series:
        if mode == decimal.ROUND_HALF_UP:
            return values.round(min(digits, PLACES if values.dtype == DECIMAL else 300), mode="half_away_from_zero")
        return values.floor() if mode == decimal.ROUND_FLOOR else values.ceil()

    if digits < 0:
        unit = from_text(pl.repeat(f"1e{min(-digits, 300)}", len(numbers), eager=True))
        return combine(operator.mul, rounded(combine(operator.truediv, numbers, unit)), unit)
    text = apply(numbers.struct["decimal"]).cast(pl.String).fill_null(apply(numbers.struct["double"]).cast(pl.String))
    return redone(
        from_text(text),
        numbers.struct["long"].is_not_null(),
        lambda rows: _in_python(lambda n: n.scaleb(digits).to_integral(mode).scaleb(-digits), numbers.filter(rows)),
    )


def order(left: pl.Series, right: pl.Series) -> pl.Series:
    """The sign of left - right.

    A computed number equals one that differs only by noise, if either is a double and no more. A program that wrote
    0.30000000000000004 for the sum of 0.1 and 0.2 made no mistake.
    """
    a, b = left.struct.unnest(), right.struct.unnest()
    signs = _sign(a["decimal"], b["decimal"]).fill_null(_sign(a["double"], b["double"]))
    long = a["long"].is_not_null() & b["long"].is_not_null()
    signs = redone(
        signs, long, lambda rows: as_double(_in_python(Decimal.compare, left.filter(rows), right.filter(rows)))
    )
    unequal = (signs != 0) & (a["computed"] | b["computed"])
    return redone(
        signs, unequal, lambda rows: signs.filter(rows).set(_differ_by_noise(left.filter(rows), right.filter(rows)), 0)
    )


def _differ_by_noise(left: pl.Series, right: pl.Series) -> pl.Series:
    near = _near(left.struct["double"], right.struct["double"]) | _near(as_double(left), as_double(right))
    return redone(near, near, lambda rows: _is_binary(left.filter(rows)) | _is_binary(right.filter(rows)))


def _is_exact(numbers: pl.Series) -> pl.Series:
    return numbers.struct["decimal"].is_not_null() | numbers.struct["long"].is_not_null()


def _is_binary(numbers: pl.Series) -> pl.Series:
    """Has no exact value, or is a double printed in full."""
    text = as_text(numbers)
    in_full = text.str.contains(r"\.\d{5}") & (text.str.len_bytes() > SHORT_DIGITS + 2)
    return ~_is_exact(numbers) | (in_full & (text == as_text(from_text(numbers.struct["double"].cast(pl.String)))))


def _packed(double: pl.Series, exact: pl.Series, long: pl.Series, computed: bool = True) -> pl.Series:
    fields = pl.DataFrame({"double": double, "decimal": exact, "long": long}).with_columns(computed=computed)
    return where(double.is_not_null(), fields.to_struct()) if double.has_nulls() else fields.to_struct()


def redone(values: pl.Series, rows: pl.Series, compute: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """The values, with those of the masked rows computed another way."""
    rows = rows.fill_null(False)
    if not rows.any():
        return values
    places = pl.int_range(len(values), eager=True).scatter(
        rows.arg_true(), range(len(values), len(values) + int(rows.sum()))
    )
    return pl.concat([values, compute(rows).cast(values.dtype)]).gather(places)


def _in_python(operation: Callable[..., Decimal], *operands: pl.Series) -> pl.Series:
    with decimal.localcontext(_CONTEXT):
        results = [operation(*map(Decimal, texts)) for texts in zip(*map(as_text, operands), strict=True)]
    return from_text(_spelled(results))


def _spelled(numbers: Sequence[Decimal | None]) -> pl.Series:
    short = (None if number is None else number.normalize(_CONTEXT) for number in numbers)
    return pl.Series(
        [None if n is None else format(n, "f" if n.adjusted() < 40 else "e") for n in short], dtype=pl.String
    )


def _remainder(left: pl.Series, right: pl.Series) -> pl.Series:
    return left.abs() % right.abs() * left.sign()


def _sign(left: pl.Series, right: pl.Series) -> pl.Series:
    return (left > right).cast(pl.Int8) - (left < right).cast(pl.Int8)


def _near(left: pl.Series, right: pl.Series) -> pl.Series:
    return (left - right).abs() <= NOISE * right.abs()


def _finite(doubles: pl.Series) -> pl.Series:
    return where(doubles.is_finite(), doubles)
