"""The user's own question: which new rows the model is for, and by what it is judged. Each is checked at the start."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fixfirst.audit.folds import Split
from fixfirst.audit.metrics import metric_named
from fixfirst.errors import WorkError
from fixfirst.tables.names import find_name
from fixfirst.tables.schema import Block, Schema

DEFAULT_EMBEDDINGS = "Xenova/all-MiniLM-L6-v2"  # the ONNX build of sentence-transformers/all-MiniLM-L6-v2
FEWEST_GROUPS = 3


def column_for(purpose: str, given: Any, names: list[str], target: str | None) -> str | None:
    if given is None or given is False:
        return None
    if not isinstance(given, str | int) or given is True:
        raise WorkError(f"`{purpose}` takes the name of one column, not a {type(given).__name__}. Add it to the table.")
    if (name := find_name(given, names, f"use as the {purpose}")) == target:
        raise WorkError(f"{name!r} is the target, so it cannot be the {purpose} too. Name another column.")
    return name


def check_split(split: Split, sample: Block) -> None:
    if split.groups is not None:
        clusters = split.clusters(sample)
        if (count := len(np.unique(clusters[clusters < 0]))) < FEWEST_GROUPS:
            raise WorkError(
                f"{split.groups.name!r} holds {count} group{'s' * (count != 1)}, and a score for new groups takes at "
                f"least {FEWEST_GROUPS}. Name another column, or leave the groups out."
            )
    if split.time is not None:
        if split.time.role == "vector" or np.isfinite(split.times(sample)).mean() < 0.5:
            raise WorkError(
                f"Most cells of {split.time.name!r} cannot be read as times. Name a column of dates or numbers. If "
                "03/04 is the trouble, say which comes first with dayfirst (--dayfirst or --no-dayfirst)."
            )
        if not len(split.cuts(sample)):
            raise WorkError(f"{split.time.name!r} holds only one time, so no row is later. Name another column.")


def metric_for(given: Any, schema: Schema, estimator: Any) -> str | None:
    name = None if given is None else metric_named(given, str(schema.task))
    needs = {"neg_log_loss": ["predict_proba"]} | {
        ranking: ["predict_proba", "decision_function"] for ranking in ("roc_auc", "average_precision")
    }
    if estimator is not None and name in needs and not any(hasattr(estimator, method) for method in needs[name]):
        raise WorkError(
            f"The metric {given!r} needs {' or '.join(needs[name])}, which the {type(estimator).__name__} lacks. "
            "Choose another metric, or wrap it in CalibratedClassifierCV."
        )
    return name


def embeddings_for(given: Any, schema: Schema) -> str | None:
    """A name on the hub, or the absolute path of a folder."""
    if given is None or given is False:
        return None
    if not any(column.role == "text" for column in schema.features):
        raise WorkError(
            "Embeddings are for columns of text, and the table has none. Give one that role, as in "
            "roles={name: 'text'} (--role COLUMN=text), or leave them out."
        )
    if given is True:
        return DEFAULT_EMBEDDINGS
    if not isinstance(given, str | PathLike):
        raise WorkError(f"`embeddings` takes True, a model's name or a folder; it was {given!r}. See also `features`.")
    folder = Path(given).expanduser()
    return str(folder.resolve()) if folder.is_dir() or not isinstance(given, str) or given[:1] in ".~" else given
