"""From a table's values to features and targets.

A number is centred and scaled, with a flag where it is missing. A date gives a trend, the season, the weekday and the
time of day. A category gives one feature per level, and free text one per word. Whatever was rare or unseen when the
encoder was fitted encodes as zeros.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy import sparse

from fixfirst.arrays import Floats, Ints, Mask
from fixfirst.models.design import Design
from fixfirst.models.values import MISSING, Values, positions
from fixfirst.tables.schema import Block, Column, Schema

MIN_COUNT = 5  # a rarer level adds a coefficient that the penalty would flatten anyway; small tables keep more
MAX_TERMS = 2500  # levels and words over all columns, the commonest first: the solver factorises a square of this size
REACH = 1.0  # times the range of a number in training, on either side of it
SEASONS_FROM = 540  # days
WEEKDAYS = ("Thursday", "Friday", "Saturday", "Sunday", "Monday", "Tuesday", "Wednesday")  # from 1970-01-01


def _words(levels: pl.Series) -> pl.DataFrame:
    """Each level's distinct words."""
    words = pl.col("term").str.to_lowercase().str.extract_all(r"\w+").list.unique(maintain_order=True)
    return levels.to_frame("term").with_row_index("level").with_columns(words).explode("term").drop_nulls()


def _term_counts(values: Values, column: Column, weights: Floats) -> pl.DataFrame:
    levels = values.levels[column.name]
    counts = np.bincount(values[column.name] + 1, weights, len(levels) + 1)[1:]
    terms = _words(levels) if column.role == "text" else levels.to_frame("term").with_row_index("level")
    counted = terms.with_columns(count=counts[terms["level"].to_numpy()]).group_by("term", maintain_order=True)
    return counted.agg(pl.col("count").sum().round(6)).with_columns(column=pl.lit(column.name))


def _signals(column: Column, numbers: Floats) -> dict[str, Floats]:
    """The numeric features of one column, unscaled."""
    signals = {column.name: numbers}
    if column.role == "date":
        for name, period in (("season", 365.2425), ("time of day", 1.0)):
            turns = numbers / period
            angle = (2 * np.pi * (turns - np.floor(turns))).astype(np.float32)
            signals |= {f"{column.name}: {name}, sine": np.sin(angle), f"{column.name}: {name}, cosine": np.cos(angle)}
        weekday = np.floor(numbers) - 7 * np.floor(numbers / 7)
        signals |= {f"{column.name}: {day}": (weekday == i) * 1.0 for i, day in enumerate(WEEKDAYS)}
    return signals


def _span(days: Floats) -> tuple[float, float]:
    known = days[~np.isnan(days)]
    first, last = np.quantile(known, (0.001, 0.999)) if len(known) else (0, 0)
    return float(first), float(last)


