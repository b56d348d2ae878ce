import pickle
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import fsspec
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

from fixfirst import read_table
from fixfirst.errors import AnswerError, TableError
from fixfirst.tables.patches import PATCH, no_patches
from fixfirst.tables.source import Source

LONG_ID = 1234567890123456789


def patches(*cells):
    return pl.DataFrame([(*cell, "answer", 1.0) for cell in cells], PATCH, orient="row")


def awkward_pandas():
    return pd.DataFrame(
        {
            "id": [LONG_ID, LONG_ID + 1, LONG_ID + 2],
            "small": np.array([1, 2, 3], "int8"),
            "single": np.array([0.1, 0.2, np.nan], "float32"),
            "nullable": pd.array([1, None, 3], "Int64"),
            "flag": [True, False, True],
            "level": pd.Categorical(["b", "a", None], ["b", "a", "unused"], ordered=True),
            "graded": pd.Categorical([1, 2, 1]),
            "band": pd.cut([1, 5, 9], 2),
            "arrow": pd.array([1, None, 3], pd.ArrowDtype(pa.int32())),
            "arrow text": pd.array(["a", None, ""], pd.ArrowDtype(pa.string())),
            "text": pd.array(["NA", None, ""], "str"),
            "string": pd.array(["x", None, "y"], "string"),
            "objects": pd.Series(["a", None, np.nan], ["x", "y", "x"], object),
            "mixed": [1, "two", 3.5],
            "days": [date(2024, 1, 1), datetime(2024, 1, 2, 3), None],
            "day": [date(2024, 1, 1), date(2024, 1, 2), None],
            "money": [Decimal("1.10"), Decimal("2.00"), None],
            "lists": [[1], [2, 3], None],
            "when": pd.to_datetime(["2024-03-31 01:30", "2024-10-27 12:00", None]).tz_localize("Europe/Paris"),
            "wait": pd.to_timedelta([1, 2, None], unit="h"),
            "month": pd.period_range("2024-01", periods=3, freq="M"),
            "records": [{"x": 1}, {"y": "s"}, None],
            "zones": [pd.Timestamp("2024-01-01 10:00+05:30"), None, pd.Timestamp("2024-01-01 10:00+01:00")],
            "sparse": pd.arrays.SparseArray([0.0, 1.0, 0.0], fill_value=0.0),
            "_row": [7, 8, 9],
            5: [1.5, np.inf, -0.0],
        },
        index=pd.Index(["x", "y", "x"], name="key"),
    )


def awkward_polars():
    return pl.DataFrame(
        {
            "id": [LONG_ID, 2, None],
            "x": [1.5, float("nan"), None],
            "small": pl.Series([1, 2, 3], dtype=pl.UInt8),
            "level": pl.Series(["b", "a", None], dtype=pl.Enum(["b", "a"])),
            "category": pl.Series(["b", "a", None], dtype=pl.Categorical),
            "day": [date(2024, 1, 1), None, date(1850, 1, 1)],
            "when": pl.Series([datetime(2024, 1, 1, 1, 2, 3, 456)] * 3).dt.replace_time_zone("Asia/Kolkata"),
            "clock": [time(1, 2), None, time(23, 59, 59)],
            "wait": [timedelta(hours=1), None, timedelta(0)],
            "money": [Decimal("1.10"), None, Decimal("3.00")],
            "bytes": [b"\xff", None, b""],
            "lists": [[1], [], None],
            "nothing": [None] * 3,
            "_row": ["a", "b", "c"],
            "*": [1, 2, 3],
        }
    )


def test_cells_are_exact():
    block = Source.open(awkward_pandas()).take([0])
    cells = block.row(0, named=True)
    assert set(block.dtypes[1:]) == {pl.String, pl.Float64}
    assert (cells["id"], cells["single"], cells["money"], cells["mixed"]) == (str(LONG_ID), 0.1, "1.10", "1")
    assert (cells["when"], cells["flag"], cells["_row_2"], cells["5"]) == ("2024-03-31 01:30:00+01:00", "true", 7, 1.5)


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(10, 16, 2),
        pd.Index(["x", 1, None], name="key"),
        pd.date_range("2024-01-01", periods=3, tz="UTC"),
        pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)], names=["p", None]),
    ],
)
def test_a_pandas_frame_survives_the_work_folder(tmp_path, index):
    frame = awkward_pandas().set_axis(index)
    source = Source.open(frame)
    source.save(tmp_path)
    restored = Source.restore(tmp_path)
    pd.testing.assert_frame_equal(restored.frame(), frame, check_exact=True)
    assert_frame_equal(restored.sample(), source.sample())
    assert restored.fingerprint == Source.open(restored.frame()).fingerprint == source.fingerprint


def test_a_polars_frame_survives_the_work_folder_and_parquet(tmp_path):
    frame = awkward_polars().drop("^\\*$")
    Source.open(frame, block_rows=2).save(tmp_path)
    source = Source.restore(tmp_path)
    assert_frame_equal(source.frame(), frame)
    source.export(tmp_path.parent / "out.parquet", lambda _: no_patches())
    assert_frame_equal(read_table(tmp_path.parent / "out.parquet"), frame)


