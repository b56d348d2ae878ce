"""What the commands write, and what they never write over."""

import csv
import json
import shutil
from pathlib import Path

import polars as pl
import pytest

from fixfirst import Loop
from fixfirst.cli import main
from fixfirst.errors import FixfirstError, WorkError

TABLE = "who;kg;paid\r\n" + "".join(f"{['=1+1', 'José'][n % 2]};{n},5;{['+yes', 'no'][n % 2]}\r\n" for n in range(30))


@pytest.fixture
def project(users_folder):
    Path("project").mkdir()
    Path("project/data.csv").write_bytes(TABLE.encode("cp1252"))
    loop = Loop("project/data.csv", "paid", strategy="activeclean", dir="project/work", read={"encoding": "cp1252"})
    loop.submit(pl.DataFrame({"_row": [0, 1], "_answer": ["ok", "drop"], "who": ["@Müller", None]}))


def lines(path):
    assert Path(path).read_bytes().startswith(b"\xef\xbb\xbf")
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter=";"))


def test_changes_and_predictions_open_as_the_table_does_and_hold_no_formula(project):
    assert main(["export", "project/work", "--changes", "changes.csv"]) == 0
    assert lines("changes.csv")[1:] == [
        ["0", "who", "'=1+1", "'@Müller", "answer", "1,0"],
        ["1", "", "", "dropped", "answer", "1,0"],
    ]
    assert main(["predict", "project/work", "project/data.csv", "--encoding", "cp1252", "-o", "new.csv"]) == 0
    first = lines("new.csv")[1]
    assert (first[:4], first[4][:2]) == (["'=1+1", "0,5", "'+yes", "'+yes"], "0,")


def test_a_report_is_a_web_page(project, capsys):
    assert main(["export", "project/work", "-o", "out.csv", "--report", "r.pdf"]) == 2
    assert ".html" in capsys.readouterr().err
    assert [path.name for path in Path().iterdir()] == ["project"]


def edit_and_rename():
    Path("project/data.csv").write_text("edited since")
    Path("project").rename("new")


@pytest.mark.parametrize(
    ("move", "work", "data"),
    [
        (lambda: Path("project").rename("new"), "new/work", "new/data.csv"),
        (edit_and_rename, "new/work", "new/data.csv"),
        (lambda: shutil.copytree("project", "new"), "new/work", "new/data.csv"),
        (lambda: Path("project/data.csv").rename("raw.csv"), "project/work", "raw.csv"),
        (lambda: shutil.copy("project/data.csv", "data.csv"), "project/work", "data.csv"),
    ],
)
def test_the_input_is_known_wherever_it_has_moved(project, move, work, data):
    move()
    before = Path(data).read_bytes()
    with pytest.raises(FixfirstError, match="never written to"):
        Loop.open(work).export(data)
    assert Path(data).read_bytes() == before


def test_an_export_that_equals_the_input_may_be_replaced(users_folder):
    Path("data.csv").write_text("a,b\n1,x\n2,y\n")
    loop = Loop("data.csv", dir="work")
    for _ in range(2):
        loop.export("cleaned.csv")
    assert Path("cleaned.csv").read_text() == Path("data.csv").read_text()


def test_other_saved_work_is_not_written_to(project):
    with pytest.raises(WorkError, match="saved work"):
        Loop(pl.DataFrame({"a": [1, 2]})).export("project/work/input/more.csv")


def test_a_taken_folder_names_its_target_and_the_way_on(project):
    with pytest.raises(WorkError, match=r"data\.csv, with the target 'paid'.*`fixfirst review project.work`"):
        Loop("project/data.csv", dir="project/work", read={"encoding": "cp1252"})


def test_each_table_gets_a_folder_of_its_own(users_folder):
    for name in ("loans.2024.csv", "loans.2025.csv", "loans.v2.tsv"):
        Path(name).write_text(f"a,b\n1,{name}\n2,y\n")
        assert main(["start", name]) == 0
    assert sorted(path.stem for path in Path().glob("*.fixfirst")) == ["loans.2024", "loans.2025", "loans.v2"]


def test_a_script_resumes_a_folder_that_took_totals_for_a_row(users_folder):
    Path("t.csv").write_text("who,kg\n" + "".join(f"n{n},{n}\n" for n in range(10)) + "All,45\n")
    Loop("t.csv", dir="work", read={"skip_footer": 0})
    with pytest.raises(WorkError, match="another table"):
        Loop("t.csv", dir="work")
    facts = Path("work/input/table.json")
    facts.write_text(json.dumps(json.loads(facts.read_text()) | {"version": 1}))
    assert Loop("t.csv", dir="work").height == 11
    Path("t.csv").write_text("who,kg\nn0,5\nn1,6\n")
    with pytest.raises(WorkError, match="another table"):
        Loop("t.csv", dir="work")
