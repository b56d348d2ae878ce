"""A learned fault as the user meets it, and the user's decisions about it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple


class Example(NamedTuple):
    row: int
    column: str
    before: str | None
    after: str | None  # None: the cell is wrong, and its true value is not known


@dataclass(frozen=True)
class Pattern:
    """One way in which the table went wrong. `str(pattern)` says it in a sentence.

    Attributes
    ----------
    key
        Its name, which is the same from round to round.
    kind, columns, sentence
        What goes wrong, and where.
    rows
        About how many rows of the table it affects.
    examples
        A few cells, each with `row`, `column`, `before` and `after`.
    support
        The number of answers that show it.
    changed, changed_if_accepted
        The unchecked cells that `cleaned()` changes because of it; and the same, if you accept it.
    left
        About how many of its wrong cells `cleaned()` leaves as they are.
    decision, vetoed
        "accepted", "rejected" or None; and the values for which it was rejected.

    Examples
    --------
    >>> print(pattern, pattern.examples)
    """

    key: str
    kind: str
    columns: tuple[str, ...]
    sentence: str
    rows: int
    examples: tuple[Example, ...] = ()
    decision: Literal["accepted", "rejected"] | None = None
    vetoed: tuple[str, ...] = ()
    rule: Mapping[str, Any] | None = field(default=None, repr=False, compare=False)
    support: int = 0
    changed: int = 0
    changed_if_accepted: int = 0
    left: int = 0

    def __str__(self) -> str:
        return self.sentence

    def to_rule(self) -> Mapping[str, Any] | None:
        """The pattern as a piece of a rule file, such as `{"rule": [{...}]}`; None if no rule can say it."""
        return self.rule


@dataclass(frozen=True)
class Decisions:
    """Keys of patterns. A veto is (key, a cell's text as it stands): that pattern leaves such cells alone."""

    accepted: frozenset[str] = frozenset()
    rejected: frozenset[str] = frozenset()
    vetoes: frozenset[tuple[str, str]] = frozenset()

    def only(self, wanted: Callable[[str], bool]) -> Decisions:
        """Those with a wanted key."""
        accepted, rejected = (frozenset(filter(wanted, keys)) for keys in (self.accepted, self.rejected))
        return Decisions(accepted, rejected, frozenset(veto for veto in self.vetoes if wanted(veto[0])))
