"""The CPU time of 20 answers and `cleaned()` with no target, on names, addresses and dependencies.

  python -m benchmarks.tidying

A *start* is the time that a new interpreter takes to import polars and scikit-learn.
"""

import time
from random import Random

import polars as pl

from benchmarks import faults as f
from benchmarks.dirtied import GONE, OTHER, invented, spoilt
from benchmarks.pairs import reviewed
from benchmarks.timing import python

ROWS = 50_000
COLUMNS = {
    "name": [(f.upper, 0.03), (f.surname_first, 0.03), (f.typed, 0.01)],
    "street": [(f.shortened, 0.08), (f.typed, 0.01)],
    "town": [(f.typed, 0.02), (OTHER, 0.01)],
    "region": [(GONE, 0.02)],
    "postcode": [],
    "phone": [(f.sub("-", ""), 0.1)],
    "day": [(f.dated("%d/%m/%Y"), 0.05)],
    "amount": [(f.number("${:,.2f}"), 0.05)],
}


def seconds(rows: int, sets: int = 1) -> float:
    """On so many sets of the columns, each about other people."""
    pairs = [spoilt(invented(rows + n).head(rows), COLUMNS, Random(n)) for n in range(sets)]
    dirty, clean = (
        pl.DataFrame([column.alias(f"{column.name} {n}") for n, table in enumerate(side) for column in table])
        for side in zip(*pairs, strict=True)
    )
    began = time.process_time()
    reviewed(dirty, clean).cleaned()
    return time.process_time() - began


def main() -> None:
    start = float(python("-c", "import time, polars, sklearn.linear_model; print(time.process_time())"))
    seconds(300)  # libraries are imported on first use
    long, short, wide = seconds(ROWS), seconds(ROWS // 10), seconds(ROWS // 10, 10)
    print(f"{ROWS:,} rows: {long / start:.1f} starts ({long:.1f} s; the goal is 3 starts)")
    print(f"ten times the rows: {long / short:.1f} times as long (the goal is 10)")
    print(f"ten times the columns: {wide / short:.1f} times as long (the goal is 12)")


if __name__ == "__main__":
    main()
