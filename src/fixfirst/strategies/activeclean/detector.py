"""ActiveClean's detector: a logistic model of which rows the cleaner changes, refitted after every batch.

A row that it calls clean moves to R_clean unchecked, for good. No list of those rows is kept: a row is among them if
any round's detector calls it clean, so the state is one vector of coefficients per round.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from fixfirst.arrays import Floats, Mask
from fixfirst.audit.draws import Draw
from fixfirst.models.design import Design
from fixfirst.models.encoder import Encoder
from fixfirst.models.losses import Logistic
from fixfirst.models.solver import minimise
from fixfirst.strategies.activeclean.rounds import Round, Start
from fixfirst.strategies.activeclean.sampling import Request, Sampler, evenly, lot, picked
from fixfirst.strategies.activeclean.update import Rows
from fixfirst.tables.schema import Block

FIT_TOLERANCE = 1e-5  # only the side of the threshold matters


def _evidence(encoder: Encoder, rows: Rows) -> Design:
    """The features, and the class, since faults may favour one."""
    if not encoder.classes:
        return rows.design
    labels = sparse.csr_array(rows.y * rows.weights[:, None])
    return Design(rows.design.dense, sparse.hstack([rows.design.sparse, labels], format="csr"))


@dataclass(frozen=True, eq=False)
class Detector(Sampler):
    threshold: float
    detectors: tuple[Floats, ...] = ()  # each gives the log odds that a row is clean
    in_sample: Mask | None = None  # what they say of the bounded sample, kept to save asking them all again

    def after(self, round: Round) -> Detector:
        answers, encoder = round.so_far.answers, round.start.model.encoder
        clean, settled = answers.said("ok") & ~answers.corrected(), ~answers.said("skip")
        if clean[settled].all() or not clean.any():  # with one kind of row only, there is nothing to tell apart
            return self
        design = _evidence(encoder, round.so_far.seen)
        last = self.detectors[-1] if self.detectors else None
        coef, _ = minimise(design, Logistic(), clean[:, None] * 1.0, settled * 1.0, start=last, tolerance=FIT_TOLERANCE)
        called = self._calls_clean((coef,), _evidence(encoder, round.start.sample))
        return replace(self, detectors=(*self.detectors, coef), in_sample=self.presumed(round.start) | called)

    def _calls_clean(self, detectors: tuple[Floats, ...], design: Design) -> Mask:
        called: Mask = design.times(np.hstack(detectors)).max(axis=1) > np.log(self.threshold / (1 - self.threshold))
        return called

    def idle(self) -> Sampler:
        return self

    def presumed(self, start: Start) -> Mask:
        return super().presumed(start) if self.in_sample is None else self.in_sample

    def _appeal(self, encoder: Encoder, block: Block) -> Floats:
        dirty: Floats = ~self._calls_clean(self.detectors, _evidence(encoder, Rows.of(encoder, block))) * 1.0
        return dirty

    def draw(self, start: Start, coef: Floats, request: Request) -> Draw:
        if not self.detectors:
            return lot(start, request, evenly)
        # The rows that were set aside have no chance of being drawn, so these rows cannot speak for the table.
        appeal = partial(replace(self, in_sample=None)._appeal, start.model.encoder)
        return picked(request.number, lot(start, request, appeal).rows)
