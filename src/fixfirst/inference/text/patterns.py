"""From the repairs of a table to the patterns that a user sees."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fixfirst.answers import Answers
from fixfirst.arrays import Ints
from fixfirst.channels.text import Candidate, Fault
from fixfirst.inference.text.posterior import Repair
from fixfirst.patterns import Example, Pattern
from fixfirst.priors.cells import Cells, encode
from fixfirst.proposals import ACCEPTED_CONFIDENCE, DEFAULT_CONFIDENCE
from fixfirst.tables.schema import ROW

EXAMPLES = 5
LONGEST_QUOTE = 40


class Column(NamedTuple):
    """The doubtful cells of one column."""

    name: str
    rows: Ints  # their positions in the block
    cases: Ints  # the case of each of them
    texts: list[str]  # this and the rest are by case
    candidates: list[list[Candidate]]
    repairs: list[Repair | None]


class _Case(NamedTuple):
    cells: int
    unchecked: int
    example: Example
    repair: Repair


def describe(
    columns: Iterable[Column], answered: Iterable[Column], table: Cells, scale: float, answers: Answers
) -> list[Pattern]:
    """`answered` holds the repairs of the answered rows. Each row of `table` stands for `scale` rows."""
    numbers = table.block[ROW].to_numpy()
    cases: dict[str, list[_Case]] = defaultdict(list)
    spared: dict[str, set[str]] = defaultdict(set)  # by column: the texts that were questioned and left as they are
    for name, rows, which, texts, _, repairs in columns:
        _, first, counts = np.unique(which, return_index=True, return_counts=True)
        checked = answers.rows[answers.checked[name].to_numpy()]
        unchecked = np.bincount(which, ~np.isin(numbers[rows], checked), len(texts)).astype(int).tolist()
        shown = rows[first]
        for at, (text, repair) in enumerate(zip(texts, repairs, strict=True)):
            if repair:
                example = Example(int(numbers[shown[at]]), name, text or None, repair.value or None)
                cases[repair.pattern].append(_Case(int(counts[at]), unchecked[at], example, repair))
            if not repair or repair.confidence < ACCEPTED_CONFIDENCE or repair.barred:
                spared[name].add(text)
    support = _support(answered, table, answers)
    patterns = [_pattern(key, found, scale, spared, support[key]) for key, found in cases.items()]
    return sorted(filter(None, patterns), key=lambda pattern: (-pattern.rows, pattern.key))


def _support(answered: Iterable[Column], table: Cells, answers: Answers) -> Counter[str]:
    """By pattern, the answered rows in which its repair was the reviewer's."""
    shown = set()
    for column in answered:
        truths = encode(answers.truth, table.schema[column.name]).at(column.rows)
        for row, case, truth in zip(column.rows.tolist(), column.cases.tolist(), truths, strict=True):
            if (repair := column.repairs[case]) and repair.value == truth:
                shown.add((repair.pattern, row))
    return Counter(key for key, _ in shown)


def _pattern(key: str, cases: list[_Case], scale: float, spared: dict[str, set[str]], support: int) -> Pattern | None:
    likely = sorted(
        (case for case in cases if case.repair.confidence >= ACCEPTED_CONFIDENCE), key=lambda case: -case.cells
    )
    if not likely:
        return None
    faults: Counter[Fault] = Counter()
    by_column: Counter[str] = Counter()
    for case in likely:
        faults[case.repair.path[0].candidate.fault] += case.cells
        by_column[case.example.column] += case.cells
    fault, rows = faults.most_common(1)[0][0], round(scale * max(by_column.values()))
    examples = list({case.example[1:3]: case.example for case in likely[: 20 * EXAMPLES]}.values())[:EXAMPLES]
    shown = next(case.example for case in likely if case.repair.path[0].candidate.fault is fault)
    sentence = _sentence(fault, len({each.channel.describe(each) for each in faults}), rows, scale != 1, shown)
    allowed = [case for case in likely if not case.repair.barred]
    sure = [case for case in allowed if case.repair.confidence >= DEFAULT_CONFIDENCE]
    wrong = sum(case.unchecked * case.repair.doubt for case in cases)
    changed, if_accepted = (round(scale * sum(case.unchecked for case in each)) for each in (sure, likely))
    return Pattern(
        key,
        fault.kind or fault.channel.kind,
        tuple(by_column),
        sentence,
        rows,
        tuple(examples),
        rule=_rule(likely, spared),
        support=support,
        changed=changed,
        changed_if_accepted=if_accepted,
        left=round(scale * (wrong - sum(case.unchecked * case.repair.doubt for case in sure))),
    )


def _sentence(fault: Fault, claims: int, rows: int, estimated: bool, example: Example) -> str:
    rounded = round(rows, min(0, 2 - len(str(rows))))
    count = "1 row" if rows == 1 else f"{'about ' * (rounded != rows or estimated)}{rounded:,} rows"
    sentence = f"{fault.channel.describe(fault)}{', or the like,' * (claims > 1)} in {count}"
    before, after = example.before or "", example.after or ""
    if fault.channel.reads or len(before) > LONGEST_QUOTE:
        return sentence
    return f"{sentence}, such as {repr(before) if before else 'an empty cell'}" + (f" for {after!r}" if after else "")


def _rule(cases: Sequence[_Case], spared: dict[str, set[str]]) -> dict[str, list[Any]] | None:
    """The rules of the pattern's faults, each from the repairs that it made."""
    repairs: dict[Fault, dict[str, str]] = defaultdict(dict)
    for case in cases:
        before, candidate = case.repair.path[0]
        alone = candidate.fault.channel.reads or any(
            e.candidate.fault.key != candidate.fault.key for e in case.repair.path
        )
        for before, candidate in case.repair.path[: 1 if alone else None]:
            repairs[candidate.fault][before] = candidate.value
    rule: dict[str, dict[str, Any]] = defaultdict(dict)
    for fault, made in repairs.items():
        for section, entries in (fault.channel.to_rule(fault, made, spared[fault.channel.column]) or {}).items():
            for entry in entries:
                known = rule[section].setdefault(entry["name"], entry)
                if section == "map" and known is not entry:
                    merged = {"values": known.get("values", {}) | entry.get("values", {})}
                    merged["missing"] = [*known.get("missing", ()), *entry.get("missing", ())]
                    known |= {part: listed for part, listed in merged.items() if listed}
    return {section: list(entries.values()) for section, entries in rule.items()} or None
