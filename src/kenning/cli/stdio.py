"""`kenning mcp`: the model's tools on standard input and output. Each call goes to the server."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any
from urllib.parse import quote

from kenning import client
from kenning.cli.terminal import here
from kenning.errors import KenningError, Unavailable
from kenning.home import Home
from kenning.hosts.dsh.install import BUNDLE


def serve(home: Home) -> None:
    folder = here()

    def call(route: str, **body: Any) -> Any:
        """A connection for each call: the server may have been stopped or replaced since the last."""
        try:
            with closing(client.connect(home)) as server:
                return server.call(route, folder=folder, **body)
        except (Unavailable, OSError) as error:
            raise Unavailable(f"Memory is unavailable: {error} This is a failure, not an empty result.") from None

    async def run(request: None, name: str, arguments: dict[str, Any]) -> str:
        given = {"context": {"host": "mcp"}, "arguments": arguments, "patience": 4}
        return str(await asyncio.to_thread(call, f"tools/{quote(name, safe='')}", **given))

    with ThreadPoolExecutor(1) as meanwhile:
        briefing = meanwhile.submit(call, "briefing")
        from mcp.server.stdio import stdio_server

        from kenning import mcp_server
    try:
        instructions = briefing.result()
    except KenningError as error:
        instructions = str(error)
    server = mcp_server.build(json.loads((BUNDLE / "tools.json").read_bytes()), run, instructions)

    async def main() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    asyncio.run(main())
