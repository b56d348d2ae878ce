"""What stands around the data is told from it, in a text file as in a workbook."""

import csv
import random

import openpyxl
import polars as pl
import pytest

from fixfirst import Loop, read_table
from fixfirst.errors import TableError
from fixfirst.tables.source import Source

NAMES = ["area", "kind", "kg", "price"]
ROWS = [[f"Area {n}", ["hill", "coast"][n % 2], 10 + n * n, 50.5 + 3 * n] for n in range(20)]
SUMS = [sum(row[2] for row in ROWS), sum(row[3] for row in ROWS)]


@pytest.fixture(params=["csv", "padded.csv", "xlsx"])
def saved(request, tmp_path):
    def save(rows):
        path = tmp_path / f"t.{request.param}"
        if request.param == "xlsx":
            book = openpyxl.Workbook()
            for row in rows:
                book.active.append(row)
            book.save(path)
        else:
            width = max(map(len, rows)) * (request.param == "padded.csv")
            with path.open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows([*row, *[None] * (width - len(row))] for row in rows)
        return path

    return save


@pytest.fixture
def typed(tmp_path):
    def save(text, name="t.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ([["Overview, March"], NAMES], []),
        ([["Exported by:", "Ann"], ["Filter:", "none", "all areas"], [], NAMES], []),
        ([["Place", None, "Harvest", None], NAMES], []),
        ([["Place", "Place", "Harvest", "Harvest"], NAMES], []),
        ([NAMES, [None, None, "kg", "EUR"]], []),
        ([NAMES, [None, None, "-", "$"]], []),
        ([NAMES, ["Where is it?", "What is it like?", "How heavy?", "How dear?"]], []),
        ([NAMES], [["Gesamt", None, *SUMS]]),
        ([NAMES], [[None, None, *SUMS]]),
        ([NAMES], [["合計", "both", SUMS[0], None]]),
        ([NAMES], [["Total", None, 1, 2]]),
        ([NAMES], [[], ["All areas", None, *SUMS], ["Average", None, 3, 4], [], ["Source: a survey"]]),
        ([NAMES], [["1 Figures for the last year are provisional."], ["* estimated"]]),
        ([NAMES], [[], ["Confidential"]]),
    ],
)
def test_what_is_no_data_is_left_out_with_a_note(saved, above, below):
    source = Source.open(saved([*above, *ROWS, *below]))
    assert source.names == NAMES
    assert source.frame().cast({"kg": pl.Int64, "price": pl.Float64}).rows() == list(map(tuple, ROWS))
    assert source.notes


@pytest.mark.parametrize(
    ("first", "last"),
    [
        (["Area 77", "hill", "unknown", "unknown"], ["Area 99", None, None, None]),
        (["Area 77", "plain", None, "n/a"], ["Total", "coast", 7, 8.5]),
        ([None, "hil", 3, "ask"], ["Area 99", "hill", *SUMS]),
    ],
)
def test_a_dirty_row_at_either_end_is_data(saved, first, last):
    assert read_table(saved([NAMES, first, *ROWS, last])).height == 22


def test_no_row_of_a_dirty_table_is_lost(typed):
    for seed in range(150):
        dice = random.Random(seed)
        makers = [
            lambda n: f"R{n}",
            lambda n, dice=dice: dice.choice(["red", "green", "blue"]),
            lambda n, dice=dice: str(dice.randint(0, 5)),
            lambda n, dice=dice: f"{dice.gauss(0, 50):.2f}",
            lambda n, dice=dice: " ".join(dice.choices(["late", "box", "fine", "very"], k=dice.randint(1, 6))),
        ]
        columns = [makers[0], *dice.choices(makers[1:], k=dice.randint(1, 5))]
        dice.shuffle(columns)
        rows = [[make(n) for make in columns] for n in range(dice.randint(8, 40))]
        for row in (rows[0], rows[-1], *dice.sample(rows, 2)):
            at = dice.choice([at for at, make in enumerate(columns) if make is not makers[0]])
            row[at] = dice.choice(["", "n/a", "unknown", "999", "gren"])
        text = "\n".join(map(",".join, [[f"field {'abcdef'[at]}" for at in range(len(columns))], *rows]))
        assert read_table(typed(text)).height == len(rows), seed


def test_options_take_the_rows_back(saved):
    path = saved([NAMES, [None, None, "kg", "EUR"], *ROWS, ["Gesamt", None, *SUMS]])
    assert [read_table(path, header=True, skip_footer=count).height for count in (0, 3)] == [22, 19]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (["customer", "town", "plan"], lambda n: [f"C{n}", ["Bath", "Hull"][n % 2], "basic"]),
        (["first", "last", "street"], lambda n: ["A" + "n" * n, "B" + "o" * n, "C" + "e" * n]),
        (["region", 2022, 2023], lambda n: [f"R{n}", 10 + n, 12 + 2 * n]),
        (["town", "plan"], lambda n: [["Bath", "Hull"][n % 2], ["basic", "plus", "pro"][n % 3]]),
    ],
)
def test_a_title_over_text_or_years(saved, header, row):
    assert read_table(saved([["Our customers"], header, *map(row, range(30))])).columns == list(map(str, header))