@pytest.mark.parametrize("make", [awkward_pandas, awkward_polars])
def test_a_batch_sent_back_unchanged_is_the_same_cells(make):
    source = Source.open(make())
    assert_frame_equal(source.cells(source.batch([2, 0])), source.take([2, 0]))


def test_a_duration_comes_back_to_the_nanosecond():
    source = Source.open(pl.DataFrame({"wait": pl.Series([10**17 + 1, 1, 0]).cast(pl.Duration("ns"))}))
    assert_frame_equal(source.cells(source.batch([0, 1, 2])), source.take([0, 1, 2]))
    assert source.cells(pl.DataFrame({"_row": [0], "wait": ["1:30:00"]}))["wait"].item() == "PT1H30M"


def test_a_value_past_the_calendar_is_refused_by_its_column():
    with pytest.raises(TableError, match="'far'"):
        Source.open(pl.DataFrame({"far": pl.Series([[2**62]]).cast(pl.List(pl.Datetime("us")))})).sample()


def test_a_changed_copy_is_refused(tmp_path):
    Source.open(pl.DataFrame({"a": [1, 2]})).save(tmp_path)
    pl.DataFrame({"a": [2, 1]}).write_ipc(tmp_path / "table.arrow")
    with pytest.raises(TableError, match="damaged"):
        Source.restore(tmp_path)


@pytest.mark.parametrize(
    ("column", "text", "value", "dtype"),
    [
        ("id", None, pd.NA, "Int64"),
        ("id", str(LONG_ID + 9), LONG_ID + 9, "int64"),
        ("small", "7", 7, "int8"),
        ("small", "300", 300, "int64"),
        ("small", "2.5", 2.5, "float64"),
        ("single", "0.5", 0.5, "float32"),
        ("nullable", "2.5", 2.5, "Float64"),
        ("flag", None, pd.NA, "boolean"),
        ("flag", "false", False, "bool"),
        ("level", "new", "new", "category"),
        ("graded", "2", 2, "category"),
        ("band", "(5.0, 9.0]", pd.Interval(5.0, 9.0), "category"),
        ("arrow", "2.5", 2.5, "double[pyarrow]"),
        ("arrow text", "z", "z", "string[pyarrow]"),
        ("text", "", "", None),
        ("objects", "12", "12", "object"),
        ("mixed", "12", 12, "object"),
        ("day", "2025-02-03", date(2025, 2, 3), "object"),
        ("money", "3.25", Decimal("3.25"), "object"),
        ("when", "2024-01-01 09:00:00+00:00", pd.Timestamp("2024-01-01 10:00", tz="Europe/Paris"), None),
        ("wait", "PT3H", pd.Timedelta(hours=3), None),
        ("month", "2020-05", pd.Period("2020-05", "M"), "period[M]"),
        ("month", "never", "never", "object"),
    ],
)
def test_a_patch_widens_a_pandas_dtype_only_as_far_as_it_must(column, text, value, dtype):
    frame = awkward_pandas()
    result = Source.open(frame).frame(patches=patches((0, column, text)))
    assert result[column].iloc[0] is value or result[column].iloc[0] == value
    assert str(result[column].dtype) == (dtype or str(frame[column].dtype))
    assert result[column].iloc[1:].dropna().tolist() == frame[column].iloc[1:].dropna().tolist()
    pd.testing.assert_frame_equal(result.drop(columns=column), frame.drop(columns=column))
    pd.testing.assert_frame_equal(frame, awkward_pandas())


def test_patches_keep_polars_dtypes_and_the_later_wins():
    frame = awkward_polars()
    changes = patches((1, "id", "5"), (1, "id", "6"), (0, "level", "c"), (0, "day", "2020-02-02"), (2, "small", "-1"))
    result = Source.open(frame).frame(patches=changes, drop=[2])
    assert result.select("id", "level", "day").rows() == [(LONG_ID, "c", date(2020, 2, 2)), (6, "a", None)]
    assert (result["small"].dtype, result["level"].dtype) == (pl.UInt8, pl.Enum(["b", "a", "c"]))
    assert np.isnan(result["x"][1])


def test_later_edits_to_the_frame_do_not_reach_the_source():
    frame = pd.DataFrame({"a": [1.0, 2.0]})
    source = Source.open(frame)
    frame.loc[0, "a"] = 9.0
    handed_out = source.frame()
    handed_out.loc[1, "a"] = 9.0
    assert source.take([0, 1])["a"].to_list() == source.frame()["a"].tolist() == [1.0, 2.0]


