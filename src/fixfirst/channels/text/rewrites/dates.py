"""The step that reads a date or a time in one format and writes it in another."""

import calendar
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product

from fixfirst.channels.text.rewrites.steps import Step

Format = tuple[str, ...]  # directives as in strftime, and the text between them
Moment = dict[str, int]  # by the letters Y, m, d, H, M and S

_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_MONTH_OF = {name[:length].lower(): n for n, name in enumerate(_MONTHS, 1) for length in (3, 4, 9)}
_TOKEN = re.compile(r"\d+|(?i:(?<=[\d ])[ap]\.?m\b\.?)|(?<=\d)[ap](?![a-z])|[A-Z]?[a-z]+|[A-Z]+|.")
_ORDERS = ("Ymd", "mdY", "dmY", "Ydm", "mY", "Ym", "md", "dm", "")
_HALVES = {"%p": ("AM", "PM"), "%P": ("am", "pm"), "%.p": ("A.M.", "P.M."), "%.P": ("a.m.", "p.m.")}
_FIELDS = dict(zip("YymbBdHIMS", "YYmmmdHHMS", strict=True))
_READS = {"%Y": r"(\d{4})", "%y": r"(\d\d?)", "%b": "([A-Za-z]{3,9})", "%p": r"([APap])(?:\.?[Mm]\.?)?", "%*": r"(\D+)"}
PIVOT = 50  # a year of two digits below this is in the 2000s
LONGEST = 60


@dataclass(frozen=True)
class Date(Step):
    source: Format
    target: Format

    @cached_property
    def _reader(self) -> re.Pattern[str]:
        return re.compile("".join(_READS.get(p, r"(\d\d?)") if _is_directive(p) else re.escape(p) for p in self.source))

    def __call__(self, text: str) -> str:
        match = self._reader.fullmatch(text)
        moment = match and _moment(dict(zip(filter(_is_directive, self.source), match.groups(), strict=True)))
        return "".join(_written(part, moment) for part in self.target) if moment else text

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
        pads = {"-" in part for part in self.target if part[-1] in "md" and _is_directive(part)}
        odd = "Ydm" in "".join(_FIELDS.get(part[-1], "") for part in self.source if _is_directive(part))
        return 0.5 + 0.1 * (len(pads) > 1) + 0.3 * odd

    def sql(self, cell: str) -> str | None:
        if {"%*", "%.p", "%.P", "%y"} & {*self.source} or {"%.p", "%.P"} & {*self.target}:
            return None
        source, target = ("".join(format).replace("'", "''") for format in (self.source, self.target))
        return f"strftime(strptime({cell}, '{source.replace('%b', '%B')}'), '{target}')"


def _is_directive(part: str) -> bool:
    return part[0] == "%" and len(part) > 1


def _named(format: Format) -> str:
    names = {"Y": "YYYY", "y": "YY", "m": "MM", "b": "Mon", "B": "Month", "d": "DD", "M": "mm", "S": "ss", "*": "…"}
    names |= {"H": "hh", "I": "hh", "p": "AM", "P": "am"}
    return "".join(names[part[-1]][part[1] == "-" :] if _is_directive(part) else part for part in format)


def _moment(parts: dict[str, str]) -> Moment | None:
    moment = {_FIELDS[part[-1]]: int(text) for part, text in parts.items() if part not in ("%b", "%p", "%*")}
    if "%b" in parts:
        moment["m"] = _MONTH_OF.get(parts["%b"].lower(), 0)
    if "%y" in parts:
        moment["Y"] += 2000 if moment["Y"] < PIVOT else 1900
    if "%p" in parts:
        moment["H"] = moment["H"] % 12 + 12 * (parts["%p"] in "Pp") if moment["H"] <= 12 else 99
    if not 1 <= moment.get("m", 1) <= 12 or moment.get("H", 0) > 24 or max(moment.get("M", 0), moment.get("S", 0)) > 59:
        return None
    days = calendar.monthrange(2000, moment.get("m", 1))[1]
    return moment if 1 <= moment.get("d", 1) <= days else None


def _written(part: str, moment: Moment) -> str:
    if not _is_directive(part):
        return part
    if part in _HALVES:
        return _HALVES[part][moment.get("H", 0) >= 12]
    letter = part[-1]
    value = moment.get(_FIELDS[letter], int(letter in "md"))
    if letter in "bB":
        return _MONTHS[value - 1][: 3 if letter == "b" else None]
    value = value % 100 if letter == "y" else (value - 1) % 12 + 1 if letter == "I" else value
    return str(value).zfill(0 if part[1] == "-" else 2)


def _formats(text: str) -> Iterator[tuple[list[str], list[str]]]:
    """Each way to read the text: its tokens, and for each the directive that it stands for, or else itself."""
    tokens = _TOKEN.findall(text)
    if re.match(r"\d{8}(?!\d)", text):
        tokens[:1] = [text[:4], text[4:6], text[6:8]]
    parts = list(tokens)
    half = next((at for at, t in enumerate(tokens) if t.lower().replace(".", "") in ("am", "pm", "a", "p")), None)
    clock = next((at for at in range(len(tokens) - 2) if tokens[at].isdecimal() and tokens[at + 1] == ":"), None)
    if clock is not None:
        for at, directive in zip(range(clock, len(tokens), 2), ("%I" if half else "%H", "%M", "%S"), strict=False):
            if not tokens[at].isdecimal() or (at > clock and tokens[at - 1] != ":"):
                break
            parts[at] = directive
        if half:
            parts[half] = "%p"
    free = [at for at, part in enumerate(parts) if part.isdecimal() or part.lower() in _MONTH_OF][:3]
    for order in _ORDERS:
        if len(order) == len(free) and (order or clock is not None):
            placed = {at: _directive(field, tokens[at]) for at, field in zip(free, order, strict=True)}
            bare = len(order) == 2 and clock is None and not {"%Y", "%b"} & set(placed.values())
            if all(placed.values()) and not bare:
                yield tokens, [placed.get(at, part) for at, part in enumerate(parts)]


def _directive(field: str, token: str) -> str:
    if not token.isdigit():
        return "%b" if field == "m" else ""
    return "%Y" if field == "Y" and len(token) == 4 else "" if len(token) > 2 else f"%{field}".replace("Y", "y")


def _spellings(token: str, part: str) -> list[str]:
    """The directives that could have written the token."""
    if part == "%p":
        return [directive for directive, halves in _HALVES.items() if token in halves]
    if part == "%b":
        return ["%b", "%B"]
    return [part, f"%-{part[1]}"] if part in ("%m", "%d", "%H", "%I") else [part]


def dates(seen: str, truth: str) -> Iterator[Date]:
    if max(len(seen), len(truth)) > LONGEST or not re.search(r"\d", truth):
        return
    if re.fullmatch(r"\d\d", seen) and (year := Date(("%y",), ("%Y",)))(seen) == truth:
        yield year
    for (_, source), (tokens, target) in product(_formats(seen), _formats(truth)):
        has, needs = ({_FIELDS.get(part[-1]) for part in parts if _is_directive(part)} for parts in (source, target))
        if not (needs - has).isdisjoint("Ym") or not has & needs:
            continue
        last = max(at for at, part in enumerate(source) if _is_directive(part)) + 1
        sources = [tuple(source)]
        if re.fullmatch(r"\D*[A-Za-z]\D*", "".join(source[last:])):  # a remark follows, and may vary
            sources.append((*source[:last], "%*"))
        for spelt in islice(product(*map(_spellings, tokens, target)), 32):
            yield from (step for format in sources if (step := Date(format, spelt))(seen) == truth)
