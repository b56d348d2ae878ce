"""A cell that differs from the other rows with its key.

Whether a dissenter is wrong, or a true exception, the table cannot say. The answers do, for each grade of dissent.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np
from rapidfuzz.distance import OSA

from fixfirst.arrays import Floats, Ints, Mask
from fixfirst.channels.text.base import SLIPS, Candidate, Channel, Checked, Fault, Rows, Rule, Training, by_context
from fixfirst.hyperparameters.text import TEXT
from fixfirst.priors.dependencies import Key, exceptions, keys_of
from fixfirst.priors.sources import Claims, Sources, find_sources, score_claims
from fixfirst.priors.vocabulary import as_number, is_gap, mask, outline
from fixfirst.priors.votes import Levels, Votes, posterior

VOUCHED, EXCEPTED = 1, 2  # the row's other cells bear its key out; it is in a level where all rows dissent


@dataclass(frozen=True, eq=False)
class Grouping:
    """The rows that share a key, and their votes on one column."""

    key: Key
    column: str
    levels: Mapping[str, Levels]  # of the key's columns and this one
    votes: Votes
    answers: dict[int, list[str]]  # by group: the truths that the reviewer gave
    exceptions: tuple[str, frozenset[str]] | None = None  # a column, and its levels in which all rows dissent
    source: str | None = None  # the column by whose accuracy the votes are weighed

    def codes(self, rows: Rows) -> tuple[Ints, Ints]:
        """Each row's group and value; 0 for one that the table did not have."""
        groups = _groups(self.key, self.levels, rows)
        return groups * (groups < len(self.votes.gaps)), self.levels[self.column].encode(rows.settled(self.column))

    def testimony(self, rows: Rows) -> Floats:
        """log P(the cell | the key is right) - log P(the cell | the key is wrong), row by row."""
        (groups, values), votes = self.codes(rows), self.votes
        leaders, sizes = votes.leaders()[0][groups], np.bincount(votes.groups, votes.votes, len(votes.gaps))[groups]
        # A text that the column has nowhere else is no sign of another group.
        dissents = np.where(self.levels[self.column].counts[values] > 1, math.log(votes.dissent), 0.0)
        agrees = -np.log(votes.frequencies[leaders]).clip(min=-5)
        return np.where((values > 0) & (sizes > 1), np.where(values == leaders, agrees, dissents), 0.0)

    def shareable(self) -> Grouping:
        levels = {name: each.shareable() for name, each in self.levels.items()}
        answers = {
            group: [t for t in truths if t in levels[self.column].codes] for group, truths in self.answers.items()
        }
        return replace(self, levels=levels, answers=answers)


