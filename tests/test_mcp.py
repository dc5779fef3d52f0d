"""Both MCP servers, through the official SDK's client."""

import asyncio
import base64
import os
from contextlib import asynccontextmanager

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from support import kenning, web

from kenning.home import LAUNCHER
from kenning.memory import tools

SECRET = "ghp_A1b2C3d4E5f6G7h8I9j0K1l2M3n4O5p6Q7r8"
SKILL = "---\nname: release\ndescription: Ship a Lantern release.\n---\n\nTag it.\n"
SERVED = "find search read download list tree remember write edit add_resource add_skill grep glob forget health"


@asynccontextmanager
async def over_http(home, mode="auto"):
    url, headers = (
        kenning("start").strip(),
        {"Authorization": f"Bearer {home.key()}", "X-OpenViking-Actor-Peer": "shop"},
    )
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False) as http,
        Client(streamable_http_client(f"{url}/mcp", http_client=http), mode=mode) as client,
    ):
        yield client


def over_stdio(folder, **environment):
    program, *words = LAUNCHER
    return Client(
        StdioServerParameters(command=program, args=[*words, "mcp"], cwd=folder, env=os.environ | environment),
        mode="legacy",
    )


def teller(client):
    async def tell(name, fails=False, **arguments):
        result = await client.call_tool(name, arguments)
        text = "\n".join(block.text for block in result.content)
        assert result.is_error == fails, text
        return text

    return tell


def test_openvikings_tools_over_http(home):
    uri, text = "viking://resources/ops/guide.md", f"# Deploys\r\nOn Fridays.\r\nToken {SECRET}\r\n"

    async def main():
        async with over_http(home) as client:
            tell = teller(client)
            assert [tool.name for tool in (await client.list_tools()).tools] == SERVED.split()
            assert "healthy" in await tell("health")
            assert await tell("write", uri=uri, content=text) == f"Wrote {len(text)} bytes to {uri} (mode=replace)."
            await tell("edit", uri=uri, old_string="# Deploys\nOn Fridays", new_string="# Deploys\nOn Mondays")
            assert "stands 3 times" in await tell("edit", True, uri=uri, old_string="\r\n", new_string="")
            assert await tell("read", uris=uri, offset=1) == "On Mondays.\r\nToken [redacted]\r\n"
            assert "NOT_FOUND" in await tell("read", uris=[uri, f"{uri}x"])
            blob = (await client.call_tool("download", {"uri": uri})).content[0].resource.blob
            assert base64.b64decode(blob) == text.replace("Fri", "Mon").encode()
            assert await tell("list", uri="viking://resources") == "[dir] ops"
            assert await tell("tree", uri="viking://resources") == "ops/\n  guide.md"
            assert f"{uri}\n  L3 [Token]: Token [redacted]" in await tell("grep", uri="viking://", pattern="Token")
            assert "Found 0" in await tell("grep", uri="viking://", pattern=["ghp_"])
            assert await tell("glob", pattern="**/g*.md") == f"Found 1 file(s):\n  {uri}"
            found = await tell("find", query="deploys on Mondays", read_content=True)
            assert uri in found
            assert SECRET not in found
            await tell("remember", messages=[{"role": "user", "content": "Staging listens on 7443."}])
            assert "user: Staging listens" in await tell("search", query="staging", mode="context", peer_scope="actor")
            assert "viking://user/default/skills/release" in await tell("add_skill", data=SKILL)
            assert "[skill " in await tell("search", query="ship a release", context_type="skill")
            assert "PERMISSION_DENIED" in await tell("add_resource", True, path="/etc/hostname")
            with web({"/": "<p>Private</p>"}) as (site, asked):
                assert "PERMISSION_DENIED" in await tell("add_resource", True, path=site)
            assert asked == []
            await tell("write", uri=(env := "viking://resources/env.md"), content="DB_PASSWORD=Hunter2abc99")
            for old in ("DB_PASSWORD=", "[redacted]"):
                assert "cannot touch a secret" in await tell("edit", True, uri=env, old_string=old, new_string="note ")
            assert await tell("forget", uri=uri) == f"Deleted: {uri}"
            assert "NOT_FOUND" in await tell("forget", True, uri=uri)
            assert "INVALID_ARGUMENT: Invalid request: query" in await tell("find", True)
            assert "does not serve" in await tell("get_acl", True, uri=uri)
        async with over_http(home, "legacy") as client:
            result = await client.call_tool("list", {"uri": "viking://~/skills"})
            assert result.structured_content == {"result": "[dir] release"}

    asyncio.run(main())


def test_our_tools_on_stdio_know_their_project(repository):
    shop, other = repository("shop"), repository("other")
    (shop / "ops.md").write_text("# Certificates\n\nThey are renewed by certwheel.\n")

    async def main():
        async with over_stdio(shop) as client:
            tell = teller(client)
            assert [tool.name for tool in (await client.list_tools()).tools] == list(tools.TOOLS)
            await tell("memory_remember", text="Staging listens on 7443.")
            await tell("memory_add_skill", skill=SKILL)
            assert "1 added" in await tell("memory_add_resource", source="ops.md")
            kenning("stop")
            assert "7443" in await tell("memory_search", query="staging port")
            assert "certwheel" in await tell("memory_search", query="certificates")
            assert "is not an address" in await tell("memory_read", True, uri="x")
        async with over_stdio(other) as client:
            assert "- release: Ship a Lantern release." in client.instructions
            assert "nothing stored matches" in await teller(client)("memory_search", query="staging port")

    asyncio.run(main())
    assert "7443" in kenning("recall", "staging", cwd=shop)


def test_stdio_says_when_memory_is_unavailable(home, tmp_path):
    home.settings.write_text("not toml")

    async def main():
        async with over_stdio(tmp_path) as client:
            assert "not valid TOML" in await teller(client)("memory_search", True, query="staging")

    asyncio.run(main())
