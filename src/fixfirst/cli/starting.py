"""`start` and `review`: from a table to a work folder, and to the page."""

import argparse
import json
import re
import shutil
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from fixfirst import strategies
from fixfirst.cli.arguments import (
    ROLES,
    Args,
    Commands,
    add_parsing,
    add_reading,
    add_scheduler,
    given,
    reading,
    whole_number,
)
from fixfirst.cli.terminal import hint, say, say_json, say_paragraph, working
from fixfirst.cli.wording import counted
from fixfirst.errors import FixfirstError, WorkError
from fixfirst.tables.addresses import Address, is_database

if TYPE_CHECKING:
    from fixfirst.loop import Loop, Receipt

_SETTINGS = ("target", "task", "id", "ignore", "check", "rules", "model", "seed")
_QUESTION = ("groups", "time", "test", "metric", "embeddings")
_NAMES_SHOWN = 20


def register(commands: Commands) -> None:
    parser = commands.add("start", start)
    parser.add_argument(
        "table", metavar="TABLE", help="a CSV, TSV, xlsx or Parquet file, a folder of Parquet, or a database"
    )
    _add_settings(parser)

    parser = commands.add("review", review, json=False)
    parser.add_argument("table", metavar="DIR|TABLE", help="a work folder; or a table, to start on it")
    add_serving(parser)
    _add_settings(parser)


def add_serving(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=whole_number(0, 65535), default=0, help="for the page (default: a free one)")
    parser.add_argument("--no-browser", action="store_true", help="only print the page's address")
    parser.add_argument("--by", metavar="NAME", help="who answers on the page")


def _add_settings(parser: argparse.ArgumentParser) -> None:
    add_scheduler(parser)
    add = parser.add_argument_group("the work").add_argument
    add("--target", metavar="COLUMN", help="the column to predict; without one, the table is cleaned for its own sake")
    add("--dir", type=Path, help="the folder to keep the work in (default: NAME.fixfirst, after the table)")
    add("--rules", type=Path, metavar="FILE", help="a rule file")
    add("--id", metavar="COLUMN", help="the column that identifies a row")
    add("--from", dest="old_dir", type=Path, metavar="OLD_DIR", help="carry its answers over, by id")
    add("--ignore", action="append", metavar="COLUMN", help="keep a column out of the model; repeatable")
    add("--check", action="append", metavar="COLUMN", help="a column you can verify (default: all); repeatable")
    add("--task", choices=("classification", "regression"), help="default: inferred from the target")
    add("--model", choices=("logistic", "svm", "linear", "trees"), help="default: logistic, or linear for regression")
    add("--groups", metavar="COLUMN", help="score the model on new groups, such as customers")
    add("--no-groups", dest="groups", action="store_const", const=False, help="new rows are of the same entities")
    add("--time", metavar="COLUMN", help="score the model on later rows")
    add("--test", type=Path, metavar="FILE", help="a clean table to score the model on")
    add("--metric", metavar="NAME", help="such as roc_auc, f1 or mae (default: accuracy, or r2)")
    add("--embeddings", nargs="?", const=True, metavar="MODEL", help="embed texts, by a hub's model or a folder's")
    add("--strategy", choices=strategies.NAMES, metavar="NAME", help=f"{', '.join(strategies.NAMES)}")
    add("--set", action="append", metavar="NAME=VALUE", help="a parameter of the strategy, as step=0.5; repeatable")
    add("--seed", type=whole_number(0), metavar="N", help="default: 0")
    add_reading(parser)
    add_parsing(parser)


def start(args: Args) -> None:
    """Read a table, and make a work folder for it.

    The table itself is never written to. Starting again with the same table and
    settings changes nothing.

        fixfirst start loans.csv --target defaulted --dir work
    """
    from fixfirst.loop.internals import Internals

    loop, carried = _begin(args)
    if args.json:
        schema = loop.schema
        say_json(
            {
                "dir": loop.dir,
                "rows": loop.height,
                "target": schema.target,
                "task": schema.task,
                "strategy": Internals(loop).strategy.name,
                "roles": {column.name: column.role for column in schema.columns},
                "notes": loop.source.notes,
                "carried": None if carried is None else asdict(carried),
            }
        )
        return
    _say_setup(loop, carried)
    hint("Review in the browser", "review", loop.dir)
    hint("Or in a spreadsheet", "next", loop.dir, "-o", "batch.xlsx")


