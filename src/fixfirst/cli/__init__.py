"""The `fixfirst` command.

Every module here is imported to build the parser, so none may import a numerical library at its top: `--help` and
`status` answer in less time than polars takes to load.
"""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence

from fixfirst import __version__
from fixfirst.cli import answering, applying, asking, exporting, inspecting, people, rules, showcase, starting, terminal
from fixfirst.cli.arguments import Commands, Parser, name_tables
from fixfirst.errors import FixfirstError

__all__ = ["main"]

REFUSED, INTERRUPTED, CUT_OFF = 2, 130, 141  # the last two as a shell reports SIGINT and SIGPIPE

_EPILOG = """\
To try it:     fixfirst demo
On your table: fixfirst review TABLE --target COLUMN
Each command has its own --help.

Exit codes: 0 done, 1 drift or failing cells were found, 2 error, 130 interrupted."""


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit code."""
    terminal.prepare()
    args = parser().parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: terminal.complain("warning", str(message))
            name_tables(args)
            code: int = args.command(args) or 0
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has seen enough; Python would complain again on exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return CUT_OFF
    except (FixfirstError, OSError) as error:
        terminal.complain("error", str(error))
        return REFUSED
    except KeyboardInterrupt:
        terminal.complain("interrupted", "every answer given so far is saved.")
        return INTERRUPTED
    return code


def parser() -> argparse.ArgumentParser:
    root = Parser(
        prog="fixfirst",
        description="Find the rows to fix first in a dirty table, learn from the fixes, and know\nwhen to stop.",
        epilog=_EPILOG,
    )
    root.add_argument("--version", action="version", version=f"fixfirst {__version__}")
    commands = Commands(root)
    for group in (starting, answering, asking, people, inspecting, exporting, applying, rules, showcase):
        group.register(commands)
    return root
