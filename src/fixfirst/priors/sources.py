"""Truth discovery in tables that gather what several sources say of the same things.

A source with accuracy a casts a vote of log(K a / (1 - a)), for K plausible wrong values. Sources copy from each
other, so a vote is discounted by the probability that it only repeats a better source's (Dong, Berti-Equille and
Srivastava, 2009). Accuracies come mostly from the answered groups: left to itself, a bloc of copiers elects itself.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fixfirst.arrays import Floats, Ints, Mask, refined
from fixfirst.hyperparameters.text import TEXT
from fixfirst.priors.cells import Cells
from fixfirst.priors.dependencies import dependencies
from fixfirst.priors.votes import softmax_by

MOST_SOURCES = 100
ROUNDS = 3


class Sources(NamedTuple):
    key: str  # names the thing that is reported on
    source: str
    columns: tuple[str, ...]  # those on which the sources differ


class Claims(NamedTuple):
    """One column's options: a value that some source gives for a key."""

    groups: Ints
    sources: Floats  # options by sources: 1 where the source gives it
    answered: Mask  # is the group's truth known?
    right: Mask  # is it this option?


def find_sources(table: Cells) -> Sources | None:
    """A key with several rows each, and a column that has one row per key and explains who agrees with whom."""
    disputed: dict[str, list[str]] = {}
    for dependency in table.cached(dependencies):
        if dependency.strength < TEXT.key_strength[1] and dependency.chance < 0.2 and dependency.coverage > 0.8:
            disputed.setdefault(dependency.key, []).append(dependency.column)
    sizes = {column.name: len(table.encoded(column.name).texts) - 1 for column in table.columns}
    found = []
    for key, columns in disputed.items():
        for source, size in sizes.items() if table.height >= 3 * sizes[key] else ():
            if (
                source not in (key, table.schema.target)
                and 2 < size <= MOST_SOURCES
                and 1 <= size * sizes[key] / table.height < 8
            ):
                single = len(refined(table.filled(key), [table.filled(source)])[1]) / table.height
                explained = [c for c in columns if single > 0.9 and c != source and _explains(table, key, source, c)]
                found += [(single, len(explained), Sources(key, source, tuple(explained)))] if explained else []
    return max(found)[2] if found else None


def _explains(table: Cells, key: str, source: str, column: str) -> bool:
    """An analysis of variance of each row's agreement with the rest of its group."""
    filled = table.filled(column) > 0
    keys, sources = table.filled(key)[filled], table.filled(source)[filled]
    options = refined(keys, [table.filled(column)[filled]])[0]
    agreeing = (np.bincount(options)[options] - 1) / np.maximum(np.bincount(keys)[keys] - 1, 1)
    by_source, by_key = (np.bincount(by, agreeing)[by] / np.bincount(by)[by] for by in (sources, keys))
    by_luck = 3 * sources.max() / len(agreeing)
    return bool(by_source.var() > (TEXT.source_share + by_luck) * (agreeing - by_key).var() > 0)


def score_claims(columns: Sequence[Claims]) -> list[Floats]:
    """The log odds of each option of each column. A source's accuracy in one column is shrunk toward that in all."""
    scores = [claims.sources.sum(axis=1) for claims in columns]
    present = [_by_group(claims.sources, claims.groups)[claims.groups] for claims in columns]
    for _ in range(ROUNDS):
        right, cast = [], []
        copied = together = np.zeros((columns[0].sources.shape[1],) * 2)
        for claims, score, beside in zip(columns, scores, present, strict=True):
            truth = np.where(claims.answered, claims.right, softmax_by(claims.groups, score))
            weight = np.where(claims.answered, 1.0, TEXT.unanswered)
            right.append((weight * truth) @ claims.sources)
            cast.append(weight @ claims.sources)
            wrong = claims.sources.T * (1 - truth).astype(np.float32)
            copied, together = copied + wrong @ claims.sources, together + wrong @ beside
        overall = (np.sum(right, axis=0) + 0.3) / (np.sum(cast, axis=0) + 0.5)
        independent = np.log1p(-np.minimum(copied / (together + 1), 0.99))
        scores = []
        for claims, hits, votes in zip(columns, right, cast, strict=True):
            accuracy = (hits + 2 * overall) / (votes + 2)
            rank = np.argsort(np.argsort(accuracy, kind="stable"))
            own = np.exp(claims.sources @ (independent * (rank[None, :] > rank[:, None])).T.astype(np.float32))
            worth = np.log(TEXT.wrong_values * accuracy / (1 - accuracy)).clip(min=TEXT.unanswered)
            scores.append((claims.sources * own) @ worth)
    return scores


def _by_group(sources: Floats, groups: Ints) -> Floats:
    totals = np.zeros((groups.max(initial=0) + 1, sources.shape[1]), sources.dtype)
    np.add.at(totals, groups, sources)
    return totals
