"""The page and the report, with several reviewers."""

import polars as pl

from fixfirst.loop.internals import Internals


def says(site, by, row, **cells):
    site.loop.submit(pl.DataFrame({"_row": [row], **cells}), by=by)


def test_answers_carry_the_name_and_undo_touches_nobody_elses(reviewer, scripted):
    site = reviewer.visit(scripted(by="ann"))
    reviewer.expect("#about").to_contain_text("reviewing as ann")
    says(site, "bo", 1, rooms=40, town="York")
    reviewer.sees(1, "ok")
    reviewer.press("Enter")
    reviewer.cell(1, 1).click()
    reviewer.expect("#row-why").to_contain_text("checked by bo")
    reviewer.expect("#withdraw").to_be_hidden()
    reviewer.press("x Enter")  # seen and overruled: no dispute
    reviewer.reviewed(2)
    assert site.said()[1] == ("ok", {"town": "York", "code": "012"})
    assert site.loop.disagreements().is_empty()
    reviewer.press("z")
    reviewer.sees(1, "draft")
    reviewer.settled()
    assert [(answer.by, answer.checked) for answer in Internals(site.loop).past_answers(1)[0]] == [
        ("bo", {"town": "York", "rooms": "40"})
    ]
    reviewer.click("Reviewers")
    reviewer.expect("#reviewers td:first-child").to_have_text(["bo", "ann"])
    report = site.loop.report().html
    assert "Who answered" in report
    assert "All corrections by ann" in report


def test_a_dispute_comes_back_for_a_decision(reviewer, scripted):
    site = reviewer.visit(scripted(by="lead"))
    says(site, "ann", 13, town="York", rooms=41)  # these rows are in no batch
    says(site, "bo", 13, town="York", rooms=42)
    says(site, "ann", 17, rooms=7)
    says(site, "bo", 17, _answer="drop")
    assert "Reviewers still differ on 2 rows" in site.loop.report().html
    reviewer.click("2 rows disputed")
    reviewer.on_row(13)
    reviewer.press("Enter")
    reviewer.expect("#notice").to_contain_text("Decide this cell first")
    reviewer.click("bo: 42")
    reviewer.press("Enter")
    reviewer.expect("#row-why").to_contain_text("ann keeps it, bo drops it")
    reviewer.click("ann: 7")
    reviewer.press("Enter")
    reviewer.expect("#disputed").to_be_hidden()
    assert {row: cells["rooms"] for row, (_, cells) in site.said().items()} == {13: "42", 17: "7"}

    reviewer.press("z")
    reviewer.expect("#disputed").to_have_text("⚑ 1 row disputed")
    reviewer.press("Control+y")
    reviewer.expect("#disputed").to_be_hidden()
    reviewer.press("Enter")
    reviewer.on_row(0)
