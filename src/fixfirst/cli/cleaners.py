"""The user's own function, named on the command line."""

import sys
import traceback
from collections.abc import Callable
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import Any

from fixfirst.errors import AnswerError, WorkError


def load_cleaner(name: str) -> Callable[[Any], Any]:
    """From `module:function` or `file.py:function`. What it prints goes to standard error, clear of `--json`."""
    place, _, attribute = name.rpartition(":")
    if not place or not attribute.isidentifier():
        raise WorkError(f"Name the cleaner as MODULE:FUNCTION or FILE.py:FUNCTION; {name!r} is neither.")
    module = _imported(place)
    function = getattr(module, attribute, None)
    if not callable(function):
        raise WorkError(f"{getattr(module, '__file__', place)} has no function called {attribute!r}.")

    def cleaner(batch: Any) -> Any:
        try:
            with redirect_stdout(sys.stderr):
                return function(batch)
        except Exception as error:
            raise AnswerError(
                f"The cleaner raised {_described(error, module.__name__)}. Earlier answers are saved, and the next "
                "run starts with this batch."
            ) from error

    return cleaner


def _imported(place: str) -> Any:
    """A script's path lacks the current folder, unlike that of `python`."""
    folder, name = (Path(place).parent, Path(place).stem) if place.endswith(".py") else (Path(), place)
    file = folder / f"{name}.py"
    if place.endswith(".py") and not file.is_file():
        raise WorkError(f"There is no file {place} to take the cleaner from.")
    sys.path.insert(0, str(folder.resolve()))
    try:
        with redirect_stdout(sys.stderr):
            module = import_module(name)
    except Exception as error:
        raise WorkError(f"Cannot import the cleaner from {place}: {_described(error, name)}.") from error
    if file.is_file() and file.resolve() != Path(getattr(module, "__file__", None) or "").resolve():
        raise WorkError(f"Python already has another module called {name!r}, which hides {file}. Rename that file.")
    return module


def _described(error: Exception, module: str) -> str:
    """The error, and the last line of the user's own module that it passed through."""
    own = [(f, line) for f, line in traceback.walk_tb(error.__traceback__) if f.f_globals.get("__name__") == module]
    where = f" at line {own[-1][1]} of {Path(own[-1][0].f_code.co_filename).name}" if own else ""
    return f"{type(error).__name__}{where}: {' '.join(str(error).split()).removesuffix('.')}"
