"""Steps: small programs from a cell's text to a better one. Here are the type, and those that take no parameters."""

import html
import re
import unicodedata
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any
from urllib.parse import unquote

from fixfirst.channels.text.columns import outline


@dataclass(frozen=True)
class Step:
    def __call__(self, text: str) -> str:
        """The text as it is, if the step does not apply."""
        raise NotImplementedError

    def guard(self, text: str) -> str:
        """Texts with one guard are alike for this step: it suits them all, or none."""
        look = outline(text)
        return "prose" if look.startswith("…") else look

    @property
    def claim(self) -> str:
        """What is wrong with a column that needs the step, to follow the column's name."""
        raise NotImplementedError

    @property
    def price(self) -> float:
        """Of two steps that explain the same answers, the cheaper is the better guess."""
        raise NotImplementedError

    @property
    def identity(self) -> list[object]:
        return [getattr(self, field.name) for field in fields(self) if field.compare]

    @property
    def harmless(self) -> bool:
        """Nobody means a text that this step would change."""
        return False

    @property
    def final(self) -> bool:
        """Its result is in the column's form, even if it looks like what the step applies to."""
        return False

    def stands_apart(self, text: str) -> bool:
        """Does the step's success on other texts say nothing about this one?"""
        return False

    def sql(self, cell: str) -> str | None:
        """The step as an expression of a rule file, if there is one."""
        return None

    def rule(self, column: str, meanings: Mapping[str, set[str]], spared: set[str]) -> Mapping[str, Any] | None:
        from fixfirst.rules.sql import identifier  # the SQL parser is slow to load

        cell = f"raw({identifier(column)})"
        if (new := self.sql(cell)) is None or any(self(text) != text for text in spared):
            return None
        if any(found != {self(text)} or self(self(text)) != self(text) for text, found in meanings.items()):
            return None
        check = f"coalesce({new}, {cell}) = {cell}"
        return {
            "rule": [{"name": f"{column} {self.claim}", "check": check, "repair": {column: [new]}, "otherwise": "keep"}]
        }


def _decoded(text: str) -> str:
    """UTF-8 that was read as Windows-1252 or Latin-1."""

    def decode(match: re.Match[str]) -> str:
        with suppress(UnicodeError):
            return b"".join(c.encode("latin-1" if ord(c) < 256 else "cp1252") for c in match[0]).decode()
        return match[0]

    return text if text.isascii() else re.sub(r"[Â-ß][^\0-\x7f]|[à-ï][^\0-\x7f]{2}|ð[^\0-\x7f]{3}", decode, text)


def _unaccented(text: str) -> str:
    return text if text.isascii() else re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))


def _listed(change: Callable[[list[str]], list[str]]) -> Callable[[str], str]:
    def rewrite(text: str) -> str:
        gap = re.search(r" ?[;|] ?", text) or re.search(", ?", text)
        return gap[0].join(change(text.split(gap[0]))) if gap else text

    return rewrite


def _unwrapped(text: str) -> str:
    return text[1:-1] if len(text) > 2 and text[0] + text[-1] in ('""', "''", "()", "[]", "{}", "<>", "“”") else text


def _inverted(text: str) -> str:
    return text.swapcase() if text[:1].islower() and sum(map(str.isupper, text)) > sum(map(str.islower, text)) else text


def _capitalised(text: str) -> str:
    return re.sub(r"[^\W\d_][\w']*", lambda word: word[0].capitalize(), text)


# By name: the function, what it mends, and its SQL.
_FUNCTIONS: dict[str, tuple[Callable[[str], str], str, str | None]] = {
    "trim": (lambda text: " ".join(text.split()), "has stray white space", r"trim(regexp_replace(@, '\s+', ' '))"),
    "decode": (_decoded, "has characters that were read in the wrong encoding", None),
    "unescape": (html.unescape, "has HTML escapes", None),
    "unquote": (unquote, "has URL escapes", None),
    "compose": (lambda text: unicodedata.normalize("NFC", text), "has accents apart from their letters", None),
    "unwrap": (_unwrapped, "is wrapped in quotes or brackets", None),
    "once": (lambda text: re.sub(r"^(.{3,200}?)\W{0,2}\1$", r"\1", text), "is written twice over", None),
    "invert": (_inverted, "was typed with the caps lock on", None),
    "lower": (str.lower, "should be in lower case", "lower(@)"),
    "upper": (str.upper, "should be in capitals", "upper(@)"),
    "title": (_capitalised, "should have a capital at the start of each word", None),
    "initials": (str.title, "should have a capital after each space or mark", "initcap(@)"),
    "sentence": (
        str.capitalize,
        "should have one capital, at its start",
        "upper(left(@, 1)) || lower(substring(@, 2))",
    ),
    "unaccent": (_unaccented, "should have no accents", None),
    "ascii": (lambda text: text.encode("ascii", "ignore").decode(), "has characters outside ASCII", None),
    "distinct": (_listed(lambda items: list(dict.fromkeys(items))), "repeats items of its list", None),
    "sort": (_listed(sorted), "has its list out of order", None),
}
CASES = ("lower", "upper", "title", "initials", "sentence")


@dataclass(frozen=True)
class Function(Step):
    name: str

    def __call__(self, text: str) -> str:
        return _FUNCTIONS[self.name][0](text)

    def guard(self, text: str) -> str:
        if self.name not in CASES:
            return ""
        return "upper" if text.isupper() else "lower" if text.islower() else "title" if text.istitle() else "mixed"

    def stands_apart(self, text: str) -> bool:
        """Mixed case, as in "McCoy", is mostly meant."""
        return self.guard(text) == "mixed"

    @property
    def claim(self) -> str:
        return _FUNCTIONS[self.name][1]

    @property
    def price(self) -> float:
        return 0.3 + 0.01 * list(_FUNCTIONS).index(self.name)

    @property
    def harmless(self) -> bool:
        return self.name in ("trim", "decode", "unescape", "compose")

    def sql(self, cell: str) -> str | None:
        template = _FUNCTIONS[self.name][2]
        return template and template.replace("@", cell)


FUNCTIONS = tuple(Function(name) for name in _FUNCTIONS)
