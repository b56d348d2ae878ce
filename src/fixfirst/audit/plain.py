"""The audit of a model that learned no repairs: each row's guide is the row as it stands."""

from collections.abc import Sequence

import numpy as np

from fixfirst.audit.draws import Audit, Draw
from fixfirst.audit.quality import measure
from fixfirst.audit.trial import Encoded, Trial, settled
from fixfirst.faults.answers import Answers
from fixfirst.models.encoder import modelled
from fixfirst.models.linear import LinearModel
from fixfirst.status import Status
from fixfirst.tables.schema import Block


def plain_status(
    model: LinearModel, sample: Block, answers: Answers, draws: Sequence[Draw], check: Sequence[str], height: int
) -> Status:
    """Quality only: when to stop is the caller's to say. `sample` is uniform, with no answers in it."""

    def encoded(block: Block) -> Encoded:
        values = model.encoder.read(block)
        y, known = model.encoder.targets(values)
        return Encoded(model.encoder.design(values), y, known * 1.0, np.arange(len(y)), np.zeros(len(y), int))

    columns = [column.name for column in modelled(model.encoder.schema) if column.name in check]
    audit = Audit.of(answers, draws, settled(answers, columns), height)
    true = encoded(answers.truth).take(~answers.said("drop"))
    trial = Trial(model.loss, model.encoder.classes, height, audit, encoded(sample), encoded(answers.seen), true)
    return measure(trial, [model.coef])
