"""From the verdicts on a table to the patterns that a user sees."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from fixfirst.channels.text.cases import Cases
from fixfirst.channels.text.offers import Fault
from fixfirst.channels.text.table import Table
from fixfirst.channels.text.weigher import Verdict
from fixfirst.patterns import Example, Pattern
from fixfirst.tables.schema import ROW

LEAST_CONFIDENCE = 0.5
EXAMPLES = 5
MOST_LISTED = 2000  # values in a rule that lists them
LONGEST_QUOTE = 40
MOST_LEVELS = 200  # in a vocabulary
BY_ROW = ("dependency", "misplacement")  # kinds of fault that a cell's text alone does not settle


class _Repair(NamedTuple):
    cells: int
    example: Example
    fault: Fault


def describe(verdicts: Iterable[tuple[Cases, list[Verdict | None]]], table: Table) -> list[Pattern]:
    rows = table.block[ROW].to_numpy()
    repairs: dict[str, list[_Repair]] = defaultdict(list)
    spared: dict[str, set[str]] = defaultdict(set)  # by column: the texts that were questioned and left as they are
    for cases, found in verdicts:
        _, first, counts = np.unique(cases.which, return_index=True, return_counts=True)
        for case, verdict, row, count in zip(
            cases.cases, found, rows[cases.rows[first]].tolist(), counts.tolist(), strict=True
        ):
            if verdict and verdict.confidence >= LEAST_CONFIDENCE:
                example = Example(row, cases.column, case.text or None, verdict.value or None)
                repairs[verdict.fault.key].append(_Repair(count, example, verdict.fault))
            else:
                spared[cases.column].add(case.text)
    mended: dict[str, dict[str | None, str | None]] = defaultdict(dict)  # by column: each text that stands for another
    for _, example, fault in (repair for found in repairs.values() for repair in found):
        if fault.kind not in BY_ROW and example.before not in spared[example.column]:
            mended[example.column][example.before] = example.after
    scale = table.engine.height / table.block.height
    patterns = [
        _pattern(sorted(found, key=lambda r: -r.cells), scale, spared[name], _levels(table, name, mended[name]))
        for found in repairs.values()
        for name in [found[0].fault.column]
    ]
    return sorted(patterns, key=lambda pattern: (-pattern.rows, pattern.key))


def _levels(table: Table, name: str, mended: Mapping[str | None, str | None]) -> list[str]:
    """The values that a category is left with, if they are few and recur, so that another is unlikely to be right."""
    if table.schema[name].role != "category":
        return []
    counts: Counter[str | None] = Counter()
    for text, count in table.vocabulary(name).tally.items():
        counts[mended.get(text, text)] += count
    levels = sorted(filter(None, counts))
    return (
        levels
        if len(levels) <= MOST_LEVELS and sum(count == 1 for count in counts.values()) <= 2 + len(levels) / 5
        else []
    )


def _pattern(repairs: list[_Repair], scale: float, spared: set[str], vocabulary: list[str]) -> Pattern:
    fault = repairs[0].fault
    columns = tuple(dict.fromkeys(repair.example.column for repair in repairs))
    rows = round(scale * max(sum(r.cells for r in repairs if r.example.column == name) for name in columns))
    examples = list({(r.example.column, r.example.before): r.example for r in repairs[: 20 * EXAMPLES]}.values())
    rounded = round(rows, min(0, 2 - len(str(rows))))
    count = "1 row" if rows == 1 else f"{'about ' * (rounded != rows or scale != 1)}{rounded:,} rows"
    _, _, before, after = examples[0]
    quoted = (
        before
        and after
        and fault.kind in ("misspelling", "format", "style", "truncation")
        and len(before) <= LONGEST_QUOTE
    )
    sentence = f"{fault.claim} in {count}" + (f", such as {before!r} for {after!r}" if quoted else "")
    rule = _rule(fault, repairs, spared, vocabulary)
    return Pattern(fault.key, fault.kind, columns, sentence, rows, tuple(examples[:EXAMPLES]), rule=rule)


def _rule(fault: Fault, repairs: list[_Repair], spared: set[str], vocabulary: list[str]) -> Mapping[str, Any] | None:
    """In general terms where that does just what was learned, and otherwise as a list of values."""
    meanings: dict[str, set[str]] = defaultdict(set)
    for _, (_, _, before, after), _ in repairs:
        meanings[before or ""].add(after or "")
    if fault.form and (rule := fault.form.rule(fault.column, meanings, spared)):
        return rule
    if fault.kind in BY_ROW:
        return None
    listed = {old: min(new) for old, new in meanings.items() if old and len(new) == 1 and old not in spared}
    values = {old: new for old, new in list(listed.items())[:MOST_LISTED] if new}
    missing = [old for old, new in listed.items() if not new]
    entry = {"name": fault.claim, "column": fault.column, "values": values, "missing": missing}
    entries = {"map": [{name: part for name, part in entry.items() if part}]} if listed else {}
    if fault.kind == "misspelling" and vocabulary:  # next month's slips will be new ones
        entries["vocabulary"] = [
            {"name": f"{fault.column} is spelled right", "column": fault.column, "values": vocabulary}
        ]
    return entries or None
