"""What the worker is asked to do: everything that learns, or passes over the table. Results are JSON."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from fixfirst.account import Fault
from fixfirst.figures import advice, figures, grounds
from fixfirst.loop import Loop
from fixfirst.loop.internals import Internals
from fixfirst.report.chart import caption, quality_chart
from fixfirst.status import Status
from fixfirst.tables.names import listed
from fixfirst.tables.schema import ROW
from fixfirst.tables.spreadsheets import write_changes


def draw(loop: Loop, size: int) -> int:
    return len(loop.next_batch(size, only_new=True))


def learn(loop: Loop, rows: list[int]) -> dict[str, Any]:
    """Suggestions for these rows, the patterns and the progress, all from the answers as they are now."""
    with loop.paused():
        account, history, twins = loop.account(), loop.history(), loop.twins(rows)
        copies = zip(twins.items(), loop.cells(list(twins.values())).drop(ROW).rows(), strict=True)
        return {
            "suggestions": Internals(loop).proposals(rows).to_dicts(),
            "twins": [(row, {"row": twin, "cells": cells}) for (row, twin), cells in copies],
            "patterns": [_card(fault) for fault in account.faults],
            "reviewers": account.people,
            "progress": progress_of([*history, account.status]),
        }


def download(loop: Loop, kind: str, path: str) -> None:
    if kind == "cleaned":
        loop.export(path)
    elif kind == "changes":
        write_changes(loop.changes(), path, loop.source.origin.layout)
    else:
        loop.report(path)


def progress_of(history: Sequence[Status]) -> dict[str, Any]:
    """Of the last status."""
    status = history[-1]
    return {
        "advice": advice(status),
        "reason": grounds(status),
        "stop": status.should_stop,
        "tested": status.tested,
        "figures": [{"label": f.label, "text": f.text, "span": f.span, "note": f.note} for f in figures(status)],
        "chart": quality_chart(history, width=314, height=100),
        "caption": caption(history),
        "unaudited": listed(status.unaudited) if status.unaudited else None,
    }


def _card(fault: Fault) -> dict[str, Any]:
    return {
        "key": fault.pattern.key,
        "sentence": fault.pattern.sentence,
        "tally": fault.tally,
        "offer": fault.offer,
        "examples": [asdict(instance) | {"words": instance.words} for instance in fault.instances],
    }
