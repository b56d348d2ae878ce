"""The page and the report can be read on a small screen, and with a screen reader."""

import os
from pathlib import Path

import polars as pl
import pytest

AXE = Path(os.environ.get("FIXFIRST_AXE", Path(__file__).parents[2] / "node_modules/axe-core/axe.min.js"))
SERIOUS = """async () => {
  window.setTimeout = realTimeout;
  const { violations } = await axe.run({ resultTypes: ["violations"] });
  const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
  return serious.flatMap(({ id, nodes }) => nodes.map((node) => `${id} ${node.target} ${node.failureSummary}`));
}"""


def test_the_patterns_have_room_on_a_small_laptop(reviewer, scripted):
    reviewer.page.set_viewport_size({"width": 1366, "height": 650})
    reviewer.visit(scripted(check=["town", "rooms"]))
    reviewer.press("s Enter " * 6)
    reviewer.expect(".advice.stop").to_be_visible()
    assert reviewer.page.locator("#patterns").bounding_box()["height"] >= 280
    reviewer.expect(reviewer.button("Accept", ".card")).to_be_in_viewport()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_axe_finds_nothing_serious(reviewer, scripted, missing, tmp_path, scheme):
    if not AXE.is_file():
        missing("axe-core is not installed: run `npm install --no-save axe-core` in the project's root")
    page = reviewer.page

    def serious():
        page.evaluate(f"document.documentElement.style.colorScheme = '{scheme}'")
        if not page.evaluate("'axe' in window"):
            page.evaluate(f"() => {{ {AXE.read_text(encoding='utf-8')} }}")
        return page.evaluate(SERIOUS)

    wide = {f"a long name {n}": range(6) for n in range(9)}
    table = pl.DataFrame({"town": ["Leds", "York", "Yrok"] * 2, "rooms": [1, 2, 3, 4, 999, 6], **wide})
    site = reviewer.visit(scripted(table))
    reviewer.press("Enter d Enter v Enter s Enter k ArrowRight x ArrowRight 5 Enter")
    reviewer.click("Accept", ".card")
    page.locator("summary").click()
    reviewer.expect("#plot .chart").to_be_visible()
    assert serious() == []
    reviewer.cell(4, 0).click()
    reviewer.type("Yorkk")
    reviewer.press("Enter")
    reviewer.expect("#insist").to_be_visible()
    assert serious() == []
    reviewer.press("Escape ?")
    assert serious() == []
    page.goto("about:blank")
    page.set_content(site.loop.report().html)
    assert serious() == []
