"""The parser, and the arguments that several commands share."""

import argparse
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from fixfirst.cli import terminal
from fixfirst.errors import WorkError
from fixfirst.tables.addresses import is_database, with_table

if TYPE_CHECKING:
    from fixfirst.loop import Loop
    from fixfirst.tables.source import Source

Args = argparse.Namespace
Command = Callable[[Args], int | None]

ROLES = ("number", "category", "date", "text", "vector", "id", "ignored")
_READING = ("delimiter", "encoding", "header", "skip_rows", "skip_footer", "names", "sheet", "quotes", "short_rows")


class Parser(argparse.ArgumentParser):
    """A mistake gets one paragraph, not the whole usage. Options have no abbreviations, which a new one could break."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        terminal.complain("error", f"{message}. See `{self.prog} --help`.")
        self.exit(2)


class Commands:
    """The commands under one parser. A command is a function, and its docstring is its help."""

    def __init__(self, parser: argparse.ArgumentParser) -> None:
        parser.set_defaults(command=lambda _: parser.print_help())
        self._choices = parser.add_subparsers(title="commands", metavar="COMMAND")

    def add(self, name: str, command: Command, *, json: bool = True) -> argparse.ArgumentParser:
        parser = self._parser(name, inspect.getdoc(command) or "")
        parser.set_defaults(command=command, parser=parser)
        if json:
            parser.add_argument("--json", action="store_true", help="print the result as JSON")
        return parser

    def add_on_work(self, name: str, command: Command) -> argparse.ArgumentParser:
        """A command whose first argument is a work folder."""
        parser = self.add(name, command)
        parser.add_argument("dir", type=Path, metavar="DIR", help="the work folder, made by `fixfirst start`")
        add_scheduler(parser)
        return parser

    def add_group(self, name: str, description: str) -> Commands:
        return Commands(self._parser(name, description))

    def _parser(self, name: str, description: str) -> argparse.ArgumentParser:
        summary = description.splitlines()[0].removesuffix(".")
        return self._choices.add_parser(name, help=summary[0].lower() + summary[1:], description=description)


def add_scheduler(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scheduler", metavar="ADDRESS", help="pass over the table on this Dask cluster")


def add_table(parser: argparse.ArgumentParser, help: str = "a CSV, TSV, xlsx or Parquet file, or a database") -> None:
    """The table, and how to read it. It stays a string, since it may be a glob or a URL."""
    parser.add_argument("table", metavar="TABLE", help=help)
    add_reading(parser)


def add_reading(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading the file (an error names the option when one is needed)")
    group.add_argument("--delimiter", metavar="CHAR", help="such as ';', or tab")
    group.add_argument("--encoding", metavar="NAME", help="such as cp1252 (default: UTF-8)")
    group.add_argument("--header", action=argparse.BooleanOptionalAction, help="whether a row names the columns")
    group.add_argument("--names", type=_names, metavar="A,B", help="names for the columns, or a .names file")
    group.add_argument("--skip-rows", type=whole_number(0), metavar="N", help="lines to pass over at the top")
    group.add_argument("--skip-footer", type=whole_number(0), metavar="N", help="lines to leave out at the bottom")
    group.add_argument("--short-rows", action="store_true", default=None, help="a row may lack its last cells")
    group.add_argument("--quotes", action=argparse.BooleanOptionalAction, help="whether double quotes enclose cells")
    group.add_argument("--sheet", metavar="NAME", help="the sheet of a workbook")
    group = parser.add_argument_group("reading a database (TABLE is postgresql://user@host/db or sqlite:///file.db)")
    group.add_argument("--table", dest="source_table", metavar="NAME", help="the table or view to read")
    group.add_argument("--query", metavar="SQL", help="or a SELECT")


def add_writing(parser: argparse.ArgumentParser, *aliases: str, changes: bool = False) -> None:
    """For a command whose -o, and perhaps --changes, may be a database's URL. They stay strings for that."""
    add = parser.add_argument_group("writing to a database (FILE is its URL)").add_argument
    add("--out-table", *aliases, metavar="NAME", help="the new table for -o")
    if changes:
        add("--changes-table", metavar="NAME", help="the new table for the changes (default database: that of -o)")
    add("--replace", action="store_true", help="replace the table if it exists; never the input")


def name_tables(args: Args) -> None:
    """Put the options of `add_writing` into the URLs that they are about."""
    if "replace" not in args:
        return
    out = "cleaned" if "cleaned" in args else "out"
    if getattr(args, "changes_table", None) and args.changes is None:
        args.changes = getattr(args, out)
    for result, table in ((out, args.out_table), ("changes", getattr(args, "changes_table", None))):
        if (location := getattr(args, result, None)) is not None:
            setattr(args, result, with_table(location, table, args.replace and is_database(location)))
        elif table is not None:
            raise WorkError(f"Say which database the table {table!r} goes in, with -o URL.")


def add_parsing(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading the cells (inferred unless they are ambiguous)")
    group.add_argument("--dayfirst", action=argparse.BooleanOptionalAction, help="whether 03/04 is the 3rd of April")
    group.add_argument("--decimal", choices=(".", ","), metavar="CHAR", help="the decimal mark: . or ,")
    roles = f"one of {', '.join(ROLES)}; repeatable"
    group.add_argument("--role", action="append", type=_role, metavar="COLUMN=ROLE", help=roles)


def reading(args: Args) -> dict[str, Any]:
    """The options of `add_reading` that were given, as keywords of `read_table`."""
    return given(args, *_READING, "query") | ({} if args.source_table is None else {"table": args.source_table})


def given(args: Args, *names: str) -> dict[str, Any]:
    """Those of the options that were given, so that the library's defaults hold for the others."""
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def open_table(args: Args) -> Source:
    """The table that a command with `add_table` is about."""
    from fixfirst.tables.source import Source

    source = Source.open(args.table, **reading(args))
    for note in source.notes:
        terminal.complain("note", note)
    return source


def open_work(args: Args) -> Loop:
    """The work that a command made by `add_on_work` is about."""
    from fixfirst.loop import Loop

    return Loop.open(args.dir, engine=args.scheduler)


def whole_number(least: int, most: int | None = None) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch("[0-9]{1,18}", text) or int(text) < least or (most is not None and int(text) > most):
            span = f"of {least} or more" if most is None else f"from {least} to {most}"
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number {span}")
        return int(text)

    return parse


def chance(text: str) -> float:
    if not re.fullmatch(r"[0-9]*\.?[0-9]+", text) or float(text) > 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 to 1, such as 0.9")
    return float(text)


def _names(text: str) -> str | list[str]:
    return text if text.lower().endswith(".names") and "," not in text else text.split(",")


def _role(text: str) -> tuple[str, str]:
    column, equals, role = text.rpartition("=")
    if not equals or role not in ROLES:
        raise argparse.ArgumentTypeError(f"{text!r} is not COLUMN=ROLE, with one of the roles {', '.join(ROLES)}")
    return column, role
