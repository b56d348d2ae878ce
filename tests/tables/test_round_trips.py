"""An export with no answers equals the input: for generated tables of every dtype, in every format."""

import json
import random
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal

from fixfirst import Loop, read_table
from fixfirst.errors import TableError
from fixfirst.tables.cells import text_cells
from fixfirst.tables.patches import PATCH, no_patches
from fixfirst.tables.source import Source
from fixfirst.tables.write import write_table

TEXTS = ["01234", "NA", "1.10", "=1+1", 'say "hi"', " padded ", "a,b", "a;b", "two\nlines", "Zürich", "称", "true"]


def moment(dice):
    return datetime(1950, 1, 1) + timedelta(seconds=dice.randrange(3 * 10**9), microseconds=dice.choice([0, 0, 250]))


def floats(dice):
    return [dice.gauss(0, 1) for _ in range(3)]


POLARS_TOO = {
    pa.bool_(): lambda dice: dice.random() < 0.5,
    pa.int8(): lambda dice: dice.randint(-128, 127),
    pa.uint16(): lambda dice: dice.randrange(2**16),
    pa.int64(): lambda dice: dice.randrange(-(2**63), 2**63),
    pa.uint64(): lambda dice: dice.randrange(2**64),
    pa.float32(): lambda dice: dice.gauss(0, 100),
    pa.float64(): lambda dice: dice.choice([dice.random(), dice.gauss(0, 1e20), 1e-300, 3.0, float("inf")]),
    pa.decimal128(20, 2): lambda dice: Decimal(dice.randrange(10**19)).scaleb(-2),
    pa.string(): lambda dice: dice.choice(TEXTS),
    pa.dictionary(pa.int8(), pa.string(), ordered=True): lambda dice: dice.choice(TEXTS),
    pa.binary(): lambda dice: dice.randbytes(3),
    pa.date32(): lambda dice: dice.choice([moment(dice).date(), date(1850, 1, 1), date(9999, 12, 31)]),
    pa.time64("us"): lambda dice: moment(dice).time(),
    pa.time32("ms"): lambda dice: time(dice.randrange(24), dice.randrange(60)),
    pa.timestamp("ns"): moment,
    pa.timestamp("us", "Europe/Paris"): moment,
    pa.timestamp("us", "+02:00"): moment,
    pa.duration("s"): lambda dice: timedelta(seconds=dice.randrange(10**6)),
    pa.duration("us"): lambda dice: moment(dice) - moment(dice),
    pa.list_(pa.float32()): floats,
    pa.list_(pa.string()): lambda dice: dice.sample(TEXTS, dice.randrange(3)),
    pa.struct({"a": pa.int32(), "b": pa.string()}): lambda dice: {"a": dice.randrange(9), "b": dice.choice(TEXTS)},
    pa.map_(pa.string(), pa.int64()): lambda dice: [("k", dice.randrange(9))],
    pa.null(): lambda dice: None,
}
ARROW = POLARS_TOO | {
    pa.timestamp("ns", "+05:30"): moment,
    pa.timestamp("us", "-03:30"): moment,
    pa.list_(pa.timestamp("us", "+05:45")): lambda dice: [moment(dice)],
    pa.decimal256(50, 2): lambda dice: Decimal(f"{dice.randrange(10**47)}.25"),
    pa.binary(2): lambda dice: dice.randbytes(2),
}


def generated(seed, kinds):
    """Each type comes up at least once in eight seeds."""
    dice = random.Random(seed)
    height, types = dice.randint(2, 12), [*list(kinds)[seed % 8 :: 8], *dice.sample(list(kinds), 2)]
    cells = [[None if dice.random() < 0.15 else kinds[type](dice) for _ in range(height)] for type in types]
    columns = {f"field {'abcdefgh'[at]}": pa.array(cells[at], type) for at, type in enumerate(types)}
    return pa.table({"key": [f"k{n}" for n in range(height)]} | columns)


def through_a_folder(data, tmp_path, name, **options):
    Source.open(data, block_rows=5, **options).save(tmp_path / "work")
    Source.restore(tmp_path / "work").export(tmp_path / name, lambda _: no_patches())
    return tmp_path / name


def as_text(frame):
    return pl.DataFrame([text_cells(column) for column in frame])


@pytest.mark.parametrize("ending", ["csv", "tsv", "csv.gz", "tsv.xz", "csv.zst", "csv.zip", "xlsx", "parquet"])
def test_a_file_comes_out_as_it_went_in(tmp_path, ending):
    for seed in range(8):
        table = pl.DataFrame(generated(seed, POLARS_TOO))
        write_table(table, path := tmp_path / f"in.{ending}")
        out = through_a_folder(path, tmp_path, f"out.{ending}")
        assert_frame_equal(read_table(out), read_table(path), check_exact=True)
        assert read_table(out).shape == table.shape
        if ending in ("csv", "tsv"):
            assert out.read_bytes() == path.read_bytes()
        if ending == "xlsx":
            assert list(openpyxl.load_workbook(out).active.values) == list(openpyxl.load_workbook(path).active.values)


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet", "out"])
def test_a_frame_keeps_its_values_in_every_format(tmp_path, name):
    for seed in range(8):
        table = pl.DataFrame(generated(seed, POLARS_TOO))
        back = read_table(through_a_folder(table, tmp_path, name))
        for ours, theirs in zip(table, back, strict=True):
            if ours.dtype.is_float():
                assert theirs.cast(ours.dtype).equals(ours), (seed, ours.dtype)
            else:
                texts = (text_cells(column).str.strip_suffix(" 00:00:00").to_list() for column in (theirs, ours))
                assert next(texts) == next(texts), (seed, ours.dtype)


