"""Codex's settings."""

import re
from dataclasses import fields
from pathlib import Path
from typing import Any

from kenning.errors import Invalid
from kenning.hosts import homes
from kenning.hosts.codex.hooks import HOOKS
from kenning.hosts.wiring import Wiring
from kenning.settings import Settings

_TRUST = "Codex skips a new or changed hook until you trust it: start Codex, type /hooks, and trust Kenning's."
# Codex hides the environment from an MCP server, and ours may be the one to launch Kenning's.
_PASSED_ON = [
    *("KENNING_URL", "KENNING_API_KEY", "KENNING_ROOT_KEY"),
    *(f"KENNING_{setting.name.upper()}" for setting in fields(Settings)),
    *("HF_HOME", "HF_ENDPOINT", "PYTHONPATH", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "DSH_HOME"),
]


class CodexWiring(Wiring):
    host, program, servers_key = HOOKS, "codex", "mcp_servers"
    file_tools = "Bash|apply_patch"

    def __init__(self) -> None:
        super().__init__(self.folder() / "hooks.json", self.folder() / "config.toml")

    @classmethod
    def folder(cls) -> Path:
        return homes.codex()

    def plugins(self) -> dict[str, bool]:
        table = self.servers.table
        return {name: bool(table("plugins", name).get("enabled", True)) for name in table("plugins")}

    def switch(self, plugin: str, on: bool) -> None:
        self.servers.root["plugins"][plugin]["enabled"] = on

    def on_windows(self, words: list[str]) -> dict[str, Any]:
        """It may be cmd or PowerShell. Both take this form, but no quoting hides these characters from both."""
        if bad := next((word for word in words if re.search(r'[$%`"^&]', word)), None):
            raise Invalid(f'Codex cannot be given {bad} on Windows. Move it to a path with none of $ % ` " ^ &.')
        quoted = (word if re.fullmatch(r"[\w-]+", word) else f'"{word}"' for word in words)
        return {"command": f"cmd /d /c call {' '.join(quoted)}"}

    def server_fields(self) -> dict[str, Any]:
        theirs = self.servers.table(self.servers_key, "kenning").get("env_vars", [])
        return {"env_vars": [*theirs, *(name for name in _PASSED_ON if name not in theirs)]}

    def obstacle(self) -> str:
        features = self.servers.table("features")
        is_on = features.get("hooks", features.get("codex_hooks", True))
        return "" if is_on else f"hooks are switched off under [features] in {self.servers.path}"

    def awaited(self) -> str:
        """It sees a hook that was never trusted, or is switched off. Only Codex can check the hashes."""
        states = self.servers.table("hooks", "state")
        for event, group, handler in self.positions():
            place = f"{re.sub(r'(?<!^)(?=[A-Z])', '_', event).lower()}:{group}:{handler}"
            keys = (f"{path}:{place}" for path in (self.hooks.path, self.hooks.path.resolve()))
            state = self.servers.table("hooks", "state", next((key for key in keys if key in states), ""))
            if not (state.get("trusted_hash") and state.get("enabled", True)):
                return _TRUST
        return ""
