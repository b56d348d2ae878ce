import polars as pl
import pytest

from fixfirst import Loop, demo

READING_MS = 550  # the page takes no key for a suggestion that has only just appeared


def expect(subject):
    from playwright import sync_api

    return sync_api.expect(subject)


def visit(page, site):
    page.goto(site.address)
    expect(page.locator("#doubts .doubt").first).to_be_visible()
    page.wait_for_timeout(READING_MS)


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def reviewed(page, count):
    expect(page.locator(".figure", has_text="Reviewed").locator("b")).to_have_text(str(count))


def on_row(page, row):
    expect(page.locator("#row-name")).to_have_text(f"Row {row}")


def line(page, row):
    return page.locator(f"#grid tr[data-row='{row}']")


def test_a_batch_is_reviewed_from_the_keyboard_alone(page, scripted):
    site = scripted()
    visit(page, site)
    expect(page.locator(".advice h2")).to_have_text("Too early to tell")
    expect(page.locator("#doubts")).to_contain_text("Leds is a typo")
    press(page, "Enter")  # row 0: accept
    press(page, "e")  # row 1: edit, with completion
    page.keyboard.type("ba")
    expect(page.get_by_role("option")).to_have_text(["Bath"])
    press(page, "Tab End x Enter")  # and leave its last cell unchecked
    press(page, "k Enter")  # row 2: keep
    press(page, "d")  # row 3
    press(page, "Enter")  # row 4: the 999 must be decided first
    on_row(page, 4)
    press(page, "Delete Enter s")
    expect(page.locator("#batch-name")).to_have_text("Batch 2")
    on_row(page, 6)
    assert site.said() == {
        0: ("ok", {"town": "Leeds", "rooms": "3", "code": "007"}),
        1: ("ok", {"town": "Bath", "rooms": "4"}),
        2: ("ok", {"town": "Yrok", "rooms": "2", "code": "345"}),
        3: ("drop", {}),
        4: ("ok", {"town": "Bath", "rooms": None, "code": "NA"}),
        5: ("skip", {}),
    }
    expect(page.locator(".advice h2")).to_have_text("You can stop here")
    expect(page.locator(".figure").first).to_have_text("Wrong cells left105 to 15")
    expect(page.locator("#progress .chart")).to_be_visible()


def test_no_guess_becomes_an_answer_unseen_or_by_default_on_an_audit_row(page, scripted):
    site = scripted()
    visit(page, site)
    for _ in range(4):  # a key held down answers one row
        page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    press(page, "ArrowDown ArrowDown")  # passing over a suggestion does not take it
    on_row(page, 3)
    expect(line(page, 3).locator("ins")).to_have_count(0)
    press(page, "Enter Enter Enter")
    expect(page.locator("#notice")).to_contain_text("Decide this cell first")
    reviewed(page, 1)
    assert list(site.said()) == [0]
    press(page, "a Enter")
    reviewed(page, 2)
    assert site.said()[3][1]["town"] == "Leeds"


def test_undo_goes_back_row_by_row_and_across_batches(page, scripted):
    site = scripted()
    visit(page, site)
    press(page, "Enter s s s s d")
    on_row(page, 6)
    press(page, "z")
    on_row(page, 5)
    press(page, "Control+z")
    on_row(page, 4)
    assert list(site.said()) == [0, 1, 2, 3]
    press(page, "7 Enter")
    expect(line(page, 4).locator("ins")).to_have_text("7")
    press(page, "z")  # an unsaved edit goes before any answer does
    expect(line(page, 4).locator("ins")).to_have_count(0)
    assert list(site.said()) == [0, 1, 2, 3]


def test_a_row_of_an_earlier_batch_is_answered_again(page, scripted):
    site = scripted()
    visit(page, site)
    press(page, "Enter s s s s s")
    on_row(page, 6)
    press(page, "PageUp")
    on_row(page, 0)
    press(page, "Home ArrowRight 9 Enter Enter")
    expect(line(page, 0)).to_have_attribute("data-verdict", "ok")
    press(page, "Enter")
    on_row(page, 6)
    assert site.said()[0] == ("ok", {"town": "Leeds", "rooms": "9", "code": "007"})


