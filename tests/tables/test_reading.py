import bz2
import gzip
import json
import lzma
import zipfile
from datetime import date, datetime, time

import polars as pl
import pytest
import xlsxwriter

from fixfirst import read_table
from fixfirst.errors import TableError
from fixfirst.tables import limits
from fixfirst.tables.names import matching
from fixfirst.tables.source import Source

CLEAN = 'zip,city,price\n01234,Zürich,1.10\n02139,"Paris, TX",12\n10001,NA,\n'
CELLS = {"zip": ["01234", "02139", "10001"], "city": ["Zürich", "Paris, TX", "NA"], "price": ["1.10", "12", None]}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
    return path


def delimited(mark):
    return CLEAN.replace(",", mark).replace(f"Paris{mark}", "Paris,")


SAVED_AS = {
    "plain": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "blank lines": "\n" + CLEAN.replace("12\n", "12\n\n   \n,,\n") + "\n,,\n",
    "semicolons": delimited(";"),
    "tabs": delimited("\t"),
    "bars": delimited("|"),
    "Excel's separator line": "sep=;\n" + delimited(";"),
    "title": "Prices,,\n,,\n" + CLEAN,
    "bare title": "Prices of 2024\n" + CLEAN,
    "comments": "# from: a, b\n# on: Monday\n" + CLEAN,
    "spaces in the header": CLEAN.replace("zip,city", "zip , city"),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "trailing delimiter in rows only": CLEAN.replace("\n", ",\n").replace("price,", "price"),
}


@pytest.mark.parametrize("variant", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_same_cells(saved, variant):
    assert read_table(saved(SAVED_AS[variant])).to_dict(as_series=False) == CELLS


@pytest.mark.parametrize(("ending", "pack"), [("gz", gzip.compress), ("bz2", bz2.compress), ("XZ", lzma.compress)])
def test_compressed_csv(saved, ending, pack):
    assert read_table(saved(pack(CLEAN.encode()), f"table.csv.{ending}")).to_dict(as_series=False) == CELLS
    with pytest.raises(TableError, match="whole"):
        read_table(saved(pack(CLEAN.encode())[:-20], f"short.csv.{ending}"))


def test_csv_spectrum(shared):
    files = sorted((shared / "data/csv-spectrum/csvs").glob("*.csv"))
    assert files
    for file in files:
        expected = json.loads((file.parents[1] / "json" / f"{file.stem}.json").read_text(encoding="utf-8"))
        assert read_table(file).to_dicts() == expected, file.name


def test_the_original_adult_files(shared):
    train, test = (Source.open(shared / "data/adult" / name) for name in ("adult.data", "adult.test"))
    assert (train.height, test.height) == (32_561, 16_281)
    assert train.names == test.names == [f"column_{n}" for n in range(1, 16)]
    assert test.take([0]).row(0)[1:3] == ("25", "Private")
    assert "Cross validator" in test.notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "line 3: the row has 2 cells, and the table has 3"),
        ("a,b\n" + "1,2\n" * 300 + "1,2,3\n", "line 302: the row has 3 cells"),
        ('a,b\n1,"two\nlines"\n\n1,2,3\n', "line 5: the row has 3"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "line 2: the row has 4"),
        ('a,b\n1,2\n3,"open\n4,5\n', "line 3: a cell opens with a double quote"),
        ('a,b\n1,"Big" Jim\n', "line 2: a cell opens with a double quote"),
        ("", "empty"),
        ("\n \n", "empty"),
    ],
)
def test_a_row_that_does_not_fit_is_named_by_its_line(saved, content, message):
    with pytest.raises(TableError, match=message):
        read_table(saved(content))


def test_a_tsv_without_quoting_keeps_its_quotes(saved):
    assert read_table(saved('a\tb\n1\t"Big" Jim\n2\t5" nail\n', "t.tsv"))["b"].to_list() == ['"Big" Jim', '5" nail']


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_an_encoding_is_never_guessed(saved, encoding):
    path = saved(CLEAN.encode(encoding))
    with pytest.raises(TableError, match="--encoding"):
        read_table(path)
    assert read_table(path, encoding=encoding).to_dict(as_series=False) == CELLS


@pytest.mark.parametrize(
    ("content", "names", "height"),
    [
        (",a,a,a_2,\n0,1,2,3,4\n", ["column_1", "a", "a_3", "a_2", "column_5"], 1),
        ("a,,,\nw,x,y,z\nq,r,s,t\n", ["a", "column_2", "column_3", "column_4"], 2),
        ("country,2019,2020\nPeru,1,2\nChad,3,4\n", ["country", "2019", "2020"], 2),
        ("id,1,2,4,8,16\n1,5,5,5,5,5\n", ["id", "1", "2", "4", "8", "16"], 1),
        ("0,1,2\n7,1,5\n3,9,4\n", ["0", "1", "2"], 2),
        ("5.1,3.5,iris\n4.9,3.0,iris\n", ["column_1", "column_2", "column_3"], 2),
        ("5.1,3.5\n4.9,3.0\n", ["column_1", "column_2"], 2),
        ("p,x,s\ne,x,y\np,b,s\n", ["column_1", "column_2", "column_3"], 3),
        ("a,b\nx,y\na,b\nz,y\n", ["a", "b"], 3),
        ("Who,,What,\nname,age,item,price\nAl,3,x,4\n", ["name", "age", "item", "price"], 1),
        ("name;price\nAl;1,5\nBo;2,5\n", ["name", "price"], 2),
        ("name\nAl\nBo\n", ["name"], 2),
    ],
)
def test_headers(saved, content, names, height):
    table = read_table(saved(content))
    assert (table.columns, table.height) == (names, height)


