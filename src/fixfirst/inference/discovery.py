"""Which named faults the answers show in a column of numbers: the shortest description of its corrections."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fixfirst.arrays import Floats, Ints, Mask
from fixfirst.channels.affine import AffineMaps
from fixfirst.channels.base import Channel, Corrections, Fault, Lost, description_gain
from fixfirst.channels.curves import Curves
from fixfirst.channels.digits import Transpositions
from fixfirst.channels.joint import FactorsByLevel, Swaps
from fixfirst.channels.sentinels import Gap, Sentinels, gross
from fixfirst.hyperparameters.values import VALUES
from fixfirst.inference.evidence import Evidence
from fixfirst.priors.numbers import STEPS, half_steps, spread
from fixfirst.tables.schema import Column

UNUSED, SOUND, LEARNED = -1, 0, 1  # what explains an answer; the named faults follow from 2


@dataclass(frozen=True, eq=False)
class Discovery:
    column: Column
    faults: tuple[Fault, ...]
    causes: Ints  # for each answer
    digits: int  # the decimals that true values have
    mistyped: Mask


def corrections_of(column: Column, evidence: Evidence, usable: Mask) -> Corrections:
    at, name = np.flatnonzero(evidence.changed(column.name) & usable), column.name
    confirmed = evidence.truth.take(usable & ~evidence.truth.missing(name)).get(name)
    table = evidence.table
    return Corrections(evidence.schema, column, at, evidence.seen.take(at), evidence.truth.take(at), table, confirmed)


def discover(column: Column, evidence: Evidence, usable: Mask, own: Sequence[Channel]) -> Discovery | None:
    """Take the fault that saves most over noise, set its corrections aside, and repeat. The rest is left to learn."""
    mistyped = mistyped_answers(column.name, evidence)
    usable = usable & ~mistyped
    left = corrections_of(column, evidence, usable)
    if not len(left) or not len(left.confirmed):
        return None
    channels = [*own, Swaps(evidence.truth), Sentinels(), AffineMaps(), FactorsByLevel(), Curves(), Transpositions()]
    found: list[tuple[Fault, Corrections]] = []
    if (gaps := np.isnan(left.seen)).any():
        found, left = [(Gap(column.name), left.only(gaps))], left.only(~gaps)
    while len(left) and len(found) < VALUES.most_faults:
        faults, coincidence = [fault for channel in channels for fault in channel.fit(left)], left.by_coincidence()
        matches = [_matches(fault, left) for fault in faults]
        gains = [
            description_gain(matched, np.minimum(coincidence * leeway, 1)) - fault.cost - VALUES.fault_cost
            for fault, (matched, leeway) in zip(faults, matches, strict=True)
        ]
        if not gains or max(gains) <= 0:
            break
        matched = matches[best := int(np.argmax(gains))][0]
        found, left = [*found, (faults[best], left.only(matched))], left.only(~matched)
    wild = gross(left)
    if any(_matches(wild, each)[0].any() for each in (left, *(explained for _, explained in found))):
        far = _matches(wild, left)[0]  # a column with one kind of wild value may have others
        found, left = [*found, (wild, left.only(far))], left.only(~far)
    # Among many errors, a few agree on a small offset or factor by chance.
    noise = 3 * float(np.nanmedian(np.abs(left.seen - left.truth))) if not np.isnan(left.truth).all() else 0.0
    found = [(f, c) for f, c in found if f is wild or len(c) > len(left) or not _small(c, noise)]
    causes = np.where(usable, np.where(evidence.changed(column.name), LEARNED, SOUND), UNUSED)
    for cause, (_, explained) in enumerate(found, 2):
        causes[explained.at] = cause
    causes[(causes == LEARNED) & evidence.truth.missing(column.name)] = UNUSED
    if not (causes > SOUND).any():
        return None
    return Discovery(column, tuple(fault for fault, _ in found), causes, left.usual_decimals, mistyped)


def _small(corrections: Corrections, noise: float) -> bool:
    return bool(np.median(np.abs(corrections.seen - corrections.truth)) <= noise)


def _matches(fault: Fault, corrections: Corrections) -> tuple[Mask, Floats | float]:
    """The corrections that the fault explains, and how many seen values it would have let pass for each."""
    said = fault.candidates(corrections.rows)
    if isinstance(said, Lost):
        return said.cells, 1.0
    rounding = half_steps(corrections.seen) * said.slope + 1e-300
    tolerance = rounding + said.slack + 1e-9 * np.abs(said.value)
    true_step = STEPS[corrections.usual_decimals] / 2
    reach = np.minimum(tolerance + true_step, np.abs(corrections.seen - corrections.truth) / 4)
    matched = np.abs(said.value - corrections.truth) <= reach
    for name, cells in said.others.items():
        matched &= corrections.true_rows.get(name) == cells
    leeway = np.fmax(tolerance.clip(min=true_step), rounding)
    return matched, np.nan_to_num(leeway / np.maximum(rounding, 1e-12 * leeway), nan=1.0) / 20 ** len(said.others)


def mistyped_answers(name: str, evidence: Evidence) -> Mask:
    """Corrections that land far outside both the table and the other answers are more likely the reviewer's slip."""
    truth, table = evidence.truth[name], evidence.table[name]
    known, doubted = truth[evidence.checked[name] & ~np.isnan(truth)], np.zeros(len(truth), bool)
    if len(known) >= 10:
        centre, reach = float(np.median(known)), 8 * spread(known)
        for at in np.flatnonzero(evidence.changed(name) & (np.abs(truth - centre) > reach)):
            near = abs(truth[at] - centre) / 3
            in_table = (np.abs(table - truth[at]) <= near).sum() >= max(2, len(table) // 2000)
            doubted[at] = not in_table and (np.abs(known - centre) > reach / 2).mean() < 0.08
    return doubted
