import csv
import errno
import random
import subprocess
import sys
from datetime import date, datetime, time

import openpyxl
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from fixfirst import read_table
from fixfirst.errors import TableError
from fixfirst.tables.patches import no_patches
from fixfirst.tables.source import Source
from fixfirst.tables.write import atomic, write_table

CELLS = [
    *("01234", "1234567890123456789", "NA", "null", "1.10", "12", "-3", "0.30000000000000004", "1e5", "1,200", "TRUE"),
    *("2024-03-31T01:30:00+02:00", "03/04/2024", "=1+1", "'", '"', 'say "hi"', " padded ", "a,b", "a;b", "a\tb"),
    *("two\nlines", "two\r\nlines", "#hash", "Zürich", "称舶", "<r>x</r>", "_x000D_", "http://example.org", None),
]


def unchanged(block):
    return no_patches()


@pytest.mark.parametrize(
    "ending", ["csv", "tsv", "csv.gz", "tsv.bz2", "csv.xz", "csv.zst", "csv.zip", "parquet", "xlsx"]
)
def test_any_table_survives_the_round_trip(tmp_path, ending):
    for seed in range(40 if ending in ("csv", "tsv", "xlsx") else 3):
        dice = random.Random(seed)
        height, kinds = dice.randint(1, 9), [dice.sample(CELLS, dice.randint(1, 6)) for _ in range(dice.randint(1, 5))]
        cells = {f"field {at}": dice.choices(kind, k=height) for at, kind in enumerate(kinds)}
        table = pl.DataFrame({"key": [f"k{n}" for n in range(height)]} | cells).cast(pl.String)
        write_table(table, tmp_path / f"in.{ending}")
        Source.open(tmp_path / f"in.{ending}", block_rows=4).export(tmp_path / f"out.{ending}", unchanged)
        assert_frame_equal(read_table(tmp_path / f"out.{ending}"), table)


@pytest.mark.parametrize(
    "content",
    [
        ',a,a, b ,_row,*\n0,01234,NA,1.10,5,x\n1,"",,"a,b",6,y\n',
        'name;price\nAl;1,5\n"B;o";2,5\n',
        "name|price\nAl|1\nBo|2\n",
        "\ufeffcity,price\nZürich,1\n",
        "39, State-gov, ?\n50, Private, x\n38, State-gov, x\n",
    ],
)
def test_an_unchanged_csv_comes_out_byte_for_byte(tmp_path, content):
    (tmp_path / "in.csv").write_bytes(content.encode())
    Source.open(tmp_path / "in.csv").save(tmp_path / "work")
    Source.restore(tmp_path / "work").export(tmp_path / "out.csv", unchanged)
    assert (tmp_path / "out.csv").read_bytes() == content.encode()


def test_a_row_of_gaps_is_still_a_row(tmp_path):
    write_table(pl.DataFrame({"a": [1, None, 3], "b": ["x", None, "z"]}), tmp_path / "t.csv")
    assert read_table(tmp_path / "t.csv").height == 3


def test_a_typed_table_survives_a_workbook(tmp_path):
    table = pl.DataFrame(
        {
            "n": [1, None, 3],
            "x": [0.1 + 0.2, 1e-300, None],
            "day": [date(2024, 2, 29), None, date(1900, 3, 1)],
            "when": [datetime(2024, 1, 1, 23, 59, 59), None, datetime(2024, 1, 2)],
            "clock": [time(9, 30), None, time(23, 59, 59)],
            "flag": [True, None, False],
            "zip": ["10001", "94110", None],
        }
    )
    write_table(table, tmp_path / "t.xlsx")
    assert_frame_equal(read_table(tmp_path / "t.xlsx"), table.cast({"when": pl.Datetime("ms")}), check_exact=True)


def test_csv_to_workbook_gives_numbers_only_where_nothing_is_lost(tmp_path):
    (tmp_path / "in.csv").write_text("n,zip,id,f\n1.5,01234,1234567890123456789,=1+1\n2,10001,5,x\n")
    Source.open(tmp_path / "in.csv").export(tmp_path / "out.xlsx", unchanged)
    rows = list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.iter_rows(min_row=2))
    assert [[cell.value for cell in row] for row in rows] == [
        [1.5, "01234", "1234567890123456789", "=1+1"],
        [2, "10001", "5", "x"],
    ]
    assert rows[0][3].data_type == "s"


def test_a_named_pandas_index_is_written(tmp_path):
    frame = pd.DataFrame({"a": [1.5, 2.0]}, index=pd.Index(["x", "y"], name="key"))
    Source.open(frame).export(tmp_path / "out.csv", unchanged, drop=[0])
    with (tmp_path / "out.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [["key", "a"], ["y", "2.0"]]


def test_a_full_disk_leaves_the_earlier_file(tmp_path):
    (tmp_path / "out.csv").write_text("earlier")
    with pytest.raises(TableError, match="No space"), atomic(tmp_path / "out.csv") as partial:
        partial.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.csv", "earlier")]


def test_a_kill_during_writing_leaves_nothing_under_the_name(tmp_path):
    script = """
import os, sys, polars as pl
from fixfirst.tables.layout import Layout
from fixfirst.tables.write import write_frames
def frames():
    yield pl.DataFrame({"a": range(100_000)})
    os._exit(9)
write_frames(frames(), sys.argv[1], Layout())
"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "out.csv"], check=False).returncode == 9
    assert [file.name.startswith(".partial") for file in tmp_path.iterdir()] == [True]


def test_what_cannot_be_written_is_refused(tmp_path):
    with pytest.raises(TableError, match="tells no format"):
        write_table(pl.DataFrame({"a": [1]}), tmp_path / "out.docx")
    with pytest.raises(TableError, match="32,767"):
        write_table(pl.DataFrame({"a": ["x" * 40_000]}), tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


def test_the_ending_decides_on_tabs(tmp_path):
    (tmp_path / "in.csv").write_text("a;b\nx;1\n")
    Source.open(tmp_path / "in.csv").export(tmp_path / "out.tsv", unchanged)
    Source.open(tmp_path / "out.tsv").export(tmp_path / "out.csv", unchanged)
    assert [(tmp_path / name).read_text() for name in ("out.tsv", "out.csv")] == ["a\tb\nx\t1\n", "a,b\nx,1\n"]


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet", "out"])
def test_integers_of_128_bits_keep_every_digit(tmp_path, name):
    signed, unsigned = pl.Series([-(2**127), 1], dtype=pl.Int128), pl.Series([2**128 - 1, 2], dtype=pl.UInt128)
    table = pl.DataFrame({"signed": signed, "unsigned": unsigned}).with_columns(nested=pl.concat_list("signed"))
    Source.open(table).export(tmp_path / name, unchanged)
    assert read_table(tmp_path / name).drop("nested").equals(table.drop("nested").cast(pl.String))
