"""P(typed | meant), given that a slip was made: a noisy channel over single-character edits.

As in Kernighan, Church and Gale (1990), with Dirichlet priors in place of their confusion matrices.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from fixfirst.hyperparameters.text import TEXT


class Edit(NamedTuple):
    kind: str
    meant: str = ""
    typed: str = ""


Edits = tuple[Edit, ...]

WAYS = {"digit": 9, "add nearby": 5, "hit nearby": 5}  # to make an edit of this kind at one place, if more than one
LETTERS = 25  # the characters in common use in a column
AGAIN = Edit("again")  # the last replacement, repeated all through the text
SLIP, _FURTHER = Edit("slip"), Edit("further")
LOOKALIKES = frozenset(zip("OolISBZ", "0011582", strict=True))

_ROWS = ("1234567890-", "qwertyuiop", "asdfghjkl", "zxcvbnm")
_KEYS = {key: (row, place + row / 2) for row, keys in enumerate(_ROWS) for place, key in enumerate(keys)}
_NEARBY = {
    (one, other)
    for one, (row, place) in _KEYS.items()
    for other, (next_row, next_place) in _KEYS.items()
    if abs(row - next_row) <= 1 and abs(place - next_place) <= 1
}


def edits_between(meant: str, typed: str) -> Edits:
    """A shortest list of edits that turns one text into the other."""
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
    if (meant, typed) in LOOKALIKES or (typed, meant) in LOOKALIKES:
        return Edit("lookalike", meant, typed)
    return Edit("hit nearby" if (meant.lower(), typed.lower()) in _NEARBY else "replace", meant, typed)


def _addition(typed: str, beside: str) -> Edit:
    if typed in beside:
        return Edit("double")
    return Edit("add nearby" if any((c, typed.lower()) in _NEARBY for c in beside.lower()) else "add", "", typed)


def tally_edits(slips: Iterable[tuple[Edits, float]]) -> dict[Edit, float]:
    """Weighted counts at every level of detail that the model uses."""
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


class EditModel:
    """The posterior predictive distribution of a slip's edits, given the counts of `tally_edits`."""

    def __init__(self, counts: Mapping[Edit, float]) -> None:
        self._counts = counts
        prior = sum(count for _, count in TEXT.edit_counts)
        slips, further = self._count("slip"), self._count("further")
        self._intruders = self._count("add") + self._count("replace")
        self._replaced: dict[str, list[float]] = defaultdict(list)  # how often a character stood for each other one
        kinds = {kind: self._count(kind) + count for kind, count in TEXT.edit_counts}
        for edit, count in counts.items():
            if edit.typed and edit.kind == "replace":
                self._replaced[edit.typed].append(count)
            elif edit.typed and "nearby" in edit.kind:  # a character that intrudes everywhere lands by its key too
                kinds[edit.kind] -= count * self._count("typed", "", edit.typed) / (self._intruders + 1)
        self._shares = {kind: count / (slips + further + prior) / WAYS.get(kind, 1) for kind, count in kinds.items()}
        self._further = (further + TEXT.further_edit * prior) / (slips + further + prior)
        # Few texts give the occasion to repeat a replacement, hence the factor.
        self._known = {AGAIN: min(1.0, 3 * (self._count("again") + TEXT.negligible) / (slips + prior))}

    def probability(self, edits: Edits, length: int) -> float:
        """Of just these edits, in any order, in a text of that length."""
        probability = (1 - self._further) / self._further
        for number, edit in enumerate(edits, 1):
            if (each := self._known.get(edit)) is None:
                each = self._known[edit] = self._estimate(edit)
            probability *= each if edit is AGAIN or edit == AGAIN else each * self._further * number / length
        return probability

    def _estimate(self, edit: Edit) -> float:
        if not edit.typed:
            return self._shares[edit.kind]
        weight, usual = TEXT.character_count, 1 / 36 if edit.typed.islower() and edit.typed.isascii() else 1 / 150
        anyhow = (self._count("typed", "", edit.typed) + weight * usual) / (self._intruders + weight)
        anyhow *= self._shares["replace" if edit.meant else "add"]
        if edit.meant:  # the more characters one has been seen to replace, the less it matters which this is
            replaced = self._replaced.get(edit.typed, [])
            weight *= max(1, sum(min(count, 1.0) for count in replaced)) ** 2
            anyhow *= (LETTERS * self._count("replace", edit.meant, edit.typed) + weight) / (sum(replaced) + weight)
        return anyhow if edit.kind in ("add", "replace") else anyhow + self._shares[edit.kind]

    def _count(self, *what: str) -> float:
        return self._counts.get(Edit(*what), 0.0)
