"""What a report is written from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

import polars as pl

from fixfirst.account import Account
from fixfirst.status import Status
from fixfirst.tables.schema import Schema


@dataclass(frozen=True, eq=False)
class Facts:
    """Plain data about one job, as it stands."""

    name: str  # of the table
    schema: Schema
    strategy: str
    account: Account
    history: Sequence[Status]  # the status after each round
    changes: pl.DataFrame  # row, column, old, new, source, confidence; `old` and `new` are text, `source` as in a patch
    confidence: float = 0.9  # the least at which a learned repair is among the changes, unless its pattern was accepted

    # By feature, of the model before any answer and as it is now; on one scale, and empty if there is no target.
    coefficients_before: Mapping[str, float] = field(default_factory=dict)
    coefficients_after: Mapping[str, float] = field(default_factory=dict)
    favoured_class: str | None = None  # by a positive coefficient, where there are two classes

    written: date = field(default_factory=date.today)
