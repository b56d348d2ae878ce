"""What was learned about faults in text, ready to be applied to any rows."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fixfirst.answers import Answers
from fixfirst.arrays import Ints
from fixfirst.channels.text import Candidate, Channel, Rows
from fixfirst.inference.text.calibration import Stratum, stratum
from fixfirst.inference.text.patterns import Column, describe
from fixfirst.inference.text.posterior import Posterior, Proposer
from fixfirst.patterns import Decisions, Pattern
from fixfirst.priors.cells import Cells, Encoded
from fixfirst.priors.vocabulary import SHARED
from fixfirst.proposals import ACCEPTED_CONFIDENCE, PROPOSAL, Proposals, no_proposals
from fixfirst.tables.schema import ROW, Block, Schema

LEAST_DOUBT = 0.1  # that is worth a reviewer's glance


class Origin(NamedTuple):
    """What the repairs were learned from. It is left behind when they are pickled."""

    table: Cells
    scale: float  # the rows of the whole table for each of these
    answers: Answers
    probe: Cells  # the rows among which the next ones are picked
    sample: Cells  # of which the probe is a part


@dataclass(frozen=True, eq=False)
class TextRepairs:
    """The posterior of each column's true texts. It can be pickled."""

    schema: Schema
    posteriors: Mapping[str, Posterior]
    row_channels: Sequence[Channel] = ()
    origin: Origin | None = field(default=None, repr=False)
    _judged: dict[tuple[Cells, str], Column] = field(default_factory=dict, init=False, repr=False)  # of the origin

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"origin": None, "_judged": {}}

    def propose(self, block: Block, *, with_target: bool = True, only: Collection[str] | None = None) -> Proposals:
        """The likeliest repair of each doubtful cell.

        Parameters
        ----------
        block : Block
            Any rows. A column that they lack counts as empty, and gets no repairs.
        with_target : bool
            If false, the target is neither read nor repaired.
        only : collection of str, optional
            The columns to repair. By default, all.
        """
        if not self.posteriors or block.is_empty():
            return no_proposals()
        cells = self._cells(block)
        wanted = {*block.columns}.intersection(block.columns if only is None else only)
        names = [name for name in self.posteriors if name in wanted and (with_target or name != self.schema.target)]
        return pl.concat([no_proposals(), *(_proposals(block, column) for column in self.judge(cells, names))])

    def barred(self, block: Block) -> pl.DataFrame:
        """The `_row` and `column` of the cells whose repair the user has turned down. No other stage may make it."""
        names = [
            n for n, p in self.posteriors.items() if n in block.columns and (p.decisions.rejected or p.decisions.vetoes)
        ]
        found = [no_proposals().select(ROW, "column")]
        for column in self.judge(self._cells(block), names if block.height else ()):
            barred = np.array(
                [bool(r and r.barred and r.confidence >= ACCEPTED_CONFIDENCE) for r in column.repairs], bool
            )
            rows = column.rows[barred[column.cases]]
            found.append(block[rows].select(ROW, column=pl.lit(column.name)))
        return pl.concat(found)

    def patterns(self) -> list[Pattern]:
        """Rejected ones included, so that the decision can be changed."""
        if self.origin is None or not self.posteriors:
            return []
        table, scale, answers, _, _ = self.origin
        answered = self.judge(Cells(self.schema, answers.seen), self.posteriors)
        return describe(self.judge(table, self.posteriors), answered, table, scale, answers)

    def shareable(self, columns: Collection[str]) -> TextRepairs:
        """A copy for a file that other people get.

        It repairs only these columns. It holds no text of any other, and none that fewer than five rows share.
        """
        assert self.origin is not None or not self.posteriors, "repairs that were pickled have lost their counts"
        kept = [c.shareable() for c in self.row_channels if {c.column, *c.reads} <= {*columns}]
        names = [name for name in self.posteriors if name in columns]
        if self.origin is None or not names:
            return TextRepairs(self.schema, {})
        cells: Counter[Stratum] = Counter()
        for column in self.judge(self.origin.table, names):
            for candidates, count in zip(column.candidates, np.bincount(column.cases).tolist(), strict=True):
                cells.update(dict.fromkeys(map(stratum, candidates), count))
        strata = {own for own, count in cells.items() if count >= SHARED}
        posteriors = {}
        for name in names:
            posterior, tally = self.posteriors[name], self.origin.table.vocabulary(name).tally
            proposer = Proposer(name, [channel.shareable() for channel in posterior.proposer.channels])
            calibration = posterior.calibration.only(strata)
            decisions = _shareable(posterior.decisions, name, tally)
            posteriors[name] = replace(posterior, proposer=proposer, calibration=calibration, decisions=decisions)
        return TextRepairs(self.schema, posteriors, kept)

    def rows(self, cells: Cells, *, answered: bool = False) -> Rows:
        @cache
        def settled(name: str) -> Encoded:
            texts, codes = cells.encoded(name)
            return Encoded(self.posteriors[name].settle(texts) if name in self.posteriors else texts, codes)

        def proposed(name: str, text: str) -> Sequence[Candidate]:
            return self.posteriors[name].proposer[text] if name in self.posteriors else ()

        return Rows(cells.encoded, settled, proposed, answered)

    def judge(self, cells: Cells, names: Collection[str]) -> list[Column]:
        """The doubtful cells of these columns. Those with one text and the same candidates are one case."""
        rows, found = self.rows(cells), self._judged if cells in self._known else {}
        for name in (name for name in names if (cells, name) not in found):
            (texts, codes), posterior = cells.encoded(name), self.posteriors[name]
            beside = [channel.candidates(rows) for channel in self.row_channels if channel.column == name]
            contexts, lists = _contexts(beside, cells.height)
            at = np.flatnonzero(np.array(posterior.prepare(texts))[codes] | (contexts > 0))
            distinct, cases = np.unique(codes[at] * len(lists) + contexts[at], return_inverse=True)
            each = [(texts[case // len(lists)], lists[case % len(lists)]) for case in distinct.tolist()]
            repairs = [posterior.repair(text, from_row) for text, from_row in each]
            candidates = [[*posterior.proposer[text], *from_row] for text, from_row in each]
            found[cells, name] = Column(name, at, cases, [text for text, _ in each], candidates, repairs)
        return [found[cells, name] for name in names]

    @property
    def _known(self) -> tuple[Cells, ...]:
        return (self.origin.table, self.origin.probe, self.origin.sample) if self.origin else ()

    def _cells(self, block: Block) -> Cells:
        return next((cells for cells in self._known if cells.block is block), None) or Cells(self.schema, block)


def _contexts(beside: Sequence[Mapping[int, list[Candidate]]], height: int) -> tuple[Ints, list[list[Candidate]]]:
    """The distinct lists of candidates from the rest of the row, and which each row has; 0 is the empty one."""
    contexts, lists = np.zeros(height, np.int64), [list[Candidate]()]
    for found in beside:
        places: dict[tuple[int, int], int] = {}
        rows = list(found)
        for before, candidates in zip(contexts[rows].tolist(), found.values(), strict=True):
            if (before, id(candidates)) not in places:
                places[before, id(candidates)] = len(lists)
                lists.append([*lists[before], *candidates])
        contexts[rows] = [places[pair] for pair in zip(contexts[rows].tolist(), map(id, found.values()), strict=True)]
    return contexts, lists


def _shareable(decisions: Decisions, column: str, tally: Mapping[str, int]) -> Decisions:
    """Those about this column that quote no rare text."""

    def kept(key: str) -> bool:
        quoted = [
            key.removeprefix(start) for kind in ("synonym", "marker") if key.startswith(start := f"{kind}:{column}:")
        ]
        own = bool(quoted) or not key.startswith(("synonym:", "marker:")) or key.partition(":")[2] == column
        return own and all(not text or tally.get(text, 0) >= SHARED for text in quoted)

    vetoes = frozenset((key, text) for key, text in decisions.vetoes if kept(key) and tally.get(text, 0) >= SHARED)
    return Decisions(frozenset(filter(kept, decisions.accepted)), frozenset(filter(kept, decisions.rejected)), vetoes)


def _proposals(block: Block, column: Column) -> Proposals:
    doubted = {at: r for at, r in enumerate(column.repairs) if r and not r.barred and r.doubt >= LEAST_DOUBT}
    reason = cache(lambda fault: fault.channel.describe(fault))
    lines = [
        (column.name, r.value or None, r.confidence, r.doubt, r.pattern, reason(r.path[0].candidate.fault))
        for r in doubted.values()
    ]
    line_of = np.full(len(column.repairs), -1)
    line_of[list(doubted)] = np.arange(len(doubted))
    kept = line_of[column.cases] >= 0
    each = pl.DataFrame(lines, list(PROPOSAL.items())[1:], orient="row")[line_of[column.cases[kept]]]
    proposals: Proposals = each.insert_column(0, block[ROW].gather(column.rows[kept]))
    return proposals
