"""What a strategy is given, and what it gives back.

Everything that a strategy knows is a function of the `Work` and the `Ledger`. So resuming equals never stopping, undo
restores the exact earlier state, and nothing that is learned has to be stored. A `Learner` may remember results to
save time, never to change them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, Protocol

from fixfirst.answers import Answers
from fixfirst.arrays import Floats, Ints
from fixfirst.audit.draws import Draw
from fixfirst.audit.folds import Split
from fixfirst.engines.base import Engine
from fixfirst.patterns import Decisions, Pattern
from fixfirst.proposals import Proposals
from fixfirst.status import Status
from fixfirst.tables.schema import Block, Schema

if TYPE_CHECKING:
    from fixfirst.channels.base import Channel
    from fixfirst.models.linear import LinearModel
    from fixfirst.models.terms import Term
    from fixfirst.rules.cleaner import Cleaner


class Fitted(Protocol):
    @property
    def classes(self) -> tuple[str, ...]: ...

    def predict(self, block: Block) -> Floats:
        """A number in one column; or the probability of each class, and as many columns that mark the chosen one."""


class Trainer(Protocol):
    """Trains the model that the user gets, if that is not the default one."""

    @property
    def gives_probabilities(self) -> bool: ...

    def fit(self, versions: Block, terms: Sequence[Term]) -> Fitted:
        """`versions` have a `_weight`. `terms` are encodings that are fitted already."""


@dataclass(frozen=True, eq=False)
class Work:
    """The job. It never changes."""

    schema: Schema
    engine: Engine  # for a strategy with `rules_first`, its blocks have been through the rules
    sample: Block  # a bounded uniform sample of the engine's rows, in table order; a small table whole
    rules: Cleaner | None
    loss: str  # "logistic", "svm" or "linear"
    check: tuple[str, ...]  # the columns that the reviewer can verify
    seed: int
    channels: Sequence[Channel] = ()  # the user's own
    terms: Sequence[Term] = ()  # the user's own encodings of columns, and sentence embeddings
    split: Split = field(default_factory=Split)
    metric: str | None = None  # by scikit-learn's name
    trainer: Trainer | None = None


@dataclass(frozen=True, eq=False)
class Ledger:
    """What has happened so far, less what was undone."""

    draws: tuple[Draw, ...]
    answers: Answers
    decisions: Decisions
    # By untrusted reviewer, one block sorted by `_row`. For each column that they gave opinions on it has their cells,
    # and a Boolean column f"_gave {column}" that says for which rows they did. Opinions are never among the answers.
    opinions: Mapping[str, Block] = field(default_factory=dict)


class Lesson(Protocol):
    """What follows from one ledger. Work is done when first asked for. The functions it returns are picklable."""

    def draw(self, number: int, size: int | None, taken: Ints) -> Draw:
        """Round `number`: at most `size` rows (None: the strategy's choice), none of them in `taken`."""

    def status(self) -> Status:
        """Quality and advice. The loop fills in the counts, except `audited`."""

    def patterns(self) -> list[Pattern]:
        """Rejected ones included, so that the decision can be changed. The loop fills in the decisions."""

    def proposer(self, *, with_target: bool) -> Callable[[Block], Proposals]:
        """Learned repairs for a block, the answers not applied. Without the target, it serves new rows."""

    def model(self, *, quick: bool = False) -> LinearModel:
        """For clean rows. If `quick`, a close likeness will do, so long as it costs no pass over a large table."""

    def arrivals_model(self, repair: Callable[[Block], Block]) -> LinearModel:
        """For new rows that are as dirty as the table was, once `repair` has been through them."""

    def versioner(self) -> Callable[[Block], Block]:
        """A block's rows to train on, answers applied, with a `_weight` column. A row may have several versions."""


class Learner(Protocol):
    def lesson(self, ledger: Ledger) -> Lesson: ...


class Strategy(Protocol):
    """A built-in one is a frozen dataclass of parameters, which are stored as JSON. A user's own is any object."""

    name: ClassVar[str]
    rules_first: ClassVar[bool]  # do the rules clean every row before the first batch, or a row when it is drawn?

    def start(self, work: Work) -> Learner: ...
