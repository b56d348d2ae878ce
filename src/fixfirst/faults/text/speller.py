"""Which of a column's texts, or words, are slips for commoner ones: what the table alone can say.

A text w that occurs k times is either a real value, or all of its cells are slips.

    slips:  P(k | m), where m = rate * sum over neighbours t of count(t) * P(w | t) is the number expected
    real:   P(a real value occurs k times) * the expected number of real values spelt w

The last factor comes from the column's language, plus an allowance for real values that differ by one character, as
"Iran" and "Iraq" do. The rate, the channel, the language and the counts of real values are fitted together by EM.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from fixfirst.faults.text.columns import spread
from fixfirst.faults.text.edits import Channel, Edits, edits_between, tally_edits
from fixfirst.faults.text.language import Corpus

FITTED = 1500  # texts that the fit looks at
ROUNDS = 4
MOST_TARGETS = 4000  # the commonest texts, which others may be slips for; this keeps the search linear
NEIGHBOURS = 10
FIRST_RATE = 0.02
SIBLINGS = 0.04  # real values one slip away from a given real value
NUMBERED_SIBLINGS = 10.0  # times as many, where only a digit differs
HABIT = 0.02  # the share of slips that are made again and again, far beyond their expected number
OCTAVES = 32

_UNTAUGHT = Channel({})


class Neighbour(NamedTuple):
    text: str
    count_: int
    edits: Edits


class Suspect(NamedTuple):
    count_: int
    neighbours: list[Neighbour]
    siblings: float  # the expected number of real values spelt so, as variations of the neighbours
    language: float = 0.0  # the chance that a new real value is spelt so


class Speller:
    def __init__(self, counts: Mapping[str, int]) -> None:
        """`counts` runs from the commonest text down."""
        self._counts = counts
        listed = list(counts)
        self._targets = [text for text in listed[:MOST_TARGETS] if counts[text] > 1]
        self._known: dict[str, Suspect | None] = {}
        self._learned: dict[str, float] = {}
        self.rate, self.slips, self.edits = FIRST_RATE, 0.0, tally_edits([])
        common, rest = listed[: FITTED // 3], listed[FITTED // 3 :]
        some = spread(rest, FITTED - len(common))
        self._fit([*common, *some], np.array([1.0] * len(common) + [len(rest) / max(len(some), 1)] * len(some)))

    def candidates(self, texts: Sequence[str], channel: Channel) -> dict[str, list[tuple[str, float]]]:
        """For each text that may be a slip: what it may stand for, and the odds against its being real."""
        if not self.slips:
            return {}
        fresh = [text for text in texts if text not in self._known]
        found = self._suspects(fresh)
        chances = self._language.chances(list(found), np.zeros(len(found))).tolist() if found else []
        found = {text: found[text]._replace(language=chance) for text, chance in zip(found, chances, strict=True)}
        self._known.update((text, found.get(text)) for text in fresh if text in self._counts)
        suspects = ((text, self._known.get(text) or found.get(text)) for text in texts)
        return {
            text: [
                (near.text, odds) for near, odds in zip(suspect.neighbours, self._odds(suspect, channel), strict=True)
            ]
            for text, suspect in suspects
            if suspect
        }

    def _fit(self, texts: list[str], stands_for: np.ndarray) -> None:
        suspects = self._suspects(texts)
        if not suspects:
            return
        counts = np.array([self._counts[text] for text in texts])
        at = [place for place, text in enumerate(texts) if text in suspects]
        exposed = sum(self._counts[text] for text in self._targets)
        corpus, real = Corpus(texts), np.ones(len(texts))
        real[at] = 0.5
        for _ in range(ROUNDS):
            self._language, chances = corpus.learn(real)
            self._real = _by_octave(counts, real * stands_for)
            channel, slips = Channel(self.edits), []
            for place, chance in zip(at, chances[at].tolist(), strict=True):
                suspect = suspects[texts[place]] = suspects[texts[place]]._replace(language=chance)
                odds = self._odds(suspect, channel)
                real[place] = share = 1 / (1 + sum(odds))
                # A text that recurs may be one habit, or a real value, so it teaches less than its count.
                weight = share * math.sqrt(suspect.count_)
                slips += [
                    (near.edits, weight * o) for near, o in zip(suspect.neighbours, odds, strict=True) if o > 0.05
                ]
            self.edits = tally_edits(slips)
            self.slips = float((1 - real) * stands_for @ counts)
            self.rate = (self.slips + 0.5) / (exposed + 0.5 / FIRST_RATE)
        self._known = {text: suspects.get(text) for text in texts}

    def _odds(self, suspect: Suspect, channel: Channel) -> list[float]:
        each = [self.rate * near.count_ * channel.chance(near.edits, len(near.text)) for near in suspect.neighbours]
        expected, count = sum(each) + 1e-300, suspect.count_
        # A geometric count, not a Poisson one, because the expectation is itself only roughly known.
        slips = (expected / (1 + expected)) ** count / (1 + expected) + HABIT * min(expected, 1) / count**3
        values, share = self._real[0], self._real[count.bit_length()]
        odds = slips / (share * (values * suspect.language + suspect.siblings) + 1e-300)
        return [min(odds, 1e9) * part / expected for part in each]

    def _suspects(self, texts: Sequence[str]) -> dict[str, Suspect]:
        found = {}
        for text, near in _nearest(texts, self._targets, self._counts).items():
            neighbours = [Neighbour(other, self._counts[other], edits_between(other, text)) for other in near]
            found[text] = Suspect(self._counts.get(text, 1), neighbours, sum(_siblings(text, n) for n in neighbours))
        return found


def _siblings(text: str, near: Neighbour) -> float:
    """Real values differ by design, and often in several places, so each further edit makes them little rarer."""
    numbered = text.strip("0123456789") == near.text.strip("0123456789") or all(e.kind == "digit" for e in near.edits)
    first = min(_UNTAUGHT.chance((edit,), len(near.text)) for edit in near.edits)
    return SIBLINGS * (NUMBERED_SIBLINGS if numbered else 1) * first * 0.05 ** (len(near.edits) - 1)


def _by_octave(counts: np.ndarray, weights: np.ndarray) -> list[float]:
    """The number of real values; then, by the bit length of a count, the chance that a real value has that count."""
    octaves = np.log2(counts).astype(int)
    found = np.bincount(octaves, weights, OCTAVES) + 1 / (octaves.max() + 1)
    return [float(weights.sum()), *(found / (weights.sum() + 1) / 2.0 ** np.arange(OCTAVES)).tolist()]


def _nearest(texts: Sequence[str], targets: list[str], counts: Mapping[str, int]) -> dict[str, list[str]]:
    """For each text, the commoner targets that are fewest edits away, if half of the text survives."""
    lengths, sizes = np.array([len(t) for t in targets]), np.array([counts[t] for t in targets])
    by_length = defaultdict(list)
    for text in texts:
        by_length[len(text)].append(text)
    found = {}
    for length, alike in by_length.items():
        most = max(1, min(length // 2 + (length == 3), 4 + length // 6))
        within = np.flatnonzero(np.abs(lengths - length) <= min(most, 3))
        choices = [targets[at] for at in within]
        for start in range(0, len(alike) if length and choices else 0, 1000):
            chunk = alike[start : start + 1000]
            edits = process.cdist(chunk, choices, scorer=OSA.distance, score_cutoff=most, dtype=np.int16)
            edits[sizes[within] <= np.array([counts.get(text, 1) for text in chunk])[:, None]] = most + 1
            for row in np.flatnonzero(edits.min(axis=1) <= most):
                close = np.flatnonzero(edits[row] <= min(edits[row].min() + 1, most))
                ranked = close[np.argsort(edits[row, close], kind="stable")][:NEIGHBOURS]
                fewest = edits[row, ranked[0]]
                # One more edit is worth it only for a far commoner text.
                kept = ranked[(edits[row, ranked] == fewest) | (sizes[within[ranked]] > 5 * sizes[within[ranked[0]]])]
                found[chunk[row]] = [choices[at] for at in kept]
    return found
