"""Made-up loans from six branches, as they really were and as they were keyed in."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from fixfirst.errors import TableError
from fixfirst.tables.schema import ROW

TARGET = "defaulted"
ID = "loan_id"
ROWS = 6000

FAULTS = (
    "Cardiff keys most incomes in thousands",
    "credit_score is 999 where nobody looked it up",
    "purpose has typos",
    "Glasgow records most defaults as repaid",
    "amount and months are sometimes swapped",
)

_BRANCHES = {"Leeds": 0.2, "Bristol": 0.18, "Glasgow": 0.22, "Cardiff": 0.16, "Belfast": 0.12, "Norwich": 0.12}
# Each level's share of the loans, and what it adds to the log odds of default.
_PURPOSES = {
    "vehicle": (0.26, -0.5),
    "renovation": (0.2, -1.0),
    "consolidation": (0.22, 1.1),
    "education": (0.12, -0.2),
    "business": (0.11, 1.4),
    "wedding": (0.09, 0.3),
}
_HOUSING = {"mortgage": (0.42, -0.2), "rent": (0.4, 0.6), "own": (0.18, -0.8)}


def tables(rows: int = ROWS, seed: int = 0) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The dirty table and its truth, row for row. Another seed gives other loans with the same faults."""
    random = np.random.default_rng(seed)
    truth = _loans(rows, random, first_id=100_001 + seed * rows)
    return _keyed_in(truth, random), truth


def write_tables(folder: str | Path) -> None:
    """Write `dirty.csv` and `truth.csv` into the folder, unless it holds other files of those names."""
    dirty, truth = (table.write_csv().encode() for table in tables())
    files = {Path(folder, "dirty.csv"): dirty, Path(folder, "truth.csv"): truth}
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise TableError(f"{path} exists, and is not the demo's table. Name another folder.")
    Path(folder).mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        path.write_bytes(content)


def reviewer(batch: pl.DataFrame) -> pl.DataFrame:
    """A cleaner for `dirty.csv` that looks each row up in the truth."""
    _, truth = tables()
    return truth.with_row_index(ROW).cast({ROW: pl.Int64})[batch[ROW].to_list()]


def _loans(rows: int, random: np.random.Generator, first_id: int) -> pl.DataFrame:
    def levels(table: dict[str, tuple[float, float]]) -> tuple[np.ndarray, np.ndarray]:
        shares, risks = np.array(list(table.values())).T
        drawn = random.choice(len(table), rows, p=shares)
        return np.array(list(table))[drawn], risks[drawn]

    purpose, purpose_risk = levels(_PURPOSES)
    housing, housing_risk = levels(_HOUSING)
    age = np.minimum(21 + random.gamma(3.2, 6.0, rows), 78).round()
    income = (random.lognormal(10.55, 0.33, rows) * (age / 40) ** 0.35).round(-3)
    amount = (income**0.6 * random.lognormal(2.85, 0.4, rows)).round(-2)
    months = 12 * np.clip((amount / 4000 + random.normal(0.5, 0.8, rows)).round(), 1, 6)
    score = np.clip(random.normal(660 + 1.2 * (age - 40) + (income - 40_000) / 900, 62), 350, 850).round()
    risk = (660 - score) / 34 + (40_000 - income) / 9000 + (amount - 10_000) / 3200 + purpose_risk + housing_risk
    return pl.DataFrame(
        {
            ID: [f"L{number}" for number in range(first_id, first_id + rows)],
            "applied": [date(2024, 1, 2) + timedelta(int(day)) for day in np.sort(random.integers(0, 360, rows))],
            "branch": random.choice(list(_BRANCHES), rows, p=list(_BRANCHES.values())),
            "purpose": purpose,
            "housing": housing,
            "age": age,
            "income": income,
            "credit_score": score,
            "amount": amount,
            "months": months,
            TARGET: np.where(risk - 1.7 + random.logistic(size=rows) > 0, "yes", "no"),
        }
    ).with_columns(pl.col("age", "income", "credit_score", "amount", "months").cast(pl.Int64))


def _keyed_in(truth: pl.DataFrame, random: np.random.Generator) -> pl.DataFrame:
    def share(rate: float) -> pl.Expr:
        return pl.lit(pl.Series(random.random(truth.height) < rate))

    def where(faulty: pl.Expr, name: str, wrong: pl.Expr) -> pl.Expr:
        return pl.when(faulty).then(wrong).otherwise(name).alias(name)

    swapped = share(0.04)
    typos = pl.Series([_typo(word, random) for word in truth["purpose"]])
    return truth.with_columns(
        where((pl.col("branch") == "Cardiff") & share(0.8), "income", pl.col("income") // 1000),
        where(share(0.09), "credit_score", pl.lit(999)),
        where(share(0.07), "purpose", pl.lit(typos)),
        where((pl.col("branch") == "Glasgow") & share(0.75), TARGET, pl.lit("no")),
        where(swapped, "amount", pl.col("months")),
        where(swapped, "months", pl.col("amount")),
    )


def _typo(word: str, random: np.random.Generator) -> str:
    """The word with a letter left out, doubled, or typed before its neighbour."""
    at = int(random.integers(1, len(word) - 1))
    head, letter, following, tail = word[:at], word[at], word[at + 1], word[at + 2 :]
    return head + (following, letter * 2 + following, following + letter)[random.integers(3)] + tail
