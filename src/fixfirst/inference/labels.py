"""The posterior of a column of classes: the target's labels, or a category among the features.

The confusion model (see `confusion`) proposes a posterior from the whole table. The learned channel is a conditional
logit on the answers, averaged over five priors: that the proposal is right; that it is nearly right; that the errors
leave each row's class probabilities as they are; that the cell is probably right; and that errors lie among close
calls. A Gaussian process over the rest of the row then takes up what is left.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fixfirst.arrays import Floats, Ints, Mask, lottery
from fixfirst.hyperparameters.values import VALUES
from fixfirst.inference.confusion import Confusion, Joint, Labelled, copying_rate, log_probabilities
from fixfirst.inference.evidence import Evidence, opinions_of
from fixfirst.inference.kernels import RowFeatures
from fixfirst.inference.logit import averaged, fit_logit, log_softmax, normalised, softmax
from fixfirst.inference.posterior import NO_CAUSE, Cause, Posterior
from fixfirst.inference.segments import indicators
from fixfirst.models.design import Design
from fixfirst.models.solver import descend
from fixfirst.models.values import MISSING, Values
from fixfirst.tables.schema import Column

FLOOR = -8.0  # on a log probability that is used as a feature
UNPROVEN = 4.0  # the log odds against the confusion model, where the table shows no noise of its own
FEW = 4.0  # answers
MOST_CELLS = 40  # pairs of a seen and a true class with a coefficient of their own
ROW_GRID = {0.0: 0.6, 0.1: 0.22, 0.3: 0.12, 1.0: 0.04, 3.0: 0.015, 10.0: 0.005}  # the process's variance, and its prior


class Hypothesis(NamedTuple):
    """A prior's probability, and its mean and standard deviation for each kind of coefficient."""

    probability: float
    proposal: tuple[float, float]  # of the confusion model's log posterior
    unbiased: tuple[float, float]  # of the log posterior under errors that leave P(class | row) as it is
    prior: tuple[float, float]  # of the log probability given the rest of the row
    agreement: tuple[float, float]  # of a class's being the one that a source gave
    close: tuple[float, float]  # of the same, times how close a call the row is
    cells: tuple[float, float]  # of a class, or of a pair of a seen and a true class


HYPOTHESES = (
    Hypothesis(0.25, (1, 0), (0, 0), (0, 0), (0, 0), (0, 0), (0, 0)),
    Hypothesis(0.15, (1, 0.15), (0, 0), (0, 0.2), (0, 0.5), (0, 0.5), (0, 0.4)),
    Hypothesis(0.25, (0, 0), (1, 0), (0, 0), (0, 0), (0, 0), (0, 0)),
    Hypothesis(0.25, (0, 0), (0, 0), (0.45, 0.35), (2, 1.5), (0, 0.5), (0, 0.7)),
    Hypothesis(0.1, (0, 0), (0, 0), (0.2, 0.35), (4, 1.5), (-3.5, 1.5), (0, 0.7)),
)


def classes_of(name: str, evidence: Evidence) -> Ints:
    """The codes of the levels that are classes, in the order of their names.

    A rare level that no answer confirms is none, once there are many such or an answer has corrected one.
    """
    levels, checked = evidence.table.levels[name], evidence.checked[name]
    seen, truth = evidence.seen[name][checked], evidence.truth[name][checked]
    table, confirmed, corrected = (
        np.bincount(codes + 1, minlength=len(levels) + 1)[1:]
        for codes in (evidence.table[name], truth, seen[seen != truth])
    )
    rare = (table < min(5, len(evidence.table) / 100)) & (confirmed == 0)
    junk = (rare & (rare.sum() > 5 or corrected[rare].any())) | (table + confirmed / 2 < 1)
    kept = ~junk if (~junk).sum() >= 2 else table + confirmed > 0
    if name != evidence.schema.target:
        kept[np.argsort(-(table + confirmed) * kept, kind="stable")[VALUES.most_classes :]] = False
    order: Ints = levels.arg_sort().to_numpy()
    return order[kept[order]]


def class_of(codes: Ints, classes: Ints) -> Ints:
    """Each code's place among the classes; their number for any other."""
    places = np.full(max(codes.max(initial=0), classes.max(initial=0)) + 2, len(classes))
    places[classes] = np.arange(len(classes))
    classes_seen: Ints = places[codes]
    return classes_seen


def sources(values: Values, name: str, classes: Ints) -> list[Ints]:
    return [class_of(values[each], classes) for each in (name, *opinions_of(values, name).values())]


