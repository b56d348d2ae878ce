"""The answers, sorted into their rounds and encoded."""

from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from itertools import pairwise

import numpy as np
import polars as pl

from fixfirst.answers import Answers
from fixfirst.arrays import Floats, Ints, Mask
from fixfirst.models.encoder import Encoder
from fixfirst.strategies.activeclean.update import Rows
from fixfirst.strategies.base import Ledger
from fixfirst.tables.schema import ANSWER


def _taken(answers: Answers, which: Ints | slice) -> Answers:
    frames = (answers.seen[which], answers.truth[which], answers.checked[which])
    return Answers(*frames, answers.verdicts[which], answers.rounds[which])


def _keys(answers: Answers, chances: Floats, ends: Ints) -> tuple[bytes, ...]:
    marks = answers.checked.with_columns(pl.Series(ANSWER, answers.verdicts))
    hashes = (answers.truth.hash_rows().to_numpy(), marks.hash_rows().to_numpy(), chances.view(np.uint64))
    facts, keys = np.column_stack(hashes), [b""]
    for first, end in pairwise(ends):
        keys.append(blake2b(keys[-1] + facts[first:end].tobytes(), digest_size=16).digest())
    return tuple(keys)


@dataclass(frozen=True, eq=False)
class Batches:
    """In the order of the rounds, then of the rows: the order in which a batch was answered must not matter."""

    answers: Answers
    cleaned: Rows  # as answered; a row that was dropped or skipped has no weight
    seen: Rows  # as they were; a row that was skipped has no weight
    chances: Floats  # of being drawn; infinite for a row that was volunteered, which stands for no other
    ends: Ints  # round i is answers[ends[i] : ends[i + 1]]
    keys: tuple[bytes, ...]  # for 0 rounds, 1 round and so on: a digest of all that the state after them depends on

    @classmethod
    def of(cls, ledger: Ledger, encoder: Encoder, earlier: Batches | None) -> Batches:
        """The rounds that an `earlier` ledger shares with this one are not encoded again."""
        answers = _taken(ledger.answers, np.lexsort((ledger.answers.rows, ledger.answers.rounds)))
        ends = np.append(np.unique(answers.rounds, return_index=True)[1], len(answers))
        chances, draws, rows = np.full(len(answers), np.inf), {d.number: d for d in ledger.draws}, answers.rows
        for first, end in pairwise(ends):
            if draw := draws.get(int(answers.rounds[first])):
                by_row = np.argsort(draw.rows)
                chances[first:end] = draw.chances[by_row[np.searchsorted(draw.rows, rows[first:end], sorter=by_row)]]
        keys = _keys(answers, chances, ends)
        shared = int(ends[len(set(keys) & set(earlier.keys)) - 1]) if earlier else 0
        new = _taken(answers, slice(shared, None))
        cleaned = Rows.of(encoder, new.truth).weighted(new.said("ok"))
        seen = Rows.of(encoder, new.seen).weighted(~new.said("skip"))
        old_cleaned, old_seen = (earlier.cleaned, earlier.seen) if earlier else (cleaned, seen)
        cleaned, seen = old_cleaned.take(slice(shared)).joined(cleaned), old_seen.take(slice(shared)).joined(seen)
        return cls(answers, cleaned, seen, chances, ends, keys)

    def only(self, keep: Mask) -> Batches:
        """The other answers lose their weight."""
        return replace(self, cleaned=self.cleaned.weighted(keep), seen=self.seen.weighted(keep))

    def part(self, at: int) -> slice:
        return slice(int(self.ends[at]), int(self.ends[at + 1]))

    def head(self, rounds: int) -> Batches:
        if rounds == len(self.ends) - 1:
            return self
        part = slice(int(self.ends[rounds]))
        encoded = (self.cleaned.take(part), self.seen.take(part))
        marks = (self.ends[: rounds + 1], self.keys[: rounds + 1])
        return Batches(_taken(self.answers, part), *encoded, self.chances[part], *marks)

    @cached_property
    def last(self) -> Answers:
        return _taken(self.answers, slice(int(self.ends[-2]), None))

    def shares(self, at: int) -> Floats:
        """Of R_dirty, what each row of a round stands for: 1 / (dirty rows * its chance), scaled to sum to 1."""
        weights = (self.answers.verdicts[self.part(at)] != "skip").to_numpy() / self.chances[self.part(at)]
        shares: Floats = weights / (weights.sum() or 1.0)
        return shares
