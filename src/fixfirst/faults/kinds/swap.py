"""Two number columns trade their values.

A swap is weighed before the columns' own faults, by the two values together:
    odds = rate * P(a = seen b, b = seen a) / ((1 - rate) * P(a = seen a, b = seen b)).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from fixfirst.arrays import Floats, Ints, Mask, sums_by
from fixfirst.faults.discovery import differ
from fixfirst.faults.marginal import Marginal, Places, Ruler, garrote
from fixfirst.models.values import Values
from fixfirst.tables.schema import Column

BINS = 32
ROUNDS = 10
FIT_ROWS = 15_000
NATS = 3.0  # that the examples must hold against two unrelated faults that happen to look like a swap


@dataclass(frozen=True, eq=False)
class Swap:
    columns: tuple[Column, Column]
    examples: Mask  # among the answers
    rate: float
    edges: Floats
    joint: Floats  # of the two true values' bins
    sound: tuple[Marginal, Marginal]
    record: float = 1.0  # how often swapping back was all that the answers did to the cells that it claims

    @property
    def key(self) -> str:
        return f"{self.columns[0].name}:swapped with {self.columns[1].name}"

    def chances(self, values: Values) -> Floats:
        if any(column.name not in values.arrays for column in self.columns):
            return np.zeros(len(values))
        a, b = (values[column.name] for column in self.columns)
        distinct, at = np.unique(np.concatenate([a, b]), return_inverse=True)
        weighed = self._weigh(distinct, self.sound[0].ruler.locate(distinct), at[: len(a)], at[len(a) :])
        return np.where(np.isnan(a) | np.isnan(b) | (a == b), 0, weighed)

    def _weigh(self, distinct: Floats, places: Places, a: Ints, b: Ints) -> Floats:
        bins, of_support = (
            np.searchsorted(self.edges, distinct),
            np.searchsorted(self.edges, self.sound[0].ruler.support),
        )
        # How likely each value is within its bin; the added row keeps an empty bin from vouching for anything.
        first, second = (
            m.mass(places) * m.total / (np.bincount(of_support, m.weights, len(self.joint)) + 1)[bins]
            for m in self.sound
        )
        swapped = self.rate * self.joint[bins[b], bins[a]] * first[b] * second[a]
        chances: Floats = swapped / (
            swapped + (1 - self.rate) * self.joint[bins[a], bins[b]] * first[a] * second[b] + 1e-300
        )
        return chances

    def undone(self, values: Values, which: Mask) -> Values:
        if not which.any():
            return values
        a, b = (column.name for column in self.columns)
        return values.having({a: np.where(which, values[b], values[a]), b: np.where(which, values[a], values[b])})


def _fit(columns: tuple[Column, Column], examples: Mask, rate: float, table: Values, truths: Floats) -> Swap:
    pairs = np.array([table[column.name][:: 1 + len(table) // FIT_ROWS] for column in columns])
    pairs = pairs[:, ~np.isnan(pairs).any(axis=0)]
    ruler = Ruler.of(pairs.ravel(), np.empty(0), truths.ravel(), ordered=True)
    edges = np.unique(np.quantile(pairs, np.linspace(0, 1, BINS + 1)[1:-1]))
    a, b = np.searchsorted(ruler.support, pairs)
    size, (row, column) = len(edges) + 1, np.searchsorted(edges, pairs)
    seeds = (Marginal.seeded(ruler, truths[0]), Marginal.seeded(ruler, truths[1]))
    apart = [np.bincount(np.searchsorted(edges, t), minlength=size) + 0.3 for t in truths]
    vague = np.outer(*apart) / apart[0].sum() ** 2
    answered = np.zeros((size, size))
    np.add.at(answered, tuple(np.searchsorted(edges, truths)), 1)
    swap = Swap(columns, examples, rate, edges, (answered + 8 * vague) / (truths.shape[1] + 8), seeds)
    for turn in range(ROUNDS):
        swapped = np.where(a == b, swap.rate, swap._weigh(ruler.support, ruler.own, a, b))
        kept, moved = (sums_by(row * size + column, w, size * size).reshape(size, size) for w in (1 - swapped, swapped))
        joint = kept * (garrote(kept, moved) if turn > 1 else 1) + answered + 2 * vague
        held = [sums_by(at, 1 - swapped, len(ruler.support)) for at in (a, b)]
        sound = (seeds[0].plus(held[0]), seeds[1].plus(held[1]))
        swap = replace(swap, rate=float(np.clip(swapped.mean(), 1e-5, 0.999)), joint=joint / joint.sum(), sound=sound)
    return swap


def find(columns: Sequence[Column], table: Values, seen: Values, truth: Values, stands_for: Floats) -> list[Swap]:
    changed = {
        c.name: differ(seen[c.name], truth[c.name]) for c in columns if c.role != "text" and c.name not in seen.levels
    }
    swaps = []
    for a, b in combinations([c for c in columns if c.name in changed and changed[c.name].any()], 2):
        examples = changed[a.name] & (seen[a.name] == truth[b.name]) & (seen[b.name] == truth[a.name])
        if not examples.any() or a.role != b.role:
            continue
        by_chance = [max(np.mean(table[c.name] == v), 1e-3) for c in (a, b) for v in truth[c.name][examples][:20]]
        truths = np.array([truth[a.name], truth[b.name]])
        tries = (changed[a.name] & changed[b.name]).sum()
        if -np.log(by_chance).sum() - min(examples.sum(), 20) * np.log(np.e * tries / examples.sum()) > NATS:
            rate = float(0.9 * np.average(examples, weights=stands_for + 1e-9) + 0.1 * examples.mean())
            swap = _fit((a, b), examples, min(rate, 0.99), table, truths[:, ~np.isnan(truths).any(axis=0)])
            claimed = (chances := swap.chances(seen)) > 0.5
            swaps.append(replace(swap, record=min(1.0, (examples[claimed].sum() + 2) / (chances[claimed].sum() + 2))))
    return swaps
