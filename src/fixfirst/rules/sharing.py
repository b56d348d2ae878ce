"""Rules for a model file, which is handed to other people: fitted again, on a sample with nothing rare left in it.

Rare values are suppressed. Imputation needs its donors' numbers, so those are microaggregated by individual ranking
(Defays and Nanopoulos, 1993): each becomes the mean of its neighbours in the sorted column.
"""

import warnings
from dataclasses import replace

import polars as pl

from fixfirst.rules.cleaner import Cleaner
from fixfirst.rules.dependencies import Dependency
from fixfirst.rules.ruleset import Rules
from fixfirst.tables.limits import SHARED
from fixfirst.tables.schema import Block, Column

GROUPS = 50  # of a column's rare numbers


def shareable(rules: Rules, fitted: Cleaner, sample: Block) -> Cleaner:
    """The rules that bear on the features and need no target. They keep what their file says, and no rare cell."""
    schema = fitted.schema
    keys = {
        name for constraint in fitted.constraints if isinstance(constraint, Dependency) for name in constraint.reads
    }
    cells = [
        _shared(sample, column, averaged=column.role == "number" and column.name not in keys)
        if column in schema.features
        else pl.lit(None, sample.schema[column.name]).alias(column.name)
        for column in schema.columns
    ]
    with warnings.catch_warnings(action="ignore"):  # they were given when the rules were first fitted
        cleaner = rules.cleaner(sample.with_columns(cells), schema).without(str(schema.target))
    needed = {column.name for column in schema.features}
    for _ in cleaner.constraints:
        needed |= {name for rule in cleaner.constraints if needed & set(rule.columns) for name in rule.reads}
    return replace(cleaner, constraints=tuple(rule for rule in cleaner.constraints if needed & set(rule.columns)))


def _shared(sample: Block, column: Column, *, averaged: bool) -> pl.Series:
    cells, common = sample[column.name], sample.select(pl.len().over(column.name) >= SHARED).to_series()
    if not averaged:
        return cells.set(~common, None)
    rare = sample.select(column.values()).to_series().set(common, None).rename("rare")
    group = (rare.rank("ordinal") - 1) * min(GROUPS, rare.count() // SHARED) // max(rare.count(), 1)
    mean = pl.when(pl.col("rare").count() >= SHARED).then(pl.col("rare").mean()).over("group")
    rounded = mean.round() if (rare == rare.round()).all() else mean.round_sig_figs(4)
    numbers = rare.to_frame().with_columns(group=group).select(rounded).to_series()
    return cells.zip_with(common, numbers if column.numeric else column.spell(numbers))
