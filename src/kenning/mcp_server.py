"""Tools that answer in text, as a server of the official MCP SDK. Importing this takes half a second."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

from kenning import __version__
from kenning.errors import KenningError

Run = Callable[[Any, str, dict[str, Any]], Awaitable[str | list[dict[str, Any]]]]
"""Given the HTTP request if there is one, a tool's name and its arguments, returns a text or blocks of content."""


def build(definitions: Sequence[dict[str, Any]], run: Run, instructions: str | None = None) -> Server[Any]:
    schemas = {one["name"]: one["parameters"] for one in definitions}
    tools = [
        types.Tool(name=one["name"], description=one["description"], input_schema=one["parameters"])
        for one in definitions
    ]

    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools)

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            result = await run(context.request, params.name, params.arguments or {})
        except KenningError as error:
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)
        if not isinstance(result, str):
            return types.CallToolResult.model_validate({"content": result})
        # Programs that call OpenViking over HTTP read the text here. For a model it would only cost tokens.
        repeated = {"result": result} if context.request else None
        return types.CallToolResult(content=[types.TextContent(text=result)], structured_content=repeated)

    return Server(
        "kenning",
        version=__version__,
        instructions=instructions,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        get_tool_input_schema=schemas.get,
    )
