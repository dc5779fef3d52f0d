"""The real Claude Code and Codex, with a scripted model and their other uses of the network switched off."""

import json
import os
import subprocess
from pathlib import Path

import tomlkit
from support import kenning

_INHERITED = ("HOME", "USERPROFILE", "PATH", "HF_HOME", "PYTHONPATH", "PYTHONDONTWRITEBYTECODE", "KENNING_PORT")


class Agent:
    """It does not inherit KENNING_HOME: what setup installs must carry that."""

    settings = {}

    def __init__(self, program, model):
        self.program, self.model = program, model

    def environment(self):
        return {name: os.environ[name] for name in _INHERITED if name in os.environ} | self.settings

    def run(self, folder, *words):
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "encoding": "utf-8", "timeout": 120}
        done = subprocess.run([self.program, *words], cwd=folder, env=self.environment(), **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    def context(self):
        return "\n".join(self.model.given())


class ClaudeCode(Agent):
    name, tools = "claude-code", "mcp__kenning__"
    unlogged = ("--no-session-persistence", "-p")

    def set_up(self):
        self.settings = {
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": "unused",
            "CLAUDE_CODE_TMPDIR": str(Path.home()),
            **dict.fromkeys(
                ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY"), "1"
            ),
        }
        kenning("setup", self.name, "--no-import")
        return self

    def say(self, folder, prompt, resume=False):
        return self.run(folder, "-p", prompt, *["--continue"] * resume, "--allowedTools", "mcp__kenning")

    def will_read(self, path):
        self.model.will_call("Read", file_path=str(path))

    def will_delegate(self, brief):
        self.model.will_call("Agent", description="Look", prompt=brief, subagent_type="general-purpose")

    def compact_and_say(self, folder, prompt):
        self.say(folder, "/compact", resume=True)
        self.say(folder, prompt, resume=True)

    def logs(self):
        return sorted(Path.home().glob(".claude/projects/*/*.jsonl"))


class Codex(Agent):
    name, tools = "codex", "mcp__kenning."
    unlogged = ("exec", "--ephemeral")

    def set_up(self):
        self.config = Path.home() / ".codex/config.toml"
        self.config.parent.mkdir()
        online = ("apps", "plugins", "remote_plugin", "daemon_auto_start", "daemon_updates", "api_key_model_discovery")
        provider = {"name": "Scripted", "base_url": f"{self.model.url}/v1", "wire_api": "responses"}
        config = {
            "model": "scripted",
            "model_provider": "scripted",
            "check_for_update_on_startup": False,
            "web_search": "disabled",
            "analytics": {"enabled": False},
            "feedback": {"enabled": False},
            "features": dict.fromkeys((*online, "shell_snapshot"), False),
            "model_providers": {"scripted": provider},
        }
        self.config.write_text(tomlkit.dumps(config))
        self.said_by_setup = kenning("setup", self.name, "--no-import")
        config = tomlkit.parse(self.config.read_text())
        # As a user does with /hooks, and when first asked about a tool.
        config["hooks"] = {"state": {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in self.hooks()}}
        config["mcp_servers"]["kenning"]["default_tools_approval_mode"] = "approve"
        # Otherwise Codex begins without a server that is slow to start, and the script cannot wait.
        config["mcp_servers"]["kenning"].update(required=True, startup_timeout_sec=60)
        self.config.write_text(tomlkit.dumps(config))
        return self

    def hooks(self):
        """As Codex itself lists them."""
        requests = (
            {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}},
            {"id": 2, "method": "hooks/list", "params": {"cwds": [str(Path.home())]}},
        )
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
        with subprocess.Popen([self.program, "app-server"], env=self.environment(), cwd=Path.home(), **pipes) as server:
            for request in requests:
                print(json.dumps(request), file=server.stdin, flush=True)
                answer = next(one for one in map(json.loads, server.stdout) if one.get("id") == request["id"])
        return answer["result"]["data"][0]["hooks"]

    def say(self, folder, prompt, resume=False):
        return self.run(folder, "exec", *["resume", "--last"] * resume, prompt)

    def will_read(self, path):
        self.model.will_call("exec_command", cmd=f"sed -n 1,20p {path.name}")

    def will_delegate(self, brief):
        self.model.will_call("multi_agent_v1.spawn_agent", message=brief)

    def compact_and_say(self, folder, prompt):
        self.config.write_text(f"model_auto_compact_token_limit = 500\n{self.config.read_text()}")
        self.say(folder, prompt, resume=True)

    def logs(self):
        return sorted(Path.home().glob(".codex/sessions/**/rollout-*.jsonl"))
