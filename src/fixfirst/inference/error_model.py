"""The fitted error model, and how it gives a posterior for each cell of any rows.

Text is repaired first. Each number is then judged by its own value, which settles the gross faults and gives every
column a usable context. The target is judged given the features, and last the features given the target.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from fixfirst.arrays import Floats, Ints, Mask
from fixfirst.inference.decisions import as_floats, restrained
from fixfirst.inference.discovery import LEARNED
from fixfirst.inference.labels import LabelModel, class_of
from fixfirst.inference.numbers import NumberModel
from fixfirst.inference.own import TextStage
from fixfirst.inference.posterior import Posterior
from fixfirst.inference.study import read, with_opinions
from fixfirst.models.design import Design
from fixfirst.models.encoder import Encoder, modelled
from fixfirst.models.values import MISSING, Array, Values, positions
from fixfirst.patterns import Decisions
from fixfirst.priors.conditional import CrossFitted, Regressed
from fixfirst.proposals import Proposals
from fixfirst.tables.schema import Block, Column, Schema

RECALIBRATED = 8  # classes, up to which each one's score may lean on all the others'


class Judged(NamedTuple):
    posterior: Posterior
    scores: Floats  # the regression's prediction from the rest of the row


@dataclass(frozen=True, eq=False)
class ErrorModel:
    schema: Schema
    text: TextStage
    known: Values  # no rows: the dictionary of levels
    decisions: Decisions
    opinions: Mapping[str, Block]
    classes: Ints | None  # the codes of the target's
    alone: Mapping[str, NumberModel] = field(default_factory=dict)
    models: Mapping[str, NumberModel | LabelModel] = field(default_factory=dict)  # the target's first
    target_prior: CrossFitted | None = None
    context: Encoder | None = None
    coefs: Mapping[str, Regressed] = field(default_factory=dict)  # of each feature's regression on the context

    @property
    def class_names(self) -> tuple[str, ...]:
        return () if self.classes is None else tuple(self.known.levels[str(self.schema.target)].gather(self.classes))

    def read(self, block: Block, known: Values | None = None) -> tuple[Proposals, Values]:
        """The repairs of text, and the values that they leave. `known` may hold the block's values before them."""
        proposals, columns = self.text.propose(block), modelled(self.schema)
        values = read(block, proposals, columns, known or self.known).coded_as(self.known.levels)
        return proposals, with_opinions(values, self.opinions, columns)

    def judged_alone(self, values: Values) -> dict[str, Posterior]:
        found: dict[str, Posterior] = {}
        for name, model in self.alone.items():
            found[name] = self._settled(model, model.posterior(values), values, found)
        return found

    def plugged_in(self, values: Values) -> Values:
        """Each number as its likeliest channel has it; empty if that one leaves its value unknown."""
        found = self.judged_alone(values)
        chosen = {name: posterior.probabilities.argmax(axis=1) for name, posterior in found.items()}
        arrays = {}
        for name, posterior in found.items():
            noisy = (posterior.probabilities[:, LEARNED] > 0.8) & (not self.alone[name].mixture.measured)
            arrays[name] = np.where(noisy, np.nan, posterior.at(chosen[name], posterior.values))
        return with_companions(values.having(arrays), found, chosen)

    def judge(self, values: Values) -> dict[str, Judged]:
        """The posterior of each column that has a fault."""
        if not self.models:
            return {}
        plugged, found = self.plugged_in(values), dict[str, Judged]()
        if self.target_prior is not None:
            design = self.target_prior.encoder.design(plugged)
            scores = self.target_prior.scores(design, values.rows)
            self._add(found, str(self.schema.target), values, scores, design)
        if self.context is not None:
            design = self.context.design(self.with_target(plugged, found)[0])
            for name, coef in self.coefs.items():
                self._add(found, name, values, coef.predict(design), design)
        return found

    def with_target(self, plugged: Values, found: Mapping[str, Judged]) -> tuple[Values, list[Column]]:
        """The context of the features, and its columns. A doubtful target enters as its posterior mean."""
        target, columns = self.schema.target, self.schema.features
        if target is None or target not in found:
            return plugged, modelled(self.schema)
        posterior = found[target].posterior
        if self.classes is None:
            return plugged.having({target: moments(posterior)[0]}), modelled(self.schema)
        each = class_probabilities(posterior, self.classes).T[-RECALIBRATED:][len(self.classes) == 2 :]
        arrays = {f"{target}\0{at}": array for at, array in enumerate(each)}
        return plugged.having(arrays), [*columns, *(Column(name, "number", numeric=True) for name in arrays)]

    def _add(self, found: dict[str, Judged], name: str, values: Values, scores: Floats, design: Design) -> None:
        model = self.models[name]
        if isinstance(model, NumberModel):
            posterior = model.posterior(values, scores[:, 0], design)
        else:
            prior, offset, refitted = class_inputs(scores, design, target=model.target)
            posterior = model.posterior(values, prior, offset + refitted.times(model.joint.coef), design)
        earlier = {other: judged.posterior for other, judged in found.items()}
        found[name] = Judged(self._settled(model, posterior, values, earlier), scores)

    def _settled(
        self, model: NumberModel | LabelModel, posterior: Posterior, values: Values, earlier: Mapping[str, Posterior]
    ) -> Posterior:
        """A cell that an earlier column's fault repairs with its own is left to that one."""
        name = model.column.name
        taken = sum(
            (p.probabilities[:, k] for p in earlier.values() for k, others in p.others.items() if name in others),
            np.zeros(len(values)),
        )
        posterior = posterior.left_alone(taken > 0.5, as_floats(values, name))
        return restrained(posterior, model.causes, model.column, values, self.decisions)

    def undecided(self) -> ErrorModel:
        return replace(self, decisions=Decisions())


