"""Simulated machines and people as reviewers.

    python -m benchmarks.reviewers [machines] [cells] [people] [--seeds N]

Three labels in ten are flipped. A machine gives its opinion on every label, and a person who is always right answers
100 rows. In `cells` the faults are in a name, a town and a weight instead: 15% of each, with no pattern.
In `people`, three answer 100 rows each, a quarter of them shared, and one errs on a fifth of the cells.
Loss is the model's log loss on new, clean rows, and each figure is a mean over the seeds.
"""

import argparse

import numpy as np
import polars as pl
from sklearn.metrics import log_loss

import fixfirst

ROWS, NEW_ROWS, ANSWERS, FLIPPED, OVERLAP = 3000, 20_000, 100, 0.3, 0.25
REGIONS = ["north", "south", "east", "west"]


class World:
    def __init__(self, seed: int) -> None:
        self.seed, self.random = seed, np.random.default_rng(seed)
        self.truth, self.new = self._rows(ROWS), self._rows(NEW_ROWS)
        self.dirty = self.truth.with_columns(y=self.flipped(self.truth["y"], FLIPPED))

    def _rows(self, n: int) -> pl.DataFrame:
        region, (x, z) = self.random.choice(REGIONS, n), self.random.normal(size=(2, n)).round(2)
        odds = 1.5 * x - z + 0.8 * (region == "north") + self.random.logistic(size=n)
        return pl.DataFrame({"region": region, "x": x, "z": z, "y": np.where(odds > 0, "yes", "no")})

    def flipped(self, labels: pl.Series, share: float) -> pl.Series:
        wrong = pl.Series(self.random.random(len(labels)) < share)
        return labels.replace({"yes": "no", "no": "yes"}).zip_with(wrong, labels)

    def machines(self) -> dict[str, pl.Series | None]:
        good = self.flipped(self.truth["y"], 0.03)
        return {
            "none": None,
            "good": good,
            "biased in a segment": good.set(self.truth["region"] == "west", "yes"),
            "confirming": self.dirty["y"],
            "mostly confirming": self.dirty["y"].zip_with(pl.Series(np.arange(ROWS) % 10 < 7), good),
            "useless": self.flipped(self.truth["y"], 0.5),
        }

    def careful(self, batch: pl.DataFrame) -> pl.DataFrame:
        return self.truth[batch["_row"]].with_columns(batch["_row"])

    def careless(self, batch: pl.DataFrame) -> pl.DataFrame:
        rows, n = self.careful(batch), len(batch)
        other = rows["region"].replace(REGIONS, REGIONS[1:] + REGIONS[:1])
        slips = [other, *((rows[name] + self.random.normal(size=n)).round(2) for name in ("x", "z"))]
        cells = [slip.zip_with(pl.Series(self.random.random(n) < 0.2), rows[slip.name]) for slip in slips]
        return rows.with_columns(*cells, y=self.flipped(rows["y"], 0.2))

    def judged(self, loop: fixfirst.Loop) -> dict[str, float]:
        model, cleaned, status = loop.model, loop.cleaned(), loop.status()
        accuracy = np.mean(model.predict(self.new) == self.new["y"].to_numpy())
        low, high = status.score_interval or (np.inf, -np.inf)
        return {
            "wrong cells": sum((cleaned[name] != self.truth[name]).sum() for name in cleaned.columns),
            "loss": log_loss(self.new["y"], model.predict_proba(self.new), labels=model.classes_),
            "score's interval holds": float(low <= accuracy <= high),
        }


def _accuracy_holds(loop: fixfirst.Loop, by: str, accuracy: float) -> dict[str, float]:
    line = loop.reviewers().row(by_predicate=pl.col("by") == by, named=True)
    return {"reviewer's interval holds": float(line["accuracy_low"] <= accuracy <= line["accuracy_high"])}


