"""Free text as tf-idf weights of its words, pairs of words and letter n-grams (Salton and Buckley, 1988)."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from scipy import sparse

from fixfirst.arrays import Floats
from fixfirst.hyperparameters.model import MODEL
from fixfirst.models.values import MISSING, Values

TOKEN = r"\w+|[^\w\s]"
START = "^"


def _counts(texts: pl.Series) -> list[tuple[sparse.csr_array, pl.Series]]:
    """For words, then for letters: how often each text holds each n-gram, and the n-grams."""
    token = pl.col("gram")
    tokens = texts.to_frame("gram").with_row_index("text")
    tokens = tokens.with_columns(token.str.to_lowercase().str.extract_all(TOKEN)).explode("gram").drop_nulls()
    before = pl.when(pl.col("text") == pl.col("text").shift()).then(token.shift()).otherwise(pl.lit(START))
    bigrams = tokens.with_columns(gram=before + " " + token)
    by_word, words = _matrix(tokens, len(texts))
    padded = (" " + words + " ").to_frame("gram").with_row_index("text")
    letters = pl.concat(
        padded.with_columns(at=pl.int_ranges(token.str.len_chars().cast(pl.Int64) - size + 1))
        .explode("at")
        .drop_nulls()
        .select("text", token.str.slice(pl.col("at"), size))
        for size in MODEL.letter_grams
    )
    by_letters, grams = _matrix(letters, len(words))
    return [_matrix(pl.concat([tokens, bigrams]), len(texts)), (by_word @ by_letters, grams)]


def _matrix(lines: pl.DataFrame, height: int) -> tuple[sparse.csr_array, pl.Series]:
    grams = lines["gram"].unique().sort()
    where = lines["text"].to_numpy(), lines["gram"].cast(pl.Enum(grams)).to_physical().to_numpy()
    return sparse.csr_array((np.ones(lines.height), where), shape=(height, len(grams))), grams


@dataclass(frozen=True, eq=False)
class Words:
    kind: ClassVar[str] = "words"
    column: str
    vocabularies: tuple[pl.Series, ...]  # of words, and of letters; sorted
    idf: tuple[Floats, ...]
    _known: list[tuple[pl.Series, sparse.csr_array]] = field(default_factory=list)  # the training texts, encoded

    @classmethod
    def fit(cls, column: str, values: Values, weights: Floats, least: float) -> Self:
        """Keep the commonest n-grams among those that at least `least` rows hold."""
        texts = values.levels[column]
        rows = np.bincount(values[column] - MISSING, weights, len(texts) + 1)[1:]
        counted, vocabularies, idf = _counts(texts), [], []
        for counts, grams in counted:
            frequency = rows @ counts.sign()
            kept = np.sort(np.argsort(-frequency, kind="stable")[: min(MODEL.most_grams, (frequency >= least).sum())])
            vocabularies.append(grams.gather(kept))
            idf.append(1 + np.log((1 + rows.sum()) / (1 + frequency[kept])))
        fitted = cls(column, tuple(vocabularies), tuple(idf))
        fitted._known.append((texts, fitted._weighted(counted)))
        return fitted

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_known": []}

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    @property
    def names(self) -> list[str]:
        words, letters = self.vocabularies
        return [*(f"{self.column} has {w}" for w in words), *(f"{self.column} has the letters '{g}'" for g in letters)]

    def encode(self, values: Values) -> sparse.csr_array:
        texts, codes = values.levels[self.column], values[self.column]
        parts, done = [], 0
        for known, matrix in self._known:
            if texts.head(len(known)).equals(known):
                parts, done = [matrix], len(known)
        if len(new := np.unique(codes[codes >= done])):
            parts.append(self._weighted(_counts(texts.gather(new))))
        empty = sparse.csr_array((1, sum(map(len, self.vocabularies))))
        at = np.where(codes < done, codes, done + np.searchsorted(new, codes))
        return sparse.vstack([*parts, empty], format="csr")[at]

    def _weighted(self, counted: list[tuple[sparse.csr_array, pl.Series]]) -> sparse.csr_array:
        """Sublinear counts times idf, each vocabulary's part of a row scaled to unit length."""
        parts = []
        for (counts, grams), vocabulary, idf in zip(counted, self.vocabularies, self.idf, strict=True):
            own = np.flatnonzero(grams.is_in(vocabulary.implode()).to_numpy())
            at = vocabulary.search_sorted(grams.gather(own)).to_numpy()
            counts.data = 1 + np.log(counts.data)
            part = counts @ sparse.csr_array((idf[at], (own, at)), shape=(len(grams), len(vocabulary)))
            parts.append(sparse.diags_array(1 / np.sqrt(part.power(2).sum(axis=1) + 1e-12)) @ part)
        return sparse.hstack(parts, format="csr")
