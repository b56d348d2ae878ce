"""How common each of a column's faults is: first by the answers, then by the table with the answers' say."""

import numpy as np

from fixfirst.arrays import Floats, Ints, sums_by
from fixfirst.faults.discovery import Discovery, as_floats
from fixfirst.faults.kinds.base import Reversible
from fixfirst.faults.kinds.default import PartCap
from fixfirst.faults.kinds.noise import Error, Shuffled, Stray
from fixfirst.faults.weighing.column import Cases, Verdicts
from fixfirst.faults.weighing.evidence import Evidence

# The table has far more rows than the answers, but speaks only through a model that is never quite right. For a rate
# it counts as this many answers. Where the table tells faulty cells apart, the answers agree with it and this is moot.
TABLE_WORTH = 300
NOISE_WORTH = 30  # for a fault that leaves ordinary values: the prior can take them in, and then vouches for any rate
DISPUTED = 2.0  # standard deviations by which the answers must differ from it, for the table to count half as much
PREVALENT = 0.6  # a rate


def exposure(verdicts: Verdicts, k: int) -> Floats:
    """Per case, the chance that fault k could have struck it."""
    cases = verdicts.cases
    if k not in cases.undone and not isinstance(verdicts.weigher.faults[k], PartCap):
        return np.ones(len(cases.value))
    accounts = ({-1: cases.seen} | cases.undone).items()
    erased: Floats = verdicts.causes[1 + k] * (k not in cases.undone)
    return sum((verdicts.causes[1 + j] * c.threatened[k][cases.value] for j, c in accounts), erased)


def answers_exposed(found: Discovery, evidence: Evidence, k: int) -> Floats:
    fault, truth = found.faults[k], as_floats(evidence.truth, found.column.name)
    exposed: Floats = ((fault.threatens(truth) & found.usable) | (found.struck == k)) * 1.0
    return exposed


def first_rates(found: Discovery, evidence: Evidence, cases: Cases, sizes: list[int]) -> tuple[Floats, ...]:
    """From the answers alone, each weighted by what it stands for, and a little by itself so that no fault is lost."""
    weights = 0.9 * evidence.stands_for / max(evidence.stands_for.mean(), 1e-9) + 0.1
    rates = []
    for k, size in enumerate(sizes):
        group = cases.groups[k][cases.of_row[evidence.height :]]
        hits = np.bincount(group, weights * (found.struck == k), size)
        rates.append((hits + 0.1) / (np.bincount(group, weights * answers_exposed(found, evidence, k), size) + 0.5))
    return tuple(rates)


def next_rates(verdicts: Verdicts, found: Discovery, counts: Floats, answered: Ints) -> tuple[Floats, ...]:
    """Hits over exposure, plus the answers' surprise: the hits that they showed, less those that were expected.

    The surprise is the slope of the answers' likelihood given what their cells showed. Rows are chosen by what they
    show, so it is unbiased however they were chosen.
    """
    expected, rates = verdicts.chances[1:, answered], []
    for k, old in enumerate(verdicts.weigher.rates):
        group = verdicts.cases.groups[k]
        surprise, variance = (
            sums_by(group[answered], part * found.usable, len(old))
            for part in ((found.struck == k) - expected[k], expected[k] * (1 - expected[k]))
        )
        dispute = surprise / np.sqrt(variance + 0.5) / DISPUTED
        most = (
            NOISE_WORTH if isinstance(verdicts.weigher.faults[k], Shuffled | Stray | Error | PartCap) else TABLE_WORTH
        )
        worth = (most / (1 + dispute**4) + len(answered)) / counts.sum()
        hits = worth * np.bincount(group, counts * verdicts.causes[1 + k], len(old))
        exposed = worth * np.bincount(group, counts * exposure(verdicts, k), len(old))
        rates.append(np.clip((hits + surprise + 1e-3 * old) / (exposed + 1e-3), np.maximum(old / 8, 1e-6), 0.999))
    return tuple(rates)


def prevalent_faults(found: Discovery, evidence: Evidence) -> list[int]:
    """The reversible faults in a number that strike most of the values that they can."""
    return [
        k
        for k, fault in enumerate(found.faults)
        if isinstance(fault, Reversible) and found.sound.ruler.borders is not None
        if evidence.stands_for @ ((found.struck == k) - PREVALENT * answers_exposed(found, evidence, k)) > 0
    ]
