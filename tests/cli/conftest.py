import json
from dataclasses import dataclass

import pytest

from fixfirst import cli, demo

ROWS = 1500


@dataclass(frozen=True)
class Result:
    code: int
    out: str
    err: str


class Shell:
    """Runs the command in this process, in a folder that holds a small `dirty.csv` and `truth.csv`."""

    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, line, *more, code=0):
        try:
            exit_code = cli.main([*line.split(), *more])
        except SystemExit as stop:
            exit_code = stop.code
        result = Result(exit_code, *self._capsys.readouterr())
        assert result.code == code, result
        return result

    def json(self, line, *more, code=0):
        return json.loads(self(line, *more, "--json", code=code).out)

    def error(self, line, *more):
        """The message of a refusal, which must be one paragraph and all that is printed."""
        result = self(line, *more, code=2)
        assert result.out == ""
        assert result.err.startswith("error: ")
        assert result.err.count("\n") == 1
        return result.err


@pytest.fixture
def fixfirst(tmp_path, users_folder, capsys):
    for name, table in zip(("dirty.csv", "truth.csv"), demo.tables(ROWS), strict=True):
        table.write_csv(name)
    (tmp_path / "lookup.py").write_text(
        "import polars as pl\n"
        "def clean(batch):\n"
        "    print('looking up')\n"
        "    return pl.read_csv('truth.csv', row_index_name='_row')[batch['_row'].to_list()]\n"
        "def broken(batch):\n"
        "    return {}['quota']\n"
    )
    return Shell(capsys)


@pytest.fixture
def started(fixfirst):
    fixfirst("start dirty.csv --target defaulted --id loan_id --dir work")
    return fixfirst


@pytest.fixture
def taught(started):
    started("run work --cleaner lookup:clean --budget 100 -n 100")
    return started
