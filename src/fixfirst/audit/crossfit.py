"""Cross-fitting the whole: for each fold, an error model and a model that saw none of its answers at any stage."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fixfirst.arrays import Floats, Mask
from fixfirst.audit.draws import Audit
from fixfirst.audit.estimates import HeldOut, Predicted
from fixfirst.audit.folds import Folds
from fixfirst.inference.fitting import Fit, fit
from fixfirst.inference.given import Given
from fixfirst.inference.study import Study
from fixfirst.models.values import Values, stacked
from fixfirst.training.imputation import Imputations

Predictor = Callable[[Values], Floats]  # the probability of each class, or a number in one column


class Fold(NamedTuple):
    fit: Fit
    given: Given
    answers: Mask  # that it held out
    rows: Mask  # of the sample, that it judges
    training: Mask


def error_models(study: Study, given: Given, folds: Folds) -> list[Fold]:
    of_answers, of_rows, found = folds.of(given.answers.rows), folds.of(folds.rows), []
    for fold in folds.judged:
        others, training = given.only(of_answers != fold), folds.training(fold)
        found.append(Fold(fit(study, others, training), others, of_answers == fold, of_rows == fold, training))
    return found


class Judgement(NamedTuple):
    """One fold's rows as it imputes them, and its model. Classes are the fold's own."""

    table: Imputations
    answers: Imputations
    classes: tuple[str, ...]
    predict: Predictor


def _as_classes(probabilities: Floats, own: Sequence[str], classes: Sequence[str]) -> Floats:
    """A class that only the held-out answers bring in has no probability."""
    return probabilities @ (np.array(own)[:, None] == np.array(classes)) if classes else probabilities


def held_out(
    judgements: Sequence[Judgement],
    true: Imputations,
    classes: tuple[str, ...],
    of_answers: Sequence[Mask],
    folds: Folds,
    audit: Audit,
    height: int,
) -> tuple[HeldOut, Imputations]:
    """`true` are the answered rows. Also returns their held-out imputations, on the same levels and classes."""
    parts: list[list[Predicted]] = [[], [], []]
    imputed = []
    for each, held in zip(judgements, of_answers, strict=True):
        table, answers = (
            replace(r, targets=_as_classes(r.targets, each.classes, classes)) for r in (each.table, each.answers)
        )
        for part, rows in zip(parts, (table, answers, true.take(held[true.of])), strict=True):
            predictions = _as_classes(each.predict(rows.values), each.classes, classes)
            part.append(Predicted(predictions, rows.targets, rows.variances, rows.weights, rows.of))
        imputed.append(answers)
    levels = true.values.levels
    for at, rows in enumerate(imputed):
        imputed[at] = replace(rows, values=rows.values.coded_as(levels))
        levels = imputed[at].values.levels
    arrays = (
        np.concatenate([getattr(rows, name) for rows in imputed]) for name in ("targets", "variances", "weights", "of")
    )
    joined = Imputations(stacked([rows.values for rows in imputed]), *arrays)
    sample, unseen, seen = map(Predicted.joined, parts)
    return HeldOut(sample, unseen, seen, audit, folds.clusters, height), joined
