"""What trees, groups, opinions, `apply` and free text cost."""

import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier

import fixfirst
from benchmarks import peers
from benchmarks.features import ROUNDS, each, yardstick
from benchmarks.generated import TARGET, Table, Texts
from benchmarks.goals import BATCH, timed_rounds
from benchmarks.timing import Figure, command, median, once

GROUP_ROWS, MOST_OPINIONS = 20, 100_000


def _a_round(loop: fixfirst.Loop, table: Table | Texts) -> float:
    return statistics.mean(timed_rounds(loop, table, ROUNDS))


def trees(table: Table, _: Path) -> Iterator[Figure]:
    dirty = table.dirty()
    timed_rounds(fixfirst.Loop(Table(300).dirty(), TARGET, model="trees"), Table(300), 1)  # imports
    theirs = peers.as_peers_like(dirty.with_columns(pl.col(table.categories).cast(pl.Categorical).to_physical()))
    peer = median(lambda: HistGradientBoostingClassifier().fit(theirs.drop(columns=TARGET), theirs[TARGET]))
    figure = partial(Figure, peer="HistGradientBoostingClassifier, one fit", peer_value=peer.seconds)
    loop = fixfirst.Loop(dirty, TARGET, model="trees")
    yield figure("trees: a round", _a_round(loop, table))
    yield figure("trees: model", once(lambda: loop.model).seconds)


def groups(table: Table, _: Path) -> Iterator[Figure]:
    dirty = table.dirty()
    figure, grouped = yardstick(dirty), dirty.with_columns(site=pl.format("site {}", pl.row_index() // GROUP_ROWS))
    timed_rounds(fixfirst.Loop(Table(300).dirty(), TARGET), Table(300), 1)  # imports
    by_site = fixfirst.Loop(grouped, TARGET, groups="site", check=dirty.columns)
    yield figure("groups: a round", _a_round(by_site, table))
    yield figure("time: a round", _a_round(fixfirst.Loop(dirty, TARGET, time="day"), table))


def opinions(table: Table, scratch: Path) -> Iterator[Figure]:
    dirty = table.dirty()
    figure, loop = yardstick(dirty), fixfirst.Loop(dirty, TARGET, dir=scratch / "work")
    timed_rounds(fixfirst.Loop(Table(300).dirty(), TARGET), Table(300), 1)  # imports
    said = table.answers(np.arange(min(table.rows, MOST_OPINIONS))).select("_row", TARGET)
    saving = once(lambda: loop.submit(said, by="machine", trusted=False))
    yield figure(f"submit {said.height:,} opinions", saving.seconds)
    yield figure("opinions: a round", _a_round(loop, table))
    yield from each({"opinions: cleaned": loop.cleaned, "reviewers": loop.reviewers}, figure)


def applying(table: Table, scratch: Path) -> Iterator[Figure]:
    dirty, new, work = table.dirty(), table.dirty(table.rows + np.arange(table.rows)), scratch / "work"
    figure, loop = yardstick(dirty), fixfirst.Loop(dirty, TARGET, dir=work)
    timed_rounds(loop, table, ROUNDS)
    new.write_parquet(scratch / "new.parquet")

    def applied() -> object:
        result = loop.apply(new)
        return result.cleaned, result.drift

    arguments = "apply", work, scratch / "new.parquet", "-o", scratch / "out.parquet"
    steps = {"apply, as many new rows": applied, "apply again": applied}
    yield from each(steps | {"fixfirst apply": partial(command, *arguments, codes=(0, 1))}, figure)


def texts(table: Table, _: Path) -> Iterator[Figure]:
    few, notes = Texts(300), Texts(table.rows)
    timed_rounds(fixfirst.Loop(few.dirty(), TARGET), few, 1)  # imports
    peers.cleanlab_on_text(few.dirty().to_pandas(), BATCH)
    dirty, theirs = notes.dirty(), notes.dirty().to_pandas()
    peer = median(lambda: peers.cleanlab_on_text(theirs, BATCH))
    figure = partial(Figure, peer="cleanlab on tf-idf of words and letters", peer_value=peer.seconds)
    yield figure("texts: first batch", once(lambda: fixfirst.Loop(dirty, TARGET).next_batch(BATCH)).seconds)
    seconds = _a_round(fixfirst.Loop(dirty, TARGET), notes)
    yield figure("texts: a round", seconds, goal=1 / 2 if table.rows == 5000 else None)
