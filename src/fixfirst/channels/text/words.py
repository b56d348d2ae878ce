"""Words that the rest of their column writes otherwise: in another case, with accents, or in full."""

import copy
import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Self

import numpy as np

from fixfirst.channels.text.base import SLIPS, Candidate, CellChannel, Fault, Rule, Training, rewriting_rule
from fixfirst.channels.text.misspellings import replace_word
from fixfirst.channels.text.rewrites.steps import unaccented
from fixfirst.evidence.spelling import abbreviates
from fixfirst.hyperparameters.text import TEXT
from fixfirst.priors.cells import Cells
from fixfirst.priors.language import Corpus, Language
from fixfirst.priors.vocabulary import SHARED, WORD, outline, shared, spread

LOST = "\ufffd"
LONGEST_ABBREVIATION = 5
_TOKEN = re.compile(r"\w+\.?|[^\w\s]")
_WORD_AND_NEXT = re.compile(r"(\w+)(?= (\w+)|)")
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "Ä": "Ae", "Ö": "Oe", "Ü": "Ue", "ß": "ss"})


class WordChannel(CellChannel):
    """A channel that the table fits by itself, from the counts of a column's words. The answers only calibrate it."""

    def __init__(self, table: Cells, column: str) -> None:
        self.column = column
        self._counts = table.words(column) or table.vocabulary(column).tally
        self._faults: list[Fault] = []

    @classmethod
    def fit(cls, training: Training) -> Iterator[Self]:
        """With a target, only if an answer shows the fault."""
        table = training.table
        names = [c.name for c in table.columns if c.name in training.columns and c.role not in ("number", "date")]
        corrected = {name: [seen for seen, _ in training.checked[name].fixes] for name in names}
        if table.schema.target is None or any(
            table.cached(cls, n).for_texts(corrected[n]) for n in names if corrected[n]
        ):
            yield from (channel for name in names if (channel := table.cached(cls, name))._faults)

    def shareable(self) -> Self:
        channel = copy.copy(self)
        channel._counts, channel._faults = shared(self._counts), [fault.of(channel) for fault in self._faults]
        channel._index()
        return channel

    def _index(self) -> None:
        """Work out whatever follows from the counts."""


class Recasing(WordChannel):
    """In a column of mixed case, a text in one case gets each word back as the others write it (truecasing)."""

    kind = "style"

    def __init__(self, table: Cells, column: str) -> None:
        super().__init__(table, column)
        vocabulary = table.vocabulary(column)
        mixed = [text for text in vocabulary.typical.elements() if text.lower() != text != text.upper()]
        if 2 * len(mixed) > vocabulary.typical.total():
            self._faults = [Fault(self, f"case:{column}", "case", TEXT.expected)]
            self._acronyms = {text for text in vocabulary.tally if vocabulary.common(text) and text.isupper()}
            usual = spread([text for text in vocabulary.tally if text.lower() != text != text.upper()], 20_000)
            self._counts = dict(Counter(word for text in usual for word in WORD.findall(text)).most_common())
            rare = [[w for w in WORD.findall(text) if w[0].isalpha()] for text in spread(mixed, 500)]
            capitals = [[w[0].isupper() for words in rare for w in words[part]] for part in (slice(1, None), slice(1))]
            self._capitals = [2 * sum(each) > len(each) for each in capitals]  # of later words, and of the first
            self._index()

    def for_texts(self, texts: Sequence[str]) -> dict[str, list[Candidate]]:
        found = {}
        for text in texts if self._faults else ():
            if (text.isupper() or text.islower()) and len(text) > 4 and text not in self._acronyms:
                new = WORD.sub(self._written, text)
                if new != text:
                    found[text] = [Candidate(self._faults[0], new, TEXT.strong, "upper" if text.isupper() else "lower")]
        return found

    def describe(self, fault: Fault) -> str:
        return f"{self.column} is in the wrong letter case"

    def _index(self) -> None:
        self._forms = {word.lower(): word for word in reversed(self._counts)}

    def _written(self, match: re.Match[str]) -> str:
        word, first = match[0].lower(), match.start() == 0
        if (form := self._forms.get(word)) is None:
            return word.capitalize() if self._capitals[first] else word
        if form[1:] == word[1:] and (first or not self._capitals[0]):  # its capital may be that of a sentence
            return word.capitalize() if self._capitals[first] else word if word in self._counts else form
        return form


