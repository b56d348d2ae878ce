import contextlib
import csv
import shutil
import subprocess
import warnings

import numpy as np
import openpyxl
import polars as pl
import pytest

from fixfirst import Loop, Rules
from fixfirst.errors import AnswerError, FixfirstError, TableError
from fixfirst.sheets import read_batch, write_batch

AWKWARD = {
    "zip": ["01234", "00501", "10001", "02139"],
    "card": ["1234567890123456789", "9999999999999999999", "1234567890123456", "123456789012"],
    "price": ["1.10", "12", "0.30000000000000004", "-1e-7"],
    "dressed": ["1,200", "$5", "5%", " 13"],
    "day": ["2024-01-31", "2024-03-04", "1950-06-07", "2024-03-04 09:30:15"],
    "=note": ["=1+1", "+44 20", "@home", "'=quoted"],
    "text": ["two\nlines", " padded ", "Zürich 称", "-dash"],
    "lookalike": ["true", "3/4", "7:10", "1E5"],
    "gaps": ["", None, "NA", "#N/A"],
}
ROWS = list(range(8))


def table(seed=0):
    dice = np.random.default_rng(seed)
    plain = {"age": dice.integers(18, 80, 40), "ratio": dice.random(40), "city": dice.choice(["Oslo", "Lima"], 40)}
    frame = pl.DataFrame(plain | {name: cells * 10 for name, cells in AWKWARD.items()})
    return frame.with_columns(age=pl.when(pl.int_range(40) == 1).then(250).otherwise("age"))


def start(data, target, **options):
    return Loop(data, target, strategy="activeclean", **options)


@pytest.fixture
def loop():
    return start(table(), "city", rules=Rules.parse('[[rule]]\nname = "age is plausible"\ncheck = "age < 120"'))


def corrections(loop, reply):
    sent = loop.cells(reply["_row"].to_list())
    return {
        (row, name): new
        for name in sent.columns[1:]
        if name in reply
        for row, old, new in zip(reply["_row"], sent[name], reply[name], strict=True)
        if old != new
    }


def edit_csv(path, change):
    with path.open(newline="", encoding="utf-8-sig") as file:
        lines = change(list(csv.DictReader(file)))
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(lines[0]))
        writer.writeheader()
        writer.writerows(lines)


def test_the_workbook(loop, tmp_path):
    write_batch(loop, ROWS, tmp_path / "b.xlsx")
    book = openpyxl.load_workbook(tmp_path / "b.xlsx")
    sheet = book.worksheets[0]
    assert [cell.value for cell in sheet[1]] == ["_row", "_answer", *table().columns, "_key"]
    assert (sheet["C3"].value, sheet["C3"].fill.fgColor.rgb) == (250, "FFFFE699")
    assert "age is plausible" in sheet["C3"].comment.text
    assert sheet["C2"].comment is None
    assert not any(cell.data_type == "f" for page in book for row in page.iter_rows() for cell in row)
    assert not any(cell.value for cell in sheet["B"][1:])
    lists = {str(rule.sqref): rule.formula1 for rule in sheet.data_validations.dataValidation}
    assert (lists["B2:B9"], lists["E2:E9"]) == ('"ok,drop,skip"', "Lists!$E$1:$E$2")
    assert {book["Lists"]["E1"].value, book["Lists"]["E2"].value} == {"Oslo", "Lima"}
    assert "ok" in book.worksheets[1]["A3"].value


def test_a_csv_batch_holds_no_formula(loop, tmp_path):
    write_batch(loop, ROWS, tmp_path / "b.csv")
    with (tmp_path / "b.csv").open(newline="", encoding="utf-8-sig") as file:
        cells = {cell for line in csv.reader(file) for cell in line}
    assert {cell for cell in cells if cell.startswith(("=", "+", "-", "@"))} == {"-1e-7"}


@pytest.mark.filterwarnings("ignore:The answer .250.")
@pytest.mark.parametrize("ending", ["xlsx", "csv", "tsv"])
def test_an_untouched_file_answers_nothing(loop, tmp_path, ending):
    write_batch(loop, ROWS, tmp_path / f"b.{ending}")
    assert loop.submit(read_batch(loop, tmp_path / f"b.{ending}")).saved == 0
    receipt = loop.submit(read_batch(loop, tmp_path / f"b.{ending}", all_checked=True))
    assert (receipt.saved, receipt.corrected) == (8, 0)


