"""What the reviewer has said, in the form that learning takes it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fixfirst.arrays import Ints, Mask
from fixfirst.tables.schema import ROW, Block


@dataclass(frozen=True, eq=False)
class Answers:
    """The standing answers, one per row, in the order given. All five fields are aligned."""

    seen: Block  # the rows as the strategy sees them in the table
    truth: Block  # the same with the answers in; a cell that was not checked, or checked and right, is as in `seen`
    checked: pl.DataFrame  # a Boolean per column: did the reviewer vouch for the cell? All false unless the row is "ok"
    verdicts: pl.Series  # "ok", "drop" or "skip"
    rounds: Ints  # the number of the draw that the row came from; -1 if it was volunteered or carried over

    def __len__(self) -> int:
        return self.seen.height

    @property
    def rows(self) -> Ints:
        return self.seen[ROW].to_numpy()

    def said(self, verdict: str) -> Mask:
        return (self.verdicts == verdict).to_numpy()

    def changed(self, column: str) -> Mask:
        return self.seen[column].ne_missing(self.truth[column]).to_numpy()

    def corrected(self) -> Mask:
        """The rows in which any cell was changed."""
        corrected: Mask = np.logical_or.reduce([self.changed(column) for column in self.checked.columns])
        return corrected

    def only(self, keep: Mask) -> Answers:
        mask = pl.Series(keep)
        frames = (self.seen.filter(mask), self.truth.filter(mask), self.checked.filter(mask))
        return Answers(*frames, self.verdicts.filter(mask), self.rounds[keep])

    def equals(self, other: Answers) -> bool:
        frames = zip((self.seen, self.truth, self.checked), (other.seen, other.truth, other.checked), strict=True)
        same = all(mine.equals(theirs) for mine, theirs in frames)
        return same and self.verdicts.equals(other.verdicts) and np.array_equal(self.rounds, other.rounds)
