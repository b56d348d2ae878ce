"""The short report on a new table that was given the work's repairs."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fixfirst.report.document import Report, template


class Line(NamedTuple):
    """What one rule or pattern did."""

    title: str
    applied: int
    withheld: int


def render_applied(
    name: str, reviewed: str, counts: Mapping[str, int], drift: Sequence[str], lines: Sequence[Line]
) -> Report:
    return Report(
        template("applied.html").render(name=name, reviewed=reviewed, counts=counts, drift=drift, lines=lines)
    )
