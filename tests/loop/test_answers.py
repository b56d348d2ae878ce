from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import fixfirst
from fixfirst import AnswerError, AnswerWarning, WorkError


def answer(row, **cells):
    return pl.DataFrame({"_row": [row], **{name: [value] for name, value in cells.items()}})


def test_batches_never_overlap_and_return_in_any_order(start, reviewer):
    loop = start()
    first, second = loop.next_batch(30), loop.next_batch(30)
    assert len({*first["_row"], *second["_row"]}) == 60
    loop.submit(reviewer(second))
    (batch,) = loop.outstanding()
    assert_frame_equal(loop.rows(batch.waiting), first)
    assert set(batch.by_lot) <= set(batch.rows)
    loop.submit(reviewer(first))
    assert (loop.status().reviewed, loop.status().outstanding, len(loop.history())) == (60, 0, 2)


def test_a_volunteered_row_is_never_handed_out_and_the_table_runs_out(start, dirty, truth):
    loop = start(dirty.head(40))
    loop.submit(truth.head(15))
    assert loop.status().audited == 0
    assert sorted(loop.next_batch(100)["_row"]) == list(range(15, 40))
    assert loop.next_batch(5).shape == (0, dirty.width + 1)


def test_the_same_answers_again_change_nothing(start, reviewer):
    loop = start()
    fixed = reviewer(loop.next_batch(20))
    assert loop.submit(fixed).saved == 20
    position, receipt = loop.position, loop.submit(fixed.reverse())
    assert (receipt.saved, receipt.repeated, loop.position) == (0, 20, position)
    assert len(loop.undo()) == 20
    assert loop.undo() == []


def test_a_later_answer_adds_to_the_earlier_and_undo_peels_it_off(start, dirty):
    loop = start()
    loop.submit(answer(3, age=99, months=7))
    loop.submit(answer(3, age=98, housing="tent"))
    assert loop.cleaned().select("age", "months", "housing").row(3) == (98, 7, "tent")
    loop.undo()
    assert loop.cleaned().select("age", "months", "housing").row(3) == (99, 7, dirty["housing"][3])
    loop.submit(answer(3, age=97))
    assert loop.undo([3, 4]) == [3]
    assert_frame_equal(loop.cleaned(), dirty)


def test_drop_skip_and_truly_missing(start, dirty):
    loop = start()
    loop.submit(pl.DataFrame({"_row": [1, 2, 3], "age": [5, 5, None], "_answer": [" Drop", "skip", None]}))
    status = loop.status()
    assert (status.reviewed, status.dropped, status.skipped, status.corrected) == (3, 1, 1, 1)
    assert loop.cleaned()["age"][:3].to_list() == [dirty["age"][0], dirty["age"][2], None]
    assert loop.changes().rows() == [
        (1, None, None, None, "answer", 1.0),
        (3, "age", str(dirty["age"][3]), None, "answer", 1.0),
    ]


@pytest.mark.parametrize("kind", ["polars", "pandas"])
def test_answers_can_be_given_to_another_loop_and_say_no_more_than_they_did(start, dirty, kind):
    table = dirty.to_pandas() if kind == "pandas" else dirty
    one, other = start(table), start(table)
    one.submit(answer(3, age=99))
    one.submit(answer(5, _answer="drop"))
    other.submit(one.answers())
    assert other.answers().equals(one.answers())
    assert '["age"]' in other.answers()["_checked"].to_list()
    assert other.changes().equals(one.changes())


@pytest.mark.parametrize("kind", [pl.DataFrame, pd.DataFrame])
def test_rows_may_differ_in_what_was_checked(start, kind):
    loop = start()
    loop.submit(kind({"_row": [0, 1], "age": [99, 99], "months": [7, 7], "_checked": [["months"], None]}))
    assert loop.changes().select("row", "column").rows() == [(0, "months"), (1, "age"), (1, "months")]


