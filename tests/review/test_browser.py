import polars as pl
import pytest

from fixfirst import Loop, WorkError, demo


def line(page, row):
    return page.locator(f"#grid tr[data-row='{row}']")


def test_a_batch_is_reviewed_from_the_keyboard_alone(reviewer, page, scripted):
    site = scripted()
    reviewer.visit(site)
    reviewer.expect(".advice h2").to_have_text("Too early to tell")
    reviewer.expect("#doubts").to_contain_text("Leds is a typo")
    reviewer.press("Enter")  # row 0: accept
    reviewer.press("e")  # row 1: edit, with completion
    page.keyboard.type("ba")
    reviewer.expect(page.get_by_role("option")).to_have_text(["Bath"])
    reviewer.press("Tab End x Enter")  # and leave its last cell unchecked
    reviewer.press("k Enter")  # row 2: keep
    reviewer.press("d Enter")  # row 3
    reviewer.press("Enter")  # row 4: the 999 must be decided first
    reviewer.on_row(4)
    reviewer.press("Delete Enter s Enter")
    reviewer.expect("#batch-name").to_have_text("Batch 2")
    reviewer.on_row(6)
    reviewer.settled()
    assert site.said() == {
        0: ("ok", {"town": "Leeds", "rooms": "3", "code": "007"}),
        1: ("ok", {"town": "Bath", "rooms": "4"}),
        2: ("ok", {"town": "Yrok", "rooms": "2", "code": "345"}),
        3: ("drop", {}),
        4: ("ok", {"town": "Bath", "rooms": None, "code": "NA"}),
        5: ("skip", {}),
    }
    reviewer.expect(".advice h2").to_have_text("You can stop here")
    reviewer.expect(page.locator(".figure").first).to_have_text("Wrong cells left105 to 15")
    page.locator("summary").click()
    reviewer.expect("#plot").to_contain_text("Wrong cells left against rows reviewed")
    reviewer.expect("#plot .chart").to_be_visible()


def test_no_guess_becomes_an_answer_unseen_or_by_default_on_an_audit_row(reviewer, page, scripted):
    site = scripted()
    reviewer.visit(site)
    for _ in range(4):  # a key held down answers one row
        page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    reviewer.press("ArrowDown ArrowDown")  # passing over a suggestion does not take it
    reviewer.on_row(3)
    reviewer.expect(line(page, 3).locator("ins")).to_have_count(0)
    reviewer.press("Enter Enter Enter")
    reviewer.expect("#notice").to_contain_text("Decide this cell first")
    reviewer.reviewed(1)
    assert list(site.said()) == [0]
    reviewer.press("a Enter")
    reviewer.reviewed(2)
    assert site.said()[3][1]["town"] == "Leeds"


def test_undo_goes_back_row_by_row_and_across_batches(reviewer, page, scripted):
    site = scripted()
    reviewer.visit(site)
    reviewer.press("Enter s Enter s Enter s Enter s Enter d Enter")
    reviewer.on_row(6)
    reviewer.press("z")
    reviewer.on_row(5)
    reviewer.press("Control+z")
    reviewer.on_row(4)
    reviewer.reviewed(4)
    assert list(site.said()) == [0, 1, 2, 3]
    reviewer.press("7 Enter")
    reviewer.expect(line(page, 4).locator("ins")).to_have_text("7")
    reviewer.press("z")
    reviewer.expect(line(page, 4).locator("ins")).to_have_count(0)
    assert list(site.said()) == [0, 1, 2, 3]


def test_a_row_of_an_earlier_batch_is_answered_again(reviewer, page, scripted):
    site = scripted()
    reviewer.visit(site)
    reviewer.press("Enter s Enter s Enter s Enter s Enter s Enter")
    reviewer.on_row(6)
    reviewer.press("PageUp")
    reviewer.on_row(0)
    reviewer.press("Home ArrowRight 9 Enter Enter")
    reviewer.expect(line(page, 0)).to_have_attribute("data-verdict", "ok")
    reviewer.press("Enter")
    reviewer.on_row(6)
    reviewer.settled()
    assert site.said()[0] == ("ok", {"town": "Leeds", "rooms": "9", "code": "007"})


def test_a_pattern_is_vetoed_for_one_value_accepted_and_rejected(reviewer, page, scripted):
    site = scripted()
    reviewer.visit(site)
    reviewer.expect(".card").to_contain_text("9 repaired in the export")
    reviewer.press("p v v Enter")
    reviewer.expect(".card .vetoed").to_contain_text("Yrok")
    reviewer.expect(line(page, 2).locator("ins")).to_have_count(0)
    reviewer.expect(line(page, 0).locator("ins")).to_have_text("Leeds")
    assert set(site.loop.changes()["old"]) == {"Leds"}
    reviewer.press("a")
    reviewer.expect(".card.accepted").to_be_visible()
    reviewer.press("r")
    reviewer.expect(line(page, 0).locator("ins")).to_have_count(0)
    assert site.loop.changes().is_empty()
    reviewer.press("z")
    reviewer.expect(".card.accepted").to_be_visible()
    (pattern,) = site.loop.patterns()
    assert (pattern.decision, pattern.vetoed, site.said()) == ("accepted", ("Yrok",), {})


