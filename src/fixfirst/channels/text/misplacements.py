"""Values in the wrong column: swapped, shifted along the row, or run together with their neighbour."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fixfirst.arrays import Floats, Ints
from fixfirst.channels.text.columns import Checked, Vocabulary, as_number, outline
from fixfirst.channels.text.offers import Fault, Offer, Prior

Cells = Mapping[str, tuple[list[str], Ints]]  # by column: a block's distinct texts, and each row's place among them
Placed = Iterator[tuple[int, Offer]]  # by position in the block

RATE = 0.05  # of rows, as a first guess
SURE = 200.0
SUPPORTED = Prior(real=0.1, everywhere=0.7, patchy=0.05)
_SEPARATOR = re.compile(r"\W{1,3}")


@dataclass(frozen=True, eq=False)
class Move:
    """The truth of each column is in another's cell, or is empty (None)."""

    sources: tuple[tuple[str, str | None], ...]
    vocabularies: dict[str, Vocabulary]

    @property
    def columns(self) -> list[str]:
        return list(self.vocabularies)

    def offers(self, cells: Cells) -> Placed:
        # Each text is weighed where it would go against where it is, for the row as a whole.
        ratio = np.full(len(cells[self.columns[0]][1]), RATE)
        for name, source in self.sources:
            values, codes = cells[name]
            ratio /= self._chances(name, values)[codes]
            values, codes = cells[source] if source else ([""], np.zeros_like(codes))
            ratio *= self._chances(name, values)[codes]
            if name not in self._given:  # nothing takes this cell's text, so it is a gap, or was lost
                values, codes = cells[name]
                ratio *= np.where(np.array(values) == "", 1.0, 0.3 * self._chances(name, values))[codes]
            if source and source not in dict(self.sources):  # its own truth is lost, and could have been anything
                ratio /= self._chances(source, cells[source][0])[cells[source][1]]
        for name, source in self.sources:
            fault = _fault("move", self._claim, self.columns, name)
            for row in np.flatnonzero(ratio > 0.05).tolist():
                new = cells[source][0][cells[source][1][row]] if source else ""
                if new != cells[name][0][cells[name][1][row]]:
                    yield row, Offer(fault, new, min(5 * ratio[row], SURE))

    @property
    def _given(self) -> set[str | None]:
        return {source for _, source in self.sources}

    @property
    def _claim(self) -> str:
        if len(self.sources) == 2 and self._given == set(self.columns):
            return "{} and {} are swapped".format(*self.columns)
        return "; ".join(f"{name} has slipped into {source}" for name, source in self.sources if source)

    def _chances(self, name: str, values: list[str]) -> Floats:
        """P(text | column). A text that is commoner in another of the columns is taken to have strayed from there."""
        own = self.vocabularies[name]
        others = [vocabulary for other, vocabulary in self.vocabularies.items() if other != name]
        chances = []
        for text in values:
            here, there = (max(_chance(v, text) for v in among) for among in ([own], others))
            chances.append(here * min(1.0, 2 * here / there) if text else here)
        return np.array(chances)


def _chance(vocabulary: Vocabulary, text: str) -> float:
    rows = vocabulary.filled + int(vocabulary.counts[0])
    if not text:
        return float(vocabulary.counts[0] + 0.5) / rows
    look = vocabulary.outlines.get(outline(text), 0.0) + 1e-3
    return float(max(vocabulary.tally.get(text, 0) - 1, 0) + 0.2 * look * max(vocabulary.novelty, 0.01)) / rows


