"""Slips of the keyboard or the scanner: in a whole value, or in one word of a longer text."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from rapidfuzz.distance import OSA

from fixfirst.faults.text.columns import Checked, Vocabulary, as_number
from fixfirst.faults.text.edits import Channel, Edits, edits_between, tally_edits
from fixfirst.faults.text.offers import Fault, Offer, Offers, Prior
from fixfirst.faults.text.speller import Speller
from fixfirst.tables.schema import Column

WORD = re.compile(r"[^\W_]{3,}")
LEAST_ODDS = 0.003  # not even the rest of the row is likely to make more of these
TABLE_SLIPS = 40.0  # the most that one column's own slips weigh in the channel, beside those of the answers
LEVEL_ROWS = 20  # rows per distinct number, from which numbers are codes or levels and a rare one is suspect
MOST_PROSE = 2_000_000  # characters of a column from which its words are counted
PRIOR = Prior(real=0.1, everywhere=0.6, patchy=0.03)


@dataclass(frozen=True, eq=False)
class Spelling:
    """What one column shows of its own spelling. Each part is worked out when first needed."""

    column: Column
    vocabulary: Vocabulary
    numbers_too: bool  # may a well-formed number be a slip for another?

    @cached_property
    def values(self) -> Speller | None:
        tally = self.vocabulary.tally
        if self.column.role == "number" and not self._levels and all(as_number(text) is not None for text in tally):
            return None
        return Speller(tally) if tally else None

    @cached_property
    def words(self) -> Speller | None:
        """None where whole values recur, for then they are the better witness."""
        if self.vocabulary.novelty < 0.03 or self.column.role == "date":
            return None
        counts: Counter[str] = Counter()
        read = phrases = 0
        for text, count in self.vocabulary.tally.items():
            if read < MOST_PROSE:
                read += len(text)
                phrases += not text.isalnum()
                for word in words_of(text):
                    counts[word] += count
        return Speller(dict(counts.most_common())) if counts and phrases > 20 else None

    @cached_property
    def _levels(self) -> bool:
        return self.numbers_too and self.vocabulary.filled >= LEVEL_ROWS * len(self.vocabulary.tally)

    def may_be_slip(self, text: str) -> bool:
        return bool(text) and (self.column.role != "number" or self._levels or as_number(text) is None)


def words_of(text: str) -> list[str]:
    return [word for word in WORD.findall(text) if not word.isdigit()]


@dataclass(frozen=True, eq=False)
class Misspellings:
    spelling: Spelling
    channel: Channel

    def offers(self, values: Sequence[str]) -> Offers:
        texts = [text for text in values if self.spelling.may_be_slip(text)]
        found: Offers = {}
        if self.spelling.values:
            for text, candidates in self.spelling.values.candidates(texts, self.channel).items():
                found[text] = _offered(candidates, self._faults[as_number(text) is not None])
        if self.spelling.words:
            rare = {text: words_of(text) for text in texts if self.spelling.vocabulary.tally.get(text, 1) <= 2}
            words = list(dict.fromkeys(word for words in rare.values() for word in words))
            slips = self.spelling.words.candidates(words, self.channel)
            for text, words in rare.items():
                # A cell rarely holds two slips, so only its likeliest is offered.
                if doubted := [word for word in words if word in slips and word != text]:
                    word = max(doubted, key=lambda word: sum(odds for _, odds in slips[word]))
                    whole = [(_replaced(text, word, meant), odds) for meant, odds in slips[word] if odds > 0.05]
                    found.setdefault(text, []).extend(_offered(whole, self._faults[2]))
        return {text: offers for text, offers in found.items() if offers}

    @cached_property
    def _faults(self) -> list[Fault]:
        name = self.spelling.column.name
        return [
            Fault(f"misspelling:{name}", "misspelling", name, family, PRIOR, f"{name} is misspelt")
            for family in ("misspelt values", "mistyped numbers", "misspelt words")
        ]


def _offered(candidates: list[tuple[str, float]], fault: Fault) -> list[Offer]:
    return [Offer(fault, meant, odds, accidental=True) for meant, odds in candidates if odds > LEAST_ODDS]


def _replaced(text: str, word: str, meant: str) -> str:
    return WORD.sub(lambda match: meant if match[0] == word else match[0], text)


def slips_in(spelling: Spelling, checked: Checked) -> list[Edits]:
    """The corrections that look like slips put right. A valid value in place of another is not one."""
    tally = spelling.vocabulary.tally
    return [
        edits
        for seen, truth in checked.fixes
        if truth and seen not in checked.valid and spelling.may_be_slip(seen) and seen.lower() != truth.lower()
        if tally.get(seen, 1) <= max(1, tally.get(truth, 0) / 4)
        if OSA.distance(seen, truth) <= max(1, len(truth) // 2) and len(edits := edits_between(truth, seen)) <= 2
    ]


def learn_misspellings(
    spellings: Mapping[str, Spelling], checked: Mapping[str, Checked], *, unprompted: bool
) -> dict[str, Misspellings]:
    """One channel serves all columns: it is learned from the answers, and from the columns in which they show slips."""
    shown = {name: slips_in(spelling, checked[name]) for name, spelling in spellings.items()}
    if not unprompted and not any(shown.values()):
        return {}
    counts = tally_edits((edits, 1.0) for slips in shown.values() for edits in slips)
    for speller in _spellers(spellings[name] for name in shown if shown[name]):
        weight = min(1.0, TABLE_SLIPS / max(speller.slips, 1.0))
        for edit, count in speller.edits.items():
            counts[edit] += weight * count
    channel = Channel(counts)
    return {name: Misspellings(spelling, channel) for name, spelling in spellings.items()}


def _spellers(spellings: Iterable[Spelling]) -> list[Speller]:
    return [spelling.values for spelling in spellings if spelling.values]
