"""Setup, doctor and uninstall for Claude Code and Codex."""

import json
import sys
import tomllib
from pathlib import Path

import pytest
from support import kenning

from kenning import client
from kenning.cli import doctor, dsh, setup
from kenning.cli.wiring import KINDS
from kenning.errors import Invalid
from kenning.home import LAUNCHER, Home

THEIRS = {"type": "command", "command": "notify 'done' # kenning"}
SETTINGS = {"model": "opus", "名": "值", "hooks": {"Stop": [{"hooks": [THEIRS]}], "Notification": []}}
STATE = {"numStartups": 3, "mcpServers": {"db": {"command": "db"}}, "history": ["half \ud83d"]}
CONFIGS = [
    "",
    "# only a comment",
    'model = "x"  # mine\n',
    '# Mine\nmodel = "x"\n\n[mcp_servers.db]\ncommand = "db"  # why\n\n# About the TUI\n[tui]\ntheme = "dark"\n',
    '[mcp_servers.db]\ncommand = "db"\n\n[tui]\nx = 1\n\n[mcp_servers.web]\nurl = "u"\n\n# The end\n',
    'mcp_servers = { db = { command = "db" } }\n',
    'mcp_servers.db.command = "db"\nmodel = "x"\n\n[tui]\nx = 1\n',
    '[mcp_servers]\ndb = { command = "db" }\n',
]


@pytest.fixture(autouse=True)
def no_agents(home, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))


def write(name, text):
    (path := Path.home() / name).parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())
    return path


def test_setup_twice_then_uninstall_leaves_every_byte(home):
    files = [
        write(".claude/settings.json", json.dumps(SETTINGS, indent="\t", ensure_ascii=False).replace("\n", "\r\n")),
        write(".claude.json", json.dumps(STATE, indent=2)),
        write(".codex/hooks.json", json.dumps(SETTINGS, indent=4, ensure_ascii=False) + "\n"),
        write(".codex/config.toml", CONFIGS[3].replace("\n", "\r\n")),
    ]
    before = [path.read_bytes() for path in files]
    said = kenning("setup", "--no-import")
    assert all(f"{label}: installed, and the hook was seen to run." in said for label in ("Claude Code", "Codex"))
    assert "type /hooks" in said
    assert [Path(f"{path}.kenning-backup").read_bytes() for path in files] == before
    installed = [path.read_bytes() for path in files]
    assert [group["hooks"][0] == THEIRS for group in json.loads(installed[0])["hooks"]["Stop"]] == [True, False]

    kenning("setup", "--no-import")
    assert [path.read_bytes() for path in files] == installed
    assert "problem" not in kenning("doctor")
    kenning("uninstall", "codex")
    assert [path.read_bytes() for path in files] == installed[:2] + before[2:]
    assert client.is_locked(home)
    kenning("uninstall")
    assert [path.read_bytes() for path in files] == before
    assert not client.is_locked(home)
    assert "problem  No agent is connected" in kenning("doctor", ok=False)


def test_a_machine_with_only_claude_code(home, monkeypatch, capsys):
    monkeypatch.setattr(sys, "executable", "/nowhere/python")  # DSH is looked for beside it.
    assert not dsh.is_present()
    write(".claude/settings.json", "")
    assert setup.set_up(home, setup.Asked(None, (), None, None, None, False))
    said = capsys.readouterr().out + "\n".join(map(str, doctor.examine(home)))
    assert [word for word in ("DSH", "DeepSeek", "Codex", "problem ") if word in said] == []


@pytest.mark.parametrize(("host", "variable"), [("claude-code", "CLAUDE_CONFIG_DIR"), ("codex", "CODEX_HOME")])
def test_moved_folders_and_a_home_that_a_shell_would_misread(host, variable, tmp_path, monkeypatch):
    monkeypatch.setenv(variable, str(folder := tmp_path / "moved"))
    home = Home(tmp_path / 'it\'s "$(my)" `home`; 家')
    home.create()
    home.settings.write_text('embedder = "none"\n')
    try:
        (wiring := KINDS[host]()).install(home)
        assert wiring.problem(home) == ""
        assert client.is_locked(home)
        assert "keep memory elsewhere" in wiring.problem(Home())
    finally:
        client.stop(home)
    assert len(list(folder.iterdir())) == 2
    assert KINDS[host]().servers.table(wiring.servers_key, "kenning", "env") == {"KENNING_HOME": str(home.path)}
    KINDS[host]().uninstall()
    assert list(folder.iterdir()) == list(Path.home().iterdir()) == []


@pytest.mark.parametrize("text", CONFIGS)
def test_config_toml_keeps_its_comments_and_layout(home, text):
    path = write(".codex/config.toml", f"\ufeff{text}")
    KINDS["codex"]().install(home)
    installed = tomllib.loads(path.read_text())
    assert installed["mcp_servers"].pop("kenning")["args"] == [*LAUNCHER[1:], "mcp"]
    assert installed == {"mcp_servers": {}} | tomllib.loads(text)
    KINDS["codex"]().uninstall()
    assert path.read_text().strip() == text.strip()


def test_what_the_user_wrote_after_our_table_stays(home):
    path = write(".codex/config.toml", 'model = "x"\n')
    KINDS["codex"]().install(home)
    path.write_text(path.read_text() + (later := "\n# About the TUI\n[tui]\nx = 1\n"))
    KINDS["codex"]().uninstall()
    assert path.read_text() == f'model = "x"\n{later}'


