"""Where the descent starts, and what one answered round tells a sampler."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fixfirst.answers import Answers
from fixfirst.arrays import Floats, Ints, Mask
from fixfirst.models.encoder import Encoder
from fixfirst.models.linear import LinearModel
from fixfirst.models.solver import minimise
from fixfirst.strategies.activeclean.batches import Batches
from fixfirst.strategies.activeclean.update import Rows
from fixfirst.strategies.base import Work
from fixfirst.tables.schema import ROW


@dataclass(frozen=True)
class Settings:
    """The parameters that the four strategies share."""

    step: float | None
    decay: float
    batch_size: int | None
    penalty: float
    tolerance: float


@dataclass(frozen=True, eq=False)
class Start:
    """The dirty table's sample, encoded once, and the model fitted to it."""

    work: Work
    sample: Rows
    model: LinearModel

    @classmethod
    def of(cls, work: Work, encoder: Encoder, penalty: float) -> Start:
        sample = Rows.of(encoder, work.sample)
        zero = LinearModel(encoder, work.loss, np.zeros((sample.design.width, sample.y.shape[1])))
        return cls(work, sample, zero).only(np.ones(work.sample.height, bool), penalty)

    def only(self, keep: Mask, penalty: float) -> Start:
        """Fitted again, as if the table had only these rows of the sample."""
        sample, model = self.sample.weighted(keep), self.model
        weights = sample.weights * (self.work.engine.height / self.work.sample.height)
        coef, _ = minimise(sample.design, model.loss, sample.y, weights, penalty, model.coef)
        return Start(self.work, sample, self.at(coef))

    @cached_property
    def suspects(self) -> float:
        """About how many rows of the table break a rule."""
        rules, sample = self.work.rules, self.work.sample
        return rules.violations(sample)[ROW].n_unique() * self.work.engine.height / sample.height if rules else 0.0

    def at(self, coef: Floats) -> LinearModel:
        return replace(self.model, coef=coef)

    def unreviewed(self, reviewed: Ints) -> Floats:
        """For each row of the sample, the unreviewed rows of the table that it stands for."""
        left = ~np.isin(self.work.sample[ROW].to_numpy(), reviewed)
        weights: Floats = left * ((self.work.engine.height - len(reviewed)) / max(left.sum(), 1))
        return weights


@dataclass(frozen=True, eq=False)
class Round:
    """One batch, and the step that it caused."""

    start: Start
    so_far: Batches  # this batch last
    shares: Floats  # of R_dirty, that each row of the batch stands for
    before: Floats
    after: Floats

    @property
    def batch(self) -> Answers:
        return self.so_far.last

    @property
    def size(self) -> int:
        return len(self.shares)

    @cached_property
    def dirty(self) -> Mask:
        """For each row of the batch: did the cleaner change or drop it?"""
        return self.batch.corrected() | self.batch.said("drop")

    @cached_property
    def training(self) -> tuple[Floats, Floats]:
        """Loss and accuracy on R_dirty + R_clean, each before and after the step. Accuracy is 0 for a number."""
        loss, classes = self.start.model.loss, self.start.model.encoder.classes
        parts = (self.start.sample.weighted(self.start.unreviewed(self.so_far.answers.rows)), self.so_far.cleaned)
        losses, hits = np.zeros(2), np.zeros(2)
        for rows in parts:
            for when, coef in enumerate((self.before, self.after)):
                eta = rows.design.times(coef)
                losses[when] += rows.weights @ loss.at(eta, rows.y)[0]
                if classes:
                    right = (eta[:, 0] > 0) == rows.y[:, 0] if len(classes) == 2 else eta.argmax(1) == rows.y.argmax(1)
                    hits[when] += rows.weights @ right
        total = max(sum(rows.weights.sum() for rows in parts), 1.0)
        return losses / total, hits / total
