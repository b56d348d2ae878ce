"""The one place that decides what a cell should say.

First the candidates for a cell's text compete with the text itself; a cell may hold several faults, so each candidate
has candidates in turn. Then the candidates that come from the rest of the row take their share of what is left.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import OSA

from fixfirst.channels.text import SLIPS, Candidate, Channel, Rows
from fixfirst.hyperparameters.text import TEXT
from fixfirst.inference.text.calibration import Calibration, Outcome, by_stratum, stratum
from fixfirst.patterns import Decisions
from fixfirst.priors.cells import Encoded
from fixfirst.priors.vocabulary import outline

MOST_STEPS = 6  # faults in one cell
MOST_KEPT = 300_000  # texts


class Edge(NamedTuple):
    """One fault undone."""

    before: str
    candidate: Candidate


class Repair(NamedTuple):
    value: str
    confidence: float
    doubt: float
    path: tuple[Edge, ...]
    pattern: str  # its key
    barred: bool  # the user has turned it down


Likely = tuple[Candidate, float, float]  # with its probability, and its odds against the text as it stands
Distribution = dict[str, tuple[float, tuple[Edge, ...]]]  # the probability of each other text, and the way to it


@dataclass(frozen=True, eq=False)
class Proposer:
    """The candidates for a column's texts, from every channel that looks at a text alone."""

    column: str
    channels: Sequence[Channel]
    _known: dict[str, Sequence[Candidate]] = field(default_factory=dict, init=False)

    def __getstate__(self) -> dict[str, object]:
        return {"column": self.column, "channels": self.channels, "_known": {}}

    def prepare(self, texts: Iterable[str]) -> None:
        """Channels work fastest on many texts at once."""
        if len(self._known) > MOST_KEPT:  # so that memory does not grow with the table
            self._known.clear()
        if fresh := [text for text in dict.fromkeys(texts) if text not in self._known]:
            cells = Encoded(fresh, np.arange(len(fresh)))
            self._known.update(dict.fromkeys(fresh, ()))
            for channel in self.channels:
                for at, candidates in channel.candidates(Rows(lambda _: cells, lambda _: cells)).items():
                    self._known[fresh[at]] = [*self._known[fresh[at]], *candidates]

    def __getitem__(self, text: str) -> Sequence[Candidate]:
        if text not in self._known:
            self.prepare([text])
        return self._known[text]

    def outcomes(self, row: int, text: str, truth: str) -> Iterable[Outcome]:
        """How the candidates for an answered cell fared, along the way from its text to its truth."""
        outcomes: dict[object, Outcome] = {}
        for _ in range(MOST_STEPS):
            right = [candidate for candidate in self[text] if self.leads(text, candidate, truth)]
            for outcome in scored(row, self[text], right):
                outcomes.setdefault(outcome.stratum, outcome)
            best = min(right, key=lambda candidate: OSA.distance(candidate.value, truth), default=None)
            if best is None or best.final or best.value == truth:
                break
            text = best.value
        return outcomes.values()

    def leads(self, text: str, candidate: Candidate, truth: str) -> bool:
        """Is it the truth, or on a shortest way to it, or nearer and one candidate short of it?"""
        if candidate.value == truth or candidate.final or text == truth:
            return candidate.value == truth
        before, after = OSA.distance(text, truth), OSA.distance(candidate.value, truth)
        if after + OSA.distance(text, candidate.value) == before and 2 * after < len(truth):
            return True
        return after < before and any(other.value == truth for other in self[candidate.value])


def scored(row: int, candidates: Sequence[Candidate], right: Sequence[Candidate]) -> Iterator[Outcome]:
    for own, rivals in by_stratum(candidates).items():
        ratio = sum(candidate.ratio for candidate in rivals if candidate in right)
        yield Outcome(row, own, ratio, sum(candidate.ratio for candidate in rivals))


