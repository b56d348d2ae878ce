"""The language-model reviewer, against a chat-completions server that the test runs on loopback."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import polars as pl
import pytest

import fixfirst
from fixfirst import cli
from fixfirst.errors import WorkError
from fixfirst.llm import LanguageModel

KEY = "sk-made-up-for-this-test"
ROWS = 60


def completion(content, usage=True, finish_reason="stop", **message):
    body = {"choices": [{"message": {"content": content, **message}, "finish_reason": finish_reason}]}
    return 200, {}, json.dumps(body | ({"usage": {"prompt_tokens": 100, "completion_tokens": 50}} if usage else {}))


def refusal(status, message="no", code=None, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return status, headers, json.dumps({"error": {"message": message, "code": code}})


def rows_of(request):
    return json.loads(request["messages"][-1]["content"])


def judged(request):
    return {n: {"mood": "glad" if "good" in row["note"] else "sad"} for n, row in rows_of(request).items()}


def honest(request):
    return completion(json.dumps(judged(request)))


class Mock(ThreadingHTTPServer):
    """Plays its `script`, a reply or a function for each request, and then its `usual`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script, self.usual, self.requests, self.headers, self.times = [], honest, [], [], []
        self.over = threading.Event()

    def stall(self, request):
        self.over.wait(60)

    @property
    def notes(self):
        return [row["note"] for request in self.requests for row in rows_of(request).values()]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        mock, request = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        assert self.path == "/v1/chat/completions"
        mock.requests.append(request)
        mock.headers.append(self.headers)
        mock.times.append(time.time())
        reply = mock.script.pop(0) if mock.script else mock.usual
        if (reply := reply(request) if callable(reply) else reply) is not None:
            self.send_response(reply[0])
            for name, value in {"Content-Type": "application/json", **reply[1]}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply[2].encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def mock(monkeypatch):
    monkeypatch.setenv("FIXFIRST_LLM_KEY", KEY)
    with Mock() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.over.set()
        server.shutdown()


@pytest.fixture
def loop(tmp_path):
    table = {
        "note": [f"{('good', 'bad')[n % 2]} day {n}" for n in range(ROWS)],
        "salary": [987_000 + n for n in range(ROWS)],
        "age": [20 + n % 30 for n in range(ROWS)],
        "mood": [("glad", "sad")[n % 2 if n % 5 else 1 - n % 2] for n in range(ROWS)],
    }
    roles = {"note": "text", "salary": "number"}
    return fixfirst.Loop(pl.DataFrame(table), "mood", roles=roles, strategy="activeclean", dir=tmp_path / "work")


@pytest.fixture
def review(mock, loop):
    def review(rows=ROWS, dollars=None, again=False, **settings):
        usual = {"model": "tiny", "url": mock.url, "columns": ["mood"], "context": ["note"], "instructions": "Judge."}
        return LanguageModel(**usual | settings).review(loop, rows=rows, dollars=dollars, again=again)

    return review


def opinions(loop, column="mood"):
    blocks = loop._learning._ledgers.of(loop._journal.state()).opinions
    return dict(blocks["tiny"].filter(f"_gave {column}").select("_row", column).rows()) if blocks else {}


def command(mock, loop, *more):
    named = "--model", "tiny", "--column", "mood", "--context", "note", "--instructions", "Judge."
    return ["ask", str(loop.dir), "--url", mock.url, *named, *more]


def test_the_command_says_what_it_sends_and_sends_nothing_else(mock, loop, capsys):
    said = []
    mock.script = [lambda request: said.append(capsys.readouterr().err) or honest(request)]
    assert cli.main(command(mock, loop, "--dry-run")) == 0
    assert ("good day" in capsys.readouterr().out, mock.requests) == (True, [])
    assert cli.main(command(mock, loop, "--rows", "100", "--json")) == 0
    assert json.loads(capsys.readouterr().out)["answered"] == ROWS
    assert f"tiny at {mock.url}, on this machine: the cells of 'note' in up to 60 rows" in said[0]
    assert opinions(loop) == {n: ("glad", "sad")[n % 2] for n in range(ROWS)}
    assert loop.counts().reviewed == 0
    assert not any(word in json.dumps(mock.requests) for word in ("salary", "987", '"age'))
    assert mock.requests[0].keys() == {"model", "messages", "response_format", "max_completion_tokens"}
    form = mock.requests[0]["response_format"]["json_schema"]
    assert (form["strict"], form["schema"]["required"]) == (True, list(rows_of(mock.requests[0])))
    assert form["schema"]["$defs"]["row"]["properties"]["mood"]["enum"] == ["glad", "sad", None]


