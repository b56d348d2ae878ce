import json
import runpy
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.error import HTTPError

import pytest

import fixfirst
from fixfirst import demo

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "paid_cleaner.py"
DIRTY, TRUTH = demo.tables(400)


class StandIn(BaseHTTPRequestHandler):
    """Knows each loan's purpose, and bills $1 for a million tokens sent and $4 for a million received."""

    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        code = (
            401
            if self.headers["Authorization"] != "Bearer right"
            else server.refusals.pop()
            if server.refusals
            else 200
        )
        self.send_response(code)
        self.send_header("Retry-After", "0")
        self.end_headers()
        if code != 200:
            return
        rows = [row["_row"] for row in json.loads(json.loads(body)["messages"][1]["content"])]
        content = server.word([{"_row": row, "_answer": "ok", "purpose": TRUTH["purpose"][row]} for row in rows])
        usage = {"prompt_tokens": len(body) // 4, "completion_tokens": len(content) // 4}
        server.asked += rows
        server.billed += (usage["prompt_tokens"] + 4 * usage["completion_tokens"]) / 1e6
        self.wfile.write(json.dumps({"choices": [{"message": {"content": content}}], "usage": usage}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def service(tmp_path, monkeypatch):
    server = HTTPServer(("127.0.0.1", 0), StandIn)
    server.asked, server.billed, server.refusals, server.word = [], 0.0, [], lambda rows: json.dumps({"rows": rows})
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("CLEANER_URL", f"http://127.0.0.1:{server.server_port}/v1/chat/completions")
    monkeypatch.setenv("CLEANER_MODEL", "stand-in")
    monkeypatch.setenv("CLEANER_KEY", "right")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    DIRTY.write_csv("dirty.csv")
    yield server
    server.shutdown()
    server.server_close()


def run(options):
    line = f"dirty.csv --target defaulted --check purpose --price-in 1 --price-out 4 {options}"
    runpy.run_path(str(EXAMPLE))["main"](line.split())
    return fixfirst.Loop.open("paid.fixfirst")


def charged():
    return sum(map(float, Path("paid.fixfirst/charges.txt").read_text().split()))


def test_the_cap_on_money_holds_across_restarts(service):
    reviewed = run("--dollars 0.02").counts().reviewed
    assert 0 < reviewed < 400
    assert run("--dollars 0.02").counts().reviewed == reviewed
    assert charged() == pytest.approx(service.billed)
    assert service.billed <= 0.02

    answers = run("--dollars 0.025").answers()
    assert len(answers) > reviewed
    assert sorted(service.asked) == sorted(answers["_row"])  # none was paid for twice
    assert answers["purpose"].to_list() == TRUTH["purpose"][answers["_row"]].to_list()


def test_a_rate_limit_is_waited_out(service):
    service.refusals = [429, 429]
    assert run("--dollars 1 --rows 20").counts().reviewed == 20
    assert charged() == pytest.approx(service.billed)


def test_a_refused_call_costs_nothing(service, monkeypatch):
    monkeypatch.setenv("CLEANER_KEY", "wrong")
    with pytest.raises(HTTPError, match="401"):
        run("--dollars 1")
    assert charged() == 0


def test_a_reply_that_is_not_json_ends_the_run_and_checks_nothing(service):
    service.word = lambda rows: "Certainly! Here are your rows."
    counts = run("--dollars 1").counts()
    assert (counts.reviewed, counts.outstanding, len(service.asked)) == (0, 20, 20)


def test_invented_and_incomplete_rows_are_left_out(service):
    invented = {"_row": 10**6, "_answer": "ok", "purpose": "vehicle"}
    service.word = lambda rows: json.dumps({"rows": [invented, {"_row": rows[0]["_row"], "_answer": "ok"}, *rows[1:]]})
    counts = run("--dollars 1 --rows 20").counts()
    assert (counts.reviewed, counts.outstanding) == (19, 1)
