"""Quality against rows reviewed, as SVG. It holds only numbers and the metric's name; its colours are in theme.css."""

import math
from collections.abc import Sequence
from html import escape

from fixfirst.figures import figures
from fixfirst.status import Status

LEFT, RIGHT, TOP, BOTTOM = 44, 10, 8, 20  # margins, with room for the labels
WIDEST = 4  # early intervals can be vast: show them up to this many times the latest, so that the trend stays legible


def quality_chart(history: Sequence[Status], width: int, height: int) -> str:
    """The leading figure and its interval at each status, the last being the present. Empty if there is no figure."""
    led = {status.reviewed: found[0] for status in history if (found := figures(status))}
    if not led:
        return ""
    latest = led[max(led)]
    points = sorted(
        (n, f.value, *(f.interval or (f.value, f.value))) for n, f in led.items() if f.label == latest.label
    )
    counts, values, lows, highs = zip(*points, strict=True)
    reach = WIDEST * (highs[-1] - lows[-1])
    floor, ceiling = max(min(lows), min(values) - reach), min(max(highs), max(values) + reach)
    if ceiling <= floor:
        floor, ceiling = floor - (0.01 if floor % 1 else 0), ceiling + (0.01 if ceiling % 1 else 1)
    most = max(counts[-1], 1)

    def x(count: float) -> str:
        return f"{LEFT + (width - LEFT - RIGHT) * count / most:.1f}"

    def y(value: float) -> str:
        share = min(1.0, max(0.0, (value - floor) / (ceiling - floor)))
        return f"{TOP + (height - TOP - BOTTOM) * (1 - share):.1f}"

    def trace(series: Sequence[float]) -> list[str]:
        return [f"{x(count)},{y(value)}" for count, value in zip(counts, series, strict=True)]

    levels = {
        latest.spell(tick).replace(".0%", "%"): tick for tick in reversed(ticks(floor, ceiling, min(5, height // 25)))
    }
    marks = [f'<path class="rule" d="M{LEFT},{y(tick)}H{width - RIGHT}"/>' for tick in levels.values()]
    marks += [
        f'<text x="{LEFT - 6}" y="{y(tick)}" dy=".32em" text-anchor="end">{t}</text>' for t, tick in levels.items()
    ]
    for tick in ticks(0, most, min(most, width // 70)):
        anchor, label = ("start", "0 rows") if tick == 0 else ("middle", f"{tick:,.0f}")
        marks.append(f'<text x="{x(tick)}" y="{height - 4}" text-anchor="{anchor}">{label}</text>')
    marks += [
        f'<polygon class="band" points="{" ".join(trace(highs) + trace(lows)[::-1])}"/>',
        f'<polyline class="line" points="{" ".join(trace(values))}"/>',
        f'<path class="whisker" d="M{x(counts[-1])},{y(lows[-1])}V{y(highs[-1])}"/>',
        f'<circle cx="{x(counts[-1])}" cy="{y(values[-1])}" r="3.5"/>',
    ]
    summary = (
        f"{latest.label}: {latest.spell(values[0])} after {counts[0]:,} rows, {latest.text} after {counts[-1]:,} rows"
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="chart" viewBox="0 0 {width} {height}" role="img" '
        f'aria-label="{escape(summary)}">{"".join(marks)}</svg>'
    )


def caption(history: Sequence[Status]) -> str:
    """What `quality_chart` plots."""
    latest = next((found[0] for status in reversed(history) if (found := figures(status))), None)
    return "" if latest is None else f"{latest.label} against rows reviewed, with its 95% range"


def ticks(low: float, high: float, most: int) -> list[float]:
    """Round numbers from `low` to `high`, with at most `most` steps between them."""
    least = (high - low) / most
    unit = 10.0 ** math.floor(math.log10(least))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)
    return [step * n for n in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]
