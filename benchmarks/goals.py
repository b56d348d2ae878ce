"""The work that has a peer to beat. Goals are ratios of our time to the peer's, and hold for the named tables."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import log_loss

import fixfirst
from benchmarks import checks, peers
from benchmarks.generated import TABLES, TARGET, Table, Texts
from benchmarks.timing import Figure, Timed, command, median, once, python
from fixfirst.arrays import lottery
from fixfirst.estimators.predictors import Classifier

BATCH, ROUNDS, NEW_ROWS = 50, 10, 50_000
SAME_LOSS, AS_ACCURATE = 1.002, 1.02  # ratios to the peer's error that still count as equal
PIPELINE = "scikit-learn Pipeline, one fit"


def _goal(table: Table, goals: dict[str, float]) -> float | None:
    return next((goal for name, goal in goals.items() if TABLES[name] == table), None)


def _warm(work: Callable[[pl.DataFrame], object], table: pl.DataFrame) -> None:
    """Libraries are imported on first use. Neither side is timed on that: `startup` and `command` are."""
    work(Table(1000).dirty() if table.height > 1000 else table)


def first_batch(table: Table, _: Path) -> Iterator[Figure]:
    dirty = table.dirty()
    _warm(lambda rows: fixfirst.Loop(rows.to_pandas(), TARGET).next_batch(BATCH), dirty)
    _warm(lambda rows: peers.cleanlab_batch(peers.as_peers_like(rows), BATCH), dirty)
    frame, theirs = dirty.to_pandas(), peers.as_peers_like(dirty)
    ours = median(lambda: fixfirst.Loop(frame, TARGET).next_batch(BATCH))
    peer = median(lambda: peers.cleanlab_batch(theirs, BATCH))
    goal = _goal(table, {"35k": 1 / 2, "1m": 1 / 5})
    yield Figure("pandas frame to first batch", ours.seconds, "s", "cleanlab", peer.seconds, goal)


def timed_rounds(loop: fixfirst.Loop, table: Table | Texts, count: int = ROUNDS) -> list[float]:
    """Each is `submit`, `status` and `next_batch`. The reviewer's time is left out."""
    seconds, batch = [], loop.next_batch(BATCH)
    for _ in range(count):
        answers = table.answers(batch["_row"])
        taken, batch = once(lambda answers=answers: (loop.submit(answers), loop.status(), loop.next_batch(BATCH))[-1])
        seconds.append(taken)
    return seconds


def rounds(table: Table, scratch: Path) -> Iterator[Figure]:
    dirty = table.dirty()
    seconds = timed_rounds(fixfirst.Loop(dirty, TARGET, dir=scratch / "work"), table)
    theirs = peers.as_peers_like(dirty)
    peer, goal = median(lambda: peers.pipeline(theirs)), _goal(table, {"35k": 2, "1m": 0.12})
    note = f"mean of {ROUNDS}; median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s"
    yield Figure("a round of 50 rows", statistics.mean(seconds), "s", PIPELINE, peer.seconds, goal, note)


def fit(table: Table, _: Path) -> Iterator[Figure]:
    """Loss is taken on new rows: on its own rows, a model with a coefficient for each of 100,000 levels would win."""
    frame, new = (peers.as_peers_like(table.truth(rows)) for rows in (None, table.rows + np.arange(NEW_ROWS)))
    features = frame.drop(columns=TARGET)
    ours, pipeline = median(lambda: Classifier().fit(features, frame[TARGET])), median(lambda: peers.pipeline(frame))
    loss = partial(log_loss, new[TARGET], labels=ours.result.classes_)
    rivals = {PIPELINE: Timed(pipeline.seconds, loss(pipeline.result.predict_proba(new)))}
    if table.classes == 2 and table.levels <= 1000:  # glum has no multiclass model, and factorises a square of levels
        peers.glum_fit(peers.as_peers_like(Table(1000).truth()))
        seconds, predict = median(lambda: peers.glum_fit(frame))
        rivals["glum"] = Timed(seconds, loss(predict(new)))
    peer, our_loss = min(rivals, key=rivals.__getitem__), loss(ours.result.predict_proba(new.drop(columns=TARGET)))
    theirs = (f"{name}: {rival.seconds:.2f} s, {rival.result:.4f}" for name, rival in rivals.items())
    note = "; ".join([f"loss on new rows {our_loss:.4f}", *theirs])
    goal, sound = _goal(table, {"1m": 1 / 2}), bool(our_loss <= SAME_LOSS * rivals[peer].result)
    yield Figure("fit on a clean pandas frame", ours.seconds, "s", peer, rivals[peer].seconds, goal, note, sound)


