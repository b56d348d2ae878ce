"""Each column's role, inferred from a sample."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import cast, get_args

import numpy as np
import polars as pl

from fixfirst.errors import TableError
from fixfirst.tables.dates import DATE_SHAPE, date_style, two_way_date
from fixfirst.tables.day_numbers import are_day_numbers
from fixfirst.tables.durations import DURATION_SHAPE, SECONDS, read_durations
from fixfirst.tables.levels import spellings
from fixfirst.tables.limits import MAX_CLASSES
from fixfirst.tables.names import find_name, listed
from fixfirst.tables.numbers import number_style, usual_mark
from fixfirst.tables.schema import ROW, Block, Column, Role, Schema, Task
from fixfirst.tables.vectors import usual_length

GLANCE = 1000  # cells that are enough to tell numbers, dates and words apart; uniqueness is judged on the whole sample
READABLE = 0.6  # the share of its filled cells that a number or date column must have; the rest is junk
UNIQUE = 0.95  # the ids of a dirty table repeat now and then
FEW = 10  # a numeric target with no more values than this holds classes

# The last word of a name. Whole numbers under a CODE name label things; under a SERIAL name, only if they are unique.
CODE_WORDS = {"id", "uuid", "guid", "key", "code", "sku", "isbn", "ssn", "zip", "zipcode", "postcode", "phone", "fips"}
SERIAL_WORDS = CODE_WORDS | {"index", "idx", "number", "no", "nr", "row", "rownames", "serial"}


def infer_schema(
    sample: Block,
    *,
    target: str | None = None,
    task: str | None = None,
    id: str | None = None,
    ignore: Iterable[str] = (),
    roles: Mapping[str, str] | None = None,
    dayfirst: bool | None = None,
    decimal: str | None = None,
) -> Schema:
    """Roles for the sample's columns. `dayfirst` and `decimal` settle what the cells leave open: 03/04 and 1,200."""
    names = [name for name in sample.columns if name != ROW]
    given = _given_roles(names, id, ignore, roles or {})
    if decimal not in (None, ".", ","):
        raise TableError(f"The decimal mark is '.' or ',', not {decimal!r}.")
    if task is not None and (target is None or task not in get_args(Task)):
        raise TableError(f"The task {task!r} cannot be used: name a target, and a task among {listed(get_args(Task))}.")
    columns = {name: _column(sample[name], given.get(name), dayfirst) for name in names}
    columns = with_spellings(_with_table_habits(columns, sample, decimal), sample)
    if target is None:
        return Schema(tuple(columns.values()))

    target = find_name(target, names, "predict")
    if given.get(target, "number") not in ("number", "category"):
        raise TableError(f"{target!r} is the target, so its role is number or category and cannot be {given[target]}.")
    chosen = cast(Task, task) if task else _task(sample, columns[target], given.get(target))
    columns[target] = replace(columns[target], role="number" if chosen == "regression" else "category")
    schema = Schema(tuple(columns.values()), target, chosen)
    _check_target(sample, columns[target])
    _check_features(sample, schema)
    return schema


def _given_roles(names: list[str], id: str | None, ignore: Iterable[str], roles: Mapping[str, str]) -> dict[str, Role]:
    for name, role in roles.items():
        if role not in get_args(Role):
            raise TableError(f"{role!r} is not a role for {name!r}. The roles are {listed(get_args(Role))}.")
    given = {find_name(name, names, "give a role"): cast(Role, role) for name, role in roles.items()}
    given |= {find_name(name, names, "ignore"): "ignored" for name in ([ignore] if isinstance(ignore, str) else ignore)}
    if id is not None:
        given[find_name(id, names, "use as the id")] = "id"
    return given


def with_spellings(columns: dict[str, Column], sample: Block) -> dict[str, Column]:
    written = [column for column in columns.values() if column.role == "category" and not column.numeric]
    return columns | {c.name: replace(c, spellings=spellings(c.read(sample[c.name]))) for c in written}


def glance(cells: pl.Series) -> pl.Series:
    """Some of the filled cells, from all over the sample, as trimmed text."""
    filled = cells.drop_nulls()
    if len(filled) > GLANCE:
        # Golden-ratio steps, because even steps would see one phase of a table that repeats.
        filled = filled.gather(np.unique((np.arange(GLANCE) * 0.6180339887 % 1 * len(filled)).astype(np.int64)))
    as_text = Column(cells.name, "text", cells.dtype == pl.Float64)
    return as_text.read(filled.to_frame().select(as_text.text()).to_series()).drop_nulls()