def test_peoples_answers_are_examples_but_never_for_their_own_rows(mock, loop, review):
    loop.submit(pl.DataFrame({"_row": [0, 1, 2], "mood": ["glad", "sad", "glad"]}), by="ann")
    review(rows=6, rows_per_call=2, parallel=1)
    shown = [[row["note"][-1] for row in json.loads(r["messages"][1]["content"]).values()] for r in mock.requests]
    assert shown == [["2"], ["0", "1"], ["0", "1", "2"]]
    assert json.loads(mock.requests[2]["messages"][2]["content"])["1"] == {"mood": "glad"}  # the table says sad


def test_calls_run_side_by_side(mock, review):
    together = threading.Barrier(3, timeout=20)
    mock.script = [honest, *[lambda request: (together.wait(), honest(request))[1]] * 3]
    assert review(rows=40, parallel=3).answered == 40


def test_caps_hold_over_runs(mock, loop, review):
    assert "cap of 25 rows" in review(rows=25).reason
    assert (review(rows=25).answered, review(rows=30).answered, len(set(mock.notes)), len(mock.notes)) == (
        25,
        *[30] * 3,
    )
    prices = {"price_in": 100, "price_out": 2000, "max_tokens": 50, "rows_per_call": 2}  # $0.11 a call; at worst, $0.25
    for _ in range(2):
        outcome = review(dollars=1, **prices)
        assert (outcome.dollars, outcome.answered, "cap of $1.00" in outcome.reason) == (pytest.approx(0.88), 46, True)


def test_a_call_of_unknown_cost_counts_at_its_worst(mock, review):
    mock.usual = lambda request: completion(json.dumps(judged(request)), usage=False)
    outcome = review(dollars=1, price_in=0, price_out=100)
    assert (outcome.dollars, outcome.answered) == (pytest.approx(0.8), 20)


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_obeyed(mock, review, as_date):
    until = []

    def limited(_):
        until.append(int(time.time()) + 1.0 if as_date else time.time() + 0.3)
        return refusal(429, Retry_After=formatdate(until[0], usegmt=True) if as_date else "0.3")

    mock.script = [limited, refusal(503, Retry_After="0")]
    outcome = review(rows=10, price_in=1, price_out=1)
    assert (outcome.answered, outcome.dollars, mock.times[1] >= until[0] - 0.01) == (10, 150 / 1e6, True)


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (refusal(401, f"Incorrect key: {KEY}"), "refused the key"),
        (refusal(404, f"no such model for {KEY}"), "no such model"),
        (refusal(429, "pay up", "insufficient_quota"), "pay up"),
        (refusal(429, Retry_After="86400"), "in 86,400 seconds"),
        (refusal(500, Retry_After="0"), "run again later"),
        (refusal(400, "too long"), "calls in a row.*too long"),
        (refusal(307, Location="/elsewhere"), "status 307"),
    ],
)
def test_a_refusal_ends_the_run_and_costs_no_row(mock, loop, review, reply, message):
    mock.script, mock.usual = [honest], reply
    with pytest.raises(WorkError, match=message) as error:
        review()
    assert (KEY in str(error.value), len(opinions(loop))) == (False, 10)
    mock.usual = honest
    assert review().answered == ROWS


def test_a_server_that_is_not_there_costs_no_row(review):
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))  # and never listens
        with pytest.raises(WorkError, match="Cannot reach"):
            review(url=f"http://127.0.0.1:{own.getsockname()[1]}/v1")
    assert review().answered == ROWS


@pytest.mark.parametrize(
    ("reply", "trouble"),
    [
        ("stall", "timeout"),
        (None, "connection was lost"),
        (refusal(504), "gateway"),
        ((200, {}, "<html>"), "no chat completion"),
        ((200, {}, '{"choices": [], "usage": 7}'), "no chat completion"),
        (completion(None, refusal="I cannot help with that."), "declined"),
        (completion('{"1": {"mood": "gl', finish_reason="length"), "cut off"),
        (completion("Lovely weather. {not JSON}"), "form"),
        (completion('{"1": "glad", "2": {"mood": "livid"}, "3": {"mood": ["sad"]}, "4": {}}'), "form"),
    ],
)
def test_rows_that_may_have_been_billed_are_asked_again_only_on_request(mock, loop, review, reply, trouble):
    mock.script = [mock.stall if reply == "stall" else reply]
    outcome = review(rows=10, timeout=0.3 if reply == "stall" else 30)
    ((cause, rows),) = outcome.troubles.items()
    assert (trouble in cause, rows, outcome.unanswered, opinions(loop)) == (True, 10, 10, {})
    assert (review().answered, len(mock.notes), review(again=True).answered) == (ROWS - 10, ROWS, ROWS)


