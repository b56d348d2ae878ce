"""How often each trusted reviewer is right, from the cells that more than one of them checked.

The model is the one-coin form of Dawid and Skene (1979): a reviewer has one error rate, errs independently of the
others, and then gives any other of the column's values alike. Its posterior is drawn by Gibbs sampling, so the
interval is wide where the answers cannot say who is wrong, as between two people. A decision is taken for the truth.
"""

from collections import Counter
from itertools import permutations
from statistics import fmean
from typing import NamedTuple

import numpy as np

from fixfirst.arrays import Floats
from fixfirst.journal import Journal
from fixfirst.journal.events import Cells, SetAside
from fixfirst.journal.standing import VERDICT, Standing, stated
from fixfirst.journal.state import State
from fixfirst.loop.job import Job

CHAINS, STEPS = 50, 120  # the second half of each chain is kept
PRIOR = 0.5, 2.0  # of an error rate: a beta distribution that leans toward careful people
MOST_ALTERNATIVES = 10  # mistakes favour a few values, however many the column has
# A reviewer is set aside when, with this probability, they err both this much more often than a typical colleague and
# this many times as often.
CERTAINTY, EXCESS, RATIO = 0.975, 0.05, 2.0


class Split(NamedTuple):
    """How the reviewers of one cell fell into groups that gave the same value."""

    groups: tuple[tuple[str, ...], ...]
    alternatives: int  # the wrong values that one could give
    decided: int | None  # the group that a decision upheld; one past the last if it upheld none


def splits(job: Job, state: State) -> dict[str, Counter[Split]]:
    """By column, for the cells on which a named reviewer can be compared with another, or with a decision."""
    found: dict[str, Counter[Split]] = {}
    alternatives: dict[str, int] = {}
    for standing in state.standing.values():
        if len(standing.words) < 2:
            continue
        words, decisions = _independent(standing)
        for name in {name for cells in words.values() for name in cells} - {VERDICT}:
            groups: dict[str | None, list[str]] = {}
            for by in sorted(by for by in words if name in words[by]):
                groups.setdefault(words[by][name], []).append(by)
            if name in decisions or sum(map(len, groups.values())) > 1:
                if name not in alternatives:
                    alternatives[name] = min(max(len(job.values(name)) - 1, 1), MOST_ALTERNATIVES)
                decided = [*groups, decisions[name]].index(decisions[name]) if name in decisions else None
                split = Split(tuple(map(tuple, groups.values())), alternatives[name], decided)
                found.setdefault(name, Counter())[split] += 1
    return found


def compared(cells: Counter[Split]) -> Counter[str]:
    """How many of the cells each reviewer checked."""
    counts: Counter[str] = Counter()
    for split, count in cells.items():
        counts.update({by: count for group in split.groups for by in group})
    return counts


def error_rates(cells: Counter[Split]) -> dict[str, Floats]:
    """Draws from the joint posterior of the reviewers' error rates. The same cells give the same draws."""
    if not cells:
        return {}
    totals, kinds = compared(cells), sorted(cells, key=repr)
    names, width = sorted(totals), max(len(split.groups) for split in kinds) + 1
    # For each kind of cell and each candidate for its truth (a group's value, or nobody's): who is then right or wrong.
    right, wrong = np.zeros((2, len(kinds), width, len(names)))
    offsets = np.full((len(kinds), width), -np.inf)
    for k, (groups, alternatives, decided) in enumerate(kinds):
        for g, group in enumerate(groups):
            members = [names.index(by) for by in group]
            wrong[k, :, members], wrong[k, g, members], right[k, g, members] = 1, 0, 1
        offsets[k, : len(groups) + 1] = -np.log(alternatives) * wrong[k, : len(groups) + 1].sum(axis=1)
        unnamed = alternatives + 1 - len(groups)  # the values that nobody gave
        offsets[k, len(groups)] += np.log(unnamed) if unnamed > 0 else -np.inf
        if decided is not None:
            offsets[k] = np.where(np.arange(width) == decided, 0, -np.inf)
    agreeing, differing = right.reshape(-1, len(names)), wrong.reshape(-1, len(names))
    counts, random, draws = np.array([cells[split] for split in kinds]), np.random.default_rng(0), []
    rates = random.beta(PRIOR[0], 20, (CHAINS, len(names)))  # spread over who is to blame, and all better than chance
    for _ in range(STEPS):
        rates = rates.clip(1e-9, 1 - 1e-9)
        logs = (np.log1p(-rates) @ agreeing.T + np.log(rates) @ differing.T).reshape(CHAINS, -1, width) + offsets
        odds = np.exp(logs - logs.max(axis=2, keepdims=True))
        truths = random.multinomial(counts, odds / odds.sum(axis=2, keepdims=True)).reshape(CHAINS, -1)
        draws.append(rates := random.beta(PRIOR[0] + truths @ differing, PRIOR[1] + truths @ agreeing))
    return dict(zip(names, np.concatenate(draws[STEPS // 2 :]).T, strict=True))


def unreliable(job: Job, state: State) -> list[str]:
    """The reviewers who clearly err far more often than their colleagues, in the columns where anyone differs."""
    contested = [cells for cells in splits(job, state).values() if any(len(split.groups) > 1 for split in cells)]
    rates, found = error_rates(sum(contested, Counter())), []
    for by, own in rates.items():
        typical = np.quantile([rates[other] for other in rates if other != by], 0.5, axis=0, method="lower")
        if np.mean(own > np.maximum(typical + EXCESS, RATIO * typical)) >= CERTAINTY and _misses_more(state, by):
            found.append(by)
    return found


def _misses_more(state: State, suspect: str) -> bool:
    """Does this reviewer go against the others' corrections more often than they go against each other's?

    People who overlook the same errors agree, against the model's assumption, and would outvote one who finds more.
    """
    against: dict[bool, list[bool]] = {True: [], False: []}  # by whether it is the suspect who looks
    for standing in (each for each in state.standing.values() if len(each.words) > 1):
        words, decisions = _independent(standing)
        shown = standing.answer.found | (standing.answer.ruled or {})
        for (corrector, said), (by, own) in permutations([*words.items(), (None, decisions)], 2):
            corrected = [name for name in said.keys() & own.keys() - {VERDICT} if said[name] != shown[name]]
            against[by == suspect] += [own[name] != said[name] for name in corrected if corrector != suspect]
    return all(against.values()) and fmean(against[True]) > fmean(against[False])


def reassess(job: Job, journal: Journal) -> None:
    """Record who is set aside, if that has changed. It is stored, so that reading a journal takes no numerics."""

    def decide(state: State) -> SetAside | None:
        names = unreliable(job, state)
        return None if set(names) == state.set_aside else SetAside(names)

    journal.append(decide)


def _independent(standing: Standing) -> tuple[dict[str, Cells], Cells]:
    """What each named reviewer said on their own, and what decisions then made of the row."""
    own = Standing(tuple(said for said in standing.said if not said.answer.settles))
    decisions = {name: text for answer, _ in standing.said if answer.settles for name, text in stated(answer).items()}
    return {by: cells for by, cells in own.words.items() if by is not None}, decisions
