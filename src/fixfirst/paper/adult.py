"""UCI Adult (Becker and Kohavi, 1996; CC BY 4.0): fetching it, reading it, and the paper's split."""

import hashlib
from collections.abc import Mapping
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import polars as pl

import fixfirst
from fixfirst.arrays import Floats, lottery
from fixfirst.tables.write import atomic

HOME = "https://archive.ics.uci.edu/ml/machine-learning-databases/adult"
SHA256 = {
    "adult.data": "5b00264637dbfec36bdeaab5676b0b309ff9eb788d63554ca0a249491c86603d",
    "adult.test": "a2a9044bc167a35b2361efbabec64e89d69ce82d9790d2980119aac5fd7e9c05",
}
MOST_BYTES = 8_000_000  # twice the larger file
TIMEOUT = 30  # seconds of silence

TARGET, LOW, HIGH = "income", "<=50K", ">50K"
COLUMNS = (
    *("age", "workclass", "fnlwgt", "education", "education-num", "marital-status", "occupation", "relationship"),
    *("race", "sex", "capital-gain", "capital-loss", "hours-per-week", "native-country", TARGET),
)
NUMBERS = ("age", "fnlwgt", "education-num", "capital-gain", "capital-loss", "hours-per-week")
ROWS, TEST_ROWS = 48_842, 10_000


def download(folder: Path, home: str = HOME, hashes: Mapping[str, str] = SHA256) -> Path:
    """Fetch each file that the folder does not already hold with the right hash."""
    way_out = f"Put {' and '.join(hashes)} in a folder, and name it with --data."
    for name, expected in hashes.items():
        path = folder / name
        if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == expected:
            continue
        try:
            with urlopen(f"{home}/{name}", timeout=TIMEOUT) as response:
                content = response.read(MOST_BYTES)
            folder.mkdir(parents=True, exist_ok=True)
        except (OSError, HTTPException) as error:
            raise fixfirst.TableError(f"Cannot download {home}/{name} to {folder}: {error}. {way_out}") from error
        if hashlib.sha256(content).hexdigest() != expected:
            raise fixfirst.TableError(f"{home}/{name} is not the original file: its SHA-256 differs. {way_out}")
        with atomic(path) as partial:
            partial.write_bytes(content)
    return folder


def read(folder: Path) -> pl.DataFrame:
    """Both files as one table. "?" becomes a null, and the labels of adult.test lose their final dot."""
    parts = []
    for name in SHA256:
        if not (folder / name).is_file():
            raise fixfirst.TableError(f"{folder} has no {name}. Name the folder that holds UCI Adult's original files.")
        part = fixfirst.read_table(folder / name)
        if part.width != len(COLUMNS):
            raise fixfirst.TableError(
                f"{folder / name} has {part.width} columns, and UCI Adult has {len(COLUMNS)}. Use the original file."
            )
        parts.append(part.rename(dict(zip(part.columns, COLUMNS, strict=True))))
    table = pl.concat(parts).select(pl.all().str.strip_chars().replace("?", None))
    table = table.with_columns(pl.col(NUMBERS).cast(pl.Int64, strict=False), pl.col(TARGET).str.strip_suffix("."))
    if set(table[TARGET].unique()) != {LOW, HIGH}:
        raise fixfirst.TableError(
            f"The files in {folder} are not UCI Adult: their last column should hold {LOW} and {HIGH}, and nothing "
            "else. Use the original files."
        )
    return table


def tickets(table: pl.DataFrame, purpose: str) -> Floats:
    """A fixed random number for each row, the same on every machine and version."""
    return lottery(0, purpose, np.arange(table.height))


def split(table: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Training and test rows. The test rows have no missing value, and are the paper's share of any table."""
    shuffled = table[np.argsort(tickets(table, "shuffle"))]
    complete = pl.all_horizontal(pl.all().is_not_null())
    tested = complete & (complete.cum_sum() <= round(table.height * TEST_ROWS / ROWS))
    return shuffled.filter(~tested), shuffled.filter(tested)


def balanced(table: pl.DataFrame) -> pl.DataFrame:
    """Every high income, and as many low ones."""
    high, low = table.filter(pl.col(TARGET) == HIGH), table.filter(pl.col(TARGET) == LOW)
    return pl.concat([high, low[np.argsort(tickets(low, "balance"))[: high.height]]])
