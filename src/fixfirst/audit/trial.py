"""What a model is judged on: the table as repaired, and the answered rows before and after their answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from fixfirst.answers import Answers
from fixfirst.arrays import Floats, Ints, Mask, lottery
from fixfirst.audit.draws import Audit
from fixfirst.models.design import Design
from fixfirst.models.losses import Loss

FOLDS = 5


def fold_of(seed: int, rows: Ints) -> Ints:
    return (lottery(seed, "fold", rows) * FOLDS).astype(np.int64)


def settled(answers: Answers, columns: Sequence[str]) -> Mask:
    """The answers that can serve in an audit: the row was dropped, or all of these columns were checked."""
    checked = [answers.checked[name].to_numpy() for name in columns]
    whole: Mask = np.logical_and.reduce([answers.said("ok"), *checked])
    return answers.said("drop") | whole


@dataclass(frozen=True, eq=False)
class Encoded:
    """Weighted versions of some rows, ready for a model. A version with no target has no weight."""

    design: Design
    y: Floats
    weights: Floats
    of: Ints  # which row
    folds: Ints  # per version

    def take(self, which: Ints | Mask) -> "Encoded":
        return Encoded(self.design.take(which), self.y[which], self.weights[which], self.of[which], self.folds[which])

    def scores(self, coefs: Sequence[Floats]) -> Floats:
        """Each version's linear predictor, by the coefficients of its fold."""
        every = self.design.times(np.hstack(coefs)).reshape(len(self.y), len(coefs), self.y.shape[1])
        return every[np.arange(len(every)), self.folds]

    def by_row(self, amounts: Floats, rows: int) -> Floats:
        """The weighted sum over each row's versions."""
        sums: Floats = (
            sparse.csr_array((self.weights, (self.of, np.arange(len(self.of)))), (rows, len(self.of))) @ amounts
        )
        return sums


def joined(parts: Sequence[Encoded]) -> Encoded:
    if len(parts) == 1:
        return parts[0]
    dense, ones = np.vstack([p.design.dense for p in parts]), sparse.vstack([p.design.sparse for p in parts], "csr")
    rest = (np.concatenate([getattr(part, name) for part in parts]) for name in ("y", "weights", "of", "folds"))
    return Encoded(Design(dense, ones), *rest)


@dataclass(frozen=True, eq=False)
class Trial:
    loss: Loss
    classes: tuple[str, ...]
    height: int  # of the whole table
    audit: Audit
    table: Encoded  # a uniform sample as repaired, with no answers in it
    unseen: Encoded  # the answered rows, as repaired by what the other folds teach
    true: Encoded  # the same with their answers in

    @property
    def count(self) -> int:
        return len(self.audit.weights)

    @cached_property
    def beyond(self) -> Floats:
        """Per answer, the rows that it stands for besides itself."""
        return np.maximum(self.audit.weights - 1, 0) * self.audit.by_lot
