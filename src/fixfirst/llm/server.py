"""One request to a chat-completions server, and what its failure means for the bill."""

import ipaddress
import json
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

from fixfirst.errors import WorkError

KEY = "FIXFIRST_LLM_KEY"
OPENAI = "api.openai.com"


@dataclass(frozen=True)
class Completion:
    """A request that may have been billed."""

    text: str = ""
    tokens: tuple[int, int] | None = None  # sent and received, if the server says
    trouble: str = "the reply did not have the form that was asked for"  # should the text prove useless


class Unbilled(Exception):
    """The server turned the request away, or never got it."""


class Busy(Unbilled):
    """Worth trying again, after `seconds` if the server says how many."""

    def __init__(self, message: str, seconds: float | None) -> None:
        super().__init__(message)
        self.seconds = seconds


class BadRequest(Unbilled):
    """Other rows may fare better, as when these were too long."""


class Server:
    """Holds the key, which comes from the environment, goes to this address alone, and is cut out of every reply."""

    def __init__(self, url: str, model: str, timeout: float) -> None:
        try:
            import openai
        except ImportError:
            raise WorkError("A language model needs the `openai` client: pip install 'fixfirst[llm]'.") from None
        self.url, host = _address(url)
        self.local, self._openai = _is_loopback(host), host == OPENAI
        self._key = os.environ.get(KEY, os.environ.get("OPENAI_API_KEY", "") if self._openai else "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise WorkError(f"The key in {KEY} has characters that no key has. Copy it again.")
        if self._key and not self.local and not self.url.startswith("https:"):
            raise WorkError(f"The key would travel to {self.url} unencrypted. Use https, or unset {KEY}.")
        self._model, self._strict = model, True
        # The client's own retries would repeat a request that timed out, which may have been billed. A redirect would
        # take the rows to an address that was not announced, and so would a proxy for a server on this machine.
        http = openai.DefaultHttpxClient(follow_redirects=False, trust_env=not self.local)
        self._client = openai.OpenAI(
            base_url=self.url, api_key=self._key or "none", max_retries=0, timeout=timeout, http_client=http
        )
        self._headers = {} if self._openai else dict.fromkeys(["OpenAI-Organization", "OpenAI-Project"], openai.omit)

    def close(self) -> None:
        self._client.close()

    def request(self, messages: list[dict[str, str]], schema: dict[str, Any], tokens: int) -> dict[str, Any]:
        """Reasoning models refuse `max_tokens` and a temperature. OpenAI may keep a request unless told not to."""
        strict = {"type": "json_schema", "json_schema": {"name": "rows", "strict": True, "schema": schema}}
        form = strict if self._strict else {"type": "json_object"}
        body = {"model": self._model, "messages": messages, "response_format": form, "max_completion_tokens": tokens}
        return body | ({"store": False} if self._openai else {})

    def complete(self, request: dict[str, Any]) -> Completion:
        import httpx2
        import openai

        try:
            response = self._client.chat.completions.with_raw_response.create(**request, extra_headers=self._headers)
        except openai.APIStatusError as error:
            if error.status_code in (504, 524):  # a gateway gave up waiting, and the model may have gone on
                return Completion(trouble="the server's gateway timed out")
            raise self._refusal(error, request) from None
        except openai.APIConnectionError as error:
            if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
                raise Unbilled(f"Cannot reach {self.url} ({error.__cause__}). Check the address.") from None
            late = isinstance(error, openai.APITimeoutError)
            return Completion(trouble="no reply came before the timeout" if late else "the connection was lost")
        return _completion(self._scrubbed(response.text))

    def _refusal(self, error: Any, request: dict[str, Any]) -> Unbilled:
        status = error.status_code
        if status in (401, 403):  # the body may quote part of the key
            return Unbilled(f"{self.url} refused the key (status {status}). Put a valid one in {KEY}.")
        detail = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
        said = f"{self.url} answered with status {status}: {' '.join(self._scrubbed(str(detail)).split())[:300]}"
        if status in (408, 409, 429, 500, 502, 503, 529) and error.code != "insufficient_quota":
            return Busy(said, _seconds(error.response.headers.get("retry-after", "")))
        if status not in (400, 413, 422):
            return Unbilled(f"{said}. Check the address, the model's name and the account.")
        if request["response_format"]["type"] == "json_schema" and ("response_format" in said or "json_schema" in said):
            self._strict = False  # some servers offer JSON, but no schema
            return Busy(said, 0)
        return BadRequest(said)

    def _scrubbed(self, text: str) -> str:
        """A placeholder such as "x", which local servers take, is no secret and may well be in a cell."""
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text


def _address(url: str) -> tuple[str, str]:
    """The base address, and its host. A bad one is not quoted, since it may hold a password."""
    with suppress(ValueError):
        parts = urlsplit(url.strip())
        plain = parts.username is None and not parts.query and not parts.fragment and parts.port != 0
        if parts.scheme in ("http", "https") and parts.hostname and plain:
            return parts.geturl().rstrip("/").removesuffix("/chat/completions"), parts.hostname
    raise WorkError(
        f"The server's address must be like https://{OPENAI}/v1 or http://127.0.0.1:8080/v1, with no password or "
        f"query in it. A key goes in {KEY}."
    )


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _seconds(retry_after: str) -> float | None:
    """The header is a number of seconds or a date (RFC 9110, section 10.2.3)."""
    with suppress(ValueError):
        return max(0.0, float(retry_after))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    return None


def _completion(body: str) -> Completion:
    tokens, odd = None, (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)
    with suppress(*odd):
        usage = json.loads(body)["usage"]
        counts = int(usage["prompt_tokens"]), int(usage["completion_tokens"])
        tokens = counts if min(counts) >= 0 and counts[0] else None
    with suppress(*odd):
        choice = json.loads(body)["choices"][0]
        text = choice["message"].get("content")
        text = text if isinstance(text, str) else ""
        if choice["message"].get("refusal") or choice.get("finish_reason") == "content_filter":
            return Completion("", tokens, "the model declined to answer")
        if choice.get("finish_reason") == "length":
            return Completion(text, tokens, "the reply was cut off (allow more tokens, or fewer rows in a call)")
        return Completion(text, tokens)
    return Completion("", tokens, "the server's reply was no chat completion")
