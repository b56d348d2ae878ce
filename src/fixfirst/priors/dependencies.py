"""Which keys to vote within: approximate functional dependencies, found in the dirty table.

A key is one column, or a pair where a second column accounts for most of the first one's exceptions, as in a
conditional dependency (Bohannon et al., 2007).
"""

import numpy as np

from fixfirst.arrays import Ints, refined
from fixfirst.evidence.dependencies import Dependency, dependencies_among
from fixfirst.hyperparameters.text import TEXT
from fixfirst.priors.cells import Cells
from fixfirst.priors.vocabulary import SHARED

Key = tuple[str, ...]

MOST_ROWS = 50_000
MOST_KEYS = 3  # of a column
MOST_LEVELS, MOST_SECONDS = 200, 20  # of a column that may refine a key, and of such columns
WEAKEST = 0.15  # kappa that is kept in mind: a second key, or sources that disagree, can hide a dependency this well


def dependencies(table: Cells) -> list[Dependency]:
    """The target neither follows from a key nor is one: a repair must not leak it."""
    every = table.height // MOST_ROWS + 1
    names = [column.name for column in table.columns if column.name != table.schema.target]
    return dependencies_among({name: table.filled(name)[::every] for name in names}, WEAKEST)


def keys_of(table: Cells, name: str) -> list[Key]:
    """The keys that settle a column, best first."""
    found: list[tuple[float, Key]] = []
    own = [dependency for dependency in table.cached(dependencies) if dependency.column == name]
    for rank, dependency in enumerate(own):
        key, strength = (dependency.key,), dependency.strength
        second, left = _second_key(table, dependency) if rank < MOST_KEYS else ("", 1.0)
        # With a target, a column of a few levels is better predicted from its whole row than from a loose key.
        few = table.schema.target is not None and dependency.chance > 1 / 4
        if (strength := 1 - (1 - strength) * left) >= TEXT.key_strength[few]:
            luck = 4 / (dependency.coverage * table.height)
            flaw = 1 - strength + WEAKEST * (1 - dependency.coverage) + luck
            found.append((flaw, (*key, second) if second else key))
    # A further key is used if it is nearly as good as the best.
    best = min(found, default=(0.0, ()))[0]
    kept = [key for flaw, key in sorted(found)[:MOST_KEYS] if flaw <= best + 1 - TEXT.key_strength[1]]
    return list({frozenset(key): key for key in kept}.values())


def _second_key(table: Cells, dependency: Dependency) -> tuple[str, float]:
    """The column that takes away most of the disagreement within a key's groups, and the share that it leaves."""
    if dependency.agreement > 1 - TEXT.negligible:
        return "", 1.0
    rows = np.flatnonzero((table.filled(dependency.key) > 0) & (table.filled(dependency.column) > 0))[: MOST_ROWS // 10]
    keys, values = table.filled(dependency.key)[rows], table.filled(dependency.column)[rows]
    dissent, repeats = _dissent(keys, values)
    # A column that depends on this one would only tell its faults back to it. Another key needs no first one.
    echoes = {d.column for d in table.cached(dependencies) if d.key == dependency.column and d.strength > 0.9}
    echoes |= {d.key for d in table.cached(dependencies) if d.column == dependency.column and d.strength > 0.8}
    found = []
    for other in _few_levels(table, {*echoes, dependency.key, dependency.column}):
        left, kept = _dissent(refined(keys, [table.filled(other)[rows]])[0], values)
        if 2 * kept > repeats and 3 * (left + 1) / kept < dissent / repeats:
            found.append(((left + 1) / kept / (dissent / repeats), other))
    return min(found)[::-1] if found else ("", 1.0)


def exceptions(table: Cells, key: str, name: str) -> tuple[str, frozenset[str]] | None:
    """A third column, and its levels in which nearly every row dissents. Slips do not gather so."""
    keys, values = table.filled(key), table.filled(name)
    options, first = refined(keys, [values])
    votes = np.bincount(options) * (values[first] > 0)
    most = np.zeros(keys.max() + 1, np.int64)
    np.maximum.at(most, keys[first], votes)
    dissenting, found = np.flatnonzero((values > 0) & (keys > 0) & (votes[options] < most[keys])), []
    for other in _few_levels(table, {key, name}) if len(dissenting) else ():
        texts, codes = table.encoded(other)
        rows = np.bincount(codes[dissenting], minlength=len(texts))
        levels = np.flatnonzero((rows > SHARED) & (rows >= 0.9 * np.bincount(codes, minlength=len(texts))))
        found += [(int(rows[levels].sum()), -len(texts), other, [texts[at] for at in levels])] if len(levels) else []
    return (max(found)[2], frozenset(max(found)[3])) if found else None


def _few_levels(table: Cells, but: set[str]) -> list[str]:
    names = [column.name for column in table.columns if column.name not in (*but, table.schema.target)]
    return [name for name in names if 2 < len(table.encoded(name).texts) <= MOST_LEVELS][:MOST_SECONDS]


def _dissent(groups: Ints, values: Ints) -> tuple[int, int]:
    """The rows that differ from their group's commonest value, and the rows after each group's first."""
    options, first = refined(groups, [values])
    most = np.zeros(groups.max(initial=0) + 1, np.int64)
    np.maximum.at(most, groups[first], np.bincount(options))
    return len(groups) - int(most.sum()), len(groups) - int((most > 0).sum())
