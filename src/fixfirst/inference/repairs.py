"""From posteriors to proposals: each doubtful cell's likeliest repair, with its confidence."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from fixfirst.arrays import Floats, Ints, Mask
from fixfirst.inference.calibration import Calibration, log_likelihoods, unit_of
from fixfirst.inference.decisions import as_floats
from fixfirst.inference.error_model import ErrorModel
from fixfirst.inference.evidence import Evidence
from fixfirst.inference.labels import LabelModel
from fixfirst.inference.numbers import NumberModel
from fixfirst.inference.opinions import OpinionModel
from fixfirst.inference.posterior import Posterior
from fixfirst.inference.study import read
from fixfirst.models.values import MISSING, Values
from fixfirst.proposals import DOUBTFUL, PROPOSAL, Proposals, no_proposals
from fixfirst.tables.schema import ROW, Block


class Best(NamedTuple):
    """Each cell's likeliest repair."""

    option: Ints
    cause: Ints
    value: Floats
    claim: Floats  # the posterior probability that it is right

    @classmethod
    def of(cls, posterior: Posterior) -> Best:
        option = posterior.likeliest_fault
        claim = posterior.at(option, posterior.probabilities)
        hits = 1 if posterior.hits is None else posterior.at(option, posterior.hits)
        return cls(option, posterior.at(option, posterior.causes), posterior.at(option, posterior.values), claim * hits)


def calibrate(
    model: ErrorModel, evidence: Evidence, folds: Sequence[tuple[ErrorModel, Mask]], answered: Block
) -> Calibration:
    """Each answer is judged by the fold that held it out, and counts for the pattern that claims it now."""
    now, logs = model.undecided().judge(evidence.seen), dict[str, Floats]()
    for other, held in folds:
        values = other.read(answered.filter(pl.Series(held)))[1]
        for name, (posterior, _) in other.undecided().judge(values).items() if held.any() else ():
            if name not in now:
                continue
            best, truth = Best.of(posterior), evidence.truth.take(held).coded_as(values.levels)
            tolerance = 0 if posterior.tolerances is None else posterior.at(best.option, posterior.tolerances)
            true = as_floats(truth, name)
            right = (np.abs(best.value - true) <= tolerance) | (np.isnan(best.value) & np.isnan(true))
            right &= evidence.changed(name)[held]
            for k, others in posterior.others.items():  # cells that are repaired together are right together
                for column, cells in others.items():
                    right &= (best.option != k) | (truth.get(column) == cells)
            causes = Best.of(now[name].posterior).cause[held]
            for k, cause in enumerate(model.models[name].causes):
                if (at := (causes == k) & (best.claim > DOUBTFUL) & evidence.checked[name][held]).any():
                    new = log_likelihoods(best.claim[at], right[at], evidence.informative[held][at])
                    logs[unit_of(cause)] = logs.get(unit_of(cause), 0.0) + new
    return Calibration(logs)


@dataclass(frozen=True, eq=False)
class Proposer:
    """A picklable function from a block to its proposals."""

    model: ErrorModel
    calibration: Calibration
    new_rows: bool = False  # they have no target, and a cell that says nothing is better emptied
    opinions: OpinionModel | None = None

    def for_new_rows(self) -> Proposer:
        """With only what judges a cell by itself. It holds no row of the table, and goes into saved pipelines."""
        model, features = self.model, [column.name for column in self.model.schema.features]
        alone = {
            name: replace(each, causes=tuple(replace(c, examples=np.ones(1, bool)) for c in each.causes))
            for name, each in model.alone.items()
            if name in features
        }
        known = Values(np.empty(0, np.int64), {}, {})
        keys, prefixes = {c.key for each in alone.values() for c in each.causes}, tuple(f"{name}:" for name in alone)
        decisions = model.decisions.only(lambda key: key in keys or key.startswith(prefixes))  # others may quote a text
        bare = ErrorModel(model.schema, model.text.shareable(features), known, decisions, {}, None, alone)
        return Proposer(bare, self.calibration, new_rows=True)

    def __call__(self, block: Block) -> Proposals:
        barred = self.model.text.built_in.barred(block)
        proposals = self._of_both_stages(block)
        if self.opinions is not None:
            proposals = self.opinions.added_to(proposals, block)
        return proposals.join(barred, on=[ROW, "column"], how="anti", maintain_order="left")

    def _of_both_stages(self, block: Block) -> Proposals:
        model = self.model
        if not model.alone and not model.models:
            return model.text.propose(block, with_target=not self.new_rows)
        if self.new_rows:
            of_text = model.text.propose(block, with_target=False)
            values = read(block, of_text, model.schema.features, model.known)
            return self.combined(of_text, values, model.judged_alone(values))
        of_text, values = model.read(block)
        return self.combined(of_text, values, {name: each.posterior for name, each in model.judge(values).items()})

    def combined(self, of_text: Proposals, values: Values, posteriors: Mapping[str, Posterior]) -> Proposals:
        models = self.model.alone if self.new_rows else self.model.models
        of_values = [part for name, each in posteriors.items() for part in self._proposals(models[name], each, values)]
        both = pl.concat([of_text.with_columns(stage=0), pl.concat([no_proposals(), *of_values]).with_columns(stage=1)])
        # The second stage saw the first's likely repairs, so it overrules one only where it is itself likely right.
        rank = pl.col("confidence") + (pl.col("confidence") >= 0.5) * pl.col("stage")
        ranked = both.sort(rank, descending=True, maintain_order=True)
        return ranked.unique([ROW, "column"], keep="first", maintain_order=True).drop("stage")

    def _proposals(self, model: NumberModel | LabelModel, posterior: Posterior, values: Values) -> Iterator[Proposals]:
        best, doubt, name = Best.of(posterior), posterior.doubt, model.column.name
        new = model.rounded(best.value) if isinstance(model, NumberModel) else best.value
        for k, cause in enumerate(model.causes):
            if not len(at := np.flatnonzero((best.cause == k) & (doubt > DOUBTFUL))) or not cause.examples.any():
                continue
            confidence = self.calibration.confidence(cause, best.claim[at])
            confidence *= (confidence >= DOUBTFUL) & (new[at] != as_floats(values, name)[at])
            offered = np.where(confidence > 0, new[at], np.nan)
            if cause.erases and (self.new_rows or cause.key in self.model.decisions.accepted):
                emptied = (confidence < 0.5) & ~values.missing(name)[at]
                offered, confidence = np.where(emptied, np.nan, offered), np.where(emptied, doubt[at], confidence)
            cells = {name: np.nan_to_num(offered, nan=MISSING).astype(np.int64) if name in values.levels else offered}
            cells |= {other: array[at] for other, array in posterior.others.get(k + 1, {}).items()}
            for column, array in cells.items():
                texts = (
                    pl.Series(array.tolist())
                    if array.dtype == object
                    else values.text(self.model.schema[column], array)
                )
                line = (values.rows[at], column, texts, confidence, doubt[at], cause.key, cause.description)
                yield pl.DataFrame(dict(zip(PROPOSAL, line, strict=True))).cast(PROPOSAL)
