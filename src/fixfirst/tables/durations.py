"""Lengths of time, as seconds."""

import polars as pl

SECONDS = "duration"  # in place of a number column's unit

_ISO = r"^(-?)P(?:(-?\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?)?$"  # P1DT2H30M, as cells have it
# 1 days 02:30:00 by pandas, 1 day, 2:30:00 by Python, 26:30:00 by a spreadsheet
_CLOCK = r"^(?:(-?\d+) days?,?(?: \+?|$))?(?:(-?)(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?)?$"
DURATION_SHAPE = (
    r"^-?P(?:\d+D|T\d)|^-?\d+ days?,? \+?\d+:\d\d|^(?:2[5-9]|[3-9]\d|[1-9]\d\d+):\d\d:\d\d"  # and no time of day
)


def read_durations(cells: pl.Series) -> pl.Series:
    """Float64, null where a cell is missing or junk."""
    text = pl.col("text").str.strip_chars()
    iso, clock = (
        [text.str.extract_groups(pattern).struct.field(str(group)) for group in range(1, 6)]
        for pattern in (_ISO, _CLOCK)
    )

    def seconds(sign: pl.Expr, *counts: pl.Expr) -> pl.Expr:
        units = zip(reversed(counts), (1, 60, 3600, 86_400), strict=False)
        total = pl.sum_horizontal(count.cast(pl.Float64, strict=False) * unit for count, unit in units)
        return pl.when(sign == "-").then(-total).otherwise(total)

    days = clock[0].cast(pl.Float64).fill_null(0) * 86_400
    read = (
        pl.when(text.str.contains(_ISO))
        .then(seconds(*iso))
        .when(text.str.contains(_CLOCK))
        .then(days + seconds(*clock[1:]))
    )
    return (
        cells.to_frame("text")
        .lazy()
        .select(pl.when(text.str.contains(r"\d")).then(read).alias(cells.name))
        .collect()
        .to_series()
    )


def spell_durations(seconds: pl.Series) -> pl.Series:
    return (seconds * 1e6).round().cast(pl.Int64, strict=False).cast(pl.Duration("us")).dt.to_string("iso")
