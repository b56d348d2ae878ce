"""The step that reads a date or a time in one format and writes it in another."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from itertools import islice, product

from fixfirst.channels.text.rewrites.steps import Step
from fixfirst.tables.dates import DAY_ZERO
from fixfirst.tables.moments import FIELDS, Format, formats, is_directive, read_moment, spellings, write_moment

LONGEST = 60
CENTURIES = (1900, 2000, 1800)


@dataclass(frozen=True)
class Date(Step):
    source: Format
    target: Format

    def __call__(self, text: str) -> str:
        moment = read_moment(text, self.source)
        return write_moment(moment, self.target) if moment else text

    def readings(self, text: str) -> tuple[str, ...]:
        """A year of two digits may be in any of three centuries. The column's range then decides."""
        if "%y" not in self.source or "%Y" not in self.target or not (moment := read_moment(text, self.source)):
            return (self(text),)
        return tuple(write_moment(moment | {"Y": first + moment["Y"] % 100}, self.target) for first in CENTURIES)

    def guard(self, text: str) -> str:
        return ""

    def magnitude(self, result: str) -> float | None:
        return _year(result, self.target)

    @property
    def topic(self) -> str:
        return "date"

    @property
    def final(self) -> bool:
        return True

    @property
    def claim(self) -> str:
        return f"is written as {_named(self.source)} in place of {_named(self.target)}"

    @property
    def cost(self) -> float:
        pads = {"-" in part for part in self.target if part[-1] in "md" and is_directive(part)}
        odd = "Ydm" in "".join(FIELDS.get(part[-1], "") for part in self.source if is_directive(part))
        return 5 + (len(pads) > 1) + 3 * odd

    def sql(self, cell: str) -> str | None:
        if {"%*", "%.p", "%.P", "%y"} & {*self.source} or {"%.p", "%.P"} & {*self.target}:
            return None
        source, target = ("".join(format).replace("'", "''") for format in (self.source, self.target))
        return f"strftime(strptime({cell}, '{source.replace('%b', '%B')}'), '{target}')"


@dataclass(frozen=True)
class DayNumber(Date):
    """A date as a spreadsheet counts it."""

    def __call__(self, text: str) -> str:
        if not re.fullmatch(r"\d{5}(?:\.0)?", text):
            return text
        day = DAY_ZERO + timedelta(int(text[:5]))
        return write_moment({"Y": day.year, "m": day.month, "d": day.day}, self.target)

    @property
    def claim(self) -> str:
        return "has dates as a spreadsheet counts them"

    def sql(self, cell: str) -> None:
        return None


def _year(text: str, format: Format) -> float | None:
    moment = read_moment(text, tuple(part.replace("%-", "%").replace("%B", "%b") for part in format))
    return moment["Y"] + moment.get("m", 6) / 12 if moment and "%Y" in format else None


def _named(format: Format) -> str:
    names = {"Y": "YYYY", "y": "YY", "m": "MM", "b": "Mon", "B": "Month", "d": "DD", "M": "mm", "S": "ss", "*": "…"}
    names |= {"H": "hh", "I": "hh", "p": "AM", "P": "am"}
    return "".join(names[part[-1]][part[1] == "-" :] if is_directive(part) else part for part in format)


def dates(seen: str, truth: str) -> Iterator[Date]:
    if max(len(seen), len(truth)) > LONGEST or not re.search(r"\d", truth):
        return
    if re.fullmatch(r"\d\d", seen) and truth in (year := Date(("%y",), ("%Y",))).readings(seen):
        yield year
    for tokens, target in formats(truth) if seen[:5].isdecimal() else ():
        steps = (DayNumber((), spelt) for spelt in islice(product(*map(spellings, tokens, target, strict=False)), 32))
        yield from (step for step in steps if step(seen) == truth)
    for (_, source), (tokens, target) in product(formats(seen), formats(truth)):
        has, needs = ({FIELDS.get(part[-1]) for part in parts if is_directive(part)} for parts in (source, target))
        if not (needs - has).isdisjoint("Ym") or not has & needs:
            continue
        last = max(at for at, part in enumerate(source) if is_directive(part)) + 1
        sources = [tuple(source)]
        if re.fullmatch(r"\D*[A-Za-z]\D*", "".join(source[last:])):  # a remark follows, and may vary
            sources.append((*source[:last], "%*"))
        for spelt in islice(product(*map(spellings, tokens, target, strict=False)), 32):
            yield from (step for format in sources if truth in (step := Date(format, spelt)).readings(seen))
