"""What a sampler is, and drawing by lot from a table that is seen one block at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fixfirst.arrays import Floats, Ints, Mask, lottery
from fixfirst.audit.draws import Draw, priority_sample
from fixfirst.strategies.activeclean.rounds import Round, Start
from fixfirst.tables.schema import ROW, Block


@dataclass(frozen=True, eq=False)
class Request:
    number: int
    size: int
    taken: Ints
    seed: int

    def free(self, block: Block) -> Mask:
        return ~np.isin(block[ROW].to_numpy(), self.taken)

    def tickets(self, rows: Ints) -> Floats:
        return lottery(self.seed, f"round {self.number}", rows)


class Sampler:
    """Chooses rows. Never changed in place, so that an earlier round's sampler can be taken up again."""

    by_chance: ClassVar[bool] = True  # is a batch a fair sample of R_dirty, once weighted?

    def after(self, round: Round) -> Sampler:
        return self

    def draw(self, start: Start, coef: Floats, request: Request) -> Draw:
        raise NotImplementedError

    def idle(self) -> Sampler:
        """For a descent that draws no rows: only the part of this sampler that bears on the model."""
        return UniformLot()

    def presumed(self, start: Start) -> Mask:
        """The rows of the sample that count as clean, though nobody has looked."""
        return np.zeros(start.work.sample.height, bool)


def top(scores: Floats, size: int) -> Ints:
    """Positions of the `size` highest scores, in no order."""
    return np.argpartition(-scores, size)[:size] if size < len(scores) else np.arange(len(scores))


def evenly(block: Block) -> Floats:
    return np.ones(block.height)


def _contenders(block: Block, state: tuple[Callable[[Block], Floats], Request]) -> tuple[Ints, Floats]:
    appeal_of, request = state
    appeal = appeal_of(block)
    eligible = request.free(block) & (appeal > 0)
    rows, appeal = block[ROW].to_numpy()[eligible], appeal[eligible]
    best = top(appeal / request.tickets(rows), request.size + 1)
    return rows[best], appeal[best]


def lot(start: Start, request: Request, appeal_of: Callable[[Block], Floats]) -> Draw:
    """Rows drawn in proportion to their appeal. Only each block's best few leave it."""
    rows, appeal = map(np.concatenate, zip(*start.work.engine.fold(_contenders, (appeal_of, request)), strict=True))
    at, chances = priority_sample(appeal, request.tickets(rows), request.size)
    return Draw(request.number, rows[at], np.ones(len(at), bool), chances)


def picked(number: int, rows: Ints) -> Draw:
    """Rows that are no audit of the table."""
    return Draw(number, rows, np.zeros(len(rows), bool), np.ones(len(rows)))


class UniformLot(Sampler):
    def draw(self, start: Start, coef: Floats, request: Request) -> Draw:
        return lot(start, request, evenly)
