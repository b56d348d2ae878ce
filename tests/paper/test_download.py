import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import fixfirst
from fixfirst.paper import adult

CONTENT = b"39, State-gov\n"
HASHES = {"adult.data": hashlib.sha256(CONTENT).hexdigest()}


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A folder, the address at which this test serves it, and the paths asked for."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    folder, asked = tmp_path / "served", []
    folder.mkdir()

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def test_a_file_is_fetched_once_and_again_only_if_it_is_damaged(served, tmp_path):
    folder, home, asked = served
    (folder / "adult.data").write_bytes(CONTENT)
    for _ in range(2):
        kept = adult.download(tmp_path / "kept", home, HASHES) / "adult.data"
    assert (kept.read_bytes(), asked) == (CONTENT, ["/adult.data"])
    kept.write_bytes(CONTENT[:5])
    adult.download(tmp_path / "kept", home, HASHES)
    assert (kept.read_bytes(), len(asked)) == (CONTENT, 2)


@pytest.mark.parametrize(("content", "message"), [(b"other", "SHA-256 differs"), (None, "404")])
def test_a_wrong_or_absent_file_is_refused_and_nothing_is_kept(served, tmp_path, content, message):
    folder, home, _ = served
    if content:
        (folder / "adult.data").write_bytes(content)
    with pytest.raises(fixfirst.TableError, match=f"{message}.*--data"):
        adult.download(tmp_path / "kept", home, HASHES)
    assert not list(tmp_path.glob("kept/*"))


def test_the_hashes_are_those_of_the_original_files(shared):
    folder = shared / "data" / "adult"
    assert {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in adult.SHA256} == adult.SHA256
