"""From corrections to the steps that explain them.

One correction has many explanations, each a short chain of steps. The one kept is that whose steps explain most other
corrections, spoil fewest cells known to be right, and turn the column's other cells into what the column is like.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, product

from rapidfuzz.distance import OSA

from fixfirst.channels.text.columns import Checked, Vocabulary, as_number, mask, outline, spread
from fixfirst.channels.text.rewrites.dates import dates
from fixfirst.channels.text.rewrites.numbers import numbers
from fixfirst.channels.text.rewrites.steps import CASES, FUNCTIONS, Step
from fixfirst.channels.text.rewrites.substitutions import LOOKALIKES, hunks, layouts, replacements
from fixfirst.evidence.spelling import abbreviates
from fixfirst.tables.schema import Column

Chain = tuple[Step, ...]

MOST_FIXES = 60  # per column; a format that is worth a step shows among so many
MOST_CHANGES = 4  # different replacements in one cell; more, and it is another text altogether
TRIED_ON = 200  # of the column's texts
CLOSE = 0.12  # an explanation that scores within this of the best is kept too, for the answers to decide


def explanations(seen: str, truth: str) -> list[Chain]:
    found = list(_direct(seen, truth))
    for function in FUNCTIONS:
        changed = function(seen)
        if changed == truth:
            found.append((function,))
        elif function.name in CASES:
            if function(truth) == truth and (plain := _without_case(seen, truth, function)):
                found += plain
        elif changed != seen and OSA.distance(changed, truth) < OSA.distance(seen, truth):
            found += [(function, *chain) for chain in _direct(changed, truth)]
            found += [(function, other) for other in FUNCTIONS if other(changed) == truth]
    return list(dict.fromkeys(found))


def _without_case(seen: str, truth: str, case: Step) -> list[Chain]:
    if OSA.distance(seen.lower(), truth.lower()) >= OSA.distance(seen, truth):
        return []
    return [(case, *chain) for chain in _direct(case(seen), truth)]


def _direct(seen: str, truth: str) -> Iterator[Chain]:
    for step in (*dates(seen, truth), *numbers(seen, truth), *layouts(seen, truth)):
        if step(seen) == truth:
            yield (step,)
    for by_character, changes in enumerate(hunks(seen, truth)):
        distinct = {(seen[start:end], new): (start, end, new) for start, end, new in changes}
        if len(distinct) > MOST_CHANGES or sum(end - start for start, end, _ in changes) == len(seen):
            continue
        if by_character and any(
            c.isascii() and c.isalnum() for old, new in distinct.keys() - LOOKALIKES for c in old or new
        ):
            continue
        options = [
            list(replacements(seen, *change)) for change in (changes if len(changes) == 2 else distinct.values())
        ]
        for chain in islice(product(*options), 60):
            text = seen
            for step in dict.fromkeys(chain):
                text = step(text)
            if text == truth:
                yield tuple(dict.fromkeys(chain))


@dataclass(frozen=True, eq=False)
class Formats:
    """What one column shows of its own formats, and the explanations found for it so far."""

    column: Column
    vocabulary: Vocabulary
    modelled: bool  # has the table a target? Then mix-ups between levels are weighed by value, elsewhere
    _explanations: dict[tuple[str, str], list[Chain]] = field(default_factory=dict)
    _trials: dict[Step, list[tuple[str, str]]] = field(default_factory=dict)

    def explain(self, seen: str, truth: str) -> list[Chain]:
        if (seen, truth) not in self._explanations:
            self._explanations[seen, truth] = [] if self._of_no_form(seen, truth) else explanations(seen, truth)
        return self._explanations[seen, truth]

    def recurs(self, text: str) -> bool:
        return self.vocabulary.tally.get(text, 0) > 2

    def trial(self, step: Step) -> list[tuple[str, str]]:
        """Some of the column's texts that the step changes, and what it makes of them."""
        if step not in self._trials:
            self._trials[step] = [(text, new) for text in self._some if (new := step(text)) != text]
        return self._trials[step]

    @cached_property
    def masks(self) -> set[str]:
        return {mask(text) for text in self.vocabulary.typical}

    @cached_property
    def _some(self) -> list[str]:
        """Of the common texts and of the rare ones alike, and one of each outline."""
        typical = list(self.vocabulary.typical)
        odd = list({outline(text): text for text in typical}.values())
        return list(dict.fromkeys([*spread(typical, TRIED_ON // 2), *spread(odd, TRIED_ON // 2)]))

    def _of_no_form(self, seen: str, truth: str) -> bool:
        """Another number, or a stray letter, says nothing about formats."""
        before, after = as_number(seen), as_number(truth)
        if before is not None and after is not None:
            decimals = len(truth.partition(".")[2])
            same = abs(before - after) <= 0.5 * 10**-decimals or (len(seen) == 2 and after - before in (1900, 2000))
            return self.column.role == "number" and not same
        if self.modelled and self.vocabulary.common(seen) and self.vocabulary.common(truth):
            return outline(seen) == outline(truth) or not (truth.lower() in seen.lower() or self.column.role == "date")
        if self.recurs(seen) or OSA.distance(seen, truth) > 2 or seen.lower() == truth.lower():
            return False
        slip = Counter(seen) - Counter(truth) | Counter(truth) - Counter(seen)
        return any(c.isascii() and c.isalpha() for c in slip) and truth in self.vocabulary.tally and after is None


def synthesise(formats: Formats, checked: Checked) -> dict[Step, bool]:
    """The steps, and for each whether a correction shows it plainly, as a change of form and not of content."""
    fixes = spread([(seen, truth) for seen, truth in checked.fixes if seen and truth], MOST_FIXES)
    found = {fix: chains for fix in fixes if (chains := formats.explain(*fix))}
    votes = Counter(step for chains in found.values() for step in {step for chain in chains for step in chain})
    formal = {fix: _changes_form(*fix, checked) for fix in found}
    # Any value can be made of any other by some step, so a change of content must recur before it is taken for one.
    explained = {
        fix: kept
        for fix, chains in found.items()
        if (kept := [c for c in chains if formal[fix] or min(votes[s] for s in c) >= 2 + (formats.recurs(fix[0]))])
    }
    right = spread(sorted(checked.valid - {""}), 30)
    masks = {mask(text) for text in right}
    worth: dict[Step, float] = {}

    def score(step: Step) -> float:
        if step not in worth:
            trial, tally = formats.trial(step), formats.vocabulary.tally
            fits = sum((new in tally) + (mask(new) in formats.masks) + (mask(new) in masks) for _, new in trial)
            spoilt = sum(step(text) != text for text in right)
            worth[step] = votes[step] - 2 * spoilt / (spoilt + 1) + 0.4 * fits / (len(trial) + 1)
        return worth[step]

    chosen: dict[Step, bool] = {}
    for fix, chains in explained.items():
        most = max(min(votes[step] for step in chain) for chain in chains)
        rivals = sorted((c for c in chains if min(votes[s] for s in c) >= most - 2), key=_price)[:12]
        scores = [min(map(score, chain)) - _price(chain) for chain in rivals]
        best = sorted((-s, at) for at, s in enumerate(scores) if s >= max(scores) - CLOSE)
        outputs = [[formats.trial(step) for step in rivals[at]] for _, at in best]
        distinct = [at for place, (_, at) in enumerate(best) if outputs[place] not in outputs[:place]]
        chosen |= {step: formal[fix] or chosen.get(step, False) for at in distinct[:3] for step in rivals[at]}
    return chosen


def _changes_form(seen: str, truth: str, checked: Checked) -> bool:
    """The words are the same, or abbreviated; or the cell was plainly unlike the few outlines that truths have."""
    before, after = (Counter(re.findall(r"[a-z]+|[1-9]\d*", text.lower())) for text in (seen, truth))
    lost, gained = " ".join(before - after), " ".join(after - before)
    if re.sub(r"[\W_]", "", seen.lower()) == re.sub(r"[\W_]", "", truth.lower()) or not (lost or gained):
        return True
    if (lost and gained and (abbreviates(lost, gained) or abbreviates(gained, lost))) or "&" in seen + truth:
        return True
    unlike = outline(seen) not in checked.outlines and not outline(truth).startswith("…")
    return not seen.isascii() or (
        unlike and (len(checked.outlines) <= 3 or not {*mask(seen)} <= {*"".join(checked.outlines)})
    )


def _price(chain: Chain) -> float:
    return sum(step.price for step in chain)
