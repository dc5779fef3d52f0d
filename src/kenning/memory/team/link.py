"""The connection to a team server. All that leaves for it goes through here."""

import json
import sys
import threading
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import cached_property, partial
from typing import IO, TYPE_CHECKING, Any, Protocol

from kenning import __version__
from kenning.errors import Conflict, Denied, Exhausted, Invalid, KenningError, NotFound, TooLarge, Unavailable
from kenning.memory.sessions import Secrets
from kenning.settings import Settings, personal
from kenning.team import Team
from kenning.text.redact import redact, redact_value

if TYPE_CHECKING:
    import httpx2

SECONDS = 110
_CONNECT_SECONDS, _IDLE_SECONDS = 5, 60
_FIRST_PAUSE, _LONGEST_PAUSE, _LONGEST_WAIT = 1, 60, 120
_NAMES = ("folder", "context", "manner", "shadowed", "uri", "session", "token")
"""These fields name things and hold nobody's words. Redacting could only break them."""
_ERRORS: dict[int, type[KenningError]] = {
    400: Invalid,
    403: Denied,
    404: NotFound,
    409: Conflict,
    413: TooLarge,
    429: Exhausted,
}


class Item(Protocol):
    def smaller(self) -> "Sequence[Item]":
        """What to send in its place if it is too large. Empty if nothing can be."""


def encoded(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=vars).encode(errors="replace")


