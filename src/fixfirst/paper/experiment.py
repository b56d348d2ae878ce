"""Which methods run on which table, and what is written."""

import json
import os
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import joblib

import fixfirst
from fixfirst.paper import adult, figures, tables
from fixfirst.paper.methods import Result, Study
from fixfirst.strategies import named
from fixfirst.tables.write import atomic

FORMAT = 1
RULE_FILE = "adult-rules.toml"
ALPHAS = (0.5, 0.0025, 0.04)
PAPER_STEP = 0.001
MOST_WORKERS = 4  # more would only wait for the three runs of `dirtiness`
LEARNED = {"batch_size": 250, "budget": 1000}


def _strategies(step: float | None) -> dict[str, Any]:
    """Section VI looks at every row, so nothing stops for having converged."""
    paper = partial(named, step=step, tolerance=0)
    return {
        "activeclean": paper("activeclean"),
        "activeclean-gradient": paper("activeclean-gradient"),
        "activeclean-detector": paper("activeclean-detector", threshold=0.9),
        "activeclean-detector-0.5": paper("activeclean-detector", threshold=0.5),
        "dirtiness": paper("dirtiness", alphas=ALPHAS),
    }


def _runs(study: Study, balanced: Study) -> dict[tuple[str, str], Callable[[], Result]]:
    """By part of the results, and method."""
    runs: dict[tuple[str, str], Callable[[], Result]] = {}
    for part, subject in (("methods", study), ("balanced", balanced)):
        runs |= {(part, name): partial(subject.run, strategy) for name, strategy in _strategies(None).items()}
        runs[part, "learned"] = partial(subject.run, named("learned"), **LEARNED)
    slow = _strategies(PAPER_STEP)
    return runs | {("paper_step", name): partial(study.run, slow[name]) for name in tables.PAPER_STEP_METHODS}


def _results(study: Study, balanced: Study, progress: Callable[[str], None]) -> Result:
    """The runs have nothing to do with each other, so they share the cores; the longest go first."""
    runs, done = _runs(study, balanced), {}
    order = sorted(runs, key=lambda key: (key[1] != "dirtiness", key[0] == "balanced"))
    pool = joblib.Parallel(min(joblib.cpu_count(), MOST_WORKERS), return_as="generator")
    progress(f"Cleaning Adult in {len(runs)} ways")
    for key, result in zip(order, pool(joblib.delayed(runs[key])() for key in order), strict=True):
        done[key] = result
        progress(f"Cleaning Adult in {len(runs)} ways: {len(done)} done")
    parts: Result = {"methods": study.baselines(), "balanced": balanced.baselines(), "paper_step": {}}
    for part, name in runs:
        parts[part][name] = done[part, name]
    parts["balanced"] = {"data": balanced.facts(), "methods": parts["balanced"]}
    return {"format": FORMAT, "data": study.facts(), **parts}


def _write(path: Path, text: str) -> None:
    with atomic(path) as partial_file:
        partial_file.write_text(text, encoding="utf-8")


def reproduce(
    data: str | os.PathLike[str] | None, out: str | os.PathLike[str], progress: Callable[[str], None] | None = None
) -> Result:
    """Run the paper's experiments, and write results.json, the tables, the figures and the rule file to `out`.

    `data` is a folder with adult.data and adult.test. If it is None, they are downloaded once, to `out`/adult.
    Returns what results.json holds.
    """
    folder, tell = Path(out), progress or (lambda _: None)
    table = adult.read(adult.download(folder / "adult") if data is None else Path(data))
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise fixfirst.TableError(f"Cannot make the folder {folder}: {error.strerror}. Name another.") from error
    rule_text = (files(__package__) / RULE_FILE).read_text(encoding="utf-8")
    _write(folder / RULE_FILE, rule_text)
    rules = fixfirst.Rules.parse(rule_text)

    results = _results(Study.of(table, rules), Study.of(adult.balanced(table), rules), tell)
    tell("Tables and figures")
    _write(folder / "results.json", json.dumps(results, indent=1) + "\n")
    _write(folder / "table-1.md", tables.table_1(results))
    figures.draw_all(results, folder)
    return results
