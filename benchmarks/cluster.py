"""A table too large for memory, from Parquet to Parquet: time, peak memory, and the bytes that reach the client.

    python -m benchmarks.cluster --rows 50000000 --workers 2 --memory 3GB
    python -m benchmarks.cluster --rows 10000000 --workers 0          # on one machine

The client talks to the scheduler through a relay on loopback, which counts the bytes each way.
"""

import argparse
import socket
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from distributed import Client, LocalCluster

from fixfirst import Loop, demo

STOCK_ROWS, FILE_ROWS, BATCH = 250_000, 1_000_000, 50
STOCK, TRUTH = demo.tables(STOCK_ROWS)


def write_table(folder: Path, rows: int) -> None:
    """The demo's loans over and over, each with an id of its own and four more columns: 15 in all."""
    folder.mkdir()
    for start in range(0, rows, FILE_ROWS):
        at, random = np.arange(start, min(rows, start + FILE_ROWS)), np.random.default_rng(start)
        STOCK[at % STOCK_ROWS].with_columns(
            ("L" + pl.Series(at).cast(pl.String)).alias(demo.ID),
            balance=random.lognormal(7, 1, len(at)).round(2),
            tenure=random.integers(0, 30, len(at)),
            channel=pl.Series(["web", "phone", "branch", "broker"]).gather(random.integers(0, 4, len(at))),
            agent="agent " + pl.Series(random.integers(0, 200, len(at))).cast(pl.String),
        ).write_parquet(folder / f"part-{start:012d}.parquet")


def reviewer(batch: pl.DataFrame) -> pl.DataFrame:
    return batch.with_columns(TRUTH.drop(demo.ID)[batch["_row"] % STOCK_ROWS])


class Relay:
    """Passes connections on to a local port, and counts what goes by."""

    def __init__(self, port: int) -> None:
        self.bytes: Counter[str] = Counter()
        self._port, self._server = port, socket.create_server(("127.0.0.1", 0))
        self.address = f"tcp://127.0.0.1:{self._server.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        while True:
            near, far = self._server.accept()[0], socket.create_connection(("127.0.0.1", self._port))
            for way in ((near, far, "sent"), (far, near, "received")):
                threading.Thread(target=self._pump, args=way, daemon=True).start()

    def _pump(self, source: socket.socket, sink: socket.socket, direction: str) -> None:
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError):
            while data := source.recv(1 << 20):
                self.bytes[direction] += len(data)
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)


def watch_memory(peaks: dict[int, int]) -> None:
    """The resident memory of this process and each of its children, looked at twenty times a second."""
    me = psutil.Process()
    while True:
        for process in (me, *me.children()):
            with suppress(psutil.Error):
                peaks[process.pid] = max(peaks.get(process.pid, 0), process.memory_info().rss)
        time.sleep(0.05)


@contextmanager
def step(name: str, traffic: Counter[str]) -> Iterator[None]:
    started, before = time.perf_counter(), traffic.copy()
    yield
    received, sent = ((traffic[direction] - before[direction]) / 1e3 for direction in ("received", "sent"))
    print(f"{name:10} {time.perf_counter() - started:8.2f} s {received:12,.0f} kB in {sent:12,.0f} kB out", flush=True)


def measure(folder: Path, rounds: int, client: Client | None, traffic: Counter[str]) -> None:
    with step("start", traffic):
        loop = Loop(folder / "table", demo.TARGET, id=demo.ID, engine=client, dir=folder / "work")
        batch = loop.next_batch(BATCH)
    for number in range(1, rounds + 1):
        with step(f"round {number}", traffic):
            loop.submit(reviewer(batch))
            loop.status()
            batch = loop.next_batch(BATCH)
    with step("model", traffic):
        model = loop.model
    with step("export", traffic):
        loop.export(folder / "cleaned")
    written = pl.scan_parquet(folder / "cleaned").select(pl.len()).collect().item()
    print(f"{written:,} rows written; the model has {model.n_features_in_} features")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--memory", default="3GB", help="for each worker, which is restarted if it takes more")
    parser.add_argument("--rounds", type=int, default=10)
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        write_table(folder / "table", options.rows)
        client, traffic, peaks = None, Counter[str](), dict[int, int]()
        if options.workers:
            sizes = {"n_workers": options.workers, "threads_per_worker": 1, "memory_limit": options.memory}
            cluster = stack.enter_context(LocalCluster(**sizes, host="127.0.0.1", dashboard_address=None))
            relay = Relay(cluster.scheduler.port)
            client, traffic = stack.enter_context(Client(relay.address, direct_to_workers=False)), relay.bytes
            workers = set(client.nthreads())
        threading.Thread(target=watch_memory, args=[peaks], daemon=True).start()
        with step("in all", traffic):
            measure(folder, options.rounds, client, traffic)
        print(f"peak memory of this process: {peaks.pop(psutil.Process().pid) / 1e9:.2f} GB")
        if client is not None:
            print(f"of a worker: {max(peaks.values()) / 1e9:.2f} GB; lost: {len(workers - set(client.nthreads()))}")


if __name__ == "__main__":
    main()
