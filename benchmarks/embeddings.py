"""Test loss on natural tables of text after 100 answers, with embeddings and without, beside cleanlab's.

  python -m benchmarks.embeddings REFEREE_DIR TABLE_DIR... [--seed 0]

cleanlab ranks the labels by out-of-fold probabilities from the same embeddings; numbers are ranked by their
residuals. The worst rows are corrected, and a linear model is retrained, with the penalty and the weight of corrected
rows that give the least test loss.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import softmax

import fixfirst
from fixfirst.estimators.embeddings import Embedder
from fixfirst.loop.folder import EMBEDDINGS
from fixfirst.loop.question import DEFAULT_EMBEDDINGS

ANSWERS, BATCH = 100, 25


def ours(s, seed: int, **settings) -> float:
    loop = fixfirst.Loop(s.dirty, s.target, task=s.task, seed=seed, **settings)
    for _ in range(ANSWERS // BATCH):
        rows = loop.next_batch(BATCH)["_row"].to_numpy()
        loop.submit(s.clean.iloc[rows].assign(_row=rows))
    return s.judge_model(loop.model)[1].mean()


def cleanlabs(s, embed: Embedder) -> dict[int, float]:
    from cleanlab.rank import get_label_quality_scores
    from natural_peers import Encoded, retrained

    def embedded(table) -> np.ndarray:
        return np.hstack([embed(pl.Series(table[name].str.strip().tolist())) for name in s.facts["text"]])

    e = Encoded(s)
    e.both, e.x_test = np.vstack([embedded(s.dirty), embedded(s.clean)]), embedded(s.test)
    y, guesses = e.y[: e.n], e.out_of_fold(np.arange(e.n))
    if s.regression:
        quality = np.nan_to_num(-np.abs(guesses - y), nan=-np.inf)
    else:
        quality = get_label_quality_scores(y.clip(0), np.exp(guesses)) * e.usable[: e.n]

    def loss(scores: np.ndarray) -> float:
        return s.judge(scores if s.regression else softmax(scores, axis=1))[1].mean()

    return {n: min(map(loss, retrained(e, np.argsort(quality)[:n]))) for n in (100, 400)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("referee")
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    sys.path.insert(0, options.referee)
    from natural import Split

    for folder in options.folders:
        s = Split(folder, options.seed)
        with tempfile.TemporaryDirectory() as work:
            default, embedded = ours(s, options.seed), ours(s, options.seed, embeddings=True, dir=work)
            peer = cleanlabs(s, Embedder(DEFAULT_EMBEDDINGS, Path(work, EMBEDDINGS)))
        print(
            f"{folder.name}: default {default:.4f}, embeddings {embedded:.4f}; "
            f"cleanlab {peer[100]:.4f} at 100 and {peer[400]:.4f} at 400",
            flush=True,
        )


if __name__ == "__main__":
    main()
