"""Columns of dates. A time with an offset is read as UTC.

polars parses the column's usual spelling; `moments` finds that spelling, and reads the cells that are in another.
"""

import re
from datetime import datetime, timedelta
from functools import lru_cache

import polars as pl

from fixfirst.tables.moments import FIELDS, PIVOT, Format, formats, is_directive, read_moment

DATETIME = pl.Datetime("us")
ISO_DATE = "%Y-%m-%d"
SERIAL = "serial"  # in place of a format: days as a spreadsheet counts them
DAY_ZERO = datetime(1899, 12, 30)
DAY_NUMBER = r"^[1-5]\d{4}(?:\.\d+)?$"  # 1927 to 2064

_DAY_MONTH = r"^\d\d?[-/.]\d\d?[-/.](?:\d\d|\d{4})\b"
# What counts as a date in a table. Any text has more readings than these: 1.2.3, or 3/4.
DATE_SHAPE = "|".join(
    (
        r"^\d{4}[-/.]\d\d?[-/.]\d|^\d{4}-\d\d$|^(?:19|20)\d{6}$",
        _DAY_MONTH,
        r"^\d\d?\.?[- ]?[A-Za-z]{3,9}\.?[- ]?\d{4}\b|^\d\d?[- ][A-Za-z]{3}[- ]\d\d\b",
        r"^[A-Za-z]{3,9}\.? (?:\d\d?,? \d{4}\b|\d{4}$)|^[A-Za-z]{3,9}, ",
    )
)
_AROUND = re.compile(  # a weekday, the date and time, the part of a second, and a zone
    r"(?s)((?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*, )?(.*?)"
    r"(?:(?<=:\d\d)(\.\d+)?( ?(?:Z|UTC|GMT|([+-]\d\d):?(\d\d)?))?)?"
)
_NINES = str.maketrans("012345678", "9" * 9)


def read_dates(cells: pl.Series, usual: str = ISO_DATE, dayfirst: bool | None = None) -> pl.Series:
    """Datetime, null where a cell is missing or junk, or is like 03/04/2024 while `dayfirst` is not known."""
    cells = cells.str.strip_chars()
    dates = parse_dates(cells, usual)
    if dayfirst is None and usual.startswith(("%d", "%m")) and usual[3:5] in ("%d", "%m"):
        dates = dates.clear(len(dates))
    dates = dates.set((dates.dt.year() < 1000).fill_null(False), None)
    at = (dates.is_null() & cells.is_not_null()).arg_true()
    rest = cells.gather(at)
    if (counted := rest.str.contains(DAY_NUMBER)).any():  # dates that lost their format in a spreadsheet
        dates = dates.scatter(at.filter(counted), parse_dates(rest.filter(counted), SERIAL))
        at, rest = at.filter(~counted), rest.filter(~counted)
    distinct = rest.filter(rest.str.contains(DATE_SHAPE)).unique()
    if distinct.is_empty():
        return dates
    readings = _readings(distinct)
    day, month = pl.col("day_first"), pl.col("month_first")
    if dayfirst is None:
        chosen: pl.Expr = pl.when((day == month).fill_null(True)).then(pl.coalesce(day, month))
    else:
        chosen = pl.coalesce(day, month) if dayfirst else pl.coalesce(month, day)
    found = readings.select(chosen).to_series()
    return dates.scatter(at, rest.replace_strict(readings["cell"], found, default=None, return_dtype=DATETIME))


def parse_dates(cells: pl.Series, spelling: str) -> pl.Series:
    if spelling == SERIAL:
        days = cells.str.extract(r"^(\d{5}(?:\.\d+)?)$").cast(pl.Float64)
        return ((days * 86_400).round().cast(pl.Int64) * 1_000_000).cast(pl.Duration("us")) + DAY_ZERO
    dates = cells.str.to_datetime(spelling, strict=False, time_unit="us").dt.replace_time_zone(None)
    if "%y" in spelling:
        return dates.dt.offset_by("-100y").zip_with((dates.dt.year() >= 2000 + PIVOT).fill_null(False), dates)
    return dates


def _month_first(spelling: str) -> str:
    return "%m" + spelling[2] + "%d" + spelling[5:] if spelling[:2] == "%d" and spelling[3:5] == "%m" else spelling


