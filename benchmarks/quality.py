"""Test loss against rows reviewed, beside what a user could do with scikit-learn and cleanlab.

    python -m benchmarks.quality [TABLE...] [--seeds N] [--plot FILE]

Each seed holds out a third of a table's clean rows as the test set, and the truth plays the reviewer. Loss is log loss,
or mean squared error, as a mean over the seeds. fixfirst runs with its defaults. The peers train a linear model on
scaled numbers and one-hot levels, and have an advantage: each fit takes the penalty with the least test loss.
fixfirst's model can also bend a number's effect, so each side's loss with every row clean is given too.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.rank import get_label_quality_scores
from matplotlib.figure import Figure
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import cross_val_predict, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import fixfirst
from benchmarks.known_truth import PAIRS, Pair

BUDGETS, SEEDS, PENALTIES = (50, 100, 200, 400), 3, (0.1, 1, 10, 100)
PLOT = Path(__file__).resolve().parents[1] / "docs" / "images" / "loss.png"
OURS, NO_CLEANING = "fixfirst", "no cleaning"
RANDOM, CLEANLAB, REVIEWED = "random rows, retrained", "cleanlab's rows, retrained", "reviewed rows only"
OURS_CLEAN, PEERS_CLEAN = "every row clean: fixfirst", "every row clean: peers"
STYLES = {  # Okabe and Ito's colours, with a marker or a dash each
    OURS: {"color": "#0072b2", "marker": "o", "linewidth": 2.4, "zorder": 3},
    RANDOM: {"color": "#e69f00", "marker": "s"},
    CLEANLAB: {"color": "#009e73", "marker": "^"},
    REVIEWED: {"color": "#cc79a7", "marker": "D"},
    NO_CLEANING: {"color": "#666666", "linestyle": "--"},
    OURS_CLEAN: {"color": "#0072b2", "linestyle": ":"},
    PEERS_CLEAN: {"color": "#666666", "linestyle": ":"},
}


@dataclass(frozen=True)
class Trial:
    target: str
    dirty: pd.DataFrame
    clean: pd.DataFrame
    test: pd.DataFrame
    seed: int

    @classmethod
    def of(cls, pair: Pair, seed: int) -> Trial:
        dirty, _, clean, test = train_test_split(pair.dirty, pair.clean, test_size=1 / 3, random_state=seed)
        return cls(pair.target, *(table.reset_index(drop=True) for table in (dirty, clean, test)), seed)

    @cached_property
    def regression(self) -> bool:
        return pd.api.types.is_numeric_dtype(self.test[self.target])

    def loss(self, model, features) -> float:
        truth = self.test[self.target].to_numpy()
        if self.regression:
            return mean_squared_error(truth, model.predict(features))
        of_truth = (model.predict_proba(features) * (truth[:, None] == model.classes_)).sum(axis=1)
        return float(-np.log(of_truth.clip(1e-6)).mean())

    def ours(self) -> Iterator[tuple[str, int, float]]:
        task, new = "regression" if self.regression else "classification", self.test.drop(columns=self.target)
        loop, ideal = (fixfirst.Loop(rows, self.target, task=task, seed=self.seed) for rows in (self.dirty, self.clean))
        yield OURS_CLEAN, 0, self.loss(ideal.model, new)
        for budget in (0, *BUDGETS):
            while loop.counts().reviewed < budget:
                rows = loop.next_batch()["_row"].to_numpy()
                loop.submit(self.clean.iloc[rows].assign(_row=rows))
            yield OURS, budget, self.loss(loop.model, new)

    def peers(self) -> Iterator[tuple[str, int, float]]:
        yield NO_CLEANING, 0, self._trained_on(self.dirty)
        yield PEERS_CLEAN, 0, self._trained_on(self.clean)
        orders = {RANDOM: np.random.default_rng(self.seed).permutation(len(self.dirty)), CLEANLAB: self._suspects()}
        for budget in BUDGETS:
            yield REVIEWED, budget, self._trained_on(self.clean.iloc[orders[RANDOM][:budget]])
            for name, order in orders.items():
                corrected = pd.concat([self.clean.iloc[order[:budget]], self.dirty.iloc[order[budget:]]])
                yield name, budget, self._trained_on(corrected)

    def _encoded(self, train: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The rows to train on, and the test rows. Text among numbers is a gap, and the outer 1% are clipped."""
        features = self.test.drop(columns=self.target)
        numbers = list(features.select_dtypes("number"))
        parsed = train[numbers].apply(pd.to_numeric, errors="coerce")
        train = train.assign(**parsed.clip(parsed.quantile(0.01), parsed.quantile(0.99), axis=1))
        encoder = make_column_transformer(
            (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
            (OneHotEncoder(handle_unknown="ignore", sparse_output=False), list(features.columns.difference(numbers))),
        )
        return encoder.fit_transform(train[features.columns]), encoder.transform(features)

    def _model(self, penalty: float):
        return Ridge(penalty) if self.regression else LogisticRegression(alpha=penalty, max_iter=1000)

    def _trained_on(self, train: pd.DataFrame) -> float:
        features, new = self._encoded(train)
        return min(self.loss(self._model(penalty).fit(features, train[self.target]), new) for penalty in PENALTIES)

    def _suspects(self) -> np.ndarray:
        """The rows by cleanlab's score of their label, from out-of-fold predictions; numbers by their residual."""
        features, target = self._encoded(self.dirty)[0], self.dirty[self.target]
        if self.regression:
            return np.argsort(-np.abs(cross_val_predict(self._model(1), features, target) - target.to_numpy()))
        labels = pd.factorize(target)[0]
        probabilities = cross_val_predict(self._model(1), features, labels, method="predict_proba")
        return np.argsort(get_label_quality_scores(labels, probabilities))


def losses(name: str, seeds: int) -> pd.DataFrame:
    pair = PAIRS[name]()
    trials = [Trial.of(pair, seed) for seed in range(seeds)]
    lines = [(trial.seed, *line) for trial in trials for line in (*trial.ours(), *trial.peers())]
    return pd.DataFrame(lines, columns=["seed", "method", "rows", "loss"]).assign(table=name, fault=pair.fault)


def markdown(results: pd.DataFrame) -> str:
    first, last = BUDGETS[0], BUDGETS[-1]
    header = ["Table", "No cleaning", "fixfirst at 0", f"at {first}", f"at {last}", f"Best peer at {first}"]
    lines = [[*header, f"at {last}", "Which", "All clean: ours / peers'"], ["---", *["--:"] * 6, "---", "--:"]]
    for name, own in results.groupby("table", sort=False):
        mean = own.groupby(["method", "rows"]).loss.mean()
        early, late = (mean.xs(rows, level="rows").drop(OURS) for rows in (first, last))
        figures = mean[NO_CLEANING, 0], *mean[OURS][[0, first, last]], early.min(), late.min()
        ideals = f"{mean[OURS_CLEAN, 0]:.3f} / {mean[PEERS_CLEAN, 0]:.3f}"
        lines.append([name, *(f"{figure:.3f}" for figure in figures), late.idxmin(), ideals])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def plot(results: pd.DataFrame, path: Path) -> None:
    tables = results.groupby(["table", "fault"], sort=False)
    across = min(len(tables), 4)
    down = -(-len(tables) // across)
    figure = Figure(figsize=(max(2.9 * across, 9), 2.5 * down + 0.7), layout="constrained")
    for at, ((name, fault), own) in enumerate(tables, 1):
        axes, mean = figure.add_subplot(down, across, at), own.groupby(["method", "rows"]).loss.mean()
        for method, style in STYLES.items():
            curve = mean[method]
            if len(curve) == 1:
                axes.axhline(curve[0], label=method, linewidth=1.2, **style)
                continue
            if method in (RANDOM, CLEANLAB):
                curve = pd.concat([mean[NO_CLEANING], curve])
            axes.plot(curve.index, curve, label=method, markersize=4, **style)
        # A model of very few rows can be far off, and would flatten the other curves.
        low, high = mean.min(), max(mean[NO_CLEANING, 0], mean[OURS].max(), mean[REVIEWED].min())
        axes.set(ylim=(low - 0.08 * (high - low), high + 0.3 * (high - low)), xticks=[0, *BUDGETS[1:]])
        axes.set_title(f"{name}\n{fault}", fontsize=10)
        axes.tick_params(labelsize=9)
        axes.spines[["top", "right"]].set_visible(False)
    figure.supylabel("test loss (lower is better)", fontsize=10)
    for axes in figure.axes[-across:]:
        axes.set_xlabel("rows reviewed")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=110)


def run(out: Path, names: Sequence[str] = (), seeds: int = SEEDS, picture: Path | None = None) -> None:
    """Only the default run replaces the picture in the docs."""
    out.mkdir(parents=True, exist_ok=True)
    parts = []
    for name in names or PAIRS:
        parts.append(losses(name, seeds))
        print(markdown(parts[-1]).split("\n", 0 if len(parts) == 1 else 2)[-1], end="", flush=True)
    results, picture = pd.concat(parts), picture or (out / PLOT.name if names or seeds != SEEDS else PLOT)
    results.to_csv(out / "quality.csv", index=False)
    (out / "quality.md").write_text(markdown(results), encoding="utf-8")
    plot(results, picture)
    print(f"Wrote quality.csv and quality.md in {out}, and drew {picture}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="TABLE", choices=list(PAIRS), help="default: all of %(choices)s")
    parser.add_argument("--seeds", type=int, default=SEEDS, help="default: %(default)s")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="default: docs/images/loss.png, for the whole run")
    parser.add_argument("--out", type=Path, default=Path("build/benchmarks"), help="default: %(default)s")
    options = parser.parse_args()
    run(options.out, options.names, options.seeds, options.plot)


if __name__ == "__main__":
    main()
