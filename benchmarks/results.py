"""The figures as JSON and as Markdown."""

import json
import os
import platform
from dataclasses import asdict
from importlib.metadata import distributions
from pathlib import Path

import psutil

from benchmarks.timing import Figure

FORMAT = 1
LIBRARIES = ("fixfirst", "numpy", "polars", "pandas", "scikit-learn", "cleanlab", "glum", "pandera")
HEADER = (
    "| Work | Table | Threads | fixfirst | Peer | Its time | Ratio | Goal | Note |\n"
    "|---|---|--:|--:|---|--:|--:|---|---|"
)


def _machine() -> str:
    versions = {found.name.replace("_", "-"): found.version for found in distributions()}
    libraries = ", ".join(f"{name} {versions[name]}" for name in LIBRARIES if name in versions)
    hardware = f"{platform.machine()}, {os.cpu_count()} cores, {psutil.virtual_memory().total / 1e9:.0f} GB"
    return f"{platform.system()} {hardware}; Python {platform.python_version()}, {libraries}"


def _lines(run: dict) -> list[str]:
    rows = []
    for figure in run["figures"]:
        peer, goal = ["", "", ""], ""
        if figure["ratio"] is not None:
            peer = [figure["peer"], f"{figure['peer_value']:.3g} {figure['unit']}", f"{figure['ratio']:.3g}"]
        if figure["goal"] is not None:
            unit = "" if figure["ratio"] else f" {figure['unit']}"
            goal = f"at most {figure['goal']:g}{unit}: {'met' if figure['met'] else '**missed**'}"
        note = figure["note"] + ("" if figure["sound"] else " (**worse than the peer's result**)")
        rows.append([figure["work"], run["table"], run["threads"], f"{figure['value']:.3g} {figure['unit']}"])
        rows[-1] += [*peer, goal, note]
    if run["error"]:
        rows.append([run["benchmark"], run["table"], run["threads"], "**failed**", "", "", "", "", run["error"]])
    return [f"| {' | '.join(str(cell).replace('|', '/') for cell in row)} |" for row in rows]


def _markdown(runs: list[dict]) -> str:
    parts = ["# Benchmarks", "Wall-clock time. The ratio is ours over the peer's: lower is better."]
    parts += dict.fromkeys(run["machine"] for run in runs)
    for name in dict.fromkeys(run["benchmark"] for run in runs):
        lines = [line for run in runs if run["benchmark"] == name for line in _lines(run)]
        parts += [f"## {name}", "\n".join([HEADER, *lines])]
    return "\n\n".join(parts) + "\n"


def save(folder: Path, benchmark: str, table: str, threads: int, figures: list[Figure], error: str | None) -> str:
    """Put one run in the files, in place of an earlier one of its kind. Returns its lines of the table."""
    run = {"benchmark": benchmark, "table": table, "threads": threads, "machine": _machine(), "error": error}
    run["figures"] = [asdict(figure) | {"ratio": figure.ratio, "met": figure.met} for figure in figures]
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "results.json"
    earlier = json.loads(path.read_text(encoding="utf-8"))["runs"] if path.exists() else []
    runs = list({(one["benchmark"], one["table"], one["threads"]): one for one in [*earlier, run]}.values())
    path.write_text(json.dumps({"format": FORMAT, "runs": runs}, indent=1) + "\n", encoding="utf-8")
    (folder / "results.md").write_text(_markdown(runs), encoding="utf-8")
    return "\n".join(_lines(run))
