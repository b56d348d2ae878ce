"""How likely a text is to be a real value of its column: a model of characters, each given the three before it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fixfirst.arrays import Floats, Ints

CONTEXT = 3
SMOOTHING = 2.0  # the weight, in characters seen, of the next shorter context
ALPHABET = 100  # the characters that might turn up unseen
LONGEST = 60  # characters of a text that are read; the rest could only make it less likely


@dataclass(frozen=True, eq=False)
class Grams:
    """For each character of some texts, and each length of context: a key for the context, and one for both."""

    keys: Ints  # (2, CONTEXT + 1, characters)
    owners: Ints  # the text that each character is in

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Grams":
        cut = [text[:LONGEST] for text in texts]
        padded = "".join("\x02" * CONTEXT + text + "\x03" for text in cut)
        chars = np.frombuffer(padded.encode("utf-32-le", "replace"), np.uint32).astype(np.int64)
        owners = np.repeat(np.arange(len(cut)), [len(text) + 1 for text in cut])
        at = np.arange(len(owners)) + CONTEXT * (owners + 1)
        contexts = [np.ones(len(at), np.int64)]
        for back in range(1, CONTEXT + 1):
            contexts.append(contexts[-1] * 1_000_003 + chars[at - back])
        return cls(np.array([contexts, [-(context * 998_244_353 + chars[at]) for context in contexts]]), owners)


@dataclass(frozen=True, eq=False)
class Language:
    keys: Ints  # sorted
    counts: Floats

    def chances(self, texts: Sequence[str], own: Floats) -> Floats:
        """The chance of each text, as if it had not been among those learned, where it had the weight `own`."""
        grams = Grams.of(texts)
        at = np.searchsorted(self.keys, grams.keys).clip(max=len(self.keys) - 1)
        return _chances(np.where(self.keys[at] == grams.keys, self.counts[at], 0.0), grams.owners, own)


class Corpus:
    """Texts to learn from, again and again, as it becomes clearer which of them are real."""

    def __init__(self, texts: Sequence[str]) -> None:
        grams = Grams.of(texts)
        self._owners = grams.owners
        self._keys, places = np.unique(grams.keys, return_inverse=True)
        self._places = places.reshape(grams.keys.shape)

    def learn(self, weights: Floats) -> tuple[Language, Floats]:
        """The language, and the chance of each text under the others."""
        each = np.broadcast_to(weights[self._owners], self._places.shape)
        counts = np.bincount(self._places.ravel(), each.ravel()).astype(np.float64)
        return Language(self._keys, counts), _chances(counts[self._places], self._owners, weights)


def _chances(counts: Floats, owners: Ints, own: Floats) -> Floats:
    chance = np.full(len(owners), 1 / ALPHABET)
    for context, both in zip(*np.maximum(counts - own[owners], 0.0), strict=True):
        chance = (both + SMOOTHING * chance) / (np.maximum(context, both) + SMOOTHING)
    return np.exp(np.bincount(owners, np.log(chance), len(own)))
