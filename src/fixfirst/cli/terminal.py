"""Everything that the command prints.

Results go to standard output and complaints to standard error. Progress, hints and colour are for a terminal only.
Every line passes through `harmless`, since cells, column names and file names may hold terminal escapes.
"""

import io
import json
import math
import os
import shlex
import shutil
import subprocess
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from fixfirst.errors import without_passwords

_WIDEST_CELL = 40
_WIDEST_PARAGRAPH = 110


def prepare() -> None:
    """Let a console that cannot show some character show its code instead of failing."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def harmless(text: str) -> str:
    """The text with control and invisible characters spelled out, as `\\x1b`, and with no database's password."""
    text = without_passwords(text)
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def say(line: str = "", style: str = "") -> None:
    _write(sys.stdout, line, style)


def say_paragraph(text: str, indent: str = "", style: str = "") -> None:
    """Wrapped to fit a terminal, with `indent` before the first line; in a pipe it stays one line."""
    for line in _wrapped(sys.stdout, text, indent):
        say(line, style)


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns. Long cells are cut short, except in the last column; `--json` has them whole."""
    lines = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [min(max(map(len, column)), _WIDEST_CELL) for column in zip(*lines, strict=True)]
    for number, (*cells, last) in enumerate(lines):
        fitted = [c.ljust(w) if len(c) <= w else c[: w - 3] + "..." for c, w in zip(cells, widths, strict=False)]
        say("  ".join([*fitted, last]).rstrip(), "" if number else "bold")


def say_document(text: str) -> None:
    """The text of a file: exact and in UTF-8 in a pipe, where it may be on its way to one."""
    if not sys.stdout.isatty():
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        print(text, end="")
        return
    for line in text.splitlines():
        say(line)


def say_json(data: object) -> None:
    print(json.dumps(_fit_for_json(data), indent=2, default=str))


def aside(line: str) -> None:
    """Said only to a person at a terminal."""
    if _watched():
        _write(sys.stderr, line, "dim")


def hint(purpose: str, *arguments: object) -> None:
    """Tell which command comes next."""
    aside(f"{purpose}: {command_line(*arguments)}")


def command_line(*arguments: object) -> str:
    """A fixfirst command that can be pasted, even if this one was run from an environment that is not active."""
    by_path = Path(sys.argv[0]).stem == "fixfirst" and not shutil.which("fixfirst")
    words = [sys.argv[0] if by_path else "fixfirst", *map(str, arguments)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def complain(kind: str, message: str) -> None:
    first, *others = message.splitlines() or [""]
    for paragraph in (f"{kind}: {first}", *others):
        for line in _wrapped(sys.stderr, paragraph, ""):
            _write(sys.stderr, line, "red" if kind == "error" else "yellow")


@contextmanager
def working(doing: str) -> Iterator[Callable[[str], None]]:
    """A spinner with the time so far, while the block runs. It yields a function that changes the words."""
    if not _watched():
        yield lambda _: None
        return
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, transient=True) as bar:
        task = bar.add_task(harmless(doing), total=None)
        yield lambda words: bar.update(task, description=harmless(words))


def _watched() -> bool:
    return sys.stdout.isatty() and sys.stderr.isatty()


def _write(stream: TextIO, line: str, style: str) -> None:
    if style and _watched():
        from rich import get_console

        get_console().out(harmless(line), style=style, highlight=False)  # the spinner's console, which makes room
    else:
        print(harmless(line), file=stream)


def _wrapped(stream: TextIO, text: str, indent: str) -> list[str]:
    if not stream.isatty():
        return [indent + text]
    width = min(shutil.get_terminal_size().columns, _WIDEST_PARAGRAPH)
    wrapper = textwrap.TextWrapper(width, indent, " " * len(indent), break_long_words=False, break_on_hyphens=False)
    return wrapper.wrap(harmless(text))


def _cell(value: object) -> str:
    return "(empty)" if value is None else harmless(str(value))


def _fit_for_json(data: Any) -> Any:
    """JSON has no infinity and no NaN: they become null. A database's URL loses its password."""
    if isinstance(data, str):
        return without_passwords(data)
    if isinstance(data, dict):
        return {key: _fit_for_json(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_fit_for_json(value) for value in data]
    return None if isinstance(data, float) and not math.isfinite(data) else data
