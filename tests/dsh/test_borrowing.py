"""Linked skills, imported MCP servers and a project's choices, in the real DSH."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
import zstandard
from browsing import send
from lenders import PROGRAM, declare, declare_for_codex, skill, stdio
from support import kenning, server_pid, until

REFUSED = "off in this project"
# The SDK gives every session one folder. This opens a session in another when a prompt names it.
ELSEWHERE = """
export const inject = ['agents']
export function apply(ctx) {
  ctx.on('agent/pre-step', async ({ agent, messages }, next) => {
    const cwd = messages[0]?.content[0].text.match(/^Visit (.*)/)?.[1]
    if (cwd) {
      const id = crypto.randomUUID()
      const other = await ctx.agents.create({ sessionId: id, meta: { cwd }, agentOptions: agent.options })
      other.agent.followup({ id, role: 'user', content: [{ type: 'text', text: 'Go on.' }], source: { kind: 'user' } })
      await other.agent.whenIdle()
      await other.dispose()
    }
    return next()
  })
}
"""


def catalogue(request):
    texts = [block.get("text", "") for message in request["messages"] for block in message["content"]]
    latest = [text for text in texts if "<available_skills>" in text][-1]
    return {name for name in re.findall(r"^- `([^`]+)`", latest, re.MULTILINE) if not name.startswith("kenning-")}


def mcp_tools(request):
    return {tool["name"] for tool in request["tools"] if tool["name"].startswith("mcp__")}


def results(request):
    blocks = [block for message in request["messages"] for block in message["content"]]
    return [block["content"][0]["text"] for block in blocks if block["type"] == "tool_result"]


def reports(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def everything_in(*folders):
    def content(path):
        with path.open("rb") as file:
            packed = path.suffix == ".zstd"
            return (
                zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True) if packed else file
            ).read()

    return b"".join(content(path) for folder in folders for path in folder.rglob("*") if path.is_file())


@pytest.fixture
def remote(tmp_path):
    command = [sys.executable, PROGRAM, report := tmp_path / "remote.jsonl", "http"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield f"127.0.0.1:{server.stdout.readline().strip()}", report
        server.kill()


def test_dsh_loads_exactly_the_skills_that_are_said_to_be_usable(dsh, model, shop):
    heads = {
        "plain": "---\nname: plain\ndescription: Fine.\n---\nSteps of plain.",
        "windows": "\ufeff---\r\nname: windows\r\ndescription: Fine.\r\n---\r\n",
        "tabbed": "---\nname:\ttabbed\ndescription: Fine.\t\nuser-invocable: No\n---",
        "folded": "---\nname: folded\ndescription: >\n  Use when: always.\n---\n",
        "colon": "---\nname: colon\ndescription: Use when: always.\n---\n",
        "late": "\n---\nname: late\ndescription: Fine.\n---\n",
        "spaced": "--- \nname: spaced\ndescription: Fine.\n---\n",
        "bare": "---\nname: bare\n---\n",
        "capital": "---\nName: capital\ndescription: Fine.\n---\n",
        "snake": "---\nname: snake_case\ndescription: Fine.\n---\n",
        "2048": "---\nname: 2048\ndescription: Fine.\n---\n",
        "twice": "---\nname: twice\ndescription: One.\ndescription: Two.\n---\n",
        "camel": "---\nname: camel\ndescription: Fine.\nuserInvocable: true\n---\n",
        "maybe": "---\nname: maybe\ndescription: Fine.\nuser-invocable: maybe\n---\n",
        "latin": "---\nname: latin\ndescription: Café.\n---\n".encode("latin-1"),
    }
    paths = {name: skill(".claude/skills", name, text=text) for name, text in heads.items()}
    dsh.set_up("headless")
    states = {one["name"]: one["state"] for one in json.loads(kenning("skills", "link", "--json"))}
    usable = {"plain", "windows", "tabbed", "folded"}
    assert states == {name: "linked" if name in usable else "unusable" for name in heads}
    for name in heads.keys() - usable:
        (dsh.home / "skills" / name).symlink_to(paths[name])
    model.will_call("skill", name="plain")
    dsh.headless(shop, "Go on.")
    assert catalogue(model.requests[-1]) == usable
    assert "Steps of plain." in model.tool_results()[0]
    kenning("skills", "unlink", "plain")
    dsh.headless(shop, "Go on.")
    assert catalogue(model.requests[-1]) == usable - {"plain"}


def test_secrets_reach_their_servers_and_no_file(dsh, model, shop, home, tmp_path, remote, monkeypatch):
    (address, heard), one, two, idle = remote, *(tmp_path / f"{name}.jsonl" for name in ("one", "two", "idle"))
    for name in ("SHELL_TOKEN", "PASSED_KEY", "BEARER_TOKEN", "TEAM_KEY", "OTHER_TOKEN"):
        monkeypatch.setenv(name, f"sesame-{name}")
    claude = {
        "one": stdio(str(one), "sesame-arg", "${UNSET:-eu}", env={"A": "sesame-env", "B": "${SHELL_TOKEN}"}),
        "web": {
            "type": "http",
            "url": f"http://me:sesame-pw@{address}/mcp?k=sesame-url",
            "headers": {"X-A": "${TEAM_KEY}"},
        },
        "lost": {"type": "http", "url": f"http://{address}/sesame-path?k=sesame-lost"},
        "idle": stdio(str(idle)),
    }
    declare(".claude.json", claude)
    codex = {
        "two": stdio(str(two), "${AS_IS}", env_vars=["PASSED_KEY"], cwd=str(tmp_path), disabled_tools=["db.drop"]),
        "api": {
            "url": f"http://{address}/mcp",
            "bearer_token_env_var": "BEARER_TOKEN",
            "http_headers": {"X-B": "sesame-header"},
            "env_http_headers": {"X-C": "TEAM_KEY", "X-D": "UNSET"},
            "enabled_tools": ["ping", "wipe"],
            "disabled_tools": ["wipe"],
        },
    }
    declare_for_codex(".", codex)
    dsh.set_up("headless")
    said = kenning("mcp", "import", "one", "web", "lost", "two", "api") + kenning("mcp", "import", "--json")
    assert not one.exists()
    claude["one"]["env"]["A"] = "sesame-rotated"
    declare(".claude.json", claude)
    for name in ("one", "web", "two", "api"):
        model.will_call(f"mcp__{name}__ping")
    model.will_call("mcp__api__wipe")
    said += dsh.headless(shop, "Go on.")

    assert model.tool_results()[:4] == [f"pong from {name}" for name in ("one", "remote", "two", "remote")]
    assert "pong" not in model.tool_results()[4]
    offered = {name for name in mcp_tools(model.requests[0]) if name.startswith(("mcp__two", "mcp__api"))}
    assert offered == {"mcp__two__ping", "mcp__two__wipe", "mcp__api__ping"}
    first, second = reports(one)[-1], reports(two)[-1]
    assert (first["args"], first["cwd"]) == (["sesame-arg", "eu"], str(shop))
    assert (first["env"]["A"], first["env"]["B"]) == ("sesame-rotated", "sesame-SHELL_TOKEN")
    assert (second["args"], second["cwd"]) == (["${AS_IS}"], str(tmp_path))
    assert second["env"]["PASSED_KEY"] == "sesame-PASSED_KEY"
    assert "OTHER_TOKEN" not in first["env"] | second["env"]
    names = ("authorization", "x-a", "x-b", "x-c", "x-d")
    assert {(call["query"], *map(call["headers"].get, names)) for call in reports(heard)} == {
        ("k=sesame-url", "Basic bWU6c2VzYW1lLXB3", "sesame-TEAM_KEY", None, None, None),
        ("k=sesame-lost", None, None, None, None, None),
        ("", "Bearer sesame-BEARER_TOKEN", None, "sesame-header", "sesame-TEAM_KEY", None),
    }
    assert not idle.exists()
    assert "the MCP server lost could not be started or reached" in said
    assert "sesame" not in said + json.dumps(model.requests)
    kenning("stop")
    assert b"pong from one" in (stored := everything_in(dsh.home, home.path))
    assert b"sesame" not in stored


def test_a_repositorys_server_stays_there_and_stops_when_it_changes(dsh, model, shop, repository, tmp_path):
    report, other = tmp_path / "db.jsonl", repository("other")
    for folder in (shop, other):
        declare(folder / ".mcp.json", {"db": stdio(str(report))})
    dsh.set_up("headless")
    kenning("mcp", "import", "db", cwd=shop)
    dsh.headless(other, "Go on.")
    declare(shop / ".mcp.json", {"db": stdio(str(report), "--more")})
    assert "has changed since you chose it" in dsh.headless(shop, "Go on.")
    assert not report.exists()
    kenning("mcp", "import", "db", cwd=shop)
    (inner := shop / "src").mkdir()
    model.will_call("mcp__db__ping")
    dsh.headless(inner, "Go on.")
    assert model.tool_results() == ["pong from db"]
    assert (reports(report)[-1]["args"], reports(report)[-1]["cwd"]) == (["--more"], str(shop))
    kenning("mcp", "unmount", "db", cwd=shop)
    dsh.headless(shop, "Go on.")
    assert mcp_tools(model.requests[-1]) == set()


def test_broken_servers_stop_nothing(dsh, model, shop, home, tmp_path):
    declare(".claude.json", {"gone": stdio()})
    servers = {
        "good": stdio(str(tmp_path / "good.jsonl"), startup_timeout_sec=50),
        "missing": {"command": str(tmp_path / "no such program")},
        "crashes": {"command": sys.executable, "args": ["-c", "raise SystemExit(3)"]},
        "silent": {"command": sys.executable, "args": ["-c", "import sys; sys.stdin.read()"], "startup_timeout_sec": 1},
        "off": stdio(str(tmp_path / "off.jsonl")),
    }
    declare_for_codex(".", servers)
    dsh.set_up("headless")
    kenning("mcp", "import", "gone", *servers)
    declare_for_codex(".", servers | {"off": servers["off"] | {"enabled": False}})
    (Path.home() / ".claude.json").write_text("{")
    model.will_call("mcp__good__ping")
    said = dsh.headless(shop, "Go on.")
    assert model.tool_results() == ["pong from good"]
    assert sorted(re.findall(r"kenning: the MCP server (\w+)", said)) == ["crashes", "gone", "missing", "silent"]
    assert "silent did not answer within 1 s" in said
    assert ".claude.json is not valid JSON" in said
    assert not (tmp_path / "off.jsonl").exists()
    (home.path / "mounts.json").write_text("[")
    assert "mounts.json is damaged" in dsh.headless(shop, "Go on.")


@pytest.fixture
def borrowed(dsh, tmp_path):
    for name in ("deploy", "review"):
        skill(".claude/skills", name)
    declare(".claude.json", {name: stdio(str(tmp_path / f"{name}.jsonl")) for name in ("db", "docs")})
    kenning("skills", "link")
    kenning("mcp", "import", "db", "docs")


def try_everything(model):
    model.will_call("skill", name="deploy")
    model.will_call("mcp__db__ping")
    model.will_call("list_mcp_resources", server="db")
    model.will_call("mcp__docs__ping")


def refusals(request):
    outcomes = results(request)[-4:]
    assert all(re.search(f"{REFUSED}|Steps of|pong from|resources", text) for text in outcomes), outcomes
    return [REFUSED in text for text in outcomes]


def test_a_choice_holds_from_the_next_turn_in_its_project_alone(dsh, model, shop, repository, borrowed):
    other = repository("other")
    dsh.set_up("sdk")
    dsh.plugin("elsewhere", ELSEWHERE)
    kenning("skills", "unlink", "review")
    kenning("skills", "add", str(skill("stored", "review")))
    with dsh.sdk(shop) as harness:
        session = harness.start_session()

        def turn(prompt="Go on."):
            try_everything(model)
            session.run(prompt)
            return catalogue(model.requests[-1]), refusals(model.requests[-1])

        assert turn() == ({"deploy", "review"}, [False] * 4)
        kenning("use", "skills", "--deny", "deploy", cwd=shop)
        kenning("use", "servers", "--only", "docs", cwd=shop)
        assert turn("Use /deploy") == ({"review"}, [True, True, True, False])
        assert sum("Steps of deploy" in text for text in model.given()) == 0
        assert sum(REFUSED in text for text in model.given()) == 1

        before = len(model.requests)
        try_everything(model)
        session.run(f"Visit {other}")
        visit = model.requests[before:-1]
        del model.requests[before:-1]
        assert (catalogue(visit[-1]), refusals(visit[-1])) == ({"deploy", "review"}, [False] * 4)

        assert turn() == ({"review"}, [True, True, True, False])
        kenning("use", "skills", "--only", "deploy", cwd=shop)
        assert turn() == ({"deploy"}, [False, True, True, False])
        kenning("use", "--reset", cwd=shop)
        assert turn() == ({"deploy", "review"}, [False] * 4)
    for earlier, later in pairwise(model.requests):
        assert (later["tools"], later.get("system")) == (earlier["tools"], earlier.get("system"))
        assert later["messages"][: len(earlier["messages"])] == earlier["messages"]


def test_the_web_profile(dsh, model, shop, borrowed, open_web):
    dsh.set_up("web")
    kenning("use", "skills", "--deny", "deploy", cwd=shop)
    kenning("use", "servers", "--deny", "db", cwd=shop)
    page = open_web()
    try_everything(model)
    send(page, model, "Go on.")
    assert (catalogue(model.requests[-1]), refusals(model.requests[-1])) == ({"review"}, [True, True, True, False])


def test_a_resumed_conversation_has_the_same_tools_in_a_profile_with_no_skills(dsh, model, shop, borrowed):
    dsh.set_up("sdk-minimal")
    kenning("use", "servers", "--deny", "db", cwd=shop)
    for name in ("docs", "db"):
        with dsh.sdk(shop, "sdk-minimal") as harness:
            model.will_call(f"mcp__{name}__ping")
            (harness.start_session if name == "docs" else harness.resume_session)("one").run("Go on.")
    allowed, denied = model.tool_results()
    assert (allowed, REFUSED in denied) == ("pong from docs", True)
    assert model.requests[0]["tools"] == model.requests[-1]["tools"]


def test_a_subagent_has_the_servers_and_the_choice(dsh, model, shop, borrowed):
    dsh.set_up("headless")
    kenning("use", "skills", "--deny", "deploy", cwd=shop)
    kenning("use", "servers", "--deny", "db", cwd=shop)
    model.will_call("subagent", description="Try", prompt="Try everything.")
    try_everything(model)
    answer = model._answer

    def child_first(request):
        if "started subagent" in json.dumps(request["messages"]):
            until(lambda: any(len(results(one)) == 4 for one in model.requests) and not model._replies)
        return answer(request)

    model._answer = child_first
    dsh.headless(shop, "Go on.")
    child = max(model.requests, key=lambda request: len(results(request)))
    assert (catalogue(child), refusals(child)) == ({"review"}, [True, True, True, False])


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_the_last_choice_holds_while_the_server_is_silent_or_down(dsh, model, shop, home, borrowed, tmp_path):
    dsh.set_up("sdk", "headless")
    with dsh.sdk(shop) as harness:
        session = harness.start_session()
        session.run("Hello.")
        kenning("use", "skills", "--deny", "deploy", cwd=shop)
        kenning("use", "servers", "--deny", "db", cwd=shop)
        os.kill(pid := server_pid(home), signal.SIGSTOP)
        try:
            try_everything(model)
            session.run("Go on.")
        finally:
            os.kill(pid, signal.SIGCONT)
    assert (catalogue(model.requests[-1]), refusals(model.requests[-1])) == ({"review"}, [True, True, True, False])
    shutil.rmtree(home.path / "choices")  # As if the choice had been made on another machine.
    dsh.headless(shop, "Go on.")
    kenning("stop")
    home.settings.write_text("embedder = ")
    (inner := shop / "src").mkdir()
    try_everything(model)
    assert "Memory is unavailable" in dsh.headless(inner, "Go on.")
    assert (catalogue(model.requests[-1]), refusals(model.requests[-1])) == ({"review"}, [True, True, True, False])
    until(lambda: not any(is_running(one["pid"]) for one in reports(tmp_path / "db.jsonl")))


def is_running(pid):
    return subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout[:1] not in (b"", b"Z")
