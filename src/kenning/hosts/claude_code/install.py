"""Claude Code's settings."""

from pathlib import Path
from typing import Any

from kenning.hosts import homes
from kenning.hosts.claude_code.hooks import HOOKS
from kenning.hosts.wiring import Wiring


class ClaudeCodeWiring(Wiring):
    host, program, servers_key = HOOKS, "claude", "mcpServers"
    file_tools = "Read|Edit|Write|MultiEdit|NotebookEdit|Bash"

    def __init__(self) -> None:
        super().__init__(self.folder() / "settings.json", homes.claude_code_servers())

    @classmethod
    def folder(cls) -> Path:
        return homes.claude_code()

    def plugins(self) -> dict[str, bool]:
        return {name: bool(on) for name, on in self.hooks.table("enabledPlugins").items()}

    def switch(self, plugin: str, on: bool) -> None:
        self.hooks.put("enabledPlugins", plugin, on)

    def on_windows(self, words: list[str]) -> dict[str, Any]:
        """With `args` there is no shell. Older releases lack that form, so it is used only where the shell varies."""
        return {"command": words[0], "args": words[1:]}

    def server_fields(self) -> dict[str, Any]:
        return {"type": "stdio"}

    def obstacle(self) -> str:
        return f"disableAllHooks is set in {self.hooks.path}" if self.hooks.root.get("disableAllHooks") else ""
