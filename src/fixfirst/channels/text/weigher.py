"""The one place that decides what a cell should say: P(true value | rest of row) * P(what we see | true value).

A cell is first *read*: the offers made for its text compete with the text itself. Each reading is then put to the rows
that share a key with it. At both stages an offer counts for as much as the answers have shown its fault to deserve.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from rapidfuzz.distance import OSA

from fixfirst.channels.text.columns import Checked, is_gap
from fixfirst.channels.text.offers import Fault, Offer, ValueFaults
from fixfirst.channels.text.polls import Poll
from fixfirst.channels.text.trust import Outcome, Trust, Unit, unit
from fixfirst.patterns import Decisions

SURE = 0.9  # the confidence from which a repair is made by default
MOST_STEPS = 3  # faults in one cell
LEAST_CHANCE = 0.02
MOST_LIFT = 100.0  # that a row's group gives to the odds of a slip
MOST_KEPT = 300_000  # texts
CONTRADICTED = 0.3  # what is left of a vote's weight when the row's other key speaks for the cell
PASSED = 0.02  # what is left of the odds of a slip, in a text that the reviewer has confirmed elsewhere
OVERRULED = 0.15  # the weight of a wrong reading in a cell that a vote had to mend anyway


class Case(NamedTuple):
    """All that matters about a cell. Many cells are one case."""

    text: str
    groups: tuple[int, ...] = ()  # its group in each of the column's polls; 0 if it has none to be trusted
    vouched: tuple[bool, ...] = ()
    placed: tuple[Offer, ...] = ()  # offers that come from the row's other cells


class Verdict(NamedTuple):
    value: str
    confidence: float
    doubt: float
    fault: Fault
    barred: bool  # the user has turned this repair down


Readings = dict[str, tuple[float, Fault]]  # the chance of each other text, and the fault behind it


@dataclass(frozen=True, eq=False)
class Reader:
    """The offers for a column's texts, from every kind of fault that shows in the text alone."""

    kinds: Sequence[ValueFaults]
    known: dict[str, Sequence[Offer]] = field(default_factory=dict, init=False)

    def prepare(self, texts: Iterable[str], steps: int = MOST_STEPS) -> None:
        """The kinds work fastest on many texts at once."""
        fresh = [text for text in dict.fromkeys(texts) if text not in self.known]
        if not fresh:
            return
        found: dict[str, Sequence[Offer]] = dict.fromkeys(fresh, ())
        for kind in self.kinds:
            for text, offers in kind.offers(fresh).items():
                found[text] = [*found[text], *offers]
        self.known.update(found)
        if steps > 1:
            self.prepare((o.value for offers in found.values() for o in offers if not o.final), steps - 1)

    def offers(self, text: str) -> Sequence[Offer]:
        if (offers := self.known.get(text)) is None:
            self.prepare([text])
            return self.offers(text)
        return offers

    def leads(self, text: str, offer: Offer, truth: str, steps: int = MOST_STEPS) -> bool:
        """Is the offer the truth, or a step toward it from which other offers reach it?"""
        if offer.value == truth or offer.final or steps == 1:
            return offer.value == truth
        nearer = OSA.distance(offer.value, truth) < OSA.distance(text, truth)
        return nearer and any(self.leads(offer.value, o, truth, steps - 1) for o in self.offers(offer.value))


