"""The user's own channels on columns of levels or text, beside the built-in repairs of text.

Such a cell has no prior to weigh it by, so a fault claims each of its candidates outright. The calibration then says
how far it is believed, from answers that it was fitted without.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from fixfirst.answers import Answers
from fixfirst.arrays import Mask
from fixfirst.channels.base import Candidates, Corrections, Fault
from fixfirst.hyperparameters.values import VALUES
from fixfirst.inference.calibration import Calibration, log_likelihoods
from fixfirst.inference.posterior import Cause
from fixfirst.inference.study import Study
from fixfirst.inference.text import TextRepairs
from fixfirst.models.values import Array, Values
from fixfirst.patterns import Decisions, Example, Pattern
from fixfirst.proposals import ACCEPTED_CONFIDENCE, DEFAULT_CONFIDENCE, PROPOSAL, Proposals
from fixfirst.tables.schema import ROW, Block, Column, Schema


class OwnFault(NamedTuple):
    fault: Fault
    confidence: float
    pattern: Pattern | None


@dataclass(frozen=True, eq=False)
class TextStage:
    schema: Schema
    built_in: TextRepairs
    own: Sequence[OwnFault]
    decisions: Decisions

    def propose(self, block: Block, *, with_target: bool = True, only: Collection[str] | None = None) -> Proposals:
        proposals = self.built_in.propose(block, with_target=with_target, only=only)
        if not self.own:
            return proposals
        values = Values.of(block, self.schema.columns)
        active = (own for own in self.own if own.fault.key not in self.decisions.rejected)
        found = (
            self._proposals(own, values) for own in active if with_target or own.fault.column != self.schema.target
        )
        ranked = pl.concat([*found, proposals]).sort("confidence", descending=True, maintain_order=True)
        return ranked.unique([ROW, "column"], keep="first", maintain_order=True)

    def patterns(self) -> list[Pattern]:
        return [*self.built_in.patterns(), *(own.pattern for own in self.own if own.pattern)]

    def shareable(self, columns: Collection[str]) -> TextStage:
        own = [each._replace(pattern=None) for each in self.own if each.fault.column in columns]
        decisions = self.decisions.only({each.fault.key for each in own}.__contains__)
        return replace(self, built_in=self.built_in.shareable(columns), own=own, decisions=decisions)

    def _proposals(self, own: OwnFault, values: Values) -> Proposals:
        fault, (claimed, new) = own.fault, _claims(own.fault, values)
        vetoed = [text for key, text in self.decisions.vetoes if key == fault.key]
        at = np.flatnonzero(claimed & ~np.isin(values.get(fault.column), np.array(vetoed, object)))
        texts, sure = pl.Series(new[at].tolist(), dtype=pl.String), own.confidence
        line = values.rows[at], fault.column, texts, sure, sure, fault.key, fault.describe()
        return pl.DataFrame(dict(zip(PROPOSAL, line, strict=True))).cast(PROPOSAL).head(len(at))


def _claims(fault: Fault, values: Values) -> tuple[Mask, Array]:
    """The cells that the fault would change, and to what."""
    said = fault.candidates(values)
    new = np.asarray(said.value, object) if isinstance(said, Candidates) else np.full(len(values), None)
    return np.array([isinstance(text, str) for text in new], bool) & (new != values.get(fault.column)), new


def with_own_channels(text: TextRepairs, study: Study, answers: Answers, decisions: Decisions) -> TextStage:
    columns = [c for c in study.schema.columns if c.role in ("category", "text", "id") and study.channels]
    changed = (c for c in columns if (answers.changed(c.name) & answers.checked[c.name].to_numpy()).any())
    return TextStage(
        study.schema, text, [own for c in changed for own in _own(c, study, answers, decisions)], decisions
    )


def _own(column: Column, study: Study, answers: Answers, decisions: Decisions) -> Iterator[OwnFault]:
    name, schema = column.name, study.schema
    answers = answers.only(answers.checked[name].to_numpy())
    table, seen, truth = (Values.of(block, schema.columns) for block in (study.sample, answers.seen, answers.truth))
    true, folds = truth.get(name), np.arange(len(answers)) % VALUES.folds

    def faults(given: Mask) -> dict[str, Fault]:
        at = np.flatnonzero(given & (seen.get(name) != true))
        corrections = Corrections(schema, column, at, seen.take(at), truth.take(at), table, true[given])
        return {fault.key: fault for channel in study.channels if len(at) for fault in channel.fit(corrections)}

    held_out = [faults(folds != fold) for fold in range(VALUES.folds)]
    for key, fault in faults(folds >= 0).items():
        claimed, new = _claims(fault, seen)
        if not (examples := claimed & (new == true)).any():
            continue
        outcomes = [np.zeros(0, bool)]
        for fold, other in enumerate(held_out if examples.sum() > 1 else ()):
            if key in other:
                claimed, new = _claims(other[key], seen)
                outcomes.append((new == true)[claimed & (folds == fold)])
        right, cause = np.concatenate(outcomes), Cause(key, fault.kind, (name,), fault.describe(), examples, exact=True)
        evidence = log_likelihoods(np.ones(len(right)), right, np.ones(len(right)))
        confidence = float(Calibration({key: evidence}).confidence(cause, np.ones(1))[0])
        cells = (_claims(fault, table)[0] & ~np.isin(table.rows, answers.rows)).sum() * study.engine.height / len(table)
        least = ACCEPTED_CONFIDENCE if key in decisions.accepted else DEFAULT_CONFIDENCE
        changed = round(cells) * (confidence >= least and key not in decisions.rejected)
        shown = zip(answers.rows[examples].tolist(), seen.get(name)[examples], true[examples], strict=True)
        support, rule = int(examples.sum()), fault.to_rule()
        pattern = Pattern(
            key,
            fault.kind,
            (name,),
            f"{fault.describe()} in about {round(cells) + support:,} rows",
            round(cells) + support,
            tuple(Example(row, name, before, after) for row, before, after in shown)[:5],
            rule={"rule": [{"name": fault.describe(), **rule}]} if rule and "check" in rule else None,
            support=support,
            changed=changed,
            changed_if_accepted=round(cells) * (confidence >= ACCEPTED_CONFIDENCE),
            left=round((cells - changed) * confidence),
        )
        yield OwnFault(fault, confidence, pattern)