def test_a_reworked_workbook_gives_its_edits_once(loop, tmp_path):
    write_batch(loop, ROWS, tmp_path / "b.xlsx")
    book = openpyxl.load_workbook(tmp_path / "b.xlsx")
    sheet = book.worksheets[0]
    sheet["C3"], sheet["B4"], sheet["B5"], sheet["H2"], sheet["E6"] = 25, "OK ", "drop", "1.1", None
    sheet.delete_rows(9)
    sheet.move_range("C1:C9", cols=20)
    sheet["C1"], sheet["C7"], sheet["D12"] = "my remarks", "looked it up", "a line of my own"
    book.move_sheet("Batch", 1)
    book.save(tmp_path / "b.xlsx")
    reply = read_batch(loop, tmp_path / "b.xlsx")
    assert corrections(loop, reply) == {(1, "age"): "25", (0, "price"): "1.1", (4, "city"): None}
    loop.submit(reply)
    assert loop.verdicts() == {0: "ok", 1: "ok", 2: "ok", 3: "drop", 4: "ok"}
    position = loop.position
    assert loop.submit(read_batch(loop, tmp_path / "b.xlsx")).repeated == 5
    assert loop.position == position


EXCEL = {
    "zip": ["1234", "501", "10001", "2139"],
    "card": ["1.23457E+18", "1E+19", "1234567890123450", "1.23457E+11"],
    "price": ["1.1", "12", "0.3", "-1.00E-07"],
    "dressed": ["1200", "$5.00 ", "5.00%", "13"],
    "day": ["1/31/2024", "3/4/2024", "6/7/50", "3/4/2024 9:30"],
    "text": ["two\r\nlines", " padded ", "Zürich ?", "'-dash"],
    "lookalike": ["TRUE", "4-Mar", "7:10:00 AM", "1.00E+05"],
}
GERMAN = {
    "price": ["1,1", "12", "0,3", "-1,00E-07"],
    "day": ["31.01.2024", "04.03.2024", "07.06.1950", "04.03.2024 09:30"],
}


@pytest.mark.parametrize(
    ("habits", "typed", "meant"),
    [
        (
            EXCEL,
            {"zip": "2140", "day": "5/6/2024", "price": "1.11"},
            {"zip": "02140", "day": "2024-05-06", "price": "1.11"},
        ),
        (GERMAN, {"day": "05.06.2024", "price": "1,125"}, {"day": "2024-06-05", "price": "1.125"}),
        (
            {},
            {"dressed": "12", "card": "1234567890123456788", "'=note": "'=2"},
            {"dressed": "12", "card": "1234567890123456788", "=note": "=2"},
        ),
    ],
)
def test_respelling_is_no_correction_and_hides_none(loop, tmp_path, habits, typed, meant):
    write_batch(loop, ROWS, tmp_path / "b.csv")

    def respell(lines):
        lines = [line | {name: cells[at % 4] for name, cells in habits.items()} for at, line in enumerate(lines)]
        lines[4] |= typed
        return [dict(sorted(line.items())) for line in reversed(lines)]

    edit_csv(tmp_path / "b.csv", respell)
    with pytest.warns(match="as a spreadsheet respells") if habits else contextlib.nullcontext():
        reply = read_batch(loop, tmp_path / "b.csv")
    assert reply["_row"].to_list() == [4]
    assert corrections(loop, reply) == {(4, name): text for name, text in meant.items()}


@pytest.mark.parametrize(
    ("usual", "stray", "mended"),
    [
        ("01234", "1234", "01234"),
        ("2024-01-31", "31 Jan 2024", "2024-01-31"),
        ("31/01/2024", "03/04/2024", "04/03/2024"),
        ("0.05", "0.09%", "0.09"),
        ("a", " a", "a"),
    ],
)
def test_a_correction_that_looks_like_a_respelling_counts(tmp_path, usual, stray, mended):
    loop = start(pl.DataFrame({"x": [stray] + [usual] * 9, "y": ["a", "b"] * 5}), "y")
    write_batch(loop, [0, 1], tmp_path / "b.csv")
    edit_csv(tmp_path / "b.csv", lambda lines: [lines[0] | {"x": mended}, lines[1]])
    assert corrections(loop, read_batch(loop, tmp_path / "b.csv")) == {(0, "x"): mended}


