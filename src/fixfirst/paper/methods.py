"""One dirty table, its cleaner, and how each method fares on it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

import fixfirst
from fixfirst.arrays import Mask
from fixfirst.paper import adult
from fixfirst.paper.adult import TARGET
from fixfirst.paper.injection import inject

Result = dict[str, Any]

BATCH_SIZE = 500
EARLY_BATCHES = 10  # the model is scored after each of these, and then after every fifth


def _differs(table: pl.DataFrame, other: pl.DataFrame) -> Mask:
    return (
        table.select(pl.any_horizontal(cells.ne_missing(other[cells.name]) for cells in table)).to_series().to_numpy()
    )


def _scores(model: Any, table: pl.DataFrame) -> tuple[float, float]:
    """Accuracy and log loss."""
    chances = model.predict_proba(table.drop(TARGET))
    high = (table[TARGET] == model.classes_[1]).to_numpy()
    right = np.where(high, chances[:, 1], chances[:, 0])
    return float(np.mean(right > 0.5)), float(-np.log(right.clip(1e-15)).mean())


@dataclass(frozen=True, eq=False)
class Study:
    rules: fixfirst.Rules
    sound: pl.DataFrame  # the training rows before any fault was put in
    train: pl.DataFrame
    cleaned: pl.DataFrame  # the cleaner's answer to every training row, so that all methods get the same answers
    test: pl.DataFrame

    @classmethod
    def of(cls, table: pl.DataFrame, rules: fixfirst.Rules) -> Study:
        sound, test = adult.split(table)
        train = inject(sound)
        return cls(rules, sound, train, rules.repair(train, target=TARGET), rules.repair(test, target=TARGET))

    @cached_property
    def dirty(self) -> Mask:
        """The rows that the cleaner changes."""
        return _differs(self.train, self.cleaned)

    def facts(self) -> Result:
        return {
            "train_rows": self.train.height,
            "test_rows": self.test.height,
            "dirty_rows": int(self.dirty.sum()),
            "faulty_rows": int((self.dirty | _differs(self.train, self.sound)).sum()),  # with faults that no rule sees
            "majority_accuracy": float(self.test[TARGET].unique_counts().to_numpy().max() / self.test.height),
        }

    def _judged(self, model: Any, trained_on: pl.DataFrame) -> Result:
        accuracy, loss = _scores(model, self.test)
        return {"train_accuracy": _scores(model, trained_on)[0], "test_accuracy": accuracy, "test_loss": loss}

    def baselines(self) -> dict[str, Result]:
        """The same logistic model, fitted once to each of four tables."""
        tables = {
            "no-cleaning": self.train,
            "baseline-1": self.train.filter(~self.dirty),
            "baseline-2": pl.concat([self.train, self.cleaned.filter(self.dirty)]),
            "all-clean": self.cleaned,
        }
        return {
            name: self._judged(fixfirst.Loop(table, TARGET, strategy="activeclean").model, table)
            for name, table in tables.items()
        }

    def run(self, strategy: Any, *, batch_size: int = BATCH_SIZE, budget: int | None = None) -> Result:
        """Clean batches until none is left, or the budget is spent."""
        # Only CR reads the rules. Under `learned` they would mend every row at once, and leave nothing to measure.
        rules = self.rules if strategy.name == "dirtiness" else None
        loop = fixfirst.Loop(self.train, TARGET, strategy=strategy, rules=rules)
        answers, found, asked = self.cleaned.with_row_index("_row"), [], 0
        curve = [self._point(loop, 0)]
        while (budget is None or asked < budget) and len(rows := loop.next_batch(batch_size)["_row"].to_numpy()):
            loop.submit(answers[rows])
            found.append(int(self.dirty[rows].sum()))
            asked += len(rows)
            if len(found) <= EARLY_BATCHES or len(found) % 5 == 0:
                curve.append(self._point(loop, asked))
        if curve[-1]["rows"] < asked:
            curve.append(self._point(loop, asked))
        table = loop.cleaned()
        return self._judged(loop.model, table) | {
            "batch_size": batch_size,
            "rows_cleaned": asked,
            "dirty_per_batch": found,
            "missed_dirty_rows": int((self.dirty & _differs(table, self.cleaned)).sum()),
            "curve": curve,
        }

    def _point(self, loop: fixfirst.Loop, rows: int) -> Result:
        """On the cleaned training rows: the table as it stands would change under the curve, and flatter it."""
        return {"rows": rows} | self._judged(loop.model, self.cleaned)
