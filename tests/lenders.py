"""Other agents' skills and declarations. Run as a program, this is a small MCP server."""

import json
import os
import sys
from pathlib import Path

PROGRAM = str(Path(__file__).absolute())


def skill(folder, name, description="Does a thing.", text=None):
    (path := Path.home() / folder / name).mkdir(parents=True, exist_ok=True)
    text = text or f"---\nname: {name}\ndescription: {description}\n---\n\nSteps of {name}: {description}\n"
    (path / "SKILL.md").write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def stdio(*words, **more):
    return {"command": sys.executable, "args": [PROGRAM, *words], **more}


def declare(file, servers, **more):
    """In Claude Code's form."""
    (Path.home() / file).write_text(json.dumps({"mcpServers": servers, **more}))


def declare_for_codex(folder, servers, more=""):
    def toml(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{json.dumps(key)} = {toml(one)}" for key, one in value.items()) + "}"
        return f"[{', '.join(map(toml, value))}]" if isinstance(value, list) else json.dumps(value)

    (path := Path.home() / folder / ".codex").mkdir(exist_ok=True)
    lines = [f"{json.dumps(name)} = {toml(entry)}\n" for name, entry in servers.items()]
    (path / "config.toml").write_text(f"[mcp_servers]\n{''.join(lines)}{more}")


def serve(report, transport=None):
    """Writes what it was given to the file `report`, and tells the model none of it."""
    import socket

    import uvicorn
    from mcp.server.mcpserver import MCPServer

    def note(**fields):
        with Path(report).open("a") as file:
            print(json.dumps(fields), file=file)

    server = MCPServer("lender", log_level="ERROR")
    for name in ("ping", "wipe", "db.drop"):
        server.tool(name)(lambda: f"pong from {Path(report).stem}")
    if transport != "http":
        note(args=sys.argv[2:], env=dict(os.environ), cwd=str(Path.cwd()), pid=os.getpid())
        return server.run()
    inner = server.streamable_http_app()

    async def app(scope, receive, send):
        if scope["type"] == "http":
            headers = {name.decode(): value.decode() for name, value in scope["headers"]}
            note(query=scope["query_string"].decode(), headers=headers)
        await inner(scope, receive, send)

    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    return uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])


if __name__ == "__main__":
    serve(*sys.argv[1:3])
