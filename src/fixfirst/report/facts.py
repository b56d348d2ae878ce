"""What a report is written from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from fixfirst.patterns import Pattern
from fixfirst.status import Status
from fixfirst.tables.schema import Schema


@dataclass(frozen=True, eq=False)
class Facts:
    """Plain data about one job, as it stands."""

    name: str  # of the table
    schema: Schema
    strategy: str
    status: Status
    history: Sequence[Status]  # the status after each round
    patterns: Sequence[Pattern]
    changes: pl.DataFrame  # row, column, old, new, source, confidence; `old` and `new` are text, `source` as in a patch
    confidence: float = 0.9  # the least at which a learned repair is among the changes

    # By feature, of the model before any answer and as it is now; on one scale, and empty if there is no target.
    coefficients_before: Mapping[str, float] = field(default_factory=dict)
    coefficients_after: Mapping[str, float] = field(default_factory=dict)
