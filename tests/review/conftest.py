"""Two ways to run the page: `served`, the real thing, and `scripted`, whose learning is fixed so that tests know it."""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack
from dataclasses import dataclass

import httpx
import numpy as np
import polars as pl
import pytest
import uvicorn

from fixfirst import Loop
from fixfirst.audit.draws import Draw
from fixfirst.errors import WorkError
from fixfirst.loop.internals import Internals
from fixfirst.patterns import Example, Pattern
from fixfirst.proposals import PROPOSAL
from fixfirst.review import tasks
from fixfirst.review.background import Background
from fixfirst.review.drafts import Drafts
from fixfirst.review.guard import Guard
from fixfirst.review.routes import application
from fixfirst.status import Status
from fixfirst.strategies import Learned, Tidying

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
BROWSERS = {
    "chromium": (
        ["chromium", "chromium-browser", "google-chrome"],
        {"args": [*OFFLINE, "--disable-gpu", "--no-first-run"]},
    ),
    "firefox": (["firefox-esr", "firefox"], {"channel": "moz-firefox"}),  # a stock build, over WebDriver BiDi
}
# Only `pass(ms)` moves the clock and runs the timers; but the page goes on polling its server.
CLOCK = """{
  const [start, timers] = [Date.now(), new Map()], { setTimeout: set, clearTimeout: clear } = window;
  let [passed, last] = [1, 0];
  Date.now = () => start + passed;
  performance.now = () => passed;
  window.realTimeout = set;
  window.setTimeout = (act, ms) => {
    if (act.name === "poll" || !ms) return set(act, ms && 100);
    timers.set(--last, [passed + ms, act]);
    return last;
  };
  window.clearTimeout = (id) => timers.delete(id) || clear(id);
  window.pass = (ms) => {
    passed += ms;
    for (const [id, [due, act]] of timers) if (due <= passed && timers.delete(id)) act();
  };
}"""
SECOND_CLICK = """([x, y]) => {
  for (const type of ["mousedown", "mouseup", "click", "dblclick"]) {
    document.elementFromPoint(x, y).dispatchEvent(new MouseEvent(type, { detail: 2, bubbles: true, cancelable: true }));
  }
}"""
SIX_ROWS = {
    "town": ["Leds", "York", "Yrok", "Leds", "Bath", "Leeds"],
    "rooms": [3, 4, 2, 5, 999, 1],
    "code": ["007", "012", "345", "1.10", "NA", "=1+1"],
}
REPAIRS = {"Leds": "Leeds", "Yrok": "York"}


@dataclass(frozen=True)
class Script:
    """A learner and its lesson. Rows come in order, and of each six the fourth and the sixth are drawn by lot."""

    work: object
    repairs: dict
    ledger: object = None

    def lesson(self, ledger):
        return Script(self.work, self.repairs, ledger)

    def draw(self, number, size, taken):
        rows = np.setdiff1d(self.work.sample["_row"], taken)[:size]
        return Draw(number, rows, np.isin(rows % 6, [3, 5]), np.ones(len(rows)))

    def model(self, quick):
        raise WorkError("A script has no model.")

    def status(self):
        if not (answered := len(self.ledger.answers)):
            return Status("No row has been drawn by lot yet.")
        left = 60 // answered
        return Status(f"From {answered}.", answered >= 6, wrong_cells=left, wrong_cells_interval=(left - 5, left + 5))

    def patterns(self):
        sample, name = self.work.sample, self.work.schema.names[0]
        found = [(row, cell) for row, cell in sample.select("_row", name).rows() if cell in self.repairs]
        examples = tuple(Example(row, name, cell, self.repairs[cell]) for row, cell in found)
        return [Pattern("typos", "spelling", (name,), f"town has typos: {', '.join(self.repairs)}", 12, examples)]

    def proposer(self, *, with_target):
        def propose(block):
            decisions, lines = self.ledger.decisions, []
            for row in block.iter_rows(named=True):
                for name, cell in row.items():
                    silenced = "typos" in decisions.rejected or ("typos", cell) in decisions.vetoes
                    if cell in self.repairs and not silenced:
                        lines.append((row["_row"], name, self.repairs[cell], 0.95, 0.97, "typos", f"{cell} is a typo"))
                    elif cell == 999:
                        lines.append((row["_row"], name, None, 0.0, 0.99, "gaps", "999 stands for a gap"))
            return pl.DataFrame(lines, PROPOSAL, orient="row")

        return propose


class LocalWorker:
    """Does the worker's tasks in this process, and only while `free` is set."""

    def __init__(self, folder):
        self.loop, self.free = Loop.open(folder), threading.Event()
        self.free.set()

    def ask(self, task, **arguments):
        self.free.wait()
        return json.loads(json.dumps(getattr(tasks, task)(self.loop, **arguments)))

    def close(self):
        self.free.set()


@dataclass
class Site:
    address: str
    loop: Loop
    worker: LocalWorker | None = None
    process: subprocess.Popen | None = None

    def request(self, method, path, *, params=None, **options):
        url = httpx.URL(self.address).copy_with(path=path).copy_merge_params(params or {})
        with httpx.Client(trust_env=False, verify=False, timeout=60) as client:  # loading certificates is slow
            return client.request(method, url, **options)

    def said(self):
        """By row: the verdict, and the cells that were vouched for."""
        answers = self.loop.answers()
        cells = self.loop.cells(answers["_row"].to_list(), answered=True).to_dicts()
        checks = [json.loads(names) if names else Internals(self.loop).check for names in answers["_checked"]]
        lines = zip(cells, answers["_answer"], checks, strict=True)
        return {
            row["_row"]: (verdict, {name: row[name] for name in checked if verdict == "ok"})
            for row, verdict, checked in lines
        }


