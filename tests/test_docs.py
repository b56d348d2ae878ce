"""Every example in the README and under docs/ runs, page by page and top to bottom.

A page runs in a folder of its own, which holds the demo's `dirty.csv` and `truth.csv`.

    ```python   is run, in one namespace for the page
    ```sh       each `fixfirst` command is run, and must exit with 0, or with N if its comment says "exits with N"
    ```shell    cannot run here (it serves a page, or needs a cluster): its `fixfirst` commands are only parsed
    any block   whose first line is `# NAME.toml` or `# NAME.py` is saved under that name instead
"""

import inspect
import json
import pkgutil
import re
import runpy
import shlex
from annotationlib import Format
from functools import partial
from pathlib import Path

import pytest

import fixfirst
from fixfirst import cli, demo

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
LONG = {"commands", "models", "monthly", "python", "tutorial"}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page):
    for indent, language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        yield language, re.sub(f"(?m)^{indent}", "", text)


def commands(text):
    for line in text.replace("\\\n", " ").splitlines():
        if line.startswith("fixfirst "):
            expected = re.search(r"#.*exits with (\d+)", line)
            yield shlex.split(line, comments=True)[1:], int(expected[1]) if expected else 0


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", BLOCK.sub("", page.read_text(encoding="utf-8")))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    ("page", "rows"),
    [pytest.param(page, 1000, id=page.name) for page in PAGES if page.stem not in LONG]
    + [pytest.param(page, demo.loans.ROWS, id=f"{page.name}, in full", marks=pytest.mark.slow) for page in PAGES],
)
def test_examples_run(page, rows, tmp_path, users_folder, monkeypatch):
    monkeypatch.setattr(demo.loans, "tables", partial(demo.tables, rows))
    demo.write_tables(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    namespace = {"__name__": "__main__"}
    for language, text in blocks(page):
        if name := re.match(r"# ([\w-]+\.(?:toml|py))\n", text):
            Path(name[1]).write_text(text, encoding="utf-8")
        elif language == "python":
            exec(compile(text, page.name, "exec"), namespace)
        elif language == "sh":
            for arguments, expected in commands(text):
                assert cli.main(arguments) == expected, arguments
        elif language == "shell":
            for arguments, _ in commands(text):
                cli.parser().parse_args(arguments)


@each_page
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for file, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_reference_is_up_to_date_and_has_every_public_name():
    api = runpy.run_path(str(ROOT / "docs" / "api.py"))
    assert api["PAGE"].read_text(encoding="utf-8") == api["page"](), "Run `python docs/api.py`."
    members = {f"Loop.{name}" for name in dir(fixfirst.Loop) if not name.startswith("_")}
    listed = " ".join(api["TASKS"].values()).split()
    assert {*members, *fixfirst.__all__} - {*listed} == {"__version__", "strategies"}
    for name in listed:
        named = pkgutil.resolve_name(f"fixfirst.{name}")
        text = inspect.getdoc(named)
        assert ">>>" in text or issubclass(named, Exception), name
        if inspect.isroutine(named) or name == "Loop":
            described = re.findall(r"\w+", " ".join(re.findall(r"(?m)^([\w*, ]+?)(?: : .*)?\n +\S", text)))
            assert inspect.signature(named, annotation_format=Format.STRING).parameters.keys() <= {"self", *described}


def test_the_notebook_cleans_the_table_and_improves_the_trees(users_folder):
    notebook, names = json.loads((ROOT / "examples" / "loans.ipynb").read_text(encoding="utf-8")), {}
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            exec(compile("".join(cell["source"]), cell["id"], "exec"), names)
    assert names["wrong_after"] < 0.7 * names["wrong_before"]
    assert names["auc_after"] > names["auc_before"]
    assert names["result"].drift == []
