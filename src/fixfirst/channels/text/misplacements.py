"""Values in the wrong column: swapped, shifted along the row, or run together with their neighbour.

The cells of one misplacement get one likelihood ratio and one stratum, so they are repaired together or not at all.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Self

import numpy as np

from fixfirst.arrays import Floats
from fixfirst.channels.text.base import Candidate, Channel, Fault, Rows, Training, by_context
from fixfirst.hyperparameters.text import TEXT
from fixfirst.priors.cells import Encoded
from fixfirst.priors.vocabulary import Vocabulary, as_number, outline

Origins = tuple[tuple[str, str | None], ...]  # each column, and that whose cell holds its truth; None if it is empty
Changes = dict[str, tuple[str, str]]  # of one row, by column: the text as seen, and its truth

MOST_KEPT = 12  # of each kind
_SEPARATOR = re.compile(r"\W{1,3}")


class Move(Channel):
    """Each text is weighed where it would go against where it is, for the row as a whole."""

    kind = "misplacement"

    def __init__(self, column: str, origins: Origins, vocabularies: Mapping[str, Vocabulary]) -> None:
        self.column, self._origins, self._vocabularies = column, origins, vocabularies
        self.reads = tuple(name for name in vocabularies if name != column)
        key = f"move:{':'.join(vocabularies)}"
        self._fault = Fault(self, key, f"move:{origins}", TEXT.evident, scope=key)

    @classmethod
    def fit(cls, training: Training) -> Iterator[Self]:
        """An exchange among number columns alone shows in their values, not in their text."""
        table, names = training.table, list(training.checked)
        numbers = {column.name for column in table.columns if column.role == "number"}
        moves = Counter(move for changes in _changes(training) for move in _moves(changes, names))
        kept: list[Origins] = []
        for move, _ in moves.most_common(MOST_KEPT):
            if not numbers.issuperset(dict(move)) and not any(set(move) < set(other) for other in kept):
                kept.append(move)
                vocabularies = {name: table.vocabulary(name) for pair in move for name in pair if name}
                yield from (cls(name, move, vocabularies) for name, _ in move)

    def candidates(self, rows: Rows) -> dict[int, list[Candidate]]:
        own, origins = rows.seen(self.column), dict(self._origins)
        cells = {name: rows.seen(name) for name in self._vocabularies} | {None: Encoded([""], 0 * own.codes)}
        ratios = np.full(len(own.codes), TEXT.weak)
        for name, origin in self._origins:
            ratios *= self._probabilities(name, cells[origin]) / self._probabilities(name, cells[name])
            if name not in origins.values():  # nothing takes this cell's text, so it is a gap, or was lost
                gaps = np.array([not text for text in cells[name].texts])[cells[name].codes]
                ratios *= np.where(gaps, 1.0, TEXT.weak * self._probabilities(name, cells[name]))
            if origin and origin not in origins:  # its own truth is lost, and could have been anything
                ratios /= self._probabilities(origin, cells[origin])
        source = cells[origins[self.column]]

        def find(row: int) -> list[Candidate]:
            seen, value = own.texts[own.codes[row]], source.texts[source.codes[row]]
            return [Candidate(self._fault, value, min(float(ratios[row]), TEXT.strong))] if value != seen else []

        return by_context(np.flatnonzero(ratios > TEXT.weak), [column.codes for column in cells.values()], find)

    def describe(self, fault: Fault) -> str:
        if len(self._origins) == 2 and {origin for _, origin in self._origins} == set(self._vocabularies):
            return "{} and {} are swapped".format(*self._vocabularies)
        return "; ".join(f"{name} has slipped into {origin}" for name, origin in self._origins if origin)

    def shareable(self) -> Self:
        return type(self)(self.column, self._origins, {n: v.shareable() for n, v in self._vocabularies.items()})

    def _probabilities(self, name: str, cells: Encoded) -> Floats:
        """P(text | column), by row. A text that is commoner in another of the columns has strayed from there."""
        each = {other: _frequencies(vocabulary, cells.texts) for other, vocabulary in self._vocabularies.items()}
        here = each.pop(name)
        strayed = np.minimum(1.0, 2 * here / np.max(list(each.values()), axis=0))
        probabilities: Floats = np.where([bool(text) for text in cells.texts], here * strayed, here)[cells.codes]
        return probabilities


def _frequencies(vocabulary: Vocabulary, texts: list[str]) -> Floats:
    """Left out of its own count, a text is as likely as any new one with its outline."""
    counts = np.array([vocabulary.tally.get(text, 1) - 1 if text else vocabulary.empty + 0.5 for text in texts])
    shares = np.array([vocabulary.outlines.get(outline(text), 0.0) + 1e-3 for text in texts])
    new = TEXT.weak * shares * max(vocabulary.novelty, TEXT.common)
    return np.asarray((counts + new) / (vocabulary.filled + vocabulary.empty))


class Split(Channel):
    """One cell holds its own value, a separator, and the value of an empty one; or the other way round."""

    kind = "misplacement"

    def __init__(
        self, column: str, vocabularies: Mapping[str, Vocabulary], gap: str, last: bool, natural: bool
    ) -> None:
        """The vocabularies are of the full column and the empty one. `natural`: has an answer left that one empty?"""
        self.column, self._vocabularies, self._form = column, vocabularies, (gap, last, natural)
        self.reads = tuple(name for name in vocabularies if name != column)
        key = f"split:{':'.join(vocabularies)}"
        self._fault = Fault(self, key, f"{key}:{gap}:{last}", TEXT.evident, scope=key)

    @classmethod
    def fit(cls, training: Training) -> Iterator[Self]:
        splits = Counter(split for changes in _changes(training) for split in _splits(changes))
        for (full, empty, gap, last), _ in splits.most_common(MOST_KEPT):
            vocabularies = {name: training.table.vocabulary(name) for name in (full, empty)}
            natural = "" in training.checked[empty].valid
            yield from (cls(name, vocabularies, gap, last, natural) for name in vocabularies)

    def candidates(self, rows: Rows) -> dict[int, list[Candidate]]:
        full, empty = map(rows.seen, self._vocabularies)
        gaps = np.flatnonzero(np.array([not text for text in empty.texts])[empty.codes])
        return by_context(gaps, [full.codes], lambda row: self._parted(full.texts[full.codes[row]]))

    def describe(self, fault: Fault) -> str:
        return "{1} is run together with {0}".format(*self._vocabularies)

    def shareable(self) -> Self:
        return type(self)(self.column, {name: v.shareable() for name, v in self._vocabularies.items()}, *self._form)

    def _parted(self, text: str) -> list[Candidate]:
        """At the likeliest place. Where gaps are natural, a text may well hold the separator of its own accord."""
        (own, other), (gap, last, natural) = self._vocabularies.values(), self._form
        found, unusual = [], TEXT.closed if natural else 1.0
        for match in re.finditer(re.escape(gap), text):
            kept, moved = (text[: match.start()], text[match.end() :])[:: 1 if last else -1]
            new = unusual * other.outlines.get(outline(moved), 0.0) * other.novelty
            fit = max(unusual, kept in own.tally) if moved in other.tally else new
            found += [(fit, kept in own.tally, kept, moved)] if kept and moved and fit else []
        fit, _, *parts = max(found, default=(0.0, False, "", ""))
        value = parts[list(self._vocabularies).index(self.column)]
        return [Candidate(self._fault, value, TEXT.strong * fit, str(fit == 1))] if found else []


def _changes(training: Training) -> list[Changes]:
    """Of the rows in which several cells were corrected. The target takes no part: a repair must not leak it."""
    rows: dict[int, Changes] = {}
    for name, checked in training.checked.items():
        if checked.fixes and name != training.table.schema.target:
            for row, (seen, truth) in enumerate(zip(checked.seen, checked.truth, strict=True)):
                if truth is not None and truth != seen:
                    rows.setdefault(row, {})[name] = seen, truth
    return [changes for changes in rows.values() if len(changes) > 1]


def _moves(changes: Changes, names: list[str]) -> Iterator[Origins]:
    """The groups of corrected cells whose texts went from one to another."""
    origins: dict[str, str] = {}
    for name, (_, truth) in changes.items():
        holders = [other for other, (seen, _) in changes.items() if truth and _same(seen, truth)]
        if holders := [other for other in holders if other != name and other not in origins.values()]:
            origins[name] = min(holders, key=lambda other: abs(names.index(other) - names.index(name)))
    groups: list[set[str]] = []
    for linked in map(set, origins.items()):
        groups = [g for g in groups if not g & linked] + [linked.union(*(g for g in groups if g & linked))]
    for group in groups:
        yield tuple((n, origins.get(n)) for n in names if n in group and (n in origins or not changes[n][1]))


def _same(seen: str, truth: str) -> bool:
    return seen == truth or (as_number(seen) is not None and as_number(seen) == as_number(truth))


def _splits(changes: Changes) -> Iterator[tuple[str, str, str, bool]]:
    for empty, (gap, moved) in changes.items():
        for full, (seen, kept) in changes.items() if not gap else ():
            for last, (first, second) in ((True, (kept, moved)), (False, (moved, kept))):
                between = seen[len(first) : len(seen) - len(second)]
                if kept and seen == first + between + second and _SEPARATOR.fullmatch(between):
                    yield full, empty, between, last