def test_a_pattern_is_vetoed_for_one_value_accepted_and_rejected(page, scripted):
    site = scripted()
    visit(page, site)
    expect(page.locator(".card")).to_contain_text("about 12 rows")
    press(page, "p v v Enter")
    expect(page.locator(".card .vetoed")).to_contain_text("Yrok")
    expect(line(page, 2).locator("ins")).to_have_count(0)
    expect(line(page, 0).locator("ins")).to_have_text("Leeds")
    assert set(site.loop.changes()["old"]) == {"Leds"}
    press(page, "a")
    expect(page.locator(".card.accepted")).to_be_visible()
    press(page, "r")
    expect(line(page, 0).locator("ins")).to_have_count(0)
    assert site.loop.changes().is_empty()
    press(page, "z")
    expect(page.locator(".card.accepted")).to_be_visible()
    (pattern,) = site.loop.patterns()
    assert (pattern.decision, pattern.vetoed, site.said()) == ("accepted", ("Yrok",), {})


def test_the_mouse_alone_will_do_and_leaves_the_keys_working(page, scripted):
    site = scripted()
    visit(page, site)
    page.locator("#doubts").get_by_role("button", name="Keep").click()
    page.get_by_role("button", name="Row is right").click()
    line(page, 1).get_by_text("York").dblclick()
    page.get_by_role("option", name="Bath").click()
    page.locator(".card").get_by_role("button", name="Accept").click()
    expect(page.locator(".card.accepted")).to_be_visible()
    press(page, "Enter")
    reviewed(page, 2)
    assert [cells["town"] for _, cells in site.said().values()] == ["Leds", "Bath"]
    assert site.loop.decisions().accepted == {"typos"}


def test_a_suggestion_does_not_change_under_the_cursor(page, scripted):
    repairs = {"Leds": "Leeds", "Yrok": "York"}
    site = scripted(repairs=repairs)
    visit(page, site)
    repairs.update(Leds="Bath", Yrok="Bath")
    site.loop.submit(pl.DataFrame({"_row": [5], "_answer": ["skip"]}))
    expect(line(page, 2).locator("ins")).to_have_text("Bath")
    press(page, "Enter")
    reviewed(page, 2)
    assert site.said()[0][1]["town"] == "Leeds"


def test_a_reload_and_a_second_tab_lose_nothing(page, scripted):
    site = scripted()
    visit(page, site)
    press(page, "Enter ArrowRight 8 Enter")
    reviewed(page, 1)
    page.reload()
    on_row(page, 1)
    expect(line(page, 0)).to_have_attribute("data-verdict", "ok")
    expect(line(page, 1).locator("ins")).to_have_text("8")
    other = page.context.new_page()
    other.goto(site.address)
    on_row(other, 1)
    press(other, "ArrowDown d")
    expect(line(page, 2)).to_have_attribute("data-verdict", "drop")
    press(page, "Enter")
    reviewed(other, 3)
    assert site.said()[1][1]["rooms"] == "8"


def test_a_refused_answer_comes_back_with_its_edit(page, scripted):
    site = scripted()
    visit(page, site)
    press(page, "ArrowRight 3 x Enter Enter")
    expect(page.locator("#notice.alarm")).to_contain_text("3x")
    on_row(page, 0)
    expect(line(page, 0)).to_contain_text("3x")
    assert site.said() == {}


def test_hostile_text_stays_text(page, scripted):
    image, script = (
        "<img src=x onerror='window.ran=1'>",
        "</textarea></script><script>window.ran=1</script>\r\n\"'&amp;",
    )
    table = pl.DataFrame({image: [image, script] * 4, "__proto__": [script, "a"] * 4})
    site = scripted(table, repairs={image: script})
    visit(page, site)
    for place in ("#grid thead", "#grid tbody del", "#doubts", ".card h3", ".card li"):
        expect(page.locator(place).first).to_contain_text(image)
    press(page, "e")
    expect(page.get_by_role("option").first).to_contain_text("<script>")
    press(page, "Enter Enter")
    reviewed(page, 1)
    assert site.said() == {0: ("ok", {image: script, "__proto__": script})}
    assert page.locator("body script, main img, #editor img").count() == 0
    assert page.evaluate("window.ran") is None


