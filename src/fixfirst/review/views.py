"""The work as the page sees it. Columns go by their position, and cells as text. Nothing here learns."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from fixfirst.errors import TableError
from fixfirst.loop import Loop
from fixfirst.loop.internals import Internals
from fixfirst.patterns import Decisions
from fixfirst.review.background import Learned
from fixfirst.review.disputes import Votes, dispute_view, disputes
from fixfirst.tables.schema import ROW
from fixfirst.tables.write import file_format

MOST_ROWS = 50  # in the grid at once; a larger batch, drawn elsewhere, is shown in parts
LIKELY = 0.5
WORTH_A_LOOK = 0.15  # a smaller doubt would be wrong so often that reviewers would learn to ignore the marks


def table_view(loop: Loop, by: str | None) -> dict[str, Any]:
    check = set(Internals(loop).check)
    return {
        "job": f"{loop.source.fingerprint} {loop.dir} {by}",
        "by": by,
        "name": loop.source.name,
        "rows": loop.height,
        "target": loop.schema.target,
        "columns": [{"name": c.name, "role": c.role, "checkable": c.name in check} for c in loop.schema.columns],
        "downloads": download_names(loop),
    }


def download_names(loop: Loop) -> dict[str, str]:
    """The cleaned table keeps its format. One that came as a frame keeps its types best in Parquet."""
    try:
        suffix, _ = file_format(loop.source.name)
    except TableError:
        suffix = ".csv" if PurePath(loop.source.name).suffix else ".parquet"
    stem = loop.source.name.partition(".")[0]
    return {"cleaned": f"{stem}-cleaned{suffix}", "changes": f"{stem}-changes.csv", "report": f"{stem}-report.html"}


def state_view(
    loop: Loop, learned: Learned, number: int | None, row: int | None, chosen: list[int] | None
) -> dict[str, Any]:
    """With the `chosen` rows, or the batch that has this number or this row; or else the first with rows waiting."""
    rounds, verdicts, decisions, counts = loop.batches(), loop.verdicts(), loop.decisions(), loop.counts()
    batches = [drawn.rows[at : at + MOST_ROWS] for drawn in rounds for at in range(0, len(drawn.rows), MOST_ROWS)]
    waiting = next((n for n, rows in enumerate(batches) if any(r not in verdicts for r in rows)), None)
    if row is not None and (number := next((n for n, rows in enumerate(batches) if row in rows), None)) is None:
        chosen = [row]  # it was answered without being handed out
    if number is None:
        number = len(batches) if waiting is None else waiting
    number, batch, disputed = min(number, len(batches) - 1), None, disputes(loop)
    if shown := chosen or (batches[number] if batches else None):
        by_lot = {r for drawn in rounds for r in drawn.by_lot}
        rows = _rows(loop, shown[:MOST_ROWS], by_lot, verdicts, disputed, learned, decisions)
        batch = {"number": None if chosen else number, "last": number == len(batches) - 1, "rows": rows}
    return {
        "batch": batch,
        "disputed": list(disputed),
        "reviewers": learned.reviewers,
        "waitingBatch": waiting,
        "counts": {"reviewed": counts.reviewed, "corrected": counts.corrected},
        "progress": learned.progress,
        "patterns": [card | _decided(card["key"], decisions) for card in learned.patterns],
        "learning": learned.busy,
        "behind": learned.position != loop.position,
        "exhausted": learned.exhausted,
        "trouble": learned.trouble,
    }


def answer_view(loop: Loop, row: int) -> dict[str, Any]:
    """The row's verdict, if it has one, and the cells that were checked."""
    return {"verdict": loop.verdicts().get(row), "cells": _checked(loop, row)}


def _checked(loop: Loop, row: int) -> list[tuple[int, str | None]]:
    checked = Internals(loop).checked(row)
    return [(at, checked[name]) for at, name in enumerate(loop.schema.names) if name in checked]


def stance(confidence: float, doubt: float, *, by_lot: bool) -> str:
    """What saving the row does with a doubtful cell: "prefilled" takes the suggestion, "hint" keeps the cell, and
    "open" waits for the reviewer to choose. The audit measures our guesses, so there a guess is never the default.
    """
    if confidence >= LIKELY and not by_lot:
        return "prefilled"
    return "open" if doubt >= LIKELY else "hint"


def _rows(
    loop: Loop,
    rows: Sequence[int],
    by_lot: set[int],
    verdicts: dict[int, Any],
    disputed: dict[int, Votes],
    learned: Learned,
    decisions: Decisions,
) -> list[dict[str, Any]]:
    check = set(Internals(loop).check)
    positions = {name: at for at, name in enumerate(loop.schema.names) if name in check}
    views = []
    pasts = Internals(loop).past_answers(rows)
    for row, cells, past in zip(rows, loop.cells(rows).drop(ROW).rows(), pasts, strict=True):
        found = learned.suggestions.get(row)
        doubts = found and _doubts(found, cells, positions, decisions, by_lot=row in by_lot)
        answer = {"verdict": verdicts[row], "cells": _checked(loop, row)} if row in verdicts else None
        if answer is not None:
            answer["by"] = list(dict.fromkeys(each.by for each in past if each.by is not None))
            answer["dispute"] = dispute_view(loop, row, disputed[row], cells) if row in disputed else None
        if twin := learned.twins.get(row):
            twin = twin | {"dropped": verdicts.get(twin["row"]) == "drop"}
        views.append(
            {"row": row, "byLot": row in by_lot, "cells": cells, "answer": answer, "doubts": doubts, "twin": twin}
        )
    return views


def _doubts(
    suggestions: list[dict[str, Any]],
    cells: Sequence[str | None],
    positions: dict[str, int],
    decisions: Decisions,
    *,
    by_lot: bool,
) -> list[dict[str, Any]]:
    """A decision shows at once, though the suggestions were worked out before it."""
    return [
        {
            "column": positions[s["column"]],
            "value": s["value"],
            "known": s["confidence"] > 0,
            "confidence": s["confidence"],
            "reason": s["reason"],
            "pattern": s["pattern"],
            "stance": stance(s["confidence"], s["doubt"], by_lot=by_lot),
        }
        for s in suggestions
        if s["column"] in positions
        and s["doubt"] >= WORTH_A_LOOK
        and s["pattern"] not in decisions.rejected
        and (s["pattern"], cells[positions[s["column"]]]) not in decisions.vetoes
    ]


def _decided(key: str, decisions: Decisions) -> dict[str, Any]:
    decision = "accepted" if key in decisions.accepted else "rejected" if key in decisions.rejected else None
    return {"decision": decision, "vetoed": sorted(value for vetoed, value in decisions.vetoes if vetoed == key)}
