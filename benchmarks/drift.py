"""How often `apply` raises a false alarm, how often it catches drift, and how much memory it takes.

python -m benchmarks.drift rates [TABLES]       on fresh tables of the demo's loans, 100 by default
python -m benchmarks.drift halves TABLE_DIR...  false alarms on real tables: half is reviewed, and the rest is new
python -m benchmarks.drift memory [ROWS [csv]]  the command's peak; by default on ten million rows of Parquet
"""

import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import numpy as np
import polars as pl

import fixfirst
from fixfirst import demo

ROWS, ANSWERS, TOUCHED = 6000, 200, 0.1
c = pl.col
DAY = c("applied").str.to_date()


def some(table: pl.DataFrame, **wrong: pl.Expr) -> pl.DataFrame:
    """A tenth of the rows get the fault."""
    return table.with_columns(pl.when("touched").then(new).otherwise(name).alias(name) for name, new in wrong.items())


def mended(table: pl.DataFrame, name: str) -> pl.DataFrame:
    return table.with_columns(c(f"true {name}").alias(name))


def as_text(table: pl.DataFrame, name: str) -> pl.DataFrame:
    return table.cast({name: pl.String})


DRIFT = {  # the change, and a column that a finding must name
    "missing column": (lambda t: t.drop("age"), "age"),
    "renamed column": (lambda t: t.rename({"housing": "tenure"}), "tenure"),
    "unit: cents": (lambda t: some(t, amount=c("amount") * 100), "amount"),
    "unit: another currency, times 2.2": (lambda t: some(t, income=(c("income") * 2.2).round()), "income"),
    "unit: years for months": (lambda t: some(t, months=c("months") // 12), "months"),
    "sentinel: -1": (lambda t: some(t, age=pl.lit(-1)), "age"),
    "sentinel: inside the range": (lambda t: some(t, credit_score=pl.lit(600)), "credit_score"),
    "sentinel: a date": (lambda t: some(t, applied=pl.date(1970, 1, 1)), "applied"),
    "sentinel: empty": (lambda t: some(t, housing=pl.lit(None)), "housing"),
    "format: dates": (lambda t: some(as_text(t, "applied"), applied=DAY.dt.strftime("%d %b %Y")), "applied"),
    "format: a currency sign": (lambda t: some(as_text(t, "amount"), amount="£" + c("amount")), "amount"),
    "format: capitals": (lambda t: some(t, branch=c("branch").str.to_uppercase()), "branch"),
    "level: one": (lambda t: some(t, branch=pl.lit("Exeter")), "branch"),
    "level: many": (lambda t: some(t, housing="type " + (c("age") % 20).cast(pl.String)), "housing"),
    "swap: numbers": (lambda t: some(t, age=c("credit_score"), credit_score=c("age")), "age"),
    "swap: levels": (lambda t: some(t, purpose=c("housing"), housing=c("purpose")), "housing"),
    "stopped: a unit": (lambda t: mended(t, "income"), "income"),
    "stopped: a sentinel": (lambda t: mended(t, "credit_score"), "credit_score"),
    "stopped: labels": (lambda t: mended(t, "defaulted"), "defaulted"),
    "spread: labels": (lambda t: some(t.with_columns(touched=c("age") % 2 == 0), defaulted=pl.lit("no")), "defaulted"),
    "spread: typos": (lambda t: some(t, purpose=c("true purpose").str.replace(r"^(..).", "$1")), "purpose"),
    "spread: a unit": (lambda t: some(t, income=c("true income") // 1000), "income"),
    "spread: a sentinel": (lambda t: some(t, credit_score=pl.lit(999)), "credit_score"),
    "spread: a swap": (lambda t: some(t, amount=c("true months"), months=c("true amount")), "amount"),
}  # fmt: skip


def reviewed(dirty: pl.DataFrame, truth: pl.DataFrame, target: str, **settings: object) -> fixfirst.Loop:
    loop = fixfirst.Loop(dirty, target, **settings)
    loop.run(lambda batch: truth[batch["_row"]].with_columns(batch["_row"]), ANSWERS, stop=False)
    return loop


def month(number: int, rows: int = ROWS) -> pl.DataFrame:
    """Other loans, of later dates, with their truth and the tenth that drift would touch."""
    dirty, truth = demo.tables(rows, seed=number)
    touched = np.random.default_rng([number, 1]).random(rows) < TOUCHED
    return dirty.with_columns(
        c("applied").dt.offset_by("1y"), *truth.select(pl.all().name.prefix("true ")), touched=touched
    )


def findings(loop: fixfirst.Loop, table: pl.DataFrame) -> list[str]:
    return loop.apply(table.drop("touched", "^true .*$")).drift


def rates(tables: int = 100) -> None:
    loops = [reviewed(*demo.tables(seed=seed), demo.TARGET, id=demo.ID) for seed in (1001, 1002)]
    for rows in (ROWS, 500):
        alarms = sum(bool(findings(loops[at % 2], month(at, rows))) for at in range(tables))
        print(f"false alarms on {rows:,} rows: {alarms} of {tables}", flush=True)
    large = month(0, 300_000)
    slight = some(large.with_columns((c("amount") * 1.03).round(), touched=c("age") == 70), branch=pl.lit("Exeter"))
    print(f"findings on 300,000 rows with slight shifts: {len(findings(loops[0], slight))}")
    trials = max(tables // 10, 1)
    for name, (change, column) in DRIFT.items():
        found = [findings(loops[at % 2], change(month(at))) for at in range(trials)]
        print(f"{name}: caught {sum(column in ' '.join(one) for one in found)} of {trials}", flush=True)


def halves(folders: list[Path], tables: int = 10) -> None:
    for folder in folders:
        target = tomllib.loads(next(folder.glob("*.toml")).read_text())["target"]
        dirty, truth = (fixfirst.read_table(next(folder.glob(f"{name}.*"))) for name in ("dirty", "clean"))
        first = np.random.default_rng(0).random(dirty.height) < min(0.5, 8000 / dirty.height)
        loop, rest = reviewed(dirty.filter(first), truth.filter(first), target), dirty.filter(~first)
        found = [loop.apply(rest.sample(min(rest.height // 2, 4000), seed=seed)).drift for seed in range(tables)]
        print(f"{folder.name}: {sum(map(bool, found))} of {tables}", *max(found, key=len), flush=True)


def with_copies(table: pl.DataFrame) -> pl.DataFrame:
    """The last row in fifty repeats an earlier one."""
    copies = table.height // 50
    return pl.concat([table.head(-copies), table.head(copies)])


def memory(rows: int = 10_000_000, ending: str = "parquet", step: int = 250_000) -> None:
    """With some copies dropped, so that `apply` looks for more: the one step whose memory grows with the table."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        loop = reviewed(*map(with_copies, demo.tables(ROWS)), demo.TARGET, id=demo.ID, dir=folder / "work")
        loop.submit(pl.DataFrame({"_row": range(ROWS - 30, ROWS), "_answer": "drop"}))
        for at in range(max(rows // step, 1)):
            part = demo.tables(step, seed=at + 1)[0].with_columns(
                pl.format("L{}", pl.row_index() + (at + 4) * step).alias(demo.ID)
            )
            with_copies(part).write_parquet(folder / f"part-{at:04d}.parquet")
        getattr(pl.scan_parquet(folder / "part-*"), f"sink_{ending}")(folder / f"new.{ending}")
        command = ["apply", "work", f"new.{ending}", "-o", f"out.{ending}", "--changes", f"changes.{ending}"]
        job = subprocess.Popen([sys.executable, "-m", "fixfirst", *command], cwd=folder)
        _, status, usage = os.wait4(job.pid, 0)
        peak = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
        print(f"exit code {os.waitstatus_to_exitcode(status)}, peak {peak:.2f} GB")


if __name__ == "__main__":
    name, *arguments = sys.argv[1:] or [""]
    if name == "halves":
        halves(list(map(Path, arguments)))
    elif name in ("rates", "memory"):
        {"rates": rates, "memory": memory}[name](*(int(each) if each.isdigit() else each for each in arguments))
    else:
        sys.exit(__doc__)
