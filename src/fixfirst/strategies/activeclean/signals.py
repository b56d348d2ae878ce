"""The three signals of the paper's dirtiness confidence: H (copies of rows), C (values) and CR (rules).

State is kept per reviewed row, value or rule, never per row of the table.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from fixfirst.answers import Answers
from fixfirst.arrays import Floats, Ints, Mask
from fixfirst.tables.schema import ROW, Block, Column

SEEN_CLEAN, UNSEEN, SEEN_DIRTY = KINDS = range(3)
MOST_CONFIDENT = 10.0
FIGURES = 2  # C knows a number by this many significant figures: a measurement's exact value may never come again


def _hashes(block: Block, columns: Sequence[Column]) -> pl.Series:
    # These hashes change between versions of polars. They are never stored, and only compared with each other.
    return block.select(column.name for column in columns).hash_rows()


@dataclass(frozen=True, eq=False)
class Copies:
    """H. The paper's dictionaries D1 and D2, as 64-bit hashes."""

    clean: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.UInt64))
    dirty: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.UInt64))

    def after(self, batch: Answers, dirty: Mask, columns: Sequence[Column]) -> Copies:
        cleaned = _hashes(batch.truth, columns).filter(batch.said("ok"))
        faulty = _hashes(batch.seen, columns).filter(dirty)
        return Copies(pl.concat([self.clean, cleaned], rechunk=True), pl.concat([self.dirty, faulty], rechunk=True))

    def kinds(self, block: Block, columns: Sequence[Column]) -> Ints:
        """A row that has been seen both ways counts as dirty: looking again is the smaller mistake."""
        hashes = _hashes(block, columns)
        dirty, clean = (hashes.is_in(known.implode()).to_numpy() for known in (self.dirty, self.clean))
        return np.select([dirty, clean], [SEEN_DIRTY, SEEN_CLEAN], UNSEEN)


def copy_chances(counts: Ints, boost: float) -> Floats:
    """H for each kind of row, given how many of each are left: 0, an even share of the mass that remains, and F / N.

    In a table of many copies that share can pass F / N, or run out. It is kept well between the other two, or an
    unseen row would come before one that is known to be dirty.
    """
    even = 1 / max(float(counts.sum()), 1)
    spread = (1 - boost * even * counts[SEEN_DIRTY]) / max(counts[UNSEEN], 1)
    return np.array([0.0, np.clip(spread, even / 2, even * (1 + boost) / 2), even * boost])


def domain_value(column: Column) -> pl.Expr:
    """What C is kept for. Null if the cell is missing, or is no value of its column's kind."""
    if column.role == "number":
        return column.values().round_sig_figs(FIGURES)
    return (
        column.values().dt.date()
        if column.role == "date"
        else pl.when(column.values().is_not_null()).then(column.cells())
    )


@dataclass(frozen=True, eq=False)
class Confidences:
    """C. Per column and reviewed `value`: the `log` of C / 10, and how often the value was `changed` or `kept`."""

    columns: Mapping[str, pl.DataFrame] = field(default_factory=dict)

    def after(self, batch: Answers, columns: Sequence[Column], rise: float, fall: float) -> Confidences:
        updated = {}
        for values in batch.seen.select(domain_value(column).alias(column.name) for column in columns):
            changed, name = batch.changed(values.name), values.name
            # In logarithms, since a large batch would overflow one power and underflow the other.
            moves = {"changed": changed * 1, "kept": ~changed * 1, "log": np.where(changed, np.log(rise), np.log(fall))}
            cells = pl.DataFrame({"value": values, **moves}).filter(batch.checked[name])
            cells = pl.concat([self.columns[name], cells]) if name in self.columns else cells
            totals = pl.col("changed", "kept").sum(), pl.col("log").sum().clip(upper_bound=0)
            updated[name] = cells.group_by("value").agg(*totals)
        return Confidences(updated)

    def _lookup(self, column: Column, what: pl.Expr, default: float | bool) -> pl.Expr:
        known = self.columns[column.name].select("value", found=what)
        return domain_value(column).replace_strict(known["value"], known["found"], default=default)

    def means(self, block: Block, columns: Sequence[Column]) -> Floats:
        """Each row's mean confidence. A value that is missing, or has not been reviewed, has the most."""
        if not self.columns:
            return np.full(block.height, MOST_CONFIDENT)
        share = pl.when(pl.col("value").is_null()).then(1.0).otherwise(pl.col("log").exp())
        shares = block.select(self._lookup(column, share, 1.0).alias(column.name) for column in columns)
        means: Floats = MOST_CONFIDENT * shares.to_numpy().mean(axis=1)
        return means

    def suspects(self, block: Block, columns: Sequence[Column]) -> pl.DataFrame:
        """With no rule file a column counts as a rule. A row breaks it if its value was changed as often as kept."""
        if not self.columns:
            return pl.DataFrame(schema={ROW: pl.Int64, "rule": pl.String})
        often = pl.col("changed") >= pl.col("kept")
        flags = block.select(self._lookup(column, often, False).alias(column.name) for column in columns)
        return pl.concat([block.select(ROW, rule=pl.lit(flag.name)).filter(flag) for flag in flags])


def strengthened(strengths: Mapping[str, float], uses: Mapping[str, int], dirty: int, gain: float) -> dict[str, float]:
    """Each rule's strength starts at 1, and grows by (accuracy after / before) * (its share of the dirty rows)."""
    return {**strengths, **{rule: strengths.get(rule, 1.0) + gain * count / dirty for rule, count in uses.items()}}


def mean_strengths(block: Block, broken: pl.DataFrame, strengths: Mapping[str, float]) -> Floats:
    """CR. Each row's mean strength over the rules that it breaks; 0 if there are none."""
    order = block[ROW].arg_sort().to_numpy()
    broken = broken.select(ROW, "rule").unique(maintain_order=True)
    at = order[np.searchsorted(block[ROW].to_numpy(), broken[ROW].to_numpy(), sorter=order)]
    strength = broken["rule"].cast(pl.String).replace_strict(strengths, default=1.0, return_dtype=pl.Float64)
    return np.bincount(at, strength.to_numpy(), block.height) / np.maximum(np.bincount(at, None, block.height), 1)
