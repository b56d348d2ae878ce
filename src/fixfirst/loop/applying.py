"""What `Loop.apply` returns."""

import shutil
import weakref
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from fixfirst.arrays import Ints, lottery
from fixfirst.errors import WorkError
from fixfirst.loop.arrivals import Arrival, Baseline
from fixfirst.loop.repairs import as_changes
from fixfirst.tables.addresses import with_table
from fixfirst.tables.patches import PATCH, Patches
from fixfirst.tables.schema import ROW, Block
from fixfirst.tables.source import Source
from fixfirst.tables.spreadsheets import write_changes
from fixfirst.tables.write import atomic, check_page

if TYPE_CHECKING:
    from fixfirst.loop.loop import Loop
    from fixfirst.report import Report

Location = str | PathLike[str]
FIRST_BATCH = 30


class DriftWarning(UserWarning):
    """New rows differ from the reviewed table in a way that may spoil their predictions."""


@dataclass
class _Totals:
    applied: Counter[str] = field(default_factory=Counter)  # cells changed or rows dropped, by source
    withheld: Counter[str] = field(default_factory=Counter)
    dropped: list[Ints] = field(default_factory=list)
    drifted: list[Ints] = field(default_factory=list)


class Applied:
    """A new table with the work's repairs, from `Loop.apply`. It is read once, block by block, when a result is needed.

    Attributes
    ----------
    cleaned : frame
        The table with the rules' repairs and the learned ones, without the rows that should not exist.
    changes : frame
        How that differs from the table, as in `Loop.changes`.
    drift : list of str
        How the table differs from the reviewed one, a sentence for each finding; empty if it does not.
    drifted_rows : array of int
        The positions of the rows that those findings are about.

    Examples
    --------
    >>> cleaned, changes = result.cleaned, result.changes
    """

    def __init__(
        self,
        table: Any,
        read: Mapping[str, Any],
        baseline: Callable[[Source], Baseline],
        earlier: Callable[[Source], Applied] | None,
        protect: Callable[[Location], None],
        begin: Callable[[Source, Location, Ints], Loop],
    ) -> None:
        self._scratch = Path(mkdtemp(prefix="fixfirst-"))
        weakref.finalize(self, shutil.rmtree, self._scratch, ignore_errors=True)
        self.source = Source.in_blocks(table, self._scratch / "table", **read)
        self._earlier = None if earlier is None else earlier(self.source)
        source = self.source if self._earlier is None else self._earlier._as_source()
        self._arrival, self._protect, self._begin = Arrival(baseline(source), source), protect, begin
        self.drift = [finding.sentence for finding in self._arrival.drift.findings]

    def __repr__(self) -> str:
        return f"<Applied: {self.source.height:,} rows; findings of drift: {len(self.drift)}>"

    @cached_property
    def cleaned(self) -> Any:
        patches = pl.concat(_as_patches(changes) for changes in self._changes())
        return self.source.frame(None, patches, np.concatenate(self._totals.dropped))

    @cached_property
    def changes(self) -> Any:
        return self.source.native(pl.concat(self._changes()))

    @property
    def drifted_rows(self) -> Ints:
        return np.concatenate(self._totals.drifted)

    def counts(self) -> dict[str, int]:
        """The table's `rows`; the cells `repaired`; the rows `dropped` and `drifted`; the repairs `withheld`.

        Examples
        --------
        >>> assert result.counts()["rows"] == len(new_rows)
        """
        totals, dropped = self._totals, sum(map(len, self._totals.dropped))
        return {
            "rows": self.source.height,
            "repaired": totals.applied.total() - dropped,
            "dropped": dropped,
            "drifted": len(self.drifted_rows),
            "withheld": totals.withheld.total(),
        }

    def protect(self, path: Location, *, batch: bool = False) -> None:
        """Refuse a path for output that would overwrite either table, or saved work."""
        self.source.protect(path, batch=batch)
        self._protect(path)

    def export(self, path: Location, *, table: str | None = None, replace: bool = False) -> None:
        """Write `cleaned` block by block.

        Parameters
        ----------
        path, table, replace
            As in `Loop.export`.

        Examples
        --------
        >>> result.export("new-cleaned.csv")
        """
        path = with_table(path, table, replace)
        self.protect(path)
        self.source.export(path, self._patches, np.concatenate(self._totals.dropped))

    def export_changes(self, path: Location, *, table: str | None = None, replace: bool = False) -> None:
        """Write `changes` block by block.

        Parameters
        ----------
        path, table, replace
            As in `Loop.export`.

        Examples
        --------
        >>> result.export_changes("new-changes.csv")
        """
        path = with_table(path, table, replace)
        self.protect(path)
        write_changes(self._changes(), path, self.source.origin.layout)

    def report(self, path: Location | None = None) -> Report:
        """One short HTML page: the drift, and how much each rule and pattern changed. It shows in a notebook.

        Parameters
        ----------
        path : path, optional
            A file to write it to.

        Examples
        --------
        >>> report = result.report("new-report.html")
        """
        from fixfirst.report.applied import Line, render_applied

        if path is not None:
            check_page(path)
            self.protect(path)
        baseline, totals = self._arrival.baseline, self._totals
        faults, sources = self._faults(), totals.applied + totals.withheld
        lines = [Line(faults.get(s, s), totals.applied[s], totals.withheld[s]) for s, _ in sources.most_common()]
        report = render_applied(self.source.name, baseline.job.source.name, self.counts(), self.drift, lines)
        if path is not None:
            with atomic(path) as partial:
                partial.write_text(report.html, encoding="utf-8")
        return report

    def review(self, dir: Location) -> Loop:
        """Start a new `Loop` on `cleaned`, with the same columns and target. Its first batch holds only drifted rows.

        The new folder holds a copy of this work, so its own `apply` makes these repairs first, then those it learns.

        Parameters
        ----------
        dir : path
            The new work folder.

        Examples
        --------
        >>> later = result.review("later-work")
        """
        if not self.drift:
            raise WorkError("The table has not drifted, so it has no rows that need a new review.")
        drifted, dropped = self.drifted_rows, np.concatenate(self._totals.dropped)
        drifted = np.setdiff1d(drifted, dropped)
        rows = drifted[np.argsort(lottery(0, "drifted", drifted))[:FIRST_BATCH]]
        return self._begin(self.source.holding(self.cleaned), dir, rows - np.searchsorted(dropped, rows))

    def _as_source(self) -> Source:
        self.export(self._scratch / "cleaned")
        return Source.open(self._scratch / "cleaned", held_cells=0)

    def _faults(self) -> dict[str, str]:
        return {**({} if self._earlier is None else self._earlier._faults()), **self._arrival.baseline.faults()}

    def _file(self, start: int) -> Path:
        return self._scratch / f"changes-{start}.parquet"

    def _changes(self) -> Iterator[pl.DataFrame]:
        _ = self._totals
        return (pl.read_parquet(self._file(part.start)) for part in self.source.parts)

    def _patches(self, block: Block) -> Patches:
        return _as_patches(pl.read_parquet(self._file(block[ROW][0])))

    @cached_property
    def _totals(self) -> _Totals:
        """The one pass. Each block's changes go to a file, so that memory does not grow with them."""
        totals = _Totals()
        found = self._own_changes(totals)
        if self._earlier is not None:
            found = self._earlier._followed_by(found, totals)
        for part, changes in zip(self.source.parts, found, strict=True):
            changes.write_parquet(self._file(part.start))
            totals.applied.update(_by_source(changes))
            totals.dropped.append(changes.filter(pl.col("column").is_null())["row"].to_numpy())
        return totals

    def _own_changes(self, totals: _Totals) -> Iterator[pl.DataFrame]:
        arrival, key = self._arrival, [ROW, "source"]
        for view in arrival.views():
            drifted, doubted = arrival.drift.screen(view)
            found = view.changes, arrival.dropped.join(view.raw.block.select(ROW), on=ROW, how="semi")
            for lines in found:
                totals.withheld.update(_by_source(lines.join(doubted, on=key, how="semi")))
            cells, rows = (lines.join(doubted, on=key, how="anti", maintain_order="left") for lines in found)
            totals.drifted.append(view.raw.block[ROW].to_numpy()[drifted])
            yield as_changes(cells.with_columns(pl.col("column").replace(arrival.names)), rows)

    def _followed_by(self, later: Iterator[pl.DataFrame], totals: _Totals) -> Iterator[pl.DataFrame]:
        """These changes, and on top of them those that later work made to `cleaned`; by blocks of the first table."""
        dropped = np.concatenate(self._totals.dropped)

        def original(rows: Ints) -> Ints:
            return rows + np.searchsorted(dropped - np.arange(len(dropped)), rows, "right")

        for at, changes in enumerate(later):
            changes.with_columns(row=original(changes["row"].to_numpy())).write_parquet(self._scratch / f"later-{at}")
        totals.drifted = [original(rows) for rows in totals.drifted]
        for part, changes in zip(self.source.parts, self._changes(), strict=True):
            within = pl.col("row").is_between(part.start, part.start + part.height - 1)
            both = pl.concat([changes, pl.scan_parquet(self._scratch / "later-*").filter(within).collect()])
            gone = pl.col("column").is_null()
            cells = both.with_columns(pl.col("old").first().over("row", "column")).unique(
                ["row", "column"], keep="last"
            )
            kept = gone | (~gone.any().over("row") & pl.col("old").ne_missing(pl.col("new")))
            yield cells.filter(kept).sort("row", "column")


def _by_source(lines: pl.DataFrame) -> dict[str, int]:
    return dict(lines.group_by("source").len().sort("source").iter_rows())


def _as_patches(changes: pl.DataFrame) -> Patches:
    return changes.drop_nulls("column").rename({"row": ROW, "new": "value"}).select(PATCH.names())
