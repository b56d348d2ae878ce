"""Tables that gather what several sources say of the same things, and how much each source's word is worth.

A source with accuracy a casts a vote of log(K a / (1 - a)), for K plausible wrong values. Sources copy from each
other, so a vote is discounted by the chance that it only repeats a better source's (after Dong, Berti-Equille and
Srivastava, 2009). Accuracies come mostly from the answered groups: left to itself, a bloc of copiers elects itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fixfirst.arrays import Floats, Ints, Mask
from fixfirst.channels.text.table import Table

MOST_SOURCES = 100
FEWEST_VOICES = 3  # rows to a key, on average
ONE_VOICE = 0.9  # the share of rows that must be a source's only word on their key
LEAST_SPREAD = 0.1  # the share of the variance in agreeing with the majority that the source must explain
WRONG_VALUES = 3.0
POOLING = 2.0  # in answers, of a source's accuracy in the other columns
UNANSWERED = 0.05  # the weight of a group that nobody has checked
ROUNDS = 3


class Gathering(NamedTuple):
    key: str
    source: str
    columns: tuple[str, ...]  # those on which the sources differ


def find_gathering(table: Table) -> Gathering | None:
    disputed: dict[str, list[str]] = {}
    for dependency in table.dependencies:
        if dependency.agreement < 0.9 and dependency.chance < 0.2 and dependency.coverage > 0.8:
            disputed.setdefault(dependency.key, []).append(dependency.column)
    sizes = {column.name: len(table.vocabulary(column.name).tally) for column in table.columns}
    found = []
    for key, columns in disputed.items():
        keys = table.filled(key).astype(np.int64)
        if len(keys) < FEWEST_VOICES * sizes[key]:
            continue
        for source, size in sizes.items():
            if source in (key, table.schema.target) or not 2 < size <= MOST_SOURCES or size * sizes[key] < len(keys):
                continue
            single = len(np.unique(keys * (size + 1) + table.filled(source))) / len(keys)
            if single >= ONE_VOICE:
                explained = [c for c in columns if c != source and _explains(table, key, source, c)]
                found += [(single, len(explained), Gathering(key, source, tuple(explained)))] if explained else []
    return max(found)[2] if found else None


def _explains(table: Table, key: str, source: str, column: str) -> bool:
    keys, values = table.filled(key).astype(np.int64), table.filled(column)
    _, option, votes = np.unique(keys * (values.max() + 1) + values, return_inverse=True, return_counts=True)
    filled = values > 0
    agreeing = ((votes[option] - 1) / np.maximum(np.bincount(keys, filled)[keys] - 1, 1))[filled]
    sources = table.filled(source)[filled]
    means = np.bincount(sources, agreeing) / np.maximum(np.bincount(sources), 1)
    within = np.bincount(keys[filled], agreeing) / np.maximum(np.bincount(keys[filled]), 1)
    by_chance = len(means) / len(agreeing)
    return bool(means[sources].var() > (LEAST_SPREAD + 3 * by_chance) * (agreeing - within[keys[filled]]).var() > 0)


@dataclass(frozen=True, eq=False)
class Ballots:
    """One column's options: a value that some source gives for a key."""

    groups: Ints
    voters: Floats  # options by sources: 1 where the source gives it
    answered: Mask  # is the group's truth known?
    right: Mask  # is it this option?


def shares(scores: Floats, groups: Ints) -> Floats:
    """Each option's chance within its group, where "none of these" scores 0."""
    best = np.zeros(groups.max(initial=0) + 1)
    np.maximum.at(best, groups, scores)
    weights = np.exp(scores - best[groups])
    return weights / (np.bincount(groups, weights, len(best)) + np.exp(-best))[groups]


def weigh_sources(columns: Sequence[Ballots]) -> tuple[list[Floats], Floats]:
    """The score of each option of each column, and each source's accuracy over all of them."""
    scores = [ballots.voters.sum(axis=1) for ballots in columns]
    present = [_by_group(ballots.voters, ballots.groups)[ballots.groups] for ballots in columns]
    for _ in range(ROUNDS):
        right, cast = [], []
        copied = together = np.zeros((columns[0].voters.shape[1],) * 2)
        for ballots, score, beside in zip(columns, scores, present, strict=True):
            truth = np.where(ballots.answered, ballots.right, shares(score, ballots.groups))
            weight = np.where(ballots.answered, 1.0, UNANSWERED)
            right.append((weight * truth) @ ballots.voters)
            cast.append(weight @ ballots.voters)
            wrong = ballots.voters.T * (1 - truth).astype(np.float32)
            copied, together = copied + wrong @ ballots.voters, together + wrong @ beside
        overall = (np.sum(right, axis=0) + 0.3) / (np.sum(cast, axis=0) + 0.5)
        independent = np.log1p(-np.minimum(copied / (together + 1), 0.99))
        scores = []
        for ballots, hits, votes in zip(columns, right, cast, strict=True):
            accuracy = (hits + POOLING * overall) / (votes + POOLING)
            rank = np.argsort(np.argsort(accuracy, kind="stable"))
            own = np.exp(ballots.voters @ (independent * (rank[None, :] > rank[:, None])).T.astype(np.float32))
            scores.append((ballots.voters * own) @ np.log(WRONG_VALUES * accuracy / (1 - accuracy)).clip(min=0.05))
    return scores, overall


def _by_group(voters: Floats, groups: Ints) -> Floats:
    totals = np.zeros((groups.max(initial=0) + 1, voters.shape[1]), np.float32)
    np.add.at(totals, groups, voters)
    return totals