@pytest.fixture
def scripted(tmp_path, monkeypatch):
    def start(table=None, repairs=REPAIRS, by=None, **settings):
        """Called again, it serves the same work at another address."""
        monkeypatch.setattr(Tidying, "start", lambda self, work: Script(work, repairs))
        monkeypatch.setattr(Learned, "start", Tidying.start)
        table = pl.concat([pl.DataFrame(SIX_ROWS)] * 3) if table is None else table
        loop, worker = Loop(table, dir=tmp_path / "work", **settings), LocalWorker(tmp_path / "work")
        background = Background(loop, worker, batch_size=6)
        stack.callback(background.close)
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        port = listener.getsockname()[1]
        app = Guard(application(loop, background, Drafts(tmp_path / "work", by), by), "secret", port)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", ws="none"))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        stack.callback(worker.close)
        return Site(f"http://127.0.0.1:{port}/?token=secret", loop, worker)

    with ExitStack() as stack:
        yield start


@pytest.fixture
def served():
    def start(folder):
        code = "import sys; from fixfirst.review import serve; serve(sys.argv[1], open_browser=False, batch_size=8)"
        process = stack.enter_context(subprocess.Popen([sys.executable, "-c", code, folder], stdout=subprocess.PIPE))
        stack.callback(process.terminate)
        return Site(process.stdout.readline().split()[-1].decode(), Loop.open(folder), process=process)

    with ExitStack() as stack:
        yield start


@pytest.fixture(scope="session")
def missing():
    """For what a test needs and lacks. CI has everything, so there it is a failure."""
    return pytest.fail if os.environ.get("FIXFIRST_REQUIRE_BROWSER") else pytest.skip


@pytest.fixture(scope="session")
def playwright(missing):
    try:
        from playwright.sync_api import expect, sync_playwright
    except ImportError:
        missing("Playwright is not installed")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Of the tests in Firefox, one runs by default."""
    for item in items:
        if "[firefox" in item.name and "keyboard_alone" not in item.name:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", params=BROWSERS)
def browser(request, playwright, missing):
    programs, options = BROWSERS[request.param]
    if (found := next(filter(None, map(shutil.which, programs)), None)) is None:
        missing(f"there is no {' or '.join(programs)} on PATH")
    with getattr(playwright, request.param).launch(executable_path=found, **options) as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Any script error, and any request that leaves the server, fails the test.

    The page's clock stands still unless a test moves it, so keys are as close together on a slow machine as on a fast.
    """
    context, faults = browser.new_context(viewport={"width": 1366, "height": 768}), []
    context.set_default_timeout(60_000)
    context.add_init_script(CLOCK)
    context.on("weberror", lambda error: faults.append(error.error))
    local = ("http://127.0.0.1:", "blob:")
    context.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
    yield context.new_page()
    context.close()
    assert not faults


@pytest.fixture
def downloads(browser):
    if browser.browser_type.name != "chromium":
        pytest.skip("Playwright gets no downloads from a stock Firefox")


@pytest.fixture
def reviewer(page):
    return Reviewer(page)


class Reviewer:
    """What a person does at a page, and sees there."""

    def __init__(self, page):
        self.page = page

    def other_tab(self):
        return Reviewer(self.page.context.new_page())

    def visit(self, site):
        self.page.goto(site.address)
        self.expect("#doubts .doubt >> nth=0").to_be_visible()
        self.pause()
        return site

    def pause(self):
        self.page.evaluate("pass(2000)")

    def press(self, keys):
        """One by one, with time to think after each letter."""
        for key in keys.split():
            self.page.keyboard.press(key)
            if key.isalpha() and len(key) == 1:
                self.pause()

    def type(self, text):
        self.page.keyboard.type(text)

    def button(self, name, within="body"):
        return self.page.locator(within).get_by_role("button", name=name)

    def click(self, name, within="body"):
        self.button(name, within).click()

    def double_click(self, target):
        """At a locator's middle, or at a point. Driven over BiDi, Firefox counts each click as a first one."""
        if not isinstance(target, tuple):
            box = target.bounding_box()
            target = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        if self.page.context.browser.browser_type.name == "chromium":
            self.page.mouse.dblclick(*target)
        else:
            self.page.mouse.click(*target)
            self.page.evaluate(SECOND_CLICK, list(target))

    def cell(self, row, column):
        return self.page.locator(f"#grid tr[data-row='{row}'] td").nth(column)

    def expect(self, subject):
        from playwright.sync_api import expect

        return expect(self.page.locator(subject) if isinstance(subject, str) else subject)

    def on_row(self, row):
        self.expect("#row-name").to_have_text(f"Row {row:,}")

    def sees(self, row, verdict):
        self.expect(f"#grid tr[data-row='{row}']").to_have_attribute("data-verdict", verdict)

    def settled(self):
        self.expect("#saved").not_to_have_text("Saving…")

    def reviewed(self, count):
        self.expect(".figure:has-text('Reviewed') b").to_have_text(str(count))
        self.settled()

    def download(self, label):
        self.click("Download", "#top")
        with self.page.expect_download() as started:
            self.click(label, "#downloads")
        return started.value
