"""The one reader of a date or a time: the formats that a text could be in, and its fields in one of them."""

import calendar
import re
from collections.abc import Iterator
from functools import lru_cache

Format = tuple[str, ...]  # directives as in strftime, and the text between them
Moment = dict[str, int]  # by the letters Y, m, d, H, M and S

_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
MONTH_OF = {name[:length].lower(): n for n, name in enumerate(_MONTHS, 1) for length in (3, 4, 9)}
_TOKEN = re.compile(r"\d+|(?i:(?<=[\d ])[ap]\.?m\b\.?)|(?<=\d)[ap](?![a-z])|[A-Z]?[a-z]+|[A-Z]+|.")
_ORDERS = ("Ymd", "mdY", "dmY", "Ydm", "mY", "Ym", "md", "dm", "")
_HALVES = {"%p": ("AM", "PM"), "%P": ("am", "pm"), "%.p": ("A.M.", "P.M."), "%.P": ("a.m.", "p.m.")}
FIELDS = dict(zip("YymbBdHIMS", "YYmmmdHHMS", strict=True))
_READS = {"%Y": r"(\d{4})", "%y": r"(\d\d?)", "%b": "([A-Za-z]{3,9})", "%p": r"([APap])(?:\.?[Mm]\.?)?", "%*": r"(\D+)"}
PIVOT = 50  # a year of two digits below this is in the 2000s


def is_directive(part: str) -> bool:
    return part[0] == "%" and len(part) > 1


def read_moment(text: str, format: Format) -> Moment | None:
    """The fields of a text in this format; None if it is in another, or no calendar or clock has it."""
    pattern, directives = _reader(format)
    match = pattern.fullmatch(text)
    return _moment(dict(zip(directives, match.groups(), strict=True))) if match else None


def write_moment(moment: Moment, format: Format) -> str:
    return "".join(_written(part, moment) for part in format)


@lru_cache(maxsize=4096)
def _reader(format: Format) -> tuple[re.Pattern[str], list[str]]:
    pattern = "".join(_READS.get(part, r"(\d\d?)") if is_directive(part) else re.escape(part) for part in format)
    return re.compile(pattern), list(filter(is_directive, format))


def _moment(parts: dict[str, str]) -> Moment | None:
    moment = {FIELDS[part[-1]]: int(text) for part, text in parts.items() if part not in ("%b", "%p", "%*")}
    if "%b" in parts:
        moment["m"] = MONTH_OF.get(parts["%b"].lower(), 0)
    if "%y" in parts:
        moment["Y"] += 2000 if moment["Y"] < PIVOT else 1900
    if "%p" in parts:
        moment["H"] = moment["H"] % 12 + 12 * (parts["%p"] in "Pp") if moment["H"] <= 12 else 99
    if not 1 <= moment.get("m", 1) <= 12 or moment.get("H", 0) > 24 or max(moment.get("M", 0), moment.get("S", 0)) > 59:
        return None
    days = calendar.monthrange(2000, moment.get("m", 1))[1]
    return moment if 1 <= moment.get("d", 1) <= days else None


def _written(part: str, moment: Moment) -> str:
    if not is_directive(part):
        return part
    if part in _HALVES:
        return _HALVES[part][moment.get("H", 0) >= 12]
    letter = part[-1]
    value = moment.get(FIELDS[letter], int(letter in "md"))
    if letter in "bB":
        return _MONTHS[value - 1][: 3 if letter == "b" else None]
    value = value % 100 if letter == "y" else (value - 1) % 12 + 1 if letter == "I" else value
    return str(value).zfill(0 if part[1] == "-" else 2)


def formats(text: str) -> Iterator[tuple[list[str], list[str]]]:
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
    free = [at for at, part in enumerate(parts) if part.isdecimal() or part.lower() in MONTH_OF][:3]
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


def spellings(token: str, part: str) -> list[str]:
    """The directives that could have written the token."""
    if part == "%p":
        return [directive for directive, halves in _HALVES.items() if token in halves]
    if part == "%b":
        return ["%b", "%B"]
    return [part, f"%-{part[1]}"] if part in ("%m", "%d", "%H", "%I") else [part]