def test_a_reply_is_read_as_the_table_spells_it():
    source = Source.open(pl.DataFrame({"n": [1.0], "flag": [True], "day": [date(2024, 1, 1)]}))
    reply = {"_row": ["0", "1.0"], "n": ["1,200", "n/a"], "flag": ["TRUE", ""], "day": ["31 Jan 2024", "2024-02-01"]}
    assert source.cells(pl.DataFrame(reply)).rows() == [(0, 1200, "true", "2024-01-31"), (1, None, None, "2024-02-01")]
    for name in reply:
        with pytest.raises(AnswerError, match=f"'{name}'"):
            source.cells(pl.DataFrame(reply | {name: ["what", "1"]}))


def test_the_fingerprint_sees_one_cell():
    tables = [{"a": ["x", ""]}, {"a": ["x", None]}, {"a": ["", "x"]}, {"b": ["x", ""]}, {"a": [0, 1]}, {"a": [None, 1]}]
    assert len({Source.open(pl.DataFrame(table)).fingerprint for table in tables}) == len(tables)


@pytest.fixture
def numbered():
    return pl.DataFrame({"n": range(100), "id": [LONG_ID if n == 77 else n for n in range(100)], "t": ["a", "b"] * 50})


@pytest.fixture
def folder(tmp_path, numbered):
    (tmp_path / "in").mkdir()
    for at in range(12):
        numbered.slice(9 * at, 9).write_parquet(tmp_path / f"in/part.{at}.parquet", row_group_size=4)
    (tmp_path / "in/_SUCCESS").touch()
    (tmp_path / "in/.unfinished.parquet").touch()
    return tmp_path / "in"


@pytest.mark.parametrize("form", ["{}", "{}/part.*.parquet", "file://{}", "memory://{}/*.parquet"])
def test_parquet_files_give_the_blocks_of_the_same_frame(folder, numbered, form):
    fsspec.filesystem("memory").put(str(folder), folder.as_posix(), recursive=True)
    lazy = Source.open(form.format(folder.as_posix()), block_rows=30, held_cells=0)
    held = Source.open(numbered, block_rows=30)
    assert [part.height for part in lazy.parts] == [30, 30, 30, 10]
    for ours, theirs in zip(lazy.parts, held.parts, strict=True):
        assert_frame_equal(pickle.loads(pickle.dumps(ours)).load(), theirs.load())
    for rows in ([99, 3, 77, 3], [4, 77], [77], []):
        assert_frame_equal(lazy.take(rows), held.take(rows))
    assert_frame_equal(lazy.sample(20), Source.open(numbered).sample(20))


def test_large_parquet_is_referenced_and_must_not_change(folder, numbered, tmp_path):
    Source.open(folder, held_cells=0).save(tmp_path / "work")
    assert [file.name for file in (tmp_path / "work").iterdir()] == ["table.json"]
    assert_frame_equal(Source.restore(tmp_path / "work").frame(), numbered)
    numbered.slice(0, 9).reverse().write_parquet(folder / "part.0.parquet", row_group_size=4)
    with pytest.raises(TableError, match="has changed"):
        Source.restore(tmp_path / "work")


def test_columns_held_in_folder_names_are_read(tmp_path):
    for year, value in (("2023", 1), ("2024", 2.5)):
        (tmp_path / f"year={year}").mkdir()
        pl.DataFrame({"x": [value]}).write_parquet(tmp_path / f"year={year}/0.parquet")
    assert read_table(tmp_path).rows() == [(1.0, "2023"), (2.5, "2024")]
    pl.DataFrame({"other": [1]}).write_parquet(tmp_path / "year=2024/1.parquet")
    with pytest.raises(TableError, match="not one table"):
        read_table(tmp_path)


@pytest.mark.parametrize("out", ["{}/out", "memory://{}/out", "{}/out.parquet"])
def test_an_export_has_one_dtype_whichever_block_widens_it(folder, numbered, tmp_path, out):
    source, out = Source.open(folder, block_rows=30, held_cells=0), out.format(tmp_path.as_posix())
    source.export(out, lambda _: no_patches())
    source.export(out, lambda _: patches((95, "n", "0.5")), drop=range(30))
    expected = numbered.with_columns(pl.col("n").cast(pl.Float64).replace(95, 0.5))[30:]
    assert_frame_equal(read_table(out), expected)
    assert not list(tmp_path.glob(".*"))


def test_the_input_is_never_overwritten(folder, tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1,2\n")
    (tmp_path / "link.csv").hardlink_to(tmp_path / "t.csv")
    Source.open(tmp_path / "t.csv").save(tmp_path / "work")
    single, many = Source.restore(tmp_path / "work"), Source.open(folder / "*.parquet")
    for source, path in [
        (single, tmp_path / "t.csv"),
        (single, tmp_path / "in/../link.csv"),
        (single, tmp_path / "work/table.arrow"),
        (many, folder / "part.1.parquet"),
        (many, folder / "new.parquet"),
        (many, folder),
    ]:
        with pytest.raises(TableError, match="never written to"):
            source.export(path, lambda _: patches((0, "a", "9")))
    with pytest.raises(TableError, match="other than an earlier export"):
        single.export(folder, lambda _: no_patches())
    assert (tmp_path / "t.csv").read_text() == "a,b\n1,2\n"
