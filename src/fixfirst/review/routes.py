"""What the page can ask for and do. Every action replies with the state that follows from it."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

import polars as pl
from pydantic import BaseModel, NonNegativeInt, ValidationError
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from fixfirst.errors import AnswerError, FixfirstError
from fixfirst.loop import Loop
from fixfirst.review.background import Background
from fixfirst.review.views import download_names, state_view, table_view
from fixfirst.tables.schema import ANSWER, ROW

COMPLETIONS = 8


class Asked(BaseModel):
    batch: NonNegativeInt | None = None  # the one that the page shows


class Looked(Asked):
    row: NonNegativeInt | None = None
    stamp: str | None = None  # of the state that the page has


class Typed(Asked):
    column: NonNegativeInt
    containing: str = ""


class Answered(Asked):
    row: NonNegativeInt
    verdict: Literal["ok", "drop", "skip"]
    cells: list[tuple[NonNegativeInt, str | None]] = []  # those that were checked, corrected or not


class Decided(Asked):
    key: str
    decision: Literal["accept", "reject", "reconsider"]
    value: str | None = None


class Wanted(Asked):
    kind: Literal["cleaned", "changes", "report"]


@dataclass(frozen=True)
class Actions:
    loop: Loop
    background: Background

    def table(self, _: Asked) -> Response:
        return JSONResponse(table_view(self.loop))

    def state(self, asked: Looked) -> Response:
        return Response(status_code=204) if asked.stamp == self._stamp() else self._state(asked, asked.row)

    def values(self, asked: Typed) -> Response:
        return JSONResponse(self.loop.values(self._name(asked.column), COMPLETIONS, containing=asked.containing))

    def answer(self, asked: Answered) -> Response:
        cells = {self._name(column): [text] for column, text in asked.cells}
        reply = pl.DataFrame({ROW: [str(asked.row)], ANSWER: [asked.verdict], **cells}).cast(pl.String)
        broke_a_rule = self.loop.submit(reply).contradictions
        self.background.wake(answered=True)
        notice = f"Row {asked.row:,} is saved, but breaks a rule. Z takes it back." if broke_a_rule else None
        return self._state(asked, notice=notice)

    def undo(self, asked: Asked) -> Response:
        """One row, even if the last submit was a whole file."""
        if not (rows := self.loop.last_submitted()):
            raise AnswerError("There is nothing to undo.")
        self.loop.undo(rows[-1:] if len(rows) > 1 else None)
        self.background.wake()
        return self._state(asked, undone=rows[-1], notice=f"The answer to row {rows[-1]:,} is taken back.")

    def decide(self, asked: Decided) -> Response:
        if asked.decision == "accept":
            self.loop.accept(asked.key)
        elif asked.decision == "reject":
            self.loop.reject(asked.key, value=asked.value)
        else:
            self.loop.reconsider(asked.key, value=asked.value)
        self.background.wake()
        return self._state(asked)

    def download(self, asked: Wanted) -> Response:
        folder = tempfile.TemporaryDirectory(prefix="fixfirst-")  # if the task fails, it goes when it is collected
        name = download_names(self.loop)[asked.kind]
        path = Path(folder.name, "download").with_suffix(Path(name).suffix)
        self.background.worker.ask("download", kind=asked.kind, path=str(path))
        return FileResponse(path, filename=name, background=BackgroundTask(folder.cleanup))

    def _stamp(self) -> str:
        return f"{self.loop.position}.{self.background.learned.edition}"

    def _state(self, asked: Asked, row: int | None = None, **more: Any) -> Response:
        stamp = self._stamp()  # taken first, so that it is never newer than the state
        state = state_view(self.loop, self.background.learned, asked.batch, row)
        if state["batch"]:
            self.background.watched = [shown["row"] for shown in state["batch"]["rows"] if not shown["answer"]]
        return JSONResponse(state | more | {"stamp": stamp})

    def _name(self, column: int) -> str:
        if column >= len(names := self.loop.schema.names):
            raise AnswerError(f"The table has no column number {column}. Reload the page.")
        return names[column]


Model = TypeVar("Model", bound=Asked)


def _route(method: str, action: Callable[[Model], Response], model: type[Model]) -> Route:
    """A GET's arguments are its query, and a POST's its body. Actions wait for the disk, so each runs in a thread."""

    async def endpoint(request: Request) -> Response:
        try:
            if method == "GET":
                asked = model.model_validate(dict(request.query_params))
            else:
                asked = model.model_validate_json(await request.body())
            return await run_in_threadpool(action, asked)
        except ValidationError as error:
            first = error.errors()[0]
            return PlainTextResponse(f"Bad request: {'.'.join(map(str, first['loc']))}: {first['msg']}.", 400)
        except FixfirstError as error:
            return PlainTextResponse(str(error), 400)

    return Route(f"/api/{action.__name__}", endpoint, methods=[method])


def application(loop: Loop, background: Background) -> Starlette:
    actions = Actions(loop, background)
    routes = [
        Route("/", lambda _: FileResponse(Path(__file__).with_name("page.html"))),
        Mount("/static", StaticFiles(packages=[("fixfirst.review", "static"), ("fixfirst.report", "assets")])),
        _route("GET", actions.table, Asked),
        _route("GET", actions.state, Looked),
        _route("GET", actions.values, Typed),
        _route("GET", actions.download, Wanted),
        _route("POST", actions.answer, Answered),
        _route("POST", actions.undo, Asked),
        _route("POST", actions.decide, Decided),
    ]
    return Starlette(routes=routes)
