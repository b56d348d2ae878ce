"""What the page can ask for and do. Every action replies with the state that follows from it."""

import mimetypes
import tempfile
import threading
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

import polars as pl
from pydantic import BaseModel, Field, NonNegativeInt, ValidationError
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from fixfirst.errors import AnswerError, FixfirstError
from fixfirst.loop import Loop
from fixfirst.loop.internals import Internals
from fixfirst.review.background import Background
from fixfirst.review.drafts import Draft, Drafts
from fixfirst.review.entries import completions, judge
from fixfirst.review.views import answer_view, download_names, state_view, table_view
from fixfirst.tables.schema import ANSWER, ROW

# Python asks the Windows registry, where another program may have made scripts plain text. Browsers then refuse them.
MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


class Asked(BaseModel):
    batch: NonNegativeInt | None = None  # the one that the page shows
    rows: str | None = Field(None, pattern=r"^\d{1,18}(,\d{1,18})*$")  # or these, in place of a batch


class Looked(Asked):
    row: NonNegativeInt | None = None
    stamp: str | None = None  # of the state that the page has


class Typed(Asked):
    column: NonNegativeInt
    text: str = ""
    complete: bool = False


class Drafted(Asked):
    row: NonNegativeInt
    draft: Draft | None = None


class Given(BaseModel):
    """All that is said of a row."""

    verdict: Literal["ok", "drop", "skip"] | None  # None: the row has no answer
    cells: list[tuple[NonNegativeInt, str | None]] = []  # those that were checked, corrected or not


class Answered(Drafted, Given):
    revises: bool = False  # was it given with the row's earlier answer in view?
    replaces: Given | None = None  # of an undo or a redo: the answer that must still stand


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
    drafts: Drafts
    by: str | None
    _answering: threading.Lock = field(default_factory=threading.Lock)

    def table(self, _: Asked) -> Response:
        return JSONResponse(table_view(self.loop, self.by))

    def state(self, asked: Looked) -> Response:
        return Response(status_code=204) if asked.stamp == self._stamp() else self._state(asked, asked.row)

    def values(self, asked: Typed) -> Response:
        return JSONResponse(completions(self.loop, self._name(asked.column), asked.text))

    def entry(self, asked: Typed) -> Response:
        return JSONResponse(asdict(judge(self.loop, self._name(asked.column), asked.text, complete=asked.complete)))

    def draft(self, asked: Drafted) -> Response:
        self.loop.cells([asked.row])  # refuses a row that the table lacks
        self.drafts.put(asked.row, asked.draft)
        return self._state(asked)

    def answer(self, asked: Answered) -> Response:
        """Put this answer in place of the row's last. The reply has both, which is all that undo needs."""
        with self._answering:
            former = answer_view(self.loop, asked.row)
            if asked.replaces is not None and asked.replaces != Given(**former):
                raise AnswerError(f"Row {asked.row:,} has been answered elsewhere since, so it stays as it is.")
            broke_a_rule = self._replace(asked)
            self.drafts.put(asked.row, asked.draft)
            stored = answer_view(self.loop, asked.row)
        self.background.wake(answered=asked.replaces is None)
        notice = f"Row {asked.row:,} is saved, but breaks a rule. Z takes it back." if broke_a_rule else None
        return self._state(asked, former=former, stored=stored, notice=notice)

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

    def _replace(self, asked: Answered) -> bool:
        """Says whether the answer breaks a rule."""
        if asked.verdict is None:
            named = any(answer.by is not None for answer in Internals(self.loop).past_answers(asked.row)[0])
            self.loop.undo([asked.row], by=self.by if named else None)
            return False
        cells = {self._name(column): [text] for column, text in asked.cells}
        reply = pl.DataFrame({ROW: [str(asked.row)], ANSWER: [asked.verdict], **cells}).cast(pl.String)
        give = Internals(self.loop).revise if asked.revises else self.loop.submit
        return bool(give(reply, by=self.by).contradictions)

    def _stamp(self) -> str:
        return f"{self.loop.position}.{self.background.learned.edition}.{self.drafts.edition}"

    def _state(self, asked: Asked, row: int | None = None, **more: Any) -> Response:
        stamp = self._stamp()  # taken first, so that it is never newer than the state
        chosen = [int(number) for number in asked.rows.split(",")] if asked.rows else None
        state = state_view(self.loop, self.background.learned, asked.batch, row, chosen)
        if state["batch"]:
            self.background.watched = [shown["row"] for shown in state["batch"]["rows"] if not shown["answer"]]
        return JSONResponse(state | more | {"drafts": self.drafts.to_json(), "stamp": stamp})

    def _name(self, column: int) -> str:
        if column >= len(names := self.loop.schema.names):
            raise AnswerError(f"The table has no column number {column}. Reload the page.")
        return names[column]


Model = TypeVar("Model", bound=Asked)


def _route[Model: Asked](method: str, action: Callable[[Model], Response], model: type[Model]) -> Route:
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


def application(loop: Loop, background: Background, drafts: Drafts, by: str | None = None) -> Starlette:
    for suffix, media_type in MEDIA_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    actions = Actions(loop, background, drafts, by)
    routes = [
        Route("/", lambda _: FileResponse(Path(__file__).with_name("page.html"))),
        Mount("/static", StaticFiles(packages=[("fixfirst.review", "static"), ("fixfirst.report", "assets")])),
        _route("GET", actions.table, Asked),
        _route("GET", actions.state, Looked),
        _route("GET", actions.values, Typed),
        _route("GET", actions.entry, Typed),
        _route("GET", actions.download, Wanted),
        _route("POST", actions.answer, Answered),
        _route("POST", actions.draft, Drafted),
        _route("POST", actions.decide, Decided),
    ]
    return Starlette(routes=routes)
