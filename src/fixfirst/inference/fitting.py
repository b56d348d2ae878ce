"""`fit`: from a study and some answers to an error model. A pure function, which the audit calls for each fold."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from fixfirst.answers import Answers
from fixfirst.arrays import Floats, Ints, Mask
from fixfirst.hyperparameters.values import VALUES
from fixfirst.inference import mixture
from fixfirst.inference.confusion import ClassModel, fit_joint
from fixfirst.inference.decisions import adopted
from fixfirst.inference.discovery import LEARNED, Discovery, discover
from fixfirst.inference.error_model import ErrorModel, Judged, class_inputs, replaced
from fixfirst.inference.evidence import Evidence
from fixfirst.inference.kernels import RowFeatures
from fixfirst.inference.labels import LabelModel, class_of, classes_of, labelled
from fixfirst.inference.numbers import NumberModel, described
from fixfirst.inference.segments import SegmentSearch
from fixfirst.inference.study import Study, read, with_opinions, with_text_repaired
from fixfirst.inference.text import TextRepairs
from fixfirst.models.design import Design
from fixfirst.models.encoder import modelled
from fixfirst.models.losses import loss_named
from fixfirst.models.selection import select
from fixfirst.models.solver import ridge
from fixfirst.models.values import Values, stacked
from fixfirst.patterns import Decisions
from fixfirst.priors.conditional import Context, CrossFitted, Memo, digest
from fixfirst.proposals import Proposals
from fixfirst.tables.schema import ROW, Column


class Given(NamedTuple):
    """What a fit may know besides the table."""

    answers: Answers
    design_weights: Floats
    complete: Mask  # the row's whole batch has come back
    decisions: Decisions
    opinions: Mapping[str, pl.DataFrame]

    def only(self, keep: Mask) -> "Given":
        kept = self.answers.only(keep), self.design_weights[keep], self.complete[keep]
        return Given(*kept, self.decisions, self.opinions)

    def informative(self) -> Floats:
        """Rows that came back only because they were wrong say that a fault exists, and little of how common it is."""
        rounds, corrected = self.answers.rounds, self.answers.corrected()
        with_right_rows = np.isin(rounds, rounds[~corrected & self.answers.said("ok")])
        return np.where(self.complete | with_right_rows, 1.0, VALUES.selected_weight)


class Fit(NamedTuple):
    model: ErrorModel
    evidence: Evidence  # `checked` leaves out the answers that seem to be slips
    of_text: Proposals  # for the sample


class _Found(NamedTuple):
    """A column of numbers after the first pass."""

    discovery: Discovery
    evidence: Evidence  # with the cells repaired that earlier columns' faults span
    cells: mixture.Cells


def fit(study: Study, given: Given, training: Mask) -> Fit:
    """`training` are the sample's rows whose seen target may be learned from."""
    schema, target = study.schema, study.schema.target
    text = study.text.learn(given.answers, given.decisions)
    of_text, evidence = _evidence(study, given, text)
    classes = classes_of(target, evidence) if target and schema.task == "classification" else None
    model = ErrorModel(schema, text, evidence.truth.take(slice(0)), given.decisions, given.opinions, classes)
    faulty = [column for column in modelled(schema) if _faulty(column, evidence)]
    if not faulty:
        return Fit(model, evidence, of_text)
    search = SegmentSearch.of(modelled(schema), evidence.rows)

    found, alone, current = dict[str, _Found](), dict[str, NumberModel](), evidence
    for column in sorted((c for c in faulty if c.role != "category"), key=lambda c: c.name != target):
        if discovery := discover(column, current, current.checked[column.name], study.channels):
            found[column.name] = _Found(
                discovery, current, mixture.Cells.of(current.rows, column.name, discovery.faults)
            )
            alone[column.name] = _number_model(found[column.name], search, given.decisions)[0]
            current = _with_companions(current, discovery, alone[column.name])
    model = replace(model, alone=alone)
    faulty = [c for c in faulty if c.name in found or (c.role == "category" and _faulty(c, current))]

    everything, checked = stacked([evidence.table, evidence.seen]), dict(evidence.checked)
    plugged, height = model.plugged_in(everything), len(evidence.table)
    rows = np.append(evidence.some, np.arange(height, len(everything)))  # `evidence.rows`, among everything
    models: dict[str, NumberModel | LabelModel] = {}

    def add(
        column: Column,
        scores: Floats,
        design: Design,
        features: RowFeatures,
        table: Ints,
        start: tuple[Floats, Floats] | None,
    ) -> None:
        """`scores` and `design` are those of `table`'s rows of the sample, and then of the answers."""
        if (name := column.name) in found:
            mean = scores[np.searchsorted(np.append(table, rows[len(evidence.some) :]), rows), 0]
            models[name], checked[name] = _number_model(
                found[name], search, given.decisions, alone[name], mean, features
            )
        elif label_model := _label_model(column, current, search, scores, design, features, table, start):
            models[name] = replace(label_model, causes=adopted(label_model.causes, column, evidence, given.decisions))

    judged: dict[str, Judged] = {}
    if (
        target
        and schema[target] in faulty
        and (prior := _target_prior(study, plugged.take(slice(height)), classes, training))
    ):
        crossed, penalties = prior
        design = crossed.encoder.design(plugged)
        features = RowFeatures(crossed.encoder, design.take(slice(height, None)), np.append(0, 1 / penalties[1:]))
        start = crossed.coefs[-1], penalties
        add(schema[target], crossed.scores(design, plugged.rows), design, features, np.arange(height), start)
        if target in models:
            model = replace(model, models=dict(models), target_prior=crossed)
            judged = model.judge(evidence.rows) if len(faulty) > 1 else {}
    if others := [column for column in faulty if column.name != target]:
        context, coefs = Context.fit(*model.with_target(plugged.take(rows), judged)), {}
        answered = context.design.take(slice(len(evidence.some), None))
        for column in others:
            name, cells = column.name, plugged[column.name][rows]
            if name in found:
                low, high = alone[name].mixture.prior.knots[[0, -1]]
                responses, known = np.nan_to_num(cells.clip(2 * low - high, 2 * high - low))[:, None], ~np.isnan(cells)
            else:
                own = classes_of(name, current)
                responses = np.eye(len(own) + 1)[class_of(cells, own), :-1]
                known = responses.any(axis=1)
            coefs[name] = context.regress(name, responses, known * 1.0)
            features = RowFeatures(context.encoder, answered, np.append(0, context.others(name)[1:]))
            add(column, context.design.times(coefs[name]), context.design, features, evidence.some, None)
        model = replace(
            model, models=models, context=context.encoder, coefs={n: coefs[n] for n in models if n != target}
        )
    return Fit(model, replace(evidence, checked=checked), of_text)