def test_the_mouse_alone_will_do_and_leaves_the_keys_working(reviewer, page, scripted):
    site = scripted()
    reviewer.visit(site)
    page.locator("#doubts").get_by_role("button", name="Keep").click()
    page.get_by_role("button", name="Row is right").click()
    reviewer.double_click(reviewer.cell(1, 0))
    page.get_by_role("option", name="Bath").click()
    page.locator(".card").get_by_role("button", name="Accept").click()
    reviewer.expect(".card.accepted").to_be_visible()
    reviewer.press("Enter")
    reviewer.reviewed(2)
    assert [cells["town"] for _, cells in site.said().values()] == ["Leds", "Bath"]
    assert site.loop.decisions().accepted == {"typos"}


def test_a_suggestion_does_not_change_under_the_cursor(reviewer, page, scripted):
    repairs = {"Leds": "Leeds", "Yrok": "York"}
    site = scripted(repairs=repairs)
    reviewer.visit(site)
    repairs.update(Leds="Bath", Yrok="Bath")
    site.loop.submit(pl.DataFrame({"_row": [5], "_answer": ["skip"]}))
    reviewer.expect(line(page, 2).locator("ins")).to_have_text("Bath")
    reviewer.press("Enter")
    reviewer.reviewed(2)
    assert site.said()[0][1]["town"] == "Leeds"


def test_a_reload_and_a_second_tab_lose_nothing(reviewer, page, scripted):
    site = scripted()
    reviewer.visit(site)
    reviewer.press("Enter ArrowRight 8 Enter")
    reviewer.reviewed(1)
    page.reload()
    reviewer.on_row(1)
    reviewer.expect(line(page, 0)).to_have_attribute("data-verdict", "ok")
    reviewer.expect(line(page, 1).locator("ins")).to_have_text("8")
    other = reviewer.other_tab()
    other.page.goto(site.address)
    other.on_row(1)
    other.press("ArrowDown d Enter")
    reviewer.expect(line(page, 2)).to_have_attribute("data-verdict", "drop")
    reviewer.press("Enter")
    other.reviewed(3)
    assert site.said()[1][1]["rooms"] == "8"


def test_a_refused_answer_comes_back_with_its_edit(reviewer, page, scripted, monkeypatch):
    def refuse(*_, **__):
        raise WorkError("The disk is full.")

    site = reviewer.visit(scripted())
    monkeypatch.setattr(site.loop, "submit", refuse)
    reviewer.press("ArrowRight 3 1 Enter Enter")
    reviewer.expect("#notice.alarm").to_contain_text("The disk is full")
    reviewer.on_row(0)
    reviewer.expect(line(page, 0)).to_contain_text("31")
    assert site.said() == {}


def test_hostile_text_stays_text(reviewer, page, scripted):
    image, script = (
        "<img src=x onerror='window.ran=1'>",
        "</textarea></script><script>window.ran=1</script>\r\n\"'&amp;",
    )
    table = pl.DataFrame({image: [image, script] * 4, "__proto__": [script, "a"] * 4})
    site = scripted(table, repairs={image: script})
    reviewer.visit(site)
    for place in ("#grid thead", "#grid tbody del", "#doubts", ".card h3", ".card .examples li"):
        reviewer.expect(page.locator(place).first).to_contain_text(image)
    reviewer.press("e")
    reviewer.expect(page.get_by_role("option").first).to_contain_text("<script>")
    reviewer.press("Enter Enter")
    reviewer.reviewed(1)
    assert site.said() == {0: ("ok", {image: script, "__proto__": script})}
    assert page.locator("body script, main img, #editor img").count() == 0
    assert page.evaluate("window.ran") is None


@pytest.mark.parametrize("query", ["", "?token=wrong"])
def test_without_the_token_there_is_no_page(reviewer, page, scripted, query):
    assert page.goto(scripted().address.partition("?")[0] + query).status == 403
    reviewer.expect("body").to_contain_text("token is missing")


