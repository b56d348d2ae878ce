"""What the rest of a row says of a cell: a regression of each column on the others, fitted on the table."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy.linalg import cho_solve

from fixfirst.arrays import Floats, Ints, Mask
from fixfirst.models.curvature import Curvature, cholesky
from fixfirst.models.design import Design
from fixfirst.models.encoder import Encoder
from fixfirst.models.losses import Loss, loss_named
from fixfirst.models.selection import FIRST_PENALTY, ROUGH, Selection
from fixfirst.models.solver import descend, minimise, objective, ridge
from fixfirst.models.values import Values
from fixfirst.tables.schema import Column, Schema

Result = TypeVar("Result")

CONTEXT_LEVELS = 150
CONTEXT_COLUMNS = 100
LONG = 40  # rows for each coefficient, from which a row has too little say in its own prediction to need folds


def digest(*arrays: Any) -> bytes:
    hashed = blake2b(digest_size=16)
    for array in arrays:
        hashed.update(np.ascontiguousarray(array).data)
    return hashed.digest()


@dataclass(frozen=True, eq=False)
class Memo:
    """Results by a digest of all their inputs, so that folds and rounds share what no answer has changed."""

    size: int
    _results: dict[Hashable, Any] = field(default_factory=dict)

    def __call__(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        result: Result = self._results.pop(key) if key in self._results else compute()
        self._results[key] = result
        while len(self._results) > self.size:
            del self._results[next(iter(self._results))]
        return result


class Labels(NamedTuple):
    """A target of classes, as the losses take it, and the columns of the context that hold it."""

    y: Floats
    known: Mask
    columns: Sequence[str]


class Regressed(NamedTuple):
    """A feature's regression on the context.

    A class says much of a feature where the other features did not lead one to expect it, and little elsewhere. So the
    classes' probabilities given those others are regressors too, which keeps the imputations compatible with a logistic
    model of the target (Bartlett et al., 2015).
    """

    coef: Floats
    classifier: Floats | None = None
    effects: Floats | None = None

    def predict(self, design: Design) -> Floats:
        if self.classifier is None or self.effects is None:
            return design.times(self.coef)
        expected = loss_named("logistic", len(self.effects)).predict(design.times(self.classifier))
        predicted: Floats = design.times(self.coef) + expected @ self.effects
        return predicted


@dataclass(frozen=True, eq=False)
class Context:
    """One design for all the columns, from which each feature is predicted by ridge regression on the others."""

    encoder: Encoder
    design: Design
    gram: Floats

    @classmethod
    def fit(cls, values: Values, columns: Sequence[Column]) -> Context:
        usable = [column for column in columns if column.role in ("number", "date", "category")]
        ones, schema = np.ones(len(values)), Schema(tuple(usable[-CONTEXT_COLUMNS:]))
        encoder = Encoder.fit(values, schema, most_levels=CONTEXT_LEVELS).flexible(values, ones, most_parts=5)
        encoder = encoder.having([term for term in encoder.terms if term.kind != "days"])
        design = encoder.design(values)
        return cls(encoder, design, design.gram(ones))

    def others(self, name: str) -> Floats:
        """1 for each column of the design that does not come from this column of the table, and 0 for the rest."""
        kept = np.ones(self.design.width)
        for term, at in zip(self.encoder.terms, self.encoder.slices, strict=True):
            kept[at] = name not in term.columns
        return kept

    def regress(self, name: str, responses: Floats, weights: Floats, labels: Labels | None = None) -> Regressed:
        """Weights are between 0 and 1, and most are 1."""
        kept, lighter = np.flatnonzero(self.others(name)), np.flatnonzero(weights < 1)
        gram = self.gram - self.design.take(lighter).gram(1 - weights[lighter])
        penalised = (gram + np.diag(ridge(len(gram), FIRST_PENALTY) + 1e-9 * self.gram.diagonal()))[np.ix_(kept, kept)]
        factor = cholesky(penalised)

        def solve(columns: Floats) -> Floats:
            coef = np.zeros((len(gram), columns.shape[1]))
            coef[kept] = cho_solve((factor, True), self.design.sums(columns * weights[:, None])[kept])
            return coef

        if labels is None:
            return Regressed(solve(responses))
        usable = self.others(name) * np.prod([self.others(own) for own in labels.columns], axis=0)
        some, loss = slice(None, None, 1 + len(weights) // 3000), loss_named("logistic", max(labels.y.shape[1], 2))
        known, penalties = labels.known[some] * 1.0, np.where(usable, FIRST_PENALTY, 1e12)
        classifier = minimise(self.design.take(some), loss, labels.y[some], known, penalties, tolerance=1e-3)[0]
        expected = loss.predict(self.design.times(classifier))
        on_design = solve(expected)  # Frisch-Waugh-Lovell
        apart = expected - self.design.times(on_design)
        weighted = apart.T * weights
        effects = np.linalg.solve(weighted @ apart + 0.1 * np.eye(apart.shape[1]), weighted @ responses)
        return Regressed(solve(responses) - on_design @ effects, classifier, effects)


@dataclass(frozen=True, eq=False)
class CrossFitted:
    """The default model of the target as the table shows it. Each row is predicted by a fit that left its fold out."""

    encoder: Encoder
    coefs: tuple[Floats, ...]  # without each fold, and last with all of them
    rows: Ints  # of the sample, in order
    folds: Ints

    @classmethod
    def fit(
        cls,
        chosen: Selection,
        design: Design,
        loss: Loss,
        y: Floats,
        weights: Floats,
        rows: Ints,
        folds: Ints,
        memo: Memo,
    ) -> CrossFitted:
        """`memo` belongs to this design and these targets. Two audit folds that leave each other out share a fit."""
        penalties = ridge(design.width, chosen.penalties)
        curvature = memo("Hessian", lambda: Curvature.of(design, loss, chosen.start, y, np.ones(len(y)), penalties))

        def fitted(kept: Floats) -> Floats:
            at = objective(design, loss, y, kept, penalties)
            return descend(at, chosen.start, curvature.solve, 200, ROUGH * (10 if design.wide else 1))[0]

        if len(rows) > LONG * design.width:
            folds = np.full(len(rows), -1)
        subsets = [weights * (folds != fold) for fold in range(folds.max(initial=-1) + 1)] + [weights]
        return cls(chosen.encoder, tuple(memo(digest(w), lambda w=w: fitted(w)) for w in subsets), rows, folds)  # type: ignore[misc]

    def scores(self, design: Design, rows: Ints) -> Floats:
        at = np.searchsorted(self.rows, rows).clip(max=len(self.rows) - 1)
        fold = np.where(self.rows[at] == rows, self.folds[at], -1)
        every = design.times(np.hstack(self.coefs)).reshape(len(rows), len(self.coefs), self.coefs[0].shape[1])
        return every[np.arange(len(rows)), fold]
