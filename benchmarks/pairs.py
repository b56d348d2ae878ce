"""With no target, after 20 answers: does the interval hold, is a clean table left alone, and how does time grow?

  python -m benchmarks.pairs PAIR_DIR...    each with a dirty.csv and a clean.csv

covered  runs whose interval holds the number of wrong cells that cleaned() leaves
harm     the largest share of cells changed when clean.csv is the table
seconds  CPU time on copies of the table, stacked to 20,000 and to 200,000 rows
"""

import sys
import time
from pathlib import Path

import polars as pl

import fixfirst

ROWS, BATCH, SEEDS = 20, 5, 10


def reviewed(dirty: pl.DataFrame, clean: pl.DataFrame, seed: int = 0) -> fixfirst.Loop:
    loop = fixfirst.Loop(dirty, seed=seed)
    for _ in range(ROWS // BATCH):
        rows = loop.next_batch(BATCH)["_row"]
        loop.submit(clean[rows].with_columns(rows))
    return loop


def wrong(table: pl.DataFrame, clean: pl.DataFrame) -> int:
    return int((table.fill_null("").to_numpy() != clean.fill_null("").to_numpy()).sum())


def stacked(table: pl.DataFrame, clean: pl.DataFrame, rows: int) -> pl.DataFrame:
    """Each copy has values of its own in the columns that have many, as a longer table would."""
    many = [column.name for column in clean if column.n_unique() > 40]
    copies = range(rows // table.height + 1)
    return pl.concat(table.with_columns((f"{copy}{copy} " + pl.col(n)).alias(n) for n in many) for copy in copies)[
        :rows
    ]


def main() -> None:
    for folder in map(Path, sys.argv[1:]):
        dirty, clean = (pl.read_csv(folder / f"{part}.csv", infer_schema=False) for part in ("dirty", "clean"))
        clean.columns, covered, seconds = dirty.columns, 0, []
        for seed in range(SEEDS):
            loop = reviewed(dirty, clean, seed)
            low, high = loop.status().wrong_cells_interval
            covered += low <= wrong(loop.cleaned(), clean) <= high
        harm = max(wrong(reviewed(clean, clean, seed).cleaned(), clean) for seed in range(3)) / clean.to_numpy().size
        for rows in (20_000, 200_000):
            tables, began = [stacked(table, clean, rows) for table in (dirty, clean)], time.process_time()
            reviewed(*tables).cleaned()
            seconds.append(f"{time.process_time() - began:.1f}")
        print(
            f"{folder.name}: covered {covered} of {SEEDS}, harm {harm:.2%}, seconds {' and '.join(seconds)}", flush=True
        )


if __name__ == "__main__":
    main()