def test_after_a_move_the_hooks_keep_their_places_and_the_users_additions(home, tmp_path):
    KINDS["codex"]().install(Home(tmp_path / "old"))
    wiring = KINDS["codex"]()
    wiring.hooks.root["hooks"]["Stop"].append({"hooks": [THEIRS]})
    wiring.hooks.root["hooks"]["PreCompact"][0]["hooks"].append(THEIRS)
    wiring.servers.root["mcp_servers"]["kenning"]["env"]["HTTPS_PROXY"] = "mine"
    wiring.install(home)
    wiring = KINDS["codex"]()
    assert [place for place in wiring.positions() if place[0] == "Stop"] == [("Stop", 0, 0)]
    assert str(tmp_path / "old") not in wiring.hooks.path.read_text()
    assert wiring.servers.table("mcp_servers", "kenning", "env") == {
        "KENNING_HOME": str(home.path),
        "HTTPS_PROXY": "mine",
    }
    wiring.uninstall()
    theirs = [{"hooks": [THEIRS]}]
    assert json.loads(wiring.hooks.path.read_text()) == {"hooks": {"Stop": theirs, "PreCompact": theirs}}


def test_the_users_own_server_of_that_name_stays(home):
    path = write(".claude.json", text := '{"mcpServers": {"kenning": {"url": "http://127.0.0.1:1937/mcp"}}}')
    KINDS["claude-code"]().install(home)
    KINDS["claude-code"]().uninstall()
    assert path.read_text() == text


@pytest.mark.parametrize(
    ("host", "name", "text"),
    [
        ("claude-code", ".claude/settings.json", '{"a": 1,} // mine'),
        ("claude-code", ".claude/settings.json", '{"hooks": []}'),
        ("claude-code", ".claude.json", '{"mcpServers": {"kenning": 1}}'),
        ("codex", ".codex/hooks.json", "[]"),
        ("codex", ".codex/hooks.json", '{"hooks": {"Stop": {}}}'),
        ("codex", ".codex/config.toml", "model = ["),
    ],
)
def test_a_broken_file_is_named_and_nothing_is_changed(home, host, name, text):
    path = write(name, text)
    with pytest.raises(Invalid, match=f"{path.name} .* left as it is"):
        KINDS[host]().install(home)
    assert [(file, file.read_text()) for file in Path.home().rglob("*") if file.is_file()] == [(path, text)]


def test_one_broken_host_does_not_stop_the_other():
    path = write(".claude/settings.json", "{")
    write(".codex/config.toml", "")
    said = kenning("setup", "--no-import", ok=False)
    assert f"Claude Code: not installed. {path} is not valid JSON" in said
    assert "Codex: installed" in said


@pytest.mark.parametrize(
    ("host", "name", "text"),
    [
        ("claude-code", ".claude/settings.json", '{\n  "enabledPlugins": {\n    "openviking-memory@ov": true\n  }\n}'),
        ("codex", ".codex/config.toml", '[plugins."openviking-memory@ov"]\nenabled = true\n'),
    ],
)
def test_openvikings_plugin_is_replaced_only_when_asked_and_comes_back(host, name, text):
    path = write(name, text)
    assert "--replace-openviking" in kenning("setup", host, "--no-import", ok=False)
    assert path.read_text() == text
    kenning("setup", host, "--no-import", "--replace-openviking")
    assert KINDS[host]().plugins() == {"openviking-memory@ov": False}
    kenning("uninstall", host)
    assert path.read_text() == text


def test_doctor_names_what_keeps_the_hooks_from_running(home):
    write(".claude/settings.json", '{"disableAllHooks": true}')
    for kind in KINDS.values():
        kind().install(home)
    (wiring := KINDS["codex"]()).hooks.remove("hooks", "Stop")
    wiring.hooks.save()
    said = kenning("doctor", ok=False)
    assert "problem  Claude Code: disableAllHooks is set" in said
    assert "has no hook of Kenning's for Stop.\n         Fix: Run `kenning setup codex`." in said


def test_a_hook_that_cannot_reach_the_server_is_noticed(home):
    (wiring := KINDS["codex"]()).install(home)
    home.settings.write_text("port = [")
    assert wiring.problem(home) == "the hook did not reach the server"


def test_the_definition_is_fixed(home):
    """Codex stops running a hook whose definition changes."""
    KINDS["codex"]().install(Home(Path("/k")))
    hooks = json.loads((Path.home() / ".codex/hooks.json").read_text().replace(LAUNCHER[0], "python"))["hooks"]
    handler = {"type": "command", "command": "python -P -m kenning hook codex --home /k", "timeout": 10}
    plain = ("SessionStart", "UserPromptSubmit", "Stop", "SubagentStop", "PreCompact")
    assert hooks == dict.fromkeys(plain, [{"hooks": [handler]}]) | {  # noqa: RUF024
        "PostToolUse": [{"matcher": "Bash|apply_patch", "hooks": [handler]}],
        "SessionEnd": [{"hooks": [handler | {"timeout": 3}]}],
    }


def test_the_commands_for_windows():
    words = [r"C:\Program Files\python.exe", "-m", "kenning", "--home", r"C:\Users\O'Neil\.kenning"]
    assert KINDS["claude-code"]().on_windows(words) == {"command": words[0], "args": words[1:]}
    assert KINDS["codex"]().on_windows(words) == {
        "command": f'cmd /d /c call "{words[0]}" -m kenning --home "{words[-1]}"'
    }
    with pytest.raises(Invalid, match="Move it"):
        KINDS["codex"]().on_windows([r"C:\100%\python.exe"])
