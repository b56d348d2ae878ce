"""Cells of one shape, and the probability that an answer on one of them shows a fault that no channel suggested.

A cell has a few *traits*, each shared with other cells: its outline, each punctuation mark, its level, its length.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fixfirst.arrays import Ints
from fixfirst.hyperparameters.text import TEXT
from fixfirst.priors.cells import Cells
from fixfirst.priors.vocabulary import outline

Trait = tuple[str, str]

MOST_LEVELS = 30
MAJORITY = 0.7  # the share of a column that makes a trait its usual one


class Answered(NamedTuple):
    traits: tuple[Trait, ...]
    wrong: bool
    missed: bool  # wrong, and no repair foresaw it


def traits(table: Cells, name: str, texts: Sequence[str]) -> list[tuple[Trait, ...]]:
    vocabulary, numbers = table.vocabulary(name), table.schema[name].role == "number"
    lengths = Counter(map(len, vocabulary.typical.elements()))
    sized = len(vocabulary.tally) > MOST_LEVELS and max(lengths.values()) > MAJORITY * lengths.total()
    found = []
    for text in texts:
        shape = outline(text)
        marks = sorted({*shape.lstrip("…")} - {*"9Aa "} | ({"…"} if not text.isascii() else set()))
        each = [("mark", mark) for mark in marks] + [("mark", "all of " + "".join(marks))] * bool(marks)
        if shape.startswith("…"):
            each += [("mark", "^" + outline(text[0])), ("mark", outline(text[-1]) + "$")]
        else:
            each.append(("outline", shape))
        if vocabulary.common(text) and vocabulary.tally[text] * MOST_LEVELS > vocabulary.filled / 3:
            each.append(("level", text))
        if sized:
            each.append(("length", str(len(text))))
        elif digits := numbers and re.match(r"-?(\d+)", text):
            each.append(("digits", str(len(digits[1]))))
        found.append(tuple(each))
    return found


def probe_traits(probe: Cells, table: Cells, name: str) -> tuple[list[tuple[Trait, ...]], Ints, dict[Trait, float]]:
    """The distinct sets of traits in a column of the probe, which each row has, and the share with each trait."""
    texts, codes = probe.encoded(name)
    places: dict[tuple[Trait, ...], int] = {}
    which = np.array([places.setdefault(each, len(places)) for each in traits(table, name, texts)])[codes]
    shares: dict[Trait, float] = {}
    for each, count in zip(places, np.bincount(which, minlength=len(places)).tolist(), strict=True):
        shares |= {trait: shares.get(trait, 0.0) + count / len(which) for trait in each}
    return list(places), which, shares


def yields(shares: dict[Trait, float], answers: Sequence[Answered], *, levels: bool) -> dict[Trait, float]:
    """The share of each trait's unrepaired cells that one more answer would put right.

    `levels`: the column has a few values, which may be of any shape.
    """
    counts, wrong, missed = (Counter(t for a in answers if a[at] for t in a.traits) for at in range(3))
    outlines = sum(kind == "outline" and share > TEXT.common / 5 for (kind, _), share in shares.items())
    odd = {"outline": min(1.5, 7.5 / max(outlines, 1)), "mark": 0.5, "length": 0.5} if wrong or not levels else {}
    found = {}
    for trait, share in shares.items():
        first = TEXT.odd_shape * odd[trait[0]] if trait[0] in odd and share < MAJORITY else TEXT.negligible
        # A correction that taught nothing is worth a second example, and hardly a fourth.
        count, again = counts[trait], 0.25 ** max(missed[trait], 1)
        suspect = count if wrong[trait] == count and share < MAJORITY else missed[trait]
        found[trait] = first / (1 + count) ** 3 + again * suspect / max(count, 1) / (1 + count - suspect) ** 2
    return found
