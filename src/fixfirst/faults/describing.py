"""Learned repairs in the user's terms: a proposal for each doubtful cell, and a sentence for each fault."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from fixfirst.arrays import Floats, Ints
from fixfirst.faults.exporting import column_rule, swap_rule
from fixfirst.faults.kinds.default import Cutoff
from fixfirst.faults.kinds.labels import ANY, Flip
from fixfirst.faults.kinds.noise import Error
from fixfirst.faults.kinds.rounding import Rounding
from fixfirst.faults.labelling import class_of
from fixfirst.faults.learning import Learning
from fixfirst.faults.repairs import ValueRepairs, Weighed, as_array
from fixfirst.faults.segments import Segment, where
from fixfirst.faults.weighing.column import ColumnWeigher
from fixfirst.models.values import Values
from fixfirst.patterns import Example, Pattern
from fixfirst.proposals import PROPOSAL, Proposals, no_proposals
from fixfirst.tables.schema import ROW, Column

DOUBTFUL = 0.15  # a cell less likely than this to be wrong gets no proposal
SURE = 0.9
EXAMPLES = 5
ERASING = ("default", "missing", "noise", "rounding")


def _proposals(
    values: Values, column: Column, at: Ints, offers: Floats, sure: Floats, doubt: Floats, why: pl.DataFrame
) -> Proposals:
    texts = values.text(column, as_array(values, column.name, offers))
    cells = {ROW: values.rows[at], "column": column.name, "value": texts, "confidence": sure, "doubt": doubt}
    return pl.DataFrame(cells).hstack(why).cast(PROPOSAL) if len(at) else no_proposals()


def _why(keys: Sequence[str], reasons: Sequence[str], which: Ints) -> pl.DataFrame:
    return pl.DataFrame({"pattern": keys, "reason": reasons})[which]


def _swap_words(columns: tuple[Column, Column]) -> str:
    return f"{columns[0].name} and {columns[1].name} are swapped"


def _flip_words(repairs: ValueRepairs, flip: Flip) -> str:
    assert repairs.classes is not None
    target, names = repairs.schema.target, list(repairs.classes)
    if flip.seen == len(names):
        return f"{target} is missing" + ("" if flip.truth == ANY else f" when it should say {names[flip.truth]}")
    if flip.seen == ANY:
        return f"{target} holds another class, at random"
    if flip.truth == ANY:
        return f"{target} says {names[flip.seen]} in place of its true class"
    return f"{target} says {names[flip.seen]} when it should say {names[flip.truth]}"


def _label_chances(weighed: Weighed) -> tuple[Floats, Ints, Ints]:
    """Per row: the chance of each class other than the one seen, the flip behind each, and the label seen."""
    labels = weighed.repairs.labels
    assert labels is not None
    turns = range(3 if weighed.unsure().any() else 1)
    weighings = [
        labels.weigh(weighed.values, weighed.draw(0, turn)[0], weighed.repairs.held_back, weighed.repairs.vetoes)
        for turn in turns
    ]
    seen = class_of(weighed.values, labels.column.name, labels.classes)
    owner = weighings[0][1]
    return np.mean([chances for chances, _ in weighings], axis=0) * (owner >= 0), owner, seen


def _telling(weigher: ColumnWeigher, k: int) -> bool:
    """Whether a cell that fault k struck still says something of its true value."""
    return isinstance(weigher.faults[k], Rounding | Cutoff) or (weigher.overrun and k in weigher.blurring)


def _words(weigher: ColumnWeigher, k: int) -> str:
    fault, calibration = weigher.faults[k], weigher.calibration
    varies = calibration.words if calibration and isinstance(fault, Error) else ""
    return f"{weigher.column.name} {fault.phrase}{varies}"


def propose(weighed: Weighed, *, blanking: bool = False) -> Proposals:
    """With `blanking`, a cell that is surely wrong, and says nothing of its value, is proposed empty."""
    values, repairs, found = weighed.values, weighed.repairs, [no_proposals()]
    for verdicts in weighed.verdicts.values():
        of_row, weigher, faults = verdicts.cases.of_row, verdicts.weigher, verdicts.weigher.faults
        at = np.flatnonzero((verdicts.chances[0] < 1 - DOUBTFUL)[of_row])
        offer, sure, cause = verdicts.best(of_row[at])
        if calibration := weigher.calibration:
            chance = verdicts.chances[1:][list(weigher.blurring)].sum(axis=0)[of_row[at]] * calibration.record
            worked_out = calibration.likeliest(values.take(at), verdicts.cases.stratum[of_row[at]])
            offer, sure = np.where(chance > sure, worked_out, offer), np.maximum(chance, sure)
        why = _why([f.key for f in faults], [_words(weigher, k) for k in range(len(faults))], cause)
        doubt = 1 - verdicts.chances[0, of_row[at]]
        known = sure >= (SURE if blanking else DOUBTFUL)
        useless = blanking * ~np.array([_telling(weigher, k) for k in range(len(faults))])[cause]
        offers, sure = np.where(known, offer, np.nan), np.where(known, sure, doubt * useless)
        found.append(_proposals(values, weigher.column, at, offers, sure, doubt, why))
    for swap, chances in zip(repairs.swaps, weighed.swapped, strict=True):
        at = np.flatnonzero(chances > DOUBTFUL)
        why = _why([swap.key], [_swap_words(swap.columns)], np.zeros(len(at), int))
        for column, other in (swap.columns, swap.columns[::-1]) if len(at) else ():
            moved = weighed.verdicts.get(column.name)
            sure = chances[at] * swap.record * (moved.chances[0, moved.cases.of_row[at]] if moved else 1)
            found.append(_proposals(values, column, at, weighed.as_seen[other.name][at], sure, chances[at], why))
    if (labels := repairs.labels) and labels.column.name in values.arrays:
        chances, owner, _ = _label_chances(weighed)
        at = np.flatnonzero(chances.sum(axis=1) > DOUBTFUL)
        best, doubt = chances[at].argmax(axis=1), np.minimum(chances[at].sum(axis=1), 1)
        sure = labels.confidence(chances[at, best])
        codes = np.array([values.levels[labels.column.name].index_of(name) for name in labels.classes], float)
        why = _why(labels.keys, [_flip_words(repairs, flip) for flip in labels.fitted.flips], owner[at, best])
        found.append(_proposals(values, labels.column, at, codes[best], sure, doubt, why))
    return (
        pl.concat(found)
        .sort("confidence", descending=True, maintain_order=True)
        .unique([ROW, "column"], keep="first", maintain_order=True)
    )


def _about(rows: float) -> str:
    return f"about {round(float(f'{rows:.2g}')):,} rows"


def _sentence(words: str, rows: float, segments: Sequence[Segment], hits: Floats, values: Values) -> str:
    if not segments:
        return f"{words} in {_about(rows)}"
    inside = hits[np.logical_or.reduce([segment.holds(values) for segment in segments])].sum() / max(hits.sum(), 1e-9)
    return f"{words} in {_about(rows)}, {'' if inside > 0.95 else 'most often '}{where(segments)}"


def _accounts(weighed: Weighed) -> Iterator[tuple[str, str, tuple[str, ...], str, Sequence[Segment], Floats, Any]]:
    """Per fault: its key, kind, columns, words, segments, each row's chance of it, and its rule."""
    repairs = weighed.repairs
    for swap, chances in zip(repairs.swaps, weighed.swapped, strict=True):
        yield (
            swap.key,
            "swap",
            tuple(c.name for c in swap.columns),
            _swap_words(swap.columns),
            (),
            chances,
            swap_rule(weighed, swap, chances),
        )
    for name, verdicts in weighed.verdicts.items():
        weigher = verdicts.weigher
        keys = [fault.key for fault in weigher.faults]
        for k in (keys.index(key) for key in dict.fromkeys(keys)):  # faults that share a key are told as one
            fault, rule = weigher.faults[k], column_rule(weighed, name, k)
            hits = verdicts.chances[1:][np.equal(keys, fault.key)].sum(axis=0)[verdicts.cases.of_row]
            yield fault.key, fault.kind, (name,), _words(weigher, k), weigher.segments[k], hits, rule
    if labels := repairs.labels:
        chances, owner, _ = _label_chances(weighed)
        for k, (key, flip) in enumerate(zip(labels.keys, labels.fitted.flips, strict=True)):
            hits = (chances * (owner == k)).sum(axis=1)
            yield key, "label", (labels.column.name,), _flip_words(repairs, flip), flip.segments, hits, None