@pytest.mark.filterwarnings("ignore:.*as a spreadsheet respells")
@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice (soffice) is not installed")
def test_a_save_by_libreoffice_changes_nothing(loop, tmp_path):
    def save(kind, *files):
        profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
        command = ["soffice", profile, "--headless", "--convert-to", kind, "--outdir", tmp_path / kind[:3], *files]
        subprocess.run(command, check=True, capture_output=True, timeout=180)

    sent = [tmp_path / "a.xlsx", tmp_path / "b.csv"]
    for path in sent:
        write_batch(loop, ROWS, path)
    save("xlsx", *sent)
    save("csv:Text - txt - csv (StarCalc):44,34,76", *sent)
    for path in (tmp_path / name for name in ("xls/a.xlsx", "xls/b.xlsx", "csv/a.csv", "csv/b.csv")):
        reply = read_batch(loop, path, all_checked=True)
        assert (reply.height, corrections(loop, reply)) == (8, {}), path.name
    assert ",1234," in (tmp_path / "csv/b.csv").read_text(encoding="utf-8")  # so it did respell


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda lines: [lines[0] | {"_row": "999"}, *lines[1:]], "has _row 999"),
        (lambda lines: [lines[0] | {"_row": "20"}, *lines[1:]], "_row 20 does not go with"),
        (lambda lines: [lines[0] | {"_row": ""}, *lines[1:]], "data row 1 has no '_row'"),
        (lambda lines: [lines[0] | {"_row": "1.5"}, *lines[1:]], "whole number"),
        (lambda lines: [lines[0] | {"card": "5.55556E+18"}, *lines[1:]], "lost its last digits"),
        (lambda lines: [{"age": line["age"]} for line in lines], "no '_row' column"),
        (lambda lines: [{"_row": line["_row"], "colour": "red"} for line in lines], "another table"),
        (
            lambda lines: [
                {k: v for k, v in (line | {"_row": int(line["_row"]) + 1}).items() if k != "_key"} for line in lines
            ],
            "another table",
        ),
    ],
)
def test_a_damaged_file_is_refused(loop, tmp_path, change, message):
    write_batch(loop, ROWS, tmp_path / "b.csv")
    edit_csv(tmp_path / "b.csv", change)
    with pytest.raises(AnswerError, match=message):
        read_batch(loop, tmp_path / "b.csv", all_checked=True)


@pytest.mark.parametrize("ending", ["xlsx", "csv"])
def test_a_batch_of_another_table_with_the_same_columns_is_refused(loop, tmp_path, ending):
    write_batch(start(table(seed=1), "city"), ROWS, tmp_path / f"b.{ending}")
    with pytest.raises(AnswerError, match="another table"):
        read_batch(loop, tmp_path / f"b.{ending}", all_checked=True)


@pytest.mark.parametrize("ending", ["xlsx", "csv"])
def test_columns_named_like_ours(tmp_path, ending):
    (tmp_path / "t.csv").write_text(
        "_row,_key,_answer,a,a\n" + "".join(f"{n + 5},k{n},yes,{n % 2},2\n" for n in range(9))
    )
    loop = start(tmp_path / "t.csv", "a")
    write_batch(loop, ROWS, tmp_path / f"b.{ending}")
    assert read_batch(loop, tmp_path / f"b.{ending}").is_empty()
    assert read_batch(loop, tmp_path / f"b.{ending}", all_checked=True).row(1) == (1, None, "6", "k1", "yes", "1", "2")
    with pytest.raises(TableError, match="never written to"):
        write_batch(loop, ROWS, tmp_path / "t.csv")


def test_a_formula_that_failed_is_no_answer(loop, tmp_path):
    write_batch(loop, ROWS, tmp_path / "b.xlsx")
    book = openpyxl.load_workbook(tmp_path / "b.xlsx")
    book.worksheets[0]["C3"] = "#N/A"
    book.save(tmp_path / "b.xlsx")
    with pytest.raises(AnswerError, match="_row 1 has the error #N/A under 'age'"):
        read_batch(loop, tmp_path / "b.xlsx")
    book.worksheets[0]["B3"] = "skip"
    book.save(tmp_path / "b.xlsx")
    assert loop.submit(read_batch(loop, tmp_path / "b.xlsx")).skipped == 1


