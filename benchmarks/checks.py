"""The same fifteen rules three times: as a rule file, in polars by hand, and in pandera."""

from collections.abc import Sequence

import polars as pl

from benchmarks.generated import TARGET, Table, level_names

RANGES = {f"number_{i}": (0, 100) if i % 3 == 2 else (0, 200) for i in range(7)}
VOCABULARIES = {name: level_names(count) for name, count in list(Table(0).categories.items())[:4]}
VOCABULARIES[TARGET] = [f"class {i}" for i in range(30)]
FIRST = level_names(1)[0]
# Each is SQL, and a function of `column`, which is pl.col or a pandas frame's __getitem__.
RELATIONS = {
    "order": ("number_2 < number_4 + 20", lambda column: column("number_2") < column("number_4") + 20),
    "sum": ("number_5 + number_6 < 230", lambda column: column("number_5") + column("number_6") < 230),
    "segment": (
        f"category_1 != '{FIRST}' OR number_6 > 50",
        lambda column: (column("category_1") != FIRST) | (column("number_6") > 50),
    ),
}
NAMES = (*RANGES, *VOCABULARIES, *RELATIONS)


def rule_file(names: Sequence[str] = NAMES) -> str:
    """The ranges also repair, for the benchmarks that need that."""
    checks = {name: f"{name} BETWEEN {low} AND {high}" for name, (low, high) in RANGES.items()}
    checks |= {name: f"{name} IN {tuple(values)}" for name, values in VOCABULARIES.items()}
    checks |= {name: sql for name, (sql, _) in RELATIONS.items()}
    repairs = {name: f'repair.{name} = ["-{name}", "{name} / 100"]\n' for name in RANGES}
    return "".join(f'[[rule]]\nname = "{name}"\ncheck = "{checks[name]}"\n{repairs.get(name, "")}' for name in names)


def by_polars(table: pl.DataFrame, names: Sequence[str]) -> int:
    """The number of failures, over these rules."""
    checks = {name: pl.col(name).is_between(*bounds) for name, bounds in RANGES.items()}
    checks |= {name: pl.col(name).is_in(values) for name, values in VOCABULARIES.items()}
    checks |= {name: holds(pl.col) for name, (_, holds) in RELATIONS.items()}
    return sum(table.select(**{name: (~checks[name]).sum() for name in names}).row(0))


def by_pandera(frame) -> None:
    import pandera.pandas as pa

    checks = {name: pa.Check.between(*bounds) for name, bounds in RANGES.items()}
    checks |= {name: pa.Check.isin(values) for name, values in VOCABULARIES.items()}
    schema = pa.DataFrameSchema(
        {name: pa.Column(checks=check, nullable=True) for name, check in checks.items()},
        checks=[pa.Check(lambda rows, holds=holds: holds(rows.__getitem__)) for _, holds in RELATIONS.values()],
    )
    try:
        schema.validate(frame, lazy=True)
    except pa.errors.SchemaErrors:
        return
    raise AssertionError("pandera found no failure in a dirty table")
