"""Which of a column's texts, or words, are slips for commoner ones: what the table alone can say.

A text w that occurs k times is either a real value, or all of its cells are slips.

    slips:  P(k | m), where m = rate * sum over neighbours t of count(t) * P(w | t) is the number expected
    real:   P(a real value occurs k times) * the expected number of real values spelt w

The last factor comes from the column's language, plus an allowance for siblings: real values that differ by one
character, as "Iran" and "Iraq" do. The rate, the channel, the language and the counts of real values are fitted by EM.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from fixfirst.arrays import Floats, Ints
from fixfirst.channels.text.columns import spread
from fixfirst.channels.text.edits import Channel, Edits, edits_between, tally_edits
from fixfirst.channels.text.language import Corpus

FITTED = 1200  # texts that the fit looks at
ROUNDS = 4
MOST_TARGETS = 4000  # the commonest texts, which others may be slips for; this keeps the search linear
NEIGHBOURS = 10
FIRST_RATE = 0.02
SIBLINGS = (0.03, 0.15)  # per real value, before the column shows more: those that differ in a letter, and in a digit
HABIT = 0.02  # the share of slips that are made again and again, far beyond their expected number
PLAIN_ODDS = 100.0  # of a slip that leaves no room for doubt
SWARM, SWARMING = 20, 0.1  # so many texts, each with less than this first chance of being real, are mostly slips
OCTAVES = 32

_UNTAUGHT = Channel({})


class Neighbour(NamedTuple):
    text: str
    cells: int
    edits: Edits
    numbered: bool  # do the two differ in their digits alone?


class Suspect(NamedTuple):
    cells: int
    neighbours: list[Neighbour]
    language: float = 0.0  # the chance that a new real value is spelt so
    siblings: float = 0.0  # the expected number of real values spelt so, as variations of the neighbours


class Speller:
    def __init__(self, counts: Mapping[str, int], eligible: Callable[[str], bool] = bool) -> None:
        """`counts` runs from the commonest text down. Only an eligible text can be a slip."""
        self._eligible = eligible
        listed = list(counts)
        self._counts = counts
        self._targets = [text for text in listed[:MOST_TARGETS] if counts[text] > 1]
        self._exposed = sum(counts[text] for text in self._targets)
        common, rest = listed[: FITTED // 3], listed[FITTED // 3 :]
        some = spread(rest, FITTED - len(common))
        texts, stands_for = [*common, *some], [1.0] * len(common) + [len(rest) / max(len(some), 1)] * len(some)
        found = self._suspects(texts)
        self._crowding = _crowding([found.get(text) for text in texts if counts[text] > 1])
        self._known: dict[str, Suspect | None] = {text: found.get(text) for text in texts}
        self._unreal: set[str] = set()
        self._fitted: list[tuple[Suspect, float]] = []
        self.rate, self.plain_slips, self.edits = 0.0, 0, tally_edits([])
        if found:
            self._fit(texts, np.array(stands_for), {text: self._with_siblings(s) for text, s in found.items()})

    def candidates(self, texts: Sequence[str], channel: Channel, rate: float) -> dict[str, list[tuple[str, float]]]:
        """For each text that may be a slip: what it may stand for, and the odds against its being real."""
        if not self._fitted:
            return {}
        fresh = [text for text in texts if text not in self._known]
        if found := self._suspects(fresh):
            chances = self._language.chances(list(found), np.zeros(len(found))).tolist()
            for text, chance in zip(found, chances, strict=True):
                found[text] = self._with_siblings(found[text]._replace(language=chance))
        self._known.update((text, found.get(text)) for text in fresh if text in self._counts)
        return {
            text: [
                (near.text, o) for near, o in zip(suspect.neighbours, self._odds(suspect, channel, rate), strict=True)
            ]
            for text in texts
            if (suspect := self._known.get(text) or found.get(text))
        }

    def rate_under(self, channel: Channel, usual: float) -> float:
        """The column's rate, thought over in the light of other columns: a few slips, often made, look like values."""
        if self.rate > usual / 2 or len(self._fitted) > FITTED // 10:
            return self.rate
        slips = sum(n * s.cells * (1 - 1 / (1 + sum(self._odds(s, channel, usual)))) for s, n in self._fitted)
        return max(self.rate, min(usual, self._rate(slips)))

    def _rate(self, slips: float) -> float:
        return (slips + 0.5) / (self._exposed + 0.5 / FIRST_RATE)

    def _fit(self, texts: list[str], stands_for: Floats, suspects: dict[str, Suspect]) -> None:
        counts = np.array([self._counts[text] for text in texts])
        at = [place for place, text in enumerate(texts) if text in suspects]
        listed = [suspects[texts[place]] for place in at]
        corpus, real, self.rate = Corpus(texts), np.ones(len(texts)), FIRST_RATE
        real[at] = [min(0.7, 10 * s.cells / max(near.cells for near in s.neighbours)) for s in listed]
        # A swarm of slips would vouch for each other as a language of their own, unless the channel is learned first.
        swarm = [s for s, share in zip(listed, real[at].tolist(), strict=True) if share < SWARMING]
        if len(swarm) >= SWARM:
            self.edits = tally_edits((s.neighbours[0].edits, math.sqrt(s.cells)) for s in swarm)
            self.rate = max(self.rate, self._rate(sum(s.cells for s in swarm)))
        for turn in range(ROUNDS):
            if turn == ROUNDS // 2:  # a slip has no siblings
                self._unreal = {texts[place] for place in at if real[place] < 0.5}
                listed = list(map(self._with_siblings, listed))
            self._language, chances = corpus.learn(real)
            self._real = _by_octave(counts, real * stands_for)
            listed = [s._replace(language=chance) for s, chance in zip(listed, chances[at].tolist(), strict=True)]
            channel = Channel(self.edits)
            odds = [self._odds(suspect, channel, self.rate) for suspect in listed]
            real[at] = [1 / (1 + sum(each)) for each in odds]
            # A text that recurs may be one habit, or a real value, so it teaches less than its count.
            self.edits = tally_edits(
                (near.edits, share * o * math.sqrt(suspect.cells))
                for suspect, each, share in zip(listed, odds, real[at].tolist(), strict=True)
                for near, o in zip(suspect.neighbours, each, strict=True)
                if o > 0.2
            )
            self.rate = self._rate(float((1 - real) * stands_for @ counts))
        self.plain_slips = int((real < 1 / PLAIN_ODDS).sum())
        self._fitted = list(zip(listed, stands_for[at].tolist(), strict=True))
        self._known |= {texts[place]: suspect for place, suspect in zip(at, listed, strict=True)}

    def _odds(self, suspect: Suspect, channel: Channel, rate: float) -> list[float]:
        count, neighbours, language, siblings = suspect
        each = [rate * cells * channel.chance(edits, len(text)) for text, cells, edits, _ in neighbours]
        expected = sum(each) + 1e-300
        # A geometric count, not a Poisson one, because the expectation is itself only roughly known.
        slips = (expected / (1 + expected)) ** count / (1 + expected) + HABIT * min(expected, 1) / count**3
        values, share = self._real[0], self._real[count.bit_length()]
        odds = min(slips / (share * (values * language + siblings) + 1e-300), 1e9) / expected
        return [odds * part for part in each]

    def _with_siblings(self, suspect: Suspect) -> Suspect:
        """Real values differ by design, and often in several places, so each further edit makes them little rarer."""
        total = 0.0
        for text, _, edits, numbered in suspect.neighbours:
            first = 0.03 if numbered else min(_UNTAUGHT.chance((edit,), 1) for edit in edits)
            first *= 0.1 ** (any(e.meant.isdigit() and e.typed.isalpha() for e in edits) + 2 * (text in self._unreal))
            total += self._crowding[numbered] * first / min(len(text), 12) * 0.05 ** (len(edits) - 1)
        return suspect._replace(siblings=total)

    def _suspects(self, texts: Sequence[str]) -> dict[str, Suspect]:
        found = {}
        for text, near in _nearest(list(filter(self._eligible, texts)), self._targets, self._counts).items():
            if not any(other.lower() == text.lower() for other in near):  # another case is a style, not a slip
                plain = _without_digits(text)
                neighbours = [
                    Neighbour(t, self._counts[t], edits_between(t, text), _without_digits(t) == plain) for t in near
                ]
                found[text] = Suspect(self._counts.get(text, 1), neighbours)
        return found


