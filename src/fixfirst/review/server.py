"""Starting and stopping the review page."""

import secrets
import socket
import threading
import webbrowser
from collections.abc import Callable
from contextlib import closing, suppress
from os import PathLike
from pathlib import Path

import uvicorn

from fixfirst.errors import WorkError
from fixfirst.loop import Loop
from fixfirst.loop.replies import reviewer_name
from fixfirst.review.background import Background
from fixfirst.review.drafts import Drafts
from fixfirst.review.guard import Guard
from fixfirst.review.routes import application
from fixfirst.review.worker import Worker

HOST = "127.0.0.1"
BATCH_SIZE = 20  # about a screenful, and a minute's work


def print_address(address: str) -> None:
    print(f"Review at {address}\nEach answer is saved as you give it. Press Ctrl-C to stop.", flush=True)


def serve(
    dir: str | PathLike[str],
    port: int = 0,
    open_browser: bool = True,
    *,
    batch_size: int = BATCH_SIZE,
    engine: str | None = None,
    by: str | None = None,
    announce: Callable[[str], None] = print_address,
) -> None:
    """Serve the work in `dir` until interrupted. Port 0 is any free one.

    `engine` is the address of a Dask scheduler for the passes over the table. `by` names who answers.
    `announce` is told the page's address.
    """
    if batch_size < 1:
        raise WorkError(f"A batch needs at least one row, not {batch_size}.")
    loop, by = Loop.open(dir), reviewer_name(by)
    drafts = Drafts(Path(dir), by)
    with _listen(port) as listener, closing(Background(loop, Worker(Path(dir), engine), batch_size)) as background:
        port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
        guarded = Guard(application(loop, background, drafts, by), token, port)
        config = uvicorn.Config(guarded, log_level="warning", lifespan="off", ws="none", timeout_graceful_shutdown=2)
        address = f"http://{HOST}:{port}/?token={token}"
        with suppress(KeyboardInterrupt):
            announce(address)
            if open_browser:  # some browsers do not return until they are closed
                threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
            uvicorn.Server(config).run([listener])


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        raise WorkError(f"Cannot listen on port {port}: {error}. Choose another, or 0 for any free one.") from error
    # Connections inherit this. Without it a reply's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
