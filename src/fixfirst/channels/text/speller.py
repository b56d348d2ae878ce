"""Which of a column's terms (whole texts, or words) are slips for others: a mixture that is fitted by EM.

A term w that occurs k times is either a real value, or all of its cells are slips.

    slips:  P(k | m), where m = rate * sum over terms t of count(t) * P(w | t) is the number expected
    real:   P(a real value occurs k times) * the expected number of real values spelt w

The last factor comes from the column's language, plus an allowance for siblings: real values that differ by one
character, as "Iran" and "Iraq" do. A term t that the column lacks has the count that Good and Turing would expect of
it, so a slip can be undone even where its true value occurs nowhere.
"""

import copy
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from fixfirst.arrays import Floats, Ints
from fixfirst.channels.text.edits import EditModel, Edits, edits_between, tally_edits
from fixfirst.hyperparameters.text import TEXT
from fixfirst.priors.language import Corpus, Language
from fixfirst.priors.vocabulary import mask, shared, spread

FITTED = 1200  # terms that the fit looks at
ROUNDS = 4
MOST_TARGETS = 4000  # the commonest terms, which others may be slips for; this keeps the search linear
MOST_NEIGHBOURS = 6
LONGEST_NEW = 24  # characters of a term whose true value may be new

_UNTAUGHT = EditModel({})
_DIGITS = dict.fromkeys(range(ord("0"), ord("9") + 1))


class Neighbour(NamedTuple):
    term: str
    cells: float  # expected, for a term that the column lacks
    edits: Edits
    numbered: bool  # do the two differ in their digits alone?


class Suspect(NamedTuple):
    cells: int
    neighbours: list[Neighbour]
    language: float = 0.0  # the probability that a new real value is spelt so
    siblings: float = 0.0  # the expected number of real values spelt so, as variations of the neighbours


