"""Which rows to fix next, and how the model takes the answers.

A strategy is a frozen dataclass of parameters. Each is imported when first asked for, so that choosing one does not
load the libraries of the others.
"""

import dataclasses
import json
from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

from fixfirst.errors import WorkError

if TYPE_CHECKING:
    from fixfirst.strategies.activeclean import ActiveClean, ActiveCleanDetector, ActiveCleanGradient, Dirtiness
    from fixfirst.strategies.base import Strategy
    from fixfirst.strategies.learned import Learned, Tidying

__all__ = [
    "NAMES",
    "ActiveClean",
    "ActiveCleanDetector",
    "ActiveCleanGradient",
    "Dirtiness",
    "Learned",
    "Tidying",
    "from_json",
    "from_text",
    "named",
    "to_json",
]

_HOMES = {
    "learned": ("learned", "Learned"),
    "tidying": ("learned", "Tidying"),
    "dirtiness": ("activeclean", "Dirtiness"),
    "activeclean": ("activeclean", "ActiveClean"),
    "activeclean-detector": ("activeclean", "ActiveCleanDetector"),
    "activeclean-gradient": ("activeclean", "ActiveCleanGradient"),
}
NAMES = tuple(_HOMES)


def __getattr__(attribute: str) -> Any:
    for module, kind in _HOMES.values():
        if kind == attribute:
            return getattr(import_module(f"{__name__}.{module}"), kind)
    raise AttributeError(f"module {__name__!r} has no attribute {attribute!r}")


def named(name: str, /, **parameters: Any) -> Strategy:
    """The strategy of that name. Parameters are checked, and converted to the types that it declares."""
    if name not in _HOMES:
        raise WorkError(f"There is no strategy called {name!r}. Choose one of: {', '.join(NAMES)}.")
    kind = __getattr__(_HOMES[name][1])
    known = [field.name for field in dataclasses.fields(kind)]
    if unknown := [parameter for parameter in parameters if parameter not in known]:
        offer = f"Its parameters are: {', '.join(known)}." if known else "It takes none."
        raise WorkError(f"The strategy {name!r} has no parameter {unknown[0]!r}. {offer}")
    strategy: Strategy = _converted(kind, parameters) if parameters else kind()
    return strategy


def _converted(kind: Any, parameters: Mapping[str, Any]) -> Any:
    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(kind).validate_python(parameters)
    except ValidationError as error:
        first = error.errors()[0]
        if isinstance(cause := first.get("ctx", {}).get("error"), WorkError):
            raise cause from None
        parameter = str(first["loc"][0])
        raise WorkError(
            f"The strategy {kind.name!r} cannot take {parameter}={parameters[parameter]!r}. {first['msg']}."
        ) from None


def from_text(name: str, settings: Iterable[str] = ()) -> Strategy:
    """From a command line: `from_text("dirtiness", ["step=0.5", "alphas=0.5,0.0025,0.04", "batch_size=auto"])`."""
    parameters: dict[str, Any] = {}
    for setting in settings:
        parameter, equals, value = (part.strip() for part in setting.partition("="))
        if not equals:
            raise WorkError(f"The strategy's parameter {setting!r} has no value. Write it as NAME=VALUE.")
        items = [item.strip() for item in value.strip("[]()").split(",")]
        parameters[parameter.replace("-", "_")] = None if value == "auto" else items if len(items) > 1 else value
    return named(name, **parameters)


def to_json(strategy: Strategy) -> dict[str, Any]:
    """With every parameter, so that a later change of a default changes no saved work."""
    if not dataclasses.is_dataclass(strategy) or isinstance(strategy, type) or strategy.name not in _HOMES:
        raise WorkError(
            f"{strategy!r} is not a strategy. Give one of the names {', '.join(NAMES)}, an object such as "
            "fixfirst.strategies.Dirtiness(), or your own, with `name`, `rules_first` and `start`."
        )
    return {"name": strategy.name, "parameters": json.loads(json.dumps(dataclasses.asdict(strategy)))}


def from_json(stored: Mapping[str, Any]) -> Strategy:
    return named(stored["name"], **stored["parameters"])
