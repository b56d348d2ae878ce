"""Putting another answer in the place of a row's present one, where a submit would add to it."""

from dataclasses import replace

from fixfirst.journal import Journal
from fixfirst.journal.events import Answer, Undone
from fixfirst.journal.standing import Standing
from fixfirst.journal.state import State


def steps(wanted: Answer, standing: Standing | None) -> list[Answer]:
    """The answers that, given together, make `wanted` all that stands. Over other people's words it is a decision."""
    if standing is None:
        return [wanted]
    wanted, now = replace(wanted, settles=bool(standing.words.keys() - {wanted.by})), standing.answer
    if wanted.verdict == "ok" and now.checked.keys() - wanted.checked.keys():
        return [replace(wanted, verdict="skip", checked={}), wanted]  # a skip ends every cell that came before it
    news = {name: text for name, text in wanted.checked.items() if (name, text) not in now.checked.items()}
    return [replace(wanted, checked=news)] if news or wanted.verdict != now.verdict else []


def went_back(wanted: Answer, journal: Journal) -> bool:
    """Withdraw the reviewer's last answer to the row if that leaves `wanted`: a dispute that it ended is open again."""

    def decide(state: State) -> Undone | None:
        if (standing := state.standing.get(wanted.row)) is None or standing.said[-1].answer.by != wanted.by:
            return None
        earlier = standing.without({standing.said[-1].position})
        same = earlier.said and (earlier.answer.verdict, earlier.answer.checked) == (wanted.verdict, wanted.checked)
        return Undone([wanted.row], wholly=False) if same else None

    return journal.append(decide) is not None
