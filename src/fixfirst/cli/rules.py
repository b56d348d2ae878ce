"""`rules check`, `rules repair` and `rules suggest`, which need no work folder."""

import argparse
from pathlib import Path
from typing import Any

from fixfirst.cli.arguments import Args, Commands, add_parsing, add_table, add_writing, given, open_table
from fixfirst.cli.outputs import check_new_rule_file, check_outputs
from fixfirst.cli.terminal import complain, hint, say, say_document, say_json, say_table, working
from fixfirst.cli.wording import counted

FAILING = 1


def register(commands: Commands) -> None:
    group = commands.add_group("rules", "Check or repair a table by a rule file, or draft one.")

    parser = group.add("check", check)
    _add_table(parser)
    _add_rules(parser)
    parser.add_argument("-o", "--out", metavar="FILE", help="write the failing cells here, not on screen")
    add_writing(parser)

    parser = group.add("repair", repair)
    _add_table(parser)
    _add_rules(parser)
    parser.add_argument("-o", "--out", required=True, metavar="FILE", help="the repaired table")
    parser.add_argument("--changes", metavar="FILE", help="each changed cell, with its rule")
    add_writing(parser, changes=True)

    parser = group.add("suggest", suggest)
    _add_table(parser)
    parser.add_argument("-o", "--out", type=Path, metavar="FILE", help="the rule file (default: print it)")
    parser.add_argument("--force", action="store_true", help="replace the rule file if it exists")


def _add_table(parser: argparse.ArgumentParser) -> None:
    add_table(parser)
    add_parsing(parser)
    parser.add_argument("--target", metavar="COLUMN", help="the column to be predicted, which imputation leaves out")


def _add_rules(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rules", type=Path, default=Path("rules.toml"), metavar="FILE", help="default: rules.toml")


def _meanings(args: Args) -> dict[str, Any]:
    return given(args, "dayfirst", "decimal", "target") | {"roles": dict(args.role or ())}


def check(args: Args) -> int:
    """List every cell that fails a rule.

    Exits with 1 if there is one. It also warns of a rule that matches nothing or
    rejects a whole category.

        fixfirst rules check loans.csv --rules rules.toml
    """
    with working(f"Checking {args.table}"):
        from fixfirst.rules import Rules
        from fixfirst.tables.spreadsheets import write_result

        rules, source = Rules.load(args.rules), open_table(args)
        check_outputs(source, tables=[args.out])
        findings = rules.check(source, **_meanings(args))
        if args.out is not None:
            write_result(findings.cells, args.out, source.origin.layout)
        warnings = findings.warnings
    if args.json:
        cells = {"cells": findings.cells.to_dicts()} if args.out is None else {"file": args.out}
        say_json({"ok": findings.ok, "rows": findings.rows, "counts": findings.counts, "warnings": warnings} | cells)
    else:
        if not findings.ok and args.out is None:
            say_table(findings.cells.columns, findings.cells.iter_rows())
            say()
        _say_counts(findings.counts, findings.rows)
        if args.out is not None:
            say(f"Wrote the failing cells to {args.out}.")
        for warning in warnings:
            complain("warning", warning)
    return 0 if findings.ok else FAILING


def _say_counts(counts: dict[str, int], rows: int) -> None:
    failed = {name: count for name, count in counts.items() if count}
    say(
        f"Checked {counted(rows, 'row')} against {counted(len(counts), 'rule')}: {len(failed) or 'none'} failed.",
        "bold",
    )
    for name, count in failed.items():
        say(f"{counted(count, 'row'):>14}  {name}")


def repair(args: Args) -> None:
    """Apply the rules until nothing changes, and write the repaired table.

    Every other cell keeps its exact value.

        fixfirst rules repair loans.csv --rules rules.toml -o repaired.csv
    """
    with working(f"Repairing {args.table}"):
        from fixfirst.rules import Rules
        from fixfirst.tables.spreadsheets import write_result

        rules, source = Rules.load(args.rules), open_table(args)
        check_outputs(source, tables=[args.out, args.changes])
        rules.export(source, args.out, **_meanings(args))
        if args.changes is not None:
            write_result(rules.changes(source, **_meanings(args)), args.changes, source.origin.layout)
    if args.json:
        say_json({"repaired": args.out} | given(args, "changes"))
        return
    say(f"Wrote the repaired table to {args.out}.")
    if args.changes is not None:
        say(f"Wrote the list of changes to {args.changes}.")


def suggest(args: Args) -> None:
    """Draft a rule file from what nearly all rows follow.

    Ranges, vocabularies, formats and dependencies, each with its support and with
    examples. Read it and edit it before you repair with it.

        fixfirst rules suggest loans.csv -o rules.toml
    """
    check_new_rule_file(args.out, args.force)
    with working(f"Reading {args.table}"):
        from fixfirst.rules import Rules

        source = open_table(args)
        check_outputs(source, others=[args.out])
        rules = Rules.suggest(source, **_meanings(args))
    if args.out is not None:
        rules.save(args.out)
    if args.json:
        say_json({"file": args.out, "names": rules.names, "toml": rules.to_toml()})
    elif args.out is None:
        say_document(rules.to_toml())
    else:
        say(f"Wrote {counted(len(rules.names), 'rule')} to {args.out}.")
        hint("Edit them, then", "rules", "check", args.table, "--rules", args.out)