class Dependencies(Channel):
    """The candidates are the leaders of the group that objects most strongly, or whose key the row bears out.

    A row that dissents in several columns of one key more likely has the wrong key, and gets none from that key.
    """

    kind = "dependency"

    def __init__(self, groupings: Sequence[Grouping], witnesses: Sequence[Grouping]) -> None:
        self.column, self._groupings, self._witnesses = groupings[0].column, groupings, witnesses
        self.reads = tuple({name: 0 for g in (*groupings, *witnesses) for name in g.levels if name != self.column})
        self.reads += tuple({g.exceptions[0] for g in groupings if g.exceptions} - {*self.reads})
        self._faults: dict[tuple[int, str], Fault] = {}

    @classmethod
    def fit(cls, training: Training) -> Iterator[Self]:
        table, checked = training.table, training.checked
        levels = cache(lambda name: Levels.of(training.rows.settled(name)))

        def grouping(key: Key, name: str) -> tuple[Grouping, Ints]:
            own = {column: levels(column) for column in (*key, name)}
            values = own[name].encode(training.rows.settled(name))
            votes, places = Votes.count(_groups(key, own, training.rows), values, own[name])
            return Grouping(
                key,
                name,
                own,
                votes,
                _answers(key, name, own, checked),
                table.cached(exceptions, key[0], name) if len(key) == 1 else None,
            ), places

        groupings: list[Grouping] = []
        if training.columns and (sources := table.cached(find_sources)):
            # Sources that differ cannot all be right. If the reviewer passes them all, they are no sources.
            names = [
                n for n in sources.columns if n in training.columns and (checked[n].fixes or len(checked[n].pairs) < 5)
            ]
            groupings = _weighed([grouping((sources.key,), name) for name in names], sources, training)
        disputed = {each.column for each in groupings}
        for name in training.columns:
            keys = [] if name in disputed else table.cached(keys_of, name)
            groupings += [grouping(key, name)[0] for key in keys if disputed.isdisjoint(key)]
        telling = [each for each in groupings if not each.source and each.votes.dissent < 1 / 4]
        for name in dict.fromkeys(each.column for each in groupings):
            own = [each for each in groupings if each.column == name]
            yield cls(own, [w for w in telling if w.column != name and any(w.key == each.key for each in own)])

    def candidates(self, rows: Rows) -> dict[int, list[Candidate]]:
        seen, settled = rows.seen(self.column), rows.settled(self.column)
        changed = np.array([a != b for a, b in zip(seen.texts, settled.texts, strict=True)])[seen.codes]
        questioned: Mask = np.zeros(len(changed), bool)
        contexts = []
        for grouping in self._groupings:
            groups, values = grouping.codes(rows)
            leaders, doubts = grouping.votes.leaders()
            doubts[[group for group in grouping.answers if group < len(doubts)]] = 1
            balance = sum((w.testimony(rows) for w in self._witnesses if w.key == grouping.key), np.zeros(len(groups)))
            groups = np.where((balance < -0.5) & (values != leaders[groups]), 0, groups)  # it may still back the cell
            questioned |= (groups > 0) & ((values != leaders[groups]) | (doubts[groups] > TEXT.negligible) | changed)
            standing = np.where(balance > 1, VOUCHED, 0)
            if grouping.exceptions and not grouping.source:
                texts, codes = rows.seen(grouping.exceptions[0])
                standing[np.array([text in grouping.exceptions[1] for text in texts])[codes]] = EXCEPTED
            contexts.append((groups, standing))

        def find(row: int) -> list[Candidate]:
            texts = seen.texts[seen.codes[row]], settled.texts[seen.codes[row]]
            return self._objections(rows, *texts, [(int(g[row]), int(v[row])) for g, v in contexts])

        return by_context(np.flatnonzero(questioned), [seen.codes, *(part for c in contexts for part in c)], find)

    def describe(self, fault: Fault) -> str:
        grouping = self._groupings[fault.detail]
        claim = f"{self.column} differs from other rows with the same {' and '.join(grouping.key)}"
        return claim + (f", weighed by how reliable each {grouping.source} is" if grouping.source else "")

    def to_rule(self, fault: Fault, repairs: Mapping[str, str], spared: Collection[str]) -> Rule | None:
        grouping = self._groupings[fault.detail]
        name = f"{self.column} follows from {' and '.join(grouping.key)}"
        entry = {"name": name, "given": [*grouping.key], "column": self.column}
        if grouping.exceptions and spared:
            from fixfirst.rules.sql import identifier, literal  # the SQL parser is slow to load

            other, levels = grouping.exceptions
            entry["when"] = f"raw({identifier(other)}) NOT IN ({', '.join(map(literal, sorted(levels)))})"
        return None if grouping.source else {"dependency": [entry]}

    def shareable(self) -> Self:
        return type(self)(*([each.shareable() for each in part] for part in (self._groupings, self._witnesses)))

    def _objections(self, rows: Rows, seen: str, text: str, groups: list[tuple[int, int]]) -> list[Candidate]:
        """`text` is the settled one. Each group comes with the row's standing in it."""
        objections: list[tuple[tuple[bool, float], list[Candidate]]] = []
        slips = {c.value: c.ratio for c in rows.proposed(self.column, seen) if c.fault.family == SLIPS}
        backed = False
        for at, (grouping, (group, standing)) in enumerate(zip(self._groupings, groups, strict=True)):
            levels, votes = grouping.levels[self.column], grouping.votes
            tally, code = votes.tally(group), levels.codes.get(text, 0)
            scores = {levels.texts[value]: score for value, (_, score) in tally.items()}
            weight = 40.0 if grouping.source else TEXT.answer_score + math.log(1 / votes.dissent - 1)
            leading = posterior(scores, [] if rows.answered else grouping.answers.get(group, []), weight)
            rivals = [(value, p) for value, p in leading if value and value != seen and p > TEXT.negligible]
            rest = max(1 - sum(p for _, p in rivals), 1e-3)
            own, total = tally.get(code, (1.0, 0.0))[0], sum(count for count, _ in tally.values())
            # An error that draws its group's own value does not show.
            others = max(1 - votes.frequencies[max(tally, key=tally.__getitem__, default=0)], TEXT.common)
            if grouping.source:
                grade = "sources"
            elif standing == EXCEPTED:
                grade = "whole levels"
            elif is_gap(text):
                grade = "gaps" if total >= votes.gaps[group] else "gaps in the majority"
            elif own > 1.5 + 4 * total * votes.usual_dissent * votes.frequencies[code] / others:
                grade = "shared dissent"
            elif not code or levels.counts[code] <= 1:
                grade = "unheard-of values"
            else:
                grade = f"lone dissent, {'clustered' if votes.collision > 1 / 4 else 'scattered'}, {standing}"
            found = []
            for value, probability in rivals:
                # A true exception resembles its group too, so a group only adds to a doubt that the text has raised.
                odds, unheard = probability / rest, grade == "unheard-of values"
                doubt = slips.get(value, float(unheard and mask(seen) != mask(value) and resembles(seen, value)))
                if doubt * odds > 1 and standing != EXCEPTED and (value != text or own > 1):
                    found.append(Candidate(self._fault(at, SLIPS), value, doubt * min(odds, TEXT.strong), "vote"))
                if value != text:
                    found.append(Candidate(self._fault(at, grade), value, odds))
            backed |= own > 1 and all(value == text for value, _ in rivals)
            objections += [((standing == VOUCHED, max(c.ratio for c in found)), found)] if found else []
        strongest = max(objections, key=lambda each: each[0])[1] if objections else []
        if backed:  # by another key
            return [
                c if c.value == text else c._replace(guard="backed", ratio=min(c.ratio, TEXT.weak)) for c in strongest
            ]
        return strongest

    def _fault(self, at: int, family: str) -> Fault:
        if (at, family) not in self._faults:
            aliases = tuple(f"dependency:{g.key[0]}:{self.column}" for g in (self._groupings[at], *self._groupings))
            prior = TEXT.evident._replace(partial=0.15)
            self._faults[at, family] = Fault(self, f"dependency:{self.column}", family, prior, at, aliases)
        return self._faults[at, family]


