"""The choices that are made once for a piece of work. They are stored as JSON, which names no code."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any

from fixfirst import strategies
from fixfirst.errors import WorkError
from fixfirst.loop.code import Code, OwnStrategy, is_own
from fixfirst.loop.question import column_for, embeddings_for, metric_for
from fixfirst.strategies.base import Strategy
from fixfirst.tables.names import find_name, listed
from fixfirst.tables.schema import Schema

LOSSES = {"classification": ("logistic", "svm"), "regression": ("linear",)}  # the default comes first
TREES = "trees"


@dataclass(frozen=True)
class Settings:
    schema: Schema
    id: str | None
    check: tuple[str, ...]
    strategy: Strategy | OwnStrategy
    loss: str
    estimator: str | None  # the class of the user's own model, only to say what `Loop.open` should be given again
    seed: int
    # The others are stored only where they are set.
    trees: bool = False
    groups: str | None = None
    ungrouped: bool = False  # rows that repeat an entity are not to be taken for groups
    time: str | None = None
    metric: str | None = None
    test: str | None = None  # the digest of the test table
    embeddings: str | None = None
    features: tuple[str, ...] = ()  # the columns that have a transformer
    channels: tuple[str, ...] = ()  # the classes of the user's own

    @classmethod
    def choose(
        cls,
        schema: Schema,
        code: Code,
        *,
        id: str | None,
        check: Iterable[str] | None,
        strategy: Any,
        model: Any,
        seed: int,
        groups: Any,
        time: Any,
        metric: Any,
        embeddings: Any,
    ) -> Settings:
        asked = {"groups": groups, "time": time, "metric": metric, "embeddings": embeddings}
        given = [name for name, value in asked.items() if value is not None and value is not False]
        if schema.target is None and given:
            raise WorkError(f"`{given[0]}` is for a model, which needs a column to predict. Give a target.")
        if schema.target is not None and not schema.features:
            raise WorkError(
                f"No column is left to predict {schema.target!r} from: the others are ids or ignored. "
                "Give at least one of them a role, such as roles={name: 'category'}."
            )
        settings = cls(
            schema,
            id=None if id is None else find_name(id, schema.names, "use as the id"),
            check=_check(schema, check),
            strategy=_strategy(schema, strategy),
            loss=loss_for(schema, model),
            estimator=None if code.estimator is None else type(model).__name__,
            seed=seed,
            trees=isinstance(model, str) and model == TREES,
            groups=column_for("groups", groups, schema.names, schema.target),
            ungrouped=groups is False,
            time=column_for("time", time, schema.names, schema.target),
            metric=metric_for(metric, schema, code.estimator),
            embeddings=embeddings_for(embeddings, schema),
            features=tuple(sorted(code.features)),
            channels=tuple(type(channel).__name__ for channel in code.channels),
        )
        given += [name for name in ("features", "channels") if getattr(code, name)]
        if settings.is_paper and (unfit := [name for name in given if name != "metric"]):
            raise WorkError(f"The strategy {settings.strategy.name!r} takes no `{unfit[0]}`. Leave one of them out.")
        return settings

    @property
    def unaudited(self) -> tuple[str, ...]:
        return tuple(name for name in self.schema.names if name not in self.check)

    @property
    def model(self) -> str:
        """The built-in model."""
        return TREES if self.trees else self.loss

    @property
    def is_paper(self) -> bool:
        """Is the strategy one of the paper's, which know only their own linear model?"""
        return not isinstance(self.strategy, OwnStrategy) and self.strategy.name not in ("learned", "tidying")

    def check_code(self, code: Code, model: Any, strategy: Any) -> None:
        """What is given again must be what the work was begun with."""
        if loss_for(self.schema, model) and isinstance(model, str) and model != self.model:
            raise WorkError(f"This work uses the model {self.estimator or self.model!r}. Leave the model out.")
        if code.features and tuple(sorted(code.features)) != self.features:
            begun = f"transformers for {listed(self.features)}" if self.features else "no transformer"
            raise WorkError(f"This work was begun with {begun}. Give the same `features`, or begin anew.")
        if strategy is not None and _strategy(self.schema, strategy) != self.strategy:
            raise WorkError(f"This work uses the strategy {self.strategy.name!r}. Give that one, or leave it out.")
        if code.channels and self.is_paper:
            raise WorkError(f"The strategy {self.strategy.name!r} takes no `channels`. Leave them out.")

    def to_json(self) -> dict[str, Any]:
        chosen = self.strategy
        stored = {f.name: value for f in fields(self) if (value := getattr(self, f.name)) != f.default}
        strategy = {"own": vars(chosen)} if isinstance(chosen, OwnStrategy) else strategies.to_json(chosen)
        return stored | {"schema": self.schema.to_json(), "strategy": strategy}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Settings:
        given: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()}
        own = stored["strategy"].get("own")
        given["strategy"] = OwnStrategy(**own) if own else strategies.from_json(stored["strategy"])
        given["schema"] = Schema.from_json(stored["schema"])
        return cls(**given)


def whole_number(name: str, value: Any, least: int) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise WorkError(f"The {name} must be a whole number, {least} or more; it was {value!r}.")
    return int(value)


def names(given: str | Iterable[str]) -> list[str]:
    """One name may stand for a list of one."""
    return [given] if isinstance(given, str) else list(given)


def loss_for(schema: Schema, model: Any) -> str:
    """The convex model that chooses rows. It does so for the trees and a user's own estimator too."""
    if schema.task is None:
        if model is not None:
            raise WorkError("A model needs a column to predict. Give a target, or leave the model out.")
        return "linear"
    losses = LOSSES[schema.task]
    if model is None or (isinstance(model, str) and model in (*losses, TREES)):
        return model if model in losses else losses[0]
    if isinstance(model, str | type) or not (hasattr(model, "fit") and hasattr(model, "predict")):
        raise WorkError(
            f"{model!r} is no model for the {schema.task} of {schema.target!r}. Choose from "
            f"{listed((*losses, TREES))}, or give an instance of a scikit-learn estimator. If the task is wrong, "
            "set it."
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


def _strategy(schema: Schema, given: Any) -> Strategy | OwnStrategy:
    if is_own(given):
        return OwnStrategy(str(given.name), bool(given.rules_first))
    if given is None or given == "learned":
        return strategies.named("learned" if schema.target else "tidying")
    strategy = strategies.named(given) if isinstance(given, str) else strategies.from_json(strategies.to_json(given))
    if (strategy.name == "tidying") != (schema.target is None):
        lack = "takes no target" if schema.target else "needs a target"
        raise WorkError(f"The strategy {strategy.name!r} {lack}. Change the target, or leave the strategy out.")
    return strategy
