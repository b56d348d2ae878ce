import mimetypes
import socket
import time
from datetime import date

import polars as pl
import pytest

from fixfirst import Loop
from fixfirst.errors import WorkError
from fixfirst.review import serve
from fixfirst.review.pace import lead
from fixfirst.review.worker import Worker


def state_when(site, holds):
    deadline = time.monotonic() + 30
    while not holds(state := site.request("GET", "/api/state").json()):
        assert time.monotonic() < deadline, state
        time.sleep(0.01)
    return state


def settled(site):
    return state_when(site, lambda state: state["batch"] and not state["learning"])


def skip(site, *rows):
    return [site.request("POST", "/api/answer", json={"row": row, "verdict": "skip"}) for row in rows][-1]


def test_only_the_page_itself_may_ask(scripted):
    site = scripted()
    answer = {"row": 0, "verdict": "drop"}
    origin = site.address.partition("/?")[0]
    for wrong in (
        {"params": {"token": ""}},
        {"params": {"token": "sécret"}},
        {"headers": {"Host": "rebound.test"}},
        {"headers": {"Origin": "http://elsewhere.test"}},
        {"headers": {"Origin": f"{origin}0"}},
        {"headers": {"Origin": "null"}},
    ):
        assert site.request("POST", "/api/answer", json=answer, **wrong).status_code == 403
        for path in ("/", "/api/state", "/api/table", "/api/values", "/api/download"):
            assert site.request("GET", path, **wrong).status_code == 403
    assert site.said() == {}
    reply = site.request("POST", "/api/answer", json=answer, headers={"Origin": origin})
    assert site.said() == {0: ("drop", {})}
    assert "default-src 'none'" in reply.headers["Content-Security-Policy"]


def test_a_bad_request_gets_a_message_and_changes_nothing(scripted):
    site = scripted()
    for body in (
        b"not JSON",
        b'{"row": 0, "verdict": "maybe"}',
        b'{"row": 99, "verdict": "drop"}',
        b'{"row": 100000000000000000000000, "verdict": "drop"}',
        b'{"row": 0, "verdict": "ok"}',
        b'{"row": 0, "verdict": "ok", "cells": [[7, "x"]]}',
    ):
        reply = site.request("POST", "/api/answer", content=body)
        assert (reply.status_code, "Traceback" in reply.text) == (400, False)
    assert site.request("POST", "/api/draft", json={"row": 99, "draft": {"0": {"text": "x"}}}).status_code == 400
    assert site.said() == {}


def test_actions_do_not_wait_for_learning(scripted):
    site = scripted()
    settled(site)
    site.worker.free.clear()
    assert skip(site, 1, 4).json()["counts"]["reviewed"] == 2
    assert site.request("POST", "/api/answer", json={"row": 4, "verdict": None}).json()["counts"]["reviewed"] == 1
    assert site.request("GET", "/api/values", params={"column": 0, "text": "LE"}).json() == ["Leds", "Leeds"]
    state = site.request("POST", "/api/decide", json={"key": "typos", "decision": "reject", "value": "Leds"}).json()
    assert state["patterns"][0]["vetoed"] == ["Leds"]
    assert [len(row["doubts"]) for row in state["batch"]["rows"]] == [0, 0, 1, 0, 1, 0]


def test_the_next_batch_is_drawn_near_the_end_of_this_one_until_no_row_is_left(scripted):
    site = scripted()
    settled(site)
    skip(site, 0)
    state_when(site, lambda state: state["progress"]["reason"] == "From 1.")
    assert len(site.loop.batches()) == 1
    skip(site, 1, 2)
    assert state_when(site, lambda state: not state["batch"]["last"])["batch"]["number"] == 0
    skip(site, *range(3, 18))
    assert state_when(site, lambda state: state["exhausted"])["waitingBatch"] is None


def test_the_page_has_the_present_status_or_says_that_it_is_behind(scripted):
    site = scripted()
    settled(site)
    skip(site, *range(7))
    state = state_when(site, lambda state: not state["behind"])  # amid a batch, too
    assert state["progress"]["reason"] == site.loop.status().reason == "From 7."
    site.worker.free.clear()
    assert skip(site, 7).json()["behind"]


