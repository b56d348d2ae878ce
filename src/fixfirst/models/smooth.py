"""A more flexible design than the user's model has, for priors: each number enters as a broken line."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fixfirst.arrays import Floats, Mask
from fixfirst.models.design import Design
from fixfirst.models.encoder import Encoder
from fixfirst.models.values import Values
from fixfirst.tables.schema import Column, Schema

MAX_BENDS = 6  # per number
BENDS_IN_ALL = 120
ROWS_PER_BEND = 150


@dataclass(frozen=True, eq=False)
class Smooth:
    encoder: Encoder
    low: Floats  # per dense feature: values are drawn in to the range seen, so that no line runs away
    high: Floats
    bent: tuple[tuple[int, float], ...]  # a dense feature, and where it bends

    @classmethod
    def fit(cls, values: Values, columns: Sequence[Column], max_terms: int) -> "Smooth":
        encoder = Encoder.fit(values, Schema(tuple(columns)), max_terms=max_terms)
        dense = encoder.design(values.take(slice(None, None, 1 + len(values) // 4000))).dense
        plain = [at for at, name in enumerate(encoder.scales, 1) if name in encoder.schema.names]
        count = min(MAX_BENDS, min(BENDS_IN_ALL, len(values) // ROWS_PER_BEND) // max(len(plain), 1))
        low, high = np.full(dense.shape[1], -np.inf), np.full(dense.shape[1], np.inf)
        bent = []
        for at in plain:
            ordered = np.sort(dense[:, at])
            low[at], high[at] = ordered[len(ordered) // 1000], ordered[-1 - len(ordered) // 1000]
            inner = ordered[(ordered > low[at]) & (ordered < high[at])]
            if len(inner) > 20:
                knots = np.unique(inner)  # a number with few values bends at each
                if len(knots) > count:
                    knots = inner[
                        (len(inner) * (1 - np.cos(np.pi * (np.arange(count) + 1) / (count + 1))) / 2).astype(int)
                    ]
                bent += [(at, float(knot)) for knot in np.unique(knots)]
        return cls(encoder, low, high, tuple(bent))

    def design(self, values: Values, extra: Sequence[Floats] = ()) -> Design:
        plain = self.encoder.design(values)
        width = plain.dense.shape[1]
        dense = np.empty((len(values), width + len(self.bent) + len(extra)), np.float32, order="F")
        for at, (low, high) in enumerate(zip(self.low.tolist(), self.high.tolist(), strict=True)):
            dense[:, at] = plain.dense[:, at].clip(low, high)
        for to, (at, knot) in enumerate(self.bent, width):
            np.maximum(dense[:, at] - np.float32(knot), 0, out=dense[:, to])
        for to, feature in enumerate(extra, width + len(self.bent)):
            dense[:, to] = feature
        return Design(dense, plain.sparse)

    def made_from(self, name: str) -> Mask:
        """Which features of the design come from this column."""
        owners, width = self.encoder.owners, len(self.low)
        own: Mask = np.array([*owners[:width], *(owners[at] for at, _ in self.bent), *owners[width:]], object) == name
        return own
