"""From the journal's plain values to the frames that a strategy takes."""

from collections.abc import Sequence
from itertools import takewhile

import numpy as np
import polars as pl

from fixfirst.answers import Answers
from fixfirst.audit.draws import Draw
from fixfirst.journal.events import Answer, Drawn
from fixfirst.journal.opinions import Values, latest
from fixfirst.journal.standing import VERDICT
from fixfirst.journal.state import State
from fixfirst.loop.desk import Desk
from fixfirst.loop.job import Job
from fixfirst.loop.texts import to_block
from fixfirst.strategies.base import Ledger
from fixfirst.tables.schema import ROW, Block, Schema


def as_draw(number: int, drawn: Drawn) -> Draw:
    return Draw(number, np.array(drawn.rows, np.int64), np.array(drawn.by_lot, bool), np.array(drawn.chances, float))


class Ledgers:
    """Turns states into ledgers. One state mostly extends the last, so only its new answers and draws are converted."""

    def __init__(self, job: Job, desk: Desk) -> None:
        self._job, self._desk = job, desk
        self._draws: list[Draw] = []
        self._given: list[Answer] = []
        self._opined: dict[str, tuple[object, Block]] = {}  # by reviewer: what they said, and its block
        self._frames = self._converted([], State())

    def of(self, state: State) -> Ledger:
        given = state.answers
        kept = sum(1 for _ in takewhile(lambda pair: pair[0] is pair[1], zip(given, self._given, strict=False)))
        pairs = zip(self._frames, self._converted(given[kept:], state), strict=True)
        self._given, self._frames = given, [pl.concat([old.head(kept), new], rechunk=True) for old, new in pairs]
        self._draws += [as_draw(n, state.draws[n]) for n in range(len(self._draws), len(state.draws))]
        rounds = np.array([state.rounds.get(row, -1) for row in state.standing], np.int64)
        verdicts = pl.Series([answer.verdict for answer in given], dtype=pl.String)
        seen, truth, checked = self._frames
        # Rounds after the last one with an answer teach nothing. Without them, handing out a batch keeps the lesson.
        draws = tuple(self._draws[: rounds.max(initial=-1) + 1])
        return Ledger(draws, Answers(seen, truth, checked, verdicts, rounds), state.decisions, self._opinions(state))

    def _converted(self, answers: Sequence[Answer], state: State) -> list[pl.DataFrame]:
        rows, schema = [answer.row for answer in answers], self._job.schema
        seen = [answer.found for answer in answers]
        if self._job.first_cleaner is not None:
            seen = [row.shown for row in self._desk.rows(rows, state)]
        truth = [cells | answer.checked for cells, answer in zip(seen, answers, strict=True)]
        checked = [pl.Series(name, [name in answer.checked for answer in answers], pl.Boolean) for name in schema.names]
        return [to_block(rows, seen, schema), to_block(rows, truth, schema), pl.DataFrame(checked)]

    def _opinions(self, state: State) -> dict[str, Block]:
        """A block stays the same object while its reviewer says nothing new, so that a learner may cache by it."""
        blocks = {}
        for by in sorted({opined.by for opined in state.opinions.values()} | state.set_aside):
            opined = state.opined(by)
            words = {row: s.words[by] for row, s in state.standing.items() if by in s.set_aside and by in s.words}
            if by not in self._opined or self._opined[by][0] != (opined, words):
                columns = latest(opined)
                for row, cells in words.items():
                    for name in cells.keys() - {VERDICT}:
                        columns.setdefault(name, {})[row] = cells[name]
                self._opined[by] = (opined, words), _opinion_block(columns, self._job.schema)
            blocks[by] = self._opined[by][1]
        return {by: block for by, block in blocks.items() if block.height}


def _opinion_block(columns: dict[str, Values], schema: Schema) -> Block:
    rows = sorted(set().union(*columns.values()))
    series = [pl.Series(ROW, rows, pl.Int64)]
    for column in schema.columns:
        if (values := columns.get(column.name)) is not None:
            cells = pl.Series(column.name, list(map(values.get, rows)), pl.String)
            series.append(cells.cast(pl.Float64) if column.numeric else cells)
            series.append(pl.Series(f"_gave {column.name}", [row in values for row in rows], pl.Boolean))
    return pl.DataFrame(series)
