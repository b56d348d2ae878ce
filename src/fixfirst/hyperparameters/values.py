"""The constants of the error model for values, of training, of the audit and of the choice of rows."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ValueHyperparameters:
    # Discovery
    fault_cost: float = 2.5  # nats to state any named fault, before its digits
    most_faults: int = 8  # named ones, in one column
    # The table's likelihood
    learning_rows: int = 6000  # of the sample, on which priors and rates are fitted
    table_worth: float = 100.0  # examples of a fault that all of their cells count as, beside the answers
    em_steps: int = 6  # at most
    measured_shares: tuple[float, float] = (0.35, 0.75)  # of cells off: from which a column may count as measured
    # with error throughout, and from which it must
    most_segments: int = 3  # indicators in one rate's logistic model
    most_classes: int = 50  # of a feature that gets a posterior over its levels
    # The answers
    selected_weight: float = 0.2  # of a row that was picked, or came back only because it was wrong
    kernel_rows: int = 1000  # answers in the Gaussian process over rows, whose cost is cubic
    # Training
    imputed_rows: int = 24_000  # that the imputations of a sample's doubtful rows may add up to
    most_imputations: int = 8
    most_donors: int = 2000  # rows that residuals are drawn from
    nearest_donors: int = 20  # of them, for one cell; with half as many examples, a fault's own answers are its donors
    common_share: float = 0.1  # of the donors, from which a value that they share is drawn as it is
    # The audit
    folds: int = 5
    fewest_audited: int = 10  # sampled answers, below which no figure is given
    fewest_reviewed: int = 300  # before any advice to stop: with fewer, a fault in 1 row of 100 is too easily missed
    worthwhile: float = 0.02  # the share of the loss that the bound on the gain must be under, to stop
    stop_risk: float = 0.1  # that the bound fails at any of its looks
    most_unsettled: float = 0.1  # of the audit, skipped or not returned, to stop
    clean_enough: float = 0.001  # with no target: the share of cells that may be wrong in a table called clean
    # Choosing rows
    first_picks: float = 0.3  # the share of the first rows that is picked, not sampled
    later_picks: float = 0.15
    tidying_picks: float = 0.6  # with no target
    uniform_share: float = 0.5  # of the sampling probability that is spread evenly


VALUES = ValueHyperparameters()
