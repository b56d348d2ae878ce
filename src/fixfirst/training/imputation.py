"""Multiple imputation (Rubin, 1987): rows to train on, drawn from the posterior.

A doubtful feature is drawn, since a mean is no value that it could hold and would flatten the model. A doubtful target
enters as its expectation, in which every loss here is linear.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fixfirst.arrays import Floats, Ints, Mask, lottery
from fixfirst.hyperparameters.values import VALUES
from fixfirst.inference.error_model import ErrorModel, Judged, class_probabilities, moments, with_companions
from fixfirst.inference.labels import class_of
from fixfirst.inference.numbers import NumberModel
from fixfirst.models.encoder import modelled
from fixfirst.models.values import MISSING, Values, stacked
from fixfirst.tables.schema import WEIGHT, Block, Schema

SETTLED = 0.97  # a cell with one exact value this probable needs no second imputation
SLIGHT = 0.05  # in a training set, a class less probable than this gets that weight or no row, at random


@dataclass(frozen=True, eq=False)
class Imputations:
    """A doubtful row appears several times, with weights that add up to 1."""

    values: Values
    targets: Floats  # the probability of each class; or in one column, a number's mean
    variances: Floats  # of a number
    weights: Floats
    of: Ints  # the position of the row

    def __len__(self) -> int:
        return len(self.of)

    def take(self, which: Ints | Mask) -> Imputations:
        arrays = self.targets, self.variances, self.weights, self.of
        return Imputations(self.values.take(which), *(array[which] for array in arrays))  # type: ignore[arg-type]

    @property
    def y(self) -> Floats:
        """As the losses take them: two classes make one column, the second's."""
        return self.targets[:, 1:] if self.targets.shape[1] == 2 else self.targets

    @classmethod
    def certain(cls, values: Values, target: str, classes: Ints | None) -> Imputations:
        """The rows as they stand. One with no target has no weight."""
        if classes is None:
            targets, known = np.nan_to_num(values[target])[:, None], ~values.missing(target)
        else:
            targets = np.eye(len(classes) + 1)[class_of(values[target], classes), :-1]
            known = targets.sum(axis=1) > 0
        return cls(values, targets, np.zeros(len(values)), known * 1.0, np.arange(len(values)))


@dataclass(frozen=True, eq=False)
class Known:
    """The answers, as training takes them."""

    truth: Values
    trusted: Mapping[str, Mask]
    dropped: Mask

    def into(self, rows: Imputations, target: str, classes: Ints | None) -> Imputations:
        order, at = np.argsort(self.truth.rows), np.flatnonzero(np.isin(rows.values.rows, self.truth.rows))
        answer = order[np.searchsorted(self.truth.rows, rows.values.rows[at], sorter=order)]
        arrays = {name: rows.values[name].copy() for name in self.trusted}
        for name, trusted in self.trusted.items():
            arrays[name][at[trusted[answer]]] = self.truth[name][answer[trusted[answer]]]
        targets, variances, weights = rows.targets.copy(), rows.variances.copy(), rows.weights.copy()
        said = self.trusted[target][answer]
        true, here = Imputations.certain(self.truth.take(answer[said]), target, classes), at[said]
        targets[here], variances[here], weights[here] = (
            true.targets,
            0,
            true.weights / np.bincount(rows.of)[rows.of[here]],
        )
        weights[at[self.dropped[answer]]] = 0
        return Imputations(rows.values.having(arrays), targets, variances, weights, rows.of)


def doubtful(judged: Mapping[str, Judged], target: str, height: int) -> Mask:
    """The rows whose features differ from one imputation to the next."""
    unsure = np.zeros(height, bool)
    for posterior, _ in (each for name, each in judged.items() if name != target):
        exact = posterior.probabilities * (1 if posterior.spreads is None else posterior.spreads == 0)
        unsure |= exact.max(axis=1) < SETTLED
    return unsure


