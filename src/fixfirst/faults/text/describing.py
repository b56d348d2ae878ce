"""From the verdicts on a table to the patterns that a user sees."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from fixfirst.faults.text.cases import Cases
from fixfirst.faults.text.offers import Fault
from fixfirst.faults.text.table import Table
from fixfirst.faults.text.weigher import Verdict
from fixfirst.patterns import Example, Pattern
from fixfirst.tables.schema import ROW

LEAST_CONFIDENCE = 0.5
EXAMPLES = 5
MOST_LISTED = 2000  # values in a rule that lists them
LONGEST_QUOTE = 40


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
    scale = table.engine.height / table.block.height
    patterns = [_pattern(sorted(found, key=lambda r: -r.cells), scale, spared) for found in repairs.values()]
    return sorted(patterns, key=lambda pattern: (-pattern.rows, pattern.key))


def _pattern(repairs: list[_Repair], scale: float, spared: Mapping[str, set[str]]) -> Pattern:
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
    rule = _rule(fault, repairs, spared[fault.column])
    return Pattern(fault.key, fault.kind, columns, sentence, rows, tuple(examples[:EXAMPLES]), rule=rule)


def _rule(fault: Fault, repairs: list[_Repair], spared: set[str]) -> Mapping[str, Any] | None:
    """In general terms where that does just what was learned, and otherwise as a list of values."""
    meanings: dict[str, set[str]] = defaultdict(set)
    for _, (_, _, before, after), _ in repairs:
        meanings[before or ""].add(after or "")
    if fault.form and (rule := fault.form.rule(fault.column, meanings, spared)):
        return rule
    if fault.kind in ("dependency", "misplacement"):
        return None
    listed = {old: min(new) for old, new in meanings.items() if old and len(new) == 1 and old not in spared}
    values = {old: new for old, new in list(listed.items())[:MOST_LISTED] if new}
    missing = [old for old, new in listed.items() if not new]
    entry = {"name": fault.claim, "column": fault.column, "values": values, "missing": missing}
    return {"map": [{name: part for name, part in entry.items() if part}]} if listed else None