class Speller:
    """What a column alone says of its slips.

    Parameters
    ----------
    counts : mapping of str to int
        The terms, from the commonest down.
    regular : set of str
        Masks of terms that are never slips, such as those of well-formed numbers.

    Attributes
    ----------
    rate : float
        The share of cells that are slips.
    edits : dict
        The edits of the terms that seem to be slips, as `tally_edits` counts them.
    evident : int
        The number of terms that leave no room for doubt.
    """

    def __init__(self, counts: Mapping[str, int], regular: frozenset[str] = frozenset()) -> None:
        self.counts, self.regular, listed = counts, regular, list(counts)
        self._targets = [term for term in listed[:MOST_TARGETS] if counts[term] > 1 or term.isalpha()]
        self._exposed = sum(counts[term] for term in listed if counts[term] > 1 or term.isalpha()) + 1
        common, rest = listed[: FITTED // 3], listed[FITTED // 3 :]
        some = spread(rest, FITTED - len(common))
        self._alphabet = [char for char, _ in Counter("".join([*common, *some])).most_common(40)]
        self._fit([*common, *some], np.array([1.0] * len(common) + [len(rest) / max(len(some), 1)] * len(some)))

    def candidates(self, terms: Sequence[str], model: EditModel, rate: float) -> dict[str, list[tuple[str, float]]]:
        """For each term that may be a slip: what it may stand for, and the odds of that against its being real."""
        fresh = self._judged([term for term in terms if term not in self._known])
        self._known.update((term, suspect) for term, suspect in fresh.items() if term in self.counts)
        return {
            term: [(n.term, odds) for n, odds in zip(suspect.neighbours, self._odds(suspect, model, rate), strict=True)]
            for term in terms
            if (suspect := self._known.get(term) or fresh.get(term))
        }

    def recurs_oddly(self, term: str, model: EditModel, rate: float) -> bool:
        """Does it occur more often than slips would make it, but by a small chance?"""
        if not (suspect := self._known.get(term)) or suspect.cells == 1:
            return False
        expected = sum(rate * near.cells * model.probability(near.edits, len(near.term)) for near in suspect.neighbours)
        return bool((expected / (1 + expected)) ** (suspect.cells - 1) < 2 * TEXT.negligible)

    def shareable(self) -> Speller:
        """It forgets the rare terms, so it can no longer tell them from slips by their counts."""
        speller = copy.copy(self)
        speller.counts, speller._known, speller._unreal = shared(self.counts), {}, set()
        speller._targets = list(speller.counts)[:MOST_TARGETS]
        speller._language = self._language.shareable()
        speller._trimmed = None
        return speller

    def _fit(self, terms: list[str], weights: Floats) -> None:
        found, counts = self._suspects(terms), np.array([self.counts[term] for term in terms])
        at = [n for n, term in enumerate(terms) if term in found]
        suspects, corpus, real = [found[terms[n]] for n in at], Corpus(terms), np.ones(len(terms))
        real[at] = [min(0.7, TEXT.rarity * s.cells / max(n.cells for n in s.neighbours)) for s in suspects]
        # Many slips would vouch for each other as a language of their own, unless their edits are counted first.
        swarm = [s for s, share in zip(suspects, real[at].tolist(), strict=True) if share < 1 / TEXT.rarity]
        swarm = swarm if len(swarm) >= TEXT.table_slips else []
        self.edits = tally_edits((s.neighbours[0].edits, math.sqrt(s.cells)) for s in swarm)
        self.rate = max(TEXT.slip_rate, sum(s.cells for s in swarm) / self._exposed)
        self._unreal: set[str] = set()
        for turn in range(ROUNDS):
            self._language, language, odd = corpus.fit(real)
            self._real = _by_octave(counts, real * weights)
            if turn % 2 == 0:
                self._unreal = {terms[n] for n in at if real[n] < 0.5 and turn}  # a slip has no siblings
                self._fit_siblings(suspects, real[at].tolist(), float(real[counts > 1].sum()))
                suspects = list(map(self._with_siblings, suspects))
            suspects = [Suspect(s[0], s[1], p, s[3]) for s, p in zip(suspects, language[at].tolist(), strict=True)]
            model = EditModel(self.edits)
            odds = [self._odds(suspect, model, self.rate) for suspect in suspects]
            real[at] = [1 / (1 + sum(each)) for each in odds]
            # A term that recurs may be one habit, or a real value, so it teaches less than its count.
            self.edits = tally_edits(
                (near.edits, share * o * math.sqrt(suspect.cells))
                for suspect, each, share in zip(suspects, odds, real[at].tolist(), strict=True)
                for near, o in zip(suspect.neighbours, each, strict=True)
                if o > TEXT.weak
            )
            self.rate = (float((1 - real) * weights @ counts) + 0.5) / (self._exposed + 0.5 / TEXT.slip_rate)
        self.evident = int((real < 2 / TEXT.strong).sum())
        self._trimmed: Language | None = corpus.fit(real * ~odd)[0]
        found = {terms[n]: suspect for n, suspect in zip(at, suspects, strict=True)}
        self._known = self._with_new_terms(dict(zip(terms, language.tolist(), strict=True)), found)

    def _odds(self, suspect: Suspect, model: EditModel, rate: float) -> list[float]:
        count, neighbours, language, siblings = suspect
        each = [rate * cells * model.probability(edits, len(term)) for term, cells, edits, _ in neighbours]
        expected = sum(each) + 1e-300
        # A geometric count, not a Poisson one, because the expectation is itself only roughly known.
        slips = (expected / (1 + expected)) ** count / (1 + expected)
        real = self._real[count.bit_length()] * (self._real[0] * language + siblings)
        odds = min(slips / (real + 1e-300), 1e9) / expected
        return [odds * part for part in each]

    def _fit_siblings(self, suspects: Sequence[Suspect], real: Sequence[float], recurring: float) -> None:
        """How many siblings a real value has, and by which edits. Only terms that recur can show it."""
        pairs = [
            (near, share)
            for suspect, share in zip(suspects, real, strict=True)
            for near in suspect.neighbours
            if suspect.cells > 1 and len(near.edits) == 1 and share > 0.5 and near.term not in self._unreal
        ]
        found = [sum(share for near, share in pairs if near.numbered == numbered) for numbered in (False, True)]
        self._crowding = [least + n / (recurring + 10) for least, n in zip(TEXT.siblings, found, strict=True)]
        self._variations = EditModel(tally_edits((near.edits, share) for near, share in pairs if not near.numbered))

    def _with_siblings(self, suspect: Suspect) -> Suspect:
        total, decay = 0.0, TEXT.sibling_decay
        neighbours = [near for near in suspect.neighbours if near.term not in self._unreal] or suspect.neighbours
        for term, _, edits, numbered in neighbours:
            first = decay if numbered else min(self._variations.probability((edit,), 1) for edit in edits)
            odd = any(edit.meant.isdigit() and edit.typed.isalpha() for edit in edits) + 2 * (term in self._unreal)
            total += self._crowding[numbered] * first / min(len(term), 12) * decay ** (len(edits) - 1 + odd)
        return Suspect(suspect.cells, neighbours, suspect.language, total)

    def _suspects(self, terms: Sequence[str]) -> dict[str, Suspect]:
        found = {}
        for term, near in _nearest(list(filter(self._eligible, terms)), self._targets, self.counts).items():
            if not any(other.lower() == term.lower() for other in near):  # another case is a style, not a slip
                neighbours = [_neighbour(other, self.counts[other] - TEXT.discount, term) for other in near]
                found[term] = Suspect(self.counts.get(term, 1), neighbours)
        return found

    def _eligible(self, term: str) -> bool:
        return bool(term) and not (self.regular and mask(term) in self.regular)

    def _judged(self, terms: list[str]) -> dict[str, Suspect | None]:
        """Terms that the fit did not look at."""
        if not (eligible := list(filter(self._eligible, terms))):
            return dict.fromkeys(terms)
        language = dict(zip(eligible, self._language.probabilities(eligible).tolist(), strict=True))
        found = {t: self._with_siblings(s._replace(language=language[t])) for t, s in self._suspects(eligible).items()}
        return dict.fromkeys(terms) | self._with_new_terms(language, found)

    def _with_new_terms(self, language: dict[str, float], found: dict[str, Suspect]) -> dict[str, Suspect | None]:
        """A term that occurs once, and that no other explains, may be a slip for one that the column lacks.

        Oddly spelt terms would vouch for each other, so the language that judges this was fitted without them.
        """
        lone = [t for t in language if self.counts.get(t, 1) == 1 and 1 < len(t) <= LONGEST_NEW and self._eligible(t)]
        lone = [t for t in lone if t not in found or sum(self._odds(found[t], _UNTAUGHT, self.rate)) < TEXT.moderate]
        unseen = self._real[0] * self._real[1]
        for term, others in self._trimmed.respellings(lone, self._alphabet).items() if self._trimmed else ():
            others = sorted(others, key=lambda other: -other[1])[: 2 * MOST_NEIGHBOURS]
            known = unseen * language[term] * (TEXT.new_word if term.isalpha() else 1.0)
            new = [_neighbour(o, known * gain, term) for o, gain in others if o not in self.counts]
            if new := [near for near in new if near.edits[0].kind != "case"]:
                suspect = found.get(term, Suspect(1, [], language[term]))
                found[term] = suspect._replace(neighbours=suspect.neighbours + new)
        model = EditModel(self.edits)
        return {term: self._pruned(found[term], model) if term in found else None for term in language}

    def _pruned(self, suspect: Suspect, model: EditModel) -> Suspect | None:
        """Without the neighbours that no answers could make likely, so that later rounds need not weigh them."""
        odds = self._odds(suspect, model, max(self.rate, TEXT.slip_rate))
        least = max(*odds, TEXT.negligible) / 1000
        kept = [
            near
            for near, each in zip(suspect.neighbours, odds, strict=True)
            if each > least or near.cells >= TEXT.rarity**2 or (suspect.cells > 1 and len(near.edits) == 1)
        ]
        return suspect._replace(neighbours=kept) if kept else None


def _neighbour(meant: str, count: float, typed: str) -> Neighbour:
    return Neighbour(meant, count, edits_between(meant, typed), meant.translate(_DIGITS) == typed.translate(_DIGITS))


def _by_octave(counts: Ints, weights: Floats) -> list[float]:
    """The number of real values; then, by the bit length of a count, the probability that a real value has it."""
    octaves = np.log2(counts).astype(int)
    found = np.bincount(octaves, weights, 32) + 1 / (octaves.max() + 1)
    return [float(weights.sum()), *(found / (weights.sum() + 1) / 2.0 ** np.arange(32)).tolist()]


def _nearest(terms: Sequence[str], targets: list[str], counts: Mapping[str, int]) -> dict[str, list[str]]:
    """For each term, the commoner targets that are fewest edits away, if half of the term survives.

    Two terms that occur once may be slips for each other if they are one edit apart.
    """
    by_length = defaultdict(list)
    for term in terms:
        by_length[len(term)].append(term)
    if not by_length or not targets:
        return {}
    lengths, sizes = np.array([len(t) for t in targets]), np.array([counts[t] for t in targets])
    found: dict[str, list[str]] = defaultdict(list)
    for length, alike in by_length.items():
        most = max(1, min(length // 2 + (length == 3), 4 + length // 6))
        within = np.flatnonzero(np.abs(lengths - length) <= min(most, 3))
        choices, cells = [targets[at] for at in within], sizes[within]
        for start in range(0, len(alike) if choices else 0, 1000):
            chunk = alike[start : start + 1000]
            edits = process.cdist(chunk, choices, scorer=OSA.distance, score_cutoff=most, dtype=np.int16)
            own = np.array([counts.get(term, 1) for term in chunk])[:, None]
            edits[(cells <= own) & ((own > 1) | (edits != 1))] = most + 1
            first = edits.argmin(axis=1)
            fewest = edits[np.arange(len(chunk)), first][:, None]
            # More edits are worth it only for a far commoner term: the nearest may itself be a slip for that.
            close = (edits <= most) & ((edits == fewest) | (cells > 2 * TEXT.rarity * cells[first][:, None]))
            close &= close.cumsum(axis=1, dtype=np.int16) <= MOST_NEIGHBOURS // fewest.clip(min=1)
            for row, at in zip(*(part.tolist() for part in np.nonzero(close)), strict=True):
                found[chunk[row]].append(choices[at])
    return found
