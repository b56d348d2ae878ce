"""Every feature through Python and through the command, in the order of a real job.

Each is timed once, since most remember their result. The yardstick is one fit of the scikit-learn Pipeline.
"""

import statistics
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import polars as pl

import fixfirst
from benchmarks import checks, peers
from benchmarks.generated import TARGET, Table
from benchmarks.goals import BATCH, PIPELINE, timed_rounds
from benchmarks.timing import Figure, command, median, once

ROUNDS = 4
SHEET_ROWS = 50_000  # larger tables are not kept in workbooks

Steps = dict[str, Callable[[], object]]


def yardstick(dirty: pl.DataFrame) -> Callable[..., Figure]:
    theirs = peers.as_peers_like(dirty)
    return partial(Figure, peer=PIPELINE, peer_value=median(lambda: peers.pipeline(theirs)).seconds)


def each(steps: Steps, figure: Callable[..., Figure]) -> Iterator[Figure]:
    return (figure(work, once(step).seconds) for work, step in steps.items())


def strategies(table: Table, _: Path) -> Iterator[Figure]:
    dirty = table.dirty()
    figure = yardstick(dirty)
    for name in fixfirst.strategies.NAMES:
        target = None if name == "tidying" else TARGET
        timed_rounds(fixfirst.Loop(Table(300).dirty(), target, strategy=name), Table(300), 1)  # imports
        start = partial(fixfirst.Loop, dirty, target, strategy=name)
        yield figure(f"{name}: first batch", once(lambda start=start: start().next_batch(BATCH)).seconds)
        yield figure(f"{name}: a round", statistics.mean(timed_rounds(start(), table, ROUNDS)))


def through_python(table: Table, scratch: Path) -> Iterator[Figure]:
    dirty, rules, work = table.dirty(), fixfirst.Rules.parse(checks.rule_file()), scratch / "work"
    figure = yardstick(dirty)
    dirty.write_csv(scratch / "dirty.csv")
    dirty.write_parquet(scratch / "dirty.parquet")
    files: Steps = {
        "read_table, CSV": lambda: fixfirst.read_table(scratch / "dirty.csv"),
        "read_table, Parquet": lambda: fixfirst.read_table(scratch / "dirty.parquet"),
        "Rules.check": lambda: rules.check(dirty).cells,
        "Rules.repair": lambda: rules.repair(dirty),
        "Rules.suggest": lambda: fixfirst.Rules.suggest(dirty),
        "Loop, into a folder": lambda: fixfirst.Loop(dirty, TARGET, dir=work),
    }
    yield from each(files, figure)
    loop = fixfirst.Loop.open(work)
    timed_rounds(loop, table, ROUNDS)
    waiting, new = loop.outstanding()[0].waiting, dirty.drop(TARGET)
    results: Steps = {
        "suggestions": lambda: loop.suggestions(waiting),
        "patterns": loop.patterns,
        "history": loop.history,
        "model": lambda: loop.model,
        "pipeline": lambda: loop.pipeline,
        "predict, every row": lambda: loop.predict(new),
        "repairer, every row": lambda: loop.repairer.transform(new),
        "cleaned": loop.cleaned,
        "changes": loop.changes,
        "training_set": loop.training_set,
        "export, Parquet": lambda: loop.export(scratch / "cleaned.parquet"),
        "export, CSV": lambda: loop.export(scratch / "cleaned.csv"),
        "report": lambda: loop.report(scratch / "report.html"),
        "reject a pattern, and status": lambda: ([*map(loop.reject, loop.patterns()[:1])], loop.status()),
        "undo, and status": lambda: (loop.undo(), loop.status()),
        "Loop.open, and a batch": lambda: fixfirst.Loop.open(work).next_batch(BATCH),
    }
    if table.rows * table.columns <= SHEET_ROWS * 15:
        results["export, xlsx"] = lambda: loop.export(scratch / "cleaned.xlsx")
        results["read_table, xlsx"] = lambda: fixfirst.read_table(scratch / "cleaned.xlsx")
    yield from each(results, figure)


def through_command(table: Table, scratch: Path) -> Iterator[Figure]:
    dirty, csv, rules, work = table.dirty(), scratch / "dirty.csv", scratch / "rules.toml", scratch / "work"
    figure, batch, cleaner = yardstick(dirty), scratch / "batch.xlsx", scratch / "cleaner.py"
    dirty.write_csv(csv)
    rules.write_text(checks.rule_file(), encoding="utf-8")
    answering = f"def clean(batch):\n    return {table!r}.answers(batch['_row'])\n"
    cleaner.write_text(f"from benchmarks.generated import Table\n\n\n{answering}", encoding="utf-8")
    budget = BATCH * ROUNDS
    commands = {
        "start, from CSV": ["start", csv, "--target", TARGET, "--dir", work],
        f"run, {ROUNDS} rounds": ["run", work, "--cleaner", f"{cleaner}:clean", "--budget", budget, "-n", BATCH],
        "next, to xlsx": ["next", work, "-n", BATCH, "-o", batch],
        "submit": ["submit", work, batch, "--all-checked"],
        "status": ["status", work],
        "undo": ["undo", work],
        "history": ["history", work],
        "suggestions": ["suggestions", work],
        "patterns": ["patterns", work],
        "export, CSV": ["export", work, "-o", scratch / "cleaned.csv"],
        "export --changes": ["export", work, "--changes", scratch / "changes.csv"],
        "export --report": ["export", work, "--report", scratch / "report.html"],
        "export --model": ["export", work, "--model", scratch / "model.joblib"],
        "predict, every row": ["predict", work, csv, "-o", scratch / "predicted.csv"],
        "rules check": ["rules", "check", csv, "--rules", rules, "-o", scratch / "failing.csv"],
        "rules repair": ["rules", "repair", csv, "--rules", rules, "-o", scratch / "repaired.csv"],
        "rules suggest": ["rules", "suggest", csv],
    }
    steps = {
        f"fixfirst {name}": partial(command, *arguments, codes=(1,) if name == "rules check" else (0,))
        for name, arguments in commands.items()
    }
    yield from each(steps, figure)
