"""The weigher for a target of classes: each row's chance of each class, given its features and the label it shows."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fixfirst.arrays import Floats, Ints
from fixfirst.faults.kinds import labels
from fixfirst.faults.kinds.default import Default
from fixfirst.faults.kinds.labels import ANY, Flip
from fixfirst.faults.material import Material
from fixfirst.faults.weighing import flip_search
from fixfirst.faults.weighing.fitting import BENEFIT
from fixfirst.faults.weighing.flips import Flips, Labelled
from fixfirst.faults.weighing.interactions import Interactions
from fixfirst.faults.weighing.second_opinion import SecondOpinion
from fixfirst.models.design import Design
from fixfirst.models.encoder import MAX_TERMS
from fixfirst.models.losses import loss_named
from fixfirst.models.smooth import Smooth
from fixfirst.models.solver import minimise
from fixfirst.models.values import Values, positions
from fixfirst.tables.schema import Column

SURE, SUREST = 0.8, 0.95
ROWS_FOR_TREES = 2000
CAUTION = 0.75  # a power on the odds


def class_names(material: Material) -> pl.Series:
    return material.table.levels[str(material.schema.target)].gather(material.classes)


def class_of(values: Values, target: str, classes: pl.Series) -> Ints:
    """Each row's class; the number of classes if it has no label."""
    at = np.append(positions(values.levels[target], classes), -1)
    return np.where(at < 0, len(classes), at)[values[target]]


def answered_classes(material: Material) -> tuple[Ints, Ints]:
    """Per answer: the label seen, and the true class or -1."""
    target, classes = str(material.schema.target), class_names(material)
    truth = class_of(material.truth, target, classes)
    return class_of(material.seen, target, classes), np.where(
        material.usable[target] & (truth < len(classes)), truth, -1
    )


def _unscrambled(seen: Ints, truth: Ints, stands_for: Floats, classes: int) -> Ints:
    """What each label mostly means, if that is a reshuffle of the classes. The table cannot show a mix-up of codes:
    to the likelihood, the mirror image of the truth looks just as good."""
    votes = np.eye(classes + 1) * max(stands_for.mean(), 1e-9) * 2
    np.add.at(votes, (seen[truth >= 0], truth[truth >= 0]), stands_for[truth >= 0])
    meaning = np.append(votes[:classes].argmax(axis=1), classes)
    return meaning if len(set(meaning)) == classes + 1 else np.arange(classes + 1)


def flip_key(target: str, classes: pl.Series, flip: Flip) -> str:
    names = [*classes, "missing", "any"]
    return f"{target}:{names[flip.truth]} as {names[flip.seen]}"