def _evidence(study: Study, given: Given, text: TextRepairs) -> tuple[Proposals, Evidence]:
    answers, columns, of_text = given.answers, modelled(study.schema), text.propose(study.sample)
    table = read(study.sample, of_text, columns, study.values)
    repaired = with_text_repaired(answers.seen, text.propose(answers.seen))
    seen = Values.of(repaired, columns, table.levels)
    true_cells = (answers.truth[c.name].zip_with(answers.checked[c.name], repaired[c.name]) for c in columns)
    truth = Values.of(repaired.with_columns(true_cells), columns, seen.levels)
    table, seen = (with_opinions(replace(v, levels=truth.levels), given.opinions, columns) for v in (table, seen))
    checked = {column.name: answers.checked[column.name].to_numpy() for column in columns}
    weights = given.design_weights / (given.design_weights.mean() or 1) if len(answers) else given.design_weights
    return of_text, Evidence(study.schema, table, seen, truth, checked, weights, given.informative())


def _faulty(column: Column, evidence: Evidence) -> bool:
    """With no model to serve, a column is worth an error model only once it can show a pattern."""
    if column.role not in ("number", "date", "category"):
        return False
    fewest = 1 if evidence.schema.target else 3 if column.role == "category" else 2
    return bool(evidence.changed(column.name).sum() >= fewest)