@dataclass(frozen=True, eq=False)
class Weigher:
    """For one column."""

    reader: Reader
    checked: Checked
    trust: Trust
    decisions: Decisions
    polls: Sequence[Poll] = ()
    _readings: dict[tuple[str, int], Readings] = field(default_factory=dict, init=False)

    def tidy(self) -> None:
        """Between blocks, so that what is remembered does not grow with the table."""
        if len(self.reader.known) > MOST_KEPT:
            self.reader.known.clear()
            self._readings.clear()

    def settle(self, text: str) -> str:
        """The text that a cell votes with, and is grouped by."""
        for value, (chance, fault) in self._read(text).items():
            if chance > 0.5 and not self._barred(text, value, fault):
                text = value
                break
        return "" if is_gap(text) or text in self._stand_ins else text

    def weigh(self, case: Case) -> Verdict | None:
        in_context = case.placed or (any(case.groups) and any(o.accidental for o in self.reader.offers(case.text)))
        readings = self._compete(case.text, self._offers(case), MOST_STEPS) if in_context else self._read(case.text)
        chances = {value: chance for value, (chance, _) in readings.items()}
        chances[case.text] = 1 - sum(chances.values())
        faults = {value: fault for value, (_, fault) in readings.items()}
        for reading, weight in list(chances.items()) if any(case.groups) else ():
            if weight > LEAST_CHANCE and (ballots := self._ballots(case, reading, informed=True)):
                for value, (chance, fault) in self._elect(*ballots).items():
                    if weight * chance > chances.get(value, 0.0) or value not in faults:
                        faults[value] = fault
                    chances[reading] -= weight * chance
                    chances[value] = chances.get(value, 0.0) + weight * chance
        doubt = 1 - chances.pop(case.text)
        if doubt < LEAST_CHANCE:
            return None
        value = max(chances, key=chances.__getitem__)
        return Verdict(value, chances[value], doubt, faults[value], self._barred(case.text, value, faults[value]))

    def outcomes(self, case: Case, truth: str, cells: int) -> Iterator[Outcome]:
        """How the offers for an answered cell fared. Its group's result is taken without the reviewer's word."""
        offers = self._offers(case, blind=True)
        explained = truth == case.text or any(self.reader.leads(case.text, offer, truth) for offer in offers)
        weight = cells if explained or not any(case.groups) else cells * OVERRULED
        for own in _by_unit(offers):
            right = next((offer for offer in own if self.reader.leads(case.text, offer, truth)), None)
            times = 1 if own[0].accidental else weight
            yield Outcome(right or own[0], right is not None, sum(offer.odds for offer in own), times)
        moved = any(offer.value == truth for offer in case.placed)
        if not moved and (ballots := self._ballots(case, self.settle(case.text), informed=False)):
            right = next((offer for offer in ballots[0] if offer.value == truth), None)
            yield Outcome(right or ballots[0][0], right is not None, sum(offer.odds for offer in ballots[0]), cells)

    def questions(self, case: Case) -> Iterator[tuple[Unit, float, float]]:
        """What an answer on this cell would help to settle: a unit, how unsure it is, and the chance that it claims."""
        ballots = self._ballots(case, self.settle(case.text), informed=True)
        for own in _by_unit([*self._offers(case), *(ballots[0] if ballots else ())]):
            claimed = sum(offer.odds for offer in own)
            yield unit(own[0]), self.trust.belief(own[0]).unsure, claimed / (1 + claimed)

    def _offers(self, case: Case, *, blind: bool = False) -> list[Offer]:
        offers = self.reader.offers(case.text)
        if claimed := sum(offer.odds for offer in offers if offer.accidental):
            passed = PASSED if not blind and case.text in self.checked.valid else 1.0
            # A true exception resembles its group too, so the group may only add to a doubt that the text has raised.
            most = min(max(1000 * claimed, 3.0), MOST_LIFT)
            offers = [
                o._replace(odds=o.odds * passed * self._lift(case, o.value, most)) if o.accidental else o
                for o in offers
            ]
        return [*offers, *case.placed]

    def _lift(self, case: Case, value: str, most: float) -> float:
        """How much likelier the row's groups make `value` than the cell's own text. Keys overlap, hence a mean."""
        groups = [(poll, group) for poll, group in zip(self.polls, case.groups, strict=False) if group]
        if not groups:
            return 1.0
        own = self.settle(case.text)
        new, old = (sum(min(p.lift(g, text, own), most) for p, g in groups) for text in (value, case.text))
        return new / old

    def _read(self, text: str, steps: int = MOST_STEPS) -> Readings:
        if not self.reader.offers(text):
            return {}
        if (text, steps) not in self._readings:
            self._readings[text, steps] = self._compete(text, self._offers(Case(text)), steps)
        return self._readings[text, steps]

    def _compete(self, text: str, offers: list[Offer], steps: int) -> Readings:
        """Faults that lead to one value are one explanation; those that lead to different values are rivals."""
        odds: Readings = {}
        for own in _by_unit(offers):
            chances = self._believed(own)
            against = 1 - sum(chances) + 1e-9
            for offer, chance in zip(own, chances, strict=True):
                if chance < LEAST_CHANCE / 4:
                    continue
                further = self._read(offer.value, steps - 1) if steps > 1 and not offer.final else {}
                ends = {
                    v: share for v, (share, f) in further.items() if v != text and not self._barred(offer.value, v, f)
                }
                if text in further and further[text][1].kind == "format" and offer.fault.kind != "format":
                    chance *= 1 - further[text][0]  # the answers show that it is the commoner text that is wrong
                for value, share in {**ends, offer.value: 1 - sum(ends.values())}.items():
                    if share * chance / against > odds.get(value, (0.0,))[0]:
                        odds[value] = share * chance / against, offer.fault
        total = 1 + sum(weight for weight, _ in odds.values())
        return {value: (weight / total, fault) for value, (weight, fault) in odds.items()}

    def _ballots(self, case: Case, reading: str, *, informed: bool) -> tuple[list[Offer], float] | None:
        """The offers of the poll that objects most strongly to a reading, and what the other polls leave of them."""
        text = "" if is_gap(reading) or reading in self._stand_ins else reading
        strongest: list[Offer] = []
        weight = 1.0
        for poll, group, vouched in zip(self.polls, case.groups, case.vouched, strict=False):
            if not group:
                continue
            offers = poll.offers(group, text, vouched=vouched, informed=informed)
            if offers and (not strongest or offers[0].odds > strongest[0].odds):
                strongest = offers
            elif not offers and poll.standing(group).votes.get(poll.cells.code(text), 0) > 1:
                weight = CONTRADICTED
        if weight < 1 and strongest:
            strongest = [o._replace(guard="contradicted") for o in strongest]
        return (strongest, weight) if strongest else None

    def _elect(self, offers: list[Offer], weight: float) -> Readings:
        chances = self._believed(offers)
        return {o.value: (weight * chance, o.fault) for o, chance in zip(offers, chances, strict=True) if chance}

    def _believed(self, own: list[Offer]) -> list[float]:
        belief, claimed = self.trust.belief(own[0]), sum(offer.odds for offer in own)
        return [belief.chance(offer.odds, claimed) for offer in own]

    def _barred(self, text: str, value: str, fault: Fault) -> bool:
        """A repair that was turned down is not made under another pattern's name either."""
        rejected, vetoes = self.decisions.rejected, self.decisions.vetoes
        if not rejected and not vetoes:
            return False
        keys = {fault.key, *(offer.fault.key for offer in self.reader.offers(text) if offer.value == value)}
        return any(key in rejected or (key, text) in vetoes for key in keys)

    @cached_property
    def _stand_ins(self) -> set[str]:
        """Texts that the reviewer has replaced with several different values, and never passed."""
        seen = [text for text, _ in self.checked.fixes if text not in self.checked.valid]
        return {text for text in seen if seen.count(text) > 2}


def _by_unit(offers: Sequence[Offer]) -> Iterable[list[Offer]]:
    units: dict[tuple[str, str], list[Offer]] = {}
    for offer in offers:
        units.setdefault((offer.fault.family, offer.guard), []).append(offer)
    return units.values()
