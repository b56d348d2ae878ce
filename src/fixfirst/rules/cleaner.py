"""Rules fitted to a table: they find the failing cells of a block, and repair it until nothing changes.

All that is learned (counts, majorities, donors) is learned once, from a sample. After that a row's result depends on
that row alone, so it is the same in a block of any size and on any worker.
"""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from fixfirst.errors import RuleError
from fixfirst.evidence.neighbours import Neighbours
from fixfirst.rules.constraints import Check, Constraint, ValueMap, chosen
from fixfirst.rules.dependencies import Dependency
from fixfirst.rules.entries import (
    KINDS,
    DependencyEntry,
    Entry,
    ImputeEntry,
    MapEntry,
    RuleEntry,
    VocabularyEntry,
    refuse,
)
from fixfirst.rules.imputation import Gap, clue_values, gaps
from fixfirst.rules.readings import column_named
from fixfirst.rules.view import View
from fixfirst.rules.vocabularies import Vocabulary
from fixfirst.tables.patches import PATCH, Patches, no_patches, patched
from fixfirst.tables.schema import ROW, Block, Schema

SOURCE = "rule: "
VIOLATION = pl.Schema({ROW: pl.Int64, "column": pl.String, "rule": pl.String})
SPARE_PASSES = 20  # beyond one for each rule, which is what a chain of rules in the worst order needs


def bind(entries: Iterable[Entry], schema: Schema, sample: Block, whole: Block | None = None) -> list[Constraint]:
    """The entries as constraints on this table. All that does not fit it is reported at once.

    An entry that must learn what is wrong does so from the `whole` table, if that is given.
    """
    constraints: list[Constraint] = []
    mistakes = []
    for entry in entries:
        found = []
        for name in entry.mentions():
            try:
                column_named(name, schema)
            except RuleError as error:
                found.append(str(error))
        try:
            rows = whole if entry.learns and whole is not None else sample
            constraints += [] if found else _constraints(entry, schema, rows)
        except RuleError as error:
            found.append(str(error))
        mistakes += [f'{entry.heading} "{entry.name}": {mistake}' for mistake in found]
    refuse(mistakes, "The rules do not fit this table")
    return constraints


def _constraints(entry: Entry, schema: Schema, sample: Block) -> Sequence[Constraint]:
    match entry:
        case MapEntry():
            return [ValueMap(entry, schema)]
        case VocabularyEntry():
            return [Vocabulary(entry, schema, sample)]
        case DependencyEntry():
            return [Dependency(entry, schema, sample)]
        case ImputeEntry():
            return gaps(entry, schema)
    assert isinstance(entry, RuleEntry)
    return [Check(entry, schema)]


