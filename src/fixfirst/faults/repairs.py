"""Everything learned about faults in values, applied to rows: swaps first, then each column, then the label."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from fixfirst.arrays import Floats, Ints, Mask, lottery
from fixfirst.faults.kinds.swap import Swap
from fixfirst.faults.labelling import LabelWeigher, class_of
from fixfirst.faults.weighing.column import ColumnWeigher, Verdicts
from fixfirst.faults.weighing.priors import Context, Prior
from fixfirst.models.smooth import Smooth
from fixfirst.models.values import MISSING, Array, Values, stacked
from fixfirst.tables.schema import Schema

ROWS_PER_LEVEL = 25  # with fewer sound cells than this to a level, a drawn level is mostly noise: better left missing


def as_array(values: Values, name: str, floats: Floats) -> Array:
    """The inverse of `as_floats`."""
    return np.nan_to_num(floats, nan=MISSING).astype(np.int32) if name in values.levels else floats


def plainly_repaired(values: Values, verdicts: Mapping[str, Verdicts]) -> Values:
    """Each cell as its likeliest explanation has it; empty if that one erased it."""
    arrays = {}
    for name, verdict in verdicts.items():
        cause, likeliest = verdict.cautious.argmax(axis=0), np.full(len(verdict.seen), np.nan)
        for k, account in ({-1: verdict.seen} | {k: verdict.undone(k) for k in verdict.cases.undone}).items():
            likeliest = np.where(cause == 1 + k, account, likeliest)
        arrays[name] = as_array(values, name, likeliest[verdict.cases.of_row[: len(values)]])
    return values.having(arrays)


@dataclass(frozen=True, eq=False)
class Stratifier:
    """The priors, with the repairs that their context had when they were fitted."""

    plain: "ValueRepairs"
    smooth: Smooth
    priors: Mapping[str, Prior]

    def strata(self, values: Values) -> dict[str, Ints]:
        weighed = self.plain.weigh(values)
        context = Context(self.smooth, plainly_repaired(weighed.values, weighed.verdicts))
        return {name: prior.strata(context) for name, prior in self.priors.items()}


@dataclass(frozen=True, eq=False)
class ValueRepairs:
    schema: Schema
    levels: Mapping[str, pl.Series]
    swaps: Sequence[Swap]
    weighers: Mapping[str, ColumnWeigher]
    stratifier: Stratifier | None = None
    classes: pl.Series | None = None
    labels: LabelWeigher | None = None
    held_back: Collection[str] = ()  # keys of patterns that must repair nothing
    vetoes: Mapping[str, Floats] = field(default_factory=dict)  # per key, values that the pattern must leave

    def weigh(self, values: Values, strata: Mapping[str, Ints] | None = None) -> "Weighed":
        values = values.coded_as(self.levels)
        if strata is None:
            strata = self.stratifier.strata(values) if self.stratifier else {}
        as_seen, swapped = values, []
        for swap in self.swaps:
            swapped.append(swap.chances(values) * (swap.key not in self.held_back))
            for column in swap.columns if swap.key in self.vetoes else ():
                swapped[-1] *= ~np.isin(values[column.name], self.vetoes[swap.key])
            values = swap.undone(values, swapped[-1] > 0.5)
        verdicts = {
            name: self.restrained(weigher).weigh(weigher.cases(values, strata.get(name)))
            for name, weigher in self.weighers.items()
            if name in values.arrays
        }
        return Weighed(self, as_seen, values, tuple(swapped), verdicts)

    def restrained(self, weigher: ColumnWeigher) -> ColumnWeigher:
        spared = (None if f.key in self.held_back else self.vetoes.get(f.key, np.empty(0)) for f in weigher.faults)
        return replace(weigher, spared=tuple(spared))


@dataclass(frozen=True, eq=False)
class Versions:
    """Rows to train on. A doubtful row appears several times, with its doubtful cells drawn anew each time."""

    values: Values
    chances: Floats | None  # of each class; all zero for a row with no label
    weights: Floats
    of: Ints  # which of the rows weighed
    imputed: Mapping[str, Mask]  # per column with a weigher: the cells drawn from the prior
    strata: Mapping[str, Ints]

    def take(self, which: Ints | Mask) -> "Versions":
        chances = None if self.chances is None else self.chances[which]
        imputed = {name: cells[which] for name, cells in self.imputed.items()}
        strata = {name: strata[which] for name, strata in self.strata.items()}
        return Versions(self.values.take(which), chances, self.weights[which], self.of[which], imputed, strata)


@dataclass(frozen=True, eq=False)
class Weighed:
    repairs: ValueRepairs
    as_seen: Values
    values: Values  # with the swaps undone
    swapped: tuple[Floats, ...]  # per swap, each row's chance of it
    verdicts: Mapping[str, Verdicts]

    def draw(self, seed: int, turn: int) -> tuple[Values, dict[str, Mask]]:
        """One version of every row, and the cells imputed. A cell is drawn, since a mean is no value it could hold."""
        arrays, imputed = {}, {}
        for name, verdict in self.verdicts.items():
            tickets = (lottery(seed, f"{part} of {name} {turn}", self.values.rows) for part in ("cause", "value"))
            sound = verdict.weigher.sound
            imputes = (
                verdict.weigher.bins.edges is not None or sound.total >= ROWS_PER_LEVEL * (sound.weights >= 1).sum()
            )
            drawn, erased = verdict.draw(self.values, *tickets, imputes=bool(imputes))
            arrays[name], imputed[name] = as_array(self.values, name, drawn), erased & imputes
        return self.values.having(arrays), imputed

    def unsure(self) -> Mask:
        """The rows whose versions differ."""
        unsure = np.zeros(len(self.values), bool)
        for verdict in self.verdicts.values():
            unsure |= (verdict.uncertainty > 0.05)[verdict.cases.of_row]
        return unsure

    def versions(self, seed: int, draws: int) -> Versions:
        """Features are drawn given the label seen, and the label is then weighed given the features drawn."""
        unsure = np.flatnonzero(self.unsure()) if draws > 1 else np.empty(0, int)
        parts = [np.arange(len(self.values)), *[unsure] * (draws - 1 if len(unsure) else 0)]
        drawn, of = [(*self.draw(seed, turn), rows) for turn, rows in enumerate(parts)], np.concatenate(parts)
        values = stacked([version.take(rows) for version, _, rows in drawn])
        imputed = {name: np.concatenate([cells[name][rows] for _, cells, rows in drawn]) for name in self.verdicts}
        strata = {name: verdict.cases.stratum[verdict.cases.of_row[of]] for name, verdict in self.verdicts.items()}
        chances = self.class_chances(self.values.take(of), values)
        return Versions(values, chances, 1 / np.bincount(of)[of], of, imputed, strata)

    def class_chances(self, seen: Values, drawn: Values) -> Floats | None:
        repairs = self.repairs
        if repairs.classes is None:
            return None
        if repairs.labels is None:
            return np.eye(len(repairs.classes) + 1)[class_of(seen, str(repairs.schema.target), repairs.classes), :-1]
        return repairs.labels.weigh(seen, drawn, repairs.held_back, repairs.vetoes)[0]