def _number_model(
    found: _Found,
    search: SegmentSearch,
    decisions: Decisions,
    alone: NumberModel | None = None,
    mean: Floats | None = None,
    features: RowFeatures | None = None,
) -> tuple[NumberModel, Mask]:
    """Alone, or from there on given the row. Also the answers that it takes for true."""
    discovery, evidence, cells = found
    column, target = discovery.column, str(evidence.schema.target)
    start = mixture.initial(discovery, evidence) if alone is None else alone.mixture
    barred = [column.name, *([target, ROW] if alone is None else [])]  # new rows have no target and no position
    fitted, overlooked = mixture.fitted(start, discovery, evidence, cells, mean, search, barred)
    model = NumberModel(column, fitted, discovery.digits, ())
    if mean is not None and features is not None:
        model = model.with_row(discovery, evidence, cells, mean, features)
    learned = (model.learned or {}).get(LEARNED)
    causes = described(discovery, fitted, evidence, learned.varies_with if learned else None)
    trusted = evidence.checked[column.name] & ~overlooked & ~discovery.mistyped
    return replace(model, causes=adopted(causes, column, evidence, decisions)), trusted


def _with_companions(evidence: Evidence, found: Discovery, model: NumberModel) -> Evidence:
    if all(len(cause.columns) == 1 for cause in model.causes):
        return evidence
    in_table, in_answers = model.posterior(evidence.table), model.posterior(evidence.seen)
    table, seen = evidence.table, evidence.seen
    for k, others in in_table.others.items():
        table = replaced(table, others, in_table.probabilities[:, k] > 0.5)
        seen = replaced(seen, in_answers.others[k], found.causes == k)
    return replace(evidence, table=table, seen=seen)


def _target_prior(
    study: Study, table: Values, classes: Ints | None, training: Mask
) -> tuple[CrossFitted, Floats] | None:
    target = str(study.schema.target)
    names = () if classes is None else tuple(table.levels[target].gather(classes))
    loss = loss_named("linear" if classes is None else "logistic", len(names))

    def prepared() -> tuple:  # type: ignore[type-arg]
        encoder = replace(study.encoder(table, np.ones(len(table))), classes=names)
        y, known = encoder.targets(table)
        chosen = select(encoder, table, loss, y, known * 1.0, study.wide_penalty)
        return chosen, chosen.encoder.design(table), y, known, Memo(24)

    if len(names) == 1:
        return None
    key = names, digest(*(table[column.name] for column in modelled(study.schema)))
    chosen, design, y, known, memo = study.memo(key, prepared)
    crossed = CrossFitted.fit(chosen, design, loss, y, known * training * 1.0, table.rows, study.folds, memo)
    return crossed, ridge(design.width, chosen.penalties)


def _label_model(
    column: Column,
    evidence: Evidence,
    search: SegmentSearch,
    scores: Floats,
    design: Design,
    features: RowFeatures,
    table: Ints,
    own: tuple[Floats, Floats] | None,
) -> LabelModel | None:
    """`own` are the coefficients and the penalties of the target's model."""
    name, classes = column.name, classes_of(column.name, evidence)
    usable = evidence.checked[name] & (class_of(evidence.truth[name], classes) < len(classes))
    if len(classes) < 2 or not (usable & evidence.changed(name)).any():
        return None
    rows, start, kept = labelled(name, classes, evidence, table, usable)
    answers = len(table) + np.flatnonzero(usable)
    at = np.append(np.searchsorted(table, kept), answers)
    prior, offset, refitted = class_inputs(scores[at], design.take(at), target=own is not None)
    if own is not None and not design.wide:
        joint, model = start._replace(coef=own[0]), ClassModel(refitted, offset, own[1], 1.0)
    else:
        zero = np.zeros((refitted.width, prior.shape[1]))
        joint, model = start._replace(coef=zero), ClassModel(refitted, offset, np.full(refitted.width, 0.3))
    if any(confusion.coef.size for confusion in joint.confusions):
        joint = fit_joint(joint, model, rows, [s for s in search.segments if s.column.name != name])
    both = prior[len(kept) :], (offset + refitted.times(joint.coef))[len(kept) :]
    return LabelModel.fit(column, classes, joint, evidence, usable, both, features.take(np.flatnonzero(usable)))
