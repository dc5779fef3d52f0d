"""uvicorn, set up for a server that spends most of its life idle on a laptop."""

import asyncio
from types import FrameType

import uvicorn
from starlette.applications import Starlette

from kenning.settings import Settings


class QuietServer(uvicorn.Server):
    """It sleeps until a signal comes, where uvicorn wakes ten times a second to look for one."""

    def __init__(self, app: Starlette, settings: Settings) -> None:
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            date_header=False,
            timeout_keep_alive=75,
            timeout_lame_duck=settings.drain_seconds,
            timeout_graceful_shutdown=8 if settings.is_public else 2,
        )
        config.load()
        super().__init__(config)
        self._traffic = app.state.traffic
        self._loop: asyncio.AbstractEventLoop | None = None
        self._told_to_exit = asyncio.Event()

    async def main_loop(self) -> None:
        self._loop = asyncio.get_running_loop()
        if not self.should_exit:
            await self._told_to_exit.wait()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        super().handle_exit(sig, frame)
        self._traffic.stopping = True
        if self._loop:
            self._loop.call_soon_threadsafe(self._told_to_exit.set)
