"""A new table held against the work: its cells in the reviewed table's terms, its repairs, and how it has drifted."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, partial

import polars as pl

from fixfirst.drift import Drift, Reference, View, compare
from fixfirst.drift.views import Cells
from fixfirst.engines.local import SourceEngine
from fixfirst.errors import TableError
from fixfirst.loop.dropping import DROPPED, as_dropped
from fixfirst.loop.job import Job, through_rules
from fixfirst.loop.repairs import Repairs
from fixfirst.tables.frames import as_block
from fixfirst.tables.names import listed, matching
from fixfirst.tables.schema import ROW, Block, Column, Schema
from fixfirst.tables.source import Source
from fixfirst.unwanted import Drops
from fixfirst.unwanted.describing import to_drop

COMPARED_ROWS, COMPARED_CELLS = 20_000, 2_000_000  # of each table; enough to see a change in one row in fifty


def _as_text(block: Block) -> Block:
    return block.select(ROW, *(Column(c.name, "text", c.dtype == pl.Float64).text() for c in block.drop(ROW)))


def _blank(column: Column) -> pl.Expr:
    return pl.lit(None, pl.Float64 if column.numeric else pl.String).alias(column.name)


def _in_terms_of(schema: Schema, names: Mapping[str, str], block: Block) -> Block:
    """The schema's columns, as the reviewed table held them. One that is absent is empty."""
    cells = as_block(block.select(pl.col(own).alias(name) for name, own in names.items()), [schema[n] for n in names])
    blanks = [_blank(column) for column in schema.columns if column.name not in names]
    return cells.with_columns(block[ROW], *blanks).select(ROW, *schema.names)


@dataclass(frozen=True, eq=False)
class Baseline:
    """The work, as new tables meet it. Its own table is repaired as they are, with no answer in it, to compare with."""

    job: Job
    repairs: Repairs  # for new rows
    drops: Drops | None
    columns: tuple[Column, ...]  # those that are read
    compared: tuple[Column, ...]
    faults: Callable[[], Mapping[str, str]]  # a sentence for each source of repairs

    @property
    def sample_rows(self) -> int:
        return min(COMPARED_ROWS, max(2_000, COMPARED_CELLS // len(self.columns)))

    def dropped(self, drops: Drops, engine: SourceEngine) -> pl.DataFrame:
        return as_dropped(pl.concat(engine.fold(to_drop, (drops, self.repairs.confidence))))

    def view(self, cells: Cells, dropped: pl.DataFrame, names: list[str], *, new: bool = True) -> View:
        """With the repairs of the named columns.

        While they are repaired, `new` rows are numbered on from the reviewed table's end, so that none is taken for one
        of its rows.
        """
        shift = self.job.source.height * new
        found = self.repairs.weigh(cells.block.with_columns(pl.col(ROW) + shift))
        changes, doubts = (x.filter(pl.col("column").is_in(names)).with_columns(pl.col(ROW) - shift) for x in found)
        rows = dropped.join(cells.block.select(ROW), on=ROW, how="semi").with_columns(column=pl.lit(None, pl.String))
        claims = pl.concat(lines.select(ROW, "column", "source") for lines in (changes, doubts, rows))
        return View(cells, changes.drop("old"), claims.unique([ROW, "column"], keep="first", maintain_order=True))

    @cached_property
    def reference(self) -> Reference:
        job, names = self.job, [column.name for column in self.columns]
        sample = job.sample if job.sample.height <= self.sample_rows else job.source.sample(self.sample_rows)
        block = sample.with_columns(_blank(column) for column in job.schema.columns if column.name not in names)
        dropped = DROPPED.to_frame()
        if self.drops is not None:
            unanswered = self.drops.for_table(job.work.sample, job.work.engine, self.drops.links)
            dropped = self.dropped(unanswered, SourceEngine(job.source, job.prepare))
        view = partial(self.view, Cells(block, _as_text(block)), dropped, [column.name for column in self.compared])
        as_new = view()
        return Reference(as_new.raw, as_new.patches, as_new.claims, cache(partial(view, new=False)))


@dataclass(frozen=True, eq=False)
class Arrival:
    baseline: Baseline
    source: Source

    @cached_property
    def names(self) -> dict[str, str]:
        """The new table's own name for each column that it has."""
        wanted = [column.name for column in self.baseline.columns]
        if not (found := matching(wanted, self.source.names)):
            raise TableError(
                f"{self.source.name} has none of the reviewed table's columns, {listed(wanted)}. Its own are "
                f"{listed(self.source.names)}. Check that it is the right table, and that its header was read."
            )
        return found

    @cached_property
    def dropped(self) -> pl.DataFrame:
        """The rows that the patterns would drop, drift aside."""
        baseline, job = self.baseline, self.baseline.job
        if baseline.drops is None:
            return DROPPED.to_frame()
        convert = partial(_in_terms_of, job.schema, self.names)
        engine = SourceEngine(self.source, lambda block: through_rules(job.first_cleaner, convert(block)))
        return baseline.dropped(baseline.drops.for_table(engine.prepare(self.source.sample()), engine), engine)

    def view(self, block: Block) -> View:
        """Of a block of the new table, as loaded."""
        cells = _in_terms_of(self.baseline.job.schema, self.names, block)
        given = _as_text(block.select(ROW, *(pl.col(own).alias(name) for name, own in self.names.items())))
        absent = [pl.lit(None, pl.String).alias(name) for name in cells.columns if name not in given.columns]
        repaired = [column.name for column in self.baseline.compared if column.name in self.names]
        return self.baseline.view(Cells(cells, given.with_columns(absent)), self.dropped, repaired)

    def views(self) -> Iterator[View]:
        """Of each block in turn."""
        for part in self.source.parts:
            sampled = part.height == self.source.height == self._sample.height
            yield self._sample_view if sampled else self.view(part.load())

    @cached_property
    def drift(self) -> Drift:
        baseline = self.baseline
        present = [column for column in baseline.compared if column.name in self.names]
        absent = [column for column in baseline.compared if column not in present]
        spare = _as_text(self._sample.drop(*self.names.values(), *baseline.job.schema.names, strict=False))
        return compare(baseline.reference, self._sample_view, present, absent, spare, baseline.faults)

    @cached_property
    def _sample(self) -> Block:
        return self.source.sample(self.baseline.sample_rows)

    @cached_property
    def _sample_view(self) -> View:
        return self.view(self._sample)
