"""Keep one user from taking the whole server: so many requests a minute, and a few at a time."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Callable

from starlette.types import ASGIApp, Receive, Scope, Send

from kenning.errors import Exhausted
from kenning.server.routing import failure
from kenning.settings import Settings

_AT_ONCE = 12


class _Share:
    def __init__(self) -> None:
        self.turns = asyncio.Semaphore(_AT_ONCE)
        self._paid_off_at = 0.0

    def spend(self, a_minute: int) -> float:
        """Up to a minute's requests may come at once. Returns 0, or else the seconds until there is room for one."""
        now = time.monotonic()
        owed = max(self._paid_off_at - now, 0) + 60 / a_minute
        if owed <= 60:
            self._paid_off_at = now + owed
        return max(owed - 60, 0)


class Rates:
    """Goes inside the guard, which says who is asking."""

    def __init__(self, app: ASGIApp, settings: Callable[[], Settings]) -> None:
        self._app, self._settings = app, settings
        self._shares: dict[tuple[str, str], _Share] = defaultdict(_Share)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        who = scope.get("state", {}).get("identity")
        if not who or who.local or who.role == "root" or not (most := self._settings().user_requests):
            return await self._app(scope, receive, send)
        share = self._shares[who.account, who.user]
        if seconds := math.ceil(share.spend(most)):
            refusal = failure(Exhausted(f"A user may make {most:,} requests a minute. Try again in {seconds} s."))
            refusal.headers["retry-after"] = str(seconds)
            return await refusal(scope, receive, send)
        async with share.turns:
            return await self._app(scope, receive, send)