@pytest.mark.parametrize(("name", "held_cells"), [("out.parquet", 1000), ("out", 0)])
def test_parquet_keeps_its_types_and_metadata(tmp_path, name, held_cells):
    for seed in range(8):
        table = generated(seed, ARROW).replace_schema_metadata({"owner": "Al"})
        table = table.append_column("json", pa.array(["{}"] * len(table), pa.json_()))
        pq.write_table(table, tmp_path / "in.parquet", row_group_size=4)
        before = pq.read_table(tmp_path / "in.parquet")
        after = pq.read_table(through_a_folder(tmp_path / "in.parquet", tmp_path, name, held_cells=held_cells))
        assert (after.schema, after.schema.metadata) == (before.schema, before.schema.metadata)
        assert after.to_pylist() == before.to_pylist()


def pandas_frame(index):
    columns = {
        "long": pd.array([None, 2**53 + 1, 5], "Int64"),
        "level": pd.Categorical(["b", "a", None], ["z", "b", "a"], ordered=True),
        "month": pd.PeriodIndex(["2020-01", None, "1969-12"], freq="M"),
        "week": pd.period_range("2020-01-01", periods=3, freq="W"),
        "span": pd.interval_range(0, 3),
        "when": pd.to_datetime(["2024-01-01T00:00+05:30"] * 3),
        "wait": pd.to_timedelta([1, 2, None], unit="h"),
        "vector": list(np.eye(3, dtype="float32") / 3),
    }
    return pd.DataFrame(columns).set_axis(index)


@pytest.mark.parametrize("as_file", [False, True])
@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(3),
        pd.RangeIndex(1, 4, name="id"),
        pd.Index([7, 7, 2]),
        pd.Index(["x", "y", "z"], name="key"),
        pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)], names=["p", None]),
    ],
)
def test_pandas_reads_back_what_it_wrote(tmp_path, index, as_file):
    frame = pandas_frame(index)
    frame.to_parquet(tmp_path / "in.parquet")
    out = through_a_folder(tmp_path / "in.parquet" if as_file else frame, tmp_path, "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(out), pd.read_parquet(tmp_path / "in.parquet"), check_exact=True)


@pytest.mark.parametrize("name", ["out.parquet", "out"])
def test_a_repair_in_parquet_changes_a_type_only_if_it_must(tmp_path, name):
    pandas_frame(pd.Index([7, 7, 2])).assign(n=pd.array([1, 2, 3], "Int8")).to_parquet(tmp_path / "in.parquet")
    cells = [(2, "n", "2.5"), (2, "level", "c"), (2, "month", "2021-03"), (2, "week", "never")]
    patches = pl.DataFrame([(*cell, "answer", 1.0) for cell in cells], PATCH, orient="row")
    Source.open(tmp_path / "in.parquet", block_rows=2).export(tmp_path / name, lambda _: patches, drop=[1])
    after = pd.read_parquet(tmp_path / name)
    assert after[["n", "level", "month", "week"]].loc[2].tolist() == [2.5, "c", pd.Period("2021-03", "M"), "never"]
    assert (after.index.tolist(), after["level"].cat.categories.tolist()) == ([7, 2], ["z", "b", "a", "c"])


def test_an_unnamed_index_is_no_feature(tmp_path):
    pd.DataFrame({"x": np.arange(40) / 7, "y": [0, 1] * 20}, index=[0, 1, 2, 3] * 10).to_parquet(tmp_path / "t.parquet")
    assert [column.name for column in Loop(tmp_path / "t.parquet", "y").schema.features] == ["x"]


@pytest.mark.parametrize("end", [pa.scalar(datetime(9999, 12, 31)), pa.scalar(10**18 + 1, pa.timestamp("ns"))])
def test_int96_times(tmp_path, end):
    table = pa.table({"valid_to": pa.array([end, None], end.type)})
    pq.write_table(table, tmp_path / "in.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert pq.read_table(through_a_folder(tmp_path / "in.parquet", tmp_path, "out.parquet")).equals(table)


@pytest.mark.parametrize("log", ["_delta_log/0.json", "metadata/v1.metadata.json", ".hoodie/0.commit"])
@pytest.mark.parametrize("named", ["", "/**/*.parquet", "/year=2024"])
def test_a_table_with_a_log_is_refused(tmp_path, log, named):
    for file in (log, "year=2024/0.parquet"):
        (tmp_path / "t" / file).parent.mkdir(parents=True)
    (tmp_path / "t" / log).write_text(json.dumps({}))
    pl.DataFrame({"a": [1]}).write_parquet(tmp_path / "t/year=2024/0.parquet")
    with pytest.raises(TableError, match="deleted or replaced"):
        read_table(f"{tmp_path}/t{named}")
    assert read_table(tmp_path / "t/year=2024/0.parquet").height == 1


@pytest.mark.parametrize("ending", ["parquet", "xlsx"])
def test_a_damaged_file_gives_a_table_or_a_table_error(tmp_path, ending):
    write_table(pl.DataFrame(generated(0, POLARS_TOO)), path := tmp_path / f"t.{ending}")
    whole, dice, refused = path.read_bytes(), random.Random(0), 0
    for _ in range(40):
        at = dice.randrange(len(whole))
        path.write_bytes(whole[:at] + dice.randbytes(8) + whole[at + 8 :])
        try:
            Source.open(path).sample()
        except TableError:
            refused += 1
    assert refused
