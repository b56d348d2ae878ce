"""The choices that are made once for a piece of work. They are stored as JSON, which names no code."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from fixfirst import strategies
from fixfirst.errors import WorkError
from fixfirst.strategies.base import Strategy
from fixfirst.tables.names import find_name, listed
from fixfirst.tables.schema import Schema

LOSSES = {"classification": ("logistic", "svm"), "regression": ("linear",)}  # the default comes first


@dataclass(frozen=True)
class Settings:
    schema: Schema
    id: str | None
    check: tuple[str, ...]
    strategy: Strategy
    loss: str
    estimator: str | None  # the class of the user's own model, only to say what `Loop.open` should be given again
    seed: int

    @classmethod
    def choose(
        cls, schema: Schema, *, id: str | None, check: Iterable[str] | None, strategy: Any, model: Any, seed: int
    ) -> Settings:
        if schema.target is not None and not schema.features:
            raise WorkError(
                f"No column is left to predict {schema.target!r} from: the others are ids or ignored. "
                "Give at least one of them a role, such as roles={name: 'category'}."
            )
        return cls(
            schema,
            id=None if id is None else find_name(id, schema.names, "use as the id"),
            check=_check(schema, check),
            strategy=_strategy(schema, strategy),
            loss=loss_for(schema, model),
            estimator=None if own_estimator(model) is None else type(model).__name__,
            seed=seed,
        )

    @property
    def unaudited(self) -> tuple[str, ...]:
        return tuple(name for name in self.schema.names if name not in self.check)

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"schema": self.schema.to_json(), "strategy": strategies.to_json(self.strategy)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Settings:
        fields: dict[str, Any] = stored | {"check": tuple(stored["check"])}
        fields["schema"], fields["strategy"] = (
            Schema.from_json(stored["schema"]),
            strategies.from_json(stored["strategy"]),
        )
        return cls(**fields)


def whole_number(name: str, value: Any, least: int) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise WorkError(f"The {name} must be a whole number, {least} or more; it was {value!r}.")
    return int(value)


def names(given: str | Iterable[str]) -> list[str]:
    """One name may stand for a list of one."""
    return [given] if isinstance(given, str) else list(given)


def own_estimator(model: Any) -> Any:
    return None if isinstance(model, str) else model


def loss_for(schema: Schema, model: Any) -> str:
    """The convex model that chooses rows. It does so for a user's own estimator too."""
    if schema.task is None:
        if model is not None:
            raise WorkError("A model needs a column to predict. Give a target, or leave the model out.")
        return "linear"
    losses = LOSSES[schema.task]
    if model is None or (isinstance(model, str) and model in losses):
        return model or losses[0]
    if isinstance(model, str | type) or not (hasattr(model, "fit") and hasattr(model, "predict")):
        raise WorkError(
            f"{model!r} is no model for the {schema.task} of {schema.target!r}. Choose from {listed(losses)}, or give "
            "an instance of a scikit-learn estimator. If the task is wrong, set it."
        )
    from sklearn.base import BaseEstimator, is_classifier, is_regressor

    if not isinstance(model, BaseEstimator):
        raise WorkError(f"{type(model).__name__} is no scikit-learn estimator. Derive it from BaseEstimator.")
    if is_regressor(model) if schema.task == "classification" else is_classifier(model):
        raise WorkError(
            f"{type(model).__name__} cannot do the {schema.task} of {schema.target!r}. Give another model, or set "
            "the task."
        )
    return losses[0]


def _check(schema: Schema, check: Iterable[str] | None) -> tuple[str, ...]:
    wanted = schema.names if check is None else [find_name(name, schema.names, "check") for name in names(check)]
    if not wanted:
        raise WorkError("`check` names no column, so no answer could say anything. Name some, or leave it out.")
    return tuple(name for name in schema.names if name in wanted)


def _strategy(schema: Schema, given: Any) -> Strategy:
    if given is None or given == "learned":
        return strategies.named("learned" if schema.target else "tidying")
    strategy = strategies.named(given) if isinstance(given, str) else strategies.from_json(strategies.to_json(given))
    if (strategy.name == "tidying") != (schema.target is None):
        lack = "takes no target" if schema.target else "needs a target"
        raise WorkError(f"The strategy {strategy.name!r} {lack}. Change the target, or leave the strategy out.")
    return strategy
