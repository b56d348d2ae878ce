"""`status`, `history`, `suggestions`, `patterns`, and the decisions on patterns."""

import argparse
from typing import TYPE_CHECKING

from fixfirst.cli.arguments import Args, Commands, open_work, whole_number
from fixfirst.cli.terminal import hint, say, say_json, say_table, working
from fixfirst.cli.wording import figures, pattern_id, pattern_json, say_faults, say_status
from fixfirst.errors import WorkError
from fixfirst.patterns import Pattern
from fixfirst.status import Status

if TYPE_CHECKING:
    from fixfirst.loop import Loop


def register(commands: Commands) -> None:
    commands.add_on_work("status", status)
    commands.add_on_work("history", history)
    parser = commands.add_on_work("suggestions", suggestions)
    parser.add_argument("rows", nargs="*", type=whole_number(0), metavar="ROW", help="default: the rows that wait")
    commands.add_on_work("patterns", patterns)
    _add_patterns(commands.add_on_work("accept", accept))
    for name, command in (("reject", reject), ("reconsider", reconsider)):
        parser = commands.add_on_work(name, command)
        _add_patterns(parser)
        parser.add_argument("--value", metavar="TEXT", help="only for the cells that hold this value")


def _add_patterns(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ids", nargs="+", metavar="PATTERN", help="its id from `fixfirst patterns`, or its key")


def status(args: Args) -> None:
    """Show the model's quality, and whether to stop.

    The figures come from the rows that were drawn by lot, or from the test table,
    and describe new, clean rows. The ranges are 95% intervals.
    """
    from fixfirst.journal import saved_status

    now = saved_status(args.dir)
    if now is None:
        with working("Learning"):
            now = open_work(args).status()
    show_status(now, args)


def show_status(now: Status, args: Args) -> None:
    if args.json:
        say_json(now.to_json())
        return
    say_status(now)
    if now.corrected:
        hint("What was learned", "patterns", args.dir)
    if now.should_stop:
        hint("The cleaned table", "export", args.dir, "-o", "cleaned.csv", "--report", "report.html")
    else:
        hint("More rows", "next", args.dir, "-o", "batch.xlsx")


def history(args: Args) -> None:
    """Show the status after each round."""
    from fixfirst.journal import saved_history

    rounds = saved_history(args.dir)
    if rounds is None:
        with working("Learning"):
            rounds = open_work(args).history()
    if args.json:
        say_json([status.to_json() for status in rounds])
    elif rounds:
        shown = [figures(status) for status in rounds]
        names = list(dict.fromkeys(name for round in reversed(shown) for name in round))
        lines = [
            [s.reviewed, s.corrected, *(known.get(name, "-") for name in names), "stop" if s.should_stop else "go on"]
            for s, known in zip(rounds, shown, strict=True)
        ]
        say_table(["reviewed", "corrected", *names, "advice"], lines)
    else:
        say("No batch has been answered yet.")


def suggestions(args: Args) -> None:
    """Show doubtful cells, each with a value and a reason.

    A cell with no suggested value is thought wrong, but its truth is not known.
    """
    with working("Learning"):
        loop = open_work(args)
        rows = args.rows or [row for batch in loop.outstanding() for row in batch.waiting]
        cells = {row["_row"]: row for row in loop.cells(rows).to_dicts()}
        found = [s | {"current": cells[s["row"]][s["column"]]} for s in loop.suggestions(rows).to_dicts()]
    if args.json:
        say_json(found)
    elif found:
        lines = []
        for s in found:
            value, confidence = (s["value"], f"{s['confidence']:.0%}") if s["confidence"] else ("-", "-")
            lines.append([s["row"], s["column"], s["current"], value, confidence, s["reason"]])
        say_table(["row", "column", "now", "suggested", "confidence", "reason"], lines)
    else:
        say("No cell of these rows is in doubt." if rows else "No row is waiting. Name some, or hand out a batch.")


def patterns(args: Args) -> None:
    """Show what was learned about how the table went wrong."""
    with working("Learning"):
        loop = open_work(args)
        learned, faults = loop.patterns(), () if args.json else loop.account().faults
    if args.json:
        say_json([pattern_json(pattern) for pattern in learned])
    elif faults:
        say_faults(faults)
        hint("To vouch for one (or `reject` it)", "accept", args.dir, pattern_id(faults[0].pattern))
    else:
        say("No pattern has been learned yet: they come from corrected rows.")


def accept(args: Args) -> None:
    """Vouch for a pattern.

    Its repairs then apply wherever they are likelier than not.
    `fixfirst export --rules FILE` writes the accepted patterns as a rule file.
    """
    loop, chosen = _chosen(args)
    for pattern in chosen:
        loop.accept(pattern)
    _say_decided(args, "accepted", chosen)


def reject(args: Args) -> None:
    """Switch a pattern off, or veto one value of it."""
    loop, chosen = _chosen(args)
    for pattern in chosen:
        loop.reject(pattern, value=args.value)
    _say_decided(args, "rejected" if args.value is None else "vetoed", chosen)


def reconsider(args: Args) -> None:
    """Withdraw a decision on a pattern, or the veto of one value."""
    loop, chosen = _chosen(args)
    for pattern in chosen:
        loop.reconsider(pattern, value=args.value)
    _say_decided(args, "reopened", chosen)


def _chosen(args: Args) -> tuple[Loop, list[Pattern]]:
    with working("Learning"):
        loop = open_work(args)
        known = {name: pattern for pattern in loop.patterns() for name in (pattern.key, pattern_id(pattern))}
    if unknown := [name for name in args.ids if name not in known]:
        raise WorkError(f"There is no pattern {unknown[0]!r}. `fixfirst patterns` lists them, each after its id.")
    return loop, [known[name] for name in args.ids]


def _say_decided(args: Args, decision: str, chosen: list[Pattern]) -> None:
    value = getattr(args, "value", None)
    if args.json:
        say_json({"decision": decision, "value": value, "keys": [pattern.key for pattern in chosen]})
        return
    for pattern in chosen:
        say(f"{decision.capitalize()}{'' if value is None else f' for {value!r}'}: {pattern.sentence}")
