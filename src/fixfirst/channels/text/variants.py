"""Texts that the table alone shows to be a commoner one in another form: restyled, abbreviated or cut short."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Self

from rapidfuzz import process
from rapidfuzz.distance import OSA

from fixfirst.channels.text.base import Candidate, Fault, Training
from fixfirst.channels.text.lookup import Lookup
from fixfirst.evidence.spelling import abbreviates, folded
from fixfirst.hyperparameters.text import TEXT
from fixfirst.priors.cells import Cells
from fixfirst.priors.vocabulary import Vocabulary, outline

MOST_LEVELS = 300  # the commonest texts, among which abbreviations are sought
_TRUTHS = {word: bool(n % 2) for n, word in enumerate("no yes n y false true f t 0 1".split())}  # noqa: SIM905
_CLAIMS = {
    "style": "is written in another style",
    "abbreviation": "is abbreviated, or written out",
    "truncation": "is cut short",
    "misspelling": "is misspelt",
}


class Variants(Lookup):
    """Key-collision clustering, as in OpenRefine: the commonest text of a cluster is the candidate of the others."""

    kind = "style"

    @classmethod
    def fit(cls, training: Training) -> Iterator[Self]:
        table = training.table
        names = [c.name for c in table.columns if c.name in training.columns and c.role not in ("number", "date")]
        channels = [table.cached(cls._of, name) for name in names]
        shown = any(seen in channel.known for channel in channels for seen, _ in training.checked[channel.column].fixes)
        return (channel for channel in channels if channel.known and (shown or table.schema.target is None))

    @classmethod
    def _of(cls, table: Cells, name: str) -> Self:
        vocabulary = table.vocabulary(name)
        channel, tally = cls(name, vocabulary), vocabulary.tally

        def fault(topic: str, family: str) -> Fault:
            kind = "synonym" if topic == "abbreviation" else topic
            return Fault(channel, f"{topic}:{name}", family, TEXT.expected, topic, kind=kind)

        def propose(fault: Fault, text: str, value: str, guard: str, *, plausible: bool) -> None:
            ratio = min(TEXT.rarity * tally[value] / tally[text], TEXT.strong)
            channel.known.setdefault(text, []).append(Candidate(fault, value, ratio, guard, plausible))

        usual: dict[str, str] = {}
        style, cut = fault("style", "style"), fault("truncation", "truncation")
        for text, count in tally.items() if vocabulary.novelty < 1 - TEXT.closed else ():
            commonest = usual.setdefault(folded(text), text) if count > 1 else usual.get(folded(text), text)
            if tally[commonest] > count:
                how = "marks" if text.lower() != commonest.lower() else "mixed" if text.istitle() else "case"
                propose(style, text, commonest, how, plausible=False)
        levels = list(usual.values())[:MOST_LEVELS]
        short, habit = fault("abbreviation", f"abbreviation:{name}"), fault("misspelling", "recurring misspelling")
        part, longer = (fault("abbreviation", f"{how}:{name}") for how in ("fewer words", "more words"))
        for text, value in _abbreviations(levels, vocabulary):
            propose(short, text, value, text, plausible=outline(text) == outline(value))
        for text, value in _parts(levels, tally) if vocabulary.novelty < TEXT.weak else ():
            propose(part if len(text) < len(value) else longer, text, value, text, plausible=True)
        for text, value in _habits(levels, tally):
            channel.known.setdefault(text, []).append(Candidate(habit, value, TEXT.moderate, text, plausible=True))
        for text, wholes in _cut_short(tally).items():
            for whole in wholes:
                propose(cut, text, whole, str(len(text)), plausible=False)
        return channel

    def describe(self, fault: Fault) -> str:
        return f"{self.column} {_CLAIMS[fault.detail]}"


def _abbreviations(levels: Sequence[str], vocabulary: Vocabulary) -> Iterator[tuple[str, str]]:
    """Each level with the commoner ones, of another outline, that it most plainly abbreviates or writes out."""
    alike: dict[object, list[str]] = defaultdict(list)
    for text in levels:
        truth, tally = _TRUTHS.get(text.lower()), vocabulary.tally
        found = [(3, other) for other in alike[truth][:1] if truth is not None]
        if vocabulary.novelty < TEXT.closed or text.endswith(".") or (text.isupper() and len(text) <= 4):
            others = [o for o in alike[text[0].lower()] if outline(o) != outline(text) and tally[o] > tally[text]]
            found += [(abbreviates(text, other) or abbreviates(other, text), other) for other in others]
        yield from {(text, other): 0 for plain, other in found if plain and plain == max(found)[0]}
        alike[truth].append(text)
        alike[text[0].lower()].append(text)


def _parts(levels: Sequence[str], tally: Mapping[str, int]) -> Iterator[tuple[str, str]]:
    """Each text with the one far commoner level that is its first or last words, or whose first or last words it is."""
    common, wholes = set(levels), defaultdict(list)
    for level in levels:
        for end in _ends(level):
            wholes[end].append(level)
    for text in islice(tally, 10 * MOST_LEVELS):
        found = [other for other in (*wholes.get(text, ()), *_ends(text)) if other in common]
        if len(found := [other for other in found if tally[other] > 3 * tally[text]]) == 1:
            yield text, found[0]


def _ends(text: str) -> set[str]:
    ends = (end for gap in re.finditer(r"[^\w']+", text[:100]) for end in (text[: gap.start()], text[gap.end() :]))
    return {end for end in ends if len(end) > 2 and not end.isdigit()}


def _habits(levels: Sequence[str], tally: Mapping[str, int]) -> Iterator[tuple[str, str]]:
    """Recurring texts that are one edit from a far commoner one: a slip that has become a habit, or a rare value."""
    words = [text for text in levels if len(text) > 4 and not any(map(str.isdigit, text))]
    edits = process.cdist(words, words, scorer=OSA.distance, score_cutoff=1)
    pairs = ((words[one], words[other]) for one, other in zip(*(edits == 1).nonzero(), strict=True))
    # The longer two real values are, the less likely that one edit parts them.
    return ((text, to) for text, to in pairs if tally[to] > tally[text] * max(2, TEXT.rarity * 5 / len(text)))


def _cut_short(tally: Mapping[str, int]) -> dict[str, list[str]]:
    """The texts that begin commoner ones, at the length at which most such texts end: the width of some field."""
    recurring = sorted(text for text, count in tally.items() if count > 1)
    found: dict[int, dict[str, list[str]]] = defaultdict(dict)
    for text, count in tally.items() if recurring else ():
        at = bisect_right(recurring, text)
        if len(text) > 3 and at < len(recurring) and recurring[at].startswith(text):
            fuller = [full for full in recurring[at : at + 8] if full.startswith(text) and tally[full] > count]
            if any(len(full) > len(text) + 1 for full in fuller):
                found[len(text)][text] = fuller
    widest = max(found.values(), key=len, default={})
    return widest if 2 * len(widest) > sum(map(len, found.values())) else {}
