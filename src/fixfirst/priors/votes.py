"""The distribution of a group's true value, from the votes of the rows that share a key.

A group has one true value. A row dissents from it at a rate d, and two dissenters agree with a probability c. A value
with n votes then has the log odds n log((1 - d) / d) - (n - 1) log c against a value that nobody gave.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fixfirst.arrays import Floats, Ints, sums_by
from fixfirst.hyperparameters.text import TEXT
from fixfirst.priors.cells import Encoded
from fixfirst.priors.vocabulary import SHARED, is_gap

MOST_OPTIONS = 4  # of a group, that are ever proposed


@dataclass(frozen=True, eq=False)
class Levels:
    """A column's texts once their likely faults are repaired, numbered. 0 is a gap, or a text that it does not have."""

    texts: list[str]
    codes: dict[str, int]
    counts: Floats

    @classmethod
    def of(cls, cells: Encoded) -> Levels:
        texts = ["", *(text for text in dict.fromkeys(cells.texts) if not is_gap(text))]
        levels = cls(texts, dict(zip(texts, range(len(texts)), strict=True)), np.zeros(0))
        return replace(levels, counts=np.bincount(levels.encode(cells), minlength=len(texts)).astype(np.float64))

    def encode(self, cells: Encoded) -> Ints:
        return np.array([self.codes.get(text, 0) for text in cells.texts], np.int64)[cells.codes]

    def shareable(self) -> Levels:
        texts = [text if count >= SHARED else "" for text, count in zip(self.texts, self.counts.tolist(), strict=True)]
        return Levels(texts, {text: code for code, text in enumerate(texts) if text}, self.counts)


def softmax_by(groups: Ints, scores: Floats) -> Floats:
    """Each option's probability within its group, where "none of these" scores 0."""
    best = np.zeros(groups.max(initial=0) + 1)
    np.maximum.at(best, groups, scores)
    weights = np.exp(scores - best[groups])
    probabilities: Floats = weights / (np.bincount(groups, weights, len(best)) + np.exp(-best))[groups]
    return probabilities


@dataclass(frozen=True, eq=False)
class Votes:
    """An *option* is a value that some row of a group gives. Options are sorted by group; group 0 has none."""

    groups: Ints
    values: Ints
    votes: Floats
    scores: Floats  # the log odds of each option
    gaps: Floats  # by group: the rows that give no value
    frequencies: Floats  # by value: its share of the column
    dissent: float
    usual_dissent: float  # in the median row's group. Errors are spread over all groups; true exceptions are not
    collision: float

    @classmethod
    def count(cls, groups: Ints, values: Ints, levels: Levels) -> tuple[Votes, Ints]:
        """From each row's group and value. Also returns the option that each row votes for, or -1."""
        size, voting = len(levels.texts), (groups > 0) & (values > 0)
        places, gaps = np.full(len(groups), -1), sums_by(groups, (values == 0).astype(float))
        options, places[voting], votes = np.unique(
            groups[voting] * size + values[voting], return_inverse=True, return_counts=True
        )
        groups, values = options // size, options % size
        frequencies = np.maximum(levels.counts, 1) / max(float(levels.counts[1:].sum()), 1)
        order = np.lexsort((votes, groups))
        losers = order[:-1][groups[order][:-1] == groups[order][1:]]
        dissent = float(np.clip((votes[losers].sum() + 1) / (votes.sum() - len(votes) + len(losers) + 2), 1e-3, 0.45))
        sizes = sums_by(groups, votes.astype(float))
        rates = sums_by(groups[losers], votes[losers].astype(float), len(sizes)) / np.maximum(sizes, 1)
        usual = float(np.median(np.repeat(rates[groups], votes))) if len(votes) else 0.0
        # How often two dissenters agree, beyond what the frequency of their value explains.
        lost, together = votes[losers], sums_by(groups[losers], votes[losers].astype(float))[groups[losers]]
        agreeing, weights = (
            (lost - 1) / np.maximum(together - 1, 1) - frequencies[values[losers]],
            lost * (together > 1),
        )
        collision = float(np.clip((agreeing @ weights + 3 * TEXT.collision) / (weights.sum() + 3), 0.02, 0.9))
        by_chance: Floats = np.log(frequencies[values].clip(min=collision))
        scores = votes * math.log(1 / dissent - 1) - (votes - 1) * by_chance
        return cls(groups, values, votes * 1.0, scores, gaps, frequencies, dissent, usual, collision), places

    def leaders(self) -> tuple[Ints, Floats]:
        """By group: the value with the best score, or 0; and the probability that another option is true."""
        order = np.lexsort((-np.arange(len(self.groups)), self.scores, self.groups))
        leaders, probabilities = np.zeros(len(self.gaps), np.int64), softmax_by(self.groups, self.scores)
        leaders[self.groups[order]] = self.values[order]
        return leaders, sums_by(self.groups, probabilities * (self.values != leaders[self.groups]), len(leaders))

    def tally(self, group: int) -> dict[int, tuple[float, float]]:
        """The votes and the score of each of a group's values."""
        part = slice(*self.groups.searchsorted((group, group + 1)))
        numbers = zip(self.votes[part].tolist(), self.scores[part].tolist(), strict=True)
        return dict(zip(self.values[part].tolist(), numbers, strict=True))


def posterior(scores: Mapping[str, float], answers: Sequence[str], weight: float) -> list[tuple[str, float]]:
    """A group's likeliest values and their probabilities, once each answer has added `weight` to its value's score."""
    scores = dict(scores)
    for truth in answers:
        scores[truth] = scores.get(truth, 0.0) + weight
    best = max([0.0, *scores.values()])
    total = math.exp(-best) + sum(math.exp(score - best) for score in scores.values())
    leading = sorted(scores, key=lambda value: -scores[value])[:MOST_OPTIONS]
    return [(value, math.exp(scores[value] - best) / total) for value in leading]
