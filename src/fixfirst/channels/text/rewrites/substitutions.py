"""Steps that are one regular expression: replacing a piece of the text, or laying its pieces out anew."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property
from itertools import islice, product

from fixfirst.channels.text.edits import LOOKALIKES
from fixfirst.channels.text.rewrites.steps import Step
from fixfirst.evidence.spelling import abbreviates
from fixfirst.priors.vocabulary import mask

_TOKEN = re.compile(r"\d+|[A-Z]?[a-z]+(?![^\W\dA-Z_])|[A-Z]+(?![^\W\d_])|[^\W\d_]+|.", re.DOTALL)
_PIECE = re.compile(r"[^\W_]+|.", re.DOTALL)
_CLASSES = {"9": r"\d", "A": "[A-Z]", "a": "[a-z]"}
MOST_TOKENS = 24  # of a text that has a layout
LONGEST_PIECE = 30


@dataclass(frozen=True)
class Substitution(Step):
    pattern: str  # in the syntax that Python and the rule file share
    replacement: str
    words: str = field(compare=False)
    length: float = field(compare=False)
    subject: str = field(compare=False)
    local: bool = field(default=False, compare=False)  # the piece alone decides, whatever surrounds it

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self.pattern)

    def __call__(self, text: str) -> str:
        return self._compiled.sub(self.replacement, text)

    def changed(self, texts: Iterable[str]) -> list[str]:
        return super().changed(filter(self._compiled.search, texts))

    def guard(self, text: str) -> str:
        if not self.local:
            return super().guard(text)
        match = self._compiled.search(text)
        return super().guard(text[max(match.start() - 1, 0) : match.end() + 1]).lower() if match else ""

    def plausible(self, text: str) -> bool:
        return self.subject == "words" and not self.local and "\\w" in self.pattern

    @property
    def final(self) -> bool:
        """A new layout may fit the same pattern again."""
        return r"\g<2>" in self.replacement and not self.local

    @property
    def claim(self) -> str:
        return self.words

    @property
    def topic(self) -> str:
        return self.subject

    @property
    def cost(self) -> float:
        return self.length

    def sql(self, cell: str) -> str:
        pattern, replacement = (text.replace("'", "''") for text in (self.pattern, self.replacement))
        return "regexp_replace({}, '{}', '{}')".format(cell, pattern, re.sub(r"\\g<(\d+)>", r"\\\1", replacement))


def _exact(text: str) -> str:
    return re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", text)


def _plain(text: str) -> str:
    return text.replace("\\", "\\\\")


def _any_digits(text: str) -> str:
    return re.sub(r"\d+", r"\\d+", _exact(text))


def _any_like(text: str) -> str:
    return "".join(r"\d+" if t.isdigit() else r"\w+" if t.isalpha() else _exact(t) for t in _PIECE.findall(text))


def hunks(seen: str, truth: str) -> Iterator[list[tuple[int, int, str]]]:
    """Ways to see the difference as replacements (start, end, new text): by tokens, and by single characters."""
    for before, after in ((_TOKEN.findall(seen), _TOKEN.findall(truth)), (list(seen), list(truth))):
        starts = [0]
        for token in before:
            starts.append(starts[-1] + len(token))
        yield [(starts[a], starts[b], "".join(after[c:d])) for a, b, c, d in _differences(before, after)]


def _differences(before: list[str], after: list[str]) -> list[tuple[int, int, int, int]]:
    shortest = min(len(before), len(after))
    head = next((at for at in range(shortest) if before[at] != after[at]), shortest)
    tail = next((at for at in range(shortest - head) if before[-1 - at] != after[-1 - at]), shortest - head)
    middles = before[head : len(before) - tail], after[head : len(after) - tail]
    if max(map(len, middles)) > 1000:
        return [(head, len(before) - tail, head, len(after) - tail)]
    codes = SequenceMatcher(None, *middles, autojunk=False).get_opcodes()
    return [(head + a, head + b, head + c, head + d) for kind, a, b, c, d in codes if kind != "equal"]


def replacements(seen: str, start: int, end: int, new: str) -> Iterator[Substitution]:
    """The substitutions that would make this one replacement, from the most literal to the most general."""
    old, left, right = seen[start:end], seen[:start], seen[end:]
    if len(new) > LONGEST_PIECE or not (left or right) or (old.isdigit() and new.isdigit()):
        return
    if not old:
        yield from _insertions(left, right, new)
        return
    instead, put = f" in place of {new!r}" if new else "", _plain(new)
    if (old, new) in LOOKALIKES:
        words = f"has {old!r} for {new!r} among digits"
        yield Substitution(rf"(\d){old}", rf"\g<1>{new}", words, 10, "misspelling", local=True)
        yield Substitution(rf"{old}(\d)", rf"{new}\g<1>", words, 10, "misspelling", local=True)
        return
    topic = "words" if any(map(str.isalnum, old + new)) else "marks"
    topic = "abbreviation" if new and topic == "words" and (abbreviates(old, new) or abbreviates(new, old)) else topic
    opens = r"\b" if old[0].isalnum() and not left[-1:].isalnum() else ""
    closes = r"\b" if old[-1].isalnum() and not right[:1].isalnum() else ""
    if not opens and old[0].isalpha() and left[-1].isalpha() and old.isascii() and len(old) > 1:
        return  # the end of a word means nothing by itself
    if topic == "abbreviation" and opens and (word := old.removesuffix(".")).isalpha() and len(new) > len(old):
        yield Substitution(rf"\b{word}\b\.?", put, f"has {word!r}{instead}", 7.5, topic, local=True)
    if len(old) <= LONGEST_PIECE:
        if not (old.isascii() and old.isalnum()) or (opens and closes):
            words = f"has {old!r}{instead}" if new else f"has a stray {old!r}"
            yield Substitution(opens + _exact(old) + closes, put, words, 10, topic, local=True)
        if left[-1:] and not left[-1].isalnum() and not old.isalnum():
            mark, words = left[-1], f"has {left[-1] + old!r} in place of {left[-1] + new!r}"
            yield Substitution(_exact(mark + old) + closes, _plain(mark) + put, words, 9.5, topic, local=True)
        if right[:1] and not right[0].isalnum() and not old.isalnum():
            mark, words = right[0], f"has {old + right[0]!r} in place of {new + right[0]!r}"
            yield Substitution(opens + _exact(old + mark), put + _plain(mark), words, 10.5, topic, local=True)
    invents = any(map(str.isalnum, new))  # then only the very text that it replaced can be taken to mean it
    for edge, where, form in ((not right, "ends", opens + "{}$"), (not left, "starts", "^{}" + closes)):
        if edge:
            yield Substitution(form.format(_exact(old)), put, f"{where} with {old!r}{instead}", 9, topic)
            like = f"{where} with something like {mask(old)!r}{instead}"
            if not old.isalnum() and not invents:
                yield Substitution(form.format(_any_digits(old)), put, like, 11, topic)
                yield Substitution(form.format(_any_like(old)), put, like, 13, topic)
    if invents:
        return
    if not right and (gap := re.match(r"\W{1,3}", old)):
        yield Substitution(f"{_exact(gap[0])}.*$", put, f"runs on after {gap[0]!r}", 14, topic)
    if not left and (gap := re.search(r"\W{1,3}$", old)):
        yield Substitution(f"^.*?{_exact(gap[0])}", put, f"has something before {gap[0]!r}", 14, topic)
    if not new and (bracket := re.fullmatch(r"( ?)([(\[<]).*([)\]>])( ?)", old)):
        pattern = rf"{bracket[1]}{_exact(bracket[2])}[^{_exact(bracket[3])}]*{_exact(bracket[3])}{bracket[4]}"
        yield Substitution(pattern, "", f"has asides in {bracket[2]}{bracket[3]}", 12, topic)


def _insertions(left: str, right: str, new: str) -> Iterator[Substitution]:
    exact, put, topic = _exact(new), _plain(new), "words" if any(map(str.isalnum, new)) else "marks"
    if not left:
        yield Substitution(f"^(?:{exact})?(.)", put + r"\g<1>", f"lacks {new!r} at its start", 12, topic)
    elif not right:
        yield Substitution(f"^(.+?)(?:{exact})?$", r"\g<1>" + put, f"lacks {new!r} at its end", 12, topic)
    elif topic == "marks":
        sides = [_CLASSES.get(mask(char)) or _exact(char) for char in (left[-1], right[0])]
        if not left[-1].isalnum():
            words = f"lacks {new!r} after {left[-1]!r}"
            yield Substitution(f"{sides[0]}(?:{exact})?", _plain(left[-1] + new), words, 11, topic, local=True)
        if sides[0] != sides[1]:
            words = f"lacks {new!r} between characters like {mask(left[-1] + right[0])!r}"
            yield Substitution("({})({})".format(*sides), rf"\g<1>{put}\g<2>", words, 13, topic, local=True)


def layouts(seen: str, truth: str) -> Iterator[Substitution]:
    """Substitutions of the whole text that build the truth from its pieces, in any order, and fixed marks."""
    yield from _rearranged(seen, truth)
    if (match := re.fullmatch(r"(\w+) (.+)", seen)) and truth == f"{match[2]}, {match[1]}":
        yield Substitution(f"^({match[1]}) (.+)$", r"\g<2>, \g<1>", f"should have {match[1]!r} last", 11, "layout")
    if (match := re.fullmatch(r"(.+), (\w+)", seen)) and truth == f"{match[2]} {match[1]}":
        yield Substitution(f"^(.+), ({match[2]})$", r"\g<2> \g<1>", f"should have {match[2]!r} first", 11, "layout")
    kept = [char for char in seen if char.isalnum()]
    if 4 <= len(kept) <= 20 and kept == [char for char in truth if char.isalnum()] and any(map(str.isdigit, kept)):
        runs = [run for run in _PIECE.findall(truth) if run.isalnum()]
        if 1 < len(runs) < 10:
            groups = [rf"(\d{{{len(run)}}})" if run.isdigit() else rf"(\w{{{len(run)}}})" for run in runs]
            numbers = iter(range(1, 10))
            laid = "".join(rf"\g<{next(numbers)}>" if p.isalnum() else _plain(p) for p in _PIECE.findall(truth))
            yield Substitution(
                r"^\W*" + r"\W*".join(groups) + r"\W*$", laid, f"is not laid out like {mask(truth)!r}", 9, "layout"
            )


def _rearranged(seen: str, truth: str) -> Iterator[Substitution]:
    before, after = _TOKEN.findall(seen), _TOKEN.findall(truth)
    pieces = [token for token in before if token.isalnum()]
    if len(before) > MOST_TOKENS or not 1 < len(pieces) < 10:
        return
    places = [[n for n, piece in enumerate(pieces, 1) if piece == token] or [0] for token in after]
    invented = [token for token, found in zip(after, places, strict=True) if found == [0] and token.isalnum()]
    if len(invented) >= sum(found != [0] for found in places) or any(token.strip("0").isdigit() for token in invented):
        return
    if invented and not {*pieces} <= {*after}:  # it would put this word in the place of any other
        return
    classes = (
        r"(\d+)" if t.isdigit() else "([A-Z]+)" if t.isupper() and len(t) > 1 else "([A-Za-z][a-z]*)" for t in pieces
    )
    pattern = "^" + "".join(next(classes) if token.isalnum() else _exact(token) for token in before) + "$"
    distinct = (c for c in islice(product(*places), 64) if len(set(c) - {0}) == len(c) - c.count(0))
    for chosen in islice(distinct, 4):
        laid = "".join(rf"\g<{n}>" if n else _plain(token) for n, token in zip(chosen, after, strict=True))
        yield Substitution(pattern, laid, "has its parts in another layout", 16 + 3 * len(invented), "layout")
    if (parts := seen.split(", ")) and len(parts) == 2 and truth == f"{parts[1]} {parts[0]}":
        yield Substitution("^([^,]+), ([^,]+)$", r"\g<2> \g<1>", "has its first part last, after a comma", 10, "layout")
    if (parts := truth.split(", ")) and len(parts) == 2 and seen == f"{parts[1]} {parts[0]}":
        for pattern in (r"^([^,]+) ([^, ]+)$", r"^([^, ]+) ([^,]+)$"):
            yield Substitution(
                pattern, r"\g<2>, \g<1>", "should have its last part first, before a comma", 10, "layout"
            )
