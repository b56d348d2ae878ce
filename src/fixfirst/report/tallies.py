"""The changes and the coefficients, boiled down to what a reader can take in."""

from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from fixfirst.patterns import Example
from fixfirst.report.facts import Facts

EXAMPLES = 3  # of each source
COEFFICIENTS = 12
NEGLIGIBLE = 5e-4  # a coefficient that would be printed as zero
AUTHORITIES = {"answer": "The reviewer", "rule": "A rule", "learned": "A learned pattern"}


@dataclass(frozen=True)
class Source:
    """The changes that rest on one thing: the reviewer's word, one rule or one pattern."""

    authority: str  # a key of AUTHORITIES
    name: str  # of the rule, or the key of the pattern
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
    patterns = {("learned", pattern.key): pattern for pattern in facts.patterns}
    examples = pl.struct("row", "column", before="old", after="new").head(EXAMPLES).alias("examples")
    tallied = cells.group_by("authority", "source").agg(pl.len(), pl.col("confidence").min(), examples)
    found = []
    for authority, source, count, confidence, shown in tallied.iter_rows():
        name = source.partition(": ")[2]
        pattern = patterns.get((authority, name))
        title = pattern.sentence if pattern else name
        accepted = pattern is not None and pattern.decision == "accepted"
        found.append(
            Source(authority, name, title, accepted, count, confidence, [Example(**fields) for fields in shown])
        )
    return sorted(found, key=lambda s: (list(AUTHORITIES).index(s.authority), -s.cells, s.title))


def places(cells: pl.DataFrame) -> list[Place]:
    """The columns in which cells changed, the most changed first."""
    counts: dict[str, dict[str, int]] = {}
    for column, authority, count in cells.group_by("column", "authority").len().iter_rows():
        counts.setdefault(column, dict.fromkeys(AUTHORITIES, 0))[authority] = count
    found = [Place(column, sum(by.values()), by) for column, by in counts.items()]
    return sorted(found, key=lambda place: (-place.cells, place.column))


def moves(facts: Facts) -> list[Move]:
    """The coefficients that moved most, of those that the model still has."""
    before, after = facts.coefficients_before, facts.coefficients_after
    found = [Move(feature, before.get(feature, 0.0), weight) for feature, weight in after.items()]
    moved = [move for move in found if min(abs(move.after), abs(move.after - move.before)) >= NEGLIGIBLE]
    return sorted(moved, key=lambda move: -abs(move.after - move.before))[:COEFFICIENTS]


def vanished(facts: Facts) -> list[str]:
    """The features that lost all their weight, the heaviest first. Mostly typos, they would crowd out `moves`."""
    before, after = facts.coefficients_before, facts.coefficients_after
    gone = [feature for feature in before if abs(after.get(feature, 0.0)) < NEGLIGIBLE <= abs(before[feature])]
    return sorted(gone, key=lambda feature: -abs(before[feature]))
