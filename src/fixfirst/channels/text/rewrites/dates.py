"""The step that reads a date or a time in one format and writes it in another."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, product

from fixfirst.channels.text.rewrites.steps import Step
from fixfirst.tables.moments import FIELDS, Format, formats, is_directive, read_moment, spellings, write_moment

LONGEST = 60


@dataclass(frozen=True)
class Date(Step):
    source: Format
    target: Format

    def __call__(self, text: str) -> str:
        moment = read_moment(text, self.source)
        return write_moment(moment, self.target) if moment else text

    def guard(self, text: str) -> str:
        return ""

    @property
    def final(self) -> bool:
        return True

    @property
    def claim(self) -> str:
        return f"is written as {_named(self.source)} in place of {_named(self.target)}"

    @property
    def price(self) -> float:
        pads = {"-" in part for part in self.target if part[-1] in "md" and is_directive(part)}
        odd = "Ydm" in "".join(FIELDS.get(part[-1], "") for part in self.source if is_directive(part))
        return 0.5 + 0.1 * (len(pads) > 1) + 0.3 * odd

    def sql(self, cell: str) -> str | None:
        if {"%*", "%.p", "%.P", "%y"} & {*self.source} or {"%.p", "%.P"} & {*self.target}:
            return None
        source, target = ("".join(format).replace("'", "''") for format in (self.source, self.target))
        return f"strftime(strptime({cell}, '{source.replace('%b', '%B')}'), '{target}')"


def _named(format: Format) -> str:
    names = {"Y": "YYYY", "y": "YY", "m": "MM", "b": "Mon", "B": "Month", "d": "DD", "M": "mm", "S": "ss", "*": "…"}
    names |= {"H": "hh", "I": "hh", "p": "AM", "P": "am"}
    return "".join(names[part[-1]][part[1] == "-" :] if is_directive(part) else part for part in format)


def dates(seen: str, truth: str) -> Iterator[Date]:
    if max(len(seen), len(truth)) > LONGEST or not re.search(r"\d", truth):
        return
    if re.fullmatch(r"\d\d", seen) and (year := Date(("%y",), ("%Y",)))(seen) == truth:
        yield year
    for (_, source), (tokens, target) in product(formats(seen), formats(truth)):
        has, needs = ({FIELDS.get(part[-1]) for part in parts if is_directive(part)} for parts in (source, target))
        if not (needs - has).isdisjoint("Ym") or not has & needs:
            continue
        last = max(at for at, part in enumerate(source) if is_directive(part)) + 1
        sources = [tuple(source)]
        if re.fullmatch(r"\D*[A-Za-z]\D*", "".join(source[last:])):  # a remark follows, and may vary
            sources.append((*source[:last], "%*"))
        for spelt in islice(product(*map(spellings, tokens, target)), 32):
            yield from (step for format in sources if (step := Date(format, spelt))(seen) == truth)
