"""What several answers to one row come to.

Each named reviewer has one vote on the verdict and one on each cell: their latest word. The value with the most votes
stands, and a tie is a dispute. A decision ends the votes before it. So does an answer with no name, since nobody can
tell whose mind it changes; for the same reason, it yields to any answer after it.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, cast

from fixfirst.journal.events import Answer, Cells, Verdict

VERDICT = "_answer"  # stands among the columns for the choice between "ok" and "drop"
Votes = dict[str | None, str | None]  # each reviewer's value


class Said(NamedTuple):
    answer: Answer
    position: int  # of the event that gave it


@dataclass(frozen=True, eq=False)
class Standing:
    """All that trusted reviewers have said of a row, less what was undone."""

    said: tuple[Said, ...]
    set_aside: frozenset[str] = frozenset()

    @cached_property
    def words(self) -> dict[str | None, Cells]:
        """Each reviewer's own last word, whatever the others say. One who cannot tell has no cell and no verdict."""
        words: dict[str | None, Cells] = {}
        for answer, _ in self.said:
            words[answer.by] = (words.get(answer.by, {}) if answer.verdict == "ok" else {}) | stated(answer)
        return words

    @cached_property
    def votes(self) -> dict[str, Votes]:
        """By column, the votes that count."""
        return _votes(answer for answer, _ in self.said if answer.settles or answer.by not in self.set_aside)

    @cached_property
    def disputed(self) -> tuple[str, ...]:
        tied = tuple(name for name, votes in self.votes.items() if len(_leaders(votes)) > 1)
        return (VERDICT,) if VERDICT in tied else tied if self._verdict == "ok" else ()

    @property
    def unsettled(self) -> bool:
        """Does the row need another answer: is it disputed, or answered only by reviewers who were set aside?"""
        return bool(self.disputed) or (not self.votes and any(self.words.get(by) for by in self.set_aside))

    @cached_property
    def answer(self) -> Answer:
        """A disputed cell is not among the checked. A row in which nothing is left stands as skipped."""
        last = self.said[-1].answer
        ruled = next((answer.ruled for answer, _ in self.said if answer.ruled is not None), None)
        if ruled is None:  # format 1 stored each answer already joined to those before it
            return last
        cells = [name for name in self.votes if name != VERDICT and name not in self.disputed]
        checked = {name: _leaders(self.votes[name])[0] for name in cells if self._verdict == "ok"}
        return replace(
            last,
            verdict="skip" if self._verdict == "ok" and not checked else self._verdict,
            checked=checked,
            corrected=any(ruled.get(name, last.found[name]) != text for name, text in checked.items()),
            by=last.by if len(self.words) == 1 else None,
            settles=False,
        )

    def vouchers(self, column: str) -> list[str]:
        """The named reviewers whose value stands."""
        votes = self.votes[column]
        value = _leaders(votes)[0]
        return [by for by in votes if by is not None and votes[by] == value]

    def history(self) -> list[Answer]:
        """Each answer, joined to what its reviewer had said before."""
        answers = (
            Standing(tuple(s for s in self.said[:n] if s.answer.by == said.answer.by))
            for n, said in enumerate(self.said, 1)
        )
        return [each.answer for each in answers]

    def without(self, positions: Collection[int], by: str | None = None) -> Standing:
        """Less what those events said; with a name, only what that reviewer said in them."""
        kept = (s for s in self.said if s.position not in positions or by not in (None, s.answer.by))
        return Standing(tuple(kept), self.set_aside)

    @cached_property
    def _verdict(self) -> Verdict:
        leaders = _leaders(self.votes.get(VERDICT, {}))
        return cast(Verdict, leaders[0]) if len(leaders) == 1 else "skip"


def stated(answer: Answer) -> Cells:
    """The checked cells, and the verdict unless it is to skip."""
    return {} if answer.verdict == "skip" else {VERDICT: answer.verdict} | answer.checked


def _votes(answers: Iterable[Answer]) -> dict[str, Votes]:
    votes: dict[str, Votes] = {}
    for answer in answers:
        overrules = answer.settles or answer.by is None
        if answer.verdict != "ok":
            kept = {} if overrules else votes
            votes = {name: {by: v for by, v in given.items() if by != answer.by} for name, given in kept.items()}
        for name, value in stated(answer).items():
            others = {} if overrules else {by: v for by, v in votes.get(name, {}).items() if by is not None}
            votes[name] = others | {answer.by: value}
    return {name: given for name, given in votes.items() if given}


def _leaders(votes: Votes) -> list[str | None]:
    if len(votes) < 2:
        return list(votes.values())
    counts = Counter(votes.values())
    return [value for value, count in counts.items() if count == max(counts.values())]
