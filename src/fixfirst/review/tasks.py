"""What the worker is asked to do: everything that learns, or passes over the table. Results are JSON."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fixfirst.loop import Loop
from fixfirst.patterns import Pattern
from fixfirst.report.chart import quality_chart
from fixfirst.report.figures import advice, figures, quality
from fixfirst.status import Status
from fixfirst.tables.names import listed
from fixfirst.tables.write import write_table

EXAMPLES = 3  # on a pattern's card


def draw(loop: Loop, size: int) -> int:
    return len(loop.next_batch(size))


def suggestions(loop: Loop, rows: list[int]) -> list[dict[str, Any]]:
    return loop.proposals(rows).to_dicts()


def patterns(loop: Loop) -> list[dict[str, Any]]:
    return [_card(pattern) for pattern in loop.patterns()]


def progress(loop: Loop) -> dict[str, Any]:
    return progress_of([checkpoint.status for checkpoint in loop.checkpoints()])


def download(loop: Loop, kind: str, path: str) -> None:
    if kind == "cleaned":
        loop.export(path)
    elif kind == "changes":
        write_table(loop.changes(), Path(path))
    else:
        loop.report(path)


def progress_of(history: Sequence[Status]) -> dict[str, Any]:
    """The last status is the present."""
    status = history[-1]
    shown = figures(status)
    notes = list(dict.fromkeys(figure.note for figure in quality(status) if figure.note))
    if status.unaudited:
        notes.append(f"Not audited: {listed(status.unaudited)}.")
    return {
        "advice": advice(status),
        "reason": status.reason,
        "stop": status.should_stop,
        "figures": [{"label": f.label, "text": f.text, "span": f.span, "note": f.note} for f in shown],
        "chart": quality_chart(history, width=314, height=108),
        "notes": notes,
    }


def _card(pattern: Pattern) -> dict[str, Any]:
    by_value = {example.before: example.after for example in pattern.examples}
    examples = [{"before": before, "after": after} for before, after in by_value.items()][:EXAMPLES]
    return {"key": pattern.key, "sentence": pattern.sentence, "rows": pattern.rows, "examples": examples}
