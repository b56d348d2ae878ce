import re
import shutil
import subprocess
import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

from fixfirst import read_table
from fixfirst.tables.patches import PATCH
from fixfirst.tables.source import Source

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:openpyxl")


def column(path, cells, spelling, **options):
    with xlsxwriter.Workbook(path, options) as book:
        sheet, style = book.add_worksheet(), book.add_format({"num_format": spelling})
        sheet.write_row(0, 0, ["name", "v"])
        for at, cell in enumerate(cells, 1):
            sheet.write(at, 0, f"n{at}")
            sheet.write(at, 1, cell, style)
    return path


def export(source, path, *cells, drop=()):
    patches = pl.DataFrame([(*cell, "answer", 1.0) for cell in cells], PATCH, orient="row")
    source.export(path, lambda _: patches, drop)
    return source.frame(None, patches, drop)


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, change(content.decode()) if name.endswith("sheet1.xml") else content)


@pytest.mark.parametrize(
    ("cells", "spelling", "from_1904", "values", "repair"),
    [
        ([1.5, 0.25], "[h]:mm", False, [timedelta(hours=36), timedelta(hours=6)], "PT3H"),
        ([1.5, "tbd", 2], "[h]:mm", True, ["P1DT12H", "tbd", "P2D"], "PT3H"),
        ([0.25, 0], "hh:mm", True, [time(6), time(0)], "09:30:00"),
        ([43860, 1], "d mmm yy", True, [date(2024, 1, 31), date(1904, 1, 2)], "2020-02-29"),
        ([45322.5, 59], "yyyy-mm-dd hh:mm", False, [datetime(2024, 1, 31, 12), datetime(1900, 2, 28)], "2020-01-01"),
        ([45322, 20240131, -3], "yyyy-mm-dd", False, ["2024-01-31", "20240131", "-3"], "2024-02-01"),
        ([123456789.12, "n/a", 1e-12], "General", False, ["123456789.12", "n/a", "1e-12"], "0.5"),
        ([731, 48210], "00000", False, ["00731", "48210"], "00099"),
        ([1234567, 5], "000-00-0000", False, ["001-23-4567", "000-00-0005"], "123-45-6789"),
        ([1.5, 2], '0.0 "days"', False, [1.5, 2.0], "7"),
        ([1.5, 2], "[Red]#,##0.00\\ [$€-407]", False, [1.5, 2.0], None),
        ([True, False], "General", False, [True, False], "false"),
        (["a", "b"], "@", False, ["a", "b"], " =1+1 <&> _x000D_ \x07\r\n"),
    ],
)
def test_cells_read_as_shown_and_take_a_repair_in_kind(tmp_path, cells, spelling, from_1904, values, repair):
    source = Source.open(column(tmp_path / "in.xlsx", cells, spelling, date_1904=from_1904))
    assert source.frame()["v"].to_list() == values
    cleaned = export(source, tmp_path / "out.xlsx", (0, "v", repair))
    assert read_table(tmp_path / "out.xlsx")["v"].cast(cleaned["v"].dtype).equals(cleaned["v"])
    before, after = (openpyxl.load_workbook(tmp_path / name).active["B2"] for name in ("in.xlsx", "out.xlsx"))
    assert after.number_format == before.number_format
    assert repair is None or after.data_type == before.data_type


def test_merged_cells_hold_for_their_rows_and_part_when_one_changes(tmp_path):
    book = openpyxl.Workbook()
    for row in [["region", "kg"], ["North", 1], [None, 2], [None, 3], ["South", 4], [None, 5], ["East", 6], [None, 7]]:
        book.active.append(row)
    for area in ("A2:A4", "A5:A6", "A7:A8"):
        book.active.merge_cells(area)
    book.save(tmp_path / "in.xlsx")
    source = Source.open(tmp_path / "in.xlsx")
    assert source.frame()["region"].to_list() == ["North"] * 3 + ["South"] * 2 + ["East"] * 2
    cleaned = export(source, tmp_path / "out.xlsx", (1, "region", "West"), drop=[3])
    assert_frame_equal(read_table(tmp_path / "out.xlsx"), cleaned)
    assert list(map(str, openpyxl.load_workbook(tmp_path / "out.xlsx").active.merged_cells)) == ["A6:A7"]


def test_formulas_with_no_saved_value_are_named(tmp_path):
    book = openpyxl.Workbook()
    for row in [["twice", "who", "kg"], ["=C2*2", "Al", 1], ["=C3*2", "Bo", 2]]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx").rows() == [(None, "Al", 1), (None, "Bo", 2)]
    assert "formulas in 'twice' have no saved values" in Source.open(tmp_path / "a.xlsx").notes[0]
    assert "no saved values" in Source.open(column(tmp_path / "b.xlsx", ["=1+1", "=2+2"], "0")).notes[0]


