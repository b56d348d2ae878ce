"""Voting among the rows that share a key, in a column that depends on it.

A group has one true value. A row dissents from it at a rate d, and two dissenters agree with a chance c. A value with
n votes then scores n log((1 - d) / d) - (n - 1) log c, against 0 for a value that nobody gave. Whether a dissenter is
wrong, or a true exception, the table cannot say: the answers do, for each grade of dissent.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fixfirst.arrays import Floats, Ints
from fixfirst.channels.text.columns import Vocabulary
from fixfirst.channels.text.offers import Fault, Offer, Prior
from fixfirst.channels.text.sources import shares

ANSWER = 3.0  # the score of a reviewer's word for its group, beyond one vote
SOURCED_ANSWER = 40.0  # where sources report on one thing, it settles the matter
MOST_OPTIONS = 6
PRIOR = Prior(real=0.1, everywhere=0.3, patchy=0.15)


@dataclass(frozen=True, eq=False)
class Settled:
    """A column's texts once their likely faults are repaired, so that variants of a value vote together."""

    vocabulary: Vocabulary
    changes: dict[str, str]  # to "" for a text that says nothing

    @cached_property
    def values(self) -> list[str]:
        return [*self.vocabulary.values, *self._added]

    @cached_property
    def recoded(self) -> Ints:
        """From a code of the vocabulary to a code of `values`."""
        codes = np.arange(len(self.vocabulary.values))
        codes[[self.vocabulary.codes[text] for text in self.changes]] = [self.code(t) for t in self.changes.values()]
        return codes

    @cached_property
    def chances(self) -> Floats:
        counts = np.bincount(self.recoded, self.vocabulary.counts, len(self.values))
        return np.maximum(counts, 1) / self.vocabulary.filled

    def code(self, text: str) -> int:
        """0 for a text that the column does not have."""
        return self.vocabulary.codes.get(text) or self._added.get(text, 0)

    @cached_property
    def _added(self) -> dict[str, int]:
        new = dict.fromkeys(text for text in self.changes.values() if text not in self.vocabulary.codes)
        return {text: code for code, text in enumerate(new, len(self.vocabulary.values))}


class Options(NamedTuple):
    """The values given in each group, sorted by group."""

    groups: Ints
    values: Ints
    votes: Floats
    gaps: Floats  # by group: rows that give no value


class Standing(NamedTuple):
    """One group's result."""

    votes: dict[int, float]  # by code
    chances: list[tuple[str, float]]  # the leading values


