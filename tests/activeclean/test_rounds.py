"""What all four strategies owe the loop."""

import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import fixfirst
from fixfirst.answers import Answers
from fixfirst.engines.local import BlockEngine
from fixfirst.patterns import Decisions
from fixfirst.strategies import ActiveClean, ActiveCleanDetector, named
from fixfirst.strategies.base import Ledger, Work
from fixfirst.tables.roles import infer_schema


def coefficients(loop):
    return loop.model.linear_.coef


def test_resuming_and_undoing_change_nothing(name, tables, review, tmp_path):
    dirty, truth = tables()
    loop = fixfirst.Loop(dirty, "y", strategy=name)
    batches = review(loop, truth, 40, rounds=3)
    status, coef = loop.status(), coefficients(loop)

    review(fixfirst.Loop(dirty, "y", strategy=name, dir=tmp_path / "work"), truth, 40, rounds=2)
    resumed = fixfirst.Loop.open(tmp_path / "work")
    assert review(resumed, truth, 40) == batches[2:]
    np.testing.assert_array_equal(coefficients(resumed), coef)
    assert resumed.status() == status

    loop.undo(batches[0])
    assert not np.array_equal(coefficients(loop), coef)
    loop.submit(truth.with_row_index("_row")[batches[0][::-1]])
    np.testing.assert_array_equal(coefficients(loop), coef)


class Blocks(BlockEngine):
    """Sends the work to each thousand rows as a cluster would, and notes the most that travels."""

    def fold(self, fn, state):
        sent = pickle.dumps((fn, state))
        fn, state = pickle.loads(sent)
        results = [fn(block, state) for block in self.block.iter_slices(1000)]
        self.traffic.append(max(len(sent), *(len(pickle.dumps(result)) for result in results)))
        return results


def drawn_in_blocks(name, dirty, truth, engine_of):
    dirty, truth = (table.with_row_index("_row").cast({"_row": pl.Int64}) for table in (dirty, truth))
    schema = infer_schema(dirty, target="y")
    work = Work(schema, BlockEngine(dirty), dirty.gather_every(4), None, "logistic", tuple(schema.names), 0)
    learner, draws = named(name).start(replace(work, engine=engine_of(dirty))), []
    rows = np.empty(0, np.int64)
    for number in range(3):
        checked = pl.DataFrame({column: np.ones(len(rows), bool) for column in schema.names})
        verdicts = pl.Series(["ok"] * len(rows), dtype=pl.String)
        answers = Answers(dirty[rows], truth[rows], checked, verdicts, np.arange(len(rows)) // 30)
        draws.append(learner.lesson(Ledger(tuple(draws), answers, Decisions())).draw(number, 30, np.sort(rows)))
        rows = np.append(rows, draws[-1].rows)
    return rows.tolist(), np.concatenate([draw.chances for draw in draws])


def test_blocks_change_no_draw_and_what_travels_does_not_grow_with_the_table(name, tables):
    most = []
    for height in (2000, 16_000):
        Blocks.traffic = []
        rows, chances = drawn_in_blocks(name, *tables(height), Blocks)
        whole_rows, whole_chances = drawn_in_blocks(name, *tables(height), BlockEngine)
        assert rows == whole_rows
        np.testing.assert_allclose(chances, whole_chances)
        most.append(max(Blocks.traffic))
    assert most[1] < 1.2 * most[0]


def test_drops_skips_gaps_volunteers_and_new_classes(name, tables):
    dirty, truth = tables(200)
    loop = fixfirst.Loop(dirty.with_columns(y=pl.when(pl.int_range(200) % 9 > 0).then("y")), "y", strategy=name)
    truth = truth.with_row_index("_row")
    loop.submit(truth[:3])
    for verdict in ("skip", "drop"):
        loop.submit(loop.next_batch(10).with_columns(_answer=pl.lit(verdict)))
        assert np.isfinite(coefficients(loop)).all()
    loop.submit(truth[loop.next_batch(20)["_row"]].select("_row", "size")[:15])
    loop.submit(truth[loop.next_batch(20)["_row"]].with_columns(y=pl.lit("maybe")))
    assert list(loop.model.classes_) == list(loop.pipeline.classes_) == ["maybe", "no", "yes"]
    assert np.isfinite(loop.pipeline.predict_proba(dirty.drop("y"))).all()
    assert loop.status().reviewed == 58
    assert len(loop.training_set()[1]) <= 190


def test_the_automatic_batch_grows_with_the_rows_cleaned(tables, review):
    dirty, truth = tables(2000)
    loop = fixfirst.Loop(dirty, "y", strategy="activeclean")
    assert [len(review(loop, truth, size)[0]) for size in (None, 375, None)] == [25, 375, 100]
    assert len(fixfirst.Loop(dirty, "y", strategy=ActiveClean(batch_size=7)).next_batch()) == 7


def test_the_detector_sets_rows_aside_and_says_so(tables):
    dirty, truth = tables(2000)
    truth = truth.with_row_index("_row")
    loop = fixfirst.Loop(dirty, "y", strategy=ActiveCleanDetector(threshold=0.5, tolerance=0))
    status = loop.run(lambda batch: truth[batch["_row"]], batch_size=100)
    faulty = (dirty["size"] != truth["size"]).sum()
    assert 0.9 * faulty < status.corrected < faulty
    assert status.reviewed < 1000
    assert f"set aside about {2000 - status.reviewed:,} rows" in status.reason
    assert status.audited == 100  # later batches could not hold the rows set aside


@pytest.mark.parametrize("reviewed", [100, 200])
def test_the_score_is_that_of_new_rows_not_of_the_training_rows(reviewed):
    rng = np.random.default_rng(0)
    noise = pl.DataFrame(rng.normal(size=(200, 80))).with_columns(y=rng.choice(["yes", "no"], 200))
    loop = fixfirst.Loop(noise, "y", strategy="activeclean")
    status = loop.run(lambda batch: batch, budget=reviewed, batch_size=100)
    assert loop.model.score(noise.drop("y"), noise["y"]) > 0.72
    assert status.score_interval[0] < 0.5 < status.score_interval[1] < 0.7
