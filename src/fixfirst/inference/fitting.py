"""`fit`: from a study and some answers to an error model. A pure function, which the audit calls for each fold."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from fixfirst.arrays import Floats, Ints, Mask
from fixfirst.hyperparameters.values import VALUES
from fixfirst.inference import mixture
from fixfirst.inference.confusion import ClassModel, fit_joint, left_out, refitted
from fixfirst.inference.decisions import adopted
from fixfirst.inference.discovery import LEARNED, Discovery, discover
from fixfirst.inference.error_model import (
    RECALIBRATED,
    ErrorModel,
    class_inputs,
    class_probabilities,
    moments,
    replaced,
)
from fixfirst.inference.evidence import Evidence
from fixfirst.inference.given import Given, gather, without_units
from fixfirst.inference.kernels import RowFeatures
from fixfirst.inference.labels import LabelModel, class_of, classes_of, labelled
from fixfirst.inference.numbers import NumberModel, described
from fixfirst.inference.own import TextStage, with_own_channels
from fixfirst.inference.segments import SegmentSearch
from fixfirst.inference.study import Study
from fixfirst.models.design import Design
from fixfirst.models.encoder import modelled
from fixfirst.models.values import Values, stacked
from fixfirst.patterns import Decisions
from fixfirst.priors.conditional import Context, Labels
from fixfirst.proposals import Proposals, no_proposals
from fixfirst.tables.schema import ROW, Block, Column


class Fit(NamedTuple):
    model: ErrorModel
    evidence: Evidence  # `checked` leaves out the answers that seem to be slips
    sample: Block

    @property
    def of_text(self) -> Proposals:
        return self.model.text.propose(self.sample)


def fit(study: Study, given: Given, training: Mask) -> Fit:
    """`training` are the sample's rows whose seen target may be learned from."""
    schema, target = study.schema, study.schema.target
    single = without_units(given.answers, schema)
    text = with_own_channels(study.text.learn(single, given.decisions), study, single, given.decisions)
    whole = _gathered(study, given, text)
    # A row that was joined to the wrong record teaches nothing of single cells. Training weighs such rows down.
    evidence = replace(whole, checked={n: said & ~whole.mismatched for n, said in whole.checked.items()})
    classes = classes_of(target, evidence) if target and schema.task == "classification" else None
    model = ErrorModel(schema, text, evidence.truth.take(slice(0)), given.decisions, given.opinions, classes)
    faulty = sorted((c for c in modelled(schema) if _faulty(c, evidence)), key=lambda column: column.name != target)
    if not faulty:
        return Fit(model, whole, study.sample)
    fitter = _Fitter(study, given.decisions, evidence, SegmentSearch.of(modelled(schema), evidence.rows))
    for column in (column for column in faulty if column.role != "category"):
        fitter.alone(column)
    model = replace(model, alone={name: found.model for name, found in fitter.found.items()})
    faulty = [c for c in faulty if c.name in fitter.found or (c.role == "category" and _faulty(c, fitter.evidence))]
    plugged = model.plugged_in(stacked([evidence.table, evidence.seen]))
    if faulty and faulty[0].name == target:
        model = fitter.target(model, faulty.pop(0), plugged, training)
    if faulty:
        model = fitter.features(model, faulty, plugged.take(fitter.learning_rows))
    trusted = {name: said | (whole.checked[name] & whole.mismatched) for name, said in fitter.trusted.items()}
    return Fit(model, replace(whole, checked={**whole.checked, **trusted}), study.sample)


def _gathered(study: Study, given: Given, text: TextStage) -> Evidence:
    """Repairing the sample's text is most of a round with no target, so only what is judged by value is repaired."""
    if study.schema.target or given.opinions:
        return gather(study, given, text, text.propose(study.sample))
    evidence = gather(study, given, text, no_proposals())
    columns = [column for column in modelled(study.schema) if column.role in ("number", "date", "category")]
    if any(_faulty(column, evidence) for column in columns):
        return gather(study, given, text, text.propose(study.sample, only=[column.name for column in columns]))
    return evidence


