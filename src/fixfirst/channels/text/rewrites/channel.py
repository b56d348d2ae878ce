"""The channel that proposes what the synthesised steps make of a text."""

import copy
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Self

import numpy as np

from fixfirst.channels.text.base import Candidate, CellChannel, Checked, Fault, Rule, Training, rewriting_rule
from fixfirst.channels.text.rewrites.steps import FUNCTIONS, Function, Step
from fixfirst.channels.text.rewrites.synthesis import all_explanations, synthesise, trial, tried_on
from fixfirst.hyperparameters.text import TEXT, Prior
from fixfirst.priors.cells import Cells
from fixfirst.priors.vocabulary import SHARED, outline

MOST_CARRIED = 12  # steps that are tried in other columns than their own
MOST_SPARED = 20  # exceptions that a general rule may list
_SHARED_TOPICS = ("case", "abbreviation", "misspelling")  # other channels find these too, and the patterns merge


class Rewrites(CellChannel):
    """A step's candidate is as strong as its result suits the column: a text that it has, or the outline of a truth.

    A step that one column's answers showed is tried in the others. So are the harmless ones, with no target.
    """

    kind = "format"

    def __init__(self, table: Cells, column: str, checked: Checked, own: dict[Step, Prior], carried: dict[Step, Prior]):
        self.column, self._own, self._carried = column, own, carried
        self._vocabulary, self._valid, self._outlines = table.vocabulary(column), checked.valid, checked.outlines
        tally, novelty = self._vocabulary.tally, self._vocabulary.novelty
        self._closed = novelty < 2 * TEXT.closed and all(text in tally for text in checked.valid if text)
        self._varied = len(checked.outlines) > 3 or len(self._vocabulary.outlines) > 25
        self._ranges = {step: _range(step, table.cached(_magnitudes, column, step), checked) for step in own | carried}
        self._faults: dict[tuple[Step, str], Fault] = {}
        self._decided: dict[Step, list[str]] = {}

    @classmethod
    def fit(cls, training: Training) -> Iterator[Self]:
        table, checked = training.table, training.checked
        names = [name for name in training.columns if not table.schema[name].numeric]
        steps = {name: synthesise(table, name, checked[name]) for name in names}
        shown = Counter(step for found in steps.values() for step in found)
        priors = dict.fromkeys(shown, TEXT.arbitrary._replace(partial=TEXT.evident.partial))
        for name, found in steps.items():
            priors |= {
                s: TEXT.evident for s in found if s.harmless or (found[s] and _borne_out(s, table, name, checked[name]))
            }
        carried = {s: priors[s] for s in sorted(shown, key=lambda s: (-priors[s].present, -shown[s]))[:MOST_CARRIED]}
        for name in names:
            unprompted = table.cached(_unprompted, name) if table.schema.target is None else []
            tried = {s: TEXT.evident if s.harmless else TEXT.expected for s in unprompted}
            tried |= {s: p for s, p in carried.items() if s.harmless or table.cached(trial, name, s)}
            own = {step: priors[step] for step in steps[name]}
            channel = cls(table, name, checked[name], own, {s: p for s, p in tried.items() if s not in own})
            for step in [step for step in channel._carried if not step.harmless]:
                if not any(channel._carried_ratio(step, *change) for change in table.cached(trial, name, step)):
                    del channel._carried[step]
            if training.decided:
                channel._recall(training)
            if own or channel._carried or channel._decided:
                yield channel

    def for_texts(self, texts: Sequence[str]) -> dict[str, list[Candidate]]:
        found: dict[str, list[Candidate]] = {}
        for step in self._own | self._carried:
            own, harmless, final = step in self._own, step.harmless, step.final
            for text in step.changed(texts):
                for new in filter(None, step.readings(text)):
                    ratio = (
                        TEXT.strong
                        if harmless
                        else self._ratio(text, new)
                        if own
                        else self._carried_ratio(step, text, new)
                    )
                    variety = step.variety(text)
                    if ratio and step.guesses(text) and self._outside(step, new):
                        ratio, variety = min(ratio, TEXT.weak), "outside"
                    if ratio:
                        guard = "" if harmless else self._guard(step, text, new)
                        candidate = Candidate(
                            self._fault(step, variety), new, ratio, guard, step.plausible(text), final
                        )
                        found.setdefault(text, []).append(candidate)
        return found

    def describe(self, fault: Fault) -> str:
        return f"{self.column} {fault.detail.claim}"

    def to_rule(self, fault: Fault, repairs: Mapping[str, str], spared: Collection[str]) -> Rule | None:
        """The step itself, if a rule file can say it and it has few exceptions."""
        step = fault.detail
        exceptions = [] if step.harmless else [text for text in spared if step(text) != text]
        exact = all(step(old) == new == step(new) for old, new in repairs.items())
        if step.sql("") is None or len(exceptions) > MOST_SPARED or not exact:
            return super().to_rule(fault, repairs, spared)
        return rewriting_rule(self.describe(fault), self.column, step.sql, exceptions)

    def shareable(self) -> Self:
        """A step may quote a text, so it is kept only if it changes enough rows."""
        channel, tally = copy.copy(self), self._vocabulary.tally
        kept = {
            s
            for s in self._own | self._carried | self._decided
            if s in FUNCTIONS or sum(tally[t] for t in s.changed(list(tally))) >= SHARED
        }
        channel._own, channel._carried = (
            {s: p for s, p in steps.items() if s in kept} for steps in (self._own, self._carried)
        )
        channel._decided = {step: keys for step, keys in self._decided.items() if step in kept}
        channel._ranges = {step: limits for step, limits in self._ranges.items() if step in kept}
        channel._vocabulary, channel._faults = self._vocabulary.shareable(), {}
        channel._valid = self._valid & channel._vocabulary.tally.keys()
        return channel

    def covers(self, text: str, value: str) -> Iterable[str]:
        return (key for step, keys in self._decided.items() if value in step.readings(text) for key in keys)

    def _recall(self, training: Training) -> None:
        """Later answers may favour another explanation, but the one that was decided on is still among them."""
        for name in training.columns:
            keys = [key for key in training.decided if key.startswith(f"format:{self.column}:")]
            found = all_explanations(training.table, name, training.checked[name]) if keys else {}
            for step in {step: 0 for chains in found.values() for chain in chains for step in chain}:
                own = (self._key(step),) * (name == self.column)
                if decided := [key for key in (f"format:{self.column}:{step.name()}", *own) if key in keys]:
                    self._decided[step] = decided

    def _key(self, step: Step) -> str:
        return f"{step.topic}:{self.column}" if step.topic in _SHARED_TOPICS else f"format:{self.column}:{step.topic}"

    def _fault(self, step: Step, variety: str) -> Fault:
        if (step, variety) not in self._faults:
            prior, alias = self._own.get(step) or self._carried[step], f"format:{self.column}:{step.name()}"
            self._faults[step, variety] = Fault(self, self._key(step), step.name() + variety, prior, step, (alias,))
        return self._faults[step, variety]

    def _guard(self, step: Step, text: str, new: str) -> str:
        """A step may suit just the cells that it turns into a known value, or just those that look wrong."""
        known = self._vocabulary.novelty < TEXT.weak and new in self._vocabulary.tally
        return f"{step.guard(text)}|{known:d}{outline(text) in self._outlines:d}"

    def _ratio(self, text: str, new: str) -> float:
        look, tally = outline(new), self._vocabulary.tally
        if new in tally:
            return TEXT.strong
        if self._closed and (tally.get(text, 1) > 2 or self._vocabulary.novelty < TEXT.closed):
            return TEXT.weak
        if look in self._outlines or (self._varied and (look != outline(text) or look.startswith("…"))):
            return TEXT.strong
        return TEXT.moderate if self._varied or look in self._vocabulary.outlines else TEXT.weak

    def _carried_ratio(self, step: Step, text: str, new: str) -> float:
        tally, shares = self._vocabulary.tally, self._vocabulary.outlines
        if text in self._valid:
            return 0.0
        if tally.get(new, 0) > tally.get(text, 1) or step.topic in ("distinct", "sort"):
            return TEXT.strong / 4
        usual = shares.get(outline(new), 0.0) > max(0.2, shares.get(outline(text), 0.0))
        return TEXT.strong / 8 if usual and outline(text) not in self._outlines else 0.0

    def _outside(self, step: Step, new: str) -> bool:
        limits = self._ranges[step]
        return bool(limits and (place := step.magnitude(new)) is not None and not limits[0] <= place <= limits[1])