def imputations_for(judged: Mapping[str, Judged], target: str, height: int) -> int:
    return int(np.clip(VALUES.imputed_rows / (doubtful(judged, target, height).sum() + 1), 1, VALUES.most_imputations))


def impute(model: ErrorModel, values: Values, judged: Mapping[str, Judged], count: int, seed: int) -> Imputations:
    """`count` imputations of each doubtful row. Their variates are stratified, which cancels most of the noise."""
    target = str(model.schema.target)
    rows = Imputations.certain(values, target, model.classes)
    if target in judged and model.classes is None:
        mean, variance, known = moments(judged[target].posterior)
        rows = replace(rows, targets=np.nan_to_num(mean)[:, None], variances=variance, weights=known * ~np.isnan(mean))
    elif target in judged and model.classes is not None:
        each = class_probabilities(judged[target].posterior, model.classes)
        rows = replace(
            rows, targets=each / np.maximum(each.sum(axis=1, keepdims=True), 1e-300), weights=each.sum(axis=1)
        )
    unsure = np.flatnonzero(doubtful(judged, target, len(values)))
    parts = [rows.of, *[unsure] * (count - 1 if len(unsure) else 0)]
    drawn = [_drawn(model, values, judged, at, turn / count, seed) for turn, at in enumerate(parts)]
    rows = rows.take(np.concatenate(parts))
    return replace(rows, values=stacked(drawn), weights=rows.weights / np.bincount(rows.of)[rows.of])


def _drawn(
    model: ErrorModel, values: Values, judged: Mapping[str, Judged], at: Ints, shift: float, seed: int
) -> Values:
    values, arrays, options = values.take(at), {}, {}
    posteriors = {name: each.posterior.take(at) for name, each in judged.items()}
    for name, posterior in posteriors.items():
        channel, value = (
            (lottery(seed, f"{part} of {name}", values.rows) + shift) % 1 for part in ("channel", "value")
        )
        options[name] = (
            posterior.probabilities.argmax(axis=1) if name == model.schema.target else posterior.sample(channel)
        )
        if isinstance(own := model.models[name], NumberModel):
            arrays[name] = own.draw(posterior, options[name], value)
        else:
            arrays[name] = np.nan_to_num(posterior.at(options[name], posterior.values), nan=MISSING).astype(np.int32)
    return with_companions(values.having(arrays), posteriors, options)


def as_block(rows: Imputations, block: Block, schema: Schema, classes: Ints | None, seed: int) -> Block:
    """The block's rows with the imputed cells and a `_weight`. A doubtful label becomes one row for each class."""
    target = str(schema.target)
    if classes is None:
        rows = replace(rows, values=rows.values.having({target: rows.targets[:, 0]}))
    else:
        uniforms = lottery(seed, "slight", rows.values.rows)[:, None]
        kept = np.maximum(rows.targets, SLIGHT) * (rows.targets > SLIGHT * uniforms)
        at, label = np.nonzero(kept)
        rows = rows.take(at)
        weights = rows.weights * kept[at, label] / kept.sum(axis=1)[at]
        rows = replace(rows, values=rows.values.having({target: classes[label]}), weights=weights)
    rows = rows.take(np.flatnonzero(rows.weights > 0))
    rows, cells = rows.take(np.argsort(rows.of, kind="stable")), []
    for column in (c for c in modelled(schema) if c.role in ("number", "date", "category", "text")):
        array = rows.values[column.name]
        cell = (
            pl.Series(array, nan_to_null=True)
            if column.numeric and column.role == "number"
            else rows.values.text(column, array)
        )
        cells.append(cell.cast(block.schema[column.name], strict=False).alias(column.name))
    return block[rows.of].with_columns(*cells, pl.Series(WEIGHT, rows.weights))


def merged(versions: Block) -> Block:
    """Versions that are alike, as those of an answered row are, would count as several rows in a tree's leaf."""
    return versions.group_by(pl.exclude(WEIGHT), maintain_order=True).agg(pl.col(WEIGHT).sum())
