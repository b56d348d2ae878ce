"""Slips of the keyboard or the scanner: in a whole value, or in one word of a longer text."""

import copy
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from statistics import median
from typing import Self

from rapidfuzz.distance import OSA

from fixfirst.channels.text.base import SLIPS, Candidate, CellChannel, Checked, Fault, Rule, Training
from fixfirst.channels.text.edits import SLIP, EditModel, Edits, edits_between, tally_edits
from fixfirst.channels.text.speller import MOST_TARGETS, Speller
from fixfirst.hyperparameters.text import TEXT
from fixfirst.priors.cells import Cells
from fixfirst.priors.vocabulary import WORD, Vocabulary, as_number, mask

MOST_LEVELS = 200  # of a column whose rule lists its vocabulary


class Misspellings(CellChannel):
    """The noisy channel (Kernighan, Church and Gale, 1990), with the column itself for a dictionary.

    One edit model serves all columns. It is fitted on the answers, and on the columns in which they show slips.
    """

    kind = "misspelling"

    def __init__(self, table: Cells, column: str, model: EditModel, usual_rate: float) -> None:
        self.column, self._model, self._usual_rate = column, model, usual_rate
        self._values, self._words = table.cached(_spellers, column)
        vocabulary = table.vocabulary(column)
        self._levels = list(vocabulary.tally) if table.schema[column].role == "category" else []
        evident = any(speller and speller.evident > 2 for speller in (self._values, self._words))
        prior = TEXT.evident if evident else TEXT.expected
        self._slip, self._number = (Fault(self, f"misspelling:{column}", f, prior) for f in (SLIPS, "mistyped number"))

    @classmethod
    def fit(cls, training: Training) -> Iterator[Self]:
        table, checked = training.table, training.checked
        names = [name for name in training.columns if not table.schema[name].numeric]
        shown = {name: _slips(table.vocabulary(name), checked[name]) for name in names}
        if table.schema.target is not None and not any(shown.values()):
            return
        counts = tally_edits((edits, 1.0) for slips in shown.values() for edits in slips)
        spellers = [s for name in names if shown[name] for s in table.cached(_spellers, name) if s and s.evident]
        for speller in spellers:
            weight = min(1.0, TEXT.table_slips / len(spellers) / max(speller.edits[SLIP], 1.0))
            for edit, count in speller.edits.items():
                counts[edit] += weight * count
        model, usual_rate = EditModel(counts), median([speller.rate for speller in spellers] or [0.0])
        for name in names:
            if any(table.cached(_spellers, name)):
                yield cls(table, name, model, usual_rate)

    def for_texts(self, texts: Sequence[str]) -> dict[str, list[Candidate]]:
        found = self._slips(self._values, texts) if self._values else {}
        if self._words:
            explained = {text for text, each in found.items() if sum(c.ratio for c in each) > TEXT.strong}
            words = {text: WORD.findall(text) for text in texts if text not in explained}
            slips_of = self._slips(self._words, list({word: 0 for each in words.values() for word in each}), " word")
            for text, each in words.items():
                if not slips_of.keys().isdisjoint(each):
                    # A cell rarely holds two slips, so only its likeliest is proposed. The next step may find another.
                    word = max(each, key=lambda word: sum(slip.ratio for slip in slips_of.get(word, ())))
                    mended = (slip._replace(value=replace_word(text, word, slip.value)) for slip in slips_of[word])
                    found.setdefault(text, []).extend(mended)
        return found

    def describe(self, fault: Fault) -> str:
        return f"{self.column} is misspelt"

    def to_rule(self, fault: Fault, repairs: Mapping[str, str], spared: Collection[str]) -> Rule | None:
        """Next month's slips will be new ones, so a category with few values lists them all."""
        rule = dict(super().to_rule(fault, repairs, spared) or {})
        levels = sorted({repairs.get(text, text) for text in self._levels})
        counts = self._values.counts if self._values else {}
        if 0 < len(levels) <= MOST_LEVELS and sum(counts.get(text, 1) == 1 for text in levels) <= 2 + len(levels) / 5:
            rule["vocabulary"] = [{"name": f"{self.column} is spelled right", "column": self.column, "values": levels}]
        return rule or None

    def shareable(self) -> Self:
        channel = copy.copy(self)
        channel._values, channel._words = (speller and speller.shareable() for speller in (self._values, self._words))
        channel._levels = []
        channel._slip, channel._number = (fault.of(channel) for fault in (self._slip, self._number))
        return channel

    def _slips(self, speller: Speller, terms: Sequence[str], level: str = "") -> dict[str, list[Candidate]]:
        """A column with few values shows few of its slips, so it is given at least half the rate of the others."""
        found, rate = {}, max(speller.rate, self._usual_rate / 2)
        for term, slips in speller.candidates(terms, self._model, rate).items():
            if not (slips := [slip for slip in slips if slip[1] > TEXT.negligible / 4]):
                continue
            real = term.isalpha() and speller.recurs_oddly(term, self._model, rate)
            guards = [term if real else "known" if meant in speller.counts else "new" for meant, _ in slips]
            fault = self._slip if as_number(term) is None else self._number
            found[term] = [
                Candidate(fault, *slip, guard + level, real) for slip, guard in zip(slips, guards, strict=True)
            ]
        return found


