"""The default model's constants."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelHyperparameters:
    least_count: int = 5  # rows that a level or an n-gram needs for a coefficient; small tables keep more
    most_levels: int = 2500  # over all columns, the commonest first
    most_rare: int = 100  # rarer levels of one column that get a coefficient too; with more, none does
    most_days: int = 700  # that get a level, in one column of dates
    most_grams: int = 5000  # of words, and as many of letters, in one column of text
    letter_grams: tuple[int, ...] = (3, 4)
    spline_parts: int = 12  # at most, for one number
    most_curves: int = 160  # parts of splines, over all numbers
    most_pairs: int = 4  # of numbers that get an interaction
    selection_rows: int = 12_000  # on which terms and penalties are chosen
    least_evidence: float = 2.0  # the log Bayes factor that keeps a spline, an interaction or a date's levels


MODEL = ModelHyperparameters()
