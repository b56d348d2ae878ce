"""model="trees" after 200 answers, beside the same trees after 800 random rows were corrected.

  python -m benchmarks.trees REFEREE_DIR TABLE_DIR... [--seeds 1]

A table is a natural one or a scenario. Losses are on its clean test rows: log loss, or mean squared error.

dirty, clean  the trees on the table as it came, and with every row right
random        the trees with 800 random rows corrected
ours          loop.model after 200 answers
matters       the clean table's loss is 5% or more under the dirty one's
covered       of the intervals for the score and the loss, how many hold the test's, allowing for its size
gain          the share of the loss that status() says is left to gain, and the share that is
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import fixfirst

ANSWERS, BATCH, RANDOM = 200, 50, 800


def table_in(folder: Path, seed: int):
    """The referee's split of a natural table; a scenario in the same form."""
    from natural import Split
    from yardstick import Scenario

    if (folder / "table.toml").exists():
        return Split(folder, seed)
    scenario, split = Scenario(folder), Split.__new__(Split)
    vars(split).update(vars(scenario), task="regression" if scenario.regression else "classification")
    if not scenario.regression:
        split.test, split.classes = scenario.test.astype({scenario.target: str}), scenario.classes.astype(str)
    return split


def reviewed(loop: fixfirst.Loop, truth: pd.DataFrame, answers: int) -> fixfirst.Loop:
    for _ in range(answers // BATCH):
        rows = loop.next_batch(BATCH)["_row"].to_numpy()
        loop.submit(truth.iloc[rows].assign(_row=rows))
    return loop


def trial(folder: Path, seed: int) -> dict:
    from natural import holds

    s = table_in(folder, seed)

    def start(table: pd.DataFrame) -> fixfirst.Loop:
        return fixfirst.Loop(table, s.target, task=s.task, model="trees", seed=seed)

    chosen = np.random.default_rng(seed).permutation(len(s.dirty)) < RANDOM
    tables = {"dirty": s.dirty, "clean": s.clean, "random": pd.concat([s.clean[chosen], s.dirty[~chosen]]).sort_index()}
    line = {name: s.judge_model(start(table).model)[1].mean() for name, table in tables.items()}
    loop = reviewed(start(s.dirty), s.clean, ANSWERS)
    (scores, losses), status = s.judge_model(loop.model), loop.status()
    covered = holds(status.score_interval, scores) + holds(status.loss_interval, losses)
    left = 1 - line["clean"] / losses.mean()
    return line | {"ours": losses.mean(), "covered": covered, "said": status.remaining_gain, "left": left}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("referee")
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    sys.path.insert(0, options.referee)
    wins, covered = [], []
    for folder in options.folders:
        mean = pd.DataFrame([trial(folder, seed) for seed in range(options.seeds)]).mean()
        matters = mean.clean <= 0.95 * mean.dirty
        wins += [mean.ours < mean.random] * int(matters)
        covered.append(mean.covered / 2)
        losses = ", ".join(f"{name} {mean[name]:.4g}" for name in ("dirty", "clean", "random", "ours"))
        print(
            f"{folder.name}: {losses}; matters {matters}; covered {mean.covered:g} of 2; "
            f"gain {mean.said:.1%} said, {mean.left:.1%} left",
            flush=True,
        )
    print(f"Ahead on {sum(wins)} of the {len(wins)} tables where cleaning matters; covered {np.mean(covered):.0%}.")


if __name__ == "__main__":
    main()
