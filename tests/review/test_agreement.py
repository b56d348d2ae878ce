"""The page, the report, `status` and the downloads tell one story, with the real learner behind them."""

import json
import random
import re
from html import unescape

import polars as pl
import pytest

from fixfirst import Loop, cli, demo

STORY = """() => {
  const texts = (root, selector) => [...root.querySelectorAll(selector)].map((one) => one.textContent);
  return {
    advice: texts(document, ".advice :is(h2, p)"),
    figures: [...document.querySelectorAll(".figure")].map((figure) => texts(figure, "dt, b, .span")),
    cards: [...document.querySelectorAll(".card")].map((card) => ({
      key: card.dataset.key,
      sentence: card.querySelector("h3").textContent,
      tally: texts(card, ".tally li"),
      examples: [...card.querySelectorAll(".examples li:not(.vetoed)")].map((example) => ({
        where: example.querySelector("small").textContent,
        cells: [...example.querySelectorAll(".held")].map((held) => texts(held, ".soft, .value")),
      })),
    })),
  };
}"""


def act(reviewer, action, chance):
    page = reviewer.page
    if action == "save":
        while "Decide" in page.locator("#save").inner_text():
            reviewer.click("Keep", ".doubt.open >> nth=0")
        reviewer.press("Enter")
    elif action in ("Accept", "Reject", "Veto"):
        caught_up(reviewer)  # so that the cards hold still
        if count := (buttons := reviewer.button(action, "#cards")).count():
            buttons.nth(chance.randrange(count)).click()
    else:
        reviewer.press(action)
    reviewer.settled()


def caught_up(reviewer):
    reviewer.settled()
    reviewer.page.wait_for_selector("body:not(.behind) #progress:not(.learning)", timeout=300_000)
    reviewer.pause()


def test_accepting_a_pattern_does_what_its_card_said():
    dirty, truth = demo.tables(rows=600)
    loop = Loop(dirty, demo.TARGET, id=demo.ID)
    rows = loop.next_batch(80)["_row"]
    loop.submit(truth[rows].with_columns(rows))
    offers = {
        fault.pattern.key: (fault.changed, int(promised[1]))
        for fault in loop.account().faults
        if (promised := re.search(r"(\d+) more cell", fault.offer))
    }
    assert offers
    for key, (changed, more) in offers.items():
        loop.accept(key)
        assert (loop.changes()["source"] == f"learned: {key}").sum() == changed + more


@pytest.mark.usefixtures("downloads")
@pytest.mark.slow
def test_they_agree_after_random_answers_decisions_and_undos(reviewer, served, tmp_path, capsys):
    dirty, truth = demo.tables(rows=600)
    dirty.write_csv(tmp_path / "loans.csv")
    loop = Loop(tmp_path / "loans.csv", demo.TARGET, id=demo.ID, dir=tmp_path / "work")
    for _ in range(2):
        rows = loop.next_batch(40)["_row"]
        loop.submit(truth[rows].with_columns(rows))
    reviewer.page.goto(served(tmp_path / "work").address)
    reviewer.page.wait_for_selector("#cursor", timeout=300_000)
    caught_up(reviewer)
    chance = random.Random(0)
    actions = ["save", "save", "d Enter", "s Enter", "End Delete", "Accept", "Reject", "Veto", "z", "z", "Control+y"]
    for action in [*chance.sample(actions, len(actions)), "Reject", "d Enter"]:
        act(reviewer, action, chance)
    caught_up(reviewer)

    story = reviewer.page.evaluate(STORY)
    cleaned, changes, html = (reviewer.download(name).path() for name in ("Cleaned table", "Changes", "Report"))
    cleaned, changes = (pl.read_csv(path, infer_schema=False) for path in (cleaned, changes))
    report = " ".join(unescape(re.sub(r"<[^>]+>", " ", html.read_text(encoding="utf-8"))).split())
    said = {}
    for command in ("status", "patterns", "status --json"):
        assert cli.main([*command.split(), str(tmp_path / "work")]) == 0
        said[command] = " ".join(capsys.readouterr().out.split())

    advice, reason = story["advice"]
    assert f"{advice} {reason}" in report
    assert f"{advice}. {reason}" in said["status"]
    *figures, (_, reviewed, _) = story["figures"]
    assert figures
    for label, text, *span in figures:
        assert " ".join([label, text, *span]) in report
        assert " ".join([label, text, *(f"({one})" for one in span)]) in said["status"]
    assert int(reviewed) == json.loads(said["status --json"])["reviewed"] > 80
    assert f"The review covered {reviewed} rows" in report

    original = pl.read_csv(tmp_path / "loans.csv", infer_schema=False).to_dicts()
    expected = dict(enumerate(original))
    for row, column, new in changes.select("row", "column", "new").rows():
        expected[int(row)] = None if column is None else expected[int(row)] | {column: new}
    assert cleaned.to_dicts() == [cells for cells in expected.values() if cells]
    assert f"differs from the original in {changes['column'].count():,} cells" in report

    assert len(story["cards"]) >= 3
    for card in story["cards"]:
        assert card["sentence"] in report
        assert " ".join(card["tally"]) in report
        assert ", ".join(card["tally"]) in said["patterns"]
        assert int(card["tally"][1].split()[0]) == (changes["source"] == f"learned: {card['key']}").sum()
        for example in card["examples"]:
            row = int(re.match(r"row (\d+)", example["where"])[1])
            assert (expected[row] is None) == ("dropped" in example["where"])
            for column, *_, now in example["cells"]:
                assert now == ((expected[row] or original[row])[column] or "empty")