@pytest.mark.parametrize("width", [1366, 390])
@pytest.mark.slow
def test_of_200_columns_only_those_shown_count_as_checked(reviewer, page, scripted, width):
    table = pl.DataFrame({f"column {n}": ["Leds" if n in (0, 150) else "plain"] * 6 for n in range(199)})
    site = scripted(table.with_columns(essay=pl.lit("word " * 4000)))
    page.set_viewport_size({"width": width, "height": 768})
    reviewer.visit(site)
    reviewer.press("Enter")
    reviewer.expect("#record .current").to_contain_text("column 150")
    reviewer.expect("#record .current").to_be_in_viewport()
    reviewer.expect("#unchecked").to_contain_text("will stay unchecked")
    assert site.said() == {}
    reviewer.press("Enter")
    reviewer.reviewed(1)
    _, checked = site.said()[0]
    assert checked["column 0"] == checked["column 150"] == "Leeds"
    assert "column 100" not in checked

    reviewer.press("s Enter s Enter a a")  # a row of the audit is shown whole before it is saved
    while page.locator("#save").inner_text().startswith("Show"):
        reviewer.press("Enter")
    reviewer.press("Enter")
    reviewer.reviewed(4)
    assert len(site.said()[3][1]) == 200
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_columns_outside_check_are_read_only(reviewer, page, scripted):
    site = scripted(check=["town"])
    reviewer.visit(site)
    reviewer.press("ArrowRight e")
    reviewer.expect("#notice").to_contain_text("read-only")
    reviewer.expect("#editor").to_be_hidden()
    reviewer.press("Enter")
    reviewer.reviewed(1)
    assert site.said() == {0: ("ok", {"town": "Leeds"})}
    reviewer.expect("#progress").to_contain_text("Not audited")


@pytest.mark.usefixtures("downloads")
@pytest.mark.slow
def test_a_killed_server_loses_nothing_and_its_successor_gives_the_downloads(reviewer, page, served, tmp_path):
    dirty, _ = demo.tables(rows=400)
    dirty.write_csv(tmp_path / "loans.csv")
    Loop(tmp_path / "loans.csv", demo.TARGET, id=demo.ID, dir=tmp_path / "work")
    first = served(tmp_path / "work")
    page.goto(first.address)
    reviewer.expect("#grid tbody tr").to_have_count(8)
    rows = first.loop.batches()[0].rows
    reviewer.press("d Enter s Enter")
    reviewer.reviewed(2)
    first.process.kill()
    first.process.wait()
    reviewer.press("d Enter")
    reviewer.expect("#trouble").to_contain_text("has stopped")
    reviewer.expect(line(page, rows[2])).to_have_attribute("data-verdict", "waiting")

    page.goto(served(tmp_path / "work").address)
    reviewer.on_row(rows[2])
    assert first.loop.verdicts() == {rows[0]: "drop", rows[1]: "skip"}
    files = {}
    for label in ("Cleaned table", "Changes", "Report"):
        file = reviewer.download(label)
        files[file.suggested_filename] = file.path()
    assert pl.read_csv(files["loans-cleaned.csv"]).height == 399
    assert rows[0] in pl.read_csv(files["loans-changes.csv"])["row"]
    assert "1 dropped" in files["loans-report.html"].read_text(encoding="utf-8")


def test_no_header_is_cut_short(reviewer, page, scripted):
    reviewer.visit(
        scripted(
            pl.DataFrame({"town": ["Leds", "York"] * 3} | {f"years_experience_{n}": list("abcdef") for n in range(9)})
        ),
    )
    assert page.locator("#grid thead th").evaluate_all("all => all.every(th => th.scrollWidth <= th.clientWidth)")


def test_a_twin_is_shown_and_copies_that_a_pattern_drops_are_reported(reviewer, page, scripted):
    ledger = pl.DataFrame(
        {"town": ["Leds", "York", "Bath"] * 40, "sum": range(1000, 5440, 37), "day": range(7, 847, 7)}
    )
    ledger = ledger.with_columns(payee=pl.format("payee {}", pl.col("sum") * 13 % 997))
    table = pl.concat([ledger.head(1), ledger, ledger[10:40]]).with_columns(ref=pl.format("R{}", pl.int_range(151)))
    site = reviewer.visit(scripted(table, id="ref"))
    reviewer.press("ArrowDown")
    reviewer.expect(".twin").to_contain_text("Row 0")
    reviewer.expect(".twin").to_contain_text("differs only in ref")
    reviewer.expect("#grid tfoot mark").to_have_text(["R0"])
    reviewer.press("d Enter")
    reviewer.expect("#grid tfoot tr").to_have_count(0)
    reviewer.cell(0, 0).click()
    reviewer.expect(".twin").to_contain_text("dropped already")

    site.loop.submit(pl.DataFrame({"_row": range(121, 127), "_answer": "drop"}))
    reviewer.click("Accept", ".card:has-text('should not exist')")
    reviewer.expect(".card.accepted .tally").to_contain_text("24 dropped in the export")
    assert site.loop.cleaned().height == 120
    page.goto("about:blank")
    page.set_content(site.loop.report().html)
    reviewer.expect("section:has-text('Which rows were dropped') article b").to_have_text(["7 rows", "24 rows"])
    reviewer.expect("header").to_contain_text("It leaves out 31 rows")
