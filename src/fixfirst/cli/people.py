"""`reviewers`, `disagreements` and `settle`: work with several reviewers."""

from typing import TYPE_CHECKING, Any

from fixfirst.account import REVIEWER_HEADER, reviewer_line
from fixfirst.cli.arguments import Args, Commands, open_work, whole_number
from fixfirst.cli.terminal import command_line, hint, say, say_json, say_paragraph, say_table
from fixfirst.cli.wording import counted
from fixfirst.errors import WorkError

if TYPE_CHECKING:
    from fixfirst.loop import Loop


def register(commands: Commands) -> None:
    commands.add_on_work("reviewers", reviewers)
    parser = commands.add_on_work("disagreements", disagreements)
    parser.add_argument("--settled", action="store_true", help="also those that a majority or a decision has settled")
    parser = commands.add_on_work("settle", settle)
    parser.add_argument("row", type=whole_number(0), metavar="ROW")
    parser.add_argument("column", metavar="COLUMN", help="or _answer, to decide between ok and drop")
    parser.add_argument("value", metavar="VALUE", help="the true value; '' if it is missing")
    parser.add_argument("--by", metavar="NAME", help="who decides")


def reviewers(args: Args) -> None:
    """Show each reviewer's rows, pace and accuracy.

    People are compared on the cells that more than one of them checked, which
    --overlap arranges. Opinions are compared with the trusted answers. The ranges
    are 95% intervals.
    """
    lines = _lines(open_work(args).reviewers())
    if args.json:
        say_json(lines)
    elif lines:
        say_table(REVIEWER_HEADER, map(reviewer_line, lines))
        for name in (line["by"] for line in lines if line["set_aside"]):
            say_paragraph(f"{name} errs far more often than the others, so these answers count as opinions.")
    else:
        say("Nobody has answered yet.")


def disagreements(args: Args) -> None:
    """Show the cells on which reviewers differ.

    Such a cell counts as unchecked until a third reviewer or `settle` decides it.
    """
    lines = _lines(open_work(args).disagreements(settled=args.settled))
    if args.json:
        say_json(lines)
    elif lines:
        say_table(["row", "column", "reviewer", "says"], (list(line.values()) for line in lines))
        hint("To decide one", "settle", args.dir, lines[0]["row"], lines[0]["column"], "VALUE")
    else:
        say("No cell is disputed.")


def settle(args: Args) -> None:
    """Decide the true value of a cell, whatever reviewers have said.

    `undo` withdraws the decision.

        fixfirst settle work 17 income 45000 --by lead
    """
    import polars as pl

    from fixfirst.loop.internals import Internals
    from fixfirst.tables.names import find_name
    from fixfirst.tables.schema import ANSWER, ROW

    loop = open_work(args)
    column = ANSWER if args.column == ANSWER else find_name(args.column, Internals(loop).check, "settle")
    cells = {column: args.value or None}
    if cells == {ANSWER: "ok"}:  # the row stays, as the last reviewer to keep it had it
        if not (kept := [answer for answer in Internals(loop).past_answers(args.row)[0] if answer.verdict == "ok"]):
            raise WorkError(f"Nobody has said that row {args.row} should stay. Settle one of its cells instead.")
        cells = kept[-1].checked
    decision = pl.DataFrame([cells], dict.fromkeys(cells, pl.String)).with_columns(pl.lit(args.row).alias(ROW))
    saved, left = loop.settle(decision, by=args.by).saved, _disputed(loop)
    if args.json:
        say_json({"saved": saved, "disputed": left})
    else:
        say(f"Settled. Still disputed: {counted(left, 'cell')}.")


def say_disputes(loop: Loop, args: Args) -> None:
    if cells := _disputed(loop):
        say_paragraph(f"Reviewers differ on {counted(cells, 'cell')}: see `{command_line('disagreements', args.dir)}`.")


def _disputed(loop: Loop) -> int:
    return len({(line["row"], line["column"]) for line in _lines(loop.disagreements())})


def _lines(frame: Any) -> list[dict[str, Any]]:
    """Work that was begun on a pandas frame gives pandas frames."""
    from fixfirst.tables.frames import as_polars

    return as_polars(frame).to_dicts()
