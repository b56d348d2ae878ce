"""From a table's values to features and targets: a list of terms, and the target's classes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl
from scipy import sparse

from fixfirst.arrays import Floats, Mask, sums_by
from fixfirst.hyperparameters.model import MODEL
from fixfirst.models.design import Design
from fixfirst.models.features import fit_term, vectors
from fixfirst.models.terms import YEAR, Calendar, Days, Levels, Linear, Missing, Spline, Term, weighted_quantiles
from fixfirst.models.values import MISSING, Values, positions
from fixfirst.models.words import Words
from fixfirst.tables.schema import Block, Column, Schema

# The order of the design's blocks. Those from "levels" on are sparse; those in WIDE get no full Hessian.
KINDS = ("linear", "calendar", "spline", "interaction", "vector", "embedding", "levels", "days", "words")
WIDE = ("words",)
FAR = 10  # standard deviations


def modelled(schema: Schema) -> list[Column]:
    """The features and the target."""
    return [*schema.features, *([schema[schema.target]] if schema.target else [])]


@dataclass(frozen=True, eq=False)
class Encoder:
    schema: Schema
    terms: tuple[Term, ...]  # in the order of KINDS
    classes: tuple[str, ...]  # empty for regression

    @classmethod
    def fit(
        cls,
        table: Block | Values,
        schema: Schema,
        weights: Floats | None = None,
        *,
        most_levels: int = MODEL.most_levels,
        shared: Sequence[Term] = (),
    ) -> Encoder:
        """The plain encoding: scaled numbers, the calendar, one-hot levels, tf-idf and scaled vectors.

        A column that one of the `shared` terms encodes is not fitted again, but an embedded text keeps its words.
        """
        values = table if isinstance(table, Values) else Values.of(table, modelled(schema))
        weights = np.ones(len(values)) if weights is None else weights
        least = min(MODEL.least_count, max(1.0, float(weights.sum()) / 100)) - 1e-3
        encoded = {name for term in shared if term.kind != "embedding" for name in term.columns}
        columns = [c for c in schema.features if c.name not in encoded]
        terms = [
            *shared,
            *_levels(values, [c.name for c in columns if c.role == "category"], weights, least, most_levels),
        ]
        for column in columns:
            if column.role == "text":
                terms.append(Words.fit(column.name, values, weights, least))
            elif column.role == "vector":
                terms.append(fit_term(column, vectors, values))
            elif column.role in ("number", "date"):
                terms.extend(_of_number(column, values, weights, least))
        classes: tuple[str, ...] = ()
        if schema.task == "classification" and schema.target is not None:
            classes = tuple(values.levels[schema.target].filter(_counts(values, schema.target, weights) > 0).sort())
        return cls(schema, (), classes).having(terms)

    def having(self, terms: Sequence[Term]) -> Encoder:
        return replace(self, terms=tuple(sorted((t for t in terms if t.names), key=lambda t: KINDS.index(t.kind))))

    def flexible(self, values: Values, weights: Floats, most_parts: int = MODEL.spline_parts) -> Encoder:
        """With a spline for each number and a level for each day that repeats.

        A slope says nothing of what lies far outside the data, so each number is held constant from there on.
        """
        terms: list[Term] = []
        numbers = sum(isinstance(term, Linear) for term in self.terms)
        parts = min(most_parts, MODEL.most_curves // max(numbers, 1), int(np.cbrt(weights.sum()) / 1.5))
        for term in self.terms:
            if not isinstance(term, Linear):
                terms.append(term.with_rare(values, weights, MODEL.most_rare) if isinstance(term, Levels) else term)
                continue
            cells, reach = values[term.column], self.schema[term.column].role == "number"
            low, high = weighted_quantiles(cells, weights, (0.001, 0.999)).tolist()
            low, high = max(low, term.centre - FAR * term.scale), min(high, term.centre + FAR * term.scale)
            spread = min(high - low, FAR * term.scale)
            terms.append(replace(term, low=low - reach * spread, high=high + reach * spread) if high > low else term)
            if parts > 2 and len(knots := _knots(cells.clip(low, high), weights, parts)) > 2:
                terms.append(Spline(term.column, knots))
            if not reach:
                known = ~np.isnan(cells)
                days, day = np.unique(np.floor(cells[known]), return_inverse=True)
                terms.append(Days(term.column, days[_commonest(sums_by(day, weights[known]), 3, MODEL.most_days)]))
        return self.having(terms)

    @property
    def names(self) -> list[str]:
        """One for each column of the design."""
        return ["intercept", *(name for term in self.terms for name in term.names)]

    @cached_property
    def slices(self) -> list[slice]:
        """Each term's columns of the design."""
        ends = np.cumsum([1, *(len(term.names) for term in self.terms)]).tolist()
        return [slice(start, end) for start, end in pairwise(ends)]

    def read(self, table: Block | Values) -> Values:
        return table if isinstance(table, Values) else Values.of(table, modelled(self.schema))

    def design(self, table: Block | Values) -> Design:
        values, split = self.read(table), KINDS.index("levels")
        placed = list(zip(self.terms, self.slices, strict=True))
        filled = [(term, at) for term, at in placed if KINDS.index(term.kind) < split]
        dense = np.ones((len(values), filled[-1][1].stop if filled else 1), order="F")
        for term, at in filled:
            dense[:, at] = term.encode(values)
        blocks = [term.encode(values) for term, _ in placed[len(filled) :]]
        rest = sparse.hstack(blocks, format="csr") if blocks else sparse.csr_array((len(values), 0))
        return Design(dense, rest, sum(at.stop - at.start for term, at in placed if term.kind in WIDE))

    def targets(self, table: Block | Values) -> tuple[Floats, Mask]:
        """The target as the losses take it, and which rows have one. Two classes make one column: the second's."""
        values, target = self.read(table), str(self.schema.target)
        if not self.classes:
            return np.nan_to_num(values[target])[:, None], ~values.missing(target)
        at = np.append(positions(values.levels[target], pl.Series(self.classes)), np.int32(MISSING))[values[target]]
        return self.outputs(np.eye(len(self.classes))[at]), at != MISSING

    def outputs(self, probabilities: Floats) -> Floats:
        """Probabilities of the classes, as the losses take them."""
        return probabilities[:, 1:] if len(self.classes) == 2 else probabilities


