"""A column as distinct texts, the look of a text, and what the answers say about one column.

Throughout this package a cell is a `str`, and an empty cell is "".
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TypeVar

import numpy as np

from fixfirst.answers import Answers
from fixfirst.arrays import Ints
from fixfirst.tables.cells import distinct_cells
from fixfirst.tables.schema import MISSING_MARKERS, Block, Column

Item = TypeVar("Item")

LONGEST_OUTLINE = 16  # past this, cells are prose, and no two have one outline
OUTLINE_ROWS = 2000  # enough to tell a column's common outlines from its rare ones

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
    """The mask without its lengths: "12.0 oz" is "9.9 a". Of prose, only the marks that it holds."""
    return _outline(mask(text))


@lru_cache(maxsize=1 << 14)
def _outline(masked: str) -> str:
    short = _PHRASES.sub(r"\1", _RUNS.sub(r"\1", masked))
    return short if len(short) <= LONGEST_OUTLINE else "…" + "".join(sorted(set(short) - set("Aa ")))


def is_gap(text: str) -> bool:
    return text.strip().lower() in MISSING_MARKERS


def as_number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def spread(items: Sequence[Item], most: int) -> Sequence[Item]:
    """At most `most` of the items, evenly spaced."""
    return items[:: (len(items) - 1) // most + 1] if items else items


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """A column's distinct texts: the empty one, then the others from the commonest down."""

    values: list[str]
    counts: Ints

    @cached_property
    def codes(self) -> dict[str, int]:
        return dict(zip(self.values, range(len(self.values)), strict=True))

    @cached_property
    def tally(self) -> dict[str, int]:
        """The count of each text but the empty one."""
        return dict(zip(self.values[1:], self.counts[1:].tolist(), strict=True))

    @cached_property
    def filled(self) -> int:
        return max(int(self.counts[1:].sum()), 1)

    def common(self, text: str) -> bool:
        return self.tally.get(text, 0) > max(5, 0.01 * self.filled)

    @cached_property
    def typical(self) -> Counter[str]:
        """The texts of evenly spaced filled cells."""
        ends = np.cumsum(self.counts[1:])
        cells = np.unique(np.linspace(0, self.filled - 1, OUTLINE_ROWS if len(ends) else 0).astype(int))
        return Counter(self.values[code + 1] for code in np.searchsorted(ends, cells, side="right").tolist())

    @cached_property
    def outlines(self) -> dict[str, float]:
        """The share of filled cells with each outline."""
        shares: dict[str, float] = {}
        total = self.typical.total()
        for text, count in self.typical.items():
            shares[outline(text)] = shares.get(outline(text), 0.0) + count / total
        return shares

    @cached_property
    def novelty(self) -> float:
        """The chance that the next cell holds a text not seen yet (Good and Turing)."""
        return (int((self.counts[1:] == 1).sum()) + 0.5) / (self.filled + 1)


def encode(block: Block, column: Column) -> tuple[Vocabulary, Ints]:
    """The column's vocabulary, and each row's place in it."""
    cells = block[column.name]
    distinct, at = distinct_cells(cells)
    texts = (distinct.to_frame().select(column.text()).to_series() if column.numeric else distinct).to_list()
    counts = np.bincount(at + 1, minlength=len(texts) + 1)
    order = np.argsort(-counts[1:], kind="stable")
    order = order[order != 0] if texts[:1] == [""] else order
    places = np.zeros(len(texts) + 1, np.int32)
    places[order] = np.arange(1, len(order) + 1)
    filled = counts[1:][order]
    return Vocabulary(["", *(texts[i] for i in order.tolist())], np.append(len(cells) - filled.sum(), filled)), places[
        at
    ]


def texts(block: Block, columns: Sequence[Column]) -> dict[str, list[str]]:
    return block.select(column.text().fill_null("") for column in columns).to_dict(as_series=False)


@dataclass(frozen=True, eq=False)
class Checked:
    """One column of the answers. A cell that the reviewer did not vouch for has no truth."""

    seen: list[str]
    truth: list[str | None]

    def __getstate__(self) -> dict[str, list[str]]:
        """Sorted, so that the columns of a saved repairer cannot be put together again as rows."""
        pairs = sorted(self.pairs.elements())
        return {"seen": [seen for seen, _ in pairs], "truth": [truth for _, truth in pairs]}

    @cached_property
    def pairs(self) -> Counter[tuple[str, str]]:
        return Counter((seen, truth) for seen, truth in zip(self.seen, self.truth, strict=True) if truth is not None)

    @cached_property
    def fixes(self) -> list[tuple[str, str]]:
        """The distinct corrections."""
        return [(seen, truth) for seen, truth in self.pairs if seen != truth]

    @cached_property
    def truths(self) -> set[str]:
        return {truth for _, truth in self.pairs}

    @cached_property
    def outlines(self) -> set[str]:
        return {outline(text) for text in self.valid}

    def admits(self, text: str) -> bool:
        """Could the text be a truth? Not if many truths have been seen, in a few outlines, and none in its own."""
        return len(self.valid) < 3 * len(self.outlines) + 2 or outline(text) in self.outlines

    @cached_property
    def valid(self) -> set[str]:
        """The texts known to be right somewhere. One that was passed less often than corrected was overlooked."""
        corrected: Counter[str] = Counter()
        for seen, truth in self.fixes:
            corrected[seen] = max(corrected[seen], self.pairs[seen, truth])
        written = {truth for _, truth in self.fixes}
        return written | {text for text in self.truths if 4 * self.pairs[text, text] > corrected[text]}


def checked_columns(answers: Answers, columns: Sequence[Column]) -> dict[str, Checked]:
    seen, truth = texts(answers.seen, columns), texts(answers.truth, columns)
    vouched = answers.checked.to_dict(as_series=False)
    return {
        name: Checked(seen[name], [text if ok else None for text, ok in zip(truth[name], vouched[name], strict=True)])
        for name in seen
    }