@dataclass(frozen=True, eq=False)
class Posterior:
    """Of one column's cells."""

    proposer: Proposer
    calibration: Calibration
    decisions: Decisions
    completeness: dict[str, float]  # by pattern: the probability that a cell that it mends has no unknown fault besides
    vouched: bool = True  # has the reviewer checked this column? If not, no repair in it is sure
    selected: frozenset[str] = frozenset()  # the outlines of the truths, if only wrong cells have come back
    _likelies: dict[str, list[Likely]] = field(default_factory=dict, init=False)
    _distributions: dict[tuple[str, int], Distribution] = field(default_factory=dict, init=False)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_distributions": {}, "_likelies": {}}

    def prepare(self, texts: Sequence[str]) -> list[bool]:
        """Find the candidates of many texts at once, and of their likely candidates. Says which texts have any."""
        if len(self._likelies) > MOST_KEPT:
            self._likelies.clear()
            self._distributions.clear()
        self.proposer.prepare(texts)
        doubted = [bool(self.proposer[text]) for text in texts]
        level = [t for t, doubt in zip(texts, doubted, strict=True) if doubt and t not in self._likelies]
        for _ in range(MOST_STEPS - 1):
            level = list({c.value: 0 for text in level for c, _, _ in self._likely_for(text) if not c.final})
            self.proposer.prepare(level)
            level = [text for text in level if text not in self._likelies and self.proposer[text]]
        return doubted

    def settle(self, texts: Sequence[str]) -> list[str]:
        """The texts that cells vote with, and are grouped by."""
        settled = list(texts)
        for at in np.flatnonzero(self.prepare(texts)).tolist():
            for value, (probability, path) in self._distribution(texts[at], MOST_STEPS).items():
                if probability > 0.5 and not self._attributed(texts[at], value, path, ())[1]:
                    settled[at] = value
        return settled

    def completed(self, fixes: Sequence[tuple[str, str]]) -> Posterior:
        """With the completeness of each pattern: of the corrections that it begins, the share that it ends."""
        begun, ended = Counter[str](), Counter[str]()
        self.prepare([seen for seen, _ in fixes])
        for seen, truth in fixes:
            for value, (probability, path) in self._distribution(seen, MOST_STEPS).items():
                if probability > 0.5 and (value == truth or self.proposer.leads(seen, path[0].candidate, truth)):
                    begun[path[0].candidate.fault.key] += 1
                    ended[path[0].candidate.fault.key] += value == truth
        return replace(self, completeness={key: (ended[key] + 2) / (count + 2) for key, count in begun.items()})

    def repair(self, text: str, from_row: Sequence[Candidate]) -> Repair | None:
        """The likeliest other text of a cell, given the candidates that the rest of its row suggests."""
        found = self._distribution(text, MOST_STEPS)
        found = {
            value: (p * self.completeness.get(path[0].candidate.fault.key, 1.0), path)
            for value, (p, path) in found.items()
        }
        doubt = sum(p for p, _ in self._distribution(text, MOST_STEPS).values())
        if from_row:
            beside = self._compete(text, self._likely(from_row), 1)
            left = 1 - sum(p for p, _ in beside.values())
            doubt, own = 1 - left * (1 - doubt), found
            found = {value: (left * p, path) for value, (p, path) in own.items()}
            for value, (p, path) in beside.items():
                before, way = own.get(value, (0.0, ()))
                found[value] = (
                    p + left * before,
                    way if before > 0.5 and self._tested(way) >= self._tested(path) else path,
                )
        if doubt < TEXT.negligible or not found:
            return None
        value = max(found, key=lambda value: found[value][0])
        confidence, path = found[value]
        pattern, barred = self._attributed(text, value, path, from_row)
        if barred and len(path) > 1 and not (first := self._attributed(text, path[0].candidate.value, path[:1], ()))[1]:
            value, path, (pattern, barred) = path[0].candidate.value, path[:1], first  # the first fault is still undone
        if confidence > TEXT.suggested and not self._tested(path):
            confidence = TEXT.suggested
        return Repair(value, confidence, doubt, path, pattern, barred)

    def _distribution(self, text: str, steps: int) -> Distribution:
        if (text, steps) not in self._distributions:
            if not (likely := self._likely_for(text)):
                return {}
            if len(likely) > 1 and steps > 1:
                # Faults that can be undone in either order are no rivals. The largest likely change goes first.
                first = max(likely, key=lambda each: (each[1] > 0.5) * OSA.distance(text, each[0].value))
                if first[1] > 0.5 and not first[0].final:
                    later = {
                        c.fault.family: p for c, p, _ in sorted(self._likely_for(first[0].value), key=lambda e: e[1])
                    }
                    own = stratum(first[0])
                    likely = [
                        each
                        for each in likely
                        if each[0].value == first[0].value
                        or 2 * later.get(each[0].fault.family, 0.0) < each[1]
                        or stratum(each[0]) == own
                    ]
            self._distributions[text, steps] = self._compete(text, likely, steps)
        return self._distributions[text, steps]

    def _likely_for(self, text: str) -> list[Likely]:
        if text not in self._likelies:
            self._likelies[text] = self._likely(self.proposer[text])
        return self._likelies[text]

    def _likely(self, candidates: Sequence[Candidate]) -> list[Likely]:
        """Those that are worth following."""
        found = []
        for own, rivals in by_stratum(candidates).items():
            probabilities = self.calibration.probabilities(own, rivals)
            against = 1 - sum(probabilities) + 1e-9
            found += [(c, p, p / against) for c, p in zip(rivals, probabilities, strict=True) if p > TEXT.negligible]
        return found

    def _compete(self, text: str, likely: Sequence[Likely], steps: int) -> Distribution:
        """Faults that lead to one value are one explanation; those that lead to different values are rivals."""
        odds: dict[str, float] = {}
        ways: dict[str, tuple[tuple[bool, float], tuple[Edge, ...]]] = {}
        for candidate, _, own in likely:
            further = self._distribution(candidate.value, steps - 1) if steps > 1 and not candidate.final else {}
            if text in further:  # the answers may show that it is the commoner text that is wrong
                own *= 1 - further[text][0] * (further[text][0] > own / (1 + own))
            ends = {value: way for value, way in further.items() if value != text}
            ends[candidate.value] = 1 - sum(share for share, _ in ends.values()), ()
            for value, (share, rest) in ends.items():
                odds[value] = max(odds.get(value, 0.0), share * own)
                path = (Edge(text, candidate), *rest)
                # Of the ways that are likely enough, the first that has been tested names the repair.
                merit = share * own > 1 and self._tested(path), min(share * own, 1.0)
                if value not in ways or merit > ways[value][0]:
                    ways[value] = merit, path
        total = 1 + sum(odds.values())
        return {value: (each / total, ways[value][1]) for value, each in odds.items()}

    def _tested(self, path: Sequence[Edge]) -> bool:
        """Rows that came back only because they were wrong do not show that a text like the truths is always wrong."""
        if self.selected and outline(path[0].before) in self.selected and path[0].candidate.fault.family != SLIPS:
            return False
        return self.vouched and all(self.calibration.tested(edge.candidate) for edge in path)

    def _attributed(
        self, text: str, value: str, path: Sequence[Edge], from_row: Sequence[Candidate]
    ) -> tuple[str, bool]:
        """The key of a repair's pattern, and whether the user has turned it down.

        A decision holds for every cell that its pattern would repair, whichever pattern explains the cell best.
        """
        key, decisions = path[0].candidate.fault.key, self.decisions
        if not (decisions.accepted or decisions.rejected or decisions.vetoes):
            return key, False
        rivals = [*self.proposer[text], *from_row]
        values = {value, path[0].candidate.value}
        claims = [*(edge.candidate for edge in path), *(c for c in rivals if c.value in values)]
        claims += [candidate for candidate, probability, _ in self._likely(rivals) if probability > 0.5]
        keys = [each for claim in claims for each in (*claim.fault.aliases, claim.fault.key)]
        keys += [
            each for channel in self.proposer.channels for new in sorted(values) for each in channel.covers(text, new)
        ]
        if refused := [each for each in keys if each in decisions.rejected or (each, text) in decisions.vetoes]:
            return refused[0], True
        vetoed = {each for each, _ in decisions.vetoes}
        return next((each for each in keys if each in decisions.accepted or each in vetoed), key), False
