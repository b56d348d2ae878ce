"""What a user gives as code: an estimator, transformers, channels and a strategy. A folder holds only their names."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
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
    def given(cls, schema: Schema, *, model: Any, features: Any, channels: Any, strategy: Any) -> Code:
        channels = () if channels is None else tuple(channels) if isinstance(channels, Iterable) else (channels,)
        for channel in channels:
            if isinstance(channel, type) or not callable(getattr(channel, "fit", None)):
                raise WorkError(f"{channel!r} is not a channel. Give instances with a method `fit(corrections)`.")
        features = {name: features[given] for given, name in feature_columns(features, schema.names).items()}
        if features and schema.target is None:
            raise WorkError("`features` are for a model, which needs a column to predict. Give a target.")
        if unused := [name for name in features if schema[name] not in schema.features]:
            raise WorkError(f"{unused[0]!r} is not among the model's features, so it can have no transformer.")
        for name, given in features.items():
            if isinstance(given, type) or not (hasattr(given, "transform") or callable(given)):
                raise WorkError(f"The features of {name!r} need a transformer or a function, not {given!r}.")
        estimator, own = None if isinstance(model, str) else model, strategy if is_own(strategy) else None
        return cls(estimator, features, channels, own)

    def __bool__(self) -> bool:
        return self.estimator is not None or self.strategy is not None or bool(self.features or self.channels)


def feature_columns(features: Any, names: list[str]) -> dict[Any, str]:
    """The table's name for each key."""
    if features is not None and not isinstance(features, Mapping):
        raise WorkError(f"`features` maps columns to transformers, as in {{'notes': transformer}}, not {features!r}.")
    return {given: find_name(given, names, "transform") for given in features or {}}


def is_own(strategy: Any) -> bool:
    """Does it follow the protocol of `strategies.base.Strategy`, without being one of fixfirst's?"""
    if isinstance(strategy, type) or type(strategy).__module__.startswith(f"{strategies.__name__}."):
        return False
    return callable(getattr(strategy, "start", None)) and hasattr(strategy, "name") and hasattr(strategy, "rules_first")


def give_again(what: str, argument: str) -> str:
    return (
        f"This work was begun with your own {what}, and a folder holds no code. Give it again, as in "
        f"Loop.open(dir, {argument})."
    )


@dataclass(frozen=True)
class OwnStrategy:
    """What the settings hold of a user's strategy."""

    name: str
    rules_first: bool

    def start(self, work: Any) -> NoReturn:
        raise WorkError(give_again(f"strategy {self.name!r}", "strategy=..."))