def _of_number(column: Column, values: Values, weights: Floats, least: float) -> Iterator[Term]:
    name = column.name
    yield Linear.fit(name, values[name], weights)
    if weights[values.missing(name)].sum() >= least:
        yield Missing(name)
    if column.role == "date":
        first, last = weighted_quantiles(values[name], weights, (0.001, 0.999))
        # Over a short span a season is only a bent trend, and goes wild on the later dates that new rows always have.
        periods = [("season", YEAR)] * bool(last - first >= 1.5 * YEAR)
        yield Calendar(name, (*periods, *[("time of day", 1.0)] * bool((values[name] % 1 > 0).any())))


def _knots(numbers: Floats, weights: Floats, parts: int) -> Floats:
    """Quantiles, closer together in the tails. A value that many rows share counts as no more than one part."""
    known = ~np.isnan(numbers)
    distinct, at = np.unique(numbers[known], return_inverse=True)
    if len(distinct) <= parts + 1:
        return distinct
    mass = sums_by(at, weights[known])
    for _ in range(3):
        mass = np.minimum(mass, mass.sum() / parts)
    even = np.linspace(0, 1, parts + 1)
    return np.unique(weighted_quantiles(distinct, mass, (even + np.sin(even * np.pi / 2) ** 2) / 2))


def _counts(values: Values, name: str, weights: Floats) -> Floats:
    return sums_by(values[name] - MISSING, weights, len(values.levels[name]) + 1)[1:].round(6)


def _commonest(counts: Floats, least: float, most: int) -> Mask:
    kept = np.zeros(len(counts), bool)
    kept[np.argsort(-counts, kind="stable")[:most]] = True
    return kept & (counts >= least)


def _levels(values: Values, names: Sequence[str], weights: Floats, least: float, most: int) -> list[Term]:
    """The commonest levels over all these columns."""
    counts = [_counts(values, name, weights) for name in names]
    kept = np.split(_commonest(np.concatenate([[], *counts]), least, most), np.cumsum([len(c) for c in counts]))
    return [Levels(name, values.levels[name].filter(keep).sort()) for name, keep in zip(names, kept, strict=False)]
