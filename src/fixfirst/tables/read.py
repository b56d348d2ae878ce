"""Reading a file as a polars frame."""

import os

import polars as pl


def read_table(path: str | os.PathLike[str]) -> pl.DataFrame:
    return pl.read_parquet(str(path)) if str(path).endswith(".parquet") else pl.read_csv(str(path), infer_schema=False)
