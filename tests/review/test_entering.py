"""The page records what was meant, and nothing else."""

import polars as pl
import pytest

INVOICES = """town,amount,due,state
Leds,12,2024-01-05,unpaid
York,30,2024-02-11,unpaid
Bath,7.5,2024-03-20,paid
York,41,2024-04-25,unpaid
Bath,n/a,2024-05-30,unpaid
York,9,2024-06-14,paid
"""


@pytest.fixture
def invoices(reviewer, scripted, tmp_path):
    (tmp_path / "invoices.csv").write_text(INVOICES)
    return reviewer.visit(scripted(tmp_path / "invoices.csv", target="state", roles={"amount": "number"}))


def test_what_is_typed_is_checked_by_the_role_of_its_column(reviewer, invoices):
    for column, slip, objection, meant in [
        (1, "douze", "is not a number", "1,200"),
        (2, "2024-13-45", "is not a date", "2024-12-15"),
        (3, "payd", "would be a new class", "paid"),
    ]:
        reviewer.double_click(reviewer.cell(1, column))
        reviewer.type(slip)
        reviewer.press("Enter Enter Tab")  # the habit that sets a cell and saves its row confirms nothing
        reviewer.cell(5, 0).click()  # nor does a click elsewhere
        reviewer.expect("#problem").to_contain_text(f"“{slip}” {objection}")
        reviewer.expect("#insist").to_be_visible(visible=slip == "payd")
        reviewer.on_row(1)
        reviewer.press("ControlOrMeta+a")
        reviewer.type(meant)
        reviewer.press("Enter")
    reviewer.press("Enter End")
    reviewer.type("waived")
    reviewer.press("Enter Control+Enter Enter End")
    reviewer.reviewed(2)
    reviewer.type("waived")  # confirmed once, it is a class
    reviewer.press("Enter Enter")
    reviewer.reviewed(3)
    said = invoices.said()
    assert said[1] == ("ok", {"town": "York", "amount": "1,200", "due": "2024-12-15", "state": "paid"})
    assert said[2][1]["state"] == said[3][1]["state"] == "waived"


def test_tab_takes_what_was_typed_or_the_one_value_that_it_begins(reviewer, invoices):
    for row, typed in [(1, "paid"), (2, ""), (3, "pa"), (5, "Unp")]:
        reviewer.cell(row, 3).click()
        reviewer.press("e Backspace")
        reviewer.type(typed)
        reviewer.press("Tab Enter")
    reviewer.reviewed(4)
    assert [cells["state"] for _, cells in invoices.said().values()] == ["paid", None, "paid", "unpaid"]


def test_a_word_typed_at_a_cell_is_an_edit_whatever_its_letters_stand_for(reviewer, scripted):
    words = ["Madrid", "dublin", "sad", "kansas", "paid", "vehicle", "zurich", "add", "xian", "new york", "Évry"]
    site = reviewer.visit(scripted(roles={"town": "text"}))
    reviewer.press("ArrowDown Enter ArrowUp ArrowUp Home")
    reviewer.reviewed(1)
    before = site.loop.verdicts(), site.loop.decisions(), site.loop.counts().reviewed
    for word in words:
        for letter in word:
            reviewer.page.keyboard.press(letter) if letter.isascii() else reviewer.page.dispatch_event(
                "#grid", "keydown", {"key": letter}
            )
        reviewer.press("Enter")
        reviewer.expect(reviewer.cell(0, 0).locator("ins")).to_have_text(word)
        reviewer.press("Control+z")
        reviewer.sees(0, "waiting")  # so the first letter has left nothing behind
    reviewer.settled()
    assert (site.loop.verdicts(), site.loop.decisions(), site.loop.counts().reviewed) == before


def test_a_word_typed_at_a_read_only_cell_does_nothing(reviewer, scripted):
    site = reviewer.visit(scripted(check=["town"]))
    reviewer.press("ArrowDown End")
    for word in ("Madrid", "las vegas"):
        reviewer.type(word)
        reviewer.press("Enter")
    reviewer.press("s Enter")
    reviewer.reviewed(1)
    assert site.loop.verdicts() == {1: "skip"}


