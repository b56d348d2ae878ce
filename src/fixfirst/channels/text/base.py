"""The protocol of a text channel, and what goes into and comes out of one."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from fixfirst.arrays import Ints, refined
from fixfirst.hyperparameters.text import Prior
from fixfirst.priors.cells import Cells, Encoded
from fixfirst.priors.vocabulary import outline

Rule = Mapping[str, list[dict[str, Any]]]  # a piece of a rule file

SLIPS = "misspelling"  # the family that every channel gives to a slip of the keyboard
MOST_LISTED = 2000  # values in a rule that lists them


class Checked:
    """One column of the answers. A cell that the reviewer did not vouch for has no truth.

    Attributes
    ----------
    pairs : Counter of (seen, truth)
    fixes : list of (seen, truth)
        The distinct corrections.
    valid : set of str
        The texts known to be right somewhere. One that was passed far less often than corrected was overlooked.
    outlines : set of str
        Those of the valid texts.
    """

    def __init__(self, seen: list[str], truth: list[str | None]) -> None:
        self.seen, self.truth = seen, truth
        self.pairs = Counter((old, new) for old, new in zip(seen, truth, strict=True) if new is not None)
        self.fixes = [(old, new) for old, new in self.pairs if old != new]
        corrected = {old: self.pairs[old, new] for old, new in sorted(self.fixes, key=self.pairs.__getitem__)}
        passed = {new for (old, new), count in self.pairs.items() if old == new and 4 * count > corrected.get(old, 0)}
        self.valid = passed | {new for _, new in self.fixes}
        self.outlines = {outline(text) for text in self.valid}


class Rows(NamedTuple):
    """Rows to find candidates for."""

    seen: Callable[[str], Encoded]  # a column as it stands
    settled: Callable[[str], Encoded]  # the same, once the faults that show in a text alone are repaired
    proposed: Callable[[str, str], Sequence[Candidate]] = lambda column, text: ()  # for such faults
    answered: bool = False  # these are the answered rows, so a channel must not tell their truths back


class Training(NamedTuple):
    """What a channel is fitted on."""

    table: Cells
    checked: Mapping[str, Checked]
    columns: Sequence[str]  # those that it may repair
    rows: Rows  # of the table
    decided: Collection[str] = ()  # the keys of the patterns that the user has decided on


@dataclass(frozen=True, eq=False)
class Fault:
    """One way in which one column may have gone wrong."""

    channel: Channel
    key: str  # of its pattern: what it does and where, and nothing that is fitted. Faults with one key are merged
    family: str  # faults of one family vouch for each other, from column to column. One that quotes a text has a ":"
    prior: Prior
    detail: Any = None  # for the channel's own use
    aliases: tuple[str, ...] = ()  # narrower keys, which decisions that are stored in a journal may use
    scope: str = ""  # cells of several columns that are repaired together name one scope
    kind: str = ""  # of its pattern, if not that of its channel

    def of(self, channel: Channel) -> Fault:
        return replace(self, channel=channel)


class Candidate(NamedTuple):
    """A text that a cell may have had."""

    fault: Fault
    value: str
    ratio: float  # P(value) P(seen | value) over the same for the cell as it stands, if the fault is present
    guard: str = ""  # the cells of a column with one family and one guard are a stratum: they stand or fall together
    plausible: bool = False  # could the text as it stands be a real value? Then only an answer on it makes it sure
    final: bool = False  # is `value` past further repair? A date turned twice would be a third date


class Channel(ABC):
    """A model of P(seen | true) for one column."""

    column: str
    kind: str  # of its patterns
    reads: tuple[str, ...] = ()  # the other columns that it looks at

    @classmethod
    @abstractmethod
    def fit(cls, training: Training) -> Iterable[Self]:
        """The channels that the table and the answers suggest."""

    @abstractmethod
    def candidates(self, rows: Rows) -> dict[int, list[Candidate]]:
        """By position, for the rows that have any. Rows that are alike should share one list."""

    @abstractmethod
    def describe(self, fault: Fault) -> str:
        """The pattern's sentence, less the count and the example."""

    def to_rule(self, fault: Fault, repairs: Mapping[str, str], spared: Collection[str]) -> Rule | None:
        """A rule that makes these repairs and others like them, but leaves the `spared` texts; None if none can."""
        return None

    @abstractmethod
    def shareable(self) -> Self:
        """A copy that holds no text that fewer than `SHARED` rows have."""

    def covers(self, text: str, value: str) -> Iterable[str]:
        """The decided keys that once made this repair, though the channel no longer proposes it."""
        return ()


class CellChannel(Channel):
    """A channel whose faults show in a cell's text alone."""

    @abstractmethod
    def for_texts(self, texts: Sequence[str]) -> dict[str, list[Candidate]]:
        """The candidates of those of the distinct texts that have any."""

    def candidates(self, rows: Rows) -> dict[int, list[Candidate]]:
        texts, codes = cells = rows.seen(self.column)
        found = self.for_texts(texts)
        at = np.flatnonzero(np.array([text in found for text in texts])[codes])
        return {row: found[text] for row, text in zip(at.tolist(), cells.at(at), strict=True)}

    def to_rule(self, fault: Fault, repairs: Mapping[str, str], spared: Collection[str]) -> Rule | None:
        """The values one by one."""
        listed = [(old, new) for old, new in repairs.items() if old and old not in spared][:MOST_LISTED]
        parts = {"values": {old: new for old, new in listed if new}, "missing": [old for old, new in listed if not new]}
        entry = {"name": self.describe(fault), "column": self.column, **{k: part for k, part in parts.items() if part}}
        return {"map": [entry]} if listed else None


def by_context(rows: Ints, codes: Sequence[Ints], find: Callable[[int], list[Candidate]]) -> dict[int, list[Candidate]]:
    """The candidates of these rows. `find` is called on one row of those that agree in all of the `codes`."""
    contexts, firsts = refined(np.zeros(len(rows), np.int64), [column[rows] for column in codes])
    found = [find(row) for row in rows[firsts].tolist()]
    return {row: found[at] for row, at in zip(rows.tolist(), contexts.tolist(), strict=True) if found[at]}


def rewriting_rule(name: str, column: str, sql: Callable[[str], str], spared: Collection[str] = ()) -> Rule:
    """A rule that puts an expression of a cell's text in its place."""
    from fixfirst.rules.sql import identifier, literal  # the SQL parser is slow to load

    cell = f"raw({identifier(column)})"
    check = f"coalesce({sql(cell)}, {cell}) = {cell}"
    check += f" OR {cell} IN ({', '.join(map(literal, sorted(spared)))})" if spared else ""
    return {"rule": [{"name": name, "check": check, "repair": {column: [sql(cell)]}, "otherwise": "keep"}]}
