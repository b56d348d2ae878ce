"""A trusted table, on which the score is measured and nothing is trained."""

import json
from dataclasses import replace
from hashlib import blake2b
from typing import Any

import numpy as np

from fixfirst.audit.folds import Split
from fixfirst.errors import TableError, WorkError
from fixfirst.status import Status
from fixfirst.strategies.base import Fitted
from fixfirst.tables.frames import as_block, as_polars
from fixfirst.tables.names import listed, matching
from fixfirst.tables.schema import Block, Column, Schema

FEWEST_ROWS = 10
MOST_SHARED = 0.2  # of the test rows, that may by chance have all the features of a row of the table
SCORES = (
    *("metric", "score", "score_interval", "loss", "loss_interval", "positive_class", "baseline", "rare_class"),
    *("average_precision", "average_precision_interval", "recall", "recall_interval"),
)


def digest(test: Block) -> str:
    return blake2b(json.dumps(test.to_dict(as_series=False)).encode(), digest_size=16).hexdigest()


def read_test(test: Any, schema: Schema, sample: Block, groups: str | None, id: str | None) -> Block:
    """Its rows that have a target, as cells of the model's columns, and of the groups if it has those."""
    from fixfirst.models.encoder import modelled

    if schema.target is None:
        raise WorkError("`test` is for a model, which needs a column to predict. Give a target.")
    frame, columns, target = as_polars(test), modelled(schema), schema[str(schema.target)]
    found = matching(schema.names, frame.columns)
    if absent := [column.name for column in columns if column.name not in found]:
        raise TableError(f"The test table lacks {listed(absent)}. It needs the target and every feature.")
    if groups in found and schema[str(groups)] not in columns:
        columns.append(schema[str(groups)])
    block = as_block(frame, columns).filter(target.values().is_not_null())
    if block.height < FEWEST_ROWS:
        raise TableError(
            f"The test table has {block.height} rows with a value of {target.name!r}, and a score takes at least "
            f"{FEWEST_ROWS}. Give more, or leave it out."
        )
    theirs, ours = (rows.select(target.values()).to_series().drop_nulls().unique().sort() for rows in (block, sample))
    if target.role == "category" and not theirs.is_in(ours.implode()).any():
        raise TableError(
            f"In the test table {target.name!r} holds {listed(theirs, 4)}, and in the table {listed(ours, 4)}. Name "
            "the classes alike."
        )
    if id in found and id != groups:
        key = [schema[str(id)]]
        _refuse_shared(as_block(frame, key), sample, key, 0, f"the {id!r}")
    _refuse_shared(block, sample, schema.features, MOST_SHARED, "all the features")
    return block


def _refuse_shared(test: Block, sample: Block, key: list[Column], allowed: float, what: str) -> None:
    """More are `allowed` where the table's own rows often repeat one another."""
    theirs, ours = (rows.select(column.values().alias(column.name) for column in key) for rows in (test, sample))
    shared = theirs.join(ours, on=ours.columns, how="semi", nulls_equal=len(key) > 1).height
    if shared > test.height * (allowed + 2 * int(ours.is_duplicated().sum()) / ours.height):
        raise TableError(
            f"{shared:,} of the {test.height:,} test rows have {what} of a row of the table, so the model would be "
            "trained on them. Take those rows out of the table, or out of the test table."
        )


def tested(
    status: Status, model: Fitted, test: Block, schema: Schema, split: Split, metric: str | None, *, probabilities: bool
) -> Status:
    """The status, with the model's scores on the test table in place of the audit's."""
    from fixfirst.audit.crossfit import as_classes
    from fixfirst.audit.estimates import HeldOut, Predicted, measure
    from fixfirst.models.values import Values

    name = str(schema.target)
    values = Values.of(test, [schema[name]])
    classes, targets = tuple[str, ...](), values[name][:, None]
    if model.classes:
        classes = tuple(sorted({*model.classes, *values.levels[name]}))
        targets = (values.get(name)[:, None] == np.array(classes, object)) * 1.0
    predictions, each = as_classes(model.predict(test), model.classes, classes), np.arange(test.height)
    rows = Predicted(predictions, targets, 0.0 * each, np.ones(test.height), each)
    scores = measure(HeldOut.certain(rows, split.clusters(test), probabilities=probabilities), classes, metric)
    figures = {field: getattr(scores, field) for field in SCORES}
    reason = status.reason
    if reason.startswith("No figure yet"):
        reason = "Go on: the gain that is left is not known until more rows drawn by lot are answered."
    return replace(status, **figures, reason=reason, measured_on="the test table", tested=test.height)
