"""`demo` and `reproduce`: the two commands that bring their own table."""

import tempfile
from pathlib import Path

from fixfirst.cli.arguments import Args, Commands
from fixfirst.cli.starting import add_serving, serve
from fixfirst.cli.terminal import hint, say, say_document, say_json, say_paragraph, say_table, working
from fixfirst.cli.wording import figures

_BAR = 20


def register(commands: Commands) -> None:
    parser = commands.add("demo", demo, json=False)
    how = parser.add_mutually_exclusive_group()
    how.add_argument("--review", action="store_true", help="be the reviewer yourself, on the review page")
    how.add_argument("--write", type=Path, metavar="FOLDER", help="only write dirty.csv and truth.csv there")
    add_serving(parser)

    parser = commands.add("reproduce", reproduce)
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="with UCI Adult's files (default: download them)")
    parser.add_argument("-o", "--out", type=Path, required=True, metavar="DIR", help="for the results")


def demo(args: Args) -> None:
    """Watch a generated table get cleaned, while its model improves.

    The table's truth plays the reviewer. Nothing is downloaded, and no file is
    left behind.
    """
    if args.write is not None:
        from fixfirst.demo import write_tables

        write_tables(args.write)
        say(f"Wrote dirty.csv and truth.csv in {args.write}.")
    elif args.review:
        _review(args)
    else:
        _introduce()
        _watch()


def _introduce() -> None:
    from fixfirst.demo import FAULTS, TARGET, tables

    dirty, _ = tables()
    say(f"{dirty.height:,} made-up loans, and a column to predict: {TARGET}", "bold")
    say()
    shown = dirty.select("branch", "purpose", "income", "credit_score", "amount", "months", TARGET)
    say_table(shown.columns, shown.head(10).rows())
    say()
    say("They were keyed in with five faults, of which fixfirst is told nothing:", "bold")
    for fault in FAULTS:
        say(f"  - {fault}")
    say()


def _watch() -> None:
    say("fixfirst chooses rows, the truth answers them, and each answer teaches:", "bold")
    say()
    with working("Cleaning"):
        from fixfirst.demo.rounds import best_accuracy, rounds

        say(f"{'rows':>8}  {'wrong cells left':{_BAR + 6}}  {'accuracy on':11}  fixfirst's own", "bold")
        say(f"{'reviewed':>8}  {'in the cleaned table':{_BAR + 6}}  {'new loans':11}  estimate of that", "bold")
        seen = []
        for now in rounds():
            seen.append(now)
            bar = "#" * round(_BAR * now.wrong_cells / seen[0].wrong_cells)
            estimate = figures(now.status).get("accuracy", "-")
            say(f"{now.status.reviewed:>8}  {now.wrong_cells:>5,} {bar:{_BAR}}  {now.accuracy:<11.1%}  {estimate}")
        best = best_accuracy()
    first, last = seen[0], seen[-1]
    say()
    say("What it learned:", "bold")
    for pattern in last.patterns:
        say_paragraph(pattern.sentence, "  - ")
    say()
    say_paragraph(
        "The cells still wrong are those that the table cannot settle: the score behind a 999, or which of Glasgow's "
        "loans really defaulted. No guess at them goes into the table, but the model allows for them."
    )
    say()
    say_paragraph(last.status.reason)
    say_paragraph(
        f"With {last.status.reviewed:,} rows reviewed, accuracy went from {first.accuracy:.1%} to {last.accuracy:.1%}. "
        f"Reviewing all {last.status.rows:,} would give {best:.1%}.",
        style="bold",
    )
    say()
    hint("Be the reviewer yourself", "demo", "--review")
    hint("Try your own table", "review", "TABLE.csv", "--target", "COLUMN")


def _review(args: Args) -> None:
    from fixfirst.demo import ID, TARGET, write_tables
    from fixfirst.loop import Loop

    _introduce()
    with tempfile.TemporaryDirectory(prefix="fixfirst-demo-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        write_tables(folder)
        Loop(folder / "dirty.csv", target=TARGET, id=ID, dir=folder / "work")
        say_paragraph(f"Correct what you can see. For the rest, the truth is in {folder / 'truth.csv'}")
        serve(folder / "work", args)


def reproduce(args: Args) -> None:
    """Run the paper's experiments on UCI Adult.

    Writes results.json, the tables and the figures. It takes a few minutes.

        fixfirst reproduce --out results
    """
    with working("Reading Adult") as progress:
        import fixfirst.paper

        results = fixfirst.paper.reproduce(args.data, args.out, progress=progress)
    if args.json:
        say_json(results)
        return
    say_document((args.out / "table-1.md").read_text(encoding="utf-8"))
    say()
    say(f"Wrote results.json, the tables and the figures in {args.out}.")