def test_no_letter_saves_a_row_however_slowly_it_is_typed(reviewer, scripted):
    site = reviewer.visit(scripted())
    reviewer.press("d s v d")
    reviewer.expect("#save").to_contain_text("Drop this row")
    reviewer.press("Escape Enter")
    reviewer.reviewed(1)
    assert (site.said()[0][0], site.loop.decisions().vetoes) == ("ok", set())


def test_in_a_column_of_letters_a_letter_is_a_value(reviewer, scripted):
    site = reviewer.visit(scripted(pl.DataFrame({"town": ["Leds", "York"] * 3, "smoker": list("yynnyn")})))
    reviewer.press("ArrowDown End n Enter Enter")
    reviewer.reviewed(1)
    assert site.said()[1][1]["smoker"] == "n"


def test_a_double_click_answers_one_row(reviewer, scripted):
    site = reviewer.visit(scripted(pl.DataFrame({"town": ["Leds"] + ["York"] * 5, "rooms": range(6)})))
    reviewer.press("ArrowDown")
    for row, name in enumerate(["Row is right", "Drop row", "Unsure"], 1):
        reviewer.double_click(reviewer.button(name))
        reviewer.on_row(row + 1)
    reviewer.double_click(reviewer.button("Accept", ".card"))
    reviewer.reviewed(3)
    assert (site.loop.verdicts(), site.loop.decisions().accepted) == ({1: "ok", 2: "drop", 3: "skip"}, {"typos"})


def test_a_double_click_in_the_lowest_row_edits_that_cell(reviewer, scripted):
    page = reviewer.page
    page.set_viewport_size({"width": 1366, "height": 470})
    site = reviewer.visit(scripted(pl.DataFrame({"town": ["Leds", "York"] * 3, "rooms": range(6)})))
    frame = page.locator("#viewport").bounding_box()
    x, y = reviewer.cell(0, 1).bounding_box()["x"] + 20, frame["y"] + frame["height"] - 8
    row = page.evaluate("([x, y]) => Number(document.elementFromPoint(x, y).closest('tr').dataset.row)", [x, y])
    assert 0 < row < 5  # there is something to scroll to
    reviewer.double_click((x, y))
    reviewer.expect("#editor").to_be_visible()
    reviewer.type("77")
    reviewer.press("Enter")
    reviewer.expect(reviewer.cell(row, 1).locator("ins")).to_have_text("77")
    reviewer.expect("#grid [data-verdict=draft]").to_have_count(1)
    assert site.said() == {}


def test_a_button_of_a_card_acts_on_that_card(reviewer, scripted):
    site = reviewer.visit(scripted(pl.DataFrame({"town": ["Leds", "York"] * 3, "rooms": [999, 2] * 3, "n": range(6)})))
    reviewer.press("End")
    reviewer.page.locator(".doubt", has_text="rooms").get_by_role("button", name="Edit").focus()
    reviewer.press("Tab Enter Enter")
    reviewer.reviewed(1)
    assert site.said() == {0: ("ok", {"town": "Leeds", "rooms": None, "n": "0"})}


def test_the_mouse_alone_marks_a_cell_missing_and_sets_or_cancels_an_edit(reviewer, scripted):
    site = reviewer.visit(scripted())
    reviewer.click("Missing", "#doubts")  # a suggested cell
    reviewer.cell(0, 1).click()
    reviewer.click("Missing", "#actions")  # an ordinary one
    reviewer.click("Save row")
    for column, typed, button in [(1, "8", "OK"), (2, "oops", "Cancel"), (0, "", "Missing")]:
        reviewer.double_click(reviewer.cell(1, column))
        reviewer.type(typed)
        reviewer.click(button, "#editor")
    reviewer.click("Save row")
    reviewer.reviewed(2)
    assert [cells for _, cells in site.said().values()] == [
        {"town": None, "rooms": None, "code": "007"},
        {"town": None, "rooms": "8", "code": "012"},
    ]


