"""Which rows come next: a few picked to show new faults, and the rest by lot."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

import numpy as np

from fixfirst.arrays import Floats, Ints, Mask, lottery
from fixfirst.audit.quality import class_chances
from fixfirst.models.losses import Softmax
from fixfirst.strategies.learned.absences import Absences
from fixfirst.strategies.learned.training import Training

FIRST_PICKED, LATER_PICKED = 0.36, 0.2  # shares of a batch
UNFORESEEN_FLIPS = 0.1  # the rate supposed for faults in the target that no answer has shown
OUTLYING = 3.0  # standard deviations
SHORTLIST = 400
FEW_EXAMPLES = 3


class Suspicion:
    """Why each row of the sample might be worth a look."""

    def __init__(self, training: Training, free: Mask, number: int) -> None:
        self.training, self.free, self.height = training, free, len(free)
        self.material, self.values = training.learning.material, training.versions.values.take(slice(len(free)))
        self.tickets = lottery(training.work.seed, f"pick {number}", self.values.rows)
        rows, (coef, _) = training.rows, training.fit
        self.eta, self.y = rows.design.times(coef)[: self.height], rows.y[: self.height]
        self.labelled = rows.weights[: self.height] > 0
        self.slopes = training.loss.at(self.eta, self.y)[1] * self.labelled[:, None]

    def _best(self, scores: Floats, count: int) -> Ints:
        scores = np.where(self.free, scores, 0)
        top = np.argpartition(-scores, min(count, self.height - 1))[:count]
        top = top[np.lexsort((top, -_rough(scores[top])))]
        return top[scores[top] > 0]

    def _oddities(self) -> Iterator[tuple[float, Ints]]:
        """Tails of columns, and their gaps, that no answer has vouched for: how much each matters, and its rows."""
        for name in self.values.arrays:
            gaps, checked = self.values.missing(name), self.material.checked[name]
            if gaps.mean() > 0.002 and not (self.material.seen.missing(name) & checked).any():
                yield 5 * float(gaps.mean()), np.flatnonzero(gaps & self.free)
            if name in self.values.levels or gaps.all():
                continue
            some = self.values[name][~gaps][:: 1 + self.height // 4000]
            low, centre, high = np.quantile(some, (0.2, 0.5, 0.8))
            scale = (high - low) / 1.68 or np.abs(some - centre).mean() or 1.0
            z, vouched = ((v - centre) / scale for v in (self.values[name], self.material.truth[name][checked]))
            for side in (1, -1):
                least = max(OUTLYING, 1.5 * np.nanmax(side * vouched, initial=0))
                tail = np.flatnonzero((side * z > least) & self.free)
                tail = tail[np.argsort(side * z[tail], kind="stable")]
                if len(tail):
                    # The rows that hold the middle of the tail's variance: the most extreme is often a freak.
                    mass = np.cumsum(z[tail] ** 2)
                    first, last = np.searchsorted(mass, mass[-1] * np.array([0.25, 0.75]))
                    yield float(mass[-1]) / self.height, tail[first : last + 1]

    def outliers(self, count: int) -> list[int]:
        """Rows that show the oddities between them, the weightiest first. One row may show several."""
        oddities = sorted(self._oddities(), key=lambda oddity: -oddity[0])[: 4 * count]
        shows = self.tickets.copy()
        found: list[int] = []
        for _, rows in oddities:
            shows[rows] += 1
        for _, rows in oddities:
            if len(rows) and not np.isin(found, rows).any():
                found.append(int(rows[shows[rows].argmax()]))
            shows[rows] -= 1
        return found

    def target_doubt(self) -> Floats:
        """The chance that a row's target is not what training takes it for."""
        if not self.training.encoder.classes:
            misses = np.abs(self.slopes[:, 0])
            z = misses / (1.48 * np.median(misses) + 1e-300)
            odds: Floats = UNFORESEEN_FLIPS / 3 * np.exp(np.minimum(z, 6) ** 2 * 4 / 9)
            return odds / (1 + odds)
        truth, predicted = class_chances(self.y), self.training.loss.predict(self.eta)
        agreed = (truth * predicted).sum(axis=1)
        flipped = UNFORESEEN_FLIPS * (1 - agreed) / (predicted.shape[1] - 1)
        doubt: Floats = np.maximum(flipped / (flipped + agreed + 1e-12), 1 - truth.max(axis=1)) * self.labelled
        return doubt

    def misfits(self, count: int) -> list[int]:
        """Rows whose target the model disputes, spread over the ways in which it does, the commonest first."""
        if self.training.encoder.classes:
            truth, predicted = class_chances(self.y), self.training.loss.predict(self.eta)
            said = truth.argmax(axis=1)
            others = predicted * (np.arange(truth.shape[1]) != said[:, None])
            way, strength = said * truth.shape[1] + others.argmax(axis=1), others.max(axis=1) * self.labelled
        else:
            way, strength = (
                (self.slopes[:, 0] > 0) * 1,
                np.abs(self.slopes[:, 0]) / (np.abs(self.slopes).max() + 1e-300),
            )
        mass = np.bincount(way, strength**2)
        queues = []
        for w in np.argsort(-mass, kind="stable")[: min(count, int((mass > 0.05 * mass.max()).sum()))]:
            # From among the strongest rather than the very top, which are all alike.
            strongest = self._best(strength * (way == w), max(count, self.height // 200))
            queues.append(
                strongest[np.argsort(self.tickets[strongest] * np.sqrt(1 + np.arange(len(strongest))))].tolist()
            )
        return list(_in_turn(queues))

    def absent(self, count: int) -> list[int]:
        """For segments that all but lack a class, the row likeliest to be of it."""
        if not self.training.encoder.classes:
            return []
        labels = class_chances(self.y) * self.labelled[:, None]
        chances = self.training.loss.predict(self.eta) * (1 - labels)
        absences = Absences.of(self.material.atlas, labels, str(self.training.work.schema.target))
        tested: Ints = np.flatnonzero(~self.free)
        found: list[int] = []
        for _ in range(count):
            absences.test(self.values.take(tested), chances[tested])
            if (absence := absences.next()) is None:
                break
            tested = self._best(absence[0].holds(self.values) * chances[:, absence[1]], 1)
            found += tested.tolist()
        return found

    def influential(self, count: int) -> list[int]:
        """The rows that move the model most: g' H^-1 g."""
        design, curvature = self.training.rows.design, self.training.fit[1]
        rough = design.squares()[: self.height] * (self.slopes**2).sum(axis=1)
        rows = self._best(rough, max(count, min(SHORTLIST, 2_000_000 // self.training.fit[0].size)))
        influence = (
            (curvature.row_gradients(design.take(rows), self.slopes[rows]) ** 2).sum(axis=1) if len(rows) else rough[:0]
        )
        return [int(row) for row in rows[np.argsort(-_rough(influence), kind="stable")[:count]]]

    def unconfirmed(self) -> list[int]:
        """For each fault that rests on few examples, a row that it claims."""
        learning, found = self.training.learning, []
        for name, verdicts in learning.table.verdicts.items():
            for k in range(len(verdicts.weigher.faults)):
                if (self.material.discoveries[name].struck == k).sum() < FEW_EXAMPLES:
                    found += self._best(
                        verdicts.chances[1 + k, verdicts.cases.of_row] * (0.5 + self.tickets), 1
                    ).tolist()
        return found

    def appeal(self) -> Floats:
        """Half uniform, half by the root of the variance that a row's doubt leaves in its loss and gradient."""
        training, doubt = self.training, self.target_doubt()
        bend = training.loss.curvature(self.eta, self.y).sum(axis=1)
        if training.encoder.classes:
            apart = np.ptp(self.eta, axis=1) if isinstance(training.loss, Softmax) else np.abs(self.eta[:, 0])
            variance, unit = doubt * (1 - doubt / 2) * (1 + np.minimum(apart, 4) ** 2 / 8), 1.0
        else:
            variance, unit = doubt, float(np.mean(self.slopes**2)) + 1e-300
        owners, design, coef = np.array(training.encoder.owners, object), training.rows.design, training.fit[0]
        some = design.take(slice(0, self.height, 1 + self.height // 2000))
        for name, verdicts in training.learning.table.verdicts.items():
            effect = some.times(coef * (owners == name)[:, None]).var(axis=0).mean() / unit
            weight = 1.0 if name == training.work.schema.target else min(effect, 4) * bend
            variance = variance + verdicts.uncertainty[verdicts.cases.of_row] * weight
        root = np.sqrt(variance)
        # Rounded, so that the last digits of the coefficients, which differ between machines, change no draw.
        appeal: Floats = np.round(1 + np.minimum(root / (root.mean() + 1e-300), 8), 2)
        return appeal


def _rough(scores: Floats) -> Floats:
    """Without the last digits, which differ between machines."""
    return (scores / (scores.max(initial=0) or 1)).astype(np.float32)


def _in_turn(queues: Sequence[Sequence[int]]) -> Iterator[int]:
    return (row for turn in zip_longest(*queues) for row in turn if row is not None)


def picks(suspicion: Suspicion, size: int, first: bool, flagged: Sequence[int]) -> Ints:
    """Positions in the sample. `flagged` rows break a rule."""
    count = round(size * (FIRST_PICKED if first else LATER_PICKED))
    misfits, outliers = suspicion.misfits(count), suspicion.outliers(count)
    queues = [
        outliers[::2],
        misfits[::2],
        suspicion.unconfirmed(),
        suspicion.absent(count // 2),
        outliers[1::2],
        misfits[1::2],
        flagged,
        suspicion.influential(count),
    ]
    return np.array(list(dict.fromkeys(_in_turn(queues)))[:count], dtype=np.int64)
