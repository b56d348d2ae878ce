"""Two worker processes on loopback, against the same work on one machine."""

import os

import numpy as np
import polars as pl
import pytest

import fixfirst
from fixfirst import demo
from fixfirst.engines.cluster import Cluster
from fixfirst.tables.parts import ParquetPart

distributed = pytest.importorskip("distributed")

DIRTY, TRUTH = demo.tables(6000)
RULES = '[[rule]]\nname = "on the scale"\ncheck = "credit_score <= 850"\nrepair.credit_score = ["NULL"]\n'


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    for number, part in enumerate(DIRTY.iter_slices(2500)):
        part.write_parquet(folder / f"part-{number}.parquet")
    return folder


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    """So that a small table behaves like a large one."""
    monkeypatch.setattr("fixfirst.loop.job.SAMPLE_ROWS", 1500)


def reviewed(table, **settings):
    rules = fixfirst.Rules.parse(RULES)
    loop = fixfirst.Loop(table, demo.TARGET, id=demo.ID, rules=rules, read={"block_rows": 700}, **settings)
    loop.run(lambda batch: TRUTH[batch["_row"]].with_columns(batch["_row"]), budget=120, batch_size=60, stop=False)
    return loop


def forbid_reading_here(monkeypatch):
    monkeypatch.setattr(ParquetPart, "read", lambda part: pytest.fail("the client read a block"))


@pytest.mark.parametrize("strategy", ["learned", "dirtiness"])
@pytest.mark.slow
def test_a_cluster_gives_what_one_machine_gives_and_the_client_reads_no_block(
    client, files, strategy, tmp_path, monkeypatch
):
    alone = reviewed(files, strategy=strategy)
    forbid_reading_here(monkeypatch)
    reviewed(files / "*.parquet", strategy=strategy, engine=client, dir=tmp_path / "work")
    loop = fixfirst.Loop.open(tmp_path / "work", engine=client.scheduler.address)
    assert loop.batches() == alone.batches()
    assert loop.next_batch(20).equals(alone.next_batch(20))
    np.testing.assert_allclose(loop.model.predict_proba(TRUTH), alone.model.predict_proba(TRUTH), atol=1e-9)
    assert loop.changes().drop("confidence").equals(alone.changes().drop("confidence"))
    loop.export(tmp_path / "cleaned")
    assert len(list((tmp_path / "cleaned").iterdir())) == 9
    assert pl.read_parquet(tmp_path / "cleaned").equals(alone.cleaned())


@pytest.mark.slow
def test_a_worker_that_dies_in_a_pass_changes_nothing(client, files, tmp_path):
    def die_on_the_next_block():
        from fixfirst.tables.parts import ParquetPart

        ParquetPart.read = lambda part: os._exit(1)

    loop = reviewed(files, engine=client)
    loop.export(tmp_path / "calm")
    victim = min(client.nthreads())
    client.run(die_on_the_next_block, workers=[victim])
    loop.export(tmp_path / "troubled")
    assert victim not in client.nthreads()
    assert pl.read_parquet(tmp_path / "troubled").equals(pl.read_parquet(tmp_path / "calm"))


def test_a_block_that_kills_every_worker_is_reported(client, monkeypatch):
    monkeypatch.setattr(client.cluster.scheduler, "allowed_failures", 0)
    with pytest.raises(fixfirst.WorkError, match="more memory"):
        list(Cluster(client)(os._exit, [1]))


@pytest.mark.slow
def test_files_behind_a_url(client, files, tmp_path):
    loop = reviewed(files.as_uri(), engine=client, strategy="activeclean")
    loop.export((tmp_path / "cleaned").as_uri())
    assert pl.read_parquet(tmp_path / "cleaned").equals(reviewed(files, strategy="activeclean").cleaned())
