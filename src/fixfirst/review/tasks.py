"""What the worker is asked to do: everything that learns, or passes over the table. Results are JSON."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fixfirst.loop import Loop
from fixfirst.patterns import Pattern
from fixfirst.report.chart import quality_chart
from fixfirst.report.figures import advice, figures, grounds, quality
from fixfirst.status import Status
from fixfirst.tables.names import listed
from fixfirst.tables.write import write_table

EXAMPLES = 3  # on a pattern's card


def draw(loop: Loop, size: int) -> int:
    return len(loop.next_batch(size))


def learn(loop: Loop, rows: list[int]) -> dict[str, Any]:
    """Suggestions for these rows, the patterns and the progress, all from the answers as they are now."""
    with loop.paused():
        # Amid a batch, its audit rows that are still to come count as missing, and the advice would flicker.
        amid = any(len(batch.waiting) < len(batch.rows) for batch in loop.outstanding())
        history = [checkpoint.status for checkpoint in loop.checkpoints()]
        held = amid and len(history) > 1 and bool(quality(history[-2]))
        return {
            "suggestions": loop.proposals(rows).to_dicts(),
            "patterns": [_card(pattern) for pattern in loop.patterns()],
            "progress": progress_of(history[:-1] if held else history, held=held),
        }


def download(loop: Loop, kind: str, path: str) -> None:
    if kind == "cleaned":
        loop.export(path)
    elif kind == "changes":
        write_table(loop.changes(), Path(path))
    else:
        loop.report(path)


def progress_of(history: Sequence[Status], *, held: bool = False) -> dict[str, Any]:
    """Of the last status, which is `held` if it is from before the present batch."""
    status = history[-1]
    shown = figures(status)
    notes = list(dict.fromkeys(figure.note for figure in quality(status) if figure.note))
    if held:
        notes.append(f"Measured at {status.reviewed:,} rows; next when this batch is done.")
    if status.unaudited:
        notes.append(f"Not audited: {listed(status.unaudited)}.")
    return {
        "advice": advice(status),
        "reason": grounds(status),
        "stop": status.should_stop,
        "figures": [{"label": f.label, "text": f.text, "span": f.span, "note": f.note} for f in shown],
        "chart": quality_chart(history, width=314, height=108),
        "notes": notes,
    }


def _card(pattern: Pattern) -> dict[str, Any]:
    by_value = {example.before: example.after for example in pattern.examples}
    examples = [{"before": before, "after": after} for before, after in by_value.items()][:EXAMPLES]
    rows = float(f"{pattern.rows:.2g}")  # it is an estimate
    return {"key": pattern.key, "sentence": pattern.sentence, "rows": rows, "examples": examples}
