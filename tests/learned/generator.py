"""Random tables, and faults to put in them: some of kinds that the strategy models, and some that it does not."""

from dataclasses import dataclass

import numpy as np
import polars as pl

import fixfirst

TASKS = ("binary", "multiclass", "numeric")
REGIONS = np.array(["north", "east", "south", "west"])
GRADES = np.array(["bronze", "silver", "gold"])
NEW_ROWS = 6000


def clean_table(rng, task, rows):
    """The columns share a hidden size, so that each says something about the others, as real ones do."""
    size, own = rng.normal(size=rows), rng.normal(size=(5, rows))
    weight, price, age, depth, grade = 0.7 * size + 0.7 * own
    region, grade = rng.integers(0, 4, rows), np.digitize(grade + size, (-0.8, 0.8))
    effects = rng.uniform(0.8, 1.6, 4) * (1, -1, 1, 0.5)
    signal = effects @ [weight, price, age, depth] + 0.7 * (grade - 1) + 0.5 * (region == 0)
    signal += rng.logistic(0, 0.4, rows)
    targets = {
        "binary": np.where(signal > 0, "yes", "no"),
        "multiclass": np.array(["low", "mid", "high"])[np.digitize(signal, (-1, 1))],
        "numeric": (200 + 10 * signal).round(1),
    }
    return pl.DataFrame(
        {
            "weight": (70 + 9 * weight).round(1),
            "price": (300 * np.exp(0.25 * price)).round(2),
            "age": (45 + 8 * age).round(),
            "depth": (12 + 2 * depth).round(2),
            "region": REGIONS[region],
            "grade": GRADES[grade],
            "y": targets[task],
        }
    )


# A fault maps a table to what its columns would show if every row were struck.
MODELLED = {
    "unit": lambda t, rng: {"price": (t["price"] * 100).round()},
    "sign": lambda t, rng: {"weight": -t["weight"]},
    "offset": lambda t, rng: {"age": t["age"] + 1900},
    "swap": lambda t, rng: {"weight": t["depth"], "depth": t["weight"]},
    "default": lambda t, rng: {"age": t["age"] * 0 + 999},
    "missing": lambda t, rng: {"weight": t["weight"].clear(len(t))},
    "confusion": lambda t, rng: {"grade": t["grade"].replace("gold", "bronze")},
    "noise": lambda t, rng: {"weight": (t["weight"] + rng.normal(0, 40, len(t))).round(1)},
    "label": lambda t, rng: {"y": _mislabelled(t["y"])},
}
UNMODELLED = {
    "cube root": lambda t, rng: {"price": t["price"].cbrt().round(2)},
    "scrambling": lambda t, rng: {"age": t["age"] * 7 % 80 + 10},
    "wave": lambda t, rng: {"weight": (t["weight"] + 30 + 30 * np.sin(np.arange(len(t)) / 40)).round(1)},
    "folding": lambda t, rng: {"weight": (70 - (t["weight"] - 70).abs()).round(1)},
}


def _mislabelled(y):
    return (y * 10).round() if y.dtype.is_numeric() else y.replace({"yes": "no", "high": "low"})


def struck(table, fault, rng, rate, where=True):
    hit = pl.Series(rng.random(len(table)) < rate) & where
    return table.with_columns(
        **{name: wrong.zip_with(hit, table[name]) for name, wrong in fault(table, rng).items()},
    )


@dataclass(frozen=True, eq=False)
class Case:
    dirty: pl.DataFrame
    truth: pl.DataFrame
    new: pl.DataFrame | None = None  # clean rows that the loop never sees
    arrivals: pl.DataFrame | None = None  # the same with the table's faults

    def reviewer(self, batch):
        return self.truth[batch["_row"]].with_columns(batch["_row"])

    def reviewed(self, budget, cleaner=None, batch_size=50, **options):
        loop = fixfirst.Loop(self.dirty, "y", **options)
        loop.run(cleaner or self.reviewer, budget, batch_size=batch_size, stop=False)
        return loop

    def loss(self, model, rows=None):
        """Log loss or mean squared error on the new rows, or on another version of them."""
        X, y = (self.new if rows is None else rows).drop("y"), self.new["y"].to_numpy()
        if self.new["y"].dtype.is_numeric():
            return np.mean((model.predict(X) - y) ** 2)
        chances = model.predict_proba(X)[y[:, None] == model.classes_]
        return -np.log(np.maximum(chances, 1e-4)).mean()


def fitted(table):
    """The same kind of model, on a table taken as it stands."""
    return fixfirst.Loop(table, "y").model.fit(table.drop("y"), table["y"])


def generate(seed, task, faults=(), rate=0.25, rows=3000, where=True):
    """`faults` are names or functions. `where` confines them to the rows that meet an expression."""
    rng = np.random.default_rng(seed)
    clean = clean_table(rng, task, rows + NEW_ROWS)
    truth, new = clean[:rows], clean[rows:]

    def spoil(table):
        inside = table.with_columns(inside=where)["inside"]
        for fault in faults:
            table = struck(table, (MODELLED | UNMODELLED).get(fault, fault), rng, rate, inside)
        return table

    return Case(spoil(truth), truth, new, spoil(new))


def random_mix(seed):
    """Two modelled faults and one that is not, at a random rate."""
    rng = np.random.default_rng(seed)
    faults = [rng.choice(list(UNMODELLED)), *rng.choice(list(MODELLED), 2, replace=False)]
    return generate(seed, TASKS[seed % 3], faults, rng.uniform(0.1, 0.35))