def _centre_and_scale(numbers: Floats, weights: Floats) -> tuple[float, float]:
    """The median, and the standard deviation with the outer 2% on each side drawn in: gross faults move neither."""
    known = np.flatnonzero(~np.isnan(numbers) & (weights > 0))
    if not len(known):
        return 0.0, 1.0
    some = known[:: -(-len(known) // 4000)]
    some = some[np.argsort(numbers[some])]
    running = np.cumsum(weights[some])
    low, centre, high = numbers[some[np.searchsorted(running, running[-1] * np.array([0.02, 0.5, 0.98]))]]
    at, apart = (some, numbers[some].clip(low, high) - centre) if high > low else (known, numbers[known] - centre)
    scale = np.sqrt(np.average((apart - np.average(apart, weights=weights[at])) ** 2, weights=weights[at]))
    return float(centre), float(scale) or 1.0


@dataclass(frozen=True, eq=False)
class Encoder:
    schema: Schema
    scales: Mapping[str, tuple[float, float]]  # per numeric feature: centre and scale
    spans: Mapping[str, tuple[float, float]]  # per number or date: its feature stays level outside these values
    flagged: tuple[str, ...]  # number columns with a feature for "missing"
    terms: Mapping[str, pl.Series]  # per category or text column: its levels or words
    classes: tuple[str, ...]  # empty for regression

    @classmethod
    def fit(
        cls, table: Block | Values, schema: Schema, weights: Floats | None = None, max_terms: int = MAX_TERMS
    ) -> "Encoder":
        values = table if isinstance(table, Values) else Values.of(table, modelled(schema))
        weights = np.ones(len(values)) if weights is None else weights
        least = min(MIN_COUNT, max(1.0, weights.sum() / 100)) - 1e-3
        numbers = [column for column in schema.features if column.name not in values.levels]
        signals = {name: x for c in numbers for name, x in _signals(c, values[c.name]).items()}
        scales = {name: _centre_and_scale(x, weights) for name, x in signals.items()}
        constant = {
            name
            for name, x in signals.items()
            if name not in values.arrays and not (np.abs(x - scales[name][0]) > 0).any()
        }
        spans = {c.name: _span(values[c.name]) for c in numbers if c.role == "date"}
        # Over a short span a season is only a bent trend, and goes wild on the later dates that new rows always have.
        short = tuple(f"{name}: season" for name, (first, last) in spans.items() if last - first < SEASONS_FROM)
        scales = {name: scale for name, scale in scales.items() if not name.startswith(short) and name not in constant}
        flagged = tuple(c.name for c in numbers if weights[values.missing(c.name)].sum() >= least)
        terms = {}
        if counts := [_term_counts(values, c, weights) for c in schema.features if c.name in values.levels]:
            common = pl.concat(counts).filter(pl.col("count") >= least)
            kept = common.sort("count", descending=True, maintain_order=True).head(max_terms)
            by_column = kept.partition_by("column", as_dict=True)
            terms = {n: by_column[n,]["term"].sort() for n in schema.names if (n,) in by_column}
        classes: tuple[str, ...] = ()
        if schema.task == "classification" and schema.target is not None:
            seen = _term_counts(values, schema[schema.target], weights).filter(pl.col("count") > 0)
            classes = tuple(seen["term"].sort())
        return cls(schema, scales, spans, flagged, terms, classes)

    def bounded(self, values: Values) -> "Encoder":
        """With each number level from far beyond these values. A slope says nothing of what lies that far out."""
        spans = {}
        for name in (c.name for c in self.schema.features if c.role == "number" and c.name in self.scales):
            if len(known := values[name][~values.missing(name)]):
                low, high = float(known.min()), float(known.max())
                spans[name] = (low - REACH * (high - low), high + REACH * (high - low))
        return replace(self, spans={**spans, **self.spans})

    @property
    def names(self) -> list[str]:
        """One per column of the design."""
        terms = [
            f"{name} has {term}" if self.schema[name].role == "text" else f"{name} = {term}"
            for name, kept in self.terms.items()
            for term in kept
        ]
        return ["intercept", *self.scales, *(f"{name} is missing" for name in self.flagged), *terms]

    @property
    def owners(self) -> list[str | None]:
        """The table's column behind each column of the design."""
        numbers = (c for c in self.schema.features if c.name in self.scales)
        signals = [c.name for c in numbers for name in _signals(c, np.empty(0)) if name in self.scales]
        return [None, *signals, *self.flagged, *(name for name, kept in self.terms.items() for _ in range(len(kept)))]

    def read(self, table: Block | Values) -> Values:
        return table if isinstance(table, Values) else Values.of(table, modelled(self.schema))

    def design(self, table: Block | Values) -> Design:
        values = self.read(table)
        dense = np.empty((len(values), 1 + len(self.scales) + len(self.flagged)), order="F")
        dense[:, 0] = 1
        numbers = (c for c in self.schema.features if c.name in self.scales)
        signals = (item for c in numbers for item in _signals(c, values[c.name]).items() if item[0] in self.scales)
        for at, (name, x) in enumerate(signals, 1):
            centre, scale = self.scales[name]
            np.divide((np.clip(x, *self.spans[name]) if name in self.spans else x) - centre, scale, out=dense[:, at])
        dense[np.isnan(dense)] = 0
        for at, name in enumerate(self.flagged, 1 + len(self.scales)):
            dense[:, at] = values.missing(name)
        return Design(dense, self._terms(values))

    def _terms(self, values: Values) -> sparse.csr_array:
        slots, texts, start = [], [], 0
        width = sum(map(len, self.terms.values()))
        for name, kept in self.terms.items():
            levels, codes = values.levels[name], values[name]
            if self.schema[name].role == "text":
                words = _words(levels)
                at = positions(words["term"], kept)
                where = (words["level"].to_numpy()[at >= 0], at[at >= 0] + start)
                texts.append(sparse.csr_array((np.ones(len(where[0])), where), shape=(len(levels) + 1, width))[codes])
            else:
                at = np.append(positions(levels, kept), np.int32(MISSING))
                slots.append(np.where(at >= 0, at + np.int32(start), at)[codes])
            start += len(kept)
        return sum(texts, one_hot(slots, len(values), width))

    def targets(self, table: Block | Values) -> tuple[Floats, Mask]:
        """The target as the losses take it, and which rows have one. Two classes make one column: the second's."""
        values, target = self.read(table), str(self.schema.target)
        if not self.classes:
            return np.nan_to_num(values[target])[:, None], ~values.missing(target)
        at = np.append(positions(values.levels[target], pl.Series(self.classes)), MISSING)[values[target]]
        return self.outputs(np.eye(len(self.classes))[at]), at != MISSING

    def outputs(self, chances: Floats) -> Floats:
        """Chances of the classes, as the losses take them."""
        return chances[:, 1:] if len(self.classes) == 2 else chances


def modelled(schema: Schema) -> list[Column]:
    """The features and the target."""
    return [*schema.features, *([schema[schema.target]] if schema.target else [])]


def one_hot(slots: list[Ints], height: int, width: int) -> sparse.csr_array:
    """Ones at each row's slots; MISSING sets nothing."""
    at = np.column_stack(slots).ravel() if slots else np.empty(0, np.int32)
    starts = np.arange(height + 1, dtype=np.int32) * np.int32(len(slots))
    return sparse.csr_array(((at >= 0) * 1.0, np.maximum(at, 0), starts), shape=(height, width))
