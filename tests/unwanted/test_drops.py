"""Dropped rows teach which others should not exist, and real rows stay."""

import pickle

import numpy as np
import polars as pl
import pytest

import fixfirst
from fixfirst.answers import Answers
from fixfirst.patterns import Decisions
from fixfirst.tables.roles import infer_schema
from fixfirst.tables.source import Source
from fixfirst.unwanted import copies, fit_drops

N = 1000


def orders(n=N, first=0, seed=0):
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "order": [f"A{10000 + first + at}" for at in range(n)],
            "customer": ["".join(random.choice(list("abcdefghiklmnop"), 6)) + " smith" for _ in range(n)],
            "channel": random.choice(["web", "shop", "phone"], n),
            "region": random.choice(list("nsew"), n),
            "total": random.lognormal(4, 0.7, n).round(2),
        }
    )


REAL, OTHERS = orders(), orders(100, N, seed=1)
SOME = REAL.sample(100, seed=0)
UNWANTED = {
    "level": OTHERS.with_columns(channel=pl.lit("qa")),
    "word": OTHERS.with_columns(pl.col("customer").str.replace("smith", "tester")),
    "bound": OTHERS.with_columns(-pl.col("total")),
    "exact": SOME,
    "new id": SOME.with_columns(OTHERS["order"]),
    "retyped": SOME.with_columns(pl.col("customer").str.to_uppercase().str.slice(1)),
}


def answer(loop, rows, verdict):
    loop.submit(pl.DataFrame({"_row": list(rows), "_answer": verdict}))


def taught(unwanted, dropped=14):
    """Every tenth real row was kept, and the first few unwanted ones dropped."""
    loop = fixfirst.Loop(pl.concat([REAL, unwanted]))
    loop.submit(loop.rows(range(0, N, 10)))
    answer(loop, range(N, N + dropped), "drop")
    return loop


@pytest.mark.parametrize("kind", UNWANTED)
@pytest.mark.slow
def test_a_review_finds_the_unwanted_rows_and_keeps_the_real_ones(kind):
    loop = fixfirst.Loop(pl.concat([REAL, UNWANTED[kind]]))
    loop.run(lambda b: b.with_columns(_answer=np.where(b["_row"] < N, "ok", "drop")), budget=70, stop=False)
    assert loop.cleaned().head(N).equals(REAL) and loop.cleaned().height <= N + 5


def test_changes_export_and_the_pattern_agree(tmp_path):
    loop = taught(UNWANTED["level"])
    (pattern,) = loop.patterns()
    assert "channel is 'qa'" in pattern.sentence and (pattern.rows, pattern.support, pattern.changed) == (100, 14, 86)
    changes = loop.changes()
    assert changes["row"].to_list() == list(range(N, N + 100)) and changes["column"].null_count() == 100
    assert changes["source"].to_list() == ["answer"] * 14 + [f"learned: {pattern.key}"] * 86
    loop.export(tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet").equals(REAL)
    assert "should not exist" in loop.report().html


@pytest.mark.parametrize("kind", ["level", "bound", "exact", "new id"])
def test_a_young_pattern_waits_for_a_decision_and_a_rejection_holds(kind):
    loop = taught(UNWANTED[kind], dropped=3)
    pattern = loop.patterns()[0]
    assert loop.cleaned().height == N + 97
    loop.accept(pattern)
    assert loop.cleaned().head(N).equals(REAL) and loop.cleaned().height < N + 40
    loop.reject(pattern)
    answer(loop, range(N + 3, N + 20), "drop")
    assert loop.cleaned().height == N + 80


def test_a_veto_spares_the_rows_that_hold_its_value():
    loop = taught(UNWANTED["word"])
    example = loop.patterns()[0].examples[0]
    loop.reject(loop.patterns()[0], example.before)
    assert loop.cleaned()[example.column][N:].to_list() == [example.before]


def test_a_segment_that_holds_real_rows_too_loses_none():
    loop = taught(UNWANTED["level"])
    loop.submit(loop.rows(range(N + 14, N + 19)))
    assert loop.cleaned().height == N + 86


def test_one_copy_stays_whichever_twin_was_dropped():
    loop = taught(UNWANTED["exact"])
    original = loop.twins([N + 50])[N + 50]
    assert REAL.row(original) == SOME.row(50) and loop.twins([original, N + 50]) == {original: N + 50, N + 50: original}
    answer(loop, [original], "drop")
    assert loop.cleaned().sort("order").equals(REAL)


def test_twins_are_found_across_blocks_and_beyond_the_sample(monkeypatch):
    monkeypatch.setattr("fixfirst.loop.job.SAMPLE_ROWS", 300)
    loop = fixfirst.Loop(Source.open(pl.concat([REAL, SOME]), block_rows=200))
    loop.submit(loop.rows(range(0, N, 10)))
    answer(loop, range(N, N + 14), "drop")
    assert loop.cleaned().sort("order").equals(REAL)


def test_copies_share_a_group_and_rows_alike_by_chance_do_not():
    block = Source.open(pl.concat([REAL, UNWANTED["retyped"], UNWANTED["new id"]])).sample()
    groups = copies(block, infer_schema(block, id="order"))
    originals = SOME["order"].str.slice(1).cast(int).to_numpy() - 10000
    assert groups.tolist() == [*range(N), *originals, *originals]
    coins = Source.open(pl.DataFrame(np.random.default_rng(0).choice(["h", "t"], (N, 5)))).sample()
    assert copies(coins, infer_schema(coins)).tolist() == list(range(N))


def test_probabilities_follow_the_share_dropped_and_survive_pickling():
    block = Source.open(pl.concat([REAL, UNWANTED["level"]])).sample()
    seen, verdicts = block[[*range(60), *range(N, N + 40)]], ["ok"] * 60 + ["drop", "drop", "drop", "ok"] * 10
    answers = Answers(seen, seen, pl.DataFrame({"order": [False] * 100}), pl.Series(verdicts), np.zeros(100, int))
    drops = pickle.loads(pickle.dumps(fit_drops(block, infer_schema(block), answers, Decisions())))
    probabilities = drops.probabilities(block)
    assert probabilities[:N].sum() < 0.5 and probabilities[N : N + 4].tolist() == [1, 1, 1, 0]
    assert probabilities[N + 40 :].mean() == pytest.approx(0.75, abs=0.07)
    assert (
        not fit_drops(block, infer_schema(block), answers.only(answers.said("ok")), Decisions())
        .probabilities(block)
        .any()
    )