def test_options_overrule_what_the_file_shows(saved):
    path = saved("x;y\nwho:what\n1:2\n")
    assert read_table(path, skip_rows=1, delimiter=":").to_dicts() == [{"who": "1", "what": "2"}]
    assert read_table(path, skip_rows=1, delimiter=":", header=False, names=["a", "b"])["a"].to_list() == ["who", "1"]
    with pytest.raises(TableError, match="3 names were given for 2"):
        read_table(path, skip_rows=1, delimiter=":", names=["a", "b", "c"])
    with pytest.raises(TableError, match="'sep' is no option"):
        read_table(path, sep=";")


def test_a_workbook_keeps_types_and_digits(tmp_path):
    day, moment = datetime(2024, 1, 31), datetime(2024, 1, 31, 9, 30)
    rows = [
        ["Report"],
        [],
        ["n", "zip", "x", "day", "when", "clock", "flag", "mixed", "country"],
        [1, "01234", 1 / 3, day, moment, time(9, 30), True, 1e-12, 4],
        [2, "10001", 2.5, day, day, time(1, 0), False, "x", "NA"],
        [3, "02139", None, None, None, None, None, day, 5],
    ]
    table = read_table(
        workbook(tmp_path / "t.xlsx", Notes=[["About"], ["this"]], Data=rows, Other=[["a", "b"], [1, 2]])
    )
    assert table.row(0) == (1, "01234", 1 / 3, date(2024, 1, 31), moment, time(9, 30), True, "1e-12", "4")
    assert table["n"].dtype == pl.Int64
    assert table.select("mixed", "country").rows()[1:] == [("x", "NA"), ("2024-01-31", "5")]
    assert "'Data'" in Source.open(tmp_path / "t.xlsx").notes[0]
    assert read_table(tmp_path / "t.xlsx", sheet="Other").equals(read_table(tmp_path / "t.xlsx", sheet=3))
    with pytest.raises(TableError, match="Its sheets are 'Notes', 'Data', 'Other'"):
        read_table(tmp_path / "t.xlsx", sheet="Nope")


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.csv.gz", "t.zip", "t.csv.zst", "t.xls"])
def test_a_file_that_is_not_what_its_name_says(saved, name):
    with pytest.raises(TableError, match=name) as caught:
        read_table(saved(CLEAN, name))
    assert "\n" not in str(caught.value)


def test_a_missing_file_and_an_empty_table(tmp_path, saved):
    with pytest.raises(TableError, match="no file at"):
        read_table(tmp_path / "absent.csv")
    for empty in (saved("a,b\n"), pl.DataFrame({"a": []}), workbook(tmp_path / "t.xlsx", Data=[["a", "b"]])):
        with pytest.raises(TableError, match="no rows"):
            Source.open(empty)


def test_limits(tmp_path, saved, monkeypatch):
    with pytest.raises(TableError, match="the limit is 10,000"):
        read_table(saved("a," * 20_000 + "\n" + "1," * 20_000))
    with pytest.raises(TableError, match="more than 1,000,000 bytes"):
        read_table(saved("a,b\n1," + "x" * (limits.MAX_CELL_BYTES + 1) + "\n2,y\n"))
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "a")
        sheet.write("XFD1048576", "b")
    with pytest.raises(TableError, match="stray cell"):
        read_table(tmp_path / "far.xlsx")
    monkeypatch.setattr("fixfirst.tables.read.FREELY_UNPACKED", 1000)
    with pytest.raises(TableError, match="Unpack"):
        read_table(saved(gzip.compress(b"0" * 1_000_000), "bomb.csv.gz"))
    monkeypatch.setattr("fixfirst.tables.workbook.MAX_WORKBOOK_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", "0" * 2000)
    with pytest.raises(TableError, match="unpacks to"):
        read_table(tmp_path / "bomb.xlsx")


@pytest.mark.parametrize("error", ["#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"])
def test_a_formula_that_failed_reads_as_the_sheet_shows_it(tmp_path, error):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        for at, row in enumerate([["n", "ratio"], [1, 1 / 3], [2], [3]], 2):
            sheet.write_row(at, 1, row)
        sheet.write_formula("C5", "=1/0", None, error)
    assert read_table(tmp_path / "t.xlsx").rows() == [(1, str(1 / 3)), (2, error), (3, None)]


def test_names_match_across_case_and_spacing():
    wanted, names = ["creditScore", "loan_id", "q11"], ["Credit Score", "LOANID", "q1_1"]
    assert matching(wanted, names) == {"creditScore": "Credit Score", "loan_id": "LOANID"}


def test_given_names_replace_no_row_in_silence(saved):
    path = saved("Al,39\nBo,50\nCy,41\n")
    assert "--no-header keeps it" in Source.open(path, names=["who", "age"]).notes[0]
    kept = Source.open(path, names=["who", "age"], header=False)
    assert (kept.height, kept.notes) == (3, [])
