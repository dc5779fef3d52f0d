"""Who may talk to the server, and as whom: programs that hold a key, and no web page but Studio."""

import hmac
from dataclasses import dataclass, field

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from kenning.errors import Denied, Invalid, KenningError, Unauthenticated
from kenning.memory import accounts
from kenning.memory.accounts import ROOT, Identity
from kenning.memory.service import Service
from kenning.server.origins import Origins
from kenning.server.passes import PREFIX, Passes
from kenning.server.routing import answer, failure, off_loop

_OPEN, _METRICS = ("/health", "/ready"), "/metrics"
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
        self._origins, self._metrics_key = Origins(service.settings()), service.settings().metrics_key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        try:
            headers = Headers(scope=scope)
            self._origins.check(scope, headers)
            key = self._key(headers, path := scope["path"])
            is_open = path == _ENTER or f"{path}/".startswith("/studio/")  # The same for everybody.
            scope["state"] = {"identity": None if is_open else await self._identify(key, headers, scope), "key": key}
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

    async def _identify(self, key: str, headers: Headers, scope: Scope) -> Identity | None:
        if _same(key, self._access.home_key):
            if not self._origins.is_nearby(scope, headers):
                raise Unauthenticated("The home's own key works only on the server's machine. Use a user's key.")
            return self._local
        if (path := scope["path"]) == _METRICS and _same(key, self._metrics_key):
            return ROOT
        if self._access.mode == "none":
            return self._anybody
        if not key:
            if path in _OPEN:
                return None
            raise Unauthenticated(f"The API key is missing. {_WHERE}")
        identity = await self._holder(key)
        return self._vouched_for(headers, path) if identity == ROOT and self._access.mode == "trusted" else identity

    async def _holder(self, key: str) -> Identity:
        if _same(key, self._access.root_key):
            return ROOT
        # A database that is slow to answer must not hold up the probes.
        identity = await off_loop(self._look_up, key) if self._service.database.is_shared else self._look_up(key)
        if identity is None or (identity == ROOT and self._access.root_key):
            raise Unauthenticated(f"The API key is wrong. {_WHERE}")
        return identity

    def _look_up(self, key: str) -> Identity | None:
        with self._service.space.read() as rows:
            return accounts.holder(rows, key)

    def _vouched_for(self, headers: Headers, path: str) -> Identity:
        """A gateway holds the root key, and names the user."""
        account, user, role = (headers.get(f"x-openviking-{name}", "") for name in ("account", "user", "role"))
        if not (account and user):
            if path in (*_OPEN, _METRICS) or path.startswith(_ADMIN):
                return ROOT
            raise Invalid("A trusted request must name its user in X-OpenViking-Account and X-OpenViking-User.")
        if path.startswith(_ADMIN) and role in ("", "root"):
            return ROOT
        names = accounts.check_name(account, "account"), accounts.check_name(user, "user")
        return Identity(*names, "admin" if role == "admin" else "user")


def _same(offered: str, key: str) -> bool:
    return bool(key) and hmac.compare_digest(offered.encode(), key.encode())


def _refusal(error: KenningError, path: str) -> Response:
    if path == "/mcp" and isinstance(error, Unauthenticated):
        return answer(401, {"jsonrpc": "2.0", "id": None, "error": {"code": -32001, "message": str(error)}})
    return failure(error)