@dataclass(frozen=True, eq=False)
class LabelWeigher:
    column: Column
    classes: pl.Series
    smooth: Smooth
    tells: tuple[tuple[str, float], ...]  # stand-ins in other columns: that a value was lost may itself tell the class
    fitted: Flips
    second: SecondOpinion | None = None
    record: float = 1.0  # how far the flips that it was sure of came true in the answers
    proven: float = 1.0  # the chance, by the answers alone, that one of its surest flips is right
    interactions: Interactions | None = None

    @classmethod
    def learn(cls, material: Material, drawn: Values) -> "LabelWeigher | None":
        """`drawn` is the material's evidence with its features repaired."""
        column, classes = material.schema[str(material.schema.target)], class_names(material)
        seen, truth = answered_classes(material)
        if not ((seen != truth) & (truth >= 0)).any():
            return None
        tells = tuple(
            (name, fault.value)
            for name, found in material.discoveries.items()
            for fault in found.faults
            if isinstance(fault, Default) and name not in drawn.levels
        )
        smooth = Smooth.fit(drawn, material.schema.features, MAX_TERMS // 2)
        weigher = cls(column, classes, smooth, tells, Flips((), np.empty(0), np.empty(0)))
        rows = weigher._labelled(material, drawn)
        y = np.eye(len(classes) + 1)[
            _unscrambled(seen, truth, material.stands_for, len(classes))[rows.seen], int(len(classes) == 2) : -1
        ]
        loss = loss_named("logistic", len(classes))
        coef, _ = minimise(rows.design, loss, y, 1.0 * (rows.seen < len(classes)), tolerance=1e-3)
        flips = labels.shown(seen, truth, len(classes), material.stands_for)
        return weigher._with(flip_search.learn(flips, coef, rows, material.atlas, column.name), rows)

    def refitted(self, material: Material, drawn: Values) -> "LabelWeigher":
        rows = self._labelled(material, drawn)
        return self._with(flip_search.refit(self.fitted, rows), rows)

    def _with(self, fitted: Flips, rows: Labelled) -> "LabelWeigher":
        answered = slice(len(rows.seen) - len(rows.truth), None)
        seen = rows.seen[answered]
        before, after, channel = fitted.chances(rows.values.take(answered), rows.design.take(answered), seen)
        second = SecondOpinion.of(before, after, seen, channel.owner.T[seen], rows.truth, len(fitted.flips))
        claims = (after * (channel.owner.T[seen] >= 0))[rows.truth >= 0]
        sure, right = claims.max(axis=1), claims.argmax(axis=1) == rows.truth[rows.truth >= 0]
        record = min((right[sure > SURE].sum() + BENEFIT) / (sure[sure > SURE].sum() + BENEFIT), 1.0)
        proven = (right[sure > SUREST].sum() + 1) / ((sure > SUREST).sum() + 2)  # Laplace's rule of succession
        return replace(self, fitted=fitted, second=second, record=float(record), proven=float(proven))

    def with_interactions(self, seen: Values, drawn: Values) -> "LabelWeigher":
        """For learners other than the linear model. It takes a second or two, and serves two classes only."""
        if len(self.classes) > 2 or len(seen) < ROWS_FOR_TREES:
            return self
        design = self._design(seen, drawn)
        before, after, _ = self.fitted.chances(seen, design, class_of(seen, self.column.name, self.classes))
        return replace(self, interactions=Interactions.fit(design, seen.rows, before[:, 1], after[:, 1]))

    def confidence(self, chances: Floats) -> Floats:
        """What to tell the user of a flip with this chance. Far from its data, a model is surer than it should be."""
        odds_against = (1 / np.clip(chances, 1e-9, 1 - 1e-9) - 1) ** CAUTION
        sure: Floats = np.minimum(np.minimum(chances, 1 / (1 + odds_against)) * self.record, max(self.proven, SURE))
        return sure

    def _labelled(self, material: Material, drawn: Values) -> Labelled:
        seen, target = material.evidence.values, self.column.name
        truth = class_of(material.truth, target, self.classes)
        truth = np.where(material.usable[target] & (truth < len(self.classes)), truth, -1)
        return Labelled(seen, self._design(seen, drawn), class_of(seen, target, self.classes), len(self.classes), truth)

    def _design(self, seen: Values, drawn: Values) -> Design:
        lost = [1.0 * (np.isnan(seen[name]) if np.isnan(value) else seen[name] == value) for name, value in self.tells]
        return self.smooth.design(drawn, lost)

    @property
    def keys(self) -> list[str]:
        return [flip_key(self.column.name, self.classes, flip) for flip in self.fitted.flips]

    def weigh(
        self, seen: Values, drawn: Values, held_back: Collection[str], vetoes: Mapping[str, Floats]
    ) -> tuple[Floats, Ints]:
        """Rows by classes: the chances, and the flip that each would imply, or -1. A row with no label has no chances
        unless labels go missing from some class more than others: it would only repeat what the model believes."""
        label, count = class_of(seen, self.column.name, self.classes), len(self.classes)
        design = self._design(seen, drawn)
        before, chances, channel = self.fitted.chances(seen, design, label)
        owner = channel.owner.T[label]
        if self.second:
            chances = self.second.mixed(before, chances, label, owner)
        if self.interactions:
            chances = self.interactions.applied(chances, design, seen.rows)
        chances *= np.append([key not in held_back for key in self.keys], False)[owner]
        for k, key in enumerate(self.keys):
            if key in vetoes:
                chances *= ~((owner == k) & np.isin(seen[self.column.name], vetoes[key])[:, None])
        labelled = np.flatnonzero(label < count)
        chances[labelled, label[labelled]] = 1 - chances[labelled].sum(axis=1)
        if all(flip.truth == ANY or flip.seen < count for flip in self.fitted.flips):
            chances[label == count] = 0
        return np.maximum(chances, 0), owner
