"""What untrusted reviewers have said. A later opinion on a cell replaces the same reviewer's earlier one."""

from collections.abc import Iterable
from itertools import compress

from fixfirst.journal.events import Opined

Values = dict[int, str | None]  # by row


def latest(opinions: Iterable[Opined]) -> dict[str, Values]:
    """One reviewer's values, by column."""
    columns: dict[str, Values] = {}
    for opined in opinions:
        for name, texts in opined.cells.items():
            gaps = set(opined.gaps.get(name, ()))
            pairs = zip(opined.rows, texts, strict=True)
            columns.setdefault(name, {}).update((pair for pair in pairs if pair[0] not in gaps) if gaps else pairs)
    return {name: values for name, values in columns.items() if values}


def only(opined: Opined, keep: list[bool]) -> Opined:
    rows = list(compress(opined.rows, keep))
    cells = {name: list(compress(texts, keep)) for name, texts in opined.cells.items()}
    return Opined(opined.by, rows, cells, {name: sorted(set(gaps) & set(rows)) for name, gaps in opined.gaps.items()})
