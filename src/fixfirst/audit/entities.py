"""Finding that rows plainly repeat an entity, such as a patient or a flight: by a key, or as near copies."""

from dataclasses import replace

import numpy as np

from fixfirst.arrays import Floats, Ints, lottery
from fixfirst.audit.folds import Split
from fixfirst.models.values import Values
from fixfirst.tables.roles import is_named_as_id
from fixfirst.tables.schema import ROW, Block, Column, Schema

FEWEST = 30  # levels that repeat; a column with fewer is an ordinary category
REPEATS = 0.2  # the share of the rows that must follow another of their level; a few repeated ids are just faults
SETTLED = 0.7  # the intraclass correlation from which a key settles the target
FEWEST_PAIRS = 20  # that disagree between levels, to measure it
PROBES = 200  # rows whose neighbours are counted, to find the radius of a clump of near copies
RADII = 0.2 / 1.5 ** np.arange(12)  # that are tried, as shares of the usual distance between rows
GAP, APART = 2.0, 0.85  # this share of the probes in clumps must have hardly another neighbour within so many radii
ALIKE = 0.3  # the intraclass correlation of the target within clumps, under which they flatter no model


def inferred_split(sample: Block, schema: Schema) -> Split:
    """By the entities that the rows repeat, if they do."""
    target = schema[str(schema.target)]
    sample = sample.filter(target.values().is_not_null())
    sample = sample[lottery(0, "entities", sample[ROW].to_numpy()).argsort()]
    y = sample.select(target.values().rank("average")).to_series().to_numpy()
    if (key := _key(sample, schema, y)) is not None:
        return Split(key, inferred=True)
    clumps = _clumps(Values.of(sample, schema.features), schema) if len(y) > 2 * FEWEST else None
    if clumps is None or (np.bincount(clumps) > 1).sum() < FEWEST or _settled(clumps, y, schema, ordered=False) < ALIKE:
        return Split()
    order = sample[ROW].to_numpy().argsort()
    return Split(inferred=True, near=(sample[ROW].to_numpy()[order], -1 - clumps[order]))


def _key(sample: Block, schema: Schema, y: Floats) -> Column | None:
    """A many-levelled column that is an id or settles the target; of several, the one that settles it most."""
    target = schema[str(schema.target)]
    best, found = -np.inf, None
    for column in schema.columns:
        if column is target or column.role in ("date", "vector"):
            continue
        cells = sample.select(column.values()).to_series()
        levels = cells.rank("dense").fill_null(0).to_numpy().astype(np.int64)
        counts = np.bincount(levels, minlength=1)[1:]
        repeats = (counts - 1).sum() - counts.max(initial=1)  # the commonest may stand for "none"
        if (counts > 1).sum() < FEWEST or repeats < REPEATS * len(y):
            continue
        kept = (levels > 0) & (levels != counts.argmax() + 1)
        settled = _settled(levels[kept], y[kept], schema, ordered=column.role == "number")
        if settled > best and (settled >= SETTLED or column.role == "id" or is_named_as_id(column.name)):
            best, found = settled, column
    return found and replace(found, role="id")


def _clumps(values: Values, schema: Schema) -> Ints | None:
    """A number for each row, shared by its near copies: rows far closer to each other than to any other row."""
    columns = [column for column in schema.features if column.role in ("number", "date", "category")]
    if sum(column.role != "category" for column in columns) < 3:
        return None
    x = np.column_stack([_coordinate(values, column) for column in columns])
    shuffled = np.random.default_rng(0).permuted(x, axis=0)
    apart, by_chance = (_distances(rows) for rows in (x, shuffled))
    passing = []
    for radius in RADII * np.median(apart[:, :1000]):
        near, further = ((apart <= reach).sum(axis=1) - 1 for reach in (radius, GAP * radius))
        share, clear = (near > 0).mean(), ((near > 0) & (further <= 1.25 * near)).mean()
        chance = ((by_chance <= radius).sum(axis=1) > 1).mean()
        if share >= REPEATS and clear >= APART * share and chance < share / 10 and near.max() < len(x) / FEWEST:
            passing.append((clear, -radius))
    if not passing:
        return None
    from scipy.sparse.csgraph import connected_components
    from sklearn.neighbors import radius_neighbors_graph

    return np.asarray(connected_components(radius_neighbors_graph(x, -max(passing)[1]))[1], np.int64)


def _coordinate(values: Values, column: Column) -> Floats:
    """Numbers are scaled and their tails cut. A category's levels are dealt to four places, a unit apart."""
    cells = values[column.name].astype(np.float64)
    if column.role == "category":
        return cells % 4
    if np.isnan(cells).all():
        return np.zeros(len(cells))
    low, middle, high = np.nanquantile(cells, (0.05, 0.5, 0.95))
    scaled: Floats = np.nan_to_num(3 * (cells - middle) / ((high - low) or np.nanstd(cells) or 1)).clip(-5, 5)
    return scaled


def _distances(x: Floats) -> Floats:
    """From each probe to each row."""
    squares = (x**2).sum(axis=1)
    distances: Floats = np.sqrt((squares[:PROBES, None] + squares - 2 * x[:PROBES] @ x.T).clip(0))
    return distances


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
