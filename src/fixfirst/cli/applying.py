"""`apply` and `predict`: the work, put to a new table."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fixfirst.cli.arguments import Args, Commands, add_table, add_writing, chance, given, open_table, open_work, reading
from fixfirst.cli.outputs import check_outputs
from fixfirst.cli.terminal import complain, hint, say, say_json, say_paragraph, working
from fixfirst.figures import counted

DRIFTED = 1


def register(commands: Commands) -> None:
    parser = commands.add_on_work("apply", apply)
    add_table(parser, "a new table, with the same columns; the target may be absent")
    add_writing(parser, changes=True)
    add = parser.add_argument
    add("-o", "--out", required=True, metavar="FILE", help="the cleaned table: .csv, .tsv, .xlsx, .parquet")
    add("--changes", metavar="FILE", help="each changed cell: row, column, old, new, source, confidence")
    add("--report", type=Path, metavar="FILE", help="one short HTML page on the repairs and the drift")
    add("--review", type=Path, metavar="NEW_DIR", help="if it has drifted, start work there on the drifted rows")
    add("--confidence", type=chance, metavar="P", help="how sure a learned repair must be (default: 0.9)")

    parser = commands.add_on_work("predict", predict)
    add_table(parser, "new rows, with the same columns; the target may be absent")
    add_writing(parser)
    parser.add_argument("-o", "--out", required=True, metavar="FILE", help=".csv, .tsv, .xlsx or .parquet")


def apply(args: Args) -> int:
    """Give a new table the rules and the sure repairs, and check it for drift.

    If the table has drifted from the reviewed one, the repairs that no longer hold are
    left out, the files are still written, and the exit code is 1.

        fixfirst apply work march.csv -o cleaned.csv --changes changes.csv
    """
    with working("Comparing") as doing:
        from fixfirst.tables.write import check_page

        if args.report is not None:
            check_page(args.report)
        result = open_work(args).apply(args.table, read=reading(args), **given(args, "confidence"))
        for note in result.source.notes:
            complain("note", note)
        check_outputs(result, [args.out, args.changes], [args.report])
        for path, write in (
            (args.out, result.export),
            (args.changes, result.export_changes),
            (args.report, result.report),
        ):
            if path is not None:
                doing(f"Writing {path}")
                write(path)
        review = result.review(args.review).dir if result.drift and args.review else None
    counts = result.counts()
    if args.json:
        say_json(given(args, "out", "changes", "report") | counts | {"drift": result.drift, "review": review})
        return DRIFTED * bool(result.drift)
    done = f"{counted(counts['repaired'], 'cell')} repaired, {counted(counts['dropped'], 'row')} dropped"
    say(f"Wrote {args.out}: of {counted(counts['rows'], 'row')}, {done}.")
    if not result.drift:
        say("No drift was found.")
        return 0
    _say_drift(result.drift)
    say(f"That touches {counted(counts['drifted'], 'row')}, and holds back {counted(counts['withheld'], 'repair')}.")
    if review is None:
        say("To review those rows in new work, run this again with --review NEW_DIR.")
    else:
        say(f"New work on those rows is in {review}.")
        hint("Review them", "review", review)
    return DRIFTED


def predict(args: Args) -> int:
    """Predict the target for new rows, dirty or clean.

    Writes the rows as they came, with `_prediction` and, for classes, a `_chance_`
    column for each. If they have drifted from the reviewed table, the exit code is 1.

        fixfirst predict work new.csv -o predictions.csv
    """
    with working("Predicting"):
        from fixfirst.loop.internals import Internals
        from fixfirst.tables.spreadsheets import write_result

        loop = open_work(args)
        source = open_table(args)
        for owner in (source, loop):
            check_outputs(owner, tables=[args.out])
        rows, model = source.frame(), loop.pipeline[-1]
        repaired, drift = Internals(loop).screen(rows)
        write_result(rows.with_columns(**_predictions(model, repaired)), args.out, source.origin.layout)
    if args.json:
        say_json({"file": args.out, "rows": source.height, "drift": drift})
    else:
        say(f"Wrote predictions of {loop.schema.target} for {counted(source.height, 'row')} to {args.out}.")
        if drift:
            _say_drift(drift)
            say("To review those rows in new work, give the table to `fixfirst apply` with --review NEW_DIR.")
    return DRIFTED * bool(drift)


def _say_drift(findings: Sequence[str]) -> None:
    say("The table has drifted from the one that was reviewed:", "bold")
    for finding in findings:
        say_paragraph(finding, "  - ")


def _predictions(model: Any, repaired: Any) -> dict[str, Any]:
    import polars as pl

    columns = {"_prediction": pl.Series(model.predict(repaired).tolist())}
    if hasattr(model, "predict_proba"):
        chances = model.predict_proba(repaired)
        columns |= {f"_chance_{name}": pl.Series(chances[:, at]) for at, name in enumerate(model.classes_)}
    return columns