def review(args: Args) -> None:
    """Open the review page, on a work folder or straight on a table.

    Each answer is saved as it is given. Ctrl-C ends the page; the same command
    brings it back.

        fixfirst review work
        fixfirst review loans.csv --target defaulted
    """
    from fixfirst.journal.store import FILE, Journal

    folder = Path(args.table)
    options = given(args, *_SETTINGS, *_QUESTION, "dir", "old_dir", "role", "strategy", "set", "dayfirst", "decimal")
    options |= reading(args)
    if not options and not folder.exists() and folder.suffix in ("", ".fixfirst") and "://" not in args.table:
        Journal.open(folder)  # a work folder was meant, and this says that there is none
    if not (folder / FILE).exists():
        loop, carried = _begin(args)
        _say_setup(loop, carried)
        folder = Path(str(loop.dir))
    elif options:
        raise WorkError(f"{folder} is a work folder, whose settings were made at its start. Leave the options out.")
    serve(folder, args, args.scheduler)


def serve(folder: Path, args: Args, scheduler: str | None = None) -> None:
    import fixfirst.review

    fixfirst.review.serve(folder, port=args.port, open_browser=not args.no_browser, engine=scheduler, by=args.by)


def _begin(args: Args) -> tuple[Loop, Receipt | None]:
    folder = args.dir or (_database_folder(args) if is_database(args.table) else _default_folder(args.table))
    existed = folder.exists()
    with working(f"Reading {args.table}"):
        from fixfirst.loop import Loop

        name = args.strategy or ("tidying" if args.target is None else "learned")
        loop = Loop(
            args.table,
            **given(args, *_SETTINGS, *_QUESTION),
            roles=dict(args.role or ()),
            strategy=strategies.from_text(name, args.set) if args.set else name,
            engine=args.scheduler,
            dir=folder,
            read=reading(args) | given(args, "dayfirst", "decimal"),
        )
        try:
            return loop, None if args.old_dir is None else loop.carry(args.old_dir)
        except FixfirstError:
            if not existed:  # or the corrected command would be refused, as having other settings
                shutil.rmtree(folder, ignore_errors=True)
            raise


def _database_folder(args: Args) -> Path:
    name = args.source_table or Address.of(args.table).table or "query"
    return Path(re.sub(r"[^\w.-]", "_", name).lstrip(".") + ".fixfirst")


def _default_folder(table: str) -> Path:
    """In the current folder, since the table's own may be shared or read-only."""
    plain = [part for part in Path(table).parts if not set(part) & set("*?[")]
    name = plain[-1] if plain else ""
    stem = re.sub(r"(\.[A-Za-z]\w*)?\.(gz|bz2|xz|zst|zip)$|\.[A-Za-z]\w*$", "", name, flags=re.IGNORECASE)
    short = Path(f"{name.partition('.')[0]}.fixfirst")  # where work on this very table may have been begun
    with suppress(OSError, ValueError, KeyError):
        if json.loads((short / "input/table.json").read_bytes())["origin"]["name"] == name:
            return short
    return Path(f"{stem or 'table'}.fixfirst")


def _say_setup(loop: Loop, carried: Receipt | None) -> None:
    schema = loop.schema
    size = f"{counted(loop.height, 'row')}, {counted(len(schema.columns), 'column')}"
    say(f"{loop.source.name}: {size}. The work is kept in {loop.dir}.", "bold")
    aim = "none: the table is cleaned for its own sake" if schema.target is None else f"{schema.target} ({schema.task})"
    say_paragraph(aim, "  target    ")
    for role in ROLES:
        if names := [c.name for c in schema.columns if c.role == role and c.name != schema.target]:
            more = f", and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
            say_paragraph(", ".join(names[:_NAMES_SHOWN]) + more, f"  {role:10}")
    for note in loop.source.notes:
        say_paragraph(note, style="yellow")
    if carried is not None:
        say(f"Carried over {counted(carried.saved, 'answer')}. They teach, but are no audit of this table.")
