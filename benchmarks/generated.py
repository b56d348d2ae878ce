"""Dirty tables of any size. A row depends on its number alone, so the truth of a batch needs no second table."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import ndtri

from fixfirst.arrays import lottery

TARGET = "outcome"
PART_ROWS = 500_000
FACTORS = 3  # hidden, and shared by the columns, so that each says something of the others
LEVELS = (4, 2, 7, 12, 25, 40)
WORDS = ("amber", "birch", "cobalt", "dune", "ember", "fjord", "garnet", "heath")


def level_names(count: int) -> list[str]:
    """Any two differ by more than a typo, up to 64 of them."""
    return [f"{WORDS[i % 8]} {WORDS[i // 8 % 8]}" + (f" {i // 64}" if i >= 64 else "") for i in range(count)]


@dataclass(frozen=True)
class Table:
    rows: int
    columns: int = 15  # numbers and categories in about equal parts, a date, and the target
    levels: int = 40  # of the last category
    classes: int = 2

    @property
    def numbers(self) -> list[str]:
        return [f"number_{i}" for i in range((self.columns - 1) // 2)]

    @property
    def categories(self) -> dict[str, int]:
        """Each one's number of levels."""
        count = self.columns - 2 - len(self.numbers)
        return {f"category_{i}": self.levels if i == count - 1 else LEVELS[i % len(LEVELS)] for i in range(count)}

    def truth(self, rows: np.ndarray | None = None) -> pl.DataFrame:
        rows = np.arange(self.rows) if rows is None else rows
        design = np.random.RandomState(0)
        hidden = np.column_stack([ndtri(lottery(0, f"factor {i}", rows)) for i in range(FACTORS)])

        def signal(name: str) -> np.ndarray:
            """Standard normal; three quarters of its variance is shared."""
            loading = design.normal(size=FACTORS)
            return 0.866 * hidden @ (loading / np.linalg.norm(loading)) + 0.5 * ndtri(lottery(0, name, rows))

        columns, scores = {}, np.zeros((len(rows), self.classes))
        for at, name in enumerate(self.numbers):
            x = signal(name)
            columns[name] = (50 + 8 * x).round().astype(np.int64) if at % 3 == 2 else (100 + 15 * x).round(2)
            scores += np.outer(x, design.normal(size=self.classes)) * 1.5 / len(self.numbers) ** 0.5
        for name, count in self.categories.items():
            codes = np.searchsorted(ndtri(np.arange(1, count) / count), signal(name))
            columns[name] = pl.Series(level_names(count)).gather(codes)
            scores += design.normal(size=(count, self.classes))[codes] * 0.7 / len(self.categories) ** 0.5
        days = (lottery(0, "day", rows) * 1500).astype(np.int32) + (date(2020, 1, 1) - date(1970, 1, 1)).days
        chances = np.exp(scores).cumsum(axis=1)
        labels = (chances < lottery(0, TARGET, rows)[:, None] * chances[:, -1:]).sum(axis=1)
        classes = pl.Series([f"class {i}" for i in range(self.classes)])
        return pl.DataFrame({**columns, "day": pl.Series(days).cast(pl.Date), TARGET: classes.gather(labels)})

    def dirty(self, rows: np.ndarray | None = None) -> pl.DataFrame:
        """A unit in one segment, lost signs, gaps, typos and wrong labels: about a fifth of the rows in all."""
        rows = np.arange(self.rows) if rows is None else rows

        def fault(name: str, rate: float, wrong: pl.Expr, where: pl.Expr | bool = True) -> pl.Expr:
            return pl.when(pl.Series(lottery(1, name, rows) < rate), where).then(wrong).otherwise(name).alias(name)

        return self.truth(rows).with_columns(
            fault("number_0", 0.2, (pl.col("number_0") * 100).round(), pl.col("category_0") == level_names(1)[0]),
            fault("number_1", 0.03, -pl.col("number_1")),
            fault("number_3", 0.04, pl.lit(None)),
            fault("category_2", 0.04, pl.col("category_2").str.replace("r", "")),
            fault(TARGET, 0.1, pl.lit("class 0"), pl.col(TARGET) == "class 1"),
        )

    def answers(self, rows: np.ndarray) -> pl.DataFrame:
        """What a reviewer who knows the truth would send back."""
        rows = np.asarray(rows, np.int64)
        return self.truth(rows).with_columns(_row=rows)

    def write(self, folder: Path) -> Path:
        """The dirty table as a folder of Parquet files, a part at a time."""
        folder.mkdir()
        for start in range(0, self.rows, PART_ROWS):
            part = self.dirty(np.arange(start, min(start + PART_ROWS, self.rows)))
            part.write_parquet(folder / f"part-{start:012d}.parquet")
        return folder


@dataclass(frozen=True)
class Texts:
    """Notes of 12 to 40 made-up words on one of four topics. A fifth of the labels are drawn again at random."""

    rows: int

    def truth(self) -> pl.DataFrame:
        random = np.random.default_rng(0)
        syllables = [consonant + vowel for consonant in "bdfgklmnprstv" for vowel in "aeiou"]
        words = np.array(["".join(random.choice(syllables, random.integers(1, 5))) for _ in range(8000)])
        frequencies = random.lognormal(0, 0.7, (4, len(words))) / np.arange(1, len(words) + 1)  # Zipf's law, by topic
        shares = frequencies.cumsum(axis=1) / frequencies.sum(axis=1, keepdims=True)
        topics = random.integers(4, size=self.rows)
        notes = [" ".join(words[shares[at, :-1].searchsorted(random.random(random.integers(12, 41)))]) for at in topics]
        return pl.DataFrame({"note": notes, TARGET: [f"class {topic}" for topic in topics]})

    def dirty(self) -> pl.DataFrame:
        noisy = pl.Series(lottery(1, TARGET, np.arange(self.rows)) < 0.2)
        label = pl.col(TARGET)
        return self.truth().with_columns(pl.when(noisy).then(label.shuffle(seed=0)).otherwise(label))

    def answers(self, rows: np.ndarray) -> pl.DataFrame:
        rows = np.asarray(rows, np.int64)
        return self.truth()[rows].with_columns(_row=rows)


TABLES = {
    "1k": Table(1000),
    "35k": Table(35_000),
    "1m": Table(1_000_000),
    "5m": Table(5_000_000),
    "10m": Table(10_000_000),
    "wide": Table(35_000, columns=500),
    "levels": Table(500_000, levels=100_000),
    "classes": Table(35_000, classes=30),
}


def table_named(name: str) -> Table:
    """One of `TABLES`; a number of rows; or both, as in wide:2000."""
    shape, _, rows = name.rpartition(":")
    if not rows.isdigit():
        return TABLES[name]
    return Table(**vars(TABLES[shape or "1k"]) | {"rows": int(rows)})
