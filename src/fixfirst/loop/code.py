"""What a user gives as code: an estimator, transformers, channels and a strategy. A folder holds only their names."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any, NoReturn

from fixfirst import strategies
from fixfirst.errors import WorkError
from fixfirst.tables.names import find_name
from fixfirst.tables.schema import Schema


@dataclass(frozen=True, eq=False)
class Code:
    estimator: Any = None
    features: Mapping[str, Any] = field(default_factory=dict)
    channels: tuple[Any, ...] = ()
    strategy: Any = None  # None for a built-in one

    @classmethod
    def given(cls, schema: Schema, model: Any, features: Any, channels: Any, strategy: Any) -> Code:
        channels = () if channels is None else tuple(channels) if isinstance(channels, Iterable) else (channels,)
        for channel in channels:
            if isinstance(channel, type) or not callable(getattr(channel, "fit", None)):
                raise WorkError(f"{channel!r} is not a channel. Give objects with a method `fit(corrections)`.")
        features = {name: features[given] for given, name in feature_columns(features, schema.names).items()}
        if features and schema.target is None:
            raise WorkError("`features` are for a model, which needs a column to predict. Give a target.")
        if unused := [name for name in features if schema[name] not in schema.features]:
            raise WorkError(f"{unused[0]!r} is not among the model's features, so it can have no transformer.")
        estimator, own = None if isinstance(model, str) else model, strategy if is_own(strategy) else None
        return cls(estimator, features, channels, own)

    @property
    def signature(self) -> str:
        """A digest of the code as it prints, which tells whether a saved status describes it."""
        parts = [self.estimator, *(each for pair in sorted(self.features.items()) for each in pair), *self.channels]
        if not (parts := [part for part in (*parts, self.strategy) if part is not None]):
            return ""
        printed = [
            (type(part), sorted(part.get_params().items()) if hasattr(part, "get_params") else part) for part in parts
        ]
        return blake2b(re.sub(r" at 0x[0-9a-fA-F]+", "", repr(printed)).encode(), digest_size=8).hexdigest()


def feature_columns(features: Any, names: list[str]) -> dict[Any, str]:
    """The table's name for each key."""
    if features is not None and not isinstance(features, Mapping):
        raise WorkError(
            f"`features` maps columns to transformers, as in {{'notes': transformer}}; it was {features!r}."
        )
    return {given: find_name(given, names, "transform") for given in features or {}}


def is_own(strategy: Any) -> bool:
    """Does it follow the protocol of `strategies.base.Strategy`, without being one of fixfirst's?"""
    if isinstance(strategy, type) or type(strategy).__module__.startswith(f"{strategies.__name__}."):
        return False
    return callable(getattr(strategy, "start", None)) and hasattr(strategy, "name") and hasattr(strategy, "rules_first")


def give_again(what: str, argument: str) -> str:
    return (
        f"This work was begun with {what}, and a folder holds no code. Give it again, as in Loop.open(dir, {argument})."
    )


@dataclass(frozen=True)
class OwnStrategy:
    """What the settings hold of a user's strategy."""

    name: str
    rules_first: bool

    def start(self, work: Any) -> NoReturn:
        raise WorkError(give_again(f"your own strategy {self.name!r}", "strategy=..."))
