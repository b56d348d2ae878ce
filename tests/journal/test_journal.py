import sqlite3
from contextlib import closing

import pytest

from fixfirst.errors import WorkError
from fixfirst.journal import Journal
from fixfirst.journal.events import Answer, Answered, Decided, Drawn, Undone


def drawn(*rows):
    return Drawn(list(rows), [True] * len(rows), [0.1] * len(rows))


def answered(*rows, text="new"):
    return Answered([Answer(row, "ok", {"a": None, "é\n": "old"}, {"é\n": text}, corrected=True) for row in rows])


def written(folder, *events):
    journal = Journal(folder)
    journal.begin({}, lambda: None)
    for event in events:
        journal.append(lambda state, event=event: event)
    return journal


def test_undo_is_an_event_and_every_event_reads_back(tmp_path):
    events = drawn(1, 2), answered(1, 2), answered(2, text="newer"), Undone([2], False), Decided("key", "vetoed", "")
    written(tmp_path, *events)
    state = Journal.open(tmp_path).state()
    assert (state.position, state.draws, state.answers) == (5, [events[0]], events[1].answers)
    assert state.decisions.vetoes == {("key", "")}


def test_a_state_that_was_handed_out_never_changes():
    journal = written(None, drawn(1, 2))
    before = journal.state()
    journal.append(lambda state: answered(1))
    assert (before.waiting(), journal.state().waiting()) == ([1, 2], [2])


@pytest.mark.parametrize(
    ("events", "reviewed"),
    [
        ([drawn(1, 2)], []),
        ([drawn(1, 2), answered(1), answered(2), drawn(3), answered(3), drawn(4)], [2, 3]),
        ([drawn(1), drawn(2, 3), answered(2, 3), answered(1)], [2, 3]),
        ([answered(7), answered(8), drawn(1), answered(1), answered(9)], [2, 3, 4]),
        ([drawn(1), answered(1), drawn(2), answered(2), answered(1, text="newer")], [1, 2]),
        ([drawn(1), answered(1), drawn(2), answered(2), Undone([2], False)], [1]),
    ],
)
def test_the_past_has_one_state_for_each_round(events, reviewed):
    journal = written(None, *events)
    assert [len(state.standing) for state in journal.past(journal.state())] == reviewed


def test_work_that_failed_to_begin_can_begin_again(tmp_path):
    def full_disk():
        raise OSError("no space left")

    with pytest.raises(OSError, match="no space"):
        Journal(tmp_path).begin({"try": 1}, full_disk)
    with pytest.raises(WorkError, match="no work"):
        Journal.open(tmp_path)
    Journal(tmp_path).begin({"try": 2}, lambda: None)
    assert Journal.open(tmp_path).settings() == {"try": 2}


def test_a_write_that_fails_is_not_acknowledged_and_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("fixfirst.journal.store.PATIENCE", 0.01)
    journal = written(tmp_path, answered(1))
    with closing(sqlite3.connect(tmp_path / "journal.sqlite")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM events").fetchall()  # keeps the commit from going through
        with pytest.raises(WorkError, match="nothing was changed"):
            journal.append(lambda state: answered(2))
    journal.append(lambda state: answered(3))
    assert list(Journal.open(tmp_path).state().standing) == list(journal.state().standing) == [1, 3]
