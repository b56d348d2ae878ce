"""Estimates from the audit, averaged over many lotteries, give the table's totals."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from fixfirst.answers import Answers
from fixfirst.arrays import lottery
from fixfirst.audit.draws import Audit, Draw, priority_sample

HEIGHT = 400
ROWS = np.arange(HEIGHT)
APPEAL = np.linspace(1, 6, HEIGHT)
AMOUNTS = APPEAL**2  # unweighted, a sample that follows the appeal would overstate their total by a third


def audit_of(seed, sizes, answered=lambda rows: rows >= 0):
    """Each round picks the five largest amounts that are left, and draws the rest by lot."""
    left, draws = ROWS, []
    for number, size in enumerate(sizes):
        picked, left = left[-5:], left[:-5]
        at, chances = priority_sample(APPEAL[left], lottery(seed, f"lot {number}", left), size)
        draws.append(Draw(number, np.r_[picked, left[at]], np.arange(5 + size) >= 5, np.r_[np.ones(5), chances]))
        left = np.delete(left, at)
    rows = np.concatenate([draw.rows for draw in draws])
    rounds = np.concatenate([np.full(len(draw.rows), draw.number) for draw in draws])
    block = pl.DataFrame({"_row": rows})
    answers = Answers(block, block, pl.DataFrame(), pl.Series(["ok"] * len(rows)), rounds)
    return rows, Audit.of(answers, draws, answered(rows), HEIGHT)


def test_tickets_are_uniform_and_belong_to_their_rows():
    rows = np.arange(20_000)
    tickets = lottery(0, "lot", rows)
    assert stats.kstest(tickets, "uniform").pvalue > 0.01
    assert np.array_equal(lottery(0, "lot", rows[::-7]), tickets[::-7])
    for other in (lottery(1, "lot", rows), lottery(0, "fold", rows), np.roll(tickets, 1)):
        assert abs(np.corrcoef(tickets, other)[0, 1]) < 0.03


def test_priority_sampling_gives_every_row_a_mean_weight_of_one():
    appeal, lotteries = np.array([1, 1, 2, 2, 3, 5, 8, 40.0]), 8000
    weights = np.zeros((lotteries, len(appeal)))
    for seed in range(lotteries):
        at, chances = priority_sample(appeal, lottery(seed, "lot", ROWS[:8]), 4)
        weights[seed, at] = 1 / chances
    assert (np.abs(weights.mean(axis=0) - 1) <= 3.5 * weights.std(axis=0) / np.sqrt(lotteries)).all()


def test_the_audits_weights_estimate_a_total_over_rounds_with_picked_rows():
    """Each round is scaled to the rows that were left. That is a ratio estimate, with a bias of order 1 / size."""
    audits = [audit_of(seed, (32, 40, 40)) for seed in range(1000)]
    assert np.mean([audit.weights @ AMOUNTS[rows] for rows, audit in audits]) == pytest.approx(AMOUNTS.sum(), rel=0.015)
    assert [audit.weights.sum() for _, audit in audits] == pytest.approx([HEIGHT] * len(audits))


def test_unanswered_rows_have_no_weight_and_their_share_is_known():
    audits = [audit_of(seed, (40,), lambda rows: rows % 4 > 0) for seed in range(200)]
    assert not any(audit.weights[rows % 4 == 0].any() for rows, audit in audits)
    assert np.mean([audit.unsettled for _, audit in audits]) == pytest.approx(0.25, abs=0.02)