def _check_against_polars(table: Table, dirty: pl.DataFrame, mix: str, names: Sequence[str]) -> Figure:
    rules = fixfirst.Rules.parse(checks.rule_file(names))
    ours = median(lambda: sum(rules.check(dirty).counts.values()))
    peer = median(lambda: checks.by_polars(dirty, names))
    note, goal = f"{ours.result:,} failures; by hand {peer.result:,}", _goal(table, {"5m": 1.5})
    work, sound = f"Rules.check, {len(names)} rules {mix}", ours.result == peer.result
    return Figure(work, ours.seconds, "s", "polars by hand", peer.seconds, goal, note, sound)


def rules_check(table: Table, _: Path) -> Iterator[Figure]:
    dirty = table.dirty()
    _warm(fixfirst.Rules.parse(checks.rule_file()).check, dirty)
    _warm(lambda rows: checks.by_pandera(rows.to_pandas()), dirty)
    mixed = _check_against_polars(table, dirty, "of all kinds", checks.NAMES)
    yield mixed
    frame = dirty.to_pandas()
    pandera, goal = median(lambda: checks.by_pandera(frame)), _goal(table, {"5m": 1 / 20})
    yield replace(mixed, peer="pandera on pandas", peer_value=pandera.seconds, goal=goal, note="")
    for mix, names in (("on numbers", checks.RANGES), ("on text", checks.VOCABULARIES)):
        yield replace(_check_against_polars(table, dirty, mix, list(names)), goal=None)


def imputation(table: Table, _: Path) -> Iterator[Figure]:
    truth, names = table.truth().drop(TARGET), table.numbers[:4]
    gaps = {name: lottery(2, name, np.arange(table.rows)) < 0.05 for name in names}
    holed = truth.with_columns(pl.when(~pl.Series(gap)).then(name).alias(name) for name, gap in gaps.items())
    rules, theirs = fixfirst.Rules.parse('[[impute]]\nname = "neighbours"'), peers.as_peers_like(holed)
    rules.repair(holed.head(1000))
    ours, peer = median(lambda: rules.repair(holed)), median(lambda: peers.knn_imputed(theirs))

    def error(filled) -> float:
        """Root mean square, in standard deviations."""
        misses = [(filled[n].to_numpy() - truth[n].to_numpy())[gap] / truth[n].std() for n, gap in gaps.items()]
        return float(np.sqrt(np.mean(np.concatenate(misses) ** 2)))

    note = f"error {error(ours.result):.3f} standard deviations; the peer's {error(peer.result):.3f}"
    goal, sound = _goal(table, {"35k": 1 / 10}), error(ours.result) <= AS_ACCURATE * error(peer.result)
    yield Figure("impute 5% of four columns", ours.seconds, "s", "KNNImputer", peer.seconds, goal, note, sound)


def startup(table: Table, scratch: Path) -> Iterator[Figure]:
    timed_rounds(fixfirst.Loop(table.dirty(), TARGET, dir=scratch / "work"), table, 1)
    peer = median(lambda: python("-c", "import polars"))
    for work, arguments in (("fixfirst --help", ["--help"]), ("fixfirst status DIR", ["status", scratch / "work"])):
        ours = median(lambda arguments=arguments: command(*arguments))
        yield Figure(work, ours.seconds, "s", "import polars", peer.seconds, 1.5)


def by_file(table: Table, scratch: Path) -> Iterator[Figure]:
    """`submit` and `next` in turn, as a reviewer with a spreadsheet runs them."""
    work, batch, seconds = scratch / "work", scratch / "batch.csv", {"submit": [], "next": []}
    fixfirst.Loop(table.dirty(), TARGET, dir=work)
    command("next", work, "-o", batch)
    for _ in range(5):
        shown = pl.read_csv(batch, schema_overrides={"_key": pl.String})
        table.answers(shown["_row"]).with_columns(shown["_key"]).write_csv(batch)
        seconds["submit"].append(once(lambda: command("submit", work, batch, "--all-checked")).seconds)
        seconds["next"].append(once(lambda: command("next", work, "-o", batch)).seconds)
    start = median(lambda: python("-c", "import polars, sklearn.linear_model")).seconds
    for name, goal in (("submit", 1.5), ("next", 0.5)):
        ours, goal = statistics.median(seconds[name]), _goal(table, {"35k": goal})
        yield Figure(f"fixfirst {name}", ours, "s", "import polars and scikit-learn", start, goal)
