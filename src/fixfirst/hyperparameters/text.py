"""The tuning constants of the text stage. `docs/repairs.md` shows where each enters."""

from dataclasses import dataclass
from typing import NamedTuple


class Prior(NamedTuple):
    """What to expect of a family of faults before any answer."""

    present: float  # the probability that the table has it at all
    partial: float = 0.05  # if so, the probability that it holds for only a share of the cells that look alike


@dataclass(frozen=True)
class TextHyperparameters:
    """Limits on time and memory, which do not change what is learned from a small table, stay beside their code."""

    # Priors of a family of faults, by what speaks for it before any answer.
    evident: Prior = Prior(0.15)  # the table bears it out: one answer makes it likely
    expected: Prior = Prior(0.02)  # tables often have it
    arbitrary: Prior = Prior(0.002, 0.2)  # one answer suggested it, and may have been mistyped
    unlikely: Prior = Prior(1e-4, 0.95)  # most likely one of many values behind the same text

    # Likelihood ratios of the channels that have no generative model, by how well a candidate suits its column.
    strong: float = 200.0
    moderate: float = 6.0
    weak: float = 0.3

    # Calibration.
    scales: tuple[float, float, float] = (0.05, 1.0, 5.0)  # by which a stratum's likelihood ratios may be off
    shares: tuple[float, ...] = (0.15, 0.5, 0.8)  # of its cells, that a partial fault may strike
    universal: float = 0.7  # the probability that a fault holds in every stratum, if it is not partial
    leak: float = 0.02  # the probability that a stratum departs from its family
    fluke: float = 0.005  # an answer agrees with a candidate of a fault that is not there
    oversight: float = 0.03  # a reviewer leaves a fault in, or mistypes its repair
    suggested: float = 0.8  # the most confidence in a fault that has not been tested beyond its example
    negligible: float = 0.02  # a probability that is not followed up

    # Vocabularies.
    common: float = 0.01  # the share of a column from which a text is a level of its own
    closed: float = 0.05  # the share of new texts under which a column has a fixed set of values
    smoothing: float = 2.0  # in characters, of the next shorter context in the language model
    surprising: float = 1e-3  # the probability of a character under which a new spelling is looked for

    # Misspellings.
    slip_rate: float = 0.02  # where its estimate starts
    edit_counts: tuple[tuple[str, float], ...] = (  # the Dirichlet prior on the kinds of edit
        *(("drop", 1.0), ("swap", 0.6), ("double", 0.4), ("case", 0.1), ("digit", 0.2), ("lookalike", 0.2)),
        *(("add nearby", 0.35), ("hit nearby", 0.45), ("add", 0.8), ("replace", 0.9)),
    )
    further_edit: float = 0.1  # the prior probability that an edit is followed by another
    character_count: float = 5.0  # in edits, of the belief that any character may intrude, in place of any other
    table_slips: float = 25.0  # what the table's own slips weigh in the edit channel, beside those of the answers
    siblings: tuple[float, float] = (0.03, 0.15)  # real values per real value that differ in a letter; in a digit
    sibling_decay: float = 0.05  # how much rarer siblings get with each further edit
    new_word: float = 0.01  # how far the language is believed on a word that the column lacks
    discount: float = 0.7  # taken off the count of a term that may be meant, as in absolute discounting
    rarity: float = 10.0  # a text is a variant of another only if that is this many times as common

    # Formats.
    cost_weight: float = 0.1  # in corrections explained, of one unit of a program's description length
    fit_weight: float = 0.4  # the same, of turning the column's other texts into what the column is like
    range_margin: float = 0.1  # how far beyond its column's range a value may land, as a share of that range

    # Dependencies.
    key_strength: tuple[float, float] = (0.5, 0.9)  # the least kappa of a key; with a target, for a few levels
    answer_score: float = 3.0  # in nats, of a reviewer's word for a group, beyond one vote
    collision: float = 0.1  # the prior probability that two dissenters of one group agree
    source_share: float = 0.1  # of the variance in agreement, that a column must explain to be taken for the source
    wrong_values: float = 3.0  # the plausible wrong values that a source may give
    unanswered: float = 0.05  # the weight of a group that nobody has checked, in the accuracy of a source

    # Choosing rows.
    odd_shape: float = 0.2  # the probability that cells of an unusual shape are wrong, before any is checked
    asked: float = 0.15  # what is left of a question's worth once a row of the batch bears on it


TEXT = TextHyperparameters()