@pytest.mark.parametrize(
    "change",
    [
        lambda xml: re.sub(r' r="\w+"', "", xml),
        lambda xml: re.sub(r'<c (r="\w+") (s="\d+")', r"<c \2 \1", xml),
        lambda xml: re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x="),
    ],
)
def test_xml_as_other_programs_write_it(tmp_path, change):
    rewritten(column(tmp_path / "in.xlsx", [1.5, 2.5, 3.5], "0.00"), change)
    export(Source.open(tmp_path / "in.xlsx"), tmp_path / "out.xlsx", (2, "v", "9"), (2, "name", "z"), drop=[0])
    assert read_table(tmp_path / "out.xlsx").rows() == [("n2", 2.5), ("z", 9)]


@pytest.fixture
def orders(tmp_path):
    """Under a title, with an empty row, totals, a filled-down formula, and much that refers to its cells."""
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
        notes, sheet = book.add_worksheet("Notes"), book.add_worksheet("Al's orders")
        money = book.add_format({"num_format": "#,##0.00"})
        sheet.write("B1", "Orders of March")
        sheet.write_row("B3", ["item", "price", "double"])
        for row in (4, 5, 7, 8, 9, 10):
            sheet.write(f"B{row}", f"secret {row}")
            sheet.write(f"C{row}", row * 1.5, money)
            sheet.write_formula(f"D{row}", f"=C{row}*2", None, row * 3)
        sheet.write_row("B11", ["All"])
        sheet.write_formula("C11", "=SUM(C4:C10)", None, 64.5)
        for row in (5, 9):
            sheet.write_comment(f"B{row}", f"note {row}")
            sheet.data_validation(f"C{row}", {"validate": "decimal", "criteria": ">", "value": "=$C$10"})
        sheet.conditional_format("C4:C10", {"type": "data_bar", "data_bar_2010": True})
        sheet.autofilter("B3:D10")
        book.define_name("prices", "='Al''s orders'!$C$4:$C$10")
        notes.write_formula("A1", "=SUM(prices)+'Al''s orders'!C9+LOG10(A9)+LEN(\"C9\")", None, 1)
        notes.write_formula("A2", "='Al''s orders'!C5", None, 7.5)
        notes.write("A9", 1)
        chart = book.add_chart({"type": "line"})
        chart.add_series({"values": "='Al''s orders'!$C$4:$C$10"})
        notes.insert_chart("D1", chart)
    shared = '<f t="shared" ref="D7:D10" si="0">C7*2</f>'
    rewritten_part = "xl/worksheets/sheet2.xml"
    with zipfile.ZipFile(tmp_path / "in.xlsx") as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    xml = re.sub(r"<f>C(8|9|10)\*2</f>", '<f t="shared" si="0"/>', parts[rewritten_part].decode())
    with zipfile.ZipFile(tmp_path / "in.xlsx", "w") as archive:
        for name, content in (parts | {rewritten_part: xml.replace("<f>C7*2</f>", shared)}).items():
            archive.writestr(name, content)
    Source.open(tmp_path / "in.xlsx").save(tmp_path / "work")
    return Source.restore(tmp_path / "work")


def parts_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_a_workbook_with_no_repairs_is_the_same_in_every_part(orders, tmp_path):
    export(orders, tmp_path / "out.xlsx")
    assert parts_of(tmp_path / "out.xlsx") == parts_of(tmp_path / "in.xlsx")


def test_references_follow_the_rows_that_stay(orders, tmp_path):
    cleaned = export(orders, tmp_path / "out.xlsx", (2, "double", "5"), (0, "item", "new"), drop=[1])
    book, parts = openpyxl.load_workbook(tmp_path / "out.xlsx"), parts_of(tmp_path / "out.xlsx")
    notes, sheet = book.worksheets
    assert [cell.value for cell in sheet["D"][3:]] == ["=C4*2", None, 5, "=C7*2", "=C8*2", "=C9*2", None]
    assert (sheet["B1"].value, sheet["C10"].value, sheet.auto_filter.ref) == ("Orders of March", "=SUM(C4:C9)", "B3:D9")
    assert [cell.value for cell in notes["A"][:2]] == ["=SUM(prices)+'Al''s orders'!C8+LOG10(A9)+LEN(\"C9\")", 7.5]
    assert [(cell.row, cell.comment.text) for cell in sheet["B"] if cell.comment] == [(8, "note 9")]
    assert [(str(rule.sqref), rule.formula1) for rule in sheet.data_validations.dataValidation] == [("C8", "$C$9")]
    assert book.defined_names["prices"].attr_text.endswith("$C$4:$C$9")
    assert b"$C$4:$C$9" in parts["xl/charts/chart1.xml"]
    assert not re.search(rb"secret [45]|note 5|C4:C10", b"".join(parts.values()))
    assert_frame_equal(read_table(tmp_path / "out.xlsx").head(5), cleaned, check_dtypes=False)


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice (soffice) is not installed")
def test_a_spreadsheet_opens_the_export(orders, tmp_path):
    export(orders, tmp_path / "out.xlsx", (0, "item", "new"), drop=[1])
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", tmp_path / "saved"]
    subprocess.run([*command, tmp_path / "out.xlsx"], check=True, capture_output=True, timeout=180)
    assert read_table(tmp_path / "saved/out.xlsx").rows()[:2] == [("new", 6, 12), ("secret 7", 10.5, 21)]