@dataclass(frozen=True, eq=False)
class Cleaner:
    schema: Schema
    constraints: tuple[Constraint, ...]
    neighbours: Neighbours | None = None

    @classmethod
    def fit(cls, entries: Sequence[Entry], sample: Block, schema: Schema) -> Cleaner:
        """Each kind of entry learns from the sample as the kinds before it leave it."""
        for constraint in bind(entries, schema, sample.clear()):
            if flaw := constraint.flaw():
                warnings.warn(flaw, stacklevel=2)
        cleaner = cls(schema, ())
        for kind in KINDS.values():
            stage = [entry for entry in entries if isinstance(entry, kind)]
            if any(entry.learns or kind is ImputeEntry for entry in stage):
                sample = patched(sample, cleaner.steps(sample))
            cleaner = cls(schema, (*cleaner.constraints, *bind(stage, schema, sample)))
        if columns := cleaner._clues():
            return replace(cleaner, neighbours=Neighbours(clue_values(sample, [schema[name] for name in columns])))
        return cleaner

    @property
    def names(self) -> list[str]:
        """The rules' names, in the order in which they run."""
        return list(dict.fromkeys(constraint.name for constraint in self.constraints))

    def without(self, column: str) -> Cleaner:
        """The rules that can run where the column is absent, as the target is in new rows."""
        return replace(self, constraints=tuple(c for c in self.constraints if column not in c.reads))

    def violations(self, block: Block) -> pl.DataFrame:
        """`_row`, `column` and `rule` for each cell that fails a rule as it stands."""
        view = _view(block, self.constraints)
        found = [pl.DataFrame(schema=VIOLATION)]
        for constraint in self.constraints:
            rows = block.select(ROW).filter(constraint.fails(view))
            found += [rows.with_columns(column=pl.lit(c), rule=pl.lit(constraint.name)) for c in constraint.columns]
        return pl.concat(found).sort(ROW, maintain_order=True)

    def repair(self, block: Block) -> Patches:
        """One patch for each cell that ends up changed. Its source is the last rule that changed it."""
        last = self.steps(block).unique([ROW, "column"], keep="last", maintain_order=True)
        kept = [no_patches()]
        for (name,), patches in last.partition_by("column", as_dict=True).items():
            before = block.select(ROW, value=self.schema[str(name)].text())
            kept.append(patches.join(before, on=[ROW, "value"], how="anti", nulls_equal=True))
        return pl.concat(kept).sort(ROW, maintain_order=True)

    def steps(self, block: Block) -> Patches:
        """Every change in the order in which it was made, those that a later one replaced included."""
        steps = [self._settle(block)]
        gaps = [constraint for constraint in self.constraints if isinstance(constraint, Gap)]
        # A filled cell can let a rule mend a row, or let a gap be filled that no value fitted before.
        for _ in gaps:
            block = patched(block, steps[-1])
            filled = self._impute(block, gaps)
            if filled.is_empty():
                break
            block = patched(block.filter(pl.col(ROW).is_in(filled[ROW].implode())), filled)
            steps += [filled, self._settle(block)]
        return pl.concat(steps)

    def _impute(self, block: Block, gaps: Sequence[Gap]) -> Patches:
        assert self.neighbours is not None
        view = _view(block, gaps)
        block = block.filter(pl.any_horizontal(gap.fails(view) for gap in gaps))
        # Clues are taken before any gap is filled: a guess is no evidence for the next guess.
        clues = clue_values(block, [self.schema[name] for name in self._clues()])
        filled = [no_patches()]
        for gap in gaps if block.height else ():
            missing = gap.fails(_view(block, [gap]))
            if missing.any():
                rows = block.filter(missing)
                imputed = gap.imputed(rows, clues.filter(missing), self.neighbours, self.constraints)
                filled.append(self._difference(gap, rows, imputed))
                block = patched(block, filled[-1])
        return pl.concat(filled)

    def _clues(self) -> list[str]:
        columns = (column for c in self.constraints if isinstance(c, Gap) for column in (c.column, *c.clues))
        return list(dict.fromkeys(column.name for column in columns))

    def _settle(self, block: Block) -> Patches:
        """Run the rules in order, again and again on the rows that changed."""
        menders = [constraint for constraint in self.constraints if constraint.mends]
        if not menders or block.is_empty():
            return no_patches()
        view = _view(block, menders)
        failing = pl.select(pl.any_horizontal(constraint.to_mend(view) for constraint in menders)).to_series()
        rows = block.select(ROW, *sorted({name for c in menders for name in c.reads})).filter(failing)
        passes: list[Patches] = []
        states: list[pl.Series] = []
        while not rows.is_empty():
            state = rows.hash_rows()
            for since, earlier in enumerate(states):
                if (repeated := state.is_in(earlier.implode())).any():
                    raise _endless(rows[ROW].filter(repeated)[0], passes[since:])
            if len(passes) > len(menders) + SPARE_PASSES:
                raise _endless(rows[ROW][0], passes[-SPARE_PASSES:])
            changes = [no_patches()]
            for constraint in menders:
                changes.append(self._mend(constraint, rows, menders))
                rows = patched(rows, changes[-1])
            states.append(state)
            passes.append(pl.concat(changes))
            rows = rows.filter(pl.col(ROW).is_in(passes[-1][ROW].implode()))
        return pl.concat([no_patches(), *passes])

    def _mend(self, constraint: Constraint, rows: Block, menders: Sequence[Constraint]) -> Patches:
        failing = rows.filter(constraint.to_mend(_view(rows, [constraint])))
        if failing.is_empty():
            return no_patches()
        mended = constraint.mended(failing)
        if constraint.guesses:
            for rival in menders:
                if rival is not constraint and set(rival.columns) & set(constraint.columns):
                    mended = chosen(rival.fails(View(mended)), failing, mended)
        return self._difference(constraint, failing, mended)

    def _difference(self, constraint: Constraint, before: Block, after: Block) -> Patches:
        patches = (
            after.filter(after[name].ne_missing(before[name])).select(
                ROW,
                column=pl.lit(name),
                value=self.schema[name].text(),
                source=pl.lit(SOURCE + constraint.name),
                confidence=1.0,
            )
            for name in constraint.columns
        )
        return pl.concat(patches).cast(PATCH)


def _view(block: Block, constraints: Iterable[Constraint]) -> View:
    return View(block, (name for constraint in constraints for name in constraint.reads))


def _endless(row: int, passes: Sequence[Patches]) -> RuleError:
    steps = pl.concat(passes).filter(pl.col(ROW) == row).unique("source", keep="first", maintain_order=True)
    moves = [
        f'"{source.removeprefix(SOURCE)}" makes {column} {"missing" if value is None else repr(value)}'
        for column, value, source in steps.select("column", "value", "source").iter_rows()
    ]
    return RuleError(
        f"Rules undo each other in row {row}, without end: {', then '.join(moves)}. "
        "Narrow one of them with `when`, or take away its repair so that it only flags."
    )