def test_a_surveys_two_header_rows_name_its_columns_and_are_exported(saved, tmp_path):
    top = [["Id", "Do you cycle?", "Rank these", None, None, "Age"], [None, "Response", "A", "B", "C", "Response"]]
    rows = [[700 + 13 * n, ["Yes", "No"][n % 2], n % 3, n % 4, n % 5, ["18-29", "30-44"][n % 2]] for n in range(30)]
    loop = Loop(saved([*top, *rows]))
    assert loop.schema.names == ["Id", "Do you cycle?", "Rank these A", "Rank these B", "Rank these C", "Age"]
    loop.export(tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[:3] == [
        "Id,Do you cycle?,Rank these,,,Age",
        ",Response,A,B,C,Response",
        "700,Yes,0,0,0,18-29",
    ]


def test_rows_that_may_be_totals_stay_and_are_pointed_out(saved):
    for rows in ([*ROWS[:9], ["Subtotal", None, 1, 2], *ROWS[9:]], [["World", None, *SUMS], *ROWS]):
        source = Source.open(saved([NAMES, *rows]))
        assert source.height == 21
        assert "totals" in source.notes[0]


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("Weight, kg;Height, m\n71,5;1,82\n65,2;1,70\n", ("71,5", "1,82")),
        ("71,5;1,82\n65,2;1,70\n80,1;1,91\n", ("71,5", "1,82")),
        ("Name, first;Town\nLee, Ann;Bath\nWu, Bo;Hull\n", ("Lee, Ann", "Bath")),
        ("Sales, 2024\n\nwho;kg, net\nAl;1,5\nBo;2,5\n", ("Al", "1,5")),
        ("who,tags\nAl,x;y\nBo,y;z\nCy,x;z\n", ("Al", "x;y")),
        ("7,x;y,2\n3,y;z,4\n5,x;z,6\n", ("7", "x;y", "2")),
        ('who, town, kg\nAl, "Paris, TX", 1\nBo, , 2\n', ("Al", "Paris, TX", "1")),
        ("who,town\nAl, Bath\nBo,Hull\n", ("Al", " Bath")),
    ],
)
def test_delimiters(typed, text, row):
    assert read_table(typed(text)).row(0) == row


def test_a_comma_in_a_semicolon_file_is_the_decimal_mark(typed):
    def first(text):
        loop = Loop(typed(text))
        return loop.schema["kg"].read(loop.cells([0])["kg"]).item(), len(loop.source.notes)

    assert first("who;kg\nAl;5,258\nBo;6,100\n") == (5.258, 0)
    assert first("who;kg;m\nAl;5,258;1.5\nBo;6,100;2.5\n") == (5258, 0)
    assert first("who;kg\nAl;5.258\nBo;6.100\n") == (5.258, 1)


def test_a_stray_quote_swallows_no_rows(typed):
    names = ["part", '"Harbour at dusk', "nail", 'rule 12"', "bolt"]
    text = "id,name,kg\n" + "".join(f"{n},{name},{n % 7}\n" for n, name in enumerate(names))
    assert read_table(typed(text.replace(",", "\t"), "t.tsv"))["name"].to_list() == names
    with pytest.raises(TableError, match=r"line 3: .* takes in the rows below it.*--no-quotes.*--quotes"):
        read_table(typed(text))
    assert [read_table(typed(text), quotes=quotes).height for quotes in (False, True)] == [5, 3]
    assert read_table(typed('id,said\n1,"Dear Al,\nwell, no"\n2,"so\nyes, then"\n')).height == 2


def test_rows_that_stop_short(typed):
    path = typed('who,kg,note,more\nAl,1\nBo,2\nCy,3,"a, b"\nDi,4\nEd,5,x,y\n')
    with pytest.raises(TableError, match="--short-rows"):
        read_table(path)
    assert read_table(path, short_rows=True).rows()[1:3] == [("Bo", "2", None, None), ("Cy", "3", "a, b", None)]
    with pytest.raises(TableError, match="line 5"):
        read_table(typed("who,kg,m\nAl,1,2\nBo,2,3\nCy,3,4\nDi"))


@pytest.mark.parametrize(
    ("text", "encoding", "expected"),
    [
        ("who;kg\r\nJosé;1,5\r\nBo;2\r\n", "cp1252", "\ufeffwho;kg\r\nJosé;1,5\r\nMüller;2\r\n".encode()),
        ("who,kg\r\nAl,1\r\nBo,2\r\n", "utf-8", "\ufeffwho,kg\r\nAl,1\r\nMüller,2\r\n".encode()),
        (
            "sep=|\r\nwho|kg\r\nJosé|1\r\nBo|2\r\n",
            "cp1252",
            "sep=|\r\nwho|kg\r\nJosé|1\r\nMüller|2\r\n".encode("cp1252"),
        ),
        ("who,kg\nAl,1\nBo,2\n", "utf-8", "who,kg\nAl,1\nMüller,2\n".encode()),
    ],
)
def test_a_csv_from_excel_opens_there_again(typed, tmp_path, text, encoding, expected):
    loop = Loop(typed(text, encoding=encoding), read={"encoding": encoding})
    loop.submit(pl.DataFrame({"_row": [1], "who": ["Müller"]}))
    loop.export(tmp_path / "out.csv", confidence=1.0)
    assert (tmp_path / "out.csv").read_bytes() == expected
