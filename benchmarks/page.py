"""How long the review page takes to answer each action, in a real browser, while the worker learns and draws.

python -m benchmarks.page --rows 1000000
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from fixfirst import Loop, demo

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
SERVE = "import sys; from fixfirst.review import serve; serve(sys.argv[1], open_browser=False)"

# A key is timed to the end of the frame that shows its effect, and a request from its start to the last byte.
STOPWATCH = """
window.timings = [];
const note = (name, ms) => timings.push([name, ms, !!document.querySelector("#progress.learning")]);
addEventListener("keydown", ({ timeStamp }) => {
  requestAnimationFrame(() => setTimeout(() => note("key to frame", performance.now() - timeStamp)));
}, { capture: true });
new PerformanceObserver((list) => {
  for (const { name, duration } of list.getEntries()) {
    const action = name.match(/api\\/(\\w+)/)?.[1];
    if (action) note(`request: ${action}`, duration);
  }
}).observe({ type: "resource" });
"""


def review_row(page: Page, truth: list[str]) -> None:
    """Correct the row from the keyboard, as a reviewer who knows the truth would."""
    row = page.locator("#grid tr[aria-selected=true]")
    for column, right in enumerate(truth):
        cell = row.locator("td").nth(column)
        if cell.get_attribute("title") or cell.text_content() != right:
            cell.click()
            page.keyboard.press("e")
            page.keyboard.type(right, delay=30)
            page.keyboard.press("Enter")
    page.keyboard.press("Enter")


def review(page: Page, truth, answers: int, pace: float) -> float:
    """Returns the seconds spent with no row to answer."""
    waited = 0.0
    for count in range(1, answers + 1):
        began = time.monotonic()
        page.wait_for_function("() => document.querySelector('#grid tr[data-verdict=waiting]')", timeout=600_000)
        waited += time.monotonic() - began
        page.wait_for_timeout(1000 * pace)
        row = int(page.locator("#grid tr[aria-selected=true]").get_attribute("data-row"))
        if count % 7 == 0:  # second thoughts
            for key in ("s", "Enter", "Control+z", "p", "ArrowUp", "a", "a", "Escape"):
                page.keyboard.press(key)
                page.wait_for_timeout(150)
        review_row(page, [str(cell) for cell in truth.row(row)])
        page.locator("#saved", has_text="Saved").wait_for()
    return waited


def measure(rows: int, answers: int, pace: float) -> None:
    dirty, truth = demo.tables(rows)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        dirty.write_parquet(Path(folder, "loans.parquet"))
        loop = Loop(Path(folder, "loans.parquet"), demo.TARGET, id=demo.ID, dir=Path(folder, "work"))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page = browser.new_page(viewport={"width": 1440, "height": 860})
        page.add_init_script(STOPWATCH)
        began = time.monotonic()
        with subprocess.Popen([sys.executable, "-c", SERVE, loop.dir], stdout=subprocess.PIPE, text=True) as server:
            try:
                page.goto(server.stdout.readline().split()[-1])
                page.wait_for_selector("#cursor", timeout=600_000)
                print(f"{rows:,} rows: the first batch shows after {time.monotonic() - began:.1f} s")
                page.evaluate("timings.length = 0")
                waited = review(page, truth, answers, pace)
                timings = page.evaluate("timings")
            finally:
                server.terminate()
        print(
            f"{loop.counts().reviewed} answers, {len(loop.batches())} batches, {waited:.1f} s without a row to answer"
        )
    by_action = defaultdict(list)
    for action, ms, learning in timings:
        by_action[action].append((ms, learning))
    print(f"{'action':<18}{'count':>7}{'learning':>10}{'median ms':>11}{'worst ms':>10}{'over 100':>10}")
    for action, taken in sorted(by_action.items()):
        ms, learning = zip(*taken, strict=True)
        times = f"{statistics.median(ms):>11.0f}{max(ms):>10.0f}{sum(one > 100 for one in ms):>10}"
        print(f"{action:<18}{len(ms):>7}{sum(learning):>10}{times}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--answers", type=int, default=45)
    parser.add_argument("--pace", type=float, default=2.0, help="seconds spent reading each row")
    measure(**vars(parser.parse_args()))
