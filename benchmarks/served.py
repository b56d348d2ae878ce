"""The review page's requests, as its scripts make them, while its worker learns. page.py adds a real browser."""

import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx

import fixfirst
from benchmarks.generated import TARGET, Table
from benchmarks.timing import Figure, once

ANSWERS = 60
PACE = 0.1  # seconds between answers: far quicker than a person, so that the worker is always busy
PATIENCE = 900
NOTICED = 0.1  # seconds


@contextmanager
def _serving(work: Path) -> Iterator[httpx.Client]:
    arguments = [sys.executable, "-m", "fixfirst", "review", str(work), "--no-browser"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = httpx.URL(next(word for line in server.stdout for word in line.split() if "token=" in word))
            api = address.copy_with(path="/api/", query=None)
            with httpx.Client(base_url=api, params=address.params, timeout=PATIENCE, trust_env=False) as client:
                yield client
        finally:
            server.terminate()


class Session:
    def __init__(self, client: httpx.Client) -> None:
        self.client, self.seconds = client, defaultdict(list)

    def ask(self, method: str, action: str, **arguments: Any) -> httpx.Response:
        sent = {"params": arguments} if method == "GET" else {"json": arguments}
        taken, response = once(lambda: self.client.request(method, action, **sent))
        self.seconds[action].append(taken)
        return response.raise_for_status()

    def until(self, ready: Callable[[dict], Any]) -> dict:
        deadline = time.monotonic() + PATIENCE
        while not ready(state := self.ask("GET", "state").json()):
            if state["trouble"] or time.monotonic() > deadline:
                raise RuntimeError(state["trouble"] or "The page did not get ready.")
            time.sleep(0.05)
        return state


def _waiting(state: dict) -> list[int]:
    return [row["row"] for row in state["batch"]["rows"] if not row["answer"]] if state["batch"] else []


def _review(session: Session, table: Table) -> None:
    for count in range(1, ANSWERS + 1):
        row = _waiting(session.until(_waiting))[0]
        cells = list(enumerate(map(str, table.answers([row]).drop("_row").row(0))))
        session.ask("GET", "values", column=len(table.numbers), text="a")
        session.ask("POST", "answer", row=row, verdict="ok", cells=cells)
        if count % 15 == 0:
            session.ask("POST", "answer", row=row, verdict=None)  # an undo
        time.sleep(PACE)
    for card in session.until(lambda state: not state["learning"])["patterns"][:3]:
        session.ask("POST", "decide", key=card["key"], decision="accept")


def through_page(table: Table, scratch: Path) -> Iterator[Figure]:
    fixfirst.Loop(table.dirty(), TARGET, dir=scratch / "work")
    began = time.perf_counter()
    with _serving(scratch / "work") as client:
        Session(client).until(_waiting)
        yield Figure("fixfirst review, to the first batch", time.perf_counter() - began)
        session = Session(client)
        session.ask("GET", "table")
        _review(session, table)
        for action, seconds in session.seconds.items():
            note = f"slowest of {len(seconds)}; median {1000 * statistics.median(seconds):.0f} ms"
            yield Figure(f"request: {action}", max(seconds), goal=NOTICED, note=note)
        for kind in ("cleaned", "changes", "report"):
            yield Figure(f"download: {kind}", once(lambda kind=kind: session.ask("GET", "download", kind=kind)).seconds)
