"""`/mcp`: stateless streamable HTTP. The SDK is imported at the first request."""

from functools import cache
from typing import Any

from starlette.requests import Request
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from kenning.errors import Invalid, KenningError
from kenning.server.call import Call
from kenning.server.routing import MAX_BODY, explained, off_loop


@cache
def _server() -> Any:
    from kenning import mcp_server
    from kenning.server.wire.mcp_tools import TOOLS

    def use(request: Request, name: str, arguments: dict[str, Any]) -> Any:
        try:
            if name not in TOOLS:
                raise Invalid(f"Kenning does not serve a tool called {name}.")
            return TOOLS[name].model_validate(arguments).run(Call(request))
        except Exception as error:  # noqa: BLE001  (the call's boundary)
            refusal = explained(error)
            raise KenningError(f"{refusal.code}: {refusal}") from None

    async def run(request: Request, name: str, arguments: dict[str, Any]) -> Any:
        return await off_loop(use, request, name, arguments)

    schemas = {name: tool.model_json_schema() for name, tool in TOOLS.items()}
    return mcp_server.build(
        [{"name": name, "description": one.pop("description"), "parameters": one} for name, one in schemas.items()], run
    )


class _Endpoint:
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        server = _server() if _server.cache_info().currsize else await off_loop(_server)
        from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

        manager = StreamableHTTPSessionManager(
            server, json_response=True, stateless=True, max_request_body_size=MAX_BODY
        )
        async with manager.run():
            await manager.handle_request(scope, receive, send)


route = Route("/mcp", _Endpoint(), methods=["POST"])
