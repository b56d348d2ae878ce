"""Which cells a user's decision covers.

A key says what a pattern does to a cell, so a decision is matched against repairs, not against patterns. It holds when
later answers refine a factor, and when another pattern claims the same cells.
"""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from fixfirst.arrays import Floats, Mask
from fixfirst.inference.evidence import Evidence
from fixfirst.inference.posterior import Cause, Posterior
from fixfirst.models.values import MISSING, Values
from fixfirst.patterns import Decisions
from fixfirst.tables.schema import Column

AFFINE = re.compile(r"times (\S+) plus (\S+)")
SIMILAR = 0.08  # of a repair's move: two maps that agree so well are one


def as_floats(values: Values, name: str) -> Floats:
    """A column's numbers, or its codes, with NaN where it is missing."""
    return np.where(values[name] == MISSING, np.nan, values[name]) if name in values.levels else values[name]


def _value(text: str, column: Column, values: Values) -> float:
    if column.name in values.levels:
        return float(values.codes(column.name).get(text.strip(), np.inf))
    cells = pl.Series(column.name, [text]).cast(pl.Float64 if column.numeric else pl.String, strict=False)
    return float(Values.of(cells.to_frame(), [column])[column.name][0])


def covers(key: str, column: Column, values: Values, new: Floats) -> Mask:
    """Of the repairs from these rows' cells to `new`, those that the key describes."""
    seen, action = as_floats(values, column.name), key.removeprefix(f"{column.name}:")
    covered = np.zeros(len(seen), bool)
    if action == key:
        return covered
    if action in ("missing", "any as missing"):
        return np.isnan(seen)
    if action.startswith("default "):
        return np.asarray(seen == _value(action.removeprefix("default "), column, values))
    if column.name not in values.levels:
        if found := AFFINE.fullmatch(action):
            covered = np.abs((seen - float(found[2])) / float(found[1]) - new) <= SIMILAR * np.minimum(
                np.abs(new), np.abs(seen - new)
            )
        elif (other := action.removeprefix("swapped with ")) != action and other in values.arrays:
            covered = new == values[other]
        return covered
    for cut in re.finditer("(?= as )", action):
        truth, said = action[: cut.start()], action[cut.start() + 4 :]
        if (truth, said) != ("any", "any"):
            before = np.isnan(seen) if said == "missing" else (said == "any") | (seen == _value(said, column, values))
            covered |= before & ((truth == "any") | (new == _value(truth, column, values)))
    return covered


def adopted(causes: Iterable[Cause], column: Column, evidence: Evidence, decisions: Decisions) -> tuple[Cause, ...]:
    """A cause takes the key of a decision that covers most of its examples."""
    keys = sorted(decisions.rejected) + sorted(decisions.accepted | {key for key, _ in decisions.vetoes})
    truth = as_floats(evidence.truth, column.name)
    covered = {key: covers(key, column, evidence.seen, truth) for key in keys}

    def key_of(cause: Cause) -> str:
        fitting = (key for key in keys if 2 * (covered[key] & cause.examples).sum() > cause.examples.sum())
        return cause.key if cause.key in keys else next(fitting, cause.key)

    return tuple(replace(cause, key=key_of(cause)) for cause in causes)


def restrained(
    posterior: Posterior, causes: tuple[Cause, ...], column: Column, values: Values, decisions: Decisions
) -> Posterior:
    """The posterior with the cells left alone that a rejected pattern or a veto covers."""
    if not decisions.rejected and not decisions.vetoes:
        return posterior
    best, seen = posterior.likeliest_fault, as_floats(values, column.name)
    keys = np.array([cause.key for cause in causes])[posterior.at(best, posterior.causes)]
    barred = np.zeros(len(seen), bool)
    for key, text in [*((key, None) for key in decisions.rejected), *decisions.vetoes]:
        claimed = (keys == key) | covers(key, column, values, posterior.at(best, posterior.values))
        barred |= claimed if text is None else claimed & (seen == _value(text, column, values))
    return posterior.left_alone(barred, seen)
