import threading

import numpy as np
import polars as pl
import pytest

import fixfirst
from fixfirst import AnswerWarning, TableError, WorkError
from fixfirst.strategies import Learned


def learned(loop, confidence=0.9):
    return loop.changes(confidence).filter(pl.col("source").str.starts_with("learned: "))


def busiest(loop, column):
    source = learned(loop).filter(column=column)["source"].mode().sort()[0]
    return next(pattern for pattern in loop.patterns() if f"learned: {pattern.key}" == source)


def test_an_answer_beats_a_rule_and_a_rule_beats_a_learned_repair(taught, dirty, rules):
    loop = taught(rules=rules)
    low = dirty.with_row_index().filter(pl.col("income") < 1000)["index"].to_list()
    assert (loop.rows(low)["income"] == dirty["income"][low] * 1000).all()
    assert set(loop.changes(0).filter(pl.col("row").is_in(low), column="income")["source"]) == {
        "rule: income is in pounds"
    }
    with pytest.warns(AnswerWarning, match="income is in pounds"):
        receipt = loop.submit(pl.DataFrame({"_row": low[:1], "income": dirty["income"][low[:1]]}))
    assert receipt.contradictions == 1
    assert loop.cleaned()["income"][low[0]] == dirty["income"][low[0]]
    assert loop.contradictions().rows() == [(low[0], "income", str(dirty["income"][low[0]]), "income is in pounds")]


def test_a_checked_cell_is_never_repaired_or_doubted_again(taught, dirty):
    loop = taught()
    row, column = learned(loop).row(0)[:2]
    assert column in loop.suggestions([row])["column"]
    loop.submit(loop.rows([row]).select("_row", column))
    assert loop.cleaned(0)[column][row] == dirty[column][row]
    assert column not in loop.suggestions([row])["column"]


def test_a_broken_rule_with_no_repair_only_flags(start, dirty, rules):
    loop = start(rules=rules)
    row = dirty["credit_score"].arg_max()
    assert loop.suggestions([row]).filter(column="credit_score").select("value", "confidence").rows() == [(None, 0)]
    assert loop.cleaned(0)["credit_score"][row] == 999


def test_accepting_rejecting_and_vetoing_a_pattern(taught):
    loop = taught()
    pattern = busiest(loop, "income")

    def repairs(confidence):
        return learned(loop, confidence).filter(source=f"learned: {pattern.key}")

    before = repairs(0.9)
    loop.accept(pattern)
    assert repairs(1).equals(repairs(0.5)) and repairs(1).height >= before.height
    loop.reject(pattern.key)
    assert repairs(0).is_empty()
    assert next(p for p in loop.patterns() if p.key == pattern.key).decision == "rejected"
    loop.reconsider(pattern)
    loop.reject(pattern, value=float(before["old"][0]))
    assert 0 < repairs(0.9).height < before.height
    assert before["old"][0] not in repairs(0)["old"]
    loop.reconsider(pattern, value=before["old"][0])
    assert repairs(0.9).equals(before)


@pytest.mark.slow
def test_accepted_patterns_clean_the_next_table_as_rules(taught):
    loop = taught()
    loop.accept(busiest(loop, "income"))
    dirty, truth = fixfirst.demo.tables(500, seed=1)
    repaired = loop.accepted_rules().repair(dirty)
    assert (repaired["income"] != truth["income"]).sum() < (dirty["income"] != truth["income"]).sum() / 4


def test_the_training_set_has_true_answers_and_no_dropped_row(start, dirty, truth):
    loop = start(dirty.head(300).to_pandas(), strategy=None)
    loop.submit(truth.head(300).with_columns(_answer=pl.when(pl.col("_row") < 20).then(pl.lit("drop"))))
    x, y, weight = loop.training_set()
    assert list(x.columns) == [name for name in dirty.columns if name not in ("loan_id", "defaulted")]
    assert (x["income"].tolist(), y.tolist()) == (
        truth["income"][20:300].to_list(),
        truth["defaulted"][20:300].to_list(),
    )
    assert np.allclose(weight, 1)


def test_without_a_target_there_is_no_model(start):
    loop = start(target=None, strategy=None)
    for ask in (lambda: loop.model, lambda: loop.pipeline, loop.training_set):
        with pytest.raises(WorkError, match="no target"):
            ask()


def test_the_input_is_never_overwritten(start, dirty, tmp_path):
    dirty.write_csv(path := tmp_path / "loans.csv")
    before, loop = path.read_bytes(), start(path)
    for write in (loop.export, loop.report):
        with pytest.raises(TableError):
            write(path)
    assert path.read_bytes() == before


def test_the_work_folder_is_never_overwritten(start, tmp_path):
    loop = start(dir=tmp_path)
    for path in (tmp_path / "journal.sqlite", *(tmp_path / "input").iterdir()):
        with pytest.raises(fixfirst.FixfirstError):
            loop.report(path)
    assert fixfirst.Loop.open(tmp_path).cleaned().equals(loop.cleaned())


def test_the_report_is_written(taught, tmp_path):
    loop = taught()
    assert loop.report(tmp_path / "report.html").html == (tmp_path / "report.html").read_text(encoding="utf-8")
    first, last = loop._checkpoints()
    assert (first.status.reviewed, last.status.reviewed) == (0, 120)
    assert first.coefficients["income"] != last.coefficients["income"]


def test_answers_are_saved_while_another_thread_learns(start, truth, monkeypatch):
    learning, saved, begin = threading.Event(), threading.Event(), Learned.start

    def slowly(strategy, work):
        learning.set()
        assert saved.wait(30)
        return begin(strategy, work)

    monkeypatch.setattr(Learned, "start", slowly)
    loop, batches = start(strategy=None), []
    thread = threading.Thread(target=lambda: batches.append(loop.next_batch(1490)))
    thread.start()
    assert learning.wait(30)
    loop.submit(truth.head(20))
    saved.set()
    thread.join()
    assert sorted(batches[0]["_row"]) == list(range(20, 1500))


def test_a_paused_loop_leaves_new_answers_for_later(start, truth):
    loop = start()
    with loop.paused():
        loop.submit(truth.head(5))
        assert (loop.status().reviewed, loop.counts().reviewed) == (0, 5)
    assert loop.status().reviewed == 5