def labelled(
    name: str, classes: Ints, evidence: Evidence, table: Ints, usable: Mask, count: int
) -> tuple[Labelled, tuple[Confusion, ...], Ints]:
    """About `count` rows to fit the confusions to, the confusions shown, and the rows' places in `table`.

    Rare classes are sampled more densely, and weighted back.
    """
    seen = class_of(evidence.table[name][table], classes)
    counts = np.bincount(seen, minlength=len(classes) + 1) + 1
    share = np.minimum(1, count / len(classes) / counts)[seen]
    kept = np.flatnonzero(lottery(0, "learning", evidence.table.rows[table]) < share)
    values = evidence.stacked(table[kept], usable)
    labels, truth = sources(values, name, classes), class_of(evidence.truth[name][usable], classes)
    frequencies, weights = counts[:-1] / counts[:-1].sum(), (evidence.design_weights * evidence.informative)[usable]
    shown, *opinions = (each[len(kept) :] for each in labels)
    confusions = [Confusion.shown(shown, truth, weights, frequencies, any_=False)]
    for said in opinions:
        copying = copying_rate(said, shown, truth, weights, len(classes))
        confusions.append(replace(Confusion.shown(said, truth, weights, frequencies, any_=True), copying=copying))
    return Labelled(values, labels, 1 / share[kept], truth, evidence.informative[usable]), tuple(confusions), kept


