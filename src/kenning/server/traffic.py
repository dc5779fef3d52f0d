"""Count, time and log each request, by its route's pattern and never by its path."""

import asyncio
import logging
import time
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kenning.errors import Unavailable
from kenning.server.routing import failure
from kenning.settings import Settings

BOUNDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30, float("inf"))
_METHODS = ("GET", "POST", "PUT", "DELETE")

log = logging.getLogger(__name__)


@dataclass
class Traffic:
    """Touched only on the event loop."""

    under_way: int = 0
    answers: Counter[tuple[str, str, int]] = field(default_factory=Counter)
    """By method, route and status."""
    times: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(lambda: [0] * len(BOUNDS)))
    """For each route, how many took up to each of `BOUNDS`, and longer than the one before."""
    seconds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    stopping: bool = False


class Meter:
    def __init__(self, app: ASGIApp, traffic: Traffic, settings: Callable[[], Settings]) -> None:
        self._app, self._traffic, self._logs_all = app, traffic, settings().log_requests

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        began = time.perf_counter()
        head: Message = {}

        def noting(message: Message) -> Awaitable[None]:
            if not head:
                head.update(message)
            return send(message)

        self._traffic.under_way += 1
        try:
            await self._app(scope, receive, noting)
        except (Exception, asyncio.CancelledError) as error:
            if head:
                raise
            stopping = Unavailable("The server is stopping. Try again.")
            await failure(error if isinstance(error, Exception) else stopping)(scope, receive, noting)
        finally:
            self._traffic.under_way -= 1
            self._record(scope, head, time.perf_counter() - began)

    def _record(self, scope: Scope, head: Message, seconds: float) -> None:
        method = scope["method"] if scope["method"] in _METHODS else "other"
        route, status = getattr(scope.get("route"), "path", "none"), head.get("status", 500)
        self._traffic.answers[method, route, status] += 1
        self._traffic.times[route][bisect_left(BOUNDS, seconds)] += 1
        self._traffic.seconds[route] += seconds
        if self._logs_all or (status >= 500 and route != "/ready"):
            who = scope.get("state", {}).get("identity")
            fields = {"method": method, "route": route, "status": status, "ms": round(1000 * seconds, 1)}
            fields["user"] = who and (f"{who.account}/{who.user}" if who.user else who.role)
            fields["id"] = Headers(raw=head.get("headers", [])).get("x-request-id")
            log.log(logging.WARNING if status >= 500 else logging.INFO, "Request", extra={"fields": fields})
