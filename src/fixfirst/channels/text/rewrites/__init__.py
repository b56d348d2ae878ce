"""Cells in the wrong format, mended by small programs that are synthesised from the answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b

from fixfirst.channels.text.columns import Checked, Vocabulary, outline
from fixfirst.channels.text.offers import Fault, Offer, Offers, Prior
from fixfirst.channels.text.rewrites.steps import Step
from fixfirst.channels.text.rewrites.synthesis import Formats, synthesise

__all__ = ["Formats", "Rewrites", "learn_rewrites"]

SURE, LIKELY, DOUBTFUL = 200.0, 6.0, 0.3  # odds, by how well the new text suits the column
SUPPORTED = Prior(real=0.15, everywhere=0.6, patchy=0.05)  # the table bears it out: one answer is enough
UNSUPPORTED = Prior(real=0.002, everywhere=0.6, patchy=0.05)  # it takes two, for one may have been mistyped


@dataclass(frozen=True, eq=False)
class Rewrites:
    vocabulary: Vocabulary
    truths: set[str]
    own: dict[Step, Fault]
    carried: dict[Step, Fault]  # learned in other columns

    def offers(self, values: Sequence[str]) -> Offers:
        found: Offers = {}
        for steps, odds_of in ((self.own, self._odds), (self.carried, self._carried_odds)):
            for step, fault in steps.items():
                for text in filter(None, values):
                    if (new := step(text)) != text and new and (odds := SURE if step.harmless else odds_of(text, new)):
                        own = replace(fault, family=fault.family + " apart") if step.stands_apart(text) else fault
                        offer = Offer(own, new, odds, self._guard(step, text, new), final=step.final)
                        found.setdefault(text, []).append(offer)
        return found

    def _guard(self, step: Step, text: str, new: str) -> str:
        """A step may suit just the cells that it turns into a known value, or just those that look wrong."""
        if step.harmless:
            return ""
        known = self.vocabulary.novelty < 0.3 and new in self.vocabulary.tally
        return f"{step.guard(text)}|{known:d}{outline(text) in self._true_outlines:d}"

    def _odds(self, text: str, new: str) -> float:
        look, tally = outline(new), self.vocabulary.tally
        if new not in tally and self._closed and (tally.get(text, 1) > 2 or self.vocabulary.novelty < 0.03):
            return DOUBTFUL / 4
        if new in tally or look in self._true_outlines:
            return SURE
        if self._varied:
            return SURE if look != outline(text) or look.startswith("…") else LIKELY
        return LIKELY if look in self.vocabulary.outlines else DOUBTFUL

    def _carried_odds(self, text: str, new: str) -> float:
        tally, shares = self.vocabulary.tally, self.vocabulary.outlines
        if text in self.truths or (outline(text) in self._true_outlines and tally.get(new, 0) <= tally.get(text, 1)):
            return 0.0
        if tally.get(new, 0) > tally.get(text, 1):
            return SURE / 4
        return SURE / 8 if shares.get(outline(new), 0.0) > max(0.2, shares.get(outline(text), 0.0)) else 0.0

    @cached_property
    def _true_outlines(self) -> set[str]:
        return {outline(text) for text in self.truths}

    @cached_property
    def _closed(self) -> bool:
        """Is every truth so far a text that the table has, in a column of few texts?"""
        return self.vocabulary.novelty < 0.1 and all(text in self.vocabulary.tally for text in self.truths if text)

    @cached_property
    def _varied(self) -> bool:
        return len(self._true_outlines) > 3 or len(self.vocabulary.outlines) > 25


def learn_rewrites(formats: Mapping[str, Formats], checked: Mapping[str, Checked]) -> dict[str, Rewrites]:
    steps = {name: synthesise(formats[name], checked[name]) for name in formats}
    priors = {step: UNSUPPORTED for found in steps.values() for step in found}
    priors |= {
        s: SUPPORTED
        for name, found in steps.items()
        for s, formal in found.items()
        if (formal or s.harmless) and _supported(s, formats[name], checked[name])
    }
    found = {}
    for name, column in formats.items():
        own = {step: _fault(step, name, priors[step]) for step in steps[name]}
        carried = {s: _fault(s, name, prior) for s, prior in priors.items() if s not in own and column.trial(s)}
        if own or carried:
            found[name] = Rewrites(column.vocabulary, checked[name].valid, own, carried)
    return found


def _supported(step: Step, formats: Formats, checked: Checked) -> bool:
    """Does the step turn texts unlike the true ones into texts that the column already has, or has the like of?"""
    vocabulary, trial = formats.vocabulary, formats.trial(step)
    true_outlines = {outline(text) for text in checked.valid}
    better = sum(
        text not in checked.valid
        and (new in vocabulary.tally or (outline(text) not in true_outlines and outline(new) in vocabulary.outlines))
        for text, new in trial
    )
    return step.harmless or better > max(1, 0.6 * len(trial))


def _fault(step: Step, column: str, prior: Prior) -> Fault:
    name = blake2b(repr(step.identity).encode(), digest_size=4).hexdigest()
    return Fault(f"format:{column}:{name}", "format", column, name, prior, f"{column} {step.claim}", step)
