"""Entries as TOML that a person will edit: one key to a line, and a comment above."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from fixfirst.rules.entries import VERSION

WIDTH = 110
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")


def document(entries: Iterable[str]) -> str:
    return "\n\n".join([f"version = {VERSION}", *entries]) + "\n"


def comment(text: str) -> str:
    return f"# {_CONTROL.sub(' ', text)}"


def entry_text(heading: str, fields: Mapping[str, Any], comments: Iterable[str] = ()) -> str:
    lines = list(map(comment, comments))
    lines.append(f"[[{_key(heading)}]]")
    for key, value in fields.items():
        if isinstance(value, Mapping):
            lines += [f"{_key(key)}.{_key(inner)} = {_value(item)}" for inner, item in value.items()]
        elif value is not None:
            lines.append(f"{_key(key)} = {_value(value)}")
    return "\n".join(lines)


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _value(key)


def _value(value: object) -> str:
    if isinstance(value, list | tuple):
        items = [_value(item) for item in value]
        line = ", ".join(items)
        return f"[{line}]" if len(line) < WIDTH else "[\n" + "".join(f"    {item},\n" for item in items) + "]"
    # Literal strings keep quoted names and regular expressions free of backslashes.
    if isinstance(value, str) and re.search(r'["\\]', value) and not _CONTROL.search(value) and "'''" not in value:
        return f"'''{value}'''" if "'" in value else f"'{value}'"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
