"""From a block to its cases: the distinct cells, each with its context, that something speaks against."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from fixfirst.arrays import Floats, Ints, Mask, refined
from fixfirst.channels.text.misplacements import Cells, Move, Split
from fixfirst.channels.text.offers import Offer
from fixfirst.channels.text.polls import Poll, Settled
from fixfirst.channels.text.weigher import Case, Weigher

TELLING = 0.25  # a column that dissents more often than this says little about its key


class Cases(NamedTuple):
    column: str
    cases: list[Case]
    rows: Ints  # positions in the block
    which: Ints  # the case of each of them


def find_cases(cells: Cells, weighers: Mapping[str, Weigher], moves: Sequence[Move | Split]) -> Iterator[Cases]:
    placed: dict[str, dict[int, list[Offer]]] = defaultdict(lambda: defaultdict(list))
    for move in moves:
        for row, offer in move.offers(cells):
            placed[offer.fault.column][row].append(offer)
    for name, weigher in weighers.items():
        weigher.reader.prepare(cells[name][0])
    contexts = _Contexts(cells, weighers)
    for name, weigher in weighers.items():
        values, codes = cells[name]
        doubtful = np.array([bool(weigher.reader.offers(text)) for text in values])[codes]
        extra = np.zeros(len(codes), np.int64)
        extras: dict[tuple[Offer, ...], int] = {(): 0}
        for row, offers in placed[name].items():
            extra[row] = extras.setdefault(tuple(offers), len(extras))
        for poll in weigher.polls:
            doubtful |= contexts.questioned(poll)
        rows = np.flatnonzero(doubtful | (extra > 0))
        if len(rows):
            groups = [part for poll in weigher.polls for part in contexts.trusted(poll, rows)]
            lines, which = _distinct([codes[rows], extra[rows], *groups])
            listed = list(extras)
            cases = [Case(values[c], tuple(g[::2]), tuple(map(bool, g[1::2])), listed[e]) for c, e, *g in lines]
            yield Cases(name, cases, rows, which)


def _distinct(columns: list[Ints]) -> tuple[list[list[int]], Ints]:
    which, first = refined(np.zeros(len(columns[0]), np.int64), columns)
    return np.column_stack([column[first] for column in columns]).tolist(), which


class _Contexts:
    """Each row's groups. A row that dissents in several columns of one key more likely has the wrong key."""

    def __init__(self, cells: Cells, weighers: Mapping[str, Weigher]) -> None:
        self._cells, self._weighers = cells, weighers
        self._by_key: dict[str, list[Poll]] = defaultdict(list)
        self._codes, self._witness = cache(self._settled_codes), cache(self._testimony)
        self._settled: dict[str, Settled] = {}
        for poll in (poll for weigher in weighers.values() for poll in weigher.polls):
            self._by_key[poll.key].append(poll)
            self._settled |= {poll.key: poll.keys, poll.column: poll.cells}

    def questioned(self, poll: Poll) -> Mask:
        leaders = poll.contested[self._codes(poll.key)]
        return np.asarray((leaders != 0) & (leaders != self._codes(poll.column)))

    def trusted(self, poll: Poll, rows: Ints) -> tuple[Ints, Ints]:
        """The rows' groups, or 0 where the rest of the row speaks against the key; and 1 where it speaks for it."""
        balance = np.zeros(len(rows))
        for other in self._by_key[poll.key]:
            if other is not poll and not other.source and other.dissent < TELLING:
                balance += self._witness(other)[rows]
        if poll.exempt:
            values, codes = self._cells[poll.exempt[0]]
            balance[np.array([text in poll.exempt[1] for text in values])[codes[rows]]] = -np.inf
        return np.where(balance < -0.5, 0, self._codes(poll.key)[rows]), (balance > 1).astype(np.int64)

    def _testimony(self, poll: Poll) -> Floats:
        """log P(the cell | the key is right) - log P(the cell | the key is wrong), row by row."""
        groups, codes = self._codes(poll.key), self._codes(poll.column)
        leaders = poll.leaders[groups]
        agrees = -np.log(poll.cells.chances[leaders]).clip(min=-5)
        # A text that the column has nowhere else is no sign of another group.
        dissents = np.where(poll.cells.chances[codes] * poll.cells.vocabulary.filled > 1.5, np.log(poll.dissent), 0)
        return np.where((codes > 0) & (poll.sizes[groups] > 1), np.where(codes == leaders, agrees, dissents), 0.0)

    def _settled_codes(self, name: str) -> Ints:
        values, codes = self._cells[name]
        settle, code = self._weighers[name].settle, self._settled[name].code
        return np.array([code(settle(text)) for text in values])[codes]
