"""Steps: small programs from a cell's text to a better one. Here are the type, and those that take no parameters."""

import html
import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from hashlib import blake2b
from typing import ClassVar
from urllib.parse import unquote

from fixfirst.priors.vocabulary import outline


@dataclass(frozen=True)
class Step:
    """A program of the grammar. Of two that explain the same answers, the cheaper is the better guess."""

    def __call__(self, text: str) -> str:
        """The text as it is, if the step does not apply."""
        raise NotImplementedError

    def changed(self, texts: Iterable[str]) -> list[str]:
        return [text for text in texts if text and self(text) != text]

    def readings(self, text: str) -> tuple[str, ...]:
        """All that the text may mean, where it is ambiguous."""
        return (self(text),)

    def guard(self, text: str) -> str:
        """Texts with one guard are alike for this step: it suits them all, or none."""
        look = outline(text)
        return "prose" if look.startswith("…") else look

    def variety(self, text: str) -> str:
        """Success on texts of one variety says nothing about another."""
        return ""

    def plausible(self, text: str) -> bool:
        """Could this text need another step than those with other guards did?"""
        return False

    def guesses(self, text: str) -> bool:
        """Could the result be far off, by a unit or a century? Then the column's range must bear it out."""
        return True

    def miswrites(self, text: str) -> bool:
        """Would it have written this right text in another way?"""
        return False

    def magnitude(self, result: str) -> float | None:
        """Where a result lies on its column's scale, if it has one."""
        return None

    def sql(self, cell: str) -> str | None:
        """The step as an expression of a rule file, if there is one."""
        return None

    @property
    def claim(self) -> str:
        """What is wrong with a column that needs the step, to follow the column's name."""
        raise NotImplementedError

    @property
    def topic(self) -> str:
        """The steps of a column with one topic make one pattern."""
        raise NotImplementedError

    @property
    def cost(self) -> float:
        """Its description length."""
        raise NotImplementedError

    @property
    def harmless(self) -> bool:
        """Nobody means a text that this step would change."""
        return False

    @property
    def final(self) -> bool:
        """Its result is in the column's form, even if it looks like what the step applies to."""
        return False

    @property
    def identity(self) -> list[object]:
        return [getattr(self, field.name) for field in fields(self) if field.compare]

    def name(self) -> str:
        """Stored decisions use it, so a change to a step's fields is a change to the journal's format."""
        return blake2b(repr(self.identity).encode(), digest_size=4).hexdigest()


@dataclass(frozen=True)
class Separators(Step):
    """A list in any notation, written as the column writes its lists."""

    separator: str

    _GAP: ClassVar = re.compile(r"""["']?(?:\s*[,;|/&+\n]\s*(?:and )?| and )["']?""")

    def __call__(self, text: str) -> str:
        inner = text[1:-1].strip("\"'") if text[:1] + text[-1:] in ("[]", "{}") else text
        return self.separator.join(filter(None, self._GAP.split(inner)))

    def guard(self, text: str) -> str:
        return "".join(sorted({*self._GAP.findall(text)} - {self.separator}))

    def plausible(self, text: str) -> bool:
        return True

    @property
    def claim(self) -> str:
        return f"has lists that should be separated by {self.separator!r}"

    @property
    def topic(self) -> str:
        return "marks"

    @property
    def cost(self) -> float:
        return 9


def _decoded(text: str) -> str:
    """Text that was read in the wrong encoding."""
    if text.isascii():
        return text
    from ftfy import fix_encoding  # slow to load

    return fix_encoding(text, restore_byte_a0=False, replace_lossy_sequences=False)


def unaccented(text: str) -> str:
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
    return text if text.istitle() else re.sub(r"[^\W\d_][\w']*", lambda word: word[0].capitalize(), text)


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
    "unaccent": (unaccented, "should have no accents", None),
    "ascii": (lambda text: text.encode("ascii", "ignore").decode(), "has characters outside ASCII", None),
    "distinct": (_listed(lambda items: list(dict.fromkeys(items))), "repeats items of its list", None),
    "sort": (_listed(sorted), "has its list out of order", None),
}
CASES = ("lower", "upper", "title", "initials", "sentence")


@dataclass(frozen=True)
class Function(Step):
    function: str

    def __call__(self, text: str) -> str:
        return _FUNCTIONS[self.function][0](text)

    def changed(self, texts: Iterable[str]) -> list[str]:
        function = _FUNCTIONS[self.function][0]
        return [text for text in texts if function(text) != text]

    def guard(self, text: str) -> str:
        if self.function not in CASES:
            return ""
        if text.isupper() or text.islower() or text.istitle():
            return "upper" if text.isupper() else "lower" if text.islower() else "title"
        return "upper word" if re.search(r"[A-Z]{4}", text) else "mixed"

    def variety(self, text: str) -> str:
        """Mixed case, as in "McCoy", is mostly meant."""
        return guard if (guard := self.guard(text)) in ("mixed", "upper word") else ""

    def sql(self, cell: str) -> str | None:
        template = _FUNCTIONS[self.function][2]
        return template and template.replace("@", cell)

    @property
    def claim(self) -> str:
        return _FUNCTIONS[self.function][1]

    @property
    def topic(self) -> str:
        return "case" if self.function in CASES else self.function

    @property
    def cost(self) -> float:
        return 3 + list(_FUNCTIONS).index(self.function) / 10

    @property
    def harmless(self) -> bool:
        return self.function in ("trim", "decode", "unescape", "compose")


FUNCTIONS = tuple(Function(name) for name in _FUNCTIONS)
