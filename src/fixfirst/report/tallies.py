"""The changes and the coefficients, boiled down to what a reader can take in."""

from dataclasses import dataclass
from typing import NamedTuple, cast

import polars as pl

from fixfirst.account import Cell, Fate, Instance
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
    cells: int
    instances: list[Instance]


class Drop(NamedTuple):
    why: str
    rows: list[int]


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
    """Those that are not among the account's faults: in the order of authority, then the largest first."""
    told = [f"learned: {fault.pattern.key}" for fault in facts.account.faults]
    found = []
    for (authority, source), own in cells.filter(~pl.col("source").is_in(told)).group_by("authority", "source"):
        lines = own.head(EXAMPLES).select("row", "column", "old", "new").rows()
        shown = [Instance(row, (Cell(name, old, new),), cast(Fate, authority), old) for row, name, old, new in lines]
        found.append(Source(authority, source.partition(": ")[2], own.height, shown))
    return sorted(found, key=lambda s: (list(AUTHORITIES).index(s.authority), -s.cells, s.name))


def sureness(facts: Facts) -> dict[str, int]:
    """By source, the least confidence of its changes in percent. Rounded down, so that no guess reads as certain."""
    least = facts.changes.group_by("source").agg(pl.col("confidence").min())
    return {source: min(99, int(round(100 * confidence, 6))) for source, confidence in least.rows()}


def drops(facts: Facts) -> list[Drop]:
    """The rows that the cleaned table lacks, by who dropped them."""
    sentences = {f"learned: {fault.pattern.key}": fault.pattern.sentence for fault in facts.account.faults}
    by_source = facts.changes.filter(pl.col("column").is_null()).group_by("source").agg("row").sort("source")
    found = []
    for source, rows in by_source.rows():
        authority, _, name = source.partition(": ")
        found.append(Drop(AUTHORITIES[authority] + (f": {sentences.get(source, name)}" if name else ""), rows))
    return found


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
