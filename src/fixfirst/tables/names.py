"""Column names: every header, even a blank or repeated one, gets a name of its own."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from unicodedata import normalize

from fixfirst.errors import TableError
from fixfirst.tables.schema import ANSWER, ROW

RESERVED = (ROW, ANSWER, "_checked", "_weight", "_key", "_hints")  # columns that fixfirst sets beside the table's


def distinct_names(headers: Iterable[object], reserved: Sequence[str] = RESERVED) -> list[str]:
    """The headers as text. A blank one becomes `column_3`; a repeated or reserved one gains `_2`, `_3` and so on."""
    texts = ["" if header is None else str(header) for header in headers]
    typed, taken, names = set(texts), set(reserved), []
    for position, text in enumerate(texts, start=1):
        stem = text if text.strip() else f"column_{position}"
        if stem == "*" or (stem.startswith("^") and stem.endswith("$")):
            stem = f"column_{position} {stem}"  # polars would take it for a pattern that selects columns
        name, count = stem, 1
        while name in taken or (name != text and name in typed):
            count += 1
            name = f"{stem}_{count}"
        taken.add(name)
        names.append(name)
    return names


def listed(names: Iterable[object], most: int = 20) -> str:
    """Names or values, quoted, for a message."""
    shown = [repr(str(name)[:60]) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def _loosely(name: str) -> str:
    """Letters close up, so that `creditScore` is `Credit Score`. Digits do not: `q1_1` is not `q11`."""
    spaced = re.sub(r"(?<=\w)[ _-]+(?=\w)", " ", normalize("NFKC", name).strip().casefold())
    return re.sub(r"(?<=[^\W\d]) (?=[^\W\d])", "", spaced)


def matching(wanted: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """The name that each wanted one goes by, if any. Case and spacing may differ, if only one name fits."""
    exact, spare = set(names), defaultdict(list)
    for name in exact - set(wanted):
        spare[_loosely(name)].append(name)
    alike = {name: [name] if name in exact else spare[_loosely(name)] for name in wanted}
    return {name: found[0] for name, found in alike.items() if len(found) == 1}


def find_name(wanted: object, names: Sequence[str], purpose: str) -> str:
    """The column that the user means."""
    text = str(wanted)
    if found := matching([text], names):
        return found[text]
    near = get_close_matches(text, names, n=1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    raise TableError(f"The table has no column {text!r} to {purpose}.{hint} Its columns are {listed(names)}.")
