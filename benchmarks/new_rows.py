"""Do the intervals hold for new groups, and for later rows of a table that drifts? On generated tables.

  python -m benchmarks.new_rows [--seeds 20] [--model trees]

The table has a faulty feature and a faulty target, and 200 rows are reviewed. The truth is the score of loop.model on
many new, clean rows: of other groups, or of the next period, which is an eighth as long as the table's span.
"""

import argparse

import numpy as np
import pandas as pd

import fixfirst

ROWS, NEW_ROWS, ANSWERS = 2400, 12_000, 200


def grouped(rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame, dict]:
    def rows(groups: int, prefix: str) -> pd.DataFrame:
        of = np.repeat(np.arange(groups), rng.integers(5, 36, groups))
        trait, own, x = rng.normal(size=groups)[of], rng.normal(0, 1.5, groups)[of], rng.normal(size=len(of))
        names, score = [f"{prefix}{at}" for at in of], trait + own + x + rng.logistic(size=len(of)) / 2
        return pd.DataFrame({"customer": names, "trait": trait.round(2), "x": x.round(2), "y": score})

    return rows(ROWS // 20, "c"), rows(NEW_ROWS // 4, "n"), {"groups": "customer"}


def drifting(rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame, dict]:
    """The slopes and the level follow random walks, and one slope has a trend as well."""
    walks = rng.normal(0, 0.025, (900, 3)).cumsum(axis=0) + np.array([0, 1.5, 0])
    walks[:, 2] += np.linspace(-1, 1, 900)

    def rows(days: np.ndarray) -> pd.DataFrame:
        x = rng.normal(size=(len(days), 2))
        score = walks[days, 0] + (walks[days, 1:] * x).sum(axis=1) + rng.logistic(size=len(days)) / 2
        dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
        return pd.DataFrame({"day": dates, "x": x[:, 0].round(2), "z": x[:, 1].round(2), "y": score})

    return rows(rng.integers(800, size=ROWS)), rows(rng.integers(800, 900, NEW_ROWS)), {"time": "day"}


def trial(make, seed: int, model: str | None) -> dict:
    """Even seeds classify, and odd ones regress."""
    rng, classes = np.random.default_rng(seed), seed % 2 == 0
    truth, new, question = make(rng)
    truth, new = (t.assign(y=(t.y > 0) * 1 if classes else t.y.round(2)) for t in (truth, new))
    wrong = rng.random((2, len(truth)))
    dirty = truth.assign(x=truth.x.where(wrong[0] > 0.1, truth.x * 100), y=truth.y.where(wrong[1] > 0.2, 0))
    loop = fixfirst.Loop(dirty, "y", model=model, seed=seed, **question)
    for _ in range(2):
        rows = loop.next_batch(ANSWERS // 2)["_row"].to_numpy()
        loop.submit(truth.iloc[rows].assign(_row=rows))
    status, real = loop.status(), loop.model.score(new, new.y)
    low, high = status.score_interval
    return {"covered": low <= real <= high, "overclaim": status.score - real, "width": high - low}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--model")
    options = parser.parse_args()
    for make in (grouped, drifting):
        runs = pd.DataFrame([trial(make, seed, options.model) for seed in range(options.seeds)])
        print(
            f"{make.__name__}: covered {runs.covered.sum()} of {len(runs)}, overclaim {runs.overclaim.mean():+.3f} "
            f"(sd {runs.overclaim.std():.3f}), median width {runs.width.median():.3f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