def test_endless_nonsense_does_not_use_up_the_cap(mock, review):
    mock.usual = completion("?")
    with pytest.raises(WorkError, match="4 calls in a row"):
        review(rows_per_call=1)
    assert len(mock.requests) == 4


def test_a_server_without_schemas_is_asked_for_json_and_may_fence_it(mock, review):
    mock.script = [refusal(400, "This response_format type is unavailable")]
    mock.usual = lambda request: completion(f"<think>{{hm}}</think>Sure!\n```json\n{json.dumps(judged(request))}\n```")
    assert review().answered == ROWS
    assert mock.requests[-1]["response_format"] == {"type": "json_object"}


def test_a_reply_reaches_only_the_cells_that_were_asked_about(mock, loop, review):
    greedy = {"age": 33, "salary": "0", "_row": "59", "_answer": "drop"}
    reply = {
        "1": greedy,
        "2": {"age": "old"},
        "3": {"age": ""},
        "4": {"age": None},
        "5": {"age": "\ud800"},
        "6": greedy,
    }
    mock.usual = completion(json.dumps(reply))
    outcome = review(rows=5, columns=["age"])
    rows = [int(note.split()[-1]) for note in mock.notes]
    assert (opinions(loop, "age"), outcome.answered) == ({rows[0]: 33, rows[2]: None}, 3)
    assert loop._journal.state().opined("tiny")[0].cells.keys() == {"age"}


def test_the_key_goes_to_its_server_and_nowhere_else(mock, loop, review, monkeypatch, capsys):
    mock.script = [completion(json.dumps({"1": {"note": f"the key is {KEY}"}}))]
    review(rows=1, columns=["note"])
    assert mock.headers[0]["Authorization"] == f"Bearer {KEY}"
    assert not any(KEY.encode() in file.read_bytes() for file in loop.dir.rglob("*.*"))
    assert KEY not in "".join(capsys.readouterr())
    monkeypatch.delenv("FIXFIRST_LLM_KEY")
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID"):
        monkeypatch.setenv(name, KEY)
    review(rows=1)
    assert KEY not in str(mock.headers[1])


def test_after_a_kill_no_row_is_sent_twice(mock, loop, review):
    stalled = threading.Semaphore(0)
    mock.script = [honest, *[lambda request: stalled.release() or mock.stall(request)] * 2]
    line = [sys.executable, "-m", "fixfirst", *command(mock, loop, "--rows", "60", "--parallel", "2")]
    with subprocess.Popen(line, env=os.environ, stderr=subprocess.DEVNULL) as process:
        assert stalled.acquire(timeout=60) and stalled.acquire(timeout=60)
        process.kill()
    loop.undo()  # as if the kill had come between a reply and the journal
    outcome = review()
    assert (outcome.answered, outcome.unanswered, len(opinions(loop))) == (40, 20, 40)
    assert len(mock.notes) == len(set(mock.notes)) == ROWS


def test_a_trusted_model_answers_batches(loop, review):
    review(rows=25, trusted=True)
    assert (loop.counts().reviewed, loop.counts().outstanding, opinions(loop)) == (25, 0, {})
    assert loop.reviewers().select("by", "trusted").rows() == [("tiny", True)]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rows": None}, "needs a cap"),
        ({"dollars": 1}, "both prices"),
        ({"dollars": float("nan"), "price_in": 1, "price_out": 1}, "must be a number"),
        ({"columns": ["moood"]}, "moood"),
        ({"columns": []}, "Name the columns"),
        ({"url": "127.0.0.1"}, "address must be like"),
    ],
)
def test_bad_settings_are_refused_before_any_call(mock, review, settings, message):
    with pytest.raises(fixfirst.FixfirstError, match=message):
        review(**settings)
    assert mock.requests == []


def test_a_password_in_the_address_is_refused_and_not_repeated(mock, review):
    with pytest.raises(WorkError, match="no password") as error:
        review(url=mock.url.replace("//", "//me:hunter2@"))
    assert "hunter2" not in str(error.value)


def test_a_key_is_not_sent_to_another_machine_unencrypted(mock, review, monkeypatch):
    monkeypatch.setattr("fixfirst.llm.server._is_loopback", lambda host: False)
    with pytest.raises(WorkError, match="unencrypted"):
        review()
    assert mock.requests == []