def replace_word(text: str, word: str, meant: str) -> str:
    return WORD.sub(lambda match: meant if match[0] == word else match[0], text)


def _spellers(table: Cells, name: str) -> tuple[Speller | None, Speller | None]:
    """Of whole values, unless they are phrases that hardly recur; and of words, unless the values are a closed set."""
    vocabulary, role = table.vocabulary(name), table.schema[name].role
    tally = vocabulary.tally
    words = table.words(name) if vocabulary.novelty > TEXT.closed / 2 else {}
    words = {word: count for word, count in words.items() if len(word) > 1}
    recurring = sum(count for count in list(tally.values())[:MOST_TARGETS] if count > 1) / vocabulary.filled
    # Among many numbers or dates, any that is well formed is as good as its neighbours.
    levels = table.schema.target is None and vocabulary.novelty < TEXT.common and len(tally) < MOST_LEVELS
    masks = Counter(map(mask, vocabulary.typical.elements()))
    regular = {m for m, n in masks.items() if "9" in m and n > TEXT.common * masks.total() and len(tally) > MOST_LEVELS}
    regular = {
        m for m in regular if m.lower() == m.upper() or (role in ("date", "id") and 10 * masks[m] > masks.total())
    }
    if role == "number" and not levels:
        regular |= {
            mask(text) for text in tally if (as_number(text) is not None and not text.isalnum()) or text.isdigit()
        }
    whole = not regular.issuperset(map(mask, tally)) and (not words or recurring > 1 / 3)
    numerals = frozenset("9" * length for length in range(20)) | {"a", "A"}
    return Speller(tally, frozenset(regular)) if whole else None, Speller(words, numerals) if words else None


def _slips(vocabulary: Vocabulary, checked: Checked) -> list[Edits]:
    """The corrections that look like slips put right. A valid value in place of another is not one."""
    tally, found = vocabulary.tally, []
    for seen, truth in checked.fixes:
        rare = tally.get(seen, 1) <= max(1, tally.get(truth, 0) / TEXT.rarity)
        close = seen.lower() != truth.lower() and OSA.distance(seen, truth) <= max(1, len(truth) // 2)
        if seen and truth and rare and close and seen not in checked.valid and as_number(seen) is None:
            edits = edits_between(truth, seen)
            # Many edits are one bout of bad typing, and no other text, if most of them hit a nearby key.
            if len(edits) <= 2 or 3 * sum("nearby" in e.kind or e.kind == "case" for e in edits) > 2 * len(edits):
                found.append(edits)
    return found
