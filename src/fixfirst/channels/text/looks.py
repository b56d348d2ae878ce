"""Cells that look alike, and the chance that an answer on one of them shows a fault that nothing suggested.

A look is a few *marks*, each shared with other cells: the outline, each punctuation sign, the level, the length.
"""

from collections import Counter
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from fixfirst.arrays import Ints
from fixfirst.channels.text.columns import Checked, Vocabulary, outline
from fixfirst.channels.text.table import Table
from fixfirst.tables.schema import Column

# The chance that cells with an unchecked mark are wrong, and in a way that one answer reveals.
ODD_OUTLINE, ODD_SIGN, USUAL, LEVEL, MAGNITUDE = 0.3, 0.1, 0.05, 0.02, 0.03
MAJORITY = 0.7  # the share of a column that makes a mark its usual one
MOST_LEVELS = 30
FEW_OUTLINES = 5  # among more, an outline is less odd


class Mark(NamedTuple):
    kind: Literal["outline", "sign", "level", "length"]
    text: str


Look = tuple[Mark, ...]


def sample_looks(table: Table, name: str) -> tuple[list[Look], Ints]:
    """The distinct looks in a column of the sample, and which each row has."""
    column = table.schema[name]
    texts = table.sample.select(column.text().fill_null("")).to_series()
    looks, which = _looks(texts.unique().sort(), column, table.vocabulary(name))
    return looks, which[texts.rank("dense").to_numpy() - 1]


def _looks(texts: pl.Series, column: Column, vocabulary: Vocabulary) -> tuple[list[Look], Ints]:
    levels = [text for text in vocabulary.values[1 : MOST_LEVELS + 1] if vocabulary.common(text)]
    text = pl.col("text")
    masked = text.str.replace_all(r"\d+", "9").str.replace_all(r"[A-Z]+", "A").str.replace_all(r"[a-z]+", "a")
    if column.role == "number":
        length = text.str.extract(r"^-?(\d+)").str.len_chars()
    else:
        length = text.str.len_chars() if _of_one_length(vocabulary) else pl.lit(0)
    found = texts.to_frame("text").select(mask=masked, level=pl.when(text.is_in(levels)).then(text), length=length)
    numbered = found.select(pl.struct(pl.all()).rank("dense")).to_series().to_numpy().astype(np.int64) - 1
    looks = [_look(*parts) for parts in found[np.unique(numbered, return_index=True)[1]].rows()]
    distinct = {look: at for at, look in enumerate(dict.fromkeys(looks))}
    return list(distinct), np.array([distinct[look] for look in looks], np.int64)[numbered]


def _look(masked: str, level: str | None, length: int | None) -> Look:
    signs = {char if char.isascii() else "…" for char in set(masked) - set("9Aa ")}
    if masked and "  " in f" {masked} ":
        signs.add("  ")
    marks = [Mark("sign", sign) for sign in sorted(signs)]
    if signs:
        marks.append(Mark("sign", "all of " + "".join(sorted(signs))))
    if (shape := outline(masked)).startswith("…"):
        marks += [Mark("sign", "^" + masked[0]), Mark("sign", masked[-1] + "$")]
    else:
        marks.append(Mark("outline", shape))
    return (*marks, *([Mark("level", level)] if level else []), *([Mark("length", str(length))] if length else []))


def _of_one_length(vocabulary: Vocabulary) -> bool:
    lengths = Counter(map(len, vocabulary.typical.elements()))
    return len(vocabulary.tally) > MOST_LEVELS and max(lengths.values()) > MAJORITY * lengths.total()


def _shares(table: Table, name: str) -> dict[Mark, float]:
    looks, which = table.kept(sample_looks, name)
    shares: dict[Mark, float] = {}
    for look, count in zip(looks, np.bincount(which).tolist(), strict=True):
        shares |= {mark: shares.get(mark, 0.0) + count / len(which) for mark in look}
    return shares


def mark_rates(table: Table, column: Column, checked: Checked, missed: list[bool]) -> dict[Mark, float]:
    """The share of each mark's cells that one more answer would put right. `missed`: no repair was proposed."""
    vocabulary, shares = table.vocabulary(column.name), table.kept(_shares, column.name)
    answered: Counter[Mark] = Counter()
    unexplained: Counter[Mark] = Counter()
    if checked.seen:
        looks, which = _looks(pl.Series(checked.seen), column, vocabulary)
        for at, seen, truth, unforeseen in zip(which, checked.seen, checked.truth, missed, strict=True):
            answered.update(looks[at] if truth is not None else ())
            unexplained.update(looks[at] if truth not in (None, seen) and unforeseen else ())
    outlines = sum(mark.kind == "outline" and share > 0.002 for mark, share in shares.items())
    sized = any(mark.kind == "length" and share > MAJORITY for mark, share in shares.items())
    renamed = any(truth and vocabulary.common(seen) and seen not in checked.valid for seen, truth in checked.fixes)
    odd = {"outline": ODD_OUTLINE * min(1.0, FEW_OUTLINES / max(outlines, 1)), "sign": ODD_SIGN}
    if column.role == "category" and len(vocabulary.tally) < 2 * MOST_LEVELS:  # its levels may be of any look
        odd = {kind: min(rate, USUAL * (1 + 3 * bool(checked.fixes))) for kind, rate in odd.items()}
    odd |= {"level": LEVEL * (1 + 9 * renamed), "length": ODD_SIGN if sized else MAGNITUDE}
    rates = {}
    for mark, share in shares.items():
        first = min(odd[mark.kind], USUAL) if share > MAJORITY else odd[mark.kind]
        # A correction that taught nothing is worth a second example, and hardly a fourth.
        wrong, right = unexplained[mark], answered[mark] - unexplained[mark]
        rates[mark] = (
            first / (1 + answered[mark]) ** 3 + wrong / max(answered[mark], 1) * 0.25**wrong / (1 + right) ** 2
        )
    return rates