def _magnitudes(table: Cells, name: str, step: Step) -> list[float]:
    """Of the texts that need no such step."""
    return [
        m for text in table.cached(tried_on, name) if (m := step.magnitude(text)) is not None and step(text) == text
    ]


def _range(step: Step, magnitudes: list[float], checked: Checked) -> tuple[float, float] | None:
    """Where the column's values lie. The fewer are known, the wider the margin."""
    truths = [m for text in checked.valid if (m := step.magnitude(text)) is not None]
    if (count := len(magnitudes) + len(truths)) < 3:
        return None
    known = [*truths, *(np.quantile(magnitudes, (TEXT.common, 1 - TEXT.common)).tolist() if magnitudes else ())]
    margin = (max(known) - min(known)) * max(TEXT.range_margin, 4 / count)
    return min(known) - margin, max(known) + margin


def _unprompted(table: Cells, name: str) -> list[Step]:
    """The harmless steps that change a text, and those on lists that change only a few of them."""
    texts = list(table.vocabulary(name).typical)
    lists = sum(any(gap in text for gap in ",;|") for text in table.cached(tried_on, name))
    tidying = [s for s in map(Function, ("distinct", "sort")) if 0 < 4 * len(table.cached(trial, name, s)) < lists]
    return [*(step for step in FUNCTIONS if step.harmless and step.changed(texts)), *tidying]


def _borne_out(step: Step, table: Cells, name: str, checked: Checked) -> bool:
    """Does the step turn texts unlike the true ones into texts that the column already has, or has the like of?"""
    vocabulary, changes = table.vocabulary(name), table.cached(trial, name, step)
    better = sum(
        text not in checked.valid
        and (new in vocabulary.tally or (outline(text) not in checked.outlines and outline(new) in vocabulary.outlines))
        for text, new in changes
    )
    return step.topic == "abbreviation" or better > max(1, 0.6 * len(changes))
