"""Dates and times as rules see them: the time on the `clock`, and its `offset` from UTC if it was given one.

So a time keeps its own hour and day. Two times with offsets are compared as instants, and any others by their clocks.
"""

import re
from dataclasses import replace

import polars as pl

from fixfirst.errors import RuleError
from fixfirst.rules.arithmetic import as_double, from_double, where
from fixfirst.tables.schema import Column

CLOCK = pl.Datetime("us")
TIME = pl.Struct({"clock": CLOCK, "offset": pl.Int64})  # the offset is in minutes
MINUTE, DAY = 60_000_000, 86_400_000_000  # in microseconds
MAX_DAYS = 4_000_000  # more than lie between any two dates
_ZONED = r"(?i)(\d:\d\d(?::\d\d(?:\.\d+)?)?(?:\s*[AP]M)?)\s*(?:(?:UTC|GMT)?([+-])(\d\d):?(\d\d)?|(Z|UTC|GMT)\b)"
_DIRECTIVE = re.compile(r"\.%f|%[-_0.:#\d]*.")
_ZONE_DIRECTIVE = r"%[:#]?z"


def packed(clock: pl.Series, offset: pl.Series | None = None) -> pl.Series:
    fields = pl.DataFrame({"clock": clock.cast(CLOCK)}).with_columns(offset=pl.lit(offset).cast(pl.Int64))
    return where(clock.is_not_null(), fields.to_struct())


def from_text(text: pl.Series, column: Column) -> pl.Series:
    """Read as the column's cells are."""
    offset = _offsets(text)
    if not offset.count():
        return packed(replace(column, role="date").read(text))
    return packed(_without_zone(column).read(text.str.replace(_ZONED, "$1")), offset)


def as_text(times: pl.Series) -> pl.Series:
    clock, zone = times.struct["clock"].dt.to_string("%Y-%m-%d %H:%M:%S%.f"), _zones(times, ":")
    return (clock + zone).fill_null(clock.str.strip_suffix(" 00:00:00"))


def as_cells(times: pl.Series, column: Column) -> pl.Series:
    """Spelled as the column spells them."""
    text, zoned = _without_zone(column).spell(times.struct["clock"]), times.struct["offset"].is_not_null()
    in_style = (text + _zones(times, ":")).zip_with(text.str.contains(":").fill_null(False), as_text(times))
    return in_style.zip_with(zoned, text)


def microseconds(start: pl.Series, end: pl.Series) -> pl.Series:
    shift = (end.struct["offset"] - start.struct["offset"]).fill_null(0) * MINUTE
    return (end.struct["clock"] - start.struct["clock"]).dt.total_microseconds() - shift


def days_between(start: pl.Series, end: pl.Series) -> pl.Series:
    return from_double(microseconds(start, end) / DAY)


def add_days(times: pl.Series, days: pl.Series, sign: int = 1) -> pl.Series:
    count = as_double(days) * sign
    span = (where(count.abs() < MAX_DAYS, count) * DAY).round().cast(pl.Int64).cast(pl.Duration("us"))
    return packed(times.struct["clock"] + span, times.struct["offset"])


def strptime(text: pl.Series, format: str) -> pl.Series:
    format = _for_polars(format, {".%f": "%.f", "%f": "%6f", "%z": "%#z"})
    offset = _offsets(text).fill_null(0) if re.search(_ZONE_DIRECTIVE, format) else None
    # polars reads no part of a date or a time alone, so the parts that the format lacks are supplied.
    for present, directive, value in (
        (r"%-?[YyGFDcsx+]", "%Y", "1970"),
        (r"%-?[mbBhjUWVFDcsx+]", "%m", "01"),
        (r"%-?[dejUWVFDcsx+]", "%d", "01"),
        (r"%-?[HkIlTRrcsX+]", "%H", "00"),
        (r"%-?[MTRrcsX+]", "%M", "00"),
    ):
        if not re.search(present, format):
            text, format = f"{value}|" + text, f"{directive}|{format}"
    clock = text.str.to_datetime(format, time_unit="us", strict=False).dt.replace_time_zone(None)
    if re.search(r"%-?[yD]", format):  # 69 is 1969 in POSIX and in SQL, and 2069 in polars
        clock = clock.dt.offset_by("-100y").zip_with((clock.dt.year() == 2069).fill_null(False), clock)
    return packed(clock if offset is None else clock + (offset * MINUTE).cast(pl.Duration("us")), offset)


def strftime(times: pl.Series, format: str) -> pl.Series:
    """A zone is written as +0200 for %z and +02:00 for %:z, and left out for a time that has none."""
    text = pl.repeat("", len(times), eager=True)
    for at, piece in enumerate(
        re.split(f"(?<!%)({_ZONE_DIRECTIVE})", _for_polars(format, {".%f": ".%6f", "%f": "%6f"}))
    ):
        if at % 2:
            text += _zones(times, ":" if ":" in piece else "").fill_null("")
        elif piece:
            text += times.struct["clock"].dt.to_string(piece)
    return where(times.is_not_null(), text)


def _for_polars(format: str, spellings: dict[str, str]) -> str:
    """In SQL and in Python %f counts microseconds; in polars, nanoseconds."""
    if unclear := {"%g", "%n"} & set(_DIRECTIVE.findall(format)):
        raise RuleError(f"databases disagree on what {min(unclear)} means; use %f for the fraction of a second")
    return _DIRECTIVE.sub(lambda found: spellings.get(found[0], found[0]), format)


def _without_zone(column: Column) -> Column:
    return replace(
        column, role="date", date_format=re.sub(rf" ?(?:{_ZONE_DIRECTIVE}|UTC|GMT)$", "", column.date_format)
    )


def _offsets(text: pl.Series) -> pl.Series:
    _, sign, hours, minutes, utc = text.str.extract_groups(_ZONED).struct.unnest()
    east = hours.cast(pl.Int64, strict=False) * 60 + minutes.cast(pl.Int64, strict=False).fill_null(0)
    return (-east).zip_with(sign.eq_missing("-"), east).set(utc.is_not_null(), 0)


def _zones(times: pl.Series, separator: str) -> pl.Series:
    offset = times.struct["offset"]
    hours, minutes = (part.cast(pl.String).str.zfill(2) for part in (offset.abs() // 60, offset.abs() % 60))
    return (offset < 0).replace_strict({True: "-", False: "+"}, return_dtype=pl.String) + hours + separator + minutes