@dataclass(frozen=True, eq=False)
class LabelModel:
    column: Column
    classes: Ints  # codes of levels
    joint: Joint
    tables: Sequence[Floats]  # for each source: coefficients by seen classes (and none) by true classes
    corrections: Sequence[tuple[float, Floats]]
    row_coef: Floats | None
    causes: tuple[Cause, ...]
    cause_of: Ints  # seen by true
    target: bool
    fills: bool  # do the answers mostly fill its gaps?
    redrawn: float  # under unbiased errors: the share of labels that are a fresh draw from P(class | row)

    @classmethod
    def fit(
        cls,
        column: Column,
        classes: Ints,
        joint: Joint,
        evidence: Evidence,
        usable: Mask,
        scores: tuple[Floats, Floats],
        rows: RowFeatures,
    ) -> LabelModel:
        """`scores` are, for the usable answers, the out-of-fold ones and the joint fit's."""
        name, size, values = column.name, len(classes), evidence.seen.take(usable)
        truth, labels = class_of(evidence.truth[name][usable], classes), sources(values, name, classes)
        # A picked row counts in full unless the table's model finds its label all but impossible.
        plausible = np.exp(log_probabilities(scores[0]))[np.arange(len(truth)), labels[0].clip(max=size - 1)]
        weights = np.maximum(evidence.judging[usable], evidence.informative[usable] * (10 * plausible).clip(max=1))
        gaps = evidence.checked[name] & evidence.seen.missing(name)
        fills = bool((gaps & evidence.changed(name)).sum() > gaps.sum() / 2)
        tables = [_tables(seen, truth, size, intercepts=not at) for at, seen in enumerate(labels)]
        causes, cause_of = _causes(column, classes, evidence, usable, joint.confusions[0])
        shares = np.geomspace(0.005, 1, 16)
        logs = [weights @ _unbiased(labels[0], scores[0], share)[np.arange(len(truth)), truth] for share in shares]
        redrawn, target = float(normalised(logs) @ shares), name == evidence.schema.target
        model = cls(column, classes, joint, tables, (), None, causes, cause_of, target, fills, redrawn)
        dense = model._dense(values, labels, *scores)
        features = np.concatenate([dense, *(table[:, seen] for table, seen in zip(tables, labels, strict=True))])
        fits = []
        for h in HYPOTHESES:
            priors = [
                h.proposal,
                h.unbiased,
                h.prior,
                (0, h.prior[1]),
                h.close,
                *[(0, h.agreement[1])] * (len(dense) - 5),
            ]
            for table, confusion in zip(tables, joint.confusions, strict=True):
                own = 1 - confusion.copying
                priors += [(own * mean, own * sd) for mean, sd in (h.agreement, *[h.cells] * (len(table) - 1))]
            fits.append(fit_logit(features.transpose(1, 2, 0), 0 * dense[0], truth, weights, *np.transpose(priors)))
        # The proposal is believed as far as the table itself shows noise. Each rate that was fitted to these
        # answers flatters its hypothesis by about half a nat.
        standing = float(np.clip(joint.support, 0, UNPROVEN + 1)) - UNPROVEN - joint.rates / 2
        # And a handful of answers is no ground for moving the model at all.
        thin = 2 * max(FEW - float(weights.sum()), 0)
        log_priors = [
            np.log(h.probability) + standing * h.proposal[0] + (thin - 0.5) * h.unbiased[0] for h in HYPOTHESES
        ]
        model = replace(model, corrections=averaged(fits, log_priors))
        some = np.sort(np.argsort(lottery(0, "kernel", values.rows))[: VALUES.kernel_rows])
        before = model._log_posterior(values, *scores)[some]
        return replace(model, row_coef=_process(before, truth[some], weights[some], rows.take(some)))

    def _dense(self, values: Values, labels: Sequence[Ints], prior: Floats, joint: Floats) -> Floats:
        """Features by rows by classes."""
        agrees = [seen[:, None] == np.arange(len(self.classes)) for seen in labels]
        own = np.maximum(log_probabilities(prior), FLOOR)
        # With two classes, the rest of the row may say more of one seen label than of the other.
        contrast = own * (labels[0][:, None] - 0.5) * (len(self.classes) == 2) * (labels[0][:, None] < 2)
        close = agrees[0] * (1 - np.exp(2 * own).sum(axis=1, keepdims=True)) / (1 - 1 / len(self.classes))
        pairs = zip(agrees, self.joint.confusions, strict=True)
        placed = [same * z[:, None] for same, c in pairs for z in indicators(c.segments, values).T[1:]]
        proposal = np.maximum(self.joint.log_posterior(joint, labels, values), FLOOR)
        return np.array([proposal, _unbiased(labels[0], prior, self.redrawn), own, contrast, close, *placed])

    def _log_posterior(self, values: Values, prior: Floats, joint: Floats) -> Floats:
        labels = sources(values, self.column.name, self.classes)
        dense, mixed = self._dense(values, labels, prior, joint), np.zeros((len(values), len(self.classes)))
        for weight, coef in self.corrections:
            own, *rest = np.split(coef, np.cumsum([len(dense), *map(len, self.tables)])[:-1])
            looked_up = (np.tensordot(c, t, 1)[seen] for c, t, seen in zip(rest, self.tables, labels, strict=True))
            mixed += weight * softmax(sum(looked_up, np.tensordot(own, dense, 1)))
        return np.log(mixed + 1e-300)

    def posterior(self, values: Values, prior: Floats, joint: Floats, design: Design) -> Posterior:
        """Option 0 is the cell as it stands, and the classes follow."""
        codes, size = values[self.column.name], len(self.classes)
        seen, scores = class_of(codes, self.classes), self._log_posterior(values, prior, joint)
        each = softmax(scores if self.row_coef is None else scores + design.times(self.row_coef))
        if not self.target:  # a rare level of a feature is a level, and a gap may be a true one
            each[(seen == size) & ((codes != MISSING) | (not self.fills))] = 0
        each[seen[:, None] == np.arange(size)] = 0
        options = np.column_stack([np.where(codes == MISSING, np.nan, codes), np.tile(self.classes, (len(seen), 1))])
        causes = np.column_stack([np.full(len(seen), NO_CAUSE), self.cause_of[seen]])
        return Posterior(np.column_stack([(1 - each.sum(axis=1)).clip(0), each]), options, causes)


def _unbiased(seen: Ints, scores: Floats, redrawn: float) -> Floats:
    """Log probabilities, up to a constant for a row with no label."""
    p = np.exp(log_probabilities(scores))
    mixed: Floats = (1 - redrawn) * (seen[:, None] == np.arange(p.shape[1])) + redrawn * p
    return np.log(mixed + float(np.exp(FLOOR)))


def _tables(seen: Ints, truth: Ints, size: int, *, intercepts: bool) -> Floats:
    """Agreement with the seen class, each true class, and the commonest pairs of the two."""
    counts = np.bincount(seen * size + truth, minlength=(size + 1) * size) + (size == 2)
    cells = np.argsort(-counts, kind="stable")[: min(MOST_CELLS, int((counts > 0).sum()))]
    pairs = (cells[:, None] == np.arange(len(counts))).reshape(-1, size + 1, size)
    classes = np.tile(np.eye(size)[:, None, :], (1, size + 1, 1))[: size * intercepts]
    return np.concatenate([np.eye(size + 1, size)[None], classes, pairs])


