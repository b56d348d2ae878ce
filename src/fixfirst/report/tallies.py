"""The changes and the coefficients, boiled down to what a reader can take in."""

from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from fixfirst.patterns import Example
from fixfirst.report.facts import Facts

EXAMPLES = 3  # of each source
COEFFICIENTS = 12
AUTHORITIES = {"answer": "The reviewer", "rule": "A rule", "learned": "A learned pattern"}


@dataclass(frozen=True)
class Source:
    """The changes that rest on one thing: the reviewer's word, one rule or one pattern."""

    authority: str  # a key of AUTHORITIES
    title: str
    accepted: bool
    cells: int
    least_confidence: float | None
    examples: list[Example]


class Place(NamedTuple):
    column: str
    cells: int
    by_authority: dict[str, int]


class Move(NamedTuple):
    feature: str
    before: float
    after: float


def changed_cells(facts: Facts) -> pl.DataFrame:
    """A dropped row is a change without a column, and is counted apart."""
    authority = pl.col("source").str.split(": ").list.first().alias("authority")
    return facts.changes.filter(pl.col("column").is_not_null()).with_columns(authority)


def sources(facts: Facts, cells: pl.DataFrame) -> list[Source]:
    """In the order of authority, then the largest first."""
    patterns = {f"learned: {pattern.key}": pattern for pattern in facts.patterns}
    examples = pl.struct("row", "column", before="old", after="new").head(EXAMPLES).alias("examples")
    tallied = cells.group_by("authority", "source").agg(pl.len(), pl.col("confidence").min(), examples)
    found = []
    for authority, source, count, confidence, shown in tallied.iter_rows():
        pattern = patterns.get(source)
        title = pattern.sentence if pattern else source.partition(": ")[2]
        accepted = pattern is not None and pattern.decision == "accepted"
        found.append(Source(authority, title, accepted, count, confidence, [Example(**fields) for fields in shown]))
    return sorted(found, key=lambda s: (list(AUTHORITIES).index(s.authority), -s.cells, s.title))


def places(cells: pl.DataFrame) -> list[Place]:
    """The columns in which cells changed, the most changed first."""
    counts: dict[str, dict[str, int]] = {}
    for column, authority, count in cells.group_by("column", "authority").len().iter_rows():
        counts.setdefault(column, dict.fromkeys(AUTHORITIES, 0))[authority] = count
    found = [Place(column, sum(by.values()), by) for column, by in counts.items()]
    return sorted(found, key=lambda place: (-place.cells, place.column))


def moves(facts: Facts) -> list[Move]:
    """The coefficients that moved most. A feature that only one of the two models has counts as 0 in the other."""
    before, after = facts.coefficients_before, facts.coefficients_after
    found = [Move(feature, before.get(feature, 0.0), after.get(feature, 0.0)) for feature in {**before, **after}]
    moved = [move for move in found if move.before != move.after]
    return sorted(moved, key=lambda move: -abs(move.after - move.before))[:COEFFICIENTS]
