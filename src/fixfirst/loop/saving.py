"""Writing answers to the journal, and saying what they added."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from fixfirst.journal import Journal
from fixfirst.journal.events import Answer, Answered
from fixfirst.journal.standing import VERDICT
from fixfirst.journal.state import State
from fixfirst.loop.accuracy import reassess
from fixfirst.loop.desk import Desk
from fixfirst.loop.job import Job
from fixfirst.loop.replies import AnswerWarning
from fixfirst.loop.texts import to_block
from fixfirst.tables.schema import ROW


@dataclass(frozen=True)
class Receipt:
    """What a submit added, in rows."""

    saved: int = 0
    corrected: int = 0  # this and the next two are among the saved
    dropped: int = 0
    skipped: int = 0
    repeated: int = 0  # had this very answer already
    contradictions: int = 0  # cells, not rows: vouched for, though they break a rule


def save(answers: Sequence[Answer], job: Job, desk: Desk, journal: Journal) -> list[Answer]:
    """Write the answers that say something new, and return them, each joined to its reviewer's earlier word."""
    at_hand = desk.rows([answer.row for answer in answers], journal.state())
    saved: list[Answer] = []

    def decide(present: State) -> Answered | None:
        state, news = present.copy(), []
        for answer, row in zip(answers, at_hand, strict=True):
            seen = row.shown if job.settings.strategy.rules_first else row.found
            ruled = {name: text for name, text in seen.items() if text != row.found[name]}
            if (new := _what_is_new(replace(answer, ruled=ruled), state)) is not None:
                state.standing[new.row] = state.joined(new, state.position + 1)
                own = {name: text for name, text in state.standing[new.row].words[new.by].items() if name != VERDICT}
                saved.append(replace(new, checked=own, corrected=any(seen[n] != text for n, text in own.items())))
                news.append(replace(new, corrected=saved[-1].corrected))
        return Answered(news) if news else None

    journal.append(decide)
    standing = journal.state().standing
    if any(answer.row in standing and len(standing[answer.row].words) > 1 for answer in saved):
        reassess(job, journal)
    return saved


def _what_is_new(answer: Answer, state: State) -> Answer | None:
    if (before := state.standing.get(answer.row)) is None:
        return answer
    if answer.by is not None and not answer.settles and before.words.keys() - {None, answer.by}:
        # Saying the same again is no new vote, or a file submitted twice would reopen what was decided in between.
        own = before.words.get(answer.by, {})
        answer = replace(answer, checked={n: t for n, t in answer.checked.items() if n not in own or own[n] != t})
        repeated = answer.by in before.words and not answer.checked and own.get(VERDICT, "skip") == answer.verdict
        return None if repeated else answer
    after = state.joined(answer, 0)
    repeated = (before.words, before.votes, before.answer.carried) == (after.words, after.votes, answer.carried)
    return None if repeated else answer


def receipt(given: Sequence[Answer], saved: Sequence[Answer], job: Job) -> Receipt:
    """Also warns of answers that break a rule."""
    broken = contradictions(saved, job)
    if broken.height:
        row, column, value, rule = broken.row(0)
        others = f", and {broken.height - 1:,} more do likewise" if broken.height > 1 else ""
        warnings.warn(
            f"The answer {value!r} for {column!r} in row {row} breaks the rule {rule!r}{others}. An answer beats a "
            "rule, so it stands; undo it if the rule is right. `contradictions()` lists them all.",
            AnswerWarning,
            stacklevel=3,
        )
    verdicts = [answer.verdict for answer in saved]
    corrected, repeated = sum(answer.corrected for answer in saved), len(given) - len(saved)
    return Receipt(len(saved), corrected, verdicts.count("drop"), verdicts.count("skip"), repeated, broken.height)


def contradictions(answers: Sequence[Answer], job: Job) -> pl.DataFrame:
    """The checked cells that break a rule: row, column, value, rule."""
    lines = []
    if job.cleaner is not None and (by_row := {answer.row: answer for answer in answers if answer.checked}):
        truth = to_block(by_row, [answer.found | answer.checked for answer in by_row.values()], job.schema)
        for row, column, rule in job.cleaner.violations(truth).select(ROW, "column", "rule").iter_rows():
            if column in by_row[row].checked:
                lines.append((row, column, by_row[row].checked[column], rule))
    return pl.DataFrame(
        lines, {"row": pl.Int64, "column": pl.String, "value": pl.String, "rule": pl.String}, orient="row"
    )