def _column(cells: pl.Series, role: Role | None, dayfirst: bool | None) -> Column:
    column = Column(cells.name, "number", cells.dtype == pl.Float64)
    some = glance(cells)
    if role is None and cells.name.startswith("__index_level_"):  # a pandas index with no name, stored in Parquet
        role = "id"
    if role is None and are_day_numbers(cells.name, some):
        role = "date"
    if column.numeric and role not in ("date", "vector"):
        return replace(column, role=role or _number_role(cells.name, cells.drop_nulls()))
    if role == "vector" or (role is None and some.str.starts_with("[").any()):
        length, share = usual_length(some)
        if role and length is None:
            raise TableError(f"{cells.name!r} holds no vectors, which are written like [0.1, 0.2]. Give another role.")
        if role or (share >= UNIQUE and length != 1):
            return replace(column, role="vector", length=length)
    if role in (None, "number") and some.str.contains(DURATION_SHAPE).any() and _mostly(read_durations(some), some):
        return replace(column, unit=SECONDS)
    if role == "date" or (role is None and _looks_dated(cells.name, some)):
        spelling, order = date_style(some, dayfirst)
        dated = replace(column, role="date", date_format=spelling, dayfirst=order)
        if role or _mostly(replace(dated, dayfirst=bool(order)).read(some), some):
            return dated
    if role in (None, "number") and some.str.contains(r"^\W{0,3}\d").any():
        mark, unit = number_style(some)
        column = replace(column, decimal=mark or ".", unit=unit)
        if role is None and _holds_amounts(column.read(some), some):
            role = _number_role(cells.name, column.read(cells).drop_nulls())
    return replace(column, role=role or _text_role(cells, some))


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)] or [""]


def is_named_as_id(name: str) -> bool:
    return _words(name)[-1] in ("id", "uuid", "guid", "ssn")


def _looks_dated(name: str, some: pl.Series) -> bool:
    shaped = some.filter(some.str.contains(DATE_SHAPE))
    return not shaped.is_empty() and ("date" in _words(name) or not shaped.str.contains(r"^\d+$").all())


def _mostly(values: pl.Series, some: pl.Series) -> bool:
    """Do most cells have a value? One word for "unknown" may fill a column, so most distinct cells will do too."""
    read = values.is_not_null()
    return read.sum() >= READABLE * len(some) or some.filter(read).n_unique() >= max(5, 0.8 * some.n_unique())


def _holds_amounts(numbers: pl.Series, some: pl.Series) -> bool:
    if not _mostly(numbers, some):
        return False
    if some.str.contains(r"^0\d+$").sum() > 0.02 * len(some) or some.str.contains(r"^\d{16,}$").sum() > len(some) / 2:
        return False  # codes: leading zeros, or more digits than any measurement has
    steps = some.filter(numbers.is_null() & some.str.contains(r"\d"))  # such as "3+" after 0, 1 and 2
    return not (some.n_unique() <= FEW and len(steps) > max(2, 0.05 * len(some)))


def _number_role(name: str, numbers: pl.Series) -> Role:
    values = numbers.to_numpy()
    if not len(values) or (values != np.floor(values)).any() or not np.isfinite(values).all():
        return "number"
    words = _words(name)
    if values[:GLANCE].size * UNIQUE <= np.unique(values[:GLANCE]).size:
        repeats = len(values) - numbers.n_unique()
        serial = words[-1] in SERIAL_WORDS or name.startswith("Unnamed: ")
        if repeats <= (1 - UNIQUE) * len(values) and (serial or ("year" not in words and _counts(numbers, repeats))):
            return "id"
    return "category" if words[-1] in CODE_WORDS else "number"


def _counts(numbers: pl.Series, repeats: int) -> bool:
    """Were these whole numbers handed out, not measured? n measurements over a span repeat about n^2 / 2 span times."""
    values = numbers.to_numpy()
    if len(values) >= 4 and values[0] in (0, 1) and (np.diff(values) == 1).all():
        return True
    low, high = np.quantile(values, (0.05, 0.95))
    expected = (0.9 * len(values)) ** 2 / (2 * (high - low + 1))
    return bool(expected >= 10 and repeats <= expected / 10)


