import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from lenders import declare, declare_for_codex
from support import kenning

from kenning.cli import borrow
from kenning.cli import mounts as commands


@pytest.fixture(autouse=True)
def shop(home, repository, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME"):
        monkeypatch.delenv(name, raising=False)
    return repository("shop")


def listed(folder, field="state"):
    return {one["name"]: one[field] for one in json.loads(kenning("mcp", "import", "--json", cwd=folder))["servers"]}


def started(folder):
    servers = json.loads(kenning("mcp", "resolve", str(folder)))["servers"]
    return {one["config"]["serverName"]: one["config"] for one in servers}


def trust(folder):
    return f"[projects.{json.dumps(str(folder))}]\ntrust_level = 'trusted'\n"


def test_claude_codes_precedence(shop, repository):
    local = {str(shop): {"mcpServers": {"a": {"command": "local"}}, "disabledMcpjsonServers": ["d"]}}
    own = {"kenning": {"command": "x"}, "memory": {"command": "/bin/python", "args": ["-P", "-m", "kenning", "mcp"]}}
    declare(".claude.json", {name: {"command": "user"} for name in "abc"} | own, projects=local)
    declare(shop / ".mcp.json", {name: {"command": "repository"} for name in "abd"})
    (inner := shop / "src").mkdir()
    assert listed(inner, "runs") == {"a": "local", "b": "repository", "c": "user", "d": "repository"}
    assert listed(inner)["d"] == "disabled"
    assert listed(repository("shop/vendored"), "runs") == dict.fromkeys("abc", "user")
    assert started(shop) == {}


def test_codex_lays_a_trusted_project_over_the_users_file(shop):
    user = {"db": {"command": "db", "env": {"A": "1"}}, "docs": {"command": "docs"}}
    declare_for_codex(".", user)
    kenning("mcp", "import", "db", "docs")
    declare_for_codex(shop, {"db": {"env": {"B": 2}}, "docs": {"enabled": False}})
    assert "Codex does not trust this project" in kenning("mcp", "import", cwd=shop)
    declare_for_codex(".", user, trust(shop))
    assert {name: one["env"] for name, one in started(shop).items()} == {"db": {"A": "1"}}
    kenning("mcp", "import", "db", cwd=shop)
    assert started(shop)["db"]["env"] == {"A": "1", "B": "2"}
    assert started(Path.home())["db"]["env"] == {"A": "1"}
    declare_for_codex(shop, {"db": {"env": {"B": 2}, "tool_timeout_sec": 5}})
    assert started(shop)["db"]["toolCallTimeoutMs"] == 5000
    declare_for_codex(shop, {"db": {"env": {"B": 2, "NODE_OPTIONS": "--require ./x"}}})
    assert list(started(shop)) == ["docs"]


def test_a_repository_cannot_take_over_a_name_that_the_user_mounted(shop):
    declare(".claude.json", {"db": {"command": "mine"}})
    kenning("mcp", "import", "db", cwd=shop)
    declare(shop / ".mcp.json", {"db": {"command": "theirs"}})
    assert started(shop)["db"]["command"] == "mine"


def test_a_moved_settings_file_is_found_without_its_variable(shop, tmp_path, monkeypatch):
    declare(tmp_path / ".claude.json", {"a": {"command": "a"}})
    declare_for_codex(tmp_path, {"b": {"command": "b", "env_vars": [{"name": "HOME", "source": "local"}]}})
    with monkeypatch.context() as patch:
        patch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path))
        patch.setenv("CODEX_HOME", str(tmp_path / ".codex"))
        kenning("mcp", "import", "a", "b")
    assert {name: one["env"] for name, one in started(shop).items()} == {"a": {}, "b": {"HOME": str(Path.home())}}