def machines(world: World) -> list[dict]:
    lines = []
    for name, labels in world.machines().items():
        loop = fixfirst.Loop(world.dirty, target="y", seed=world.seed)
        if labels is not None:
            loop.submit(pl.DataFrame({"_row": range(ROWS), "y": labels}), by="machine", trusted=False)
        loop.run(world.careful, budget=ANSWERS, stop=False)
        own = {} if labels is None else _accuracy_holds(loop, "machine", (labels == world.truth["y"]).mean())
        lines.append({"reviewers": name} | world.judged(loop) | own)
    return lines


def cells(world: World) -> list[dict]:
    random, west = world.random, world.truth["region"] == "west"
    words = pl.Series(["".join(letters) for letters in random.choice(list("abdeiklmnorstu"), (ROWS, 7))])
    own = {"name": words + " " + words.reverse(), "town": words[random.integers(150, size=ROWS)]}
    own = pl.DataFrame(own | {"kg": random.normal(70, 10, ROWS).round(1)})

    def spoilt(share: float | np.ndarray) -> pl.DataFrame:
        wrong = (pl.Series(random.random(ROWS) < share) for _ in own.columns)
        return pl.DataFrame([c[random.permutation(ROWS)].zip_with(next(wrong), c) for c in own])

    truth, dirty, lines = world.truth.hstack(own), world.truth.hstack(spoilt(0.15)), []
    machines = {"none": None, "good": spoilt(0.005), "biased in a segment": spoilt(np.where(west, 0.5, 0.005))}
    for name, said in (machines | {"fair": spoilt(0.03), "useless": spoilt(1)}).items():
        loop = fixfirst.Loop(dirty, target="y", seed=world.seed)
        if said is not None:
            loop.submit(said.with_row_index("_row"), by="machine", trusted=False)
        loop.run(lambda batch: truth[batch["_row"]].with_columns(batch["_row"]), budget=ANSWERS, stop=False)
        cleaned, (low, high) = loop.cleaned(), loop.status().wrong_cells_interval or (np.inf, -np.inf)
        wrong, changed = ((cleaned != other).to_numpy() for other in (truth, dirty))
        repairs = loop.changes()["source"].str.starts_with("learned").sum()
        counts = {"wrong cells": wrong.sum(), "repairs": repairs, "wrong repairs": (wrong & changed).sum()}
        lines.append({"reviewers": name} | counts | {"count's interval holds": float(low <= wrong.sum() <= high)})
    return lines


def people(world: World) -> list[dict]:
    two, lines = {"ann": world.careful, "bo": world.careful}, []
    for name, team in (("two careful", two), ("and one careless", two | {"cy": world.careless})):
        loop = fixfirst.Loop(world.dirty, target="y", seed=world.seed)
        for by in [*team] * 4:
            loop.submit(team[by](loop.next_batch(ANSWERS // 4, by=by, overlap=OVERLAP)), by=by)
        lines.append({"reviewers": name} | world.judged(loop))
    found = loop.reviewers().filter("set_aside")["by"].to_list() == ["cy"]
    lines[-1] |= _accuracy_holds(loop, "cy", 0.8) | {"found": float(found)}
    return lines


def main() -> None:
    trials = {"machines": machines, "cells": cells, "people": people}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: all")
    parser.add_argument("--seeds", type=int, default=10, help="default: %(default)s")
    options = parser.parse_args()
    if set(options.names) - trials.keys():
        parser.error(f"choose from {', '.join(trials)}")
    for name in options.names or trials:
        lines = [line for seed in range(options.seeds) for line in trials[name](World(seed))]
        means = pl.DataFrame(lines).group_by("reviewers", maintain_order=True).mean()
        compared = pl.col("^(wrong cells|loss)$")
        ratios = (compared / compared.first()).name.suffix(", to the first")
        with pl.Config(tbl_formatting="MARKDOWN", tbl_cols=-1, tbl_width_chars=200, float_precision=3):
            print(means.with_columns(ratios), flush=True)


if __name__ == "__main__":
    main()
