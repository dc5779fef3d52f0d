"""Who may talk to the server, and as whom: programs on this machine that hold a key, and no web page but Studio."""

import hmac
import re
from dataclasses import dataclass, field

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from kenning.errors import Denied, Invalid, KenningError, Unauthenticated
from kenning.memory import accounts
from kenning.memory.accounts import ROOT, Identity
from kenning.memory.service import Service
from kenning.server.passes import PREFIX, Passes
from kenning.server.routing import answer, failure

_LOOPBACK = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(?::\d+)?", re.IGNORECASE)
_OPEN = ("/health", "/ready")
_OWN, _ENTER = "/api/v1/kenning/", "/api/v1/kenning/studio/enter"
_ADMIN = "/api/v1/admin/"
_WHERE = "The home's own is in its file `key`, and `kenning admin` makes a user's."


@dataclass(frozen=True)
class Access:
    mode: str
    """`local`, `none`, `keys` or `trusted`."""
    home_key: str = field(repr=False)
    root_key: str = field(default="", repr=False)
    passes: Passes = field(default_factory=Passes)


class Guard:
    def __init__(self, app: ASGIApp, service: Service, access: Access) -> None:
        self._app, self._service, self._access = app, service, access
        self._local = Identity(*service.identity, "admin", local=True)
        self._anybody = Identity(*service.identity, "user")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        try:
            headers = Headers(scope=scope)
            _check_origin(headers)
            key = self._key(headers, path := scope["path"])
            is_open = path == _ENTER or f"{path}/".startswith("/studio/")  # The same for everybody.
            scope["state"] = {"identity": None if is_open else self._identify(key, headers, path), "key": key}
        except KenningError as error:
            return await _refusal(error, scope["path"])(scope, receive, send)
        return await self._app(scope, receive, send)

    def _key(self, headers: Headers, path: str) -> str:
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        key = headers.get("x-api-key") or (bearer.strip() if scheme.lower() == "bearer" else "")
        if not key.startswith(PREFIX):
            return key
        if not path.startswith(_OWN) or path.startswith(f"{_OWN}studio/"):
            raise Denied("A browser's pass opens only the routes that Studio uses.")
        return self._access.passes.key_for(key)

    def _identify(self, key: str, headers: Headers, path: str) -> Identity | None:
        if _same(key, self._access.home_key):
            return self._local
        if self._access.mode == "none":
            return self._anybody
        if not key:
            if path in _OPEN:
                return None
            raise Unauthenticated(f"The API key is missing. {_WHERE}")
        identity = self._holder(key)
        return self._vouched_for(headers, path) if identity == ROOT and self._access.mode == "trusted" else identity

    def _holder(self, key: str) -> Identity:
        if _same(key, self._access.root_key):
            return ROOT
        with self._service.space.read() as rows:
            identity = accounts.holder(rows, key)
        if identity is None or (identity == ROOT and self._access.root_key):
            raise Unauthenticated(f"The API key is wrong. {_WHERE}")
        return identity

    def _vouched_for(self, headers: Headers, path: str) -> Identity:
        """A gateway holds the root key, and names the user."""
        account, user, role = (headers.get(f"x-openviking-{name}", "") for name in ("account", "user", "role"))
        if not (account and user):
            if path in _OPEN or path.startswith(_ADMIN):
                return ROOT
            raise Invalid("A trusted request must name its user in X-OpenViking-Account and X-OpenViking-User.")
        if path.startswith(_ADMIN) and role in ("", "root"):
            return ROOT
        names = accounts.check_name(account, "account"), accounts.check_name(user, "user")
        return Identity(*names, "admin" if role == "admin" else "user")


def _check_origin(headers: Headers) -> None:
    host = headers.get("host", "")
    if not _LOOPBACK.fullmatch(host):
        raise Denied("The Host header must be 127.0.0.1 or localhost.")
    if headers.get("origin", f"http://{host}") != f"http://{host}" or "site" in headers.get("sec-fetch-site", ""):
        raise Denied("Requests from another origin are refused.")


def _same(offered: str, key: str) -> bool:
    return bool(key) and hmac.compare_digest(offered.encode(), key.encode())


def _refusal(error: KenningError, path: str) -> Response:
    if path == "/mcp" and isinstance(error, Unauthenticated):
        return answer(401, {"jsonrpc": "2.0", "id": None, "error": {"code": -32001, "message": str(error)}})
    return failure(error)