def class_inputs(scores: Floats, design: Design, *, target: bool) -> tuple[Floats, Floats, Design]:
    """A column's class scores given the row; and the offset and design with which the confusion model refits them.

    A target's own model is refitted whole, if it is narrow. Otherwise only the scores are recalibrated.
    """
    none = sparse.csr_array((len(scores), 0))
    if target and not design.wide:
        return scores, 0 * scores, design
    prior = scores
    if not target:  # these are least-squares estimates of each class's probability
        logs = np.log(np.maximum(scores, 0) + 0.01 / scores.shape[1])
        prior = logs[:, 1:] - logs[:, :1] if scores.shape[1] == 2 else logs
    leaning = scores.T[: RECALIBRATED * (scores.shape[1] <= RECALIBRATED)]
    return prior, prior, Design(np.column_stack([np.ones(len(scores)), *leaning]), none)


def with_companions(values: Values, posteriors: Mapping[str, Posterior], options: Mapping[str, Ints]) -> Values:
    """With the other cells that the chosen options repair."""
    for name, posterior in posteriors.items():
        for k, others in posterior.others.items():
            values = replaced(values, others, options[name] == k)
    return values


def replaced(values: Values, cells: Mapping[str, Array], rows: Mask) -> Values:
    """`cells` are floats or strings, as channels give them."""
    arrays = {name: values[name].copy() for name in cells}
    for name, array in arrays.items():
        new = cells[name][rows]
        array[rows] = (
            positions(pl.Series(new.tolist(), dtype=pl.String), values.levels[name]) if name in values.levels else new
        )
    return values.having(arrays)


def moments(posterior: Posterior) -> tuple[Floats, Floats, Floats]:
    """Of a number: its mean and variance where it is not empty, and the probability of that."""
    weights, centres = posterior.probabilities * ~np.isnan(posterior.values), np.nan_to_num(posterior.values)
    weights[weights < 1e-4] = 0  # a remote candidate may be enormous
    known = weights.sum(axis=1)
    weights /= np.maximum(known, 1e-300)[:, None]
    mean = (weights * centres).sum(axis=1)
    spreads = 0 if posterior.spreads is None else posterior.spreads
    variance = (weights * (((centres - mean[:, None]) * (weights > 0)) ** 2 + spreads**2)).sum(axis=1)
    return np.where(known > 0.01, mean, np.nan), variance, known


def class_probabilities(posterior: Posterior, classes: Ints) -> Floats:
    """Rows by classes, from a posterior whose option 0 is the cell as it stands."""
    seen = class_of(np.nan_to_num(posterior.values[:, 0], nan=MISSING).astype(np.int64), classes)
    each: Floats = posterior.probabilities[:, 1:] + posterior.probabilities[:, :1] * (
        seen[:, None] == np.arange(len(classes))
    )
    return each