@dataclass(frozen=True, eq=False)
class Split:
    """The cell of `full` holds its own value, a separator, and the value of `empty`; or the other way round."""

    full: str
    empty: str
    separator: str
    last: bool  # does the value of `empty` come last?
    gaps_are_faults: bool  # has no answer yet left a cell of `empty` empty?
    vocabularies: dict[str, Vocabulary]

    @property
    def columns(self) -> list[str]:
        return [self.full, self.empty]

    def offers(self, cells: Cells) -> Placed:
        (values, codes), (others, other_codes) = cells[self.full], cells[self.empty]
        gaps = np.flatnonzero((np.array(others) == "")[other_codes])
        parted = {code: self._parted(values[code]) for code in np.unique(codes[gaps]).tolist()}
        claim = f"{self.empty} is run together with {self.full}"
        faults = [_fault("split", claim, self.columns, name) for name in self.columns]
        for row, code in zip(gaps.tolist(), codes[gaps].tolist(), strict=True):
            if found := parted[code]:
                odds, *parts = found
                yield from (
                    (row, Offer(fault, part, odds, str(odds == SURE)))
                    for fault, part in zip(faults, parts, strict=True)
                )

    def _parted(self, text: str) -> tuple[float, str, str] | None:
        """The likeliest place to part the text."""
        own, other = self.vocabularies[self.full], self.vocabularies[self.empty]
        found = []
        for match in re.finditer(re.escape(self.separator), text):
            kept, moved = (text[: match.start()], text[match.end() :])[:: 1 if self.last else -1]
            if kept and moved:
                like = other.outlines.get(outline(moved), 0.0)
                known = moved in other.tally
                # Where gaps are natural, a text may well hold the separator of its own accord.
                unusual = 1.0 if self.gaps_are_faults else 0.05
                odds = SURE * (max(unusual, kept in own.tally) if known else unusual * like * other.novelty)
                found.append((odds, kept in own.tally, kept, moved))
        odds, _, kept, moved = max(found, default=(0.0, False, "", ""))
        return (odds, kept, moved) if odds > 0.05 else None


def _fault(kind: str, claim: str, columns: Sequence[str], column: str) -> Fault:
    key = f"{kind}:{':'.join(columns)}"
    return Fault(key, "misplacement", column, f"{key}:{claim}:{column}", SUPPORTED, claim)


def learn_misplacements(
    vocabulary: Callable[[str], Vocabulary], checked: Mapping[str, Checked], numbers: set[str]
) -> list[Move | Split]:
    """`numbers` are the number columns: an exchange among them alone shows in their values, not in their text."""
    names = list(checked)
    changes: dict[int, dict[str, tuple[str, str]]] = {}
    for name, column in checked.items():
        for row, (seen, truth) in enumerate(zip(column.seen, column.truth, strict=True) if column.fixes else ()):
            if truth is not None and truth != seen:
                changes.setdefault(row, {})[name] = seen, truth
    moves: Counter[tuple[tuple[str, str | None], ...]] = Counter()
    splits: Counter[tuple[str, str, str, bool]] = Counter()
    for changed in changes.values():
        if len(changed) > 1:
            moves.update(move for move in _moves(changed, names) if not numbers.issuperset(dict(move)))
            splits.update(_splits(changed))
    found: list[Move | Split] = []
    for move, _ in moves.most_common(12):
        if not any(isinstance(other, Move) and set(move) < set(other.sources) for other in found):
            found.append(Move(move, {name: vocabulary(name) for pair in move for name in pair if name}))
    for split, _ in splits.most_common(12):
        found.append(Split(*split, "" not in checked[split[1]].truths, {name: vocabulary(name) for name in split[:2]}))
    return found


def _moves(changed: dict[str, tuple[str, str]], names: list[str]) -> Iterator[tuple[tuple[str, str | None], ...]]:
    """The groups of corrected cells whose texts went from one to another."""
    sources: dict[str, str | None] = {}
    for name, (_, truth) in changed.items():
        holders = [other for other, (seen, _) in changed.items() if truth and _same(seen, truth)]
        if holders := [other for other in holders if other != name and other not in sources.values()]:
            sources[name] = min(holders, key=lambda other: abs(names.index(other) - names.index(name)))
    groups: list[set[str]] = []
    for name, source in sources.items():
        linked = {name, str(source)}
        groups = [g for g in groups if not g & linked] + [linked.union(*(g for g in groups if g & linked))]
    for group in groups:
        yield tuple((n, sources.get(n)) for n in names if n in group and (n in sources or not changed[n][1]))


def _same(seen: str, truth: str) -> bool:
    return seen == truth or (as_number(seen) is not None and as_number(seen) == as_number(truth))


def _splits(changed: dict[str, tuple[str, str]]) -> Iterator[tuple[str, str, str, bool]]:
    for empty, (gap, moved) in changed.items():
        for full, (seen, kept) in changed.items() if not gap else ():
            for last, (first, second) in ((True, (kept, moved)), (False, (moved, kept))):
                between = seen[len(first) : len(seen) - len(second)]
                if kept and seen == first + between + second and _SEPARATOR.fullmatch(between):
                    yield full, empty, between, last
