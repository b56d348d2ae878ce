"""The process that learns. It takes one line of JSON for each task, and gives one back.

It is a plain subprocess because multiprocessing would run the user's script again in it.
"""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from fixfirst.errors import FixfirstError, WorkError
from fixfirst.loop import Loop
from fixfirst.review import tasks


class Worker:
    """Started when first needed, and again after it has died. Tasks from several threads run in the order asked."""

    def __init__(self, folder: Path, engine: str | None = None) -> None:
        self._arguments = [str(folder), engine or ""]
        self._turns = ThreadPoolExecutor(1)
        self._process: subprocess.Popen[bytes] | None = None
        self._closed = False

    def ask(self, task: str, **arguments: Any) -> Any:
        """The result of the function in `tasks` that has this name."""
        reply = self._turns.submit(self._exchange, json.dumps([task, arguments])).result()
        if "error" in reply:
            raise WorkError(reply["error"])
        return reply["result"]

    def close(self) -> None:
        """Killing it loses nothing: what it writes to the journal is whole or absent."""
        self._closed = True
        self._stop()

    def _exchange(self, request: str) -> Any:
        if self._process is None and not self._closed:
            # -P: the current folder may be a stranger's, and must not be searched for modules.
            command = [sys.executable, "-P", "-c", f"from {__name__} import main; main()", *self._arguments]
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if (process := self._process) and process.stdin and process.stdout and not self._closed:
            with suppress(OSError, ValueError):
                process.stdin.write(f"{request}\n".encode())
                process.stdin.flush()
                return json.loads(process.stdout.readline())
        self._stop()
        return {"error": "Learning was cut short; the terminal may say why. Your answers are saved. Trying again."}

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with suppress(OSError), process:
                process.kill()


def main() -> None:
    """Runs until its input ends, as it does when the server dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which then ends this process
    if sys.platform != "win32":
        os.nice(5)  # the server and the browser come first
    replies = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a library prints must not pass for a reply
    loop = None
    with suppress(BrokenPipeError), os.fdopen(replies, "w") as out:
        for line in sys.stdin:
            task, arguments = json.loads(line)
            try:
                loop = loop or Loop.open(sys.argv[1], engine=sys.argv[2] or None)
                reply = {"result": getattr(tasks, task)(loop, **arguments)}
            except FixfirstError as error:
                reply = {"error": str(error)}
            print(json.dumps(reply), file=out, flush=True)
