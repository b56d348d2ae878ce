"""Dates in their usual spellings. A time with an offset is read as UTC."""

from datetime import datetime

import polars as pl

DATETIME = pl.Datetime("us")
ISO_DATE = "%Y-%m-%d"
SERIAL = "serial"  # in place of a format: days as a spreadsheet counts them
DAY_ZERO = datetime(1899, 12, 30)

_DAY_MONTH = r"^\d\d?[-/.]\d\d?[-/.](?:\d\d|\d{4})\b"
# A shape guards its formats: alone, `%Y` would read the "24" of 03/04/24 as the year 24.
_SHAPES = {
    r"^\d{4}[-/.]\d\d?[-/.]\d": (ISO_DATE, "%Y/%m/%d", "%Y.%m.%d"),
    r"^\d{4}-\d\d$": ("%Y-%m",),
    r"^(?:19|20)\d{6}$": ("%Y%m%d",),
    r"^\d\d?[-/.]\d\d?[-/.]\d{4}\b": ("%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y"),
    r"^\d\d?[-/.]\d\d?[-/.]\d\d\b": ("%d/%m/%y", "%d.%m.%y", "%d-%m-%y"),
    r"^\d\d?[- ]?[A-Za-z]{3,9}[- ]?\d{4}\b": ("%d %b %Y", "%d-%b-%Y", "%d%b%Y", "%d %B %Y"),
    r"^\d\d?[- ][A-Za-z]{3}[- ]\d\d\b": ("%d-%b-%y", "%d %b %y"),
    r"^[A-Za-z]{3,9} \d\d?,? \d{4}\b": ("%b %d, %Y", "%b %d %Y", "%B %d, %Y", "%B %d %Y"),
    r"^[A-Za-z]{3,9} \d{4}$": ("%b %Y", "%B %Y"),
    r"^[A-Za-z]{3,9}, ": ("%a, %d %b %Y", "%A, %B %d, %Y"),
}
_CLOCKS = (
    *(f"{gap}{clock}" for gap in " T" for clock in ("%H:%M:%S%.f", "%H:%M", "%H:%M:%S%.f%#z", "%H:%M%#z")),
    *(" %I:%M:%S %p", " %I:%M %p", " %H:%M:%S%.f %#z", " %H:%M:%S%.f UTC", " %H:%M:%S GMT"),
)
DATE_SHAPE = "|".join(_SHAPES)


def read_dates(cells: pl.Series, usual: str = ISO_DATE, dayfirst: bool | None = None) -> pl.Series:
    """Datetime, null where a cell is missing or junk, or is like 03/04/2024 while `dayfirst` is not known."""
    cells = cells.str.strip_chars()
    dates = parse_dates(cells, usual)
    if dayfirst is None and usual.startswith(("%d", "%m")) and usual[3:5] in ("%d", "%m"):
        dates = dates.clear(len(dates))
    dates = dates.set((dates.dt.year() < 1000).fill_null(False), None)
    at = (dates.is_null() & cells.is_not_null()).arg_true()
    rest = cells.gather(at)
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
    return cells.str.to_datetime(spelling, strict=False, time_unit="us").dt.replace_time_zone(None)


def _month_first(spelling: str) -> str:
    return "%m" + spelling[2] + "%d" + spelling[5:] if spelling[:2] == "%d" and spelling[3:5] == "%m" else spelling


def _readings(cells: pl.Series) -> pl.DataFrame:
    """Each `cell` that reads as a date: with the `day_first`, with the `month_first`, and its `spelling`."""
    schema = pl.Schema({"cell": pl.String(), "day_first": DATETIME, "month_first": DATETIME, "spelling": pl.String()})
    found = [pl.DataFrame(schema=schema)]
    for shape, days in _SHAPES.items():
        shaped = cells.filter(cells.str.contains(shape))
        timed = shaped.str.contains(":", literal=True)
        for rest, clocks in ((shaped.filter(~timed), ("",)), (shaped.filter(timed), _CLOCKS)):
            for spelling in (day + clock for day in days for clock in clocks):
                if rest.is_empty():
                    break
                day, month = parse_dates(rest, spelling), parse_dates(rest, _month_first(spelling))
                read = day.is_not_null() | month.is_not_null()
                columns = [rest, day, month, pl.repeat(spelling, len(rest), eager=True)]
                found.append(pl.DataFrame(dict(zip(schema, columns, strict=True))).filter(read))
                rest = rest.filter(~read)
    return pl.concat(found).unique("cell", keep="first", maintain_order=True)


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
