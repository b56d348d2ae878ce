"""After 400 answers on each scenario: are the repairs right, and what does a reviewer who errs cost?

  python -m benchmarks.scenarios REFEREE_DIR SCENARIO_DIR...

repairs    learned repairs that cleaned() applies
right      the share of them that are right; a number, within 1%
fixed      the share of the wrong cells in unreviewed rows that they fix
erring     excess loss when 5% of the answers are wrong: a fault left in, or a mistyped value; median of three seeds
best peer  excess loss of the best peer, with perfect answers
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

ROWS, BATCH, WRONG = 400, 50, 0.05


def same(a: pd.Series, b: pd.Series, tolerance: float) -> np.ndarray:
    if pd.api.types.is_numeric_dtype(b):
        return np.isclose(a.to_numpy(float), b.to_numpy(float), rtol=tolerance, atol=0, equal_nan=True)
    return (a.fillna("") == b.fillna("")).to_numpy()


def mistyped(value: object, column: pd.Series, rng: np.random.Generator) -> object:
    if isinstance(value, str):
        at = rng.integers(len(value))
        return column.iloc[rng.integers(len(column))] if rng.random() < 0.5 else value[:at] + "x" + value[at:]
    return rng.choice([value * 10, value / 10, -value, value + column.std().round(1)])


def erring(scenario, rows: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    answers = scenario.clean.iloc[rows].copy()
    for at in np.flatnonzero(rng.random(len(rows)) < WRONG):
        dirty = scenario.dirty.iloc[rows[at]]
        if rng.random() < 0.5 and not dirty.equals(answers.iloc[at]):
            answers.iloc[at] = dirty
        else:
            column = rng.integers(answers.shape[1])
            answers.iloc[at, column] = mistyped(answers.iloc[at, column], scenario.clean.iloc[:, column], rng)
    return answers.assign(_row=rows)


def main() -> None:
    sys.path.insert(0, sys.argv[1])
    import race

    for folder in map(Path, sys.argv[2:]):
        scenario = race.Scenario(folder)
        dirty, clean, loop = scenario.dirty, scenario.clean, race.start(scenario, scenario.dirty)
        for _ in range(ROWS // BATCH):
            race.review(scenario, loop)
        cleaned, unreviewed = loop.cleaned(), ~np.isin(np.arange(len(dirty)), loop.answers()["_row"])
        changed, right, wrong = (
            np.column_stack([same(a[name], b[name], tolerance) == wanted for name in dirty])[unreviewed]
            for a, b, tolerance, wanted in (
                (cleaned, dirty, 0, False),
                (cleaned, clean, 0.01, True),
                (dirty, clean, 0, False),
            )
        )
        ideal, excess = race.ideal_loss(scenario), []
        for seed in range(3):
            slipping, rng = race.start(scenario, dirty, seed), np.random.default_rng(seed)
            for _ in range(ROWS // BATCH):
                slipping.submit(erring(scenario, slipping.next_batch(BATCH)["_row"].to_numpy(), rng))
            excess.append(race.model_loss(scenario, slipping.model) / ideal - 1)
        peer = min(curve[str(ROWS)] for curve in json.loads((folder / "peers.json").read_text()).values())
        print(
            f"{folder.name}: repairs {changed.sum()}, right {(changed & right).sum() / max(changed.sum(), 1):.1%}, "
            f"fixed {(changed & right & wrong).sum() / max(wrong.sum(), 1):.1%}, "
            f"erring {np.median(excess):.1%} (worst {max(excess):.1%}), best peer {peer:.1%}"
        )
        print(*(f"    {pattern}" for pattern in loop.patterns()), sep="\n", flush=True)


if __name__ == "__main__":
    main()
