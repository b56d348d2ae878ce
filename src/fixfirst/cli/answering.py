"""`next`, `submit`, `run` and `undo`: handing rows out and taking answers."""

import argparse
from dataclasses import asdict
from pathlib import Path

from fixfirst.cli.arguments import Args, Commands, add_reading, chance, open_work, reading, whole_number
from fixfirst.cli.cleaners import load_cleaner
from fixfirst.cli.inspecting import show_status
from fixfirst.cli.outputs import check_outputs
from fixfirst.cli.people import say_disputes
from fixfirst.cli.terminal import aside, hint, say, say_json, say_paragraph, working
from fixfirst.cli.wording import counted, figures
from fixfirst.errors import WorkError
from fixfirst.status import Status


def register(commands: Commands) -> None:
    parser = commands.add_on_work("next", next_batch)
    parser.add_argument("-o", "--out", type=Path, required=True, metavar="FILE", help="an .xlsx or .csv file")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("-n", "--rows", type=whole_number(1), metavar="N", help="default: the strategy's choice")
    which.add_argument("--waiting", action="store_true", help="the rows handed out earlier that have no answer yet")
    parser.add_argument("--by", metavar="NAME", help="who the batch is for; the file keeps the name")
    _add_overlap(parser)

    parser = commands.add_on_work("submit", submit)
    parser.add_argument("file", type=Path, metavar="FILE", help="a batch file from `fixfirst next`")
    parser.add_argument("--all-checked", action="store_true", help="rows left as they were count too, as right")
    _add_reviewer(parser)
    add_reading(parser)

    parser = commands.add_on_work("run", run)
    parser.add_argument("--cleaner", metavar="MODULE:FUNCTION", help="or FILE.py:FUNCTION (default: the rules)")
    parser.add_argument("--budget", type=whole_number(0), metavar="N", help="rows in all, earlier answers included")
    parser.add_argument("-n", "--rows", type=whole_number(1), metavar="N", help="rows for each call")
    parser.add_argument("--no-stop", action="store_true", help="go on when the advice is to stop")
    _add_reviewer(parser)
    _add_overlap(parser)

    parser = commands.add_on_work("undo", undo)
    parser.add_argument("rows", nargs="*", type=whole_number(0), metavar="ROW", help="values of `_row`")
    parser.add_argument("--by", metavar="NAME", help="only what this reviewer said")


def _add_reviewer(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--by", metavar="NAME", help="who answers")
    parser.add_argument("--untrusted", action="store_true", help="the values are opinions, and never count as checked")


def _add_overlap(parser: argparse.ArgumentParser) -> None:
    help = "the share of a batch to fill with rows that another reviewer answered"
    parser.add_argument("--overlap", type=chance, default=0.0, metavar="SHARE", help=help)


def next_batch(args: Args) -> None:
    """Write the rows to fix next as a spreadsheet.

    No row is handed out twice, so several people can each take a batch. A file is
    replaced only if it is a batch whose answers have all been submitted.

        fixfirst next work -n 50 -o batch.xlsx
    """
    with working("Choosing rows"):
        from fixfirst.sheets import write_batch
        from fixfirst.sheets.incoming import keep_unsubmitted

        loop = open_work(args)
        if args.out.suffix.lower() not in (".xlsx", ".csv", ".tsv"):
            raise WorkError(f"A batch is written as .xlsx, .csv or .tsv, and {args.out} is none of them.")
        check_outputs(loop, tables=[args.out], batch=True)
        keep_unsubmitted(loop, args.out)
        waiting = [row for batch in loop.outstanding() for row in batch.waiting] + loop.referred(args.by)
        batch = loop.rows(waiting) if args.waiting else loop.next_batch(args.rows, by=args.by, overlap=args.overlap)
        if len(batch):
            write_batch(loop, batch, args.out, args.by)
    earlier = 0 if args.waiting else len(waiting)
    if args.json:
        say_json({"file": args.out if len(batch) else None, "rows": batch["_row"].to_list(), "also_waiting": earlier})
        return
    say(f"Wrote {counted(len(batch), 'row')} to {args.out}." if len(batch) else "No row is left to hand out.")
    if earlier:
        say_paragraph(f"Still waiting from earlier batches: {counted(earlier, 'row')}. --waiting writes them again.")
    if len(batch):
        hint("Correct the wrong cells, put ok under _answer where a row is right, then", "submit", args.dir, args.out)


def submit(args: Args) -> None:
    """Save the answers in a batch file, and learn from them.

    A row counts if it was edited, or if its `_answer` is filled: ok, drop (the row
    should not exist) or skip (cannot tell). The others wait. Submitting a file
    twice does no harm.

        fixfirst submit work batch.xlsx
    """
    with working(f"Reading {args.file}"):
        from fixfirst.loop.internals import Internals
        from fixfirst.sheets import read_batch

        loop = open_work(args)
        answers = read_batch(loop, args.file, args.all_checked, by=args.by, **reading(args))
        receipt = loop.submit(answers, trusted=not args.untrusted)
    if not args.json:
        repeated = f" Saved before, and unchanged: {receipt.repeated:,}." if receipt.repeated else ""
        saved = counted(receipt.saved, "opinion" if args.untrusted else "answer")
        say(f"Saved {saved}, {receipt.corrected:,} with corrections.{repeated}")
        say_disputes(loop, args)
    with working("Learning"):
        status = loop.status()
        Internals(loop).draw_ahead()
    if args.json:
        say_json(asdict(receipt) | {"status": status.to_json()})
        return
    if (status.outstanding or args.untrusted) and not args.all_checked:
        say_paragraph(
            "A row that was neither edited nor marked under _answer is still waiting. If you checked every row of "
            "the file, submit it again with --all-checked."
        )
    say()
    show_status(status, args)


def run(args: Args) -> None:
    """Let a function, or the rules, answer batch after batch.

    The function takes a polars frame (`_row`, then the table's columns) and returns
    those rows corrected, in a polars or pandas frame. Each reply is saved at once.
    The run ends when the budget is spent or more cleaning is not worth it.

        fixfirst run work --cleaner lookup:clean --budget 500
    """
    cleaner = None if args.cleaner is None else load_cleaner(args.cleaner)

    def tell(status: Status) -> None:
        leading = [f"{name} {text}" for name, text in figures(status).items()]
        aside("  ".join([f"{status.reviewed:>6,} reviewed", *leading]))

    with working("Cleaning"):
        loop = open_work(args)
        who = {"by": args.by, "trusted": not args.untrusted, "overlap": args.overlap}
        progress = None if args.untrusted else tell  # opinions come in thousands, and each status takes a fit
        status = loop.run(cleaner, args.budget, batch_size=args.rows, stop=not args.no_stop, progress=progress, **who)
    if not args.json:
        say_disputes(loop, args)
    show_status(status, args)


def undo(args: Args) -> None:
    """Withdraw the last submit, or the answers to given rows.

    The rows then wait for an answer again.

        fixfirst undo work
        fixfirst undo work 17 4052
    """
    loop = open_work(args)
    rows = loop.undo(args.rows or None, by=args.by)
    if args.json:
        say_json({"rows": rows})
    elif rows:
        waiting = {row for batch in loop.outstanding() for row in batch.waiting}
        say(f"Withdrew {counted(len(rows), 'answer')}.{'' if waiting.isdisjoint(rows) else ' The rows wait again.'}")
        hint("To answer them again", "next", args.dir, "--waiting", "-o", "again.xlsx")
    else:
        say("There is no answer to withdraw.")