def resembles(seen: str, value: str) -> bool:
    """Could one be a slip for the other? Two numbers that differ in a digit are just two numbers."""
    close = OSA.distance(seen, value) <= (len(value) + 1) // (3 if outline(seen) == outline(value) else 2) < len(value)
    return close and as_number(seen) is None and seen.translate(_DIGITS) != value.translate(_DIGITS)


_DIGITS = str.maketrans("012345678", "9" * 9)


def _groups(key: Key, levels: Mapping[str, Levels], rows: Rows) -> Ints:
    return _combined([levels[name].encode(rows.settled(name)) for name in key], levels[key[-1]])


def _combined(codes: Sequence[Ints], last: Levels) -> Ints:
    """One code for a key of one or two columns. Its first column must be filled in."""
    return codes[0] if len(codes) == 1 else np.where(codes[0] > 0, codes[0] * len(last.texts) + codes[1], 0)


def _answers(key: Key, name: str, levels: Mapping[str, Levels], checked: Mapping[str, Checked]) -> dict[int, list[str]]:
    codes = []
    for column in key:
        cells = zip(checked[column].seen, checked[column].truth, strict=True)
        codes.append(np.array([levels[column].codes.get(s if t is None else t, 0) for s, t in cells], np.int64))
    answers: dict[int, list[str]] = {}
    for group, truth in zip(_combined(codes, levels[key[-1]]).tolist(), checked[name].truth, strict=True):
        if group and truth:
            answers.setdefault(group, []).append(truth)
    return answers


def _weighed(counted: Sequence[tuple[Grouping, Ints]], sources: Sources, training: Training) -> list[Grouping]:
    """The groupings, with each vote weighed by its source's accuracy."""
    speakers, columns = training.table.filled(sources.source), []
    for grouping, places in counted:
        votes, codes = grouping.votes, grouping.levels[grouping.column].codes
        given = np.zeros((len(votes.groups), speakers.max() + 1))
        given[places[places >= 0], speakers[places >= 0]] = 1
        truths = {group: codes.get(told[-1], 0) for group, told in grouping.answers.items()}
        truth = np.array([truths.get(group, -1) for group in votes.groups.tolist()])
        columns.append(Claims(votes.groups, given, truth >= 0, truth == votes.values))
    found = []
    for (grouping, _), scores in zip(counted, score_claims(columns) if columns else [], strict=True):
        # However good its source, a text that is written as no truth is cannot be it.
        checked, texts = training.checked[grouping.column], grouping.levels[grouping.column].texts
        if len(checked.valid) > 3 * len(checked.outlines) + 1:
            scores = scores - 10.0 * np.array(
                [outline(texts[v]) not in checked.outlines for v in grouping.votes.values]
            )
        found.append(replace(grouping, votes=replace(grouping.votes, scores=scores), source=sources.source))
    return found
