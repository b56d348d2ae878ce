"""The constants of the default model and of the trees."""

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
    most_coordinates: int = 512  # of a vector; a longer one is reduced to its leading principal components
    vector_variance: float = 10.0  # of a vector's coordinates together, so that a long one starts well penalised
    most_negative: float = 0.05  # the share of a positive target's values that may be under zero, as faults


@dataclass(frozen=True)
class TreeHyperparameters:
    learning_rate: float = 0.1
    most_trees: int = 400
    unchecked_trees: int = 50  # on a table too small to hold rows out
    held_out: float = 0.15  # the share of the clusters on which the number of trees is chosen
    least_leaf: int = 20  # rows
    penalty: float = 1.0  # on a leaf's value
    most_levels: int = 254  # of one category, which is the library's limit
    short: int = 32  # coordinates, up to which the trees read a vector directly
    refining_rows: int = 20_000  # on which trees look for what the imputed targets lack
    least_doubt: float = 0.05  # the targets' variance, as a share of the residuals', from which they look
    folds: int = 4  # for the linear score of text and vectors


MODEL, TREES = ModelHyperparameters(), TreeHyperparameters()
