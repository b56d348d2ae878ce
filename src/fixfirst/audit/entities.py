"""Finding the column by which rows plainly repeat an entity, such as a patient or a flight."""

from dataclasses import replace

import numpy as np
import polars as pl

from fixfirst.arrays import Floats, Ints, lottery
from fixfirst.tables.roles import is_named_as_id
from fixfirst.tables.schema import ROW, Block, Column, Schema

FEWEST = 30  # levels that repeat; a column with fewer is an ordinary category
REPEATS = 0.2  # the share of the rows that must follow another of their level; a few repeated ids are just faults
SETTLED = 0.7  # the intraclass correlation from which a key settles the target
FEWEST_PAIRS = 20  # that disagree between levels, to measure it


def repeated_entity(sample: Block, schema: Schema) -> Column | None:
    """A many-levelled column that is an id or settles the target; of several, the one that settles it most."""
    target = schema[str(schema.target)]
    sample = sample.filter(target.values().is_not_null())
    sample = sample[lottery(0, "entities", sample[ROW].to_numpy()).argsort()]
    y = sample.select(target.values().rank("average")).to_series().to_numpy()
    best, found = -np.inf, None
    for column in schema.columns:
        if column is target or column.role in ("date", "vector"):
            continue
        cells = sample.select(column.values()).to_series()
        levels = cells.rank("dense").fill_null(0).to_numpy().astype(np.int64)
        counts = np.bincount(levels, minlength=1)[1:]
        repeats = (counts - 1).sum() - counts.max(initial=1)  # the commonest may stand for "none"
        if (counts > 1).sum() < FEWEST or repeats < REPEATS * len(y) or _measured(cells):
            continue
        kept = (levels > 0) & (levels != counts.argmax() + 1)
        settled = _settled(levels[kept], y[kept], schema, ordered=column.role == "number")
        if settled > best and (settled >= SETTLED or column.role == "id" or is_named_as_id(column.name)):
            best, found = settled, column
    return found and replace(found, role="id")


def _measured(cells: pl.Series) -> bool:
    return cells.dtype.is_float() and bool((cells != cells.floor()).any())


def _settled(levels: Ints, y: Floats, schema: Schema, *, ordered: bool) -> float:
    """One less the ratio of disagreement within levels to that between them. The rows come in random order.

    A number's levels are compared with their neighbours, since a smooth effect is no sign of an entity.
    """

    def apart(y: Floats) -> Floats:
        return np.diff(y) ** 2 if schema.task == "regression" else (np.diff(y) != 0) * 1.0

    order = np.argsort(levels, kind="stable")
    pairs, within = apart(y[order]), np.diff(levels[order]) == 0
    between = pairs[~within] if ordered else apart(y)
    return float(1 - pairs[within].mean() / between.mean()) if (between > 0).sum() >= FEWEST_PAIRS else 0.0