def _readings(cells: pl.Series) -> pl.DataFrame:
    """Each `cell` that reads as a date: with the `day_first`, with the `month_first`, and its `spelling`."""
    schema = pl.Schema({"cell": pl.String(), "day_first": DATETIME, "month_first": DATETIME, "spelling": pl.String()})
    lines = [(text, *_reading(text)) for text in cells.filter(cells.str.contains(DATE_SHAPE)).to_list()]
    return pl.DataFrame([line for line in lines if line[1] or line[2]], schema, orient="row")


@lru_cache(maxsize=1 << 16)  # a sample is read many times
def _reading(text: str) -> tuple[datetime | None, datetime | None, str]:
    around = _AROUND.fullmatch(text)
    assert around is not None  # every part of it is optional
    weekday, core, fraction, zone, hours, minutes = around.groups("")
    if len(text) > 80 or not (orders := _orders(core.translate(_NINES))):
        return None, None, ""
    shift = timedelta(hours=-int(hours or 0), minutes=-int(hours[:1] + (minutes or "0")), seconds=float(fraction or 0))
    dates = [_datetime(core, format, shift) for format in orders]
    spelling = "".join(orders[0]).replace("%S", "%S%.f") + re.sub(r"Z|[+-].*", "%#z", zone)
    if re.search("[A-Za-z]{4}", core):
        spelling = spelling.replace("%b", "%B")
    return dates[0], dates[-1], ("%A, " if len(weekday) > 5 else "%a, " if weekday else "") + spelling


@lru_cache(maxsize=4096)
def _orders(shape: str) -> list[Format]:
    """The formats of texts with this shape: one, or that with the day first and that with the month first."""
    found = {}
    for _, parts in formats(shape):
        order = "".join(FIELDS.get(part[-1], "") for part in parts if is_directive(part)).rstrip("HMS")
        if all(is_directive(part) or part in "-/., :T" for part in parts) and parts[0] != "%y":
            found[order] = tuple(parts)
    return [found[order] for order in ("dmY", "mdY", "Ymd", "Ym", "mY") if order in found]


def _datetime(text: str, format: Format, shift: timedelta) -> datetime | None:
    if (moment := read_moment(text, format)) is None:
        return None
    try:
        day = datetime(moment["Y"], moment["m"], moment.get("d", 1))
        return day.replace(hour=moment.get("H", 0), minute=moment.get("M", 0), second=moment.get("S", 0)) + shift
    except ValueError, OverflowError:
        return None


def date_style(cells: pl.Series, dayfirst: bool | None = None) -> tuple[str, bool | None]:
    """The cells' commonest spelling, and whether the day comes first: as they prove it, or else as given."""
    readings = _readings(cells.str.strip_chars().drop_nulls().unique())
    if readings.is_empty():
        return (SERIAL if parse_dates(cells, SERIAL).count() > len(cells) / 2 else ISO_DATE), dayfirst
    days, months = readings["month_first"].null_count(), readings["day_first"].null_count()
    spelling = str(readings["spelling"].mode().sort().first())
    if max(days, months) > 4 * min(days, months):  # a few slips do not undo the proof
        dayfirst = days > months
    elif dayfirst is None and spelling.startswith("%d.%m"):
        dayfirst = True  # nobody writes the month first with dots
    return (_month_first(spelling) if dayfirst is False else spelling), dayfirst


def two_way_date(cells: pl.Series) -> str | None:
    """A cell that is one date with the day first and another with the month first."""
    cells = cells.str.strip_chars()
    readings = _readings(cells.filter(cells.str.contains(_DAY_MONTH)).unique(maintain_order=True))
    return next(iter(readings.filter(pl.col("day_first") != pl.col("month_first"))["cell"]), None)


def spell_dates(dates: pl.Series, usual: str) -> pl.Series:
    """Dates in the usual spelling, or in full where that would lose something, such as the time of day."""
    dates = dates.cast(DATETIME)
    if usual == SERIAL:
        text = ((dates - DAY_ZERO).dt.total_seconds() / 86_400).round(8).cast(pl.String).str.strip_suffix(".0")
    else:
        text = dates.dt.replace_time_zone("UTC").dt.to_string(usual.replace("%#z", "%:z"))
    return text.zip_with(
        (parse_dates(text, usual) == dates).fill_null(False), dates.dt.to_string("%Y-%m-%d %H:%M:%S%.f")
    )