class Link:
    def __init__(self, team: Team, settings: Callable[[], Settings] = Settings) -> None:
        self.team, self.secrets, self._settings = team, Secrets(), settings
        self.problem = ""
        """Why the last delivery failed, if it did."""
        self.retries: list[Callable[[], None]] = []
        """Called a while after a delivery has failed. Each reads again from the agents' logs what was not sent."""
        self._pause, self._not_before, self._refused_size = _FIRST_PAUSE, 0.0, sys.maxsize
        self._retrying, self._closed = threading.Lock(), threading.Event()
        self._cut_off, self._retry_now = False, threading.Event()

    @cached_property
    def _http(self) -> "httpx2.Client":
        import httpx2

        limits = httpx2.Limits(keepalive_expiry=_IDLE_SECONDS)
        is_direct = self.team.is_on_loopback or self.team.url.lower().startswith("http:")
        return httpx2.Client(
            headers={"Authorization": f"Bearer {self.team.key}", "User-Agent": f"kenning/{__version__}"},
            follow_redirects=False,
            limits=limits,
            # A proxy would see all that plain HTTP carries. With a transport given, the environment's is not used.
            transport=httpx2.HTTPTransport(limits=limits) if is_direct else None,
        )

    def close(self) -> None:
        self._closed.set()
        self._retry_now.set()

    def redacted(self, body: Any, about: str = "") -> Any:
        """What any recent conversation showed to be a secret goes too, and so does what was found `about` the same."""
        known = self.secrets.everywhere()
        before, clean = set(known), partial(redact, known=known)
        names = {name: body[name] for name in _NAMES if name in body} if isinstance(body, dict) else {}
        if names:
            body = redact_value({name: body[name] for name in body if name not in names}, clean) | names
        else:
            body = redact_value(body, clean)
        if known != before:
            self.secrets.of(about).update(known - before)
        return body

    def call(self, route: str, /, **body: Any) -> Any:
        """POST to one of Kenning's own routes there, with no secrets."""
        return self.post(route, encoded(self.redacted(body)))

    def post(self, route: str, content: bytes, seconds: float = SECONDS) -> Any:
        """The same, for JSON that must go as it is."""
        return self.result(self.send("POST", f"/api/v1/kenning/{route}", seconds, content=content))

    def lines(self, route: str) -> Generator[bytes]:
        """Of an answer that comes in a stream."""
        import httpx2

        with closing(self.send("POST", f"/api/v1/kenning/{route}")) as response:
            if response.status_code != 200:
                self.result(response)
            parts: list[bytes] = []
            try:
                for chunk in response.iter_bytes():
                    *ends, rest = chunk.split(b"\n")
                    for end in ends:
                        yield b"".join([*parts, end])
                        parts = []
                    parts.append(rest)
            except httpx2.HTTPError:
                raise Unavailable(f"The team server at {self.team.url} broke off. Run this again.") from None

    def upload(self, name: str, file: IO[bytes]) -> str:
        sent = self.send("POST", "/api/v1/resources/temp_upload", files={"file": (name, file)})
        return str(self.result(sent)["temp_file_id"])

    def deliver(self, route: str, items: Sequence[Item], patient: bool, **more: Any) -> list[list[Any]]:
        """Send what is already redacted. For each item, returns the answers to the parts in which it had to go.

        If the server asks for a wait, a `patient` caller waits, and any other fails until then.
        """
        try:
            answers = self._in_parts(route, items, patient, more)
        except (Unavailable, Denied) as error:
            self.problem = str(error)
            if self._retrying.acquire(blocking=False):
                threading.Thread(target=self._retry, name="retry", daemon=True).start()
            raise Unavailable(self.problem) from None
        self.problem, self._pause = "", _FIRST_PAUSE
        return answers

    def _in_parts(self, route: str, items: Sequence[Item], patient: bool, more: dict[str, Any]) -> list[list[Any]]:
        content, half = encoded({"items": items, **more}), len(items) // 2
        if len(content) < self._refused_size or not half:
            try:
                return [[answer] for answer in self._in_turn(route, content, patient)]
            except TooLarge:
                self._refused_size = min(self._refused_size, len(content))
                if not (half or items[0].smaller()):
                    raise
        send = partial(self._in_parts, route, patient=patient, more=more)
        if half:
            return send(items[:half]) + send(items[half:])
        return [[answer for part in items[0].smaller() for answer in send([part])[0]]]

    def _in_turn(self, route: str, content: bytes, patient: bool) -> Any:
        while True:
            wait = self._not_before - time.monotonic()
            if wait > 0 and (not patient or wait > _LONGEST_WAIT or self._closed.wait(wait)):
                raise Unavailable(f"The team server at {self.team.url} is busy, and has asked for a wait.")
            response = self.send("POST", f"/api/v1/kenning/{route}", content=content)
            asked = response.headers.get("retry-after", "")
            if response.status_code != 429 or not asked.isdecimal():
                return self.result(response)
            self._not_before = time.monotonic() + min(max(int(asked[:9]), 1), 3600)

    def _retry(self) -> None:
        self._retry_now.wait(max(self._pause, self._not_before - time.monotonic()))
        self._retry_now.clear()
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)
        self.problem = ""
        self._retrying.release()
        for retry in () if self._closed.is_set() else self.retries:
            retry()

    def send(self, method: str, path: str, seconds: float = SECONDS, **request: Any) -> "httpx2.Response":
        """The caller closes the response. JSON has been read; anything else is still to come."""
        import httpx2

        timeout, url = httpx2.Timeout(seconds, connect=_CONNECT_SECONDS), self.team.url
        request["headers"] = {"X-Kenning-Settings": personal(self._settings()), **request.get("headers", {})}
        if "content" in request:
            request["headers"]["Content-Type"] = "application/json"
        try:
            response = self._http.send(
                self._http.build_request(method, url + path, timeout=timeout, **request), stream=True
            )
            if response.status_code >= 300 or "json" in response.headers.get("content-type", ""):
                response.read()
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
            self._cut_off = True
            cause = str(error) if isinstance(error, httpx2.ConnectError | OSError) else type(error).__name__
            raise Unavailable(f"The team server at {url} cannot be reached ({cause}).") from None
        self._check(response, path)
        if self._cut_off and response.is_success:
            self._cut_off = False
            self._retry_now.set()
        return response

    def _check(self, response: "httpx2.Response", path: str) -> None:
        """Trouble with the link itself, as against a refusal of one request."""
        status, server = response.status_code, f"The team server at {self.team.url}"
        if 300 <= status < 400:
            raise Unavailable(
                f"{server} redirects, and the key is sent to no other address. Give `setup --url` the final one."
            )
        if status == 401:
            raise Unavailable(
                f"{server} refused the key. Ask its admin for a new one, and run `kenning setup --url {self.team.url}`."
            )
        if status == 404 and "/kenning/" in path and b"Kenning does not serve" in response.content:
            raise Unavailable(f"{server} runs an older Kenning, which lacks {path[:100]}. Upgrade it to {__version__}.")

    def result(self, response: "httpx2.Response") -> Any:
        status, url = response.status_code, self.team.url
        try:
            with closing(response):
                answer = response.json() if response.is_closed else {}
            if answer["status"] == "ok":
                return answer["result"]
            raise _ERRORS.get(status, Unavailable)(f"{answer['error']['message']}")
        except (ValueError, LookupError, TypeError):
            if status == 413:
                raise TooLarge(f"That is more than the team server at {url} takes in one request.") from None
            if status == 429 or status >= 500:
                raise Unavailable(f"The team server at {url} is down or busy (HTTP status {status}).") from None
            raise Unavailable(f"What answers at {url} is not a Kenning server (HTTP status {status}).") from None
