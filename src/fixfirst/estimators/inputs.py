"""What scikit-learn passes as X, as a table."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np
import polars as pl
from sklearn.utils.validation import check_array

from fixfirst.errors import TableError
from fixfirst.tables.pandas_frames import is_pandas


def is_table(X: Any) -> bool:
    return isinstance(X, pl.DataFrame | str | PathLike) or is_pandas(X)


def as_table(X: Any, owner: Any, names: Sequence[str] | None = None) -> Any:
    """A frame or a path as it is. An array has no names, so its columns are taken to be `names`, in order."""
    if is_table(X):
        return X
    array = check_array(X, dtype=None, ensure_all_finite=False, estimator=owner)
    if names is not None and array.shape[1] != len(names):
        raise TableError(
            f"X has {array.shape[1]} features, but {type(owner).__name__} is expecting {len(names)} features as input."
        )
    names = names or [f"x{at}" for at in range(array.shape[1])]
    return pl.DataFrame([_series(name, cells) for name, cells in zip(names, array.T, strict=True)])


def _series(name: str, cells: np.ndarray[Any, Any]) -> pl.Series:
    if cells.dtype != object:
        return pl.Series(name, cells)
    return pl.Series(name, [None if cell is None or cell != cell else str(cell) for cell in cells], pl.String)
