"""Cells that each hold a vector, such as an embedding: `[0.1, 0.2]`, or as numpy prints it, `[0.1 0.2]`."""

import polars as pl

VECTOR = pl.List(pl.Float64)


def read_vectors(cells: pl.Series, length: int | None = None) -> pl.Series:
    """Null where a cell is missing, holds anything but finite numbers, or has another length."""
    inner = cells.str.strip_chars()
    inner = inner.set(~(inner.str.starts_with("[") & inner.str.ends_with("]")).fill_null(False), None)
    vectors = inner.str.slice(1).str.strip_suffix("]").str.extract_all(r"[^\s,]+").cast(VECTOR, strict=False)
    lengths, finite = vectors.list.len(), vectors.list.eval(pl.element().is_finite()).list.sum()
    good = (lengths == finite) & (lengths > 0 if length is None else lengths == length)
    return pl.select(pl.when(good).then(vectors).alias(cells.name)).to_series()


def spell_vectors(vectors: pl.Series) -> pl.Series:
    return "[" + vectors.cast(pl.List(pl.String)).list.join(", ") + "]"


def usual_length(cells: pl.Series) -> tuple[int | None, float]:
    """The commonest length of the vectors, and the share of the cells that have it."""
    lengths = read_vectors(cells).list.len().drop_nulls()
    if lengths.is_empty():
        return None, 0.0
    length = int(lengths.mode().sort()[-1])
    return length, float((lengths == length).sum() / len(cells))
