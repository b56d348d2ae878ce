"""Drawing rows by lot, and what each answer then stands for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fixfirst.answers import Answers
from fixfirst.arrays import Floats, Ints, Mask


@dataclass(frozen=True, eq=False)
class Draw:
    """One round's rows, in the order to show them. Stored as drawn, never recomputed."""

    number: int  # rounds count from 0
    rows: Ints
    by_lot: Mask  # the audit; the other rows were picked
    chances: Floats  # of being drawn in this round, among the rows not handed out before; 1 for a picked row


def priority_sample(appeal: Floats, tickets: Floats, size: int) -> tuple[Ints, Floats]:
    """Positions of `size` rows, drawn in proportion to `appeal`, and the chance that each had.

    Priority sampling (Duffield, Lund and Thorup, 2007): take the rows with the largest appeal / ticket. With t the
    next largest, weighting by 1 / min(1, appeal / t) estimates any total without bias. `tickets` come from `lottery`.
    The top `size + 1` rows of each block are enough to draw from a whole table.
    """
    if size >= len(appeal):
        return np.arange(len(appeal)), np.ones(len(appeal))
    priority = appeal / tickets
    top = np.argpartition(-priority, size)[: size + 1]
    top = top[np.argsort(-priority[top], kind="stable")]
    return top[:size], np.minimum(1.0, appeal[top[:size]] / priority[top[size]])


def settled(answers: Answers, columns: Iterable[str]) -> Mask:
    """The answers that leave nothing open in these columns."""
    checked = [answers.checked[name].to_numpy() for name in columns]
    return np.asarray(np.all([answers.said("ok"), *checked], axis=0) | answers.said("drop"))


@dataclass(frozen=True, eq=False)
class Audit:
    """How the answers stand for the table. Arrays are aligned with the answers."""

    weights: Floats  # rows of the table that each answer stands for; 0 if it is not settled
    by_lot: Mask  # settled, and drawn by lot
    unsettled: float  # the share of the table that skipped or outstanding audit rows stand for

    @classmethod
    def of(cls, answers: Answers, draws: Sequence[Draw], settled: Mask, height: int) -> Audit:
        """Average the rounds' estimates of a total, each in proportion to its settled audit rows.

        A round's estimate counts the rows known before it, or picked in it, once each, and its own audit rows by
        1 / chance, scaled to the rows that were left. An audit row that has no usable answer hands its weight to the
        others of its round, which is right only if it is like them: `unsettled` says how much rests on that. A round
        with no answers at all was put aside for reasons that have nothing to do with its rows, and does not count.
        """
        weights, by_lot = np.zeros(len(answers)), np.zeros(len(answers), bool)
        position = dict(zip(answers.rows.tolist(), range(len(answers)), strict=True))
        total = unsettled = 0.0
        for draw in draws:
            at = np.array([position.get(row, -1) for row in draw.rows[draw.by_lot].tolist()], dtype=np.int64)
            usable = np.append(settled & (answers.rounds == draw.number), False)[at]
            if not usable.any():
                continue
            stands_for, share = 1 / draw.chances[draw.by_lot], float(usable.sum())
            known = settled & (answers.rounds <= draw.number)
            known[at[usable]] = False
            weights[known] += share
            weights[at[usable]] += share * stands_for[usable] * (height - known.sum()) / stands_for[usable].sum()
            by_lot[at[usable]] = True
            total += share
            unsettled += share * (1 - known.sum() / height) * stands_for[~usable].sum() / stands_for.sum()
        return cls(weights / total, by_lot, unsettled / total) if total else cls(settled * 1.0, by_lot, 1.0)