def test_columns_outside_check_are_read_only_and_unaudited(start, dirty):
    loop = start(check=["defaulted", "age"])
    with pytest.warns(AnswerWarning, match="'income'"):
        loop.submit(answer(0, age=99, income=1))
    assert loop.changes()["column"].to_list() == ["age"]
    assert loop.answers()["_checked"].to_list() == ['["age"]']
    assert set(loop.status().unaudited) == set(dirty.columns) - {"defaulted", "age"}


def test_an_answer_that_equals_its_cell_is_no_change():
    table = pd.DataFrame({"n": [12, 13] * 10, "x": [np.nan, 0.1] * 10, "t": ["12", ""] * 10, "y": ["a", "b"] * 10})
    loop = fixfirst.Loop(table, "y", strategy="activeclean")
    same = pl.DataFrame({"_row": [0, 1], "n": ["12.0", "13"], "x": [None, 0.1], "t": ["12", None]})
    assert loop.submit(same).corrected == 0
    assert loop.submit(answer(0, t="12.0")).corrected == 1  # in a cell of text, the text decides


def test_a_typed_reply_keeps_the_spelling_of_a_table_of_text():
    cells = {"price": ["1.10", "2.50"], "zip": ["01234", "99"], "day": ["2024-01-02"] * 2, "y": ["TRUE", "FALSE"]}
    loop = fixfirst.Loop(pl.concat([pl.DataFrame(cells)] * 10), "y", strategy="activeclean")
    loop.submit(answer(0, price=1.1, zip=1234, day=pd.Timestamp(date(2024, 1, 2)), y=False))
    assert loop.changes().select("column", "old", "new").rows() == [("y", "TRUE", "FALSE")]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (None, "None"),
        ([{"_row": 1}], "list"),
        (pl.DataFrame({"age": [3]}), "_row"),
        (pl.DataFrame({"_row": [0, 1500], "age": [3, 3]}), "1500"),
        (answer(-1, age=3), "-1"),
        (answer(0.5, age=3), "_row"),
        (answer("first", age=3), "_row"),
        (answer(None, age=3), "_row"),
        (answer(0, agee=3), "agee"),
        (answer(0, age="old"), "old"),
        (answer(0, age=3, _answer="maybe"), "maybe"),
        (answer(0, age=3, _checked="age"), "_checked"),
        (answer(0), "none of the columns"),
        (pl.DataFrame({"_row": [7, 7], "age": [3, 4]}), "twice"),
        (pd.DataFrame([[0, 1, 2]], columns=["_row", "age", "age"]), "two columns"),
        (pl.DataFrame({"_row": range(5), "loan_id": list("abcde")}), "another table"),
    ],
)
def test_a_bad_reply_is_refused_whole(start, reply, cause):
    loop = start()
    with pytest.raises(AnswerError, match=cause) as caught:
        loop.submit(reply)
    assert "\n" not in str(caught.value)
    assert loop.position == 0


@pytest.mark.parametrize(
    "call",
    [
        lambda loop: loop.next_batch(0),
        lambda loop: loop.next_batch(2.5),
        lambda loop: loop.undo([1500]),
        lambda loop: loop.rows(["a"]),
        lambda loop: loop.cleaned(90),
        lambda loop: loop.accept(3),
        lambda loop: loop.run(),
        lambda loop: loop.run("cleaner"),
        lambda loop: loop.run(lambda batch: batch, budget=-1),
    ],
)
def test_a_bad_call_changes_nothing(start, call):
    loop = start()
    with pytest.raises(WorkError):
        call(loop)
    assert loop.position == 0


def test_cells_and_values_are_text(start, dirty):
    loop = start()
    loop.submit(answer(4, age=99))
    assert loop.cells([4])["age"].to_list() == [str(dirty["age"][4])]
    assert loop.cells([4], answered=True)["age"].to_list() == ["99"]
    assert loop.values("housing", 2) == dirty["housing"].value_counts(sort=True)["housing"][:2].to_list()
    assert loop.values("branch", containing="GLAS") == ["Glasgow"]
