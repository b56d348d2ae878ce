"""Fitting a user's own estimator, whether or not it reads raw columns and takes weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn import get_config
from sklearn.base import clone
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from fixfirst.arrays import Ints, lottery
from fixfirst.errors import WorkError
from fixfirst.estimators.frames import Presentation, as_array
from fixfirst.models.encoder import Encoder
from fixfirst.models.features import Dense, vectors
from fixfirst.models.terms import Term
from fixfirst.tables.schema import ROW, WEIGHT, Block

DENSE_CELLS = 50_000_000  # 400 MB; a larger design stays sparse if the estimator allows


@dataclass(frozen=True, eq=False)
class Encoded:
    """Features as the linear model has them: scaled numbers, and a column for each level or word."""

    encoder: Encoder
    sparse: bool

    def __call__(self, block: Block) -> Any:
        design = self.encoder.design(block)
        if not self.sparse:
            return design.to_numpy()[:, 1:]  # without the intercept
        from scipy import sparse

        return sparse.hstack([sparse.csr_array(design.dense[:, 1:]), design.sparse], format="csr")


def fit_foreign(
    estimator: Any, versions: Block, presentation: Presentation, seed: int, terms: Sequence[Term] = ()
) -> tuple[Any, Any]:
    """A fitted copy of the estimator, and the function from a block to what it reads.

    Nothing declares whether an estimator can read text. One built from others, such as a Pipeline, usually does its
    own encoding, and is offered the raw columns first; a bare one is offered numbers first. Where the user has
    chosen encodings, which are among the `terms`, it is offered only numbers.
    """
    weighting = _weight_parameter(estimator)
    versions, y = presentation.labelled(versions)
    presentation = presentation.settled(versions)
    encoder = Encoder.fit(versions, presentation.schema, versions[WEIGHT].to_numpy(), shared=terms)
    if weighting is None:
        drawn = resampled(versions, seed)
        versions, y = versions[drawn], y[drawn]
    parameters = {} if weighting is None else {weighting: versions[WEIGHT].to_numpy(writable=True)}
    large = versions.height * len(encoder.names) > DENSE_CELLS
    readers: list[Callable[[Block], Any]]
    readers = [Encoded(encoder, large and estimator.__sklearn_tags__().input_tags.sparse), presentation.features]
    if any(isinstance(term, Dense) and term.transform is not vectors for term in terms):
        del readers[1]
    elif any(hasattr(part, "fit") for part in estimator.get_params().values()):
        readers.reverse()
    errors = []
    for reader in readers:
        try:
            return seeded(estimator, seed).fit(reader(versions), as_array(y), **parameters), reader
        except (ValueError, TypeError, KeyError, IndexError, AttributeError) as error:
            errors.append(error)
    cause = " ".join(str(errors[0]).split())
    raise WorkError(
        f"The {type(estimator).__name__} could be fitted neither on the table's columns nor on their encoding as "
        f"numbers: {cause} Try it on `training_set()` to see what it needs."
    ) from errors[0]


def resampled(versions: Block, seed: int) -> Ints:
    """Positions of versions, each as often as its weight on average. A row whose weights sum to 1 comes exactly once.

    Systematic sampling within each row: lay its weights end to end, and pick at a random offset and each whole step on.
    """
    upto = versions.select(pl.col(WEIGHT).cum_sum().over(ROW)).to_series().to_numpy()
    offset = lottery(seed, "version", versions[ROW].to_numpy())
    counts = np.floor(upto + offset) - np.floor(upto - versions[WEIGHT].to_numpy() + offset)
    return np.repeat(np.arange(versions.height), counts.astype(np.int64))


def _weight_parameter(estimator: Any) -> str | None:
    """The keyword of `fit` by which weights reach the estimator that predicts; None if there is none."""
    routing = get_routing_for_object(estimator) if get_config()["enable_metadata_routing"] else None
    if isinstance(routing, MetadataRouter):
        last = estimator
        while isinstance(last, Pipeline):
            last = last.steps[-1][1]
        try:
            routing.route_params(caller="fit", params={"sample_weight": np.ones(1)})
        except UnsetMetadataPassedError:  # a step has not said whether it wants them
            return None
        return "sample_weight" if get_routing_for_object(last).consumes("fit", ["sample_weight"]) else None
    if not isinstance(estimator, Pipeline):
        return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None
    step, last = estimator.steps[-1]
    inner = _weight_parameter(last)
    return inner and f"{step}__{inner}"


def seeded(estimator: Any, seed: int) -> Any:
    """A copy whose open random states follow the loop's seed, so that the same answers give the same model."""
    unset = [name for name, value in estimator.get_params().items() if name.endswith("random_state") and value is None]
    return clone(estimator).set_params(**dict.fromkeys(unset, seed % 2**32))
