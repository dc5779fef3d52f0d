"""In a home that is linked to a team server, send its user's requests there, unless they are about this machine."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any
from urllib.parse import quote

from starlette.responses import Response, StreamingResponse
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from kenning.errors import Invalid
from kenning.memory.service import Service
from kenning.memory.team.link import SECONDS, Link, encoded
from kenning.server.call import Call
from kenning.server.routing import LocalRoute, Routes
from kenning.text.jsonish import parse_json

_ASKING = ("accept", "mcp-protocol-version", "mcp-method", "mcp-name", "x-openviking-actor-peer")
_ANSWERING = ("content-type", "content-disposition", "x-content-type-options", "content-security-policy", "retry-after")
_CATCH_UP_SECONDS, _LONGEST_WAIT = 1, 86_400


class Forwarder:
    """Goes inside the guard, which says who is asking."""

    def __init__(self, app: ASGIApp, service: Service, instead: Sequence[Route], usual: Sequence[Route]) -> None:
        """The routes `instead` do a part of their work here, and a part there."""
        self._app, self._service, rest = app, service, Routes("")
        for method in ("POST", "GET", "PUT", "PATCH", "DELETE"):
            rest.on(method, "/{path:path}")(relay)
        local = [route for route in usual if isinstance(route, LocalRoute)]
        self._router = Router([*instead, *local, *rest], redirect_slashes=False)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        who = scope.get("state", {}).get("identity")
        is_linked = who and (who.account, who.user) == self._service.identity
        app = self._router if is_linked and scope["path"].startswith(("/api/v1/", "/mcp")) else self._app
        await app(scope, receive, send)


def link_of(call: Call) -> Link:
    assert call.service.link
    return call.service.link


def relay(call: Call, given: bytes) -> Response:
    return passed_on(call, parse_json(given) if given else None)


def catch_up(call: Call, body: Any) -> Any:
    """First send the turns that were missed. Half of the caller's patience is left for the team server."""
    patience = body.get("patience") if isinstance(body, dict) else None
    seconds = patience / 2 if isinstance(patience, int | float) and 0 <= patience <= 10 else None
    if not link_of(call).problem:  # Else the link says when to try again.
        call.memory.capture.catch_up(_CATCH_UP_SECONDS if seconds is None else seconds)
    return body if seconds is None else body | {"patience": seconds}


def passed_on(call: Call, body: Any) -> Response:
    """The request with this body, redacted, and with the team server's key in place of the caller's."""
    link, request, path = link_of(call), call.request, call.request.scope["path"]
    if {".", ".."} & set(path.split("/")):  # On the way it would become another path.
        raise Invalid("A path may not hold . or ..")
    query = [one for pair in request.query_params.multi_items() for one in link.redacted(dict([pair])).items()]
    body = link.redacted(catch_up(call, body), about=path)
    may_be_long = isinstance(body, dict) and (body.get("wait") or path.endswith("/wait"))
    response = link.send(
        request.method,
        quote(path),
        _LONGEST_WAIT if may_be_long else SECONDS,
        params=query,
        headers={name: request.headers[name].encode("latin-1") for name in _ASKING if name in request.headers},
        **({} if body is None else {"content": encoded(body)}),
    )
    headers = {name: response.headers[name] for name in _ANSWERING if name in response.headers}
    if response.status_code >= 400 and "json" not in headers.get("content-type", ""):
        link.result(response)  # A proxy's page. This says what it means.
    if response.is_closed:
        return Response(response.content, response.status_code, headers)

    def chunks() -> Iterator[bytes]:
        with closing(response):
            yield from response.iter_bytes()

    return StreamingResponse(chunks(), response.status_code, headers)
