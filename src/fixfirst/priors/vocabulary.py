"""The marginal distribution of a column's texts: their counts, their words and their shapes.

Throughout the text stage a cell is a `str`, and an empty cell is "".
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TypeVar

import numpy as np
import polars as pl

from fixfirst.hyperparameters.text import TEXT
from fixfirst.tables.schema import MISSING_MARKERS

Item = TypeVar("Item")

SHARED = 5  # rows that must hold a text before it may go into a file for other people
LONGEST_OUTLINE = 16  # past this, cells are prose, and no two have one outline
TYPICAL_CELLS = 2000  # enough to tell a column's common outlines from its rare ones
WORD = re.compile("[\\w\ufffd]+")

_PHRASE = re.compile(r"[^\W\d]{3}\W+\w|\w\W+[^\W\d]{3}")
_RUNS = re.compile(r"([9Aa])\1+")
_PHRASES = re.compile(r"\b([Aa]+)(?: \1\b)+")


class _Classes(dict[int, str]):
    def __missing__(self, code: int) -> str:
        char = chr(code)
        self[code] = "9" if char.isdigit() else "A" if char.isupper() else "a" if char.isalpha() else char
        return self[code]


_CLASSES = _Classes()


def mask(text: str) -> str:
    """Each digit as 9 and each letter as A or a."""
    return text.translate(_CLASSES)


def outline(text: str) -> str:
    """The mask without its lengths: "12.0 oz" is "9.9 a". Of prose, "…" and the marks that it holds."""
    return _outline(text.translate(_CLASSES))


@lru_cache(maxsize=1 << 16)
def _outline(masked: str) -> str:
    short = _PHRASES.sub(r"\1", _RUNS.sub(lambda run: run[1], masked))
    return short if len(short) <= LONGEST_OUTLINE else "…" + "".join(sorted(set(short) - set("Aa ")))


def is_gap(text: str) -> bool:
    return text.strip().lower() in MISSING_MARKERS


def as_number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def spread[Item](items: Sequence[Item], most: int) -> Sequence[Item]:
    """At most `most` of the items, evenly spaced."""
    return items[:: (len(items) - 1) // most + 1] if items else items


def shared(counts: Mapping[str, int]) -> dict[str, int]:
    """The texts that enough rows hold for none of them to be told by it."""
    return {text: count for text, count in counts.items() if count >= SHARED}


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """What one column holds, its faults included."""

    tally: dict[str, int]  # the count of each text but the empty one, from the commonest down
    filled: int
    empty: int
    novelty: float  # the probability that the next cell holds a new text (Good, 1953)
    typical: Counter[str]  # the texts of evenly spaced filled cells
    outlines: dict[str, float]  # the share of filled cells with each outline

    @classmethod
    def of(cls, texts: Sequence[str], counts: Sequence[int]) -> Vocabulary:
        """From distinct texts and their counts: the empty one first, then the others from the commonest down."""
        ends = np.cumsum(counts[1:])
        filled = int(ends[-1]) if len(ends) else 0
        cells = np.unique(np.linspace(0, filled - 1, min(TYPICAL_CELLS, filled)).astype(int))
        typical = Counter(texts[at + 1] for at in np.searchsorted(ends, cells, side="right").tolist())
        outlines: dict[str, float] = {}
        for text, count in typical.items():
            outlines[outline(text)] = outlines.get(outline(text), 0.0) + count / len(cells)
        tally = dict(zip(texts[1:], counts[1:], strict=True))
        return cls(tally, max(filled, 1), counts[0], (counts[1:].count(1) + 0.5) / (filled + 1), typical, outlines)

    def common(self, text: str) -> bool:
        return self.tally.get(text, 0) > max(SHARED, TEXT.common * self.filled)

    def words(self) -> dict[str, int]:
        """The count of each word, from the commonest down. Empty unless a fifth of the texts have several words."""
        phrases = sum(count for text, count in self.typical.items() if _PHRASE.search(text))
        if 5 * phrases <= self.typical.total():
            return {}
        texts = pl.DataFrame({"word": list(self.tally), "count": list(self.tally.values())})
        words = texts.with_columns(pl.col("word").str.extract_all(WORD.pattern)).explode("word").drop_nulls()
        counts = words.group_by("word").sum().sort("count", "word", descending=[True, False])
        return dict(zip(*counts.to_dict(as_series=False).values(), strict=True))

    def shareable(self) -> Vocabulary:
        return replace(self, tally=shared(self.tally), typical=Counter())
