"""Who reviewed, how well, and where they differ; and which rows go to a second reviewer."""

import statistics
from collections import Counter
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from fixfirst.arrays import Floats, lottery
from fixfirst.errors import WorkError
from fixfirst.journal import Journal
from fixfirst.journal.events import Referred
from fixfirst.journal.opinions import latest
from fixfirst.journal.state import State
from fixfirst.loop.accuracy import compared, error_rates, splits
from fixfirst.loop.job import Job
from fixfirst.loop.learning import Learning

DISAGREEMENT = pl.Schema({"row": pl.Int64, "column": pl.String, "by": pl.String, "value": pl.String})
REVIEWER = pl.Schema(
    {
        "by": pl.String,
        "trusted": pl.Boolean,
        "set_aside": pl.Boolean,
        "rows": pl.Int64,
        "seconds_per_row": pl.Float64,
        "compared": pl.Int64,
        "accuracy": pl.Float64,
        "accuracy_low": pl.Float64,
        "accuracy_high": pl.Float64,
    }
)
USUAL_BATCH = 50  # stands for the size that the strategy will choose, when second looks are counted out before it does
Accuracy = tuple[int, float | None, float | None, float | None]  # the last four fields of a reviewer
UNKNOWN: Accuracy = 0, None, None, None


def disagreements(state: State, settled: bool) -> pl.DataFrame:
    lines = []
    for row, standing in sorted(state.standing.items()):
        if not settled:
            lines += [(row, name, *vote) for name in standing.disputed for vote in standing.votes[name].items()]
        elif len(standing.words) > 1:
            words = {by: cells for by, cells in standing.words.items() if by is not None}
            for name in dict.fromkeys(name for cells in words.values() for name in cells):
                votes = {by: cells[name] for by, cells in words.items() if name in cells}
                lines += [(row, name, *vote) for vote in votes.items() if len(set(votes.values())) > 1]
    return pl.DataFrame(lines, DISAGREEMENT, orient="row")


def reviewers(job: Job, state: State) -> pl.DataFrame:
    submits: dict[tuple[str | None, bool], dict[int, list[int]]] = {}
    for row, standing in state.standing.items():
        for answer, position in standing.said:
            submits.setdefault((answer.by, True), {}).setdefault(position, []).append(row)
    for position, opined in state.opinions.items():
        submits.setdefault((opined.by, False), {})[position] = opined.rows
    cells = sum(splits(job, state).values(), Counter[Any]())
    counts, rates, lines = compared(cells), error_rates(cells), []
    for (by, trusted), own in submits.items():
        accuracy = UNKNOWN
        if by is not None and not trusted:
            accuracy = _against_answers(state, by)
        elif by is not None and by in rates:
            low, high = np.quantile(1 - rates[by], [0.025, 0.975]).tolist()
            accuracy = counts[by], float(1 - rates[by].mean()), low, high
        rows = len(set().union(*own.values()))
        lines.append((by, trusted, trusted and by in state.set_aside, rows, _pace(state, own), *accuracy))
    return pl.DataFrame(lines, REVIEWER, orient="row")


def share(overlap: object) -> float:
    if not isinstance(overlap, Real) or isinstance(overlap, bool) or not 0 <= float(overlap) <= 1:
        raise WorkError(f"The overlap is a share of a batch, from 0 to 1, such as 0.2; it was {overlap!r}.")
    return float(overlap)


def hand_out(
    job: Job, journal: Journal, learning: Learning, by: str | None, overlap: float, size: int | None, most: int | None
) -> list[int]:
    """A batch of `size` rows, or at most `most`: those that need a further answer, then new ones."""
    if overlap and by is None:
        raise WorkError("An overlap needs the reviewer's name, to give them other people's rows. Add by= or --by.")
    room = min(size or USUAL_BATCH, most or size or USUAL_BATCH)
    again = refer(job, journal, by, overlap, room)
    if len(again) == room:
        return again
    size, most = (None if limit is None else limit - len(again) for limit in (size, most))
    new: list[int] = learning.draw(size, most).tolist()
    return again + new


