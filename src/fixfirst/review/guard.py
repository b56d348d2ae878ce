"""Who may talk to the server, and what its pages may do."""

import secrets
from dataclasses import dataclass

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # the address holds the token
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Guard:
    """The token travels in the query. A cookie would go to every other server on this machine, whatever its port."""

    app: ASGIApp
    token: str
    port: int

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        refusal = self._refusal(Request(scope))
        await (PlainTextResponse(refusal, 403) if refusal else self.app)(scope, receive, send_guarded)

    def _refusal(self, request: Request) -> str | None:
        port = "" if self.port == 80 else f":{self.port}"
        host = request.headers.get("host")
        if host not in (f"127.0.0.1{port}", f"localhost{port}"):  # another name could be a site rebound to this machine
            return f"This server answers only at 127.0.0.1{port} and localhost{port}."
        if request.headers.get("origin") not in (None, f"http://{host}"):
            return "This server takes no requests from other sites."
        if request.scope["path"].startswith("/static/"):  # the page's own scripts and styles, the same for everyone
            return None
        if not secrets.compare_digest(request.query_params.get("token", "").encode(), self.token.encode()):
            return "The token is missing or out of date. Open the whole address that `fixfirst review` printed."
        return None
