"""The edit channel: P(what was typed | what was meant), given that a slip was made."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein


class Edit(NamedTuple):
    kind: str
    meant: str = ""
    typed: str = ""


Edits = tuple[Edit, ...]

# Each kind's share of slips before any is seen, and the number of ways to make it at one place.
KINDS = {
    "drop": (0.20, 1),
    "swap": (0.12, 1),
    "double": (0.08, 1),
    "case": (0.02, 1),
    "digit": (0.04, 9),
    "add a nearby key": (0.07, 5),
    "hit a nearby key": (0.09, 5),
    "add": (0.17, 1),
    "replace": (0.21, 1),
}
KIND_WEIGHT = 5.0  # in slips, of the shares above
CHARACTER_WEIGHT = 6.0  # in slips, of the belief that any character may intrude
PAIR_WEIGHT = 3.0  # in slips, of the belief that it may take the place of any other
LETTERS = 25  # the characters in common use in a column
AGAIN = Edit("again")  # the last replacement, repeated all through the text
SLIP, _FURTHER = Edit("slip"), Edit("further")

_ROWS = ("1234567890-", "qwertyuiop", "asdfghjkl", "zxcvbnm")
_KEYS = {key: (row, place + row / 2) for row, keys in enumerate(_ROWS) for place, key in enumerate(keys)}
_NEARBY = {
    (one, other)
    for one, (row, place) in _KEYS.items()
    for other, (next_row, next_place) in _KEYS.items()
    if abs(row - next_row) <= 1 and abs(place - next_place) <= 1
}


def edits_between(meant: str, typed: str) -> Edits:
    if len(meant) == len(typed):
        changes = [(one, other) for one, other in zip(meant, typed, strict=True) if one != other]
        if len(set(changes)) == 1:
            return (_replacement(*changes[0]), *[AGAIN] * (len(changes) > 1))
    found: list[Edit] = []
    passed = -1
    for step in Levenshtein.editops(meant, typed):
        kind, here, there = step.tag, step.src_pos, step.dest_pos
        if here <= passed:
            continue
        if swapped := _swap_at(meant, typed, kind, here, there):
            found.append(Edit("swap"))
            passed = swapped
        elif kind == "delete":
            found.append(Edit("drop"))
        elif kind == "replace":
            found.append(_replacement(meant[here], typed[there]))
        else:
            found.append(_addition(typed[there], meant[max(here - 1, 0) : here + 1]))
    return tuple(found)


def _swap_at(meant: str, typed: str, kind: str, here: int, there: int) -> int:
    """Where in `meant` a swap that starts here ends, or 0. It shows as two replacements, or as a move."""
    pair = meant[here : here + 2]
    if len(pair) < 2 or pair[0] == pair[1] or typed[there : there + 2] != pair[::-1]:
        return 0
    return here + (2 if kind == "delete" else 1) if meant[here + 2 : here + 3] == typed[there + 2 : there + 3] else 0


def _replacement(meant: str, typed: str) -> Edit:
    if meant.lower() == typed.lower():
        return Edit("case")
    if meant.isdigit() and typed.isdigit():
        return Edit("digit")
    return Edit("hit a nearby key" if (meant.lower(), typed.lower()) in _NEARBY else "replace", meant, typed)


def _addition(typed: str, beside: str) -> Edit:
    if typed in beside:
        return Edit("double")
    nearby = any((char, typed.lower()) in _NEARBY for char in beside.lower())
    return Edit("add a nearby key" if nearby else "add", "", typed)


def tally_edits(slips: Iterable[tuple[Edits, float]]) -> dict[Edit, float]:
    """Weighted counts at every level of detail that the channel uses."""
    counts: dict[Edit, float] = defaultdict(float)
    for edits, weight in slips:
        counts[SLIP] += weight
        for edit in edits:
            counts[Edit(edit.kind)] += weight
            if edit.kind in ("add", "replace"):
                counts[Edit("typed", "", edit.typed)] += weight
            if edit.typed:
                counts[edit] += weight
        counts[_FURTHER] += weight * (len(edits) - 1 - (AGAIN in edits))
    return counts


@dataclass(frozen=True, eq=False)
class Channel:
    counts: dict[Edit, float]
    _chances: dict[Edit, float] = field(default_factory=dict)

    def chance(self, edits: Edits, length: int) -> float:
        """Of just these edits, in a text of that length."""
        if len(edits) == 1:
            return (1 - self._of(_FURTHER)) * self._of(edits[0]) / length
        further = self._of(_FURTHER)
        chance = (1 - further) / further
        for number, edit in enumerate(edits, 1):
            # Edits can come in any order, hence the factor `number`.
            chance *= self._of(edit) * (1 if edit == AGAIN else further * number / length)
        return chance

    def _of(self, edit: Edit) -> float:
        if edit not in self._chances:
            self._chances[edit] = self._estimate(edit)
        return self._chances[edit]

    def _estimate(self, edit: Edit) -> float:
        if edit == _FURTHER:
            return (self._count("further") + 0.1 * KIND_WEIGHT) / (self._edits + KIND_WEIGHT)
        if edit == AGAIN:  # few texts give the occasion, hence the factor
            return min(1.0, 3 * (self._count("again") + 0.02) / (self._count("slip") + KIND_WEIGHT))
        if not edit.typed:
            return self._shares[edit.kind]
        usual = 1 / 36 if edit.typed.islower() and edit.typed.isascii() else 1 / 150
        typed = (self._count("typed", "", edit.typed) + CHARACTER_WEIGHT * usual) / (self._intruders + CHARACTER_WEIGHT)
        if edit.meant:
            # The more characters one has been seen to replace, the less it matters which this is.
            replaced = self._replaced.get(edit.typed, [])
            anywhere = PAIR_WEIGHT * max(1, sum(min(count, 1.0) for count in replaced)) ** 2
            pair = (LETTERS * self._count("replace", edit.meant, edit.typed) + anywhere) / (sum(replaced) + anywhere)
            anyhow = self._shares["replace"] * typed * pair
        else:
            anyhow = self._shares["add"] * typed
        return anyhow if edit.kind in ("add", "replace") else anyhow + self._shares[edit.kind]

    def _count(self, *what: str) -> float:
        return self.counts.get(Edit(*what), 0.0)

    @cached_property
    def _edits(self) -> float:
        return self._count("slip") + self._count("further")

    @cached_property
    def _intruders(self) -> float:
        return self._count("add") + self._count("replace")

    @cached_property
    def _replaced(self) -> dict[str, list[float]]:
        """For each typed character, how often it stood for each other."""
        found = defaultdict(list)
        for edit, count in self.counts.items():
            if edit.kind == "replace" and edit.typed:
                found[edit.typed].append(count)
        return found

    @cached_property
    def _shares(self) -> dict[str, float]:
        """Of edits, for each way to make each kind."""
        counts = {kind: self._count(kind) for kind in KINDS}
        for edit, count in self.counts.items():
            if edit.typed and "nearby" in edit.kind:  # a character that intrudes everywhere lands by its own key too
                counts[edit.kind] -= count * self._count("typed", "", edit.typed) / (self._intruders + 1)
        total = self._edits + KIND_WEIGHT
        return {kind: (counts[kind] + first * KIND_WEIGHT) / total / ways for kind, (first, ways) in KINDS.items()}