def refer(job: Job, journal: Journal, by: str | None, overlap: float, size: int) -> list[int]:
    """For a batch of `size`: the unsettled rows, and a random share of those that one other reviewer answered."""

    def decide(state: State) -> Referred | None:
        asked = {row for row, _ in state.referrals()}
        others = {
            row: standing
            for row, standing in state.standing.items()
            if (by is None or by not in standing.words) and row not in asked and (row, by) not in state.referred
        }
        rows = [row for row, standing in others.items() if standing.unsettled and by not in state.set_aside][:size]
        lone = [row for row, s in others.items() if len(s.words) == 1 and s.answer.checked and s.answer.by is not None]
        variates = lottery(job.settings.seed, "second look", np.array([*lone, -state.position], np.int64))
        wanted = int(overlap * size + variates[-1])  # rounded at random, so that small batches get their share too
        rows += [lone[at] for at in np.argsort(variates[:-1])[: min(wanted, size - len(rows))]]
        return Referred(rows, by) if rows else None

    if decide(journal.state()) is None:  # the usual case, which needs no turn at writing
        return []
    event = journal.append(decide)
    return event.rows if isinstance(event, Referred) else []


def _pace(state: State, submits: dict[int, list[int]]) -> float | None:
    """The median, so that breaks do not count. A submit began with the one before it, or when its rows were drawn."""
    paces, previous = [], 0
    for position, rows in sorted(submits.items()):
        drawn = [state.drawn_at[state.rounds[row]] for row in rows if row in state.rounds]
        began = max(previous, min((each for each in drawn if each < position), default=0))
        if began in state.times and position in state.times:
            paces.append(max(state.times[position] - state.times[began], 0) / len(rows))
        previous = position
    return statistics.median(paces) if paces else None


def _against_answers(state: State, by: str) -> Accuracy:
    """Picked rows are those where an opinion is in doubt, so the audit's are used, by design weight, if it has any."""
    columns, tallies = latest(state.opined(by)), {}
    for answer in state.answers:
        shared = [name for name in answer.checked if answer.row in columns.get(name, ())]
        if shared:
            tallies[answer.row] = sum(columns[n][answer.row] == answer.checked[n] for n in shared), len(shared)
    weights: dict[int, float] = {}
    for draw in state.draws:  # each round stands for the table, and counts by its rows
        sampled = {row: 1 / p for row, by_lot, p in zip(draw.rows, draw.by_lot, draw.chances, strict=True) if by_lot}
        scale = len(sampled) / (sum(sampled.values()) or 1)
        weights |= {row: scale * weight for row, weight in sampled.items() if row in tallies}
    weights = weights or {row: 1.0 for row in tallies if row not in state.rounds}
    if not weights:
        return UNKNOWN
    right, cells = np.array([tallies[row] for row in weights], float).T
    return int(cells.sum()), *_proportion(right, cells, np.array(list(weights.values())))


def _proportion(right: Floats, cells: Floats, weights: Floats) -> tuple[float, float, float]:
    """A weighted share of cells that come in rows, with the 95% interval of Korn and Graubard (1998)."""
    from scipy.stats import beta

    total = weights @ cells
    estimate = float(weights @ right / total)
    variance = np.sum((weights * (right - estimate * cells)) ** 2) / total**2
    size = total**2 / (weights**2 @ cells)  # Kish's effective size, unless errors that cluster leave less
    size = min(size, estimate * (1 - estimate) / variance) if variance > 1e-12 else size
    hits, misses = size * estimate, size * (1 - estimate)
    low = beta.ppf(0.025, hits, misses + 1) if hits > 1e-9 else 0.0
    high = beta.ppf(0.975, hits + 1, misses) if misses > 1e-9 else 1.0
    return estimate, float(low), float(high)