@pytest.mark.parametrize(
    ("usual", "stray", "mended"),
    [
        ("1037", "1,200", "1200"),
        ("1,037", "1200", "1,200"),
        ("$5.10", "7.25", "$7.25"),
        ("12", "12.0", "12"),
        ("2024-02-01", "3/14/24", "2024-03-14"),
        ("09:15", "10:30 PM", "22:30"),
        ("TRUE", "true", "TRUE"),
    ],
)
def test_a_stray_spelling_that_is_mended_counts_in_an_answered_row(tmp_path, usual, stray, mended):
    cells = [stray, usual, *(usual[:-1] + digit if usual[-1].isdigit() else usual for digit in "345678")]
    loop = start(pl.DataFrame({"x": cells, "z": range(8), "y": ["a", "b"] * 4}), "y")
    write_batch(loop, [0], tmp_path / "b.csv")
    edit_csv(tmp_path / "b.csv", lambda lines: [lines[0] | {"x": mended}])
    with warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("always")
        assert read_batch(loop, tmp_path / "b.csv").height + len(told) == 1
    assert corrections(loop, read_batch(loop, tmp_path / "b.csv", all_checked=True)) == {(0, "x"): mended}


def test_a_change_is_typed_if_a_cell_like_it_was_left_alone(loop, tmp_path):
    write_batch(loop, ROWS, tmp_path / "b.csv")
    edit_csv(tmp_path / "b.csv", lambda lines: [lines[0] | {"price": "1.1", "zip": "1234"}, *lines[1:]])
    assert corrections(loop, read_batch(loop, tmp_path / "b.csv")) == {(0, "price"): "1.1", (0, "zip"): "1234"}


def test_an_old_file_undoes_no_later_answer(loop, tmp_path):
    def submit(*changes):
        edit_csv(tmp_path / "b.csv", lambda lines: [line | change for line, change in zip(lines, changes, strict=True)])
        return loop.submit(read_batch(loop, tmp_path / "b.csv"))

    write_batch(loop, [0, 2, 3], tmp_path / "b.csv")
    submit({"age": "30.0"}, {"_answer": "ok"}, {"_answer": "drop"})
    loop.submit(pl.DataFrame({"_row": [0, 2, 3], "_answer": ["ok", "drop", "ok"], "age": [31, 1, 33]}))
    position = loop.position
    with pytest.warns(match="corrected since"):
        assert (submit({}, {}, {}).saved, loop.position) == (0, position)
    with pytest.warns(match="corrected since"):
        submit({"city": "Bath"}, {}, {})
    assert loop.cells([0], answered=True).select("age", "city").row(0) == ("31", "Bath")
    loop.undo([0, 2, 3])
    assert submit({}, {}, {}).saved == 3
    submit({"age": loop.cells([0])["age"][0]}, {}, {})  # a second thought in the file itself
    assert loop.cells([0], answered=True)["age"].equals(loop.cells([0])["age"])


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_nothing_overwrites_answers_that_were_not_submitted(loop, tmp_path, ending):
    write_batch(loop, ROWS, path := tmp_path / f"b.{ending}")
    if ending == "csv":
        edit_csv(path, lambda lines: [lines[0] | {"_answer": "drop"}])
    else:
        book = openpyxl.load_workbook(path)
        book.worksheets[0]["B2"] = "drop"
        book.save(path)
    for write in (loop.export, lambda path: write_batch(loop, [9], path), start(table(1), "city").export):
        with pytest.raises(FixfirstError, match="not submitted"):
            write(path)
    assert loop.submit(read_batch(loop, path)).dropped == 1
    write_batch(loop, [9], path)


def test_a_formula_with_no_saved_value_clears_no_cell(loop, tmp_path):
    write_batch(loop, ROWS, tmp_path / "b.xlsx")
    book = openpyxl.load_workbook(tmp_path / "b.xlsx")
    book.worksheets[0]["C3"] = "=250/10"
    book.save(tmp_path / "b.xlsx")
    with pytest.raises(AnswerError, match="no saved values"):
        read_batch(loop, tmp_path / "b.xlsx")
