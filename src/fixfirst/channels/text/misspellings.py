"""Slips of the keyboard or the scanner: in a whole value, or in one word of a longer text."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median

from rapidfuzz.distance import OSA

from fixfirst.channels.text.columns import Checked, Vocabulary, as_number, mask
from fixfirst.channels.text.edits import SLIP, Channel, Edits, edits_between, tally_edits
from fixfirst.channels.text.offers import Fault, Offer, Offers, Prior
from fixfirst.channels.text.speller import Speller
from fixfirst.tables.schema import Column

WORD = re.compile(r"[^\W_]{3,}")
LEAST_ODDS = 0.003  # not even the rest of the row is likely to make more of these
TABLE_SLIPS = 25.0  # what the table's own slips weigh in the channel, beside those of the answers
LEVEL_ROWS = 20  # rows per distinct number, from which numbers are codes or levels and a rare one is suspect
LONGEST_CODE = 30
CROWD = 300  # distinct texts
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
        return Speller(tally, self.may_be_slip) if any(map(self.may_be_slip, tally)) else None

    @cached_property
    def words(self) -> Speller | None:
        """None where whole values recur, for then they are the better witness."""
        if self.vocabulary.novelty < 0.03 or self.column.role == "date" or self.values is None:
            return None
        counts: Counter[str] = Counter()
        read = phrases = 0
        for text, count in self.vocabulary.tally.items():
            if read > MOST_PROSE:
                break
            read += len(text)
            phrases += not text.isalnum()
            counts.update(words_of(text) * min(count, 50))
        return Speller(dict(counts.most_common())) if counts and phrases > 0.2 * len(self.vocabulary.tally) else None

    def may_be_slip(self, text: str) -> bool:
        if self.column.role == "number" and not self._levels and as_number(text) is not None:
            return False
        return bool(text) and not (self._crowded and mask(text) in self._crowded)

    @cached_property
    def masks(self) -> dict[str, float]:
        """The shares of the usual masks with digits, if these cover the column: it holds codes, dates or numbers."""
        masks = Counter(map(mask, self.vocabulary.typical.elements()))
        total = masks.total()
        usual = {m: count / total for m, count in masks.items() if "9" in m and count > max(0.03 * total, 3)}
        return usual if sum(usual.values()) > 0.7 else {}

    @cached_property
    def _crowded(self) -> set[str]:
        """Among many dates or numbers, any text with a usual mask is as good as its neighbours."""
        many = len(self.vocabulary.tally) >= CROWD
        return {m for m in self.masks if many and (self.column.role == "date" or m.lower() == m.upper())}

    @cached_property
    def _levels(self) -> bool:
        return self.numbers_too and self.vocabulary.filled >= LEVEL_ROWS * len(self.vocabulary.tally)


def words_of(text: str) -> list[str]:
    return [word for word in WORD.findall(text) if not word.isdigit()]


@dataclass(frozen=True, eq=False)
class Misspellings:
    spelling: Spelling
    channel: Channel
    usual_rate: float  # in the columns where the answers show slips

    def offers(self, values: Sequence[str]) -> Offers:
        found: Offers = {}
        whole, words = self.spelling.values, self.spelling.words
        if whole is None:
            return found
        for text, candidates in whole.candidates(values, self.channel, self._rate).items():
            found[text] = _offered(candidates, self._faults[as_number(text) is not None])
        for text in values if self.spelling.masks else ():
            if sum(offer.odds for offer in found.get(text, ())) < 1 and (stray := self._stray(text)):
                found[text] = [*found.get(text, ()), stray]
        if words:
            rare = {text: words_of(text) for text in values if self.spelling.vocabulary.tally.get(text, 1) == 1}
            slips = words.candidates(list({w: 0 for each in rare.values() for w in each}), self.channel, words.rate)
            doubts = {word: sum(odds for _, odds in candidates) for word, candidates in slips.items()}
            for text, each in rare.items():
                # A cell rarely holds two slips, so only its likeliest is offered.
                word = max(each, key=lambda word: doubts.get(word, 0.0), default=text)
                if word != text and doubts.get(word, 0.0) > 0.1:
                    mended = [(_replaced(text, word, meant), odds) for meant, odds in slips[word] if odds > 0.05]
                    found.setdefault(text, []).extend(_offered(mended, self._faults[2]))
        return {text: offers for text, offers in found.items() if offers}

    def _stray(self, text: str) -> Offer | None:
        """A letter or a mark without which a code, a date or a number would have a usual mask."""
        usual, masked = self.spelling.masks, mask(text)
        if masked in usual or len(text) > LONGEST_CODE or self.spelling.vocabulary.tally.get(text, 1) > 1:
            return None
        places = [at for at, kind in enumerate(masked) if kind != "9" and masked[:at] + masked[at + 1 :] in usual]
        if len({text[:at] + text[at + 1 :] for at in places}) != 1 or text[at := places[0]] in "-.":
            return None
        # It may as well have taken the place of a digit, and then the truth is lost.
        added, replaced = (usual.get(masked[:at] + digit + masked[at + 1 :], 0.0) for digit in ("", "9"))
        odds = added / (replaced + 0.02 * added)
        return Offer(self._faults[3], text[:at] + text[at + 1 :], odds, accidental=True)

    @cached_property
    def _rate(self) -> float:
        return self.spelling.values.rate_under(self.channel, self.usual_rate) if self.spelling.values else 0.0

    @cached_property
    def _faults(self) -> list[Fault]:
        name, plain = self.spelling.column.name, self.spelling.values.plain_slips if self.spelling.values else 0
        priors = {
            "misspelt values": PRIOR._replace(backing=min(1 + plain, 12)),
            "mistyped numbers": PRIOR,
            "misspelt words": PRIOR._replace(everywhere=0.3),
            "stray characters": PRIOR,
        }
        return [
            Fault(f"misspelling:{name}", "misspelling", name, *family, f"{name} is misspelt")
            for family in priors.items()
        ]


def _offered(candidates: list[tuple[str, float]], fault: Fault) -> list[Offer]:
    return [Offer(fault, meant, odds, accidental=True) for meant, odds in candidates if odds > LEAST_ODDS]


def _replaced(text: str, word: str, meant: str) -> str:
    return WORD.sub(lambda match: meant if match[0] == word else match[0], text)


def _fumbled(edits: Edits) -> bool:
    """Many edits are one bout of bad typing, and no other text, if nearly all of them hit a nearby key."""
    return sum("nearby" in edit.kind or edit.kind == "case" for edit in edits) >= 0.7 * len(edits)


def slips_in(spelling: Spelling, checked: Checked) -> list[Edits]:
    """The corrections that look like slips put right. A valid value in place of another is not one."""
    tally = spelling.vocabulary.tally
    return [
        edits
        for seen, truth in checked.fixes
        if truth and seen not in checked.valid and spelling.may_be_slip(seen) and seen.lower() != truth.lower()
        if tally.get(seen, 1) <= max(1, tally.get(truth, 0) / 10)
        if OSA.distance(seen, truth) <= max(1, len(truth) // 2)
        if len(edits := edits_between(truth, seen)) <= 2 or _fumbled(edits)
    ]


def learn_misspellings(
    spellings: Mapping[str, Spelling], checked: Mapping[str, Checked], *, unprompted: bool
) -> dict[str, Misspellings]:
    """One channel serves all columns: it is learned from the answers, and from the columns in which they show slips."""
    shown = {name: slips_in(spelling, checked[name]) for name, spelling in spellings.items()}
    if not unprompted and not any(shown.values()):
        return {}
    counts = tally_edits((edits, 1.0) for slips in shown.values() for edits in slips)
    spellers = [
        speller for name in shown if shown[name] and (speller := spellings[name].values) and speller.plain_slips
    ]
    for speller in spellers:
        weight = min(1.0, TABLE_SLIPS / len(spellers) / max(speller.edits[SLIP], 1.0))
        for edit, count in speller.edits.items():
            counts[edit] += weight * count
    channel, usual = Channel(counts), median([speller.rate for speller in spellers] or [0.0])
    return {name: Misspellings(spelling, channel, usual) for name, spelling in spellings.items()}
