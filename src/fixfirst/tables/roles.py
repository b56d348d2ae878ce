"""Each column's role, inferred from a sample."""

from collections.abc import Iterable, Mapping

import polars as pl

from fixfirst.tables.names import find_name
from fixfirst.tables.schema import ROW, Block, Column, Role, Schema, Task


def infer_schema(
    sample: Block,
    *,
    target: str | None = None,
    task: str | None = None,
    id: str | None = None,
    ignore: Iterable[str] = (),
    roles: Mapping[str, str] | None = None,
) -> Schema:
    names = [name for name in sample.columns if name != ROW]
    given = {find_name(name, names, "give a role"): role for name, role in (roles or {}).items()}
    given |= {find_name(name, names, "ignore"): "ignored" for name in ignore}
    if id is not None:
        given[find_name(id, names, "use as the id")] = "id"
    if target is not None:
        target = find_name(target, names, "predict")
        task = task or (
            "regression" if _role(sample[target]) == "number" and sample[target].n_unique() > 10 else "classification"
        )
        given[target] = "number" if task == "regression" else "category"
    columns = [Column(n, given.get(n) or _role(sample[n]), sample[n].dtype == pl.Float64) for n in names]
    return Schema(tuple(columns), target, task)


def _role(cells: pl.Series) -> Role:
    if cells.dtype == pl.Float64 or cells.str.strip_chars().cast(pl.Float64, strict=False).count() > cells.count() / 2:
        return "number"
    return "category"