def _text_role(cells: pl.Series, some: pl.Series) -> Role:
    if some.is_empty():
        return "category"
    distinct = some.n_unique() / len(some)
    words = float(some.str.count_matches(r"\S+").to_numpy().mean())
    named = _words(cells.name)[-1] in SERIAL_WORDS
    if distinct >= UNIQUE and (named or (words < 1.5 and len(some) >= 20)):
        filled = Column(cells.name, "id").read(cells).drop_nulls()
        if filled.n_unique() >= UNIQUE * len(filled):
            return "id"
    varied = distinct > (0.2 if words >= 4 else 0.5) and some.n_unique() > FEW
    return "text" if words >= 2 and varied else "category"


def _with_table_habits(columns: dict[str, Column], sample: Block, decimal: str | None) -> dict[str, Column]:
    """A column that does not prove its decimal mark or its order of day and month follows those that do."""
    typed = [c for c in columns.values() if c.role == "number" and not c.numeric and c.unit != SECONDS]
    if decimal or any(c.decimal == "," for c in typed):
        marks = {c.name: number_style(glance(sample[c.name]))[0] for c in typed}
        usual = decimal or usual_mark(marks.values()) or "."
        columns |= {c.name: replace(c, decimal=marks[c.name] or usual) for c in typed}
    dated = [c for c in columns.values() if c.role == "date"]
    orders = {c.dayfirst for c in dated} - {None}
    for column in (c for c in dated if c.dayfirst is None and len(orders) == 1):
        columns[column.name] = _column(sample[column.name], "date", next(iter(orders)))
    return columns


def _task(sample: Block, target: Column, given: Role | None) -> Task:
    if given is not None:
        return "regression" if given == "number" else "classification"
    numbers = sample.select(replace(target, role="number").values()).to_series().drop_nulls()
    if target.role not in ("number", "id") or len(numbers) < sample[target.name].count() / 10:
        return "classification"
    distinct = numbers.n_unique()
    few = distinct <= FEW and distinct <= len(numbers) / 2 and (numbers == numbers.floor()).all()
    return "classification" if distinct <= 2 or few else "regression"


def _check_target(sample: Block, target: Column) -> None:
    name, values = target.name, sample.select(target.values()).to_series().drop_nulls()
    distinct = values.n_unique()
    if target.role == "number" and len(some := glance(sample[name])) and not _mostly(target.read(some), some):
        raise TableError(
            f"Regression needs numbers, but the target {name!r} holds {listed(some.unique(maintain_order=True), 3)}. "
            "Use the task 'classification', or another target."
        )
    if distinct < 2:
        held = (
            f"only one {'value' if target.role == 'number' else 'class'}, {listed(values[:1])}"
            if distinct
            else "no values"
        )
        raise TableError(
            f"The target {name!r} has {held}, so there is nothing to learn. Choose another target, add rows with "
            "other outcomes, or leave the target out to clean the table for its own sake."
        )
    if target.role == "category" and (distinct > MAX_CLASSES or distinct == len(values) > 20):
        raise TableError(
            f"The target {name!r} has {distinct:,} classes in {len(values):,} rows; classes must repeat, and the limit "
            f"is {MAX_CLASSES:,}. If it holds amounts, use the task 'regression'; otherwise group its values or "
            "choose another target."
        )


def _check_features(sample: Block, schema: Schema) -> None:
    if not schema.features:
        unused = [f"{c.name} ({c.role})" for c in schema.columns if c.name != schema.target]
        raise TableError(
            f"No column is left to predict {schema.target!r} from"
            + (f": {listed(unused)}. Give one a role with roles= (--role COLUMN=number)." if unused else ". Add one.")
        )
    for column in schema.features:
        if column.role == "date" and column.dayfirst is None:
            refuse_two_way_dates(
                sample[column.name], "Say which with dayfirst=True or False (--dayfirst or --no-dayfirst)"
            )


def refuse_two_way_dates(cells: pl.Series, way_out: str) -> None:
    """Stop if much of the column could be read two ways. A stray cell like that is junk, for a reviewer to settle."""
    some = glance(cells)
    doubtful = some.filter(Column(cells.name, "date").read(some).is_null())
    if len(doubtful) > len(some) / 10 and (example := two_way_date(doubtful)):
        raise TableError(
            f"In {cells.name!r}, the date {example!r} could have the day or the month first, and the other dates do "
            f"not settle it. {way_out}."
        )