@dataclass(frozen=True, eq=False)
class Poll:
    key: str
    column: str
    keys: Settled
    cells: Settled
    options: Options
    told: dict[int, list[str]]  # by group: the truths that the reviewer gave
    source: str | None = None
    source_scores: Floats | None = None
    silent: dict[int, tuple[str, str] | None] = field(default_factory=dict)  # see `dependencies.silences`
    exempt: tuple[str, frozenset[str]] | None = None  # a column, and its levels in which the dependency does not hold
    _standings: dict[tuple[int, bool], Standing] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        return [self.key, self.column, *(self.exempt[:1] if self.exempt else ())]

    @cached_property
    def leaders(self) -> Ints:
        """By group: the code of the value with the best score, or 0."""
        groups = self.options.groups
        leaders = np.zeros(len(self.keys.values), np.int64)
        order = np.lexsort((-np.arange(len(groups)), self._scores, groups))
        leaders[groups[order]] = self.options.values[order]
        return leaders

    @cached_property
    def sizes(self) -> Floats:
        """By group: its votes."""
        return np.bincount(self.options.groups, self.options.votes, len(self.keys.values)).astype(np.float64)

    @cached_property
    def contested(self) -> Ints:
        """By group: the code that a cell must hold to go unquestioned; 0 if none is questioned, -1 if all are."""
        groups = self.options.groups
        close = groups[(shares(self._scores, groups) > 0.02) & (self.options.values != self.leaders[groups])]
        told = [g for g, truths in self.told.items() if {*truths} != {self.cells.values[self.leaders[g]]}]
        contested = self.leaders.copy()
        contested[[*close.tolist(), *told, *self.silent]] = -1
        return contested

    @cached_property
    def dissent(self) -> float:
        """The share of the votes after each group's first that are not for its leader."""
        groups, _, votes, _ = self.options
        most = np.zeros(len(self.keys.values))
        np.maximum.at(most, groups, votes)
        return float(np.clip((votes.sum() - most.sum() + 1) / (votes.sum() - (most > 0).sum() + 2), 1e-3, 0.45))

    def standing(self, group: int, *, informed: bool = True) -> Standing:
        told = self.told.get(group, []) if informed else []
        if (group, bool(told)) not in self._standings:
            part = slice(*self._starts[group : group + 2])
            codes, scores = self.options.values[part], self._scores[part]
            leading = {self.cells.values[codes[at]]: float(scores[at]) for at in np.argsort(-scores)[:MOST_OPTIONS]}
            for truth in told:
                leading[truth] = leading.get(truth, 0.0) + (SOURCED_ANSWER if self.source else ANSWER + self._vote)
            best = max([0.0, *leading.values()])
            total = math.exp(-best) + sum(math.exp(score - best) for score in leading.values())
            chances = sorted(((v, math.exp(s - best) / total) for v, s in leading.items()), key=lambda pair: -pair[1])
            votes = dict(zip(codes.tolist(), self.options.votes[part].tolist(), strict=True))
            self._standings[group, bool(told)] = Standing(votes, chances)
        return self._standings[group, bool(told)]

    def lift(self, group: int, text: str, own: str) -> float:
        """P(text | the group's other rows) / P(text), up to a factor that is the same for every text."""
        votes, code = self.standing(group).votes, self.cells.code(text)
        others = max(votes.get(code, 0.0) - (text == own), 0.0)
        return 1 + others / float(self.cells.chances[code]) / (self.dissent * (sum(votes.values()) + 1))

    def offers(self, group: int, text: str, *, vouched: bool, informed: bool) -> list[Offer]:
        """The group's values for a cell that reads `text`. `vouched`: the row's other cells bear its key out."""
        votes, chances = self.standing(group, informed=informed)
        known = informed and group in self.told
        if not known and (implied := self.silent.get(group)):
            return [Offer(self._ditto(implied[0]), implied[1], 200.0)] if implied[1] != text else []
        rivals = [(value, chance) for value, chance in chances[:3] if value != text and chance > 0.02]
        if not rivals:
            return []
        rest = max(1 - sum(chance for _, chance in rivals), 1e-3)
        fault = self._fault(self._grade(group, text, votes, vouched=vouched, known=known))
        return [Offer(fault, value, chance / rest) for value, chance in rivals]

    def rule(self, column: str, meanings: Mapping[str, set[str]], spared: set[str]) -> Mapping[str, Any] | None:
        from fixfirst.rules.sql import identifier, literal  # the SQL parser is slow to load

        entry = {"name": f"{column} follows from {self.key}", "given": [self.key], "column": column}
        if self.exempt:
            entry["when"] = (
                f"raw({identifier(self.exempt[0])}) NOT IN ({', '.join(map(literal, sorted(self.exempt[1])))})"
            )
        return None if self.source else {"dependency": [entry]}

    def _grade(self, group: int, text: str, votes: dict[int, float], *, vouched: bool, known: bool) -> str:
        if self.source:
            return "sources, the best silent" if group in self.silent and not known else "sources"
        total = sum(votes.values())
        if not text:
            return "gaps" if total >= self.options.gaps[group] else "gaps in the majority"
        code = self.cells.code(text)
        own, chance = votes.get(code, 1.0), self.cells.chances[code]
        if own > 1.5 + 4 * total * self.dissent * chance:
            return "shared dissent"
        if chance * self.cells.vocabulary.filled < 1.5:
            return "unheard-of values"
        return f"lone dissent, {'clustered' if self._collision > 0.25 else 'scattered'}, {vouched}"

    def _fault(self, grade: str) -> Fault:
        claim = f"{self.column} {'is missing beside' if grade.startswith('gaps') else 'differs from'}"
        claim += f" other rows with the same {self.key}"
        claim += f", weighed by how reliable each {self.source} is" if self.source else ""
        return Fault(f"dependency:{self.key}:{self.column}", "dependency", self.column, grade, PRIOR, claim, self)

    def _ditto(self, other: str) -> Fault:
        claim = f"{self.column} is the same as {other} where a reliable {self.source} leaves it empty"
        return Fault(f"ditto:{other}:{self.column}", "dependency", self.column, "ditto", Prior(0.1, 0.7), claim)

    @cached_property
    def _starts(self) -> list[int]:
        starts: list[int] = np.searchsorted(self.options.groups, np.arange(len(self.keys.values) + 1)).tolist()
        return starts

    @cached_property
    def _vote(self) -> float:
        return math.log((1 - self.dissent) / self.dissent)

    @cached_property
    def _collision(self) -> float:
        """The chance that two dissenters of one group agree, beyond what the frequency of their value explains."""
        groups, values, votes, _ = self.options
        order = np.lexsort((votes, groups))
        dissenting = order[:-1][groups[order][:-1] == groups[order][1:]]
        votes, total = votes[dissenting], np.bincount(groups[dissenting], votes[dissenting])[groups[dissenting]]
        agreeing = (votes - 1) / np.maximum(total - 1, 1) - self.cells.chances[values[dissenting]]
        return float(np.clip((agreeing @ (votes * (total > 1)) + 0.3) / (votes @ (total > 1) + 3), 0.02, 0.9))

    @cached_property
    def _scores(self) -> Floats:
        if self.source_scores is not None:
            return self.source_scores
        _, values, votes, _ = self.options
        return votes * self._vote - (votes - 1) * np.log(np.maximum(self._collision, self.cells.chances[values]))
