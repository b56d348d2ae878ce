"""Which of a column's values are other spellings of which: slips of the keyboard, and abbreviations.

Everything here works on distinct values and their counts, never on rows. A correction is the word c that maximises
P(c) P(w | c). P(c) comes from the counts. P(w | c) only ranks: any word one edit away is likelier than all words two
edits away.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA, LCSseq

MAX_EDITS = 2
PAIRS_AT_ONCE = 4_000_000  # bounds the matrix of distances
# With no list of right words, a value is a slip only if its neighbour is this many times as common, by the letters
# that the two have per edit: short words (Iran, Iraq) lie close together by chance.
SLIP_RATIOS = ((5, 8), (3, 100))

_WORDS = re.compile(r"[^\W_]+")
_SMALL_WORDS = frozenset({"and", "for", "of", "the"})
# Marks between letters are style. Next to a digit or at the end they carry meaning: 1.5 and 15, A+ and A-.
_STYLE = re.compile(r"(?<=[^\W\d_])[\s\-_.,/']+(?=[^\W\d_])|\s+|\.$")


class Correction(NamedTuple):
    word: str
    kind: Literal["style", "spelling", "abbreviation"]
    edits: int = 0


def near(words: Sequence[str], vocabulary: Sequence[str], max_edits: int = MAX_EDITS) -> list[tuple[int, int, int]]:
    """Every (index in words, index in vocabulary, edits) within `max_edits`, equal words included, in order.

    An edit deletes, inserts or replaces a character, or swaps two that are adjacent.
    """
    lengths = np.array([len(word) for word in vocabulary])
    by_length = defaultdict(list)
    for index, word in enumerate(words):
        by_length[len(word)].append(index)
    pairs: list[tuple[int, int, int]] = []
    for length, indices in by_length.items():
        reachable = np.flatnonzero(np.abs(lengths - length) <= max_edits)
        choices = [vocabulary[index] for index in reachable.tolist()]
        step = max(1, PAIRS_AT_ONCE // max(1, len(choices)))
        for start in range(0, len(indices) if choices else 0, step):
            chunk = np.array(indices[start : start + step])
            queries = [words[index] for index in chunk.tolist()]
            edits = process.cdist(queries, choices, scorer=OSA.distance, score_cutoff=max_edits, dtype=np.uint8)
            left, right = np.nonzero(edits <= max_edits)
            pairs += zip(chunk[left].tolist(), reachable[right].tolist(), edits[left, right].tolist(), strict=True)
    return sorted(pairs)


def folded(word: str) -> str:
    """The word without its style: case, spaces, and the marks between letters."""
    return _STYLE.sub("", word).casefold()


def abbreviates(short: str, full: str) -> int:
    """How plainly `short` stands for `full`; 0 if it does not.

    3: its initials (US). 2: its start, or the starts of its words (Ind, Fed gov). 1: some of its letters in order,
    or its initials and one more (Mgr, USA).
    """
    parts, words = _WORDS.findall(short.casefold()), _WORDS.findall(full.casefold())
    letters, whole = "".join(parts), "".join(words)
    if not letters.isalpha() or len(letters) >= len(whole) or letters[0] != whole[0]:
        return 0
    initials = {"".join(w[0] for w in words), "".join(w[0] for w in words if w not in _SMALL_WORDS)}
    if letters in initials:
        return 3
    starts = len(parts) <= len(words) and all(word.startswith(part) for part, word in zip(parts, words, strict=False))
    if starts or whole.startswith(letters):
        return 2
    if short.isupper() and len(letters) > 2 and letters[:-1] in initials:
        return 1
    contracted = len(letters) > 1 and not set(letters[1:]) & set("aeiou")
    return int(contracted and _within(letters, whole))


def corrections(words: Iterable[str], counts: Mapping[str, float]) -> dict[str, Correction]:
    """What each word outside the vocabulary `counts` was meant to be. A word with no likely meaning is left out."""
    unknown = sorted(set(words) - counts.keys())
    found = {}
    for word, candidates in _candidates(unknown, list(counts)).items():
        best = [correction for rank, correction in candidates if rank == candidates[0][0]]
        # Counts can choose between slips, which are accidents. Whoever wrote "In" meant one country, common or not.
        if best[0].kind != "abbreviation" or len(best) == 1:
            found[word] = min(best, key=lambda correction: (-counts[correction.word], correction.word))
    return found


def variants(counts: Mapping[str, int], words: Iterable[str] | None = None) -> dict[str, Correction]:
    """The values that are other spellings of a commoner value, judged with no list of the right ones.

    Given `words`, only those are judged; one that was not counted is taken to occur once.
    """
    repeated = [word for word, count in counts.items() if count > 1]
    found = {}
    for word, candidates in _candidates(list(counts if words is None else words), repeated).items():
        likely = [(rank, -counts[c.word], c) for rank, c in candidates if _outweighs(c, word, counts)]
        if likely and (min(likely)[2].kind != "abbreviation" or [c[0] for c in likely].count(likely[0][0]) == 1):
            found[word] = min(likely)[2]
    onward = variants(counts, {c.word for c in found.values()}) if found else {}  # ever commoner, so this ends
    return {word: c._replace(word=onward.get(c.word, c).word) for word, c in found.items()}


def _outweighs(correction: Correction, word: str, counts: Mapping[str, int]) -> bool:
    ratio = counts[correction.word] / counts.get(word, 1)
    if correction.kind == "style":
        return ratio > 1 and len(word) > 1
    if correction.kind == "abbreviation":
        marked = word.endswith(".") or (word.isupper() and not correction.word.isupper())
        return marked and ratio > 1
    letters = max(len(word), len(correction.word)) / correction.edits
    code = bool(_digits(correction.word))  # codes are made to differ by a character
    return not code and any(letters >= least and ratio >= times for least, times in SLIP_RATIOS)


def _candidates(words: Sequence[str], vocabulary: Sequence[str]) -> dict[str, list[tuple[int, Correction]]]:
    """For each word, what it could stand for, with a rank: lowest first, and likeliest."""
    found = defaultdict(list)
    plain_words, plain_vocabulary = [folded(word) for word in words], [folded(word) for word in vocabulary]
    for left, right, edits in near(plain_words, plain_vocabulary):
        word, meant = words[left], vocabulary[right]
        if edits == 0 and word != meant:
            found[word].append((0, Correction(meant, "style")))
        elif edits and _could_slip(plain_words[left], plain_vocabulary[right], edits):
            found[word].append((1 if edits == 1 else 4, Correction(meant, "spelling", edits)))
    by_start = defaultdict(list)
    for meant in vocabulary:
        by_start[meant[:1].casefold()].append(meant)
    for word in words:
        if _looks_short(word):
            for meant in by_start[word[:1].casefold()]:
                if plainness := abbreviates(word, meant):
                    found[word].append(({3: 2, 2: 3, 1: 5}[plainness], Correction(meant, "abbreviation")))
    return {word: sorted(candidates) for word, candidates in found.items()}


def _looks_short(word: str) -> bool:
    """A whole word at the start of a longer value (Guinea, Guinea-Bissau) is more often a value of its own."""
    return "." in word or any(len(part) <= 4 for part in _WORDS.findall(word))


def _could_slip(word: str, meant: str, edits: int) -> bool:
    """Most of the word must survive, and another number (13th, 12th) is another value."""
    if 2 * edits >= max(len(word), len(meant)):
        return False
    return not _digits(meant) or _within(_digits(word), _digits(meant))


def _digits(word: str) -> str:
    return re.sub(r"\D", "", word)


def _within(letters: str, word: str) -> bool:
    return LCSseq.similarity(letters, word) == len(letters)
