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
from fixfirst.tables.schema import Block
from fixfirst.training.imputation import Imputations

# The probability of each class, or a number in one column. As many columns again may mark the class that is chosen.
Predictor = Callable[[Values], Floats]


class Fold(NamedTuple):
    fit: Fit
    given: Given
    answers: Mask  # that it held out
    rows: Mask  # of the sample, that it held out
    training: Mask
    judged: bool  # do its rows count in the score?


def error_models(study: Study, given: Given, folds: Folds) -> list[Fold]:
    of_answers, found = folds.of(given.answers.seen), []
    for fold in folds.numbers:
        others, training = given.only(of_answers != fold), folds.training(fold)
        own = of_answers == fold, folds.of_sample == fold
        found.append(Fold(fit(study, others, training), others, *own, training, fold in folds.judged))
    return found


class Judgement(NamedTuple):
    """One fold's rows as it imputes them, and its model. Classes are the fold's own."""

    table: Imputations
    answers: Imputations
    held: Mask  # of the answers
    classes: tuple[str, ...]
    predict: Predictor | None  # None: the fold does not count in the score
    probabilities: bool = True  # or do the predictions only rank and choose classes?


def as_classes(probabilities: Floats, own: Sequence[str], classes: Sequence[str]) -> Floats:
    """A class that only the held-out answers bring in has no probability."""
    if not classes:
        return probabilities
    same = np.array(own)[:, None] == np.array(classes)
    return np.hstack([part @ same for part in np.split(probabilities, probabilities.shape[1] // len(own), axis=1)])


def held_out(
    judgements: Sequence[Judgement],
    true: Imputations,
    classes: tuple[str, ...],
    answers: Block,
    folds: Folds,
    audit: Audit,
    height: int,
) -> tuple[HeldOut, Imputations]:
    """`true` are the answered rows. Also returns their held-out imputations, on the same levels and classes."""
    parts: list[list[Predicted]] = [[], [], []]
    imputed, in_table, in_answers = [], np.zeros(len(folds.rows), bool), np.zeros(answers.height, bool)
    for each in judgements:
        table, unseen = (
            replace(r, targets=as_classes(r.targets, each.classes, classes)) for r in (each.table, each.answers)
        )
        imputed.append(unseen)
        if each.predict is None:
            continue
        in_table[table.of], in_answers[each.held] = True, True
        for part, rows in zip(parts, (table, unseen, true.take(each.held[true.of])), strict=True):
            predictions = as_classes(each.predict(rows.values), each.classes, classes)
            part.append(Predicted(predictions, rows.targets, rows.variances, rows.weights, rows.of))
    none = Predicted(true.targets[:0], true.targets[:0], true.variances[:0], true.weights[:0], true.of[:0])
    sample, guessed, seen = (Predicted.joined(part or [none]) for part in parts)
    held = HeldOut(
        sample.among(in_table),
        guessed.among(in_answers),
        seen.among(in_answers),
        audit=Audit(audit.weights[in_answers], audit.by_lot[in_answers], audit.unsettled),
        clusters=folds.clusters[in_table],
        height=height * float(in_table.mean()),
        answer_clusters=folds.cluster(answers)[in_answers],
        periods=None if folds.split.time is None else folds.of_sample[in_table],
        probabilities=judgements[0].probabilities,
        inflation=folds.inflation,
    )
    return held, _joined(imputed, true)


def _joined(parts: list[Imputations], like: Imputations) -> Imputations:
    levels, values = like.values.levels, []
    for rows in parts:
        values.append(rows.values.coded_as(levels))
        levels = values[-1].levels
    names = "targets", "variances", "weights", "of"
    return Imputations(stacked(values), *(np.concatenate([getattr(rows, name) for rows in parts]) for name in names))