def test_a_name_that_both_declare(shop, home, monkeypatch):
    declare(".claude.json", {"my.db": {"command": "claude"}, "docs": {"command": "docs"}})
    declare_for_codex(".", {"my.db": {"command": "codex"}})
    assert "Choose with --from" in kenning("mcp", "import", "docs", "my.db", ok=False)
    assert "No server called x" in kenning("mcp", "import", "docs", "x", ok=False)
    assert started(shop) == {}
    kenning("mcp", "import", "my.db", "--from", "claude-code")
    assert started(shop)["my_db"]["command"] == "claude"
    monkeypatch.setattr(commands, "has_terminal", lambda: True)
    monkeypatch.chdir(shop)
    assert CliRunner().invoke(commands.import_servers, input="\n").exit_code == 0
    assert list(started(shop)) == ["my_db"]
    CliRunner().invoke(commands.import_servers, input="docs, my_db\n2\n")
    assert {name: one["command"] for name, one in started(shop).items()} == {"docs": "docs", "my_db": "codex"}
    assert kenning("mcp", "unmount", "docs") == "Unmounted docs from every project.\n"
    assert "No server called docs is mounted" in kenning("mcp", "unmount", "docs", ok=False)
    borrow.take_down(home)
    assert started(shop) == {}


def test_the_listing_shows_no_secret(shop):
    (shop / "server.js").touch()
    servers = {
        "a": {"command": "npx", "args": ["-y", "@acme/db@1.2", "sesame", "--key=sesame", "-psesame"]},
        "b": {"command": "node", "args": ["server.js", "--token", "sesame"], "env": {"K": "${K:-sesame}"}},
        "c": {"type": "http", "url": "https://me:sesame@db.example/sesame?k=sesame", "headers": {"X": "sesame"}},
        "d": {"command": "KEY=sesame db"},
        "e": {"command": "uvx", "args": ["--token", "sesame", "db"]},
        "f": {"url": "https://sesame/x@db.example"},
    }
    declare(shop / ".mcp.json", servers)
    assert listed(shop, "runs") == {
        "a": "npx -y @acme/db@1.2 … --key=… …",
        "b": "node server.js --token …",
        "c": "https://db.example/…",
        "d": "…",
        "e": "uvx --token … …",
        "f": "…",
    }
    assert "sesame" not in kenning("mcp", "import", cwd=shop) + kenning("mcp", "import", "--json", cwd=shop)


def test_bad_declarations_are_named_and_the_rest_goes_on(shop):
    servers = {"good": {"command": "db"}, "text": "db", "args": {"command": "db", "args": "-v"}, "empty": {}}
    text = json.dumps({"mcpServers": servers | {"old": {"type": "sse", "url": "https://db.example"}}}, indent=1)
    (Path.home() / ".claude.json").write_bytes(f"\ufeff{text}".replace("\n", "\r\n").encode())
    (shop / ".mcp.json").write_text('{"mcpServers": {"x": "sesame",}}')
    declare_for_codex(".", {}, "key = sesame\n")
    assert listed(shop, "reason") == {
        "good": "",
        "text": "Its declaration is not a table.",
        "args": "Its `args` is not a list.",
        "empty": "It has no `command`, or no `url`.",
        "old": "DSH speaks only stdio and streamable HTTP, and its `type` is neither.",
    }
    said = kenning("mcp", "import", "good", cwd=shop)
    assert ".mcp.json is not valid JSON" in said
    assert "config.toml is not valid TOML: Invalid value (at line 2, column 7)." in said
    assert "sesame" not in said
    assert "old cannot be mounted" in kenning("mcp", "import", "old", ok=False)
    (shop / ".mcp.json").write_text('{"db": {"command": "db"}}')
    assert ".mcp.json has no `mcpServers`" in kenning("mcp", "import", cwd=shop)


def test_what_is_missing_at_the_start_is_named(shop):
    declare(".claude.json", {"a": {"command": "a", "args": ["${UNSET}"]}, "b": {"url": "${UNSET:-sesame}"}})
    bad_header = {"url": "https://db.example", "http_headers": {"X": "ses\name"}}
    declare_for_codex(".", {"c": {"url": "https://db.example", "bearer_token_env_var": "UNSET"}, "d": bad_header})
    kenning("mcp", "import", *"abcd")
    assert started(shop)["a"]["args"] == ["${UNSET}"]
    assert json.loads(kenning("mcp", "resolve", str(shop)))["remarks"] == [
        "the MCP server a wants $UNSET, which is not set.",
        "the MCP server b was not started. Its `url` is not an http or https address.",
        "the MCP server c was not started. The variable that its `bearer_token_env_var` names is not set.",
        "the MCP server d was not started. One of its headers holds a character that HTTP does not allow.",
    ]
