"""One text that stands for another: a synonym, an abbreviation, another style, or a marker for an empty cell."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rapidfuzz.distance import OSA

from fixfirst.channels.text.columns import Checked, Vocabulary, as_number, is_gap, outline, spread
from fixfirst.channels.text.offers import Fault, Offer, Offers, Prior
from fixfirst.evidence.spelling import abbreviates, folded
from fixfirst.tables.schema import Column

SURE = 200.0  # the odds of a text that always stands for the other
MOST_LEVELS = 300  # the commonest texts, among which abbreviations are sought
MOST_READ = 20_000  # texts, from which the case of words is learned
MOST_SLIPS = 20  # cells with one text; a model needs the levels that have more
EVIDENT = Prior(real=0.3, everywhere=0.7, patchy=0.03)  # the two texts resemble each other: one answer is enough
ARBITRARY = Prior(real=0.004, everywhere=0.4, patchy=0.3)  # it takes two answers to believe it, and three to be sure
UNLIKELY = Prior(real=1e-4, everywhere=0.02, patchy=0.95)  # most likely the commonest of many values behind the text
CARRIED = Prior(real=0.02, everywhere=0.75, patchy=0.05)
_WORD = re.compile(r"[^\W_][\w']*")
_MARKER_NUMBERS = ("-1", "-99", "-999", "-9999")
_MARKER_WORDS = ("na", "none", "nil", "unknown", "missing", "empty", "blank", "notavailable", "undefined", "")


@dataclass(frozen=True, eq=False)
class Synonyms:
    known: Offers

    def offers(self, values: Sequence[str]) -> Offers:
        return {text: self.known[text] for text in values if text in self.known}


def variants_in(column: Column, vocabulary: Vocabulary) -> Offers:
    """What the table alone suggests: texts that are a commoner one in another style, or cut short."""
    if column.role in ("number", "date"):
        return {}
    name, tally = column.name, vocabulary.tally
    style = Fault(f"style:{name}", "style", name, "style", CARRIED, f"{name} is written in another style")
    short = Fault(f"abbreviation:{name}", "synonym", name, "abbreviation", CARRIED, f"{name} is abbreviated")
    found: Offers = defaultdict(list)
    usual: dict[str, str] = {}
    for text, count in tally.items():
        commonest = usual.setdefault(folded(text), text) if count > 1 else usual.get(folded(text), text)
        if tally[commonest] > count:
            how = "marks" if text.lower() != commonest.lower() else "mixed" if text.istitle() else "case"
            found[text].append(Offer(style, commonest, min(10 * tally[commonest] / count, SURE), how))
    recased = Fault(f"case:{name}", "style", name, "case", CARRIED, f"{name} is in the wrong letter case")
    for text, new in _recased(vocabulary).items():
        found[text] = found[text] or [Offer(recased, new, 20.0, "upper" if text.isupper() else "lower")]
    levels = [text for text in usual.values() if text not in found][:MOST_LEVELS]
    for text in levels:
        if text.endswith(".") or (text.isupper() and len(text) <= 4):
            fuller = [(abbreviates(text, full), full) for full in levels if full[0] == text[0] and not full.isupper()]
            plainest = [full for plain, full in fuller if plain and plain == max(fuller)[0]]
            found[text] += [Offer(short, full, 5.0) for full in plainest]
    cut = Fault(f"truncation:{name}", "truncation", name, "truncation", CARRIED, f"{name} is cut short")
    for text, wholes in _cut_short(tally).items():
        found[text] += [Offer(cut, full, min(2 * tally[full] / tally[text], SURE), str(len(text))) for full in wholes]
    return {text: offers for text, offers in found.items() if offers}


def _recased(vocabulary: Vocabulary) -> dict[str, str]:
    """In a column of mixed case, the texts in one case alone, with each word as the others write it."""

    def mixed(text: str) -> bool:
        return text.lower() != text != text.upper()

    if 2 * sum(map(mixed, vocabulary.typical.elements())) < vocabulary.typical.total():
        return {}
    # A short or common text in capitals is more likely an acronym.
    odd = [t for t in vocabulary.tally if (t.isupper() or t.islower()) and len(t) > 4 and not vocabulary.common(t)]
    usual = spread(list(filter(mixed, vocabulary.tally)), MOST_READ) if odd else ()
    words = Counter((at == 0, word) for text in usual for at, word in enumerate(_WORD.findall(text)))
    forms = {(first, word.lower()): word for (first, word), _ in reversed(words.most_common())}
    capitals = [
        2 * sum(w[0].isupper() for f, w in words if f == first) > sum(f == first for f, _ in words) for first in (0, 1)
    ]

    def written(match: re.Match[str]) -> str:
        first, word = match.start() == 0, match[0].lower()
        return forms.get((first, word)) or (word.capitalize() if capitals[first] else word)

    return {text: new for text in odd if (new := _WORD.sub(written, text)) != text}


def _cut_short(tally: Mapping[str, int]) -> dict[str, list[str]]:
    """The texts that begin commoner ones, at a length at which several end so: the width of some field."""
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


def learn_synonyms(
    columns: Sequence[Column],
    vocabularies: Mapping[str, Vocabulary],
    checked: Mapping[str, Checked],
    target: str | None,
) -> dict[str, Synonyms]:
    known: dict[str, Offers] = {column.name: {} for column in columns}
    markers = sorted({seen for column in columns for seen, truth in checked[column.name].fixes if not truth})
    for column in columns:
        name = column.name
        for seen, truth, prior in _substitutes(column, vocabularies[name], checked[name], modelled=bool(target)):
            # With a target, one level in place of another is weighed by value, in the light of the whole row.
            if (
                target
                and prior is not EVIDENT
                and (prior is UNLIKELY or name == target or vocabularies[name].common(seen))
            ):
                continue
            what = f"says {seen!r} for {truth!r}" if seen else f"is empty where it should say {truth!r}"
            fault = Fault(f"synonym:{name}:{seen}", "synonym", name, f"{name}:{seen}:{truth}", prior, f"{name} {what}")
            known[name].setdefault(seen, []).append(Offer(fault, truth, SURE))
        for marker in markers:
            shown = (marker, "") in checked[name].pairs
            if offer := _marker(column, vocabularies[name], marker, shown=shown):
                known[name].setdefault(marker, []).append(offer)
    return {name: Synonyms(offers) for name, offers in known.items() if offers}


def _substitutes(
    column: Column, vocabulary: Vocabulary, checked: Checked, *, modelled: bool
) -> list[tuple[str, str, Prior]]:
    fixes = [(seen, truth) for seen, truth in checked.fixes if truth]
    if column.role == "number":  # one number in place of another is a matter of value, not of text
        fixes = [(seen, truth) for seen, truth in fixes if as_number(seen) is None or as_number(truth) is None]
    meanings = Counter(seen for seen, _ in checked.fixes)
    # Where valid values are mixed up with each other, a value that was twice wrong is not therefore always wrong.
    confused = any(seen and (seen in checked.valid or meanings[seen] > 1) for seen, _ in fixes)
    found = []
    for seen, truth in fixes:
        if (seen in checked.valid and seen) or meanings[seen] > 2:
            continue
        tally = vocabulary.tally
        attested = truth in tally or checked.pairs[seen, truth] > 1
        level = tally.get(seen, 0) > MOST_SLIPS  # "subtropical" is no slip for "tropical", though once it was wrong
        if is_gap(seen):
            if vocabulary.common(truth) and not _sounds_empty(truth):  # filling gaps with the usual value is a guess
                continue
            prior = EVIDENT if _sounds_empty(truth) and attested else UNLIKELY
        elif attested and (_restyled(seen, truth) or (_slip(seen, truth, tally) and not (modelled and level))):
            prior = EVIDENT
        elif seen in tally and tally[seen] == 1:
            continue
        else:
            peers = vocabulary.common(seen) and outline(seen) == outline(truth)
            prior = UNLIKELY if confused or peers else ARBITRARY
        found.append((seen, truth, prior))
    return found


def _restyled(seen: str, truth: str) -> bool:
    shortened = outline(seen) != outline(truth) and bool(abbreviates(seen, truth) or abbreviates(truth, seen))
    return shortened or folded(seen) == folded(truth)


def _slip(seen: str, truth: str, tally: Mapping[str, int]) -> bool:
    rare = 10 * tally.get(seen, 1) <= tally.get(truth, 0)
    return rare and tally.get(seen, 1) > 1 and 4 * OSA.distance(seen, truth) <= len(truth) and not truth[-1].isdigit()


def _marker(column: Column, vocabulary: Vocabulary, marker: str, *, shown: bool) -> Offer | None:
    """A marker is expected in another column if it says that it is one, or is unlike that column's other cells."""
    count = vocabulary.tally.get(marker, 0)
    alike = vocabulary.outlines.get(outline(marker), 0.0) - count / vocabulary.filled
    plain = is_gap(marker) or (_sounds_empty(marker) and (shown or alike < 0.05))
    if not (shown or (count and (plain or alike < 0.005))) or (column.role == "number" and not shown and not plain):
        return None
    prior = EVIDENT if _sounds_empty(marker) else ARBITRARY
    claim = f"{column.name} says {marker!r} where it should be empty"
    fault = Fault(f"marker:{column.name}:{marker}", "marker", column.name, f"marker:{marker}", prior, claim)
    return Offer(fault, "", SURE if shown or plain else 2.0)


def _sounds_empty(text: str) -> bool:
    return is_gap(text) or text in _MARKER_NUMBERS or "".join(filter(str.isalnum, text)).lower() in _MARKER_WORDS