class Accents(WordChannel):
    """A word whose accents were stripped, spelt out or lost gets them back from the word that has them.

    Where a letter was lost and no such word occurs, the column's language chooses among its accented letters.
    """

    kind = "encoding"

    def __init__(self, table: Cells, column: str) -> None:
        super().__init__(table, column)
        self._index()
        self._language: Language | None = None
        if self._accented:
            self._faults = [Fault(self, f"accents:{column}", f, TEXT.expected) for f in ("no accents", "lost letters")]
            words = spread([word for word in self._counts if LOST not in word], 4000)
            self._language = Corpus(words).fit(np.ones(len(words)))[0] if any(LOST in w for w in self._counts) else None

    def for_texts(self, texts: Sequence[str]) -> dict[str, list[Candidate]]:
        found: dict[str, list[Candidate]] = {}
        for text in texts if self._faults else ():
            marked = re.sub(r"\?(?=[^\W\d])|(?<=[^\W\d])\?", LOST, text) if "?" in text else text
            words = [word for word in WORD.findall(marked) if word in self._accented or LOST in word]
            for word in sorted(words, key=lambda word: LOST not in word)[:3]:
                lost, count = LOST in word, self._counts.get(word, 1)
                options = {w: float(self._counts[w]) for w in self._accented.get(word, ())}
                guard = "known" if lost else str(min(int(math.log2(1 + count / sum(options.values()))), 2))
                options, guard = (options, guard) if options else (self._guesses(word), "new")
                for meant, weight in options.items():
                    ratio = TEXT.strong * weight / sum(options.values()) if lost else TEXT.moderate * weight / count
                    if text == marked or guard == "known":
                        candidate = Candidate(self._faults[lost], replace_word(marked, word, meant), ratio, guard)
                        found.setdefault(text, []).append(candidate._replace(value=_unmarked(candidate.value, text)))
        return found

    def describe(self, fault: Fault) -> str:
        return f"{self.column} has lost its accents"

    def shareable(self) -> Self:
        channel = super().shareable()
        channel._language = None
        return channel

    def _index(self) -> None:
        self._accented: dict[str, list[str]] = {}
        words = [word for word in self._counts if not word.isascii() and LOST not in word]
        self._letters = [c for c, _ in Counter(c for word in words for c in word if not c.isascii()).most_common(12)]
        for word in words:
            for plain in {unaccented(word), word.translate(_UMLAUTS), re.sub(r"[^\0-\x7f]", LOST, word)} - {word}:
                self._accented.setdefault(plain, []).append(word)

    def _guesses(self, word: str) -> dict[str, float]:
        if self._language is None:
            return {}
        others = [word.replace(LOST, letter, 1) for letter in self._letters]
        return dict(zip(others, np.sqrt(self._language.probabilities(others) + 1e-300).tolist(), strict=True))


def _unmarked(value: str, text: str) -> str:
    return value if LOST in text else value.replace(LOST, "?")


class Abbreviations(WordChannel):
    """A short word is linked to a common one that it abbreviates, if the two stand in the same places.

    The places are compared by the cosine of the counts of the outlines on either side (Harris's distributional
    hypothesis). So once answers show "St" for "Street" and "Rd" for "Road", "Ave" is expected to be "Avenue".
    """

    kind = "synonym"

    def __init__(self, table: Cells, column: str) -> None:
        super().__init__(table, column)
        places: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
        for text in table.vocabulary(column).typical if table.words(column) else ():
            tokens = ["", *_TOKEN.findall(text)[:20], ""]
            shapes = [outline(token.rstrip("."))[:1] for token in tokens]
            for at, token in enumerate(tokens[1:-1]):
                places[token.rstrip(".")][shapes[at], shapes[at + 2]] += 1
        full = defaultdict(list)
        for word in places:
            if len(word) > 3 and word.isalpha() and places[word].total() >= SHARED:
                full[word[0]].append(word)
        self._pairs: list[tuple[str, str, float]] = []  # the short word, the full one, and how well they match
        for short in (word for word in places if 0 < len(word) <= LONGEST_ABBREVIATION and word.isalpha()):
            for word in full.get(short[0], ()):
                if len(word) > len(short) + 1 and (abbreviates(short, word) or _contracts(short, word)):
                    fit = _cosine(places[short], places[word]) ** 4 * min(self._ratio(word, short), 1.0) ** 2
                    squeezed = short[-1] == word[-1] and not re.search("[aeiou].$", short[1:])
                    fit *= 1.0 if word.startswith(short) or squeezed else TEXT.closed
                    if re.search("[aeiouy]", short[1:]):  # it may be a name of its own, as "Marsh" beside "Marshall"
                        fit *= min(self._counts.get(word, 1) / table.vocabulary(column).filled / TEXT.closed, 1.0) ** 2
                    self._pairs += [(short, word, fit)] if fit > TEXT.negligible else []
        if self._pairs:
            self._faults = [Fault(self, f"abbreviation:{column}", f"abbreviated words:{column}", TEXT.expected)]
        self._index()

    def for_texts(self, texts: Sequence[str]) -> dict[str, list[Candidate]]:
        found: dict[str, list[Candidate]] = {}
        for text in filter(self._finder.search, texts) if self._meanings else ():
            for match in self._finder.finditer(text):
                short = match[1]
                odd = match[0] != short or not set(short[1:].lower()) & set("aeiouy")  # it cannot be a word
                for word, weight in self._meanings[short]:
                    value, ratio = (
                        text[: match.start()] + word + text[match.end() :],
                        TEXT.strong if odd else TEXT.moderate,
                    )
                    found.setdefault(text, []).append(Candidate(self._faults[0], value, ratio * weight, short, not odd))
        return found

    def describe(self, fault: Fault) -> str:
        return f"{self.column} has abbreviated words"

    def to_rule(self, fault: Fault, repairs: Mapping[str, str], spared: Collection[str]) -> Rule | None:
        """Word for word, where each abbreviation has had one meaning."""
        made = {(short, word) for old, new in repairs.items() for short, word in self._changes(old, new)}

        def sql(cell: str) -> str:
            for short, word in sorted(made):
                cell = rf"regexp_replace({cell}, '\b{short}\b\.?', '{word}')"
            return cell

        if len(dict(made)) < len(made) or not 0 < len(made) <= 30:
            return super().to_rule(fault, repairs, spared)
        return rewriting_rule(
            self.describe(fault), self.column, sql, [t for t in spared if {*WORD.findall(t)} & {*dict(made)}]
        )

    def _changes(self, old: str, new: str) -> Iterator[tuple[str, str]]:
        return ((a, b) for a, b in zip(WORD.findall(old), WORD.findall(new), strict=False) if a != b)

    def _ratio(self, word: str, short: str) -> float:
        return self._counts.get(word, 1) / self._counts.get(short, 1)

    def _index(self) -> None:
        self._pairs = [pair for pair in self._pairs if pair[0] in self._counts and pair[1] in self._counts]
        weights: dict[str, list[tuple[str, float, float]]] = defaultdict(list)
        for short, word, fit in self._pairs:
            weights[short].append((word, fit, fit * self._counts[word]))
        self._meanings = {
            short: [(word, fit * weight / max(w for _, _, w in each)) for word, fit, weight in each]
            for short, each in weights.items()
        }
        self._finder = re.compile(rf"\b({'|'.join(self._meanings)})\b\.?")


