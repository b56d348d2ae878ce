"""A status and patterns, in words."""

import hashlib
from collections.abc import Sequence
from typing import Any

from fixfirst import figures as shared
from fixfirst.account import Cell, Fault
from fixfirst.cli.terminal import say, say_paragraph
from fixfirst.figures import Figure, advice, grounds
from fixfirst.figures import counted as counted
from fixfirst.patterns import Pattern
from fixfirst.status import Status


def figures(status: Status) -> dict[str, str]:
    """The figures that the status has, by name, the one to lead with first."""
    return {figure.name: _estimate(figure) for figure in shared.figures(status)}


def say_status(status: Status) -> None:
    lines = {"Reviewed": _tally(status)}
    lines |= {figure.label: f"{_estimate(figure)}. {figure.note}".strip() for figure in shared.figures(status)}
    if status.unaudited:
        lines["Not audited"] = ", ".join(status.unaudited)
    width = max(map(len, lines)) + 2
    for label, text in lines.items():
        say_paragraph(text, label.ljust(width))
    say_paragraph(f"{advice(status)}. {grounds(status)}", "Advice".ljust(width), "bold")


def pattern_id(pattern: Pattern) -> str:
    """Short enough to type, and as stable as the key, which may hold any character of a column's name."""
    return hashlib.sha256(pattern.key.encode()).hexdigest()[:6]


def say_faults(faults: Sequence[Fault]) -> None:
    for fault in faults:
        pattern = fault.pattern
        decision = f" [{pattern.decision}]" if pattern.decision else ""
        say_paragraph(pattern.sentence + decision, f"{pattern_id(pattern)}  ", "bold")
        say_paragraph(f"{', '.join(map(' '.join, fault.tally))}. {fault.offer}".strip(), " " * 8)
        for instance in fault.instances:
            say(f"        row {instance.row}, {', '.join(map(_held, instance.cells))} ({instance.words})")
        if pattern.vetoed:
            say(f"        left alone: {', '.join(map(repr, pattern.vetoed))}")


def _held(cell: Cell) -> str:
    change = "" if cell.now == cell.before else f" -> {cell.now or '(empty)'}"
    return f"{cell.column}: {cell.before or '(empty)'}{change}"


def pattern_json(pattern: Pattern) -> dict[str, Any]:
    fields = ("key", "kind", "columns", "sentence", "rows", "decision", "vetoed")
    counts = ("support", "changed", "changed_if_accepted", "left")
    return {
        "id": pattern_id(pattern),
        **{name: getattr(pattern, name) for name in fields + counts},
        "examples": [example._asdict() for example in pattern.examples],
    }


def _tally(status: Status) -> str:
    counts = {
        "corrected": status.corrected,
        "dropped": status.dropped,
        "skipped": status.skipped,
        "drawn by lot": status.audited,
    }
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
    waiting = f"; {status.outstanding:,} handed out and waiting" if status.outstanding else ""
    return f"{status.reviewed:,} of {counted(status.rows, 'row')}{f' ({kinds})' if kinds else ''}{waiting}"


def _estimate(figure: Figure) -> str:
    return figure.text + (f" ({figure.span})" if figure.span else "")
