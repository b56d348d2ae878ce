"""Patterns held against the cleaned table: a pattern's own examples are guesses, which answers and vetoes overrule."""

from collections.abc import Callable, Iterator, Sequence
from typing import cast

import polars as pl

from fixfirst.account import EMPTY, Account, Cell, Fate, Fault, Instance
from fixfirst.journal.events import Cells
from fixfirst.journal.state import State
from fixfirst.loop.desk import Desk
from fixfirst.loop.people import reviewers
from fixfirst.loop.repairs import list_changes
from fixfirst.loop.results import Results
from fixfirst.loop.texts import to_block
from fixfirst.patterns import Example, Pattern

INSTANCES = 3
MOST_COLUMNS = 3  # a pattern with more has the same fault in each, and one shows it


def account(results: Results, desk: Desk, confidence: float, changes: pl.DataFrame | None = None) -> Account:
    """Unless all the `changes` are given, a table that is larger than its sample is read only for its examples."""
    job, state, patterns = results.job, results.state, results.patterns()

    def found(rows: list[int]) -> list[Cells]:
        return [row.found for row in desk.rows(rows, state)]

    exact = changes is not None or job.sample.height == job.source.height
    if changes is None:
        rows = sorted({example.row for pattern in patterns for example in pattern.examples})
        block = None if exact and patterns else to_block(rows, found(rows), job.schema)
        changes = list_changes(job, results.repairs(confidence), results.dropped(confidence), block)
    return Account(
        results.learning.checkpoint(state).status,
        _faults(patterns, changes, state, found, exact=exact),
        tuple(reviewers(job, state).to_dicts()),
        sum(bool(standing.disputed) for standing in state.standing.values()),
    )


def favoured_class(results: Results) -> str | None:
    """Of two classes, the one that a positive coefficient speaks for. With more, each has its own coefficients."""
    with results.learning.lesson(results.state) as lesson:
        classes = lesson.model(quick=True).encoder.classes
    return classes[1] if len(classes) == 2 else None


def _faults(
    patterns: Sequence[Pattern],
    changes: pl.DataFrame,
    state: State,
    found: Callable[[list[int]], list[Cells]],
    *,
    exact: bool,
) -> tuple[Fault, ...]:
    """`changes` covers the whole table if `exact`, and otherwise the examples' rows. `found` reads rows as loaded.

    A pattern with nothing to show is left out, unless there is a decision on it that might be withdrawn.
    """
    own = [changes.filter(pl.col("source") == f"learned: {pattern.key}") for pattern in patterns]
    examples = [_examples(pattern, made) for pattern, made in zip(patterns, own, strict=True)]
    rows = sorted({example.row for some in examples for example in some})
    loaded = dict(zip(rows, found(rows), strict=True))
    lines = changes.filter(pl.col("row").is_in(rows)).select("row", "column", "new", "source").rows()
    changed = {(row, column): (new, source) for row, column, new, source in lines}

    def instances(pattern: Pattern, some: list[Example]) -> Iterator[Instance]:
        for row, column, before, after in some:
            others = pattern.columns if len(pattern.columns) <= MOST_COLUMNS else ()
            cells = tuple(
                Cell(name, loaded[row][name], changed.get((row, name), (loaded[row][name],))[0])
                for name in dict.fromkeys([column, *others])
            )
            fate: Fate = "kept" if column in state.checked(row) else "left"
            if (row, None) in changed:
                fate = "dropped"
            elif (row, column) in changed:
                fate = cast(Fate, changed[row, column][1].partition(": ")[0])
            if fate != "left" or before not in pattern.vetoed:
                suggested = (after or EMPTY) if fate == "left" and not pattern.decision else None
                yield Instance(row, cells, fate, before, suggested)

    told = [
        Fault(pattern, made.height if exact else pattern.changed, exact, _mixed(list(instances(pattern, some))))
        for pattern, made, some in zip(patterns, own, examples, strict=True)
    ]
    return tuple(fault for fault in told if fault.instances or fault.pattern.decision or fault.pattern.vetoed)


def _mixed(instances: list[Instance]) -> tuple[Instance, ...]:
    """Answers are the evidence, but a decision is about the other rows, so the last place is kept for one of those."""
    unreviewed = [instance for instance in instances if instance.fate not in ("answer", "kept")]
    if unreviewed and unreviewed[0] not in instances[:INSTANCES]:
        return (*instances[: INSTANCES - 1], unreviewed[0])
    return tuple(instances[:INSTANCES])


def _examples(pattern: Pattern, made: pl.DataFrame) -> list[Example]:
    """Its own, then its repairs; each of another row, and those of a value not yet shown first."""
    repairs = made.drop_nulls("column").unique("old", keep="first", maintain_order=True).head(INSTANCES)
    by_row: dict[int, Example] = {}
    for example in [*pattern.examples, *map(Example._make, repairs.select("row", "column", "old", "new").rows())]:
        by_row.setdefault(example.row, example)
    first = {example.before: example for example in reversed(by_row.values())}
    return sorted(by_row.values(), key=lambda example: first[example.before] is not example)
