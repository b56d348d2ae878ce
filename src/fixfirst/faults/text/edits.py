"""The edit channel: P(what was typed | what was meant), given that a slip was made."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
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
PAIR_WEIGHT = 25.0  # in slips, of the belief that it may take the place of any other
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
    for kind, here, there in Levenshtein.editops(meant, typed).as_list():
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
            if edit.kind == "replace":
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
        def count(*what: str) -> float:
            return self.counts.get(Edit(*what), 0.0)

        slips, edits = count("slip"), count("slip") + count("further")
        if edit == _FURTHER:
            return (count("further") + 0.1 * KIND_WEIGHT) / (edits + KIND_WEIGHT)
        if edit == AGAIN:
            return min(1.0, 3 * (count("again") + 0.02) / (slips + KIND_WEIGHT))  # few texts give the occasion

        def share(kind: str) -> float:
            return (count(kind) + KINDS[kind][0] * KIND_WEIGHT) / (edits + KIND_WEIGHT) / KINDS[kind][1]

        if not edit.typed:
            return share(edit.kind)
        usual = 1 / 36 if edit.typed.islower() and edit.typed.isascii() else 1 / 150
        intruders = count("add") + count("replace")
        typed = (count("typed", "", edit.typed) + CHARACTER_WEIGHT * usual) / (intruders + CHARACTER_WEIGHT)
        if edit.meant:
            pair = count("replace", edit.meant, edit.typed)
            anyhow = share("replace") * (LETTERS * pair + PAIR_WEIGHT * typed) / (count("replace") + PAIR_WEIGHT)
        else:
            anyhow = share("add") * typed
        return anyhow if edit.kind in ("add", "replace") else anyhow + share(edit.kind)
