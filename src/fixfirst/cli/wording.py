"""A status and patterns, in words."""

import hashlib
from collections.abc import Sequence
from typing import Any

from fixfirst.cli.terminal import say, say_paragraph
from fixfirst.patterns import Pattern
from fixfirst.status import Interval, Status

_EXAMPLES = 2


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def figures(status: Status) -> dict[str, str]:
    """The figures that the status has, by name, the one to lead with first. On a rare class that is not accuracy."""
    is_share = status.metric == "accuracy"
    known = [
        ("average precision", status.average_precision, status.average_precision_interval, ".1%"),
        ("recall", status.recall, status.recall_interval, ".1%"),
        (status.metric or "score", status.score, status.score_interval, ".1%" if is_share else ".3f"),
        ("loss", status.loss, status.loss_interval, ",.0f" if (status.loss or 0) >= 1000 else "#.3g"),
        ("gain left", status.remaining_gain, status.remaining_gain_interval, ".1%"),
        ("wrong cells left", status.wrong_cells, status.wrong_cells_interval, ",.0f"),
    ]
    return {name: _estimate(value, interval, form) for name, value, interval, form in known if value is not None}


def say_status(status: Status) -> None:
    notes = {"gain left": " of the loss", "loss": f", {'mean squared error' if status.metric == 'R2' else 'log loss'}"}
    if status.baseline is not None:
        notes["accuracy"] = f"; always guessing the commonest class gets {status.baseline:.1%}"
    if status.rare_class is not None:
        notes |= dict.fromkeys(("average precision", "recall"), f" for the rare class {status.rare_class!r}")
    lines = {"reviewed": _tally(status)} | {name: text + notes.get(name, "") for name, text in figures(status).items()}
    if status.unaudited:
        lines["not audited"] = ", ".join(status.unaudited)
    width = max(map(len, lines)) + 2
    for name, text in lines.items():
        say_paragraph(text, (name[0].upper() + name[1:]).ljust(width))
    say_paragraph(status.reason, "Advice".ljust(width), "bold")


def pattern_id(pattern: Pattern) -> str:
    """Short enough to type, and as stable as the key, which may hold any character of a column's name."""
    return hashlib.sha256(pattern.key.encode()).hexdigest()[:6]


def say_patterns(patterns: Sequence[Pattern]) -> None:
    for pattern in patterns:
        decision = f" [{pattern.decision}]" if pattern.decision else ""
        say_paragraph(pattern.sentence + decision, f"{pattern_id(pattern)}  ", "bold")
        for row, column, before, after in pattern.examples[:_EXAMPLES]:
            say(f"        row {row}, {column}: {before or '(empty)'} -> {after or '(unknown)'}")
        if pattern.vetoed:
            say(f"        left alone: {', '.join(map(repr, pattern.vetoed))}")


def pattern_json(pattern: Pattern) -> dict[str, Any]:
    fields = ("key", "kind", "columns", "sentence", "rows", "decision", "vetoed")
    return {
        "id": pattern_id(pattern),
        **{name: getattr(pattern, name) for name in fields},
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


def _estimate(value: float, interval: Interval | None, form: str) -> str:
    return format(value, form) + (f" ({interval[0]:{form}} to {interval[1]:{form}})" if interval else "")