def _faulty(column: Column, evidence: Evidence) -> bool:
    """With no model to serve, a column is worth an error model only once it can show a pattern."""
    if column.role not in ("number", "date", "category"):
        return False
    fewest = 1 if evidence.schema.target else 3 if column.role == "category" else 2
    return bool(evidence.changed(column.name).sum() >= fewest)


class _Found(NamedTuple):
    """A column of numbers, judged by its own values."""

    discovery: Discovery
    evidence: Evidence
    cells: mixture.Cells
    model: NumberModel


@dataclass(eq=False)
class _Fitter:
    study: Study
    decisions: Decisions
    evidence: Evidence  # with the cells repaired that earlier columns' faults span
    search: SegmentSearch
    found: dict[str, _Found] = field(default_factory=dict)
    trusted: dict[str, Mask] = field(default_factory=dict)

    @property
    def learning_rows(self) -> Ints:
        """`evidence.rows`, among the sample's rows followed by the answers."""
        return np.append(self.evidence.some, len(self.evidence.table) + np.arange(len(self.evidence.seen)))

    def alone(self, column: Column) -> None:
        evidence, name = self.evidence, column.name
        if (discovery := discover(column, evidence, evidence.checked[name], self.study.channels)) is None:
            return
        measured = mixture.is_measured(discovery, evidence)
        start = NumberModel(column, mixture.initial(discovery, evidence, measured=measured), discovery.digits, ())
        found = _Found(discovery, evidence, mixture.Cells.of(evidence.rows, name, discovery.faults), start)
        self.found[name] = found = found._replace(model=self._number(found, None, None))
        if any(len(cause.columns) > 1 for cause in found.model.causes):
            in_table, in_answers = (found.model.posterior(rows) for rows in (evidence.table, evidence.seen))
            for k, others in in_table.others.items():
                table = replaced(self.evidence.table, others, in_table.probabilities[:, k] > 0.5)
                seen = replaced(self.evidence.seen, in_answers.others[k], discovery.causes == k)
                # Nor is a companion's level learned alone from the rows whose number the fault did not explain.
                rest = {o: evidence.checked[o] & ~evidence.changed(name) for o in others if o in table.levels}
                self.evidence = replace(
                    self.evidence, table=table, seen=seen, checked={**self.evidence.checked, **rest}
                )

    def target(self, model: ErrorModel, column: Column, plugged: Values, training: Mask) -> ErrorModel:
        """`plugged` are the sample's rows, and then the answers."""
        name, height = column.name, len(self.evidence.table)
        if len(model.class_names) == 1:
            return model
        table, fitted = plugged.take(slice(height)), model
        for _ in range(2):
            prior, penalties = self.study.target_prior(table, model.class_names, training)
            design = prior.encoder.design(plugged)
            scores = prior.scores(design, plugged.rows)
            features = RowFeatures(prior.encoder, design.take(slice(height, None)), _variances(penalties))
            own: NumberModel | LabelModel | None
            if name in self.found:
                own = self._number(self.found[name], scores[self.learning_rows, 0], features)
            else:
                own = self._labels(column, scores, design, features, np.arange(height), (prior.coefs[-1], penalties))
            if own is None:
                break
            fitted = replace(model, models={name: own}, target_prior=prior)
            if not _contaminated(own):
                break
            table = table.having({name: moments(fitted.judge(self.evidence.table)[name].posterior)[0]})
        return fitted

    def features(self, model: ErrorModel, columns: list[Column], plugged: Values) -> ErrorModel:
        """`plugged` are `evidence.rows`."""
        judged, target, labels = model.judge(self.evidence.rows), str(model.schema.target), None
        context = Context.fit(*model.with_target(plugged, judged))
        if model.classes is not None and 1 < len(model.classes) <= RECALIBRATED:
            each: Floats = np.eye(len(model.classes) + 1)[class_of(plugged[target], model.classes), :-1]
            each = class_probabilities(judged[target].posterior, model.classes) if target in judged else each
            own = [name for name in context.encoder.schema.names if name.split("\0")[0] == target]
            labels = Labels(each[:, len(model.classes) == 2 :], each.sum(axis=1) > 0.5, own)
        design, models, coefs = context.design, dict(model.models), {}
        answered = design.take(slice(len(self.evidence.some), None))
        for column in columns:
            name, cells = column.name, plugged[column.name]
            features = RowFeatures(context.encoder, answered, np.append(0, context.others(name)[1:]))
            if found := self.found.get(name):
                low, high = found.model.mixture.prior.knots[[0, -1]]
                responses = np.nan_to_num(cells.clip(2 * low - high, 2 * high - low))[:, None]
                coefs[name] = context.regress(name, responses, ~np.isnan(cells) * 1.0, labels)
                models[name] = self._number(found, coefs[name].predict(design)[:, 0], features)
            else:
                classes = classes_of(name, self.evidence)
                responses = np.eye(len(classes) + 1)[class_of(cells, classes), :-1]
                coef = context.regress(name, responses, responses.sum(axis=1), labels)
                if levels := self._labels(column, coef.predict(design), design, features, self.evidence.some, None):
                    models[name], coefs[name] = levels, coef
        return replace(model, models=models, context=context.encoder, coefs=coefs)

    def _number(self, found: _Found, mean: Floats | None, features: RowFeatures | None) -> NumberModel:
        """Alone, or from there on given the row."""
        discovery, evidence, cells, model = found
        column, target = discovery.column, str(evidence.schema.target)
        barred = [column.name, *([target, ROW] if mean is None else [])]  # new rows have no target and no position
        fitted, overlooked = mixture.fitted(model.mixture, discovery, evidence, cells, mean, self.search, barred)
        self.trusted[column.name] = evidence.checked[column.name] & ~overlooked & ~discovery.mistyped
        model = replace(model, mixture=fitted)
        if mean is not None and features is not None:
            model = model.with_row(discovery, evidence, cells, mean, features)
        learned = (model.learned or {}).get(LEARNED)
        causes = described(discovery, fitted, evidence, learned.varies_with if learned else None)
        return replace(model, causes=adopted(causes, column, evidence, self.decisions))

    def _labels(
        self,
        column: Column,
        scores: Floats,
        design: Design,
        features: RowFeatures,
        table: Ints,
        own: tuple[Floats, Floats] | None,
    ) -> LabelModel | None:
        """`scores` and `design` are those of the sample's rows at `table`, and then of the answers.

        `own` are the coefficients and the penalties of the target's model.
        """
        evidence, name = self.evidence, column.name
        classes = classes_of(name, evidence)
        usable = evidence.checked[name] & (class_of(evidence.truth[name], classes) < len(classes))
        if len(classes) < 2 or not (usable & evidence.changed(name)).any():
            return None
        prior, offset, inputs = class_inputs(scores, design, target=own is not None)
        answers, whole = len(table) + np.flatnonzero(usable), own if not design.wide else None
        coef, penalties = whole or (np.zeros((inputs.width, prior.shape[1])), np.full(inputs.width, 0.3))
        rows, confusions, kept = labelled(name, classes, evidence, table, usable, VALUES.learning_rows)

        def class_model(kept: Ints) -> ClassModel:
            at = np.append(kept, answers)
            return ClassModel(inputs.take(at), offset[at], penalties, scale_free=whole is not None)

        joint = fit_joint(coef, confusions, class_model(kept), rows, self.search.without(name))
        if whole and len(kept) < len(table):  # its coefficients are the model's, so they get every row
            rows, _, kept = labelled(name, classes, evidence, table, usable, len(table) * len(classes))
            joint = refitted(joint, coef, class_model(kept), rows)
        both = (
            prior[answers],
            left_out(joint, coef, class_model(kept), rows)
            if joint.rates
            else offset[answers] + inputs.take(answers).times(joint.coef),
        )
        model = LabelModel.fit(column, classes, joint, evidence, usable, both, features.take(np.flatnonzero(usable)))
        return replace(model, causes=adopted(model.causes, column, evidence, self.decisions))


def _variances(penalties: Floats) -> Floats:
    """Errors may vary as the seen target does, or with any column: half of the prior goes to each."""
    variances = 1 / penalties[1:]
    return np.append(0, variances + variances.mean() if len(variances) else variances)


def _contaminated(model: NumberModel | LabelModel) -> bool:
    """Did noise that only the row reveals go into the prior? It is then refitted to the posterior means."""
    return (
        isinstance(model, NumberModel) and model.mixture.errors is not None and int(model.causes[0].examples.sum()) > 2
    )