def _process(before: Floats, truth: Ints, weights: Floats, rows: RowFeatures) -> Floats | None:
    """Coefficients of the row's design that add to the log posterior. One Laplace step chooses their variance."""
    p, hit = np.exp(before), np.eye(before.shape[1])[truth]
    residuals, curvature = (hit - p) * weights[:, None], p * (1 - p) * weights[:, None] + 1e-9
    root = np.sqrt(curvature.sum(axis=1) + 0.01)  # the curvature is taken as a product of a row's and a class's
    by_class, taus = curvature.sum(axis=0) / (root @ root), np.array(list(ROW_GRID))[:, None, None]
    scaled: Floats = residuals / root[:, None]
    spectra, logs = rows.spectra(scaled, root), []
    for spectrum in spectra:
        scores, spread = spectrum.vectors.T @ scaled, taus * spectrum.values[:, None]
        each = scores**2 * spread / (1 + spread * by_class) - np.log1p(spread * by_class)
        logs.append(
            each.sum(axis=(1, 2)) / 2 * (1 - 1 / len(by_class)) + np.log(list(ROW_GRID.values())) + spectrum.log_prior
        )
    posterior, coef = normalised(np.array(logs)), None
    for spectrum, weight in zip(spectra, posterior, strict=True):
        if (present := weight[1:].sum()) < 0.05:
            continue
        tau = float(np.exp(weight[1:] @ np.log(taus[1:, 0, 0]) / present)) * (1 - 1 / len(by_class))
        basis = spectrum.vectors * np.sqrt(tau * spectrum.values) / root[:, None]

        def at(point: Floats, basis: Floats = basis) -> tuple[float, Floats]:
            after = log_softmax(before + basis @ point)
            value = np.vdot(point, point) / 2 - weights @ after[np.arange(len(truth)), truth]
            return float(value), point + basis.T @ ((np.exp(after) - hit) * weights[:, None])

        steps = 1 / (1 + tau * spectrum.values[:, None] * by_class)
        point = descend(at, 0 * residuals, steps.__mul__, 15, 1e-5)[0]
        dual = tau * (hit - softmax(before + basis @ point)) * weights[:, None]
        coef = present * rows.primal(spectrum, dual) + (0 if coef is None else coef)
    return coef


def _causes(
    column: Column, classes: Ints, evidence: Evidence, usable: Mask, confusion: Confusion
) -> tuple[tuple[Cause, ...], Ints]:
    """One cause for each confusion, unless a class stands in for several. The rarest share the last cause."""
    name, size = column.name, len(classes)
    names = evidence.table.levels[name].gather(classes).to_list()
    seen, truth = (class_of(values[name], classes) for values in (evidence.seen, evidence.truth))
    counts = np.bincount(seen[usable] * size + truth[usable], minlength=(size + 1) * size).reshape(size + 1, size)
    counts[np.diag_indices(size)] = 0
    kind = "label" if name == evidence.schema.target else "confusion"
    found: list[tuple[int, Mask, str, str, str]] = []
    for s in np.flatnonzero(counts[:size].sum(axis=1)).tolist():
        if len(shown := np.flatnonzero(counts[s]).tolist()) >= max(2, min(3, size - 1)):
            found.append(
                (s, np.ones(size, bool), f"any as {names[s]}", kind, f"says {names[s]} in place of its true class")
            )
        else:
            words = f"says {names[s]} when it should say"
            found += [
                (s, np.arange(size) == t, f"{names[t]} as {names[s]}", kind, f"{words} {names[t]}") for t in shown
            ]
    if len(found) > 3:
        found = [entry for entry in found if counts[entry[0], entry[1]].sum() > max(2, counts[:size].sum() / 8)]
    found.append((size, np.ones(size, bool), "missing", "missing", "is missing"))
    cause_of = np.full((size + 1, size), len(found))
    for at, (s, truths, *_) in enumerate(found):
        cause_of[s, truths] = at
    wrong, causes = usable & (seen != truth), []
    for at, (key, kind_, words) in enumerate([*(e[2:] for e in found), ("any as any", kind, "holds another class")]):
        rates = np.unique(confusion.cells.T[(cause_of[:size] == at) & (confusion.cells.T >= 0)])
        effects = confusion.coef[1:, rates].mean(axis=1).tolist() if len(rates) else [0.0] * len(confusion.segments)
        segments = tuple((s, effect) for s, effect in zip(confusion.segments, effects, strict=True) if abs(effect) > 1)
        examples = wrong & (cause_of[seen, truth.clip(max=size - 1)] == at)
        causes.append(Cause(f"{name}:{key}", kind_, (name,), f"{name} {words}", examples, segments))
    return tuple(causes), cause_of