def _without_digits(text: str) -> str:
    return text.translate(_DIGITS)


_DIGITS = dict.fromkeys(range(ord("0"), ord("9") + 1))


def _crowding(recurring: Sequence[Suspect | None]) -> list[float]:
    """Siblings per real value, from the neighbours too close in count for one to be a slip for the other."""
    pairs = [0, 0]
    for suspect in filter(None, recurring):
        if all(near.cells < 30 * suspect.cells for near in suspect.neighbours):
            for near in suspect.neighbours:
                pairs[near.numbered] += len(near.edits) == 1
    return [least + 4 * found / (len(recurring) + 10) for least, found in zip(SIBLINGS, pairs, strict=True)]


def _by_octave(counts: Ints, weights: Floats) -> list[float]:
    """The number of real values; then, by the bit length of a count, the chance that a real value has that count."""
    octaves = np.log2(counts).astype(int)
    found = np.bincount(octaves, weights, OCTAVES) + 1 / (octaves.max() + 1)
    return [float(weights.sum()), *(found / (weights.sum() + 1) / 2.0 ** np.arange(OCTAVES)).tolist()]


def _nearest(texts: Sequence[str], targets: list[str], counts: Mapping[str, int]) -> dict[str, list[str]]:
    """For each text, the commoner targets that are fewest edits away, if half of the text survives."""
    by_length = defaultdict(list)
    for text in texts:
        by_length[len(text)].append(text)
    if not by_length:
        return {}
    lengths, sizes = np.array([len(t) for t in targets]), np.array([counts[t] for t in targets])
    found: dict[str, list[str]] = {}
    for length, alike in by_length.items():
        most = max(1, min(length // 2 + (length == 3), 4 + length // 6))
        within = np.flatnonzero(np.abs(lengths - length) <= min(most, 3))
        choices, cells = [targets[at] for at in within], sizes[within]
        for start in range(0, len(alike) if length and choices else 0, 1000):
            chunk = alike[start : start + 1000]
            edits = process.cdist(chunk, choices, scorer=OSA.distance, score_cutoff=most, dtype=np.int16)
            edits[cells <= np.array([counts.get(text, 1) for text in chunk])[:, None]] = most + 1
            first = edits.argmin(axis=1)
            fewest = edits[np.arange(len(chunk)), first][:, None]
            # More edits are worth it only for a far commoner text: the nearest may itself be a slip for that.
            close = (edits <= most) & ((edits == fewest) | (cells > 20 * cells[first][:, None]))
            near = defaultdict(list)
            for row, at in zip(*(part.tolist() for part in np.nonzero(close)), strict=True):
                near[chunk[row]].append(choices[at])
            found |= {text: others[: NEIGHBOURS if length < 6 else NEIGHBOURS // 2] for text, others in near.items()}
    return found