def test_an_example_shows_what_its_cell_now_holds(scripted):
    site = scripted()
    site.loop.submit(pl.DataFrame({"_row": [0, 3], "town": ["Bath", "Leds"]}))
    (fault,) = site.loop.account().faults
    shown = [(instance.row, instance.cells[0].now, instance.fate) for instance in fault.instances]
    assert shown == [(0, "Bath", "answer"), (2, "York", "learned"), (3, "Leds", "kept")]
    assert fault.changed == 7

    site.loop.reject("typos", "Yrok")
    (fault,) = site.loop.account().faults
    assert ([instance.row for instance in fault.instances], fault.changed) == ([0, 3, 6], 4)
    site.loop.reject("typos")
    (fault,) = site.loop.account().faults
    assert (fault.instances[-1].cells[0].now, fault.instances[-1].words, fault.changed) == ("Leds", "not changed", 0)


def test_a_large_table_is_read_only_for_its_examples(scripted, monkeypatch):
    monkeypatch.setattr("fixfirst.loop.job.SAMPLE_ROWS", 12)
    site = scripted()
    (fault,) = site.loop.account().faults
    assert fault.tally[1][0].startswith("about")
    assert {instance.cells[0].now for instance in fault.instances} == {"Leeds", "York"}
    assert "<b>9</b> repaired in the export" in site.loop.report().html


def test_a_pattern_with_no_example_has_no_card(scripted):
    site = scripted(repairs={"Lodnon": "London"})
    assert len(site.loop.patterns()) == 1
    assert state_when(site, lambda state: not state["behind"])["patterns"] == []


def test_the_lead_grows_with_slow_learning_and_fast_reviewing():
    assert lead([0, 10, 20], seconds=1, size=20) == 3
    assert lead([0, 2, 4, 600], seconds=8, size=20) == 6  # a coffee break does not count
    assert lead([0, 1, 2], seconds=8, size=20) == 12
    assert lead([0, 0, 0], seconds=8, size=20) == 19  # one batch ahead, and no more
    assert lead([], seconds=8, size=1) == 0


def test_scripts_are_served_as_scripts_whatever_the_system_calls_them(scripted):
    for suffix in (".js", ".css"):
        mimetypes.add_type("text/plain", suffix)  # as some Windows registries have it
    site = scripted()
    types = [site.request("GET", f"/static/{name}").headers["Content-Type"] for name in ("main.js", "page.css")]
    assert types == ["text/javascript; charset=utf-8", "text/css; charset=utf-8"]


def test_a_typed_column_gets_an_entry_in_its_own_spelling(scripted):
    site = scripted(pl.DataFrame({"fee": [1.5, 2.5] * 3, "due": [date(2024, 1, day) for day in range(1, 7)]}))
    typed = [{"column": 0, "text": "$1,200"}, {"column": 1, "text": "3 March 2024"}]
    assert [site.request("GET", "/api/entry", params=one).json()["text"] for one in typed] == ["1200", "2024-03-03"]


def test_a_large_batch_from_elsewhere_is_shown_in_parts(scripted):
    site = scripted(pl.DataFrame({"town": ["Leds"] * 300, "rooms": 1}))
    settled(site)
    site.loop.next_batch(250)
    batch = site.request("GET", "/api/state", params={"row": 250}).json()["batch"]
    assert (batch["number"], [row["row"] for row in batch["rows"]]) == (5, list(range(206, 256)))


def test_the_worker_passes_errors_on_and_imports_nothing_from_the_current_folder(tmp_path, monkeypatch):
    Loop(pl.DataFrame({"town": ["Leeds", "York"] * 5, "rooms": range(10)}), dir=tmp_path / "work")
    (tmp_path / "polars.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    worker = Worker(tmp_path / "work")
    try:
        with pytest.raises(WorkError, match="whole number"):
            worker.ask("draw", size=0)
        with pytest.raises(WorkError, match="cut short"):
            worker.ask("draw", wrong="a crash")
        assert worker.ask("draw", size=4) == 4
    finally:
        worker.close()


def test_serve_names_what_stops_it(tmp_path):
    with pytest.raises(WorkError, match="no work in"):
        serve(tmp_path, open_browser=False)
    Loop(pl.DataFrame({"town": ["Leeds", "York"], "rooms": [1, 2]}), dir=tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(WorkError, match="Cannot listen on port"):
        serve(tmp_path, taken.getsockname()[1], open_browser=False)
    (tmp_path / "drafts.json").write_text('{"format": 2}')
    with pytest.raises(WorkError, match="from a later version"):
        serve(tmp_path, open_browser=False)
