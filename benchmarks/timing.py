"""A figure, and the stopwatch. Times are wall-clock seconds."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

ENOUGH_SECONDS, MOST_RUNS = 3.0, 7  # quick work is repeated, and its median taken


@dataclass(frozen=True)
class Figure:
    work: str
    value: float
    unit: str = "s"
    peer: str = ""
    peer_value: float | None = None
    goal: float | None = None  # the most that the ratio may be; with no peer, the most that the value may be
    note: str = ""
    sound: bool = True  # false if the result is worse than the peer's, whatever its speed

    @property
    def ratio(self) -> float | None:
        return self.value / self.peer_value if self.peer_value else None

    @property
    def met(self) -> bool | None:
        if self.goal is None:
            return None
        return self.sound and (self.value if self.ratio is None else self.ratio) <= self.goal


class Timed(NamedTuple):
    seconds: float
    result: Any


def once(work: Callable[[], Any]) -> Timed:
    began = time.perf_counter()
    result = work()
    return Timed(time.perf_counter() - began, result)


def median(work: Callable[[], Any]) -> Timed:
    runs = [once(work)]
    while sum(run.seconds for run in runs) < ENOUGH_SECONDS and len(runs) < MOST_RUNS:
        runs[-1] = runs[-1]._replace(result=None)
        runs.append(once(work))
    return Timed(statistics.median(run.seconds for run in runs), runs[-1].result)


def python(*arguments: str | Path, codes: tuple[int, ...] = (0,)) -> str:
    """The output of a new interpreter."""
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, check=False)
    if done.returncode not in codes:
        raise RuntimeError(f"python {' '.join(map(str, arguments))} exited with {done.returncode}: {done.stderr}")
    return done.stdout


def command(*arguments: str | Path, codes: tuple[int, ...] = (0,)) -> str:
    return python("-m", "fixfirst", *arguments, codes=codes)