def patterns(learning: Learning) -> list[Pattern]:
    """The faults in values, those that touch most rows first. Rejected ones are described as if they were not."""
    material, found = learning.material, []
    unrestrained = replace(learning.repairs, held_back=(), vetoes={})
    weighed = unrestrained.weigh(material.table, learning.strata(slice(len(material.table))))
    sure = (
        propose(weighed)
        .filter(pl.col("confidence") >= 0.5)
        .unique(["pattern", "value"], keep="first", maintain_order=True)
    )
    scale = learning.study.engine.height / len(material.table)
    for key, kind, columns, words, segments, hits, rule in _accounts(weighed):
        shown = np.flatnonzero(learning.examples.get(key, np.zeros(0, bool)))
        rows = max(hits.sum() * scale, len(shown))
        if rows < 1.5:  # the answer that showed it, and no other row
            continue
        column, answers, sample = material.schema[columns[0]], learning.answers, learning.study.sample
        before, after = (part[shown[:2]].select(column.text()).to_series() for part in (answers.seen, answers.truth))
        examples = [
            Example(int(row), column.name, b, a) for row, b, a in zip(answers.rows[shown], before, after, strict=False)
        ]
        more = sure.filter(pl.col("pattern") == key, pl.col("column") == column.name, ~pl.col(ROW).is_in(answers.rows))
        more = more.head(EXAMPLES - len(examples)).join(
            sample.select(ROW, old=column.text()), on=ROW, maintain_order="left"
        )
        examples += [Example(row, column.name, old, new) for row, old, new in more.select(ROW, "old", "value").rows()]
        if kind in ERASING:  # an answer's value would read as the repair that is on offer
            examples = [e._replace(after=None) if e.row in answers.rows else e for e in examples]
        sentence = _sentence(words, rows, segments, hits, weighed.values)
        found.append(Pattern(key, kind, columns, sentence, round(rows), tuple(examples), rule=rule))
    return sorted(found, key=lambda pattern: -pattern.rows)
