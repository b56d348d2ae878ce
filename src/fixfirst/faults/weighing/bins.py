"""Ranges of a column's true values, about equally filled: the resolution at which the rest of a row speaks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fixfirst.arrays import Floats, Ints, sums_by
from fixfirst.faults.marginal import Marginal, Ruler


@dataclass(frozen=True, eq=False)
class Bins:
    ruler: Ruler
    of_support: Ints
    edges: Floats | None  # between the bins of a number column

    @classmethod
    def of(cls, sound: Marginal, count: int) -> "Bins":
        """At most about `count` bins. A common value gets one to itself; rare levels share the last."""
        ruler, weights = sound.ruler, sound.weights
        if ruler.borders is None:
            return cls(
                ruler, np.minimum(np.argsort(np.argsort(-weights, kind="stable"), kind="stable"), count - 1), None
            )
        held = np.flatnonzero((weights > 0.3 * np.maximum(ruler.counts, 1)) | (weights >= 1))
        capped = weights[held]
        for _ in range(6):
            capped = np.minimum(capped, capped.sum() / min(count, len(held)))
        # Bins are finer toward both ends, where values lie far apart.
        place = np.arcsin(2 * (np.cumsum(capped) - capped / 2) / capped.sum() - 1) / np.pi
        rank = np.floor((0.6 * place + 0.4 * np.sin(np.pi * place) / 2) * count)
        alone = capped >= capped.sum() / count / 1.5
        cut = np.flatnonzero((np.diff(rank) > 0) | alone[1:] | alone[:-1])
        edges = (ruler.support[held[cut]] + ruler.support[held[cut + 1]]) / 2
        return cls(ruler, np.searchsorted(edges, ruler.support), edges)

    @cached_property
    def count(self) -> int:
        return int(self.of_support.max()) + 1

    def holding(self, values: Floats) -> Ints:
        if self.edges is not None:
            return np.searchsorted(self.edges, values)
        at = np.minimum(np.searchsorted(self.ruler.support, values), len(self.of_support) - 1)
        return np.where(self.ruler.support[at] == values, self.of_support[at], self.count - 1)

    def totals(self, per_value: Floats) -> Floats:
        return sums_by(self.of_support, per_value, self.count)

    def donors(self, sound: Marginal, bins: Ints, tickets: Floats) -> Floats:
        """A sound value from each of the given bins: the one at its ticket's quantile."""
        order = np.argsort(self.of_support, kind="stable")
        running = np.cumsum(sound.weights[order])
        totals = self.totals(sound.weights)
        wanted = (np.cumsum(totals) - totals)[bins] + totals[bins] * np.clip(tickets, 1e-6, 1 - 1e-6)
        return self.ruler.support[order[np.minimum(np.searchsorted(running, wanted), len(order) - 1)]]

    def commonest(self, sound: Marginal) -> tuple[Floats, Floats]:
        """Each bin's commonest value, and its share of the bin."""
        order = np.lexsort((sound.weights, self.of_support))
        last = order[np.searchsorted(self.of_support[order], np.arange(self.count), "right") - 1]
        return self.ruler.support[last], sound.atoms[last] / np.maximum(self.totals(sound.weights), 1e-9)
