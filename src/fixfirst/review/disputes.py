"""Rows on which reviewers differ, as choices for whoever decides."""

from collections.abc import Sequence
from typing import Any

from fixfirst.loop import Loop
from fixfirst.loop.internals import Internals
from fixfirst.tables.frames import as_polars
from fixfirst.tables.schema import ANSWER

Votes = dict[str, list[tuple[str | None, str | None]]]  # by column: each reviewer, and their value
VERBS = {"ok": "keeps", "drop": "drops"}


def disputes(loop: Loop) -> dict[int, Votes]:
    found: dict[int, Votes] = {}
    for row, column, by, value in as_polars(loop.disagreements()).rows():
        found.setdefault(row, {}).setdefault(column, []).append((by, value))
    return found


def dispute_view(loop: Loop, row: int, votes: Votes, shown: Sequence[str | None]) -> dict[str, Any]:
    """If it is about dropping the row, the corrections of those who kept it are offered, so that none is lost."""
    names, words = loop.schema.names, "Reviewers differ on this row. What you save decides it."
    if ANSWER in votes:
        sides = ", ".join(f"{by} {VERBS[str(verdict)]} it" for by, verdict in votes[ANSWER])
        words, votes = f"Reviewers differ on this row: {sides}. Save it or drop it to decide.", {}
        for by, answer in {answer.by: answer for answer in Internals(loop).past_answers(row)[0]}.items():
            for name, text in answer.checked.items():
                if text != shown[names.index(name)]:
                    votes.setdefault(name, []).append((by, text))
    doubts = [
        {"column": names.index(name), "stance": "open", "known": False, "choices": choices}
        for name, choices in votes.items()
    ]
    return {"words": words, "doubts": doubts}
