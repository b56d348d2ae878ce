"""Every example in the README and under docs/ runs, page by page and top to bottom.

A page runs in a folder of its own, which holds the demo's `dirty.csv` and `truth.csv`.

    ```python   is run, in one namespace for the page
    ```sh       each `fixfirst` command is run, and must exit with 0, or with N if its comment says "exits with N"
    ```shell    cannot run here (it serves a page, or needs a cluster): its `fixfirst` commands are only parsed
    any block   whose first line is `# NAME.toml` or `# NAME.py` is saved under that name instead
"""

import re
import shlex
from pathlib import Path

import pytest

from fixfirst import cli, demo

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page):
    for indent, language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        yield language, re.sub(f"(?m)^{indent}", "", text)


def commands(text):
    for line in text.replace("\\\n", " ").splitlines():
        if line.startswith("fixfirst "):
            expected = re.search(r"#.*exits with (\d+)", line)
            yield shlex.split(line, comments=True)[1:], int(expected[1]) if expected else 0


@each_page
def test_examples_run(page, tmp_path, users_folder, monkeypatch):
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
    targets = re.findall(r"\]\((?!\w+:)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
