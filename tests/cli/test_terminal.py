import argparse
import io
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from fixfirst import cli

NASTY = "[red]x[/nope]\x1b]0;title\x07\u202e"


def all_commands(parser):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for child in action.choices.values():
                yield child
                yield from all_commands(child)


def test_every_command_and_option_has_help_and_is_in_the_manual():
    docs = Path(__file__).resolve().parents[2] / "docs"
    manual = "".join((docs / page).read_text(encoding="utf-8") for page in ("commands.md", "reviewers.md"))
    for parser in all_commands(cli.parser()):
        assert parser.description in parser.format_help()
        assert f"`{parser.prog.removeprefix('fixfirst ')}" in manual
        for action in parser._actions:
            if action.option_strings and action.dest != "help":
                assert action.help
                assert any(option in manual for option in action.option_strings), action.option_strings


@pytest.mark.parametrize("arguments", [["--help"], ["status", "work"], ["history", "work"]])
def test_quick_commands_load_no_large_library(taught, arguments):
    command = [sys.executable, "-X", "importtime", "-m", "fixfirst", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "fixfirst.cli" in loaded
    assert loaded & {"numpy", "polars", "rich", "pydantic", "sklearn"} == set()


def test_a_pipe_gets_results_only(fixfirst):
    result = fixfirst("start dirty.csv --target defaulted --dir work")
    assert result.err == ""
    assert "\x1b" not in result.out


class Screen(io.StringIO):
    def isatty(self):
        return True


def test_a_terminal_gets_progress_and_hints_and_users_text_stays_text(fixfirst, monkeypatch):
    pl.read_csv("dirty.csv").rename({"defaulted": NASTY}).write_csv("[bold]a b.csv")
    screen = Screen()
    with monkeypatch.context() as patch:
        patch.setenv("TERM", "xterm")
        patch.setattr(sys, "stdout", screen)
        patch.setattr(sys, "stderr", screen)
        assert cli.main(["start", "[bold]a b.csv", "--target", NASTY, "--dir", "my work"]) == 0
        assert cli.main(["status", NASTY]) == 2
    shown = screen.getvalue()
    assert "Reading [bold]a b.csv" in shown
    assert "fixfirst review 'my work'" in shown.replace('"', "'")
    assert shown.count(r"[red]x[/nope]\x1b]0;title\x07\u202e") == 2
    assert "\x1b]" not in shown


def test_a_reader_that_leaves_early_causes_no_complaint(fixfirst):
    pl.DataFrame({"n": range(30_000)}).write_csv("long.csv")
    Path("rules.toml").write_text('[[rule]]\nname = "tiny"\ncheck = "n < 100"\n')
    command = [sys.executable, "-m", "fixfirst", "rules", "check", "long.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().split() == [b"row", b"column", b"value", b"rule"]
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode != 0  # failing cells must never pass for success


def test_an_interrupt_keeps_the_answers(started):
    Path("lookup.py").write_text(
        "calls = []\ndef clean(batch):\n    if calls: raise KeyboardInterrupt\n    calls.append(1)\n    return batch\n"
    )
    assert "saved" in started("run work --cleaner lookup:clean -n 10", code=130).err
    assert started.json("status work")["reviewed"] == 10
