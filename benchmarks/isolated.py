"""Each measurement has a new process, so that none inherits another's memory or caches, or ends the whole run."""

import pkgutil
import tempfile
import traceback
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import get_context
from pathlib import Path

from benchmarks.generated import Table
from benchmarks.timing import Figure

Outcome = tuple[list[Figure], str | None]  # the figures that were taken, and the error that cut them short


def _here(function: str, table: Table, scratch: Path) -> Outcome:
    figures: list[Figure] = []
    try:
        figures.extend(pkgutil.resolve_name(function)(table, scratch))
    except Exception as error:
        traceback.print_exc()
        return figures, " ".join(f"{type(error).__name__}: {error}".split())[:300]
    return figures, None


def measure(function: str, table: Table) -> Outcome:
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1, get_context("spawn")) as process:
        try:
            return process.submit(_here, function, table, Path(scratch)).result()
        except BrokenProcessPool:
            return [], "The process died, probably for want of memory."