class Spaces(WordChannel):
    """A slip that hit a space: it was dropped, added, replaced or swapped, and left a word that occurs only once.

    The ratio is the count of the rarest word that the repair makes.
    """

    kind = "misspelling"

    def __init__(self, table: Cells, column: str) -> None:
        super().__init__(table, column)
        typical = table.vocabulary(column).typical
        if table.words(column) and 2 * sum(" " in text for text in typical) > len(typical):
            self._faults = [Fault(self, f"misspelling:{column}", SLIPS, TEXT.expected)]
        self._index()

    def for_texts(self, texts: Sequence[str]) -> dict[str, list[Candidate]]:
        found: dict[str, list[Candidate]] = {}
        for text in texts if self._faults else ():
            if self._recurring.issuperset(WORD.findall(text)):
                continue
            for match in _WORD_AND_NEXT.finditer(text):
                word, following = match[1], match[2] or ""
                for old, words in _respaced(word, following, self._recurring):
                    if all(w in self._recurring or w.isdigit() for w in words) and not "".join(words).isdigit():
                        value = text[: match.start()] + " ".join(words) + text[match.start() + len(old) :]
                        ratio = min(self._counts.get(w, 1) for w in words if not w.isdigit())
                        guard = " ".join(outline(w)[0] for w in words)
                        found.setdefault(text, []).append(Candidate(self._faults[0], value, ratio, guard))
        return found

    def describe(self, fault: Fault) -> str:
        return f"{self.column} is misspelt"

    def _index(self) -> None:
        counts = self._counts.items() if self._faults else ()
        self._recurring = {word for word, count in counts if (count > 1 and len(word) > 2) or word.isdigit()}


def _respaced(word: str, following: str, recurring: Collection[str]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """A word, or it and the next, with the words that they may have been."""
    if following and (word not in recurring or following not in recurring):
        yield f"{word} {following}", (word + following,)
        yield f"{word} {following}", (word + following[0], following[1:])
        yield f"{word} {following}", (word[:-1], word[-1] + following)
    for at in range(1, len(word)) if word not in recurring else ():
        if word[:at] in recurring:
            yield word, (word[:at], word[at:])
            if word[at:] not in recurring and not word[at].isdigit():
                yield word, (word[:at], word[at + 1 :])


def _contracts(short: str, word: str) -> bool:
    letters = iter(word)
    return len(short) > 2 and short[-1] == word[-1] and all(letter in letters for letter in short)


def _cosine(one: Counter[tuple[str, str]], other: Counter[tuple[str, str]]) -> float:
    return (
        sum(count * other[place] for place, count in one.items())
        / math.hypot(*one.values())
        / math.hypot(*other.values())
    )
