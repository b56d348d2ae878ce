"""Find the rows to fix first in a dirty table, learn from the fixes, and know when to stop.

The names here are imported on first use, so that the command starts without the numerical libraries.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fixfirst.version import __version__

if TYPE_CHECKING:
    from fixfirst import strategies
    from fixfirst.errors import AnswerError, FixfirstError, RuleError, TableError, WorkError
    from fixfirst.loop import AnswerWarning, DriftWarning, Loop
    from fixfirst.patterns import Pattern
    from fixfirst.rules import Rules
    from fixfirst.status import Status
    from fixfirst.tables.read import read_table

__all__ = [
    "AnswerError",
    "AnswerWarning",
    "DriftWarning",
    "FixfirstError",
    "Loop",
    "Pattern",
    "RuleError",
    "Rules",
    "Status",
    "TableError",
    "WorkError",
    "__version__",
    "read_table",
    "strategies",
]

_HOMES = {
    **dict.fromkeys(("AnswerError", "FixfirstError", "RuleError", "TableError", "WorkError"), "errors"),
    "AnswerWarning": "loop",
    "DriftWarning": "loop",
    "Loop": "loop",
    "Pattern": "patterns",
    "Rules": "rules",
    "Status": "status",
    "read_table": "tables.read",
}


def __getattr__(name: str) -> Any:
    if name == "strategies":
        return import_module("fixfirst.strategies")
    if name not in _HOMES:
        raise AttributeError(f"module 'fixfirst' has no attribute {name!r}")
    return getattr(import_module(f"fixfirst.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
