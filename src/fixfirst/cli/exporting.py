"""`export`: what the work has come to, as files."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fixfirst.cli.arguments import Args, Commands, add_writing, chance, given, open_work
from fixfirst.cli.outputs import check_new_rule_file, check_outputs
from fixfirst.cli.terminal import complain, say, say_json, working
from fixfirst.errors import WorkError

if TYPE_CHECKING:
    from fixfirst.loop import Loop

_RESULTS = {
    "model": "the model",
    "rules": "the accepted patterns, as rules,",
    "cleaned": "the cleaned table",
    "changes": "the list of changes",
    "report": "the report",
}


def register(commands: Commands) -> None:
    parser = commands.add_on_work("export", export)
    add_writing(parser, "--table", changes=True)
    add = parser.add_argument
    add("-o", "--out", dest="cleaned", metavar="FILE", help="the cleaned table: .csv, .tsv, .xlsx, .parquet")
    add("--changes", metavar="FILE", help="each changed cell: row, column, old, new, source, confidence")
    add("--report", type=Path, metavar="FILE", help="one HTML file, for someone who was not there")
    add("--model", type=Path, metavar="FILE", help="the scikit-learn pipeline for joblib.load, in this version only")
    add("--rules", type=Path, metavar="FILE", help="the accepted patterns, as a rule file")
    add("--confidence", type=chance, metavar="P", help="how sure a learned repair must be (default: 0.9)")
    add("--force", action="store_true", help="replace the rule file if it exists")


def export(args: Args) -> None:
    """Write the cleaned table, changes, report, model or rules.

    The cleaned table has your answers, the rules' repairs and the confident learned
    repairs. Every other cell keeps its exact value.

        fixfirst export work -o cleaned.csv --changes changes.csv --report report.html
    """
    paths = given(args, *_RESULTS)
    if not paths:
        raise WorkError("Say what to write: -o FILE for the cleaned table, or --changes, --report, --model or --rules.")
    check_new_rule_file(args.rules, args.force)
    with working("Learning") as doing:
        from fixfirst.tables.write import check_page

        if args.report is not None:
            check_page(args.report)
        loop = open_work(args)
        check_outputs(loop, [args.cleaned, args.changes], [args.report, args.model, args.rules])
        writers = _writers(loop, given(args, "confidence"))
        for result, path in paths.items():
            doing(f"Writing {path}")
            writers[result](path)
            if not args.json:
                say(f"Wrote {_RESULTS[result]} to {path}.")
    if args.json:
        say_json(paths)


def _writers(loop: Loop, sureness: dict[str, Any]) -> dict[str, Callable[[Path], object]]:
    from fixfirst.tables.write import atomic

    def write_model(path: Path) -> None:
        import joblib

        with atomic(path) as partial:
            joblib.dump(loop.pipeline, partial)

    def write_rules(path: Path) -> None:
        accepted = [pattern for pattern in loop.patterns() if pattern.decision == "accepted"]
        if not accepted:
            raise WorkError("No pattern is accepted, so there is no rule to write. See `fixfirst accept --help`.")
        for pattern in accepted:
            if pattern.to_rule() is None:
                complain("warning", f"No rule can say this pattern, so it is left out: {pattern.sentence}.")
        loop.accepted_rules().save(path)

    return {
        "model": write_model,
        "rules": write_rules,
        "cleaned": lambda path: loop.export(path, **sureness),
        "changes": lambda path: loop.export_changes(path, **sureness),
        "report": lambda path: loop.report(path, **sureness),
    }
