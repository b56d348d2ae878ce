"""Two neighbouring digits in the wrong order: 54 for 45."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fixfirst.channels.affine import DIGIT
from fixfirst.channels.base import Candidates, Corrections, Fault
from fixfirst.models.values import Values

PLACES = 4


@dataclass(frozen=True, eq=False)
class Transposed(Fault):
    kind = "transposition"
    cost = DIGIT
    column: str
    place: int  # of the first of the two: from 0 on the left, or from -2 on the right
    digits: int  # the decimals that true values have
    length: int  # the fewest digits that they have; a shorter number has lost a leading zero

    @property
    def key(self) -> str:
        return f"{self.column}:transposed"

    def candidates(self, rows: Values) -> Candidates:
        seen = rows[self.column]
        whole = np.round(np.abs(seen) * 10.0**self.digits)
        decades = np.log10(whole.clip(min=1))
        length = np.maximum(decades // 1 + 1, self.length)
        power = length - 2 - self.place if self.place >= 0 else np.full(len(seen), -2.0 - self.place)
        unit = 10.0**power
        truth = (
            np.sign(seen) * (whole + 9 * unit * (whole // unit % 10 - whole // (10 * unit) % 10)) / 10.0**self.digits
        )
        return Candidates(np.where((power >= 0) & (power < length - 1) & (truth != seen), truth, np.nan))

    def describe(self) -> str:
        return f"{self.column} has two digits in the wrong order"


class Transpositions:
    def fit(self, corrections: Corrections) -> Iterator[Transposed]:
        if corrections.column.role == "number" and len(corrections) > 1:
            digits = corrections.usual_decimals
            length = len(f"{np.quantile(np.abs(corrections.confirmed), 0.05) * 10.0**digits:.0f}")
            for place in (*range(PLACES - 1), -2):
                yield Transposed(corrections.column.name, place, digits, length)
