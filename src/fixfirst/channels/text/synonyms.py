"""One text that stands for another, as an answer showed: a synonym, or a marker for an empty cell."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Self

from rapidfuzz.distance import OSA

from fixfirst.channels.text.base import Candidate, Checked, Fault, Training
from fixfirst.channels.text.lookup import Lookup
from fixfirst.evidence.spelling import abbreviates, folded
from fixfirst.hyperparameters.text import TEXT, Prior
from fixfirst.priors.vocabulary import Vocabulary, as_number, is_gap, outline

_MARKER_NUMBERS = ("-1", "-99", "-999", "-9999")
_MARKER_WORDS = ("na", "none", "nil", "unknown", "missing", "empty", "blank", "notavailable", "undefined", "")


class Synonyms(Lookup):
    """Each correction is the hypothesis that its text always means its truth. The two texts set the prior."""

    kind = "synonym"

    @classmethod
    def fit(cls, training: Training) -> Iterator[Self]:
        table, modelled = training.table, training.table.schema.target is not None
        for name in training.columns:
            checked = training.checked[name]
            fixes = [(seen, truth) for seen, truth in checked.fixes if truth]
            if table.schema[name].role == "number":  # one number in place of another is a matter of value
                fixes = [(seen, truth) for seen, truth in fixes if as_number(seen) is None or as_number(truth) is None]
            if not fixes or table.schema[name].numeric:
                continue
            vocabulary = table.vocabulary(name)
            channel = cls(name, vocabulary)
            for seen, truth, prior in _priors(fixes, vocabulary, checked):
                # With a target, one level in place of another is judged by value, in the light of the whole row.
                by_value = prior is TEXT.unlikely or name == table.schema.target or vocabulary.common(seen)
                if not (modelled and by_value) or _restyled(seen, truth) or sounds_empty(truth):
                    fault = Fault(
                        channel, f"synonym:{name}", f"{name}:{seen}:{truth}", prior, aliases=(f"synonym:{name}:{seen}",)
                    )
                    channel.known.setdefault(seen, []).append(Candidate(fault, truth, TEXT.strong))
            if channel.known:
                yield channel

    def describe(self, fault: Fault) -> str:
        return f"{self.column} has other names for its values"


class Markers(Lookup):
    """A text that an answer has emptied is expected in other columns, if it sounds empty or is unlike their cells."""

    kind = "marker"

    @classmethod
    def fit(cls, training: Training) -> Iterator[Self]:
        table, checked = training.table, training.checked
        names = [name for name in training.columns if not table.schema[name].numeric]
        markers = sorted({seen for name in names for seen, truth in checked[name].fixes if not truth})
        for name in names if markers else ():
            vocabulary = table.vocabulary(name)
            channel = cls(name, vocabulary)
            for marker in markers:
                shown, count = (marker, "") in checked[name].pairs, vocabulary.tally.get(marker, 0)
                alike = vocabulary.outlines.get(outline(marker), 0.0) - count / vocabulary.filled
                plain = is_gap(marker) or (sounds_empty(marker) and alike < TEXT.closed)
                if shown or (count and (plain or (alike < TEXT.common and table.schema[name].role != "number"))):
                    prior = TEXT.evident if sounds_empty(marker) else TEXT.arbitrary
                    fault = Fault(
                        channel, f"marker:{name}", f"marker:{marker}", prior, aliases=(f"marker:{name}:{marker}",)
                    )
                    channel.known[marker] = [Candidate(fault, "", TEXT.strong if shown or plain else TEXT.weak)]
            if channel.known:
                yield channel

    def describe(self, fault: Fault) -> str:
        return f"{self.column} has a marker where it should be empty"


def sounds_empty(text: str) -> bool:
    return is_gap(text) or text in _MARKER_NUMBERS or "".join(filter(str.isalnum, text)).lower() in _MARKER_WORDS


def _priors(
    fixes: Sequence[tuple[str, str]], vocabulary: Vocabulary, checked: Checked
) -> Iterator[tuple[str, str, Prior]]:
    tally, meanings = vocabulary.tally, Counter(seen for seen, _ in checked.fixes)
    # Where valid values are mixed up with each other, a value that was twice wrong is not therefore always wrong.
    confused = any(seen and (seen in checked.valid or meanings[seen] > 1) for seen, _ in fixes)
    for seen, truth in fixes:
        count, attested = tally.get(seen, 0), truth in tally or checked.pairs[seen, truth] > 1
        if (seen and seen in checked.valid) or meanings[seen] > 2:
            continue
        if sounds_empty(seen) or sounds_empty(truth):
            if sounds_empty(seen) and sounds_empty(truth):
                yield seen, truth, TEXT.evident if attested else TEXT.arbitrary
            elif meanings[seen] == 1 or not vocabulary.common(truth):  # else the usual value is just a guess
                yield seen, truth, TEXT.unlikely
        elif attested and (_restyled(seen, truth) or _recurring_slip(seen, truth, vocabulary)):
            yield seen, truth, TEXT.evident
        elif count != 1:
            odd = outline(seen) not in checked.outlines and (len(checked.outlines) <= 3 or not vocabulary.common(seen))
            if odd and vocabulary.common(truth) and count < tally[truth]:
                yield seen, truth, TEXT.expected
            else:
                peers = vocabulary.common(seen) and outline(seen) == outline(truth)
                yield seen, truth, TEXT.unlikely if confused or peers else TEXT.arbitrary


def _restyled(seen: str, truth: str) -> bool:
    shortened = outline(seen) != outline(truth) and bool(abbreviates(seen, truth) or abbreviates(truth, seen))
    return shortened or folded(seen) == folded(truth)


def _recurring_slip(seen: str, truth: str, vocabulary: Vocabulary) -> bool:
    rare = 1 < vocabulary.tally.get(seen, 1) <= vocabulary.tally.get(truth, 0) / TEXT.rarity
    return rare and 4 * OSA.distance(seen, truth) <= len(truth) and not truth[-1].isdigit()
