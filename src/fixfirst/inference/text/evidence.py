"""Fitting the text stage: the channels of single cells, their calibration, and then the channels of whole rows."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import polars as pl

from fixfirst.answers import Answers
from fixfirst.arrays import lottery
from fixfirst.channels.text import CELL_CHANNELS, ROW_CHANNELS, Channel, Checked, Rows, Training
from fixfirst.engines.base import Engine
from fixfirst.inference.text.calibration import Calibration, Outcome
from fixfirst.inference.text.posterior import Posterior, Proposer, scored
from fixfirst.inference.text.repairs import Origin, TextRepairs
from fixfirst.patterns import Decisions
from fixfirst.priors.cells import Cells
from fixfirst.priors.vocabulary import as_number, is_gap
from fixfirst.tables.schema import ROW, Block, Column, Schema

MOST_ROWS = 250_000  # a larger table is seen through a uniform sample, which holds every value that recurs much
MOST_CELLS = 8_000_000
PROBE_ROWS = 3000  # among which the next rows are picked


class TextEvidence:
    """A table to learn from. What it shows by itself is worked out when an answer first calls for it, and kept.

    Parameters
    ----------
    schema : Schema
    sample : Block
        A uniform sample of the table, in its order.
    engine : Engine
        The whole table.
    check : tuple of str
        The columns that the reviewer can verify. A repair in any other is never sure.
    """

    def __init__(self, schema: Schema, sample: Block, engine: Engine, check: tuple[str, ...]) -> None:
        self.schema, self.sample, self.engine, self.check = schema, Cells(schema, sample), engine, check
        every = math.ceil(sample.height / PROBE_ROWS)
        self._probe = Cells(schema, sample.gather_every(every)) if every > 1 else self.sample

    @cached_property
    def table(self) -> Cells:
        wanted = min(MOST_ROWS, MOST_CELLS // len(self.schema.columns))
        if self.sample.height >= min(wanted, self.engine.height):
            return self.sample
        return Cells(self.schema, pl.concat(self.engine.fold(_drawn, wanted / self.engine.height), rechunk=True))

    def learn(self, answers: Answers, decisions: Decisions) -> TextRepairs:
        """A pure function of its arguments.

        With a target, only faults that an answer shows are looked for. Without one, the others guide the review.
        """
        schema, modelled = self.schema, self.schema.target is not None
        columns = self._probe.columns
        if modelled and not any(self._touches_text(answers, column) for column in columns):
            return TextRepairs(schema, {})
        table, checked = self.table, _checked(answers, columns)
        # With a target, prose is a feature like any other, and is left alone until an answer corrects it.
        names = [c.name for c in columns if not (modelled and c.role == "text") or checked[c.name].fixes]
        decided = {*decisions.accepted, *decisions.rejected, *(key for key, _ in decisions.vetoes)}
        training = Training(table, checked, names, Rows(table.encoded, table.encoded), sorted(decided))

        # Texts are settled on their own first, so that the variants of a value can vote together.
        channels = _by_column([channel for kind in CELL_CHANNELS for channel in kind.fit(training)])
        proposers = {name: Proposer(name, channels[name]) for name in names}
        outcomes = [outcome for name in names for outcome in _outcomes(proposers[name], checked[name])]
        calibration, posteriors = Calibration.fit(outcomes), {}
        for name, own in ((name, checked[name]) for name in names):
            vouched, passed = name in self.check and bool(own.pairs), len(own.pairs) > len(own.fixes)
            selected = frozenset(() if passed else own.outlines)
            posteriors[name] = Posterior(proposers[name], calibration, decisions, {}, vouched, selected)
        repairs = TextRepairs(schema, posteriors)

        if modelled:  # numbers and the target are then judged by value, from the whole row
            disputed = [name for name in names if schema[name].role != "number" and name != schema.target]
            disputed = [name for name in disputed if _unexplained(posteriors[name], checked[name])]
        else:
            disputed = [name for name in names if schema[name].role != "number" or not _rescaled(checked[name])]
        training = training._replace(columns=disputed, rows=repairs.rows(table))
        beside = [channel for kind in ROW_CHANNELS for channel in kind.fit(training) if channel.column in posteriors]
        answered = repairs.rows(Cells(schema, answers.seen), answered=True)
        for channel in beside:
            for row, candidates in channel.candidates(answered).items():
                if (truth := checked[channel.column].truth[row]) is not None:
                    outcomes += scored(row, candidates, [c for c in candidates if c.value == truth])
        calibration, repaired = Calibration.fit(outcomes), {channel.column for channel in beside}
        posteriors = {
            name: replace(posterior, calibration=calibration).completed(checked[name].fixes)
            for name, posterior in posteriors.items()
            if channels[name] or name in repaired
        }
        origin = Origin(table, self.engine.height / table.height, answers, self._probe, self.sample)
        return TextRepairs(schema, posteriors, beside, origin)

    def _touches_text(self, answers: Answers, column: Column) -> bool:
        """One number in place of another, or of a gap, is a matter of value."""
        if column.numeric or not (changed := answers.changed(column.name)).any():
            return False
        cells = zip(
            *(rows[column.name].filter(changed).fill_null("") for rows in (answers.seen, answers.truth)), strict=True
        )
        numbers = ((is_gap(seen), as_number(seen), as_number(truth)) for seen, truth in cells)
        return column.role != "number" or any(
            b is None or a == b or not (gap or a is not None) for gap, a, b in numbers
        )


def _drawn(block: Block, share: float) -> Block:
    return block.filter(lottery(0, "text evidence", block[ROW].to_numpy()) < share)


def _checked(answers: Answers, columns: Sequence[Column]) -> dict[str, Checked]:
    texts = [column.text().fill_null("") for column in columns]
    seen, truth = (rows.select(texts).to_dict(as_series=False) for rows in (answers.seen, answers.truth))
    vouched = answers.checked.to_dict(as_series=False)
    return {
        name: Checked(seen[name], [text if ok else None for text, ok in zip(truth[name], vouched[name], strict=True)])
        for name in seen
    }


def _by_column(channels: Sequence[Channel]) -> Mapping[str, list[Channel]]:
    found = defaultdict(list)
    for channel in channels:
        found[channel.column].append(channel)
    return found


def _outcomes(proposer: Proposer, checked: Checked) -> list[Outcome]:
    proposer.prepare(checked.seen)
    proposer.prepare(candidate.value for seen, _ in checked.fixes for candidate in proposer[seen])
    cells = enumerate(zip(checked.seen, checked.truth, strict=True))
    return [each for row, (seen, truth) in cells if truth is not None for each in proposer.outcomes(row, seen, truth)]


def _unexplained(posterior: Posterior, checked: Checked) -> bool:
    """Has the reviewer filled a gap, or made a correction that the cell's text alone does not give?"""
    settled = zip(checked.fixes, posterior.settle([seen for seen, _ in checked.fixes]), strict=True)
    return any(truth and (is_gap(seen) or text != truth) for (seen, truth), text in settled)


def _rescaled(checked: Checked) -> bool:
    """Are most corrections one change of unit, sign or offset? That exact map is better than any vote."""
    pairs = [(seen, truth) for seen, truth in (map(as_number, fix) for fix in checked.fixes) if seen and truth]
    maps = Counter(found for a, b in pairs if a != b for found in (f"times {b / a:.3g}", f"plus {b - a:.6g}"))
    return max(maps.values(), default=0) > max(2, len(pairs) / 2)
