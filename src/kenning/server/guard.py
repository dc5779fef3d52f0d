"""Who may talk to the server: programs on this machine that hold its key, and no web page."""

import hmac
import re

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from kenning.errors import Denied, KenningError, Unauthenticated
from kenning.server.routing import failure

_LOOPBACK = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(?::\d+)?", re.IGNORECASE)
_OPEN = ("/health", "/ready")


class Guard:
    def __init__(self, app: ASGIApp, key: str | None) -> None:
        """With no key, none is asked for."""
        self._app, self._key = app, key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        try:
            scope["state"] = {"identified": self._check(Headers(scope=scope), scope["path"])}
        except KenningError as error:
            return await failure(error)(scope, receive, send)
        return await self._app(scope, receive, send)

    def _check(self, headers: Headers, path: str) -> bool:
        """Whether the caller gave the key."""
        host = headers.get("host", "")
        if not _LOOPBACK.fullmatch(host):
            raise Denied("The Host header must be 127.0.0.1 or localhost.")
        if headers.get("origin", f"http://{host}") != f"http://{host}" or "site" in headers.get("sec-fetch-site", ""):
            raise Denied("Requests from another origin are refused.")
        if self._key is None:
            return False
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        offered = headers.get("x-api-key") or (bearer.strip() if scheme.lower() == "bearer" else "")
        if not offered and path not in _OPEN:
            raise Unauthenticated("The API key is missing. It is in the file `key` in Kenning's home.")
        if offered and not hmac.compare_digest(offered.encode(), self._key.encode()):
            raise Unauthenticated("The API key is wrong. It is in the file `key` in Kenning's home.")
        return bool(offered)
