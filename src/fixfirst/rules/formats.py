"""The regular expression that a column of codes follows: `AB-1234`, a phone number, an e-mail address."""

import re

import polars as pl

DOMINANT = 0.85  # the share of values that must have one shape
FIXED = 0.95  # the share at which a run's length or case counts as fixed; below it, any is allowed
MAX_RUNS = 12
EMAIL = r"^[^@\s]+@[^@\s]+\.[^@\s.]+$"


def code_format(words: pl.Series) -> str | None:
    """None for names and prose: a shape without digits would reject O'Neil and van der Berg."""
    if _share(words.str.contains(EMAIL)) >= DOMINANT:
        return EMAIL
    shapes = words.str.replace_all(r"\p{L}+", "a").str.replace_all(r"\d+", "9")
    shape = str(shapes.mode().sort()[0])
    if "9" not in shape or len(shape) > MAX_RUNS or _share(shapes == shape) < DOMINANT or _is_prose(words):
        return None
    runs = words.filter(shapes == shape).str.extract_all(r"(?s)\p{L}+|\d+|.")
    pieces = (_run(runs.list.get(at), mark) if mark in "a9" else _escaped(mark) for at, mark in enumerate(shape))
    return f"^{''.join(pieces)}$"


def _is_prose(words: pl.Series) -> bool:
    return _share(words.str.contains(r"\s\p{L}{3}|\p{L}{5}\s")) > 0.5


def _share(mask: pl.Series) -> float:
    return float(mask.sum()) / len(mask)


def _escaped(mark: str) -> str:
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", mark)


def _run(runs: pl.Series, mark: str) -> str:
    classes = [r"\d"] if mark == "9" else ["[A-Z]", "[a-z]", r"\p{L}"]
    characters = next((c for c in classes if _share(runs.str.contains(f"^{c}+$")) >= FIXED), classes[-1])
    lengths = runs.str.len_chars()
    usual = lengths.mode().sort()[0]
    # Counters and amounts grow a digit now and then, and start small: only a padded or full-width run is fixed.
    if _share(lengths == usual) < FIXED or (mark == "9" and usual < 3 and not runs.str.starts_with("0").any()):
        return f"{characters}+"
    return characters if usual == 1 else f"{characters}{{{usual}}}"
