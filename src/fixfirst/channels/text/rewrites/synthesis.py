"""From corrections to the steps that explain them: programming by example, after FlashFill (Gulwani, 2011).

One correction has many explanations, each a short chain of steps. The one kept is that whose steps explain most other
corrections, spoil fewest cells known to be right, turn the column's other cells into what the column is like, and have
the shortest description.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import islice, product

from rapidfuzz.distance import OSA

from fixfirst.channels.text.base import Checked
from fixfirst.channels.text.edits import LOOKALIKES
from fixfirst.channels.text.rewrites.dates import CENTURIES, dates
from fixfirst.channels.text.rewrites.numbers import numbers
from fixfirst.channels.text.rewrites.steps import CASES, FUNCTIONS, Separators, Step
from fixfirst.channels.text.rewrites.substitutions import hunks, layouts, replacements
from fixfirst.evidence.spelling import abbreviates
from fixfirst.hyperparameters.text import TEXT
from fixfirst.priors.cells import Cells
from fixfirst.priors.vocabulary import WORD, as_number, mask, outline, spread

Chain = tuple[Step, ...]

MOST_FIXES = 60  # per column; a format that is worth a step shows among so many
MOST_CHANGES = 4  # different replacements in one cell; more, and it is another text altogether
TRIED_ON = 200  # of the column's texts


def explanations(seen: str, truth: str) -> list[Chain]:
    """Every chain of the grammar that makes this correction."""
    found = list(_direct(seen, truth))
    for function in FUNCTIONS:
        changed = function(seen)
        if changed == truth:
            found.append((function,))
        elif function.function in CASES:
            if function(truth) == truth and (plain := _without_case(seen, truth, function)):
                found += plain
        elif changed != seen and OSA.distance(changed, truth) < OSA.distance(seen, truth):
            found += [(function, *chain) for chain in _direct(changed, truth)]
            found += [(function, other) for other in FUNCTIONS if other(changed) == truth]
    return list(dict.fromkeys(found))


def _without_case(seen: str, truth: str, case: Step) -> list[Chain]:
    reordered = sorted(WORD.findall(case(seen))) == sorted(WORD.findall(truth)) != sorted(WORD.findall(seen))
    if OSA.distance(seen.lower(), truth.lower()) >= OSA.distance(seen, truth) and not reordered:
        return []
    return [(case, *chain) for chain in _direct(case(seen), truth)]


def _direct(seen: str, truth: str) -> Iterator[Chain]:
    lists = [Separators(gap) for gap in sorted({*re.findall(r" ?[,;|/] ?", truth)})]
    for step in (*dates(seen, truth), *numbers(seen, truth), *layouts(seen, truth), *lists):
        if truth in step.readings(seen):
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


def explained(table: Cells, name: str, seen: str, truth: str) -> list[Chain]:
    """The explanations of a correction in a column. Another number, level or letter says nothing about formats."""
    column, vocabulary = table.schema[name], table.vocabulary(name)
    before, after = as_number(seen), as_number(truth)
    if before is not None and after is not None and column.role == "number":
        same = abs(before - after) <= 0.5 * 10 ** -len(truth.partition(".")[2])
        if not same and not (len(seen) == 2 and after - before in CENTURIES):
            return [(step,) for step in numbers(seen, truth) if step.variety(seen) == "plain"]
    elif table.schema.target is not None and vocabulary.common(seen) and vocabulary.common(truth):
        if after is None and (
            outline(seen) == outline(truth) or not (truth.lower() in seen.lower() or column.role == "date")
        ):
            return []
    elif vocabulary.tally.get(seen, 0) <= 2 and OSA.distance(seen, truth) <= 2 and seen.lower() != truth.lower():
        slip = Counter(seen) - Counter(truth) | Counter(truth) - Counter(seen)
        if any(c.isascii() and c.isalpha() for c in slip) and truth in vocabulary.tally and after is None:
            return []
    return explanations(seen, truth)


def trial(table: Cells, name: str, step: Step) -> list[tuple[str, str]]:
    """Some of the column's texts that the step changes, and what it makes of them."""
    return [(text, new) for text in table.cached(tried_on, name) if (new := step(text)) != text]


def tried_on(table: Cells, name: str) -> list[str]:
    """Of the common texts and of the rare ones alike, and one of each outline."""
    typical = list(table.vocabulary(name).typical)
    odd = list({outline(text): text for text in typical}.values())
    return list(dict.fromkeys([*spread(typical, TRIED_ON // 2), *spread(odd, TRIED_ON // 2)]))


def _masks(table: Cells, name: str) -> set[str]:
    return {mask(text) for text in table.vocabulary(name).typical}


def all_explanations(table: Cells, name: str, checked: Checked) -> dict[tuple[str, str], list[Chain]]:
    fixes = spread([(seen, truth) for seen, truth in checked.fixes if seen and truth], MOST_FIXES)
    return {fix: chains for fix in fixes if (chains := table.cached(explained, name, *fix))}


def synthesise(table: Cells, name: str, checked: Checked) -> dict[Step, bool]:
    """The steps, and for each whether a correction shows it plainly, as a change of form and not of content."""
    if not (found := all_explanations(table, name, checked)):
        return {}
    votes = Counter(step for chains in found.values() for step in {step for chain in chains for step in chain})
    tally, right = table.vocabulary(name).tally, spread(sorted(checked.valid - {""}), 30)
    masks = table.cached(_masks, name), {mask(text) for text in right}

    @cache
    def spoilt(step: Step) -> Counter[str]:
        """By guard, the right texts that it would change."""
        return Counter(
            step.guard(text) for text in step.changed(right) if not step.final or (text, text) in checked.pairs
        )

    @cache
    def score(step: Step) -> float:
        changes = [change for change in table.cached(trial, name, step) if change not in found]  # but its examples
        fits = sum((new in tally) + (mask(new) in masks[0]) + (mask(new) in masks[1]) for _, new in changes)
        mended = sum(
            outline(new) in checked.outlines and outline(text) not in checked.outlines for text, new in changes
        )
        fit = fits / (len(changes) + 1) + math.log2(1 + mended) / 4 - any(map(step.miswrites, right))
        return votes[step] - 2 + 2 / (spoilt(step).total() + 1) + TEXT.fit_weight * fit

    chosen: dict[Step, bool] = {}
    for fix, chains in found.items():
        # Any value can be made of any other by some step, so a change of content must recur before it is taken for one.
        formal, support = _changes_form(*fix, checked), {chain: min(votes[s] for s in chain) for chain in chains}
        least = max(max(support.values()) - 2, 1 if formal else 2 + (tally.get(fix[0], 0) > 2))
        rivals = sorted((chain for chain in chains if support[chain] >= least), key=_cost)[:12]
        rivals = [chain for chain in rivals if all(spoilt(s)[s.guard(fix[0])] <= 2 * votes[s] for s in chain)]
        scores = {chain: min(map(score, chain)) - TEXT.cost_weight * _cost(chain) for chain in rivals}
        # Explanations that come close to the best are kept too, if they behave otherwise, for the answers to decide.
        outputs: list[object] = []
        for chain in sorted(rivals, key=lambda chain: -scores[chain]):
            output = [table.cached(trial, name, step) for step in chain]
            if (
                scores[chain] >= max(scores.values()) - 1.2 * TEXT.cost_weight
                and output not in outputs
                and len(outputs) < 3
            ):
                outputs.append(output)
                chosen |= {step: formal or chosen.get(step, False) for step in chain}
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


def _cost(chain: Chain) -> float:
    return sum(step.cost for step in chain)
