"""From Parquet to Parquet: start, ten rounds and export, in a process of its own whose memory is watched."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil

import fixfirst
from benchmarks.generated import TABLES, TARGET, Table
from benchmarks.timing import Figure

BATCH, ROUNDS = 50, 10


def _job(table: Table, folder: Path) -> None:
    loop = fixfirst.Loop(folder / "table", TARGET, dir=folder / "work")
    loop.run(lambda batch: table.answers(batch["_row"]), BATCH * ROUNDS, batch_size=BATCH, stop=False, progress=str)
    loop.export(folder / "cleaned")


def _watched(table: Table, folder: Path) -> tuple[float, float]:
    """Seconds, and the peak of resident memory in GB, which is looked at fifty times a second."""
    folder.mkdir()
    table.write(folder / "table")
    began, peak = time.perf_counter(), 0
    with psutil.Popen([sys.executable, "-m", __name__, str(folder), *map(str, vars(table).values())]) as job:
        while job.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, job.memory_info().rss)
            time.sleep(0.02)
    if job.returncode:
        raise subprocess.CalledProcessError(job.returncode, job.args)
    return time.perf_counter() - began, peak / 1e9


def scale(table: Table, scratch: Path) -> Iterator[Figure]:
    tenth, judged = replace(table, rows=table.rows // 10), table == TABLES["10m"]
    (small, small_peak), (seconds, peak) = _watched(tenth, scratch / "tenth"), _watched(table, scratch / "whole")
    work, peer = "start, ten rounds, export", f"the same on {tenth.rows:,} rows"
    yield Figure(work, seconds, "s", peer, small, 12 if judged else None)
    yield Figure(f"{work}: peak memory", peak, "GB", goal=4 if judged else None, note=f"{peer}: {small_peak:.2f} GB")


if __name__ == "__main__":
    _job(Table(*map(int, sys.argv[2:])), Path(sys.argv[1]))
