"""The probability that a new value of a column is spelt in a given way.

It is a mixture of two models. Names follow a character 4-gram model with Dirichlet interpolation (MacKay and Peto,
1995). Codes and numbers follow their mask, such as "AA-999", with any letter or digit in each place.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fixfirst.arrays import Floats, Ints, Mask
from fixfirst.hyperparameters.text import TEXT
from fixfirst.priors.vocabulary import SHARED, mask

CONTEXT = 3
ALPHABET = 100  # the characters that might turn up unseen
LONGEST = 60  # characters of a text that are read; the rest could only make it less likely


@dataclass(frozen=True, eq=False)
class Language:
    keys: Ints  # hashes of the contexts and the n-grams, sorted
    counts: Floats
    masks: dict[str, float]  # the weight of the texts with each
    coded: float  # the share of the mixture that follows masks

    def probabilities(self, texts: Sequence[str]) -> Floats:
        """Of texts that the model was not fitted on."""
        logs, owners = self._logs(texts)
        masks, total = [mask(text) for text in texts], sum(self.masks.values()) + 1
        coded = np.array([self.masks[m] / total * _filling(m) if m in self.masks else 0.0 for m in masks])
        return np.asarray(self.coded * coded + (1 - self.coded) * np.exp(np.bincount(owners, logs, len(texts))))

    def respellings(self, texts: Sequence[str], alphabet: Sequence[str]) -> dict[str, list[tuple[str, float]]]:
        """For each text with a surprising character, the far likelier texts one edit away, and how much likelier."""
        if not texts:
            return {}
        logs, owners = self._logs(texts)
        starts = np.searchsorted(owners, np.arange(len(texts)))
        worst = np.lexsort((logs, owners))[starts]
        surprises = np.bincount(owners, logs < math.log(10 * TEXT.surprising))  # more, and it is just a foreign word
        pairs = [
            (texts[n], other)
            for n in np.flatnonzero(logs[worst] < math.log(TEXT.surprising)).tolist()
            if surprises[n] <= 3
            for other in (texts[n], *_edited(texts[n], int(worst[n] - starts[n]), alphabet))
        ]
        found: dict[str, list[tuple[str, float]]] = defaultdict(list)
        own = 1.0
        for (text, other), probability in zip(pairs, self.probabilities([o for _, o in pairs]).tolist(), strict=True):
            if other is text:
                own = probability
            elif probability * TEXT.surprising > own:
                found[text].append((other, probability / own))
        return found

    def shareable(self) -> Language:
        """Without the n-grams of single texts."""
        kept = (self.counts >= SHARED) | (self.keys == 1)
        return Language(self.keys[kept], self.counts[kept], self.masks, self.coded)

    def _logs(self, texts: Sequence[str]) -> tuple[Floats, Ints]:
        keys, owners = _grams(texts)
        at = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        return _interpolated(np.where(self.keys[at] == keys, self.counts[at], 0.0)), owners


class Corpus:
    """Texts to fit a language to, again and again, as it becomes clearer which of them are real."""

    def __init__(self, texts: Sequence[str]) -> None:
        keys, self._owners = _grams(texts)
        self._keys, places = np.unique(keys, return_inverse=True)
        self._places = places.reshape(keys.shape)
        self._masks = [mask(text) for text in texts]
        self._fillings = np.array([_filling(masked) for masked in self._masks])

    def fit(self, weights: Floats) -> tuple[Language, Floats, Mask]:
        """The language of the weighted texts; and left out, the probability of each, and whether it surprises."""
        each = np.broadcast_to(weights[self._owners], self._places.shape)
        counts = np.bincount(self._places.ravel(), each.ravel()).astype(np.float64)
        logs = _interpolated(np.maximum(counts[self._places] - weights[self._owners], 0.0))
        spelt = np.exp(np.bincount(self._owners, logs, len(weights)))
        masks: dict[str, float] = defaultdict(float)
        for masked, weight in zip(self._masks, weights.tolist(), strict=True):
            masks[masked] += weight
        others = np.maximum(np.array([masks[masked] for masked in self._masks]) - weights, 0)
        coded, share = others / (weights.sum() + 1) * self._fillings, 0.5
        for _ in range(5):  # EM
            share = float(weights @ (share * coded / (share * coded + (1 - share) * spelt)) / (weights.sum() + 1))
        odd = np.bincount(self._owners, logs < math.log(TEXT.surprising), len(weights)) > 0
        odd |= (others < TEXT.closed * weights.sum()) & (share > 0.5)
        return Language(self._keys, counts, dict(masks), share), share * coded + (1 - share) * spelt, odd


def _filling(masked: str) -> float:
    """The probability of one text among those with this mask."""
    return 0.1 ** masked.count("9") * (1 / 26) ** (masked.count("a") + masked.count("A"))


def _grams(texts: Sequence[str]) -> tuple[Ints, Ints]:
    """Keys of shape (context or n-gram, length of context, character), and the text that each character is in."""
    cut = [text[:LONGEST] for text in texts]
    padded = "".join("\x02" * CONTEXT + text + "\x03" for text in cut)
    chars = np.frombuffer(padded.encode("utf-32-le", "replace"), np.uint32).astype(np.int64)
    owners = np.repeat(np.arange(len(cut)), [len(text) + 1 for text in cut])
    at = np.arange(len(owners)) + CONTEXT * (owners + 1)
    contexts = [np.ones(len(at), np.int64)]
    for back in range(1, CONTEXT + 1):
        contexts.append(contexts[-1] * 1_000_003 + chars[at - back])
    return np.array([contexts, [-(context * 998_244_353 + chars[at]) for context in contexts]]), owners


def _interpolated(counts: Floats) -> Floats:
    """The log probability of each character, from the counts of its contexts and n-grams."""
    probability = np.full(counts.shape[2], 1 / ALPHABET)
    for context, both in zip(*counts, strict=True):
        probability = (both + TEXT.smoothing * probability) / (np.maximum(context, both) + TEXT.smoothing)
    return np.asarray(np.log(probability))


def _edited(text: str, at: int, alphabet: Sequence[str]) -> list[str]:
    """A surprise shows at the character that was edited, or at the next."""
    near = range(max(at - 1, 0), min(at + 1, len(text)))
    others = [text[:n] + text[n + 1 :] for n in near]
    others += [text[:n] + text[n + 1 : n + 2] + text[n] + text[n + 2 :] for n in near]
    others += [text[:at] + char + text[at + 1 :] for char in alphabet]
    return [other for other in dict.fromkeys(others) if other != text]