def test_an_edit_to_an_answered_row_is_not_left_behind_even_by_a_restart(reviewer, scripted):
    site = reviewer.visit(scripted())
    reviewer.press("Enter ArrowUp Home ArrowRight 9 Enter ArrowDown" + " s Enter" * 5)
    reviewer.reviewed(6)
    reviewer.on_row(0)
    reviewer.expect("#unsaved").to_have_text("✎ 1 row not saved")
    reviewer.expect("#saved").to_be_empty()

    reviewer.visit(scripted())
    reviewer.on_row(6)
    reviewer.click("1 row not saved")
    reviewer.on_row(0)
    assert site.said()[0][1]["rooms"] == "3"
    reviewer.press("Enter")
    reviewer.expect("#saved").to_have_text("✓ Saved")
    assert site.said()[0] == ("ok", {"town": "Leeds", "rooms": "9", "code": "007"})


def test_undo_takes_back_my_last_action_and_redo_gives_it_again(reviewer, scripted):
    site = reviewer.visit(scripted())
    edits = reviewer.expect("#grid tr[data-row='0'] .changed ins")
    reviewer.press("a ArrowRight 8 Enter ArrowRight Delete z")
    edits.to_have_text(["Leeds", "8"])
    reviewer.settled()
    reviewer.page.reload()
    reviewer.on_row(0)
    reviewer.press("z")
    edits.to_have_text(["Leeds"])
    reviewer.press("Control+Shift+Z")
    edits.to_have_text(["Leeds", "8"])
    reviewer.press("Enter")
    reviewer.reviewed(1)

    other = reviewer.other_tab()
    other.page.goto(site.address)
    other.on_row(1)
    other.press("z")
    other.expect("#notice").to_contain_text("Nothing that was done in this tab")
    other.press("d Enter")
    other.reviewed(2)
    reviewer.page.bring_to_front()
    reviewer.press("z")
    reviewer.sees(0, "draft")
    reviewer.settled()
    assert site.loop.verdicts() == {1: "drop"}
    reviewer.click("Redo")
    reviewer.reviewed(2)
    assert site.said()[0] == ("ok", {"town": "Leeds", "rooms": "8", "code": "007"})

    site.loop.submit(pl.DataFrame({"_row": [0], "rooms": [5]}))
    reviewer.press("z")
    reviewer.expect("#notice").to_contain_text("answered elsewhere")
    assert site.said()[0][1]["rooms"] == "5"


def test_a_saved_correction_or_a_whole_answer_is_withdrawn(reviewer, scripted):
    site = reviewer.visit(scripted())
    reviewer.press("ArrowDown Home ArrowRight 9 Enter Enter ArrowUp Home ArrowRight x Enter")
    reviewer.reviewed(1)
    assert site.said() == {1: ("ok", {"town": "York", "code": "012"})}
    assert 1 not in site.loop.changes()["row"]
    reviewer.cell(1, 0).click()
    reviewer.click("Withdraw answer")
    reviewer.reviewed(0)
    reviewer.on_row(1)
    reviewer.settled()
    assert site.said() == {}


def test_text_is_cut_only_where_there_is_no_room(reviewer, scripted):
    name = "years_of_experience_before_joining_the_present_employer"
    reviewer.visit(
        scripted(pl.DataFrame({"town": ["Leds", "York"] * 3, name: 1, "n": range(6)}), roles={"town": "text"})
    )
    reviewer.type("Llanfairpwllgwyngyllgogerychwyrndrobwll")
    reviewer.press("Enter")
    reviewer.expect(reviewer.cell(0, 0)).to_contain_text("drobwll")
    cut = "all => all.filter(one => one.scrollWidth > one.clientWidth).map(one => one.textContent)"
    assert reviewer.page.locator("#grid :is(th, td, ins)").evaluate_all(cut) == []


@pytest.mark.parametrize("place", [1, 29])
def test_the_target_stays_in_view_and_hides_no_cell(reviewer, scripted, place):
    names = [f"a long name {n}" for n in range(30)]
    table = pl.DataFrame({name: ["Leds" if name == names[0] else "a b", "York"] * 3 for name in names})
    reviewer.visit(scripted(table, target=names[place]))
    on_top = """cell => {
      const { left, right, top } = cell.getBoundingClientRect();
      return [left + 4, right - 4].every((x) => cell.contains(document.elementFromPoint(x, top + 9)));
    }"""
    for keys in ("Home", "End ArrowLeft", "ArrowLeft " * 14, "Home " + "ArrowRight " * 14):
        reviewer.press(keys)
        assert reviewer.cell(0, place).evaluate(on_top)
        assert reviewer.page.locator("#cursor").evaluate(on_top)