@pytest.mark.parametrize("query", ["", "?token=wrong"])
def test_without_the_token_there_is_no_page(page, scripted, query):
    assert page.goto(scripted().address.partition("?")[0] + query).status == 403
    expect(page.locator("body")).to_contain_text("token is missing")


@pytest.mark.parametrize("width", [1366, 390])
def test_of_200_columns_only_those_shown_count_as_checked(page, scripted, width):
    table = pl.DataFrame({f"column {n}": ["Leds" if n in (0, 150) else "plain"] * 6 for n in range(199)})
    site = scripted(table.with_columns(essay=pl.lit("word " * 4000)))
    page.set_viewport_size({"width": width, "height": 768})
    visit(page, site)
    press(page, "Enter")
    expect(page.locator("#record .current")).to_contain_text("column 150")
    expect(page.locator("#record .current")).to_be_in_viewport()
    expect(page.locator("#unchecked")).to_contain_text("will stay unchecked")
    assert site.said() == {}
    press(page, "Enter")
    reviewed(page, 1)
    _, checked = site.said()[0]
    assert checked["column 0"] == checked["column 150"] == "Leeds"
    assert "column 100" not in checked

    press(page, "s s a a")  # a row of the audit is shown whole before it is saved
    while page.locator("#save").inner_text().startswith("Show"):
        press(page, "Enter")
    press(page, "Enter")
    reviewed(page, 4)
    assert len(site.said()[3][1]) == 200
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_columns_outside_check_are_read_only(page, scripted):
    site = scripted(check=["town"])
    visit(page, site)
    press(page, "ArrowRight e")
    expect(page.locator("#notice")).to_contain_text("read-only")
    expect(page.locator("#editor")).to_be_hidden()
    press(page, "Enter")
    reviewed(page, 1)
    assert site.said() == {0: ("ok", {"town": "Leeds"})}
    expect(page.locator("#progress")).to_contain_text("Not audited")


def test_a_killed_server_loses_nothing_and_its_successor_gives_the_downloads(page, served, tmp_path):
    dirty, _ = demo.tables(rows=400)
    dirty.write_csv(tmp_path / "loans.csv")
    Loop(tmp_path / "loans.csv", demo.TARGET, id=demo.ID, dir=tmp_path / "work")
    first = served(tmp_path / "work")
    page.goto(first.address)
    expect(page.locator("#grid tbody tr")).to_have_count(8)
    rows = first.loop.batches()[0].rows
    press(page, "d s")
    reviewed(page, 2)
    first.process.kill()
    first.process.wait()
    press(page, "d")
    expect(page.locator("#trouble")).to_contain_text("has stopped")
    expect(line(page, rows[2])).to_have_attribute("data-verdict", "waiting")

    page.goto(served(tmp_path / "work").address)
    on_row(page, rows[2])
    assert first.loop.verdicts() == {rows[0]: "drop", rows[1]: "skip"}
    files = {}
    for label in ("Cleaned table", "Changes", "Report"):
        page.get_by_role("button", name="Download").click()
        with page.expect_download() as started:
            page.get_by_role("button", name=label).click()
        files[started.value.suggested_filename] = started.value.path()
    assert pl.read_csv(files["loans-cleaned.csv"]).height == 399
    assert rows[0] in pl.read_csv(files["loans-changes.csv"])["row"]
    assert "1 dropped" in files["loans-report.html"].read_text(encoding="utf-8")


def test_no_header_is_cut_short(page, scripted):
    visit(
        page,
        scripted(
            pl.DataFrame({"town": ["Leds", "York"] * 3} | {f"years_experience_{n}": list("abcdef") for n in range(9)})
        ),
    )
    assert page.locator("#grid thead th").evaluate_all("all => all.every(th => th.scrollWidth <= th.clientWidth)")
